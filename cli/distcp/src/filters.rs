//! `-filters`: Java's regular expressions, each of which leaves out the URIs that it matches whole.

use anyhow::{Context, Result};
use howdah_mapreduce::tool::translate_java_regex;
use regex::RegexSet;

use crate::store::Location;

#[derive(Default)]
pub struct Filters(RegexSet);

impl Filters {
    pub fn load(path: &str) -> Result<Self> {
        let text = std::fs::read_to_string(path);
        Self::parse(&text.with_context(|| format!("cannot read the filters in {path}"))?)
    }

    fn parse(text: &str) -> Result<Self> {
        let patterns = text.lines().filter(|line| !line.is_empty()).map(|line| {
            let pattern =
                translate_java_regex(line).with_context(|| format!("the filter {line}"))?;
            Ok(format!(r"\A(?:{pattern})\z"))
        });
        Ok(Self(RegexSet::new(patterns.collect::<Result<Vec<_>>>()?)?))
    }

    pub fn exclude(&self, location: &Location) -> bool {
        !self.0.is_empty() && self.0.is_match(&location.to_string())
    }
}
