//! The beans of Hadoop's DataNode.

use std::sync::Arc;

use howdah_host::{Clock, SystemClock};
use howdah_jmx::{Bean, Jmx, SOFTWARE_VERSION, VERSION, as_text};
use serde_json::{Value, json};

use crate::metrics::METRICS;
use crate::node::Node;

const SERVICE: &str = "DataNode";
const DATASET: &str = "hdfs.server.datanode.fsdataset.impl.FsDatasetImpl";

pub fn publish(node: &Arc<Node>, jmx: &Jmx) {
    let (node, started_ms) = (node.clone(), SystemClock.wall_millis());
    jmx.publish(move || {
        let usage = node.store.usage();
        let dataset = json!({
            "Capacity": usage.capacity_bytes,
            "DfsUsed": usage.used_bytes,
            "Remaining": usage.remaining_bytes,
            "NumFailedVolumes": usage.failed_volumes,
        });
        Ok(vec![
            Bean::new(SERVICE, "DataNodeInfo", info(&node, started_ms))
                .for_administrators(json!({"VolumeInfo": volumes(&node)}))
                .of_class("hdfs.server.datanode.DataNode"),
            Bean::new(SERVICE, "FSDatasetState", dataset.clone()),
            Bean::new(SERVICE, &format!("FSDatasetState-{}", node.uuid), dataset).of_class(DATASET),
            activity(&node),
        ])
    });
}

fn info(node: &Node, started_ms: u64) -> Value {
    let settings = &node.settings;
    json!({
        "Version": VERSION,
        "SoftwareVersion": SOFTWARE_VERSION,
        "ClusterId": node.store.identity().cluster_id,
        "DatanodeHostname": settings.identity.host,
        "DataPort": settings.transfer_address.port().to_string(),
        "RpcPort": settings.ipc_address.port().to_string(),
        "HttpPort": settings.http_address.port().to_string(),
        "XceiverCount": node.active_transfers(),
        "SecurityEnabled": settings.security.is_enforced(),
        "DNStartedTimeInMillis": started_ms,
    })
}

fn volumes(node: &Node) -> String {
    as_text(node.store.volume_spaces().map(|(root, used_bytes, free_bytes)| {
        let space =
            json!({"usedSpace": used_bytes, "freeSpace": free_bytes, "storageType": "DISK"});
        (root.display().to_string(), space)
    }))
}

fn activity(node: &Node) -> Bean {
    let (host, port) = (&node.settings.identity.host, node.settings.transfer_address.port());
    let counts = json!({
        "BytesRead": METRICS.read_bytes.get(),
        "BytesWritten": METRICS.written_bytes.get(),
        "BlocksWritten": METRICS.finalized_replicas.get(),
        "BlocksRemoved": METRICS.deleted_replicas.get(),
    });
    Bean::new(SERVICE, &format!("DataNodeActivity-{}-{port}", host.replace(':', "-")), counts)
}
