//! The path and the parameters of a request.

use std::fmt::Display;
use std::ops::RangeInclusive;

use axum::http::Uri;
use howdah_hdfs_client::Path;
use howdah_hdfs_wire::exceptions::INVALID_PATH;
use howdah_security::Token;
use percent_encoding::{CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::PREFIX;
use crate::error::{Error, Result};

const MAX_LONG: u64 = i64::MAX as u64;

/// The HDFS path that `uri` names. A `+` in it is a plus, not a space.
pub fn path_of(uri: &Uri) -> Result<Path> {
    let text = percent_decode_str(after_prefix(uri)).decode_utf8();
    absolute(&text.map_err(|_| Error::new(INVALID_PATH, "Invalid path name: it is not UTF-8"))?)
}

/// The same path, fit for a header. Java sends raw UTF-8, but reads headers as Latin-1.
pub fn ascii_path_of(uri: &Uri) -> impl Display {
    utf8_percent_encode(after_prefix(uri), CONTROLS)
}

fn after_prefix(uri: &Uri) -> &str {
    uri.path().strip_prefix(PREFIX).unwrap_or_default()
}

/// Dots are refused, not resolved, so that a proxy's rule about a prefix cannot be walked round.
fn absolute(text: &str) -> Result<Path> {
    if text.split('/').any(|component| matches!(component, "." | "..")) {
        return Err(Error::new(INVALID_PATH, format!("Invalid path name {text}")));
    }
    Ok(Path::new("/")?.join(text))
}

/// The query, with names in lower case. A value that is empty counts as absent.
pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(query: &str) -> Result<Self> {
        // Decoding would put U+FFFD in place of a bad byte, and so name something else.
        if percent_decode_str(query).decode_utf8().is_err() {
            return Err(Error::invalid("The query is not UTF-8"));
        }
        let pairs = form_urlencoded::parse(query.as_bytes());
        Ok(Self(pairs.map(|(name, value)| (name.to_ascii_lowercase(), value.into())).collect()))
    }

    pub fn all(&self, name: &'static str) -> impl Iterator<Item = &str> {
        let named = self.0.iter().filter(move |(key, value)| key == name && !value.is_empty());
        named.map(|(_, value)| value.as_str())
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn required(&self, name: &'static str) -> Result<&str> {
        self.text(name).ok_or_else(|| self.missing(name))
    }

    pub fn missing(&self, name: &str) -> Error {
        Error::invalid(format!("Required param {name} for op: {} is null or empty", self.op()))
    }

    pub fn op(&self) -> String {
        self.text("op").unwrap_or("NULL").to_ascii_uppercase()
    }

    /// `parse` gives `None` for anything but what `expected` describes.
    pub fn parsed<T>(
        &self,
        name: &'static str,
        expected: impl Display,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        // Java writes a number or a flag that has no value as "null".
        let Some(text) = self.text(name).filter(|text| *text != "null") else { return Ok(None) };
        let invalid = || {
            Error::invalid(format!(
                "Invalid value for webhdfs parameter \"{name}\": {text:?} is not {expected}"
            ))
        };
        parse(text).map(Some).ok_or_else(invalid)
    }

    pub fn flag(&self, name: &'static str, default: bool) -> Result<bool> {
        let flag =
            self.parsed(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())?;
        Ok(flag.unwrap_or(default))
    }

    pub fn number<T>(&self, name: &'static str, range: RangeInclusive<T>) -> Result<Option<T>>
    where
        T: std::str::FromStr + PartialOrd + Display,
    {
        let expected = format_args!("a number from {} to {}", range.start(), range.end());
        self.parsed(name, expected, |text| {
            text.parse().ok().filter(|number| range.contains(number))
        })
    }

    pub fn size(&self, name: &'static str) -> Result<Option<u64>> {
        self.number(name, 0..=MAX_LONG)
    }

    /// The bytes that `offset` and `length` select.
    pub fn range(&self) -> Result<std::ops::Range<u64>> {
        let offset = self.size("offset")?.unwrap_or(0);
        Ok(offset..offset + self.size("length")?.unwrap_or(MAX_LONG))
    }

    /// Milliseconds, where -1 means to leave the time as it is.
    pub fn time(&self, name: &'static str) -> Result<Option<u64>> {
        Ok(self.number(name, -1..=i64::MAX)?.and_then(|time| time.try_into().ok()))
    }

    pub fn replication(&self) -> Result<Option<u16>> {
        self.number("replication", 1..=i16::MAX as u16)
    }

    pub fn mode(&self, name: &'static str) -> Result<Option<u16>> {
        self.parsed(name, "an octal mode up to 1777", |text| {
            u16::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o1777)
        })
    }

    /// Words separated by commas, each one of `known` in any case.
    pub fn words(&self, name: &'static str, known: &[&'static str]) -> Result<Vec<&'static str>> {
        let find = |word: &str| {
            known.iter().copied().find(|known| known.eq_ignore_ascii_case(word.trim()))
        };
        let words = self.parsed(name, format_args!("made of {known:?}"), |text| {
            text.split(',').map(find).collect()
        })?;
        Ok(words.unwrap_or_default())
    }

    pub fn path(&self, name: &'static str) -> Result<Path> {
        absolute_parameter(name, self.required(name)?)
    }

    pub fn paths(&self, name: &'static str) -> Result<Vec<Path>> {
        self.required(name)?.split(',').map(|text| absolute_parameter(name, text)).collect()
    }

    /// The same query with `data=true`, which tells the next server to transfer and not redirect.
    /// A `token` takes the place of whatever the caller showed, which may have been in a header.
    pub fn for_transfer(&self, token: Option<&Token>) -> String {
        let is_spent = |name: &str| match name {
            "data" | "noredirect" | "excludedatanodes" => true,
            "delegation" | "doas" | "user.name" => token.is_some(),
            _ => false,
        };
        form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.0.iter().filter(|(name, _)| !is_spent(name)))
            .extend_pairs(token.map(|token| ("delegation", token.to_url())))
            .append_pair("data", "true")
            .finish()
    }
}

fn absolute_parameter(name: &str, text: &str) -> Result<Path> {
    if !text.starts_with('/') {
        return Err(Error::invalid(format!(
            "Invalid value for webhdfs parameter \"{name}\": {text:?} is not an absolute path"
        )));
    }
    absolute(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_decoded_once_and_never_climb() {
        let path = |uri: &str| path_of(&uri.parse().unwrap()).map(|path| path.to_string());
        assert_eq!(path("/webhdfs/v1").unwrap(), "/");
        assert_eq!(path("/webhdfs/v1//a+b/%2520%3F%C3%A9/?op=x").unwrap(), "/a+b/%20?é");
        for bad in ["/webhdfs/v1/a/../b", "/webhdfs/v1/a%2F%2e%2e", "/webhdfs/v1/%FF"] {
            assert!(path(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_path_in_raw_utf8_is_escaped_for_a_redirect() {
        let uri = "/webhdfs/v1/é%20a?op=OPEN".parse().unwrap();
        assert_eq!(path_of(&uri).unwrap().as_str(), "/é a");
        assert_eq!(ascii_path_of(&uri).to_string(), "/%C3%A9%20a");
    }

    #[test]
    fn a_redirect_names_the_caller_only_by_its_token() {
        let params = Params::parse("op=OPEN&doAs=bob&user.name=ada&Delegation=old").unwrap();
        assert_eq!(
            params.for_transfer(Some(&Token::default())),
            "op=OPEN&delegation=AAAAAA&data=true"
        );
    }

    #[test]
    fn parameters_are_checked_and_survive_a_redirect() {
        let params =
            Params::parse("OP=open&Offset=7&length=null&noredirect=TRUE&user.name=a%26b+c")
                .unwrap();
        assert_eq!((params.op(), params.range().unwrap().start), ("OPEN".into(), 7));
        assert!(params.flag("noredirect", false).unwrap());
        assert_eq!(
            params.for_transfer(None),
            "op=open&offset=7&length=null&user.name=a%26b+c&data=true"
        );

        let bad =
            Params::parse("offset=-1&permission=2000&recursive=yes&destination=a&flag=x").unwrap();
        assert!(
            bad.range().is_err()
                && bad.mode("permission").is_err()
                && bad.flag("recursive", false).is_err()
        );
        assert!(bad.path("destination").is_err() && bad.words("flag", &["CREATE"]).is_err());
        assert!(Params::parse("destination=/%FF").is_err());
    }
}
