use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use howdah_config::{Configuration, keys};
use howdah_hdfs_client::{FileSystem, Result};
use howdah_security::Credential;
use tokio::time::sleep;

use crate::checkpoint::{Expiry, tend};
use crate::{Schedule, TRASH};

/// How soon a NameNode that has become active looks at the trash.
const STANDBY_PAUSE: Duration = Duration::from_secs(2);

/// Tends every user's trash while `is_active`, as a client of the NameNode at `rpc_address`, where
/// `credential` must be a superuser's. It returns only if the trash is off.
pub async fn run_emptier(
    schedule: Schedule,
    mut rpc_address: SocketAddr,
    credential: Credential,
    is_active: impl Fn() -> bool,
) -> Result<()> {
    if schedule.interval.is_zero() {
        return Ok(());
    }
    if rpc_address.ip().is_unspecified() {
        rpc_address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let conf = Configuration::from_iter([
        (keys::DEFAULT_FS, format!("hdfs://{rpc_address}")),
        (keys::ENCRYPTION, credential.needs_privacy().to_string()),
    ]);
    let fs = FileSystem::new(&conf)?.as_caller(credential);
    loop {
        while !is_active() {
            sleep(STANDBY_PAUSE).await;
        }
        // The first round catches up on the time when nobody ran, but moves nothing recent: a
        // cluster that is restarted often still empties its trash, and a restart surprises nobody.
        let mut quiet_for = schedule.checkpoint_interval;
        while is_active() {
            if let Err(error) = tend_all(&fs, schedule, quiet_for).await {
                tracing::warn!(%error, "cannot find the users' trash");
            }
            quiet_for = Duration::ZERO;
            sleep(schedule.checkpoint_interval).await;
        }
    }
}

async fn tend_all(fs: &FileSystem, schedule: Schedule, quiet_for: Duration) -> Result<()> {
    for trash in fs.glob(&fs.root().join(&format!("user/*/{TRASH}"))).await? {
        if let Err(error) =
            tend(fs, &trash.path, Expiry::OlderThan(schedule.interval), quiet_for).await
        {
            tracing::warn!(%error, trash = trash.path.as_str(), "cannot empty a trash");
        }
    }
    Ok(())
}
