//! The sessions of masters and nodes, whatever protocol carries them.

use std::sync::Arc;

use howdah_yarn_wire::{
    AttemptId, Heartbeat, Hello, Invalid, NodeId, Register, Welcome, from_master, from_node,
    to_master, to_node,
};
use tokio::sync::mpsc::error::TryRecvError;

use super::Manager;
use super::links::{Inbox, Serial};
use crate::cluster::Effect;
use crate::metrics::METRICS;

/// A master's session. Dropping it leaves the attempt going on, and the master may open another.
pub struct MasterSession {
    sender: MasterSender,
    inbox: Inbox<to_master::Message>,
    dismissal: Option<String>,
}

/// The half of a session that speaks for the master.
#[derive(Clone)]
pub struct MasterSender {
    manager: Arc<Manager>,
    attempt: AttemptId,
    serial: Serial,
}

impl Manager {
    /// Opens a master's session, in place of any that it had. `Registered` comes first, once the
    /// recovery is over, and whatever the master sends before that is ignored.
    pub fn attach(&self, register: Register) -> Result<MasterSession, String> {
        let manager = self.this.upgrade().ok_or("the ResourceManager is stopping")?;
        let attempt = register.attempt;
        let opened = self.update(|shared, now| {
            shared.cluster.register(register, now)?;
            let is_for_old_session =
                |effect: &Effect| matches!(effect, Effect::ToMaster(to, _) if *to == attempt);
            shared.withheld.retain(|effect| !is_for_old_session(effect));
            Ok::<_, Invalid>(shared.masters.open(attempt))
        });
        let (serial, inbox) = opened.map_err(|invalid| invalid.to_string())?;
        let sender = MasterSender { manager, attempt, serial };
        Ok(MasterSession { sender, inbox, dismissal: None })
    }

    /// Ends the attempt, if it is still going on, as its master's own failure.
    pub fn fail_attempt(&self, attempt: AttemptId, reason: &str) {
        self.update(|shared, now| shared.cluster.fail_attempt(attempt, reason, now));
    }

    /// Opens a node's session, which must end with [`Manager::node_lost`].
    pub fn join(&self, hello: Hello, expiry_ms: u64) -> Result<Inbox<to_node::Message>, Invalid> {
        let node = hello.node.id.clone();
        let welcome = Welcome { expiry_ms, token_key: self.token_key(), epoch: self.epoch };
        self.update(|shared, now| {
            shared.cluster.node_joined(hello, now)?;
            shared
                .withheld
                .retain(|effect| !matches!(effect, Effect::ToNode(to, _) if *to == node));
            let (_, inbox) = shared.nodes.open(node.clone());
            shared.nodes.send(&node, to_node::Message::Welcome(welcome));
            Ok(inbox)
        })
    }

    pub fn node_said(&self, node: &NodeId, message: from_node::Message) {
        match message {
            from_node::Message::Heartbeat(_) => {
                self.shared.lock().nodes.send(node, to_node::Message::Heartbeat(Heartbeat {}));
            }
            _ => self.update(|shared, now| shared.cluster.node_said(node, message, now)),
        }
    }

    pub fn node_lost(&self, node: &NodeId, reason: &str) {
        tracing::warn!(%node, reason, "a node is lost");
        METRICS.nodes_lost.inc();
        self.update(|shared, now| {
            shared.nodes.close(node, reason);
            shared.cluster.node_lost(node, reason, now);
        });
    }
}

impl MasterSender {
    /// Does nothing once the session has ended.
    pub fn send(&self, message: from_master::Message) {
        self.manager.update(|shared, now| {
            if shared.masters.serial(&self.attempt) == Some(self.serial) {
                shared.cluster.master_said(self.attempt, message, now);
            }
        });
    }

    /// Ends the session, unless another has taken its place.
    pub fn close(&self) {
        self.manager.update(|shared, now| {
            if shared.masters.serial(&self.attempt).is_none_or(|serial| serial == self.serial) {
                shared.masters.remove(&self.attempt);
                shared.cluster.master_left(self.attempt, now);
            }
        });
    }
}

impl MasterSession {
    pub fn sender(&self) -> MasterSender {
        self.sender.clone()
    }

    pub fn send(&self, message: from_master::Message) {
        self.sender.send(message);
    }

    /// `None` once the session has ended. Cancelling this loses nothing.
    pub async fn recv(&mut self) -> Option<to_master::Message> {
        let received = self.inbox.recv().await?;
        self.open(received)
    }

    /// `None` if nothing is waiting, or the session has ended.
    pub fn try_recv(&mut self) -> Option<to_master::Message> {
        match self.inbox.try_recv() {
            Ok(received) => self.open(received),
            Err(TryRecvError::Empty | TryRecvError::Disconnected) => None,
        }
    }

    /// Why the attempt is over, if that is what ended the session.
    pub fn dismissal(&self) -> Option<&str> {
        self.dismissal.as_deref()
    }

    pub fn end_reason(&self) -> String {
        self.dismissal().unwrap_or("the session has ended").into()
    }

    fn open(&mut self, received: Result<to_master::Message, String>) -> Option<to_master::Message> {
        received.map_err(|reason| self.dismissal = Some(reason)).ok()
    }
}

impl Drop for MasterSession {
    fn drop(&mut self) {
        self.sender.close();
    }
}
