//! Folders that earlier versions wrote must open with the same contents. `samples/README.md` says
//! how to add one.

use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::invariants::{check, count};
use super::*;
use crate::consensus::tests::samples;
use crate::namespace::keys::Space;
use crate::store::View;

const NOW_MS: u64 = 1_700_000_000_000;

const SPACES: [Space; 25] = {
    use Space::*;
    [
        Cluster,
        Superblock,
        Entry,
        Link,
        EarlierBlock,
        BlockOwner,
        OpenFile,
        Doomed,
        Reply,
        Roster,
        Xattrs,
        Snapshottable,
        Snapshot,
        SnapshotName,
        Versions,
        Image,
        Hold,
        DoomedHistory,
        UnfinishedOrphan,
        Tenure,
        Token,
        DerivedToken,
        TokensHeld,
        Users,
        AccountChanges,
    ]
};

fn call(number: i32, retry_count: i32) -> CallId {
    CallId { user: "root".into(), client: Bytes::from_static(&[7; 16]), number, retry_count }
}

fn acl_entry() -> AclEntry {
    (Scope::Default, Who::Group("staff".into()), Access::WRITE)
}

fn member() -> Member {
    let location = Location {
        ip: "10.0.0.1".into(),
        host_name: "worker-1".into(),
        transfer_port: 9866,
        ipc_port: 9867,
        http_port: 9864,
        https_port: 9865,
        rack: "/rack-1".into(),
        machine: "machine-1".into(),
    };
    Member { id: "node".into(), location, is_dead: true, duty: Duty::Maintenance { ends_ms: 5 } }
}

fn token(id: u32, parent: Option<u32>) -> TokenRecord {
    let [owner, renewer, real_user, note] = ["ada", "yarn", "hive", "note"].map(String::from);
    let (purpose, issued_ms, expires_ms, max_ms) = (Purpose::Application, 1, 2, 3);
    TokenRecord {
        id,
        owner,
        renewer,
        real_user,
        parent,
        purpose,
        note,
        issued_ms,
        expires_ms,
        max_ms,
    }
}

fn declared() -> Vec<DeclaredUser> {
    let [groups, proxy_users, proxy_groups] = ["staff", "ada", "*"].map(|name| vec![name.into()]);
    vec![DeclaredUser { name: "hive".into(), groups, is_admin: true, proxy_users, proxy_groups }]
}

fn write_sample(to: &Path) {
    let store = crate::store::tests::open(&MemoryDisk::new()).unwrap();
    let mut edit = Edit::new(store.current().view.clone(), NOW_MS).unwrap();
    let cluster = Cluster { id: "cluster".into(), block_pool_id: "pool".into() };
    let founded = edit.attempt(|edit| {
        edit.found(cluster, "root", "supergroup")?;
        edit.begin_tenure(1, 101);
        edit.begin_tenure(2, 102);
        edit.put_on_roster(&member());
        edit.add_token(&token(7, None))?;
        edit.add_token(&token(8, Some(7)))?;
        edit.declare_users(declared())?;
        edit.once(Some(&call(1, 0)), |edit| {
            edit.mkdirs(&root(), "/s", Mode::new(0o750).into(), true).map(|()| "reply".into())
        })
    });
    founded.unwrap();
    let refused = |_: &mut Edit| Err(crate::error::error!(IO, "refused"));
    edit.attempt(|edit| edit.once(Some(&call(2, 3)), refused)).unwrap_err();
    for path in ["/s/deleted", "/tmp/tree/file", "/user/cut"] {
        edit.write("root", path, &[100, 100, 30]).unwrap();
    }
    for path in ["/s/orphan", "/user/open"] {
        let handle = edit.start("root", path).unwrap();
        edit.next_block(&handle, None).unwrap();
        edit.attempt(|edit| edit.note_length(&handle, Some(40))).unwrap();
    }
    let changed = edit.attempt(|edit| {
        let (user, flags) = (root(), SetXattrFlags { create: true, replace: true });
        edit.set_xattr(&user, "/s/deleted", xattr(Namespace::User), flags)?;
        edit.set_xattr(&user, "/user", xattr(Namespace::Trusted), flags)?;
        edit.change_acl(&user, "/user", &AclChange::Modify(vec![acl_entry()]))?;
        edit.set_quota(&user, "/user", QuotaChange::Set(50), QuotaChange::Set(1 << 40))?;
        edit.truncate(&user, "/user/cut", 150, &lease("writer"), |_| nodes())?;
        edit.allow_snapshots(&user, "/s")
    });
    changed.unwrap();
    for (name, then_removed) in [("kept", "/s/deleted"), ("dropped", "/s/orphan")] {
        edit.attempt(|edit| edit.create_snapshot(&root(), "/s", name)).unwrap();
        edit.remove_path("root", then_removed).unwrap();
    }
    edit.attempt(|edit| edit.delete_snapshot(&root(), "/s", "dropped")).unwrap();
    edit.remove_path("root", "/tmp/tree").unwrap();

    let mut later = Edit::new(edit.tree().view.clone(), NOW_MS + 1).unwrap();
    later.mkdir("alice", "/tmp/only in the log", 0o700).unwrap();
    samples::write(to, &edit.finish().changes, &later.finish().changes);
}

fn check_contents(view: View) {
    let mut edit = Edit::new(view, NOW_MS + 2).unwrap();
    for space in SPACES {
        assert!(count(&edit, space) > 0, "no record in space {}", space as u8);
    }
    let tree = Tree::of(edit.tree().view);
    let at = |path| tree.resolve(&root(), path).unwrap().require().unwrap();
    assert_eq!(tree.cluster().unwrap().unwrap().block_pool_id, "pool");
    assert_eq!(tree.roster().unwrap(), [member()]);
    assert_eq!(tree.token(8).unwrap(), Some(token(8, Some(7))));
    assert_eq!(
        (tree.tokens_held("hive").unwrap(), tree.declared_users().unwrap()),
        (2, declared())
    );
    assert_eq!(tree.account_changes().unwrap(), AccountChanges { revocations: 0, declarations: 1 });
    let present = edit.superblock.present;
    assert_eq!((present.term, present.mark.token), (2, 102));
    let earlier = Mark { tenure: present.mark.tenure - 1, token: 101, ..Mark::default() };
    assert!(tree.knows(Trace::Mark(earlier)).unwrap());

    let logged = at("/tmp/only in the log").entry.inode;
    assert_eq!((&*logged.owner, &*logged.group), ("alice", "supergroup"));
    assert_eq!((logged.mode, logged.modified_ms), (Mode::new(0o700), NOW_MS + 1));
    let user = at("/user").entry.inode;
    let quota = user.directory().unwrap().quota;
    assert_eq!((quota.names, quota.stored_bytes), (Some(50), Some(1 << 40)));
    assert!(user.acl.entries().any(|(scope, who, may)| (scope, who.clone(), may) == acl_entry()));
    assert_eq!(tree.xattrs(&at("/user")).unwrap(), [xattr(Namespace::Trusted)]);
    let open = edit.file_at("/user/open");
    assert_eq!((open.lease(), open.length()), (Some(&lease("writer")), 40));
    assert_eq!(open.pipeline().unwrap(), nodes().unwrap());
    assert_eq!(edit.file_at("/user/cut").goal(), Some(Goal::Cut));
    assert_eq!(edit.block_lengths("/user/cut"), [100, 50]);

    let kept = at("/s/.snapshot/kept/deleted");
    let extents = tree.at(&kept).extents(kept.id(), kept.file().unwrap(), 0).unwrap();
    let blocks: Vec<_> = extents.map(|extent| extent.unwrap().block).collect();
    assert_eq!(blocks.iter().map(|block| block.length).collect::<Vec<_>>(), [100, 100, 30]);
    let settled = Expectation::Settled { block: blocks[0], replication: 3 };
    assert_eq!(tree.expectation(blocks[0].id).unwrap(), settled);
    assert_eq!(tree.at(&kept).xattrs(&kept).unwrap(), [xattr(Namespace::User)]);
    assert_eq!(tree.unfinished_orphans().unwrap()[0].block.length, 40);

    let mut repeat = |call| edit.attempt(|edit| edit.once(Some(&call), |_| Ok("again".into())));
    assert_eq!(repeat(call(1, 1)), Ok("reply".into()));
    assert_eq!(repeat(CallId { user: "bob".into(), ..call(1, 1) }), Ok("again".into()));
    assert!(repeat(call(2, 2)).is_err());
    assert!(edit.free_all() > 0);
    assert_eq!(count(&edit, Space::DoomedHistory), 0);
    check(&edit);
}

#[test]
fn the_committed_samples_open_with_their_contents() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let versions = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let voters: Vec<_> = versions.filter(|path| path.join("identity.zst").exists()).collect();
    assert!(!voters.is_empty());
    voters.iter().for_each(|voter| check_contents(samples::read(voter)));
}

#[test]
fn this_version_writes_a_sample_with_the_same_contents() {
    let scratch = tempfile::tempdir().unwrap();
    let to = std::env::var_os("HOWDAH_WRITE_SAMPLE").map_or(scratch.path().into(), PathBuf::from);
    write_sample(&to);
    check_contents(samples::read(&to));
}
