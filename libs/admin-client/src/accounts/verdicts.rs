//! What the NameNode lately said of each caller.
//!
//! Only approvals are kept, so made-up tokens take no room from real ones.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use howdah_control::accounts::ResolveRequest;
use howdah_security::{Principal, Refusal};
use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a revocation can go unnoticed.
const FRESH_FOR: Duration = Duration::from_secs(3);
/// How long an approval lasts while no NameNode answers, so that a failover breaks nothing.
const GRACE: Duration = Duration::from_secs(120);
const MAX_VERDICTS: usize = 65_536;

/// The map's hash is keyed, so the time of a look-up says nothing about a password in it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Question {
    Token { identifier: Bytes, password: Option<Bytes> },
    Name(ResolveRequest),
}

#[derive(Clone)]
pub struct Verdict {
    pub principal: Principal,
    pub password: Bytes,
    /// Until the token expires.
    pub remaining: Duration,
}

impl Verdict {
    pub fn of_name(principal: Principal) -> Self {
        Self { principal, password: Bytes::new(), remaining: Duration::MAX }
    }
}

#[derive(Clone)]
struct Entry {
    verdict: Verdict,
    ask_again_at: Instant,
    void_at: Instant,
    /// Held by the one caller that asks again.
    asking: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
pub struct Verdicts(Mutex<HashMap<Question, Entry>>);

impl Verdicts {
    /// `ask` is told whether there is an older verdict to fall back on.
    pub async fn get<F: Future<Output = Result<Verdict, Refusal>>>(
        &self,
        question: &Question,
        ask: impl FnOnce(bool) -> F,
    ) -> Result<Verdict, Refusal> {
        let asking = match self.entry(question) {
            Some(entry) if Instant::now() < entry.ask_again_at => return Ok(entry.verdict),
            entry => entry.map(|entry| entry.asking).unwrap_or_default(),
        };
        let _turn = asking.lock().await;
        let (old, asked_at) = (self.entry(question), Instant::now());
        if let Some(entry) = old.as_ref().filter(|entry| asked_at < entry.ask_again_at) {
            return Ok(entry.verdict.clone());
        }
        // Boxed, so that the usual call, which ends above, stays small.
        let entry = match (Box::pin(ask(old.is_some())).await, old) {
            (Ok(verdict), _) => Entry {
                ask_again_at: asked_at + FRESH_FOR,
                void_at: asked_at + verdict.remaining.min(GRACE),
                verdict,
                asking: asking.clone(),
            },
            (Err(Refusal::Unavailable(_)), Some(old)) => {
                Entry { ask_again_at: Instant::now() + FRESH_FOR, ..old }
            }
            (Err(refusal), _) => {
                self.0.lock().remove(question);
                return Err(refusal);
            }
        };
        let verdict = entry.verdict.clone();
        self.keep(question.clone(), entry);
        Ok(verdict)
    }

    fn entry(&self, question: &Question) -> Option<Entry> {
        self.0.lock().get(question).filter(|entry| Instant::now() < entry.void_at).cloned()
    }

    fn keep(&self, question: Question, entry: Entry) {
        let mut entries = self.0.lock();
        if entries.len() >= MAX_VERDICTS {
            let now = Instant::now();
            entries.retain(|_, entry| now < entry.void_at);
            if entries.len() >= MAX_VERDICTS / 2 {
                entries.clear();
            }
        }
        entries.insert(question, entry);
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;
    use crate::accounts::Roll;

    const DOWN: Result<Duration, Refusal> = Err(Refusal::Unavailable(String::new()));
    const REVOKED: Result<Duration, Refusal> = Err(Refusal::Invalid(String::new()));
    const GOOD: Result<Duration, Refusal> = Ok(Duration::MAX);

    /// Whether the caller gets in, if the NameNode would answer so.
    async fn admits(verdicts: &Verdicts, answer: Result<Duration, Refusal>) -> bool {
        let principal = Roll::default().principal("ada", None).unwrap();
        let answer = answer.map(|remaining| Verdict { remaining, ..Verdict::of_name(principal) });
        let question = Question::Token { identifier: "id".into(), password: None };
        verdicts.get(&question, |_| async { answer }).await.is_ok()
    }

    #[tokio::test(start_paused = true)]
    async fn a_revocation_is_noticed_when_the_verdict_is_stale_and_then_stands() {
        let verdicts = Verdicts::default();
        assert!(admits(&verdicts, GOOD).await);
        assert!(admits(&verdicts, REVOKED).await);
        advance(FRESH_FOR).await;
        assert!(!admits(&verdicts, REVOKED).await);
        assert!(!admits(&verdicts, DOWN).await);
    }

    #[tokio::test(start_paused = true)]
    async fn an_approval_outlasts_an_outage_but_not_the_grace_or_the_token() {
        for (answer, lasts) in [(GOOD, GRACE), (Ok(FRESH_FOR * 2), FRESH_FOR * 2)] {
            let verdicts = Verdicts::default();
            assert!(admits(&verdicts, answer).await);
            advance(lasts - Duration::from_secs(1)).await;
            assert!(admits(&verdicts, DOWN).await);
            advance(Duration::from_secs(1)).await;
            assert!(!admits(&verdicts, DOWN).await);
        }
    }
}
