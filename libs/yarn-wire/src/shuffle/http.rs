//! The shuffle's HTTP exchange. Each side proves that it holds the application's key.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use bytes::Bytes;
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;

use super::MapId;
use crate::{ApplicationId, Invalid};

pub const PATH: &str = "/mapOutput";
/// Sent both ways.
pub const IDENTITY_HEADERS: [(&str, &str); 2] = [("name", "mapreduce"), ("version", "1.0.0")];
/// The request header with the signature of the port, path and query.
pub const URL_HASH: &str = "UrlHash";
/// The reply header with the signature of the request's signature.
pub const REPLY_HASH: &str = "ReplyHash";
pub const MAX_MAPS_PER_REQUEST: usize = 512;

/// An application's secret. Its text form is Base64.
#[derive(Clone)]
pub struct ShuffleKey(Bytes);

impl ShuffleKey {
    pub fn new(secret: Bytes) -> Self {
        Self(secret)
    }

    pub fn to_base64(&self) -> String {
        BASE64.encode(&self.0)
    }

    pub fn sign_request(&self, port: u16, path_and_query: &str) -> String {
        self.sign(&format!("{port}{path_and_query}"))
    }

    pub fn verify_request(&self, port: u16, path_and_query: &str, url_hash: &str) -> bool {
        self.verify(&format!("{port}{path_and_query}"), url_hash)
    }

    pub fn sign(&self, text: &str) -> String {
        BASE64.encode(self.mac(text).finalize().into_bytes())
    }

    /// Takes the same time wherever a wrong signature differs.
    pub fn verify(&self, text: &str, signature: &str) -> bool {
        BASE64
            .decode(signature)
            .is_ok_and(|signature| self.mac(text).verify_slice(&signature).is_ok())
    }

    fn mac(&self, text: &str) -> Hmac<Sha1> {
        Hmac::new_from_slice(&self.0).expect("HMAC takes a key of any length").chain_update(text)
    }
}

impl FromStr for ShuffleKey {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        BASE64
            .decode(text)
            .map(|key| Self(key.into()))
            .map_err(|_| Invalid::new("the shuffle key is not Base64"))
    }
}

impl fmt::Debug for ShuffleKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShuffleKey(..)")
    }
}

/// A reducer's request for its share of some maps' output on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub application: ApplicationId,
    pub reducer: u32,
    pub maps: Vec<MapId>,
}

impl Request {
    pub fn path_and_query(&self) -> String {
        let maps: Vec<&str> = self.maps.iter().map(|map| map.0.as_str()).collect();
        format!(
            "{PATH}?job={}&reduce={}&map={}",
            self.application.job_id(),
            self.reducer,
            maps.join(",")
        )
    }

    pub fn from_query(query: &str) -> Result<Self, Invalid> {
        let parameter = |name: &str| {
            let value =
                query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
            value.ok_or_else(|| Invalid::new(format!("the parameter {name:?} is missing")))
        };
        let maps: Vec<MapId> =
            parameter("map")?.split(',').map(str::parse).collect::<Result<_, _>>()?;
        if maps.len() > MAX_MAPS_PER_REQUEST {
            return Err(Invalid::new(format!(
                "a request may name at most {MAX_MAPS_PER_REQUEST} maps"
            )));
        }
        Ok(Self {
            application: ApplicationId::from_job_id(parameter("job")?)?,
            reducer: parameter("reduce")?
                .parse()
                .map_err(|_| Invalid::new("the reducer is not a number"))?,
            maps,
        })
    }
}

/// What precedes each map's bytes in a reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SegmentHeader {
    pub map: MapId,
    /// How many bytes follow.
    pub stored_length: u64,
    pub raw_length: u64,
    pub reducer: u32,
}

impl SegmentHeader {
    pub fn encode(&self) -> Vec<u8> {
        let mut header = Vec::new();
        howdah_vlong::write(self.map.0.len() as i64, &mut header);
        header.extend(self.map.0.bytes());
        for number in [self.stored_length, self.raw_length, self.reducer.into()] {
            howdah_vlong::write(number.cast_signed(), &mut header);
        }
        header
    }

    /// The header at the start of `input` and its length, or `None` if more bytes are needed.
    pub fn decode(input: &[u8]) -> Result<Option<(Self, usize)>, Invalid> {
        let malformed = || Invalid::new("a map output's header is malformed");
        // Reading from a slice fails only at its end.
        let take = |rest: &mut &[u8]| {
            howdah_vlong::read(rest).ok().map(u64::try_from).transpose().map_err(|_| malformed())
        };
        let mut rest = input;
        let Some(id_length) = take(&mut rest)? else { return Ok(None) };
        let id_length = usize::try_from(id_length)
            .ok()
            .filter(|&n| n <= MapId::MAX_BYTES)
            .ok_or_else(malformed)?;
        let Some(id) = rest.split_off(..id_length) else { return Ok(None) };
        let Some(stored_length) = take(&mut rest)? else { return Ok(None) };
        let Some(raw_length) = take(&mut rest)? else { return Ok(None) };
        let Some(reducer) = take(&mut rest)? else { return Ok(None) };
        let header = Self {
            map: String::from_utf8_lossy(id).parse()?,
            stored_length,
            raw_length,
            reducer: reducer.try_into().map_err(|_| malformed())?,
        };
        Ok(Some((header, input.len() - rest.len())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_are_hmac_sha1_in_base64() {
        // Test case 2 of RFC 2202.
        let key = ShuffleKey::new(Bytes::from_static(b"Jefe"));
        assert_eq!(key.sign("what do ya want for nothing?"), "7/zfauXrL6LSdBbV8YTfnCWafHk=");
        let signature = key.sign("13562/mapOutput?job=x");
        assert!(key.verify_request(13562, "/mapOutput?job=x", &signature));
        assert!(!key.verify_request(13563, "/mapOutput?job=x", &signature));
        assert!(!key.verify_request(13562, "/mapOutput?job=x", ""));
    }

    #[test]
    fn requests_read_back_and_cannot_name_other_files() {
        let query =
            "job=job_17_0002&reduce=3&map=attempt_17_0002_m_000000_0,attempt_17_0002_m_000001_0";
        assert_eq!(
            Request::from_query(query).unwrap().path_and_query(),
            format!("/mapOutput?{query}")
        );
        for map in ["", "..", "attempt_1/../../x", "attempt_%2e"] {
            assert!(
                Request::from_query(&format!("job=job_17_0002&reduce=3&map={map}")).is_err(),
                "{map}"
            );
        }
    }

    #[test]
    fn a_header_has_hadoops_layout_and_waits_for_all_of_it() {
        let header = SegmentHeader {
            map: "attempt_1".parse().unwrap(),
            stored_length: 300,
            raw_length: 5,
            reducer: 2,
        };
        let bytes = header.encode();
        assert_eq!(bytes, b"\x09attempt_1\x8e\x01\x2c\x05\x02");
        assert_eq!(SegmentHeader::decode(&bytes), Ok(Some((header, bytes.len()))));
        assert!((0..bytes.len()).all(|length| SegmentHeader::decode(&bytes[..length]) == Ok(None)));
        assert!(SegmentHeader::decode(b"\xff").is_err());
    }
}
