//! Bundles as text, in the layout of `yarn logs`.

use std::collections::HashSet;
use std::io;

use howdah_yarn_wire::ContainerId;
use tokio::io::{AsyncWrite, AsyncWriteExt};

use super::bundle::{Entry, Frame, Reader};
use super::{Bundle, Filter, Sink};

/// Why a bundle was not read to its end.
#[derive(Debug)]
pub enum Failure {
    Source(io::Error),
    Output(io::Error),
}

pub struct Printer<'a, W> {
    filter: &'a Filter,
    out: &'a mut W,
    /// A log can be both on its node and in HDFS, for a moment.
    printed: HashSet<(ContainerId, String)>,
}

impl<'a, W: AsyncWrite + Unpin> Printer<'a, W> {
    pub fn new(filter: &'a Filter, out: &'a mut W) -> Self {
        Self { filter, out, printed: HashSet::new() }
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.out.write_all(bytes).await.map_err(Failure::Output)
    }
}

impl<W: AsyncWrite + Unpin + Send> Sink for Printer<'_, W> {
    fn has_any(&self) -> bool {
        !self.printed.is_empty()
    }

    async fn take(&mut self, bundle: Bundle, origin: &str) -> Result<(), Failure> {
        let mut reader = Reader::open(bundle).await.map_err(Failure::Source)?;
        // The log that is being printed, and how much more of it to pass over.
        let mut current: Option<(Entry, u64)> = None;
        loop {
            let frame = reader.next().await.map_err(Failure::Source)?;
            if let Some(Frame::Data(data)) = &frame {
                if let Some((_, unwanted)) = &mut current {
                    let passed = (*unwanted).min(data.len() as u64);
                    *unwanted -= passed;
                    self.write(&data[passed as usize..]).await?;
                }
                continue;
            }
            if let Some((Entry { container, name, .. }, _)) = current.take() {
                let footer = format!("End of LogType:{name}");
                self.write(format!("\n{footer}\n{}\n\n", "*".repeat(footer.len() + 50)).as_bytes())
                    .await?;
                self.printed.insert((container, name));
            }
            let Some(Frame::Entry(entry)) = frame else {
                return self.out.flush().await.map_err(Failure::Output);
            };
            let is_new = !self.printed.contains(&(entry.container, entry.name.clone()));
            if is_new && self.filter.admits(entry.container, &entry.name) {
                let unwanted =
                    entry.length.saturating_sub(self.filter.last_bytes.unwrap_or(u64::MAX));
                self.write(header(&entry, unwanted, origin).as_bytes()).await?;
                current = Some((entry, unwanted));
            }
        }
    }
}

fn header(entry: &Entry, unwanted: u64, origin: &str) -> String {
    let Entry { container, node, name, skipped, length, modified_ms } = entry;
    let title = format!("Container: {container} on {}", node.replace(':', "_"));
    let modified = jiff::Timestamp::from_millisecond(modified_ms.cast_signed()).unwrap_or_default();
    let left_out = match skipped.saturating_add(unwanted) {
        0 => String::new(),
        bytes => format!("LogBytesLeftOutAtStart:{bytes}\n"),
    };
    format!(
        "{title}\nLogAggregationType: {origin}\n{}\nLogType:{name}\nLogLastModifiedTime:{}\n\
         LogLength:{}\n{left_out}LogContents:\n",
        "=".repeat(title.len()),
        modified.strftime("%a %b %d %H:%M:%S %z %Y"),
        skipped.saturating_add(*length),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::bundle;

    #[tokio::test]
    async fn each_wanted_log_is_printed_once_from_where_it_is_wanted() {
        let container = "container_17_0001_01_000002".parse().unwrap();
        let entry = |name: &str| {
            let (node, name) = ("host:1".into(), name.into());
            bundle::entry(&Entry { container, node, name, skipped: 10, length: 6, modified_ms: 0 })
        };
        let data = [bundle::data(b"ab"), bundle::data(b"cdef")].concat();
        let bytes = [
            &bundle::start(),
            &entry("stderr"),
            &data[..],
            &entry("stdout"),
            &data,
            &bundle::end(),
        ]
        .concat();
        let filter = Filter { files: vec!["stdout".into()], last_bytes: Some(3), container: None };
        let mut out = Vec::new();
        let mut printer = Printer::new(&filter, &mut out);
        printer.take(Box::pin(io::Cursor::new(bytes.clone())), "LOCAL").await.unwrap();
        printer.take(Box::pin(io::Cursor::new(bytes.clone())), "AGGREGATED").await.unwrap();
        let expected = format!(
            "Container: container_17_0001_01_000002 on host_1\nLogAggregationType: LOCAL\n{}\nLogType:stdout\n\
             LogLastModifiedTime:Thu Jan 01 00:00:00 +0000 1970\nLogLength:16\nLogBytesLeftOutAtStart:13\n\
             LogContents:\ndef\nEnd of LogType:stdout\n{}\n\n",
            "=".repeat(48),
            "*".repeat(71),
        );
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
