//! The namespace: each change takes effect exactly once, and no read is stale.

use std::collections::BTreeMap;
use std::time::Duration;

use howdah_hdfs_client::{CreateOptions, Error, ErrorKind, FileSystem, Path, Result};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::{SharedModel, path, rest};
use crate::report::{fail, tally};

pub const CHANGES: &str = "namespace changes";
pub const LISTINGS: &str = "listings";
const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const PACE: Duration = Duration::from_millis(400);

/// Each name's mode. It is random, so that it tells one file from an earlier one of that name.
type Listing = BTreeMap<String, u16>;

pub struct Directory {
    path: Path,
    /// Every state that it has had, and last any that an unanswered change may give it.
    states: Vec<Listing>,
    /// The place of the latest state that a client has been told of.
    seen: usize,
}

#[derive(Clone, Copy, Debug)]
enum Change {
    Create(&'static str, u16),
    MakeDirectory(&'static str, u16),
    SetMode(&'static str, u16),
    Rename(&'static str, &'static str),
    Delete(&'static str),
}

impl Change {
    fn random(listing: &Listing) -> Self {
        let mut random = rand::rng();
        let place = random.random_range(0..NAMES.len());
        let other = NAMES[(place + random.random_range(1..NAMES.len())) % NAMES.len()];
        let (name, mode) = (NAMES[place], random.random_range(0..=0o777));
        match random.random_range(0..6) {
            0 | 1 => Self::Create(name, mode & 0o644),
            2 if !listing.contains_key(name) => Self::MakeDirectory(name, mode & 0o755),
            2 => Self::SetMode(name, mode),
            3 | 4 => Self::Rename(name, other),
            _ => Self::Delete(name),
        }
    }

    /// The reference. `None` if the change is to be refused.
    fn applied_to(self, listing: &Listing) -> Option<Listing> {
        let mut next = listing.clone();
        let is_allowed = match self {
            Self::Create(name, mode) | Self::MakeDirectory(name, mode) => {
                next.insert(name.into(), mode).is_none()
            }
            Self::SetMode(name, mode) => next.insert(name.into(), mode).is_some(),
            Self::Rename(from, to) => {
                let mode = next.remove(from)?;
                next.insert(to.into(), mode).is_none()
            }
            Self::Delete(name) => next.remove(name).is_some(),
        };
        is_allowed.then_some(next)
    }

    /// Whether it was made or refused.
    async fn send(self, fs: &FileSystem, parent: &Path) -> Result<bool> {
        let outcome = match self {
            Self::Create(name, mode) => {
                let options = CreateOptions { mode, ..CreateOptions::default() };
                fs.write(&parent.join(name), "", &options).await
            }
            Self::MakeDirectory(name, mode) => fs.mkdir(&parent.join(name), mode, false).await,
            Self::SetMode(name, mode) => fs.set_permission(&parent.join(name), mode).await,
            Self::Rename(from, to) => fs.rename2(&parent.join(from), &parent.join(to), false).await,
            Self::Delete(name) => return fs.delete(&parent.join(name), false).await,
        };
        // Hadoop has no exception class for a rename between a file and a directory.
        let is_refusal = |error: &Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::AlreadyExists)
                || error.to_string().contains("must both be directories")
        };
        outcome
            .map(|()| true)
            .or_else(|error| if is_refusal(&error) { Ok(false) } else { Err(error) })
    }
}

/// Changes a directory of its own until a change fails, and then goes on in a new one.
pub async fn change(fs: FileSystem, model: SharedModel) {
    while rest(&model, PACE).await {
        let parent = path(&format!("/names/{:x}", rand::random::<u64>()));
        if let Err(error) = change_directory(&fs, &model, parent).await
            && !model.lock().metadata_disk_was_full
        {
            fail(format!("a namespace change failed: {error}"));
        }
    }
}

async fn change_directory(fs: &FileSystem, model: &SharedModel, parent: Path) -> Result<()> {
    fs.mkdirs(&parent).await?;
    let mut listing = Listing::new();
    let place = {
        let directories = &mut model.lock().directories;
        directories.push(Directory {
            path: parent.clone(),
            states: vec![listing.clone()],
            seen: 0,
        });
        directories.len() - 1
    };
    while rest(model, PACE).await {
        let change = Change::random(&listing);
        let expected = change.applied_to(&listing);
        model.lock().directories[place].states.extend(expected.clone());
        tracing::debug!(%parent, ?change, "sending");
        let was_made = change.send(fs, &parent).await?;
        if was_made != expected.is_some() {
            let verdict = if was_made { "made" } else { "refused" };
            fail(format!("wrong answer: {change:?} was {verdict} in {parent} of {listing:?}"));
        }
        listing = expected.unwrap_or(listing);
        let directory = &mut model.lock().directories[place];
        directory.seen = directory.states.len() - 1;
        tally(CHANGES);
    }
    Ok(())
}

pub async fn watch(fs: FileSystem, model: SharedModel) {
    while rest(&model, PACE).await {
        let places: Vec<_> = (0..model.lock().directories.len()).rev().take(3).collect();
        let Some(&place) = places.choose(&mut rand::rng()) else { continue };
        // A call to a standby is given up, so that the next one has fresher knowledge to go by.
        drop(tokio::time::timeout(PACE * 2, check(&fs, &model, place)).await);
    }
}

/// The directory must show a state no older than any that a client was told of before this call.
pub async fn check(fs: &FileSystem, model: &SharedModel, place: usize) {
    let (path, oldest) = {
        let directory = &model.lock().directories[place];
        (directory.path.clone(), directory.seen)
    };
    let entries = fs.list(&path).await;
    let entries = entries.unwrap_or_else(|error| fail(format!("wrong listing of {path}: {error}")));
    let listing: Listing = entries.iter().map(|it| (it.path.name().to_owned(), it.mode)).collect();
    let directory = &mut model.lock().directories[place];
    let possible = &directory.states[oldest..];
    match possible.iter().position(|state| *state == listing) {
        Some(offset) => directory.seen = directory.seen.max(oldest + offset),
        None => fail(format!("wrong listing of {path}: {listing:?} is not among {possible:?}")),
    }
    tally(LISTINGS);
}
