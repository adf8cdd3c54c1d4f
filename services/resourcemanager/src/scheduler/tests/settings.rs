use super::*;
use crate::scheduler::Unschedulable;

#[test]
fn guarantees_and_maximums_multiply_down_the_tree_and_weights_share_what_is_left() {
    let scheduler = scheduler(
        "root.queues=etl,a,b root.etl.capacity=60 root.etl.maximum-capacity=80 root.a.weight=3 \
         root.etl.queues=x,y root.etl.x.capacity=25 root.etl.x.maximum-capacity=50 \
         root.b.maximum-capacity=-1",
    );
    let shown = |queue: howdah_yarn_wire::QueueStatus| {
        format!("{} {:.2} {:.2} {}", queue.path, queue.guarantee, queue.maximum, queue.leaf)
    };
    let expected = [
        "root 1.00 1.00 false",
        "root.etl 0.60 0.80 false",
        "root.a 0.30 1.00 true",
        "root.b 0.10 1.00 true",
        "root.etl.x 0.15 0.40 true",
        "root.etl.y 0.45 0.80 true",
    ];
    assert_eq!(scheduler.queues().into_iter().map(shown).collect::<Vec<_>>(), expected);
}

#[test]
fn a_policy_goes_by_its_name_or_by_hadoops_class() {
    assert_eq!(scheduler("").name(), "capacity");
    assert_eq!(scheduler("class=FIFO").name(), "fifo");
    let class = "class=org.apache.hadoop.yarn.server.resourcemanager.scheduler.fair.FairScheduler";
    assert_eq!(scheduler(class).name(), "fair");
}

#[test]
fn a_bad_setting_is_refused_by_its_key() {
    for (settings, key, reason) in [
        ("class=lottery", "scheduler.class", "fifo, capacity and fair"),
        ("root.queues=a,a", "root.queues", "appears twice"),
        ("root.queues=a.b", "root.queues", "not a queue's name"),
        ("root.queues=a,b root.a.capacity=70 root.b.capacity=40", "b.capacity", "add up to 110%"),
        ("root.default.capacity=NaN", "default.capacity", "from 0 to 100"),
        ("root.default.capacity=[memory=1024]", "default.capacity", "from 0 to 100"),
        ("root.default.capacity=50 root.default.maximum-capacity=40", "maximum-capacity", "less"),
        ("root.default.maximum-capacity=0", "default.maximum-capacity", "must be a number"),
        ("root.default.weight=0", "default.weight", "must be a number"),
        ("root.default.user-limit-factor=-2", "user-limit-factor", "must be a number"),
        ("root.default.disable_preemption=maybe", "disable_preemption", "`true` or `false`"),
        ("root.capacity=50", "root.capacity", "from 100 to 100"),
        ("root.etl.capacity=50", "root.etl.capacity", "no queue has the path root.etl"),
        ("root.default.acl_application_max_priority=a", "max_priority", "unsupported"),
        ("yarn.scheduler.fair.allocation.file=f.xml", "allocation.file", "unsupported"),
        ("yarn.scheduler.maximum-allocation-mb=0", "maximum-allocation-mb", "zero"),
        ("howdah.scheduler.locality-delay=2d", "locality-delay", "a day"),
    ] {
        let error = Policy::from_conf(&conf(settings)).unwrap_err().to_string();
        assert!(error.contains(&format!("{key}: ")) && error.contains(reason), "{error}");
    }
}

#[test]
fn a_tree_may_not_be_endless() {
    let chain = |depth| (0..depth).map(|level| format!("root{}.queues=q ", ".q".repeat(level)));
    assert!(Policy::from_conf(&conf(&chain(16).collect::<String>())).is_ok());
    let error = Policy::from_conf(&conf(&chain(17).collect::<String>())).unwrap_err();
    assert!(error.to_string().contains("16 levels"), "{error}");
}

#[test]
fn a_queue_goes_by_its_path_or_by_a_name_of_its_own() {
    let mut scheduler = scheduler("root.queues=a,b,default root.a.queues=x,y root.b.queues=x,ay");
    let admit = |queue| scheduler.admit(&submission(1, queue, MASTER), "ann");
    for (name, path) in [("y", "root.a.y"), ("b.x", "root.b.x"), ("root.a.x", "root.a.x")] {
        assert_eq!(admit(name).unwrap(), path);
    }
    assert_eq!(admit("").unwrap(), "root.default");
    assert_eq!(
        admit("x").unwrap_err().to_string(),
        "several queues are named \"x\"; choose from root.a.x, root.b.x"
    );
    for name in ["a", "root", "root.a", "z", ".x", "oot.a.x"] {
        assert!(matches!(admit(name), Err(Unschedulable::UnknownQueue { .. })), "{name}");
    }
    let orphan = submission(1, "root.gone", MASTER);
    assert_eq!(scheduler.adopt_attempt(orphan.id.attempt(1), "ann", &orphan), "root.default");
}
