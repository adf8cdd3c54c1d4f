//! Both ends of an exchange. `e2e/security` holds them against Java and hdfs-native.

use crate::{Challenge, Error, Layer, Level, Login, Response, Result};

fn respond(challenge: &Challenge, at_least: Level) -> Result<Response> {
    Response::to(challenge.encode().as_bytes(), "/x", &Login::token(b"\0id", b"key"), at_least)
}

/// The client's layer and the server's.
fn layers(level: Level) -> (Layer, Layer) {
    let challenge = Challenge::fresh("x", &Level::ALL);
    let sent = respond(&challenge, level).unwrap();
    let received = challenge.read_response(sent.encode().as_bytes()).unwrap();
    let (proof, server) = received.verify(b"key").unwrap();
    (sent.confirm(b"key", proof.as_bytes()).unwrap().unwrap(), server.unwrap())
}

fn wrap(layer: &mut Layer, message: &[u8]) -> Vec<u8> {
    let mut wrapped = Vec::new();
    layer.outgoing.wrap(message, &mut wrapped).unwrap();
    wrapped
}

#[test]
fn a_response_serves_only_its_own_challenge_and_password() {
    let challenge = Challenge::fresh("x", &Level::ALL);
    let sent = respond(&challenge, Level::Authentication).unwrap().encode();
    let received = challenge.read_response(sent.as_bytes()).unwrap();
    assert_eq!(received.identifier().unwrap(), b"\0id");
    assert!(matches!(received.verify(b"key"), Ok((_, None))));
    assert_eq!(received.verify(b"other").err(), Some(Error::WrongPassword));
    let replayed = Challenge::fresh("x", &Level::ALL).read_response(sent.as_bytes());
    assert_eq!(replayed.err(), Some(Error::Directive("nonce")));
}

#[test]
fn a_server_must_know_the_password_too() {
    let sent = respond(&Challenge::fresh("x", &Level::ALL), Level::Privacy).unwrap();
    for answer in [String::new(), format!("rspauth={:032}", 0)] {
        assert_eq!(sent.confirm(b"key", answer.as_bytes()).err(), Some(Error::Impostor));
    }
}

#[test]
fn neither_end_can_be_talked_down() {
    let weak = Challenge::fresh("x", &[Level::Authentication, Level::Integrity]);
    assert_eq!(respond(&weak, Level::Privacy).err(), Some(Error::TooWeak(Level::Privacy)));

    let lower = |challenge: &Challenge| {
        let sent = respond(challenge, Level::Privacy).unwrap().encode();
        challenge.read_response(sent.replace("auth-conf", "auth").as_bytes())
    };
    let strict = Challenge::fresh("x", &[Level::Privacy]);
    assert_eq!(lower(&strict).err(), Some(Error::Directive("qop")));
    let lowered = lower(&Challenge::fresh("x", &Level::ALL)).unwrap();
    assert_eq!(lowered.verify(b"key").err(), Some(Error::WrongPassword));
}

#[test]
fn messages_of_every_length_cross_both_ways_and_only_privacy_hides_them() {
    for level in [Level::Integrity, Level::Privacy] {
        let (mut client, mut server) = layers(level);
        for message in (0..40).map(|len| vec![b'x'; len]) {
            let up = wrap(&mut client, &message);
            assert_eq!(server.incoming.unwrap(&up).unwrap(), message);
            assert_eq!(client.incoming.unwrap(&wrap(&mut server, &message)).unwrap(), message);
            assert!(message.len() < 8 || up.starts_with(&message) == (level == Level::Integrity));
        }
    }
}

#[test]
fn an_altered_cut_repeated_or_reflected_message_is_refused() {
    const MESSAGE: &[u8] = b"delete /a";
    for level in [Level::Integrity, Level::Privacy] {
        for place in 0..wrap(&mut layers(level).0, MESSAGE).len() {
            for is_cut in [false, true] {
                let (mut client, mut server) = layers(level);
                let mut wrapped = wrap(&mut client, MESSAGE);
                match is_cut {
                    true => drop(wrapped.drain(..=place)),
                    false => wrapped[place] ^= 1,
                }
                assert_eq!(server.incoming.unwrap(&wrapped), Err(Error::Tampered));
            }
        }
        let (mut client, mut server) = layers(level);
        let wrapped = wrap(&mut client, MESSAGE);
        assert_eq!(client.incoming.unwrap(&wrapped), Err(Error::Tampered));
        assert!(server.incoming.unwrap(&wrapped).is_ok());
        assert_eq!(server.incoming.unwrap(&wrapped), Err(Error::Tampered));
    }
}
