use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::{Dialer, Op};

const TIMEOUT: Duration = Duration::from_secs(60);
const SECRET: &str = "what the bystander must not see";
const KNOWN_KEY_ID: u32 = u32::MAX;

/// Gives the next id after each `forget`.
struct Keys {
    id: AtomicU32,
    secret: &'static str,
}

impl KeySource for Keys {
    fn key(&self) -> BoxFuture<'_, io::Result<DataEncryptionKeyProto>> {
        Box::pin(std::future::ready(Ok(DataEncryptionKeyProto {
            key_id: self.id.load(Relaxed),
            block_pool_id: "pool".into(),
            nonce: "nonce".into(),
            encryption_key: self.secret.into(),
            ..Default::default()
        })))
    }

    fn forget(&self) {
        self.id.fetch_add(1, Relaxed);
    }
}

fn dialer(id: u32, secret: &'static str) -> Dialer {
    Dialer::new(TIMEOUT).with_keys(Arc::new(Keys { id: id.into(), secret }))
}

fn secret_of(claim: &Claim) -> Option<Bytes> {
    let (block_pool_id, nonce) = ("pool".into(), "nonce".into());
    let key = Claim::Key { key_id: KNOWN_KEY_ID, block_pool_id, nonce };
    [key, Claim::BlockToken("token".into())].contains(claim).then(|| "key".into())
}

/// Answers each request with its own text, from the side if it is short.
async fn echo(mut connection: Connection, encrypts: bool) -> Result<()> {
    connection.accept(encrypts, secret_of).await?;
    loop {
        connection.reader.op().await?;
        let message: String = connection.reader.message().await?;
        let is_short = message.len() < 100;
        let response = BlockOpResponseProto { message: Some(message), ..Default::default() };
        let bytes = prost::Message::encode_length_delimited_to_vec(&response);
        match is_short {
            true => connection.writer.interjector().unwrap().try_send(bytes),
            false => connection.writer.send(&bytes).await?,
        }
    }
}

/// A DataNode behind a relay that keeps what each connection carried.
struct Node {
    address: SocketAddr,
    seen: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Node {
    async fn start(encrypts: bool) -> Self {
        let front = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let back = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let node = Self { address: front.local_addr().unwrap(), seen: Arc::default() };
        let seen = node.seen.clone();
        tokio::spawn(async move {
            for number in 0.. {
                let near = front.accept().await.unwrap().0.into_split();
                let far =
                    TcpStream::connect(back.local_addr().unwrap()).await.unwrap().into_split();
                tokio::spawn(echo(
                    Connection::new(back.accept().await.unwrap().0, TIMEOUT),
                    encrypts,
                ));
                seen.lock().push(Vec::new());
                for (mut from, mut to) in [(near.0, far.1), (far.0, near.1)] {
                    let (seen, mut bytes) = (seen.clone(), vec![0; 4096]);
                    tokio::spawn(async move {
                        while let Ok(count @ 1..) = from.read(&mut bytes).await {
                            seen.lock()[number].extend(&bytes[..count]);
                            _ = to.write_all(&bytes[..count]).await;
                        }
                    });
                }
            }
        });
        node
    }

    fn showed_secret(&self) -> bool {
        self.seen.lock().iter().any(|bytes| String::from_utf8_lossy(bytes).contains(SECRET))
    }

    async fn ask(&self, dialer: &Dialer, text: String) -> Result<()> {
        let (connection, response) = dialer.request(self.address, Op::READ_BLOCK, &text).await?;
        assert!(response.message() == text);
        dialer.recycle(self.address, connection);
        Ok(())
    }

    /// As a client does that proves a block token and knows no AES.
    async fn greet_with_token(&self, level: Level) -> Result<Connection> {
        let mut connection = Connection::new(TcpStream::connect(self.address).await?, TIMEOUT);
        connection.writer.send(&MAGIC).await?;
        connection.writer.message(&success("", None)).await?;
        let login = Login::token(b"token", b"key");
        let response = Response::to(connection.hear().await?.payload(), URI, &login, level)?;
        connection.writer.message(&success(response.encode(), None)).await?;
        let layer = response.confirm(b"key", connection.hear().await?.payload())?;
        connection.protect(layer.map(Protection::wrapping))?;
        Ok(connection)
    }
}

#[tokio::test]
async fn an_encrypted_connection_shows_nothing_and_is_used_again() {
    let (node, dialer) = (Node::start(true).await, dialer(KNOWN_KEY_ID, "key"));
    for repeats in [1, 10_000, 1] {
        node.ask(&dialer, SECRET.repeat(repeats)).await.unwrap();
    }
    assert!(!node.showed_secret());
    assert_eq!(node.seen.lock().len(), 1);
}

#[tokio::test]
async fn plain_requests_pass_only_where_nothing_is_encrypted() {
    let (open, dialer) = (Node::start(false).await, Dialer::new(TIMEOUT));
    open.ask(&dialer, SECRET.into()).await.unwrap();
    assert!(open.showed_secret());
    let refusal = Node::start(true).await.ask(&dialer, SECRET.into()).await.unwrap_err();
    assert!(refusal.to_string().contains("encrypts data transfers"));
}

#[tokio::test]
async fn an_unknown_key_is_replaced_once_and_a_wrong_one_is_refused() {
    let node = Node::start(true).await;
    node.ask(&dialer(KNOWN_KEY_ID - 1, "key"), SECRET.into()).await.unwrap();
    for (dialer, why) in
        [(dialer(KNOWN_KEY_ID - 2, "key"), "unknown"), (dialer(KNOWN_KEY_ID, "guess"), "is wrong")]
    {
        assert!(node.ask(&dialer, SECRET.into()).await.unwrap_err().to_string().contains(why));
    }
}

#[tokio::test]
async fn a_block_token_gives_each_level_without_aes() {
    for level in Level::ALL {
        let node = Node::start(false).await;
        let mut connection = node.greet_with_token(level).await.unwrap();
        for text in [SECRET.to_owned(), SECRET.repeat(3000)] {
            assert!(connection.request(Op::READ_BLOCK, &text).await.unwrap().message() == text);
        }
        assert_eq!(node.showed_secret(), level != Level::Privacy);
    }
}

#[tokio::test]
async fn an_encrypting_node_offers_only_privacy() {
    let node = Node::start(true).await;
    let mut connection = node.greet_with_token(Level::Authentication).await.unwrap();
    connection.request(Op::READ_BLOCK, &SECRET.to_owned()).await.unwrap();
    assert!(!node.showed_secret());
}
