//! The application master's side. A task of its own keeps the session, and opens another when it
//! breaks; the [`ledger`] says what must then be repeated.

mod ledger;

use std::collections::VecDeque;

use bytes::Bytes;
use howdah_config::{Configuration, keys};
use howdah_security::Security;
use howdah_yarn_wire::applications_client::ApplicationsClient;
use howdah_yarn_wire::from_master::Message;
use howdah_yarn_wire::{
    Ask, AttemptId, ContainerId, Finish, FromMaster, Launch, Progress, Registered, Start, State,
    ToMaster, environment, to_master,
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use self::ledger::Ledger;
use crate::control::{Dialer, Retry, verdict};
use crate::{Error, Event, Result};

const QUEUED_MESSAGES: usize = 1024;

/// A master's session with the ResourceManager, which outlasts a restart or a takeover.
///
/// Requests are queued in order and answered by events, so they return nothing. Once
/// [`Master::next_event`] fails, the attempt is over and the process should exit.
pub struct Master {
    requests: mpsc::Sender<Message>,
    news: mpsc::Receiver<Result<News>>,
}

enum News {
    Event(Event),
    Finished,
}

impl Master {
    /// Opens the session of `attempt`, which a master finds in its [`crate::Container`].
    pub async fn register(conf: &Configuration, attempt: AttemptId) -> Result<(Self, Registered)> {
        let secret = std::env::var(environment::MASTER_SECRET).unwrap_or_default();
        Self::register_with(conf, attempt, secret).await
    }

    /// For a process that does not have the environment of the master's container.
    pub async fn register_with(
        conf: &Configuration,
        attempt: AttemptId,
        secret: String,
    ) -> Result<(Self, Registered)> {
        let mut keeper = Keeper {
            dialer: Dialer::pinging(conf, &Security::for_client(conf)?)?,
            retry: Retry::new(conf, keys::RESOURCEMANAGER_CONTROL_ADDRESS)?,
            ledger: Ledger::new(attempt, secret),
            unread: VecDeque::new(),
        };
        let (session, registered) = keeper.connect().await?;
        // The caller learns of the first nodes from `registered`.
        keeper.ledger.compare_nodes(&registered.nodes);
        let (requests, requested) = mpsc::channel(QUEUED_MESSAGES);
        let (teller, news) = mpsc::channel(QUEUED_MESSAGES);
        tokio::spawn(keeper.run(session, requested, teller));
        Ok((Self { requests, news }, registered))
    }

    /// Answered by [`Event::Granted`] or [`Event::Refused`].
    pub async fn ask(&self, ask: Ask) {
        self.send(Message::Ask(ask)).await;
    }

    /// A grant that is already on its way still arrives; give it back with [`Master::stop`].
    pub async fn cancel(&self, ask: u64) {
        self.send(Message::Cancel(ask)).await;
    }

    /// Runs a command in a granted container. Any failure to start comes as [`Event::Completed`].
    pub async fn start(&self, container: ContainerId, launch: Launch) {
        self.send(Message::Start(Start { container, launch })).await;
    }

    /// Gives a container back, started or not. Answered by [`Event::Completed`].
    pub async fn stop(&self, container: ContainerId) {
        self.send(Message::Stop(container)).await;
    }

    /// Tells the watchers. `status` may hold up to [`howdah_yarn_wire::MAX_STATUS_BYTES`].
    pub async fn report(&self, fraction: f32, status: Bytes) {
        self.send(Message::Progress(Progress { fraction, status })).await;
    }

    /// Cancelling this loses nothing.
    pub async fn next_event(&mut self) -> Result<Event> {
        match self.next_news().await? {
            News::Event(event) => Ok(event),
            News::Finished => Err(Error::SessionEnded("the application has finished".into())),
        }
    }

    /// Ends the application in a final `state` and stops its other containers. Returns once that is
    /// stored, after which no further attempt will run, and the process has a few seconds to exit.
    pub async fn finish(mut self, state: State, diagnostics: String, status: Bytes) -> Result<()> {
        self.send(Message::Finish(Finish { state: state.into(), diagnostics, status })).await;
        while !matches!(self.next_news().await?, News::Finished) {}
        Ok(())
    }

    async fn send(&self, message: Message) {
        // The receiving half reports a session that has ended, and knows why.
        let _ = self.requests.send(message).await;
    }

    async fn next_news(&mut self) -> Result<News> {
        let over = || Err(Error::SessionEnded("it was already over".into()));
        self.news.recv().await.unwrap_or_else(over)
    }
}

struct Keeper {
    dialer: Dialer,
    retry: Retry,
    ledger: Ledger,
    /// What the master has yet to take. It may be busy sending, so this must never hold up requests.
    unread: VecDeque<Event>,
}

impl Keeper {
    async fn run(
        mut self,
        session: Session,
        mut requests: mpsc::Receiver<Message>,
        teller: mpsc::Sender<Result<News>>,
    ) {
        let end = tokio::select! {
            end = self.serve(session, &mut requests, &teller) => end,
            () = teller.closed() => return,
        };
        drop(requests);
        for news in self.unread.into_iter().map(|event| Ok(News::Event(event))).chain([end]) {
            let _ = teller.send(news).await;
        }
    }

    /// Returns the last news.
    async fn serve(
        &mut self,
        mut session: Session,
        requests: &mut mpsc::Receiver<Message>,
        teller: &mpsc::Sender<Result<News>>,
    ) -> Result<News> {
        loop {
            tokio::select! {
                Some(request) = requests.recv() => {
                    self.ledger.note_request(&request);
                    session.send(request).await;
                }
                Ok(room) = teller.reserve(), if !self.unread.is_empty() => {
                    if let Some(event) = self.unread.pop_front() {
                        room.send(Ok(News::Event(event)));
                    }
                }
                received = session.receive() => match received {
                    Ok(to_master::Message::Event(event)) => {
                        let news = event.event.filter(|event| self.ledger.note_event(event));
                        self.unread.extend(news);
                    }
                    Ok(to_master::Message::Finished(_)) => return Ok(News::Finished),
                    Ok(to_master::Message::Registered(_)) => {}
                    Err(status) if verdict(&status).is_some() => return Err(ended(&status)),
                    Err(_) => session = self.resume(requests).await?,
                },
            }
        }
    }

    /// Opens another session. The master's requests go into the ledger meanwhile, so that it goes on
    /// working.
    async fn resume(&mut self, requests: &mut mpsc::Receiver<Message>) -> Result<Session> {
        let register = self.ledger.register();
        let mut connecting = Box::pin(connect(&mut self.dialer, &mut self.retry, register));
        let (session, registered) = loop {
            tokio::select! {
                connected = &mut connecting => break connected?,
                Some(request) = requests.recv() => self.ledger.note_request(&request),
            }
        };
        self.unread.extend(self.ledger.compare_nodes(&registered.nodes));
        for request in self.ledger.standing_requests() {
            session.send(request).await;
        }
        Ok(session)
    }

    async fn connect(&mut self) -> Result<(Session, Registered)> {
        connect(&mut self.dialer, &mut self.retry, self.ledger.register()).await
    }
}

async fn connect(
    dialer: &mut Dialer,
    retry: &mut Retry,
    register: Message,
) -> Result<(Session, Registered)> {
    retry.reset();
    loop {
        match Session::open(dialer, register.clone()).await {
            Ok(opened) => return Ok(opened),
            Err(status) if verdict(&status).is_some() => return Err(ended(&status)),
            Err(status) => retry.after(status.message()).await?,
        }
    }
}

struct Session {
    outgoing: mpsc::Sender<FromMaster>,
    incoming: Streaming<ToMaster>,
}

impl Session {
    async fn open(
        dialer: &mut Dialer,
        register: Message,
    ) -> std::result::Result<(Self, Registered), Status> {
        let (outgoing, queued) = mpsc::channel(QUEUED_MESSAGES);
        let _ = outgoing.try_send(FromMaster { message: Some(register) });
        let mut applications = ApplicationsClient::new(dialer.next_channel());
        let incoming = applications.run(ReceiverStream::new(queued)).await?.into_inner();
        let mut session = Self { outgoing, incoming };
        match session.receive().await? {
            to_master::Message::Registered(registered) => Ok((session, registered)),
            _ => Err(Status::aborted("the ResourceManager did not confirm the registration")),
        }
    }

    /// It does not borrow the session while it waits, since a `Streaming` is not `Sync`.
    fn send(&self, message: Message) -> impl Future<Output = ()> + use<> {
        let outgoing = self.outgoing.clone();
        // The receiving half reports a broken session.
        async move { drop(outgoing.send(FromMaster { message: Some(message) }).await) }
    }

    /// Skips messages from a newer ResourceManager that this version does not know.
    async fn receive(&mut self) -> std::result::Result<to_master::Message, Status> {
        while let Some(received) = self.incoming.message().await? {
            if let Some(message) = received.message {
                return Ok(message);
            }
        }
        Err(Status::unavailable("it closed the session"))
    }
}

fn ended(status: &Status) -> Error {
    Error::SessionEnded(status.message().into())
}
