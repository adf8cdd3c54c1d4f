//! The pod that submits one attempt at a step of a `HadoopJob`, and the runs of a scheduled one.

mod orders;
#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;

use self::orders::{FOLDER, RunTime};
use super::{Labels, Manifest, Site, owned_by, pod};
use crate::names::{self, label};
use crate::resources::{HadoopJob, ONLY_STEP, Step};
use crate::step::PASSWORD_VARIABLE;

/// Where a step's pod gives its reports.
pub const REPORT_PORT: u16 = 8050;
const ORDERS_FILE: &str = ".orders.json";
const VOLUME: &str = "files";
/// Kubernetes copies these names into labels.
const MAX_NAME: usize = 63;

/// The name of an attempt's Job and ConfigMap. Attempts count from 1.
pub fn attempt_name(job: &str, step: &str, attempt: i32) -> String {
    let number = if attempt == 1 { String::new() } else { format!("-{attempt}") };
    match step {
        ONLY_STEP => fitted(job, &format!("-{step}{number}")),
        // Without the digest, step `b-c` of `a` and step `c` of `a-b` would collide.
        _ => fitted(job, &format!("-{step}-{:.4}{number}", names::digest(step))),
    }
}

/// The name of the HadoopJob that a schedule makes for `time`.
pub fn run_name(template: &str, time: Timestamp) -> String {
    fitted(template, &time.strftime("-%Y%m%d-%H%M").to_string())
}

fn fitted(name: &str, suffix: &str) -> String {
    const DIGEST: usize = 8;
    if name.len() + suffix.len() <= MAX_NAME {
        return format!("{name}{suffix}");
    }
    let kept = MAX_NAME - suffix.len() - DIGEST;
    format!("{name:.kept$}{:.DIGEST$}{suffix}", names::digest(name))
}

/// The ConfigMap of the attempt's files, then its Job.
pub fn attempt(
    site: &Site,
    job: &HadoopJob,
    run_time: Timestamp,
    step: &Step,
    number: i32,
) -> [Manifest; 2] {
    let name = attempt_name(&job.name_any(), &step.name, number);
    let labels = Labels::from([
        (label::MANAGED_BY, names::MANAGER.into()),
        (label::JOB, job.name_any()),
        (label::STEP, step.name.clone()),
        (label::DRIVER_OF, site.name.clone()),
    ]);
    let metadata = owned_by(job, &name, &labels);

    let tag = format!("hadoopjob-{}-{}", job.uid().unwrap_or_default(), step.name);
    let run_time = RunTime::new(run_time);
    let mut files = orders::files(&step.work, &run_time);
    files.insert(ORDERS_FILE.into(), json!(orders::orders(&step.work, tag, &run_time)).to_string());

    let volume = json!({"name": VOLUME, "configMap": {"name": name, "defaultMode": 0o555}});
    let command = ["howdah".into(), "step".into(), format!("{FOLDER}/{ORDERS_FILE}")];
    let options = &site.cluster.spec.resource_manager;
    let mut pod = pod::one_off(site, options, "job", &command, &[(VOLUME, FOLDER)], vec![volume]);
    pod::act_as(site, &mut pod, job.spec.user());
    let container = &mut pod["containers"][0];
    if let Some(image) = &job.spec.image {
        container["image"] = json!(image);
    }
    if let Some(resources) = &job.spec.resources {
        container["resources"] = json!(resources);
    }
    // Executors dial a driver that runs here, and cannot resolve this pod's host name.
    pod::pass_field(container, "SPARK_LOCAL_HOSTNAME", "status.podIP");
    pod::pass_field(container, PASSWORD_VARIABLE, "metadata.uid");
    [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": files}),
        json!({
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            // Running it again could repeat its effects, so only `retries` may.
            "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }),
    ]
}

/// The HadoopJob that the schedule of `template` makes for `time`.
pub fn run(template: &HadoopJob, time: Timestamp) -> Manifest {
    let name = template.name_any();
    let labels =
        Labels::from([(label::MANAGED_BY, names::MANAGER.into()), (label::SCHEDULE, name.clone())]);
    let mut spec = template.spec.clone();
    (spec.schedule, spec.run_time) = (None, Some(time.to_string()));
    json!({
        "apiVersion": "howdah.dev/v1alpha1",
        "kind": "HadoopJob",
        "metadata": owned_by(template, &run_name(&name, time), &labels),
        "spec": spec,
    })
}
