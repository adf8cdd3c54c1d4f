//! Tells the active NameNode who the users are, and keeps each one's Secret and home folder.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Context as _;
use futures::StreamExt;
use howdah_admin_client::accounts::IssueRequest;
use howdah_admin_client::{Accounts, Nameservice};
use howdah_config::{Configuration, keys};
use howdah_hdfs_client::{FileSystem, Path};
use howdah_security::Token;
use k8s_openapi::api::core::v1::Secret;
use tokio::time::timeout;

use super::api::kind_of;
use super::cluster::Pass;
use super::daemons;
use crate::build::secrets;
use crate::names::{self, port};
use crate::plan::Snapshot;
use crate::plan::accounts::{Care, Ledger, SECRET_NOTE, declaration};
use crate::plan::events::Event;
use crate::plan::rollout::Step;
use crate::resources::{ADMINISTRATOR, User};

/// What is left undone is left to the next pass.
const PATIENCE: Duration = Duration::from_secs(5);
const CONCURRENT_USERS: usize = 16;

/// Gives the users who are ready. One stays so through a pass that cannot tell.
pub async fn keep(
    pass: &mut Pass<'_>,
    snapshot: &Snapshot,
    rollout: &Step<'_>,
) -> BTreeSet<String> {
    let listed = pass.site.cluster.status.iter().flat_map(|status| &status.users);
    let mut ready = BTreeSet::from_iter(listed.map(|user| user.name.clone()));
    let is_handing_over = matches!(rollout, Step::HandOver { .. });
    let Some((active, _)) = snapshot.active().filter(|_| !is_handing_over) else { return ready };
    let work = async { Keeper::new(pass, snapshot, active)?.keep_all(&mut ready).await };
    if let Err(error) = timeout(PATIENCE, work).await.context("the NameNode is slow").flatten() {
        pass.warnings.push(format!("users are not as declared: {error:#}"));
    }
    ready
}

struct Keeper<'a> {
    pass: &'a Pass<'a>,
    snapshot: &'a Snapshot,
    accounts: Accounts,
    files: FileSystem,
}

impl<'a> Keeper<'a> {
    fn new(pass: &'a Pass<'a>, snapshot: &'a Snapshot, active: usize) -> anyhow::Result<Self> {
        let address =
            |port| daemons::address(snapshot, &names::voter(&snapshot.name, active), port);
        let conf = Configuration::from_iter([
            (keys::NAMENODE_VOTERS, address(port::NAMENODE_CONTROL)?.to_string()),
            (keys::DEFAULT_FS, format!("hdfs://{}", address(port::NAMENODE_RPC)?)),
        ]);
        let accounts = Accounts::new(Nameservice::with_security(&conf, pass.security.clone())?);
        let files = FileSystem::new(&conf)?.as_caller(pass.security.credential().clone());
        Ok(Self { pass, snapshot, accounts, files })
    }

    async fn keep_all(&self, ready: &mut BTreeSet<String>) -> anyhow::Result<()> {
        let Pass { site, token_key, .. } = self.pass;
        let users = site.security().everyone();
        let live = if token_key.is_some() { self.accounts.list(None).await? } else { Vec::new() };
        let (lifetime, now) = (site.security().lifetime(), self.snapshot.now);
        let ledger = token_key.as_ref().map(|key| Ledger { live: &live, key, lifetime, now });
        // Their tokens are the only record of their Secrets, so the Secrets go first. A failure here
        // must not keep anyone's access alive.
        let mut outcome = Ok(());
        for user in ledger.iter().flat_map(|ledger| ledger.departed(&users)) {
            outcome = outcome.and(self.remove(user).await);
        }
        self.accounts.declare(users.iter().map(declaration).collect()).await?;

        let keep = |user| self.keep_one(user, ledger.as_ref(), !ready.contains(&user.name));
        let work = Vec::from_iter(users.iter().map(keep));
        let mut results = futures::stream::iter(work).buffer_unordered(CONCURRENT_USERS);
        while let Some(result) = results.next().await {
            ready.extend(result.as_ref().ok().cloned());
            outcome = outcome.and(result.map(drop));
        }
        outcome
    }

    async fn keep_one(
        &self,
        user: &User,
        ledger: Option<&Ledger<'_>>,
        is_new: bool,
    ) -> anyhow::Result<String> {
        let name = &user.name;
        if let Some(ledger) = ledger {
            self.keep_token(user, ledger).await.with_context(|| format!("the token of {name}"))?;
        }
        if is_new {
            self.make_home(name).await.with_context(|| format!("the home folder of {name}"))?;
        }
        Ok(name.clone())
    }

    async fn keep_token(&self, user: &User, ledger: &Ledger<'_>) -> anyhow::Result<()> {
        let Pass { kubernetes, site, object, .. } = self.pass;
        let name = names::user_secret(&site.name, &user.name);
        let stored = super::keys::read(kubernetes, &site.name, &name).await?;
        let held = stored.as_ref().and_then(|stored| {
            Token::from_url(str::from_utf8(stored.secret.file(secrets::USER_TOKEN_URL)?).ok()?).ok()
        });
        let Care { kept, renew, revoke } = ledger.care(user, &site.namespace, held);
        for id in revoke {
            self.accounts.revoke(id).await?;
        }
        if let Some(id) = renew {
            self.accounts.renew(id, Some(ledger.lifetime)).await?;
        }
        let is_new = kept.is_none();
        let token = match kept {
            Some(token) => token,
            None => {
                let (owner, lifetime) = (user.name.clone(), Some(ledger.lifetime));
                let note = SECRET_NOTE.into();
                self.accounts
                    .issue(IssueRequest { owner, lifetime, note, ..Default::default() })
                    .await?
            }
        };
        let manifest = secrets::user(site, self.snapshot, &user.name, &token);
        kubernetes.apply_over(manifest, stored.map(|stored| stored.object)).await?;
        if is_new {
            let message = format!("put a new token for {} in Secret {name}", user.name);
            kubernetes.record(object, Event::normal("TokenIssued", message)).await;
        }
        Ok(())
    }

    /// One that is still the administrator's is left from a pass that stopped halfway.
    async fn make_home(&self, user: &str) -> anyhow::Result<()> {
        let home: Path = format!("/user/{user}").parse()?;
        let owner = match self.files.try_status(&home).await? {
            Some(status) => status.owner,
            None => self.files.mkdir(&home, 0o700, true).await.map(|()| ADMINISTRATOR.into())?,
        };
        if owner == ADMINISTRATOR && user != ADMINISTRATOR {
            self.files.set_owner(&home, Some(user), Some(user)).await?;
        }
        Ok(())
    }

    async fn remove(&self, user: &str) -> anyhow::Result<()> {
        let Pass { kubernetes, site, object, .. } = self.pass;
        let name = names::user_secret(&site.name, user);
        kubernetes.delete_own(&kind_of::<Secret>(), &name, &site.name).await?;
        let message = format!("delete Secret {name}, and revoke every token of {user}");
        kubernetes.record(object, Event::normal("UserRemoved", message)).await;
        Ok(())
    }
}
