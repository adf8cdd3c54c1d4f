//! Hadoop's three YARN protocols, and their translation to and from Howdah's model.
//!
//! | Module | Job |
//! |---|---|
//! | `basics` | Ids, sizes, nodes and completions |
//! | `launch` | Launch contexts and submissions |
//! | `report` | Reports on applications |
//! | [`tokens`] | The tokens that a ResourceManager signs |

mod basics;
mod launch;
mod report;
pub mod tokens;

mod generated {
    pub mod common {
        tonic::include_proto!("hadoop.common");
    }
    pub mod yarn {
        tonic::include_proto!("hadoop.yarn");
    }
}

pub use howdah_security::Token as TokenProto;

pub use self::basics::{ANY_PLACE, resource_types, signed};
pub use self::generated::common::*;
pub use self::generated::yarn::*;
pub use self::launch::SHUFFLE_SERVICE;

pub const CLIENT_PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
pub const MASTER_PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB";
pub const CONTAINER_PROTOCOL: &str = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB";

/// The Java classes of the errors that the protocols return.
pub mod exception {
    pub const YARN: &str = "org.apache.hadoop.yarn.exceptions.YarnException";
    pub const IO: &str = "java.io.IOException";
    pub const FORBIDDEN: &str = "org.apache.hadoop.security.AccessControlException";
    pub const NOT_FOUND: &str = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException";
    /// A master that gets this shuts down.
    pub const ATTEMPT_NOT_FOUND: &str =
        "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException";
    pub const CONTAINER_NOT_FOUND: &str =
        "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException";
    /// A master that gets this registers again, and repeats all that it still wants.
    pub const NOT_REGISTERED: &str =
        "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException";
    pub const INVALID_MASTER_REQUEST: &str =
        "org.apache.hadoop.yarn.exceptions.InvalidApplicationMasterRequestException";
    pub const INVALID_RESOURCES: &str =
        "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException";
}
