//! A namespace tells its own past from one that was lost.

use howdah_hdfs_wire::exceptions::{IO, SAFE_MODE};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::ids::{InodeId, Stamp};

impl Edit {
    fn does(&mut self, change: impl FnOnce(&mut Self)) {
        let changed = self.attempt(|edit| {
            change(edit);
            Ok(())
        });
        changed.unwrap();
    }

    /// What a copy of the folder would start from at this time.
    fn copy(&self, now_ms: u64) -> Self {
        Self::new(self.tree().view.clone(), now_ms).unwrap()
    }

    /// Commits a new file, and returns what that leaves on DataNodes.
    fn make_file(&mut self) -> (InodeId, Block, [Trace; 2]) {
        self.write("root", "/file", &[10]).unwrap();
        self.does(|edit| edit.superblock.present.mark.revision += 1);
        let block = self.file_at("/file").last.unwrap();
        let traces = [Trace::Mark(self.superblock.present.mark), Trace::Stamp(block.stamp)];
        (self.find("/file").unwrap().id(), block, traces)
    }

    /// A few files, with failovers among them.
    fn live_on(&mut self, random: &mut StdRng) -> Vec<Trace> {
        let mut traces = Vec::new();
        for _ in 0..random.random_range(1..12) {
            if random.random_ratio(1, 3) {
                self.does(|edit| edit.begin_tenure(1, random.random()));
            }
            traces.extend(self.make_file().2);
        }
        traces
    }

    fn losses(&self, traces: &[Trace]) -> usize {
        traces.iter().filter(|trace| self.tree().reveals_loss(**trace).unwrap()).count()
    }
}

fn founded() -> Edit {
    let mut edit = namespace();
    edit.does(|edit| edit.begin_tenure(1, 1));
    edit
}

#[test]
fn a_rolled_back_namespace_never_outgrows_what_it_lost() {
    let mut random = StdRng::seed_from_u64(11);
    for _ in 0..50 {
        let mut edit = founded();
        let mut own = edit.live_on(&mut random);
        let mut old = edit.copy(1);
        let lost = edit.live_on(&mut random);
        assert_eq!(edit.losses(&own) + edit.losses(&lost), 0);

        old.does(|edit| edit.begin_tenure(1, random.random()));
        (0..3).for_each(|_| own.extend(old.live_on(&mut random)));
        assert_eq!((old.losses(&own), old.losses(&lost)), (0, lost.len()));

        let is_vouched = |trace: &Trace| match *trace {
            Trace::Mark(mark) => old
                .tree()
                .vouch(mark)
                .unwrap()
                .map(|last| last.token == mark.token && last.revision >= mark.revision),
            Trace::Stamp(_) => None,
        };
        assert!(own.iter().filter_map(is_vouched).all(|is_vouched| is_vouched));
        assert!(lost.iter().filter_map(is_vouched).all(|is_vouched| !is_vouched));

        for trace in &lost {
            old.does(|edit| _ = edit.note_loss(*trace).unwrap());
        }
        assert_refused(old.check_not_in_safe_mode(), SAFE_MODE);
        assert_refused(old.attempt(Edit::leave_safe_mode), IO);
        old.does(|edit| assert!(edit.force_out_of_safe_mode(random.random())));
        old.check_not_in_safe_mode().unwrap();
        let accepted = old.live_on(&mut random);
        assert_eq!(old.losses(&own) + old.losses(&lost) + old.losses(&accepted), 0);
        assert!(lost.iter().all(|trace| !old.tree().knows(*trace).unwrap()));
        assert!(own.iter().all(|trace| old.tree().knows(*trace).unwrap()));
        assert_eq!(edit.losses(&accepted), accepted.len(), "the old incarnation is over");
    }
}

#[test]
fn a_replica_whose_stamp_is_unreadable_or_absurd_is_no_sign_of_a_rollback() {
    let [unreadable, absurd] = [0, u64::MAX].map(|stamp| Trace::Stamp(Stamp(stamp)));
    assert_eq!(founded().losses(&[unreadable, absurd]), 0);
    assert!(founded().tree().knows(unreadable).unwrap(), "it is no orphan either");
}

#[test]
fn each_restore_of_one_backup_has_ids_of_its_own() {
    let mut backup = founded();
    backup.make_file();
    let mut earlier = backup.copy(1).make_file();
    for (now_ms, token) in [(1_800_000_000_000, u64::MAX), (1_800_000_001_000, 0), (u64::MAX, 5)] {
        let mut restored = backup.copy(now_ms);
        restored.does(|edit| edit.begin_incarnation(token));
        let made @ (inode, block, _) = restored.make_file();
        assert!(inode > earlier.0 && block.id > earlier.1.id && block.stamp > earlier.1.stamp);
        assert!(inode.0 < 1 << 53 && block.id.0.max(block.stamp.0) < 1 << 63);
        assert_eq!(restored.losses(&earlier.2), 0);
        earlier = made;
    }
}

#[test]
fn a_replica_that_a_lost_history_appended_to_serves_unless_it_was_ever_cut() {
    fn append(edit: &mut Edit) -> Block {
        let appended = edit.attempt(|edit| {
            let chain = edit.append(&root(), "/file", lease("writer"), false, |_| nodes())?;
            let last = chain.file()?.last.unwrap();
            let (holder, path) = ("writer".into(), "/file".into());
            let handle = Handle { user: root(), holder, path, id: None };
            Ok(Block { stamp: edit.next_pipeline_stamp(&handle, last.id)?, length: 50, ..last })
        });
        appended.unwrap()
    }
    let mut backup = founded();
    let (id, block, _) = backup.make_file();
    let grown = append(&mut backup.copy(1));

    let mut cutter = backup.copy(1);
    cutter.does(|edit| {
        edit.truncate(&root(), "/file", 5, &lease("writer"), |_| nodes()).unwrap();
        let FileState::Recovering(Recovery { stamp, .. }) = edit.file_at("/file").state else {
            panic!("the block must be cut");
        };
        edit.finish_recovery(id, stamp, Block { stamp, length: 5, ..block }).unwrap();
    });
    let cut = cutter.file_at("/file").last.unwrap();
    let rewritten = append(&mut cutter);
    assert!(cutter.tree().is_held_in(cut, rewritten).unwrap());

    backup.does(|edit| edit.begin_incarnation(7));
    assert!(backup.tree().is_held_in(block, grown).unwrap());
    assert!(!backup.tree().is_held_in(block, rewritten).unwrap());
    backup.does(|edit| edit.reclaim(block, nodes().unwrap()).unwrap());
    assert!(
        matches!(backup.file_at("/file").goal(), Some(Goal::Fork { source, .. }) if source == block)
    );
    invariants::check(&backup);
}

#[test]
fn only_a_batch_that_changes_something_moves_the_mark() {
    let edit = founded();
    assert!(edit.copy(1).finish().changes.is_empty());
    let (mut changed, mut view) = (edit.copy(1), edit.tree().view.clone());
    changed.does(|edit| edit.take_off_roster(&NodeId::from("node")));
    changed.finish().changes.into_iter().for_each(|change| view.change(change));
    let revision = |tree: Tree| tree.superblock().unwrap().present.mark.revision;
    assert_eq!(revision(Tree::of(&view)), revision(edit.tree()) + 1);
}
