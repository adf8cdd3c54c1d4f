//! Lists of who may do something, and what a node is trusted with.

use std::fmt;

use crate::{Acl, Mandate};

const EVERYONE: &str = "*";

impl Acl {
    /// Reads Hadoop's `USER,USER GROUP,GROUP`. Either part may be empty, and `*` is everyone.
    pub fn parse(text: &str) -> Self {
        let (users, groups) = text.split_once(' ').unwrap_or((text, ""));
        if [users, groups].iter().any(|part| part.trim() == EVERYONE) {
            return Self { everyone: true, ..Self::default() };
        }
        let names = |list: &str| {
            let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.map(String::from).collect()
        };
        Self { everyone: false, users: names(users), groups: names(groups) }
    }

    pub fn admits(&self, user: &str, groups: &[String]) -> bool {
        self.everyone
            || self.users.iter().any(|listed| listed == user)
            || self.groups.iter().any(|listed| groups.contains(listed))
    }

    /// Whoever either of them admits.
    pub fn or(mut self, other: &Self) -> Self {
        self.everyone |= other.everyone;
        for (own, more) in [(&mut self.users, &other.users), (&mut self.groups, &other.groups)] {
            own.extend_from_slice(more);
            own.sort_unstable();
            own.dedup();
        }
        self
    }
}

impl fmt::Display for Acl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.everyone {
            true => f.write_str(EVERYONE),
            false => write!(f, "{} {}", self.users.join(","), self.groups.join(",")),
        }
    }
}

impl fmt::Debug for Mandate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mandate").field("viewers", &self.viewers).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn users_come_before_the_first_space_and_groups_after_it() {
        let admitted = |text| {
            let acl = Acl::parse(text);
            assert_eq!(Acl::parse(&acl.to_string()), acl);
            [acl.admits("ann", &[]), acl.admits("bob", &["staff".into()])]
        };
        for nobody in ["", " ", "staff", " ann", "anna,bo staf"] {
            assert_eq!(admitted(nobody), [false, false], "{nobody:?}");
        }
        for both in ["*", " *", "* ", "ann,bob", "ann ops, staff"] {
            assert_eq!(admitted(both), [true, true], "{both:?}");
        }
        assert_eq!(admitted(" staff"), [false, true]);
        assert_eq!(admitted("ann"), [true, false]);
    }

    #[test]
    fn a_union_admits_whoever_either_does() {
        assert_eq!(Acl::parse("b x").or(&Acl::parse("a,b y")), Acl::parse("a,b x,y"));
        assert!(Acl::default().or(&Acl::parse("*")).everyone);
    }

    #[test]
    fn a_mandate_does_not_print_its_token() {
        let mandate = Mandate { token: "secret".into(), ..Mandate::default() };
        assert!(!format!("{mandate:?}").contains("secret"));
    }
}
