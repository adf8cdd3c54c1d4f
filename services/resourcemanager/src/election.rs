//! Choosing the active ResourceManager, and fencing the others, through HDFS alone.
//!
//! ```text
//! STATE/current/epoch-7@HOST@IP@PORT/   the seat: all the state, named after its epoch and holder
//! STATE/current/challenge-RANDOM/       a standby's question whether the holder is still there
//! ```
//!
//! To take office is to rename the seat. Only one of two renames can succeed, and from then on every
//! path that the old holder knows leads nowhere. So safety depends on no clock, and taking over from
//! a living holder costs only a recovery.
//!
//! The holder reads `current` now and then, and deletes each challenge. A standby takes over when
//! its challenge has stayed for the takeover time. A lone ResourceManager therefore writes nothing.

mod seat;

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use howdah_config::Configuration;
use howdah_hdfs_client::{ErrorKind, FileSystem, Path};
use howdah_yarn_client::control::Backoff;
use howdah_yarn_wire::ContainerId;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use self::seat::{Holder, Seat};
use crate::store::Store;

const CHALLENGE: &str = "challenge-";
const LOOKS_PER_TAKEOVER: u32 = 6;
/// A holder with a rival gives up after this many takeover times without a sight of its seat. The
/// nodes then turn to the successor while that still waits for them.
const TAKEOVERS_BEFORE_GIVING_UP: u32 = 3;

pub struct Election {
    hdfs: FileSystem,
    state_folder: Path,
    current: Path,
    candidate: Holder,
    takeover_time: Duration,
}

/// The seat, while this ResourceManager holds it.
pub struct Tenure {
    seat: Seat,
    /// Until when no standby can have taken over.
    pub safe_until: watch::Sender<Instant>,
}

impl Tenure {
    pub fn epoch(&self) -> u32 {
        self.seat.epoch
    }
}

/// The contents of `current`.
#[derive(Default)]
struct Sight {
    seat: Option<Seat>,
    challenges: Vec<Path>,
}

impl Election {
    /// `address` is where this ResourceManager listens while it is active, and only then.
    pub fn new(
        conf: &Configuration,
        state_folder: &str,
        address: SocketAddr,
        takeover_time: Duration,
    ) -> anyhow::Result<Self> {
        let state_folder = Path::new(state_folder)?;
        let hdfs = FileSystem::for_path(conf, &state_folder)?;
        let state_folder = hdfs.qualify(&state_folder)?;
        let (current, candidate) = (state_folder.join("current"), Holder::here(address));
        Ok(Self { hdfs, state_folder, current, candidate, takeover_time })
    }

    pub fn store(&self, tenure: &Tenure) -> Store {
        Store::new(self.hdfs.clone(), self.folder_of(&tenure.seat))
    }

    /// Stands by until this ResourceManager is the active. It calls `listen` just before it takes
    /// the seat, so that one that cannot serve deposes nobody.
    pub async fn win<Ports>(
        &self,
        listen: impl Fn() -> anyhow::Result<Ports>,
    ) -> anyhow::Result<(Tenure, Ports)> {
        let (mut backoff, mut last_complaint) = (Backoff::default(), String::new());
        loop {
            let error = match self.await_vacancy().await {
                Ok(vacant) => {
                    let (ports, asked) = (listen()?, Instant::now());
                    match self.take(vacant).await {
                        Ok(seat) => {
                            let safe_until = watch::Sender::new(asked + self.takeover_time);
                            return Ok((Tenure { seat, safe_until }, ports));
                        }
                        Err(error) => error,
                    }
                }
                Err(error) => error.into(),
            };
            if error.to_string() != last_complaint {
                last_complaint = error.to_string();
                tracing::info!(folder = %self.state_folder, "cannot take office yet: {error:#}");
            }
            backoff.pause().await;
        }
    }

    /// Answers challenges, and returns why this ResourceManager must stop.
    pub async fn defend(&self, tenure: &Tenure) -> anyhow::Error {
        let patience = self.takeover_time * TAKEOVERS_BEFORE_GIVING_UP;
        let (mut looks_without_challenge, mut last_answer) = (u32::MAX, Instant::now());
        loop {
            let asked = Instant::now();
            let answer = self.answer_challenges(&tenure.seat, &mut looks_without_challenge);
            match timeout(patience, answer).await {
                Ok(Ok(true)) => {
                    tenure.safe_until.send_replace(asked + self.takeover_time);
                    last_answer = Instant::now();
                }
                Ok(Ok(false)) => {
                    let seat = self.folder_of(&tenure.seat);
                    return anyhow!("{seat} is gone, so another ResourceManager has taken over");
                }
                Ok(Err(error)) => tracing::warn!("cannot check that this is the active: {error}"),
                Err(_) => tracing::warn!("cannot check that this is the active: HDFS is silent"),
            }
            let has_rival = looks_without_challenge <= LOOKS_PER_TAKEOVER;
            if has_rival && last_answer.elapsed() >= patience {
                return anyhow!("HDFS is out of reach, so the standby may have taken over");
            }
            sleep(self.takeover_time / LOOKS_PER_TAKEOVER).await;
        }
    }

    /// Lets a successor take over at once.
    pub async fn resign(&self, tenure: &Tenure) {
        tenure.safe_until.send_replace(Instant::now());
        let vacant = Seat { epoch: tenure.epoch(), holder: None };
        let (from, to) = (self.folder_of(&tenure.seat), self.folder_of(&vacant));
        let renamed = timeout(self.takeover_time / 3, self.hdfs.rename2(&from, &to, false)).await;
        if !matches!(renamed, Ok(Ok(()))) {
            tracing::info!("could not resign, so a successor may wait for the takeover time");
        }
    }

    /// Returns the seat to take, or `None` if there has never been one.
    async fn await_vacancy(&self) -> howdah_hdfs_client::Result<Option<Seat>> {
        let challenge = self.current.join(&format!("{CHALLENGE}{:016x}", rand::random::<u64>()));
        // Looks are counted, not timed, so that a slow HDFS gives the holder more time too.
        let (mut challenged, mut unanswered_looks) = (None, 0);
        loop {
            let Sight { seat: Some(seat), challenges } = self.look().await? else {
                return Ok(None);
            };
            if seat.holder.as_ref().is_none_or(|holder| holder.is_seen_dead_by(&self.candidate)) {
                return Ok(Some(seat));
            }
            if challenged.as_ref() != Some(&seat) {
                tracing::info!(active = %seat, "standing by");
                (challenged, unanswered_looks) = (Some(seat.clone()), 0);
            }
            if !challenges.iter().any(|known| known.name() == challenge.name()) {
                unless_in_safe_mode(self.hdfs.mkdir(&challenge, 0o700, false).await)?;
                unanswered_looks = 0;
            } else if unanswered_looks >= LOOKS_PER_TAKEOVER {
                return Ok(Some(seat));
            }
            sleep(self.takeover_time / LOOKS_PER_TAKEOVER).await;
            unanswered_looks += 1;
        }
    }

    async fn take(&self, vacant: Option<Seat>) -> anyhow::Result<Seat> {
        let epoch = vacant.as_ref().map_or(0, |seat| seat.epoch.saturating_add(1));
        ensure!(epoch <= ContainerId::MAX_EPOCH, "it has no epoch left; use a new state folder");
        let seat = Seat { epoch, holder: Some(self.candidate.clone()) };
        match vacant {
            Some(vacant) => {
                self.hdfs.rename2(&self.folder_of(&vacant), &self.folder_of(&seat), false).await?;
            }
            None => self.found(&seat).await?,
        }
        Ok(seat)
    }

    /// Builds `current` aside and renames it into place, which only one of two founders can do.
    async fn found(&self, seat: &Seat) -> howdah_hdfs_client::Result<()> {
        if let Some(parent) = self.state_folder.parent() {
            self.hdfs.mkdirs(&parent).await?;
        }
        let aside = self.state_folder.join(&format!("founding-{:016x}", rand::random::<u64>()));
        for folder in [&self.state_folder, &aside, &aside.join(&seat.to_string())] {
            self.hdfs.mkdir(folder, 0o700, false).await?;
        }
        for challenge in self.look().await?.challenges {
            self.hdfs.delete(&challenge, false).await?;
        }
        // It can replace only an empty folder.
        let renamed = self.hdfs.rename2(&aside, &self.current, true).await;
        if renamed.is_err() {
            self.hdfs.delete(&aside, true).await?;
        }
        renamed
    }

    /// False if the seat has been taken.
    async fn answer_challenges(
        &self,
        seat: &Seat,
        looks_without_challenge: &mut u32,
    ) -> howdah_hdfs_client::Result<bool> {
        let sight = self.look().await?;
        if sight.seat.as_ref() != Some(seat) {
            return Ok(false);
        }
        *looks_without_challenge = looks_without_challenge.saturating_add(1);
        for challenge in sight.challenges {
            *looks_without_challenge = 0;
            unless_in_safe_mode(self.hdfs.delete(&challenge, false).await)?;
        }
        Ok(true)
    }

    async fn look(&self) -> howdah_hdfs_client::Result<Sight> {
        let entries = match self.hdfs.list(&self.current).await {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Sight::default()),
            entries => entries?,
        };
        let seats = entries.iter().filter_map(|entry| Seat::parse(entry.path.name()));
        let seat = seats.max_by_key(|seat| seat.epoch);
        let paths = entries.into_iter().map(|entry| entry.path);
        Ok(Sight {
            seat,
            challenges: paths.filter(|path| path.name().starts_with(CHALLENGE)).collect(),
        })
    }

    fn folder_of(&self, seat: &Seat) -> Path {
        self.current.join(&seat.to_string())
    }
}

/// In safe mode nobody can rename the seat, so a challenge need be neither made nor answered.
fn unless_in_safe_mode<T>(result: howdah_hdfs_client::Result<T>) -> howdah_hdfs_client::Result<()> {
    match result {
        Err(error) if error.kind() != ErrorKind::SafeMode => Err(error),
        _ => Ok(()),
    }
}
