//! The Lease that lets only one operator act, since two could each stop a pod that the other counts on.

use anyhow::Context as _;
use howdah_telemetry::Readiness;
use k8s_openapi::api::coordination::v1::Lease as KubernetesLease;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde_json::json;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::api::{Namespace, kind_of};
use crate::names;
use crate::plan::election::{ATTEMPT_PERIOD, Candidate, LEASE_DURATION, RENEW_DEADLINE};

pub struct Lease {
    namespace: Namespace,
    candidate: Candidate,
    start: Instant,
    /// When the last attempt that succeeded began.
    renewed: Instant,
}

impl Lease {
    pub fn new(namespace: Namespace, identity: String) -> Self {
        let start = Instant::now();
        Self { namespace, candidate: Candidate::new(identity), start, renewed: start }
    }

    /// An operator is ready once it can take part, or an upgrade would wait for the old one to stop.
    pub async fn acquire(&mut self, readiness: &Readiness) {
        loop {
            let outcome = timeout(RENEW_DEADLINE, self.attempt()).await;
            match outcome.context("the API server did not answer").flatten() {
                Ok(leads) => {
                    readiness.set(true);
                    if leads {
                        return tracing::info!(
                            identity = self.candidate.identity,
                            "this operator leads"
                        );
                    }
                }
                Err(error) => tracing::warn!("cannot take part in the election: {error:#}"),
            }
            sleep(ATTEMPT_PERIOD).await;
        }
    }

    /// Returns when the Lease is lost, or may be.
    pub async fn hold(&mut self) {
        loop {
            let deadline = self.renewed + RENEW_DEADLINE;
            let renewal = async {
                sleep(ATTEMPT_PERIOD).await;
                self.attempt().await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => tracing::warn!("cannot renew the Lease: {error:#}"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Lets another operator lead without waiting.
    pub async fn release(self) {
        let kind = kind_of::<KubernetesLease>();
        let release = async {
            let lease = self.namespace.get_object(&kind, names::MANAGER).await?;
            let is_ours = |holder: &serde_json::Value| *holder == *self.candidate.identity;
            let Some(lease) = lease.filter(|lease| is_ours(&lease.data["spec"]["holderIdentity"]))
            else {
                return Ok(());
            };
            self.namespace
                .patch(&kind, &lease.metadata, json!({"spec": {"holderIdentity": null}}))
                .await
        };
        if let Ok(Err(error)) = timeout(ATTEMPT_PERIOD, release).await {
            tracing::warn!("cannot release the Lease: {error:#}");
        }
    }

    /// Takes or renews the Lease if it may. Of two that try at once, the API server refuses one.
    async fn attempt(&mut self) -> anyhow::Result<bool> {
        let (kind, began) = (kind_of::<KubernetesLease>(), Instant::now());
        let ours = json!({
            "metadata": {"name": names::MANAGER},
            "spec": {
                "holderIdentity": self.candidate.identity,
                "leaseDurationSeconds": LEASE_DURATION.as_secs(),
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        match self.namespace.get_object(&kind, names::MANAGER).await? {
            None => self.namespace.create(&kind, ours).await?,
            Some(lease) => {
                let holder = lease.data["spec"]["holderIdentity"].as_str().unwrap_or_default();
                let version = lease.resource_version().unwrap_or_default();
                if !self.candidate.may_take(holder, &version, self.start.elapsed()) {
                    return Ok(false);
                }
                self.namespace.patch(&kind, &lease.metadata, ours).await?;
            }
        }
        self.renewed = began;
        Ok(true)
    }
}
