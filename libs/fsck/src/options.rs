//! What a check shows and does.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub(crate) files: bool,
    pub(crate) blocks: bool,
    pub(crate) locations: bool,
    pub(crate) racks: bool,
    pub(crate) open_files: bool,
    pub(crate) snapshots: bool,
    pub(crate) list_corrupt: bool,
    pub(crate) rescue: bool,
    pub(crate) delete: bool,
}

impl Options {
    /// Turns on a flag, given without its dash. Hadoop's command line and its URLs spell flags alike,
    /// but for case and hyphens. Returns false if it is not one that is supported.
    pub fn enable(&mut self, flag: &str) -> bool {
        let switch = match &*flag.to_ascii_lowercase().replace('-', "") {
            "files" => &mut self.files,
            "blocks" => &mut self.blocks,
            "locations" => &mut self.locations,
            "racks" => &mut self.racks,
            "openforwrite" => &mut self.open_files,
            "includesnapshots" => &mut self.snapshots,
            "listcorruptfileblocks" => &mut self.list_corrupt,
            "move" => &mut self.rescue,
            "delete" => &mut self.delete,
            // The first has no effect in Hadoop either, and replicas in maintenance are always counted.
            "showprogress" | "maintenance" => return true,
            _ => return false,
        };
        *switch = true;
        true
    }

    /// Whether the report is only a list of the blocks that have no good replica.
    pub fn lists_corrupt_blocks(self) -> bool {
        self.list_corrupt
    }

    pub(crate) fn changes_files(self) -> bool {
        self.rescue || self.delete
    }
}
