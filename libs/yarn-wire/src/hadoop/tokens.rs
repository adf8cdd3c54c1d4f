//! The tokens that a ResourceManager signs. Hadoop's masters need them even on an open cluster.
//!
//! A token is an identifier, which says what its holder may do, and a password, which is the HMAC of
//! its kind and identifier under the cluster's key. So checking one takes no state but that key,
//! and it outlives the ResourceManager that made it.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use howdah_security::TokenFile;
use prost::Message;
use sha1::Sha1;

use super::{
    AmrmTokenIdentifierProto, ClientToAmTokenIdentifierProto, ContainerTokenIdentifierProto,
    NmTokenIdentifierProto, TokenProto,
};
use crate::{AttemptId, ContainerId, Invalid, Launch, Mandate, NodeId, Resources, environment};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Names an attempt to the ResourceManager.
    Master,
    /// Names an attempt to one node.
    Node,
    /// Lets one container be started.
    Container,
    /// Names a user to a master.
    Client,
    /// Names a user to the ResourceManager, under `simple`.
    Delegation,
}

impl Kind {
    /// Clients pick the token for a connection by this name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Master => "YARN_AM_RM_TOKEN",
            Self::Node => "NMToken",
            Self::Container => "ContainerToken",
            Self::Client => "YARN_CLIENT_TOKEN",
            Self::Delegation => "RM_DELEGATION_TOKEN",
        }
    }

    pub fn password(self, key: &[u8], identifier: &[u8]) -> Bytes {
        Bytes::copy_from_slice(&self.mac(key, identifier).finalize().into_bytes())
    }

    pub fn sign(self, key: &[u8], identifier: &impl Message, service: String) -> TokenProto {
        self.sign_encoded(key, identifier.encode_to_vec().into(), service)
    }

    fn sign_encoded(self, key: &[u8], identifier: Bytes, service: String) -> TokenProto {
        let password = self.password(key, &identifier);
        TokenProto { identifier, password, kind: self.name().into(), service }
    }

    /// The identifier of a token that was sent whole, as opposed to proved through SASL.
    pub fn verify<M: Message + Default>(
        self,
        key: &[u8],
        token: &TokenProto,
    ) -> Result<M, Invalid> {
        if self.mac(key, &token.identifier).verify_slice(&token.password).is_err() {
            return Err(Invalid::new(format!("this cluster did not issue the {}", self.name())));
        }
        M::decode(&*token.identifier).map_err(|_| self.mismatch())
    }

    /// Protobuf skips unknown fields, so another kind's identifier could otherwise pass for this one.
    fn parse<M: Message + Default>(self, identifier: &[u8]) -> Result<M, Invalid> {
        let parsed = M::decode(identifier).ok().filter(|found| found.encode_to_vec() == identifier);
        parsed.ok_or_else(|| self.mismatch())
    }

    fn mismatch(self) -> Invalid {
        Invalid::new(format!("the token is no {}", self.name()))
    }

    fn mac(self, key: &[u8], identifier: &[u8]) -> Hmac<Sha1> {
        hmac(key).chain_update(self.name()).chain_update([0]).chain_update(identifier)
    }
}

fn hmac(key: &[u8]) -> Hmac<Sha1> {
    Hmac::new_from_slice(key).expect("HMAC takes a key of any length")
}

/// With this a Java master checks its own clients, which it does only under Kerberos.
pub fn client_key(key: &[u8], attempt: AttemptId) -> Bytes {
    Kind::Client.password(key, attempt.to_string().as_bytes())
}

/// It is the master that checks this token, so it is signed as Hadoop does.
pub fn client_token(key: &[u8], attempt: AttemptId, user: &str) -> TokenProto {
    let identifier = ClientToAmTokenIdentifierProto {
        app_attempt_id: Some(attempt.into()),
        client_name: Some(user.into()),
    };
    let identifier = Bytes::from(identifier.encode_to_vec());
    let mac = hmac(&client_key(key, attempt)).chain_update(&identifier);
    let password = Bytes::copy_from_slice(&mac.finalize().into_bytes());
    TokenProto { identifier, password, kind: Kind::Client.name().into(), service: String::new() }
}

pub fn master_token(key: &[u8], attempt: AttemptId) -> TokenProto {
    let identifier = AmrmTokenIdentifierProto { app_attempt_id: Some(attempt.into()) };
    Kind::Master.sign(key, &identifier, String::new())
}

/// The attempt that a master token's identifier names.
pub fn master_attempt(identifier: &[u8]) -> Result<AttemptId, Invalid> {
    Kind::Master.parse::<AmrmTokenIdentifierProto>(identifier)?.app_attempt_id.try_into()
}

/// Gives a master what proves its attempt: a token to one of Hadoop's, and that token's password to
/// a native one.
pub fn add_master_token(
    launch: &mut Launch,
    key: impl AsRef<[u8]>,
    attempt: AttemptId,
) -> Result<(), Invalid> {
    let token = master_token(key.as_ref(), attempt);
    let Some(hadoop) = &mut launch.hadoop else {
        let secret = URL_SAFE_NO_PAD.encode(token.password);
        launch.environment.insert(environment::MASTER_SECRET.into(), secret);
        return Ok(());
    };
    let mut credentials = TokenFile::decode(&hadoop.credentials)?;
    // A job that another job's master submitted has inherited that master's token.
    credentials.tokens.retain(|_, token| token.kind != Kind::Master.name());
    credentials.tokens.insert(Kind::Master.name().into(), token);
    hadoop.credentials = credentials.encode();
    Ok(())
}

/// Whether [`add_master_token`] gave `secret` to the native master of this attempt.
pub fn is_master_secret(key: &[u8], attempt: AttemptId, secret: &str) -> bool {
    let mac = Kind::Master.mac(key, &master_token(key, attempt).identifier);
    URL_SAFE_NO_PAD.decode(secret).is_ok_and(|password| mac.verify_slice(&password).is_ok())
}

/// What a node token says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodePass {
    pub attempt: AttemptId,
    pub user: String,
}

impl NodePass {
    pub fn sign(&self, key: &[u8], node: &NodeId) -> TokenProto {
        let identifier = NmTokenIdentifierProto {
            app_attempt_id: Some(self.attempt.into()),
            node_id: Some(node.clone().into()),
            app_submitter: Some(self.user.clone()),
        };
        Kind::Node.sign(key, &identifier, node.to_string())
    }

    /// Reads an identifier that was shown to `node`. Its password is for SASL to check.
    pub fn read(identifier: &[u8], node: &NodeId) -> Result<Self, Invalid> {
        let identifier: NmTokenIdentifierProto = Kind::Node.parse(identifier)?;
        if identifier.node_id != Some(node.clone().into()) {
            return Err(Invalid::new(format!("the token is for another node than {node}")));
        }
        Ok(Self {
            attempt: identifier.app_attempt_id.try_into()?,
            user: identifier.app_submitter.unwrap_or_default(),
        })
    }
}

/// What a container token says.
#[derive(Clone, Debug, PartialEq)]
pub struct ContainerPass {
    pub container: ContainerId,
    pub user: String,
    pub resources: Resources,
    /// The container must be started before this time.
    pub expires_ms: u64,
    /// It travels through the master, which has the application's token anyway.
    pub mandate: Mandate,
}

/// Our own field after Hadoop's in a container token. Java skips it, and passes it on untouched.
#[derive(Message)]
struct Rider {
    #[prost(message, required, tag = "1000")]
    mandate: Mandate,
}

impl ContainerPass {
    pub fn sign(&self, key: &[u8], node: &NodeId) -> TokenProto {
        let identifier = ContainerTokenIdentifierProto {
            container_id: Some(self.container.into()),
            nm_host_addr: Some(node.to_string()),
            app_submitter: Some(self.user.clone()),
            resource: Some(self.resources.into()),
            expiry_time_stamp: Some(self.expires_ms.cast_signed()),
        };
        let rider = Rider { mandate: self.mandate.clone() };
        let both = [identifier.encode_to_vec(), rider.encode_to_vec()].concat();
        Kind::Container.sign_encoded(key, both.into(), node.to_string())
    }

    /// Reads a token, if it is good on `node` at that time.
    pub fn verify(
        key: &[u8],
        token: &TokenProto,
        node: &NodeId,
        now_ms: u64,
    ) -> Result<Self, Invalid> {
        let identifier: ContainerTokenIdentifierProto = Kind::Container.verify(key, token)?;
        let container: ContainerId = identifier.container_id.try_into()?;
        let (granted_on, expires_ms) =
            (identifier.nm_host_addr(), identifier.expiry_time_stamp().cast_unsigned());
        if granted_on != node.to_string() {
            return Err(Invalid::new(format!("{container} belongs on {granted_on}, not {node}")));
        }
        if now_ms >= expires_ms {
            return Err(Invalid::new(format!(
                "the token for {container} expired {} s ago by the clock of {node}",
                (now_ms - expires_ms) / 1000
            )));
        }
        let Rider { mandate } = Kind::Container.verify(key, token)?;
        Ok(Self {
            container,
            mandate,
            user: identifier.app_submitter.unwrap_or_default(),
            resources: identifier.resource.unwrap_or_default().try_into()?,
            expires_ms,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Acl, ApplicationId, HadoopLaunch};

    const KEY: &[u8] = b"the cluster's key";

    fn attempt(number: u32) -> AttemptId {
        ApplicationId { cluster_timestamp: 17, sequence: 3 }.attempt(number)
    }

    fn node(port: u32) -> NodeId {
        NodeId { host: "worker".into(), port }
    }

    #[test]
    fn a_launch_holds_only_its_own_master_token() {
        let mut credentials = TokenFile::default();
        credentials.tokens.insert("inherited".into(), master_token(KEY, attempt(1)));
        credentials.secrets.insert("kept".into(), "secret".into());
        let hadoop = HadoopLaunch { credentials: credentials.encode(), shuffle_key: None };
        let mut launch = Launch { hadoop: Some(hadoop), ..Launch::default() };
        add_master_token(&mut launch, KEY, attempt(2)).unwrap();
        let added = TokenFile::decode(&launch.hadoop.unwrap().credentials).unwrap();
        let attempts = added.tokens.values().map(|token| master_attempt(&token.identifier));
        assert_eq!(attempts.collect::<Vec<_>>(), [Ok(attempt(2))]);
        assert_eq!(added.secrets, credentials.secrets);
    }

    #[test]
    fn a_native_masters_secret_is_for_one_attempt() {
        let mut launch = Launch::default();
        add_master_token(&mut launch, KEY, attempt(1)).unwrap();
        let secret = &launch.environment[environment::MASTER_SECRET];
        assert!(is_master_secret(KEY, attempt(1), secret));
        assert!(!is_master_secret(KEY, attempt(2), secret));
        assert!(!is_master_secret(b"another key", attempt(1), secret));
        assert!(!is_master_secret(KEY, attempt(1), ""));
    }

    #[test]
    fn a_node_token_is_for_one_node() {
        let pass = NodePass { attempt: attempt(1), user: "alice".into() };
        let token = pass.sign(KEY, &node(1));
        assert_eq!(NodePass::read(&token.identifier, &node(1)), Ok(pass));
        assert!(NodePass::read(&token.identifier, &node(2)).is_err());
        assert_ne!(Kind::Master.password(KEY, &token.identifier), token.password);
    }

    #[test]
    fn a_container_token_is_good_unchanged_on_its_node_until_it_expires() {
        let pass = ContainerPass {
            container: attempt(1).container(2),
            user: "alice".into(),
            resources: Resources::new(512, 1),
            expires_ms: 1000,
            mandate: Mandate { token: "token".into(), viewers: Acl::parse("bob") },
        };
        let token = pass.sign(KEY, &node(1));
        assert_eq!(ContainerPass::verify(KEY, &token, &node(1), 999), Ok(pass.clone()));
        assert!(ContainerPass::verify(KEY, &token, &node(1), 1000).is_err());
        assert!(ContainerPass::verify(KEY, &token, &node(2), 0).is_err());
        assert!(ContainerPass::verify(b"another key", &token, &node(1), 0).is_err());
        let larger = ContainerPass { resources: Resources::new(4096, 1), ..pass };
        let forged = TokenProto { password: token.password, ..larger.sign(KEY, &node(1)) };
        assert!(ContainerPass::verify(KEY, &forged, &node(1), 0).is_err());
    }
}
