//! Which files need copying, and how.

use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::preserve::Preserve;
use crate::store::{Entry, Kind};

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    pub existing: Existing,
    pub preserve: Preserve,
    pub skips_checksums: bool,
    pub ignores_failures: bool,
    pub bytes_per_second: Option<NonZeroU64>,
}

/// What becomes of a file that the target has already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Existing {
    #[default]
    Keep,
    Update,
    Overwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Copy,
    /// Copy unless the checksums agree.
    Compare,
    Skip,
}

impl Rules {
    pub fn judge(&self, source: &Entry, target: Option<&Entry>) -> Verdict {
        let Some(target) = target else { return Verdict::Copy };
        match self.existing {
            Existing::Keep => return Verdict::Skip,
            Existing::Overwrite => return Verdict::Copy,
            Existing::Update => {}
        }
        let needs_other_blocks = self.preserve.block_size
            && source.block_size.is_some_and(|size| Some(size) != target.block_size);
        if target.kind != Kind::File || source.len != target.len || needs_other_blocks {
            return Verdict::Copy;
        }
        if !self.skips_checksums {
            return Verdict::Compare;
        }
        let [written, copied] = [source, target].map(|entry| entry.inode.times.modified_ms);
        let is_current = if self.preserve.times { copied == written } else { copied >= written };
        if is_current { Verdict::Skip } else { Verdict::Copy }
    }

    /// For a file that an earlier attempt of the same map may have finished.
    pub fn for_second_look(self) -> Self {
        Self { existing: Existing::Update, skips_checksums: false, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(len: u64, modified_ms: u64, block_size: u64) -> Entry {
        let mut entry = Entry { len, block_size: Some(block_size), ..Entry::default() };
        entry.inode.times.modified_ms = modified_ms;
        entry
    }

    #[test]
    fn only_checksums_or_times_let_update_skip_a_file() {
        let update = Rules { existing: Existing::Update, ..Rules::default() };
        let hasty = Rules { skips_checksums: true, ..update };
        let timed = Rules { preserve: Preserve::parse("tb").unwrap(), ..hasty };
        for (rules, target, verdict) in [
            (Rules::default(), file(9, 1, 512), Verdict::Skip),
            (update, file(9, 5, 512), Verdict::Copy),
            (update, file(1, 5, 1024), Verdict::Compare),
            (hasty, file(1, 6, 512), Verdict::Skip),
            (hasty, file(1, 4, 512), Verdict::Copy),
            (timed, file(1, 6, 512), Verdict::Copy),
            (timed, file(1, 5, 512), Verdict::Skip),
            (timed, file(1, 5, 1024), Verdict::Copy),
        ] {
            assert_eq!(
                rules.judge(&file(1, 5, 512), Some(&target)),
                verdict,
                "{rules:?} {target:?}"
            );
        }
    }
}
