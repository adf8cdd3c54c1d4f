//! Hadoop's `TokenCountMapper`, `RegexMapper` and `LongSumReducer`.

use anyhow::{Context, Result, ensure};
use howdah_config::{Configuration, Error};
use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use crate::engine::{Groups, Sink};
use crate::io::{Record, WritableType};
use crate::settings;

const PATTERN: &str = "mapreduce.mapper.regex";
const ONE: [u8; 8] = 1i64.to_be_bytes();

pub fn count_tokens(record: Record<'_>, output: &mut dyn Sink) -> Result<()> {
    let mut tokens = text(record)?.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    tokens.try_for_each(|token| output.emit(token, &ONE))
}

/// One group of each match of a pattern.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Matches {
    pattern: String,
    group: usize,
}

impl Matches {
    pub fn from_conf(conf: &Configuration) -> howdah_config::Result<Self> {
        // Untrimmed, since spaces count in a pattern.
        let pattern =
            conf.get(PATTERN).ok_or_else(|| Error::Missing { key: PATTERN.to_owned() })?;
        let regex =
            Regex::new(&pattern).map_err(|error| Error::invalid(PATTERN, &pattern, error))?;
        let groups = 0..=regex.captures_len() - 1;
        let group = settings::number(conf, "mapreduce.mapper.regexmapper..group", groups)?;
        Ok(Self { pattern, group: group.unwrap_or(0) })
    }

    pub(super) fn counter(&self) -> Result<impl Fn(Record<'_>, &mut dyn Sink) -> Result<()>> {
        let (regex, group) = (Regex::new(&self.pattern)?, self.group);
        Ok(move |record: Record<'_>, output: &mut dyn Sink| {
            let mut found =
                regex.captures_iter(text(record)?).filter_map(|groups| groups.get(group));
            found.try_for_each(|found| output.emit(found.as_bytes(), &ONE))
        })
    }
}

fn text(record: Record<'_>) -> Result<&[u8]> {
    let kind = record.types.1;
    ensure!(kind == WritableType::Text, "the mapper needs text, but the values are {kind:?}");
    Ok(record.value)
}

/// The sum wraps, as Java's does.
pub fn sum_longs(input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
    while input.next_key()? {
        let mut sum = 0i64;
        while let Some((_, value)) = input.next_value()? {
            let value = value.try_into().context("a value is not a Long")?;
            sum = sum.wrapping_add(i64::from_be_bytes(value));
        }
        output.emit(input.key(), &sum.to_be_bytes())?;
    }
    Ok(())
}
