//! Telling a client that its pipeline is alive while a disk in it is slow.
//!
//! A client that hears nothing for a few seconds gives up on the first node. The pipeline's own
//! thread may be the one in the slow disk call, so one task sends heartbeat acks for all pipelines.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use howdah_hdfs_wire::proto::Status;
use howdah_transfer::{Ack, FrameWriter, Interjector, PacketHeader};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

const INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Pulses(Mutex<Vec<Weak<Pulse>>>);

/// One pipeline's heartbeat. It ends when this is dropped.
pub struct Pulse {
    client: Interjector,
    nodes: usize,
    /// After this long without a real ack the disk has hung, and the client had better move on.
    limit: Duration,
    /// While this is set, the pipeline leaves the sending side of the socket alone.
    silent_since: Mutex<Option<Instant>>,
}

impl Pulses {
    /// A pulse that is at rest. There is none without a socket of the operating system.
    pub fn add(&self, client: &FrameWriter, nodes: usize, limit: Duration) -> Option<Arc<Pulse>> {
        let client = client.interjector()?;
        let pulse = Arc::new(Pulse { client, nodes, limit, silent_since: Mutex::new(None) });
        self.0.lock().push(Arc::downgrade(&pulse));
        Some(pulse)
    }

    pub async fn run(&self) -> Infallible {
        loop {
            sleep(INTERVAL).await;
            self.0.lock().retain(|pulse| pulse.upgrade().inspect(|pulse| pulse.beat()).is_some());
        }
    }
}

impl Pulse {
    /// Call when the client is owed an ack.
    pub fn start(&self) {
        self.silent_since.lock().get_or_insert_with(Instant::now);
    }

    /// Call before sending anything to the client.
    pub fn rest(&self) {
        self.silent_since.lock().take();
    }

    fn beat(&self) {
        let silent_since = self.silent_since.lock();
        if !silent_since.is_some_and(|since| (INTERVAL..self.limit).contains(&since.elapsed())) {
            return;
        }
        let mut ack = Vec::new();
        Ack { seqno: PacketHeader::HEARTBEAT.seqno, replies: vec![Status::Success; self.nodes] }
            .encode(&mut ack);
        self.client.try_send(ack);
    }
}
