//! The entry by which `e2e/fuzz` reaches the streaming command's options.

use howdah_config::Configuration;

use super::options::Options;

pub fn streaming_options(args: Vec<String>) {
    _ = Options::parse(&mut Configuration::new(), args);
}
