//! Word count. A word is a run of bytes between the delimiters of Java's `StringTokenizer`.

use std::io::Write;

use anyhow::Result;

use super::arguments::{Arguments, as_path, usage};
use super::{Command, Example, USUAL_EXIT_CODES};
use crate::api::Cluster;
use crate::engine::{Combiner, Groups, Reducer, Sink};
use crate::io::{Input, InputFormat, InputSpec, OutputFormat};
use crate::programs::Functions;

pub const COMMAND: Command = Command {
    name: "wordcount",
    synopsis: "IN... OUT",
    purpose: "Counts the words in the files, folders or globs IN.",
    exit_codes: USUAL_EXIT_CODES,
    run,
};

/// Counts travel to reducers as eight little-endian bytes.
pub const ONE: &[u8] = &1u64.to_le_bytes();

pub const ADD_COUNTS: Combiner<'_> = Combiner::Fold(|total, value| {
    total.copy_from_slice(&(count(total) + count(value)).to_le_bytes());
});

fn run(cluster: &Cluster, mut args: Arguments) -> Result<()> {
    let mut inputs = Vec::new();
    while let Some(arg) = args.next() {
        inputs.push(as_path(arg)?);
    }
    let output = inputs.pop().filter(|_| !inputs.is_empty());
    let output = output.ok_or_else(|| usage("wordcount needs an input and an output"))?;
    let conf = cluster.conf().clone();
    let (input, format) =
        (InputSpec::paths(InputFormat::text(&conf)?, inputs), OutputFormat::text(&conf)?);
    cluster.submit("word count", Example::WordCount.request(conf, input, output, format)?)?;
    Ok(())
}

pub struct WordCount {
    pub is_map_only: bool,
}

impl Functions for WordCount {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let one: &[u8] = if self.is_map_only { b"1" } else { ONE };
        while let Some(line) = input.next_line()? {
            for word in line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
                output.emit(word, one)?;
            }
        }
        Ok(())
    }

    fn combiner(&self) -> Option<Combiner<'_>> {
        Some(ADD_COUNTS)
    }
}

impl Reducer for WordCount {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        let mut digits = Vec::new();
        while input.next_key()? {
            digits.clear();
            write!(digits, "{}", total(input)?)?;
            output.emit(input.key(), &digits)?;
        }
        Ok(())
    }
}

/// The sum of the current key's counts.
pub fn total(input: &mut Groups<'_>) -> Result<u64> {
    let mut total = 0;
    while let Some((_, value)) = input.next_record()? {
        total += count(value);
    }
    Ok(total)
}

fn count(value: &[u8]) -> u64 {
    u64::from_le_bytes(value.try_into().expect("every value comes from `map`"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::progress::Progress;

    #[test]
    fn words_end_only_at_the_five_delimiters_of_java() {
        let (progress, mut records) = (Progress::default(), Vec::new());
        let text = b"  a\tb\x0cc\rd\x0be \xc2\xa0 \xff\n";
        WordCount { is_map_only: false }
            .map(&mut Input::from_text(text, &progress), &mut records)
            .unwrap();
        let words: Vec<_> = records.iter().map(|(word, _)| &word[..]).collect();
        assert_eq!(words, [&b"a"[..], b"b", b"c", b"d\x0be", b"\xc2\xa0", b"\xff"]);
    }
}
