//! What says who a caller is, and the rest of an HTTP request that we read ourselves.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Request, Uri};
use futures::FutureExt;
use howdah_block_token::{BlockKeys, Mode, Permit};
use howdah_config::Configuration;
use howdah_http::Gate;
use howdah_kerberos::{Name, Rules};
use howdah_security::{
    Answer, Identifier, Keyring, Keys, Known, Principal, Refusal, Security, Token, TokenFile,
    TokenKey,
};
use howdah_yarn_client::logs::Filter;
use howdah_yarn_wire::hadoop::tokens::{self, NodePass};
use howdah_yarn_wire::{Acl, AttemptId, NodeId};
use tower::ServiceExt;

use crate::{Parser, pair, text, texts};

pub const PARSERS: &[Parser] = &[
    Parser {
        name: "token-file",
        seeds: token_files,
        feed: |input| _ = TokenFile::decode(input).map(|file| file.encode()),
    },
    Parser {
        name: "token",
        seeds: || {
            vec![token().to_writable().into(), token().to_url().into(), token().identifier.into()]
        },
        feed: |input| {
            _ = (Token::from_writable(input), Token::from_url(&text(input)));
            if let Ok(identifier) = Identifier::decode(input) {
                assert_eq!(Identifier::decode(&identifier.encode()).ok(), Some(identifier));
            }
        },
    },
    Parser { name: "daemon-token", seeds: daemon_tokens, feed: read_daemon_token },
    Parser {
        name: "auth-to-local",
        seeds: || texts(&["RULE:[2:$1@$0](a.*@R)s/@.*/x$0/g/L RULE:[1:$1]\nDEFAULT\0ann/host@R"]),
        feed: shorten_name,
    },
    Parser {
        name: "access-list",
        seeds: || texts(&["ann,bob staff,ops", "*"]),
        feed: |input| _ = Acl::parse(&text(input)).admits("ann", &["ops".into()]),
    },
    Parser { name: "http", seeds: requests, feed: |input| _ = read_request(input) },
];

static KEY: LazyLock<TokenKey> = LazyLock::new(|| TokenKey::from_bytes(&[7; 32]).unwrap());

fn token() -> Token {
    KEY.sign(&Identifier { owner: "ann".into(), max_ms: 1 << 41, ..Identifier::default() })
}

fn token_files() -> Vec<Vec<u8>> {
    let (tokens, secrets) = ([("t".into(), token())].into(), [("s".into(), "x".into())].into());
    let as_protobuf = b"HDTS\x01\x0d\x0a\x0b\x0a\x01t\x12\x06\x0a\x01i\x12\x01p";
    vec![TokenFile { tokens, secrets }.encode().into(), as_protobuf.into()]
}

fn daemon_tokens() -> Vec<Vec<u8>> {
    let block = Permit::new(Mode::Read, "pool", 1, 0).unsigned().identifier;
    vec![block.into(), tokens::master_token(b"key", AttemptId::default()).identifier.into()]
}

fn read_daemon_token(identifier: &[u8]) {
    static KEYS: LazyLock<BlockKeys> = LazyLock::new(|| BlockKeys::derive(&KEY, 0));
    _ = KEYS.password(identifier, 1).map(|(permit, _)| permit.issued_ms());
    _ = (tokens::master_attempt(identifier), NodePass::read(identifier, &NodeId::default()));
}

fn shorten_name(input: &[u8]) {
    let (rules, name) = pair(input);
    if let (Ok(rules), Ok(name)) = (Rules::parse(&rules, "R"), text(name).parse::<Name>()) {
        _ = rules.short_name(&name);
    }
}

fn requests() -> Vec<Vec<u8>> {
    let token = token().to_url();
    texts(&[
        &format!("/webhdfs/v1/a%20b?op=OPEN&offset=1&length=2&delegation={token}&doas=bob"),
        "/webhdfs/v1/?op=CONCAT&sources=/a,/b&permission=755&flag=CREATE&recursive=true&accesstime=-1",
        &format!(
            "/?container=container_1_0001_01_000001&file=a&last=9\nauthorization:Bearer {token}"
        ),
        "/?user.name=ann\nauthorization:Negotiate YQ==\norigin:http://a\nhost:a\nsec-fetch-site:none",
    ])
}

/// The input is a target, and then a header on each line.
fn read_request(input: &[u8]) -> Option<()> {
    static ROUTES: LazyLock<Router> = LazyLock::new(|| {
        let authority = Keyring::generate(std::time::SystemTime::now()).unwrap().trust();
        let security = Security::with_keys(Keys::trusting(&authority).unwrap()).unwrap();
        let gate = Gate::new(&Configuration::new(), security, Arc::new(Nobody)).unwrap();
        gate.protect(Router::new().fallback(async || {}))
    });
    let mut lines = input.split(|byte| *byte == b'\n');
    let uri = Uri::try_from(lines.next()?).ok()?;
    howdah_webhdfs::fuzzing::request(&uri);
    _ = uri.query().map(str::parse::<Filter>);
    let mut request = Request::post(uri);
    for line in lines {
        let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
        request = request
            .header(HeaderName::try_from(name).ok()?, HeaderValue::try_from(&value[1..]).ok()?);
    }
    let reply = ROUTES.clone().oneshot(request.body(Body::empty()).ok()?).now_or_never()?.ok()?;
    assert!(!reply.status().is_success(), "the gate let in a caller whom nobody vouched for");
    Some(())
}

/// Knows no token and no name.
struct Nobody;

impl howdah_security::Verifier for Nobody {
    fn look_up<'a>(&'a self, _: &'a [u8]) -> Answer<'a, Known> {
        Box::pin(async { Err(Refusal::Missing) })
    }

    fn verify<'a>(&'a self, _: &'a Token) -> Answer<'a, Principal> {
        Box::pin(async { Err(Refusal::Missing) })
    }

    fn resolve<'a>(&'a self, _: &'a str, _: Option<&'a str>) -> Answer<'a, Principal> {
        Box::pin(async { Err(Refusal::Missing) })
    }
}
