//! The entries by which `e2e/fuzz` reaches this crate's private parsers.

use howdah_control::admin::Duty;

use crate::{balancer, duty, quota};

/// Reads a command line, and runs nothing.
pub fn command_line(args: &[String]) {
    _ = balancer::parse(args);
    let words = Vec::from_iter(args.iter().map(String::as_str));
    _ = [Duty::InService, Duty::Maintenance].map(|duty| duty::parse(duty, &words));
    for word in words {
        _ = (quota::parse_limit(word, true), quota::parse_limit(word, false));
    }
}
