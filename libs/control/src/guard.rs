//! Who may call which gRPC method. A method that the rules do not name is refused.

use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use howdah_security::{Event, Principal, Refusal, Role, Security, Token, Verifier, audit};
use http::{HeaderMap, Request, Response};
use http_body::Frame;
use parking_lot::Mutex;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::Server;
use tower::layer::util::{Identity, Stack};
use tower::{Layer, Service};

use crate::incoming::{OpenCall, Peer};
use crate::quota::{Held, Quota};
use crate::transport::Bearer;

const MAX_CALLS_PER_CONNECTION: u32 = 1024;
/// These two count a call until its reply begins.
const CALLS_PER_USER: usize = 1024;
const REQUEST_BYTES_PER_USER: usize = 64 << 20;
/// A peer that answers no ping for this long is gone.
const PING_AFTER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Daemons(&'static [Role]),
    /// The operator's certificate, or an administrator's token.
    Admin,
    /// Any certificate or good token.
    Anyone,
}

/// Each row admits some callers to a path such as `/howdah.admin.Admin/Status`.
pub type Rules = &'static [(&'static str, Access)];

/// A daemon has a role and a user a principal. Under `simple` there is neither.
#[derive(Clone, Debug)]
pub struct Caller {
    pub peer: SocketAddr,
    pub role: Option<Role>,
    pub principal: Option<Principal>,
}

impl Caller {
    /// # Panics
    /// If the request did not come through [`server`].
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        request.extensions().get::<Self>().expect("the guard names each caller").clone()
    }

    fn has(&self, access: Access) -> bool {
        match (access, self.role, &self.principal) {
            (Access::Daemons(roles), Some(role), _) => roles.contains(&role),
            (Access::Admin, Some(role), _) => role == Role::Operator,
            (Access::Admin, None, Some(principal)) => principal.is_admin,
            (Access::Anyone, role, principal) => role.is_some() || principal.is_some(),
            (_, None, _) => false,
        }
    }

    fn name(&self) -> &str {
        let user = self.principal.as_ref().map(|principal| &*principal.user);
        user.or(self.role.map(Role::as_str)).unwrap_or_default()
    }

    fn audit(&self, action: &str, allowed: bool) {
        let real_user = self.principal.as_ref().and_then(|found| found.real_user.as_deref());
        audit(Event { user: self.name(), real_user, peer: self.peer, action, target: "", allowed });
    }
}

/// A server whose every call passes `guard`. Give it connections from [`crate::incoming`].
pub fn server(guard: Guard) -> Server<Stack<Guard, Identity>> {
    Server::builder()
        .max_concurrent_streams(MAX_CALLS_PER_CONNECTION)
        .http2_keepalive_interval(Some(PING_AFTER))
        .http2_keepalive_timeout(Some(PING_AFTER))
        .layer(guard)
}

pub fn status_of(refusal: Refusal) -> Status {
    let message = refusal.to_string();
    match refusal {
        Refusal::Missing | Refusal::Invalid(_) => Status::unauthenticated(message),
        Refusal::Forbidden(_) => Status::permission_denied(message),
        Refusal::Unavailable(_) => Status::unavailable(message),
    }
}

#[derive(Clone)]
pub struct Guard {
    is_enforced: bool,
    verifier: Arc<dyn Verifier>,
    rules: Rules,
    calls: Quota,
    request_bytes: Quota,
}

impl Guard {
    pub fn new(security: Security, verifier: Arc<dyn Verifier>, rules: Rules) -> Self {
        let [calls, request_bytes] = [CALLS_PER_USER, REQUEST_BYTES_PER_USER].map(Quota::new);
        Self { is_enforced: security.is_enforced(), verifier, rules, calls, request_bytes }
    }

    /// How many calls an ordinary user may have running. Further ones are told to try again.
    pub fn with_calls_per_user(self, calls: usize) -> Self {
        Self { calls: Quota::new(calls), ..self }
    }

    /// Fills in who a user is, and gives the token that proved it.
    async fn identify(
        &self,
        caller: &mut Caller,
        headers: &HeaderMap,
    ) -> Result<Option<Token>, Refusal> {
        if !self.is_enforced || caller.role.is_some() {
            return Ok(None);
        }
        let header = headers.get(Bearer::HEADER).and_then(|value| value.to_str().ok());
        let text = header.and_then(|text| text.strip_prefix(Bearer::PREFIX));
        let token = Token::from_url(text.ok_or(Refusal::Missing)?)
            .map_err(|error| Refusal::Invalid(error.to_string()))?;
        caller.principal = Some(self.verifier.verify(&token).await?);
        Ok(Some(token))
    }

    fn authorise(&self, caller: &Caller, method: &str) -> Result<(), Refusal> {
        let rules = || self.rules.iter().filter(|rule| rule.0 == method).map(|rule| rule.1);
        if !self.is_enforced || rules().any(|access| caller.has(access)) {
            return Ok(());
        }
        let whose = match rules().any(|access| access == Access::Admin) {
            true => "needs an administrator",
            false => "is only for the cluster's own daemons",
        };
        Err(Refusal::Forbidden(format!("Permission denied to {}: {method} {whose}", caller.name())))
    }

    /// Ends when the caller of a running call could no longer start it.
    async fn withdrawal(self, mut caller: Caller, token: Token, method: String) -> Refusal {
        loop {
            tokio::time::sleep(howdah_security::RECHECK_EVERY).await;
            let verdict = self.verifier.verify(&token).await.and_then(|principal| {
                caller.principal = Some(principal);
                self.authorise(&caller, &method)
            });
            match verdict {
                Ok(()) | Err(Refusal::Unavailable(_)) => {}
                Err(refusal) => return refusal,
            }
        }
    }

    async fn pass<S>(
        self,
        mut request: Request<Body>,
        mut inner: S,
    ) -> Result<Response<Body>, S::Error>
    where
        S: Service<Request<Body>, Response = Response<Body>>,
    {
        let Some(Peer { address, role, visit }) = request.extensions_mut().remove() else {
            return Ok(Status::internal("the connection's peer is unknown").into_http());
        };
        let mut caller = Caller { peer: address, role, principal: None };
        let token = self.identify(&mut caller, request.headers()).await;
        let method = request.uri().path();
        let token = match token.and_then(|token| self.authorise(&caller, method).map(|()| token)) {
            Ok(token) => token,
            Err(refusal) => {
                if !matches!(refusal, Refusal::Unavailable(_)) {
                    caller.audit(method, false);
                }
                return Ok(status_of(refusal).into_http());
            }
        };
        let Some((token, principal)) = token.zip(caller.principal.clone()) else {
            visit.ticket.admit();
            request.extensions_mut().insert(caller);
            return inner.call(request).await;
        };
        // A proxy gets no further share by naming others.
        let payer = principal.real_user.as_ref().unwrap_or(&principal.user);
        let Some(call) = visit.begin_call(payer) else {
            return Ok(too_many("connections").into_http());
        };
        let running = self.calls.take_one(payer);
        if running.is_none() && !principal.is_admin {
            return Ok(too_many("calls running").into_http());
        }
        let bytes = Arc::new(Mutex::new(self.request_bytes.none_yet(payer)));
        let mut withdrawal = self.withdrawal(caller.clone(), token, method.into()).boxed();
        request.extensions_mut().insert(caller);
        let request = request.map(|body| Body::new(Metered(body, Arc::downgrade(&bytes))));
        // A caller can hold its request back for as long as it likes, so it is watched from the start.
        let response = tokio::select! {
            biased;
            refusal = &mut withdrawal => return Ok(status_of(refusal).into_http()),
            response = inner.call(request) => response?,
        };
        Ok(response.map(|body| Body::new(Watched(Some((body, withdrawal, call))))))
    }
}

fn too_many(what: &str) -> Status {
    Status::unavailable(format!("this user has too many {what}"))
}

/// A request that counts towards its user's quota for as long as the guard keeps the count.
struct Metered(Body, Weak<Mutex<Held>>);

impl http_body::Body for Metered {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.0).poll_frame(context));
        if let Some(Ok(frame)) = &frame
            && let Some((data, held)) = frame.data_ref().zip(self.1.upgrade())
            && !held.lock().grow(data.len())
        {
            return Poll::Ready(Some(Err(too_many("bytes of requests in flight"))));
        }
        Poll::Ready(frame)
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_end_stream()
    }
}

impl<S> Layer<S> for Guard {
    type Service = Guarded<S>;

    fn layer(&self, inner: S) -> Guarded<S> {
        Guarded { guard: self.clone(), inner }
    }
}

#[derive(Clone)]
pub struct Guarded<S> {
    guard: Guard,
    inner: S,
}

impl<S> Service<Request<Body>> for Guarded<S>
where
    S: Service<Request<Body>, Response = Response<Body>, Future: Send> + Clone + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Response<Body>, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        // It is this one that is ready, and not its clone.
        let clone = self.inner.clone();
        let ready = std::mem::replace(&mut self.inner, clone);
        self.guard.clone().pass(request, ready).boxed()
    }
}

/// A reply that ends with a refusal if that comes first.
struct Watched(Option<(Body, BoxFuture<'static, Refusal>, OpenCall)>);

impl http_body::Body for Watched {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let Some((body, withdrawal, _)) = &mut self.0 else { return Poll::Ready(None) };
        let Poll::Ready(refusal) = withdrawal.poll_unpin(context) else {
            return Pin::new(body).poll_frame(context);
        };
        self.0 = None;
        let mut trailers = HeaderMap::new();
        let written = status_of(refusal).add_header(&mut trailers);
        Poll::Ready(Some(written.map(|()| Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(|(body, ..)| body.is_end_stream())
    }
}
