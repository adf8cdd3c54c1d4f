//! The CronJob that saves a namespace, and the Job that puts a backup on the first voter's volume.

use howdah_config::keys;
use serde_json::{Value, json};

use super::{Manifest, Site, owned_by, pod};
use crate::names::{self, Component, annotation};
use crate::observed::Claim;
use crate::resources::{ADMINISTRATOR, Backup, Restore};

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
    let tag = &names::digest(cluster_id)[..8];
    let command = shell(SAVE, &[&folder(site), tag, &backup.keep.to_string()]);
    let volumes = vec![claim_volume(BACKUPS.0, &backup.claim_name)];
    let options = &site.cluster.spec.name_nodes.pod;
    let mut pod = pod::one_off(site, options, "backup", &command, &[BACKUPS], volumes);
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
    let file = restore.file.as_ref().map(|file| format!("{}/{file}", BACKUPS.1));
    let name_dir = format!("{}={}", keys::NAMENODE_DIR, pod::DATA_DIR);
    let index = format!("{}=0", keys::NAMENODE_INDEX);
    let command =
        shell(RESTORE, &[&folder(site), &file.unwrap_or_default(), "-D", &name_dir, "-D", &index]);
    let volumes =
        vec![claim_volume(BACKUPS.0, &restore.claim_name), claim_volume(pod::DATA.0, claim.name())];
    let options = &site.cluster.spec.name_nodes.pod;
    let pod = pod::one_off(site, options, "restore", &command, &[BACKUPS, pod::DATA], volumes);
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

fn claim_volume(name: &str, claim: &str) -> Value {
    json!({"name": name, "persistentVolumeClaim": {"claimName": claim}})
}
