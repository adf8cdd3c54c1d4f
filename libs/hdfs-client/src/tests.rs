//! Failover, against scripted NameNodes. The tests with real daemons are in `cli/tests/cluster`.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use howdah_config::Configuration;
use howdah_hdfs_wire::exceptions::{ACCESS_CONTROL, RETRIABLE, STANDBY};
use howdah_hdfs_wire::proto::{
    DeleteResponseProto, HaServiceStateProto, HaServiceStateResponseProto,
};
use howdah_host::net::Listener;
use howdah_rpc::{Call, Caller, Limits, RemoteError, Service};
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Notify;

use crate::{ErrorKind, FileSystem, Path};

/// Fails with each class in turn, and then says yes to every delete.
struct Scripted {
    failures: Mutex<VecDeque<&'static str>>,
    callers: Mutex<Vec<Caller>>,
}

impl Service for Scripted {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        if call.method == "getHAServiceState" {
            let is_active = self.failures.lock().is_empty();
            let state =
                if is_active { HaServiceStateProto::Active } else { HaServiceStateProto::Standby };
            return Ok(howdah_rpc::encode(&HaServiceStateResponseProto { state: state.into() }));
        }
        self.callers.lock().push(call.caller);
        match self.failures.lock().pop_front() {
            Some(class) => Err(RemoteError::new(class, "scripted")),
            None => Ok(howdah_rpc::encode(&DeleteResponseProto { result: true })),
        }
    }
}

/// Holds each attempt at a delete while it is asked for its role four times.
#[derive(Default)]
struct Slow {
    probed: Notify,
}

impl Service for Slow {
    async fn call(&self, call: Call) -> Result<Bytes, RemoteError> {
        if call.method == "getHAServiceState" {
            self.probed.notify_waiters();
            let state = HaServiceStateProto::Active.into();
            return Ok(howdah_rpc::encode(&HaServiceStateResponseProto { state }));
        }
        for _ in 0..4 {
            self.probed.notified().await;
        }
        Ok(howdah_rpc::encode(&DeleteResponseProto { result: true }))
    }
}

fn serve(service: Arc<impl Service>) -> String {
    let listener = Listener::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(howdah_rpc::serve(
        listener,
        service,
        Limits::default(),
        howdah_security::Security::simple(),
    ));
    address
}

fn namenode(failures: &[&'static str]) -> (String, Arc<Scripted>) {
    let failures = Mutex::new(failures.iter().copied().collect());
    let service = Arc::new(Scripted { failures, callers: Mutex::default() });
    (serve(service.clone()), service)
}

/// A port that is ours for as long as the socket lives, and refuses connections.
fn dead_namenode() -> (String, TcpSocket) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    (socket.local_addr().unwrap().to_string(), socket)
}

fn pair(first: &str, second: &str) -> Configuration {
    Configuration::from_iter([
        ("fs.defaultFS", "hdfs://lake"),
        ("dfs.ha.namenodes.lake", "a,b"),
        ("dfs.namenode.rpc-address.lake.a", first),
        ("dfs.namenode.rpc-address.lake.b", second),
    ])
}

async fn delete(fs: &FileSystem) -> crate::Result<bool> {
    fs.delete(&Path::new("/a").unwrap(), true).await
}

#[tokio::test]
async fn a_call_keeps_its_id_until_it_finds_the_active_namenode() {
    let (first, standby) = namenode(&[STANDBY; 9]);
    let (second, elected) = namenode(&[STANDBY, RETRIABLE]);
    let fs = FileSystem::new(&pair(&first, &second)).unwrap();
    assert!(delete(&fs).await.unwrap() && delete(&fs).await.unwrap());

    let attempts = |namenode: &Scripted| -> Vec<_> {
        namenode.callers.lock().iter().map(|caller| (caller.call_id, caller.retry_count)).collect()
    };
    assert_eq!(attempts(&standby), [(0, 0), (0, 2)]);
    assert_eq!(attempts(&elected), [(0, 1), (0, 3), (0, 4), (1, 0)]);
    assert_eq!(standby.callers.lock()[0].client_id, elected.callers.lock()[0].client_id);
}

#[tokio::test]
async fn a_frozen_namenode_is_left_for_its_successor() {
    let frozen = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut conf = pair(&frozen.local_addr().unwrap().to_string(), &namenode(&[]).0);
    conf.set("ipc.client.rpc-timeout.ms", 0);
    assert!(delete(&FileSystem::new(&conf).unwrap()).await.unwrap());
}

#[tokio::test]
async fn a_slow_call_outlasts_the_timeout_while_its_namenode_answers_others() {
    let (standby, _socket) = dead_namenode();
    let mut conf = pair(&serve(Arc::new(Slow::default())), &standby);
    conf.set("ipc.client.rpc-timeout.ms", 400);
    assert!(delete(&FileSystem::new(&conf).unwrap()).await.unwrap());
}

#[tokio::test]
async fn a_frozen_namenode_without_a_successor_times_out() {
    let frozen = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (standby, _socket) = dead_namenode();
    let mut conf = pair(&frozen.local_addr().unwrap().to_string(), &standby);
    conf.set("ipc.client.rpc-timeout.ms", 10);
    conf.set("howdah.client.retry.timeout", 0);
    let error = delete(&FileSystem::new(&conf).unwrap()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("timed out"), "{error}");
}

#[tokio::test]
async fn a_refusal_is_final() {
    let ((first, _socket), (second, _)) = (dead_namenode(), namenode(&[ACCESS_CONTROL]));
    let fs = FileSystem::new(&pair(&first, &second)).unwrap();
    assert_eq!(delete(&fs).await.unwrap_err().kind(), ErrorKind::PermissionDenied);
}

#[tokio::test]
async fn a_missing_cluster_is_named() {
    let ((first, _one), (second, _other)) = (dead_namenode(), dead_namenode());
    let mut conf = pair(&first, &second);
    conf.set("howdah.client.first-contact.timeout", "20ms");
    let error = delete(&FileSystem::new(&conf).unwrap()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    for part in ["is the cluster running?", &first, &second] {
        assert!(error.to_string().contains(part), "{error}");
    }
    let unconfigured = FileSystem::new(&Configuration::new()).err().unwrap();
    assert!(unconfigured.to_string().contains("fs.defaultFS"));
}

#[test]
fn paths_resolve_on_their_own_file_system() {
    let fs = FileSystem::new(&pair("a:1", "b:1"))
        .unwrap()
        .as_caller(howdah_security::Credential::named("ada"));
    let qualify = |text| fs.qualify(&Path::new(text).unwrap()).map(|path| path.to_string());
    assert_eq!(qualify(".").unwrap(), "hdfs://lake/user/ada");
    assert_eq!(qualify("../grace/x").unwrap(), "hdfs://lake/user/grace/x");
    assert_eq!(qualify("hdfs:///x").unwrap(), "hdfs://lake/x");
    for foreign in ["hdfs://pond/x", "file:///x", "../../.."] {
        assert_eq!(qualify(foreign).unwrap_err().kind(), ErrorKind::InvalidInput);
    }
}
