//! Hadoop's `aggregate` package. A key is `FUNCTION:NAME`, and the function is applied to its values.

use std::collections::BTreeMap;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use howdah_formats::java_float;
use serde::{Deserialize, Serialize};

use crate::engine::{Groups, Sink};
use crate::progress::head;

const SHOWN_BYTES: usize = 100;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Aggregate {
    /// Gives fewer values that mean the same.
    Combine,
    /// Gives the result, under the name alone.
    Report,
}

impl Aggregate {
    pub(super) fn reduce(self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        while input.next_key()? {
            let key = input.key().to_vec();
            self.reduce_key(&key, input, output)
                .with_context(|| format!("cannot aggregate the key {:?}", shown(&key)))?;
        }
        Ok(())
    }

    fn reduce_key(self, key: &[u8], input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        let colon = memchr::memchr(b':', key).context("it must be FUNCTION:NAME")?;
        let mut total = Total::new(&key[..colon])?;
        while let Some((_, value)) = input.next_value()? {
            total.add(value)?;
        }
        match (self, total) {
            (Self::Combine, Total::Unique(counts)) => {
                counts.keys().try_for_each(|value| output.emit(key, value))
            }
            (Self::Combine, Total::Histogram(counts)) => {
                counts.iter().try_for_each(|(value, count)| {
                    output.emit(key, &[value, format!("\t{count}").as_bytes()].concat())
                })
            }
            (Self::Combine, total) => output.emit(key, &total.report()),
            (Self::Report, total) => output.emit(&key[colon + 1..], &total.report()),
        }
    }
}

enum Total {
    Long(i64, fn(i64, i64) -> i64),
    DoubleSum(f64),
    /// The best so far, and whether the second is better than the first.
    Text(Option<Vec<u8>>, fn(&[u8], &[u8]) -> bool),
    Unique(BTreeMap<Vec<u8>, i64>),
    Histogram(BTreeMap<Vec<u8>, i64>),
}

impl Total {
    fn new(function: &[u8]) -> Result<Self> {
        Ok(match &function.to_ascii_lowercase()[..] {
            b"longvaluesum" => Self::Long(0, i64::wrapping_add),
            b"longvaluemax" => Self::Long(i64::MIN, i64::max),
            b"longvaluemin" => Self::Long(i64::MAX, i64::min),
            b"doublevaluesum" => Self::DoubleSum(0.0),
            b"stringvaluemax" => Self::Text(None, precedes),
            b"stringvaluemin" => Self::Text(None, |best, other| precedes(other, best)),
            b"uniqvaluecount" => Self::Unique(BTreeMap::new()),
            b"valuehistogram" => Self::Histogram(BTreeMap::new()),
            _ => bail!(
                "its function must be LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, \
                 StringValueMax, StringValueMin, UniqValueCount or ValueHistogram"
            ),
        })
    }

    fn add(&mut self, value: &[u8]) -> Result<()> {
        match self {
            Self::Long(total, fold) => *total = fold(*total, number(value)?),
            Self::DoubleSum(sum) => *sum += number::<f64>(value)?,
            Self::Text(best, is_better) => {
                if best.as_ref().is_none_or(|best| is_better(best, value)) {
                    *best = Some(value.to_vec());
                }
            }
            Self::Unique(counts) => count(counts, value, 1),
            Self::Histogram(counts) => match memchr::memrchr(b'\t', value) {
                Some(tab) => count(counts, &value[..tab], number(&value[tab + 1..])?),
                None => count(counts, value, 1),
            },
        }
        Ok(())
    }

    fn report(self) -> Vec<u8> {
        match self {
            Self::Long(total, _) => total.to_string().into(),
            Self::DoubleSum(sum) => java_float(sum).into(),
            Self::Text(best, _) => best.unwrap_or_default(),
            Self::Unique(counts) => counts.len().to_string().into(),
            Self::Histogram(counts) => describe(counts.into_values().collect()).into(),
        }
    }
}

fn count(counts: &mut BTreeMap<Vec<u8>, i64>, value: &[u8], times: i64) {
    match counts.get_mut(value) {
        Some(count) => *count = count.wrapping_add(times),
        None => _ = counts.insert(value.to_vec(), times),
    }
}

/// How many counts there are, and their minimum, median, maximum, mean and standard deviation.
fn describe(mut counts: Vec<i64>) -> String {
    counts.sort_unstable();
    let (Some(min), Some(max)) = (counts.first(), counts.last()) else { return "0".to_owned() };
    let (length, median) = (counts.len(), counts[counts.len() / 2]);
    let mean = counts.iter().copied().fold(0, i64::wrapping_add) as f64 / length as f64;
    let squares: f64 = counts.iter().map(|&count| count as f64 - mean).map(|gap| gap * gap).sum();
    let [mean, deviation] = [mean, (squares / length as f64).sqrt()].map(java_float);
    format!("{length}\t{min}\t{median}\t{max}\t{mean}\t{deviation}")
}

/// Java orders strings by their UTF-16 units.
fn precedes(first: &[u8], second: &[u8]) -> bool {
    let [first, second] = [first, second].map(String::from_utf8_lossy);
    first.encode_utf16().lt(second.encode_utf16())
}

fn number<T: FromStr>(value: &[u8]) -> Result<T> {
    let parsed = str::from_utf8(value).ok().and_then(|text| text.trim().parse().ok());
    parsed.with_context(|| format!("{:?} is not a number of its kind", shown(value)))
}

fn shown(bytes: &[u8]) -> String {
    head(&String::from_utf8_lossy(bytes), SHOWN_BYTES).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(function: &str, values: &[&str]) -> Result<String> {
        let mut total = Total::new(function.as_bytes())?;
        values.iter().try_for_each(|value| total.add(value.as_bytes()))?;
        Ok(String::from_utf8(total.report())?)
    }

    #[test]
    fn each_function_reports_as_in_hadoop() {
        for (function, values, expected) in [
            ("LongValueSum", &["1", "+2", "-7"][..], "-4"),
            ("longvaluemax", &["-3", "-2"], "-2"),
            ("LongValueMin", &["3", "20"], "3"),
            ("DoubleValueSum", &["1e7", "0.5"], "1.00000005E7"),
            ("StringValueMax", &["\u{10000}", "\u{ffff}"], "\u{ffff}"),
            ("StringValueMin", &["3", "20"], "20"),
            ("UniqValueCount", &["a", "b", "a"], "2"),
            ("ValueHistogram", &["a", "b\t2", "b"], "2\t1\t3\t3\t2.0\t1.0"),
        ] {
            assert_eq!(report(function, values).unwrap(), expected, "{function}");
        }
    }

    #[test]
    fn a_bad_function_or_number_is_named() {
        assert!(report("Sum", &[]).unwrap_err().to_string().contains("must be LongValueSum"));
        let message = report("LongValueSum", &["1.5"]).unwrap_err().to_string();
        assert_eq!(message, r#""1.5" is not a number of its kind"#);
    }
}
