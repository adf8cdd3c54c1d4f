//! The names of a job's logs, and the end of one of them.

use std::collections::BTreeMap;

use axum::Json;
use axum::extract::{Path, Query};
use howdah_yarn_client::logs::bundle::{Entry, Frame, Reader};
use howdah_yarn_client::logs::{Bundle, Failure as Fault, Filter, Sink, Source};
use howdah_yarn_client::wire::ContainerId;
use serde::Deserialize;
use serde_json::json;

use super::{Reply, application, jobs};
use crate::failure::Failure;
use crate::visitor::Visitor;

const MAX_TEXT_BYTES: usize = 256 << 10;
const MAX_LOGS: usize = 5000;
/// Of a file's name and its node's together. A user can write a bundle with any names in it.
const MAX_NAME_BYTES: usize = 1024;

#[derive(Deserialize)]
pub struct Wanted {
    container: Option<String>,
    file: Option<String>,
}

pub async fn show(visitor: Visitor, Path(id): Path<String>, Query(wanted): Query<Wanted>) -> Reply {
    let (id, jobs) = (application(&id)?, visitor.jobs()?);
    let container = wanted.container.map(|text| text.parse()).transpose();
    let (container, files) = (container.map_err(Failure::invalid)?, Vec::from_iter(wanted.file));
    let tail_bytes = if container.is_some() && !files.is_empty() { MAX_TEXT_BYTES } else { 0 };
    let filter = Filter { container, files, last_bytes: Some(tail_bytes as u64) };

    let _turn = visitor.turn().await?;
    let report = match jobs.report(id).await? {
        Some(report) => report,
        None => jobs::recalled(id, &jobs::recorded(&jobs, id).await?),
    };
    let live =
        if report.state().is_final() { Vec::new() } else { jobs.fleet.containers(id).await? };
    let Visitor { conf, security, fs, .. } = &visitor;
    let mut found = Found { filter: &filter, tail_bytes, logs: BTreeMap::new(), tail: Vec::new() };
    let source = Source { conf, security, hdfs: fs, report: &report };
    let faults =
        source.read(&live, &filter, &mut found).await.map_err(|error| match error.kind() {
            std::io::ErrorKind::PermissionDenied => Failure::denied(error),
            _ => error.into(),
        })?;
    let log = |entry: &Entry| {
        json!({
            "container": entry.container.to_string(),
            "isMaster": entry.container.is_master(),
            "node": entry.node,
            "file": entry.name,
            "length": entry.skipped.saturating_add(entry.length),
        })
    };
    Ok(Json(json!({
        "logs": Vec::from_iter(found.logs.values().map(log)),
        "isCut": found.logs.len() == MAX_LOGS,
        "text": String::from_utf8_lossy(&found.tail),
        "textBytes": found.tail.len(),
        "faults": faults,
    })))
}

struct Found<'a> {
    filter: &'a Filter,
    tail_bytes: usize,
    logs: BTreeMap<(ContainerId, String), Entry>,
    tail: Vec<u8>,
}

impl Found<'_> {
    /// Returns whether it is wanted and new.
    fn note(&mut self, entry: Entry) -> bool {
        let key = (entry.container, entry.name.clone());
        let is_wanted = self.filter.admits(entry.container, &entry.name)
            && self.logs.len() < MAX_LOGS
            && entry.name.len() + entry.node.len() <= MAX_NAME_BYTES
            && !self.logs.contains_key(&key);
        is_wanted && self.logs.insert(key, entry).is_none()
    }
}

impl Sink for Found<'_> {
    async fn take(&mut self, bundle: Bundle, _: &str) -> Result<(), Fault> {
        let mut reader = Reader::open(bundle).await.map_err(Fault::Source)?;
        let mut is_wanted = false;
        while let Some(frame) = reader.next().await.map_err(Fault::Source)? {
            match frame {
                Frame::Entry(entry) => is_wanted = self.note(entry),
                Frame::Data(data) if is_wanted && self.tail_bytes > 0 => {
                    self.tail.extend_from_slice(&data);
                    self.tail.drain(..self.tail.len().saturating_sub(self.tail_bytes));
                }
                Frame::Data(_) => {}
            }
        }
        Ok(())
    }

    fn has_any(&self) -> bool {
        !self.logs.is_empty()
    }
}
