//! Which containers run here and how the others ended, and what the ResourceManager has to hear of it.
//!
//! A change and its message happen under one lock, so a hello and the messages after it miss nothing.

use std::collections::{HashMap, VecDeque};

use howdah_yarn_wire::from_node::Message;
use howdah_yarn_wire::{
    ApplicationId, Completion, ContainerId, FromNode, Health, Hello, Node, Resources, Running, Stop,
};
use prost::Message as _;
use tokio::sync::{mpsc, oneshot};

/// Far more than end on one node while a master may still start a container that it was granted.
const MAX_ENDED: usize = 100_000;
/// Keeps a hello well under gRPC's limit on a message.
const MAX_RECENT_BYTES: usize = 2 << 20;
const OUTGOING_MESSAGES: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum ContainerState {
    Running(Resources),
    Completed(Completion),
}

struct Live {
    resources: Resources,
    /// `None` once it has been told to stop.
    stop: Option<oneshot::Sender<Stop>>,
}

#[derive(Default)]
pub struct Ledger {
    running: HashMap<ContainerId, Live>,
    exit_statuses: HashMap<ContainerId, i32>,
    /// The keys of `exit_statuses`, oldest first.
    ended: VecDeque<ContainerId>,
    /// The latest completions, whole, of applications that have not been cleaned up.
    recent: VecDeque<Completion>,
    recent_bytes: usize,
    trouble: String,
    session: Option<mpsc::Sender<FromNode>>,
}

impl Ledger {
    /// Begins a session. What it gives starts with a hello.
    pub fn open_session(
        &mut self,
        node: Node,
        applications: Vec<ApplicationId>,
    ) -> mpsc::Receiver<FromNode> {
        let (session, messages) = mpsc::channel(OUTGOING_MESSAGES);
        self.session = Some(session);
        let running = self.running.iter();
        let running =
            running.map(|(&container, live)| Running { container, resources: live.resources });
        self.send(Message::Hello(Hello {
            node,
            health: Health { trouble: self.trouble.clone() },
            running: running.collect(),
            completed: self.recent.iter().cloned().collect(),
            applications,
        }));
        messages
    }

    pub fn close_session(&mut self) {
        self.session = None;
    }

    /// Whether there is a session to take it. One that has fallen behind is closed, not left with a gap.
    pub fn send(&mut self, message: Message) -> bool {
        let message = FromNode { message: Some(message) };
        self.session.take_if(|session| session.try_send(message).is_err());
        self.session.is_some()
    }

    /// Records a new container, and gives what will tell it to stop. No id runs twice.
    pub fn begin(
        &mut self,
        container: ContainerId,
        resources: Resources,
    ) -> Result<oneshot::Receiver<Stop>, String> {
        if self.is_running(container) || self.exit_statuses.contains_key(&container) {
            return Err(format!("{container} has already been started or stopped on this node"));
        }
        let (stop, stopped) = oneshot::channel();
        self.running.insert(container, Live { resources, stop: Some(stop) });
        Ok(stopped)
    }

    /// One that has not been started never will be.
    pub fn stop(&mut self, stop: Stop) {
        match self.running.get_mut(&stop.container).map(|live| live.stop.take()) {
            // A container that has just ended reports its own status.
            Some(Some(sender)) => _ = sender.send(stop),
            Some(None) => {}
            None if self.exit_statuses.contains_key(&stop.container) => {}
            None => {
                let Stop { container, exit_status, reason } = stop;
                self.end(Completion { container, exit_status, diagnostics: reason });
            }
        }
    }

    pub fn end(&mut self, completion: Completion) {
        self.running.remove(&completion.container);
        self.exit_statuses.insert(completion.container, completion.exit_status);
        self.ended.push_back(completion.container);
        if self.ended.len() > MAX_ENDED
            && let Some(oldest) = self.ended.pop_front()
        {
            self.exit_statuses.remove(&oldest);
        }
        self.recent_bytes += completion.encoded_len();
        self.recent.push_back(completion.clone());
        while self.recent_bytes > MAX_RECENT_BYTES
            && let Some(oldest) = self.recent.pop_front()
        {
            self.recent_bytes -= oldest.encoded_len();
        }
        self.send(Message::Completed(completion));
    }

    pub fn forget(&mut self, application: ApplicationId) {
        self.recent.retain(|completion| completion.container.application() != application);
        self.recent_bytes = self.recent.iter().map(Completion::encoded_len).sum();
    }

    pub fn status(&self, container: ContainerId) -> Option<ContainerState> {
        if let Some(live) = self.running.get(&container) {
            return Some(ContainerState::Running(live.resources));
        }
        let &exit_status = self.exit_statuses.get(&container)?;
        let recent = self.recent.iter().rfind(|completion| completion.container == container);
        let diagnostics = recent.map(|found| found.diagnostics.clone()).unwrap_or_default();
        Some(ContainerState::Completed(Completion { container, exit_status, diagnostics }))
    }

    pub fn is_running(&self, container: ContainerId) -> bool {
        self.running.contains_key(&container)
    }

    pub fn running(&self) -> impl Iterator<Item = ContainerId> {
        self.running.keys().copied()
    }

    /// Whether that is news.
    pub fn set_trouble(&mut self, trouble: &str) -> bool {
        let is_news = self.trouble != trouble;
        if is_news {
            trouble.clone_into(&mut self.trouble);
            self.send(Message::Health(Health { trouble: trouble.into() }));
        }
        is_news
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APPLICATION: ApplicationId = ApplicationId { cluster_timestamp: 17, sequence: 1 };
    const SMALL: Resources = Resources::new(64, 1);

    fn id(sequence: u64) -> ContainerId {
        APPLICATION.attempt(1).container(sequence)
    }

    fn stop(sequence: u64) -> Stop {
        Stop { container: id(sequence), exit_status: -105, reason: "enough".into() }
    }

    fn completion(sequence: u64, diagnostics: &str) -> Completion {
        Completion { container: id(sequence), exit_status: 1, diagnostics: diagnostics.into() }
    }

    fn hello(ledger: &mut Ledger) -> Hello {
        let first = ledger.open_session(Node::default(), Vec::new()).try_recv().unwrap();
        let Some(Message::Hello(hello)) = first.message else { panic!("{first:?}") };
        hello
    }

    #[test]
    fn a_hello_tells_what_happened_between_sessions() {
        let mut ledger = Ledger::default();
        let _stops = [1, 2].map(|sequence| ledger.begin(id(sequence), SMALL).unwrap());
        ledger.end(completion(2, "broke"));
        ledger.set_trouble("full");
        let told = hello(&mut ledger);
        assert_eq!(told.running, [Running { container: id(1), resources: SMALL }]);
        assert_eq!((told.completed, &*told.health.trouble), (vec![completion(2, "broke")], "full"));
        ledger.forget(APPLICATION);
        assert_eq!(hello(&mut ledger).completed, []);
    }

    #[test]
    fn no_id_runs_twice_or_after_its_stop() {
        let mut ledger = Ledger::default();
        let mut stopped = ledger.begin(id(1), SMALL).unwrap();
        assert!(ledger.begin(id(1), SMALL).is_err());
        ledger.stop(stop(1));
        assert_eq!(stopped.try_recv(), Ok(stop(1)));
        assert_eq!(ledger.status(id(1)), Some(ContainerState::Running(SMALL)));
        ledger.end(completion(1, ""));
        ledger.stop(stop(2));
        ledger.forget(APPLICATION);
        assert!([1, 2].iter().all(|&sequence| ledger.begin(id(sequence), SMALL).is_err()));
        assert_eq!(ledger.status(id(1)), Some(ContainerState::Completed(completion(1, ""))));
        assert_eq!(ledger.status(id(3)), None);
    }

    #[test]
    fn a_flood_of_completions_closes_an_unread_session_and_still_fits_a_hello() {
        let mut ledger = Ledger::default();
        let _unread = ledger.open_session(Node::default(), Vec::new());
        let (count, words) = (OUTGOING_MESSAGES as u64, "x".repeat(4096));
        (1..=count).for_each(|sequence| ledger.end(completion(sequence, &words)));
        assert!(ledger.session.is_none());
        let told = hello(&mut ledger);
        assert!(told.encoded_len() < 4 << 20);
        assert_eq!(told.completed.last(), Some(&completion(count, &words)));
    }
}
