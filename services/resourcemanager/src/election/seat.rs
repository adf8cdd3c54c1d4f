//! The name of the folder that holds the state.

use std::fmt;
use std::net::{SocketAddr, TcpListener};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Seat {
    pub epoch: u32,
    /// `None` once it has resigned.
    pub holder: Option<Holder>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Holder {
    host: String,
    address: SocketAddr,
}

impl Holder {
    pub fn here(address: SocketAddr) -> Self {
        let system = rustix::system::uname();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-');
        let host = system.nodename().to_string_lossy().replace(|c| !is_plain(c), "_");
        Self { host, address: SocketAddr::new(address.ip(), address.port()) }
    }

    /// On its own host, a holder whose port is free has surely stopped. This is what lets a lone
    /// ResourceManager serve again without waiting.
    pub fn is_seen_dead_by(&self, observer: &Self) -> bool {
        self.host == observer.host && TcpListener::bind(self.address).is_ok()
    }
}

impl Seat {
    pub fn parse(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.strip_prefix("epoch-")?.split('@').collect();
        let (epoch, holder) = match parts[..] {
            [epoch] => (epoch, None),
            [epoch, host, ip, port] => {
                let address =
                    SocketAddr::new(ip.replace('_', ":").parse().ok()?, port.parse().ok()?);
                (epoch, Some(Holder { host: host.into(), address }))
            }
            _ => return None,
        };
        Some(Self { epoch: epoch.parse().ok()?, holder })
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "epoch-{}", self.epoch)?;
        let Some(Holder { host, address }) = &self.holder else { return Ok(()) };
        // A name in HDFS cannot hold a colon.
        write!(f, "@{host}@{}@{}", address.ip().to_string().replace(':', "_"), address.port())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seats_print_as_they_were_written() {
        for name in ["epoch-0", "epoch-7@rm-0@0.0.0.0@8031", "epoch-8@rm.example@fd00__1@8031"] {
            assert_eq!(Seat::parse(name).unwrap().to_string(), name);
        }
        for name in ["challenge-1", "epoch-", "epoch-7@rm-0", "epoch-7@rm-0@ip@8031"] {
            assert_eq!(Seat::parse(name), None, "{name}");
        }
    }

    #[test]
    fn only_a_free_port_on_the_same_host_shows_that_a_holder_is_dead() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let holder = Holder::here(listener.local_addr().unwrap());
        let stranger = Holder { host: "elsewhere".into(), ..holder.clone() };
        assert!(!holder.is_seen_dead_by(&holder));
        drop(listener);
        assert!(holder.is_seen_dead_by(&holder) && !holder.is_seen_dead_by(&stranger));
    }
}
