//! `howdah token`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use howdah_admin_client::Accounts;
use howdah_admin_client::accounts::{IssueRequest, TokenInfo};
use howdah_config::{Authentication, ClientSecurity, Configuration};
use howdah_security::{Identifier, TOKEN_FILE_VARIABLE, Token, TokenFile, TokenId};

use crate::args::{TokenArgs, TokenCommand};

pub fn run(conf_dir: Option<&Path>, args: TokenArgs) -> Result<ExitCode> {
    let conf = crate::client::cluster_conf(conf_dir, &mut args.settings.into_options())?;
    ensure!(
        ClientSecurity::from_conf(&conf)?.authentication != Authentication::Simple,
        "this cluster uses simple authentication, so it has no tokens"
    );
    howdah_telemetry::init_client_logging();
    crate::block_on(Some(1), perform(&conf, args.command))??;
    Ok(ExitCode::SUCCESS)
}

async fn perform(conf: &Configuration, command: TokenCommand) -> Result<()> {
    let accounts = async || howdah_admin::nameservice(conf).await.map(Accounts::new);
    let mut out = std::io::stdout();
    match command {
        TokenCommand::Issue { user, lifetime, renewer, note, output, print: _ } => {
            let [owner, renewer, note] = [user, renewer, note].map(Option::unwrap_or_default);
            let request = IssueRequest { owner, renewer, lifetime, note, ..Default::default() };
            issue(conf, &accounts().await?, request, output.as_deref()).await?;
        }
        TokenCommand::List { user } => {
            out.write_all(table(&accounts().await?.list(user.as_deref()).await?).as_bytes())?;
        }
        TokenCommand::Renew { id, lifetime } => {
            let expires_ms = accounts().await?.renew(TokenId(id), lifetime).await?;
            writeln!(out, "Token {id} expires at {}.", time(expires_ms))?;
        }
        TokenCommand::Revoke { id } => {
            let derived = accounts().await?.revoke(TokenId(id)).await?.saturating_sub(1);
            writeln!(out, "Token {id} is revoked, with {derived} derived from it.")?;
        }
        TokenCommand::Exchange { user, from, output } => {
            let named = || std::env::var_os(TOKEN_FILE_VARIABLE).filter(|path| !path.is_empty());
            let output = output.or_else(|| named().map(PathBuf::from));
            let token = howdah_operator::exchange::obtain(conf, &from, user).await?;
            hand_over(conf, &token, output.as_deref())?;
        }
    }
    Ok(())
}

async fn issue(
    conf: &Configuration,
    accounts: &Accounts,
    request: IssueRequest,
    output: Option<&Path>,
) -> Result<()> {
    let token = accounts.issue(request).await?;
    let Identifier { id, owner, .. } = Identifier::decode(&token.identifier)?;
    if let Err(error) = hand_over(conf, &token, output) {
        // Should this fail too, nobody has the token, and it expires.
        _ = accounts.revoke(id).await;
        return Err(error);
    }
    // It may be sooner than was asked for, since a token never outlasts the one that it came from.
    let listed = accounts.list(Some(&owner)).await?.into_iter().find(|token| token.id == id.0);
    let end =
        listed.map_or("has expired".into(), |it| format!("expires at {}", time(it.expires_ms)));
    Ok(writeln!(std::io::stderr(), "Token {id} of {owner} {end}.")?)
}

fn hand_over(conf: &Configuration, token: &Token, output: Option<&Path>) -> Result<()> {
    let Some(path) = output else { return Ok(writeln!(std::io::stdout(), "{}", token.to_url())?) };
    let saved = TokenFile::for_site(token, conf).save(path);
    saved.with_context(|| format!("cannot write {}", path.display()))
}

fn table(tokens: &[TokenInfo]) -> String {
    let heading = ["ID", "USER", "PROXY", "PURPOSE", "PARENT", "ISSUED", "EXPIRES", "NOTE"];
    let row = |token: &TokenInfo| {
        [
            token.id.to_string(),
            token.owner.clone(),
            token.real_user.clone(),
            token.purpose().as_str_name().trim_start_matches("PURPOSE_").to_lowercase(),
            token.parent.map(|id| id.to_string()).unwrap_or_default(),
            time(token.issued_ms),
            time(token.expires_ms),
            token.note.clone(),
        ]
        .map(|cell| if cell.is_empty() { "-".into() } else { cell })
    };
    howdah_admin::table(heading, tokens.iter().map(row))
}

fn time(millis: u64) -> String {
    let time = jiff::Timestamp::from_second((millis / 1000).cast_signed());
    time.unwrap_or(jiff::Timestamp::MAX).to_string()
}
