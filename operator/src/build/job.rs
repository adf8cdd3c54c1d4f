//! The pod that submits a `HadoopJob` and follows it to its end.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde_json::json;

use super::{Labels, Manifest, Site, owned_by, pod};
use crate::names::{self, label};
use crate::resources::{HadoopJob, Streaming};

const FILES: (&str, &str) = ("files", "/job");
const SCRIPT_FILE: &str = "script";

/// The ConfigMap of the job's files, then the Job.
pub fn objects(site: &Site, job: &HadoopJob) -> [Manifest; 2] {
    let name = names::job(&job.name_any());
    let labels =
        Labels::from([(label::MANAGED_BY, names::MANAGER.into()), (label::JOB, job.name_any())]);
    let metadata = owned_by(job, &name, &labels);

    let volume = json!({"name": FILES.0, "configMap": {"name": name, "defaultMode": 0o555}});
    let options = &site.cluster.spec.resource_manager;
    let pod = pod::one_off(site, options, "job", &command(job), &[FILES], vec![volume]);
    [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files(job)}),
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            // YARN retries tasks. Running the whole job again could repeat its effects.
            "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }),
    ]
}

fn files(job: &HadoopJob) -> BTreeMap<&str, String> {
    let streaming = job.spec.streaming.iter().flat_map(|streaming| &streaming.files);
    let script = job.spec.script.iter().map(|script| (SCRIPT_FILE, script));
    streaming
        .map(|(name, text)| (name.as_str(), text))
        .chain(script)
        // A shell or a `#!` line fails on what Windows editors add.
        .map(|(name, text)| (name, text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
        .collect()
}

fn command(job: &HadoopJob) -> Vec<String> {
    let spec = &job.spec;
    let words = |words: &[&str]| Vec::from_iter(words.iter().map(ToString::to_string));
    let settings = spec
        .settings
        .iter()
        .flat_map(|(key, value)| ["-D".to_owned(), format!("{key}={value}")])
        .collect();
    match (&spec.example, &spec.streaming) {
        (Some(example), _) => {
            [words(&["howdah", "example", &example.name]), settings, example.args.clone()].concat()
        }
        (_, Some(streaming)) => {
            [words(&["howdah", "streaming"]), settings, streaming_options(streaming)].concat()
        }
        // With a trap, the shell waits for the command that it is running before it stops.
        _ => words(&["sh", "-ec", &format!("trap 'exit 143' TERM; . {}/{SCRIPT_FILE}", FILES.1)]),
    }
}

fn streaming_options(streaming: &Streaming) -> Vec<String> {
    let files =
        Vec::from_iter(streaming.files.keys().map(|name| format!("{}/{name}", FILES.1))).join(",");
    let mut options = vec![("-files", Some(&files).filter(|files| !files.is_empty()))];
    options.extend(streaming.input.iter().map(|input| ("-input", Some(input))));
    options.extend([
        ("-output", Some(&streaming.output)),
        ("-mapper", Some(&streaming.mapper)),
        ("-combiner", streaming.combiner.as_ref()),
        ("-reducer", streaming.reducer.as_ref()),
    ]);
    options
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?.clone()]))
        .flatten()
        .collect()
}
