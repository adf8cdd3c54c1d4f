//! What an application's containers share on this node, from the first of them to the application's end.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use howdah_security::{Credential, Token};
use howdah_yarn_wire::shuffle::ShuffleKey;
use howdah_yarn_wire::{ApplicationId, Assignment, Mandate};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::files::Files;
use crate::folders::SCRATCH;

#[derive(Default)]
pub struct Applications(Mutex<Roll>);

#[derive(Default)]
struct Roll {
    present: HashMap<ApplicationId, Arc<Application>>,
    /// Dismissed, with files to remove or logs to gather.
    leaving: HashMap<ApplicationId, Arc<Application>>,
}

impl Applications {
    pub fn get(&self, id: ApplicationId) -> Option<Arc<Application>> {
        self.0.lock().present.get(&id).cloned()
    }

    pub fn leaving(&self, id: ApplicationId) -> Option<Arc<Application>> {
        self.0.lock().leaving.get(&id).cloned()
    }

    /// All that have anything here, present or leaving.
    pub fn ids(&self) -> Vec<ApplicationId> {
        let Roll { present, leaving } = &*self.0.lock();
        present
            .keys()
            .chain(leaving.keys().filter(|id| !present.contains_key(id)))
            .copied()
            .collect()
    }

    pub fn get_or_insert(
        &self,
        id: ApplicationId,
        new: impl FnOnce() -> Application,
    ) -> Arc<Application> {
        let Roll { present, leaving } = &mut *self.0.lock();
        let new = || {
            let predecessor = leaving.get(&id).map(|earlier| earlier.departure.clone());
            Arc::new(Application { predecessor, ..new() })
        };
        present.entry(id).or_insert_with(new).clone()
    }

    pub fn begin_leaving(&self, id: ApplicationId) -> Option<Arc<Application>> {
        let mut roll = self.0.lock();
        let application = roll.present.remove(&id)?;
        roll.leaving.insert(id, application.clone());
        Some(application)
    }

    /// Whether that was the last of the application, which may have come back meanwhile.
    pub fn finish_leaving(&self, application: &Arc<Application>) -> bool {
        let (Roll { present, leaving }, id) = (&mut *self.0.lock(), application.id);
        if leaving.get(&id).is_some_and(|latest| Arc::ptr_eq(latest, application)) {
            leaving.remove(&id);
        }
        !present.contains_key(&id) && !leaving.contains_key(&id)
    }
}

/// The stages of leaving. Each token is cancelled when its stage is reached.
#[derive(Clone, Default)]
pub struct Departure {
    pub files_removed: CancellationToken,
    pub complete: CancellationToken,
}

pub struct Application {
    pub id: ApplicationId,
    pub user: String,
    pub mandate: Mandate,
    /// One on each local disk.
    pub folders: Vec<PathBuf>,
    pub files: Files,
    pub containers: TaskTracker,
    pub departure: Departure,
    /// Whether its log folder says whose it is.
    pub owner_recorded: Mutex<bool>,
    /// A node that was written off and cleans up may get the same application, and folders, again.
    predecessor: Option<Departure>,
    shuffle_key: Mutex<Option<ShuffleKey>>,
}

impl Application {
    pub fn new(id: ApplicationId, user: String, mandate: Mandate, folders: Vec<PathBuf>) -> Self {
        Self {
            id,
            user,
            mandate,
            folders,
            files: Files::default(),
            containers: TaskTracker::new(),
            departure: Departure::default(),
            owner_recorded: Mutex::new(false),
            predecessor: None,
            shuffle_key: Mutex::default(),
        }
    }

    /// The folders that all its containers may write in.
    pub fn scratch(&self) -> Vec<PathBuf> {
        self.folders.iter().map(|folder| folder.join(SCRATCH)).collect()
    }

    /// With which the node acts for it. The node has no rights of its own in HDFS.
    pub fn credential(&self) -> howdah_security::Result<Credential> {
        token_in(&self.mandate)?.map_or_else(|| Ok(Credential::named(&*self.user)), Credential::of)
    }

    /// Until this returns, the application's folders are somebody else's.
    pub async fn after_predecessors_files(&self) {
        if let Some(predecessor) = &self.predecessor {
            predecessor.files_removed.cancelled().await;
        }
    }

    pub async fn after_predecessor(&self) {
        if let Some(predecessor) = &self.predecessor {
            predecessor.complete.cancelled().await;
        }
    }

    pub fn shuffle_key(&self) -> Option<ShuffleKey> {
        self.shuffle_key.lock().clone()
    }

    /// A Java job brings its own key, which wins over the one that the ResourceManager made up.
    pub fn learn_shuffle_key(&self, assignment: &Assignment) {
        let own = assignment.launch.hadoop.as_ref().and_then(|hadoop| hadoop.shuffle_key.clone());
        let mut key = self.shuffle_key.lock();
        let offered = own.or_else(|| key.is_none().then(|| assignment.shuffle_key.clone()));
        if let Some(secret) = offered.filter(|secret| !secret.is_empty()) {
            *key = Some(ShuffleKey::new(secret));
        }
    }
}

/// There is none under `simple`.
pub fn token_in(mandate: &Mandate) -> howdah_security::Result<Option<Token>> {
    (!mandate.token.is_empty()).then(|| Token::from_writable(&mandate.token)).transpose()
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use howdah_yarn_wire::HadoopLaunch;

    use super::*;

    const ID: ApplicationId = ApplicationId { cluster_timestamp: 17, sequence: 1 };

    fn new() -> Application {
        Application::new(ID, "ann".into(), Mandate::default(), Vec::new())
    }

    #[test]
    fn an_application_that_comes_back_waits_for_its_old_files_to_go() {
        let applications = Applications::default();
        applications.get_or_insert(ID, new);
        let first = applications.begin_leaving(ID).unwrap();
        let second = applications.get_or_insert(ID, new);
        assert_eq!(applications.ids(), [ID]);
        assert!(second.after_predecessors_files().now_or_never().is_none());
        first.departure.files_removed.cancel();
        assert!(second.after_predecessors_files().now_or_never().is_some());

        applications.begin_leaving(ID).unwrap();
        assert!(!applications.finish_leaving(&first));
        assert!(applications.finish_leaving(&second));
        assert_eq!(applications.ids(), []);
    }

    #[test]
    fn a_jobs_own_shuffle_key_wins_and_an_empty_one_is_no_key() {
        let application = new();
        let learn = |given: &'static str, own: Option<&'static str>| {
            let mut assignment = Assignment { shuffle_key: given.into(), ..Assignment::default() };
            assignment.launch.hadoop =
                Some(HadoopLaunch { shuffle_key: own.map(Into::into), ..HadoopLaunch::default() });
            application.learn_shuffle_key(&assignment);
            application.shuffle_key().map(|key| key.to_base64())
        };
        assert_eq!(learn("", None), None);
        assert_eq!(learn("aaa", None).unwrap(), "YWFh");
        assert_eq!(learn("", Some("bbb")).unwrap(), "YmJi");
        assert_eq!(learn("aaa", None).unwrap(), "YmJi");
    }
}
