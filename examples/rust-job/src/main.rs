//! Jobs on Howdah's Rust API. Run it where `HADOOP_CONF_DIR` names a cluster:
//!
//! ```text
//! rust-job -Dmapreduce.job.reduces=4 -files stop-words words /books /ranking
//! rust-job weather /stations /readings /summaries
//! ```

mod weather;
mod words;

use std::process::ExitCode;

use anyhow::bail;
use howdah_mapreduce::api;

fn main() -> ExitCode {
    api::main([words::count(), words::rank(), weather::summarize()], |cluster, args| match args {
        [job, input, output] if job == "words" => words::run(cluster, input, output),
        [job, stations, readings, output] if job == "weather" => {
            weather::run(cluster, stations, readings, output)
        }
        _ => bail!("expected `words IN OUT` or `weather STATIONS READINGS OUT`"),
    })
}
