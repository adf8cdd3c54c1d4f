//! What a certificate says that its holder is.

use rustls::client::verify_server_name;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::server::ParsedCertificate;

/// Our own protocols check a peer's role and not its address, which changes as pods move. Each cluster
/// has its own authority, so a role in one means nothing in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    NameNode,
    DataNode,
    ResourceManager,
    NodeManager,
    /// The operator, or `howdah up`.
    Operator,
}

impl Role {
    pub const ALL: [Self; 5] =
        [Self::NameNode, Self::DataNode, Self::ResourceManager, Self::NodeManager, Self::Operator];
    pub(crate) const DOMAIN: &str = "role.howdah.internal";

    /// Also the subcommand that runs it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NameNode => "namenode",
            Self::DataNode => "datanode",
            Self::ResourceManager => "resourcemanager",
            Self::NodeManager => "nodemanager",
            Self::Operator => "operator",
        }
    }

    /// The name to expect of a server in this role.
    pub fn server_name(self) -> ServerName<'static> {
        self.dns_name().try_into().expect("a role's name is a DNS name")
    }

    /// The role in a chain that a handshake has verified.
    pub fn of(chain: &[CertificateDer]) -> Option<Self> {
        let leaf = ParsedCertificate::try_from(chain.first()?).ok()?;
        Self::ALL.into_iter().find(|role| verify_server_name(&leaf, &role.server_name()).is_ok())
    }

    pub(crate) fn dns_name(self) -> String {
        format!("{}.{}", self.as_str(), Self::DOMAIN)
    }
}
