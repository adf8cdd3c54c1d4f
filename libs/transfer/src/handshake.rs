//! The SASL exchange that may precede a connection's first request.
//!
//! The client sends a magic number and an empty message, the DataNode a challenge, the client its
//! response and the ciphers that it knows, and the DataNode its own proof and two fresh AES keys,
//! wrapped by SASL. What is proved is a data encryption key from the NameNode, or a block token. That
//! only keys the connection: each request still carries the token that allows it.

use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::future::BoxFuture;
use howdah_hdfs_wire::proto::{
    BlockOpResponseProto, CipherOptionProto, CipherSuiteProto, DataEncryptionKeyProto,
    DataTransferEncryptorMessageProto as Message, Status,
    data_transfer_encryptor_message_proto::DataTransferEncryptorStatus as Outcome,
};
use howdah_sasl::{Challenge, Layer, Level, Login, Response};

use crate::protection::{Aes, Protection};
use crate::{Connection, Error, Result, encode_delimited};

const MAGIC: [u8; 4] = 0xDEAD_BEEF_u32.to_be_bytes();
/// Hadoop's names for every DataNode.
const REALM: &str = "0";
const URI: &str = "hdfs/0";
const MAX_MESSAGE_BYTES: usize = 8 << 10;

/// Where a [`crate::Dialer`] gets the key for its handshakes.
pub trait KeySource: Send + Sync {
    /// Called for each new connection.
    fn key(&self) -> BoxFuture<'_, io::Result<DataEncryptionKeyProto>>;

    /// A DataNode did not know the latest key.
    fn forget(&self) {}
}

/// The secret that a client says it holds.
#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    Key {
        key_id: u32,
        block_pool_id: String,
        nonce: Vec<u8>,
    },
    /// The token's identifier.
    BlockToken(Vec<u8>),
}

impl Claim {
    fn of(response: &Response) -> Option<Self> {
        match Vec::from_iter(response.username().split(' '))[..] {
            [key_id, block_pool_id, nonce] => Some(Self::Key {
                // Java prints the id as a signed number.
                key_id: key_id.parse().or(key_id.parse().map(i32::cast_unsigned)).ok()?,
                block_pool_id: block_pool_id.into(),
                nonce: BASE64_STANDARD.decode(nonce).ok()?,
            }),
            _ => response.identifier().ok().map(Self::BlockToken),
        }
    }
}

impl Connection {
    /// A DataNode's first step: answers the handshake if the client begins one, and demands an
    /// encrypting one if it `encrypts`. `secret_of` gives the key, or the token's password.
    ///
    /// On [`Error::Refused`] the client has been told why.
    pub async fn accept(
        &mut self,
        encrypts: bool,
        secret_of: impl FnOnce(&Claim) -> Option<Bytes>,
    ) -> Result<()> {
        if !self.reader.skip_prefix(&MAGIC).await? {
            return if encrypts { self.refuse_plain().await } else { Ok(()) };
        }
        let levels: &[_] = if encrypts { &[Level::Privacy] } else { &Level::ALL };
        let challenge = Challenge::fresh(REALM, levels);
        self.hear().await?;
        self.writer.message(&success(challenge.encode(), None)).await?;
        match verify(&challenge, &self.hear().await?, secret_of) {
            Ok((answer, protection)) => {
                self.writer.message(&answer).await?;
                self.protect(protection)
            }
            Err(error) => {
                let (outcome, message) = match error {
                    Error::Refused { message, .. } => (Outcome::ErrorUnknownKey, message),
                    other => (Outcome::Error, other.to_string()),
                };
                let (status, told) = (outcome.into(), Some(message.clone()));
                self.writer
                    .message(&Message { status, message: told, ..Default::default() })
                    .await?;
                Err(refusal(Status::Error, message))
            }
        }
    }

    /// A client's first step. Fails as [`Status::ErrorAccessToken`] if a newer key may do.
    pub(crate) async fn encrypt(&mut self, key: &DataEncryptionKeyProto) -> Result<()> {
        let mut opening = MAGIC.to_vec();
        encode_delimited(&success(Bytes::new(), None), &mut opening);
        self.writer.send(&opening).await?;
        let nonce = BASE64_STANDARD.encode(&key.nonce);
        let username = format!("{} {} {nonce}", key.key_id.cast_signed(), key.block_pool_id);
        let login = Login { username, password: &key.encryption_key };
        let response = Response::to(self.hear().await?.payload(), URI, &login, Level::Privacy)?;
        self.writer.message(&success(response.encode(), Some(aes_option()))).await?;
        let answer = self.hear().await?;
        let layer = response.confirm(login.password, answer.payload())?;
        let protection = layer.map(|layer| take_keys(layer, answer.cipher_option.first()));
        self.protect(protection.transpose()?)
    }

    async fn hear(&mut self) -> Result<Message> {
        let heard: Message = self.reader.message_within(MAX_MESSAGE_BYTES).await?;
        match Outcome::try_from(heard.status) {
            Ok(Outcome::Success) => Ok(heard),
            Ok(Outcome::ErrorUnknownKey) => Err(refusal(Status::ErrorAccessToken, heard.message())),
            _ => Err(refusal(Status::Error, heard.message())),
        }
    }

    async fn refuse_plain(&mut self) -> Result<()> {
        const WHY: &str = "this cluster encrypts data transfers. Use its current site files, which \
                           set howdah.security.encryption";
        let (status, message) = (Status::ErrorAccessToken, Some(WHY.into()));
        let response =
            BlockOpResponseProto { status: status.into(), message, ..Default::default() };
        self.writer.message(&response).await?;
        Err(refusal(status, WHY))
    }
}

/// The DataNode's last message, and what follows it.
fn verify(
    challenge: &Challenge,
    heard: &Message,
    secret_of: impl FnOnce(&Claim) -> Option<Bytes>,
) -> Result<(Message, Option<Protection>)> {
    let response = challenge.read_response(heard.payload())?;
    let secret = Claim::of(&response).and_then(|claim| secret_of(&claim));
    let unknown =
        || refusal(Status::ErrorAccessToken, "the key or token is unknown or has expired");
    let (proof, layer) = response.verify(&secret.ok_or_else(unknown)?)?;
    let knows_aes = heard.cipher_option.iter().any(is_aes);
    match layer {
        Some(layer) if knows_aes && response.level() == Level::Privacy => {
            let (option, protection) = give_keys(layer)?;
            Ok((success(proof, Some(option)), Some(protection)))
        }
        layer => Ok((success(proof, None), layer.map(Protection::wrapping))),
    }
}

/// "In" and "out" are as the DataNode sees them.
fn give_keys(mut layer: Layer) -> Result<(CipherOptionProto, Protection)> {
    let mut fresh = || {
        let ([key, iv], mut wrapped) = (rand::random::<[[u8; 16]; 2]>(), Vec::new());
        layer.outgoing.wrap(&key, &mut wrapped)?;
        Ok::<_, Error>((Aes::new(&key, &iv)?, Some(wrapped.into()), Some(iv.to_vec().into())))
    };
    let ((incoming, in_key, in_iv), (outgoing, out_key, out_iv)) = (fresh()?, fresh()?);
    let option = CipherOptionProto { in_key, in_iv, out_key, out_iv, ..aes_option() };
    Ok((option, Protection::aes(outgoing, incoming)))
}

fn take_keys(mut layer: Layer, option: Option<&CipherOptionProto>) -> Result<Protection> {
    let Some(option) = option.filter(|option| is_aes(option)) else {
        return Ok(Protection::wrapping(layer));
    };
    let outgoing = Aes::new(&layer.incoming.unwrap(option.in_key())?, option.in_iv())?;
    let incoming = Aes::new(&layer.incoming.unwrap(option.out_key())?, option.out_iv())?;
    Ok(Protection::aes(outgoing, incoming))
}

fn aes_option() -> CipherOptionProto {
    CipherOptionProto { suite: CipherSuiteProto::AesCtrNopadding.into(), ..Default::default() }
}

fn is_aes(option: &CipherOptionProto) -> bool {
    option.suite() == CipherSuiteProto::AesCtrNopadding
}

fn success(payload: impl Into<Bytes>, option: Option<CipherOptionProto>) -> Message {
    let (payload, cipher_option) = (Some(payload.into()), Vec::from_iter(option));
    Message { status: Outcome::Success.into(), payload, cipher_option, message: None }
}

fn refusal(status: Status, message: impl Into<String>) -> Error {
    Error::Refused { status, message: message.into(), first_bad_link: None }
}

#[cfg(test)]
mod tests;
