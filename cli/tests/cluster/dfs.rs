//! `howdah dfs`. Expected messages and exit codes are those of Hadoop 3.5.0's shell.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, Outcome, wait_until};

pub fn start() -> Cluster {
    Cluster::start(&["--datanodes", "1"])
}

/// Runs `howdah dfs` with the words of `line`.
pub fn dfs(cluster: &Cluster, line: &str) -> Outcome {
    cluster.run(&["dfs"].into_iter().chain(line.split(' ')).collect::<Vec<_>>())
}

pub fn write_local(cluster: &Cluster, name: &str, contents: impl AsRef<[u8]>) {
    let path = cluster.scratch().join(name);
    fs::create_dir_all(path.parent().expect("a folder")).expect("a new folder");
    fs::write(path, contents).expect("a new file");
}

pub fn read_local(cluster: &Cluster, name: &str) -> Vec<u8> {
    fs::read(cluster.scratch().join(name)).expect("a file")
}

#[test]
fn a_tree_goes_up_and_comes_back_the_same() {
    let cluster = Cluster::start(&[]);
    let large: Vec<u8> = (0..700_000_u32).flat_map(u32::to_le_bytes).collect();
    let mut files = vec![("large".to_owned(), large), ("empty".to_owned(), Vec::new())];
    let odd_names = ["a b", "é*[?]{", "%20#", "-x", "n", "n._COPYING_", &"l".repeat(255)];
    files.extend(odd_names.map(|name| (name.to_owned(), name.into())));
    files.extend((0..150).map(|n| (format!("d{}/deep/{n}", n % 3), n.to_string().into())));
    for (name, contents) in &files {
        write_local(&cluster, &format!("tree/{name}"), contents);
    }
    fs::create_dir(cluster.scratch().join("tree/hollow")).unwrap();

    dfs(&cluster, "-Ddfs.blocksize=1m -put tree /tmp").success();
    dfs(&cluster, "-get /tmp/tree back").success();
    for (name, contents) in &files {
        assert!(read_local(&cluster, &format!("back/{name}")) == *contents, "{name}");
    }
    assert!(cluster.scratch().join("back/hollow").is_dir());
    let directories = 7;
    assert_eq!(
        dfs(&cluster, "-ls -R /tmp/tree").success().lines().count(),
        files.len() + directories
    );
    assert_eq!(dfs(&cluster, "-cat /tmp/tree/d?/deep/{7,14[0-1]}").success(), "1417140");
}

#[test]
fn nothing_is_replaced_without_force() {
    let cluster = start();
    write_local(&cluster, "d/f", "local");
    write_local(&cluster, "d/g", "new");
    write_local(&cluster, "d/f._COPYING_", "mine");
    dfs(&cluster, "-mkdir /d").success();
    cluster.put("/d/f", "remote");
    cluster.put("/d/g._COPYING_", "theirs");

    assert_eq!(dfs(&cluster, "-put d/f d/g /d").failure(1), "put: `/d/f': File exists\n");
    assert_eq!(dfs(&cluster, "-put - /d/f").failure(1), "put: `/d/f': File exists\n");
    assert_eq!(dfs(&cluster, "-get /d/f d").failure(1), "get: `d/f': File exists\n");
    assert_eq!(dfs(&cluster, "-mv /d/g /d/f").failure(1), "mv: `/d/f': File exists\n");
    assert_eq!(
        dfs(&cluster, "-put -f typo d/g /d/f").failure(1),
        "put: `/d/f': Is not a directory\n"
    );
    assert_eq!(dfs(&cluster, "-cat /d/*").success(), "remotenewtheirs");
    assert_eq!(read_local(&cluster, "d/f"), b"local");

    dfs(&cluster, "-get -f /d/f d").success();
    assert_eq!(
        [read_local(&cluster, "d/f"), read_local(&cluster, "d/f._COPYING_")],
        [&b"remote"[..], b"mine"]
    );
    dfs(&cluster, "-put -f d/g /d/f").success();
    assert_eq!(dfs(&cluster, "-cat /d/f").success(), "new");
}

#[test]
fn an_unfinished_put_shows_only_a_draft_and_an_interrupted_one_leaves_nothing() {
    let cluster = start();
    cluster.dfs(&["-mkdir", "/d"]);
    let mut put = cluster.command(&["dfs", "-put", "-", "/d/f"]);
    let mut put = put.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut input = put.stdin.take().unwrap();
    input.write_all(b"half").unwrap();
    wait_until("the draft appears", || dfs(&cluster, "-ls -C /d").success() == "/d/f._COPYING_\n");
    kill_process(Pid::from_child(&put), Signal::INT).unwrap();
    assert_eq!(put.wait().unwrap().code(), Some(130));
    assert_eq!(dfs(&cluster, "-ls /d").success(), "");
}

#[test]
fn what_cannot_be_copied_is_reported_and_the_rest_is_copied() {
    let cluster = start();
    write_local(&cluster, "d/file", "text");
    for (target, link) in
        [("file", "d/link"), ("gone", "d/broken"), (".", "d/loop"), ("/dev/null", "d/null")]
    {
        symlink(target, cluster.scratch().join(link)).unwrap();
    }
    assert_eq!(
        dfs(&cluster, "-put d /d").failure(1),
        "put: `d/broken': No such file or directory\n\
         put: `d/loop': Is a link to a directory that contains it\n\
         put: `d/null': Is not a regular file or a directory\n"
    );
    assert_eq!(dfs(&cluster, "-ls -C /d").success(), "/d/file\n/d/link\n");
}

#[test]
fn listings_are_laid_out_as_in_hadoop() {
    let cluster = start();
    let as_ann = |line: &str| {
        let mut command = cluster.command(&["dfs"]);
        cluster.act_as("ann", &mut command).args(line.split(' ')).env("TZ", "UTC");
        Outcome::of(&mut command, &[0; 1536]).success()
    };
    as_ann("-mkdir -p a/sub");
    as_ann("-put - a/file");
    assert_eq!(as_ann("-ls -C -R"), "a\na/file\na/sub\n");
    assert_eq!(
        as_ann("-ls -C -r hdfs:///user/ann/a"),
        "hdfs:///user/ann/a/sub\nhdfs:///user/ann/a/file\n"
    );
    assert_eq!(as_ann("-du a"), "1536  4608  a/file\n0     0     a/sub\n");
    assert_eq!(as_ann("-du -s -h"), "1.5 K  4.5 K  .\n");

    as_ann("-chmod -R go-rx,+t a");
    let listing = as_ann("-ls -h a");
    let without_times: Vec<_> =
        listing.lines().map(|line| line.split(" 20").next().unwrap()).collect();
    assert_eq!(
        without_times,
        [
            "Found 2 items",
            "-rw------T   3 ann supergroup      1.5 K",
            "drwx-----T   - ann supergroup          0"
        ]
    );
}

#[test]
fn times_and_modes_are_kept_on_request() {
    let cluster = start();
    write_local(&cluster, "f", "text");
    let modified = SystemTime::UNIX_EPOCH + Duration::from_secs(86_400);
    let file = fs::File::open(cluster.scratch().join("f")).unwrap();
    file.set_modified(modified).unwrap();
    file.set_permissions(fs::Permissions::from_mode(0o750)).unwrap();
    dfs(&cluster, "-put -p f /f").success();
    let listing =
        Outcome::of(cluster.command(&["dfs", "-ls", "/f"]).env("TZ", "UTC"), b"").success();
    assert!(
        listing.starts_with("-rwxr-x---") && listing.ends_with(" 4 1970-01-02 00:00 /f\n"),
        "{listing}"
    );
    dfs(&cluster, "-get -p /f back").success();
    let back = fs::metadata(cluster.scratch().join("back")).unwrap();
    assert_eq!((back.modified().unwrap(), back.permissions().mode() & 0o777), (modified, 0o750));
}

#[test]
fn mistakes_get_hadoops_messages_and_exit_codes() {
    let cluster = start();
    dfs(&cluster, "-mkdir /a /a/b /ab").success();
    cluster.put("/f", "text");
    for (line, code, message) in [
        ("-ls /no*", 1, "ls: `/no*': No such file or directory"),
        (r"-ls /\*", 1, "ls: `/*': No such file or directory"),
        ("-setrep x /f", 255, "setrep: Illegal replication, a positive integer expected"),
        ("-cat /a", 1, "cat: `/a': Is a directory"),
        ("-rm /a", 1, "rm: `/a': Is a directory"),
        ("-rm -r -skipTrash /", 1, "rm: `/': Input/output error"),
        ("-mkdir /a", 1, "mkdir: `/a': File exists"),
        ("-mkdir -p /f", 1, "mkdir: `/f': Is not a directory"),
        ("-mkdir /x/y", 1, "mkdir: `hdfs://howdah/x': No such file or directory"),
        ("-mv /f /x/", 1, "mv: `/x/': No such file or directory: `hdfs://howdah/x'"),
        ("-mv /f /a*", 1, "mv: `/a*': Too many matches"),
        ("-mv /a /a/b", 1, "mv: `/a' to `/a/b/a': is a subdirectory of itself"),
        ("-mv /a /", 1, "mv: `/a' to `hdfs://howdah/a': are identical"),
        ("-put nothing /a", 1, "put: `nothing': No such file or directory"),
        ("-ls -z", 255, "-ls: Illegal option -z"),
        ("-mv /f", 255, "-mv: Not enough arguments: expected 2 but got 1"),
        ("-chmod 999 /f", 255, "-chmod: chmod : mode '999' does not match the expected pattern."),
        ("-frobnicate", 255, "-frobnicate: Unknown command"),
        ("-cat -ignoreCrc /f", 255, "-cat: Option -ignoreCrc is unsupported"),
    ] {
        assert_eq!(dfs(&cluster, line).failure(code).lines().next(), Some(message));
    }
    dfs(&cluster, "-mv /a /f /ab").success();
    assert_eq!(
        dfs(&cluster, "-rm -r -f -skipTrash /no /ab/* /ab/a/b").success(),
        "Deleted /ab/a\nDeleted /ab/f\n"
    );
}

#[test]
fn the_trash_keeps_every_version() {
    let cluster = start();
    let remove = |line: &str| {
        let outcome = dfs(&cluster, line);
        assert!(outcome.stderr.starts_with("Moved: 'hdfs://howdah/f"), "{outcome:?}");
        assert_eq!(outcome.success(), "");
    };
    for version in ["1", "2"] {
        cluster.put("/f", version);
        remove("-rm /f");
    }
    dfs(&cluster, "-mkdir /f").success();
    cluster.put("/f/g", "3");
    remove("-rm /f/g");
    assert_eq!(dfs(&cluster, "-cat .Trash/Current/f*").stdout, "12");
    assert_eq!(dfs(&cluster, "-cat .Trash/Current/f*/g").success(), "3");

    assert!(dfs(&cluster, "-rm -r /user").failure(1).contains("as it contains the trash"));
    assert_eq!(dfs(&cluster, "-rm -r -skipTrash /f").success(), "Deleted /f\n");
    assert_eq!(dfs(&cluster, "-rm -r .Trash").success(), "Deleted .Trash\n");
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let cluster = start();
    cluster.put("/f", vec![b'x'; 4 << 20]);
    let mut cat = cluster.command(&["dfs", "-cat", "/f"]);
    let mut cat = cat.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = cat.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(141), Vec::new()));
}
