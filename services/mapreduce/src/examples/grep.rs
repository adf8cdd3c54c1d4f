//! Counts the matches of a regular expression, and lists them with the most frequent first.
//!
//! Hadoop runs a second job to sort by count. Here the one reducer does that, on disk if need be.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use anyhow::{Result, ensure};
use regex::{CaptureLocations, Regex, RegexBuilder};

use super::arguments::{Arguments, usage};
use super::wordcount::{ADD_COUNTS, ONE, total};
use super::{Command, Example, USUAL_EXIT_CODES, java_regex};
use crate::api::Cluster;
use crate::client::split_paths;
use crate::engine::{Collector, Combiner, Groups, Merger, Reducer, ScratchFile, Sink, SortLimits};
use crate::io::{Input, InputFormat, InputSpec, OutputFormat};
use crate::keys::Keys;
use crate::programs::Functions;
use crate::progress::Progress;
use crate::settings::REDUCERS;

pub const COMMAND: Command = Command {
    name: "grep",
    synopsis: "IN OUT REGEX [GROUP]",
    purpose: "Counts the matches of REGEX, or of one of its groups, in the lines of IN.",
    exit_codes: USUAL_EXIT_CODES,
    run,
};

/// It fits in what a task has beside its sort buffer.
const RANKING: SortLimits = SortLimits { buffer_bytes: 16 << 20, fan_in: 64 };

fn run(cluster: &Cluster, mut args: Arguments) -> Result<()> {
    let (inputs, output) = (args.path("IN")?, args.path("OUT")?);
    let (pattern, group): (String, _) = (args.take("REGEX")?, args.take_if_any("GROUP")?);
    let group = group.unwrap_or(0);
    args.finish()?;
    Search::new(&pattern, group).map_err(|error| usage(format!("{error:#}")))?;
    let mut conf = cluster.conf().clone();
    conf.set(REDUCERS, 1);
    let input = InputSpec::paths(InputFormat::text(&conf)?, split_paths(&inputs).collect());
    let format = OutputFormat::text(&conf)?;
    let request = Example::Grep { pattern, group }.request(conf, input, output, format)?;
    cluster.submit("grep-search", request)?;
    Ok(())
}

pub struct Search {
    in_line: Regex,
    /// Finds every match of `in_line`, and perhaps others, in many lines at once.
    in_lines: Option<Regex>,
    group: usize,
}

impl Search {
    pub fn new(pattern: &str, group: usize) -> Result<Self> {
        let pattern = java_regex::translate(pattern)?;
        let in_line = Regex::new(&pattern)?;
        ensure!(group < in_line.captures_len(), "the pattern has no group {group}");
        // Anchors for the whole text, and flags that are turned off, mean something else there.
        let turns_a_flag_off = Regex::new(r"\(\?[a-zA-Z]*-")?.is_match(&pattern);
        let needs_single_lines = turns_a_flag_off
            || in_line.is_match("")
            || [r"\A", r"\z"].iter().any(|anchor| pattern.contains(anchor));
        let many = || RegexBuilder::new(&pattern).multi_line(true).build();
        Ok(Self { in_line, in_lines: (!needs_single_lines).then(many).transpose()?, group })
    }

    /// For records that may have line ends in them.
    pub fn record_by_record(self) -> Self {
        Self { in_lines: None, ..self }
    }

    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let mut groups = self.in_line.capture_locations();
        let mut search = |line: &str| self.search(line, &mut groups, output);
        match &self.in_lines {
            Some(in_lines) => {
                while let Some(lines) = input.next_lines()? {
                    for_each_candidate(in_lines, &as_java_text(lines), &mut search)?;
                }
            }
            None => {
                while let Some(line) = input.next_line()? {
                    search(&as_java_text(line))?;
                }
            }
        }
        Ok(())
    }

    /// Unlike `find_iter`, Java also finds an empty match right after another match.
    fn search(
        &self,
        line: &str,
        groups: &mut CaptureLocations,
        output: &mut dyn Sink,
    ) -> Result<()> {
        let mut from = 0;
        while from <= line.len() {
            let found = match self.group {
                0 => self.in_line.find_at(line, from),
                _ => self.in_line.captures_read_at(groups, line, from),
            };
            let Some(found) = found else { break };
            let wanted = match self.group {
                0 => Some(found.as_str()),
                group => groups.get(group).map(|(start, end)| &line[start..end]),
            };
            if let Some(text) = wanted {
                output.emit(text.as_bytes(), ONE)?;
            }
            from = found.end();
            if found.is_empty() {
                from += line[from..].chars().next().map_or(1, char::len_utf8);
            }
        }
        Ok(())
    }
}

/// Calls `search` with each line that a match of `regex` touches.
fn for_each_candidate(
    regex: &Regex,
    mut lines: &str,
    mut search: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
    while let Some(found) = regex.find(lines) {
        let bytes = lines.as_bytes();
        let start = memchr::memrchr(b'\n', &bytes[..found.start()]).map_or(0, |end| end + 1);
        let rest = memchr::memchr(b'\n', &bytes[found.end()..]);
        let end = rest.map_or(lines.len(), |rest| found.end() + rest);
        let touched = &lines[start..end];
        match memchr::memchr(b'\n', found.as_str().as_bytes()) {
            None => search(touched)?,
            Some(_) => touched.split('\n').try_for_each(&mut search)?,
        }
        let Some(unread) = lines.get(end + 1..) else { break };
        lines = unread;
    }
    Ok(())
}

/// Checking is much faster than replacing, and nearly always enough.
fn as_java_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

pub struct Grep<'a> {
    pub search: Search,
    pub folder: &'a Path,
    pub progress: &'a Progress,
}

impl Functions for Grep<'_> {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        self.search.map(input, output)
    }

    fn combiner(&self) -> Option<Combiner<'_>> {
        Some(ADD_COUNTS)
    }
}

impl Reducer for Grep<'_> {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        let Self { folder, progress, .. } = *self;
        let keys = Keys::default();
        let mut ranking = Collector::new(1, &keys, RANKING, None, folder, progress);
        while input.next_key()? {
            let rank = !total(input)?;
            ranking.emit(&rank.to_be_bytes(), input.key())?;
        }
        let mut file = ScratchFile::create(folder)?;
        ranking.finish(&mut file)?;
        let mut ranked =
            Merger::new(RANKING.fan_in, folder, progress).open(vec![file.take_run()])?;
        let mut digits = Vec::new();
        Groups::new(&mut ranked, &keys, progress)?.for_each(|rank, text| {
            digits.clear();
            write!(digits, "{}", !u64::from_be_bytes(rank.try_into()?))?;
            output.emit(&digits, text)
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{Record, seeded};

    fn matches(search: &Search, text: &[u8]) -> Vec<String> {
        let (progress, mut records) = (Progress::default(), Vec::<Record>::new());
        search.map(&mut Input::from_text(text, &progress), &mut records).unwrap();
        records.into_iter().map(|(key, _)| String::from_utf8(key).unwrap()).collect()
    }

    #[test]
    fn patterns_mean_what_they_do_in_java() {
        for (pattern, group, text, expected) in [
            (r"\w+", 0, &b"na\xc3\xafve_1"[..], &["na", "ve_1"][..]),
            (r"[\d\s]+", 0, "a1 \u{663}2".as_bytes(), &["1 ", "2"]),
            (r"\p{Upper}\P{Upper}", 0, "ÉaBcDE".as_bytes(), &["Bc"]),
            (r"\Qa.+\E|\<b\>", 0, b"aab a.+ <b> b", &["a.+", "<b>"]),
            (r"[[:digit:]]+", 0, b"12 :dig", &[":dig"]),
            (r"[]a]\++", 0, b"]++", &["]++"]),
            ("a*", 0, b"ab", &["a", "", ""]),
            ("^a.", 0, b"a\xff\r\nba1\ra2", &["a\u{fffd}", "a2"]),
            ("(a)|(b)", 2, b"ab", &["b"]),
        ] {
            assert_eq!(matches(&Search::new(pattern, group).unwrap(), text), expected, "{pattern}");
        }
    }

    #[test]
    fn what_cannot_be_done_is_refused() {
        for (pattern, group, cause) in [
            ("a++", 0, "possessive"),
            ("a(?=b)", 0, "look-around"),
            (r"(a)\1", 0, "backreferences"),
            ("(a)", 2, "no group 2"),
        ] {
            let error = Search::new(pattern, group).err().unwrap().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn searching_many_lines_at_once_changes_nothing() {
        let patterns = [r"a\s*b", "[^b]+b$", "^a|b$", r"\bab?", r"\Aa", "(?-m)^b", r"a\z", r"\b"];
        let searches = patterns.map(|pattern| {
            let search = || Search::new(pattern, 0).unwrap();
            (search(), search().record_by_record())
        });
        let bytes = prop::sample::select(b"aab \n\r\xff".to_vec());
        proptest!(seeded(200), |(text in prop::collection::vec(bytes, 0..40))| {
            for (fast, plain) in &searches {
                prop_assert_eq!(matches(fast, &text), matches(plain, &text), "{}", fast.in_line);
            }
        });
    }
}
