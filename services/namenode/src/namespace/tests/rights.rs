use howdah_hdfs_wire::exceptions::*;

use super::*;

fn entry(scope: Scope, who: Who, bits: u8) -> AclEntry {
    (scope, who, Access::new(bits))
}

fn named(name: &str, bits: u8) -> AclEntry {
    entry(Scope::Access, Who::User(name.into()), bits)
}

fn may(edit: &Edit, name: &str, access: Access, path: &str) -> bool {
    user(name).may(access, edit.find(path).unwrap().inode())
}

fn mode(edit: &Edit, path: &str) -> u32 {
    edit.find(path).unwrap().inode().mode.bits()
}

#[test]
fn named_entries_are_limited_by_the_mask_which_chmod_sets() {
    let mut edit = namespace();
    edit.write("root", "/file", &[]).unwrap();
    let staff = entry(Scope::Access, Who::Group("staff".into()), 0);
    edit.change_acl(&root(), "/file", &AclChange::Modify(vec![named("alice", 6), staff])).unwrap();
    assert_eq!(mode(&edit, "/file"), 0o664);
    assert!(
        may(&edit, "alice", Access::WRITE, "/file") && may(&edit, "carol", Access::READ, "/file")
    );
    assert!(!may(&edit, "bob", Access::READ, "/file"), "a group entry denies what others may do");
    edit.set_mode(&root(), "/file", Mode::new(0o604)).unwrap();
    assert!(!may(&edit, "alice", Access::READ, "/file"));
    let mask = vec![entry(Scope::Access, Who::Mask, 0)];
    assert_refused(edit.change_acl(&root(), "/file", &AclChange::Remove(mask)), ACL);
    edit.change_acl(&root(), "/file", &AclChange::RemoveAll).unwrap();
    assert_eq!(mode(&edit, "/file"), 0o644, "the group gets its own rights back");
    assert!(edit.find("/file").unwrap().inode().acl.is_empty());
}

#[test]
fn invalid_lists_are_refused() {
    let mut edit = namespace();
    edit.write("root", "/file", &[]).unwrap();
    for change in [
        AclChange::Set(vec![named("alice", 7)]),
        AclChange::Modify(vec![named("alice", 7), named("alice", 1)]),
        AclChange::Modify(vec![entry(Scope::Default, Who::Owner, 7)]),
        AclChange::Modify((0..29).map(|number| named(&number.to_string(), 7)).collect()),
    ] {
        assert_refused(edit.change_acl(&root(), "/file", &change), ACL);
    }
    assert_refused(edit.change_acl(&user("alice"), "/file", &AclChange::RemoveAll), ACCESS_CONTROL);
}

#[test]
fn a_default_list_is_inherited_in_place_of_the_umask() {
    let mut edit = namespace();
    edit.mkdir("root", "/d", 0o750).unwrap();
    let default = vec![entry(Scope::Default, Who::User("alice".into()), 7)];
    edit.change_acl(&root(), "/d", &AclChange::Modify(default)).unwrap();
    assert!(!may(&edit, "alice", Access::READ, "/d"));
    let new = NewFile {
        mode: NewMode { masked: Mode::new(0o600), unmasked: Mode::new(0o666) },
        ..new_file(false)
    };
    edit.attempt(|edit| edit.create(&root(), "/d/below/file", &new, lease("writer"))).unwrap();
    assert_eq!(mode(&edit, "/d/below/file"), 0o660);
    assert!(may(&edit, "alice", Access::WRITE, "/d/below/file"));
    assert!(!may(&edit, "alice", Access::EXECUTE, "/d/below/file"));
    assert!(edit.find("/d/below").unwrap().inode().acl.has_default());
}

#[test]
fn attributes_obey_their_flags_and_namespaces() {
    let mut edit = namespace();
    let alice = user("alice");
    edit.write("alice", "/tmp/file", &[]).unwrap();
    let [create, replace] = [true, false].map(|create| SetXattrFlags { create, replace: !create });
    let (plain, trusted) = (xattr(Namespace::User), xattr(Namespace::Trusted));
    assert_refused(edit.set_xattr(&alice, "/tmp/file", plain.clone(), replace), IO);
    edit.set_xattr(&alice, "/tmp/file", plain.clone(), create).unwrap();
    assert_refused(edit.set_xattr(&alice, "/tmp/file", plain.clone(), create), IO);
    assert_refused(edit.set_xattr(&alice, "/tmp/file", trusted.clone(), create), ACCESS_CONTROL);
    assert_refused(edit.remove_xattr(&user("bob"), "/tmp/file", &plain), ACCESS_CONTROL);
    edit.set_xattr(&root(), "/tmp/file", trusted, create).unwrap();
    assert_eq!(edit.tree().get_xattrs(&alice, "/tmp/file", &[]), Ok(vec![plain]));
    assert_eq!(edit.tree().get_xattrs(&root(), "/tmp/file", &[]).unwrap().len(), 2);
}

#[test]
fn a_large_tree_is_checked_aside_and_the_check_lapses_when_rights_change() {
    let mut edit = namespace();
    let alice = user("alice");
    (0..1001).for_each(|number| edit.mkdir("alice", &format!("/tmp/big/{number}"), 0o755).unwrap());
    edit.write("alice", "/tmp/big/0/file", &[]).unwrap();
    let delete = |edit: &mut Edit, clearance| {
        edit.attempt(|edit| edit.delete(&alice, "/tmp/big", true, clearance))
    };
    assert_eq!(delete(&mut edit, &Clearance::Unchecked), Err(Clearance::needed()));

    let obtain = |edit: &Edit| Clearance::obtain(edit.tree(), &alice, "/tmp/big").unwrap();
    let before_chown = obtain(&edit);
    edit.set_owner(&root(), "/tmp/big/0", Some("root".into()), None).unwrap();
    assert_eq!(delete(&mut edit, &before_chown), Err(Clearance::needed()));
    let denied = obtain(&edit);
    assert_refused(delete(&mut edit, &denied), ACCESS_CONTROL);

    edit.remove_path("root", "/tmp/big/0/file").unwrap();
    let while_empty = obtain(&edit);
    edit.write("root", "/tmp/big/0/file", &[]).unwrap();
    assert_eq!(delete(&mut edit, &while_empty), Err(Clearance::needed()));

    edit.remove_path("root", "/tmp/big/0").unwrap();
    let cleared = obtain(&edit);
    edit.write("alice", "/tmp/big/harmless", &[1]).unwrap();
    assert_eq!(delete(&mut edit, &cleared), Ok(true));
}

#[test]
fn a_reader_learns_nothing_of_what_is_behind_a_closed_directory() {
    let mut edit = namespace();
    edit.write("alice", "/tmp/closed/folder/file", &[]).unwrap();
    edit.set_mode(&root(), "/tmp/closed", Mode::new(0o700)).unwrap();
    let bob = User { is_proven: true, ..user("bob") };
    let refusals = ["folder", "folder/file", "folder/file/below", "missing"]
        .map(|name| edit.tree().open_to_read(&bob, &format!("/tmp/closed/{name}")).err().unwrap());
    assert!(refusals.iter().all(|refusal| refusal.is(ACCESS_CONTROL) && *refusal == refusals[0]));
}

#[test]
fn nobody_makes_another_users_home() {
    let (mut edit, bob) = (namespace(), User { is_proven: true, ..user("bob") });
    let mut make = |user: &User, path: &str| {
        edit.attempt(|edit| edit.mkdirs(user, path, Mode::new(0o755).into(), true))
    };
    make(&bob, "/user/bob/data").unwrap();
    assert_refused(make(&bob, "/user/alice/.staging"), ACCESS_CONTROL);
    make(&User { is_proven: true, ..root() }, "/user/carol").unwrap();
    make(&user("bob"), "/user/hive").unwrap();
    assert_refused(edit.rename_or_move_into(&bob, "/user/bob", "/user/alice"), ACCESS_CONTROL);
    assert_refused(edit.rename_or_move_into(&bob, "/user/bob/data", "/user"), ACCESS_CONTROL);
}
