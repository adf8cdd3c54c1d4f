//! The settings of block management. `docs/settings/namenode.md` describes them.

use std::time::Duration;

use howdah_config::{Configuration, Error, keys};

use super::balance::Threshold;

const THRESHOLD: &str = "howdah.balancer.threshold";
const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub dead_after: Duration,
    /// How long a node that is to stop waits for the writers that depend on it.
    pub writer_patience: Duration,
    pub balances_by_itself: bool,
    pub balance_threshold: Threshold,
}

impl Settings {
    pub fn from_conf(conf: &Configuration) -> Result<Self, Error> {
        let points = conf.parse_or(THRESHOLD, 10.0)?;
        Ok(Self {
            dead_after: conf.duration_or(keys::NAMENODE_DEAD_AFTER, 30 * SECOND, SECOND)?,
            writer_patience: conf.duration_or(
                "howdah.namenode.drain.writer-wait",
                10 * 60 * SECOND,
                SECOND,
            )?,
            balances_by_itself: conf.bool_or("howdah.balancer.enabled", true)?,
            balance_threshold: Threshold::of_points(points)
                .map_err(|reason| Error::invalid(THRESHOLD, points, reason))?,
        })
    }
}
