//! `howdah lsof`: writers come from the leases, and readers from the DataNodes' reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use howdah_control::admin::{ListOpenReply, Opening};

use super::Source;
use super::readers::Reader;
use crate::error::Result;
use crate::ids::InodeId;
use crate::namenode::NameNode;
use crate::namespace::{Access, Chain, Lease, Tree, User};

/// Keeps a reply within what gRPC accepts.
const MAX_REPLY_BYTES: usize = 3 << 20;

impl NameNode {
    pub async fn list_open(self: &Arc<Self>, user: User, path: String) -> Result<ListOpenReply> {
        let (this, state) = (self.clone(), self.read().await?);
        howdah_host::spawn_blocking(move || {
            list(Tree::of(&state.view), &user, &path, this.readers.all(this.clock.monotonic()))
        })
        .await?
    }
}

fn list(tree: Tree, user: &User, path: &str, readers: Vec<(Reader, u64)>) -> Result<ListOpenReply> {
    let top = tree.resolve(user, path)?.require()?;
    let is_shown = |chain: &Chain| is_below(chain, &top) && is_visible(chain, user, top.depth());
    let mut page = Page::default();
    for chain in tree.open_files(InodeId::NONE)? {
        let chain = chain?;
        if let Some(lease) = chain.file()?.lease().filter(|_| is_shown(&chain)) {
            let Lease { user, machine: client_ip, holder: client_name, since_ms } = lease.clone();
            let (path, user) = (chain.to_string(), user.to_string());
            page.add(Opening { path, writing: true, user, client_ip, client_name, since_ms });
        }
    }
    for (Reader { source: Source { file, snapshot }, user, ip, name }, since_ms) in readers {
        if let Some(chain) = tree.follow(file, snapshot)?.filter(is_shown) {
            let (path, user) = (chain.to_string(), user.to_string());
            let (client_ip, client_name) = (ip, name);
            page.add(Opening { path, writing: false, user, client_ip, client_name, since_ms });
        }
    }
    Ok(ListOpenReply { openings: page.openings.into_values().collect(), truncated: page.truncated })
}

/// By names, since a snapshot shows the same inodes under another path.
fn is_below(chain: &Chain, top: &Chain) -> bool {
    chain.depth() >= top.depth()
        && chain.entries().zip(top.entries()).all(|(one, other)| one.name == other.name)
}

/// Another's file is shown only to one who could have found it from `depth` down, and read it.
fn is_visible(chain: &Chain, user: &User, depth: usize) -> bool {
    let mut folders = chain.entries().take(chain.depth()).skip(depth);
    let may_list = folders.all(|folder| user.may(Access::READ, &folder.inode));
    (user.owns(chain.inode()) && user.can_reach(chain)) || (may_list && user.may_read(chain))
}

/// The first openings in order of path and time, as many as fit in a reply.
#[derive(Default)]
struct Page {
    openings: BTreeMap<(String, u64, usize), Opening>,
    added: usize,
    bytes: usize,
    truncated: bool,
}

impl Page {
    fn add(&mut self, opening: Opening) {
        use prost::Message;
        self.added += 1;
        self.bytes += opening.encoded_len();
        self.openings.insert((opening.path.clone(), opening.since_ms, self.added), opening);
        while self.bytes > MAX_REPLY_BYTES
            && let Some((_, last)) = self.openings.pop_last()
        {
            self.bytes -= last.encoded_len();
            self.truncated = true;
        }
    }
}
