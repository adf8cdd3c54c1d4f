//! What a master has asked for and been told, so that a new session can carry on from there.

use std::collections::BTreeMap;

use howdah_yarn_wire::from_master::Message;
use howdah_yarn_wire::{Ask, AttemptId, ContainerId, Finish, Node, NodeId, Progress, Register};

use crate::Event;

pub struct Ledger {
    attempt: AttemptId,
    secret: String,
    waiting: BTreeMap<u64, Ask>,
    /// Granted and not completed, each with its latest start or stop. Both are safe to repeat.
    held: BTreeMap<ContainerId, Option<Message>>,
    incarnations: BTreeMap<NodeId, u64>,
    progress: Option<Progress>,
    finish: Option<Finish>,
}

impl Ledger {
    pub fn new(attempt: AttemptId, secret: String) -> Self {
        Self {
            attempt,
            secret,
            waiting: BTreeMap::new(),
            held: BTreeMap::new(),
            incarnations: BTreeMap::new(),
            progress: None,
            finish: None,
        }
    }

    pub fn register(&self) -> Message {
        let held = self.held.keys().copied().collect();
        Message::Register(Register {
            attempt: self.attempt,
            held,
            address: None,
            secret: self.secret.clone(),
        })
    }

    pub fn note_request(&mut self, request: &Message) {
        match request {
            Message::Ask(ask) => drop(self.waiting.insert(ask.id, ask.clone())),
            Message::Cancel(ask) => drop(self.waiting.remove(ask)),
            Message::Start(start) => {
                if let Some(order) = self.held.get_mut(&start.container) {
                    order.get_or_insert_with(|| request.clone());
                }
            }
            Message::Stop(container) => {
                if let Some(order) = self.held.get_mut(container) {
                    *order = Some(request.clone());
                }
            }
            Message::Progress(progress) => self.progress = Some(progress.clone()),
            Message::Finish(finish) => self.finish = Some(finish.clone()),
            Message::Register(_) => {}
        }
    }

    /// False for an event about a container whose grant never arrived, or that has completed.
    pub fn note_event(&mut self, event: &Event) -> bool {
        match event {
            Event::Granted(grant) => {
                self.waiting.remove(&grant.ask);
                self.held.insert(grant.container, None);
            }
            Event::Refused(refusal) => drop(self.waiting.remove(&refusal.ask)),
            Event::Completed(ended) => return self.held.remove(&ended.container).is_some(),
            Event::WantedBack(container) => return self.held.contains_key(container),
            Event::NodeAdded(node) => {
                _ = self.incarnations.insert(node.id.clone(), node.incarnation)
            }
            Event::NodeLost(node) => _ = self.incarnations.remove(node),
            Event::NodeDraining(_) => {}
        }
        true
    }

    /// The events that lead from the nodes known so far to `nodes`.
    pub fn compare_nodes(&mut self, nodes: &[Node]) -> Vec<Event> {
        let now = nodes.iter().map(|node| (node.id.clone(), node.incarnation)).collect();
        let before = std::mem::replace(&mut self.incarnations, now);
        let lost = before.iter().filter(|&(id, was)| self.incarnations.get(id) != Some(was));
        let added = nodes.iter().filter(|node| before.get(&node.id) != Some(&node.incarnation));
        let lost = lost.map(|(id, _)| Event::NodeLost(id.clone()));
        lost.chain(added.cloned().map(Event::NodeAdded)).collect()
    }

    /// What a ResourceManager that has heard nothing yet must be told.
    pub fn standing_requests(&self) -> Vec<Message> {
        if let Some(finish) = &self.finish {
            return vec![Message::Finish(finish.clone())];
        }
        let orders = self.held.values().flatten().cloned();
        let asks = self.waiting.values().cloned().map(Message::Ask);
        orders.chain(asks).chain(self.progress.clone().map(Message::Progress)).collect()
    }
}

#[cfg(test)]
mod tests {
    use howdah_yarn_wire::{Completion, Grant, Start};

    use super::*;

    fn ask(id: u64) -> Message {
        Message::Ask(Ask { id, ..Ask::default() })
    }

    fn container(ask: u64) -> ContainerId {
        AttemptId::default().container(ask + 1)
    }

    fn start(ask: u64) -> Message {
        Message::Start(Start { container: container(ask), ..Start::default() })
    }

    fn completed(ask: u64) -> Event {
        Event::Completed(Completion { container: container(ask), ..Completion::default() })
    }

    #[test]
    fn only_what_is_still_open_is_repeated() {
        let mut ledger = Ledger::new(AttemptId::default(), String::new());
        for id in 1..=5 {
            ledger.note_request(&ask(id));
        }
        for ask in 1..=3 {
            let grant = Grant { ask, container: container(ask), ..Grant::default() };
            assert!(ledger.note_event(&Event::Granted(grant)));
            ledger.note_request(&start(ask));
        }
        assert!(ledger.note_event(&completed(1)));
        assert!(!ledger.note_event(&completed(1)) && !ledger.note_event(&completed(5)));
        ledger.note_request(&Message::Stop(container(3)));
        ledger.note_request(&Message::Cancel(4));
        let Message::Register(register) = ledger.register() else { panic!() };
        assert_eq!(register.held, [container(2), container(3)]);
        assert_eq!(ledger.standing_requests(), [start(2), Message::Stop(container(3)), ask(5)]);

        ledger.note_request(&Message::Finish(Finish::default()));
        assert_eq!(ledger.standing_requests(), [Message::Finish(Finish::default())]);
    }

    #[test]
    fn a_node_that_restarted_unseen_is_lost_and_then_added() {
        let node = |host: &str, incarnation| Node {
            id: NodeId { host: host.into(), port: 1 },
            incarnation,
            ..Node::default()
        };
        let mut ledger = Ledger::new(AttemptId::default(), String::new());
        ledger.compare_nodes(&[node("gone", 1), node("restarted", 1), node("steady", 1)]);
        assert_eq!(
            ledger.compare_nodes(&[node("new", 1), node("restarted", 2), node("steady", 1)]),
            [
                Event::NodeLost(node("gone", 1).id),
                Event::NodeLost(node("restarted", 1).id),
                Event::NodeAdded(node("new", 1)),
                Event::NodeAdded(node("restarted", 2)),
            ]
        );
    }
}
