//! Hadoop's `ApplicationMasterProtocol`. Each registered master gets a native master's session, which
//! its calls take turns to drive.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use howdah_host::{Clock, SystemClock};
use howdah_rpc::{Call, Caller, RemoteError, encode};
use howdah_security::{Event, audit};
use howdah_yarn_wire::hadoop::tokens::NodePass;
use howdah_yarn_wire::hadoop::{self, FinalApplicationStatusProto, exception, tokens};
use howdah_yarn_wire::{AttemptId, Finish, MasterAddress, Register, State, from_master, to_master};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::exchange::{Exchange, Standing};
use super::refuse;
use crate::manager::{Manager, MasterSession};

/// How long an `allocate` with nothing to tell waits for a grant. That saves the master a whole
/// heartbeat. It outlasts the default wait for a preferred host, but no more, since masters hold
/// locks while they call.
const HOLD: Duration = Duration::from_millis(250);

pub const METHODS: &[&str] = &["registerApplicationMaster", "allocate", "finishApplicationMaster"];

pub struct Masters {
    manager: Arc<Manager>,
    expiry: Duration,
    registered: Mutex<HashMap<AttemptId, Arc<Seat>>>,
}

/// Empty while the registration is under way.
type Seat = tokio::sync::Mutex<Option<Master>>;

struct Master {
    session: MasterSession,
    exchange: Exchange,
    last_call: Instant,
}

/// The ResourceManager has closed the session.
struct Closed;

impl Masters {
    pub fn new(manager: Arc<Manager>, expiry: Duration) -> Arc<Self> {
        Arc::new(Self { manager, expiry, registered: Mutex::default() })
    }

    pub async fn call(self: &Arc<Self>, call: Call) -> Result<Bytes, RemoteError> {
        let token = call.caller.token.as_deref().unwrap_or_default();
        let attempt = tokens::master_attempt(token).map_err(|_| {
            let Caller { ref user, ref real_user, peer, .. } = call.caller;
            let (real_user, action) = (real_user.as_deref(), &call.method);
            audit(Event { user, real_user, peer, action, target: "", allowed: false });
            RemoteError::new(
                exception::FORBIDDEN,
                "a master must connect with its YARN_AM_RM_TOKEN",
            )
        })?;
        Ok(match call.method.as_str() {
            "registerApplicationMaster" => encode(&self.register(attempt, call.decode()?).await?),
            "allocate" => encode(&self.allocate(attempt, call.decode()?).await?),
            "finishApplicationMaster" => encode(&self.finish(attempt, call.decode()?).await?),
            _ => return Err(call.no_such_method()),
        })
    }

    async fn register(
        self: &Arc<Self>,
        attempt: AttemptId,
        request: hadoop::RegisterApplicationMasterRequestProto,
    ) -> Result<hadoop::RegisterApplicationMasterResponseProto, RemoteError> {
        if !request.placement_constraints.is_empty() {
            return Err(refuse("placement constraints are unsupported"));
        }
        let address = MasterAddress {
            host: request.host().into(),
            rpc_port: request.rpc_port(),
            tracking_url: request.tracking_url().into(),
        };
        let seat = self.seat(attempt);
        let mut seat = seat.lock().await;
        let master = match &mut *seat {
            Some(master) => master,
            empty => empty.insert(self.attach(attempt, address).await?),
        };
        master.exchange.welcome()
    }

    fn seat(self: &Arc<Self>, attempt: AttemptId) -> Arc<Seat> {
        let new_seat = || {
            let seat = Arc::default();
            tokio::spawn(self.clone().expire(attempt, Arc::downgrade(&seat)));
            seat
        };
        self.registered.lock().entry(attempt).or_insert_with(new_seat).clone()
    }

    async fn attach(
        &self,
        attempt: AttemptId,
        address: MasterAddress,
    ) -> Result<Master, RemoteError> {
        let over = |reason| RemoteError::new(exception::ATTEMPT_NOT_FOUND, reason);
        let report = self.manager.whole_report(attempt.application).await;
        let user = report.map_err(|refused| over(refused.to_string()))?.user;
        let register = Register { attempt, address: Some(address), ..Register::default() };
        let mut session = self.manager.attach(register).map_err(over)?;
        let Some(to_master::Message::Registered(registered)) = session.recv().await else {
            return Err(over(session.end_reason()));
        };
        let mandate = self.manager.mandate(attempt.application);
        let exchange = Exchange::new(
            NodePass { attempt, user },
            mandate,
            self.manager.token_key(),
            registered,
        );
        Ok(Master { session, exchange, last_call: Instant::now() })
    }

    /// Fails the attempt of a master that stops calling. It is also what forgets one that has died.
    async fn expire(self: Arc<Self>, attempt: AttemptId, seat: Weak<Seat>) {
        let mut deadline = Instant::now() + self.expiry;
        while deadline > Instant::now() {
            sleep_until(deadline).await;
            let Some(seat) = seat.upgrade() else { return };
            if let Some(master) = &*seat.lock().await {
                deadline = master.last_call + self.expiry;
            }
        }
        self.registered.lock().remove(&attempt);
        let reason = format!("the master has not called for {:?}", self.expiry);
        self.manager.fail_attempt(attempt, &reason);
    }

    async fn allocate(
        &self,
        attempt: AttemptId,
        request: hadoop::AllocateRequestProto,
    ) -> Result<hadoop::AllocateResponseProto, RemoteError> {
        let seat = self.registered.lock().get(&attempt).cloned().unwrap_or_default();
        let mut seat = seat.lock().await;
        let Some(master) = seat.as_mut() else { return Err(self.not_registered(attempt).await) };
        master.last_call = Instant::now();
        master.catch_up();
        // The last reply has container tokens, which an attempt that is over must not get again.
        if master.session.dismissal().is_none()
            && let Some(repeated) = master.exchange.request(request)?
        {
            return Ok(repeated);
        }
        if let Err(Closed) = master.hold().await {
            self.registered.lock().remove(&attempt);
            return Err(self.not_registered(attempt).await);
        }
        let report = self.manager.whole_report(attempt.application).await.map_err(refuse)?;
        // This waits for a scheduling pass that is under way, so all its grants are in the reply.
        let headroom = self.manager.headroom(attempt);
        master.catch_up();
        let now_ms = SystemClock.wall_millis();
        master.exchange.reply(Standing { headroom, priority: report.priority, now_ms })
    }

    /// Answers once the end is stored, which spares the master from polling.
    async fn finish(
        &self,
        attempt: AttemptId,
        request: hadoop::FinishApplicationMasterRequestProto,
    ) -> Result<hadoop::FinishApplicationMasterResponseProto, RemoteError> {
        let seat = self.registered.lock().get(&attempt).cloned().unwrap_or_default();
        if let Some(master) = &mut *seat.lock().await {
            master.finish(request).await;
            self.registered.lock().remove(&attempt);
        }
        // Asking the report also covers a repeated call, and one to the next ResourceManager.
        match self.manager.whole_report(attempt.application).await {
            Ok(report) if report.attempt == attempt && report.state().is_final() => {
                Ok(hadoop::FinishApplicationMasterResponseProto { is_unregistered: Some(true) })
            }
            _ => Err(self.not_registered(attempt).await),
        }
    }

    /// Tells a master without a session to register again, or else to stop.
    async fn not_registered(&self, attempt: AttemptId) -> RemoteError {
        match self.manager.whole_report(attempt.application).await {
            Ok(report) if report.attempt == attempt && !report.state().is_final() => {
                let message = format!("{attempt} has not registered with this ResourceManager");
                RemoteError::new(exception::NOT_REGISTERED, message)
            }
            _ => RemoteError::new(exception::ATTEMPT_NOT_FOUND, format!("{attempt} is over")),
        }
    }
}

impl Master {
    fn hear(&mut self, message: to_master::Message) {
        if let to_master::Message::Event(howdah_yarn_wire::Event { event: Some(event) }) = message {
            self.exchange.hear(event);
        }
    }

    fn catch_up(&mut self) {
        while let Some(message) = self.session.try_recv() {
            self.hear(message);
        }
    }

    /// Passes on what the master said, and waits a little if that may bring a container.
    async fn hold(&mut self) -> Result<(), Closed> {
        loop {
            for message in self.exchange.take_messages() {
                self.session.send(message);
            }
            let patience = if self.exchange.is_worth_holding() { HOLD } else { Duration::ZERO };
            // Even with no patience this looks once, and so notices a session that has ended.
            match timeout_at(self.last_call + patience, self.session.recv()).await {
                Ok(message) => self.hear(message.ok_or(Closed)?),
                Err(_) => return Ok(()),
            }
        }
    }

    async fn finish(&mut self, request: hadoop::FinishApplicationMasterRequestProto) {
        let state =
            match request.final_application_status() {
                FinalApplicationStatusProto::AppSucceeded
                | FinalApplicationStatusProto::AppEnded => State::Succeeded,
                FinalApplicationStatusProto::AppKilled => State::Killed,
                FinalApplicationStatusProto::AppFailed
                | FinalApplicationStatusProto::AppUndefined => State::Failed,
            };
        let diagnostics = request.diagnostics.unwrap_or_default();
        let finish = Finish { state: state.into(), diagnostics, status: Bytes::new() };
        self.session.send(from_master::Message::Finish(finish));
        while let Some(to_master::Message::Event(_)) = self.session.recv().await {}
    }
}
