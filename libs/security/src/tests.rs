use std::time::{Duration, SystemTime};

use howdah_config::{Configuration, keys};
use rustls::{ClientConnection, Connection, ServerConnection};

use super::*;

const HOUR: Duration = Duration::from_hours(1);

fn issue(keyring: &Keyring, role: Role, now: SystemTime) -> Files {
    keyring.issue(&Order { role, hosts: &[], system_user: "hdfs", now, lifetime: HOUR }).unwrap()
}

fn daemon(keyring: &Keyring, role: Role, now: SystemTime) -> Security {
    Security::with_keys(Keys::from_files(&issue(keyring, role, now)).unwrap()).unwrap()
}

/// The role that the server sees.
fn shake(
    client: &Security,
    expects: Role,
    server: &Security,
) -> Result<Option<Role>, rustls::Error> {
    let client = ClientConnection::new(client.client_tls().unwrap(), expects.server_name())?;
    let server = ServerConnection::new(server.server_tls().unwrap())?;
    let (mut client, mut server) = (Connection::from(client), Connection::from(server));
    let pass = |from: &mut Connection, to: &mut Connection| {
        let mut bytes = Vec::new();
        from.write_tls(&mut bytes).unwrap();
        to.read_tls(&mut &bytes[..]).unwrap();
        to.process_new_packets()
    };
    pass(&mut client, &mut server)?;
    pass(&mut server, &mut client)?;
    pass(&mut client, &mut server)?;
    assert!(!server.is_handshaking());
    Ok(server.peer_certificates().and_then(Role::of))
}

#[test]
fn daemons_know_each_other_by_role_within_one_cluster() {
    let now = SystemTime::now();
    let keyring = Keyring::from_files(&Keyring::generate(now).unwrap().to_files()).unwrap();
    let namenode = daemon(&keyring, Role::NameNode, now);
    let datanode = daemon(&keyring, Role::DataNode, now);
    assert_eq!(shake(&datanode, Role::NameNode, &namenode), Ok(Some(Role::DataNode)));
    assert!(shake(&namenode, Role::NameNode, &datanode).is_err());

    let user = Configuration::from_iter([(keys::CERTIFICATE_AUTHORITY, keyring.trust())]);
    assert_eq!(shake(&Security::for_client(&user).unwrap(), Role::NameNode, &namenode), Ok(None));

    let expired = daemon(&keyring, Role::DataNode, now - 2 * HOUR);
    assert!(shake(&expired, Role::NameNode, &namenode).is_err());
    let mut stranger = issue(&Keyring::generate(now).unwrap(), Role::DataNode, now);
    stranger.insert(Keys::TRUST.into(), keyring.trust().into());
    let stranger = Security::with_keys(Keys::from_files(&stranger).unwrap()).unwrap();
    assert!(shake(&stranger, Role::NameNode, &namenode).is_err());
}

#[test]
fn workers_get_neither_the_token_key_nor_a_token() {
    let now = SystemTime::now();
    let keyring = Keyring::generate(now).unwrap();
    for role in [Role::DataNode, Role::NodeManager] {
        assert!(issue(&keyring, role, now).keys().eq([Keys::TRUST, Keys::IDENTITY]));
    }
    let token = daemon(&keyring, Role::ResourceManager, now).credential().token().unwrap();
    let key = daemon(&keyring, Role::NameNode, now).token_key().unwrap();
    assert!(key.verifies(&token.identifier, &token.password));
    assert!(!key.derive("blocks", 1).verifies(&token.identifier, &token.password));
}

#[test]
fn a_daemon_without_keys_starts_only_if_told_to_be_open() {
    let error = Security::for_daemon(&Configuration::new()).err().unwrap();
    assert!(error.to_string().contains(keys::KEYS_DIR));
    let open = Configuration::from_iter([(keys::AUTHENTICATION, "simple")]);
    assert!(!Security::for_daemon(&open).unwrap().is_enforced());
}

#[test]
fn a_token_is_shown_only_to_its_own_cluster() {
    let identifier = Identifier { owner: "bob".into(), id: TokenId(300), ..Default::default() };
    assert_eq!(identifier.encode(), &b"\0\x03bob\0\0\0\0\x8e\x01\x2c\x01"[..]);
    let token = TokenKey::generate().unwrap().sign(&identifier);
    assert_eq!(Token::from_url(&token.to_url()).unwrap(), token);

    let file = tempfile::NamedTempFile::new().unwrap();
    let conf = Configuration::from_iter([
        ("dfs.nameservices", "lake"),
        ("dfs.ha.namenodes.lake", "nn0"),
        ("dfs.namenode.rpc-address.lake.nn0", "one:8020"),
        (keys::DEFAULT_TOKEN_FILE, file.path().to_str().unwrap()),
    ]);
    TokenFile::for_site(&token, &conf).save(file.path()).unwrap();
    let shown = |authority| Credential::for_cluster(&conf, authority).unwrap().token().is_some();
    assert_eq!(["lake", "one:8020", "sea", "one:9000"].map(shown), [true, true, false, false]);
    assert_eq!(Credential::for_cluster(&conf, "lake").unwrap().user(), "bob");
}
