//! The sending ends of sessions.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::sync::mpsc;

/// More than a grant and a completion for every container that one attempt can ask for at once.
const UNREAD_MESSAGES: usize = 1 << 18;

/// Messages for a peer. They may end with the reason why it must not come back.
pub type Inbox<Message> = mpsc::Receiver<Result<Message, String>>;

/// Tells a peer's session from its earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serial(u64);

struct Link<Message> {
    serial: Serial,
    sender: mpsc::Sender<Result<Message, String>>,
}

pub struct Links<Peer, Message> {
    links: HashMap<Peer, Link<Message>>,
    opened: u64,
}

impl<Peer, Message> Default for Links<Peer, Message> {
    fn default() -> Self {
        Self { links: HashMap::new(), opened: 0 }
    }
}

impl<Peer: Hash + Eq, Message> Links<Peer, Message> {
    /// Ends the peer's earlier session, if it has one.
    pub fn open(&mut self, peer: Peer) -> (Serial, Inbox<Message>) {
        self.opened += 1;
        let (serial, (sender, inbox)) = (Serial(self.opened), mpsc::channel(UNREAD_MESSAGES));
        self.links.insert(peer, Link { serial, sender });
        (serial, inbox)
    }

    pub fn serial(&self, peer: &Peer) -> Option<Serial> {
        self.links.get(peer).map(|link| link.serial)
    }

    /// A peer that cannot keep up loses its session, not a message from the middle of it.
    pub fn send(&mut self, peer: &Peer, message: Message) {
        if self.links.get(peer).is_some_and(|link| link.sender.try_send(Ok(message)).is_err()) {
            self.remove(peer);
        }
    }

    pub fn close(&mut self, peer: &Peer, reason: &str) {
        if let Some(link) = self.links.remove(peer) {
            // The reason is a courtesy; the session ends either way.
            let _ = link.sender.try_send(Err(reason.into()));
        }
    }

    pub fn remove(&mut self, peer: &Peer) {
        self.links.remove(peer);
    }
}
