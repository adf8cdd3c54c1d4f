//! The entry by which `e2e/fuzz` reaches this crate's private parser.

use howdah_config::Configuration;

use crate::settings::Settings;

pub fn umask(text: &str) {
    _ = Settings::read(&Configuration::from_iter([("fs.permissions.umask-mode", text)]));
}
