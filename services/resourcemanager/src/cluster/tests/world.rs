//! A cluster, with a stand-in for everything that its effects reach. It checks each effect as it comes.

use std::collections::HashSet;

use howdah_config::Configuration;
use howdah_yarn_wire::{Eviction, Health, Hello, Running, from_node};

use super::*;
use crate::record::Sealed;
use crate::scheduler::Policy;

/// A NodeManager, which outlives ResourceManagers.
#[derive(Default)]
pub struct Machine {
    pub node: Node,
    pub is_joined: bool,
    pub running: BTreeMap<ContainerId, Resources>,
    pub stopping: BTreeMap<ContainerId, i32>,
    pub completed: Vec<Completion>,
    pub folders: BTreeSet<ApplicationId>,
}

pub struct World {
    pub cluster: Cluster,
    pub now: Now,
    policy: Policy,
    epoch: u32,
    pub disk: BTreeMap<ApplicationId, Vec<u8>>,
    pub roster: Option<Roster>,
    pub saving: VecDeque<Record>,
    pub reports: BTreeMap<ApplicationId, Report>,
    pub machines: BTreeMap<String, Machine>,
    /// What masters have been granted and have not seen complete.
    pub held: BTreeSet<ContainerId>,
    ever_granted: HashSet<ContainerId>,
    pub ever_started: HashSet<ContainerId>,
    pub told: Vec<to_master::Message>,
    /// Each application's token has the number of the application.
    pub revoked: Vec<u32>,
}

impl World {
    pub fn new() -> Self {
        Self::with(&[])
    }

    pub fn with(settings: &[(&str, &str)]) -> Self {
        let policy =
            Policy::from_conf(&Configuration::from_iter(settings.iter().copied())).unwrap();
        let machine = |host: &str| {
            let id = NodeId { host: host.into(), port: 8041 };
            let node = Node { id, rack: "/rack".into(), capacity: NODE, ..Node::default() };
            (host.to_owned(), Machine { node, ..Machine::default() })
        };
        let mut world = Self {
            cluster: Cluster::recover(LIMITS, policy.clone(), Stored::default(), Now::default()),
            now: Now::default(),
            policy,
            epoch: 0,
            disk: BTreeMap::new(),
            roster: None,
            saving: VecDeque::new(),
            reports: BTreeMap::new(),
            machines: HOSTS.map(machine).into(),
            held: BTreeSet::new(),
            ever_granted: HashSet::new(),
            ever_started: HashSet::new(),
            told: Vec::new(),
            revoked: Vec::new(),
        };
        world.join_all();
        world
    }

    /// The ResourceManager dies with its sessions and its unfinished saves, and another starts.
    pub fn restart(&mut self) {
        let records = self.disk.values().map(|bytes| Record::unseal(bytes).unwrap()).collect();
        self.now.wall_ms += 1;
        self.epoch += 1;
        let roster = self.roster.clone();
        let stored = Stored { epoch: self.epoch, records, roster, ..Stored::default() };
        self.cluster = Cluster::recover(LIMITS, self.policy.clone(), stored, self.now);
        self.saving.clear();
        self.told.clear();
        self.machines.values_mut().for_each(|machine| machine.is_joined = false);
        self.step();
    }

    pub fn machine(&mut self, host: &str) -> &mut Machine {
        self.machines.get_mut(host).unwrap()
    }

    pub fn join(&mut self, host: &str) {
        let machine = self.machine(host);
        if std::mem::replace(&mut machine.is_joined, true) {
            return;
        }
        let running = |(&container, &resources)| Running { container, resources };
        let hello = Hello {
            node: machine.node.clone(),
            health: Health::default(),
            running: machine.running.iter().map(running).collect(),
            completed: machine.completed.clone(),
            applications: machine.folders.iter().copied().collect(),
        };
        self.cluster.node_joined(hello, self.now).unwrap();
        self.step();
    }

    pub fn join_all(&mut self) {
        HOSTS.iter().for_each(|host| self.join(host));
    }

    /// The session ends, and the node keeps all that it has.
    pub fn cut_off(&mut self, host: &str) {
        let machine = self.machine(host);
        if std::mem::take(&mut machine.is_joined) {
            let id = machine.node.id.clone();
            self.cluster.node_lost(&id, "unplugged", self.now);
            self.step();
        }
    }

    /// The NodeManager starts again with nothing, and has yet to join.
    pub fn reboot(&mut self, host: &str) {
        self.cut_off(host);
        let machine = self.machine(host);
        let node = Node { incarnation: machine.node.incarnation + 1, ..machine.node.clone() };
        *machine = Machine { node, ..Machine::default() };
    }

    pub fn node_says(&mut self, host: &str, message: from_node::Message) {
        let Machine { node, is_joined: true, .. } = &self.machines[host] else { return };
        self.cluster.node_said(&node.id, message, self.now);
        self.step();
    }

    pub fn evict(&mut self, application: ApplicationId) {
        let eviction = Eviction { application, reason: "too much scratch space".into() };
        self.node_says(HOSTS[0], from_node::Message::Evict(eviction));
    }

    pub fn running(&self) -> BTreeMap<ContainerId, String> {
        let on = |(host, machine): (&String, &Machine)| {
            Vec::from_iter(machine.running.keys().map(|&container| (container, host.clone())))
        };
        self.machines.iter().flat_map(on).collect()
    }

    pub fn has_folders(&self) -> bool {
        self.machines.values().any(|machine| !machine.folders.is_empty())
    }

    pub fn step(&mut self) {
        loop {
            let is_due = self.cluster.advance(self.now).is_some_and(|at| at <= self.now.monotonic);
            let effects = self.cluster.take_effects();
            if effects.is_empty() && !is_due {
                return;
            }
            effects.into_iter().for_each(|effect| self.carry_out(effect));
        }
    }

    fn carry_out(&mut self, effect: Effect) {
        match effect {
            Effect::Save { record, .. } => {
                assert!(self.saving.iter().all(|it| it.id() != record.id()), "two saves at once");
                self.saving.push_back(*record);
            }
            Effect::SaveRoster(roster) => {
                self.roster = Some(roster);
                self.cluster.roster_saved(true);
            }
            Effect::Publish(report) => self.publish(*report),
            Effect::Forget(id) => drop((self.reports.remove(&id), self.disk.remove(&id))),
            Effect::ToMaster(_, message) => self.hear(message),
            Effect::ToNode(node, order) => self.obey(&node, order),
            Effect::Revoke(token) => self.revoked.push(token.0),
            Effect::Dismiss(..) | Effect::Stored(_) => {}
        }
    }

    fn publish(&mut self, report: Report) {
        let id = report.attempt.application;
        if report.state().is_final() {
            let stored = Record::unseal(&self.disk[&id]).unwrap().report;
            assert_eq!(stored, report, "an end was shown before it was stored");
        }
        if let Some(earlier) = self.reports.insert(id, report.clone()) {
            assert!(!earlier.state().is_final() || earlier == report, "an end was taken back");
        }
    }

    fn hear(&mut self, message: to_master::Message) {
        if let to_master::Message::Event(event) = &message {
            match &event.event {
                Some(Event::Granted(grant)) => {
                    assert!(self.ever_granted.insert(grant.container), "an id was granted twice");
                    self.held.insert(grant.container);
                }
                Some(Event::Completed(completion)) => _ = self.held.remove(&completion.container),
                _ => {}
            }
        }
        self.told.push(message);
    }

    fn obey(&mut self, node: &NodeId, order: to_node::Message) {
        let machine = self.machines.get_mut(&node.host).unwrap();
        match order {
            _ if !machine.is_joined => {}
            to_node::Message::Start(start) => {
                assert!(self.ever_started.insert(start.container), "an id was started twice");
                machine.folders.insert(start.container.application());
                machine.running.insert(start.container, start.resources);
                let used = machine.running.values().fold(Resources::default(), |a, &b| a + b);
                assert!(used.fits_in(NODE), "a node is overfull");
            }
            to_node::Message::Stop(stop) if machine.running.contains_key(&stop.container) => {
                machine.stopping.entry(stop.container).or_insert(stop.exit_status);
            }
            to_node::Message::CleanUp(id) => {
                let is_idle = machine.running.keys().all(|container| container.application() != id);
                let has_ended = self.reports.get(&id).is_none_or(|it| it.state().is_final());
                assert!(is_idle && has_ended, "files went too early");
                machine.folders.remove(&id);
                machine.completed.retain(|completion| completion.container.application() != id);
                self.cluster.node_said(node, from_node::Message::CleanedUp(id), self.now);
            }
            _ => {}
        }
    }

    pub fn finish_a_save(&mut self) {
        let Some(record) = self.saving.pop_front() else { return };
        self.disk.insert(record.id(), record.seal());
        self.cluster.saved(record.id(), self.now);
        self.step();
    }

    /// Lets saves and stops run their course.
    pub fn settle(&mut self) {
        self.step();
        loop {
            match self.machines.values_mut().find_map(|machine| machine.stopping.pop_first()) {
                Some((container, status)) => self.exit(container, status),
                None if self.saving.is_empty() => return,
                None => self.finish_a_save(),
            }
        }
    }

    pub fn wait(&mut self, time: Duration) {
        self.now.monotonic += time;
        self.step();
    }

    pub fn exit(&mut self, container: ContainerId, exit_status: i32) {
        let host = self.running()[&container].clone();
        let completion = Completion { container, exit_status, diagnostics: "boom".into() };
        let machine = self.machine(&host);
        machine.stopping.remove(&container);
        machine.running.remove(&container);
        machine.completed.push(completion.clone());
        self.node_says(&host, from_node::Message::Completed(completion));
    }

    /// As a Hadoop master does, straight at the node.
    pub fn start_at_node(&mut self, grant: &Grant) {
        let Grant { container, resources, .. } = *grant;
        let machine = self.machine(&grant.node.id.host);
        machine.folders.insert(container.application());
        machine.running.insert(container, resources);
        let started = from_node::Message::Started(Running { container, resources });
        self.node_says(&grant.node.id.host, started);
    }

    pub fn submit(&mut self, submission: Submission, user: &str) -> Result<(), Refused> {
        let token_id = Some(submission.id.sequence);
        let mandate = Mandate { token: "token".into(), ..Mandate::default() };
        let record = Record::new(submission, user, Bytes::new(), 0);
        self.cluster.submit(Record { mandate, token_id, ..record })
    }

    /// A new application whose master has registered.
    pub fn run_with(&mut self, change: impl FnOnce(&mut Submission)) -> AttemptId {
        let mut submission = submission(self.cluster.new_application());
        change(&mut submission);
        let attempt = submission.id.attempt(1);
        self.submit(submission, "ann").unwrap();
        self.settle();
        self.register(attempt).unwrap();
        self.told.clear();
        attempt
    }

    pub fn run(&mut self) -> AttemptId {
        self.run_with(|_| ())
    }

    pub fn register(&mut self, attempt: AttemptId) -> Result<(), Invalid> {
        let held = self.held.iter().copied().filter(|held| held.attempt == attempt).collect();
        let registered =
            self.cluster.register(Register { attempt, held, ..Register::default() }, self.now);
        self.step();
        registered
    }

    pub fn say(&mut self, attempt: AttemptId, message: Message) {
        self.cluster.master_said(attempt, message, self.now);
        self.step();
    }

    /// Asks for a container, on `host` unless that is empty.
    pub fn grant(&mut self, attempt: AttemptId, host: &str) -> Option<Grant> {
        self.told.clear();
        let hosts = Vec::from_iter((!host.is_empty()).then(|| host.to_owned()));
        let ask = Ask { resources: SMALL, strict: !hosts.is_empty(), hosts, ..Ask::default() };
        self.say(attempt, Message::Ask(ask));
        if let Event::Granted(grant) = self.events().pop()? { Some(grant) } else { None }
    }

    pub fn start_task(&mut self, attempt: AttemptId, host: &str) -> Option<ContainerId> {
        let container = self.grant(attempt, host)?.container;
        self.say(attempt, Message::Start(Start { container, launch: launch() }));
        Some(container)
    }

    pub fn succeed(&mut self, attempt: AttemptId) {
        let (state, status) = (State::Succeeded.into(), "counters".into());
        self.say(attempt, Message::Finish(Finish { state, diagnostics: String::new(), status }));
    }

    pub fn events(&mut self) -> Vec<Event> {
        let event = |message| {
            if let to_master::Message::Event(event) = message { event.event } else { None }
        };
        self.told.drain(..).filter_map(event).collect()
    }

    /// The containers that masters have been told are over, with their exit statuses.
    pub fn completions(&mut self) -> Vec<(ContainerId, i32)> {
        let ended = |event| match event {
            Event::Completed(completion) => Some((completion.container, completion.exit_status)),
            _ => None,
        };
        self.events().into_iter().filter_map(ended).collect()
    }

    pub fn report(&self, attempt: AttemptId) -> &Report {
        &self.reports[&attempt.application]
    }

    /// The host of the attempt's master, and the other one.
    pub fn hosts_of(&self, attempt: AttemptId) -> [&'static str; 2] {
        let [first, second] = HOSTS;
        if self.running()[&attempt.master_container()] == first { HOSTS } else { [second, first] }
    }
}
