//! An example's own arguments, after the generic options.

use std::collections::VecDeque;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Error, Result};

use crate::client::Refusal;

pub struct Arguments(VecDeque<String>);

impl Arguments {
    pub fn new(args: Vec<String>) -> Self {
        Self(args.into())
    }

    pub fn next(&mut self) -> Option<String> {
        self.0.pop_front()
    }

    /// The next argument, which messages call `what`.
    pub fn take<T: FromStr<Err: Display>>(&mut self, what: &str) -> Result<T> {
        let text = self.next().ok_or_else(|| usage(format!("{what} is missing")))?;
        text.parse().map_err(|error| usage(format!("{what} cannot be {text:?}: {error}")))
    }

    pub fn take_if_any<T: FromStr<Err: Display>>(&mut self, what: &str) -> Result<Option<T>> {
        (!self.0.is_empty()).then(|| self.take(what)).transpose()
    }

    /// The next argument, which must not look like an option.
    pub fn path(&mut self, what: &str) -> Result<String> {
        as_path(self.take(what)?)
    }

    pub fn finish(mut self) -> Result<()> {
        self.next()
            .map_or(Ok(()), |extra| Err(usage(format!("{extra:?} is one argument too many"))))
    }
}

pub fn as_path(arg: String) -> Result<String> {
    if arg.starts_with('-') { Err(unsupported(&arg)) } else { Ok(arg) }
}

pub fn unsupported(option: &str) -> Error {
    usage(format!("the option {option} is unsupported here"))
}

pub fn usage(message: impl Into<String>) -> Error {
    Refusal::Usage(message.into()).into()
}

/// Reads digits followed by one of the units.
pub fn scaled(text: &str, units: &[(&str, u64)]) -> Option<u64> {
    let (digits, unit) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let (_, factor) = units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    digits.parse::<u64>().ok()?.checked_mul(*factor)
}
