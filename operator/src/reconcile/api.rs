//! Reads from the API server, and writes to it only what would change something.

use anyhow::{Context as _, anyhow, ensure};
use k8s_openapi::api::core::v1::Event as KubernetesEvent;
use k8s_openapi::jiff::Timestamp;
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, ListParams, ObjectMeta, Patch, PatchParams,
    PostParams, Preconditions,
};
use kube::{Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::build::Manifest;
use crate::names::{self, label};
use crate::observed::controller_uid;
use crate::plan::events::Event;
use crate::plan::writes;
use crate::resources::{Condition, Conditions};

pub fn kind_of<K: Resource<DynamicType = ()>>() -> ApiResource {
    ApiResource::erase::<K>(&())
}

pub fn parse<T: DeserializeOwned>(object: &DynamicObject) -> anyhow::Result<T> {
    serde_json::from_value(json!(object))
        .with_context(|| format!("cannot understand {}", object.name_any()))
}

/// The present, to the second, as Kubernetes writes times.
pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// Someone else wrote first. The next pass reads what they wrote.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Conflict(String);

pub fn is_conflict(error: &anyhow::Error) -> bool {
    error.is::<Conflict>()
}

/// Keeps the API server's own sentence, without the dump that `kube` adds to it.
fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.is_conflict() => Conflict(status.message).into(),
        kube::Error::Api(status) => anyhow!(status.message),
        other => other.into(),
    }
}

pub struct Kubernetes(Client);

impl Kubernetes {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    pub fn everywhere(&self, kind: &ApiResource) -> Api<DynamicObject> {
        Api::all_with(self.0.clone(), kind)
    }

    pub async fn list_everywhere<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
    ) -> anyhow::Result<Vec<T>> {
        list(self.everywhere(kind), kind, "").await?.iter().map(parse).collect()
    }

    /// The one that the operator runs in.
    pub fn own_namespace(&self) -> Namespace {
        self.namespace(self.0.default_namespace())
    }

    pub fn namespace(&self, name: &str) -> Namespace {
        Namespace { client: self.0.clone(), name: name.to_owned() }
    }

    /// Creates a question that the API server answers and does not keep, and gives the answer.
    pub async fn ask<T: DeserializeOwned>(&self, question: Manifest) -> anyhow::Result<T> {
        let (kind, question) = identify(&question)?;
        let answer = self.everywhere(&kind).create(&PostParams::default(), &question).await;
        parse(&answer.map_err(explain).with_context(|| format!("cannot create a {}", kind.kind))?)
    }

    pub async fn get_global<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        name: &str,
    ) -> anyhow::Result<Option<T>> {
        get(self.everywhere(kind), kind, name).await?.as_ref().map(parse).transpose()
    }

    pub fn namespace_of(&self, object: &DynamicObject) -> Namespace {
        self.namespace(&object.namespace().unwrap_or_default())
    }
}

async fn get(
    api: Api<DynamicObject>,
    kind: &ApiResource,
    name: &str,
) -> anyhow::Result<Option<DynamicObject>> {
    api.get_opt(name)
        .await
        .map_err(explain)
        .with_context(|| format!("cannot read {} {name}", kind.kind))
}

async fn list(
    api: Api<DynamicObject>,
    kind: &ApiResource,
    selector: &str,
) -> anyhow::Result<Vec<DynamicObject>> {
    let listing = api.list(&ListParams::default().labels(selector)).await;
    Ok(listing.map_err(explain).with_context(|| format!("cannot list {}", kind.plural))?.items)
}

pub struct Namespace {
    client: Client,
    name: String,
}

impl Namespace {
    fn api(&self, kind: &ApiResource) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.name, kind)
    }

    pub async fn get_object(
        &self,
        kind: &ApiResource,
        name: &str,
    ) -> anyhow::Result<Option<DynamicObject>> {
        get(self.api(kind), kind, name).await
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        name: &str,
    ) -> anyhow::Result<Option<T>> {
        self.get_object(kind, name).await?.as_ref().map(parse).transpose()
    }

    pub async fn list_objects(
        &self,
        kind: &ApiResource,
        selector: &str,
    ) -> anyhow::Result<Vec<DynamicObject>> {
        list(self.api(kind), kind, selector).await
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        kind: &ApiResource,
        selector: &str,
    ) -> anyhow::Result<Vec<T>> {
        self.list_objects(kind, selector).await?.iter().map(parse).collect()
    }

    /// Makes the object match its manifest by server-side apply, unless it is someone else's.
    pub async fn apply(&self, manifest: Manifest) -> anyhow::Result<DynamicObject> {
        let (kind, desired) = identify(&manifest)?;
        let live = self.get_object(&kind, &desired.name_any()).await?;
        self.apply_over(manifest, live).await
    }

    /// The same, for an object that has just been read.
    pub async fn apply_over(
        &self,
        manifest: Manifest,
        live: Option<DynamicObject>,
    ) -> anyhow::Result<DynamicObject> {
        let (kind, desired) = identify(&manifest)?;
        let (manifest, name) = (writes::stamped(manifest), desired.name_any());
        if let Some(live) = live {
            let is_ours = match controller_uid(&live.metadata) {
                // What outlived its cluster, as after `kubectl delete --cascade=orphan`, is taken back.
                None => is_labelled_for(&live, desired.labels().get(label::CLUSTER)),
                owner => owner == controller_uid(&desired.metadata),
            };
            ensure!(is_ours, taken(&kind, &name));
            if writes::is_applied(&manifest, &json!(live)) {
                return Ok(live);
            }
        }
        tracing::info!(kind = kind.kind, name, "applying");
        let applied = self.api(&kind).patch(&name, &apply_params(), &Patch::Apply(&manifest)).await;
        applied.map_err(explain).with_context(|| format!("cannot apply {} {name}", kind.kind))
    }

    pub async fn apply_all(
        &self,
        manifests: impl IntoIterator<Item = Manifest>,
    ) -> anyhow::Result<()> {
        for manifest in manifests {
            self.apply(manifest).await?;
        }
        Ok(())
    }

    pub async fn set_status(
        &self,
        kind: &ApiResource,
        object: &DynamicObject,
        status: impl Serialize,
    ) -> anyhow::Result<()> {
        let Some(status) = writes::new_status(
            json!(status),
            &object.data["status"],
            object.metadata.generation,
            &now(),
        ) else {
            return Ok(());
        };
        let name = object.name_any();
        // The uid keeps this from landing on a new resource of the same name.
        let metadata = json!({"uid": object.uid()});
        let patch = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "status": status});
        let written =
            self.api(kind).patch_status(&name, &apply_params(), &Patch::Apply(&patch)).await;
        written
            .map_err(explain)
            .with_context(|| format!("cannot write the status of {} {name}", kind.kind))?;
        Ok(())
    }

    /// Changes one condition and leaves the rest of the status.
    pub async fn set_condition(
        &self,
        kind: &ApiResource,
        object: &DynamicObject,
        condition: Condition,
    ) -> anyhow::Result<()> {
        let mut status: Value = object.data["status"].clone();
        let mut conditions: Conditions =
            serde_json::from_value(status["conditions"].take()).unwrap_or_default();
        conditions.set(condition);
        status["conditions"] = json!(conditions);
        self.set_status(kind, object, status).await
    }

    /// Creates an object, and fails if it exists.
    pub async fn create(&self, kind: &ApiResource, mut object: Value) -> anyhow::Result<()> {
        object["apiVersion"] = json!(kind.api_version);
        object["kind"] = json!(kind.kind);
        let created =
            self.api(kind).create(&PostParams::default(), &serde_json::from_value(object)?).await;
        created.map_err(explain).with_context(|| format!("cannot create a {}", kind.kind))?;
        Ok(())
    }

    /// Merges `patch` into an object, unless that has changed since it was read.
    pub async fn patch(
        &self,
        kind: &ApiResource,
        as_read: &ObjectMeta,
        mut patch: Value,
    ) -> anyhow::Result<()> {
        let name = as_read.name.as_deref().unwrap_or_default();
        if let Some(version) = &as_read.resource_version {
            patch["metadata"]["resourceVersion"] = json!(version);
        }
        let params =
            PatchParams { field_manager: Some(names::MANAGER.into()), ..Default::default() };
        let patched = self.api(kind).patch(name, &params, &Patch::Merge(&patch)).await;
        patched.map_err(explain).with_context(|| format!("cannot change {} {name}", kind.kind))?;
        Ok(())
    }

    /// Events are a courtesy, so a failure to record one stops nothing.
    pub async fn record(&self, object: &DynamicObject, event: Event) {
        let (name, types, now) = (object.name_any(), object.types.as_ref(), now());
        tracing::info!(namespace = self.name, name, reason = event.reason, "{}", event.message);
        let event = json!({
            "metadata": {"generateName": format!("{name}-")},
            "involvedObject": {
                "apiVersion": types.map(|types| &types.api_version),
                "kind": types.map(|types| &types.kind),
                "namespace": self.name,
                "name": name,
                "uid": object.uid(),
            },
            "type": if event.is_warning { "Warning" } else { "Normal" },
            "reason": event.reason,
            "message": event.message,
            "source": {"component": names::MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        if let Err(error) = self.create(&kind_of::<KubernetesEvent>(), event).await {
            tracing::warn!(name, "{error:#}");
        }
    }

    /// Deletes an object that the operator made for `cluster`, if there is one of this name.
    pub async fn delete_own(
        &self,
        kind: &ApiResource,
        name: &str,
        cluster: &String,
    ) -> anyhow::Result<()> {
        match self.get_object(kind, name).await?.filter(|it| is_labelled_for(it, Some(cluster))) {
            Some(own) => self.delete(kind, &own.metadata, DeleteParams::default()).await,
            None => Ok(()),
        }
    }

    /// Deletes exactly the object that was read, and never one that has changed or replaced it.
    pub async fn delete(
        &self,
        kind: &ApiResource,
        metadata: &ObjectMeta,
        how: DeleteParams,
    ) -> anyhow::Result<()> {
        let name = metadata.name.as_deref().unwrap_or_default();
        let as_read = Preconditions {
            uid: metadata.uid.clone(),
            resource_version: metadata.resource_version.clone(),
        };
        let deleted = self.api(kind).delete_opt(name, &how.preconditions(as_read)).await;
        deleted.map_err(explain).with_context(|| format!("cannot delete {} {name}", kind.kind))?;
        Ok(())
    }
}

/// Whether the operator made the object, and for this cluster.
pub fn is_labelled_for(object: &DynamicObject, cluster: Option<&String>) -> bool {
    let labels = object.labels();
    labels.get(label::MANAGED_BY).is_some_and(|manager| manager == names::MANAGER)
        && labels.get(label::CLUSTER) == cluster
}

pub fn taken(kind: &ApiResource, name: &str) -> String {
    format!("{} {name} belongs to something else: delete it, or choose another name", kind.kind)
}

fn identify(manifest: &Manifest) -> anyhow::Result<(ApiResource, DynamicObject)> {
    let object = DynamicObject::deserialize(manifest)?;
    let kind = object.types.as_ref().context("a manifest has no kind")?.try_into()?;
    Ok((ApiResource::from_gvk(&kind), object))
}

fn apply_params() -> PatchParams {
    PatchParams::apply(names::MANAGER).force()
}
