//! The control port: who may call what, and how an error is told there.

use howdah_control::{Access, Rules};
use howdah_hdfs_wire::exceptions::*;
use howdah_security::{Event, Role};
use tonic::Status;

use crate::error::Error;

const NAMENODES: Access = Access::Daemons(&[Role::NameNode]);
const DATANODES: Access = Access::Daemons(&[Role::DataNode]);
const DAEMONS: Access = Access::Daemons(&Role::ALL);

/// Where anyone may call, the handler decides what each caller gets.
pub const RULES: Rules = &[
    ("/howdah.raft.Raft/Identify", NAMENODES),
    ("/howdah.raft.Raft/AppendEntries", NAMENODES),
    ("/howdah.raft.Raft/Vote", NAMENODES),
    ("/howdah.raft.Raft/PreVote", NAMENODES),
    ("/howdah.raft.Raft/TransferLeader", NAMENODES),
    ("/howdah.raft.Raft/InstallSnapshot", NAMENODES),
    ("/howdah.voters.Voters/HandOver", Access::Admin),
    ("/howdah.voters.Voters/HandOver", NAMENODES),
    ("/howdah.voters.Backups/Save", Access::Admin),
    ("/howdah.datanode.Sessions/Open", DATANODES),
    ("/howdah.datanode.Grants/Review", DATANODES),
    ("/howdah.admin.Admin/Status", Access::Admin),
    ("/howdah.admin.Admin/Status", NAMENODES),
    ("/howdah.admin.Admin/SetDuty", Access::Admin),
    ("/howdah.admin.Admin/Balance", Access::Admin),
    ("/howdah.admin.Admin/Forget", Access::Admin),
    ("/howdah.admin.Admin/DiscardOrphans", Access::Admin),
    ("/howdah.admin.Admin/ListOpen", Access::Anyone),
    ("/howdah.accounts.Accounts/Issue", Access::Anyone),
    ("/howdah.accounts.Accounts/Renew", Access::Anyone),
    ("/howdah.accounts.Accounts/Revoke", Access::Anyone),
    ("/howdah.accounts.Accounts/List", Access::Anyone),
    ("/howdah.accounts.Accounts/Declare", Access::Admin),
    ("/howdah.accounts.Accounts/Verify", DAEMONS),
    ("/howdah.accounts.Accounts/LookUp", Access::Daemons(&[Role::ResourceManager])),
    ("/howdah.accounts.Accounts/Resolve", DAEMONS),
];

pub fn status(Error { class, message }: Error) -> Status {
    match class {
        STANDBY => Status::unavailable(message),
        ACCESS_CONTROL => Status::permission_denied(message),
        FILE_NOT_FOUND | INVALID_TOKEN => Status::not_found(message),
        ILLEGAL_ARGUMENT | INVALID_PATH => Status::invalid_argument(message),
        UNSUPPORTED_OPERATION => Status::failed_precondition(message),
        NAMESPACE_QUOTA_EXCEEDED | SPACE_QUOTA_EXCEEDED => Status::resource_exhausted(message),
        _ => Status::internal(message),
    }
}

/// The guard logs the calls that it refuses. This is for those that it lets through.
pub fn audit(caller: &howdah_control::Caller, action: &str, target: &str, allowed: bool) {
    let principal = caller.principal.as_ref();
    let user = principal.map(|principal| &*principal.user).or(caller.role.map(Role::as_str));
    let (user, real_user) =
        (user.unwrap_or_default(), principal.and_then(|it| it.real_user.as_deref()));
    howdah_security::audit(Event { user, real_user, peer: caller.peer, action, target, allowed });
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_rules_name_each_method_of_the_protocols_and_no_other() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../../libs/control/proto");
        let mut methods = BTreeSet::new();
        for file in std::fs::read_dir(folder).unwrap() {
            let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
            let (mut package, mut service) = ("", "");
            for line in text.lines() {
                let mut words = line.trim().split([' ', ';', '(']);
                match (words.next(), words.next()) {
                    (Some("package"), Some(name)) => package = name,
                    (Some("service"), Some(name)) => service = name,
                    (Some("rpc"), Some(name)) => {
                        _ = methods.insert(format!("/{package}.{service}/{name}"))
                    }
                    _ => {}
                }
            }
        }
        assert_eq!(methods, RULES.iter().map(|(method, _)| method.to_string()).collect());
    }
}
