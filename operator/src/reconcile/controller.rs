//! Runs passes over one kind of resource: on each change that concerns it, and again after a failure.
//!
//! It handles untyped objects, so one resource that cannot be parsed fails alone and says so in its status.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::BoxFuture;
use kube::ResourceExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher;
use parking_lot::Mutex;

use super::Context;
use super::api::{self, kind_of};
use super::metrics::METRICS;
use crate::resources::{Condition, HadoopCluster};

const FIRST_RETRY: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// Pods change in bursts, and one pass serves a whole burst.
const DEBOUNCE: Duration = Duration::from_millis(50);
const CONCURRENT_PASSES: u16 = 16;
const STOCKTAKING_INTERVAL: Duration = Duration::from_secs(5);

/// Brings one resource a step closer to its spec, and says when to look again.
pub type Pass = for<'a> fn(
    &'a Context,
    &'a ApiResource,
    &'a DynamicObject,
) -> BoxFuture<'a, anyhow::Result<Action>>;

/// Other objects whose changes concern a resource.
pub enum Trigger {
    /// Objects of this kind that name the resource in this label.
    Labelled(ApiResource, &'static str),
    /// Objects of this kind that name the resource in `spec.cluster`.
    Member(ApiResource),
    /// The cluster that the resource names in `spec.cluster`.
    OwnCluster,
}

pub struct Loop {
    pub kind: ApiResource,
    /// The condition that reports a failed pass.
    pub headline: &'static str,
    pub triggers: Vec<Trigger>,
    pub pass: Pass,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct Failure(anyhow::Error);

struct Runner {
    context: Arc<Context>,
    kind: ApiResource,
    headline: &'static str,
    pass: Pass,
    /// The next delay of each resource whose last pass failed.
    retries: Mutex<HashMap<ObjectRef<DynamicObject>, Duration>>,
}

impl Loop {
    pub async fn run(self, context: Arc<Context>) {
        let Self { kind, headline, triggers, pass } = self;
        let config =
            controller::Config::default().debounce(DEBOUNCE).concurrency(CONCURRENT_PASSES);
        let mut controller = Controller::new_with(
            context.kubernetes.everywhere(&kind),
            watcher::Config::default(),
            kind.clone(),
        )
        .with_config(config);
        let store = controller.store();
        for trigger in triggers {
            let (watched, config) = trigger.watch();
            let (kind, store) = (kind.clone(), store.clone());
            let api = context.kubernetes.everywhere(&watched);
            controller = controller.watches_with(api, watched, config, move |changed| {
                trigger.concerns(&changed, &kind, &store)
            });
        }
        let runner = Arc::new(Runner { context, kind, headline, pass, retries: Mutex::default() });
        let passes = controller.run(
            |object, runner| async move {
                let began = Instant::now();
                let result = runner.reconcile(&object).await;
                METRICS.count_pass(&runner.kind.kind, &result, began.elapsed());
                result.map_err(Failure)
            },
            |object, failure, runner| runner.retry(&object, failure),
            runner.clone(),
        );
        let running = passes.for_each(|result| {
            match result {
                Err(controller::Error::QueueError(error)) => {
                    METRICS.count_watch_error(&runner.kind.kind);
                    tracing::warn!(%error, "a watch failed, and will be retried");
                }
                Err(controller::Error::ObjectNotFound(deleted)) => {
                    runner.retries.lock().remove(&deleted);
                }
                _ => {}
            }
            std::future::ready(())
        });
        let stocktaking = async {
            loop {
                let failing = runner.retries.lock().len();
                METRICS.take_stock((&runner.kind.kind, headline), &store.state(), failing);
                tokio::time::sleep(STOCKTAKING_INTERVAL).await;
            }
        };
        tokio::select! {
            () = running => {}
            () = stocktaking => {}
        }
    }
}

impl Trigger {
    fn watch(&self) -> (ApiResource, watcher::Config) {
        match self {
            Self::Labelled(kind, label) => (kind.clone(), watcher::Config::default().labels(label)),
            Self::Member(kind) => (kind.clone(), watcher::Config::default()),
            Self::OwnCluster => (kind_of::<HadoopCluster>(), watcher::Config::default()),
        }
    }

    fn concerns(
        &self,
        changed: &DynamicObject,
        kind: &ApiResource,
        store: &Store<DynamicObject>,
    ) -> Vec<ObjectRef<DynamicObject>> {
        let namespace = changed.namespace().unwrap_or_default();
        let names = match self {
            Self::Labelled(_, label) => Vec::from_iter(changed.labels().get(*label).cloned()),
            Self::Member(_) => Vec::from_iter(cluster_of(changed).map(str::to_owned)),
            Self::OwnCluster => {
                let members = store.state_filter(|object| {
                    object.metadata.namespace == changed.metadata.namespace
                        && cluster_of(object) == changed.metadata.name.as_deref()
                        // Finished jobs pile up, and nothing can change them.
                        && object.data["status"]["completionTime"].is_null()
                });
                members.iter().map(|member| member.name_any()).collect()
            }
        };
        names
            .iter()
            .map(|name| ObjectRef::new_with(name, kind.clone()).within(&namespace))
            .collect()
    }
}

pub fn cluster_of(object: &DynamicObject) -> Option<&str> {
    object.data["spec"]["cluster"].as_str()
}

impl Runner {
    async fn reconcile(&self, cached: &DynamicObject) -> anyhow::Result<Action> {
        let kubernetes = self.context.kubernetes.namespace_of(cached);
        // The cache can lag behind our own last write, and a job that seems new would run twice.
        let fresh = kubernetes.get_object(&self.kind, &cached.name_any()).await?;
        let result = match fresh.filter(|object| object.metadata.deletion_timestamp.is_none()) {
            None => Ok(Action::await_change()),
            Some(object) => {
                let result = (self.pass)(&self.context, &self.kind, &object).await;
                if let Err(error) = &result
                    && !api::is_conflict(error)
                {
                    let condition =
                        Condition::unknown(self.headline, "ReconcileFailed", format!("{error:#}"));
                    if let Err(error) =
                        kubernetes.set_condition(&self.kind, &object, condition).await
                    {
                        tracing::warn!(
                            name = object.name_any(),
                            "cannot report a failure in status: {error:#}"
                        );
                    }
                }
                result
            }
        };
        if result.is_ok() {
            self.retries.lock().remove(&self.reference(cached));
        }
        result
    }

    fn retry(&self, object: &DynamicObject, failure: &Failure) -> Action {
        let mut retries = self.retries.lock();
        let next = retries.entry(self.reference(object)).or_insert(FIRST_RETRY);
        let delay = std::mem::replace(next, (*next * 2).min(LONGEST_RETRY));
        tracing::warn!(
            kind = self.kind.kind,
            namespace = object.namespace(),
            name = object.name_any(),
            ?delay,
            "{failure}"
        );
        Action::requeue(delay)
    }

    fn reference(&self, object: &DynamicObject) -> ObjectRef<DynamicObject> {
        ObjectRef::from_obj_with(object, self.kind.clone())
    }
}
