//! A depth-first walk that holds one page of each directory on the way down.

use howdah_hdfs_client::proto::hdfs_file_status_proto::FileType;
use howdah_hdfs_client::proto::{
    GetListingRequestProto, GetListingResponseProto, HdfsFileStatusProto,
};
use howdah_hdfs_client::{FileSystem, Path, Result};

pub struct Walk<'a> {
    fs: &'a FileSystem,
    open: Vec<Directory>,
}

struct Directory {
    path: Path,
    page: std::vec::IntoIter<HdfsFileStatusProto>,
    next_page: Option<GetListingRequestProto>,
}

impl Directory {
    fn new(path: Path) -> Self {
        let first = GetListingRequestProto {
            src: path.as_str().into(),
            need_location: true,
            ..Default::default()
        };
        Self { path, page: Vec::new().into_iter(), next_page: Some(first) }
    }
}

impl<'a> Walk<'a> {
    /// Yields everything below a directory, or a file itself.
    pub fn new(fs: &'a FileSystem, root: &Path) -> Self {
        Self { fs, open: vec![Directory::new(root.clone())] }
    }

    /// Also yields, at the end, what is in the snapshots of the directories at or below `root`.
    pub async fn include_snapshots(&mut self, root: &Path) -> Result<()> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut snapshots = Vec::new();
        for found in self.fs.snapshottable_directories().await? {
            let (parent, name) = (text(&found.parent_fullpath), text(&found.dir_status.path));
            let directory = Path::new("/")?.join(&format!("{parent}/{name}"));
            if std::path::Path::new(directory.as_str()).starts_with(root.as_str()) {
                for snapshot in self.fs.snapshots(&directory).await? {
                    let path = directory.join(".snapshot").join(&text(&snapshot.dir_status.path));
                    snapshots.push(Directory::new(path));
                }
            }
        }
        self.open.splice(..0, snapshots.into_iter().rev());
        Ok(())
    }

    /// The NameNode's own message, since the report shows details that `FileStatus` leaves out.
    pub async fn next(&mut self) -> Result<Option<(Path, HdfsFileStatusProto)>> {
        while let Some(directory) = self.open.last_mut() {
            if let Some(entry) = directory.page.next() {
                let path = directory.path.join(&String::from_utf8_lossy(&entry.path));
                if entry.file_type() == FileType::IsDir {
                    self.open.push(Directory::new(path.clone()));
                }
                return Ok(Some((path, entry)));
            }
            let Some(request) = directory.next_page.take() else {
                self.open.pop();
                continue;
            };
            let reply: GetListingResponseProto =
                self.fs.call("getListing", request.clone()).await?;
            // A directory that was deleted meanwhile has nothing to check.
            let listing = reply.dir_list.unwrap_or_default();
            let last = listing.partial_listing.last().filter(|_| listing.remaining_entries > 0);
            directory.next_page = last
                .map(|last| GetListingRequestProto { start_after: last.path.clone(), ..request });
            directory.page = listing.partial_listing.into_iter();
        }
        Ok(None)
    }
}
