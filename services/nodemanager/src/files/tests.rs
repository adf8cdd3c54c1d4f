//! Fetching and unpacking, from `file:` URIs.

use std::fs::{self, Permissions};
use std::io::{Cursor, Write};
use std::os::unix::fs::{PermissionsExt, symlink};

use flate2::Compression;
use flate2::write::GzEncoder;
use howdah_yarn_wire::{ApplicationId, Mandate};
use tar::EntryType;
use tempfile::TempDir;

use super::*;

struct Node {
    root: TempDir,
    fetcher: Arc<Fetcher>,
    application: Arc<Application>,
}

fn set_mode(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

impl Node {
    fn new() -> Self {
        Self::with(|_| {})
    }

    fn with(adjust: impl FnOnce(&mut Space)) -> Self {
        // Not in TMPDIR, which may be closed to others.
        let root = tempfile::tempdir_in("/tmp").unwrap();
        set_mode(&root, 0o755);
        let (mut settings, conf) = Settings::for_test(root.path());
        settings.space.min_free_bytes = 0;
        adjust(&mut settings.space);
        let folders = Folders::prepare(&settings).unwrap();
        let id = ApplicationId::default();
        Self {
            fetcher: Arc::new(Fetcher::new(&conf, &settings, &folders).unwrap()),
            application: Application::new(
                id,
                "ann".into(),
                Mandate::default(),
                folders.of_application("ann", id),
            )
            .into(),
            root,
        }
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        for folder in path.ancestors().skip(1).take_while(|folder| *folder != self.root.path()) {
            set_mode(folder, 0o755);
        }
        fs::write(&path, contents).unwrap();
        set_mode(&path, 0o644);
        path
    }

    fn file(&self, name: &str, unpack: Unpack) -> LocalFile {
        let path = format!("file:{}", self.root.path().join(name).display());
        LocalFile { path, unpack: unpack.into(), ..LocalFile::default() }
    }

    async fn fetch(&self, file: &LocalFile) -> Result<PathBuf, String> {
        self.fetcher.fetch(&self.application, file).await.map_err(|error| format!("{error:#}"))
    }

    async fn unpack(&self, name: &str, archive: &[u8]) -> Result<PathBuf, String> {
        self.put(name, archive);
        self.fetch(&self.file(name, Unpack::All)).await
    }

    fn copies(&self) -> usize {
        fs::read_dir(self.application.folders[0].join(FILE_CACHE)).map_or(0, Iterator::count)
    }
}

/// Each file below `root` as `name=contents`, and each link as `name->target`.
fn listing(root: &Path) -> Vec<String> {
    let (mut found, mut pending) = (Vec::new(), vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        let name = path.strip_prefix(root).unwrap().display();
        if let Ok(target) = fs::read_link(&path) {
            found.push(format!("{name}->{}", target.display()));
        } else if path.is_dir() {
            pending.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else {
            found.push(format!("{name}={}", fs::read_to_string(&path).unwrap_or("binary".into())));
        }
    }
    found.sort();
    found
}

fn zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, contents) in entries {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(contents.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The last of each entry is its contents or its target. Names go in unchecked.
fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for &(kind, name, text) in entries {
        let is_link = matches!(kind, EntryType::Link | EntryType::Symlink);
        let (target, contents) = if is_link { (text, "") } else { ("", text) };
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(contents.len() as u64);
        header.set_cksum();
        archive.append(&header, contents.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn each_kind_of_archive_unpacks_and_anything_else_stays_a_file() {
    let node = Node::new();
    let zipped = zip(&[("a", "1"), ("d/b", "2")]);
    let tarred = tar(&[(EntryType::Regular, "./a", "1"), (EntryType::Regular, "d/b", "2")]);
    let gzipped = gzip(&tarred);
    let archives = [
        ("x.jar", &zipped),
        ("x.ZIP", &zipped),
        ("x.tar", &tarred),
        ("x.tar.gz", &gzipped),
        ("x.tgz", &gzipped),
    ];
    for (name, archive) in archives {
        let copy = node.unpack(name, archive).await.unwrap();
        assert_eq!(
            listing(copy.parent().unwrap()),
            [format!("{name}/a=1"), format!("{name}/d/b=2")]
        );
        assert_eq!(fs::metadata(copy.join("a")).unwrap().permissions().mode() & 0o777, 0o500);
    }
    assert!(node.unpack("x.rar", &zipped).await.unwrap().is_file());
    assert!(node.fetch(&node.file("x.jar", Unpack::Nothing)).await.unwrap().is_file());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pattern_gives_the_jar_and_the_entries_that_match_it_whole() {
    let node = Node::new();
    let jar = zip(&[("lib/a.jar", "1"), ("classes/B", "2"), ("org/lib/C", "3")]);
    node.put("job.jar", &jar);
    let with = |pattern: &str| LocalFile {
        pattern: Some(pattern.into()),
        ..node.file("job.jar", Unpack::Matching)
    };
    let copy = node.fetch(&with("(?:classes/|lib/).*")).await.unwrap();
    assert_eq!(listing(&copy), ["classes/B=2", "job.jar=binary", "lib/a.jar=1"]);
    assert_eq!(fs::read(copy.join("job.jar")).unwrap(), jar);
    assert!(node.fetch(&with("(?<=x)y")).await.unwrap_err().contains("unsupported"));
}

#[tokio::test(flavor = "multi_thread")]
async fn links_survive_but_nothing_is_written_outside() {
    use EntryType::{Link, Regular, Symlink};
    let node = Node::new();
    let sound =
        [(Regular, "a", "1"), (Link, "b", "a"), (Symlink, "bin/python", "/usr/bin/python3")];
    let copy = node.unpack("env.tar", &tar(&sound)).await.unwrap();
    assert_eq!(listing(&copy), ["a=1", "b=1", "bin/python->/usr/bin/python3"]);

    let kept = node.put("outside/kept", "kept");
    let (outside, kept) = (kept.parent().unwrap().to_str().unwrap(), kept.to_str().unwrap());
    let climb = "../../../../../../../../outside/kept";
    let unsound = [
        ("1.tar", tar(&[(Regular, climb, "x")])),
        ("2.tar", tar(&[(Regular, kept, "x")])),
        ("3.tar", tar(&[(Symlink, "d", outside), (Regular, "d/kept", "x")])),
        ("4.tar", tar(&[(Symlink, "d", outside), (Symlink, "d/new", "x")])),
        ("5.tar", tar(&[(Symlink, "f", kept), (Regular, "f", "x")])),
        ("6.tar", tar(&[(Link, "f", kept)])),
        ("7.tar", tar(&[(Symlink, "d", outside), (Link, "f", "d/kept")])),
        ("8.zip", zip(&[(climb, "x")])),
        ("9.zip", zip(&[(kept, "x")])),
    ];
    for (name, archive) in unsound {
        assert!(node.unpack(name, &archive).await.is_err(), "{name}");
        assert_eq!(listing(Path::new(outside)), ["kept=kept"], "{name}");
    }
    assert_eq!(node.copies(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_too_large_or_damaged_is_refused_and_leaves_nothing() {
    let node = Node::with(|space| space.max_fetch_bytes = 1 << 20);
    let large = "0".repeat(2 << 20);
    let mut damaged = gzip(&tar(&[(EntryType::Regular, "a", "1")]));
    let checksum = damaged.len() - 8;
    damaged[checksum] ^= 1;
    let cases = [
        ("a.zip", zip(&[("a", &large)]), "more than the 1 MB"),
        ("a.tgz", gzip(&tar(&[(EntryType::Regular, "a", &large)])), "more than the 1 MB"),
        ("b.tgz", gzip(&tar(&[(EntryType::GNULongName, "a", &large)])), "header is too long"),
        ("c.tgz", damaged, "checksum"),
        ("c.zip", zip(&[(&("d/".repeat(100) + "a"), "1")]), "folders deep"),
        ("d.tgz", gzip(&tar(&[(EntryType::Directory, "d", ""); 300])), "more than the 1 MB"),
        ("b.zip", b"text".into(), "not a zip archive"),
        (
            "a.tar",
            tar(&[(EntryType::Regular, "a", &large[..9000])])[..5000].into(),
            "not a sound tar",
        ),
    ];
    for (name, archive, cause) in cases {
        let error = node.unpack(name, &archive).await.unwrap_err();
        assert!(error.contains(cause), "{name}: {error}");
    }
    assert_eq!(node.copies(), 0);
    let full = Node::with(|space| space.min_free_bytes = u64::MAX);
    assert!(full.unpack("a", b"1").await.unwrap_err().contains("no room"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_folder_is_fetched_once_however_many_ask() {
    let node = Node::new();
    node.put("d/a", "1");
    node.put("d/e/b", "2");
    let folder = node.file("d", Unpack::Nothing);
    let copies = futures::future::try_join_all((0..20).map(|_| node.fetch(&folder))).await.unwrap();
    assert_eq!(listing(&copies[19]), ["a=1", "e/b=2"]);
    assert_eq!(node.copies(), 1);
    let stale = LocalFile { modified_ms: Some(1), ..folder };
    assert!(node.fetch(&stale).await.unwrap_err().contains("it has changed"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_local_file_must_be_open_to_everyone() {
    let node = Node::new();
    let secret = node.put("secret", "x");
    set_mode(&secret, 0o600);
    set_mode(node.put("closed/open", "x").parent().unwrap(), 0o700);
    symlink(&secret, node.put("folder/a", "x").with_file_name("link")).unwrap();
    symlink(".", node.put("circle/a", "x").with_file_name("again")).unwrap();
    node.put("local/usercache/bob/file", "x");
    let cases = [
        ("secret", "may read"),
        ("closed/open", "may enter"),
        ("folder/link", "may read"),
        ("folder", "may read"),
        ("circle", "folders deep"),
        ("local/usercache/bob/file", "belongs to the NodeManager"),
        ("/proc/self/status", "to the kernel"),
    ];
    for (name, cause) in cases {
        let error = node.fetch(&node.file(name, Unpack::Nothing)).await.unwrap_err();
        assert!(error.contains(cause), "{name}: {error}");
    }
}
