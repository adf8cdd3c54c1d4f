//! Tokens and users, which the NameNodes alone keep.
//!
//! [`Accounts`] makes the calls. `verdicts` caches what the NameNode said of each caller, and `roll`
//! works out a user's groups and rights, here and in the NameNode.

mod roll;
mod verdicts;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use howdah_config::Configuration;
use howdah_control::Channel;
use howdah_control::accounts as proto;
use howdah_control::accounts::accounts_client::AccountsClient;
pub use howdah_control::accounts::{Purpose, TokenInfo, User};
use howdah_security::{Answer, Known, Principal, Refusal, Security, Token, TokenId, Verifier};
use tokio::time::{Instant, sleep, timeout};
use tonic::{Response, Status};

pub use self::roll::Roll;
use self::verdicts::{Question, Verdict, Verdicts};
pub use self::wire::principal_message;
use crate::{Nameservice, PATIENCE, RETRY_PAUSE, Voter};

/// A NameNode that is silent for this long may be frozen, so the other is asked too.
const SECOND_OPINION: Duration = Duration::from_secs(1);
/// Longer than an election, and short enough to leave a revocation its ten seconds.
const VERDICT_PATIENCE: Duration = Duration::from_secs(2);
/// For a caller of whom nothing is remembered, and who can only wait.
const FIRST_VERDICT_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, Default)]
pub struct IssueRequest {
    /// Empty means the caller.
    pub owner: String,
    pub renewer: String,
    /// Only daemons set this and `parent`, through [`Self::on_behalf_of`].
    pub real_user: String,
    pub parent: Option<TokenId>,
    /// Until it expires, unless it is renewed. Without it, the NameNode's renewal interval.
    pub lifetime: Option<Duration>,
    /// No renewal goes beyond this. Without it, as long as the caller can grant.
    pub max_lifetime: Option<Duration>,
    pub purpose: Purpose,
    /// For people who list tokens.
    pub note: String,
}

impl IssueRequest {
    /// A token for a caller whom a daemon has authenticated. It falls with that caller's own.
    pub fn on_behalf_of(principal: &Principal, purpose: Purpose) -> Self {
        Self {
            owner: principal.user.to_string(),
            real_user: principal.real_user.as_deref().unwrap_or_default().to_owned(),
            parent: principal.token,
            purpose,
            ..Self::default()
        }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// The token that the call names has expired, was revoked, or was left out of a restore.
    #[error("{0}")]
    NoSuchToken(String),
    #[error(transparent)]
    Refused(Refusal),
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::NoSuchToken(reason) => Self::Invalid(reason),
            Error::Refused(refusal) => refusal,
        }
    }
}

/// The client of the active NameNode's accounts. Each call is repeated through a failover.
#[derive(Clone)]
pub struct Accounts(Arc<Inner>);

struct Inner {
    namenodes: Vec<Voter>,
    /// Which of them answered last.
    active: AtomicUsize,
    verdicts: Verdicts,
    /// Where names are believed, the settings stand in for a NameNode that is down.
    stand_in: Option<Roll>,
}

impl Accounts {
    pub fn new(nameservice: Nameservice) -> Self {
        let stand_in = (!nameservice.security().is_enforced()).then(Roll::default);
        Self::of(nameservice.voters(), stand_in)
    }

    /// For a daemon. Under `simple`, the settings need not name any NameNode.
    pub fn from_conf(conf: &Configuration, security: &Security) -> anyhow::Result<Self> {
        let nameservice = Nameservice::with_security(conf, security.clone());
        if security.is_enforced() {
            return Ok(Self::new(nameservice?));
        }
        let voters = nameservice.as_ref().map_or(&[][..], Nameservice::voters);
        Ok(Self::of(voters, Some(Roll::from_conf(conf)?)))
    }

    fn of(voters: &[Voter], stand_in: Option<Roll>) -> Self {
        // The third voter is the witness.
        let namenodes = voters.iter().take(2).cloned().collect();
        let (active, verdicts) = Default::default();
        Self(Arc::new(Inner { namenodes, active, verdicts, stand_in }))
    }

    pub async fn issue(&self, request: IssueRequest) -> Result<Token, Error> {
        let request = proto::IssueRequest::from(request);
        let issue = |mut client: Client, request| async move { client.issue(request).await };
        let proto::IssueReply { identifier, password } =
            self.call(PATIENCE, request, issue).await?;
        Ok(Token { identifier, password, kind: Token::HDFS_KIND.into(), service: String::new() })
    }

    /// Returns when the token now expires, in milliseconds since 1970.
    pub async fn renew(&self, id: TokenId, lifetime: Option<Duration>) -> Result<u64, Error> {
        let request = proto::RenewRequest { id: id.0, lifetime_ms: wire::millis(lifetime) };
        let renew = |mut client: Client, request| async move { client.renew(request).await };
        Ok(self.call(PATIENCE, request, renew).await?.expires_ms)
    }

    /// Returns how many tokens fell, with those that were derived from it.
    pub async fn revoke(&self, id: TokenId) -> Result<u64, Error> {
        let revoke = |mut client: Client, request| async move { client.revoke(request).await };
        Ok(self.call(PATIENCE, proto::RevokeRequest { id: id.0 }, revoke).await?.revoked)
    }

    /// The live tokens of `owner`, oldest first. Without one, all that the caller may see.
    pub async fn list(&self, owner: Option<&str>) -> Result<Vec<TokenInfo>, Error> {
        let list = |mut client: Client, request| async move { client.list(request).await };
        let (mut tokens, mut next) = (Vec::new(), Some(0));
        while let Some(after) = next {
            let request = proto::ListRequest { owner: owner.unwrap_or_default().into(), after };
            let page = self.call(PATIENCE, request, list).await?;
            tokens.extend(page.tokens);
            next = page.after;
        }
        tokens.sort_by_key(|token| token.issued_ms);
        Ok(tokens)
    }

    /// Replaces all declared users. One who is no longer among them loses every token.
    pub async fn declare(&self, users: Vec<User>) -> Result<(), Error> {
        let declare = |mut client: Client, request| async move { client.declare(request).await };
        self.call(PATIENCE, proto::DeclareRequest { users }, declare).await.map(drop)
    }

    /// Makes rounds of the NameNodes until one is active or `patience` runs out.
    async fn call<Q: Clone, A, F: Future<Output = Result<Response<A>, Status>>>(
        &self,
        patience: Duration,
        request: Q,
        send: impl Fn(Client, Q) -> F + Copy,
    ) -> Result<A, Error> {
        let deadline = Instant::now() + patience;
        loop {
            let round = self.round(&request, send);
            let limit = deadline.saturating_duration_since(Instant::now()).max(SECOND_OPINION);
            let answer = timeout(limit, round).await;
            match answer.unwrap_or_else(|_| Err(no_active("none answers in time"))) {
                Err(Error::Refused(Refusal::Unavailable(_))) if Instant::now() < deadline => {
                    sleep(RETRY_PAUSE).await;
                }
                answer => return answer,
            }
        }
    }

    /// Asks the NameNode that answered last, and the other if that one fails or is slow.
    async fn round<Q: Clone, A, F: Future<Output = Result<Response<A>, Status>>>(
        &self,
        request: &Q,
        send: impl Fn(Client, Q) -> F,
    ) -> Result<A, Error> {
        let Inner { namenodes, active, .. } = &*self.0;
        let first = active.load(Ordering::Relaxed);
        let mut unasked = (0..namenodes.len()).map(|step| (first + step) % namenodes.len());
        let (mut asked, mut reasons) = (FuturesUnordered::new(), Vec::new());
        loop {
            if let Some(seat) = unasked.next() {
                let answer = send(Client::new(namenodes[seat].channel.clone()), request.clone());
                asked.push(async move { (seat, answer.await) });
            }
            let (seat, answer) = match timeout(SECOND_OPINION, asked.next()).await {
                Ok(Some(answered)) => answered,
                Ok(None) => return Err(no_active(&reasons.join("; "))),
                Err(_) => continue,
            };
            match answer.map_err(|status| wire::error(&status)) {
                Err(Error::Refused(Refusal::Unavailable(reason))) => {
                    reasons.push(format!("{}: {reason}", namenodes[seat].address));
                }
                answer => {
                    active.store(seat, Ordering::Relaxed);
                    return answer.map(Response::into_inner);
                }
            }
        }
    }

    async fn verdict(&self, question: Question) -> Result<Verdict, Refusal> {
        let ask = |is_remembered| self.ask(question.clone(), is_remembered);
        self.0.verdicts.get(&question, ask).await
    }

    async fn ask(&self, question: Question, is_remembered: bool) -> Result<Verdict, Refusal> {
        let patience = match (&self.0.stand_in, is_remembered) {
            (Some(_), _) => Duration::ZERO,
            (None, true) => VERDICT_PATIENCE,
            (None, false) => FIRST_VERDICT_PATIENCE,
        };
        match question {
            Question::Token { identifier, password: Some(password) } => {
                let send =
                    |mut client: Client, request| async move { client.verify(request).await };
                let request = proto::VerifyRequest { identifier, password };
                Ok(self.call(patience, request, send).await?.into())
            }
            Question::Token { identifier, password: None } => {
                let send =
                    |mut client: Client, request| async move { client.look_up(request).await };
                Ok(self.call(patience, proto::LookUpRequest { identifier }, send).await?.into())
            }
            Question::Name(request) => {
                let send =
                    |mut client: Client, request| async move { client.resolve(request).await };
                let answer = self.call(patience, request.clone(), send).await;
                let principal = match (answer, &self.0.stand_in) {
                    (Err(Error::Refused(Refusal::Unavailable(_))), Some(roll))
                        if !is_remembered =>
                    {
                        roll.principal(&request.user, request.real_user.as_deref())?
                    }
                    (answer, _) => wire::principal(answer?),
                };
                Ok(Verdict::of_name(principal))
            }
        }
    }
}

type Client = AccountsClient<Channel>;

fn no_active(reasons: &str) -> Error {
    Error::Refused(Refusal::Unavailable(format!("no NameNode is active ({reasons})")))
}

impl Verifier for Accounts {
    fn look_up<'a>(&'a self, identifier: &'a [u8]) -> Answer<'a, Known> {
        let question = Question::Token { identifier: identifier.to_vec().into(), password: None };
        Box::pin(async move {
            let Verdict { principal, password, .. } = self.verdict(question).await?;
            Ok(Known { principal, password })
        })
    }

    fn verify<'a>(&'a self, token: &'a Token) -> Answer<'a, Principal> {
        let (identifier, password) = (token.identifier.clone(), Some(token.password.clone()));
        let verdict = self.verdict(Question::Token { identifier, password });
        Box::pin(async move { Ok(verdict.await?.principal) })
    }

    fn resolve<'a>(&'a self, user: &'a str, real_user: Option<&'a str>) -> Answer<'a, Principal> {
        let name =
            proto::ResolveRequest { user: user.into(), real_user: real_user.map(Into::into) };
        Box::pin(async move { Ok(self.verdict(Question::Name(name)).await?.principal) })
    }
}
