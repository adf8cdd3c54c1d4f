//! The bean of Hadoop's NodeManager.

use howdah_jmx::{Bean, Jmx};
use howdah_yarn_wire::Resources;
use serde_json::json;

use crate::metrics::METRICS;

pub fn publish(jmx: &Jmx, capacity: Resources) {
    jmx.publish(move || {
        let ended = |outcome| METRICS.containers_ended.with_label_values(&[outcome]).get();
        let running = METRICS.containers.get().cast_unsigned();
        let (completed, failed) = (ended("succeeded"), ended("failed"));
        let killed = ended("stopped") + ended("over_memory") + ended("over_scratch");
        let allocated = METRICS.allocated();
        let available = capacity - allocated;
        let counts = json!({
            "tag.Context": "yarn",
            "ContainersLaunched": running + completed + failed + killed,
            "ContainersRunning": running,
            "ContainersCompleted": completed,
            "ContainersFailed": failed,
            "ContainersKilled": killed,
            "AllocatedContainers": running,
            "AllocatedGB": allocated.memory_mb.div_ceil(1024),
            "AllocatedVCores": allocated.vcores,
            "AvailableGB": available.memory_mb / 1024,
            "AvailableVCores": available.vcores,
        });
        Ok(vec![Bean::new("NodeManager", "NodeManagerMetrics", counts)])
    });
}
