//! Backlog, headroom and explanations.

use std::collections::HashMap;

use howdah_yarn_wire::{AttemptId, Backlog, QueueStatus, Resources};

use super::Scheduler;
use super::account::View;
use super::demand::Application;
use super::group::Group;
use super::nodes::Place;
use super::policy::{Order, USUAL_LARGEST};
use super::tree::{Limit, Opening, Payer};

/// What is left under each limit. A user's limit is told from another's by its payer.
type Allowances = HashMap<(Option<Payer>, Limit), Resources>;

impl Scheduler {
    pub fn name(&self) -> &'static str {
        match self.policy.order {
            Order::Fifo => "fifo",
            Order::Capacity => "capacity",
            Order::Fair => "fair",
        }
    }

    /// The largest container that may be asked for.
    pub fn largest(&self) -> Resources {
        self.policy.largest.or_else(|| self.nodes.largest_known(None)).unwrap_or(USUAL_LARGEST)
    }

    /// How much more the attempt could be granted now.
    pub fn headroom(&self, attempt: AttemptId) -> Resources {
        let Some(application) = self.running(attempt) else { return Resources::default() };
        let ceilings = self.tree.ceilings(&application.payer, View::Held);
        let binding = ceilings.filter(|(_, held, _)| held.tasks.count > 0);
        binding.map(|(_, held, most)| most - held.total()).fold(self.nodes.available(), |a, b| {
            Resources::new(a.memory_mb.min(b.memory_mb), a.vcores.min(b.vcores))
        })
    }

    /// One sentence on why the attempt's master, or else its most urgent ask, has no container.
    pub fn why_waiting(&self, attempt: AttemptId) -> String {
        let application = self.running(attempt);
        let Some((application, id)) =
            application.zip(application.and_then(|a| a.urgent_groups().next()))
        else {
            return "Waiting for nothing".into();
        };
        let (kind, queue) =
            (self.groups[&id].shape.kind, &self.tree[application.payer.leaf].spec.path);
        let (count, capacity) = (self.nodes.count(), self.nodes.capacity());
        let offered = format!("{count} NodeManagers offered {capacity} in all");
        let has_bare_room = self.nodes.with_room(Place::Anywhere, kind.size(), &|_| true).is_some();
        let cause = match self.tree.obstacle(&application.payer, kind, View::Promised) {
            _ if count == 0 => offered,
            _ if self.opening(kind) == Opening::Never => {
                format!("{offered}, and none that takes work is so large")
            }
            Some(Limit::Maximum(full)) => {
                format!("the queue {} is at its maximum", self.tree[full].spec.path)
            }
            Some(Limit::UserFactor | Limit::UserShare) => {
                format!("its user is at their limit in the queue {queue}")
            }
            Some(Limit::Masters) => format!("masters hold all that they may of the queue {queue}"),
            None if kind.master && has_bare_room && self.opening(kind) != Opening::Now => {
                "it would leave no node for the tasks of a running application".into()
            }
            None => offered,
        };
        let role = if kind.master { "master" } else { "container" };
        format!("Waiting for room for a {role} of {}; {cause}", kind.size())
    }

    /// The asks that more nodes would serve. Its cost grows with the number of applications.
    pub fn backlog(&self) -> Backlog {
        self.backlogs()[0]
    }

    /// Parents come before their children.
    pub fn queues(&self) -> Vec<QueueStatus> {
        let queues = self.tree.queues.iter().zip(self.backlogs());
        let mut statuses: Vec<_> = queues
            .map(|(queue, backlog)| QueueStatus {
                path: queue.spec.path.clone(),
                guarantee: queue.spec.guarantee,
                maximum: queue.spec.maximum,
                weight: queue.spec.weight,
                used: queue.account.held.total(),
                backlog,
                containers: queue.account.held.count(),
                running_applications: 0,
                waiting_applications: 0,
                leaf: queue.children.is_empty(),
            })
            .collect();
        for application in self.applications.values().filter(|held| held.attempt.is_some()) {
            let is_waiting = application.master_group().is_some();
            for &queue in &self.tree[application.payer.leaf].ancestry {
                statuses[queue].waiting_applications += u32::from(is_waiting);
                statuses[queue].running_applications += u32::from(!is_waiting);
            }
        }
        statuses
    }

    /// For each queue.
    fn backlogs(&self) -> Vec<Backlog> {
        let mut backlogs = vec![Backlog::default(); self.tree.queues.len()];
        let mut allowances = Allowances::new();
        let mut applications: Vec<_> = self.applications.iter().collect();
        applications.sort_unstable_by_key(|(id, _)| **id);
        for (_, application) in applications {
            let mut blocked_after = u32::MAX;
            for (shape, id) in application.groups() {
                if shape.priority > blocked_after {
                    break;
                }
                let group = &self.groups[&id];
                let count = self.servable(application, group, &mut allowances);
                if count < group.count() as u64 {
                    blocked_after = shape.priority;
                }
                for &queue in &self.tree[application.payer.leaf].ancestry {
                    add(&mut backlogs[queue], shape.kind.size(), count);
                }
            }
        }
        backlogs
    }

    /// How many of the group's asks lack only room: not a named host, locality or leave from a limit.
    fn servable(&self, application: &Application, group: &Group, left: &mut Allowances) -> u64 {
        let (kind, payer) = (group.shape.kind, &application.payer);
        let fitness = self.fitness(group);
        let room = self.nodes.with_room(Place::Anywhere, kind.size(), &|node| fitness.suits(node));
        if group.shape.strict || room.is_some() {
            return 0;
        }
        let key = |limit| ((limit == Limit::UserFactor).then(|| payer.clone()), limit);
        let mut count = group.count() as u64;
        for (limit, held, most) in self.tree.ceilings(payer, View::Held) {
            // Limits are fractions of the cluster, so with no nodes only the first container is let by.
            let is_first = held.has_none_like(kind) && !left.contains_key(&key(limit));
            let allowance = *left.entry(key(limit)).or_insert(most - held.total());
            count = count.min(how_many(kind.size(), allowance).max(u64::from(is_first)));
        }
        for (limit, ..) in self.tree.ceilings(payer, View::Held) {
            left.entry(key(limit)).and_modify(|left| *left -= times(kind.size(), count));
        }
        count
    }
}

fn how_many(size: Resources, room: Resources) -> u64 {
    let by_memory = room.memory_mb.checked_div(size.memory_mb);
    let by_cores = room.vcores.checked_div(size.vcores).map(u64::from);
    by_memory.into_iter().chain(by_cores).min().unwrap_or(u64::MAX)
}

fn times(size: Resources, count: u64) -> Resources {
    let vcores = u64::from(size.vcores).saturating_mul(count).try_into().unwrap_or(u32::MAX);
    Resources::new(size.memory_mb.saturating_mul(count), vcores)
}

fn add(backlog: &mut Backlog, size: Resources, count: u64) {
    if count > 0 {
        backlog.containers += count;
        backlog.total += times(size, count);
        backlog.largest.memory_mb = backlog.largest.memory_mb.max(size.memory_mb);
        backlog.largest.vcores = backlog.largest.vcores.max(size.vcores);
    }
}
