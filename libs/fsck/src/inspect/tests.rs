use howdah_control::admin::{DataNodeStatus, Duty};

use super::*;

/// Node `21` is on rack 2.
fn node(number: u32) -> DatanodeInfoProto {
    let mut node =
        DatanodeInfoProto { location: Some(format!("/r{}", number / 10)), ..Default::default() };
    (node.id.ip_addr, node.id.xfer_port, node.id.datanode_uuid) =
        ("h".into(), number, number.to_string());
    node
}

fn block(id: u64, nodes: &[u32], corrupt: bool) -> LocatedBlockProto {
    let locs = nodes.iter().copied().map(node).collect();
    let mut block = LocatedBlockProto { locs, corrupt, ..Default::default() };
    (block.b.pool_id, block.b.block_id, block.b.num_bytes) = ("BP".into(), id, Some(10));
    block
}

/// Inspects one file of replication 2 on a cluster of two racks, where node 22 is absent, 23 is being
/// decommissioned and 24 is in maintenance.
fn inspect(flags: &[&str], located: LocatedBlocksProto) -> (String, Totals) {
    let mut options = Options::default();
    assert!(flags.iter().all(|flag| options.enable(flag)));
    let mut file =
        HdfsFileStatusProto { length: 10 * located.blocks.len() as u64, ..Default::default() };
    (file.block_replication, file.locations) = (Some(2), Some(located));
    file.set_file_type(FileType::IsFile);
    let status = |number: u32, live, duty: Duty, may_stop| DataNodeStatus {
        uuid: number.to_string(),
        live,
        duty: duty.into(),
        may_stop,
        ..Default::default()
    };
    let standings = Standings::new(&[
        status(22, false, Duty::InService, false),
        status(23, true, Duty::Decommission, false),
        status(24, true, Duty::Maintenance, true),
    ]);
    let mut inspector = Inspector::new(options, 3, &[11, 12, 21].map(node), standings);
    let mut text = String::new();
    inspector.entry("/f", &file, &mut text).unwrap();
    (text, inspector.totals)
}

fn closed(blocks: Vec<LocatedBlockProto>) -> LocatedBlocksProto {
    LocatedBlocksProto { blocks, is_last_block_complete: true, ..Default::default() }
}

#[test]
fn a_sound_file_shows_only_when_asked_for() {
    let file = closed(vec![block(1, &[11, 21], false)]);
    assert_eq!(inspect(&[], file.clone()).0, "");
    assert_eq!(
        inspect(&["files", "blocks", "racks"], file).0,
        "/f 10 bytes, replicated: replication=2, 1 block(s):  OK\n\
         0. BP:blk_1_0 len=10 Live_repl=2  [/r1/h:11, /r2/h:21]\n\n"
    );
}

#[test]
fn each_kind_of_trouble_is_told_and_counted() {
    let nodes: [&[u32]; 5] = [&[], &[11], &[11, 12], &[11, 12, 21], &[21]];
    let file = closed((0..5).map(|id| block(id, nodes[id as usize], id == 1)).collect());
    let (text, totals) = inspect(&[], file.clone());
    for line in [
        "/f: MISSING 1 blocks of total size 10 B.",
        "/f: CORRUPT blockpool BP block blk_1\n",
        "/f:  Replica placement policy is violated for BP:blk_2_0.",
        "/f:  Under replicated BP:blk_4_0. Target Replicas is 2 but found 1 live",
    ] {
        assert!(text.contains(line), "{text}");
    }
    let Totals { readable, over_replicated, under_replicated, misplaced, corrupt_files, .. } =
        totals;
    assert_eq!(
        [readable, over_replicated, under_replicated, misplaced, corrupt_files],
        [3, 1, 1, 2, 1]
    );
    assert_eq!(totals.lost_blocks(), 2);
    assert_eq!(inspect(&["list-corruptfileblocks"], file).0, "blk_0\t2\t/f\nblk_1\t2\t/f\n");
}

#[test]
fn a_block_that_is_being_written_is_never_lost() {
    let last_block = Some(block(2, &[], false));
    let blocks = vec![block(1, &[11, 21], false), block(2, &[], false)];
    let file =
        LocatedBlocksProto { blocks, last_block, under_construction: true, ..Default::default() };
    let (_, skipped) = inspect(&[], file.clone());
    assert_eq!((skipped.files, skipped.open_files, skipped.open_blocks.count), (0, 1, 2));
    let (text, checked) = inspect(&["openforwrite"], file);
    assert!(text.contains("2 block(s), OPENFORWRITE"), "{text}");
    assert_eq!((checked.files, checked.lost_blocks()), (1, 0));
}

#[test]
fn a_block_is_at_risk_unless_two_racks_can_be_counted_on() {
    let nodes: [&[u32]; 5] = [&[11, 23], &[11, 22], &[11, 24], &[11, 12, 22], &[22]];
    let file = closed((0..5).map(|id| block(id, nodes[id as usize], false)).collect());
    let (text, totals) = inspect(&[], file);
    let risks: Vec<_> =
        text.lines().filter_map(|line| line.strip_prefix("/f:  At risk ")).collect();
    assert_eq!(
        risks,
        [
            "BP:blk_1_0. One replica can be counted on.",
            "BP:blk_2_0. One replica can be counted on.",
            "BP:blk_3_0. Each replica that can be counted on is in /r1.",
            "BP:blk_4_0. No replica is on a DataNode that can be counted on.",
        ]
    );
    assert!(text.contains("1 live replica(s), 0 decommissioned replica(s), 1 decommissioning"));
    let summary = totals.to_string();
    assert!(summary.ends_with(" DecommissioningReplicas:\t1\n InMaintenanceReplicas:\t1\n"));
    assert_eq!((totals.at_risk, totals.replicas.absent, totals.lost_blocks()), (4, 3, 0));
}

#[test]
fn a_weak_pipeline_is_counted_even_if_open_files_are_not_checked() {
    let open = |nodes: &[u32]| LocatedBlocksProto {
        last_block: Some(block(1, nodes, false)),
        under_construction: true,
        ..Default::default()
    };
    assert_eq!(inspect(&[], open(&[11, 21])).1.warnings().count(), 0);
    assert_eq!(inspect(&[], open(&[11, 12])).1.weak_pipelines, 1);
    assert!(inspect(&["openforwrite"], open(&[11])).0.contains("At risk BP:blk_1_0"));
}
