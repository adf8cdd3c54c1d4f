//! Starts applications. As in Hadoop, the command and the environment are written for a shell.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use howdah_security::TokenFile;
use howdah_yarn_wire::{Acl, HadoopLaunch, Launch, LocalFile, Resources, Submission, Unpack};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::{BASE, Failure, Reply, integer, resources};
use crate::access::Asker;
use crate::manager::Manager;

/// A field that is not here is unsupported, and the refusal lists those that are.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub struct Context {
    application_id: String,
    application_name: Option<String>,
    application_type: Option<String>,
    queue: Option<String>,
    priority: Option<Value>,
    max_app_attempts: Option<Value>,
    resource: Size,
    am_container_spec: Spec,
    #[serde(default)]
    application_tags: Tags,
    #[serde(default, rename = "unmanaged-AM")]
    unmanaged: bool,
    #[serde(default)]
    keep_containers_across_application_attempts: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Size {
    memory: u64,
    #[serde(default, rename = "vCores")]
    vcores: u32,
}

#[derive(Default, Deserialize)]
struct Tags {
    tag: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Spec {
    commands: Commands,
    environment: Option<Entries<String>>,
    local_resources: Option<Entries<Resource>>,
    application_acls: Option<Entries<String>>,
}

#[derive(Deserialize)]
struct Commands {
    command: String,
}

#[derive(Deserialize)]
struct Entries<T> {
    entry: Vec<Entry<T>>,
}

#[derive(Deserialize)]
struct Entry<T> {
    key: String,
    value: T,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Resource {
    resource: String,
    r#type: ResourceType,
    visibility: Option<String>,
    timestamp: Option<u64>,
    pattern: Option<String>,
    /// The timestamp alone tells whether the file has changed.
    #[serde(rename = "size")]
    _size: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum ResourceType {
    File,
    Archive,
    Pattern,
}

pub async fn new_application(State(manager): State<Arc<Manager>>, asker: Asker) -> Reply {
    Ok(Json(json!({
        "application-id": manager.new_application(&asker).await?.to_string(),
        "maximum-resource-capability": resources(manager.largest()),
    })))
}

pub async fn submit(
    State(manager): State<Arc<Manager>>,
    asker: Asker,
    body: Result<Json<Context>, JsonRejection>,
) -> Result<Response, Failure> {
    let submission = body?.0.into_submission()?;
    let location = format!("{BASE}/apps/{}", submission.id);
    manager.submit(&asker, submission).await?;
    Ok((StatusCode::ACCEPTED, [(header::LOCATION, location)]).into_response())
}

impl Context {
    fn into_submission(self) -> Result<Submission, Failure> {
        if self.unmanaged || self.keep_containers_across_application_attempts {
            let reason =
                "unmanaged masters, and keeping containers across attempts, are unsupported";
            return Err(Failure::bad_request(reason));
        }
        let number =
            |name, value: Option<Value>| value.map_or(Ok(0), |value| integer(name, &value));
        let Spec { commands, environment, local_resources, application_acls } =
            self.am_container_spec;
        let (mut viewers, mut modifiers) = (Acl::default(), Acl::default());
        for Entry { key, value } in application_acls.into_iter().flat_map(|entries| entries.entry) {
            match key.as_str() {
                "VIEW_APP" => viewers = Acl::parse(&value),
                "MODIFY_APP" => modifiers = Acl::parse(&value),
                _ => return Err(Failure::bad_request("an ACL is for VIEW_APP or MODIFY_APP")),
            }
        }
        let variables = environment.into_iter().flat_map(|entries| entries.entry);
        let files = local_resources.into_iter().flat_map(|entries| entries.entry);
        let credentials = TokenFile::default().encode();
        Ok(Submission {
            id: self.application_id.parse()?,
            name: self.application_name.unwrap_or_else(|| "N/A".into()),
            kind: self.application_type.unwrap_or_else(|| "YARN".into()),
            queue: self.queue.unwrap_or_default(),
            priority: number("priority", self.priority)?,
            max_attempts: number("max-app-attempts", self.max_app_attempts)?
                .try_into()
                .unwrap_or(0),
            master_resources: Resources::new(self.resource.memory, self.resource.vcores),
            master: Launch {
                command: vec![commands.command],
                environment: variables.map(|Entry { key, value }| (key, value)).collect(),
                files: files.map(local_file).collect(),
                hadoop: Some(HadoopLaunch { credentials, shuffle_key: None }),
            },
            tags: self.application_tags.tag,
            viewers,
            modifiers,
        })
    }
}

fn local_file(Entry { key, value }: Entry<Resource>) -> LocalFile {
    let unpack = match value.r#type {
        ResourceType::File => Unpack::Nothing,
        ResourceType::Archive => Unpack::All,
        ResourceType::Pattern => Unpack::Matching,
    };
    LocalFile {
        name: key,
        path: value.resource,
        modified_ms: value.timestamp,
        unpack: unpack.into(),
        pattern: value.pattern,
        public: value.visibility.as_deref() == Some("PUBLIC"),
    }
}
