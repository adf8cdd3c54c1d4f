//! The summary at the end of a report.

use std::collections::HashSet;
use std::fmt::{self, Display, Formatter};
use std::ops::AddAssign;

use howdah_hdfs_client::proto::{DatanodeInfoProto, LocatedBlockProto};

use crate::standing::Replicas;

/// Some blocks, and their size.
#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub count: u64,
    pub bytes: u64,
}

impl Amount {
    pub fn of(block: &LocatedBlockProto) -> Self {
        Self { count: 1, bytes: block.b.num_bytes() }
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Default)]
pub struct Totals {
    pub default_replication: u32,
    pub datanodes: HashSet<String>,
    pub racks: HashSet<String>,
    pub directories: u64,
    pub symlinks: u64,
    pub files: u64,
    pub blocks: Amount,
    /// These two were not checked, and are not part of the two above.
    pub open_files: u64,
    pub open_blocks: Amount,
    pub corrupt_files: u64,
    /// With no replica at all.
    pub missing: Amount,
    /// With only damaged replicas.
    pub corrupt: Amount,
    /// The next four count blocks.
    pub readable: u64,
    pub over_replicated: u64,
    pub under_replicated: u64,
    pub misplaced: u64,
    /// Blocks that one more loss would take, but for those of which the file asks for one replica.
    pub at_risk: u64,
    pub unreplicated: u64,
    /// Open files whose pipeline one loss would take.
    pub weak_pipelines: u64,
    pub replicas: Replicas,
    pub wanted_replicas: u64,
    pub missing_replicas: u64,
}

impl Totals {
    pub fn note_datanode(&mut self, node: &DatanodeInfoProto) {
        if !self.datanodes.contains(&node.id.datanode_uuid) {
            self.datanodes.insert(node.id.datanode_uuid.clone());
            self.racks.insert(node.location().to_owned());
        }
    }

    pub fn lost_blocks(&self) -> u64 {
        self.missing.count + self.corrupt.count
    }

    /// What is weaker than promised in this tree, although it can be read. The words are none that
    /// scripts look for in Hadoop's report.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        const ONE_LOSS: &str = "would be lost with one more DataNode or rack";
        let counts = [
            (self.at_risk, format!("block(s) under this path {ONE_LOSS}")),
            (self.weak_pipelines, format!("open file(s) are writing a block that {ONE_LOSS}")),
            (self.unreplicated, "block(s) have one replica, as their files ask".to_owned()),
            (self.replicas.absent, "replica(s) are on DataNodes that do not answer".to_owned()),
        ];
        let present = counts.into_iter().filter(|(count, _)| *count > 0);
        present.map(|(count, what)| format!("{count} {what}."))
    }

    fn write_sizes(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let aside = |label, number, unit| {
            if number > 0 { format!(" ({label} {number}{unit})") } else { String::new() }
        };
        let Amount { count, bytes } = self.blocks;
        writeln!(
            f,
            " Total size:\t{bytes} B{}",
            aside("Total open files size:", self.open_blocks.bytes, " B")
        )?;
        writeln!(
            f,
            " Total files:\t{}{}",
            self.files,
            aside("Files currently being written:", self.open_files, "")
        )?;
        let average = aside("avg. block size", bytes / count.max(1), " B");
        let open = aside("Total open file blocks (not validated):", self.open_blocks.count, "");
        writeln!(f, " Total blocks (validated):\t{count}{average}{open}")
    }

    fn write_losses(&self, f: &mut Formatter<'_>) -> fmt::Result {
        const RULE: &str = "  ********************************";
        writeln!(
            f,
            "{RULE}\n  UNDER MIN REPL'D BLOCKS:\t{}",
            share(self.lost_blocks(), self.blocks.count)
        )?;
        writeln!(f, "  MINIMAL BLOCK REPLICATION:\t1\n  CORRUPT FILES:\t{}", self.corrupt_files)?;
        if let Amount { count: count @ 1.., bytes } = self.missing {
            writeln!(f, "  MISSING BLOCKS:\t{count}\n  MISSING SIZE:\t\t{bytes} B")?;
        }
        if let Amount { count: count @ 1.., bytes } = self.corrupt {
            writeln!(f, "  CORRUPT BLOCKS: \t{count}\n  CORRUPT SIZE:\t\t{bytes} B")?;
        }
        writeln!(f, "{RULE}")
    }
}

impl Display for Totals {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            " Number of data-nodes:\t{}\n Number of racks:\t\t{}",
            self.datanodes.len(),
            self.racks.len()
        )?;
        writeln!(
            f,
            " Total dirs:\t\t\t{}\n Total symlinks:\t\t{}",
            self.directories, self.symlinks
        )?;
        writeln!(f, "\nReplicated Blocks:")?;
        self.write_sizes(f)?;
        if self.lost_blocks() > 0 {
            self.write_losses(f)?;
        }
        let blocks = self.blocks.count;
        let rows = [
            ("Minimally replicated blocks:", share(self.readable, blocks)),
            ("Over-replicated blocks:", share(self.over_replicated, blocks)),
            ("Under-replicated blocks:", share(self.under_replicated, blocks)),
            ("Mis-replicated blocks:\t", share(self.misplaced, blocks)),
            ("Default replication factor:", self.default_replication.to_string()),
            (
                "Average block replication:",
                format!("{:?}", self.replicas.all() as f32 / blocks.max(1) as f32),
            ),
            ("Missing blocks:\t", self.missing.count.to_string()),
            ("Corrupt blocks:\t", self.corrupt.count.to_string()),
            (
                "Missing replicas:\t",
                share(
                    self.missing_replicas,
                    if self.replicas.all() > 0 { self.wanted_replicas } else { 0 },
                ),
            ),
        ];
        rows.iter().try_for_each(|(label, value)| writeln!(f, " {label}\t{value}"))?;
        let off_duty = [
            ("Decommissioned", self.replicas.decommissioned),
            ("Decommissioning", self.replicas.decommissioning),
            ("EnteringMaintenance", self.replicas.entering_maintenance),
            ("InMaintenance", self.replicas.in_maintenance),
        ];
        let mut off_duty = off_duty.into_iter().filter(|(_, count)| *count > 0);
        off_duty.try_for_each(|(state, count)| writeln!(f, " {state}Replicas:\t{count}"))
    }
}

fn share(part: u64, whole: u64) -> String {
    match whole {
        0 => part.to_string(),
        _ => format!("{part} ({:?} %)", (part * 100) as f32 / whole as f32),
    }
}
