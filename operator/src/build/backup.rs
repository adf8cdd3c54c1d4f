//! The CronJob that saves a namespace, and the Job that puts a backup on the first voter's volume.

use howdah_config::keys;
use serde_json::{Value, json};

use super::{Manifest, Site, owned_by, pod};
use crate::names::{self, Component, annotation};
use crate::observed::Claim;
use crate::resources::{ADMINISTRATOR, Backup, Restore, S3Folder};

const BACKUPS: (&str, &str) = ("backups", "/backups");

/// Takes a folder, the namespace's tag and how many to keep. Old backups go only after a new one is
/// whole, and only those with the same tag, so a cluster that came up empty erases none of the last one's.
pub(super) const SAVE: &str = r#"mkdir -p "$1"
cd "$1"
howdah backup "$PWD/$(date -u +%Y%m%dT%H%M%SZ)-$2.backup"
printf '%s\n' ./*Z-"$2".backup | head -n "-$3" | xargs -r rm"#;

/// Takes a folder, a file or nothing for the folder's newest, and then options. Of several namespaces
/// the newest may be that of a cluster that came up empty, so then the user must choose.
pub(super) const RESTORE: &str = r#"folder=$1 file=$2 tag= && shift 2
[ "$file" ] || for file in "$folder"/*Z-*.backup; do
  [ -e "$file" ] || { echo "there is no backup in $folder" >&2; exit 1; }
  [ "${tag:=${file##*Z-}}" = "${file##*Z-}" ] ||
    { echo "$folder has backups of several namespaces: set restore.file" >&2; exit 1; }
done
exec howdah restore "$@" "$file""#;

/// `cluster_id` is the NameNodes' name for their namespace.
pub fn cron_job(site: &Site, backup: &Backup, cluster_id: &str) -> Manifest {
    let labels = site.component_labels(Component::Backup);
    let (options, keep) = (&site.cluster.spec.name_nodes.pod, backup.keep.to_string());
    let mut pod = if let Some(s3) = &backup.s3 {
        let command = s3_command(s3, &["backup", "--keep", &keep], &site.name);
        with_keys(s3, pod::one_off(site, options, "backup", &command, &[], Vec::new()))
    } else {
        let command = shell(SAVE, &[&folder(site), &names::digest(cluster_id)[..8], &keep]);
        let volumes = vec![backups_volume(backup.claim_name.as_deref())];
        pod::one_off(site, options, "backup", &command, &[BACKUPS], volumes)
    };
    pod::act_as(site, &mut pod, ADMINISTRATOR);
    json!({
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": owned_by(site.cluster, &Component::Backup.name(&site.name), &labels),
        "spec": {
            "schedule": backup.schedule,
            "timeZone": "Etc/UTC",
            "concurrencyPolicy": "Forbid",
            "successfulJobsHistoryLimit": 1,
            "jobTemplate": {"spec": {
                "backoffLimit": 2,
                // A pod that can never start would otherwise hold up every later backup, unreported.
                "activeDeadlineSeconds": 3600,
                "template": {"metadata": {"labels": labels}, "spec": pod},
            }},
        },
    })
}

/// The claim that the StatefulSet would create for the first voter, marked as not ready for it.
pub fn claim_to_restore(site: &Site) -> Manifest {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {
            "name": names::claim(&names::voter(&site.name, 0)),
            "namespace": site.namespace,
            "labels": site.voter_labels(),
            "annotations": {annotation::RESTORING: "true"},
        },
        "spec": pod::claim_spec(&site.cluster.spec.name_nodes.storage),
    })
}

/// A Job does this and not the voter, because the three voters share one pod template and most claims
/// can be mounted on only one node.
///
/// Its name follows from all that it does, so a corrected spec gets a new Job, and no earlier Job's
/// success is taken for this one's.
pub fn restore_job(site: &Site, restore: &Restore, claim: &Claim) -> Manifest {
    let labels = site.component_labels(Component::Restore);
    let name_dir = format!("{}={}", keys::NAMENODE_DIR, pod::DATA_DIR);
    let index = format!("{}=0", keys::NAMENODE_INDEX);
    let (options, data) =
        (&site.cluster.spec.name_nodes.pod, claim_volume(pod::DATA.0, claim.name()));
    let pod = if let Some(s3) = &restore.s3 {
        let path = restore.file.as_ref().unwrap_or(&site.name);
        let command = s3_command(s3, &["restore", "-D", &name_dir, "-D", &index], path);
        with_keys(s3, pod::one_off(site, options, "restore", &command, &[pod::DATA], vec![data]))
    } else {
        let file = restore.file.as_ref().map(|file| format!("{}/{file}", BACKUPS.1));
        let command = shell(
            RESTORE,
            &[&folder(site), &file.unwrap_or_default(), "-D", &name_dir, "-D", &index],
        );
        let volumes = vec![backups_volume(restore.claim_name.as_deref()), data];
        pod::one_off(site, options, "restore", &command, &[BACKUPS, pod::DATA], volumes)
    };
    let digest = names::digest(&json!([pod, claim.metadata.uid]).to_string());
    let name = format!("{}-{}", Component::Restore.name(&site.name), &digest[..8]);
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": owned_by(site.cluster, &name, &labels),
        "spec": {"backoffLimit": 0, "template": {"metadata": {"labels": labels}, "spec": pod}},
    })
}

fn folder(site: &Site) -> String {
    format!("{}/{}", BACKUPS.1, site.name)
}

fn shell(script: &str, arguments: &[&str]) -> Vec<String> {
    ["sh", "-ec", script, "sh"].iter().chain(arguments).map(ToString::to_string).collect()
}

/// `howdah ARGUMENTS... URL/PATH`, with the store's settings.
fn s3_command(s3: &S3Folder, arguments: &[&str], path: &str) -> Vec<String> {
    let mut command = Vec::from_iter(["howdah"].iter().chain(arguments).map(ToString::to_string));
    if let Some(endpoint) = &s3.endpoint {
        command.push(format!("-Dfs.s3a.endpoint={endpoint}"));
        command.push("-Dfs.s3a.path.style.access=true".into());
    }
    command.extend(s3.region.iter().map(|region| format!("-Dfs.s3a.endpoint.region={region}")));
    command.push(format!("{}/{path}", s3.url.trim_end_matches('/')));
    command
}

/// Only this pod gets the keys, and the operator never reads them.
fn with_keys(s3: &S3Folder, mut pod: Value) -> Value {
    for (name, optional) in [
        ("AWS_ACCESS_KEY_ID", false),
        ("AWS_SECRET_ACCESS_KEY", false),
        ("AWS_SESSION_TOKEN", true),
    ] {
        let key = json!({"name": s3.secret_name, "key": name, "optional": optional});
        let variable = json!({"name": name, "valueFrom": {"secretKeyRef": key}});
        pod::push(&mut pod["containers"][0]["env"], variable);
    }
    pod
}

/// The resource's rules see to it that there is a claim where there is no store.
fn backups_volume(claim: Option<&str>) -> Value {
    claim_volume(BACKUPS.0, claim.unwrap_or_default())
}

fn claim_volume(name: &str, claim: &str) -> Value {
    json!({"name": name, "persistentVolumeClaim": {"claimName": claim}})
}
