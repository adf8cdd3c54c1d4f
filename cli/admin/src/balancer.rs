//! `howdah balancer`. The NameNode moves the blocks; this names a threshold and shows the progress.

use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use howdah_config::{Configuration, TOOL_FAILED};
use howdah_control::admin::admin_client::AdminClient;
use howdah_control::admin::{BalanceReply, BalanceRequest};
use howdah_hdfs_wire::size_for_people;

use crate::{complain, control, print, wants_help};

pub const USAGE: &str = "\
Usage: howdah balancer [-threshold <percent>] [-idleiterations <count>] [-policy datanode | blockpool]

Moves blocks until the share of its space that each DataNode uses is near the cluster's. The NameNode
also does so by itself.
  -threshold        how near, in percentage points from 1 to 100; 10 by default
  -idleiterations   give up after this many iterations with nothing to move; 5 by default, -1 for never
  -policy           both are the same, since a DataNode has one block pool
";
const HEADER: &str = "Time Stamp               Iteration#  Bytes Already Moved  Bytes Left To Move  \
                      Bytes Being Moved  NameNode\n";
/// The early iterations are short, and say little about whether anything will move.
const MIN_IDLE_TIME: Duration = Duration::from_secs(10);

/// Hadoop's codes -2, -3 and -4.
const NO_MOVE_BLOCK: u8 = 254;
const NO_MOVE_PROGRESS: u8 = 253;
const IO_EXCEPTION: u8 = 252;

#[derive(Debug, PartialEq)]
pub(crate) struct Options {
    threshold_percent: f64,
    max_idle_iterations: Option<u32>,
}

/// `args` come without the generic options.
pub async fn balancer(conf: Configuration, args: Vec<String>) -> ExitCode {
    if wants_help(&args) {
        return print(USAGE).map_or(TOOL_FAILED.into(), |()| ExitCode::SUCCESS);
    }
    let options = match parse(&args) {
        Ok(options) => options,
        Err(error) => {
            complain(&format!("balancer: {error:#}\n{USAGE}"));
            return TOOL_FAILED.into();
        }
    };
    let began = Instant::now();
    let outcome = balance(&conf, &options).await;
    let (code, verdict) = outcome.unwrap_or_else(|error| (IO_EXCEPTION, format!("{error:#}")));
    let took = format!("{:24} Balancing took {}", now(), length(began.elapsed()));
    print(&format!("{verdict}. Exiting...\n{took}\n")).map_or(IO_EXCEPTION, |()| code).into()
}

pub(crate) fn parse(args: &[String]) -> Result<Options> {
    let mut options = Options { threshold_percent: 10.0, max_idle_iterations: Some(5) };
    let mut args = args.iter();
    while let Some(flag) = args.next() {
        let mut value = || args.next().with_context(|| format!("{flag} needs a value"));
        match &*flag.to_ascii_lowercase() {
            "-threshold" => {
                let text = value()?;
                let percent = text.parse().ok().filter(|percent| (1.0..=100.0).contains(percent));
                options.threshold_percent = percent.with_context(|| {
                    format!("Expecting a number in the range of [1.0, 100.0]: {text}")
                })?;
            }
            "-idleiterations" => {
                let count: i32 = value()?.parse().context("-idleiterations needs a number")?;
                options.max_idle_iterations = count.try_into().ok();
            }
            "-policy" => match &*value()?.to_ascii_lowercase() {
                "datanode" | "blockpool" => {}
                other => bail!("Illegal policy name: {other}"),
            },
            _ => bail!("the option {flag} is unsupported"),
        }
    }
    Ok(options)
}

/// Returns the exit code and the reason for it.
async fn balance(conf: &Configuration, options: &Options) -> Result<(u8, String)> {
    let nameservice = control(conf).await?;
    let uri = conf.trimmed(howdah_config::keys::DEFAULT_FS).unwrap_or_default();
    let request = BalanceRequest { threshold_percent: options.threshold_percent };
    let (mut progress, mut pauses, began) =
        (Progress::default(), crate::growing_pauses(), Instant::now());
    print(HEADER)?;
    loop {
        let pass = async |channel| AdminClient::new(channel).balance(request).await;
        let reply = nameservice.call(pass).await?;
        let iteration = progress.iterations;
        let verdict = progress.note(reply, began.elapsed(), options);
        let [moved, left, moving] =
            [progress.moved, reply.bytes_left_to_move, reply.bytes_being_moved]
                .map(size_for_people);
        print(&format!(
            "{:24} {iteration:10}  {moved:>19}  {left:>18}  {moving:>17}  {uri}\n",
            now()
        ))?;
        match verdict {
            Some(verdict) => return Ok(verdict),
            None => tokio::time::sleep(pauses()).await,
        }
    }
}

#[derive(Default)]
struct Progress {
    iterations: u64,
    /// Since this command began.
    moved: u64,
    /// The active's own count, which a failover resets.
    last_count: Option<u64>,
    idle_iterations: u32,
    last_busy_at: Duration,
}

impl Progress {
    fn note(
        &mut self,
        reply: BalanceReply,
        at: Duration,
        options: &Options,
    ) -> Option<(u8, String)> {
        let earlier = self.last_count.replace(reply.bytes_moved);
        let newly_moved = earlier.map_or(0, |earlier| reply.bytes_moved.saturating_sub(earlier));
        self.moved += newly_moved;
        self.iterations += 1;
        if reply.bytes_left_to_move == 0 && reply.bytes_being_moved == 0 {
            return Some((0, "The cluster is balanced".into()));
        }
        if newly_moved > 0 || reply.bytes_being_moved > 0 {
            (self.idle_iterations, self.last_busy_at) = (0, at);
            return None;
        }
        if reply.stuck && options.max_idle_iterations.is_some() {
            return Some((NO_MOVE_BLOCK, "No block can be moved".into()));
        }
        self.idle_iterations = self.idle_iterations.saturating_add(1);
        let idle = self.idle_iterations;
        let is_stalled =
            idle >= options.max_idle_iterations? && at - self.last_busy_at >= MIN_IDLE_TIME;
        is_stalled
            .then(|| (NO_MOVE_PROGRESS, format!("No block has been moved for {idle} iterations")))
    }
}

fn now() -> String {
    jiff::Zoned::now().strftime("%b %-d, %Y, %-I:%M:%S %p").to_string()
}

fn length(time: Duration) -> String {
    let (count, unit) = match time.as_millis() as f64 {
        millis @ ..1e3 => (millis, "milliseconds"),
        millis @ ..60e3 => (millis / 1e3, "seconds"),
        millis @ ..3600e3 => (millis / 60e3, "minutes"),
        millis => (millis / 3600e3, "hours"),
    };
    format!("{count:?} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(line: &str) -> Result<Options> {
        parse(&line.split_whitespace().map(String::from).collect::<Vec<_>>())
    }

    /// Replies of bytes left, being moved and moved, four seconds apart. A last byte is stuck. Gives the
    /// index of the one that ends the run, the exit code and the bytes moved.
    fn follow(line: &str, replies: &[[u64; 3]]) -> Option<(usize, u8, u64)> {
        let mut progress = Progress::default();
        replies.iter().enumerate().find_map(|(index, &[left, moving, moved])| {
            let reply = BalanceReply {
                bytes_left_to_move: left,
                bytes_being_moved: moving,
                bytes_moved: moved,
                stuck: left == 1,
            };
            let at = Duration::from_secs(4 * index as u64);
            let (code, _) = progress.note(reply, at, &options(line).unwrap())?;
            Some((index, code, progress.moved))
        })
    }

    #[test]
    fn a_run_ends_when_balanced_or_stuck_and_counts_its_own_bytes_across_a_failover() {
        assert_eq!(follow("", &[[9, 4, 100], [5, 5, 104], [0, 5, 0], [0, 0, 5]]), Some((3, 0, 9)));
        assert_eq!(follow("", &[[9, 0, 7]; 9]), Some((4, NO_MOVE_PROGRESS, 0)));
        assert_eq!(follow("", &[[1, 8, 0], [1, 0, 8], [1, 0, 8]]), Some((2, NO_MOVE_BLOCK, 8)));
        let stalls = [[9, 4, 0], [5, 0, 4], [5, 0, 4], [5, 0, 4], [5, 0, 4]];
        assert_eq!(follow("-idleiterations 1", &stalls), Some((4, NO_MOVE_PROGRESS, 4)));
        assert_eq!(follow("-idleiterations -1", &[[9, 0, 7]; 9]), None);
    }

    #[test]
    fn senseless_options_are_refused() {
        assert_eq!(options("-Threshold 2.5 -policy datanode").unwrap().threshold_percent, 2.5);
        for bad in ["-threshold", "-threshold 0.5", "-threshold NaN", "-policy x", "-include a"] {
            assert!(options(bad).is_err(), "{bad}");
        }
    }
}
