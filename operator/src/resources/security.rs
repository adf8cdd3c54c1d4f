//! Who may use a cluster, and how it keeps everyone else out.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pod::Verbatim;
use super::rule;

/// The user of every daemon, and so the HDFS superuser. Each cluster has it, declared or not.
pub const ADMINISTRATOR: &str = "howdah";
pub(super) const NAME: &str = "^[A-Za-z_][-A-Za-z0-9_.]{0,62}$";
const NAME_OR_ALL: &str = "^([*]|[A-Za-z_][-A-Za-z0-9_.]{0,62})$";

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [rule(
    "(self.authentication == 'kerberos') == has(self.kerberos)",
    "set kerberos when authentication is kerberos, and only then",
), rule(
    "self.authentication != 'simple' || !self.encryption",
    "encryption takes its keys from tokens: set authentication to token, or remove encryption",
), rule(
    "(self.authentication == 'simple') == (oldSelf.authentication == 'simple') && self.encryption == oldSelf.encryption",
    "daemons cannot change one by one to or from simple, or encryption: delete the cluster, which keeps its files, and apply the new spec",
)]))]
pub struct Security {
    /// token, kerberos, which takes tokens too, or simple, which believes any name that a caller gives.
    pub authentication: Authentication,
    /// The daemons' Kerberos identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kerberos: Option<Kerberos>,
    /// Encrypts Hadoop's RPC, data transfer and HTTP. Daemons use TLS among themselves in any case.
    pub encryption: bool,
    /// Each gets a Secret and a home folder. The administrator `howdah` needs no entry.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), extend(
        "x-kubernetes-list-type" = "map",
        "x-kubernetes-list-map-keys" = ["name"],
    ))]
    pub users: Vec<User>,
    /// How long a certificate or a user's token lasts without the operator, which renews it at half of that.
    #[schemars(range(min = 120, max = 31_536_000))]
    pub lifetime_seconds: i32,
    /// More host names and IP addresses for the HTTPS certificates, such as that of an Ingress.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 64),
        inner(length(max = 253), pattern(r"^([*][.])?[a-z0-9]([-a-z0-9.]*[a-z0-9])?$"))
    )]
    pub hosts: Vec<String>,
    /// Which pods may connect at all.
    pub network_policy: NetworkPolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Authentication {
    Token,
    Kerberos,
    Simple,
}

impl From<Authentication> for howdah_config::Authentication {
    fn from(mode: Authentication) -> Self {
        match mode {
            Authentication::Token => Self::Token,
            Authentication::Kerberos => Self::Kerberos,
            Authentication::Simple => Self::Simple,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kerberos {
    /// One for the whole cluster, such as howdah/lake@EXAMPLE.COM.
    #[schemars(length(max = 256), pattern("^[^/@ ]+/[^/@ ]+@[^/@ ]+$"))]
    pub principal: String,
    /// A Secret of yours with the key `keytab`, and `krb5.conf` if the daemons need one.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct User {
    /// As it appears in HDFS and YARN.
    #[schemars(pattern(NAME))]
    pub name: String,
    /// For permissions, ACLs and queues.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(pattern(NAME)))]
    pub groups: Vec<String>,
    /// Makes the user an HDFS superuser, who may also administer YARN and issue tokens.
    #[serde(default)]
    pub admin: bool,
    /// Whom the user may act as, as a gateway such as Hive does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<People>,
    /// Those whose pods may exchange their token for this user's, each as NAME or NAMESPACE/NAME.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(pattern("^([-a-z0-9]{1,63}/)?[-a-z0-9.]{1,160}$")))]
    pub service_accounts: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct People {
    /// These users. `*` is everyone.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(pattern(NAME_OR_ALL)))]
    pub users: Vec<String>,
    /// The members of these groups.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(pattern(NAME)))]
    pub groups: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NetworkPolicy {
    /// Whether the operator keeps NetworkPolicies for the cluster's pods.
    pub enabled: bool,
    /// Who may reach the ports for clients, as in a NetworkPolicy's `from`. By default it is every pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub clients: Option<Vec<Verbatim>>,
}

impl Default for NetworkPolicy {
    fn default() -> Self {
        Self { enabled: true, clients: None }
    }
}

impl Default for Security {
    fn default() -> Self {
        Self {
            authentication: Authentication::Token,
            kerberos: None,
            encryption: false,
            users: Vec::new(),
            lifetime_seconds: 90 * 24 * 3600,
            hosts: Vec::new(),
            network_policy: NetworkPolicy::default(),
        }
    }
}

impl Security {
    /// Whether there are keys and tokens.
    pub fn is_enforced(&self) -> bool {
        self.authentication != Authentication::Simple
    }

    pub fn lifetime(&self) -> Duration {
        Duration::from_secs(self.lifetime_seconds.unsigned_abs().into())
    }

    /// The declared users and the administrator, in order of name.
    pub fn everyone(&self) -> Vec<User> {
        let mut users = BTreeMap::from_iter(self.users.iter().map(|it| (&*it.name, it.clone())));
        let undeclared = User { name: ADMINISTRATOR.into(), ..User::default() };
        users.entry(ADMINISTRATOR).or_insert(undeclared).admin = true;
        users.into_values().collect()
    }
}

impl User {
    /// Each as `NAMESPACE/NAME`, for a cluster in `namespace`.
    pub fn service_accounts(&self, namespace: &str) -> impl Iterator<Item = String> {
        self.service_accounts.iter().map(move |account| match account.contains('/') {
            true => account.clone(),
            false => format!("{namespace}/{account}"),
        })
    }
}

impl People {
    /// As Hadoop writes a list of users and groups.
    pub fn acl(&self) -> String {
        match self.users.iter().any(|user| user == "*") {
            true => "*".into(),
            false => format!("{} {}", self.users.join(","), self.groups.join(",")),
        }
    }
}

/// A user whose account is ready.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UserStatus {
    pub name: String,
    /// The Secret that holds the user's token.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}
