//! Whether the node should get new containers. Trouble stops nothing that runs, and ends with its cause.
//!
//! `scratch` keeps the folders under their limit, and `script` runs the administrator's own check.

mod scratch;
mod script;

use std::convert::Infallible;
use std::fs;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

pub use self::scratch::keep_limiting_scratch;
use self::script::Script;
use crate::folders::free_bytes;
use crate::metrics::METRICS;
use crate::{Worker, machine, settings};

/// A disk that takes longer than this to store a few bytes has hung.
const DISK_PATIENCE: Duration = Duration::from_secs(60);
const PROBE_FILE: &str = ".probe";

pub struct Doctor {
    worker: Arc<Worker>,
    script: Option<Script>,
    /// Kept if it hangs, so that a hung disk holds one thread and no more.
    look: Option<JoinHandle<(Vec<String>, Load)>>,
}

/// What the machine says of itself.
#[derive(Clone, Copy, Default)]
struct Load {
    available_bytes: Option<u64>,
    pressures: [f64; 3],
}

impl Doctor {
    pub async fn new(worker: Arc<Worker>) -> Self {
        let script = match &worker.settings.health.script {
            Some(settings) => Some(Script::start(settings.clone()).await),
            None => None,
        };
        Self { worker, script, look: None }
    }

    pub async fn keep_examining(&mut self) -> Infallible {
        loop {
            sleep(self.worker.settings.health.interval).await;
            self.examine().await;
        }
    }

    pub async fn examine(&mut self) {
        let worker = self.worker.clone();
        let look =
            self.look.get_or_insert_with(|| tokio::task::spawn_blocking(move || look(&worker)));
        let (mut troubles, load) = match timeout(DISK_PATIENCE, look).await {
            Ok(seen) => {
                self.look = None;
                seen.unwrap_or_default()
            }
            Err(_) => (vec!["a scratch folder's disk does not answer".into()], Load::default()),
        };
        troubles.extend(self.worker.sandbox.trouble().map(String::from));
        troubles.extend(self.script.as_ref().and_then(Script::trouble));
        if self.worker.is_over_scratch.load(Ordering::Relaxed) {
            troubles
                .push(format!("its scratch folders hold more than {}", settings::SCRATCH_LIMIT));
        }
        let mut ledger = self.worker.ledger.lock();
        let runs_tasks = ledger.running().any(|container| !container.is_master());
        troubles.extend(overload(load, runs_tasks, &self.worker.settings.health));
        let trouble = troubles.join("; ");
        METRICS.healthy.set(trouble.is_empty().into());
        match ledger.set_trouble(&trouble) {
            true if trouble.is_empty() => tracing::info!("the node takes containers again"),
            true => tracing::warn!("the node takes no new containers: {trouble}"),
            false => {}
        }
    }
}

fn look(worker: &Worker) -> (Vec<String>, Load) {
    let min_free_bytes = worker.settings.space.min_free_bytes;
    let check = |folder: &Path| disk_trouble(folder, min_free_bytes);
    let mut troubles: Vec<_> = worker.folders.all().filter_map(|folder| check(folder)).collect();
    if !troubles.is_empty() {
        // If the disk is full, this is the space that the node itself can give back.
        worker.fetcher.empty_cache();
    } else if let Err(error) = worker.folders.repair() {
        troubles.push(format!("cannot write the containers' configuration: {error}"));
    }
    (
        troubles,
        Load { available_bytes: machine::available_bytes(), pressures: machine::pressures() },
    )
}

/// The text holds no reading, so that it changes, and is sent, only when the cause does.
fn disk_trouble(folder: &Path, min_free_bytes: u64) -> Option<String> {
    let probe = || -> io::Result<u64> {
        let file = folder.join(PROBE_FILE);
        fs::create_dir_all(folder)?;
        let written = fs::write(&file, PROBE_FILE);
        written.and(fs::remove_file(&file))?;
        free_bytes(folder)
    };
    let (name, megabytes) = (folder.display(), min_free_bytes >> 20);
    match probe() {
        Ok(free) if free >= min_free_bytes => None,
        Ok(_) => Some(format!("{name} has less than {megabytes} MB free")),
        Err(error) => Some(format!("cannot write in {name}: {error}")),
    }
}

/// Pressure closes only a node that runs tasks. Its jobs move on meanwhile, and it opens when the
/// last of them ends, so a cluster that is merely slow never stalls.
fn overload(load: Load, runs_tasks: bool, limits: &settings::Health) -> Vec<String> {
    let mut troubles = Vec::new();
    if load.available_bytes.is_some_and(|bytes| bytes < limits.min_free_memory_bytes) {
        troubles
            .push(format!("less than {} MB of memory is free", limits.min_free_memory_bytes >> 20));
    }
    let readings = machine::PRESSURES.iter().zip(load.pressures).zip(limits.max_pressures);
    for (((resource, ..), percent), limit) in readings {
        if runs_tasks && percent > limit {
            troubles.push(format!("work is stalled on {resource} for over {limit}% of the time"));
        }
    }
    troubles
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn a_busy_machine_stays_open_and_a_thrashing_one_closes_while_it_has_tasks() {
        let limits = Settings::for_test(Path::new("/")).0.health;
        let troubles = |megabytes: u64, pressures, runs_tasks| {
            overload(
                Load { available_bytes: Some(megabytes << 20), pressures },
                runs_tasks,
                &limits,
            )
        };
        assert!(troubles(500, [5.0, 60.0, 100.0], true).is_empty());
        assert_eq!(
            troubles(500, [70.0, 60.0, 100.0], true),
            ["work is stalled on memory for over 40% of the time"]
        );
        assert!(troubles(500, [100.0; 3], false).is_empty());
        assert_eq!(troubles(10, [0.0; 3], false), ["less than 64 MB of memory is free"]);
    }

    #[test]
    fn a_full_or_unwritable_folder_is_trouble_and_a_missing_one_is_made() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("scratch");
        assert_eq!(disk_trouble(&folder, 0), None);
        assert!(disk_trouble(&folder, u64::MAX).unwrap().contains("MB free"));
        fs::remove_dir(&folder).unwrap();
        fs::write(&folder, "").unwrap();
        assert!(disk_trouble(&folder, 0).unwrap().starts_with("cannot write in"));
    }
}
