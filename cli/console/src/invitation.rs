//! The link that signs a user in. Its secret is in the fragment, which no browser sends to a server.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use howdah_admin_client::Accounts;
use howdah_admin_client::accounts::IssueRequest;
use howdah_config::{Authentication, ClientSecurity, Configuration};
use tokio::time::timeout;

use crate::BASE;

/// Marks the tokens that signing out revokes.
pub const NOTE: &str = "howdah console";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Invitation {
    /// `None` means the caller.
    pub user: Option<String>,
    pub lifetime: Duration,
    /// `None` means a NameNode that answers.
    pub url: Option<String>,
}

impl Invitation {
    pub async fn link(self, conf: &Configuration) -> Result<String> {
        let ClientSecurity { authentication, encryption, .. } = ClientSecurity::from_conf(conf)?;
        let page = match self.url {
            Some(url) => page_at(&url)?,
            None => {
                let scheme = if encryption { "https" } else { "http" };
                format!("{scheme}://{}{BASE}", answering_namenode(conf).await?)
            }
        };
        let mut fragment = form_urlencoded::Serializer::new(String::new());
        if authentication == Authentication::Simple {
            fragment.append_pair("user", &self.user.unwrap_or_else(howdah_security::current_user));
        } else {
            let (owner, lifetime) = (self.user.unwrap_or_default(), Some(self.lifetime));
            let request = IssueRequest { owner, lifetime, note: NOTE.into(), ..Default::default() };
            let accounts = Accounts::new(howdah_admin::nameservice(conf).await?);
            fragment.append_pair("token", &accounts.issue(request).await?.to_url());
        }
        Ok(format!("{page}#{}", fragment.finish()))
    }
}

/// `url` may end with the console's path, or stop short of it.
fn page_at(url: &str) -> Result<String> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    ensure!(is_web && !url.contains(['?', '#']), "{url} is not like https://HOST:PORT");
    let url = url.trim_end_matches('/');
    let root = url.strip_suffix(BASE.trim_end_matches('/')).filter(|root| !root.ends_with('/'));
    Ok(format!("{}{BASE}", root.unwrap_or(url)))
}

async fn answering_namenode(conf: &Configuration) -> Result<String> {
    let service = conf.list("dfs.nameservices").into_iter().next().unwrap_or_default();
    let address = |id| conf.trimmed(&format!("dfs.namenode.http-address.{service}.{id}"));
    let ids = conf.list(&format!("dfs.ha.namenodes.{service}"));
    let addresses = Vec::from_iter(ids.into_iter().filter_map(address));
    ensure!(!addresses.is_empty(), "the settings name no HTTP address of a NameNode; give --url");
    for address in &addresses {
        if let Ok(Ok(_)) = timeout(CONNECT_TIMEOUT, howdah_host::net::connect(address)).await {
            return Ok(address.clone());
        }
    }
    bail!("no NameNode answers at {}", addresses.join(" or "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_gets_the_consoles_path_once() {
        for url in
            ["https://lake", "https://lake/", "https://lake/console", "https://lake/console/"]
        {
            assert_eq!(page_at(url).unwrap(), "https://lake/console/");
        }
        assert_eq!(page_at("http://console").unwrap(), "http://console/console/");
        assert!(["lake:9870", "https://lake/#x"].iter().all(|url| page_at(url).is_err()));
    }
}
