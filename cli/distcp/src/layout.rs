//! Where each source goes, by Hadoop's rules.

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::failure::Refusal;
use crate::options::{Options, Sources};
use crate::rules::Existing;
use crate::store::{Entry, Kind, Links, Location, Resolver, Store, join};

/// A path in one of the sources' stores.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spot {
    store: usize,
    path: String,
}

impl Spot {
    pub fn locate(&self, stores: &[Store]) -> Location {
        stores[self.store].at(&self.path)
    }

    /// What is here now. A name from another store may be one that this store cannot have.
    pub async fn look(&self, stores: &[Store]) -> Result<Option<Entry>> {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        match stores[self.store].check_name(name) {
            Ok(()) => self.locate(stores).stat().await,
            Err(_) => Ok(None),
        }
    }

    pub fn child(&self, name: &str) -> Self {
        Self { store: self.store, path: join(&self.path, name) }
    }
}

/// A file or folder of the sources.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Found {
    pub spot: Spot,
    pub entry: Entry,
}

/// The command line's paths, with the globs expanded.
pub struct Operands {
    pub stores: Vec<Store>,
    pub sources: Vec<Found>,
    pub target: Location,
    /// The same for every run with these paths, whatever its options.
    pub fingerprint: String,
}

/// What a folder of the target is to hold.
pub enum Children {
    Of(Spot),
    /// In order of their names.
    Gathered(Vec<Found>),
}

pub enum Layout {
    /// One file becomes the target itself.
    File(Found),
    Folder {
        children: Children,
        /// The source whose attributes the target takes.
        model: Option<Found>,
    },
}

impl Operands {
    pub async fn find(options: &Options, resolver: &mut Resolver<'_>) -> Result<Self> {
        let invalid = |error| Refusal::Input(format!("{error:#}"));
        let target = resolver.locate(&options.target).map_err(invalid)?;
        let patterns = match &options.sources {
            Sources::Given(patterns) => patterns.clone(),
            Sources::ListedIn(list) => read_lines(&resolver.locate(list).map_err(invalid)?).await?,
        };
        let (mut stores, mut sources) = (Vec::<Store>::new(), Vec::new());
        let mut hash = Md5::new_with_prefix(target.to_string());
        for pattern in &patterns {
            let pattern = resolver.locate(pattern).map_err(invalid)?;
            hash.update(format!("\0{pattern}"));
            let root = pattern.store.root();
            let store = stores.iter().position(|known| known.root() == root);
            let store = store.unwrap_or_else(|| {
                stores.push(pattern.store.clone());
                stores.len() - 1
            });
            let matches =
                pattern.glob().await.with_context(|| format!("cannot look for {pattern}"))?;
            if matches.is_empty() {
                bail!(Refusal::Input(format!("{pattern} doesn't exist")));
            }
            let found =
                |(at, entry): (Location, _)| Found { spot: Spot { store, path: at.path }, entry };
            sources.extend(matches.into_iter().map(found));
        }
        Ok(Self { stores, sources, target, fingerprint: hex::encode(&hash.finalize()[..8]) })
    }

    /// `target` is what was there before any run of this command.
    pub async fn lay_out(&self, options: &Options, target: Option<&Entry>) -> Result<Layout> {
        let is_syncing = options.rules.existing != Existing::Keep;
        if let Some(Kind::Other(reason)) = target.map(|entry| &entry.kind) {
            bail!(Refusal::Input(format!("cannot replace {}: {reason}", self.target)));
        }
        let is_onto_file = target.is_some_and(|entry| !entry.is_folder());
        match &self.sources[..] {
            [only] if !only.entry.is_folder() && (is_onto_file || target.is_none()) => {
                Ok(Layout::File(only.clone()))
            }
            [only] if is_onto_file => bail!(Refusal::Input(format!(
                "Cannot copy {}, which is not a file to {}",
                only.spot.locate(&self.stores),
                self.target
            ))),
            _ if is_onto_file => {
                bail!(Refusal::Input(format!(
                    "Multiple source being copied to a file: {}",
                    self.target
                )))
            }
            [only] if only.entry.is_folder() && (is_syncing || target.is_none()) => {
                Ok(Layout::Folder {
                    children: Children::Of(only.spot.clone()),
                    model: (target.is_none() || options.updates_root).then(|| only.clone()),
                })
            }
            _ => Ok(Layout::Folder { children: self.gather(is_syncing).await?, model: None }),
        }
    }

    async fn gather(&self, takes_contents: bool) -> Result<Children> {
        let mut children = Vec::new();
        for source in &self.sources {
            if !source.entry.is_folder() || !(takes_contents || source.spot.path == "/") {
                children.push(source.clone());
                continue;
            }
            let folder = source.spot.locate(&self.stores);
            let mut entries = folder.list(Links::Follow);
            while let Some(entry) =
                entries.try_next().await.with_context(|| format!("cannot list {folder}"))?
            {
                children.push(Found { spot: source.spot.child(&entry.name), entry });
            }
        }
        children.sort_by(|a, b| a.entry.name.cmp(&b.entry.name));
        if let Some(twins) =
            children.windows(2).find(|pair| pair[0].entry.name == pair[1].entry.name)
        {
            let uri = |found: &Found| found.spot.locate(&self.stores).to_string();
            bail!(Refusal::Duplicate(uri(&twins[0]), uri(&twins[1])));
        }
        Ok(Children::Gathered(children))
    }

    /// Refuses a copy that would never end, or would delete its own source.
    pub async fn check_overlap(
        &self,
        deletes: bool,
        holds_target: impl AsyncFn(&Store) -> bool,
    ) -> Result<(), Refusal> {
        let target = &self.target;
        for (index, store) in self.stores.iter().enumerate() {
            let mut sources = self.sources.iter().filter(|source| source.spot.store == index);
            let problem = sources.find_map(|Found { spot, entry }| {
                let source = spot.locate(&self.stores);
                if entry.is_folder() && target.is_within(&source) {
                    return Some(format!("the target {target} lies in the source {source}"));
                }
                (deletes && source.is_within(target)).then(|| {
                    format!("-delete would remove from {target}, which holds the source {source}")
                })
            });
            if let Some(problem) = problem
                && holds_target(store).await
            {
                return Err(Refusal::Input(problem));
            }
        }
        Ok(())
    }
}

async fn read_lines(list: &Location) -> Result<Vec<String>> {
    let entry = list.stat().await?.filter(|entry| !entry.is_folder());
    let entry = entry.ok_or_else(|| Refusal::Input(format!("there is no file {list}")))?;
    let (mut reader, mut bytes) = (list.open(&entry).await?, Vec::new());
    while let Some(chunk) = reader.next().await? {
        bytes.extend_from_slice(&chunk);
    }
    let text =
        String::from_utf8(bytes).map_err(|_| Refusal::Input(format!("{list} is not UTF-8")))?;
    let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).map(String::from).collect();
    if lines.is_empty() {
        bail!(Refusal::Input(format!("{list} names no source")));
    }
    Ok(lines)
}
