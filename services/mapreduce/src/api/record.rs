//! What mappers and reducers read.

use std::marker::PhantomData;

use anyhow::{Error, Result};

use super::data::{self, Data};
use crate::engine::Groups;
use crate::io::{self, Input, Sample};

/// One record of a mapper's input. [`Source`](super::Source) says what its key and value are.
#[derive(Clone, Copy)]
pub struct Record<'a>(io::Record<'a>);

impl<'a> Record<'a> {
    /// The value as text, such as a line without its end. Invalid UTF-8 is an error.
    pub fn text(self) -> Result<&'a str> {
        data::text(self.0.value)
    }

    /// The value's bytes, whatever they are.
    pub fn bytes(self) -> &'a [u8] {
        self.0.value
    }

    /// Text is parsed: as a number, as a tuple of tab-separated fields, or as JSON.
    pub fn key<T: Data>(self) -> Result<T> {
        T::read(self.0.types.0, self.0.key)
    }

    /// Text is parsed as for [`Self::key`].
    pub fn value<T: Data>(self) -> Result<T> {
        T::read(self.0.types.1, self.0.value)
    }

    /// The file that the record is from.
    pub fn path(self) -> &'a str {
        self.0.path
    }
}

/// Where a mapper's records come from.
pub(super) trait Feed {
    fn next_record(&mut self) -> Result<Option<Record<'_>>>;
}

impl Feed for Input<'_> {
    fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        Ok(self.next()?.map(Record))
    }
}

impl Feed for std::slice::Iter<'_, Sample> {
    fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        Ok(self.next().map(|Sample { path, types, key, value }| {
            Record(io::Record { key, value, path, types: *types })
        }))
    }
}

/// The values of one key, read from disk as they are asked for. Those of equal keys come in the
/// order of the maps, and then in the order in which they were emitted.
///
/// If reading fails, the values end early and the attempt fails when `reduce` returns.
pub struct Values<'a, K, V> {
    group: &'a mut dyn Group,
    failure: &'a mut Option<Error>,
    types: PhantomData<fn() -> (K, V)>,
}

impl<'a, K: Data, V: Data> Values<'a, K, V> {
    pub(super) fn new(groups: &'a mut Groups<'_>, failure: &'a mut Option<Error>) -> Self {
        Self { group: groups, failure, types: PhantomData }
    }

    /// Each value with its own key. These differ only after
    /// [`group_by_first`](super::Mapped::group_by_first).
    pub fn with_keys(mut self) -> impl Iterator<Item = (K, V)> {
        std::iter::from_fn(move || self.read(|key, value| Ok((K::decode(key)?, V::decode(value)?))))
    }

    fn read<T>(&mut self, decode: impl Fn(&[u8], &[u8]) -> Result<T>) -> Option<T> {
        if self.failure.is_some() {
            return None;
        }
        let decoded = self.group.next().transpose()?.and_then(|(key, value)| decode(key, value));
        decoded.map_err(|error| *self.failure = Some(error)).ok()
    }
}

impl<K: Data, V: Data> Iterator for Values<'_, K, V> {
    type Item = V;

    fn next(&mut self) -> Option<V> {
        self.read(|_, value| V::decode(value))
    }
}

/// Keeps the lifetime of [`Groups`] out of every reducer's signature.
trait Group {
    fn next(&mut self) -> Result<Option<(&[u8], &[u8])>>;
}

impl Group for Groups<'_> {
    fn next(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        self.next_record()
    }
}
