//! Operations against an empty store. `invariants` checks the records themselves.

mod history;
mod holders;
mod invariants;
mod names;
mod refusals;
mod rights;
mod samples;
mod snapshots;
mod writers;

use std::sync::Arc;

use howdah_host::MemoryDisk;

use super::*;
use crate::error::Result;
use crate::ids::{Block, NodeId};

const BLOCK_SIZE: u64 = 100;

fn user(name: &str) -> User {
    let groups = if name == "bob" { vec!["staff".to_owned()] } else { Vec::new() };
    User {
        name: name.into(),
        groups: Arc::from(groups),
        is_super: name == "root",
        is_proven: false,
    }
}

fn root() -> User {
    user("root")
}

fn lease(holder: &str) -> Lease {
    Lease::new(&root(), holder, "127.0.0.1".into(), 7).unwrap()
}

fn nodes() -> Result<Vec<NodeId>> {
    Ok(vec![NodeId::from("node")])
}

fn new_file(overwrite: bool) -> NewFile {
    let mode = Mode::new(0o644).into();
    NewFile {
        mode,
        replication: 3,
        block_size: BLOCK_SIZE,
        least_block_size: 0,
        create: true,
        overwrite,
        parents: true,
    }
}

fn xattr(namespace: Namespace) -> Xattr {
    Xattr { namespace, name: "name".into(), value: Some("value".into()) }
}

pub fn namespace() -> Edit {
    let store = crate::store::tests::open(&MemoryDisk::new()).unwrap();
    let mut edit = Edit::new(store.current().view.clone(), 1).unwrap();
    let cluster = Cluster { id: "cluster".into(), block_pool_id: "pool".into() };
    edit.attempt(|edit| edit.found(cluster, "root", "supergroup")).unwrap();
    edit
}

impl Edit {
    fn find(&self, path: &str) -> Option<Chain> {
        self.tree().look_up(&root(), path).unwrap()
    }

    fn file_at(&self, path: &str) -> File {
        self.find(path).unwrap().file().unwrap().clone()
    }

    fn block_lengths(&self, path: &str) -> Vec<u64> {
        let extents = self.tree().extents(self.find(path).unwrap().id(), &self.file_at(path), 0);
        extents.unwrap().map(|extent| extent.unwrap().block.length).collect()
    }

    fn mkdir(&mut self, by: &str, path: &str, mode: u32) -> Result<()> {
        self.attempt(|edit| edit.mkdirs(&user(by), path, Mode::new(mode).into(), true))
    }

    fn remove_path(&mut self, by: &str, path: &str) -> Result<bool> {
        self.attempt(|edit| edit.delete(&user(by), path, true, &Clearance::Insist))
    }

    /// Returns how many steps it took.
    fn free_all(&mut self) -> usize {
        std::iter::from_fn(|| self.attempt(Edit::free_some).unwrap().then_some(())).count()
    }

    fn start(&mut self, by: &str, path: &str) -> Result<Handle> {
        let lease = Lease { user: by.into(), ..lease("writer") };
        let chain = self.attempt(|edit| edit.create(&user(by), path, &new_file(true), lease))?;
        Ok(Handle {
            user: user(by),
            holder: "writer".into(),
            path: path.into(),
            id: Some(chain.id()),
        })
    }

    fn next_block(&mut self, handle: &Handle, previous: Option<Block>) -> Result<Block> {
        match self.attempt(|edit| edit.add_block(handle, previous, |_, _| true, |_| nodes()))? {
            Progress::Done(chain) => Ok(chain.file()?.last.unwrap()),
            waiting => panic!("{waiting:?}"),
        }
    }

    /// Writes a file with blocks of these lengths.
    fn write(&mut self, by: &str, path: &str, lengths: &[u64]) -> Result<()> {
        let (handle, mut last) = (self.start(by, path)?, None);
        for &length in lengths {
            last = Some(Block { length, ..self.next_block(&handle, last)? });
        }
        self.attempt(|edit| edit.complete(&handle, last, |_, _| true)).map(drop)
    }
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, class: &str) -> String {
    let error = result.unwrap_err();
    assert_eq!(error.class, class, "{error}");
    error.message
}
