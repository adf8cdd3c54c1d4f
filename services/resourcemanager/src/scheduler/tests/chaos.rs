//! Every call in any order. No node is overcommitted, no ask is misplaced or left beside room that it
//! would take, and when all has ended the scheduler remembers nothing.

use std::collections::{BTreeMap, BTreeSet};

use howdah_yarn_wire::{ContainerId, Locality};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;

use super::properties::check;
use super::world::{Books, Verdict};
use super::*;

const STEPS: usize = 500;
const HOSTS: [&str; 5] = ["a1", "a2", "b1", "b2", "c1"];
const TREE: &str = "root.queues=p,free root.p.queues=a,b root.p.maximum-capacity=70 \
    root.p.a.user-limit-factor=1.5 root.p.b.minimum-user-limit-percent=30 \
    yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=2s";
/// No limit applies to the last.
const QUEUES: [&str; 3] = ["a", "b", "free"];

struct Chaos<'a> {
    bench: Bench,
    rng: &'a mut StdRng,
    /// What the scheduler is told that each node has beyond the truth.
    exaggeration: Resources,
    books: Books,
    closed: BTreeSet<NodeId>,
    /// Each with its queue.
    attempts: BTreeMap<AttemptId, &'static str>,
    waiting: BTreeMap<u64, (AttemptId, Ask)>,
    warned: BTreeSet<ContainerId>,
}

impl Chaos<'_> {
    fn size(&mut self, most: u32) -> Resources {
        Resources::new(
            self.rng.random_range(1..=most.into()) * 256,
            self.rng.random_range(0..=most),
        )
    }

    fn hosts(&mut self, most: usize) -> Vec<String> {
        let count = self.rng.random_range(0..=most);
        (0..count).map(|_| HOSTS[self.rng.random_range(0..HOSTS.len())].into()).collect()
    }

    fn change_nodes(&mut self) {
        let (host, capacity) = (HOSTS[self.rng.random_range(0..HOSTS.len())], self.size(10));
        let id = node(host, capacity).id;
        if self.bench.scheduler.add_node(node(host, capacity + self.exaggeration)) {
            assert_eq!(self.books.capacities.insert(id, capacity), None);
        } else if self.rng.random_ratio(1, 4) {
            let lost = self.books.held.extract_if(.., |_, grant| grant.node.id == id);
            let lost: BTreeSet<_> = lost.map(|(container, _)| container).collect();
            assert_eq!(BTreeSet::from_iter(self.bench.scheduler.remove_node(&id)), lost);
            self.books.capacities.remove(&id);
            self.closed.remove(&id);
            lost.into_iter().for_each(|container| self.release(container));
        } else {
            let open = self.closed.remove(&id) || self.rng.random_ratio(1, 2);
            self.bench.scheduler.set_open(&id, open);
            self.closed.extend((!open).then_some(id));
        }
    }

    fn release(&mut self, container: ContainerId) {
        self.books.held.remove(&container);
        self.bench.scheduler.release(container);
        if container.is_master() {
            self.end(container.attempt);
        }
    }

    fn end(&mut self, attempt: AttemptId) {
        self.bench.scheduler.remove_attempt(attempt);
        self.attempts.remove(&attempt);
        self.waiting.retain(|_, (asker, _)| *asker != attempt);
    }

    fn ask(&mut self, attempt: AttemptId) -> Option<()> {
        self.books.held.get(&attempt.master_container())?;
        self.bench.serial += 1;
        let ask = Ask {
            id: self.bench.serial.into(),
            priority: self.rng.random_ratio(1, 5).into(),
            resources: self.size(3),
            hosts: self.hosts(2),
            racks: names(self.rng.random_ratio(1, 8).then_some("/b").as_slice()),
            strict: self.rng.random_ratio(1, 8),
            avoid_hosts: if self.rng.random_ratio(1, 5) { self.hosts(2) } else { Vec::new() },
        };
        self.bench.scheduler.ask(attempt, ask.clone(), self.bench.now).ok()?;
        self.waiting.insert(ask.id, (attempt, ask));
        Some(())
    }

    fn disturb(&mut self) -> Option<()> {
        let attempt = self.attempts.keys().copied().choose(self.rng);
        let queue = QUEUES[self.rng.random_range(0..QUEUES.len())];
        match self.rng.random_range(0..40) {
            0..4 => self.change_nodes(),
            4..6 if self.attempts.len() < 6 => {
                let (user, size) = (["ann", "bob"][self.rng.random_range(0..2)], self.size(1));
                let (attempt, avoided) = (self.bench.submit(queue, user, size), self.hosts(1));
                self.bench.scheduler.avoid_for_master(attempt, &avoided);
                self.attempts.insert(attempt, queue);
            }
            6 => self.end(attempt?),
            7 => {
                self.bench.scheduler.move_to_queue(attempt?.application, queue).unwrap();
                self.attempts.insert(attempt?, queue);
            }
            8 => {
                self.bench.scheduler.set_priority(attempt?.application, self.rng.random_range(0..2))
            }
            9 => {
                let id = *self.waiting.keys().choose(self.rng)?;
                self.bench.scheduler.cancel(self.waiting.remove(&id)?.0, id);
            }
            10..15 => {
                let is_over =
                    |id: &ContainerId| !id.is_master() || !self.attempts.contains_key(&id.attempt);
                let container = self.books.held.keys().copied().filter(is_over).choose(self.rng)?;
                self.release(container);
            }
            15..22 => self.bench.now += Duration::from_millis(self.rng.random_range(0..1500)),
            _ => self.ask(attempt?)?,
        }
        Some(())
    }

    fn settle(&mut self) -> Verdict {
        loop {
            for grant in self.bench.pass() {
                self.books.enter(&grant)?;
                assert!(!self.closed.contains(&grant.node.id), "a closed node got a container");
                if !grant.container.is_master() {
                    self.check_answer(&grant);
                }
            }
            for preemption in self.bench.scheduler.preempt(self.bench.now) {
                match preemption {
                    Preemption::Warn(victim) => _ = self.warned.insert(victim),
                    Preemption::Kill(victim) => {
                        assert!(self.warned.remove(&victim), "killed without a warning");
                        // Otherwise it is slow to die.
                        if self.rng.random_ratio(2, 3) {
                            self.release(victim);
                        }
                    }
                }
            }
            if self.bench.scheduler.next_wakeup(self.bench.now).is_none_or(|at| at > self.bench.now)
            {
                return Ok(());
            }
        }
    }

    fn has_turn(&self, attempt: AttemptId, ask: &Ask) -> bool {
        self.waiting
            .values()
            .all(|(asker, other)| *asker != attempt || other.priority >= ask.priority)
    }

    fn check_answer(&mut self, grant: &Grant) {
        let (attempt, ask) =
            self.waiting.remove(&grant.ask).expect("only a waiting ask is granted");
        assert_eq!((attempt, ask.resources), (grant.container.attempt, grant.resources));
        assert!(self.has_turn(attempt, &ask), "{ask:?} went before a more urgent one");
        assert!(accepts(&ask, &grant.node), "{ask:?} went to {}", grant.node.id);
        assert_eq!(ask.hosts.contains(&grant.node.id.host), grant.locality() == Locality::Host);
    }

    fn check_no_room_is_wasted(&self) {
        let scheduler = &self.bench.scheduler;
        let is_free = |(attempt, ask): &&(AttemptId, Ask)| {
            self.attempts[attempt] == "free" && self.has_turn(*attempt, ask)
        };
        for (_, ask) in self.waiting.values().filter(is_free) {
            for id in self.books.capacities.keys().filter(|id| !self.closed.contains(id)) {
                let is_claimed =
                    !scheduler.nodes[scheduler.nodes.key_of(id).unwrap()].claims.is_empty();
                let may_hold_out = !ask.strict
                    && !ask.hosts.contains(&id.host)
                    && scheduler.vigil.next_widening().is_some();
                let fits = ask.resources.fits_in(self.books.room_on(id));
                let suits = accepts(ask, &node(&id.host, TASK));
                assert!(!(fits && suits) || is_claimed || may_hold_out, "{ask:?} fits {id}");
            }
        }
    }

    fn check_all_is_forgotten(mut self) {
        self.attempts.clone().into_keys().for_each(|attempt| self.end(attempt));
        self.books.held.clone().into_keys().for_each(|container| self.release(container));
        assert_eq!(self.bench.pass(), []);
        let scheduler = &self.bench.scheduler;
        assert_eq!(scheduler.next_wakeup(self.bench.now), None);
        assert!(scheduler.applications.is_empty() && scheduler.claims.is_empty());
        assert_eq!(scheduler.needs.iter().len() + scheduler.tree.kinds.iter().len(), 0);
        assert!(scheduler.tree.queues.iter().all(|queue| queue.account == Default::default()));
        assert!(scheduler.nodes.in_rotation().all(|key| scheduler.nodes[key].account.is_empty()));
    }
}

fn accepts(ask: &Ask, node: &Node) -> bool {
    !ask.avoid_hosts.contains(&node.id.host)
        && (!ask.strict || ask.hosts.contains(&node.id.host) || ask.racks.contains(&node.rack))
}

#[test]
fn room_is_never_overcommitted_nor_wasted() {
    check("overcommit", |class, rng, sabotage| {
        let mut chaos = Chaos {
            bench: Bench::new(&format!("{class} {TREE}"), &[], TASK),
            rng,
            exaggeration: if sabotage { MASTER } else { Resources::default() },
            books: Books::default(),
            closed: BTreeSet::new(),
            attempts: BTreeMap::new(),
            waiting: BTreeMap::new(),
            warned: BTreeSet::new(),
        };
        for _ in 0..STEPS {
            chaos.disturb();
            chaos.settle()?;
            chaos.check_no_room_is_wasted();
            assert_eq!(chaos.bench.scheduler.queues()[0].used, chaos.books.total(|_| true));
        }
        chaos.check_all_is_forgotten();
        Ok(())
    });
}
