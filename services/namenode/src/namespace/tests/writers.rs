use howdah_hdfs_wire::exceptions::*;

use super::*;

#[test]
fn add_block_and_complete_can_be_repeated() {
    let mut edit = namespace();
    let handle = edit.start("root", "/file").unwrap();
    let first = edit.next_block(&handle, None).unwrap();
    assert_eq!(edit.next_block(&handle, None), Ok(first));
    let first = Some(Block { length: 100, ..first });
    let second = edit.next_block(&handle, first).unwrap();
    assert_eq!(edit.next_block(&handle, first), Ok(second));
    let second = Some(Block { length: 7, ..second });
    for _ in 0..2 {
        assert_eq!(edit.complete(&handle, second, |_, _| true), Ok(Progress::Done(())));
    }
    assert_eq!(edit.block_lengths("/file"), [100, 7]);
    assert_refused(edit.next_block(&handle, second), LEASE_EXPIRED);
}

#[test]
fn a_file_stays_open_until_its_last_block_is_safe() {
    let mut edit = namespace();
    let handle = edit.start("root", "/file").unwrap();
    let block = Block { length: 9, ..edit.next_block(&handle, None).unwrap() };
    assert_eq!(edit.tree().expectation(block.id).unwrap(), Expectation::Changing);
    let progress = edit.complete(&handle, Some(block), |_, _| false);
    assert_eq!(progress, Ok(Progress::Unsafe { block, replication: 3 }));
    assert!(edit.file_at("/file").is_open());
    // Settled, so that repair can make the copy that the writer waits for.
    assert_eq!(
        edit.tree().expectation(block.id).unwrap(),
        Expectation::Settled { block, replication: 3 }
    );
    edit.complete(&handle, Some(block), |_, _| true).unwrap();
    assert!(!edit.file_at("/file").is_open());
}

#[test]
fn bytes_that_were_recorded_cannot_be_disowned() {
    let mut edit = namespace();
    let handle = edit.start("root", "/file").unwrap();
    edit.next_block(&handle, None).unwrap();
    edit.note_length(&handle, Some(5)).unwrap();
    assert_refused(edit.next_block(&handle, None), IO);
    let short = Block { length: 4, ..edit.file_at("/file").last.unwrap() };
    assert_refused(edit.complete(&handle, Some(short), |_, _| true), IO);
    assert_refused(edit.abandon_block(&handle, short.id), IO);
}

#[test]
fn a_writer_follows_a_rename_and_loses_a_deleted_file() {
    let mut edit = namespace();
    let handle = edit.start("root", "/a/file").unwrap();
    edit.rename_or_move_into(&root(), "/a", "/b").unwrap();
    let block = edit.next_block(&handle, None).unwrap();
    assert_refused(
        edit.create(&root(), "/b/file", &new_file(false), lease("other")),
        ALREADY_BEING_CREATED,
    );
    edit.remove_path("root", "/b").unwrap();
    assert_refused(edit.next_block(&handle, Some(block)), FILE_NOT_FOUND);
    edit.free_all();
    assert_eq!(edit.tree().expectation(block.id).unwrap(), Expectation::Freed);
    let never_made = crate::ids::BlockId(block.id.0 + 1);
    assert_eq!(edit.tree().expectation(never_made).unwrap(), Expectation::Unknown);
}

#[test]
fn an_abandoned_block_gives_way_to_another() {
    let mut edit = namespace();
    let handle = edit.start("root", "/file").unwrap();
    let first = Some(Block { length: 100, ..edit.next_block(&handle, None).unwrap() });
    let abandoned = edit.next_block(&handle, first).unwrap();
    edit.abandon_block(&handle, abandoned.id).unwrap();
    assert_ne!(edit.next_block(&handle, first).unwrap().id, abandoned.id);
    assert_eq!(edit.block_lengths("/file"), [100, 0]);
    invariants::check(&edit);
}

#[test]
fn a_block_takes_its_new_stamp_only_with_its_new_pipeline() {
    let mut edit = namespace();
    let handle = edit.start("root", "/file").unwrap();
    let block = edit.next_block(&handle, None).unwrap();
    let other = Handle { holder: "other".into(), ..handle.clone() };
    assert_refused(edit.next_pipeline_stamp(&other, block.id), LEASE_EXPIRED);
    let restamped = Block { stamp: edit.next_pipeline_stamp(&handle, block.id).unwrap(), ..block };
    assert_eq!(edit.file_at("/file").last, Some(block));
    edit.update_pipeline(&handle, restamped, nodes().unwrap()).unwrap();
    assert_refused(edit.complete(&handle, Some(Block { length: 1, ..block }), |_, _| true), IO);
}

#[test]
fn recovery_shuts_out_the_writer_and_closes_the_file() {
    let mut edit = namespace();
    let handle = edit.start("root", "/file").unwrap();
    let (id, block) = (handle.id.unwrap(), edit.next_block(&handle, None).unwrap());
    edit.revoke_lease(id, "someone else").unwrap();
    assert!(edit.file_at("/file").lease().is_some());
    edit.revoke_lease(id, "writer").unwrap();
    assert_refused(edit.complete(&handle, Some(block), |_, _| true), LEASE_EXPIRED);
    assert_refused(
        edit.append(&root(), "/file", lease("next"), false, |_| nodes()),
        RECOVERY_IN_PROGRESS,
    );
    let FileState::Recovering(Recovery { stamp, .. }) = edit.file_at("/file").state else {
        panic!()
    };
    edit.finish_recovery(id, stamp, Block { stamp, length: 42, ..block }).unwrap();
    let chain = edit.append(&root(), "/file", lease("next"), false, |_| nodes()).unwrap();
    assert_eq!(chain.file().unwrap().length(), 42);
}

#[test]
fn truncate_needs_the_datanodes_only_inside_a_block() {
    let mut edit = namespace();
    edit.write("root", "/file", &[100, 100, 100, 50]).unwrap();
    let mut truncate =
        |length| edit.truncate(&root(), "/file", length, &lease("cutter"), |_| nodes());
    assert_refused(truncate(351), HADOOP_ILLEGAL_ARGUMENT);
    assert_eq!(truncate(200), Ok(None));
    assert!(truncate(130).unwrap().is_some() && truncate(130).unwrap().is_some());
    assert_refused(truncate(120), RECOVERY_IN_PROGRESS);
    assert_eq!(edit.block_lengths("/file"), [100, 30]);
}

#[test]
fn concat_joins_blocks_of_any_length_in_order() {
    let mut edit = namespace();
    for (path, lengths) in [("/d/a", &[100, 1][..]), ("/d/b", &[100, 2]), ("/d/c", &[3])] {
        edit.write("root", path, lengths).unwrap();
    }
    let twice = ["/d/b".into(), "/d/b".into()];
    assert_refused(edit.concat(&root(), "/d/a", &twice), HADOOP_ILLEGAL_ARGUMENT);
    edit.concat(&root(), "/d/a", &["/d/c".into(), "/d/b".into()]).unwrap();
    assert_eq!(edit.block_lengths("/d/a"), [100, 1, 3, 100, 2]);
    assert!(edit.find("/d/b").is_none());
}
