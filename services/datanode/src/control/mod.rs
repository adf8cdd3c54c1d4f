//! The DataNode's side of its sessions with the NameNodes.

mod orders;
mod session;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use self::orders::Orders;
use crate::node::Node;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const SLOWEST_RETRY: Duration = Duration::from_millis(500);
/// A session that lasts this long was no failed attempt, so the next one starts promptly.
const STEADY_SESSION: Duration = Duration::from_secs(2);

/// Keeps a session with the NameNode at this place in the settings, for ever.
pub async fn keep_session(node: Arc<Node>, place: usize) {
    let namenode = &node.settings.namenodes[place];
    let orders = Orders::new(node.clone());
    let mut pause = FIRST_RETRY;
    let mut last_complaint = String::new();
    loop {
        let started = Instant::now();
        let Err(error) = session::run(&node, place, &orders).await;
        node.access.namenodes.set_channel(place, None);
        if started.elapsed() >= STEADY_SESSION {
            pause = FIRST_RETRY;
            last_complaint.clear();
        }
        let complaint = format!("{error}: {}", error.root_cause());
        if complaint != last_complaint {
            tracing::warn!(%namenode, error = complaint, "no session with a NameNode; retrying");
            last_complaint = complaint;
        }
        sleep(pause).await;
        // It grows slowly, since a NameNode that is starting is usually moments away.
        pause = SLOWEST_RETRY.min(pause + pause / 8);
    }
}
