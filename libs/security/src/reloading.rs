//! A value that follows its files, so that keys rotate without a restart.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::Result;

const REREAD_AFTER: Duration = Duration::from_secs(1);

type Load<T> = Box<dyn Fn() -> Result<T> + Send + Sync>;

pub struct Reloading<T> {
    load: Option<Load<T>>,
    latest: Mutex<(Arc<T>, Instant)>,
}

impl<T> Reloading<T> {
    pub fn fixed(value: T) -> Self {
        Self { load: None, latest: Mutex::new((value.into(), Instant::now())) }
    }

    pub fn new(load: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        let first = Self::fixed(load()?);
        Ok(Self { load: Some(Box::new(load)), ..first })
    }

    /// May read a few small files, so ask for each connection and not for each call.
    pub fn get(&self) -> Arc<T> {
        let (value, read_at) = &mut *self.latest.lock();
        if let Some(load) = &self.load
            && read_at.elapsed() >= REREAD_AFTER
        {
            *read_at = Instant::now();
            match load() {
                Ok(fresh) => *value = fresh.into(),
                Err(error) => tracing::warn!(%error, "keeping the keys that were read before"),
            }
        }
        value.clone()
    }
}
