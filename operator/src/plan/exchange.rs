//! Whose token a service account may have.

use serde::Deserialize;
use serde_json::json;

use super::health::Check;
use crate::build::Manifest;
use crate::resources::Security;

/// The API server's answer to a [`review`].
#[derive(Deserialize)]
pub struct Review {
    #[serde(default)]
    status: Verdict,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Verdict {
    authenticated: bool,
    audiences: Vec<String>,
    user: Identity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Identity {
    username: String,
}

/// A token for this audience is of no use at the API server, nor is the API server's here.
fn audience(cluster: &str) -> String {
    format!("howdah.dev/{cluster}")
}

pub fn review(cluster: &str, token: &str) -> Manifest {
    json!({
        "apiVersion": "authentication.k8s.io/v1",
        "kind": "TokenReview",
        "metadata": {},
        "spec": {"token": token, "audiences": [audience(cluster)]},
    })
}

/// As `NAMESPACE/NAME`.
pub fn service_account(cluster: &str, Review { status }: &Review) -> Check<String> {
    // An authenticator that knows nothing of audiences says yes and leaves them out.
    let is_good = status.authenticated && status.audiences.contains(&audience(cluster));
    let name = status.user.username.strip_prefix("system:serviceaccount:").filter(|_| is_good);
    name.map(|name| name.replacen(':', "/", 1)).ok_or_else(|| {
        format!(
            "this is no valid token of a service account for the audience {}",
            audience(cluster)
        )
    })
}

pub fn user(
    security: &Security,
    namespace: &str,
    account: &str,
    asked: Option<&str>,
) -> Check<String> {
    let allowed = security.users.iter().filter(|user| {
        asked.is_none_or(|asked| asked == user.name)
            && user.service_accounts(namespace).any(|listed| listed == account)
    });
    match Vec::from_iter(allowed.map(|user| user.name.as_str()))[..] {
        [only] => Ok(only.into()),
        [] if asked.is_some() => Err(format!("that user does not list service account {account}")),
        [] => Err(format!("no user lists service account {account}")),
        ref several => Err(format!("choose one of {} with --user", several.join(", "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::parse;

    #[test]
    fn only_a_service_accounts_token_for_this_cluster_counts() {
        let account = |authenticated: bool, audiences: &[&str], name: &str| {
            let user = json!({"username": name});
            let status =
                json!({"authenticated": authenticated, "audiences": audiences, "user": user});
            service_account("lake", &parse(json!({"status": status}))).ok()
        };
        const ETL: &str = "system:serviceaccount:data:etl";
        assert_eq!(account(true, &["howdah.dev/lake"], ETL).unwrap(), "data/etl");
        assert_eq!(account(false, &["howdah.dev/lake"], ETL), None);
        assert_eq!(account(true, &["howdah.dev/sea"], ETL), None);
        assert_eq!(account(true, &[], ETL), None);
        assert_eq!(account(true, &["howdah.dev/lake"], "data:etl"), None);
    }

    #[test]
    fn it_becomes_only_a_user_who_lists_it() {
        let security = parse(json!({"users": [
            {"name": "ada", "serviceAccounts": ["etl", "shared"]},
            {"name": "bob", "serviceAccounts": ["other/etl", "shared"]},
        ]}));
        let becomes = |account, asked| user(&security, "data", account, asked);
        assert_eq!(becomes("data/etl", None).unwrap(), "ada");
        assert_eq!(becomes("other/etl", None).unwrap(), "bob");
        assert_eq!(becomes("data/shared", Some("bob")).unwrap(), "bob");
        assert_eq!(becomes("data/shared", None).unwrap_err(), "choose one of ada, bob with --user");
        assert!(becomes("third/etl", None).is_err());
        assert!(becomes("data/etl", Some("bob")).is_err());
        assert!(becomes("data/etl", Some("howdah")).is_err());
    }
}
