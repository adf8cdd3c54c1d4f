//! The keys of a local cluster, and its owner's token.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use howdah_admin_client::accounts::IssueRequest;
use howdah_admin_client::{Accounts, Nameservice};
use howdah_host::{Disk, RealDisk};
use howdah_security::{
    Files, Identifier, Keyring, Keys, Order, Role, Security, Token, TokenFile, Verifier,
    write_private,
};

use crate::folder::{self, Folder};
use crate::plan::Plan;

const KEYRING: &str = "keyring";
/// Far longer than the time between renewals, since a laptop may sleep for weeks.
const LIFETIME: Duration = Duration::from_hours(90 * 24);
pub const RENEW_EVERY: Duration = Duration::from_hours(1);

/// Does for a local cluster what the operator does on Kubernetes.
pub struct Issuer {
    root: PathBuf,
    keyring: Keyring,
    owner: String,
}

impl Issuer {
    /// The keyring stays the same from run to run, so that tokens do too.
    pub fn open(folder: &Folder) -> Result<Self> {
        let root = PathBuf::from(folder.root());
        let dir = folder::keys_dir_in(&root).join(KEYRING);
        let keyring = load_or_make(&dir).with_context(|| {
            format!(
                "cannot use {}; removing it makes new keys, and voids all tokens",
                dir.display()
            )
        })?;
        Ok(Self { root, keyring, owner: howdah_security::system_user() })
    }

    pub fn trust(&self) -> String {
        self.keyring.trust()
    }

    /// Gives each role new keys, which running daemons take up by themselves.
    pub fn furnish(&self, plan: &Plan) -> Result<()> {
        for role in Role::ALL.into_iter().filter(|role| *role != Role::Operator) {
            let daemons = plan.daemons.iter().filter(|daemon| daemon.role == role);
            let hosts = daemons.map(|daemon| daemon.ip.to_string()).chain(["localhost".into()]);
            let dir = folder::keys_dir_in(&self.root).join(role.as_str());
            write_files(&dir, &self.issue(role, &Vec::from_iter(hosts))?)
                .with_context(|| format!("cannot write in {}", dir.display()))?;
        }
        Ok(fs::write(folder::conf_dir_in(&self.root).join(Keys::TRUST), self.trust())?)
    }

    pub fn nameservice(&self, plan: &Plan) -> Result<Nameservice> {
        let security = Security::with_keys(Keys::from_files(&self.issue(Role::Operator, &[])?)?)?;
        Nameservice::with_security(&plan.site, security)
    }

    /// Keeps the last token if it is still good, since a running JVM never reads the file again.
    pub async fn provide_token(&self, plan: &Plan) -> Result<()> {
        let accounts = Accounts::new(self.nameservice(plan)?);
        let path = folder::token_file_in(&self.root);
        let token = match self.renew(&accounts, &path).await {
            Some(token) => token,
            None => {
                let (owner, note) = (self.owner.clone(), "howdah up".into());
                let lifetime = Some(LIFETIME);
                accounts.issue(IssueRequest { owner, note, lifetime, ..Default::default() }).await?
            }
        };
        let saved = TokenFile::for_site(&token, &plan.site).save(&path);
        saved.with_context(|| format!("cannot write {}", path.display()))
    }

    async fn renew(&self, accounts: &Accounts, path: &Path) -> Option<Token> {
        let token = TokenFile::load(path).ok()?.tokens.into_values().next()?;
        let Identifier { owner, id, .. } = Identifier::decode(&token.identifier).ok()?;
        let is_good = owner == self.owner && accounts.verify(&token).await.is_ok();
        (is_good && accounts.renew(id, Some(LIFETIME)).await.is_ok()).then_some(token)
    }

    fn issue(&self, role: Role, hosts: &[String]) -> Result<Files> {
        let (system_user, now) = (&self.owner, SystemTime::now());
        Ok(self.keyring.issue(&Order { role, hosts, system_user, now, lifetime: LIFETIME })?)
    }
}

fn load_or_make(dir: &Path) -> Result<Keyring> {
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => return make(dir),
        entries => entries?,
    };
    let mut files = Files::new();
    for entry in entries {
        let entry = entry?;
        files.insert(entry.file_name().to_string_lossy().into(), fs::read(entry.path())?);
    }
    Ok(Keyring::from_files(&files)?)
}

/// The folder appears whole or not at all.
fn make(dir: &Path) -> Result<Keyring> {
    let keyring = Keyring::generate(SystemTime::now())?;
    let (aside, files) = (dir.with_extension("new"), keyring.to_files());
    write_files(&aside, &files)?;
    for name in files.keys() {
        fs::File::open(aside.join(name))?.sync_all()?;
    }
    RealDisk.sync_dir(&aside)?;
    fs::rename(aside, dir)?;
    Ok(keyring)
}

fn write_files(dir: &Path, files: &Files) -> std::io::Result<()> {
    folder::create_private_dir(dir)?;
    files.iter().try_for_each(|(name, content)| write_private(&dir.join(name), content))
}
