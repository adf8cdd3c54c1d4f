//! Keeps a cluster's backups scheduled, and starts a cluster from one.

use k8s_openapi::api::batch::v1::{CronJob, Job};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::api::DeleteParams;
use serde_json::json;

use super::api::{kind_of, parse};
use super::cluster::Pass;
use crate::build;
use crate::names::{Component, annotation, label};
use crate::observed::{self, controller_uid};
use crate::plan::events::Event;
use crate::plan::restore::{self, Start};
use crate::plan::{Snapshot, warnings};
use crate::resources::Condition;

/// Gives the time of the latest backup.
pub async fn schedule(pass: &mut Pass<'_>, snapshot: &Snapshot) -> anyhow::Result<Option<String>> {
    let (kind, name) = (kind_of::<CronJob>(), Component::Backup.name(&pass.site.name));
    let existing: Option<observed::CronJob> = pass.kubernetes.get(&kind, &name).await?;
    let existing =
        existing.filter(|job| controller_uid(&job.metadata) == pass.object.metadata.uid.as_ref());
    let Some(backup) = &pass.site.cluster.spec.backup else {
        if let Some(unwanted) = existing {
            pass.kubernetes.delete(&kind, &unwanted.metadata, DeleteParams::background()).await?;
        }
        return Ok(None);
    };
    if let Some((_, active)) = snapshot.active() {
        let cron_job = build::backup::cron_job(&pass.site, backup, &active.cluster_id);
        if let Err(error) = pass.kubernetes.apply(cron_job).await {
            pass.warnings.push(format!("backups are not scheduled as asked: {error:#}"));
        }
    }
    pass.warnings.extend(existing.as_ref().and_then(warnings::failed_backup));
    Ok(existing.and_then(|cron_job| cron_job.status.last_successful_time))
}

/// Gives the reason why the NameNodes must not start yet, if there is one.
pub async fn restore(pass: &Pass<'_>, snapshot: &Snapshot) -> anyhow::Result<Option<Condition>> {
    let Pass { kubernetes, site, .. } = pass;
    let (claim, source) = match restore::start(site.cluster.spec.restore.as_ref(), snapshot) {
        Start::Now => return Ok(None),
        Start::Wait(condition) => return Ok(Some(condition)),
        Start::CreateClaim => {
            kubernetes.apply(build::backup::claim_to_restore(site)).await?;
            return Ok(Some(restore::under_way("the first one's claim is new".into())));
        }
        Start::Fill(claim, source) => (claim, source),
    };
    let wanted = build::backup::restore_job(site, source, claim);
    let job_kind = kind_of::<Job>();
    let selector = format!("{},{}={}", pass.selector, label::COMPONENT, Component::Restore.label());
    for job in kubernetes.list::<observed::Job>(&job_kind, &selector).await? {
        if wanted["metadata"]["name"] != job.name() {
            kubernetes.delete(&job_kind, &job.metadata, DeleteParams::background()).await?;
        }
    }
    let job: observed::Job = parse(&kubernetes.apply(wanted).await?)?;
    let unfinished = restore::progress(&job, &snapshot.pods);
    if unfinished.is_none() {
        let patch = json!({"metadata": {"annotations": {annotation::RESTORING: null}}});
        kubernetes.patch(&kind_of::<PersistentVolumeClaim>(), &claim.metadata, patch).await?;
        let message = format!("start from the backup in {}", source.place());
        kubernetes.record(pass.object, Event::normal("Restored", message)).await;
        // Its pod would keep both claims from ever being deleted.
        kubernetes.delete(&job_kind, &job.metadata, DeleteParams::background()).await?;
    }
    Ok(unfinished)
}
