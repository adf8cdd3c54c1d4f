//! `hadoop.security.auth_to_local`: which user a principal is.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::name::is_plain;
use crate::{Error, Name, Result};

/// `DEFAULT`, or `RULE:[COMPONENTS:FORMAT](FILTER)s/FROM/TO/g/L`, of which all after `]` is optional.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    let head = r"RULE:\[(?<components>[12]):(?<format>[^\]]*)\]";
    let tail = r"(?:\((?<filter>[^)]*)\))?(?:s/(?<from>[^/]*)/(?<to>[^/]*)/(?<all>g)?)?";
    Regex::new(&format!(r"^(?:DEFAULT|{head}{tail})/?(?<lower>L)?\s*")).expect("a fixed pattern")
});
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$([0-9]?)").expect("a fixed pattern"));

/// The first rule that applies decides.
#[derive(Debug)]
pub struct Rules {
    rules: Vec<Rule>,
    own_realm: String,
}

#[derive(Debug)]
enum Rule {
    /// The first component of a name in our own realm.
    Default,
    Rewrite(Rewrite),
}

#[derive(Debug)]
struct Rewrite {
    components: usize,
    format: String,
    filter: Option<Regex>,
    substitution: Option<Substitution>,
    lower_case: bool,
}

#[derive(Debug)]
struct Substitution {
    from: Regex,
    to: String,
    everywhere: bool,
}

impl Rules {
    /// The error says what is wrong with `text`.
    pub fn parse(text: &str, own_realm: &str) -> std::result::Result<Self, String> {
        let (mut rules, mut rest) = (Vec::new(), text.trim());
        while !rest.is_empty() {
            let rule = RULE.captures(rest).ok_or_else(|| format!("{rest:?} is not a rule"))?;
            rules.push(match rule.name("format") {
                Some(_) => Rule::Rewrite(Rewrite::parse(&rule)?),
                None => Rule::Default,
            });
            rest = &rest[rule[0].len()..];
        }
        Ok(Self { rules, own_realm: own_realm.into() })
    }

    pub fn short_name(&self, name: &Name) -> Result<String> {
        let user = self.rules.iter().find_map(|rule| match rule {
            Rule::Default => (name.realm() == self.own_realm).then(|| name.service().to_owned()),
            Rule::Rewrite(rewrite) => rewrite.apply(&name.parts()),
        });
        user.filter(|user| is_plain(user)).ok_or_else(|| Error::Unmapped(name.to_string()))
    }
}

impl Rewrite {
    fn parse(rule: &Captures) -> std::result::Result<Self, String> {
        let compile = |pattern: &str| Regex::new(pattern).map_err(|error| error.to_string());
        let components = if &rule["components"] == "1" { 1 } else { 2 };
        let format = rule["format"].to_owned();
        let exists = |found: Captures| found[1].parse().is_ok_and(|part: usize| part <= components);
        if !REFERENCE.captures_iter(&format).all(exists) {
            return Err(format!("{format:?} may only refer to $0 up to ${components}"));
        }
        let filter = rule.name("filter").map(|filter| format!("^(?:{})$", filter.as_str()));
        let substitution = match rule.name("from") {
            Some(from) => Some(Substitution {
                from: compile(from.as_str())?,
                // Java reads `$1x` as the first group and an x, and Rust as the group named 1x.
                to: REFERENCE.replace_all(&rule["to"], "$${$1}").into(),
                everywhere: rule.name("all").is_some(),
            }),
            None => None,
        };
        Ok(Self {
            components,
            format,
            filter: filter.as_deref().map(compile).transpose()?,
            substitution,
            lower_case: rule.name("lower").is_some(),
        })
    }

    fn apply(&self, parts: &[&str]) -> Option<String> {
        if parts.len() != self.components + 1 {
            return None;
        }
        let part = |found: &Captures| found[1].parse().map_or("", |index: usize| parts[index]);
        let mut user = REFERENCE.replace_all(&self.format, part).into_owned();
        if self.filter.as_ref().is_some_and(|filter| !filter.is_match(&user)) {
            return None;
        }
        if let Some(Substitution { from, to, everywhere }) = &self.substitution {
            user = from.replacen(&user, if *everywhere { 0 } else { 1 }, to).into();
        }
        Some(if self.lower_case { user.to_lowercase() } else { user })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(rules: &str, name: &str) -> Option<String> {
        Rules::parse(rules, "OURS.COM").unwrap().short_name(&name.parse().unwrap()).ok()
    }

    #[test]
    fn the_default_rule_knows_only_our_own_realm() {
        assert_eq!(user("DEFAULT", "ada@OURS.COM").unwrap(), "ada");
        assert_eq!(user("DEFAULT", "hive/host@OURS.COM").unwrap(), "hive");
        assert_eq!(user("DEFAULT", "ada@THEIRS.COM"), None);
        assert_eq!(user("DEFAULT", "ada@ours.com"), None);
    }

    #[test]
    fn the_first_rule_that_applies_decides() {
        let rules = r"
            RULE:[1:$1@$0](.*@THEIRS\.COM)s/@.*///L
            RULE:[2:$1;$2](.*;admin)s/(.*);admin/$1_admin/
            RULE:[2:$2](x.*)s/x/y/g
            RULE:[1:$1@$0](.*@UNCUT)
            DEFAULT";
        let cases = [
            ("Ada@THEIRS.COM", Some("ada")),
            ("ada@THEIRS.COM.EVIL", None),
            ("ada/admin@OURS.COM", Some("ada_admin")),
            ("ada/xax@OURS.COM", Some("yay")),
            ("ada/ax@OURS.COM", Some("ada")),
            ("ada@UNCUT", None),
        ];
        for (name, expected) in cases {
            assert_eq!(user(rules, name).as_deref(), expected, "{name}");
        }
    }

    #[test]
    fn a_faulty_rule_is_refused_when_it_is_read() {
        for bad in ["default", "RULE:[1:$2]", "RULE:[1:$]", "RULE:[3:$1]", "RULE:[1:$1]([)"] {
            assert!(Rules::parse(bad, "OURS.COM").is_err(), "{bad}");
        }
    }
}
