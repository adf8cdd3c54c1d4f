//! The CRC of a whole file, which does not depend on its blocks or on where it is.

use crc_fast::{CrcAlgorithm, Digest};
use howdah_hdfs_client::FileChecksum;

/// HDFS knows only the kind with which a file was written. Reading a file gives both.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum {
    crc32c: Option<u32>,
    crc32: Option<u32>,
}

impl Sum {
    pub fn from_composite(checksum: &FileChecksum) -> Option<Self> {
        let crc = Some(u32::from_be_bytes(checksum.bytes[..].try_into().ok()?));
        match checksum.algorithm.as_str() {
            "COMPOSITE-CRC32C" => Some(Self { crc32c: crc, crc32: None }),
            "COMPOSITE-CRC32" => Some(Self { crc32c: None, crc32: crc }),
            _ => None,
        }
    }

    /// `None` if they have no kind in common.
    pub fn agrees_with(self, other: Self) -> Option<bool> {
        let pairs = [self.crc32c.zip(other.crc32c), self.crc32.zip(other.crc32)];
        pairs.into_iter().flatten().map(|(ours, theirs)| ours == theirs).reduce(|a, b| a && b)
    }
}

pub struct Summer([Digest; 2]);

impl Summer {
    pub fn new() -> Self {
        Self([CrcAlgorithm::Crc32Iscsi, CrcAlgorithm::Crc32IsoHdlc].map(Digest::new))
    }

    pub fn add(&mut self, bytes: &[u8]) {
        self.0.iter_mut().for_each(|digest| digest.update(bytes));
    }

    pub fn sum(&self) -> Sum {
        let [crc32c, crc32] = self.0.each_ref().map(|digest| Some(digest.finalize() as u32));
        Sum { crc32c, crc32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_compared_in_the_kinds_that_both_have() {
        let stored = |kind: &str, crc: u32| {
            let (algorithm, bytes) = (format!("COMPOSITE-{kind}"), crc.to_be_bytes().into());
            Sum::from_composite(&FileChecksum { algorithm, bytes }).unwrap()
        };
        let mut summer = Summer::new();
        summer.add(b"1234");
        summer.add(b"56789");
        let (castagnoli, zip) = (stored("CRC32C", 0xE306_9283), stored("CRC32", 0xCBF4_3926));
        assert_eq!(summer.sum().agrees_with(castagnoli), Some(true));
        assert_eq!(summer.sum().agrees_with(zip), Some(true));
        assert_eq!(summer.sum().agrees_with(stored("CRC32C", 0xCBF4_3926)), Some(false));
        assert_eq!(castagnoli.agrees_with(zip), None);
    }
}
