//! Turns what happens into events for the plan, and carries out the plan's actions.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture};
use howdah_yarn_client::Master;
use howdah_yarn_client::wire::{self, Ask, Completion, Launch, Resources, exit_status};
use tokio::time::MissedTickBehavior;

use super::plan::{Action, AskId, Event, Node, Outcome, Plan, WorkerId};
use super::workers::Workers;
use crate::job::Job;
use crate::settings::Settings;
use crate::staging::Journal;
use crate::status::{NodeName, Status};
use crate::{encoding, history};

/// Ticks find attempts that are stuck, slow or starved. No other work waits for one.
const TICK: Duration = Duration::from_millis(100);

/// How often the journal and the job's watchers are brought up to date. A job that is over sooner
/// has no journal.
const CHECKPOINT_INTERVAL: Duration = Duration::from_millis(500);

pub struct Driver<'a> {
    pub attempt: wire::AttemptId,
    pub session: &'a mut Master,
    pub job: &'a Job,
    pub plan: Plan,
    pub workers: Workers,
    pub launch: Launch,
}

impl Driver<'_> {
    /// Runs the tasks. Returns the plan as it ended, and why the job failed if it did.
    pub async fn run(mut self, journal: Journal) -> Result<(Plan, Option<String>)> {
        let (start_time, started) = (history::now(), Instant::now());
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let (mut resting, mut last_checkpoint) = (Some(journal), started);
        let mut writing: Option<BoxFuture<'_, (Journal, Status)>> = None;
        let mut reported = self.status();
        self.report(&reported).await;

        let mut event = Event::Tick;
        let failure = 'job: loop {
            for action in self.plan.handle(event, start_time + started.elapsed()) {
                self.perform(action).await;
            }
            match self.plan.outcome() {
                Some(Outcome::Succeeded) => break None,
                Some(Outcome::Failed(task)) => {
                    break Some(format!("Task failed {}", task.name(self.attempt.application)));
                }
                None => {}
            }
            if let Some(journal) =
                resting.take_if(|_| last_checkpoint.elapsed() >= CHECKPOINT_INTERVAL)
            {
                last_checkpoint = Instant::now();
                writing = Some(self.checkpoint(journal));
            }
            event = loop {
                tokio::select! {
                    event = self.session.next_event() => match self.translate(event?)? {
                        Heard::Event(event) => break event,
                        Heard::Refusal(reason) => break 'job Some(reason),
                        Heard::Nothing => {}
                    },
                    (worker, update) = self.workers.next_update() => break Event::Update(worker, update),
                    _ = ticks.tick() => break Event::Tick,
                    Some((journal, status)) = OptionFuture::from(writing.as_mut()) => {
                        (resting, writing) = (Some(journal), None);
                        if status != reported {
                            self.report(&status).await;
                            reported = status;
                        }
                    }
                }
            };
        };
        // The last tasks are often the longest, and a commit can take a while.
        if last_checkpoint > started {
            if let Some(writing) = writing {
                resting = Some(writing.await.0);
            }
            if let Some(journal) = resting {
                self.checkpoint(journal).await;
            }
        }
        Ok((self.plan, failure))
    }

    /// The status is reported only once the journal has caught up with it. So a task that a watcher
    /// has seen done is not done again by the next master.
    fn checkpoint(&mut self, mut journal: Journal) -> BoxFuture<'static, (Journal, Status)> {
        let (changes, status) = (self.plan.take_changes(), self.status());
        async move {
            journal.append(&changes).await;
            (journal, status)
        }
        .boxed()
    }

    fn status(&self) -> Status {
        Status { output: self.job.output.clone(), ..self.plan.status() }
    }

    async fn report(&mut self, status: &Status) {
        let (maps, reducers) = (status.tasks.map, status.tasks.reduce);
        let overall = match reducers.total {
            0 => maps.progress,
            _ => maps.progress.midpoint(reducers.progress),
        };
        self.session.report(overall, encoding::encode(status).into()).await;
    }

    fn translate(&mut self, event: howdah_yarn_client::Event) -> Result<Heard> {
        use howdah_yarn_client::Event as Yarn;
        Ok(Heard::Event(match event {
            Yarn::Refused(refusal) => return Ok(Heard::Refusal(refusal.reason)),
            Yarn::Granted(grant) => Event::Granted {
                ask: AskId(grant.ask),
                worker: WorkerId(grant.container.sequence),
                node: node(&grant.node)?,
            },
            Yarn::Completed(completion) => {
                self.workers.remove(WorkerId(completion.container.sequence));
                exited(completion)
            }
            Yarn::WantedBack(container) => Event::WantedBack(WorkerId(container.sequence)),
            Yarn::NodeAdded(added) => match usable_nodes(&[added], &self.job.settings)?.pop() {
                Some(node) => Event::NodeAdded(node),
                None => return Ok(Heard::Nothing),
            },
            Yarn::NodeLost(id) => Event::NodeLost { host: id.host, port: id.port },
            Yarn::NodeDraining(id) => Event::NodeDraining { host: id.host, port: id.port },
        }))
    }

    async fn perform(&mut self, action: Action) {
        match action {
            Action::Ask { ask: AskId(id), hosts, is_strict: strict, avoid_hosts } => {
                let resources = worker_resources(&self.job.settings);
                self.session
                    .ask(Ask { id, resources, hosts, strict, avoid_hosts, ..Ask::default() })
                    .await;
            }
            Action::Cancel(ask) => self.session.cancel(ask.0).await,
            Action::Start(worker) => {
                self.workers.expect(worker);
                self.session.start(self.attempt.container(worker.0), self.launch.clone()).await;
            }
            Action::Assign(worker, assignment) => {
                let attempt = assignment.attempt.name(self.attempt.application);
                tracing::info!(attempt, container = %self.attempt.container(worker.0), "assigned");
                self.workers.assign(worker, assignment);
            }
            Action::Stop(worker) => {
                self.workers.remove(worker);
                self.session.stop(self.attempt.container(worker.0)).await;
            }
            Action::Announce(news) => self.workers.announce(news),
        }
    }
}

/// What an event from the ResourceManager means for the job.
enum Heard {
    Event(Event),
    /// The job can never have a worker.
    Refusal(String),
    Nothing,
}

fn worker_resources(settings: &Settings) -> Resources {
    Resources { memory_mb: settings.worker_memory_mb, vcores: settings.worker_vcores }
}

/// Those that are large enough for a worker.
pub fn usable_nodes(nodes: &[wire::Node], settings: &Settings) -> Result<Vec<Node>> {
    let needed = worker_resources(settings);
    let fits = |has: Resources| has.memory_mb >= needed.memory_mb && has.vcores >= needed.vcores;
    nodes.iter().filter(|each| fits(each.capacity)).map(node).collect()
}

fn node(node: &wire::Node) -> Result<Node> {
    let ip = node.ip.parse().with_context(|| format!("the address of the node {}", node.id))?;
    let (host, port) = (node.id.host.clone(), node.id.port);
    Ok(Node {
        name: NodeName { host, port, incarnation: node.incarnation },
        rack: node.rack.clone(),
        shuffle: SocketAddr::new(ip, node.shuffle_port.try_into()?),
    })
}

fn exited(completion: Completion) -> Event {
    use exit_status::{ABORTED, DISKS_FAILED, PREEMPTED, STOPPED_BY_RESOURCE_MANAGER};
    let Completion { container, exit_status: status, diagnostics } = completion;
    Event::Exited {
        worker: WorkerId(container.sequence),
        blameless: matches!(
            status,
            ABORTED | DISKS_FAILED | PREEMPTED | STOPPED_BY_RESOURCE_MANAGER
        ),
        diagnostics: format!("{container} exited with status {status}: {diagnostics}"),
    }
}
