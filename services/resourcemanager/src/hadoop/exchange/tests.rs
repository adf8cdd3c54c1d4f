use howdah_yarn_wire::hadoop::{ResourceBlacklistRequestProto, ResourceRequestProto};
use howdah_yarn_wire::{ApplicationId, Ask, Refusal, exit_status};

use howdah_yarn_wire::AttemptId;

use super::*;

const KEY: &[u8] = b"key";
const SIZE: Resources = Resources::new(1024, 1);
const ATTEMPT: AttemptId =
    AttemptId { application: ApplicationId { cluster_timestamp: 1, sequence: 1 }, number: 1 };

fn node(host: &str) -> Node {
    let id = NodeId { host: host.into(), port: 8041 };
    Node { id, rack: format!("/rack-{host}"), ..Node::default() }
}

fn row(place: &str, count: i32) -> ResourceRequestProto {
    ResourceRequestProto {
        priority: Some(20.into()),
        resource_name: Some(place.into()),
        capability: Some(SIZE.into()),
        num_containers: Some(count),
        ..Default::default()
    }
}

fn strict(place: &str, count: i32) -> ResourceRequestProto {
    ResourceRequestProto { relax_locality: Some(false), ..row(place, count) }
}

/// A master on one side of an exchange, and a scheduler's view on the other.
struct Rig {
    exchange: Exchange,
    response_id: i32,
    asks: BTreeMap<u64, Ask>,
    asks_made: usize,
    stopped: Vec<ContainerId>,
    containers: u64,
}

impl Rig {
    fn new() -> Self {
        let registered = Registered {
            nodes: ["a", "b", "c"].map(node).into(),
            largest: Resources::new(4096, 4),
            ..Registered::default()
        };
        Self {
            exchange: Exchange::new(
                NodePass { attempt: ATTEMPT, user: "alice".into() },
                Mandate::default(),
                KEY.into(),
                registered,
            ),
            response_id: 0,
            asks: BTreeMap::new(),
            asks_made: 0,
            stopped: Vec::new(),
            containers: 1,
        }
    }

    fn call(
        &mut self,
        request: AllocateRequestProto,
    ) -> Result<AllocateResponseProto, RemoteError> {
        let request = AllocateRequestProto { response_id: Some(self.response_id), ..request };
        let reply = match self.exchange.request(request)? {
            Some(repeated) => repeated,
            None => self.exchange.reply(Standing::default())?,
        };
        self.response_id = reply.response_id();
        for message in self.exchange.take_messages() {
            match message {
                Message::Ask(ask) => {
                    assert_eq!(ask.validate(), Ok(()));
                    assert!(self.asks.insert(ask.id, ask).is_none());
                    self.asks_made += 1;
                }
                Message::Cancel(ask) => assert!(self.asks.remove(&ask).is_some()),
                Message::Stop(container) => self.stopped.push(container),
                _ => {}
            }
        }
        Ok(reply)
    }

    fn ask(&mut self, rows: impl Into<Vec<ResourceRequestProto>>) -> AllocateResponseProto {
        self.call(AllocateRequestProto { ask: rows.into(), ..Default::default() }).unwrap()
    }

    fn grant_ask(&mut self, ask: u64, host: &str) -> ContainerId {
        self.containers += 1;
        let container = ATTEMPT.container(self.containers);
        let grant = Grant { ask, container, node: node(host), resources: SIZE, locality: 0 };
        self.exchange.hear(Event::Granted(grant));
        container
    }

    /// Grants the oldest ask.
    fn grant(&mut self, host: &str) -> ContainerId {
        let (ask, _) = self.asks.pop_first().unwrap();
        self.grant_ask(ask, host)
    }

    fn complete(&mut self, container: ContainerId) {
        let completion =
            Completion { container, exit_status: exit_status::ABORTED, ..Default::default() };
        self.exchange.hear(Event::Completed(completion));
    }

    /// Each waiting ask's hosts and racks.
    fn places(&self) -> Vec<String> {
        let places = |ask: &Ask| [&ask.hosts[..], &ask.racks].concat().join(" ");
        self.asks.values().map(places).collect()
    }
}

#[test]
fn a_table_becomes_one_ask_for_each_container() {
    let mut rig = Rig::new();
    rig.ask([row("a", 2), row("b", 3), row("c", 1), row("/r", 1), row("*", 3)]);
    assert_eq!(rig.places(), ["b c /r", "a b", "a b"]);
    assert!(rig.asks.values().all(|ask| ask.resources == SIZE && !ask.strict));
}

#[test]
fn counts_are_absolute_and_waiting_asks_keep_their_turn() {
    let mut rig = Rig::new();
    for (count, asks) in [(2, vec![1, 2]), (2, vec![1, 2]), (3, vec![1, 2, 3]), (1, vec![1])] {
        rig.ask([row("*", count)]);
        assert_eq!(Vec::from_iter(rig.asks.keys().copied()), asks);
    }
    rig.ask([row("*", 0)]);
    assert!(rig.asks.is_empty() && !rig.exchange.is_worth_holding());
}

#[test]
fn priorities_keep_their_order_and_grants_name_their_request() {
    let mut rig = Rig::new();
    let with = |priority: i32, id| ResourceRequestProto {
        priority: Some(priority.into()),
        allocation_request_id: Some(id),
        ..row("*", 1)
    };
    rig.ask([with(5, 0), with(-1, 7), with(5, 1)]);
    let priorities: Vec<_> = rig.asks.values().map(|ask| ask.priority).collect();
    assert!(priorities[0] < priorities[1] && priorities[1] == priorities[2]);
    rig.grant("a");
    let container = rig.ask([]).allocated_containers.remove(0);
    assert_eq!((container.priority, container.allocation_request_id()), (Some((-1).into()), 7));
}

#[test]
fn a_grant_that_the_master_has_not_seen_counts_towards_its_total() {
    let mut rig = Rig::new();
    rig.ask([row("*", 2)]);
    rig.grant("a");
    assert_eq!(rig.ask([row("*", 3)]).allocated_containers.len(), 1);
    assert_eq!(rig.asks.len(), 2);
    rig.ask([]);
    assert_eq!(rig.asks.len(), 2);
}

#[test]
fn a_lost_reply_is_repeated_and_its_request_is_not_obeyed_again() {
    let mut rig = Rig::new();
    rig.ask([row("*", 1)]);
    rig.grant("a");
    let lost = rig.ask([row("*", 1)]);
    rig.response_id -= 1;
    assert_eq!(rig.ask([row("*", 1)]), lost);
    assert_eq!((lost.allocated_containers.len(), rig.asks.len()), (1, 0));
    assert!(rig.ask([]).allocated_containers.is_empty());
    rig.response_id = 0;
    assert_eq!(rig.call(Default::default()).unwrap_err().class, exception::INVALID_MASTER_REQUEST);
    assert_eq!(following(i32::MAX), 0);
}

#[test]
fn a_registration_may_be_repeated_only_before_the_first_allocate() {
    let mut rig = Rig::new();
    assert_eq!(rig.exchange.welcome().unwrap().maximum_capability.unwrap().memory(), 4096);
    rig.ask([]);
    assert_eq!(rig.exchange.welcome().unwrap_err().class, exception::INVALID_MASTER_REQUEST);
}

#[test]
fn containers_come_with_tokens_that_their_node_accepts() {
    let mut rig = Rig::new();
    rig.ask([row("*", 3)]);
    let container = rig.grant("a");
    let (first, a) = (rig.ask([]), node("a").id);
    let token = first.allocated_containers[0].container_token.as_ref().unwrap();
    let pass = ContainerPass::verify(KEY, token, &a, 0).unwrap();
    assert_eq!((pass.container, &*pass.user, pass.resources), (container, "alice", SIZE));
    let token = first.nm_tokens[0].token.as_ref().unwrap();
    assert_eq!(NodePass::read(&token.identifier, &a).unwrap().attempt, ATTEMPT);
    rig.grant("a");
    rig.grant("b");
    let introduced: Vec<_> = rig.ask([]).nm_tokens.into_iter().map(|token| token.node_id).collect();
    assert_eq!(introduced, [Some(node("b").id.into())]);
}

#[test]
fn a_grant_that_crossed_its_cancellation_goes_back_unseen() {
    let mut rig = Rig::new();
    rig.ask([row("*", 1)]);
    rig.ask([row("*", 0)]);
    let container = rig.grant_ask(1, "a");
    assert!(rig.ask([]).allocated_containers.is_empty());
    assert_eq!(rig.stopped, [container]);
    rig.complete(container);
    assert!(rig.ask([]).completed_container_statuses.is_empty());
}

#[test]
fn a_container_lost_before_the_master_saw_it_is_asked_for_again() {
    let mut rig = Rig::new();
    rig.ask([row("*", 1)]);
    let container = rig.grant("a");
    rig.complete(container);
    let reply = rig.ask([]);
    assert!(reply.allocated_containers.is_empty() && reply.completed_container_statuses.is_empty());
    assert_eq!(rig.asks.len(), 1);
}

#[test]
fn strict_asks_follow_the_table_exactly() {
    let mut rig = Rig::new();
    rig.ask([row("a", 1), row("b", 1), strict("/r", 2), strict("*", 2)]);
    assert_eq!(rig.places(), ["a", "b"]);
    assert!(rig.asks.values().all(|ask| ask.strict));
    rig.ask([row("a", 0), row("c", 1)]);
    assert_eq!(rig.places(), ["b", "c"]);
    rig.ask([row("*", 2)]);
    assert!(rig.asks.len() == 2 && rig.asks.values().all(|ask| !ask.strict));
}

#[test]
fn preferences_follow_the_table_at_a_cost_that_grows_with_the_job() {
    const MAPS: i32 = 3000;
    let mut rig = Rig::new();
    rig.ask([row("a", MAPS / 2), row("b", MAPS / 2), row("*", MAPS)]);
    // The master runs the maps of host b first, whichever ask a container came from.
    for left in (1..MAPS).rev() {
        rig.grant("b");
        rig.ask([]);
        rig.ask([row("a", left.min(MAPS / 2)), row("b", (left - MAPS / 2).max(0)), row("*", left)]);
    }
    assert_eq!(rig.places(), ["a"]);
    assert!(rig.asks_made < 5 * MAPS as usize, "{} asks", rig.asks_made);
}

#[test]
fn a_huge_wish_is_asked_for_a_part_at_a_time() {
    let mut rig = Rig::new();
    rig.ask([row("*", i32::MAX)]);
    assert_eq!(rig.asks.len(), 20_000);
    rig.grant("a");
    rig.ask([]);
    assert_eq!(rig.asks.len(), 20_000);
}

#[test]
fn the_blacklist_reaches_waiting_asks_and_covers_racks() {
    let mut rig = Rig::new();
    rig.ask([row("*", 1)]);
    let mut change = |additions: &[&str], removals: &[&str]| {
        let names = |names: &[&str]| names.iter().map(ToString::to_string).collect();
        let blacklist_request = Some(ResourceBlacklistRequestProto {
            blacklist_additions: names(additions),
            blacklist_removals: names(removals),
        });
        rig.call(AllocateRequestProto { blacklist_request, ..Default::default() }).unwrap();
        rig.asks.values().map(|ask| ask.avoid_hosts.join(" ")).collect::<Vec<_>>()
    };
    assert_eq!(change(&["a", "/rack-c"], &[]), ["a c"]);
    assert_eq!(change(&[], &["a"]), ["c"]);
}

#[test]
fn a_lost_node_is_reported_as_unusable() {
    let mut rig = Rig::new();
    rig.exchange.hear(Event::NodeLost(node("a").id));
    let reply = rig.ask([]);
    let [lost] = &reply.updated_nodes[..] else { panic!("{reply:?}") };
    assert_eq!((lost.node_state(), lost.rack_name()), (NodeStateProto::NsLost, "/rack-a"));
    assert_eq!(reply.num_cluster_nodes(), 2);
    assert!(rig.ask([]).updated_nodes.is_empty());
}

#[test]
fn a_preemption_is_announced_until_the_container_is_gone() {
    let mut rig = Rig::new();
    rig.ask([row("*", 1)]);
    let container = rig.grant("a");
    rig.exchange.hear(Event::WantedBack(container));
    for _ in 0..2 {
        let contract = rig.ask([]).preempt.unwrap().strict_contract.unwrap();
        assert_eq!(contract.container[0].id, Some(container.into()));
    }
    rig.complete(container);
    let reply = rig.ask([]);
    assert_eq!((reply.preempt, reply.completed_container_statuses.len()), (None, 1));
}

#[test]
fn a_refusal_fails_one_call_and_loses_no_news() {
    let mut rig = Rig::new();
    rig.ask([row("*", 2)]);
    assert!(rig.exchange.is_worth_holding());
    rig.grant("a");
    assert!(!rig.exchange.is_worth_holding());
    rig.exchange.hear(Event::Refused(Refusal { ask: 2, reason: "too large".into() }));
    assert_eq!(rig.call(Default::default()).unwrap_err().message, "too large");
    assert_eq!(rig.ask([]).allocated_containers.len(), 1);
}

#[test]
fn an_invalid_request_changes_nothing() {
    let changes: [fn(&mut AllocateRequestProto); 4] = [
        |request| request.ask[1].capability = Some(Resources::new(4097, 1).into()),
        |request| request.ask[1].node_label_expression = Some("gpu".into()),
        |request| request.release.push(ATTEMPT.master_container().into()),
        |request| request.scheduling_requests.push(Default::default()),
    ];
    let mut rig = Rig::new();
    for change in changes {
        let ask = vec![row("*", 1), row("a", 1)];
        let mut request = AllocateRequestProto { ask, ..Default::default() };
        change(&mut request);
        assert_eq!(rig.call(request).unwrap_err().class, exception::INVALID_RESOURCES);
        rig.ask([]);
        assert!(rig.asks.is_empty() && rig.stopped.is_empty());
    }
}
