//! Backups of a cluster's namespace, and starting from one.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use serde_json::Value;

use super::{cron_rule, number, rule};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [one_place()]))]
pub struct Backup {
    /// When to save, in UTC, as in a CronJob: `0 3 * * *` or `@hourly`.
    #[schemars(length(max = 128), extend("x-kubernetes-validations" = [cron_rule()]))]
    pub schedule: String,
    /// A PersistentVolumeClaim of yours in this namespace. Backups go in a folder named after the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: Option<String>,
    /// An S3-compatible store, in place of a claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Folder>,
    /// How many backups of this namespace to keep.
    #[serde(default = "number::<14>")]
    #[schemars(range(min = 1, max = 10_000))]
    pub keep: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [one_place()]))]
pub struct Restore {
    /// The PersistentVolumeClaim that holds the backup.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub claim_name: Option<String>,
    /// The S3-compatible store that holds the backup, in place of a claim.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub s3: Option<S3Folder>,
    /// The backup's path in that claim, or below `s3.url`. By default it is the newest in the folder named after the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub file: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct S3Folder {
    /// `s3a://BUCKET` or `s3a://BUCKET/FOLDER`. Backups go in a folder below it, named after the cluster.
    #[schemars(length(max = 512), extend("x-kubernetes-validations" = [
        rule("self.matches('^s3a?://[A-Za-z0-9][-A-Za-z0-9._]*(/|$)')", "write s3a://BUCKET/FOLDER"),
    ]))]
    pub url: String,
    /// A Secret with `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and perhaps `AWS_SESSION_TOKEN`.
    #[schemars(length(min = 1, max = 253))]
    pub secret_name: String,
    /// For a store other than Amazon's, such as `https://s3.example.com`. The bucket is then named in the path.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 512))]
    pub endpoint: Option<String>,
    /// The bucket's region, unless it is `us-east-1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 64))]
    pub region: Option<String>,
}

impl Restore {
    /// Where the backup is, for people to read.
    pub fn place(&self) -> String {
        match &self.s3 {
            Some(s3) => s3.url.clone(),
            None => format!("claim {}", self.claim_name.as_deref().unwrap_or_default()),
        }
    }
}

fn one_place() -> Value {
    rule("has(self.claimName) != has(self.s3)", "give either claimName or s3")
}
