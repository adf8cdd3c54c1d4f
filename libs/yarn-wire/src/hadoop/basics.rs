//! Ids, sizes, nodes and completions.

use super::{
    ApplicationAttemptIdProto, ApplicationIdProto, ContainerIdProto, ContainerStateProto,
    ContainerStatusProto, ExecutionTypeProto, NodeIdProto, NodeReportProto, NodeStateProto,
    PriorityProto, ResourceProto, ResourceRequestProto, ResourceTypeInfoProto, ResourceTypesProto,
};
use crate::{ApplicationId, AttemptId, Completion, ContainerId, Invalid, Node, NodeId, Resources};

/// Stands for a host or rack in the request that gives the total.
pub const ANY_PLACE: &str = "*";
pub(super) const MEMORY: &str = "memory-mb";
pub(super) const CORES: &str = "vcores";

/// Java has no unsigned numbers, so a count stops at the largest that it can show.
pub fn signed(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

/// The kinds of resource that are scheduled.
pub fn resource_types() -> Vec<ResourceTypeInfoProto> {
    let kind = |(name, units): (&str, &str)| ResourceTypeInfoProto {
        name: name.into(),
        units: Some(units.into()),
        r#type: Some(ResourceTypesProto::Countable.into()),
    };
    [(MEMORY, "Mi"), (CORES, "")].map(kind).into()
}

impl From<ApplicationId> for ApplicationIdProto {
    fn from(id: ApplicationId) -> Self {
        Self {
            id: Some(id.sequence.cast_signed()),
            cluster_timestamp: Some(id.cluster_timestamp.cast_signed()),
        }
    }
}

impl TryFrom<Option<ApplicationIdProto>> for ApplicationId {
    type Error = Invalid;

    fn try_from(id: Option<ApplicationIdProto>) -> Result<Self, Invalid> {
        let convert = |id: ApplicationIdProto| {
            Some(Self {
                cluster_timestamp: id.cluster_timestamp?.try_into().ok()?,
                sequence: id.id?.try_into().ok()?,
            })
        };
        id.and_then(convert)
            .ok_or_else(|| Invalid::new("the application id is missing or negative"))
    }
}

impl From<AttemptId> for ApplicationAttemptIdProto {
    fn from(id: AttemptId) -> Self {
        Self {
            application_id: Some(id.application.into()),
            attempt_id: Some(id.number.cast_signed()),
        }
    }
}

impl TryFrom<Option<ApplicationAttemptIdProto>> for AttemptId {
    type Error = Invalid;

    fn try_from(id: Option<ApplicationAttemptIdProto>) -> Result<Self, Invalid> {
        let id = id.unwrap_or_default();
        let application = ApplicationId::try_from(id.application_id)?;
        let number = id.attempt_id.and_then(|number| number.try_into().ok());
        number
            .map(|number| application.attempt(number))
            .ok_or_else(|| Invalid::new("the attempt's number is missing or negative"))
    }
}

impl From<ContainerId> for ContainerIdProto {
    fn from(id: ContainerId) -> Self {
        Self { app_attempt_id: Some(id.attempt.into()), id: Some(id.sequence.cast_signed()) }
    }
}

impl TryFrom<Option<ContainerIdProto>> for ContainerId {
    type Error = Invalid;

    fn try_from(id: Option<ContainerIdProto>) -> Result<Self, Invalid> {
        let id = id.unwrap_or_default();
        let attempt = AttemptId::try_from(id.app_attempt_id)?;
        let sequence = id.id.and_then(|sequence| sequence.try_into().ok());
        sequence
            .map(|sequence| attempt.container(sequence))
            .ok_or_else(|| Invalid::new("the container's number is missing or negative"))
    }
}

impl From<NodeId> for NodeIdProto {
    fn from(id: NodeId) -> Self {
        Self { host: Some(id.host), port: Some(signed(id.port)) }
    }
}

impl From<i32> for PriorityProto {
    fn from(priority: i32) -> Self {
        Self { priority: Some(priority) }
    }
}

impl From<Resources> for ResourceProto {
    fn from(resources: Resources) -> Self {
        Self {
            memory: Some(resources.memory_mb.try_into().unwrap_or(i64::MAX)),
            virtual_cores: Some(signed(resources.vcores)),
            resource_value_map: Vec::new(),
        }
    }
}

impl TryFrom<ResourceProto> for Resources {
    type Error = Invalid;

    fn try_from(resources: ResourceProto) -> Result<Self, Invalid> {
        let mut wanted = resources.resource_value_map.iter().filter(|kind| kind.value() != 0);
        if let Some(other) = wanted.find(|kind| kind.key != MEMORY && kind.key != CORES) {
            return Err(Invalid::new(format!(
                "the resource {:?} is unsupported; only memory and cores are scheduled",
                other.key
            )));
        }
        match (resources.memory().try_into(), resources.virtual_cores().try_into()) {
            (Ok(memory_mb), Ok(vcores)) => Ok(Self::new(memory_mb, vcores)),
            _ => Err(Invalid::new("an amount of memory or cores is negative")),
        }
    }
}

impl ResourceRequestProto {
    /// The size of each container, unless the request needs something unsupported.
    pub fn size(&self) -> Result<Resources, Invalid> {
        refuse_labels(self.node_label_expression())?;
        let execution = self.execution_type_request.unwrap_or_default();
        if execution.enforce_execution_type()
            && execution.execution_type() == ExecutionTypeProto::Opportunistic
        {
            return Err(Invalid::new("opportunistic containers are unsupported"));
        }
        self.capability.clone().unwrap_or_default().try_into()
    }
}

pub(super) fn refuse_labels(expression: &str) -> Result<(), Invalid> {
    match expression.trim() {
        "" => Ok(()),
        label => Err(Invalid::new(format!("node labels are unsupported, {label:?} included"))),
    }
}

impl From<Completion> for ContainerStatusProto {
    fn from(completion: Completion) -> Self {
        Self {
            container_id: Some(completion.container.into()),
            state: Some(ContainerStateProto::CComplete.into()),
            diagnostics: Some(completion.diagnostics),
            exit_status: Some(completion.exit_status),
            capability: None,
        }
    }
}

impl Node {
    /// The form in which Hadoop's messages give a node's web server.
    pub fn http_address(&self) -> String {
        format!("{}:{}", self.id.host, self.http_port)
    }
}

impl NodeReportProto {
    /// A report on a node, as if it were idle.
    pub fn new(node: &Node, state: NodeStateProto) -> Self {
        Self {
            node_id: Some(node.id.clone().into()),
            http_address: Some(node.http_address()),
            rack_name: Some(node.rack.clone()),
            used: Some(Resources::default().into()),
            capability: Some(node.capacity.into()),
            node_state: Some(state.into()),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::ResourceInformationProto;
    use super::*;

    #[test]
    fn a_container_keeps_its_epoch() {
        let id: ContainerId = "container_e07_1700000000000_0012_02_000034".parse().unwrap();
        let message = ContainerIdProto::from(id);
        assert_eq!(message.id, Some((7 << 40) + 34));
        assert_eq!(Some(message).try_into(), Ok(id));
        assert!(ContainerId::try_from(Some(ContainerIdProto { id: Some(-1), ..message })).is_err());
        assert!(ContainerId::try_from(None).is_err());
    }

    #[test]
    fn only_memory_and_cores_can_be_asked_for() {
        let with = |key: &str, value| {
            let kind = ResourceInformationProto { key: key.into(), value: Some(value) };
            let size = Resources::new(512, 1).into();
            Resources::try_from(ResourceProto { resource_value_map: vec![kind], ..size })
        };
        assert_eq!(with("memory-mb", 512), Ok(Resources::new(512, 1)));
        assert_eq!(with("yarn.io/gpu", 0), Ok(Resources::new(512, 1)));
        assert!(with("yarn.io/gpu", 1).unwrap_err().to_string().contains("unsupported"));
    }
}
