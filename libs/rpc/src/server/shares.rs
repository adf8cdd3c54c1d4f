//! Each user's share of the server: connections, memory, running calls and time on its threads.
//!
//! A user who is over a limit is not refused, but left unread until there is room, so TCP slows the
//! client down. Time is shared in turns: a connection starts a few calls and then lets other tasks
//! run. A user's connections queue among themselves for turns, so a thousand weigh no more than a few.
//!
//! While only one user is calling, a connection takes its first turn without asking. While several
//! are, turns are short, each takes one of the user's lanes, and there is a lane fewer than there are
//! threads. A busy user's calls then also need a lane to go on after a wait.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::task::Poll;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};

use super::Limits;
use crate::wire::{READ_BYTES, WRAPPING_BYTES};

const CALLS_PER_TURN: usize = 64;
const CALLS_PER_CONTESTED_TURN: usize = 8;
/// Ends a contested turn sooner if its calls are costly.
const CONTESTED_TURN: Duration = Duration::from_micros(100);
/// A user with more calls running than this is busy.
const FEW_CALLS: usize = 4;
/// Time is counted in these. A call that began in an earlier one has run for long.
const TICK: Duration = Duration::from_millis(100);
/// How long the server counts as contested after calls of different users have followed each other.
const CONTEST_TICKS: u64 = 20;
/// How often one of a user's connections asks again for room for a large request.
const ASK_FOR_MEMORY_EVERY: Duration = Duration::from_millis(10);

pub struct Shares {
    limits: Limits,
    threads: usize,
    opened: Instant,
    users: Mutex<HashMap<Arc<str>, Arc<User>>>,
    bytes: AtomicUsize,
    /// The hash of the name of whoever called last, and zero at first.
    latest_caller: AtomicU64,
    contested_until: AtomicU64,
}

struct User {
    name: Arc<str>,
    hash: u64,
    usage: Mutex<Usage>,
    /// Its holders are next for a turn, or have one that is not contested.
    queue: Arc<Semaphore>,
    /// Its holders wait for nothing else, so a lane always comes free.
    lanes: Arc<Semaphore>,
    /// A call has ended, or memory was given back.
    freed: Notify,
    /// Those who wait for room for a large request.
    memory_queue: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Usage {
    connections: usize,
    bytes: usize,
    calls: usize,
    /// Those of `calls` that began in `tick`.
    recent_calls: usize,
    tick: u64,
}

/// A call that was let start. It goes back to [`Seat::end_call`].
pub struct Permit {
    tick: u64,
    /// Of a user who was busy while others were calling.
    lanes: Option<Arc<Semaphore>>,
}

impl Permit {
    /// Runs the call. Many that are woken together would otherwise all go before anybody else's.
    pub async fn pace<T>(&self, mut call: Pin<&mut impl Future<Output = T>>) -> T {
        let Some(lanes) = &self.lanes else { return call.await };
        let mut lane = None;
        loop {
            if let Poll::Ready(outcome) = futures::poll!(&mut call) {
                return outcome;
            }
            drop(lane);
            futures::pending!();
            lane = lanes.acquire().await.ok();
            yield_now().await;
        }
    }
}

/// One connection's place in its user's share.
pub struct Seat {
    shares: Arc<Shares>,
    user: Arc<User>,
    bytes: usize,
    calls: usize,
    turn: Option<OwnedSemaphorePermit>,
    calls_this_turn: usize,
    turn_began: Instant,
    pause: Option<BoxFuture<'static, Option<OwnedSemaphorePermit>>>,
}

impl Shares {
    pub fn new(limits: Limits) -> Arc<Self> {
        let one_frame = limits.frame_bytes + 2 * WRAPPING_BYTES;
        let limits = Limits {
            memory_bytes: limits.memory_bytes.max(one_frame),
            memory_bytes_per_user: limits.memory_bytes_per_user.max(one_frame),
            ..limits
        };
        let (users, bytes, latest_caller, contested_until) = Default::default();
        let (threads, opened) = (Handle::current().metrics().num_workers(), Instant::now());
        Arc::new(Self { limits, threads, opened, users, bytes, latest_caller, contested_until })
    }

    /// None if the user has all the connections that one may.
    pub fn seat(self: &Arc<Self>, name: &Arc<str>) -> Option<Seat> {
        let mut users = self.users.lock();
        let hash = users.hasher().hash_one(name);
        let user = users.entry(name.clone()).or_insert_with(|| {
            let [queue, lanes] = [self.threads, (self.threads - 1).max(1)]
                .map(|permits| Arc::new(Semaphore::new(permits)));
            let (usage, freed, memory_queue) = Default::default();
            Arc::new(User { name: name.clone(), hash, usage, queue, lanes, freed, memory_queue })
        });
        let mut usage = user.usage.lock();
        if usage.connections >= self.limits.connections.div_ceil(2) {
            return None;
        }
        usage.connections += 1;
        Some(Seat {
            shares: self.clone(),
            user: user.clone(),
            bytes: 0,
            calls: 0,
            turn: None,
            calls_this_turn: 0,
            turn_began: self.opened,
            pause: None,
        })
    }

    fn tick(&self, now: Instant) -> u64 {
        (now - self.opened).as_millis() as u64 / TICK.as_millis() as u64
    }

    /// Writes nothing while one user is alone.
    fn note_caller(&self, user: &User, tick: u64) {
        if self.latest_caller.load(Relaxed) != user.hash
            && self.latest_caller.swap(user.hash, Relaxed) != 0
        {
            self.contested_until.store(tick + CONTEST_TICKS, Relaxed);
        }
    }

    fn is_contested(&self, tick: u64) -> bool {
        tick < self.contested_until.load(Relaxed)
    }

    /// Requests alone never exceed the memory limits, so one that was given room can also start.
    fn has_room_for_call(&self, usage: &mut Usage, tick: u64) -> bool {
        if tick > usage.tick {
            (usage.tick, usage.recent_calls) = (tick, 0);
        }
        let limits = &self.limits;
        usage.calls < limits.calls_per_user
            && (usage.recent_calls < limits.fair_calls_per_user || !self.is_contested(tick))
            && usage.bytes <= limits.memory_bytes_per_user
            && (usage.bytes == 0 || self.bytes.load(Relaxed) <= limits.memory_bytes)
    }
}

impl Seat {
    /// If the call may not start yet, this pauses the seat.
    pub fn start_call(&mut self) -> Option<Permit> {
        if self.is_paused() {
            return None;
        }
        let permit = self.try_start_call();
        if permit.is_none() {
            self.queue_for_turn();
        }
        permit
    }

    pub fn end_call(&mut self, permit: Permit) {
        self.calls -= 1;
        let mut usage = self.user.usage.lock();
        usage.calls -= 1;
        usage.recent_calls -= usize::from(permit.tick == usage.tick);
        drop(usage);
        self.user.freed.notify_one();
    }

    /// Call when the connection has nothing more to start. The turn passes on only once other tasks
    /// have run, since calls that are ready at once would otherwise never have to queue.
    pub fn end_turn(&mut self) {
        if let Some(turn) = self.turn.take() {
            self.pause = Some(Box::pin(async move {
                yield_now().await;
                drop(turn);
                None
            }));
        }
    }

    /// Records all the memory that the connection holds. Less than a read buffer's worth is not
    /// counted, so small calls touch no shared counter.
    pub fn hold(&mut self, bytes: usize) {
        let bytes = if bytes > READ_BYTES { bytes } else { 0 };
        let before = std::mem::replace(&mut self.bytes, bytes);
        if bytes == before {
            return;
        }
        let mut usage = self.user.usage.lock();
        usage.bytes = usage.bytes - before + bytes;
        if bytes > before {
            self.shares.bytes.fetch_add(bytes - before, Relaxed);
        } else {
            self.shares.bytes.fetch_sub(before - bytes, Relaxed);
            self.user.freed.notify_one();
        }
    }

    /// Holds `more` bytes as well if the limits allow, and otherwise pauses the seat.
    pub fn reserve(&mut self, more: usize) -> bool {
        if self.is_paused() {
            return false;
        }
        let (limits, mut usage) = (&self.shares.limits, self.user.usage.lock());
        let add = |held: usize| Some(held + more).filter(|&all| all <= limits.memory_bytes);
        if usage.bytes + more <= limits.memory_bytes_per_user
            && self.shares.bytes.try_update(Relaxed, Relaxed, add).is_ok()
        {
            usage.bytes += more;
            self.bytes += more;
            return true;
        }
        let user = self.user.clone();
        self.pause = Some(Box::pin(async move {
            let _first = user.memory_queue.lock().await;
            sleep(ASK_FOR_MEMORY_EVERY).await;
            None
        }));
        false
    }

    pub fn is_paused(&self) -> bool {
        self.pause.is_some()
    }

    /// Returns when it is worth asking again. Cancel safe.
    pub async fn resume(&mut self) {
        if let Some(pause) = &mut self.pause {
            self.turn = pause.await;
            (self.pause, self.calls_this_turn) = (None, 0);
        }
    }

    /// Gives up the turn, or the place in the queue for one, for good.
    pub fn leave_queues(&mut self) {
        (self.turn, self.pause) = (None, None);
    }

    fn try_start_call(&mut self) -> Option<Permit> {
        let now = Instant::now();
        let tick = self.shares.tick(now);
        self.shares.note_caller(&self.user, tick);
        let contested = self.shares.is_contested(tick);
        if self.calls_this_turn == 0 {
            self.turn_began = now;
        }
        let is_turn_over = match contested {
            true => {
                self.calls_this_turn >= CALLS_PER_CONTESTED_TURN
                    || now - self.turn_began > CONTESTED_TURN
            }
            false => self.calls_this_turn >= CALLS_PER_TURN,
        };
        if is_turn_over {
            return None;
        }
        if contested && self.turn.is_none() {
            if self.user.queue.available_permits() < self.shares.threads {
                return None;
            }
            self.turn = Some(self.user.lanes.clone().try_acquire_owned().ok()?);
        }
        let mut usage = self.user.usage.lock();
        if !self.shares.has_room_for_call(&mut usage, tick) {
            return None;
        }
        usage.calls += 1;
        usage.recent_calls += 1;
        self.calls += 1;
        self.calls_this_turn += 1;
        let lanes = (contested && usage.calls > FEW_CALLS).then(|| self.user.lanes.clone());
        Some(Permit { tick: usage.tick, lanes })
    }

    fn queue_for_turn(&mut self) {
        let (shares, user, spent) = (self.shares.clone(), self.user.clone(), self.turn.take());
        self.pause = Some(Box::pin(async move {
            yield_now().await;
            drop(spent);
            let place = user.queue.clone().acquire_owned().await.ok();
            let tick = || shares.tick(Instant::now());
            while !shares.has_room_for_call(&mut user.usage.lock(), tick()) {
                // Room also comes with time, and from other users.
                _ = timeout(TICK, user.freed.notified()).await;
            }
            match shares.is_contested(tick()) {
                true => user.lanes.clone().acquire_owned().await.ok(),
                false => place,
            }
        }));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.hold(0);
        let mut users = self.shares.users.lock();
        let mut usage = self.user.usage.lock();
        usage.calls -= self.calls;
        usage.connections -= 1;
        if usage.connections == 0 {
            users.remove(&self.user.name);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn seat(shares: &Arc<Shares>, user: &str) -> Seat {
        shares.seat(&user.into()).unwrap()
    }

    /// Starts calls until the seat stays paused for longer than it takes other tasks to run.
    async fn start_all(seat: &mut Seat) -> Vec<Permit> {
        let mut permits = Vec::new();
        while timeout(TICK / 10, seat.resume()).await.is_ok() {
            permits.extend(std::iter::from_fn(|| seat.start_call()));
        }
        permits
    }

    #[tokio::test(start_paused = true)]
    async fn a_user_runs_fewer_calls_while_another_calls_but_slow_ones_do_not_count() {
        let limits = Limits { calls_per_user: 25, fair_calls_per_user: 10, ..Limits::default() };
        let shares = Shares::new(limits);
        let mut ada = seat(&shares, "ada");
        let alone = start_all(&mut ada).await;
        assert_eq!(alone.len(), 25);
        assert!(seat(&shares, "ada").start_call().is_none());
        assert!(seat(&shares, "bob").start_call().is_some());

        alone.into_iter().for_each(|permit| ada.end_call(permit));
        for expected in [10, 10, 5, 0] {
            assert_eq!(start_all(&mut ada).await.len(), expected);
            sleep(TICK).await;
        }
    }

    #[tokio::test(start_paused = true)]
    async fn memory_is_bounded_for_each_user_and_for_all() {
        let (memory_bytes, memory_bytes_per_user) = (3 * MIB, 2 * MIB);
        let limits =
            Limits { frame_bytes: MIB, memory_bytes, memory_bytes_per_user, ..Limits::default() };
        let shares = Shares::new(limits);
        let mut seats = ["ada", "ada", "ada", "bob", "bob"].map(|user| seat(&shares, user));
        assert_eq!(
            seats.each_mut().map(|seat| seat.reserve(MIB)),
            [true, true, false, true, false]
        );

        // Replies cannot be refused, but they stop the calls of all who hold much.
        seats[3].hold(2 * MIB);
        assert!(seats[0].start_call().is_none());
        assert!(seat(&shares, "cy").start_call().is_some());

        drop(seats);
        assert_eq!((shares.bytes.load(Relaxed), shares.users.lock().len()), (0, 0));
    }
}
