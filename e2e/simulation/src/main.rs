//! Runs the real NameNode, DataNode and client under seeded faults, against a model.
//!
//! | Module | Job |
//! |---|---|
//! | `batch` | runs many seeds, each in a process of its own |
//! | `story` | one seed: first start, faults, healing |
//! | `faults` | what goes wrong, within what the promise covers |
//! | `clients` | the work, and the model that judges its results |
//! | `audit` | what counts as fully recovered |
//! | `cluster` | the daemons and their settings |
//! | `world` | machines, time, randomness and the network |
//! | `report` | failures, tallies and traces |

mod audit;
mod batch;
mod clients;
mod cluster;
mod faults;
mod report;
mod story;
mod world;

use clap::{Parser, Subcommand};
use tracing_subscriber::filter::Targets;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(about)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs a range of seeds
    Seeds(batch::Options),
    /// Runs one seed
    Replay {
        seed: u64,
        /// What to log, such as `info` or `info,howdah_namenode=debug`
        #[arg(long, default_value = "info,openraft=off")]
        log: Targets,
    },
}

fn main() -> anyhow::Result<()> {
    match Arguments::parse().command {
        Command::Seeds(options) => batch::run(&options),
        Command::Replay { seed, log } => {
            world::take_over_process(seed);
            report::begin(log);
            story::tell(seed);
            report::pass()
        }
    }
}
