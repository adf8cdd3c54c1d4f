//! Which DataNode a NameNode sends a transfer to.

use std::sync::Arc;
use std::time::{Duration, Instant};

use howdah_config::{Configuration, HostPort, keys};
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_client::proto::*;
use howdah_hdfs_wire::exceptions::RETRIABLE;
use howdah_http::Door;
use tokio::sync::Mutex;

use crate::arrivals::Arrivals;
use crate::error::{Error, Result};
use crate::ops::Op;

/// Listing the DataNodes for every upload would cost as much as the cluster is large.
const NODES_FRESH_FOR: Duration = Duration::from_millis(500);

pub struct Redirector {
    pub arrivals: Arrivals,
    /// Then a DataNode's IP may be one outside the cluster, where only its TLS port is open.
    is_exposed: bool,
    live: Mutex<Option<(Instant, Arc<[DatanodeIdProto]>)>>,
}

impl Redirector {
    pub fn new(conf: &Configuration) -> Self {
        let is_exposed = conf.trimmed(keys::HTTPS_PORT).is_some();
        Self { arrivals: Arrivals::default(), is_exposed, live: Mutex::default() }
    }

    /// The HTTP address of a node that has the block at `offset`, or else of any live node.
    pub async fn choose(&self, op: &Op, offset: Option<u64>) -> Result<HostPort> {
        let (door, excluded) = (op.door(), op.params.text("excludedatanodes").unwrap_or_default());
        let address_if_allowed = |node: &DatanodeIdProto| {
            let address = self.address(node, door)?;
            let names = [&address.to_string(), &address.host, &node.ip_addr];
            excluded.split(',').all(|name| names.iter().all(|own| *own != name)).then_some(address)
        };
        if let Some(offset) = offset {
            let blocks = op.fs.locate(op.path.as_str(), offset..offset + 1).await?.blocks;
            // The NameNode lists first the holder that is likeliest to have the block in memory.
            let mut holders = blocks.iter().flat_map(|block| &block.locs);
            if let Some(holder) = holders.find_map(|holder| address_if_allowed(&holder.id)) {
                return Ok(holder);
            }
        }
        let live = self.live_nodes(op.server.callers()?.own()).await?;
        let (before, after) = live.split_at(rand::random_range(0..live.len().max(1)));
        let chosen = after.iter().chain(before).find_map(address_if_allowed);
        chosen.ok_or_else(|| Error::new(RETRIABLE, "No live DataNode can take the transfer"))
    }

    /// Where a caller who came to us by `door` reaches `node`. A certificate names a node's host and its
    /// outside IP, but not the IP of a pod.
    fn address(&self, node: &DatanodeIdProto, door: Door) -> Option<HostPort> {
        let (host, port) = match door {
            Door::Outside => (&node.ip_addr, node.info_secure_port()),
            Door::Plain if !self.is_exposed => (&node.ip_addr, node.info_port),
            Door::Plain | Door::Tls => (&node.host_name, node.info_port),
        };
        Some(HostPort::new(host, port.try_into().ok().filter(|port| *port != 0)?))
    }

    async fn live_nodes(&self, fs: &FileSystem) -> Result<Arc<[DatanodeIdProto]>> {
        let mut live = self.live.lock().await;
        if let Some((_, nodes)) = live
            .as_ref()
            .filter(|(since, nodes)| since.elapsed() < NODES_FRESH_FOR && !nodes.is_empty())
        {
            return Ok(nodes.clone());
        }
        let nodes = fs.datanodes(DatanodeReportTypeProto::Live).await?;
        let nodes = nodes.into_iter().map(|node| node.id).collect();
        Ok(live.insert((Instant::now(), nodes)).1.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_is_sent_to_an_address_that_it_can_reach_and_trust() {
        let node = DatanodeIdProto {
            ip_addr: "192.0.2.7".into(),
            host_name: "worker-0".into(),
            info_port: 9864,
            info_secure_port: Some(30_001),
            ..DatanodeIdProto::default()
        };
        let closed = Redirector::new(&Configuration::new());
        let exposed = Redirector::new(&Configuration::from_iter([(keys::HTTPS_PORT, 9871)]));
        for (redirector, door, expected) in [
            (&closed, Door::Plain, "192.0.2.7:9864"),
            (&closed, Door::Tls, "worker-0:9864"),
            (&exposed, Door::Plain, "worker-0:9864"),
            (&exposed, Door::Outside, "192.0.2.7:30001"),
        ] {
            assert_eq!(redirector.address(&node, door).unwrap().to_string(), expected);
        }
        let unexposed = DatanodeIdProto { info_secure_port: None, ..node };
        assert!(exposed.address(&unexposed, Door::Outside).is_none());
    }
}
