//! The entries by which `e2e/fuzz` reaches the examples' private parsers.

use howdah_config::Configuration;

use super::arguments::Arguments;
use super::{dfsio, nnbench, sort};

pub fn example_options(args: &[String]) {
    let arguments = || Arguments::new(args.to_vec());
    _ = (dfsio::Options::parse(arguments()), nnbench::Options::parse(arguments()));
    _ = sort::Options::parse(&Configuration::new(), arguments());
}
