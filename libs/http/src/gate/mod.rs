//! Lets through only the requests of known callers.

mod claim;
mod spnego;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use howdah_config::Configuration;
use howdah_kerberos::Acceptor;
use howdah_security::{Authentication, Event, Principal, Refusal, Security, Token, Verifier};

use self::claim::Claim;
use crate::{Connection, refusal};

#[derive(Clone)]
pub struct Gate(Arc<Inner>);

struct Inner {
    security: Security,
    verifier: Arc<dyn Verifier>,
    kerberos: Option<Acceptor>,
    /// Who a caller without a name is, where names are believed.
    anonymous_user: String,
}

impl Gate {
    /// Fails if the cluster takes Kerberos and this daemon cannot.
    pub fn new(
        conf: &Configuration,
        security: Security,
        verifier: Arc<dyn Verifier>,
    ) -> howdah_kerberos::Result<Self> {
        let takes_kerberos = security.authentication() == Authentication::Kerberos;
        let kerberos = takes_kerberos.then(|| Acceptor::from_conf(conf)).transpose()?;
        let anonymous_user =
            conf.trimmed("hadoop.http.staticuser.user").unwrap_or_else(|| "dr.who".into());
        Ok(Self(Arc::new(Inner { security, verifier, kerberos, anonymous_user })))
    }

    pub fn security(&self) -> &Security {
        &self.0.security
    }

    /// A request reaches `routes` with its [`Principal`] as an extension, and with its [`Token`] too
    /// if that is the principal's own. It is cut off if the caller would no longer be let in.
    pub fn protect(&self, routes: Router) -> Router {
        routes.layer(from_fn_with_state(self.clone(), guard))
    }

    /// What the caller has proved, and for SPNEGO our own proof.
    async fn authenticate(
        &self,
        claim: &Claim<'_>,
    ) -> Result<(Proof, Option<HeaderValue>), Refusal> {
        let Inner { security, kerberos, anonymous_user, .. } = &*self.0;
        if !security.is_enforced() {
            let name = claim.user_name.as_deref().unwrap_or(anonymous_user);
            return Ok((Proof::Name(name.into()), None));
        }
        if let Some(token) = &claim.token {
            let malformed = |_| Refusal::Invalid("the token is malformed".into());
            return Ok((Proof::Token(Token::from_url(token).map_err(malformed)?), None));
        }
        let (acceptor, ticket) = kerberos.as_ref().zip(claim.ticket).ok_or(Refusal::Missing)?;
        let (user, reply) = spnego::accept(acceptor, ticket).await?;
        Ok((Proof::Name(user), Some(reply)))
    }

    fn refuse(&self, refusal: &Refusal) -> Response {
        let mut response = refusal::response(refusal);
        if *refusal == Refusal::Missing {
            let scheme = if self.0.kerberos.is_some() { spnego::CHALLENGE } else { "Bearer" };
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static(scheme));
        }
        response
    }
}

enum Proof {
    Token(Token),
    /// Kerberos proved it, or `simple` believes it.
    Name(String),
}

/// The grounds on which a request is let in, kept so that they can be checked again.
#[derive(Clone)]
pub(crate) struct Admission(Arc<Grounds>);

struct Grounds {
    verifier: Arc<dyn Verifier>,
    proof: Proof,
    do_as: Option<String>,
}

/// A refusal, and the user if it is known who was refused.
type Refused = (Refusal, Arc<str>);

impl Admission {
    /// The principal, and the token if it is that principal's own.
    async fn judge(&self) -> Result<(Principal, Option<&Token>), Refused> {
        let Grounds { verifier, proof, do_as } = &*self.0;
        let other_than = |user: &str| do_as.as_deref().filter(|other| *other != user);
        match proof {
            Proof::Name(name) => {
                let principal = match other_than(name) {
                    Some(other) => verifier.resolve(other, Some(name)).await,
                    None => verifier.resolve(name, None).await,
                };
                Ok((principal.map_err(|refusal| (refusal, name.as_str().into()))?, None))
            }
            Proof::Token(token) => {
                let holder = verifier.verify(token).await.map_err(anonymous)?;
                let Some(other) = other_than(&holder.user) else {
                    return Ok((holder, Some(token)));
                };
                let principal = match holder.real_user {
                    Some(_) => Err(Refusal::Forbidden(
                        "a token that a proxy user obtained cannot be used with doas".into(),
                    )),
                    None => verifier.resolve(other, Some(&holder.user)).await,
                };
                let principal = principal.map_err(|refusal| (refusal, holder.user.clone()))?;
                Ok((Principal { token: holder.token, ..principal }, None))
            }
        }
    }

    /// What is open goes on while nobody can tell.
    pub(crate) async fn is_withdrawn(&self, peer: SocketAddr) -> bool {
        let Err((Refusal::Invalid(_) | Refusal::Forbidden(_), user)) = self.judge().await else {
            return false;
        };
        let (user, action) = (&*user, "continueHttpRequest");
        let event = Event { user, real_user: None, peer, action, target: "", allowed: false };
        howdah_security::audit(event);
        true
    }
}

fn anonymous(refusal: Refusal) -> Refused {
    (refusal, "".into())
}

async fn guard(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let (head, body) = request.into_parts();
    let mut head = axum::http::Request::from_parts(head, ());
    // Only a test calls routes without a server.
    let connection = head.extensions().get::<Connection>().cloned();
    let (admission, reply) = match admit(&gate, &mut head).await {
        Ok(admitted) => admitted,
        Err((refusal, user)) => {
            if let Some(connection) = connection {
                refusal::audit(connection.peer(), &user, head.method(), head.uri().path());
            }
            return gate.refuse(&refusal);
        }
    };
    if let Some(connection) = connection.filter(|_| gate.security().is_enforced()) {
        connection.serve_only_while(admission);
    }
    let mut response = match *head.method() {
        // Hadoop's clients log in with this before they make their request.
        Method::OPTIONS => ().into_response(),
        _ => next.run(head.map(|()| body)).await,
    };
    response.headers_mut().extend(reply.map(|reply| (header::WWW_AUTHENTICATE, reply)));
    response
}

/// Adds the caller to the request's extensions.
async fn admit(
    gate: &Gate,
    request: &mut axum::http::Request<()>,
) -> Result<(Admission, Option<HeaderValue>), Refused> {
    let claim = Claim::of(request);
    if claim.is_forged(request) {
        let reason = "A page from another site may not act for you here";
        return Err(anonymous(Refusal::Forbidden(reason.into())));
    }
    let (proof, reply) = gate.authenticate(&claim).await.map_err(anonymous)?;
    let (verifier, do_as) = (gate.0.verifier.clone(), claim.do_as.map(Into::into));
    let admission = Admission(Arc::new(Grounds { verifier, proof, do_as }));
    let (principal, token) = admission.judge().await?;
    request.extensions_mut().insert(principal);
    if let Some(token) = token {
        request.extensions_mut().insert(token.clone());
    }
    Ok((admission, reply))
}
