//! Between the messages of `accounts.proto` and the types that callers use.

use std::time::Duration;

use howdah_control::accounts as proto;
use howdah_security::{Principal, Refusal, TokenId};
use tonic::{Code, Status};

use super::verdicts::Verdict;
use super::{Error, IssueRequest};

/// Zero stands for the default, so the shortest lifetime that can be asked for is 1 ms.
pub(super) fn millis(lifetime: Option<Duration>) -> u64 {
    lifetime.map_or(0, |lifetime| lifetime.as_millis().try_into().unwrap_or(u64::MAX).max(1))
}

impl From<IssueRequest> for proto::IssueRequest {
    fn from(request: IssueRequest) -> Self {
        Self {
            owner: request.owner,
            renewer: request.renewer,
            real_user: request.real_user,
            parent: request.parent.map(|id| id.0),
            lifetime_ms: millis(request.lifetime),
            max_lifetime_ms: millis(request.max_lifetime),
            purpose: request.purpose.into(),
            note: request.note,
        }
    }
}

impl From<proto::Verdict> for Verdict {
    fn from(verdict: proto::Verdict) -> Self {
        Self {
            principal: principal(verdict.principal.unwrap_or_default()),
            password: verdict.password,
            remaining: Duration::from_millis(verdict.remaining_ms),
        }
    }
}

pub(super) fn principal(message: proto::Principal) -> Principal {
    Principal {
        user: message.user.into(),
        real_user: message.real_user.map(Into::into),
        groups: message.groups.into(),
        is_admin: message.is_admin,
        token: message.token.map(TokenId),
    }
}

pub fn principal_message(principal: &Principal) -> proto::Principal {
    proto::Principal {
        user: principal.user.to_string(),
        real_user: principal.real_user.as_deref().map(Into::into),
        groups: principal.groups.to_vec(),
        is_admin: principal.is_admin,
        token: principal.token.map(|id| id.0),
    }
}

pub(super) fn error(status: &Status) -> Error {
    let reason = crate::cause(status);
    // Only a failure of the connection has a source.
    let code = std::error::Error::source(status).map_or(status.code(), |_| Code::Unavailable);
    Error::Refused(match code {
        Code::NotFound => return Error::NoSuchToken(reason),
        Code::Unauthenticated => Refusal::Invalid(reason),
        Code::PermissionDenied
        | Code::FailedPrecondition
        | Code::InvalidArgument
        | Code::ResourceExhausted => Refusal::Forbidden(reason),
        _ => Refusal::Unavailable(reason),
    })
}
