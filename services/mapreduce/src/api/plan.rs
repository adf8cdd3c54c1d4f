//! A job's code, with its types checked and then erased.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::data::{Data, Form, Key};
use super::output::{Output, Partition, Routing, Shape, Target};
use super::record::{Feed, Values};
use super::{Mapper, Reducer, Task, Tuple};
use crate::engine::{self, Combiner, Groups, Sink};
use crate::io::WritableType;
use crate::keys::{self, Keys, Partitioner, bucket, writable_hash};

type MapFunction = for<'a> fn(&'a Task<'a>, &mut dyn Feed, Target<'a>) -> Result<()>;
type ReduceFunction = for<'a> fn(&'a Task<'a>, &mut Groups<'_>, Target<'a>) -> Result<()>;

/// What a job computes, under a name by which its workers find it. Start with [`Plan::map`].
#[derive(Clone)]
pub struct Plan {
    pub(super) name: String,
    mappers: Vec<(TypeId, MapFunction)>,
    mapped: Shape,
    combining: Combining,
    partitioning: Partitioning,
    /// Measures the part of a key that its group has in common.
    grouping: Option<fn(&[u8]) -> usize>,
    /// Without one, the job is map-only.
    reducer: Option<(Shape, ReduceFunction)>,
}

#[derive(Clone, Copy)]
enum Combining {
    Nothing,
    Sum,
    With(ReduceFunction),
}

#[derive(Clone)]
enum Partitioning {
    HashOfBytes,
    HashOfNumber,
    Custom(Arc<Partition>),
    TotalOrder,
}

/// A plan whose mappers emit `K` and `V`, and that has yet to say what becomes of them.
#[must_use]
pub struct Mapped<K, V>(Plan, PhantomData<fn(K, V)>);

impl Plan {
    /// The name is also the job's, unless `mapreduce.job.name` is set.
    pub fn map<M: Mapper>(name: &str) -> Mapped<M::Key, M::Value> {
        let is_number = M::Key::IS_JAVA_NUMBER;
        let plan = Self {
            name: name.to_owned(),
            mappers: Vec::new(),
            mapped: Shape::of::<M::Key, M::Value>(),
            combining: Combining::Nothing,
            partitioning: if is_number {
                Partitioning::HashOfNumber
            } else {
                Partitioning::HashOfBytes
            },
            grouping: None,
            reducer: None,
        };
        Mapped(plan, PhantomData).also_map::<M>()
    }
}

impl<K: Key, V: Data> Mapped<K, V> {
    /// Another mapper, for the inputs that [`Job::input_to`](super::Job::input_to) gives it.
    pub fn also_map<M: Mapper<Key = K, Value = V>>(mut self) -> Self {
        self.0.mappers.push((TypeId::of::<M>(), run_mapper::<M>));
        self
    }

    pub fn combine<C: Reducer<Key = K, Value = V, OutKey = K, OutValue = V>>(mut self) -> Self {
        self.0.combining = Combining::With(run_reducer::<C>);
        self
    }

    /// `choose` gets a key and the number of reducers, and returns a smaller number. It must give
    /// the same answer in every process.
    pub fn partition_by(mut self, choose: fn(&K, u32) -> u32) -> Self {
        let choose = move |key: &[u8], partitions| Ok(choose(&K::decode(key)?, partitions));
        self.0.partitioning = Partitioning::Custom(Arc::new(choose));
        self
    }

    /// Makes the part files, one after another, sorted as a whole. To balance them, the client
    /// first runs the mappers on a sample of the input.
    pub fn total_order(mut self) -> Self {
        self.0.partitioning = Partitioning::TotalOrder;
        self
    }

    pub fn reduce<R: Reducer<Key = K, Value = V>>(self) -> Plan {
        let reducer: ReduceFunction = run_reducer::<R>;
        Plan { reducer: Some((Shape::of::<R::OutKey, R::OutValue>(), reducer)), ..self.0 }
    }

    /// Writes what the mappers emit, partitioned and sorted.
    pub fn sort_only(self) -> Plan {
        self.reduce::<Identity<K, V>>()
    }

    /// Writes what the mappers emit as it comes, in one part file for each map.
    pub fn map_only(self) -> Plan {
        self.0
    }
}

impl<K: Tuple, V: Data> Mapped<K, V> {
    /// Secondary sort: keys with the same first part go to one call of the reducer, in the order
    /// of their other parts. [`Values::with_keys`] shows those.
    pub fn group_by_first(mut self) -> Self {
        self.0.grouping = Some(K::first_length);
        if let Partitioning::HashOfBytes = self.0.partitioning {
            self.0.partitioning = Partitioning::Custom(Arc::new(|key: &[u8], partitions| {
                let first = &key[..K::first_length(key)];
                Ok(bucket(writable_hash(WritableType::Bytes, first)?, partitions))
            }));
        }
        self
    }
}

impl<K: Key> Mapped<K, i64> {
    /// Like combining with [`Sum`], but faster: values are added up in a hash table as they arrive.
    pub fn combine_by_sum(mut self) -> Self {
        self.0.combining = Combining::Sum;
        self
    }
}

impl Plan {
    /// Whether a worker that runs `other` would read and write what this plan's job is set up for.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let outline = |plan: &Self| {
            let mappers: Vec<_> = plan.mappers.iter().map(|(id, _)| *id).collect();
            let written = plan.reducer.map(|(shape, _)| shape.id);
            (mappers, written, plan.is_total_order(), plan.grouping.is_some())
        };
        outline(self) == outline(other)
    }

    pub(super) fn has_reducer(&self) -> bool {
        self.reducer.is_some()
    }

    pub(super) fn is_total_order(&self) -> bool {
        matches!(self.partitioning, Partitioning::TotalOrder)
    }

    pub(super) fn mapper_index(&self, (id, name): MapperId) -> Result<usize> {
        let found = self.mappers.iter().position(|(known, _)| *known == id);
        found.with_context(|| format!("{name} is not a mapper of the plan {:?}", self.name))
    }

    /// What the part files hold.
    pub(super) fn output_shape(&self, reducers: u32) -> Shape {
        self.reducer.filter(|_| reducers > 0).map_or(self.mapped, |(shape, _)| shape)
    }

    /// `sample` has keys that the mappers emitted, for a total order.
    pub(super) fn keys(&self, mut sample: Vec<Vec<u8>>, reducers: u32) -> Keys {
        if !self.is_total_order() {
            return Keys::default();
        }
        // No split point may fall inside a group.
        if let Some(length) = self.grouping {
            sample.iter_mut().for_each(|key| key.truncate(length(key)));
        }
        let partitioner = Partitioner::Ranges(keys::split_points(sample, reducers));
        Keys { partitioner, ..Keys::default() }
    }

    /// How map output reaches this many reducers through `sink`.
    pub(super) fn shuffle<'a>(&'a self, sink: &'a mut dyn Sink, partitions: u32) -> Target<'a> {
        let routing = match &self.partitioning {
            _ if partitions <= 1 => Routing::BySink,
            Partitioning::HashOfBytes | Partitioning::TotalOrder => Routing::BySink,
            Partitioning::HashOfNumber => {
                Routing::AsNumber { kind: self.mapped.writables.0, partitions }
            }
            Partitioning::Custom(choose) => Routing::Custom { choose: &**choose, partitions },
        };
        Target { sink, form: Form::Shuffle, routing }
    }

    pub(super) fn run_mapper<'a>(
        &self,
        index: usize,
        task: &'a Task<'a>,
        feed: &mut dyn Feed,
        target: Target<'a>,
    ) -> Result<()> {
        self.mappers.get(index).context("the plan has no such mapper")?.1(task, feed, target)
    }

    /// `sorted` must call [`Self::run_combiner`].
    pub(super) fn combiner<'a>(&self, sorted: &'a dyn engine::Reducer) -> Option<Combiner<'a>> {
        match self.combining {
            Combining::Nothing => None,
            Combining::Sum => Some(Combiner::Fold(add_in_place)),
            Combining::With(_) => Some(Combiner::Sorted(sorted)),
        }
    }

    pub(super) fn run_combiner<'a>(
        &self,
        task: &'a Task<'a>,
        groups: &mut Groups<'_>,
        sink: &'a mut dyn Sink,
    ) -> Result<()> {
        let Combining::With(combine) = self.combining else {
            anyhow::bail!("the plan has no combiner");
        };
        combine(task, groups, Target { sink, form: Form::Shuffle, routing: Routing::BySink })
    }

    pub(super) fn run_reducer<'a>(
        &self,
        task: &'a Task<'a>,
        groups: &mut Groups<'_>,
        target: Target<'a>,
    ) -> Result<()> {
        if let Some(length) = self.grouping {
            groups.group_by_front(length);
        }
        self.reducer.context("the plan has no reducer")?.1(task, groups, target)
    }
}

pub(super) type MapperId = (TypeId, &'static str);

pub(super) fn mapper_id<M: Mapper>() -> MapperId {
    (TypeId::of::<M>(), type_name::<M>())
}

fn run_mapper<'a, M: Mapper>(
    task: &'a Task<'a>,
    feed: &mut dyn Feed,
    target: Target<'a>,
) -> Result<()> {
    let (mut mapper, mut output) = (M::setup(task)?, Output::new(task, target));
    while let Some(record) = feed.next_record()? {
        mapper.map(record, &mut output)?;
    }
    mapper.cleanup(&mut output)
}

fn run_reducer<'a, R: Reducer>(
    task: &'a Task<'a>,
    groups: &mut Groups<'_>,
    target: Target<'a>,
) -> Result<()> {
    let (mut reducer, mut output) = (R::setup(task)?, Output::new(task, target));
    while groups.next_key()? {
        let (key, mut failure) = (R::Key::decode(groups.key())?, None);
        let reduced = reducer.reduce(key, Values::new(groups, &mut failure), &mut output);
        failure.map_or(reduced, Err)?;
    }
    reducer.cleanup(&mut output)
}

/// Adds two `i64`s as they are in the shuffle, where each is offset by `i64::MIN`.
fn add_in_place(total: &mut [u8], value: &[u8]) {
    let read = |bytes: &[u8]| i64::from_be_bytes(bytes.try_into().expect("every value is an i64"));
    let sum = read(total).wrapping_add(read(value)) ^ i64::MIN;
    total.copy_from_slice(&sum.to_be_bytes());
}

/// Adds up each key's values. It wraps around on overflow, as Hadoop's `LongSumReducer` does.
pub struct Sum<K>(PhantomData<K>);

impl<K: Key> Reducer for Sum<K> {
    type Key = K;
    type Value = i64;
    type OutKey = K;
    type OutValue = i64;

    fn setup(_: &Task<'_>) -> Result<Self> {
        Ok(Self(PhantomData))
    }

    fn reduce(
        &mut self,
        key: K,
        values: Values<'_, K, i64>,
        output: &mut Output<'_, K, i64>,
    ) -> Result<()> {
        output.emit(key, values.fold(0, i64::wrapping_add))
    }
}

struct Identity<K, V>(PhantomData<(K, V)>);

impl<K: Key, V: Data> Reducer for Identity<K, V> {
    type Key = K;
    type Value = V;
    type OutKey = K;
    type OutValue = V;

    fn setup(_: &Task<'_>) -> Result<Self> {
        Ok(Self(PhantomData))
    }

    fn reduce(
        &mut self,
        _: K,
        values: Values<'_, K, V>,
        output: &mut Output<'_, K, V>,
    ) -> Result<()> {
        values.with_keys().try_for_each(|(key, value)| output.emit(key, value))
    }
}
