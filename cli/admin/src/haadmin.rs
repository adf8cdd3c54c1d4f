//! `howdah haadmin`. It speaks Hadoop's HAServiceProtocol, so it needs only the clients' addresses.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use howdah_admin_client::{Nameservice, role_name};
use howdah_config::Configuration;
use howdah_control::admin::Role;
use howdah_hdfs_client::FileSystem;
use howdah_hdfs_wire::HA_SERVICE_PROTOCOL;
use howdah_hdfs_wire::proto::{
    GetServiceStatusResponseProto, HaServiceStateProto as State, TransitionToActiveRequestProto,
};
use howdah_rpc::Client;
use howdah_security::Credential;

use crate::menu::{Menu, Misuse};
use crate::print;

const QUESTION_TIMEOUT: Duration = Duration::from_secs(3);
const TRANSITION_TIMEOUT: Duration = Duration::from_secs(30);
/// The witness has no id in Hadoop's settings, since clients must not try it.
const WITNESS: &str = "witness";
/// Scripts pass these to get round Hadoop's checks. No handover needs them, and none is forced.
const NEEDLESS_FLAGS: [&str; 3] = ["--forceactive", "--forcefence", "--forcemanual"];

pub const HAADMIN: Menu = Menu {
    tool: "haadmin",
    options: "[-ns <nameserviceId>] ",
    commands: &[
        ("-getAllServiceState", "Prints the address and role of each NameNode."),
        (
            "-getServiceState <serviceId>",
            "Prints the role of a NameNode such as nn0, or of `witness`. One that is out of touch \
             with the other voters is `initializing`.",
        ),
        (
            "-checkHealth <serviceId>",
            "Fails unless that NameNode, or `witness`, answers and is in touch with the other voters.",
        ),
        (
            "-failover <serviceId> <serviceId>",
            "Hands over from the first NameNode to the second, and returns once that is active.",
        ),
        ("-transitionToActive <serviceId>", "Hands over to this NameNode, unless it is active."),
        (
            "-transitionToStandby <serviceId>",
            "Hands over to the other NameNode, if this is active.",
        ),
        ("-help [cmd]", "Explains one command, or all."),
    ],
};

/// `args` come without the generic options.
pub async fn haadmin(conf: Configuration, args: Vec<String>) -> ExitCode {
    let (service, args) = match &args[..] {
        [flag, service, rest @ ..] if flag == "-ns" => (Some(service.as_str()), rest),
        all => (None, all),
    };
    HAADMIN.run(args, async |name, arguments| run(&conf, service, name, arguments).await).await
}

async fn run(
    conf: &Configuration,
    service: Option<&str>,
    name: &str,
    arguments: &[&str],
) -> Result<()> {
    let ids: Vec<_> = arguments.iter().copied().filter(|id| !NEEDLESS_FLAGS.contains(id)).collect();
    let pair = Pair::new(conf, service)?;
    let witness_role = async || {
        Nameservice::behind(conf, &pair.service)?;
        let nameservice = crate::nameservice(conf).await?;
        let witness = nameservice.voters().get(2).context("this nameservice has no witness")?;
        anyhow::Ok(witness.status().await?.role())
    };
    match (name, &ids[..]) {
        ("getAllServiceState", []) => {
            for namenode in &pair.namenodes {
                let state = namenode.state().await;
                let state = state.map_or_else(|why| format!("Failed to connect: {why}"), word);
                print(&format!("{:50} {state:10}\n", namenode.client.address()))?;
            }
        }
        ("getServiceState", [WITNESS]) => {
            print(&format!("{}\n", role_name(witness_role().await?)))?
        }
        ("getServiceState", [id]) => print(&format!("{}\n", word(pair.find(id)?.state().await?)))?,
        ("checkHealth", [WITNESS]) => ensure!(
            witness_role().await? == Role::Witness,
            "Health check failed: the witness has no contact with a majority of the voters"
        ),
        ("checkHealth", [id]) => {
            let health = pair.find(id)?.client.call::<_, ()>("monitorHealth", &()).await;
            health.context("Health check failed")?;
        }
        ("failover", [from, to]) => {
            ensure!(pair.find(from)?.id != pair.find(to)?.id, "Can't failover a service to itself");
            pair.make_active(to).await.context("Failover failed")?;
            print(&format!("Failover from {from} to {to} successful\n"))?;
        }
        ("transitionToActive", [id]) => pair.make_active(id).await?,
        ("transitionToStandby", [id]) => pair.find(id)?.transition("transitionToStandby").await?,
        _ => bail!(Misuse("incorrect number of arguments".into())),
    }
    Ok(())
}

fn word(state: State) -> String {
    state.as_str_name().to_ascii_lowercase()
}

struct Pair {
    service: String,
    namenodes: Vec<NameNode>,
}

struct NameNode {
    id: String,
    client: Client,
}

impl Pair {
    fn new(conf: &Configuration, service: Option<&str>) -> Result<Self> {
        let service = match service {
            Some(service) => service.to_owned(),
            None => FileSystem::new(conf)?.root().authority().unwrap_or_default().to_owned(),
        };
        let key = format!("dfs.ha.namenodes.{service}");
        let credential = Credential::for_cluster(conf, &service)?;
        let namenode = |id: String| {
            let address = conf.require(&format!("dfs.namenode.rpc-address.{service}.{id}"))?;
            let client = Client::new(address, HA_SERVICE_PROTOCOL, credential.user());
            let client = client.with_credential(credential.clone());
            Ok(NameNode { id, client: client.with_timeout(QUESTION_TIMEOUT) })
        };
        let namenodes: Vec<_> = conf.list(&key).into_iter().map(namenode).collect::<Result<_>>()?;
        ensure!(!namenodes.is_empty(), "{service} is not a nameservice: {key} is not set");
        Ok(Self { service, namenodes })
    }

    fn find(&self, id: &str) -> Result<&NameNode> {
        self.namenodes.iter().find(|namenode| namenode.id == id).with_context(|| {
            let ids: Vec<_> = self.namenodes.iter().map(|namenode| namenode.id.as_str()).collect();
            format!("{} has no NameNode `{id}`, only {}", self.service, ids.join(" and "))
        })
    }

    /// Takes the steps of Hadoop's graceful failover, so that no server is ever asked to be a second
    /// active. On Howdah the first transition is the whole handover.
    async fn make_active(&self, id: &str) -> Result<()> {
        let successor = self.find(id)?;
        let status = successor.status().await?;
        if status.state() == State::Active {
            return Ok(());
        }
        ensure!(
            status.ready_to_become_active(),
            "{id} is not ready: {}",
            status.not_ready_reason()
        );
        for other in self.namenodes.iter().filter(|other| other.id != id) {
            other.transition("transitionToStandby").await?;
        }
        successor.transition("transitionToActive").await
    }
}

impl NameNode {
    async fn status(&self) -> Result<GetServiceStatusResponseProto> {
        Ok(self.client.call("getServiceStatus", &()).await?)
    }

    async fn state(&self) -> Result<State> {
        Ok(self.status().await?.state())
    }

    async fn transition(&self, method: &str) -> Result<()> {
        let client = self.client.clone().with_timeout(TRANSITION_TIMEOUT);
        Ok(client.call(method, &TransitionToActiveRequestProto::default()).await?)
    }
}
