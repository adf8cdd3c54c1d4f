//! `s3a://BUCKET/KEY`, with no escaping, as Hadoop writes it.

use std::fmt;
use std::str::FromStr;

use object_store::path::Path;

use crate::{Error, Result};

const MAX_KEY_BYTES: usize = 1024;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectUrl {
    bucket: String,
    key: String,
}

pub fn is_url(text: &str) -> bool {
    after_scheme(text).is_some()
}

fn after_scheme(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    ["s3a", "s3"].iter().any(|known| scheme.eq_ignore_ascii_case(known)).then_some(rest)
}

impl ObjectUrl {
    pub fn parse(text: &str) -> Result<Self> {
        let rest = after_scheme(text).ok_or_else(|| Error::invalid("expected an s3a:// URL"))?;
        let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
        // The text is not repeated: old scripts put the secret key before the bucket.
        if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !is_plain_name(bucket) {
            return Err(Error::invalid(
                "an s3a:// URL must start with a bucket's name; credentials and the endpoint go in fs.s3a.* settings",
            ));
        }
        let parts: Vec<_> = key.split('/').filter(|part| !part.is_empty()).collect();
        let url = Self { bucket: bucket.to_owned(), key: parts.join("/") };
        checked_key(&url.key)?;
        Ok(url)
    }

    pub fn bucket(&self) -> &str {
        &self.bucket
    }

    /// With no slash at either end. Empty for the bucket itself.
    pub fn key(&self) -> &str {
        &self.key
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self { bucket: self.bucket.clone(), key: key.to_owned() }
    }

    /// `child` is a relative path, and may be empty.
    pub fn join(&self, child: &str) -> Self {
        self.with_key(format!("{}/{child}", self.key).trim_matches('/'))
    }
}

impl FromStr for ObjectUrl {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text)
    }
}

impl fmt::Display for ObjectUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3a://{}/{}", self.bucket, self.key)
    }
}

/// Whether it can be part of a host's name without changing what the rest of a URL means.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

/// Refuses a key that would mean something else as a path.
pub(crate) fn checked_key(key: &str) -> Result<Path> {
    let path = Path::parse(key).ok().filter(|path| path.as_ref() == key);
    path.filter(|_| key.len() <= MAX_KEY_BYTES).ok_or_else(|| {
        Error::invalid(format!(
            "the key {key:?} is unsupported: it has an empty, . or .. part, a control character or over {MAX_KEY_BYTES} bytes"
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_taken_as_written_but_for_spare_slashes() {
        let url = ObjectUrl::parse("S3://b//a%20b/c?d#e/").unwrap();
        assert_eq!((url.bucket(), url.key()), ("b", "a%20b/c?d#e"));
        assert_eq!(ObjectUrl::parse("s3a://b").unwrap().join("x/y").to_string(), "s3a://b/x/y");
        assert_eq!(url.join(""), url);
    }

    #[test]
    fn a_bad_url_is_refused_without_repeating_a_secret() {
        for text in
            ["s3a://id:hush/hush@b/k", "s3a://hush@b", "s3a:///k", "s3a://../k", "s3a://b/../k"]
        {
            assert!(!ObjectUrl::parse(text).unwrap_err().to_string().contains("hush"), "{text}");
        }
    }
}
