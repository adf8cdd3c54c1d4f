use bytes::Bytes;
use howdah_hdfs_wire::exceptions::*;

use super::*;

#[test]
fn bad_paths_are_refused() {
    let mut edit = namespace();
    for path in ["", "relative", "/a//b", "/a/../b", "/a/./b", "/a:b"] {
        assert_refused(edit.mkdir("root", path, 0o755), INVALID_PATH);
    }
    assert_refused(edit.mkdir("root", "/a/.snapshot", 0o755), HADOOP_ILLEGAL_ARGUMENT);
    assert_refused(edit.mkdir("root", "/.reserved", 0o755), HADOOP_ILLEGAL_ARGUMENT);
    assert_refused(
        edit.mkdir("root", &format!("/a/{}", "x".repeat(256)), 0o755),
        PATH_COMPONENT_TOO_LONG,
    );
    assert_refused(edit.mkdir("root", &"/a".repeat(1001), 0o755), IO);
    assert!(!edit.find("/a").unwrap().inode().has_children(), "a refused name was made");
}

#[test]
fn a_file_in_the_way_has_hadoops_classes() {
    let mut edit = namespace();
    edit.write("root", "/file", &[]).unwrap();
    assert_refused(edit.mkdir("root", "/file", 0o755), FILE_ALREADY_EXISTS);
    assert_refused(edit.mkdir("root", "/file/below", 0o755), PARENT_NOT_DIRECTORY);
    assert_refused(edit.remove_path("root", "/file/below"), ACCESS_CONTROL);
    assert!(edit.find("/file/below").is_none());
    assert_refused(edit.mkdirs(&root(), "/a/b", Mode::new(0o755).into(), false), FILE_NOT_FOUND);
}

#[test]
fn children_are_listed_by_their_signed_bytes_after_any_name() {
    let mut edit = namespace();
    for name in ["b", "a", "é", "ab", "B", "a\0", "aé", "À"] {
        edit.mkdir("root", &format!("/d/{name}"), 0o755).unwrap();
    }
    let after = |name| -> Vec<String> {
        let children = edit.tree().children(edit.find("/d").unwrap().id(), name).unwrap();
        children.map(|child| child.unwrap().name).collect()
    };
    assert_eq!(after(""), ["À", "é", "B", "a", "aé", "a\0", "ab", "b"]);
    assert_eq!(after("a"), ["aé", "a\0", "ab", "b"]);
    assert_eq!(after("ac"), ["b"]);
}

#[test]
fn the_older_rename_moves_into_directories_and_says_false() {
    let mut edit = namespace();
    edit.write("root", "/a/file", &[5]).unwrap();
    edit.write("root", "/other", &[]).unwrap();
    for (from, to, expected) in [
        ("/missing", "/x", false),
        ("/a", "/a/below", false),
        ("/a/file", "/other", false),
        ("/a/file", "/no/parent", false),
        ("/", "/x", false),
        ("/a/file", "/a", true),
        ("/a", "/tmp", true),
    ] {
        assert_eq!(edit.rename_or_move_into(&root(), from, to), Ok(expected), "{from} to {to}");
    }
    assert_eq!(edit.block_lengths("/tmp/a/file"), [5]);
}

#[test]
fn the_newer_rename_replaces_only_what_it_may() {
    let mut edit = namespace();
    edit.write("root", "/full/file", &[5]).unwrap();
    edit.write("root", "/file", &[7]).unwrap();
    edit.mkdir("root", "/empty", 0o755).unwrap();
    let mut rename = |from, to, overwrite| {
        edit.attempt(|edit| {
            edit.rename(&root(), from, to, RenameOptions { overwrite, to_trash: None })
        })
    };
    assert_refused(rename("/missing", "/x", true), FILE_NOT_FOUND);
    assert_refused(rename("/file", "/no/parent", true), FILE_NOT_FOUND);
    assert_refused(rename("/file", "/file", true), FILE_ALREADY_EXISTS);
    assert_refused(rename("/full", "/empty", false), FILE_ALREADY_EXISTS);
    for (from, to) in
        [("/empty", "/full"), ("/file", "/empty"), ("/full", "/full/x"), ("/empty", "/")]
    {
        assert_refused(rename(from, to, true), IO);
    }
    rename("/file", "/full/file", true).unwrap();
    rename("/full", "/empty", true).unwrap();
    assert_eq!(edit.block_lengths("/empty/file"), [7]);
}

#[test]
fn permissions_cover_each_ancestor_and_each_directory_of_a_deleted_tree() {
    let mut edit = namespace();
    let (alice, bob) = (user("alice"), user("bob"));
    edit.write("alice", "/user/alice/private/file", &[1]).unwrap();
    edit.set_mode(&alice, "/user/alice/private", Mode::new(0o750)).unwrap();
    let message = assert_refused(
        edit.tree().open(&bob, "/user/alice/private/file", Access::READ),
        ACCESS_CONTROL,
    );
    let expected = "Permission denied: user=bob, access=EXECUTE, \
                    inode=\"/user/alice/private\":alice:supergroup:drwxr-x---";
    assert_eq!(message, expected);
    let by_id =
        format!("/.reserved/.inodes/{}", edit.find("/user/alice/private/file").unwrap().id().0);
    assert_refused(edit.tree().open(&bob, &by_id, Access::READ), ACCESS_CONTROL);
    assert_refused(edit.set_owner(&alice, "/user/alice", Some("bob".into()), None), ACCESS_CONTROL);
    assert_refused(
        edit.set_owner(&alice, "/user/alice", None, Some("staff".into())),
        ACCESS_CONTROL,
    );
    assert_refused(edit.set_mode(&bob, "/user/alice", Mode::new(0o777)), ACCESS_CONTROL);
    edit.set_owner(&root(), "/user/alice/private", None, Some("staff".into())).unwrap();
    edit.tree().open(&bob, &by_id, Access::READ).unwrap();

    edit.write("root", "/user/alice/a/b/roots/file", &[]).unwrap();
    edit.set_mode(&root(), "/user/alice/a/b/roots", Mode::new(0o755)).unwrap();
    let message = assert_refused(edit.remove_path("alice", "/user/alice"), ACCESS_CONTROL);
    assert!(message.contains("access=ALL, inode=\"/user/alice/a/b/roots\""), "{message}");
}

#[test]
fn the_sticky_bit_guards_against_delete_rename_and_replacement() {
    let mut edit = namespace();
    let bob = user("bob");
    edit.write("alice", "/tmp/hers", &[]).unwrap();
    edit.write("bob", "/tmp/his", &[]).unwrap();
    let overwrite = RenameOptions { overwrite: true, to_trash: None };
    assert_refused(edit.remove_path("bob", "/tmp/hers"), ACCESS_CONTROL);
    assert_refused(edit.rename_or_move_into(&bob, "/tmp/hers", "/tmp/taken"), ACCESS_CONTROL);
    assert_refused(edit.rename(&bob, "/tmp/his", "/tmp/hers", overwrite), ACCESS_CONTROL);
    assert_eq!(edit.remove_path("bob", "/tmp/his"), Ok(true));
}

#[test]
fn a_quota_counts_net_growth_only() {
    let mut edit = namespace();
    edit.write("root", "/q/a", &[10]).unwrap();
    edit.write("root", "/big", &[100, 100]).unwrap();
    edit.set_quota(&root(), "/q", QuotaChange::Set(1), QuotaChange::Keep).unwrap();
    assert_refused(edit.mkdir("root", "/q/b", 0o755), NAMESPACE_QUOTA_EXCEEDED);
    assert_eq!(edit.attempt(|edit| edit.rename_or_move_into(&root(), "/q/a", "/q/b")), Ok(true));
    edit.set_quota(&root(), "/q", QuotaChange::Clear, QuotaChange::Set(329)).unwrap();
    assert_refused(
        edit.attempt(|edit| edit.rename_or_move_into(&root(), "/big", "/q")),
        SPACE_QUOTA_EXCEEDED,
    );
    // A new block is charged in full: 30 bytes stored, and 3 replicas of 100 to come.
    assert_refused(edit.write("root", "/q/c", &[1]), SPACE_QUOTA_EXCEEDED);
    edit.set_quota(&root(), "/q", QuotaChange::Keep, QuotaChange::Set(330)).unwrap();
    edit.write("root", "/q/c", &[1]).unwrap();
}

#[test]
fn a_repeated_call_takes_effect_once_for_two_epochs() {
    let mut edit = namespace();
    let call = CallId {
        user: "root".into(),
        client: Bytes::from_static(&[7; 16]),
        number: 1,
        retry_count: 0,
    };
    let delete = |edit: &mut Edit| {
        let deleted = |edit: &mut Edit| Ok(vec![edit.remove_path("root", "/file")?.into()].into());
        edit.once(Some(&call), deleted).unwrap()
    };
    edit.write("root", "/file", &[]).unwrap();
    assert_eq!(delete(&mut edit)[..], [1]);
    edit.write("root", "/file", &[]).unwrap();
    edit.begin_reply_epoch();
    assert_eq!(edit.drop_old_replies(&[]), Ok(None));
    assert_eq!(delete(&mut edit)[..], [1]);
    assert!(edit.find("/file").is_some(), "the repeat deleted the newer file");
    edit.begin_reply_epoch();
    edit.drop_old_replies(&[]).unwrap();
    assert_eq!(invariants::count(&edit, keys::Space::Reply), 0);
}

#[test]
fn a_first_attempt_that_arrives_after_its_refused_retry_has_no_effect() {
    let mut edit = namespace();
    let mkdir = |edit: &mut Edit, retry_count| {
        let call = CallId {
            user: "root".into(),
            client: Bytes::from_static(&[7; 16]),
            number: 1,
            retry_count,
        };
        let mkdir = |edit: &mut Edit| {
            edit.mkdirs(&root(), "/a/b", Mode::new(0o755).into(), false).map(|()| Bytes::new())
        };
        edit.attempt(|edit| edit.once(Some(&call), mkdir))
    };
    assert!(mkdir(&mut edit, 1).is_err());
    edit.mkdir("root", "/a", 0o755).unwrap();
    assert!(mkdir(&mut edit, 0).is_err());
    assert!(edit.find("/a/b").is_none());
    assert!(mkdir(&mut edit, 2).is_ok());
}
