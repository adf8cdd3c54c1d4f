//! One libFuzzer program for every target, so that it links once. `run` starts it.
//!
//! `FUZZ_TARGET` names a family of parsers, and the first byte of an input picks one of them. With
//! `FUZZ_SEEDS`, it first writes the family's seeds into that folder.

#![no_main]

mod credentials;
mod formats;
mod included;
mod stored;
mod text;
mod watchdog;
mod wire;
mod wiretap;

use std::borrow::Cow;
use std::path::Path;
use std::sync::LazyLock;

/// A parser may refuse any input. It may not panic, hang or take memory without bound.
struct Parser {
    name: &'static str,
    /// Inputs that it accepts, from which the fuzzer starts.
    seeds: fn() -> Vec<Vec<u8>>,
    feed: fn(&[u8]),
}

const TARGETS: &[(&str, &[Parser])] = &[
    ("formats", formats::PARSERS),
    ("text", text::PARSERS),
    ("wire", wire::PARSERS),
    ("credentials", credentials::PARSERS),
    ("stored", stored::PARSERS),
];

static PARSERS: LazyLock<&[Parser]> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").expect("FUZZ_TARGET is set");
    TARGETS.iter().find(|target| target.0 == name).expect("FUZZ_TARGET names a target").1
});

libfuzzer_sys::fuzz_target!(init: start(), |input: &[u8]| {
    if let [choice, input @ ..] = input
        && let Some(parser) = PARSERS.get(usize::from(*choice))
    {
        watchdog::note_progress();
        (parser.feed)(input);
    }
});

fn start() {
    if let Some(folder) = std::env::var_os("FUZZ_SEEDS") {
        write_seeds(Path::new(&folder));
    }
    watchdog::start();
}

fn write_seeds(folder: &Path) {
    for (choice, parser) in (0u8..).zip(*PARSERS) {
        for (index, seed) in (parser.seeds)().into_iter().enumerate() {
            let path = folder.join(format!("seed-{}-{index}", parser.name));
            std::fs::write(path, [vec![choice], seed].concat()).expect("a seed is written");
        }
    }
}

fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().to_vec()).collect()
}

fn text(input: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(input)
}

/// For a parser that takes two things: the text before the first zero byte, and the bytes after it.
fn pair(input: &[u8]) -> (Cow<'_, str>, &[u8]) {
    let mut parts = input.splitn(2, |byte| *byte == 0);
    (text(parts.next().unwrap_or_default()), parts.next().unwrap_or_default())
}
