//! The entry by which `e2e/fuzz` reaches the readers of a volume.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use howdah_host::{Disk, MemoryDisk};

use crate::store::{BlockId, Stamp, Store, StoreSettings};

/// Starts on a volume that holds these files, and reads each replica to its end.
pub fn open_volume(files: &[(&str, &[u8])]) -> Result<()> {
    let (disk, volume): (Arc<dyn Disk>, _) = (Arc::new(MemoryDisk::new()), Path::new("/data"));
    for (name, bytes) in files {
        let path = volume.join(name);
        disk.create_dir_all(path.parent().unwrap_or(volume))?;
        disk.create(&path)?.write_at(bytes, 0)?;
    }
    let settings = StoreSettings { folders: vec![volume.into()], ..StoreSettings::default() };
    for pool in Store::open(&disk, settings)?.pools() {
        for replica in pool.subscribe().0 {
            let reader = pool.read(BlockId(replica.block_id), Stamp(0))?;
            for span in reader.spans(0..reader.length()) {
                reader.read_verified(span, &mut Vec::new(), &mut Vec::new())?;
            }
        }
    }
    Ok(())
}
