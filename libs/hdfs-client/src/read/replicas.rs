//! Which replica to read, and what to do when it fails.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use howdah_hdfs_wire::proto::{
    DatanodeIdProto, LocatedBlockProto, ReportBadBlocksRequestProto, Status,
};
use howdah_transfer::{Dialer, Error as TransferError};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::block_map::BlockMap;
use crate::backoff::Backoff;
use crate::file_system::Shared;
use crate::status::address_of;
use crate::{Error, ErrorKind, Result};

const SUSPECT_FOR: Duration = Duration::from_secs(60);
/// A read that has good replicas left does not wait out a NameNode's absence. Its report does.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);

/// DataNodes that failed lately. They are tried last, so that one dead node costs one timeout.
#[derive(Default)]
pub struct Suspects(Mutex<HashMap<String, Instant>>);

impl Suspects {
    pub fn add(&self, node: &DatanodeIdProto) {
        let mut suspects = self.0.lock();
        suspects.retain(|_, since| since.elapsed() < SUSPECT_FOR);
        suspects.insert(node.datanode_uuid.clone(), Instant::now());
    }

    pub fn contains(&self, node: &DatanodeIdProto) -> bool {
        self.0.lock().get(&node.datanode_uuid).is_some_and(|since| since.elapsed() < SUSPECT_FOR)
    }
}

/// The search for a replica that gives the next bytes. It starts afresh after any progress, since a
/// replica that is damaged in one place may be the only good one in another.
pub struct Failover {
    failures: Vec<(DatanodeIdProto, TransferError)>,
    backoff: Option<Backoff>,
    /// Whether every replica was damaged in the round before this one.
    found_only_damage: bool,
    /// Whether every replica timed out in that round, which suggests overload rather than failure.
    found_only_silence: bool,
    has_renewed_tokens: bool,
}

impl Failover {
    pub fn new() -> Self {
        Self {
            failures: Vec::new(),
            backoff: None,
            found_only_damage: false,
            found_only_silence: false,
            has_renewed_tokens: false,
        }
    }

    pub fn dialer<'a>(&self, shared: &'a Shared) -> &'a Dialer {
        if self.found_only_silence { &shared.patient_dialer } else { &shared.dialer }
    }

    /// The block at `offset`, and which of its replicas to try next.
    pub async fn next_replica(
        &mut self,
        file: &BlockMap,
        offset: u64,
    ) -> Result<(Arc<LocatedBlockProto>, usize)> {
        loop {
            let block = file.block_at(offset).await?;
            if let Some(replica) = self.choose(&file.fs.0, &block) {
                return Ok((block, replica));
            }
            self.wait_for_replicas(file, &block).await?;
            file.forget_locations();
        }
    }

    /// The best replica not yet tried: the local one, and then in the NameNode's order of distance.
    fn choose(&self, shared: &Shared, block: &LocatedBlockProto) -> Option<usize> {
        let nodes = block.locs.iter().map(|node| &node.id).enumerate();
        let untried =
            nodes.filter(|(_, node)| self.failures.iter().all(|(failed, _)| failed != *node));
        let best = untried.min_by_key(|(_, node)| {
            let is_local = shared.settings.local_host.as_ref() == Some(&node.host_name);
            (shared.suspects.contains(node), !is_local)
        });
        best.map(|(index, _)| index)
    }

    pub async fn note(
        &mut self,
        file: &BlockMap,
        block: &LocatedBlockProto,
        replica: usize,
        error: TransferError,
    ) {
        let node = &block.locs[replica].id;
        let (path, id, datanode) = (&file.src, block.b.block_id, address_of(node));
        match error {
            // The NameNode either gives a new token, or says why not.
            TransferError::Refused { status: Status::ErrorAccessToken, .. }
                if !std::mem::replace(&mut self.has_renewed_tokens, true) =>
            {
                return file.forget_locations();
            }
            TransferError::Checksum { .. } if !self.found_only_damage => {
                tracing::warn!(path, block = id, datanode, %error, "a replica is corrupt");
                report_corrupt(file, block, replica).await;
            }
            TransferError::Checksum { .. } => {}
            _ => {
                tracing::debug!(path, block = id, datanode, %error, "cannot read a replica");
                file.fs.0.suspects.add(node);
            }
        }
        self.failures.push((node.clone(), error));
    }

    /// Every replica has been tried. Pauses before another round, or gives up.
    async fn wait_for_replicas(
        &mut self,
        file: &BlockMap,
        block: &LocatedBlockProto,
    ) -> Result<()> {
        let failures = std::mem::take(&mut self.failures);
        let all_were = |kind: fn(&TransferError) -> bool| {
            !failures.is_empty() && failures.iter().all(|(_, error)| kind(error))
        };
        let only_damage = all_were(|error| matches!(error, TransferError::Checksum { .. }));
        self.found_only_silence = all_were(|error| matches!(error, TransferError::TimedOut(_)));
        // Waiting mends no damage, but one fresh look at the locations may show a new copy.
        let hopeless = only_damage && self.found_only_damage;
        self.found_only_damage = only_damage;
        let backoff = self.backoff.get_or_insert_with(Backoff::start);
        if !hopeless && backoff.pause(file.fs.0.settings.replica_timeout).await {
            return Ok(());
        }
        let causes: Vec<_> =
            failures.iter().map(|(node, error)| format!("{}: {error}", address_of(node))).collect();
        let causes =
            if causes.is_empty() { "no live DataNode has it".into() } else { causes.join("; ") };
        let message =
            format!("Could not obtain block blk_{} of {}: {causes}", block.b.block_id, file.src);
        Err(Error::new(ErrorKind::BlockUnavailable, message))
    }
}

async fn report_corrupt(file: &BlockMap, block: &LocatedBlockProto, replica: usize) {
    let bad = LocatedBlockProto {
        b: block.b.clone(),
        offset: block.offset,
        locs: vec![block.locs[replica].clone()],
        storage_types: block.storage_types.get(replica).copied().into_iter().collect(),
        storage_i_ds: block.storage_i_ds.get(replica).cloned().into_iter().collect(),
        ..Default::default()
    };
    let (fs, path) = (file.fs.clone(), file.src.clone());
    let report = tokio::spawn(async move {
        let request = ReportBadBlocksRequestProto { blocks: vec![bad] };
        if let Err(error) = fs.call::<()>("reportBadBlocks", request).await {
            tracing::warn!(path, %error, "cannot tell the NameNode of a corrupt replica");
        }
    });
    // The wait is for a short-lived process, which might otherwise end before the report is sent.
    let _ = tokio::time::timeout(REPORT_TIMEOUT, report).await;
}
