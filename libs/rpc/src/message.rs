//! Strict decoding of proto2 messages.
//!
//! prost gives an absent required field its zero value, so a `truncate` without a length would empty
//! the file. It also always writes required fields. A field that appears when the decoded message is
//! encoded again, but not in the input, is therefore a required one that the sender left out. That
//! holds for any message type and needs no tables.

use bytes::Bytes;
use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, skip_field};

#[derive(Debug, thiserror::Error)]
pub enum MalformedMessage {
    #[error(transparent)]
    Syntax(#[from] prost::DecodeError),
    #[error("the frame ends in the middle of a message")]
    Truncated,
    #[error("required field {number} is missing from {message} or a message inside it")]
    MissingField { message: &'static str, number: u32 },
    #[error("it has over {0} strings and nested messages")]
    TooManyParts(usize),
}

/// An empty message takes two bytes on the wire and hundreds once parsed, so a limit on size alone
/// does not bound a server's memory. A string that reads as a message is counted as one.
pub fn check_parts(message: &[u8], limit: usize) -> Result<(), MalformedMessage> {
    if message.len() / 2 <= limit {
        return Ok(());
    }
    let (mut unread, mut parts) = (vec![message], 0);
    while let Some(mut message) = unread.pop() {
        for part in std::iter::from_fn(|| next_field(&mut message)).filter_map(|it| it.contents) {
            parts += 1;
            if parts > limit {
                return Err(MalformedMessage::TooManyParts(limit));
            }
            unread.push(part);
        }
    }
    Ok(())
}

pub fn encode(message: &impl Message) -> Bytes {
    message.encode_to_vec().into()
}

/// Parses `input`, refusing it if a required field is absent at any depth.
pub fn decode<M: Message + Default>(input: &Bytes) -> Result<M, MalformedMessage> {
    let message = M::decode(input.clone())?;
    match missing_field(input, &message.encode_to_vec()) {
        None => Ok(message),
        Some(number) => {
            let message = std::any::type_name::<M>().rsplit("::").next().unwrap_or_default();
            Err(MalformedMessage::MissingField { message, number })
        }
    }
}

/// The number of a field that `rewritten` has and `received` lacks. The depth is bounded by the
/// recursion limit under which prost has already parsed `received`.
fn missing_field(received: &[u8], rewritten: &[u8]) -> Option<u32> {
    // Nearly every sender writes fields in order, as prost does.
    if received == rewritten {
        return None;
    }
    let (received, rewritten) = (sorted_fields(received), sorted_fields(rewritten));
    rewritten.chunk_by(|a, b| a.number == b.number).find_map(|expected| {
        let number = expected[0].number;
        let rest = &received[received.partition_point(|field| field.number < number)..];
        let sent = &rest[..rest.partition_point(|field| field.number == number)];
        if sent.is_empty() {
            return Some(number);
        }
        // Strings and bytes come back unchanged, so contents that differ are nested messages. A
        // singular field that was sent several times must be whole in its last copy.
        let mut pairs = sent.iter().rev().zip(expected.iter().rev());
        pairs.find_map(|(sent, expected)| missing_field(sent.contents?, expected.contents?))
    })
}

struct Field<'a> {
    number: u32,
    /// Present for a length-delimited field.
    contents: Option<&'a [u8]>,
}

fn sorted_fields(mut message: &[u8]) -> Vec<Field<'_>> {
    let mut fields: Vec<_> = std::iter::from_fn(|| next_field(&mut message)).collect();
    fields.sort_by_key(|field| field.number);
    fields
}

fn next_field<'a>(message: &mut &'a [u8]) -> Option<Field<'a>> {
    if message.is_empty() {
        return None;
    }
    let (number, wire_type) = decode_key(message).ok()?;
    if wire_type != WireType::LengthDelimited {
        skip_field(wire_type, number, message, DecodeContext::default()).ok()?;
        return Some(Field { number, contents: None });
    }
    let len = prost::decode_length_delimiter(&mut *message).ok()?;
    Some(Field { number, contents: Some(message.split_off(..len)?) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{RequestHeaderProto, RpcSaslProto};

    fn missing<M: Message + Default>(input: &'static [u8]) -> Option<u32> {
        match decode::<M>(&Bytes::from_static(input)) {
            Ok(_) => None,
            Err(MalformedMessage::MissingField { number, .. }) => Some(number),
            Err(other) => panic!("{other}"),
        }
    }

    #[test]
    fn any_order_and_unknown_fields_are_accepted() {
        assert_eq!(missing::<RequestHeaderProto>(b"\x0a\x01m\x12\x01p\x18\x00"), None);
        assert_eq!(missing::<RequestHeaderProto>(b"\x18\x01\x78\x07\x12\x00\x0a\x01m"), None);
        assert_eq!(missing::<RequestHeaderProto>(b"\x0a\x01a\x0a\x01b\x12\x00\x18\x01"), None);
    }

    #[test]
    fn an_absent_required_field_is_refused() {
        assert_eq!(missing::<RequestHeaderProto>(b""), Some(1));
        assert_eq!(missing::<RequestHeaderProto>(b"\x0a\x01m\x12\x01p"), Some(3));
        // An unknown field of the same size does not hide the gap.
        assert_eq!(missing::<RequestHeaderProto>(b"\x0a\x01m\x12\x01p\x78\x00"), Some(3));
    }

    #[test]
    fn parts_are_counted_at_any_depth() {
        let nested = b"\x08\x01\x0a\x06\x12\x04\x0a\x00\x0a\x00";
        assert!(check_parts(nested, 4).is_ok() && check_parts(nested, 3).is_err());
        assert!(check_parts(b"\x0a\x08long/one", 2).is_ok());
    }

    #[test]
    fn nested_messages_are_checked() {
        let second_auth_lacks_mechanism = b"\x10\x01\x22\x04\x0a\x00\x12\x00\x22\x02\x0a\x00";
        assert_eq!(missing::<RpcSaslProto>(second_auth_lacks_mechanism), Some(2));
        assert_eq!(missing::<RpcSaslProto>(b"\x22\x04\x12\x00\x0a\x00\x10\x01"), None);
    }
}
