//! A make-believe cluster. It plays the ResourceManager, the nodes, the workers and the journal,
//! and checks each of the plan's actions as it comes.

use std::collections::VecDeque;

use howdah_config::Configuration;

use super::super::*;
use crate::counters::Counter;
use crate::job::Source;
use crate::protocol::Input;
use crate::status::Account;

const STEP: Duration = Duration::from_millis(100);

/// How many steps a task takes on a healthy node, once it has its input.
pub const TASK_STEPS: u32 = 20;

pub fn host(number: usize) -> String {
    format!("h{number}")
}

pub struct Ask {
    id: AskId,
    pub hosts: Vec<String>,
    is_strict: bool,
    avoid_hosts: Vec<String>,
}

pub struct Container {
    pub node: usize,
    pub work: Option<Work>,
}

pub struct Work {
    pub attempt: AttemptId,
    steps: u32,
    /// For a reducer that is fetching: the maps that it lacks, and how much news it has had.
    fetching: Option<(BTreeSet<u32>, usize)>,
}

pub struct Machine {
    node: Node,
    pub slots: usize,
    /// How many times as long its tasks take.
    pub slowness: u32,
    pub fails_tasks: bool,
    /// Its maps succeed, but their output cannot be fetched.
    pub loses_output: bool,
}

impl Machine {
    fn new(number: usize, slots: usize) -> Self {
        Self {
            node: Node {
                name: NodeName { host: host(number), port: 1, incarnation: 0 },
                rack: format!("/r{}", number % 2),
                shuffle: ([127, 0, 0, 1], number as u16).into(),
            },
            slots,
            slowness: 1,
            fails_tasks: false,
            loses_output: false,
        }
    }
}

pub struct Cluster {
    pub plan: Plan,
    pub now: Duration,
    pub machines: Vec<Machine>,
    pub asks: VecDeque<Ask>,
    pub containers: BTreeMap<WorkerId, Container>,
    pub containers_granted: u64,
    /// Each attempt, and its node.
    pub started: Vec<(AttemptId, usize)>,
    /// The map output that can be fetched.
    pub stored: BTreeSet<(SocketAddr, AttemptId)>,
    news: Vec<MapNews>,
    journal: BTreeMap<AttemptId, AttemptRecord>,
    master_number: u32,
    splits: Vec<Split>,
    settings: Settings,
}

impl Cluster {
    /// The data of map `i` is on node `i % nodes`.
    pub fn new(
        maps: usize,
        reducers: u32,
        nodes: usize,
        slots: usize,
        keys: &[(&str, &str)],
    ) -> Self {
        let mut conf: Configuration = keys.iter().copied().collect();
        conf.set("mapreduce.job.reduces", reducers);
        let settings = Settings::read(&conf).unwrap();
        let split =
            |i| Split { input: 0, source: Source::Numbers(0..1), hosts: vec![host(i % nodes)] };
        let splits: Vec<_> = (0..maps).map(split).collect();
        let machines: Vec<_> = (0..nodes).map(|number| Machine::new(number, slots)).collect();
        let known = machines.iter().map(|machine| machine.node.clone()).collect();
        let mut cluster = Self {
            plan: Plan::new(splits.clone(), &settings, 1, known, Vec::new()),
            now: Duration::ZERO,
            machines,
            asks: VecDeque::new(),
            containers: BTreeMap::new(),
            containers_granted: 0,
            started: Vec::new(),
            stored: BTreeSet::new(),
            news: Vec::new(),
            journal: BTreeMap::new(),
            master_number: 1,
            splits,
            settings,
        };
        cluster.send(Event::Tick);
        cluster
    }

    pub fn send(&mut self, event: Event) {
        for action in self.plan.handle(event, self.now) {
            match action {
                Action::Ask { ask, hosts, is_strict, avoid_hosts } => {
                    self.asks.push_back(Ask { id: ask, hosts, is_strict, avoid_hosts });
                }
                Action::Cancel(id) => self.asks.retain(|ask| ask.id != id),
                Action::Start(worker) => assert!(self.containers.contains_key(&worker)),
                Action::Stop(worker) => drop(self.containers.remove(&worker).unwrap()),
                Action::Announce(news) => self.news.push(news),
                Action::Assign(worker, Assignment { attempt, input }) => {
                    let container = self.containers.get_mut(&worker).unwrap();
                    assert!(self.started.iter().all(|(id, _)| *id != attempt));
                    self.started.push((attempt, container.node));
                    let fetching = match input {
                        Input::Split(_) => None,
                        Input::MapOutputs(maps) => Some(((0..maps).collect(), 0)),
                    };
                    let earlier = container.work.replace(Work { attempt, steps: 0, fetching });
                    assert!(earlier.is_none(), "the worker was busy");
                }
            }
        }
    }

    /// Grants every ask that there is room for: first on the hosts that they prefer, then anywhere.
    pub fn grant_all(&mut self) {
        while self.plan.outcome().is_none() && (self.grant(true) || self.grant(false)) {}
    }

    fn grant(&mut self, as_preferred: bool) -> bool {
        let used = |node| self.containers.values().filter(|other| other.node == node).count();
        let free: Vec<_> = (0..self.machines.len())
            .filter(|&node| used(node) < self.machines[node].slots)
            .collect();
        let found = self.asks.iter().enumerate().find_map(|(place, ask)| {
            let suits = |name| {
                !ask.avoid_hosts.contains(&name)
                    && (ask.hosts.contains(&name) || !(as_preferred || ask.is_strict))
            };
            Some((place, *free.iter().find(|&&node| suits(host(node)))?))
        });
        let Some((place, node)) = found else { return false };
        let ask = self.asks.remove(place).unwrap().id;
        self.containers_granted += 1;
        let worker = WorkerId(self.containers_granted);
        self.containers.insert(worker, Container { node, work: None });
        self.send(Event::Granted { ask, worker, node: self.machines[node].node.clone() });
        assert!(self.containers.contains_key(&worker), "a fresh grant went unused");
        true
    }

    /// A tenth of a second passes.
    pub fn step(&mut self) {
        self.grant_all();
        self.now += STEP;
        for worker in self.busy() {
            if self.plan.outcome().is_none() {
                self.work(worker);
            }
        }
        self.send(Event::Tick);
    }

    pub fn run_until(&mut self, holds: impl Fn(&Self) -> bool) {
        let deadline = self.now + Duration::from_secs(3600);
        while !holds(self) {
            assert!(self.now < deadline && self.plan.outcome().is_none(), "it never happens");
            self.step();
        }
    }

    pub fn run_to_end(&mut self) -> Outcome {
        self.run_until(|cluster| cluster.plan.outcome().is_some());
        self.plan.outcome().unwrap()
    }

    /// Expects each task to count once and to leave one file. Returns the job's counters.
    pub fn run_to_exact_success(mut self) -> Counters {
        assert_eq!(self.run_to_end(), Outcome::Succeeded);
        let (maps, reducers) = (self.splits.len() as u64, u64::from(self.settings.reducers));
        let (Account { status, attempts }, files) = self.plan.close();
        let writers: BTreeSet<_> = files.unwrap().iter().map(|(id, _)| id.task).collect();
        assert_eq!(writers.len() as u64, maps + reducers);
        assert_eq!(status.counters.get(Counter::MapInputRecords), maps);
        assert_eq!(status.counters.get(Counter::ReduceOutputRecords), reducers);
        assert!(attempts.iter().all(|attempt| attempt.state != State::Running));
        status.counters
    }

    fn work(&mut self, worker: WorkerId) {
        let Some(Container { node, work: Some(work) }) = self.containers.get_mut(&worker) else {
            return;
        };
        let (machine, attempt) = (&self.machines[*node], work.attempt);
        let update = if machine.fails_tasks {
            Update::Failed { diagnostics: "a bad node".into() }
        } else if let Some((lacking, told)) = &mut work.fetching {
            let mut maps = Vec::new();
            for news in &self.news[std::mem::replace(told, self.news.len())..] {
                match *news {
                    MapNews::Ready(map, server) if self.stored.contains(&(server, map)) => {
                        lacking.remove(&map.task.index);
                    }
                    MapNews::Ready(map, _) if lacking.contains(&map.task.index) => maps.push(map),
                    MapNews::Ready(..) => {}
                    MapNews::Lost(map) => maps.retain(|&other| other != map),
                }
            }
            if lacking.is_empty() {
                work.fetching = None;
                Update::Fetched { bytes: 1 }
            } else if maps.is_empty() {
                return;
            } else {
                Update::Unfetchable { maps, cause: "gone".into() }
            }
        } else {
            work.steps += 1;
            let fraction = work.steps as f32 / (TASK_STEPS * machine.slowness) as f32;
            let mut counters = Counters::default();
            let own =
                ByKind { map: Counter::MapInputRecords, reduce: Counter::ReduceOutputRecords };
            counters.add(own[attempt.task.kind], 1);
            if fraction < 1.0 {
                Update::Progress { fraction, last_words: String::new(), counters }
            } else {
                if !machine.loses_output {
                    self.stored.insert((machine.node.shuffle, attempt));
                }
                self.containers.get_mut(&worker).unwrap().work = None;
                let files = vec![OutputFile { name: format!("{:?}", attempt.task), inode: 1 }];
                Update::Succeeded { counters, files }
            }
        };
        self.send(Event::Update(worker, update));
    }

    pub fn busy(&self) -> Vec<WorkerId> {
        self.containers.iter().filter(|(_, each)| each.work.is_some()).map(|(&id, _)| id).collect()
    }

    pub fn running(&self, kind: Kind) -> usize {
        let work = self.containers.values().filter_map(|container| container.work.as_ref());
        work.filter(|work| work.attempt.task.kind == kind).count()
    }

    pub fn done(&self, kind: Kind) -> u32 {
        self.plan.status().tasks[kind].done
    }

    pub fn launched(&self, kind: Kind) -> usize {
        self.started.iter().filter(|(attempt, _)| attempt.task.kind == kind).count()
    }

    pub fn end_container(&mut self, worker: WorkerId, blameless: bool) {
        self.containers.remove(&worker);
        self.send(Event::Exited { worker, blameless, diagnostics: "it ended".into() });
    }

    /// It has room for one worker, and no data.
    pub fn add_node(&mut self) {
        let machine = Machine::new(self.machines.len(), 1);
        self.send(Event::NodeAdded(machine.node.clone()));
        self.machines.push(machine);
    }

    /// It comes back at once, with nothing on its disk.
    pub fn restart_node(&mut self, number: usize) {
        self.restart_node_unseen(number);
        self.send(Event::NodeLost { host: host(number), port: 1 });
        self.send(Event::NodeAdded(self.machines[number].node.clone()));
    }

    pub fn restart_node_unseen(&mut self, number: usize) {
        let node = &mut self.machines[number].node;
        node.name.incarnation += 1;
        self.stored.retain(|(server, _)| *server != node.shuffle);
        self.containers.retain(|_, container| container.node != number);
    }

    pub fn write_journal(&mut self) {
        self.journal.extend(self.plan.take_changes().into_iter().map(|record| (record.id, record)));
    }

    /// What it had not written to the journal is lost.
    pub fn replace_master(&mut self) {
        self.master_number += 1;
        self.asks.clear();
        self.containers.clear();
        self.news.clear();
        let nodes = self.machines.iter().map(|machine| machine.node.clone()).collect();
        let earlier = self.journal.values().cloned().collect();
        self.plan =
            Plan::new(self.splits.clone(), &self.settings, self.master_number, nodes, earlier);
        self.send(Event::Tick);
    }
}
