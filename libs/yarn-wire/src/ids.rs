//! Identifiers in Hadoop's text forms.

use std::fmt::{self, Display, Formatter};
use std::str::FromStr;

use crate::{ApplicationId, AttemptId, ContainerId, Invalid, NodeId};

/// How many bits of a container's sequence count. Those above them are the epoch.
const NUMBER_BITS: u32 = 40;

impl ApplicationId {
    pub fn attempt(self, number: u32) -> AttemptId {
        AttemptId { application: self, number }
    }

    /// The name that MapReduce uses for this application, such as `job_1700000000000_0001`.
    pub fn job_id(self) -> String {
        format!("job_{}_{:04}", self.cluster_timestamp, self.sequence)
    }

    pub fn from_job_id(text: &str) -> Result<Self, Invalid> {
        Self::parse("job_", text).ok_or_else(|| Invalid::new(format!("{text:?} is not a job id")))
    }

    fn parse(prefix: &str, text: &str) -> Option<Self> {
        let (timestamp, sequence) = text.strip_prefix(prefix)?.split_once('_')?;
        Some(Self { cluster_timestamp: timestamp.parse().ok()?, sequence: sequence.parse().ok()? })
    }
}

impl AttemptId {
    pub fn container(self, sequence: u64) -> ContainerId {
        ContainerId { attempt: self, sequence }
    }

    /// The container `number`, from 2, that the ResourceManager of `epoch` grants.
    pub fn container_in(self, epoch: u32, number: u64) -> ContainerId {
        self.container(u64::from(epoch) << NUMBER_BITS | number)
    }

    /// It needs no epoch, since an attempt's master is launched only once.
    pub fn master_container(self) -> ContainerId {
        self.container(1)
    }
}

impl ContainerId {
    /// The last epoch that fits in Hadoop's signed 64-bit sequence.
    pub const MAX_EPOCH: u32 = (i64::MAX >> NUMBER_BITS) as u32;

    pub fn epoch(self) -> u32 {
        (self.sequence >> NUMBER_BITS) as u32
    }

    /// The sequence without its epoch.
    pub fn number(self) -> u64 {
        self.sequence & ((1 << NUMBER_BITS) - 1)
    }

    pub fn application(self) -> ApplicationId {
        self.attempt.application
    }

    pub fn is_master(self) -> bool {
        self == self.attempt.master_container()
    }
}

impl Display for ApplicationId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.cluster_timestamp, self.sequence)
    }
}

impl Display for AttemptId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ApplicationId { cluster_timestamp, sequence } = self.application;
        write!(f, "appattempt_{cluster_timestamp}_{sequence:04}_{:06}", self.number)
    }
}

impl Display for ContainerId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let ApplicationId { cluster_timestamp, sequence } = self.application();
        f.write_str("container_")?;
        if self.epoch() > 0 {
            write!(f, "e{:02}_", self.epoch())?;
        }
        let (attempt, number) = (self.attempt.number, self.number());
        write!(f, "{cluster_timestamp}_{sequence:04}_{attempt:02}_{number:06}")
    }
}

impl Display for NodeId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

impl FromStr for ApplicationId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse("application_", text)
            .ok_or_else(|| Invalid::new(format!("{text:?} is not an application id")))
    }
}

impl AttemptId {
    fn parse(prefix: &str, text: &str) -> Option<Self> {
        let (application, number) = text.rsplit_once('_')?;
        Some(ApplicationId::parse(prefix, application)?.attempt(number.parse().ok()?))
    }
}

impl FromStr for AttemptId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        Self::parse("appattempt_", text)
            .ok_or_else(|| Invalid::new(format!("{text:?} is not an attempt id")))
    }
}

impl FromStr for ContainerId {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parse = || {
            let (rest, number) = text.strip_prefix("container_")?.rsplit_once('_')?;
            let (epoch, attempt) = match rest.strip_prefix('e') {
                Some(rest) => rest.split_once('_')?,
                None => ("0", rest),
            };
            let (epoch, number) = (epoch.parse().ok()?, number.parse().ok()?);
            let container = AttemptId::parse("", attempt)?.container_in(epoch, number);
            (container.epoch() == epoch && container.number() == number).then_some(container)
        };
        parse().ok_or_else(|| Invalid::new(format!("{text:?} is not a container id")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_read_and_print_as_in_hadoop() {
        let container: ContainerId = "container_1700000000000_0012_02_000034".parse().unwrap();
        assert_eq!(container.to_string(), "container_1700000000000_0012_02_000034");
        assert_eq!(container.attempt.to_string(), "appattempt_1700000000000_0012_000002");
        let application = container.application();
        assert_eq!("application_1700000000000_0012".parse(), Ok(application));
        assert_eq!(application.job_id(), "job_1700000000000_0012");
        assert_eq!(ApplicationId::from_job_id(&application.job_id()), Ok(application));
    }

    #[test]
    fn a_later_epoch_shows_in_a_containers_id() {
        let attempt: AttemptId = "appattempt_1700000000000_0012_000002".parse().unwrap();
        let container = attempt.container_in(7, 34);
        assert_eq!(container.sequence, 7_696_581_394_466);
        assert_eq!(container.to_string(), "container_e07_1700000000000_0012_02_000034");
        assert_eq!(container.to_string().parse(), Ok(container));
    }

    #[test]
    fn malformed_ids_are_refused() {
        for text in ["", "application_1", "application_1_2_3", "application_-1_2", "job_1_2"] {
            assert!(text.parse::<ApplicationId>().is_err(), "{text}");
        }
        let too_large = ["container_e16777216_1_2_3_4", "container_1_2_3_1099511627776"];
        for text in ["container_1_2_3", "container_e_1_2_3_4"].into_iter().chain(too_large) {
            assert!(text.parse::<ContainerId>().is_err(), "{text}");
        }
    }
}
