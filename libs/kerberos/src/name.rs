//! The name of a principal.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// `service[/host]@REALM`, where a user's name stands in the place of the service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    service: String,
    host: Option<String>,
    realm: String,
}

impl Name {
    pub fn service(&self) -> &str {
        &self.service
    }

    /// Empty for a name of one component.
    pub fn host(&self) -> &str {
        self.host.as_deref().unwrap_or_default()
    }

    pub fn realm(&self) -> &str {
        &self.realm
    }

    /// The realm and then each component, as a rule numbers them.
    pub(crate) fn parts(&self) -> Vec<&str> {
        [self.realm(), self.service()].into_iter().chain(self.host.as_deref()).collect()
    }
}

impl FromStr for Name {
    type Err = Error;

    /// Escapes are refused: `a\@OURS@THEIRS` must never pass for a name in our realm.
    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = || Error::BadName(text.into());
        let (components, realm) = text.split_once('@').ok_or_else(bad)?;
        let (service, host) = match components.split_once('/') {
            Some((service, host)) => (service, Some(host.into())),
            None => (components, None),
        };
        let name = Self { service: service.into(), host, realm: realm.into() };
        let is_plain = name.parts().into_iter().all(is_plain);
        is_plain.then_some(name).ok_or_else(bad)
    }
}

pub(crate) fn is_plain(part: &str) -> bool {
    !part.is_empty() && !part.contains(|c: char| matches!(c, '/' | '@' | '\\') || c.is_control())
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.parts()[1..].join("/"), self.realm)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_has_one_or_two_plain_components_and_a_realm() {
        for good in ["ada@A.COM", "howdah/lake@A.COM"] {
            assert_eq!(good.parse::<Name>().unwrap().to_string(), good);
        }
        for bad in ["ada", "@A", "ada@", "a/@A", "a/b/c@A", "a@A@B", "a\\@A@B", "a\\/b@A", "a\n@A"]
        {
            assert!(bad.parse::<Name>().is_err(), "{bad}");
        }
    }
}
