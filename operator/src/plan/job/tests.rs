use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use super::*;
use crate::fixtures::{self, parse};

/// A HadoopJob and the Jobs that have been made for it.
struct World {
    job: HadoopJob,
    cluster: Option<HadoopCluster>,
    attempts: Vec<Job>,
    launched: Vec<(String, i32)>,
    now: Timestamp,
}

impl World {
    fn new(spec: Value) -> Self {
        let (job, cluster) = (fixtures::job(spec), Some(cluster("True")));
        Self { job, cluster, attempts: vec![], launched: vec![], now: Timestamp::UNIX_EPOCH }
    }

    /// Makes the plan's Jobs, and returns the status that the operator would then write.
    fn launch(&mut self) -> HadoopJobStatus {
        let Self { job, cluster, attempts, now, .. } = &*self;
        let reports = &BTreeMap::new();
        let plan =
            plan(&Seen { job, cluster: cluster.as_ref(), attempts, pods: &[], reports, now: *now });
        for (step, number) in plan.launches {
            let name = attempt_name("count", &step.name, number);
            self.attempts.push(parse(json!({"metadata": {"name": name}})));
            self.launched.push((step.name, number));
        }
        plan.status
    }

    fn pass(&mut self) -> HadoopJobStatus {
        let status = self.launch();
        self.job.status.insert(status).clone()
    }

    fn end(&mut self, attempt: usize, condition: &str) {
        let conditions = json!({"conditions": [{"type": condition, "status": "True"}]});
        self.attempts[attempt].status = parse(conditions);
    }
}

#[test]
fn a_job_waits_for_its_user() {
    let mut world = World::new(json!({"user": "ada", "script": "ls"}));
    let complete = world.pass().conditions.0.remove(0);
    assert_eq!(complete.message, "cluster lake has no user ada: add it to security.users");
    assert!(world.launched.is_empty());
    let status = world.cluster.as_mut().unwrap().status.as_mut().unwrap();
    status.users.push(parse(json!({"name": "ada"})));
    world.pass();
    assert_eq!(world.launched.len(), 1);
}

fn cluster(available: &str) -> HadoopCluster {
    let mut cluster = fixtures::cluster(json!({}));
    let conditions = json!([{"type": "Available", "status": available}]);
    cluster.status = Some(parse(json!({"conditions": conditions, "users": [{"name": "howdah"}]})));
    cluster
}

fn step(name: &str, after: &[&str]) -> Value {
    json!({"name": name, "after": after, "script": "true"})
}

#[test]
fn a_job_waits_until_its_cluster_is_available() {
    for (cluster, reason) in [
        (None, "ClusterNotFound"),
        (Some(fixtures::cluster(json!({}))), "WaitingForCluster"),
        (Some(cluster("False")), "WaitingForCluster"),
    ] {
        let mut world = World { cluster, ..World::new(json!({"script": "true"})) };
        assert_eq!(world.pass().conditions.0[0].reason, reason);
        assert!(world.launched.is_empty());
    }
}

#[test]
fn a_failure_skips_only_what_comes_after_it() {
    let steps =
        [step("last", &["middle"]), step("middle", &["bad"]), step("bad", &[]), step("good", &[])];
    let mut world = World::new(json!({"steps": steps}));
    world.pass();
    world.end(0, "Failed");
    assert!(!world.pass().phase.is_final());
    world.end(1, "Complete");
    let status = world.pass();
    let phases = Vec::from_iter(status.steps.iter().map(|step| (&*step.name, step.phase)));
    let (skipped, good) = (Phase::Skipped, Phase::Succeeded);
    assert_eq!(
        phases,
        [("bad", Phase::Failed), ("middle", skipped), ("last", skipped), ("good", good)]
    );
    assert!(status.conditions.met(kind::FAILED).unwrap().message.starts_with("step bad: "));
    assert_eq!(status.progress.unwrap(), "1 of 4 steps");
}

#[test]
fn a_retry_waits_out_its_pause_and_stops_at_the_limit() {
    let mut world =
        World::new(json!({"script": "false", "retries": {"limit": 1, "delaySeconds": 5}}));
    world.pass();
    world.end(0, "Failed");
    for launched in [1, 1, 2] {
        assert_eq!(world.pass().phase, Phase::Pending);
        assert_eq!(world.launched.len(), launched);
        world.now += SignedDuration::from_secs(3);
    }
    world.end(1, "Failed");
    let status = world.pass();
    assert_eq!((status.phase, status.steps[0].attempts), (Phase::Failed, 2));
}

#[test]
fn a_job_that_someone_deleted_is_not_made_again() {
    let mut world = World::new(json!({"script": "true"}));
    world.pass();
    world.pass();
    world.attempts.clear();
    assert_eq!((world.pass().phase, world.launched.len()), (Phase::Failed, 1));
}

#[test]
fn a_cycle_fails_before_anything_runs() {
    let mut world =
        World::new(json!({"steps": [step("a", &["b"]), step("b", &["a"]), step("c", &[])]}));
    assert!(world.pass().conditions.met(kind::FAILED).unwrap().message.ends_with(": a, b"));
    assert!(world.launched.is_empty());
}

#[test]
fn no_attempt_runs_twice_or_early_whenever_the_operator_dies() {
    for seed in 0..200 {
        let random = &mut StdRng::seed_from_u64(seed);
        let names = ["a", "b", "c", "d", "e"];
        let steps = Vec::from_iter((0..names.len()).map(|index| {
            let after = Vec::from_iter(names[..index].iter().copied().filter(|_| random.random()));
            let mut step = step(names[index], &after);
            step["retries"] = json!({"limit": 2, "delaySeconds": 1});
            step
        }));
        let mut world = World::new(json!({"steps": steps}));
        let (mut running, mut succeeded) = (Vec::new(), BTreeSet::new());
        let has_ended = (0..1000).any(|_| {
            let before = world.launched.len();
            // Half the time it dies between making the Jobs and writing the status.
            let is_final = if random.random() {
                world.pass().phase.is_final()
            } else {
                _ = world.launch();
                false
            };
            for (index, (name, _)) in world.launched.iter().enumerate().skip(before) {
                let step = world.job.spec.steps.iter().find(|step| step.name == *name).unwrap();
                assert!(step.after.iter().all(|name| succeeded.contains(name)), "seed {seed}");
                assert!(!succeeded.contains(name), "seed {seed}");
                assert!(
                    running.iter().all(|&other: &usize| world.launched[other].0 != *name),
                    "seed {seed}"
                );
                running.push(index);
            }
            if !running.is_empty() {
                let index = running.swap_remove(random.random_range(..running.len()));
                let works: bool = random.random();
                succeeded.extend(works.then(|| world.launched[index].0.clone()));
                world.end(index, if works { "Complete" } else { "Failed" });
            }
            world.now += SignedDuration::from_secs(1);
            is_final
        });
        assert!(has_ended, "seed {seed}");
        assert_eq!(BTreeSet::from_iter(&world.launched).len(), world.launched.len(), "seed {seed}");
        let phase = world.job.status.unwrap().phase;
        assert_eq!(phase == Phase::Succeeded, succeeded.len() == names.len(), "seed {seed}");
    }
}
