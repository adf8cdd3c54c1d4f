//! The scheduler's settings, and the tree of queues that they declare.

use std::collections::{HashMap, HashSet};
use std::num::NonZero;
use std::ops::RangeInclusive;
use std::time::Duration;

use howdah_config::{Configuration, Error, Result};
use howdah_yarn_wire::{Acl, Resources};

const CLASS: &str = "yarn.resourcemanager.scheduler.class";
const PREFIX: &str = "yarn.scheduler.capacity";
const MASTER_SHARE: &str = "yarn.scheduler.capacity.maximum-am-resource-percent";
pub const MAX_MEMORY: &str = "yarn.scheduler.maximum-allocation-mb";
pub const MAX_VCORES: &str = "yarn.scheduler.maximum-allocation-vcores";
const HOST_DELAY: &str = "howdah.scheduler.locality-delay";
const RACK_DELAY: &str = "howdah.scheduler.rack-delay";
const PREEMPTION: &str = "yarn.resourcemanager.scheduler.monitor.enable";
const REVIEW_INTERVAL: &str =
    "yarn.resourcemanager.monitor.capacity.preemption.monitoring_interval";
const GRACE: &str = "yarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill";
/// To ignore these would put applications in other queues than their owners expect.
const UNSUPPORTED: [&str; 2] =
    ["yarn.scheduler.fair.allocation.file", "yarn.scheduler.capacity.queue-mappings"];

const CHILDREN: &str = "queues";
const CAPACITY: &str = "capacity";
const MAXIMUM: &str = "maximum-capacity";
const WEIGHT: &str = "weight";
const USER_FLOOR: &str = "minimum-user-limit-percent";
const USER_FACTOR: &str = "user-limit-factor";
const NO_PREEMPTION: &str = "disable_preemption";
const SUBMITTERS: &str = "acl_submit_applications";
const ADMINISTRATORS: &str = "acl_administer_queue";
const QUEUE_SETTINGS: [&str; 9] = [
    CHILDREN,
    CAPACITY,
    MAXIMUM,
    WEIGHT,
    USER_FLOOR,
    USER_FACTOR,
    NO_PREEMPTION,
    SUBMITTERS,
    ADMINISTRATORS,
];

pub const ROOT: &str = "root";
pub const DEFAULT_QUEUE: &str = "default";
/// Hadoop's default for the largest container.
pub const USUAL_LARGEST: Resources = Resources::new(8192, 4);
const MAX_QUEUES: usize = 5000;
const MAX_DEPTH: usize = 16;
const MAX_NAME_BYTES: usize = 128;
const PERCENT: RangeInclusive<f64> = 0.0..=100.0;
const FACTOR: RangeInclusive<f64> = 1e-6..=1e6;
/// Lets three queues of 33.34% pass for 100%.
const ROUNDING_PERCENT: f64 = 0.05;
const MILLISECOND: Duration = Duration::from_millis(1);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// Who gets the room that no guarantee covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The oldest application, in whatever queue.
    Fifo,
    /// Queues in proportion to their guarantees, and in a queue the oldest application.
    Capacity,
    /// Queues in proportion to their weights, and in a queue the application that holds least.
    Fair,
}

/// One queue's settings. Fractions are of the whole cluster.
#[derive(Clone, Debug)]
pub struct QueueSpec {
    pub path: String,
    /// An index into [`Policy::queues`].
    pub parent: Option<usize>,
    pub guarantee: f64,
    pub maximum: f64,
    pub weight: f64,
    /// Siblings share spare room in proportion to this.
    pub pull: f64,
    /// The least of the queue that a user is held to when others wait. At 1 users are not told apart.
    pub user_floor: f64,
    /// How many times the guarantee one user may hold.
    pub user_factor: Option<f64>,
    pub preemptable: bool,
}

/// Who may use a queue, by its own settings or those of a queue above it.
#[derive(Clone, Debug, Default)]
pub struct QueueAcls {
    pub submitters: Acl,
    pub administrators: Acl,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub(super) order: Order,
    /// The root first, and each parent before its children.
    pub(super) queues: Vec<QueueSpec>,
    /// The fraction of a queue that its masters may hold.
    pub(super) master_share: f64,
    /// Without it, the nodes that are known set the limit.
    pub(super) largest: Option<Resources>,
    pub(super) host_delay: Duration,
    pub(super) rack_delay: Duration,
    pub(super) review_interval: Duration,
    pub(super) preempts: bool,
    pub(super) grace: Duration,
}

impl Default for Policy {
    fn default() -> Self {
        Self::from_conf(&Configuration::new()).expect("the defaults are valid")
    }
}

impl Policy {
    pub fn from_conf(conf: &Configuration) -> Result<Self> {
        for key in UNSUPPORTED {
            if let Some(value) = conf.trimmed(key) {
                let reason = format!("it is unsupported; declare queues under {PREFIX}.{ROOT}");
                return Err(Error::invalid(key, value, reason));
            }
        }
        let order = order(conf)?;
        let memory_mb = conf.parse::<NonZero<u64>>(MAX_MEMORY)?;
        let vcores = conf.parse::<NonZero<u32>>(MAX_VCORES)?;
        let largest = Resources::new(
            memory_mb.map_or(USUAL_LARGEST.memory_mb, NonZero::get),
            vcores.map_or(USUAL_LARGEST.vcores, NonZero::get),
        );
        let host_delay = wait(conf, HOST_DELAY, 200 * MILLISECOND, Duration::ZERO)?;
        Ok(Self {
            order,
            queues: queues(conf, order)?,
            master_share: number(conf, MASTER_SHARE, 0.0..=1.0)?.unwrap_or(0.5),
            largest: (memory_mb.is_some() || vcores.is_some()).then_some(largest),
            host_delay,
            rack_delay: wait(conf, RACK_DELAY, host_delay, Duration::ZERO)?,
            review_interval: wait(conf, REVIEW_INTERVAL, 1000 * MILLISECOND, 10 * MILLISECOND)?,
            preempts: conf.bool_or(PREEMPTION, true)?,
            grace: wait(conf, GRACE, Duration::from_secs(15), Duration::ZERO)?,
        })
    }

    /// By path. As in Hadoop, a queue can add to its parent's lists, but take nobody off them.
    pub fn acls(&self, conf: &Configuration) -> HashMap<String, QueueAcls> {
        let mut all: Vec<QueueAcls> = Vec::new();
        for QueueSpec { path, parent, .. } in &self.queues {
            let own = |setting| conf.get(&key(path, setting)).map(|text| Acl::parse(&text));
            let above = parent.map(|parent| all[parent].clone()).unwrap_or_default();
            let unset = Acl { everyone: parent.is_none(), ..Acl::default() };
            all.push(QueueAcls {
                submitters: above.submitters.or(&own(SUBMITTERS).unwrap_or(unset)),
                administrators: above.administrators.or(&own(ADMINISTRATORS).unwrap_or_default()),
            });
        }
        self.queues.iter().map(|queue| queue.path.clone()).zip(all).collect()
    }
}

fn order(conf: &Configuration) -> Result<Order> {
    let Some(class) = conf.trimmed(CLASS) else { return Ok(Order::Capacity) };
    let name = class.strip_prefix("org.apache.hadoop.yarn.server.resourcemanager.scheduler.");
    match name.unwrap_or(&class).to_ascii_lowercase().as_str() {
        "fifo" | "fifo.fifoscheduler" => Ok(Order::Fifo),
        "capacity" | "capacity.capacityscheduler" => Ok(Order::Capacity),
        "fair" | "fair.fairscheduler" => Ok(Order::Fair),
        _ => Err(Error::invalid(CLASS, &class, "the schedulers are fifo, capacity and fair")),
    }
}

fn key(path: &str, setting: &str) -> String {
    format!("{PREFIX}.{path}.{setting}")
}

fn queues(conf: &Configuration, order: Order) -> Result<Vec<QueueSpec>> {
    let whole = QueueSpec {
        path: ROOT.into(),
        parent: None,
        guarantee: 1.0,
        maximum: 1.0,
        weight: 1.0,
        pull: 1.0,
        user_floor: 1.0,
        user_factor: None,
        preemptable: true,
    };
    for setting in [CAPACITY, MAXIMUM] {
        number_or_unlimited(conf, &key(ROOT, setting), 100.0..=100.0)?;
    }
    let whole = with_inherited(conf, PREFIX, whole)?;
    let mut queues = vec![with_inherited(conf, &format!("{PREFIX}.{ROOT}"), whole)?];
    let mut next = 0;
    while let Some(parent) = queues.get(next) {
        let names = child_names(conf, &parent.path, MAX_QUEUES - queues.len())?;
        let children = children(conf, order, next, parent, &names)?;
        queues.extend(children);
        next += 1;
    }
    check_for_strays(conf, &queues)?;
    Ok(queues)
}

fn child_names(conf: &Configuration, parent: &str, most: usize) -> Result<Vec<String>> {
    let key = key(parent, CHILDREN);
    let names = conf.list(&key);
    let refuse = |reason: String| Err(Error::invalid(&key, names.join(","), reason));
    if names.is_empty() {
        return Ok(if parent == ROOT { vec![DEFAULT_QUEUE.into()] } else { names });
    }
    if names.len() > most || parent.split('.').count() > MAX_DEPTH {
        return refuse(format!("the limits are {MAX_QUEUES} queues and {MAX_DEPTH} levels"));
    }
    let mut seen = HashSet::new();
    for name in &names {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        if name.len() > MAX_NAME_BYTES || name == ROOT || !name.chars().all(is_plain) {
            return refuse(format!(
                "{name:?} is not a queue's name: use up to {MAX_NAME_BYTES} letters, digits, \
                 `_` and `-`, other than {ROOT:?}"
            ));
        }
        if !seen.insert(name) {
            return refuse(format!("{name:?} appears twice"));
        }
    }
    Ok(names)
}

fn children(
    conf: &Configuration,
    order: Order,
    index: usize,
    parent: &QueueSpec,
    names: &[String],
) -> Result<Vec<QueueSpec>> {
    let mut declared = Vec::new();
    let (mut promised, mut sharing_weight) = (0.0, 0.0);
    for name in names {
        let path = format!("{}.{name}", parent.path);
        let percent = number(conf, &key(&path, CAPACITY), PERCENT)?;
        let weight = number(conf, &key(&path, WEIGHT), FACTOR)?.unwrap_or(1.0);
        match percent {
            Some(percent) => promised += percent,
            None => sharing_weight += weight,
        }
        if promised > 100.0 + ROUNDING_PERCENT {
            let reason = format!("with it the children of {} add up to {promised}%", parent.path);
            let key = key(&path, CAPACITY);
            return Err(Error::invalid(&key, percent.unwrap_or_default(), reason));
        }
        declared.push((path, percent, weight));
    }
    let left = f64::max(100.0 - promised, 0.0);
    let child = |(path, percent, weight): (String, Option<f64>, f64)| {
        let guarantee = parent.guarantee * percent.unwrap_or(left * weight / sharing_weight)
            / f64::max(promised, 100.0);
        let maximum_key = key(&path, MAXIMUM);
        let most = number_or_unlimited(conf, &maximum_key, 0.001..=100.0)?;
        let most = most.flatten().unwrap_or(100.0);
        let maximum = parent.maximum * most / 100.0;
        if percent.is_some() && guarantee > maximum * (1.0 + 1e-9) {
            let reason = format!("it is less than {} guarantees", key(&path, CAPACITY));
            return Err(Error::invalid(&maximum_key, most, reason));
        }
        // A queue with no guarantee still has its turn once the others have had theirs.
        let unweighted = if percent.is_some() { guarantee } else { guarantee / weight };
        let pull = if order == Order::Fair { weight } else { unweighted.max(1e-9) * weight };
        let (prefix, guarantee) = (format!("{PREFIX}.{path}"), guarantee.min(maximum));
        let own =
            QueueSpec { path, parent: Some(index), guarantee, maximum, weight, pull, ..*parent };
        with_inherited(conf, &prefix, own)
    };
    declared.into_iter().map(child).collect()
}

/// Applies the settings that hold for a queue and all below it.
fn with_inherited(conf: &Configuration, prefix: &str, spec: QueueSpec) -> Result<QueueSpec> {
    let floor = number(conf, &format!("{prefix}.{USER_FLOOR}"), PERCENT)?;
    let factor = number_or_unlimited(conf, &format!("{prefix}.{USER_FACTOR}"), FACTOR)?;
    Ok(QueueSpec {
        user_floor: floor.map_or(spec.user_floor, |percent| percent / 100.0),
        user_factor: factor.unwrap_or(spec.user_factor),
        preemptable: !conf.bool_or(&format!("{prefix}.{NO_PREEMPTION}"), !spec.preemptable)?,
        ..spec
    })
}

/// A misspelt queue or setting would otherwise silently lose a guarantee or a limit.
fn check_for_strays(conf: &Configuration, queues: &[QueueSpec]) -> Result<()> {
    let paths: HashSet<_> = queues.iter().map(|queue| queue.path.as_str()).collect();
    let under_root = format!("{PREFIX}.{ROOT}.");
    for (key, value) in conf.iter().filter(|(key, _)| key.starts_with(&under_root)) {
        let (path, setting) = key[PREFIX.len() + 1..].rsplit_once('.').unwrap_or_default();
        let reason = if !paths.contains(path) {
            format!("no queue has the path {path}; list it in its parent's `{CHILDREN}`")
        } else if !QUEUE_SETTINGS.contains(&setting) {
            format!("it is unsupported; a queue's settings are {}", QUEUE_SETTINGS.join(", "))
        } else {
            continue;
        };
        return Err(Error::invalid(key, value, reason));
    }
    Ok(())
}

fn number(conf: &Configuration, key: &str, range: RangeInclusive<f64>) -> Result<Option<f64>> {
    let Some(text) = conf.trimmed(key) else { return Ok(None) };
    let number = text.parse().ok().filter(|number| range.contains(number));
    let reason = || format!("it must be a number from {} to {}", range.start(), range.end());
    number.map(Some).ok_or_else(|| Error::invalid(key, &text, reason()))
}

/// None if unset, and `Some(None)` for -1, which is how Hadoop spells "no limit".
fn number_or_unlimited(
    conf: &Configuration,
    key: &str,
    range: RangeInclusive<f64>,
) -> Result<Option<Option<f64>>> {
    match number(conf, key, -1.0..=-1.0) {
        Ok(unlimited) => Ok(unlimited.map(|_| None)),
        Err(_) => number(conf, key, range).map(Some),
    }
}

fn wait(conf: &Configuration, key: &str, default: Duration, least: Duration) -> Result<Duration> {
    let wait = conf.duration_or(key, default, MILLISECOND)?;
    if (least..=LONGEST_WAIT).contains(&wait) {
        return Ok(wait);
    }
    Err(Error::invalid(key, format!("{wait:?}"), format!("it must be from {least:?} to a day")))
}
