//! Which calls go in the audit log: changes, opens and refusals.

use bytes::Bytes;
use howdah_hdfs_wire::exceptions::{ACCESS_CONTROL, INVALID_TOKEN};
use howdah_rpc::Call;
use howdah_security::{Event, Principal};
use prost::Message;

use super::{Context, safe_mode};
use crate::error::Result;

/// Of a path that was refused, which can be of any length.
const MAX_PATH_BYTES: usize = 8192;

/// Where most requests have their path, and a rename its destination.
#[derive(Message)]
struct Subject {
    #[prost(bytes = "bytes", tag = "1")]
    path: Bytes,
}

#[derive(Message)]
struct Renaming {
    #[prost(bytes = "bytes", tag = "2")]
    destination: Bytes,
}

impl Context<'_> {
    pub(super) fn audit(&self, target: &str, allowed: bool) {
        audit(self.call, &self.principal, target, allowed);
    }

    /// Calls that name no path log their own success, with what they acted on.
    pub(super) fn audit_outcome<T>(&self, outcome: &Result<T>) {
        let Call { method, argument, .. } = self.call;
        let is_logged = match outcome {
            Ok(_) => is_change_or_open(method),
            Err(error) => error.is(ACCESS_CONTROL) || error.is(INVALID_TOKEN),
        };
        if !is_logged {
            return;
        }
        let subject = Subject::decode(argument.clone()).unwrap_or_default();
        let path = as_path(&subject.path);
        if matches!(method.as_str(), "rename" | "rename2") {
            let to = Renaming::decode(argument.clone()).unwrap_or_default().destination;
            return self.audit(&format!("{path} -> {}", as_path(&to)), outcome.is_ok());
        }
        self.audit(path, outcome.is_ok());
    }
}

pub fn audit(call: &Call, principal: &Principal, target: &str, allowed: bool) {
    howdah_security::audit(Event {
        user: &principal.user,
        real_user: principal.real_user.as_deref(),
        peer: call.caller.peer,
        action: &call.method,
        target,
        allowed,
    });
}

fn is_change_or_open(method: &str) -> bool {
    match method {
        // Steps of a write whose `create` or `append` is in the log.
        "addBlock" | "complete" => false,
        "getBlockLocations" | "getLocatedFileInfo" | "saveNamespace" | "setBalancerBandwidth" => {
            true
        }
        _ => safe_mode::action(method).is_some(),
    }
}

/// In other requests the same field holds a token, which must stay out of the log.
fn as_path(field: &[u8]) -> &str {
    let path = str::from_utf8(field).ok().filter(|path| path.starts_with('/')).unwrap_or_default();
    &path[..path.floor_char_boundary(MAX_PATH_BYTES)]
}

#[cfg(test)]
mod tests {
    use howdah_hdfs_wire::proto::*;

    use super::*;

    #[test]
    fn a_path_is_logged_and_a_token_is_not() {
        let logged =
            |request: Vec<u8>| as_path(&Subject::decode(&request[..]).unwrap().path).to_owned();
        let delete = DeleteRequestProto { src: "/a".into(), recursive: true };
        assert_eq!(logged(delete.encode_to_vec()), "/a");
        let token = TokenProto { password: "secret".into(), ..TokenProto::default() };
        assert_eq!(logged(CancelDelegationTokenRequestProto { token }.encode_to_vec()), "");
    }
}
