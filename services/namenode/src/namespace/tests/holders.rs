//! What ends the rights of those who have a file open, and what does not.

use howdah_hdfs_wire::exceptions::{ACCESS_CONTROL, LEASE_EXPIRED};

use super::*;

fn proven(name: &str) -> User {
    User { is_proven: true, ..user(name) }
}

fn chmod(edit: &mut Edit, path: &str, mode: u32) {
    edit.attempt(|edit| edit.set_mode(&root(), path, Mode::new(mode))).unwrap();
}

#[test]
fn an_owner_writes_on_whatever_the_mode_until_a_parent_is_closed() {
    let mut edit = namespace();
    let handle = Handle { user: proven("alice"), ..edit.start("alice", "/tmp/in/file").unwrap() };
    chmod(&mut edit, "/tmp/in/file", 0o000);
    edit.next_block(&handle, None).unwrap();
    chmod(&mut edit, "/tmp/in", 0o600);
    assert_refused(edit.next_block(&handle, None), ACCESS_CONTROL);
}

#[test]
fn an_appender_needs_the_write_bit_to_the_end_unless_names_are_believed() {
    let mut edit = namespace();
    edit.write("alice", "/tmp/file", &[10]).unwrap();
    chmod(&mut edit, "/tmp/file", 0o666);
    let lease = Lease { user: "bob".into(), ..lease("writer") };
    edit.attempt(|edit| edit.append(&user("bob"), "/tmp/file", lease, false, |_| nodes())).unwrap();
    let handle =
        |user| Handle { user, holder: "writer".into(), path: "/tmp/file".into(), id: None };
    edit.note_length(&handle(proven("bob")), Some(20)).unwrap();
    chmod(&mut edit, "/tmp/file", 0o644);
    assert_refused(edit.note_length(&handle(proven("bob")), Some(30)), ACCESS_CONTROL);
    edit.note_length(&handle(user("bob")), Some(30)).unwrap();
}

#[test]
fn a_holders_name_is_of_no_use_to_another_user() {
    let mut edit = namespace();
    let handle = edit.start("alice", "/tmp/secret name").unwrap();
    let block = edit.next_block(&handle, None).unwrap();
    for name in ["bob", "root"] {
        let other = Handle { user: proven(name), path: String::new(), ..handle.clone() };
        let refusals = [
            edit.next_block(&other, None).map(drop),
            edit.note_length(&other, Some(1)),
            edit.abandon_block(&other, block.id),
            edit.complete(&other, Some(block), |_, _| true).map(drop),
            edit.next_pipeline_stamp(&other, block.id).map(drop),
            edit.update_pipeline(&other, block, nodes().unwrap()),
        ];
        for refusal in refusals {
            assert!(!assert_refused(refusal, LEASE_EXPIRED).contains("secret"));
        }
    }
}

#[test]
fn a_reader_of_a_snapshot_is_judged_by_the_snapshot_and_the_way_to_it() {
    let mut edit = namespace();
    edit.mkdir("root", "/top/s", 0o755).unwrap();
    edit.write("root", "/top/s/in/file", &[10]).unwrap();
    edit.allow_snapshots(&root(), "/top/s").unwrap();
    edit.attempt(|edit| edit.create_snapshot(&root(), "/top/s", "one")).unwrap();
    let opened = Tree::of(edit.tree().view).look_up(&root(), "/top/s/.snapshot/one/in/file");
    let opened = opened.unwrap().unwrap();
    let readable_as = |edit: &Edit, snapshot| {
        let chain = edit.tree().follow(opened.id(), snapshot).unwrap();
        chain.filter(|chain| user("bob").may_read(chain)).map(|chain| chain.to_string())
    };
    assert_eq!(readable_as(&edit, None).unwrap(), "/top/s/in/file");

    chmod(&mut edit, "/top/s/in/file", 0o600);
    assert_eq!(readable_as(&edit, None), None);
    assert_eq!(readable_as(&edit, opened.snapshot()), Some(opened.to_string()));
    edit.remove_path("root", "/top/s/in").unwrap();
    edit.free_all();
    edit.attempt(|edit| edit.rename_snapshot(&root(), "/top/s", "one", "two")).unwrap();
    assert_eq!(readable_as(&edit, opened.snapshot()).unwrap(), "/top/s/.snapshot/two/in/file");

    chmod(&mut edit, "/top", 0o700);
    assert_eq!(readable_as(&edit, opened.snapshot()), None);
    chmod(&mut edit, "/top", 0o755);
    edit.attempt(|edit| edit.delete_snapshot(&root(), "/top/s", "two")).unwrap();
    assert_eq!(readable_as(&edit, opened.snapshot()), None);
}
