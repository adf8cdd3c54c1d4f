//! What it takes to count as recovered. An error here means "not yet"; a wrong result ends the run.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{Duty, ForgetRequest, Role, SetDutyRequest, StatusReply};
use howdah_hdfs_client::proto::{LocatedBlockProto, OpReadBlockProto};
use howdah_hdfs_client::{CreateOptions, FileSystem};
use howdah_transfer::{Dialer, client_header, transfer_address};

use crate::clients::files::{self, File, Holdings};
use crate::clients::{SharedModel, names, path, snapshots};
use crate::cluster::{self, Cluster, RACKS};
use crate::report::{fail, tally};

const WAITS_FOR_DEAD: &str = "until a dead DataNode returns or is forgotten";
const REPLICA_TIMEOUT: Duration = Duration::from_secs(5);

/// Every daemon has its role, in one cluster. Gives the active's seat and status.
pub async fn daemons_serve(cluster: &Cluster) -> Result<(usize, StatusReply)> {
    let statuses = cluster.statuses().await?;
    let (seat, active) = cluster::active(&statuses).context("no NameNode is active")?;
    for (place, status) in statuses.iter().enumerate() {
        ensure!(status.role() != Role::Starting, "voter {place} has not joined");
        ensure!(status.leader == Some(seat as u32), "voter {place} follows another");
        ensure!(status.cluster_id == active.cluster_id, "voter {place} has another cluster id");
    }
    let live = active.datanodes.iter().filter(|node| node.live).count();
    ensure!(live == cluster.datanodes.len(), "only {live} DataNodes are live");
    Ok((seat, active.clone()))
}

/// The model's names and bytes are all there, at full replication, and nothing else is kept.
pub async fn all_is_whole(
    cluster: &Cluster,
    model: &SharedModel,
    Holdings { files, snapshots }: &mut Holdings,
) -> Result<()> {
    let (seat, status) = daemons_serve(cluster).await?;
    ensure!(!status.safe_mode, "the NameNode is in safe mode");
    end_duties(seat, &status).await?;
    let fs = cluster.client();
    for file in &mut *files {
        if !file.settle(&fs).await {
            forget_the_dead_if_asked(seat, &status).await?;
            anyhow::bail!("{} stays open", file.path);
        }
    }
    for snapshot in &*snapshots {
        ensure!(snapshot.check(&fs).await, "lost data: a snapshot cannot be read");
    }
    snapshots.clear();
    fs.mkdirs(&path(files::ROOT)).await?;
    snapshots::delete_all(&fs).await?;
    for entry in fs.list(&path(files::ROOT)).await? {
        if files.iter().all(|file| file.path.as_str() != entry.path.as_str()) {
            fs.delete(&entry.path, false).await?;
        }
    }
    let StatusReply { missing_blocks, under_replicated_blocks, misplaced_blocks, .. } = status;
    ensure!(missing_blocks == 0, "lost data: {missing_blocks} blocks are missing");
    ensure!(under_replicated_blocks == 0, "{under_replicated_blocks} blocks are under-replicated");
    ensure!(misplaced_blocks == 0, "{misplaced_blocks} blocks are misplaced");
    ensure!(status.blocks_at_risk == 0, "{} blocks are at risk", status.blocks_at_risk);

    let mut wanted = 0;
    for file in &*files {
        wanted += check_replicas(&fs, file).await.with_context(|| file.path.to_string())?;
        ensure!(file.check(&fs).await, "{} cannot be read", file.path);
    }
    let kept: u64 = status.datanodes.iter().map(|node| node.replicas).sum();
    ensure!(kept == wanted, "the DataNodes keep {kept} replicas, and the files need {wanted}");
    let directories = model.lock().directories.len();
    for place in 0..directories {
        names::check(&fs, model, place).await;
    }
    takes_writes(&fs).await
}

async fn end_duties(seat: usize, status: &StatusReply) -> Result<()> {
    let off_duty = status.datanodes.iter().filter(|node| node.duty() != Duty::InService);
    let nodes: Vec<_> = off_duty.map(|node| node.uuid.clone()).collect();
    if !nodes.is_empty() {
        let request = SetDutyRequest { nodes, ..SetDutyRequest::default() };
        AdminClient::new(cluster::control(seat)).set_duty(request).await?;
        anyhow::bail!("a DataNode was not in service");
    }
    Ok(())
}

/// A dead node may hold the only bytes of an open block, so only an administrator can give it up.
async fn forget_the_dead_if_asked(seat: usize, status: &StatusReply) -> Result<()> {
    let dead = status.datanodes.iter().filter(|node| node.dead);
    let nodes: Vec<_> = dead.map(|node| node.uuid.clone()).collect();
    if !nodes.is_empty() && status.warnings.iter().any(|warning| warning.contains(WAITS_FOR_DEAD)) {
        tally("lost nodes forgotten at the request of status");
        AdminClient::new(cluster::control(seat)).forget(ForgetRequest { nodes }).await?;
    }
    Ok(())
}

async fn takes_writes(fs: &FileSystem) -> Result<()> {
    let probe = path(files::ROOT).join("probe");
    fs.write(&probe, "probe", &CreateOptions::default()).await?;
    ensure!(fs.delete(&probe, false).await?, "a new file has vanished");
    Ok(())
}

/// Reads each replica by itself, and says how many there are.
async fn check_replicas(fs: &FileSystem, file: &File) -> Result<u64> {
    let replication = usize::from(fs.status(&file.path).await?.replication);
    let blocks = fs.locate(file.path.as_str(), 0..u64::MAX).await?.blocks;
    for block in &blocks {
        let racks: BTreeSet<_> = block.locs.iter().map(|node| node.location()).collect();
        let (id, replicas, racks) = (block.b.block_id, block.locs.len(), racks.len());
        ensure!(replicas == replication, "block {id} has {replicas} replicas, not {replication}");
        ensure!(racks == replication.min(RACKS), "block {id} is on {racks} racks");
        let expected = file.bytes.iter().skip(block.offset as usize);
        let expected: Vec<u8> = expected.take(block.b.num_bytes() as usize).copied().collect();
        for place in 0..replicas {
            if read_replica(block, place).await? != expected {
                fail(format!("lost data: a replica of block {id} has wrong bytes and checksums"));
            }
        }
    }
    Ok((blocks.len() * replication) as u64)
}

async fn read_replica(block: &LocatedBlockProto, place: usize) -> Result<Vec<u8>> {
    let header = client_header(block.b.clone(), block.block_token.clone(), "audit");
    let request = OpReadBlockProto { header, len: block.b.num_bytes(), ..Default::default() };
    let address = transfer_address(&block.locs[place].id)?;
    let mut reader = Dialer::new(REPLICA_TIMEOUT).read_block(address, &request).await?;
    let mut bytes = Vec::new();
    while let Some(more) = reader.next().await? {
        bytes.extend(more);
    }
    Ok(bytes)
}
