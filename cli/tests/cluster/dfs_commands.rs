//! The rest of `howdah dfs`, beyond storing and fetching. Expected output is Hadoop 3.5.0's.

use std::io::Read;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use crate::dfs::{dfs, read_local, start, write_local};
use crate::harness::{Cluster, Outcome, wait_until};

/// Runs each command, which must succeed and print exactly what stands beside it.
#[track_caller]
fn check(cluster: &Cluster, script: &[(&str, &str)]) {
    for (line, expected) in script {
        assert_eq!(dfs(cluster, line).success(), *expected, "{line}");
    }
}

#[test]
fn files_grow_shrink_and_join() {
    let cluster = start();
    write_local(&cluster, "one", "one\n");
    write_local(&cluster, "long", format!("{}{}", "a".repeat(1024), "z".repeat(1024)));
    check(
        &cluster,
        &[
            ("-appendToFile one one /d/a", ""),
            ("-appendToFile one /d/a", ""),
            ("-truncate -w 6 /d/a", "Waiting for /d/a ...\nTruncated /d/a to length: 6\n"),
            ("-put one long /d", ""),
            ("-touchz /d/empty", ""),
            ("-head /d/long", &"a".repeat(1024)),
            ("-tail /d/long", &"z".repeat(1024)),
            ("-head /d/empty", ""),
            (
                &format!("-cat /d/a file://{}/one /d/a", cluster.scratch().display()),
                "one\nonone\none\non",
            ),
            (
                "-checksum /d/one",
                "/d/one\tMD5-of-0MD5-of-512CRC32C\t000002000000000000000000d223122e13484739b68e59311f04fa91\n",
            ),
            ("-getmerge -nl -skip-empty-file /d/{a,empty,one} merged", ""),
            ("-cp /d/one /d/two", ""),
            ("-concat /d/a /d/one /d/two", ""),
            ("-text /d/a", "one\nonone\none\n"),
            ("-setrep -w 1 /d/a", "Replication 1 set: /d/a\nWaiting for /d/a ... done\n"),
        ],
    );
    assert_eq!(read_local(&cluster, "merged"), b"one\non\none\n\n");

    dfs(&cluster, "-appendToFile one typo /d/a").failure(1);
    dfs(&cluster, "-getmerge /d/a /typo merged").failure(1);
    dfs(&cluster, "-cp -f -d /d/a /d/a").failure(1);
    assert_eq!(
        dfs(&cluster, "-touchz /d/a").failure(1),
        "touchz: `/d/a': Not a zero-length file\n"
    );
    assert_eq!(dfs(&cluster, "-cat /d/a").success(), "one\nonone\none\n");
    assert_eq!(read_local(&cluster, "merged"), b"one\non\none\n\n");
}

#[test]
fn trees_are_counted_searched_and_described() {
    let cluster = start();
    dfs(&cluster, "-mkdir -p /t/Sub/hollow").success();
    cluster.put("/t/Sub/song", "text");
    Outcome::of(
        cluster.command(&["dfs", "-touch", "-t", "20200102:030405", "/t/x"]).env("TZ", "UTC"),
        b"",
    )
    .success();
    check(
        &cluster,
        &[
            ("-count /t", "           3            2                  4 /t\n"),
            (
                "-count -u -v /t",
                "       QUOTA       REM_QUOTA     SPACE_QUOTA REM_SPACE_QUOTA PATHNAME\n        none             inf            none             inf /t\n",
            ),
            ("-find /t", "/t\n/t/Sub\n/t/Sub/hollow\n/t/Sub/song\n/t/x\n"),
            ("-find /t -iname s* -a -print0", "/t/Sub\0/t/Sub/song\0"),
            ("-chown -R ann:staff /t", ""),
            ("-chgrp wheel /t/x", ""),
            (
                "-stat %a,%F,%n,%u:%g,%y,%% /t/x",
                "644,regular file,x,ann:wheel,2020-01-02 03:04:05,%\n",
            ),
            ("-test -z /t/x", ""),
            ("-rmdir --ignore-fail-on-non-empty /t /t/Sub/hollow", ""),
        ],
    );
    for no in ["-test -d /t/x", "-test -e /t/Sub/hollow"] {
        assert_eq!(dfs(&cluster, no).failure(1), "");
    }
    assert_eq!(dfs(&cluster, "-rmdir /t").failure(1), "rmdir: `/t': Directory is not empty\n");
    assert!(dfs(&cluster, "-cp /t /t/Sub").failure(1).contains("is a subdirectory of itself"));
    assert!(dfs(&cluster, "-df").success().lines().nth(1).unwrap().starts_with("hdfs://howdah  "));
}

#[test]
fn acls_and_attributes_are_set_shown_and_copied() {
    let cluster = start();
    let acl = "# owner: ann\n# group: staff\nuser::rw-\nuser:eve:rwx\t#effective:r--\ngroup::r--\nmask::r--\nother::r--\n\n";
    check(
        &cluster,
        &[
            ("-mkdir /d", ""),
            ("-touchz /d/f", ""),
            ("-chown ann:staff /d/f", ""),
            ("-setfacl -R -m user:eve:rwx,default:user:bob:r-x /d", ""),
            ("-setfacl -m mask::r-- /d/f", ""),
            ("-setfattr -n user.a -v 0x4142 /d/f", ""),
            ("-cp -ptopax /d/f /copy", ""),
            ("-getfacl /copy", &format!("# file: /copy\n{acl}")),
            ("-getfattr -d /copy", "# file: /copy\nuser.a=\"AB\"\n"),
            ("-getfattr -n user.a -e base64 /copy", "# file: /copy\nuser.a=0sQUI=\n"),
            ("-setfattr -x user.a /copy", ""),
            ("-getfattr -d /copy", "# file: /copy\n"),
        ],
    );
    assert!(dfs(&cluster, "-getfacl /d").success().contains("\ndefault:user:bob:r-x\n"));
    assert!(dfs(&cluster, "-ls /copy").success().starts_with("-rw-r--r--+"));
}

#[test]
fn a_snapshot_keeps_a_removed_file() {
    let cluster = start();
    dfs(&cluster, "-mkdir /d").success();
    cluster.put("/d/f", "kept");
    cluster.run(&["dfsadmin", "-allowSnapshot", "/d"]).success();
    check(
        &cluster,
        &[
            ("-createSnapshot /d a", "Created snapshot /d/.snapshot/a\n"),
            ("-rm -skipTrash /d/f", "Deleted /d/f\n"),
            ("-renameSnapshot /d a b", "Renamed snapshot a to b under hdfs://howdah/d\n"),
            ("-cp /d/.snapshot/b/f /d", ""),
            ("-deleteSnapshot /d b", "Deleted snapshot b under hdfs://howdah/d\n"),
            ("-cat /d/f", "kept"),
        ],
    );
}

#[test]
fn a_move_deletes_only_what_it_has_copied() {
    let cluster = start();
    write_local(&cluster, "whole/sub/f", "moved");
    write_local(&cluster, "outside/f", "safe");
    write_local(&cluster, "part/f", "moved");
    symlink("../outside", cluster.scratch().join("part/link")).unwrap();
    dfs(&cluster, "-moveFromLocal whole /").success();
    assert!(!cluster.scratch().join("whole").exists());
    assert!(dfs(&cluster, "-moveFromLocal part /").failure(1).contains("Is a link to a directory"));
    dfs(&cluster, "-moveFromLocal part/link/ /other").failure(1);
    dfs(&cluster, "-moveFromLocal outside/f /part").failure(1);
    assert_eq!(dfs(&cluster, "-cat /whole/sub/f /part/f").success(), "movedmoved");
    assert_eq!(read_local(&cluster, "outside/f"), b"safe");
}

#[test]
fn tail_follows_a_growing_file() {
    let cluster = start();
    cluster.put("/log", "one");
    write_local(&cluster, "more", "two");
    let mut tail = cluster
        .command(&["dfs", "-tail", "-f", "-s", "10", "/log"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut output, mut seen) = (tail.stdout.take().unwrap(), [[0; 3]; 2]);
    let first = output.read_exact(&mut seen[0]);
    let appended = dfs(&cluster, "-appendToFile more /log");
    let second = first.and_then(|()| {
        if appended.code == Some(0) { output.read_exact(&mut seen[1]) } else { Ok(()) }
    });
    tail.kill().unwrap();
    tail.wait().unwrap();
    assert_eq!(seen.concat(), b"onetwo", "{appended:?} {second:?}");
}

#[test]
fn expunge_makes_checkpoints_and_deletes_only_those() {
    let cluster = start();
    check(
        &cluster,
        &[
            ("-mkdir -p .Trash/mine .Trash/200101000000 /d", ""),
            ("-rm -r /d", ""),
            ("-expunge", ""),
        ],
    );
    let kept = dfs(&cluster, "-ls -C .Trash").success();
    assert!(
        kept.lines().count() == 2 && !kept.contains("Current") && !kept.contains("200101000000"),
        "{kept}"
    );
    check(
        &cluster,
        &[
            ("-test -d .Trash/*/d", ""),
            ("-expunge -immediate", ""),
            ("-ls -C .Trash", ".Trash/mine\n"),
        ],
    );
}

#[test]
fn the_namenode_empties_every_users_trash() {
    let cluster = Cluster::start(&["--datanodes", "1", "-Dfs.trash.interval=1s"]);
    cluster.line_as("ann", "dfs -touchz /tmp/f").success();
    assert!(cluster.line_as("ann", "dfs -rm /tmp/f").stderr.starts_with("Moved: "));
    wait_until("the trash is empty", || dfs(&cluster, "-ls /user/ann/.Trash").success().is_empty());
}

#[test]
fn tab_completes_commands_flags_and_paths() {
    let cluster = start();
    cluster.dfs(&["-mkdir", "-p", "/d/a dir"]);
    let complete = |line: &str| {
        let words: Vec<_> =
            ["complete", "--", "howdah"].into_iter().chain(line.split(' ')).collect();
        cluster.run(&words).success()
    };
    assert_eq!(complete("stre"), "streaming\n");
    assert_eq!(complete("up --da"), "--datanodes\n");
    assert_eq!(complete("dfs -Dk=v -mk"), "-mkdir\n");
    assert_eq!(complete("dfs -rm -sk"), "-skipTrash\n");
    assert_eq!(complete("dfs -put local /d/"), "/d/a dir/\n");
    assert_eq!(complete("dfs -put /d/"), "");
}
