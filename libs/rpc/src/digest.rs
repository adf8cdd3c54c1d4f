//! SASL's DIGEST-MD5 (RFC 2831) at the `auth` level, which is how Hadoop proves a token. The user name
//! is the token's identifier and the password is its password, both in base64.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};
use subtle::ConstantTimeEq;

pub const METHOD: &str = "TOKEN";
pub const MECHANISM: &str = "DIGEST-MD5";
/// Hadoop's realm, which is also its server id.
pub const REALM: &str = "default";
const URI: &str = "/default";
/// A nonce serves one response.
const FIRST_USE: &str = "00000001";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadDigest {
    #[error("the DIGEST-MD5 message is malformed")]
    Malformed,
    #[error("the DIGEST-MD5 message has a missing or wrong `{0}`")]
    Directive(&'static str),
    #[error("the token's password is wrong")]
    WrongPassword,
}

/// The server's opening move.
pub struct Challenge {
    nonce: String,
}

impl Challenge {
    pub fn fresh() -> Self {
        Self { nonce: fresh_nonce() }
    }

    pub fn encode(&self) -> String {
        let nonce = &self.nonce;
        format!(r#"realm="{REALM}",nonce="{nonce}",qop="auth",charset=utf-8,algorithm=md5-sess"#)
    }

    pub fn read_response(&self, bytes: &[u8]) -> Result<Response, BadDigest> {
        let mut directives = Directives::parse(bytes)?;
        directives.0.entry("qop".into()).or_insert_with(|| "auth".into());
        for (name, expected) in [("nonce", &*self.nonce), ("nc", FIRST_USE), ("qop", "auth")] {
            if directives.take(name)? != expected {
                return Err(BadDigest::Directive(name));
            }
        }
        let terms = Terms {
            username: directives.take("username")?,
            realm: directives.take("realm")?,
            nonce: self.nonce.clone(),
            client_nonce: directives.take("cnonce")?,
            uri: directives.take("digest-uri")?,
        };
        Ok(Response { terms, proof: directives.take("response")? })
    }
}

/// The client's answer to a [`Challenge`].
pub struct Response {
    terms: Terms,
    proof: String,
}

impl Response {
    pub fn to(challenge: &[u8], identifier: &[u8], password: &[u8]) -> Result<Self, BadDigest> {
        let terms = Terms {
            username: BASE64_STANDARD.encode(identifier),
            realm: REALM.into(),
            nonce: Directives::parse(challenge)?.take("nonce")?,
            client_nonce: fresh_nonce(),
            uri: URI.into(),
        };
        let proof = terms.digest(Prover::Client, &BASE64_STANDARD.encode(password));
        Ok(Self { terms, proof })
    }

    pub fn encode(&self) -> String {
        let Terms { username, realm, nonce, client_nonce, uri } = &self.terms;
        let nonce = nonce.replace('\\', r"\\").replace('"', r#"\""#);
        format!(
            "charset=utf-8,username=\"{username}\",realm=\"{realm}\",nonce=\"{nonce}\",\
             nc={FIRST_USE},cnonce=\"{client_nonce}\",digest-uri=\"{uri}\",response={},qop=auth",
            self.proof
        )
    }

    /// Of the token that the client claims to hold.
    pub fn identifier(&self) -> Result<Vec<u8>, BadDigest> {
        BASE64_STANDARD.decode(&self.terms.username).map_err(|_| BadDigest::Directive("username"))
    }

    /// Returns the server's own proof that it knows the password.
    pub fn verify(&self, password: &[u8]) -> Result<String, BadDigest> {
        let password = BASE64_STANDARD.encode(password);
        let expected = self.terms.digest(Prover::Client, &password);
        if !bool::from(expected.as_bytes().ct_eq(self.proof.as_bytes())) {
            return Err(BadDigest::WrongPassword);
        }
        Ok(format!("rspauth={}", self.terms.digest(Prover::Server, &password)))
    }
}

/// What both proofs cover.
struct Terms {
    username: String,
    realm: String,
    nonce: String,
    client_nonce: String,
    uri: String,
}

enum Prover {
    Client,
    Server,
}

impl Terms {
    fn digest(&self, prover: Prover, password: &str) -> String {
        let Self { username, realm, nonce, client_nonce, uri } = self;
        let md5 = |bytes: &[u8]| hex::encode(Md5::digest(bytes));
        let secret = Md5::digest(format!("{username}:{realm}:{password}"));
        let key = md5(&[&secret[..], format!(":{nonce}:{client_nonce}").as_bytes()].concat());
        let target = match prover {
            Prover::Client => md5(format!("AUTHENTICATE:{uri}").as_bytes()),
            Prover::Server => md5(format!(":{uri}").as_bytes()),
        };
        md5(format!("{key}:{nonce}:{FIRST_USE}:{client_nonce}:auth:{target}").as_bytes())
    }
}

fn fresh_nonce() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// `name=value` and `name="value"`, between commas.
struct Directives(HashMap<String, String>);

impl Directives {
    fn parse(bytes: &[u8]) -> Result<Self, BadDigest> {
        let mut rest = str::from_utf8(bytes).map_err(|_| BadDigest::Malformed)?;
        let mut directives = HashMap::new();
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
            if rest.is_empty() {
                return Ok(Self(directives));
            }
            let (name, value) = rest.split_once('=').ok_or(BadDigest::Malformed)?;
            let (value, after) = split_value(value.trim_start())?;
            directives.insert(name.trim_end().to_ascii_lowercase(), value);
            rest = after;
        }
    }

    fn take(&mut self, name: &'static str) -> Result<String, BadDigest> {
        self.0.remove(name).ok_or(BadDigest::Directive(name))
    }
}

fn split_value(text: &str) -> Result<(String, &str), BadDigest> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(',').unwrap_or((text, ""));
        return Ok((value.trim_end().to_owned(), rest));
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next().ok_or(BadDigest::Malformed)? {
            '"' => return Ok((value, characters.as_str())),
            '\\' => value.push(characters.next().ok_or(BadDigest::Malformed)?),
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_equal_those_of_the_example_in_the_rfc() {
        let terms = Terms {
            username: "chris".into(),
            realm: "elwood.innosoft.com".into(),
            nonce: "OA6MG9tEQGm2hh".into(),
            client_nonce: "OA6MHXh6VqTrRk".into(),
            uri: "imap/elwood.innosoft.com".into(),
        };
        assert_eq!(terms.digest(Prover::Client, "secret"), "d388dad90d4bbd760a152321f2143af7");
        assert_eq!(terms.digest(Prover::Server, "secret"), "ea40f60335c427b5527b84dbabcdfffd");
    }

    #[test]
    fn a_response_serves_only_its_own_challenge_and_password() {
        let challenge = Challenge::fresh();
        let sent = Response::to(challenge.encode().as_bytes(), b"\0id", b"key").unwrap().encode();
        let received = challenge.read_response(sent.as_bytes()).unwrap();
        assert_eq!(received.identifier().unwrap(), b"\0id");
        assert!(received.verify(b"key").is_ok());
        assert_eq!(received.verify(b"other"), Err(BadDigest::WrongPassword));
        let replayed = Challenge::fresh().read_response(sent.as_bytes());
        assert_eq!(replayed.err(), Some(BadDigest::Directive("nonce")));
    }

    #[test]
    fn directives_may_be_quoted_escaped_and_spaced() {
        let mut directives = Directives::parse(br#" A = "x,\"y\"" ,, b=z "#).unwrap();
        assert_eq!(directives.take("a").unwrap(), r#"x,"y""#);
        assert_eq!(directives.take("b").unwrap(), "z");
        for broken in [&b"a"[..], b"a=\"x", b"a=\"x\\", b"a=\xff"] {
            assert!(Directives::parse(broken).is_err());
        }
    }
}
