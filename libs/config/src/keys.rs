//! Names of the settings by which `howdah up` and the operator arrange the daemons.

pub const DEFAULT_FS: &str = "fs.defaultFS";
pub const REPLICATION: &str = "dfs.replication";

pub const BIND_HOST: &str = "howdah.bind.host";
pub const HTTP_PORT: &str = "howdah.http.port";
pub const HTTPS_PORT: &str = "howdah.https.port";

pub const AUTHENTICATION: &str = "howdah.security.authentication";
pub const ENCRYPTION: &str = "howdah.security.encryption";
pub const CERTIFICATE_AUTHORITY: &str = "howdah.security.ca";
pub const KERBEROS_PRINCIPAL: &str = "howdah.security.kerberos.principal";
pub const KERBEROS_KEYTAB: &str = "howdah.security.kerberos.keytab";
pub const KEYS_DIR: &str = "howdah.security.keys.dir";
pub const DEFAULT_TOKEN_FILE: &str = "howdah.security.token.default-file";

pub const NODE_IP: &str = "howdah.node.ip";
pub const NODE_HOST: &str = "howdah.node.host";
pub const NODE_RACK: &str = "howdah.node.rack";
pub const NODE_MACHINE: &str = "howdah.node.machine";

pub const NAMENODE_VOTERS: &str = "howdah.namenode.voters";
pub const NAMENODE_INDEX: &str = "howdah.namenode.index";
pub const NAMENODE_RPC_PORT: &str = "howdah.namenode.rpc.port";
pub const NAMENODE_DIR: &str = "dfs.namenode.name.dir";
pub const NAMENODE_DEAD_AFTER: &str = "howdah.namenode.dead-after";
pub const SUPERUSERS: &str = "dfs.permissions.superusers";

pub const DATANODE_DIR: &str = "dfs.datanode.data.dir";
pub const DATANODE_TRANSFER_PORT: &str = "howdah.datanode.transfer.port";
pub const DATANODE_IPC_PORT: &str = "howdah.datanode.ipc.port";
pub const DATANODE_CAPACITY: &str = "howdah.datanode.capacity";
pub const ADVERTISED_TRANSFER_PORT: &str = "howdah.datanode.advertised.transfer.port";
pub const ADVERTISED_IPC_PORT: &str = "howdah.datanode.advertised.ipc.port";
pub const ADVERTISED_HTTP_PORT: &str = "howdah.datanode.advertised.http.port";
pub const ADVERTISED_HTTPS_PORT: &str = "howdah.datanode.advertised.https.port";

/// Where `howdah up` has a WebHDFS endpoint that needs no redirect. Only people and scripts read it.
pub const WEBHDFS_GATEWAY: &str = "howdah.webhdfs.gateway";

pub const RESOURCEMANAGER_ADDRESS: &str = "yarn.resourcemanager.address";
pub const RESOURCEMANAGER_CONTROL_ADDRESS: &str = "howdah.resourcemanager.control.address";

pub const JOB_HISTORY_PORT: &str = "howdah.jobhistory.port";
pub const JOB_HISTORY_DIR: &str = "mapreduce.jobhistory.intermediate-done-dir";
pub const DEFAULT_JOB_HISTORY_DIR: &str = "/system/mapreduce/history";
/// Where Java clients put a job's files.
pub const JOB_STAGING_DIR: &str = "yarn.app.mapreduce.am.staging-dir";

pub const NODEMANAGER_PORT: &str = "howdah.nodemanager.port";
pub const SHUFFLE_PORT: &str = "mapreduce.shuffle.port";
pub const NODEMANAGER_LOCAL_DIRS: &str = "yarn.nodemanager.local-dirs";
pub const NODEMANAGER_LOG_DIRS: &str = "yarn.nodemanager.log-dirs";
pub const NODEMANAGER_MEMORY_MB: &str = "yarn.nodemanager.resource.memory-mb";
pub const SANDBOX_HIDDEN: &str = "howdah.nodemanager.sandbox.hidden";
pub const SANDBOX_READABLE: &str = "howdah.nodemanager.sandbox.readable";
pub const SANDBOX_WRITABLE: &str = "howdah.nodemanager.sandbox.writable";
pub const NODEMANAGER_VCORES: &str = "yarn.nodemanager.resource.cpu-vcores";
