//! Asking whichever NameNode is active, over the connections of the sessions.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use howdah_control::Channel;
use howdah_control::datanode::grants_client::GrantsClient;
use howdah_control::datanode::{ReviewReply, ReviewRequest};
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

/// Between two tries at one NameNode, and before the first at one that did not answer last time.
const PAUSE: Duration = Duration::from_millis(100);

pub struct NameNodes {
    /// In the order of the settings.
    channels: Vec<Mutex<Option<Channel>>>,
    last_to_answer: AtomicUsize,
    are_silent: AtomicBool,
}

impl NameNodes {
    pub fn new(count: usize) -> Self {
        Self {
            channels: (0..count).map(|_| Mutex::default()).collect(),
            last_to_answer: AtomicUsize::new(0),
            are_silent: AtomicBool::new(false),
        }
    }

    pub fn set_channel(&self, place: usize, channel: Option<Channel>) {
        *self.channels[place].lock() = channel;
    }

    /// Whether the last question went unanswered.
    pub fn are_silent(&self) -> bool {
        self.are_silent.load(Relaxed)
    }

    pub async fn ask(&self, question: ReviewRequest, patience: Duration) -> Option<ReviewReply> {
        let places = 0..self.channels.len();
        let mut tries: FuturesUnordered<_> = places.map(|at| self.insist(at, &question)).collect();
        let answer = timeout(patience, tries.next()).await.ok().flatten();
        match (self.are_silent.swap(answer.is_none(), Relaxed), &answer) {
            (false, None) => tracing::warn!("no NameNode reviews block tokens; transfers go on"),
            (true, Some(_)) => tracing::info!("a NameNode reviews block tokens again"),
            _ => {}
        }
        answer
    }

    async fn insist(&self, place: usize, question: &ReviewRequest) -> ReviewReply {
        if place != self.last_to_answer.load(Relaxed) {
            sleep(PAUSE).await;
        }
        loop {
            let channel = self.channels[place].lock().clone();
            if let Some(channel) = channel {
                match GrantsClient::new(channel).review(question.clone()).await {
                    Ok(answer) => {
                        self.last_to_answer.store(place, Relaxed);
                        return answer.into_inner();
                    }
                    Err(status) => tracing::debug!(place, reason = status.message(), "no review"),
                }
            }
            sleep(PAUSE).await;
        }
    }
}
