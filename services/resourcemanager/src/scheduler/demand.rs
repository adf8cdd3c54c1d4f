//! Attempts and their asks, coming and going.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use howdah_yarn_wire::{ApplicationId, Ask, AttemptId, ContainerId, Resources, Submission};

use super::account::{Account, Kind, Posting, View};
use super::group::{Group, GroupId, Places, Reach, Shape, Turn, Waiting};
use super::nodes::{Fate, NodeKey, Place};
use super::policy::Order;
use super::tree::{Line, Payer, QueueId, Rank};
use super::{Scheduler, Serial, Unschedulable};

pub const MAX_ASKS: usize = 100_000;
pub const MAX_GROUPS: usize = 1000;
/// How many of an attempt's task sizes, the largest, new masters must leave room for.
const REMEMBERED_NEEDS: usize = 8;

/// Where a container is.
pub type Seat = (NodeKey, Serial);

pub struct Application {
    user: Arc<str>,
    pub payer: Payer,
    pub priority: i32,
    pub account: Account,
    /// The containers of all its attempts.
    pub seats: HashMap<ContainerId, Seat>,
    pub attempt: Option<Attempt>,
    /// What the tree was last told.
    waiting: bool,
}

pub struct Attempt {
    pub id: AttemptId,
    pub groups: BTreeMap<Shape, GroupId>,
    /// The waiting asks for tasks, by the master's own ids.
    asks: HashMap<u64, (GroupId, Turn)>,
    needs: BTreeSet<Kind>,
    /// That of the last container granted.
    pub last_number: u64,
}

impl Application {
    pub fn groups(&self) -> impl Iterator<Item = (&Shape, GroupId)> {
        self.attempt.iter().flat_map(|attempt| &attempt.groups).map(|(shape, &id)| (shape, id))
    }

    /// Only the groups with the lowest priority number may be served.
    pub fn urgent_groups(&self) -> impl Iterator<Item = GroupId> {
        let urgent = self.groups().next().map(|(shape, _)| shape.priority);
        self.groups().take_while(move |(shape, _)| Some(shape.priority) == urgent).map(|(_, id)| id)
    }

    pub fn master_group(&self) -> Option<GroupId> {
        self.groups().find(|(shape, _)| shape.kind.master).map(|(_, id)| id)
    }

    pub fn rank(&self, id: ApplicationId, order: Order, view: View) -> Rank {
        let held_mb = match order {
            Order::Fair => self.account.view(view).tasks.resources.memory_mb,
            Order::Fifo | Order::Capacity => 0,
        };
        Rank { priority: Reverse(self.priority), held_mb, application: id }
    }
}

impl Scheduler {
    /// Starts looking for room for the attempt's master, and gives the path of its queue.
    pub fn add_attempt(
        &mut self,
        attempt: AttemptId,
        user: &str,
        submission: &Submission,
        now: Duration,
    ) -> String {
        let path = self.adopt_attempt(attempt, user, submission);
        self.ask_for_master(attempt, Kind::new(submission.master_resources, true), Vec::new(), now);
        path
    }

    /// Takes up an attempt whose master runs already, and gives the path of its queue. That is the
    /// default queue if its own is gone.
    pub fn adopt_attempt(&mut self, id: AttemptId, user: &str, submission: &Submission) -> String {
        let earlier = self.applications.get(&id.application).and_then(|old| old.attempt.as_ref());
        if let Some(earlier) = earlier.map(|attempt| attempt.id) {
            self.remove_attempt(earlier);
        }
        let leaf = self.tree.find_or_default(&submission.queue);
        let application = self.enrol(id.application);
        (application.user, application.priority) = (user.into(), submission.priority);
        let (groups, asks, needs) = Default::default();
        application.attempt = Some(Attempt { id, groups, asks, needs, last_number: 1 });
        self.rehouse(id.application, leaf)
    }

    /// Keeps the attempt's waiting master off these hosts, for as long as another could hold it.
    pub fn avoid_for_master(&mut self, attempt: AttemptId, hosts: &[String]) {
        let Some(id) = self.running(attempt).and_then(Application::master_group) else { return };
        let (kind, since) = (self.groups[&id].shape.kind, self.groups[&id].since);
        self.remove_group(id);
        self.ask_for_master(attempt, kind, sorted_hosts(hosts), since);
    }

    /// Forgets what the attempt wants. Its containers stay until each is released.
    pub fn remove_attempt(&mut self, attempt: AttemptId) {
        let Some(application) = self.running(attempt) else { return };
        for group in application.groups().map(|(_, id)| id).collect::<Vec<_>>() {
            self.remove_group(group);
        }
        let ended = self.application_mut(attempt.application).attempt.take();
        for need in ended.iter().flat_map(|ended| &ended.needs) {
            self.needs.remove(need);
        }
        self.tell_watchers_of_anywhere();
        self.forget_if_idle(attempt.application);
    }

    pub fn ask(&mut self, id: AttemptId, ask: Ask, now: Duration) -> Result<(), Unschedulable> {
        let application = self.running(id).ok_or(Unschedulable::AttemptEnded)?;
        let master = self.master_of(application);
        self.check_size(ask.resources, master)?;
        let (kind, avoid) = (Kind::new(ask.resources, false), sorted_hosts(&ask.avoid_hosts));
        let shape = Shape { priority: ask.priority, kind, strict: ask.strict, avoid };
        let waiting = self.locate(&ask, &shape, master)?;

        let attempt = self.attempt_mut(id.application);
        if attempt.asks.contains_key(&ask.id) {
            return Err(Unschedulable::DuplicateAsk(ask.id));
        } else if attempt.asks.len() >= MAX_ASKS {
            return Err(Unschedulable::TooManyAsks);
        } else if attempt.groups.len() >= MAX_GROUPS && !attempt.groups.contains_key(&shape) {
            return Err(Unschedulable::TooManyKinds);
        }
        if attempt.needs.insert(kind) {
            let too_many = attempt.needs.len() > REMEMBERED_NEEDS;
            let forgotten = too_many.then(|| attempt.needs.pop_first()).flatten();
            self.needs.add(kind);
            forgotten.iter().for_each(|need| self.needs.remove(need));
        }
        let place = self.insert_ask(id.application, shape, waiting, now);
        self.attempt_mut(id.application).asks.insert(ask.id, place);
        Ok(())
    }

    pub fn cancel(&mut self, attempt: AttemptId, ask: u64) {
        let attempt = self.running(attempt).and_then(|application| application.attempt.as_ref());
        if let Some(&(group, turn)) = attempt.and_then(|attempt| attempt.asks.get(&ask)) {
            self.remove_ask(group, turn);
        }
    }

    /// Drops the attempt's waiting asks for tasks.
    pub fn cancel_all(&mut self, attempt: AttemptId) {
        let groups = self.running(attempt).into_iter().flat_map(Application::groups);
        let tasks = groups.filter(|(shape, _)| !shape.kind.master).map(|(_, id)| id);
        for group in tasks.collect::<Vec<_>>() {
            self.remove_group(group);
        }
    }

    pub fn set_priority(&mut self, id: ApplicationId, priority: i32) {
        if let Some(application) = self.applications.get_mut(&id) {
            application.priority = priority;
            self.relist(id);
        }
    }

    /// Moves the application with its containers, and gives the path of the queue.
    pub fn move_to_queue(
        &mut self,
        id: ApplicationId,
        name: &str,
    ) -> Result<String, Unschedulable> {
        let leaf = self.tree.find(name)?;
        if self.applications.contains_key(&id) {
            self.rehouse(id, leaf);
        }
        Ok(self.tree[leaf].spec.path.clone())
    }

    /// Charges all that the application has to `leaf`, and gives that queue's path.
    fn rehouse(&mut self, id: ApplicationId, leaf: QueueId) -> String {
        let groups: Vec<_> = self.applications[&id].groups().map(|(_, group)| group).collect();
        for &group in &groups {
            self.withdraw_claims_over(group, 0);
        }
        let application = self.applications.get_mut(&id).expect("the caller has checked");
        let new = self.tree.payer(leaf, &application.user);
        let old = std::mem::replace(&mut application.payer, new.clone());
        if std::mem::take(&mut application.waiting) {
            self.tree.set_waiting(&old, false);
        }
        for group in groups {
            let listing = self.groups.get_mut(&group).and_then(|group| group.listing.take());
            listing.iter().for_each(|(line, entry)| self.tree.unlist(old.leaf, line, entry));
        }
        for &(node, serial) in application.seats.values() {
            let tenant = self.nodes.update(node, |slot| {
                let tenant = slot.tenants.get_mut(&serial).expect("a seat has its tenant");
                tenant.leaf = leaf;
                *tenant
            });
            self.tree.post(&new, Posting::Hold(tenant.kind));
            if tenant.fate != Fate::Safe {
                self.tree.post(&new, Posting::Doom(tenant.kind));
                self.tree.post(&old, Posting::Spare(tenant.kind));
            }
            self.tree.post(&old, Posting::Release(tenant.kind));
        }
        self.relist(id);
        self.tree[leaf].spec.path.clone()
    }

    /// The application, which is in the default queue and has no user if it is new.
    pub(super) fn enrol(&mut self, id: ApplicationId) -> &mut Application {
        self.applications.entry(id).or_insert_with(|| Application {
            user: Arc::default(),
            payer: self.tree.payer(self.tree.find_or_default(""), &Arc::default()),
            priority: 0,
            account: Account::default(),
            seats: HashMap::default(),
            attempt: None,
            waiting: false,
        })
    }

    pub(super) fn forget_if_idle(&mut self, id: ApplicationId) {
        let application = &self.applications[&id];
        if application.attempt.is_none() && application.seats.is_empty() {
            self.applications.remove(&id);
        }
    }

    /// The attempt's application, unless the attempt has ended.
    pub(super) fn running(&self, attempt: AttemptId) -> Option<&Application> {
        let application = self.applications.get(&attempt.application)?;
        (application.attempt.as_ref()?.id == attempt).then_some(application)
    }

    pub(super) fn application_mut(&mut self, id: ApplicationId) -> &mut Application {
        self.applications.get_mut(&id).expect("an application outlives its asks and containers")
    }

    pub(super) fn attempt_mut(&mut self, id: ApplicationId) -> &mut Attempt {
        self.application_mut(id).attempt.as_mut().expect("an attempt outlives its asks")
    }

    pub(super) fn group_mut(&mut self, id: GroupId) -> &mut Group {
        self.groups.get_mut(&id).expect("nothing refers to a group that has gone")
    }

    /// The node and the size of the running master.
    pub(super) fn master_of(&self, application: &Application) -> Option<(NodeKey, Resources)> {
        let master = application.attempt.as_ref()?.id.master_container();
        let (node, serial) = application.seats.get(&master)?;
        Some((*node, self.nodes[*node].tenants[serial].kind.size()))
    }

    /// Works out where an ask would like to run. It holds out only for places that could serve it.
    fn locate(
        &self,
        ask: &Ask,
        shape: &Shape,
        master: Option<(NodeKey, Resources)>,
    ) -> Result<Waiting, Unschedulable> {
        let mut preferred: Places = ask.racks.iter().map(|rack| Place::rack(rack)).collect();
        for host in ask.hosts.iter().map(|host| Place::host(host)) {
            if !shape.avoid.contains(&host) {
                preferred.push(host);
            }
            if !shape.strict {
                preferred.extend(self.nodes.rack_of(host));
            }
        }
        preferred.sort_unstable();
        preferred.dedup();
        let could_serve = |&&place: &&Place| {
            self.nodes.members(place).any(|node| {
                ask.resources.fits_in(self.nodes.beside(node, master))
                    && !shape.avoid.contains(&self.nodes[node].host)
            })
        };
        let reach = match preferred.iter().find(could_serve) {
            _ if shape.strict && preferred.is_empty() => return Err(Unschedulable::Nowhere),
            _ if shape.strict => Reach::Rack,
            nearest => Reach::needed_for(*nearest.unwrap_or(&Place::Anywhere)),
        };
        Ok(Waiting::new(ask.id, preferred, reach))
    }

    fn ask_for_master(&mut self, attempt: AttemptId, kind: Kind, avoid: Vec<Place>, now: Duration) {
        let shape = Shape { priority: 0, kind, strict: false, avoid };
        let ask = Waiting::new(0, Places::new(), Reach::Anywhere);
        self.insert_ask(attempt.application, shape, ask, now);
    }

    fn insert_ask(
        &mut self,
        application: ApplicationId,
        shape: Shape,
        ask: Waiting,
        now: Duration,
    ) -> (GroupId, Turn) {
        let turn = self.serial.advance();
        let id = *self.attempt_mut(application).groups.entry(shape.clone()).or_insert(turn);
        let group =
            self.groups.entry(id).or_insert_with(|| Group::new(id, application, shape, now));
        group.insert(turn, ask);
        if group.listing.is_none() {
            self.relist(application);
        }
        (id, turn)
    }

    /// Takes an ask out, and with the last one its group.
    pub(super) fn remove_ask(&mut self, id: GroupId, turn: Turn) -> Waiting {
        let group = self.groups.get_mut(&id).expect("a waiting ask has a group");
        let ask = group.remove(turn, &mut self.vigil).expect("a waiting ask is in its group");
        let (application, left) = (group.application, group.count());
        if !group.shape.kind.master {
            self.attempt_mut(application).asks.remove(&ask.id);
        }
        self.withdraw_claims_over(id, left);
        if left == 0
            && let Some(group) = self.groups.remove(&id)
        {
            self.attempt_mut(application).groups.remove(&group.shape);
            if let Some((line, entry)) = &group.listing {
                self.tree.unlist(self.applications[&application].payer.leaf, line, entry);
            }
        }
        self.relist(application);
        ask
    }

    fn remove_group(&mut self, id: GroupId) {
        while let Some(turn) = self.groups.get(&id).and_then(Group::oldest) {
            self.remove_ask(id, turn);
        }
    }

    /// Puts each of the application's groups where it now belongs in its queue's lines, or in none.
    pub(super) fn relist(&mut self, id: ApplicationId) {
        let application = self.applications.get_mut(&id).expect("the caller has checked");
        let urgent = application.groups().next().map(|(shape, _)| shape.priority);
        if application.waiting != urgent.is_some() {
            application.waiting = urgent.is_some();
            self.tree.set_waiting(&application.payer, application.waiting);
        }
        let Payer { leaf, user } = &application.payer;
        let rank = application.rank(id, self.policy.order, View::Held);
        let mut outranked = Vec::new();
        for (shape, id) in application.groups() {
            let group = self.groups.get_mut(&id).expect("an attempt's groups exist");
            let (is_urgent, claiming) = (Some(shape.priority) == urgent, !group.claims.is_empty());
            if claiming && !is_urgent {
                outranked.push(id);
            }
            let listing = (is_urgent && group.is_hopeful())
                .then(|| (Line { kind: shape.kind, user: user.clone(), claiming }, (rank, id)));
            if listing != group.listing {
                if let Some((line, entry)) = std::mem::replace(&mut group.listing, listing) {
                    self.tree.unlist(*leaf, &line, &entry);
                }
                if let Some((line, entry)) = &group.listing {
                    self.tree.list(*leaf, line.clone(), *entry);
                }
            }
        }
        for group in outranked {
            self.withdraw_claims_over(group, 0);
        }
    }
}

fn sorted_hosts(names: &[String]) -> Vec<Place> {
    let hosts: BTreeSet<_> = names.iter().map(|name| Place::host(name)).collect();
    hosts.into_iter().collect()
}
