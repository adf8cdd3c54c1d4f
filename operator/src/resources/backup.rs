//! Backups of a cluster's namespace, and starting from one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{cron_rule, number};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// When to save, in UTC, as in a CronJob: `0 3 * * *` or `@hourly`.
    #[schemars(length(max = 128), extend("x-kubernetes-validations" = [cron_rule()]))]
    pub schedule: String,
    /// A PersistentVolumeClaim of yours in this namespace. Backups go in a folder named after the cluster.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: String,
    /// How many backups of this namespace to keep.
    #[serde(default = "number::<14>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub keep: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// The PersistentVolumeClaim that holds the backup.
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: String,
    /// The backup's path in that claim. By default it is the newest in the folder named after the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub file: Option<String>,
}
