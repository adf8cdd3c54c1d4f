//! The rules, against an empty store and a clock that the test moves.

use std::sync::Arc;

use howdah_admin_client::accounts::Roll;
use howdah_config::Configuration;
use howdah_hdfs_wire::exceptions::*;
use howdah_security::{Identifier, Principal, Refusal, Role, TokenId};

use super::authority::{identifier_of, judge};
use super::*;
use crate::namespace::tests::namespace;
use crate::namespace::{DeclaredUser, Edit, Purpose, TokenRecord};

const HOUR: u64 = 60 * 60 * 1000;
const OPERATOR: Asker = Asker::Daemon(Role::Operator);
const YARN: Asker = Asker::Daemon(Role::ResourceManager);

struct World {
    edit: Edit,
    roll: Roll,
    limits: Limits,
    has_room: bool,
}

fn order(owner: &str, hours: u64) -> Order {
    Order { owner: owner.into(), lifetime_ms: Some(hours * HOUR), ..Order::new(Purpose::User) }
}

fn derived(parent: &TokenRecord, purpose: Purpose) -> Order {
    Order { owner: parent.owner.clone(), parent: Some(TokenId(parent.id)), ..Order::new(purpose) }
}

fn refusal<T>(outcome: Result<T>) -> &'static str {
    outcome.err().expect("it is refused").class
}

impl World {
    fn new() -> Self {
        let conf = Configuration::from_iter([
            ("dfs.permissions.superusers", "boss"),
            ("hadoop.proxyuser.hive.users", "ada"),
        ]);
        let Settings { roll, limits, .. } = Settings::from_conf(&conf).unwrap();
        Self { edit: namespace(), roll, limits, has_room: true }
    }

    fn pass(&mut self, hours: u64) {
        self.edit.now_ms += hours * HOUR;
    }

    fn rules(&self, asker: Asker) -> Rules {
        let (roll, limits, has_room) = (Arc::new(self.roll.clone()), self.limits, self.has_room);
        Rules { asker, roll, limits, has_kerberos: false, has_room }
    }

    fn issue(&mut self, asker: Asker, order: Order) -> Result<TokenRecord> {
        let rules = self.rules(asker);
        self.edit.attempt(|edit| rules.issue(edit, order, rand::random))
    }

    fn grant(&mut self, owner: &str, hours: u64) -> TokenRecord {
        self.issue(OPERATOR, order(owner, hours)).unwrap()
    }

    /// Issues a token as the holder of `by`.
    fn mint(&mut self, by: &TokenRecord, order: Order) -> Result<TokenRecord> {
        self.issue(self.holder(by), order)
    }

    fn renew(&mut self, asker: Asker, token: &TokenRecord, hours: u64) -> Result<u64> {
        let rules = self.rules(asker);
        self.edit.attempt(|edit| rules.renew(edit, TokenId(token.id), Some(hours * HOUR)))
    }

    fn revoke(&mut self, asker: Asker, token: &TokenRecord) -> Result<u64> {
        let rules = self.rules(asker);
        self.edit.attempt(|edit| rules.revoke(edit, TokenId(token.id)))
    }

    fn judge(&self, claim: Identifier) -> Result<Principal, Refusal> {
        judge(self.edit.tree(), &self.roll, claim, self.edit.now_ms).map(|(principal, _)| principal)
    }

    fn holder(&self, token: &TokenRecord) -> Asker {
        Asker::User(self.judge(identifier_of(token.clone())).unwrap())
    }

    fn works<const N: usize>(&self, tokens: [&TokenRecord; N]) -> [bool; N] {
        tokens.map(|token| self.judge(identifier_of(token.clone())).is_ok())
    }

    /// Returns how many records are left.
    fn sweep(&mut self) -> usize {
        for id in spent_tokens(self.edit.tree(), self.edit.now_ms).unwrap() {
            self.edit.sweep_token(id).unwrap();
        }
        self.edit.tree().tokens_after(0).unwrap().count()
    }
}

#[test]
fn a_token_works_until_it_expires_and_only_with_its_own_identifier() {
    let mut world = World::new();
    let token = world.grant("ada", 2);
    let claim = identifier_of(token.clone());
    assert!(world.judge(Identifier { owner: "boss".into(), ..claim.clone() }).is_err());
    assert!(world.judge(Identifier { issued_ms: claim.issued_ms + 1, ..claim }).is_err());
    world.pass(1);
    world.renew(OPERATOR, &token, 24 * 365).unwrap();
    world.renew(OPERATOR, &token, 1).unwrap();
    world.pass(24 * 365 - 1);
    assert_eq!(world.works([&token]), [true]);
    world.pass(1);
    assert_eq!(world.works([&token]), [false]);
    assert_eq!(refusal(world.renew(OPERATOR, &token, 1)), INVALID_TOKEN);
    assert_eq!((world.sweep(), world.edit.tree().tokens_held("ada").unwrap()), (0, 0));
}

#[test]
fn a_short_token_cannot_be_made_into_a_long_one() {
    let mut world = World::new();
    let (short, long) = (world.grant("ada", 1), world.grant("ada", 100));
    let child = world.mint(&short, order("", 50)).unwrap();
    assert_eq!(child.expires_ms, short.expires_ms);
    for (by, token) in [(&short, &short), (&child, &short), (&short, &child), (&long, &child)] {
        assert_eq!(world.renew(world.holder(by), token, 50), Ok(short.expires_ms));
    }
    for purpose in [Purpose::Application, Purpose::Web] {
        assert_eq!(refusal(world.mint(&short, Order::new(purpose))), ACCESS_CONTROL);
    }
    assert_eq!(refusal(world.mint(&short, derived(&long, Purpose::User))), ACCESS_CONTROL);

    let lent = world.mint(&long, order("", 1)).unwrap();
    assert_eq!(world.renew(world.holder(&lent), &lent, 50), Ok(lent.expires_ms));
    assert_eq!(world.renew(world.holder(&long), &lent, 500), Ok(long.expires_ms));
}

#[test]
fn a_job_renews_what_ends_with_it_and_not_its_submitters_tokens() {
    let mut world = World::new();
    let (short, long) = (world.grant("ada", 1), world.grant("ada", 100));
    let lent = world.mint(&long, order("", 1)).unwrap();
    for submitter in [&short, &lent] {
        let job = world.issue(YARN, derived(submitter, Purpose::Application)).unwrap();
        let copy = world.mint(&job, order("", 2)).unwrap();
        for (by, token) in [(&job, &short), (&job, &lent), (&copy, &short), (&copy, &lent)] {
            assert_eq!(world.renew(world.holder(by), token, 50), Ok(token.expires_ms));
        }
        assert_eq!(world.renew(world.holder(&job), &copy, 50), Ok(job.expires_ms));
    }
}

#[test]
fn one_sweep_removes_a_whole_line_of_expired_tokens() {
    let mut world = World::new();
    let first = world.grant("ada", 1);
    (0..3).fold(first, |parent, _| world.mint(&parent, order("", 1)).unwrap());
    world.pass(1);
    assert_eq!(world.sweep(), 0);
}

#[test]
fn a_kerberos_caller_gets_hadoops_lifetimes() {
    let mut world = World::new();
    let ada = Asker::User(world.roll.principal("ada", None).unwrap());
    let token = world.issue(ada.clone(), Order::new(Purpose::Delegation)).unwrap();
    let now_ms = world.edit.now_ms;
    assert_eq!((token.expires_ms - now_ms, token.max_ms - now_ms), (24 * HOUR, 7 * 24 * HOUR));
    assert_eq!(world.renew(ada.clone(), &token, 1000), Ok(token.max_ms));
    let lasting = world.grant("ada", 1);
    assert_eq!(world.renew(ada.clone(), &lasting, 1000), Ok(token.max_ms));
    assert_eq!(world.issue(ada, order("", 1000)).unwrap().expires_ms, token.max_ms);
}

#[test]
fn only_an_administrators_own_token_makes_one_that_stands_alone() {
    let mut world = World::new();
    let boss = world.grant("boss", 1);
    let job = world.issue(YARN, derived(&boss, Purpose::Application)).unwrap();
    let (given, leaked) = (order("bob", 100), order("bob", 100));
    let (given, leaked) = (world.mint(&boss, given).unwrap(), world.mint(&job, leaked).unwrap());
    assert_eq!(world.revoke(OPERATOR, &boss), Ok(3));
    assert_eq!(world.works([&given, &job, &leaked]), [true, false, false]);
}

#[test]
fn users_handle_their_own_tokens_and_those_of_whom_they_may_impersonate() {
    let mut world = World::new();
    let [ada, bob, hive] = ["ada", "bob", "hive"].map(|name| world.grant(name, 5));
    assert_eq!(refusal(world.mint(&bob, order("ada", 1))), ACCESS_CONTROL);
    assert_eq!(refusal(world.mint(&hive, order("bob", 1))), ACCESS_CONTROL);
    assert_eq!(refusal(world.renew(world.holder(&bob), &ada, 1)), ACCESS_CONTROL);
    assert_eq!(refusal(world.revoke(world.holder(&bob), &ada)), ACCESS_CONTROL);
    assert_eq!(refusal(world.revoke(world.holder(&hive), &bob)), ACCESS_CONTROL);
    assert_eq!(refusal(world.revoke(YARN, &bob)), ACCESS_CONTROL);
    let entrusted = world.mint(&ada, Order { renewer: "bob".into(), ..order("", 1) }).unwrap();
    assert!(world.renew(world.holder(&bob), &entrusted, 2).unwrap() > entrusted.expires_ms);

    let acting = world.mint(&hive, order("ada", 1)).unwrap();
    let passed_on = world.mint(&acting, order("", 1)).unwrap();
    assert_eq!((&*passed_on.owner, &*passed_on.real_user), ("ada", "hive"));
    world.roll = Roll::default();
    assert_eq!(world.works([&acting, &passed_on, &ada]), [false, false, true]);
}

#[test]
fn a_daemon_issues_only_what_its_work_needs() {
    let mut world = World::new();
    let [ada, hive, boss] = ["ada", "hive", "boss"].map(|name| world.grant(name, 5));
    let acting = |proxy: &TokenRecord, owner: &str| Order {
        owner: owner.into(),
        real_user: proxy.owner.clone(),
        ..derived(proxy, Purpose::Web)
    };
    let worker = || Asker::Daemon(Role::DataNode);
    world.issue(worker(), acting(&hive, "ada")).unwrap();
    for (asker, order) in [
        (worker(), derived(&ada, Purpose::Web)),
        (worker(), Order { parent: None, ..acting(&hive, "ada") }),
        (worker(), Order { parent: Some(TokenId::SYSTEM), ..acting(&hive, "ada") }),
        (worker(), Order { parent: Some(TokenId(ada.id)), ..acting(&boss, "ada") }),
        (worker(), acting(&boss, &howdah_security::current_user())),
        (Asker::Daemon(Role::NodeManager), derived(&ada, Purpose::Application)),
        (YARN, order("ada", 1)),
        (YARN, Order { owner: "boss".into(), ..derived(&ada, Purpose::Application) }),
    ] {
        assert_eq!(refusal(world.issue(asker, order.clone())), ACCESS_CONTROL, "{order:?}");
    }
}

#[test]
fn an_application_outlives_its_submitters_expiry_but_not_its_revocation() {
    let mut world = World::new();
    let ada = world.grant("ada", 1);
    let launcher = world.issue(YARN, derived(&ada, Purpose::Application)).unwrap();
    let copy = world.mint(&launcher, order("", 5)).unwrap();
    let job = world.issue(YARN, derived(&copy, Purpose::Application)).unwrap();
    world.pass(2);
    assert_eq!(world.sweep(), 4);
    assert_eq!(refusal(world.issue(YARN, derived(&ada, Purpose::Application))), INVALID_TOKEN);
    world.renew(YARN, &job, 100).unwrap();
    assert_eq!(world.revoke(YARN, &launcher), Ok(2));
    world.pass(50);
    assert_eq!(world.works([&ada, &launcher, &copy, &job]), [false, false, false, true]);
    assert_eq!(world.revoke(OPERATOR, &ada), Ok(2));
    assert_eq!((world.works([&job]), world.sweep()), ([false], 0));
}

#[test]
fn a_user_who_is_no_longer_declared_loses_every_token() {
    let mut world = World::new();
    let declare = |world: &mut World, names: &[&str]| {
        let user = |name: &&str| DeclaredUser { name: name.to_string(), ..Default::default() };
        world.edit.declare_users(names.iter().map(user).collect()).unwrap()
    };
    assert!(declare(&mut world, &["hive", "bob", "ada"]));
    assert!(!declare(&mut world, &["ada", "bob", "hive"]));
    let [ada, bob, hive, guest] = ["ada", "bob", "hive", "guest"].map(|name| world.grant(name, 5));
    let acting = world.mint(&hive, order("ada", 1)).unwrap();
    assert!(declare(&mut world, &["ada"]));
    assert_eq!(
        world.works([&ada, &bob, &hive, &guest, &acting]),
        [true, false, false, true, false]
    );
}

#[test]
fn a_cap_or_a_full_disk_stops_a_user_and_not_an_administrator() {
    let mut world = World::new();
    world.limits.tokens_per_user = 2;
    let (hive, ada) = (world.grant("hive", 5), world.grant("ada", 5));
    let acting = world.mint(&hive, order("ada", 1)).unwrap();
    assert_eq!(refusal(world.mint(&hive, order("ada", 1))), NAMESPACE_QUOTA_EXCEEDED);
    world.mint(&ada, order("", 1)).unwrap();
    world.revoke(OPERATOR, &acting).unwrap();
    world.has_room = false;
    assert_eq!(refusal(world.mint(&hive, order("", 1))), SPACE_QUOTA_EXCEEDED);
    world.grant("ada", 1);
    world.has_room = true;
    world.mint(&hive, order("", 1)).unwrap();
}

#[test]
fn a_name_that_could_break_a_path_or_a_line_is_refused() {
    for name in ["", "..", "a/b", "a\nb", &"a".repeat(257)] {
        assert_eq!(refusal(World::new().issue(OPERATOR, order(name, 1))), ILLEGAL_ARGUMENT);
    }
}
