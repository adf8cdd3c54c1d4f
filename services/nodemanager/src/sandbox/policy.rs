//! Which paths containers may reach: they read everything but the hidden ones.
//!
//! Landlock can only allow. So each folder on the way to a hidden path gets no rule itself, and its
//! other entries get one each.

use std::path::{Path, PathBuf};

use howdah_config::{Configuration, Error, Result, keys};

use super::listing::Listings;
use super::{Access, Rule};

/// Root needs no capability to read a disk through `/dev`.
const ALWAYS_HIDDEN: [&str; 3] = ["/dev", "/var/run/secrets", "/run/secrets"];
const MACHINE_SECRETS: [&str; 9] = [
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/kubernetes",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/run/credentials",
];
const HOME_SECRETS: [&str; 17] = [
    ".aws",
    ".azure",
    ".bash_history",
    ".cargo/credentials.toml",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".m2/settings.xml",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".ssh",
    ".zsh_history",
];
/// Each names a file or folder with a credential of the daemon's or of whoever started it.
const SECRET_SETTINGS: [&str; 3] =
    [keys::KEYS_DIR, keys::DEFAULT_TOKEN_FILE, keys::KERBEROS_KEYTAB];
const SECRET_VARIABLES: [&str; 4] =
    [howdah_security::TOKEN_FILE_VARIABLE, "KRB5CCNAME", "KRB5_KTNAME", "KUBECONFIG"];
const ALWAYS_OPEN: [(&str, Access); 10] = [
    ("/dev/full", Access::Write),
    ("/dev/null", Access::Write),
    ("/dev/random", Access::Read),
    ("/dev/urandom", Access::Read),
    ("/dev/zero", Access::Write),
    // POSIX semaphores, on which Python's multiprocessing rests.
    ("/dev/shm", Access::Blind),
    // What the C library asks for the names of users and hosts.
    ("/run/nscd", Access::Connect),
    ("/run/systemd/resolve/io.systemd.Resolve", Access::Connect),
    ("/run/systemd/userdb", Access::Connect),
    ("/var/lib/sss/pipes/nss", Access::Connect),
];

pub struct Policy {
    hidden: Vec<PathBuf>,
    /// Hidden while this account can read them. Hiding one that it cannot would only cost rules.
    usual_secrets: Vec<PathBuf>,
    opened: Vec<(PathBuf, Access)>,
    listings: Listings,
}

impl Policy {
    /// `own_folders` are the NodeManager's, which hold every application's files.
    pub fn from_conf<'a>(
        conf: &Configuration,
        own_folders: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<Self> {
        let mut hidden = paths(conf, keys::SANDBOX_HIDDEN)?;
        hidden.extend(own_folders.into_iter().cloned().chain(ALWAYS_HIDDEN.map(PathBuf::from)));
        let from_settings = SECRET_SETTINGS.iter().filter_map(|key| conf.trimmed(key));
        let variables = SECRET_VARIABLES.iter().filter_map(|name| std::env::var(name).ok());
        // Kerberos writes `FILE:/path`, and the others have lists.
        let from_variables = variables
            .flat_map(|list| list.split([':', ',']).map(String::from).collect::<Vec<_>>())
            .filter(|path| Path::new(path).exists());
        let named = from_settings.chain(from_variables);
        hidden.extend(named.filter_map(|path| std::path::absolute(path).ok()));

        let mut usual_secrets: Vec<_> = MACHINE_SECRETS.map(PathBuf::from).into();
        let uid = rustix::process::geteuid().as_raw();
        usual_secrets
            .extend([format!("/tmp/krb5cc_{uid}"), format!("/run/user/{uid}")].map(PathBuf::from));
        if let Some(home) = std::env::home_dir() {
            usual_secrets.extend(HOME_SECRETS.map(|name| home.join(name)));
        }

        let mut opened: Vec<_> = ALWAYS_OPEN.map(|(path, access)| (path.into(), access)).into();
        for (key, access) in
            [(keys::SANDBOX_READABLE, Access::Read), (keys::SANDBOX_WRITABLE, Access::Write)]
        {
            opened.extend(paths(conf, key)?.into_iter().map(|path| (path, access)));
        }
        Ok(Self { hidden, usual_secrets, opened, listings: Listings::default() })
    }

    /// Whether `path`, which has no link in it, is closed to a container that does not own it.
    pub fn hides(&self, path: &Path) -> bool {
        let depth = |above: &PathBuf| path.starts_with(above).then(|| above.as_os_str().len());
        let readable =
            self.opened().filter(|(_, access)| matches!(access, Access::Read | Access::Write));
        self.hidden().iter().filter_map(depth).max()
            > readable.filter_map(|(open, _)| depth(&open)).max()
    }

    pub(super) fn rules(&self, own: &[(PathBuf, Access)]) -> Vec<Rule> {
        let (hidden, mut rules) = (self.hidden(), Vec::new());
        let everything = (!hidden.contains(&"/".into())).then(|| ("/".into(), Access::Read));
        for (path, access) in everything.into_iter().chain(self.opened()) {
            self.cover(path, access, &hidden, &mut rules);
        }
        rules.extend(own.iter().map(|(path, access)| Rule::new(resolve(path), *access)));
        rules
    }

    /// Links and mounts may have changed since the NodeManager started.
    fn hidden(&self) -> Vec<PathBuf> {
        let is_readable =
            |path: &&PathBuf| rustix::fs::access(*path, rustix::fs::Access::READ_OK).is_ok();
        let all = self.hidden.iter().chain(self.usual_secrets.iter().filter(is_readable));
        all.map(|path| resolve(path)).collect()
    }

    fn opened(&self) -> impl Iterator<Item = (PathBuf, Access)> {
        self.opened.iter().filter_map(|(path, access)| Some((path.canonicalize().ok()?, *access)))
    }

    /// Opens `path`, except for what is hidden below it.
    fn cover(&self, path: PathBuf, access: Access, hidden: &[PathBuf], rules: &mut Vec<Rule>) {
        let is_below = |other: &&PathBuf| other.starts_with(&path) && **other != path;
        let below: Vec<_> = hidden.iter().filter(is_below).cloned().collect();
        if below.is_empty() {
            return rules.push(Rule::new(path, access));
        }
        let first_step =
            |other: &PathBuf| Some(other.strip_prefix(&path).ok()?.iter().next()?.to_owned());
        let mut steps: Vec<_> = below.iter().filter_map(first_step).collect();
        steps.sort();
        steps.dedup();
        let names = self.listings.of(&path);
        let beside = names.iter().filter(|name| !steps.contains(name));
        rules.extend(beside.map(|name| Rule::new(path.join(name), access)));
        for next in steps.iter().map(|step| path.join(step)).filter(|next| !below.contains(next)) {
            self.cover(next, access, &below, rules);
        }
    }
}

fn paths(conf: &Configuration, key: &str) -> Result<Vec<PathBuf>> {
    let absolute = |path: String| match Path::new(&path).is_absolute() {
        true => Ok(path.into()),
        false => Err(Error::invalid(key, path, "each path must be absolute")),
    };
    conf.list(key).into_iter().map(absolute).collect()
}

/// Follows the links in as much of `path` as exists.
fn resolve(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve(parent).join(name),
        _ => path.into(),
    })
}
