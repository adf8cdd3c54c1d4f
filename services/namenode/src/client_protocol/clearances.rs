//! Checks of large trees that are under way.
//!
//! A client that tires of waiting hangs up and sends its call again. That call joins the check that
//! the first began: if it started anew, a check that outlasts the client's patience would never end.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use crate::error::Result;
use crate::namespace::Clearance;

/// A check stays listed for good if its client never comes back. Forgetting one only costs time.
const MAX_LISTED: usize = 256;

/// A user, the groups that the user had when the check began, and a path.
type Subject = (Arc<str>, Arc<[String]>, String);
type Check = Shared<BoxFuture<'static, Result<Clearance>>>;

#[derive(Default)]
pub struct Clearances(Mutex<BTreeMap<Subject, Check>>);

impl Clearances {
    /// The result may be of an older view. It names the revision that it holds for.
    pub(super) async fn join_or_start(
        &self,
        subject: Subject,
        check: impl Future<Output = Result<Clearance>> + Send + 'static,
    ) -> Result<Clearance> {
        let check = {
            let mut checks = self.0.lock();
            if checks.len() >= MAX_LISTED {
                checks.retain(|listed, _| *listed == subject);
            }
            checks.entry(subject.clone()).or_insert_with(|| check.boxed().shared()).clone()
        };
        let clearance = check.clone().await;
        let mut checks = self.0.lock();
        if checks.get(&subject).is_some_and(|listed| listed.ptr_eq(&check)) {
            checks.remove(&subject);
        }
        clearance
    }
}

#[cfg(test)]
mod tests {
    use futures::channel::oneshot;

    use super::*;

    #[test]
    fn a_call_that_is_sent_again_gets_the_result_of_its_first_check() {
        let clearances = Clearances::default();
        let ask_in = |user: &str, groups: &[String]| {
            let fresh = async { Ok(Clearance::Unchecked) };
            clearances
                .join_or_start((user.into(), groups.into(), "/tree".into()), fresh)
                .now_or_never()
        };
        let ask = |user| ask_in(user, &[]);
        let (finish, finished) = oneshot::channel();
        let slow = async { Ok(finished.await.unwrap()) };
        let abandoned = clearances.join_or_start(("ada".into(), [].into(), "/tree".into()), slow);
        assert!(abandoned.now_or_never().is_none());

        assert!(ask("ada").is_none());
        assert!(matches!(ask("bob"), Some(Ok(Clearance::Unchecked))));
        assert!(matches!(ask_in("ada", &["staff".into()]), Some(Ok(Clearance::Unchecked))));
        finish.send(Clearance::Insist).unwrap();
        assert!(matches!(ask("ada"), Some(Ok(Clearance::Insist))));
        assert!(matches!(ask("ada"), Some(Ok(Clearance::Unchecked))));
    }
}
