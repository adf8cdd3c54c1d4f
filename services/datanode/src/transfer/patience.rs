//! How long each node of a pipeline waits for a next node that is alive. No I/O.
//!
//! Each must give up before the one in front of it does, or that one names the wrong node.

use std::time::Duration;

use howdah_hdfs_wire::proto::OpWriteBlockProto;

use crate::settings::Settings;

/// What Java's client adds to its socket time-out for each node of a pipeline.
const EXTENSION_PER_NODE: Duration = Duration::from_secs(5);
/// Time for a refusal to travel one link.
const MARGIN: Duration = Duration::from_secs(1);
/// Above any replication factor. It keeps the sums small whatever a request says.
const MAX_NODES: u32 = 1024;

/// Where this node stands in a pipeline.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub nodes_before: u32,
    pub nodes_after: u32,
    /// Otherwise the first node is fed by a DataNode that is sending a copy.
    pub from_client: bool,
}

impl Position {
    /// Not every client counts the first node in the pipeline's size.
    pub fn of(request: &OpWriteBlockProto) -> Self {
        let nodes_after = request.targets.len().min(MAX_NODES as usize) as u32;
        let nodes_before = request.pipeline_size.min(MAX_NODES).saturating_sub(nodes_after + 1);
        Self { nodes_before, nodes_after, from_client: !request.header.client_name.is_empty() }
    }

    pub fn pipeline_size(self) -> u32 {
        self.nodes_before + 1 + self.nodes_after
    }

    /// No heartbeat can precede the answer to a set-up, so it must fit in the client's time-out.
    pub fn for_setup(self, settings: &Settings) -> Duration {
        if !self.from_client {
            return self.for_acks(settings);
        }
        let of_client = settings.peer_timeout + EXTENSION_PER_NODE * self.pipeline_size();
        of_client - MARGIN * (self.nodes_before + 1)
    }

    pub fn for_acks(self, settings: &Settings) -> Duration {
        settings.stall_timeout + EXTENSION_PER_NODE * self.nodes_after.saturating_sub(1)
    }

    /// For how long whoever feeds this node should wait for it.
    pub fn of_sender(self, settings: &Settings) -> Duration {
        Self { nodes_after: self.nodes_after + 1, ..self }.for_acks(settings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::tests::with;

    #[test]
    fn each_node_gives_up_before_the_one_in_front_and_before_java() {
        let settings = with(&[]).unwrap();
        for size in 2..=20 {
            let at = |place| Position {
                nodes_before: place,
                nodes_after: size - 1 - place,
                from_client: true,
            };
            let java = Duration::from_secs(4 + 5 * u64::from(size));
            assert!(at(0).for_setup(&settings) < java);
            assert!(at(0).for_acks(&settings) < at(0).of_sender(&settings));
            for place in 1..size - 1 {
                assert!(at(place).for_setup(&settings) < at(place - 1).for_setup(&settings));
                assert!(at(place).for_acks(&settings) < at(place - 1).for_acks(&settings));
            }
            assert_eq!(at(size - 2).for_acks(&settings), Duration::from_secs(60));
        }
    }

    #[test]
    fn a_size_that_leaves_out_the_first_node_is_corrected() {
        for pipeline_size in [0, 2, 3] {
            let request = OpWriteBlockProto {
                pipeline_size,
                targets: vec![Default::default(); 2],
                ..Default::default()
            };
            let position = Position::of(&request);
            assert_eq!((position.nodes_before, position.pipeline_size()), (0, 3));
        }
    }
}
