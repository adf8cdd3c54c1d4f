//! Reads a subcommand's arguments against the forms in its usage.

use std::fmt::{self, Display};
use std::str::FromStr;

use anyhow::{Result, anyhow};
use howdah_yarn_client::wire::listing;

/// An error after which the usage is shown.
#[derive(Debug)]
pub struct Misuse(String);

impl Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}

/// Each flag that was given, with the words that follow it.
pub struct Flags<'a>(Vec<(&'a str, Vec<&'a str>)>);

/// The flags of a form, such as `-list [-appTypes TYPES...]`.
pub fn names(form: &str) -> impl Iterator<Item = &str> {
    words(form).filter(|word| is_flag(word))
}

fn words(form: &str) -> impl Iterator<Item = &str> {
    form.split([' ', '[', ']']).filter(|word| !word.is_empty())
}

/// A negative number is a value.
fn is_flag(word: &str) -> bool {
    word.strip_prefix('-').is_some_and(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()))
}

impl<'a> Flags<'a> {
    /// The first flag of a form picks it, and the others may come in any order.
    pub fn parse(args: &'a [String], forms: &[&str]) -> Result<Self, Misuse> {
        let mut flags = Self(Vec::new());
        for arg in args {
            match flags.0.last_mut() {
                // Hadoop takes one dash or two.
                _ if is_flag(arg) => {
                    flags.0.push((&arg[arg.starts_with("--").into()..], Vec::new()))
                }
                Some((_, values)) => values.push(arg),
                None => return Err(Misuse(format!("expected a flag, not {arg:?}"))),
            }
        }
        let is_known = |flag: &str| forms.iter().any(|form| names(form).any(|name| name == flag));
        if let Some((flag, _)) = flags.0.iter().find(|(flag, _)| !is_known(flag)) {
            return Err(Misuse(format!("the flag {flag} is unsupported")));
        }
        let is_chosen = |form: &&&str| names(form).next().is_some_and(|first| flags.has(first));
        let form = forms.iter().find(is_chosen).ok_or(Misuse("say what to do".into()))?;
        for (flag, values) in &flags.0 {
            let mut rest = words(form).skip_while(|word| word != flag);
            rest.next()
                .ok_or_else(|| Misuse(format!("{flag} does not go with the other flags")))?;
            let wanted = match rest.next().filter(|word| !is_flag(word)) {
                None if !values.is_empty() => "no value",
                Some(word) if word.ends_with("...") && values.is_empty() => "a value",
                Some(word) if !word.ends_with("...") && values.len() != 1 => "one value",
                _ => continue,
            };
            return Err(Misuse(format!("{flag} takes {wanted}")));
        }
        Ok(flags)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|(given, _)| *given == flag)
    }

    /// The flag's values, also those between commas.
    pub fn list(&self, flag: &str) -> Vec<&'a str> {
        let given = self.0.iter().filter(|(given, _)| *given == flag);
        listing::items(given.flat_map(|(_, values)| values.iter().copied()))
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, flag: &str) -> Result<Option<T>> {
        let given = self.0.iter().filter(|(given, _)| *given == flag);
        match given.flat_map(|(_, values)| values).collect::<Vec<_>>()[..] {
            [] => Ok(None),
            [value] => value.parse().map(Some).map_err(|error| anyhow!("{flag} {value}: {error}")),
            _ => Err(Misuse(format!("{flag} takes one value")).into()),
        }
    }

    pub fn value<T: FromStr<Err: Display>>(&self, flag: &str) -> Result<T> {
        self.optional(flag)?.ok_or_else(|| Misuse(format!("{flag} is missing")).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMS: [&str; 2] = ["-list [-all] [-types TYPES...]", "-set NUMBER -id ID"];

    fn args(line: &str) -> Vec<String> {
        line.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn flags_come_in_any_order_with_lists_and_negative_numbers() {
        let list = args("--types a,b c -list");
        assert_eq!(Flags::parse(&list, &FORMS).unwrap().list("-types"), ["a", "b", "c"]);
        let set = args("-id x -set -3");
        assert_eq!(Flags::parse(&set, &FORMS).unwrap().value::<i32>("-set").unwrap(), -3);
    }

    #[test]
    fn each_misuse_is_named() {
        for (line, expected) in [
            ("", "say what to do"),
            ("list", "expected a flag, not \"list\""),
            ("-list -fast", "the flag -fast is unsupported"),
            ("-list -id x", "-id does not go with the other flags"),
            ("-list x", "-list takes no value"),
            ("-list -types", "-types takes a value"),
            ("-set 1 2", "-set takes one value"),
        ] {
            assert_eq!(Flags::parse(&args(line), &FORMS).err().unwrap().to_string(), expected);
        }
    }
}
