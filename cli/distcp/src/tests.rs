//! Whole runs between local folders. `cli/tests/cluster/distcp.rs` has those with clusters.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use howdah_config::Configuration;
use tempfile::TempDir;

use crate::command::{Signal, distcp};
use crate::failure::exit_code;
use crate::store::Store;
use crate::tally::{Count, Tally};

struct Disk(TempDir);

impl Disk {
    /// Each file holds its own path, and a path that ends in a slash is a folder.
    fn with(paths: &[&str]) -> Self {
        let disk = Self(tempfile::tempdir().unwrap());
        for path in paths {
            match path.ends_with('/') {
                true => fs::create_dir_all(disk.path(path)).unwrap(),
                false => disk.write(path, path),
            }
        }
        disk
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    fn write(&self, path: &str, contents: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), contents).unwrap();
    }

    fn mode(&self, path: &str) -> u32 {
        self.path(path).metadata().unwrap().mode() & 0o7777
    }

    fn appearance(&self, path: &str) -> impl Future<Output = ()> + use<> {
        let path = self.path(path);
        async move {
            while !path.exists() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        }
    }

    /// `@` stands for this folder's URI.
    async fn run_until(
        &self,
        line: &str,
        signal: impl Future<Output = ()> + 'static,
    ) -> Result<Tally> {
        let root = format!("file://{}/", self.0.path().display());
        let args = line.split(' ').map(|arg| arg.replace('@', &root)).collect();
        distcp(Configuration::new(), args, Signal(Box::pin(signal))).await
    }

    async fn run(&self, line: &str) -> Tally {
        self.run_until(line, std::future::pending()).await.unwrap()
    }

    async fn refusal(&self, line: &str) -> (u8, String) {
        let error = self.run_until(line, std::future::pending()).await.err().unwrap();
        (exit_code(&error), format!("{error:#}"))
    }

    /// The files and empty folders below `root`, as `PATH=CONTENTS` and `PATH/`.
    fn tree(&self, root: &str) -> Vec<String> {
        fn visit(path: &Path, name: String, found: &mut BTreeMap<String, String>) {
            if !path.is_dir() {
                found.insert(name, format!("={}", fs::read_to_string(path).unwrap()));
                return;
            }
            let children: Vec<_> = fs::read_dir(path).unwrap().map(Result::unwrap).collect();
            if children.is_empty() {
                found.insert(name.clone(), "/".into());
            }
            for child in children {
                visit(&child.path(), format!("{name}/{}", child.file_name().display()), found);
            }
        }
        let mut found = BTreeMap::new();
        visit(&self.path(root), String::new(), &mut found);
        found
            .into_iter()
            .map(|(name, rest)| format!("{}{rest}", name.trim_start_matches('/')))
            .collect()
    }
}

#[tokio::test]
async fn sources_land_where_hadoop_puts_them() {
    for (line, target, expected) in [
        ("@a @new", "new", &["e/", "x=a/x"][..]),
        ("@a @t", "t", &["a/e/", "a/x=a/x", "x=t/x"]),
        ("@a @b @new", "new", &["a/e/", "a/x=a/x", "b/y=b/y"]),
        ("@[ab] @new", "new", &["a/e/", "a/x=a/x", "b/y=b/y"]),
        ("-update @a @b @t", "t", &["e/", "x=a/x", "y=b/y"]),
        ("-overwrite -delete @b @t", "t", &["y=b/y"]),
        ("@a/x @t", "t", &["x=t/x"]),
        ("@a/x @t/x", "t", &["x=a/x"]),
        ("@a/x @new/deep/z", "new", &["deep/z=a/x"]),
        ("-f @list @new", "new", &["b/y=b/y", "x=a/x"]),
    ] {
        let disk = Disk::with(&["a/x", "a/e/", "b/y", "t/x"]);
        disk.write("list", &format!("file://{0}/a/x\n\nfile://{0}/b\n", disk.0.path().display()));
        disk.run(line).await;
        assert_eq!(disk.tree(target), expected, "{line}");
    }
}

#[tokio::test]
async fn bad_requests_get_hadoops_exit_codes_and_change_nothing() {
    let disk = Disk::with(&["a/x", "b/x", "c/x/", "f"]);
    symlink(disk.path("a"), disk.path("link")).unwrap();
    let before = disk.tree("");
    for (line, code, problem) in [
        ("@none @t", 255, "none doesn't exist"),
        ("@a @f", 255, "which is not a file"),
        ("@a/x @b/x @f", 255, "Multiple source"),
        ("@a @a/inner", 255, "lies in the source"),
        ("@a @link/inner", 255, "lies in the source"),
        ("-update -delete @a @", 255, "holds the source"),
        ("ftp://host/a @t", 255, "the scheme ftp is unsupported"),
        ("-update @a @b @t", 254, "would cause duplicates"),
        ("-pa @a @t", 253, "ACLs not supported"),
        ("-px @a @t", 252, "XAttrs not supported"),
        ("-update -delete @a @c", 25, "Target is dir, Source is file"),
        ("-update -delete @c @a", 25, "Target is file, Source is dir"),
    ] {
        let (found, message) = disk.refusal(line).await;
        assert!(found == code && message.contains(problem), "{line}: {found} {message}");
        assert_eq!(disk.tree(""), before, "{line}");
    }
}

#[tokio::test]
async fn update_finds_a_change_that_keeps_size_and_time() {
    let disk = Disk::with(&["a/same", "a/changed", "a/odd: 100% é\n"]);
    disk.run("-pt @a @t").await;
    let modified = disk.path("a/changed").metadata().unwrap().modified().unwrap();
    disk.write("a/changed", "A/CHANGED");
    File::open(disk.path("a/changed")).unwrap().set_modified(modified).unwrap();
    let tally = disk.run("-update -pt @a @t").await;
    assert_eq!((tally.get(Count::FilesCopied), tally.get(Count::FilesSkipped)), (1, 2));
    assert_eq!(disk.tree("t"), disk.tree("a"));
}

#[tokio::test]
async fn folders_get_their_attributes_after_their_contents() {
    let disk = Disk::with(&["a/d/x"]);
    for (path, mode) in [("a/d/x", 0o440), ("a/d", 0o1750), ("a", 0o711)] {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(mode.into());
        File::open(disk.path(path)).unwrap().set_modified(time).unwrap();
        fs::set_permissions(disk.path(path), Permissions::from_mode(mode)).unwrap();
    }
    disk.run("-p @a @t").await;
    for (path, mode) in [("t/d/x", 0o440), ("t/d", 0o1750), ("t", 0o711)] {
        let copy = disk.path(path).metadata().unwrap();
        assert_eq!((copy.mode() & 0o7777, copy.mtime()), (mode, mode.into()), "{path}");
    }
}

#[tokio::test]
async fn delete_spares_what_is_filtered_and_follows_no_link() {
    let disk =
        Disk::with(&["a/x", "a/new.log", "a/tmp/y", "t/old.log", "t/gone/z", "outside/kept"]);
    symlink(disk.path("outside"), disk.path("t/link")).unwrap();
    disk.write("filters", ".*\\.log\n.*/a/tmp\nx\n");
    disk.run(&format!("-update -delete -filters {} @a @t", disk.path("filters").display())).await;
    assert_eq!(disk.tree("t"), ["old.log=t/old.log", "x=a/x"]);
    assert_eq!(disk.tree("outside"), ["kept=outside/kept"]);
}

#[tokio::test]
async fn only_i_passes_over_a_bad_source_and_its_old_copy_stays() {
    let disk = Disk::with(&["a/x", "t/broken", "t/unmounted/y"]);
    symlink("nowhere", disk.path("a/broken")).unwrap();
    symlink("nowhere", disk.path("a/unmounted")).unwrap();
    let (code, message) = disk.refusal("-update -delete @a @t").await;
    assert!(code == 25 && message.contains("a/broken"), "{message}");
    assert_eq!(disk.run("-i -update -delete @a @t").await.get(Count::FilesFailed), 2);
    assert_eq!(disk.tree("t"), ["broken=t/broken", "unmounted/y=t/unmounted/y", "x=a/x"]);
}

#[tokio::test]
async fn an_interrupted_copy_resumes_in_place() {
    let disk = Disk::with(&["a/small"]);
    disk.write("a/large", &"x".repeat(32 << 20));
    // The small file's bytes may queue behind one chunk of the large one.
    let signal = disk.appearance("t/small");
    let error = disk.run_until("-bandwidth 2 -skipcrccheck @a @t", signal).await.err().unwrap();
    assert_eq!(exit_code(&error), 130);
    assert!(!disk.path("t/large").exists());
    let tally = disk.run("@a @t").await;
    assert_eq!((tally.get(Count::FilesCopied), tally.get(Count::FilesSkipped)), (1, 1));
    assert!(disk.tree("t") == disk.tree("a"));
}

#[tokio::test]
async fn a_copy_is_private_until_its_folders_have_their_modes() {
    for options in ["-pp", "-pp -update"] {
        let disk = Disk::with(&["a/d/small"]);
        disk.write("a/large", &"x".repeat(8 << 20));
        fs::set_permissions(disk.path("a"), Permissions::from_mode(0o750)).unwrap();
        let modes = |root| ["", "d"].map(|name| disk.mode(&format!("{root}/{name}")));
        let slow = format!("{options} -bandwidth 1 @a @new/t");
        assert!(disk.run_until(&slow, disk.appearance("new/t/d")).await.is_err());
        assert_eq!(modes("new/t"), [0o700; 2], "{options}");
        assert_eq!(disk.mode("new"), disk.mode("a/d"), "{options}");
        disk.run(&format!("{options} @a @new/t")).await;
        assert_eq!(modes("new/t"), modes("a"), "{options}");
    }
}

#[test]
fn no_name_leads_out_of_its_folder() {
    for name in ["", ".", "..", "../x", "a/b"] {
        assert!(Store::Local.check_name(name).is_err(), "{name:?}");
    }
}
