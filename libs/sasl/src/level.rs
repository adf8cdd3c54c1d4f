//! SASL's "quality of protection".

use std::fmt::{self, Display};

use crate::{Error, Result};

/// What protects a connection once its ends have proved themselves. The weakest comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing.
    Authentication,
    /// Messages are signed.
    Integrity,
    /// Messages are signed and encrypted.
    Privacy,
}

impl Level {
    pub const ALL: [Self; 3] = [Self::Authentication, Self::Integrity, Self::Privacy];

    /// From a word of `hadoop.rpc.protection`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|level| level.to_string().eq_ignore_ascii_case(name))
    }

    /// The cheapest level on offer that is at least this one.
    pub fn choose(self, is_offered: impl Fn(Self) -> bool) -> Result<Self> {
        let mut strong_enough = Self::ALL.into_iter().filter(|&level| level >= self);
        strong_enough.find(|&level| is_offered(level)).ok_or(Error::TooWeak(self))
    }

    pub(crate) fn qop(self) -> &'static str {
        match self {
            Self::Authentication => "auth",
            Self::Integrity => "auth-int",
            Self::Privacy => "auth-conf",
        }
    }
}

impl Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::Authentication => "authentication",
            Self::Integrity => "integrity",
            Self::Privacy => "privacy",
        })
    }
}
