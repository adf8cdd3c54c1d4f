//! The operations, by HTTP method and name.

mod attributes;
mod data;
mod listing;
mod namespace;
mod queries;
mod snapshots;
mod tokens;

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use howdah_hdfs_client::{FileSystem, Path};
use howdah_hdfs_wire::exceptions::UNSUPPORTED_OPERATION;
use howdah_http::{Connection, Door};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::request::Params;
use crate::server::Server;

/// Hadoop's operations, by HTTP method. Nothing else is dispatched.
#[rustfmt::skip]
pub const OPERATIONS: [(&str, &[&str]); 4] = [
    ("GET", &[
        "OPEN", "GETFILECHECKSUM", "GETFILESTATUS", "GETFILELINKSTATUS", "LISTSTATUS",
        "LISTSTATUS_BATCH", "CHECKACCESS", "GETACLSTATUS", "GETXATTRS", "LISTXATTRS",
        "GETSNAPSHOTDIFF", "GETSNAPSHOTDIFFLISTING", "GETSNAPSHOTLIST",
        "GETSNAPSHOTTABLEDIRECTORYLIST", "GETCONTENTSUMMARY", "GETQUOTAUSAGE",
        "GET_BLOCK_LOCATIONS", "GETFILEBLOCKLOCATIONS", "GETSERVERDEFAULTS", "GETSTATUS",
        "GETSTORAGEPOLICY", "GETALLSTORAGEPOLICY", "GETHOMEDIRECTORY", "GETTRASHROOT",
        "GETTRASHROOTS", "GETLINKTARGET", "GETDELEGATIONTOKEN", "GETECPOLICY", "GETECPOLICIES",
        "GETECCODECS",
    ]),
    ("PUT", &[
        "CREATE", "MKDIRS", "RENAME", "SETOWNER", "SETPERMISSION", "SETTIMES", "SETREPLICATION",
        "SETQUOTA", "SETACL", "MODIFYACLENTRIES", "REMOVEACLENTRIES", "REMOVEDEFAULTACL",
        "REMOVEACL", "SETXATTR", "REMOVEXATTR", "ALLOWSNAPSHOT", "DISALLOWSNAPSHOT",
        "CREATESNAPSHOT", "RENAMESNAPSHOT", "RENEWDELEGATIONTOKEN", "CANCELDELEGATIONTOKEN",
        "CREATESYMLINK", "SETQUOTABYSTORAGETYPE", "SATISFYSTORAGEPOLICY", "SETSTORAGEPOLICY",
        "ENABLEECPOLICY", "DISABLEECPOLICY", "SETECPOLICY",
    ]),
    ("POST", &[
        "APPEND", "CONCAT", "TRUNCATE", "UNSETSTORAGEPOLICY", "UNSETECPOLICY",
    ]),
    ("DELETE", &[
        "DELETE", "DELETESNAPSHOT",
    ]),
];

/// One request.
pub struct Op {
    pub server: Arc<Server>,
    pub head: Parts,
    /// Acts as the caller.
    pub fs: FileSystem,
    pub path: Path,
    pub params: Params,
}

impl Op {
    pub fn src(&self) -> String {
        self.path.as_str().into()
    }

    pub fn connection(&self) -> Option<&Connection> {
        self.head.extensions.get()
    }

    pub fn door(&self) -> Door {
        self.connection().map_or(Door::Plain, Connection::door)
    }

    pub fn scheme(&self) -> &'static str {
        if self.door() == Door::Plain { "http" } else { "https" }
    }
}

pub async fn run(op: Op, body: Body) -> Result<Response> {
    let (method, name) = (op.head.method.clone(), op.params.op());
    let (fs, path, params) = (&op.fs, &op.path, &op.params);
    let is_known = |(its, names): &(&str, &[&str])| method == **its && names.contains(&&*name);
    if name != "NULL" && !OPERATIONS.iter().any(is_known) {
        return Err(Error::invalid(format!(
            "Invalid value for webhdfs parameter \"op\": {name} is not a valid {method} operation."
        )));
    }
    if let Some(redirector) = &op.server.redirector {
        match (method.as_str(), name.as_str()) {
            ("GET", _) => redirector.arrivals.wait_for(fs, path).await,
            // Whoever then checks that the file is gone should not have to wait.
            (_, "DELETE" | "RENAME") => redirector.arrivals.forget(path.as_str()),
            _ => {}
        }
    }
    match (method.as_str(), name.as_str()) {
        ("GET", "OPEN") => data::open(&op).await,
        ("GET", "GETFILECHECKSUM") => data::checksum(&op).await,
        ("PUT", "CREATE") => data::create(op, body).await,
        ("POST", "APPEND") => data::append(op, body).await,

        ("GET", "GETFILESTATUS" | "GETFILELINKSTATUS") => listing::status(&op).await,
        ("GET", "LISTSTATUS") => listing::stream(op).await,
        ("GET", "LISTSTATUS_BATCH") => listing::batch(&op).await,

        ("PUT", "MKDIRS") => namespace::mkdirs(&op).await,
        ("PUT", "RENAME") => namespace::rename(&op).await,
        ("DELETE", "DELETE") => boolean(fs.delete(path, params.flag("recursive", false)?).await),
        ("POST", "CONCAT") => done(fs.concat(path, &params.paths("sources")?).await),
        ("POST", "TRUNCATE") => namespace::truncate(&op).await,
        ("PUT", "SETOWNER") => namespace::set_owner(&op).await,
        ("PUT", "SETPERMISSION") => namespace::set_permission(&op).await,
        ("PUT", "SETTIMES") => namespace::set_times(&op).await,
        ("PUT", "SETREPLICATION") => namespace::set_replication(&op).await,
        ("PUT", "SETQUOTA") => namespace::set_quota(&op).await,

        ("GET", "CHECKACCESS") => attributes::check_access(&op).await,
        ("GET", "GETACLSTATUS") => attributes::acl_status(&op).await,
        ("PUT", "SETACL") => done(fs.set_acl(path, &attributes::acl_spec(params, true)?).await),
        ("PUT", "MODIFYACLENTRIES") => {
            done(fs.modify_acl_entries(path, &attributes::acl_spec(params, true)?).await)
        }
        ("PUT", "REMOVEACLENTRIES") => {
            done(fs.remove_acl_entries(path, &attributes::acl_spec(params, false)?).await)
        }
        ("PUT", "REMOVEDEFAULTACL") => done(fs.remove_default_acl(path).await),
        ("PUT", "REMOVEACL") => done(fs.remove_acl(path).await),
        ("GET", "GETXATTRS") => attributes::xattrs(&op).await,
        ("GET", "LISTXATTRS") => attributes::xattr_names(&op).await,
        ("PUT", "SETXATTR") => attributes::set_xattr(&op).await,
        ("PUT", "REMOVEXATTR") => done(fs.remove_xattr(path, params.required("xattr.name")?).await),

        ("PUT", "ALLOWSNAPSHOT") => done(fs.allow_snapshots(path).await),
        ("PUT", "DISALLOWSNAPSHOT") => done(fs.disallow_snapshots(path).await),
        ("PUT", "CREATESNAPSHOT") => {
            reply(json!({"Path": fs.create_snapshot(path, params.text("snapshotname")).await?}))
        }
        ("PUT", "RENAMESNAPSHOT") => snapshots::rename(&op).await,
        ("DELETE", "DELETESNAPSHOT") => {
            done(fs.delete_snapshot(path, params.required("snapshotname")?).await)
        }
        ("GET", "GETSNAPSHOTDIFF") => snapshots::diff(&op).await,
        ("GET", "GETSNAPSHOTDIFFLISTING") => snapshots::diff_listing(&op).await,
        ("GET", "GETSNAPSHOTLIST") => snapshots::list(&op).await,
        ("GET", "GETSNAPSHOTTABLEDIRECTORYLIST") => snapshots::directories(&op).await,

        ("GET", "GETCONTENTSUMMARY") => queries::content_summary(&op).await,
        ("GET", "GETQUOTAUSAGE") => queries::quota_usage(&op).await,
        ("GET", "GET_BLOCK_LOCATIONS") => queries::located_blocks(&op).await,
        ("GET", "GETFILEBLOCKLOCATIONS") => queries::block_locations(&op).await,
        ("GET", "GETSERVERDEFAULTS") => queries::server_defaults(&op).await,
        ("GET", "GETSTATUS") => queries::capacity(&op).await,
        ("GET", "GETSTORAGEPOLICY") => queries::storage_policy(&op).await,
        ("GET", "GETALLSTORAGEPOLICY") => queries::storage_policies(&op).await,
        ("GET", "GETHOMEDIRECTORY") => reply(json!({"Path": fs.home().as_str()})),
        ("GET", "GETTRASHROOT") => reply(json!({"Path": howdah_trash::trash_of(fs).as_str()})),
        ("GET", "GETTRASHROOTS") => queries::trash_roots(&op).await,
        ("GET", "GETLINKTARGET") => queries::link_target(&op).await,

        ("GET", "GETDELEGATIONTOKEN") => Box::pin(tokens::issue(&op)).await,
        ("PUT", "RENEWDELEGATIONTOKEN") => tokens::renew(&op).await,
        ("PUT", "CANCELDELEGATIONTOKEN") => tokens::cancel(&op).await,

        // There is no erasure coding, and Hadoop has a way to say so.
        ("GET", "GETECPOLICY") => {
            fs.status(path).await.map_err(Error::from).and(reply(Value::Null))
        }
        ("GET", "GETECPOLICIES") => {
            reply(json!({"ErasureCodingPolicies": {"ErasureCodingPolicyInfo": []}}))
        }
        ("GET", "GETECCODECS") => reply(json!({"ErasureCodingCodecs": {}})),

        _ => Err(Error::new(UNSUPPORTED_OPERATION, format!("op={name} is not supported"))),
    }
}

fn reply(body: Value) -> Result<Response> {
    Ok(Json(body).into_response())
}

fn boolean(outcome: howdah_hdfs_client::Result<bool>) -> Result<Response> {
    reply(json!({"boolean": outcome?}))
}

fn done(outcome: howdah_hdfs_client::Result<()>) -> Result<Response> {
    Ok(outcome?.into_response())
}
