//! The shuffle: copying one reducer's runs from the nodes as the maps finish, into memory while there
//! is room and then to local disk. Each is verified as it arrives, so damage is held against its map.

use std::cell::{Cell, RefCell};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::net::SocketAddr;

use anyhow::{Context, Result};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use howdah_yarn_client::Segments;
use howdah_yarn_client::wire::shuffle::{MAX_MAPS_PER_REQUEST, Request};
use tokio::sync::mpsc;

use super::Attempt;
use crate::counters::Counter;
use crate::engine::{Run, ScratchFile};
use crate::ids::AttemptId;
use crate::protocol::{MapNews, Update};

const PARALLEL_SERVERS: usize = 8;
const FETCHING_SHARE: f32 = 1.0 / 3.0;

/// What a reducer hears from its master, and says to it, while it fetches.
pub struct MasterLink {
    pub news: mpsc::Receiver<Vec<MapNews>>,
    pub updates: mpsc::Sender<Update>,
}

/// Trouble at the far end, as opposed to trouble with this node's disk.
#[derive(Debug, thiserror::Error)]
enum Remote {
    #[error(transparent)]
    Server(io::Error),
    /// The output of one map is missing or damaged.
    #[error(transparent)]
    Output(io::Error),
}

impl Remote {
    fn in_request(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Output(error),
            _ => Self::Server(error),
        }
    }

    fn in_reply(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::TimedOut => Self::Server(error),
            _ => Self::Output(error),
        }
    }
}

/// The runs in the order of their maps, which makes the order of a key's values repeatable.
pub async fn all(attempt: &Attempt<'_>, maps: u32, mut master: MasterLink) -> Result<Vec<Run>> {
    let shuffle = Shuffle {
        attempt,
        maps,
        free_memory: Cell::new(attempt.worker.job.settings.sort.buffer_bytes as u64),
        runs: RefCell::default(),
        spare_files: RefCell::default(),
    };
    for counter in [
        Counter::ShuffledMaps,
        Counter::FailedShuffles,
        Counter::ShuffleConnectionErrors,
        Counter::ShuffleIoErrors,
        Counter::ReduceShuffleBytes,
    ] {
        attempt.count(counter, 0);
    }
    let (mut backlog, mut visits) = (Backlog::default(), FuturesUnordered::new());
    // Each reducer takes the servers in another order, which spreads the load.
    let turn = attempt.id.task.index as usize;
    while shuffle.runs.borrow().len() < maps as usize {
        while visits.len() < PARALLEL_SERVERS
            && let Some((server, batch)) = backlog.begin_visit(turn)
        {
            visits.push(shuffle.visit(server, batch));
        }
        tokio::select! {
            news = master.news.recv() => {
                news.context("the master is gone")?.into_iter().for_each(|item| backlog.hear(item));
            }
            Some(visit) = visits.next() => {
                let (server, complaint) = visit?;
                backlog.end_visit(server);
                if let Some(complaint) = complaint {
                    master.updates.send(complaint).await?;
                }
            }
        }
    }
    // Any that are left hang on a server whose output has come from elsewhere.
    drop(visits);
    let runs: Vec<_> = shuffle.runs.take().into_values().collect();
    master
        .updates
        .send(Update::Fetched { bytes: runs.iter().map(Run::stored_bytes).sum() })
        .await?;
    Ok(runs)
}

/// The output that is ready and has not been asked for.
#[derive(Default)]
struct Backlog {
    /// None of the sets is empty.
    by_server: BTreeMap<SocketAddr, BTreeSet<AttemptId>>,
    visiting: BTreeSet<SocketAddr>,
}

impl Backlog {
    fn hear(&mut self, news: MapNews) {
        match news {
            MapNews::Ready(map, server) => {
                self.by_server.entry(server).or_default().insert(map);
            }
            MapNews::Lost(map) => self.by_server.retain(|_, maps| {
                maps.remove(&map);
                !maps.is_empty()
            }),
        }
    }

    /// A server that is not being visited, and as many of its maps as one request may name.
    fn begin_visit(&mut self, turn: usize) -> Option<(SocketAddr, Vec<AttemptId>)> {
        let free = self.by_server.keys().filter(|server| !self.visiting.contains(server));
        let server = *free.clone().nth(turn.checked_rem(free.count())?)?;
        let maps = self.by_server.get_mut(&server)?;
        let batch = std::iter::from_fn(|| maps.pop_first()).take(MAX_MAPS_PER_REQUEST).collect();
        if maps.is_empty() {
            self.by_server.remove(&server);
        }
        self.visiting.insert(server);
        Some((server, batch))
    }

    fn end_visit(&mut self, server: SocketAddr) {
        self.visiting.remove(&server);
    }
}

struct Shuffle<'a> {
    attempt: &'a Attempt<'a>,
    maps: u32,
    free_memory: Cell<u64>,
    /// By the index of the map.
    runs: RefCell<BTreeMap<u32, Run>>,
    /// A visit has a file to itself, and leaves it for the next one.
    spare_files: RefCell<Vec<ScratchFile>>,
}

impl Shuffle<'_> {
    /// Returns the server, and what to tell the master if it would not give all of `maps`.
    async fn visit(
        &self,
        server: SocketAddr,
        mut maps: Vec<AttemptId>,
    ) -> Result<(SocketAddr, Option<Update>)> {
        let mut file = self.spare_files.borrow_mut().pop();
        maps.retain(|map| self.lacks(map));
        let mut complaint = None;
        if !maps.is_empty()
            && let Err(error) = self.copy(server, &maps, &mut file).await
        {
            let trouble = error.downcast()?;
            maps.retain(|map| self.lacks(map));
            complaint = self.copy_singly(server, maps, trouble, &mut file).await?;
        }
        self.spare_files.borrow_mut().extend(file);
        Ok((server, complaint))
    }

    /// One error proves nothing, since a reused connection may have been closed at the far end. Nor
    /// does it say which map is at fault, and the others should not have to run again.
    async fn copy_singly(
        &self,
        server: SocketAddr,
        maps: Vec<AttemptId>,
        mut trouble: Remote,
        file: &mut Option<ScratchFile>,
    ) -> Result<Option<Update>> {
        let mut is_down =
            matches!(&trouble, Remote::Server(error) if error.kind() == io::ErrorKind::TimedOut);
        let mut lost = Vec::new();
        for map in maps {
            if !is_down {
                let Err(error) = self.copy(server, &[map], file).await else { continue };
                trouble = error.downcast()?;
                is_down = matches!(trouble, Remote::Server(_));
            }
            lost.push(map);
        }
        self.attempt.count(Counter::FailedShuffles, lost.len() as u64);
        let cause = format!("{server}: {trouble}");
        Ok((!lost.is_empty()).then_some(Update::Unfetchable { maps: lost, cause }))
    }

    fn lacks(&self, map: &AttemptId) -> bool {
        !self.runs.borrow().contains_key(&map.task.index)
    }

    async fn copy(
        &self,
        server: SocketAddr,
        maps: &[AttemptId],
        file: &mut Option<ScratchFile>,
    ) -> Result<()> {
        let Attempt { id, worker, .. } = *self.attempt;
        let names = maps.iter().map(|&map| worker.map_id(map)).collect::<Result<_>>()?;
        let request =
            Request { application: worker.application(), reducer: id.task.index, maps: names };
        let connected = worker.shuffle.fetch(server, request).await;
        self.attempt.count(Counter::ShuffleConnectionErrors, connected.is_err().into());
        let mut segments = connected.map_err(Remote::in_request)?;
        for &map in maps {
            let run = self.next_run(&mut segments, file).await;
            self.keep(map, run.inspect_err(|_| self.attempt.count(Counter::ShuffleIoErrors, 1))?);
        }
        Ok(())
    }

    /// Two attempts at one map may arrive at once, and only one of them counts.
    fn keep(&self, map: AttemptId, run: Run) {
        let (mut runs, bytes) = (self.runs.borrow_mut(), run.stored_bytes());
        if let Entry::Vacant(place) = runs.entry(map.task.index) {
            place.insert(run);
            self.attempt.count(Counter::ShuffledMaps, 1);
            self.attempt.count(Counter::ReduceShuffleBytes, bytes);
        }
        self.attempt.progress.set(0.0..FETCHING_SHARE, runs.len() as u64, self.maps.into());
    }

    async fn next_run(
        &self,
        segments: &mut Segments,
        file: &mut Option<ScratchFile>,
    ) -> Result<Run> {
        let header = segments
            .next_segment()
            .await
            .map_err(Remote::in_reply)?
            .context("a segment is missing")?;
        let run = self.store(segments, header.stored_length, file).await?;
        run.verify().map_err(|error| Remote::Output(io::Error::other(error)))?;
        Ok(run)
    }

    async fn store(
        &self,
        segments: &mut Segments,
        length: u64,
        file: &mut Option<ScratchFile>,
    ) -> Result<Run> {
        if let Some(left) = self.free_memory.get().checked_sub(length) {
            self.free_memory.set(left);
            let mut bytes = Vec::with_capacity(length as usize);
            self.copy_segment(segments, &mut bytes).await?;
            return Ok(Run::Memory(bytes.into()));
        }
        let file = match file {
            Some(file) => file,
            none => none.insert(ScratchFile::create(self.attempt.folder)?),
        };
        let copied = self.copy_segment(segments, file).await;
        // Taken even after an error, or the fragment would become the start of the next run.
        let run = file.take_run();
        copied.map(|()| run)
    }

    /// Writing blocks, but only the attempt's own thread, which runs this future.
    async fn copy_segment(&self, segments: &mut Segments, output: &mut impl Write) -> Result<()> {
        while let Some(chunk) = segments.next_chunk().await.map_err(Remote::in_reply)? {
            output.write_all(&chunk).context("cannot write fetched map output to local disk")?;
            self.attempt.progress.note_activity();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::{Kind, TaskId};

    fn map(index: u32) -> AttemptId {
        AttemptId { task: TaskId { kind: Kind::Map, index }, number: 0 }
    }

    #[test]
    fn each_server_has_one_visit_at_a_time_for_the_output_that_still_stands() {
        let [first, second] = [1, 2].map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
        let mut backlog = Backlog::default();
        for (index, server) in (0..).zip([first, second, first, first]) {
            backlog.hear(MapNews::Ready(map(index), server));
        }
        backlog.hear(MapNews::Lost(map(2)));
        assert_eq!(backlog.begin_visit(3), Some((second, vec![map(1)])));
        assert_eq!(backlog.begin_visit(3), Some((first, vec![map(0), map(3)])));
        backlog.hear(MapNews::Ready(map(2), second));
        assert_eq!(backlog.begin_visit(3), None);
        backlog.end_visit(second);
        assert_eq!(backlog.begin_visit(3), Some((second, vec![map(2)])));
    }
}
