//! Java exception classes. Clients compare these names exactly; a subclass does not match.

pub const IO: &str = "java.io.IOException";
pub const FILE_NOT_FOUND: &str = "java.io.FileNotFoundException";
pub const EOF: &str = "java.io.EOFException";
pub const ILLEGAL_ARGUMENT: &str = "java.lang.IllegalArgumentException";
pub const UNSUPPORTED_OPERATION: &str = "java.lang.UnsupportedOperationException";
pub const HADOOP_ILLEGAL_ARGUMENT: &str = "org.apache.hadoop.HadoopIllegalArgumentException";
pub const FILE_ALREADY_EXISTS: &str = "org.apache.hadoop.fs.FileAlreadyExistsException";
pub const INVALID_PATH: &str = "org.apache.hadoop.fs.InvalidPathException";
pub const PARENT_NOT_DIRECTORY: &str = "org.apache.hadoop.fs.ParentNotDirectoryException";
pub const PATH_IS_NOT_DIRECTORY: &str = "org.apache.hadoop.fs.PathIsNotDirectoryException";
pub const PATH_IS_NOT_EMPTY_DIRECTORY: &str =
    "org.apache.hadoop.fs.PathIsNotEmptyDirectoryException";
pub const ACCESS_CONTROL: &str = "org.apache.hadoop.security.AccessControlException";
pub const INVALID_TOKEN: &str = "org.apache.hadoop.security.token.SecretManager$InvalidToken";
/// The client tries the next NameNode.
pub const STANDBY: &str = "org.apache.hadoop.ipc.StandbyException";
/// The client repeats the read on the active NameNode.
pub const OBSERVER_RETRY_ON_ACTIVE: &str = "org.apache.hadoop.ipc.ObserverRetryOnActiveException";
/// The client backs off and repeats the call on the same server.
pub const RETRIABLE: &str = "org.apache.hadoop.ipc.RetriableException";
/// Final; a NameNode that is only starting sends [`RETRIABLE`] instead.
pub const SAFE_MODE: &str = "org.apache.hadoop.hdfs.server.namenode.SafeModeException";
/// The client repeats `addBlock` a few times.
pub const NOT_REPLICATED_YET: &str =
    "org.apache.hadoop.hdfs.server.namenode.NotReplicatedYetException";
/// The client repeats `create`.
pub const RETRY_START_FILE: &str = "org.apache.hadoop.hdfs.server.namenode.RetryStartFileException";
/// The caller no longer holds the file.
pub const LEASE_EXPIRED: &str = "org.apache.hadoop.hdfs.server.namenode.LeaseExpiredException";
/// A live writer holds the file.
pub const ALREADY_BEING_CREATED: &str =
    "org.apache.hadoop.hdfs.protocol.AlreadyBeingCreatedException";
/// The file is being taken from its last writer; the application may try again.
pub const RECOVERY_IN_PROGRESS: &str =
    "org.apache.hadoop.hdfs.protocol.RecoveryInProgressException";
pub const ACL: &str = "org.apache.hadoop.hdfs.protocol.AclException";
pub const NAMESPACE_QUOTA_EXCEEDED: &str =
    "org.apache.hadoop.hdfs.protocol.NSQuotaExceededException";
pub const SPACE_QUOTA_EXCEEDED: &str = "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException";
pub const PATH_COMPONENT_TOO_LONG: &str =
    "org.apache.hadoop.hdfs.protocol.FSLimitException$PathComponentTooLongException";
pub const MAX_DIRECTORY_ITEMS_EXCEEDED: &str =
    "org.apache.hadoop.hdfs.protocol.FSLimitException$MaxDirectoryItemsExceededException";
pub const UNRESOLVED_PATH: &str = "org.apache.hadoop.hdfs.protocol.UnresolvedPathException";
pub const SNAPSHOT_ACCESS_CONTROL: &str =
    "org.apache.hadoop.hdfs.protocol.SnapshotAccessControlException";
/// When every DataNode says this, a reader takes the block to be empty.
pub const REPLICA_NOT_FOUND: &str =
    "org.apache.hadoop.hdfs.server.datanode.ReplicaNotFoundException";
pub const SNAPSHOT: &str = "org.apache.hadoop.hdfs.protocol.SnapshotException";
pub const XATTR_NOT_FOUND: &str = "org.apache.hadoop.hdfs.protocol.XAttrNotFoundException";
pub const ROLLING_UPGRADE: &str = "org.apache.hadoop.hdfs.protocol.RollingUpgradeException";
pub const UNSUPPORTED_ACTION: &str =
    "org.apache.hadoop.hdfs.server.namenode.UnsupportedActionException";
pub const STORAGE_TYPE_QUOTA_EXCEEDED: &str =
    "org.apache.hadoop.hdfs.protocol.QuotaByStorageTypeExceededException";
/// A NameNode could not take the role that `haadmin` asked for.
pub const SERVICE_FAILED: &str = "org.apache.hadoop.ha.ServiceFailedException";
pub const HEALTH_CHECK_FAILED: &str = "org.apache.hadoop.ha.HealthCheckFailedException";
