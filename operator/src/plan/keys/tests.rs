use serde_json::json;

use super::*;
use crate::build::{Site, secrets};
use crate::fixtures::{self, parse};

const LIFETIME: Duration = Duration::from_hours(80);
const HOUR: Duration = Duration::from_hours(1);

/// A cluster's Secrets, as passes leave them.
struct World {
    keyring: Option<Secret>,
    folders: BTreeMap<Role, Secret>,
    host: &'static str,
    lifetime: Duration,
    now: Timestamp,
}

impl World {
    fn new() -> Self {
        let (folders, now) = (BTreeMap::new(), "2030-01-01T00:00:00Z".parse().unwrap());
        let mut world = Self { keyring: None, folders, host: "lake", lifetime: LIFETIME, now };
        world.pass();
        world
    }

    fn pass(&mut self) -> Plan {
        self.pass_writing(usize::MAX)
    }

    /// The operator dies after writing so many folders.
    fn pass_writing(&mut self, count: usize) -> Plan {
        let plan = plan(&Seen {
            keyring: self.keyring.as_ref(),
            folders: self.folders.iter().map(|(role, secret)| (*role, secret)).collect(),
            hosts: Role::ALL.map(|role| (role, [self.host.to_owned()].into())).into(),
            lifetime: self.lifetime,
            now: self.now,
        })
        .unwrap();
        let cluster = fixtures::cluster(json!({}));
        let site = Site::new(&cluster, "image");
        self.keyring = Some(parse(secrets::keyring(&site, &plan.root)));
        for (role, folder) in plan.folders.iter().take(count) {
            self.folders.insert(*role, parse(secrets::key_folder(&site, *role, folder)));
        }
        plan
    }

    fn files(&self) -> Vec<Files> {
        self.folders.values().chain(&self.keyring).map(Secret::files).collect()
    }

    /// Whether a pass after `wait` changes any Secret.
    fn changes_after(&mut self, wait: Duration) -> bool {
        let before = self.files();
        self.now += wait;
        self.pass();
        self.files() != before
    }

    fn certificates(&self) -> Vec<Certificate> {
        let note =
            |it: &Secret| serde_json::from_str(it.annotation(annotation::CERTIFICATE).unwrap());
        self.folders.values().map(|secret| note(secret).unwrap()).collect()
    }

    /// For each folder, the issuers that it trusts.
    fn trusted(&self) -> Vec<BTreeSet<String>> {
        let issuers = |secret: &Secret| {
            let text = str::from_utf8(secret.file(Keys::TRUST).unwrap()).unwrap();
            text.split_inclusive(PEM_END).map(names::digest).collect()
        };
        self.folders.values().map(issuers).collect()
    }
}

#[test]
fn nothing_changes_until_half_a_lifetime_has_passed() {
    let mut world = World::new();
    assert!(!world.changes_after(LIFETIME / 2 - HOUR));
    assert!(world.changes_after(HOUR));
    assert!(world.certificates().iter().all(|it| it.issued == world.now));
    assert!(!world.changes_after(HOUR));
}

#[test]
fn a_new_host_or_lifetime_is_followed_at_once() {
    let mut world = World::new();
    world.host = "192.0.2.9";
    assert!(world.changes_after(Duration::ZERO));
    world.lifetime /= 2;
    assert!(world.changes_after(Duration::ZERO));
    assert!(!world.changes_after(Duration::ZERO));
}

#[test]
fn a_lost_or_damaged_folder_is_made_again_and_no_other() {
    for role in Role::ALL {
        let mut world = World::new();
        let names = Vec::from_iter(world.folders[&role].files().into_keys());
        for lost in names.iter().map(Some).chain([None]) {
            let before = world.files();
            let mut files = world.folders[&role].files();
            files.retain(|name, _| lost.is_some_and(|lost| name != lost));
            let data = files.into_iter().map(|(name, it)| (name, k8s_openapi::ByteString(it)));
            let metadata = &world.folders[&role].metadata;
            let damaged = parse(json!({"metadata": metadata, "data": BTreeMap::from_iter(data)}));
            world.folders.insert(role, damaged);
            world.pass();
            assert_eq!(Vec::from_iter(world.folders[&role].files().into_keys()), names);
            assert!(before.iter().zip(world.files()).filter(|(old, new)| *old != new).count() <= 1);
        }
    }
}

/// Daemons may be a few hours behind the Secrets, and the operator dies in the middle of most passes.
#[test]
fn through_a_change_of_authority_everyone_trusts_everyone() {
    const LAG: usize = 5;
    for age_hours in [0, 25, 39] {
        let mut world = World::new();
        world.now += HOUR * age_hours;
        let first = world.pass().trust;
        let mut history = vec![(world.trusted(), world.certificates())];
        world.keyring = None;
        for hour in 0..70 {
            world.pass_writing([1, 3, 5][hour % 3]);
            history.push((world.trusted(), world.certificates()));
            let recent = || history.iter().rev().take(LAG);
            for certificate in recent().flat_map(|(_, certificates)| certificates) {
                assert!(certificate.issued + certificate.lifetime() > world.now);
                let mut lists = recent().flat_map(|(trusted, _)| trusted);
                assert!(lists.all(|list| list.contains(&certificate.issuer)), "hour {hour}");
            }
            world.now += HOUR;
        }
        let last = world.pass().trust;
        assert_eq!(last.token_key, first.token_key);
        assert!(!last.authorities.contains(&first.authorities));
        assert!(world.trusted().iter().all(|list| list.len() == 1));
    }
}

#[test]
fn an_ageing_authority_is_replaced_in_the_same_way() {
    let mut world = World::new();
    world.now += Keyring::LIFETIME / 2 - HOUR;
    let old = world.pass().trust;
    world.now += HOUR;
    let new = world.pass().trust;
    assert_eq!(new.token_key, old.token_key);
    assert!(new.authorities.contains(&old.authorities) && new.authorities != old.authorities);
}

#[test]
fn without_the_token_key_nothing_old_is_trusted() {
    let mut world = World::new();
    let old = world.pass().trust;
    world.keyring = None;
    world.folders.remove(&Role::NameNode);
    let new = world.pass().trust;
    assert!(new.token_key != old.token_key && !new.authorities.contains(&old.authorities));
    assert!(world.certificates().iter().all(|it| it.issuer == names::digest(&new.authorities)));
}
