//! A cluster that runs jobs on the scheduler in simulated time, and keeps its own books.

use std::collections::BTreeMap;

use howdah_yarn_wire::ContainerId;

use super::*;

/// The property that was broken.
pub type Verdict = Result<(), String>;

/// What has been granted and not released, known only from what the scheduler says.
#[derive(Default)]
pub struct Books {
    pub capacities: BTreeMap<NodeId, Resources>,
    pub held: BTreeMap<ContainerId, Grant>,
}

impl Books {
    pub fn total(&self, chosen: impl Fn(&Grant) -> bool) -> Resources {
        let grants = self.held.values().filter(|grant| chosen(grant));
        grants.fold(Resources::default(), |sum, grant| sum + grant.resources)
    }

    pub fn room_on(&self, node: &NodeId) -> Resources {
        self.capacities[node] - self.total(|held| held.node.id == *node)
    }

    pub fn enter(&mut self, grant: &Grant) -> Verdict {
        if !grant.resources.fits_in(self.room_on(&grant.node.id)) {
            return Err(format!("overcommit: {} does not fit {}", grant.container, grant.node.id));
        }
        assert!(self.held.insert(grant.container, grant.clone()).is_none(), "an id was used twice");
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub queue: String,
    pub arrives: Duration,
    pub master: Resources,
    pub maps: usize,
    pub map: Resources,
    pub map_time: Duration,
    /// They hold their room until every map is done.
    pub reducers: usize,
    pub reducer: Resources,
    /// How many maps' output is lost, just after the reducers have had their chance at the room.
    pub losses: usize,
    pub gives_way: bool,
}

impl Job {
    pub fn new(queue: &str, maps: usize, map: Resources, map_time: Duration) -> Self {
        Self {
            queue: queue.into(),
            arrives: Duration::ZERO,
            master: MASTER,
            maps,
            map,
            map_time,
            reducers: 0,
            reducer: map,
            losses: 0,
            gives_way: true,
        }
    }
}

/// How many asks a job keeps waiting, so that an endless one costs little.
const MOST_WAITING: usize = 40;
/// An ask's id is odd for a reducer.
const MAP: u64 = 0;
const REDUCER: u64 = 1;

/// A job and its master. What it has done outlives an attempt.
pub struct Run {
    job: Job,
    attempt: AttemptId,
    submitted: bool,
    pub finished: bool,
    waiting: [usize; 2],
    /// When each map ends.
    mapping: BTreeMap<ContainerId, Duration>,
    reducing: Vec<ContainerId>,
}

pub struct World {
    scheduler: Scheduler,
    pub books: Books,
    pub runs: Vec<Run>,
    pub now: Duration,
    pub kills: usize,
    asks: u64,
}

impl World {
    pub fn new(settings: &str, capacities: &[Resources], jobs: Vec<Job>) -> Self {
        let (mut scheduler, mut books) = (scheduler(settings), Books::default());
        for (index, &capacity) in capacities.iter().enumerate() {
            let node = node(&format!("a{index}"), capacity);
            books.capacities.insert(node.id.clone(), capacity);
            scheduler.add_node(node);
        }
        let run = |(job, sequence)| Run {
            job,
            attempt: submission(sequence, "", MASTER).id.attempt(1),
            submitted: false,
            finished: false,
            waiting: [0; 2],
            mapping: BTreeMap::new(),
            reducing: Vec::new(),
        };
        let runs = jobs.into_iter().zip(0..).map(run).collect();
        Self { scheduler, books, runs, now: Duration::ZERO, kills: 0, asks: 0 }
    }

    pub fn held_by(&self, index: usize) -> Resources {
        self.books
            .total(|grant| grant.container.application() == self.runs[index].attempt.application)
    }

    /// Time moves only to what the jobs and [`Scheduler::next_wakeup`] say comes next.
    pub fn run_until(&mut self, end: Duration, is_done: impl Fn(&Self) -> bool) -> Verdict {
        while !is_done(self) {
            if self.step()? {
                continue;
            }
            let arrivals = self.runs.iter().filter(|run| !run.submitted).map(|run| run.job.arrives);
            let ends = self.runs.iter().flat_map(|run| run.mapping.values().copied());
            match arrivals.chain(ends).chain(self.scheduler.next_wakeup(self.now)).min() {
                Some(next) if next <= end => self.now = next,
                _ => break,
            }
        }
        Ok(())
    }

    /// Whether anything happened.
    fn step(&mut self) -> Result<bool, String> {
        let before = (self.books.held.len(), self.asks);
        (0..self.runs.len()).for_each(|index| self.act(index));
        let acted = before != (self.books.held.len(), self.asks);
        let grants = self.scheduler.schedule(self.now);
        for grant in &grants {
            self.books.enter(grant)?;
            let run = &mut self.runs[grant.container.application().sequence as usize];
            if !grant.container.is_master() {
                run.waiting[(grant.ask % 2) as usize] -= 1;
                // From half of the time to all of it, so that maps seldom end together.
                let time = run.job.map_time / 202 * (101 + (grant.ask * 37 % 101) as u32);
                match grant.ask % 2 {
                    MAP => _ = run.mapping.insert(grant.container, self.now + time),
                    _ => run.reducing.push(grant.container),
                }
            }
        }
        let kills = self.kills;
        for preemption in self.scheduler.preempt(self.now) {
            if let Preemption::Kill(victim) = preemption {
                self.kill(victim);
            }
        }
        Ok(acted || !grants.is_empty() || kills != self.kills)
    }

    fn kill(&mut self, victim: ContainerId) {
        let index = victim.application().sequence as usize;
        self.kills += 1;
        self.release(victim);
        if victim.is_master() {
            self.end_attempt(index);
            self.runs[index].attempt.number += 1;
            self.runs[index].submitted = false;
        }
    }

    fn release(&mut self, container: ContainerId) {
        let run = &mut self.runs[container.application().sequence as usize];
        run.mapping.remove(&container);
        run.reducing.retain(|&reducer| reducer != container);
        self.books.held.remove(&container);
        self.scheduler.release(container);
    }

    fn end_attempt(&mut self, index: usize) {
        let attempt = self.runs[index].attempt;
        self.scheduler.remove_attempt(attempt);
        self.runs[index].waiting = [0; 2];
        let held: Vec<_> =
            self.books.held.keys().copied().filter(|id| id.attempt == attempt).collect();
        held.into_iter().for_each(|container| self.release(container));
    }

    fn act(&mut self, index: usize) {
        let run = &mut self.runs[index];
        if !run.submitted && run.job.arrives <= self.now {
            run.submitted = true;
            let submission = submission(index as u32, &run.job.queue, run.job.master);
            self.scheduler.add_attempt(run.attempt, "ann", &submission, self.now);
        }
        if !self.books.held.contains_key(&run.attempt.master_container()) {
            return;
        }
        let ended = run.mapping.iter().find(|(_, end)| **end <= self.now).map(|(&map, _)| map);
        if let Some(map) = ended {
            run.job.maps -= 1;
            return self.release(map);
        }
        if run.job.maps == 0 && run.job.losses > 0 {
            (run.job.maps, run.job.losses) = (1, run.job.losses - 1);
        }
        let is_starved = run.waiting[0] > 0 && run.mapping.is_empty();
        match run.reducing.last().copied() {
            Some(reducer) if run.job.maps == 0 => {
                run.job.reducers -= 1;
                self.release(reducer);
            }
            Some(reducer) if is_starved && run.job.gives_way => self.release(reducer),
            None if run.job.maps + run.job.reducers == 0 => {
                run.finished = true;
                self.end_attempt(index);
            }
            _ => self.ask(index),
        }
    }

    fn ask(&mut self, index: usize) {
        let Run { job, attempt, waiting, mapping, reducing, .. } = &mut self.runs[index];
        for (role, wanted, resources) in [
            (MAP, job.maps - mapping.len(), job.map),
            (REDUCER, job.reducers - reducing.len(), job.reducer),
        ] {
            while waiting[role as usize] < wanted.min(MOST_WAITING) {
                waiting[role as usize] += 1;
                self.asks += 2;
                let ask = Ask {
                    id: self.asks + role,
                    priority: role as u32,
                    resources,
                    ..Ask::default()
                };
                self.scheduler.ask(*attempt, ask, self.now).unwrap();
            }
        }
    }
}
