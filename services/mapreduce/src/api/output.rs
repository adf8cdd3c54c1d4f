//! Where mappers and reducers put their records.

use std::any::{TypeId, type_name};
use std::collections::HashMap;
use std::marker::PhantomData;

use anyhow::{Result, ensure};

use super::data::{Data, Encode, Form};
use super::job::Format;
use super::task::Task;
use crate::engine::Sink;
use crate::io::WritableType;
use crate::keys::{bucket, writable_hash};

/// From a key in the shuffle and the number of partitions to one of them.
pub(super) type Partition = dyn Fn(&[u8], u32) -> Result<u32> + Send + Sync;

/// How records find their partition.
#[derive(Clone, Copy)]
pub(super) enum Routing<'a> {
    /// The sink decides, if it has partitions at all.
    BySink,
    /// By the hash of the key as this Java type.
    AsNumber {
        kind: WritableType,
        partitions: u32,
    },
    Custom {
        choose: &'a Partition,
        partitions: u32,
    },
}

/// An [`Output`] before its types are known.
pub(super) struct Target<'a> {
    pub sink: &'a mut dyn Sink,
    pub form: Form,
    pub routing: Routing<'a>,
}

/// The types and format of a file.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub writables: (WritableType, WritableType),
    pub id: TypeId,
    pub name: &'static str,
}

impl Shape {
    pub fn of<K: Data, V: Data>() -> Self {
        let (id, name) = (TypeId::of::<(K, V)>(), type_name::<(K, V)>());
        Self { writables: (K::WRITABLE, V::WRITABLE), id, name }
    }
}

/// A file beside the part file.
pub(super) struct Side<'a> {
    pub sink: Box<dyn Sink + 'a>,
    pub form: Form,
    pub format: Format,
    pub shape: Shape,
}

/// Takes records with keys of type `K` and values of type `V`.
pub struct Output<'a, K, V> {
    task: &'a Task<'a>,
    target: Target<'a>,
    sides: HashMap<String, Side<'a>>,
    scratch: Scratch,
    types: PhantomData<fn(K, V)>,
}

impl<'a, K: Data, V: Data> Output<'a, K, V> {
    pub(super) fn new(task: &'a Task<'a>, target: Target<'a>) -> Self {
        let (sides, scratch) = (HashMap::new(), Scratch::default());
        Self { task, target, sides, scratch, types: PhantomData }
    }

    pub fn emit(&mut self, key: impl Encode<K>, value: impl Encode<V>) -> Result<()> {
        let Target { ref mut sink, form, routing } = self.target;
        match routing {
            Routing::BySink => {
                let (key, value) = self.scratch.encode(form, key, value)?;
                sink.emit(key, value)
            }
            Routing::AsNumber { kind, partitions } => {
                let (number, _) = self.scratch.encode::<K, ()>(Form::Writable, &key, ())?;
                let partition = bucket(writable_hash(kind, number)?, partitions);
                let (key, value) = self.scratch.encode(form, key, value)?;
                sink.emit_to(partition, key, value)
            }
            Routing::Custom { choose, partitions } => {
                let (key, value) = self.scratch.encode(form, key, value)?;
                sink.emit_to(choose(key, partitions)?, key, value)
            }
        }
    }

    /// Writes a record, of any types, to a file of this task's own in the job's output folder:
    /// `NAME-m-00003` for a map and `NAME-r-00003` for a reducer. The name may have folders in it.
    pub fn emit_named<A: Data, B: Data>(
        &mut self,
        name: &str,
        format: Format,
        key: impl Encode<A>,
        value: impl Encode<B>,
    ) -> Result<()> {
        let shape = Shape::of::<A, B>();
        let side = match self.sides.get_mut(name) {
            Some(side) => side,
            None => {
                let side = self.task.open_side(name, format, shape)?;
                self.sides.entry(name.to_owned()).or_insert(side)
            }
        };
        ensure!(
            (side.format, side.shape.id) == (format, shape.id),
            "the output {name} holds {} as {:?}, so it cannot take {} as {format:?}",
            side.shape.name,
            side.format,
            shape.name
        );
        let (key, value) = self.scratch.encode(side.form, key, value)?;
        side.sink.emit(key, value)
    }

    /// For counters, the status and properties.
    pub fn task(&self) -> &'a Task<'a> {
        self.task
    }
}

#[derive(Default)]
struct Scratch(Vec<u8>);

impl Scratch {
    #[inline]
    fn encode<K, V>(
        &mut self,
        form: Form,
        key: impl Encode<K>,
        value: impl Encode<V>,
    ) -> Result<(&[u8], &[u8])> {
        self.0.clear();
        key.encode(form, &mut self.0)?;
        let key_length = self.0.len();
        value.encode(form, &mut self.0)?;
        Ok(self.0.split_at(key_length))
    }
}
