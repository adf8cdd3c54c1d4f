//! Who is in which group, who is an administrator, and who may act as whom.

use std::collections::HashMap;

use howdah_config::{Configuration, Error, keys};
use howdah_security::{Principal, Refusal};

use super::User;

const GROUP_MAPPING: &str = "hadoop.user.group.static.mapping.overrides";
const PROXY_PREFIX: &str = "hadoop.proxyuser.";
const ANYONE: &str = "*";

/// The users that the settings or a declaration name. Any other has no groups and no special rights.
#[derive(Clone, Debug)]
pub struct Roll {
    supergroup: String,
    users: HashMap<String, User>,
}

impl Default for Roll {
    /// Knows only the user that this process runs as, who is an administrator.
    fn default() -> Self {
        let mut roll = Self { supergroup: "supergroup".into(), users: HashMap::new() };
        roll.entry(&howdah_security::current_user()).is_admin = true;
        roll
    }
}

impl Roll {
    pub fn from_conf(conf: &Configuration) -> Result<Self, Error> {
        let mut roll = Self::default();
        roll.supergroup = conf.trimmed("dfs.permissions.superusergroup").unwrap_or(roll.supergroup);
        for name in conf.list(keys::SUPERUSERS) {
            roll.entry(&name).is_admin = true;
        }
        let mapping = conf.get(GROUP_MAPPING).unwrap_or_default();
        for item in mapping.split(';').filter(|item| !item.trim().is_empty()) {
            let (user, groups) = item
                .split_once('=')
                .ok_or_else(|| Error::invalid(GROUP_MAPPING, item, "expected user=group,group"))?;
            let groups = groups.split(',').map(str::trim).filter(|group| !group.is_empty());
            roll.entry(user.trim()).groups = groups.map(String::from).collect();
        }
        for (key, value) in conf.iter() {
            match key.strip_prefix(PROXY_PREFIX).and_then(|rest| rest.rsplit_once('.')) {
                Some((proxy, "users")) => roll.entry(proxy).proxy_users = conf.list(key),
                Some((proxy, "groups")) => roll.entry(proxy).proxy_groups = conf.list(key),
                Some((_, "hosts")) if conf.list(key) != [ANYONE] => {
                    let reason = "limiting a proxy user by host is unsupported; give *";
                    return Err(Error::invalid(key, value, reason));
                }
                _ => {}
            }
        }
        Ok(roll)
    }

    /// Adds to what is known of each of these users.
    pub fn with(mut self, users: impl IntoIterator<Item = User>) -> Self {
        for user in users {
            let known = self.entry(&user.name);
            for group in user.groups {
                if !known.groups.contains(&group) {
                    known.groups.push(group);
                }
            }
            known.is_admin |= user.is_admin;
            known.proxy_users.extend(user.proxy_users);
            known.proxy_groups.extend(user.proxy_groups);
        }
        self
    }

    pub fn supergroup(&self) -> &str {
        &self.supergroup
    }

    /// `user` as it is now, if `real_user` may act as it.
    pub fn principal(&self, user: &str, real_user: Option<&str>) -> Result<Principal, Refusal> {
        let known = self.users.get(user);
        let real_user = real_user.filter(|real| !real.is_empty() && *real != user);
        let principal = Principal {
            user: user.into(),
            real_user: real_user.map(Into::into),
            groups: known.map(|known| known.groups.as_slice().into()).unwrap_or_default(),
            is_admin: known.is_some_and(|known| self.is_admin(known)),
            token: None,
        };
        match real_user {
            Some(real) if !self.may_act_as(real, &principal) => Err(Refusal::Forbidden(format!(
                "User: {real} is not allowed to impersonate {user}"
            ))),
            _ => Ok(principal),
        }
    }

    /// A wildcard or a group never reaches an administrator, or each proxy user would be one.
    fn may_act_as(&self, proxy: &str, target: &Principal) -> bool {
        let Some(proxy) = self.users.get(proxy) else { return false };
        let has = |list: &[String], name: &str| list.iter().any(|item| item == name);
        let is_covered = has(&proxy.proxy_users, ANYONE)
            || has(&proxy.proxy_groups, ANYONE)
            || target.groups.iter().any(|group| has(&proxy.proxy_groups, group));
        self.is_admin(proxy)
            || has(&proxy.proxy_users, &target.user)
            || (is_covered && !target.is_admin)
    }

    fn is_admin(&self, user: &User) -> bool {
        user.is_admin || user.groups.contains(&self.supergroup)
    }

    fn entry(&mut self, name: &str) -> &mut User {
        let blank = || User { name: name.into(), ..User::default() };
        self.users.entry(name.into()).or_insert_with(blank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn roll() -> Roll {
        let conf = Configuration::from_iter([
            (GROUP_MAPPING, "ada=staff; boss=staff,supergroup"),
            ("hadoop.proxyuser.hive.groups", "staff"),
            ("hadoop.proxyuser.hive.hosts", "*"),
            ("hadoop.proxyuser.knox.gate.users", "*"),
            ("hadoop.proxyuser.deputy.users", "boss"),
        ]);
        Roll::from_conf(&conf).unwrap()
    }

    #[test]
    fn a_proxy_reaches_whom_its_rules_cover_and_an_administrator_only_by_name() {
        let reach =
            |proxy| ["ada", "bob", "boss"].map(|user| roll().principal(user, Some(proxy)).is_ok());
        assert_eq!(reach("hive"), [true, false, false]);
        assert_eq!(reach("knox.gate"), [true, true, false]);
        assert_eq!(reach("deputy"), [false, false, true]);
        assert_eq!(reach("boss"), [true, true, true]);
        assert_eq!(reach("bob"), [false, true, false]);
    }

    #[test]
    fn a_declaration_adds_to_the_settings() {
        let groups = vec!["staff".into(), "ops".into()];
        let ada = User { name: "ada".into(), groups, is_admin: true, ..User::default() };
        assert!(!roll().principal("ada", None).unwrap().is_admin);
        let ada = roll().with([ada]).principal("ada", None).unwrap();
        assert_eq!((ada.groups.join(","), ada.is_admin), ("staff,ops".into(), true));
    }

    #[test]
    fn a_limit_by_host_is_refused_rather_than_ignored() {
        let conf = Configuration::from_iter([("hadoop.proxyuser.hive.hosts", "10.0.0.1")]);
        assert!(Roll::from_conf(&conf).unwrap_err().to_string().contains("unsupported"));
    }
}
