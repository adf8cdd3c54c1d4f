//! Which addresses daemons have outside Kubernetes, and which Services are no longer needed.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use super::health::Check;
use super::{Snapshot, Worker};
use crate::names::label;
use crate::observed::{Pod, Service};
use crate::resources::Exposure;

pub struct Address {
    /// The load balancer's IP address or name. A NodePort is on every node.
    pub balancer: Option<String>,
    /// In the order of the Service's ports.
    pub ports: Vec<u16>,
}

impl Address {
    /// None until Kubernetes has given the Service one.
    pub fn of(snapshot: &Snapshot, exposure: Exposure, target: &str) -> Option<Self> {
        let service = snapshot.services.get(&exposure.service(target))?;
        let (ports, ingress) = (service.spec.ports.iter(), &service.status.load_balancer.ingress);
        Some(match exposure {
            Exposure::NodePort => {
                Self { balancer: None, ports: ports.map(|it| it.node_port).collect::<Option<_>>()? }
            }
            Exposure::LoadBalancer => {
                let ips = ingress.iter().filter_map(|it| it.ip.clone());
                let host = ips.chain(ingress.iter().filter_map(|it| it.hostname.clone())).next()?;
                Self { balancer: Some(host), ports: ports.map(|it| it.port).collect() }
            }
        })
    }

    pub fn host<'a>(&'a self, pod: Option<&'a Pod>) -> Option<&'a str> {
        self.balancer.as_deref().or_else(|| pod?.status.host_ip.as_deref())
    }

    /// The port with this place in the Service.
    fn socket(&self, pod: Option<&Pod>, place: usize) -> Option<SocketAddr> {
        Some(SocketAddr::new(self.host(pod)?.parse().ok()?, *self.ports.get(place)?))
    }

    fn is_given_by(&self, worker: &Worker) -> bool {
        let given = worker.live().and_then(|datanode| datanode.address.parse().ok());
        given.is_some() && given == self.socket(worker.pod, 0)
    }
}

/// The address that a worker's DataNode is to give. Hadoop's protocols have room only for an IP address.
pub fn datanode_address(snapshot: &Snapshot, worker: &str) -> Option<Address> {
    Address::of(snapshot, snapshot.exposure?, worker)
        .filter(|it| it.balancer.as_ref().is_none_or(|host| host.parse::<IpAddr>().is_ok()))
}

/// Whether its DataNode started before its Service had the present address, and so has to start again.
pub fn is_misaddressed(snapshot: &Snapshot, worker: &Worker) -> bool {
    worker.pod.is_some_and(Pod::serves)
        && worker.live().is_some()
        && datanode_address(snapshot, &worker.name).is_some_and(|it| !it.is_given_by(worker))
}

/// Where the DataNode's HTTP port is, if it gives its outside address.
pub fn http_address(snapshot: &Snapshot, worker: &Worker) -> Option<SocketAddr> {
    let address = datanode_address(snapshot, &worker.name).filter(|it| it.is_given_by(worker))?;
    address.socket(worker.pod, 2)
}

/// Every client uses these addresses, so one that does not work must halt a rollout as a bad image does.
pub fn all_answer(snapshot: &Snapshot) -> Check {
    match snapshot.unreachable.first() {
        Some(worker) => Err(format!("{worker} does not answer at the address of its Service")),
        None => Ok(()),
    }
}

/// The Services other than those `wanted`, but for any whose address a DataNode may still give.
pub fn unneeded<'a>(snapshot: &'a Snapshot, wanted: &BTreeSet<&str>) -> Vec<&'a Service> {
    let workers = snapshot.workers();
    let is_in_use = |service: &Service| {
        let target = service.label(label::EXPOSES);
        let Some(worker) = workers.iter().find(|it| Some(&*it.name) == target) else {
            return false;
        };
        let kinds = [Exposure::NodePort, Exposure::LoadBalancer].into_iter();
        let address = kinds
            .filter(|exposure| exposure.service(&worker.name) == service.name())
            .find_map(|exposure| Address::of(snapshot, exposure, &worker.name));
        worker.pod.is_some()
            && address.is_some_and(|it| worker.live().is_none() || it.is_given_by(worker))
    };
    let others = snapshot.services.values().filter(|service| !wanted.contains(service.name()));
    others.filter(|service| !service.is_terminating() && !is_in_use(service)).collect()
}

/// What keeps clients outside from some of the data.
pub fn trouble(snapshot: &Snapshot) -> Option<String> {
    let exposure = snapshot.exposure?;
    let mut targets = snapshot.services.values().filter_map(|service| {
        service.label(label::EXPOSES).filter(|target| exposure.service(target) == service.name())
    });
    let workers = snapshot.workers();
    let lacking = targets.find_map(|target| {
        let service = exposure.service(target);
        if Address::of(snapshot, exposure, target).is_none() {
            return Some(format!("Service {service} has no address yet: its events say why"));
        }
        let is_a_worker = workers.iter().any(|worker| worker.name == target);
        (is_a_worker && datanode_address(snapshot, target).is_none()).then(|| {
            format!("Service {service} has a name and no IP address, which a DataNode needs: use NodePort")
        })
    });
    all_answer(snapshot).err().or(lacking)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::healthy;
    use crate::plan::decide;

    const WORKER: &str = "lake-worker-a-0";

    fn exposed(exposure: Exposure, ingress: Value) -> Snapshot {
        let mut snapshot = healthy();
        snapshot.expose(exposure, WORKER, ingress);
        snapshot.datanode(WORKER).address = "10.244.0.1:9866".into();
        snapshot
    }

    fn rollout(snapshot: &Snapshot) -> String {
        decide(snapshot, &[]).rollout.condition().message
    }

    #[test]
    fn a_worker_is_replaced_until_it_gives_its_services_address() {
        let cases = [
            (Exposure::NodePort, json!([]), "192.0.2.1:30000"),
            (Exposure::LoadBalancer, json!([{"ip": "192.0.2.9"}]), "192.0.2.9:9866"),
        ];
        for (exposure, ingress, address) in cases {
            let mut snapshot = exposed(exposure, ingress);
            assert!(rollout(&snapshot).ends_with("lake-worker-a-0 is entering maintenance"));
            snapshot.datanode(WORKER).address = address.into();
            assert_eq!(rollout(&snapshot), "every pod runs the current spec");
        }
    }

    #[test]
    fn a_load_balancer_without_an_ip_address_is_reported_and_restarts_nothing() {
        for (ingress, cause) in [
            (json!([]), "has no address yet"),
            (json!([{"hostname": "lb.example"}]), "has a name and no IP address"),
        ] {
            let snapshot = exposed(Exposure::LoadBalancer, ingress);
            assert_eq!(rollout(&snapshot), "every pod runs the current spec");
            assert!(trouble(&snapshot).unwrap().contains(cause));
        }
    }

    #[test]
    fn an_address_that_does_not_work_halts_the_rollout_at_its_worker() {
        let mut snapshot = exposed(Exposure::NodePort, json!([]));
        snapshot.unreachable.insert("lake-worker-b-0".into());
        assert!(rollout(&snapshot).ends_with("b-0 does not answer at the address of its Service"));
    }

    #[test]
    fn a_service_stays_for_as_long_as_its_datanode_may_give_its_address() {
        let mut snapshot = exposed(Exposure::NodePort, json!([]));
        snapshot.exposure = None;
        let count = |snapshot: &Snapshot| unneeded(snapshot, &BTreeSet::new()).len();
        assert_eq!(count(&snapshot), 1);
        assert!(unneeded(&snapshot, &BTreeSet::from(["lake-worker-a-0-np"])).is_empty());
        snapshot.datanode(WORKER).address = "192.0.2.1:30000".into();
        assert_eq!(count(&snapshot), 0);
        snapshot.voters = Default::default();
        assert_eq!(count(&snapshot), 0);
        snapshot.pods.retain(|pod| pod.name() != WORKER);
        assert_eq!(count(&snapshot), 1);
    }
}
