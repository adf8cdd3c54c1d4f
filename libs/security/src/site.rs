//! The kinds and services under which stock clients look for a cluster's token.

use howdah_config::{Configuration, keys};

use crate::{Token, TokenFile};

impl TokenFile {
    /// One token, for every service that a cluster's client settings name.
    pub fn for_site(token: &Token, conf: &Configuration) -> Self {
        let mut file = Self::default();
        let mut add = |kind: &str, service: String| {
            // Hadoop fetches no HDFS token for a job if it has one whose alias is the service.
            let alias = match kind {
                Token::HDFS_KIND => service.clone(),
                _ => format!("{kind} {service}"),
            };
            file.tokens.insert(alias, token.labelled(kind, service));
        };
        for nameservice in conf.list("dfs.nameservices") {
            for (kind, scheme, protocol) in [
                (Token::HDFS_KIND, "hdfs", "rpc"),
                ("WEBHDFS delegation", "webhdfs", "http"),
                ("SWEBHDFS delegation", "swebhdfs", "https"),
            ] {
                add(kind, format!("ha-{scheme}:{nameservice}"));
                for address in namenode_addresses(conf, &nameservice, protocol) {
                    add(kind, address);
                }
            }
        }
        for (kind, key) in [
            ("RM_DELEGATION_TOKEN", keys::RESOURCEMANAGER_ADDRESS),
            ("MR_DELEGATION_TOKEN", "mapreduce.jobhistory.address"),
        ] {
            if let Some(service) = conf.trimmed(key) {
                add(kind, service);
            }
        }
        file
    }
}

/// The services that an HDFS token for `hdfs://authority` may name, best first.
pub fn hdfs_services(conf: &Configuration, authority: &str) -> Vec<String> {
    let is_meant = |nameservice: &String| {
        let addresses = namenode_addresses(conf, nameservice, "rpc");
        nameservice == authority || addresses.iter().any(|address| address == authority)
    };
    let nameservices = conf.list("dfs.nameservices").into_iter().filter(is_meant);
    let logical = nameservices.map(|nameservice| format!("ha-hdfs:{nameservice}"));
    logical.chain([authority.to_owned(), format!("{authority}:8020")]).collect()
}

fn namenode_addresses(conf: &Configuration, nameservice: &str, protocol: &str) -> Vec<String> {
    let address = |id| conf.trimmed(&format!("dfs.namenode.{protocol}-address.{nameservice}.{id}"));
    conf.list(&format!("dfs.ha.namenodes.{nameservice}")).into_iter().filter_map(address).collect()
}
