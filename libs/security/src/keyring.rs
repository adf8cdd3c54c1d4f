//! A cluster's root secrets, from which each daemon's keys are issued.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use ring::digest::{SHA256, digest};

use crate::{Error, Files, Identifier, Keys, Result, Role, TokenId, TokenKey};

const AUTHORITY_KEY: &str = "ca.key";
const DAY: Duration = Duration::from_hours(24);
/// Certificates start this early, for a node whose clock is behind.
const BACKDATING: Duration = DAY;

/// It has no `Debug`, to keep it out of logs.
pub struct Keyring {
    authority: KeyPair,
    trust: String,
    token_key: TokenKey,
}

/// One role's keys.
pub struct Order<'a> {
    pub role: Role,
    /// The names and addresses by which HTTPS clients know these daemons. A name may start with `*.`.
    pub hosts: &'a [String],
    /// The superuser that daemons act as.
    pub system_user: &'a str,
    pub now: SystemTime,
    pub lifetime: Duration,
}

impl Keyring {
    /// How long its certificate authority lasts.
    pub const LIFETIME: Duration = DAY.saturating_mul(3650);

    pub fn generate(now: SystemTime) -> Result<Self> {
        let authority = KeyPair::generate().map_err(cannot_issue)?;
        let params = valid(authority_params(&authority), now, Self::LIFETIME);
        let trust = params.self_signed(&authority).map_err(cannot_issue)?.pem();
        Ok(Self { authority, trust, token_key: TokenKey::generate()? })
    }

    /// Keeps the tokens of an earlier keyring good under a new authority.
    pub fn with_token_key(self, token_key: TokenKey) -> Self {
        Self { token_key, ..self }
    }

    pub fn token_key(&self) -> &TokenKey {
        &self.token_key
    }

    pub fn from_files(files: &Files) -> Result<Self> {
        let file = |name| files.get(name).ok_or_else(|| Error::new(format!("no {name}")));
        let text = |name| str::from_utf8(file(name)?).map_err(Error::about(name));
        let trust = text(Keys::TRUST)?.to_owned();
        Keys::trusting(&trust)?;
        Ok(Self {
            authority: KeyPair::from_pem(text(AUTHORITY_KEY)?)
                .map_err(|_| Error::new(format!("{AUTHORITY_KEY} holds no private key")))?,
            trust,
            token_key: TokenKey::from_bytes(file(Keys::TOKEN_KEY)?)?,
        })
    }

    pub fn to_files(&self) -> Files {
        Files::from([
            (AUTHORITY_KEY.into(), self.authority.serialize_pem().into()),
            (Keys::TRUST.into(), self.trust.clone().into()),
            (Keys::TOKEN_KEY.into(), self.token_key.as_bytes().into()),
        ])
    }

    /// The certificates that clients and daemons trust, as PEM. They are no secret.
    pub fn trust(&self) -> String {
        self.trust.clone()
    }

    /// Workers have none, since jobs run there.
    pub fn gives_system_token(role: Role) -> bool {
        matches!(role, Role::NameNode | Role::ResourceManager | Role::Operator)
    }

    /// A key folder, with no more in it than the role needs.
    pub fn issue(&self, order: &Order) -> Result<Files> {
        let mut files = Files::from([
            (Keys::TRUST.into(), self.trust.clone().into()),
            (Keys::IDENTITY.into(), self.identity(order)?.into()),
        ]);
        if Self::gives_system_token(order.role) {
            let millis = |time| since_epoch(time).as_millis() as u64;
            let token = self.token_key.sign(&Identifier {
                owner: order.system_user.to_owned(),
                issued_ms: millis(order.now),
                max_ms: millis(order.now + order.lifetime),
                id: TokenId::SYSTEM,
                ..Identifier::default()
            });
            files.insert(Keys::SYSTEM_TOKEN.into(), token.to_writable().into());
        }
        if order.role == Role::NameNode {
            files.insert(Keys::TOKEN_KEY.into(), self.token_key.as_bytes().into());
        }
        Ok(files)
    }

    fn identity(&self, order: &Order) -> Result<String> {
        let claims_role = |host: &&String| host.to_ascii_lowercase().ends_with(Role::DOMAIN);
        if let Some(host) = order.hosts.iter().find(claims_role) {
            return Err(Error::new(format!("the host name {host} is reserved")));
        }
        let names = [&[order.role.dns_name()], order.hosts].concat();
        let params = CertificateParams::new(names).map_err(cannot_issue)?;
        let mut params = valid(params, order.now, order.lifetime);
        params.distinguished_name.push(DnType::CommonName, order.role.as_str());
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages =
            vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(cannot_issue)?;
        let issuer = Issuer::new(authority_params(&self.authority), &self.authority);
        let certificate = params.signed_by(&key, &issuer).map_err(cannot_issue)?;
        Ok(key.serialize_pem() + &certificate.pem())
    }
}

/// The name follows from the key, so signing needs no parser for the authority's certificate.
fn authority_params(key: &KeyPair) -> CertificateParams {
    let fingerprint = hex::encode(&digest(&SHA256, key.public_key_raw()).as_ref()[..8]);
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, format!("Howdah cluster {fingerprint}"));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn valid(mut params: CertificateParams, now: SystemTime, lifetime: Duration) -> CertificateParams {
    params.not_before = (now - BACKDATING).into();
    params.not_after = (now + lifetime).into();
    params
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}

fn cannot_issue(error: rcgen::Error) -> Error {
    Error::new(format!("cannot make a certificate: {error}"))
}
