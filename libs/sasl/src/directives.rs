//! The syntax of DIGEST-MD5's messages: `name=value` and `name="value"`, between commas.

use std::collections::HashMap;

use crate::{Error, Result};

/// The most that RFC 2831 allows a response, which is the longer message.
const MAX_MESSAGE_BYTES: usize = 4096;

pub struct Directives(HashMap<String, String>);

impl Directives {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_MESSAGE_BYTES);
        let mut rest = text.ok_or(Error::Malformed)?;
        let mut directives = HashMap::new();
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_ascii_whitespace());
            if rest.is_empty() {
                return Ok(Self(directives));
            }
            let (name, value) = rest.split_once('=').ok_or(Error::Malformed)?;
            let (value, after) = split_value(value.trim_start())?;
            directives.insert(name.trim_end().to_ascii_lowercase(), value);
            rest = after;
        }
    }

    pub fn take(&mut self, name: &'static str) -> Result<String> {
        self.0.remove(name).ok_or(Error::Directive(name))
    }

    /// Whether `word` is in the comma-separated value of `name`, which is `default` if absent.
    pub fn lists(&self, name: &str, default: &str, word: &str) -> bool {
        let list = self.0.get(name).map_or(default, String::as_str);
        list.split(',').any(|listed| listed.trim() == word)
    }
}

pub fn quoted(value: &str) -> String {
    format!("\"{}\"", value.replace('\\', r"\\").replace('"', r#"\""#))
}

fn split_value(text: &str) -> Result<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(',').unwrap_or((text, ""));
        return Ok((value.trim_end().to_owned(), rest));
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    loop {
        match characters.next().ok_or(Error::Malformed)? {
            '"' => return Ok((value, characters.as_str())),
            '\\' => value.push(characters.next().ok_or(Error::Malformed)?),
            other => value.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directives_may_be_quoted_escaped_and_spaced() {
        let mut directives = Directives::parse(br#" A = "x,\"y\"" ,, b=z "#).unwrap();
        assert_eq!(directives.take("a").unwrap(), r#"x,"y""#);
        assert_eq!(directives.take("b").unwrap(), "z");
        for broken in [&b"a"[..], b"a=\"x", b"a=\"x\\", b"a=\xff", &[b','; 4097]] {
            assert!(Directives::parse(broken).is_err());
        }
    }
}
