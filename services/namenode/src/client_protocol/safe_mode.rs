//! Says what a call that safe mode refused was trying to do.

use howdah_hdfs_wire::exceptions::SAFE_MODE;
use howdah_rpc::Call;
use prost::Message;

use crate::error::Error;

/// How the namespace, which does not know the call, begins its refusal.
const ANY_CHANGE: &str = "Cannot change the namespace";

/// What all the requests of [`action`] have in common.
#[derive(Message)]
struct Subject {
    #[prost(string, tag = "1")]
    path: String,
}

pub(super) fn action(method: &str) -> Option<&'static str> {
    Some(match method {
        "mkdirs" => "create directory",
        "create" => "create file",
        "append" => "append to file",
        "addBlock" => "add block to",
        "complete" => "complete file",
        "recoverLease" => "recover the lease of",
        "truncate" => "truncate",
        "concat" => "concat",
        "delete" => "delete",
        "rename" | "rename2" => "rename",
        "setPermission" => "set permission for",
        "setOwner" => "set owner for",
        "setTimes" => "set times for",
        "setReplication" => "set replication for",
        "setQuota" => "set quota on",
        "setAcl" | "modifyAclEntries" | "removeAclEntries" | "removeDefaultAcl" | "removeAcl" => {
            "change the ACL of"
        }
        "setXAttr" | "removeXAttr" => "change the extended attributes of",
        "allowSnapshot" | "disallowSnapshot" | "createSnapshot" | "renameSnapshot"
        | "deleteSnapshot" => "change the snapshots of",
        _ => return None,
    })
}

/// Any other error stays as it is.
pub(super) fn name_the_change(error: Error, call: &Call) -> Error {
    let message = reword(&error, &call.method, &call.argument);
    Error { message: message.unwrap_or(error.message), ..error }
}

fn reword(error: &Error, method: &str, request: &[u8]) -> Option<String> {
    let reason = error.message.strip_prefix(ANY_CHANGE).filter(|_| error.is(SAFE_MODE))?;
    let (action, Subject { path }) = (action(method)?, Subject::decode(request).ok()?);
    Some(format!("Cannot {action} {path}{reason}"))
}

#[cfg(test)]
mod tests {
    use howdah_hdfs_wire::proto::SetQuotaRequestProto;

    use super::*;
    use crate::error::error;

    #[test]
    fn only_a_refusal_of_safe_mode_gains_the_action_and_the_path() {
        let request = SetQuotaRequestProto { path: "/a".into(), ..Default::default() };
        let request = request.encode_to_vec();
        let refusal = error!(SAFE_MODE, "{ANY_CHANGE}. Name node is in safe mode.");
        assert_eq!(
            reword(&refusal, "setQuota", &request).unwrap(),
            "Cannot set quota on /a. Name node is in safe mode."
        );
        assert_eq!(reword(&refusal, "renewLease", &request), None);
        assert_eq!(reword(&error!(IO, "{ANY_CHANGE}."), "setQuota", &request), None);
    }
}
