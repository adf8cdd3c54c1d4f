//! One Hadoop master's `allocate` calls: requests become a native master's messages, and events are
//! gathered into the next reply.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use howdah_rpc::RemoteError;
use howdah_yarn_wire::event::Event;
use howdah_yarn_wire::from_master::Message;
use howdah_yarn_wire::hadoop::tokens::{ContainerPass, NodePass, client_key};
use howdah_yarn_wire::hadoop::{
    self, AllocateRequestProto, AllocateResponseProto, ContainerProto, NmTokenProto,
    NodeReportProto, NodeStateProto, NodeUpdateTypeProto, exception,
};
use howdah_yarn_wire::{
    Completion, ContainerId, Grant, Invalid, Mandate, Node, NodeId, Progress, Registered, Resources,
};

use super::wishes::{Key, Row, Wishes, is_rack};

/// As long as the ResourceManager keeps a container that has not been started.
const CONTAINER_TOKEN_MS: u64 = 10 * 60 * 1000;
const MAX_BLACKLIST: usize = 4096;

pub struct Exchange {
    pass: NodePass,
    mandate: Mandate,
    token_key: Bytes,
    largest: Resources,
    queue: String,
    nodes: BTreeMap<NodeId, Node>,
    /// The nodes for which the master has been given a token.
    introduced: BTreeSet<NodeId>,
    wishes: Wishes,
    blacklist: BTreeSet<String>,
    progress: f32,
    /// Granted for asks that had been cancelled, and given back. The master never hears of them.
    surplus: BTreeSet<ContainerId>,
    wanted_back: BTreeSet<ContainerId>,
    news: News,
    last_reply: Option<AllocateResponseProto>,
    messages: Vec<Message>,
}

/// What the master has not been told yet.
#[derive(Default)]
struct News {
    grants: BTreeMap<ContainerId, (Key, Grant)>,
    completions: Vec<Completion>,
    nodes: Vec<NodeReportProto>,
    refusal: Option<String>,
}

/// What a reply says about the application as a whole.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub headroom: Resources,
    pub priority: i32,
    pub now_ms: u64,
}

impl Exchange {
    pub fn new(pass: NodePass, mandate: Mandate, token_key: Bytes, registered: Registered) -> Self {
        Self {
            pass,
            mandate,
            token_key,
            largest: registered.largest,
            queue: registered.queue,
            nodes: registered.nodes.into_iter().map(|node| (node.id.clone(), node)).collect(),
            introduced: BTreeSet::new(),
            wishes: Wishes::default(),
            blacklist: BTreeSet::new(),
            progress: 0.0,
            surplus: BTreeSet::new(),
            wanted_back: BTreeSet::new(),
            news: News::default(),
            last_reply: None,
            messages: Vec::new(),
        }
    }

    /// The answer to a registration, which may be repeated until the first `allocate`.
    pub fn welcome(&self) -> Result<hadoop::RegisterApplicationMasterResponseProto, RemoteError> {
        use hadoop::SchedulerResourceTypes::{Cpu, Memory};
        if self.last_reply.is_some() {
            // Hadoop's own clients recognise this failure by these words.
            let application = self.pass.attempt.application;
            let message = format!("Application Master is already registered : {application}");
            return Err(RemoteError::new(exception::INVALID_MASTER_REQUEST, message));
        }
        Ok(hadoop::RegisterApplicationMasterResponseProto {
            maximum_capability: Some(self.largest.into()),
            client_to_am_token_master_key: Some(client_key(&self.token_key, self.pass.attempt)),
            queue: Some(self.queue.clone()),
            scheduler_resource_types: vec![Memory.into(), Cpu.into()],
            resource_types: hadoop::resource_types(),
        })
    }

    /// Acts on a request, unless it repeats one whose reply was lost: that reply is then returned.
    pub fn request(
        &mut self,
        request: AllocateRequestProto,
    ) -> Result<Option<AllocateResponseProto>, RemoteError> {
        let (given, expected) = (request.response_id(), self.response_id());
        if following(given) == expected && self.last_reply.is_some() {
            return Ok(self.last_reply.clone());
        }
        if given != expected {
            let message = format!("the request's response id is {given}, and should be {expected}");
            return Err(RemoteError::new(exception::INVALID_MASTER_REQUEST, message));
        }
        self.obey(request).map(|()| None).map_err(invalid_resources)
    }

    fn response_id(&self) -> i32 {
        self.last_reply.as_ref().map_or(0, AllocateResponseProto::response_id)
    }

    /// Changes nothing if any part is invalid.
    fn obey(&mut self, request: AllocateRequestProto) -> Result<(), Invalid> {
        if !request.update_requests.is_empty() || !request.scheduling_requests.is_empty() {
            return Err(Invalid::new(
                "container updates and placement constraints are unsupported",
            ));
        }
        let fraction = request.progress();
        let blacklist = request.blacklist_request.unwrap_or_default();
        if self.blacklist.len() + blacklist.blacklist_additions.len() > MAX_BLACKLIST {
            return Err(Invalid::new(format!("a master may blacklist {MAX_BLACKLIST} places")));
        }
        let released = request.release.into_iter().map(|id| self.own_task(id));
        let released = released.collect::<Result<Vec<_>, _>>()?;
        let rows = request.ask.into_iter().map(|row| self.check_row(row.try_into()?));
        let rows = rows.collect::<Result<_, _>>()?;
        self.wishes.revise(rows)?;

        self.messages.extend(released.into_iter().map(Message::Stop));
        if blacklist != Default::default() {
            self.blacklist.extend(blacklist.blacklist_additions);
            for place in &blacklist.blacklist_removals {
                self.blacklist.remove(place);
            }
            self.avoid_blacklist();
        }
        if fraction.to_bits() != self.progress.to_bits() {
            self.progress = fraction;
            self.messages.push(Message::Progress(Progress { fraction, status: Bytes::new() }));
        }
        Ok(())
    }

    fn own_task(&self, id: hadoop::ContainerIdProto) -> Result<ContainerId, Invalid> {
        let (container, attempt) = (ContainerId::try_from(Some(id))?, self.pass.attempt);
        if container.attempt != attempt || container.is_master() {
            return Err(Invalid::new(format!("{container} is not a task of {attempt}")));
        }
        Ok(container)
    }

    fn check_row(&self, row: Row) -> Result<Row, Invalid> {
        let (size, largest) = (row.key.resources(), self.largest);
        if row.count > 0 && !size.fits_in(largest) {
            return Err(Invalid::new(format!("{size} exceeds the largest container, {largest}")));
        }
        Ok(row)
    }

    fn avoid_blacklist(&mut self) {
        let named = self.blacklist.iter().filter(|place| !is_rack(place));
        let racked = self.nodes.values().filter(|node| self.blacklist.contains(&node.rack));
        let hosts: BTreeSet<_> = named.chain(racked.map(|node| &node.id.host)).collect();
        self.wishes.avoid(hosts.into_iter().cloned().collect());
    }

    pub fn hear(&mut self, event: Event) {
        match event {
            Event::Granted(grant) => match self.wishes.granted(grant.ask) {
                Some(key) => drop(self.news.grants.insert(grant.container, (key, grant))),
                None => {
                    self.surplus.insert(grant.container);
                    self.messages.push(Message::Stop(grant.container));
                }
            },
            Event::Completed(completion) => {
                self.wanted_back.remove(&completion.container);
                if let Some((key, _)) = self.news.grants.remove(&completion.container) {
                    self.wishes.withdrawn(key);
                } else if !self.surplus.remove(&completion.container) {
                    self.news.completions.push(completion);
                }
            }
            Event::Refused(refusal) => {
                if self.wishes.refused(refusal.ask) {
                    self.news.refusal = Some(refusal.reason);
                }
            }
            Event::WantedBack(container) => {
                if !self.surplus.contains(&container) {
                    self.wanted_back.insert(container);
                }
            }
            Event::NodeAdded(node) => {
                let (id, is_blacklisted) = (node.id.clone(), self.blacklist.contains(&node.rack));
                self.nodes.insert(id.clone(), node);
                self.update(id, NodeStateProto::NsRunning, NodeUpdateTypeProto::NodeUsable);
                if is_blacklisted {
                    self.avoid_blacklist();
                }
            }
            Event::NodeLost(id) => {
                self.update(id.clone(), NodeStateProto::NsLost, NodeUpdateTypeProto::NodeUnusable);
                self.nodes.remove(&id);
            }
            Event::NodeDraining(id) => {
                let state = NodeStateProto::NsDecommissioning;
                self.update(id, state, NodeUpdateTypeProto::NodeDecommissioning);
            }
        }
    }

    fn update(&mut self, id: NodeId, state: NodeStateProto, change: NodeUpdateTypeProto) {
        // A node that did not outlive the last ResourceManager is known only by its id.
        let node = self.nodes.get(&id).cloned().unwrap_or(Node { id, ..Node::default() });
        let mut report = NodeReportProto::new(&node, state);
        report.set_node_update_type(change);
        self.news.nodes.push(report);
    }

    /// What the ResourceManager must be told as a result of the requests and events so far.
    pub fn take_messages(&mut self) -> Vec<Message> {
        self.wishes.reconcile(&mut self.messages);
        std::mem::take(&mut self.messages)
    }

    /// Whether a reply now would be empty, while one a moment later might bring a container.
    pub fn is_worth_holding(&self) -> bool {
        let News { grants, completions, nodes, refusal } = &self.news;
        let is_quiet = grants.is_empty() && completions.is_empty() && nodes.is_empty();
        self.wishes.is_waiting() && is_quiet && refusal.is_none()
    }

    /// After an error the news is kept, and the master calls again with the same response id.
    pub fn reply(&mut self, standing: Standing) -> Result<AllocateResponseProto, RemoteError> {
        if let Some(reason) = self.news.refusal.take() {
            return Err(invalid_resources(reason));
        }
        let news = std::mem::take(&mut self.news);
        let mut reply = AllocateResponseProto {
            response_id: Some(following(self.response_id())),
            completed_container_statuses: news.completions.into_iter().map(Into::into).collect(),
            limit: Some(standing.headroom.into()),
            updated_nodes: news.nodes,
            num_cluster_nodes: Some(hadoop::signed(self.nodes.len())),
            preempt: self.preemption(),
            application_priority: Some(standing.priority.into()),
            ..AllocateResponseProto::default()
        };
        for (key, grant) in news.grants.into_values() {
            self.wishes.told(key);
            let node = &grant.node.id;
            if self.introduced.insert(node.clone()) {
                let token = Some(self.pass.sign(&self.token_key, node));
                reply.nm_tokens.push(NmTokenProto { node_id: Some(node.clone().into()), token });
            }
            reply.allocated_containers.push(self.container(key, grant, standing.now_ms));
        }
        self.last_reply = Some(reply.clone());
        Ok(reply)
    }

    fn container(&self, key: Key, grant: Grant, now_ms: u64) -> ContainerProto {
        let pass = ContainerPass {
            container: grant.container,
            user: self.pass.user.clone(),
            resources: grant.resources,
            expires_ms: now_ms + CONTAINER_TOKEN_MS,
            mandate: self.mandate.clone(),
        };
        ContainerProto {
            id: Some(grant.container.into()),
            container_token: Some(pass.sign(&self.token_key, &grant.node.id)),
            node_http_address: Some(grant.node.http_address()),
            node_id: Some(grant.node.id.into()),
            resource: Some(grant.resources.into()),
            priority: Some(key.priority.into()),
            allocation_request_id: Some(key.request_id),
        }
    }

    fn preemption(&self) -> Option<hadoop::PreemptionMessageProto> {
        let named = |&id: &ContainerId| hadoop::PreemptionContainerProto { id: Some(id.into()) };
        let container: Vec<_> = self.wanted_back.iter().map(named).collect();
        (!container.is_empty()).then(|| hadoop::PreemptionMessageProto {
            strict_contract: Some(hadoop::StrictPreemptionContractProto { container }),
            // MapReduce's policies read both without a check for null.
            contract: Some(hadoop::PreemptionContractProto::default()),
        })
    }
}

/// Response ids wrap around to zero.
fn following(response_id: i32) -> i32 {
    response_id.wrapping_add(1) & i32::MAX
}

fn invalid_resources(reason: impl ToString) -> RemoteError {
    RemoteError::new(exception::INVALID_RESOURCES, reason.to_string())
}
