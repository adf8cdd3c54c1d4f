//! The exchange in which both ends prove that they know the password.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

use crate::directives::{Directives, quoted};
use crate::layer::{CIPHER, End};
use crate::{Error, Layer, Level, Result};

pub const MECHANISM: &str = "DIGEST-MD5";
/// A nonce serves one response.
const FIRST_USE: &str = "00000001";

/// The server's opening move.
pub struct Challenge {
    realm: &'static str,
    nonce: String,
    levels: Vec<Level>,
}

impl Challenge {
    pub fn fresh(realm: &'static str, levels: &[Level]) -> Self {
        Self { realm, nonce: fresh_nonce(), levels: levels.to_vec() }
    }

    pub fn encode(&self) -> String {
        let Self { realm, nonce, levels } = self;
        let qop = Vec::from_iter(levels.iter().map(|level| level.qop())).join(",");
        let cipher = match levels.contains(&Level::Privacy) {
            true => format!(r#"cipher="{CIPHER}","#),
            false => String::new(),
        };
        format!(
            r#"realm="{realm}",nonce="{nonce}",qop="{qop}",charset=utf-8,{cipher}algorithm=md5-sess"#
        )
    }

    pub fn read_response(&self, bytes: &[u8]) -> Result<Response> {
        let mut directives = Directives::parse(bytes)?;
        let qop = directives.take("qop").unwrap_or_else(|_| Level::Authentication.qop().into());
        let level = self.levels.iter().find(|level| level.qop() == qop);
        let level = *level.ok_or(Error::Directive("qop"))?;
        let cipher = (level == Level::Privacy).then_some(("cipher", CIPHER));
        let fixed = [("nonce", &*self.nonce), ("nc", FIRST_USE)];
        for (name, expected) in fixed.into_iter().chain(cipher) {
            if directives.take(name)? != expected {
                return Err(Error::Directive(name));
            }
        }
        let terms = Terms {
            username: directives.take("username")?,
            acting_as: directives.take("authzid").ok(),
            realm: directives.take("realm")?,
            nonce: self.nonce.clone(),
            client_nonce: directives.take("cnonce")?,
            uri: directives.take("digest-uri")?,
            level,
        };
        Ok(Response { terms, proof: directives.take("response")? })
    }
}

/// What a client proves. Hadoop puts every password in base64, and so does this crate.
pub struct Login<'a> {
    pub username: String,
    pub password: &'a [u8],
}

impl<'a> Login<'a> {
    /// A token's user name is its identifier.
    pub fn token(identifier: &[u8], password: &'a [u8]) -> Self {
        Self { username: BASE64_STANDARD.encode(identifier), password }
    }
}

/// The client's answer to a [`Challenge`].
pub struct Response {
    terms: Terms,
    proof: String,
}

impl Response {
    /// `uri` is the server's protocol and name, with a slash between.
    pub fn to(challenge: &[u8], uri: &str, login: &Login, at_least: Level) -> Result<Self> {
        let mut offer = Directives::parse(challenge)?;
        let level = at_least
            .choose(|level| offer.lists("qop", Level::Authentication.qop(), level.qop()))?;
        if level == Level::Privacy && !offer.lists("cipher", "", CIPHER) {
            return Err(Error::Directive("cipher"));
        }
        let terms = Terms {
            username: login.username.clone(),
            acting_as: None,
            realm: offer.take("realm")?,
            nonce: offer.take("nonce")?,
            client_nonce: fresh_nonce(),
            uri: uri.into(),
            level,
        };
        let proof = terms.digest(End::Client, &terms.session_key(&spell(login.password)));
        Ok(Self { terms, proof })
    }

    pub fn encode(&self) -> String {
        let Terms { username, realm, nonce, client_nonce, uri, level, .. } = &self.terms;
        let [username, realm, nonce, uri] = [username, realm, nonce, uri].map(|text| quoted(text));
        let (proof, qop) = (&self.proof, level.qop());
        let cipher = match level {
            Level::Privacy => format!(r#",cipher="{CIPHER}""#),
            _ => String::new(),
        };
        format!(
            "charset=utf-8,username={username},realm={realm},nonce={nonce},nc={FIRST_USE},\
             cnonce=\"{client_nonce}\",digest-uri={uri},response={proof},qop={qop}{cipher}"
        )
    }

    /// Who the client claims to be.
    pub fn username(&self) -> &str {
        &self.terms.username
    }

    /// Of the token that the client claims to hold.
    pub fn identifier(&self) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(self.username()).map_err(|_| Error::Directive("username"))
    }

    pub fn level(&self) -> Level {
        self.terms.level
    }

    /// The server's last step. Returns its own proof that it knows the password, and its layer.
    pub fn verify(&self, password: &[u8]) -> Result<(String, Option<Layer>)> {
        let key = self.terms.session_key(&spell(password));
        if !is_same(&self.terms.digest(End::Client, &key), &self.proof) {
            return Err(Error::WrongPassword);
        }
        let proof = format!("rspauth={}", self.terms.digest(End::Server, &key));
        Ok((proof, Layer::new(self.level(), End::Server, &key)))
    }

    /// The client's last step. Checks the server's proof, and returns the client's layer.
    pub fn confirm(&self, password: &[u8], answer: &[u8]) -> Result<Option<Layer>> {
        let key = self.terms.session_key(&spell(password));
        let proof = Directives::parse(answer)?.take("rspauth").map_err(|_| Error::Impostor)?;
        if !is_same(&self.terms.digest(End::Server, &key), &proof) {
            return Err(Error::Impostor);
        }
        Ok(Layer::new(self.level(), End::Client, &key))
    }
}

/// What both proofs cover.
struct Terms {
    username: String,
    /// Java repeats its user name here in a data transfer. It grants nothing.
    acting_as: Option<String>,
    realm: String,
    nonce: String,
    client_nonce: String,
    uri: String,
    level: Level,
}

impl Terms {
    /// The RFC's H(A1).
    fn session_key(&self, password: &str) -> [u8; 16] {
        let Self { username, realm, nonce, client_nonce, .. } = self;
        let mut key = Md5::new_with_prefix(Md5::digest(format!("{username}:{realm}:{password}")));
        for part in [nonce, client_nonce].into_iter().chain(&self.acting_as) {
            key.update(":");
            key.update(part);
        }
        key.finalize().into()
    }

    fn digest(&self, prover: End, session_key: &[u8; 16]) -> String {
        let Self { nonce, client_nonce, uri, level, .. } = self;
        let md5 = |text: String| hex::encode(Md5::digest(text));
        let verb = if prover == End::Client { "AUTHENTICATE" } else { "" };
        let target = md5(match level {
            Level::Authentication => format!("{verb}:{uri}"),
            Level::Integrity | Level::Privacy => format!("{verb}:{uri}:{:032}", 0),
        });
        let (key, qop) = (hex::encode(session_key), level.qop());
        md5(format!("{key}:{nonce}:{FIRST_USE}:{client_nonce}:{qop}:{target}"))
    }
}

fn spell(password: &[u8]) -> String {
    BASE64_STANDARD.encode(password)
}

fn is_same(expected: &str, sent: &str) -> bool {
    expected.as_bytes().ct_eq(sent.as_bytes()).into()
}

fn fresh_nonce() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_equal_those_of_the_example_in_the_rfc() {
        let terms = Terms {
            username: "chris".into(),
            acting_as: None,
            realm: "elwood.innosoft.com".into(),
            nonce: "OA6MG9tEQGm2hh".into(),
            client_nonce: "OA6MHXh6VqTrRk".into(),
            uri: "imap/elwood.innosoft.com".into(),
            level: Level::Authentication,
        };
        let key = terms.session_key("secret");
        assert_eq!(terms.digest(End::Client, &key), "d388dad90d4bbd760a152321f2143af7");
        assert_eq!(terms.digest(End::Server, &key), "ea40f60335c427b5527b84dbabcdfffd");
    }
}
