//! Hadoop's HAServiceProtocol, which `haadmin` speaks on the clients' port.
//!
//! Only Raft makes a NameNode active, so both transitions are a handover between the two.

use std::time::Duration;

use bytes::Bytes;
use howdah_admin_client::{Voter, cause};
use howdah_control::voters::HandOverRequest;
use howdah_control::voters::voters_client::VotersClient;
use howdah_hdfs_wire::HA_SERVICE_PROTOCOL;
use howdah_hdfs_wire::proto::{
    GetServiceStatusResponseProto, HaRequestSource, HaServiceStateProto,
    TransitionToActiveRequestProto,
};
use howdah_rpc::{Call, RemoteError, encode};
use howdah_security::Principal;

use crate::client_protocol::audit::audit;
use crate::consensus::{Seat, Standing};
use crate::error::{Result, error, refuse};
use crate::namenode::NameNode;

const OUT_OF_TOUCH: &str = "This NameNode has no contact with a majority of the voters";
const HANDOVER_TIMEOUT: Duration = Duration::from_secs(15);

pub const METHODS: &[&str] = &[
    "getServiceStatus",
    "monitorHealth",
    "transitionToActive",
    "transitionToStandby",
    "transitionToObserver",
];

pub async fn answer(
    namenode: &NameNode,
    call: &Call,
    principal: &Principal,
) -> Result<Bytes, RemoteError> {
    if call.protocol != HA_SERVICE_PROTOCOL {
        return Err(call.no_such_protocol());
    }
    if !METHODS.contains(&call.method.as_str()) {
        return Err(call.no_such_method());
    }
    match call.method.as_str() {
        "getServiceStatus" => return Ok(encode(&status(namenode))),
        "monitorHealth" if is_in_touch(namenode) => {}
        "monitorHealth" => Err(error!(HEALTH_CHECK_FAILED, "{OUT_OF_TOUCH}"))?,
        transition => {
            let admitted = namenode.accounts.check_admin(principal);
            audit(call, principal, "", admitted.is_ok());
            admitted?;
            check_source(call.decode()?)?;
            match transition {
                "transitionToActive" => become_active(namenode).await?,
                "transitionToStandby" => become_standby(namenode).await?,
                _ => Err(error!(SERVICE_FAILED, "The observer state is unsupported by Howdah"))?,
            }
        }
    }
    Ok(Bytes::new())
}

fn is_in_touch(namenode: &NameNode) -> bool {
    namenode.consensus.standing() != Standing::Waiting
}

fn status(namenode: &NameNode) -> GetServiceStatusResponseProto {
    let is_ready = is_in_touch(namenode);
    let state = match (is_ready, namenode.is_active()) {
        (true, true) => HaServiceStateProto::Active,
        (true, false) => HaServiceStateProto::Standby,
        (false, _) => HaServiceStateProto::Initializing,
    };
    GetServiceStatusResponseProto {
        state: state.into(),
        ready_to_become_active: Some(is_ready),
        not_ready_reason: (!is_ready).then(|| OUT_OF_TOUCH.to_owned()),
    }
}

fn check_source(request: TransitionToActiveRequestProto) -> Result<()> {
    if request.req_info.req_source() == HaRequestSource::RequestByZkfc {
        refuse!(ACCESS_CONTROL, "A ZKFC is unsupported: the NameNodes hold their own elections");
    }
    Ok(())
}

async fn become_active(namenode: &NameNode) -> Result<()> {
    if namenode.await_active().await.is_ok() {
        return Ok(());
    }
    match namenode.consensus.standing() {
        Standing::Following(leader) => ask_to_take_over(namenode, leader).await,
        _ => refuse!(SERVICE_FAILED, "{OUT_OF_TOUCH}"),
    }
}

async fn become_standby(namenode: &NameNode) -> Result<()> {
    if let Standing::Leading { .. } = namenode.consensus.standing() {
        namenode.consensus.hand_over(None).await.map_err(|why| error!(SERVICE_FAILED, "{why}"))?;
    }
    Ok(())
}

async fn ask_to_take_over(namenode: &NameNode, leader: Seat) -> Result<()> {
    let failed =
        |why: String| error!(SERVICE_FAILED, "Voter {} did not hand over: {why}", leader.0);
    let address = namenode.settings.voters.get(leader.0).and_then(|address| address.parse().ok());
    let address = address.ok_or_else(|| failed("its address is unknown".into()))?;
    let voter = Voter::at(address, &namenode.settings.security)
        .map_err(|error| failed(error.to_string()))?;
    let request = HandOverRequest { to: Some(namenode.consensus.seat().0 as u32) };
    let mut client = VotersClient::new(voter.channel);
    match tokio::time::timeout(HANDOVER_TIMEOUT, client.hand_over(request)).await {
        Ok(reply) => reply.map(drop).map_err(|status| failed(cause(&status))),
        Err(_) => Err(failed("it does not answer".into())),
    }
}
