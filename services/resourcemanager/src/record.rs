//! What outlives a ResourceManager, and its stored forms.

use std::io;

use bytes::Bytes;
use howdah_host::SealedFormat;
use howdah_yarn_wire::{ApplicationId, AttemptSummary, Mandate, NodeId, Report, State, Submission};
use prost::Message;

const REMEMBERED_ATTEMPTS: usize = 16;
const MAX_ATTEMPT_DIAGNOSTICS_BYTES: usize = 4096;

/// A message that is stored with a magic number, a version and a checksum.
pub trait Sealed: Message + Default {
    const FORMAT: SealedFormat;

    fn seal(&self) -> Vec<u8> {
        Self::FORMAT.seal(&self.encode_to_vec())
    }

    fn unseal(bytes: &[u8]) -> io::Result<Self> {
        Ok(Self::decode(Self::FORMAT.unseal(bytes)?)?)
    }
}

/// Enough about an application to carry on with it, or to report how it ended.
#[derive(Clone, PartialEq, Message)]
pub struct Record {
    #[prost(message, required, tag = "1")]
    pub report: Report,
    /// Only its ACLs outlast the application, since an environment may hold secrets.
    #[prost(message, required, tag = "2")]
    pub submission: Submission,
    #[prost(bytes = "bytes", tag = "3")]
    pub shuffle_key: Bytes,
    /// The masters that failed through their own fault.
    #[prost(uint32, tag = "4")]
    pub failures: u32,
    /// The latest ones, ending with the current one.
    #[prost(message, repeated, tag = "5")]
    pub attempts: Vec<AttemptSummary>,
    /// Whether its master speaks Hadoop's protocols.
    #[prost(bool, tag = "6")]
    pub is_hadoop: bool,
    /// Emptied when the application ends.
    #[prost(message, required, tag = "7")]
    pub mandate: Mandate,
    /// Names the mandate's token, so that it can be revoked after the end.
    #[prost(uint32, optional, tag = "8")]
    pub token_id: Option<u32>,
}

impl Sealed for Record {
    const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHYAPP", version: 1 };
}

/// The nodes that a successor should wait for.
#[derive(Clone, PartialEq, Message)]
pub struct Roster {
    #[prost(message, repeated, tag = "1")]
    pub nodes: Vec<Attendance>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attendance {
    #[prost(message, required, tag = "1")]
    pub node: NodeId,
    #[prost(fixed64, tag = "2")]
    pub incarnation: u64,
}

impl Sealed for Roster {
    const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHYNOD", version: 1 };
}

/// Bytes that mean something only to their owner: the token key, or an extra record.
#[derive(Clone, PartialEq, Message)]
pub struct Opaque {
    #[prost(bytes = "bytes", tag = "1")]
    pub bytes: Bytes,
}

impl Sealed for Opaque {
    const FORMAT: SealedFormat = SealedFormat { magic: *b"HWDHYOPQ", version: 1 };
}

impl Record {
    pub fn new(submission: Submission, user: &str, shuffle_key: Bytes, submitted_ms: u64) -> Self {
        let id = submission.id.attempt(1);
        let report = Report {
            attempt: id,
            user: user.into(),
            name: submission.name.clone(),
            kind: submission.kind.clone(),
            queue: submission.queue.clone(),
            tags: submission.tags.clone(),
            priority: submission.priority,
            submitted_ms,
            ..Report::default()
        };
        let attempts = vec![AttemptSummary { id, started_ms: submitted_ms, ..Default::default() }];
        let is_hadoop = submission.master.hadoop.is_some();
        Self { report, submission, shuffle_key, attempts, is_hadoop, ..Self::default() }
    }

    pub fn forget_secrets(&mut self) {
        let Submission { viewers, modifiers, .. } = std::mem::take(&mut self.submission);
        self.submission = Submission { viewers, modifiers, ..Submission::default() };
        (self.shuffle_key, self.mandate) = Default::default();
    }

    pub fn id(&self) -> ApplicationId {
        self.report.attempt.application
    }

    pub fn set_queue(&mut self, path: String) {
        self.submission.queue.clone_from(&path);
        self.report.queue = path;
    }

    pub fn note_master(&mut self, node: NodeId, now_ms: u64) {
        if let Some(current) = self.attempts.last_mut() {
            current.master_node = Some(node.clone());
        }
        self.report.master_node = Some(node);
        self.report.launched_ms.get_or_insert(now_ms);
        // It waits no longer, so what is left to say is why the attempt before it ended.
        let previous = self.attempts.iter().nth_back(1);
        self.report.diagnostics = previous.map(|it| it.diagnostics.clone()).unwrap_or_default();
    }

    /// The current master has failed through its own fault.
    pub fn note_failure(&mut self) {
        self.failures += 1;
        if let Some(current) = self.attempts.last_mut() {
            current.failed = true;
        }
    }

    pub fn hosts_of_failures(&self) -> Vec<String> {
        let failed = self.attempts.iter().filter(|attempt| attempt.failed);
        failed.filter_map(|attempt| Some(attempt.master_node.as_ref()?.host.clone())).collect()
    }

    pub fn end_attempt(&mut self, diagnostics: &str, now_ms: u64) {
        if let Some(current) = self.attempts.last_mut() {
            let kept = diagnostics.floor_char_boundary(MAX_ATTEMPT_DIAGNOSTICS_BYTES);
            current.diagnostics = diagnostics[..kept].into();
            current.ended_ms = Some(now_ms);
        }
    }

    /// `diagnostics` say why the current one is over.
    pub fn begin_next_attempt(&mut self, diagnostics: String, now_ms: u64) {
        self.end_attempt(&diagnostics, now_ms);
        let report = &mut self.report;
        report.attempt.number += 1;
        report.set_state(State::Accepted);
        (report.progress, report.status) = (0.0, Bytes::new());
        (report.master_node, report.master_address) = (None, None);
        report.diagnostics = diagnostics;
        if self.attempts.len() >= REMEMBERED_ATTEMPTS {
            self.attempts.remove(0);
        }
        let next = AttemptSummary { id: report.attempt, started_ms: now_ms, ..Default::default() };
        self.attempts.push(next);
    }
}
