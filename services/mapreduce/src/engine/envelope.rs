//! Records whose keys do not sort as bytes. The engine holds each under its sort key, with the
//! whole original record as the value.

use anyhow::{Context, Result};

use super::Sink;
use super::record::{self, Layout};
use crate::keys::Order;

/// Reuses its buffers from record to record.
pub struct Envelope<'a> {
    order: &'a Order,
    sort_key: Vec<u8>,
    record: Vec<u8>,
}

impl<'a> Envelope<'a> {
    pub fn new(order: &'a Order) -> Self {
        Self { order, sort_key: Vec::new(), record: Vec::new() }
    }

    /// Keys that sort as bytes need no envelope.
    #[inline]
    pub fn is_needed(&self) -> bool {
        !matches!(self.order, Order::Bytes)
    }

    /// The key and value to hold.
    #[inline]
    pub fn wrap<'b>(&'b mut self, key: &'b [u8], value: &'b [u8]) -> Result<(&'b [u8], &'b [u8])> {
        if !self.is_needed() {
            return Ok((key, value));
        }
        self.sort_key.clear();
        self.order.write_sort_key(key, &mut self.sort_key)?;
        self.record.clear();
        record::append(&mut self.record, key, value);
        Ok((&self.sort_key, &self.record))
    }
}

/// The original key and value of a record that is held.
#[inline]
pub fn unwrap<'b>(order: &Order, held: (&'b [u8], &'b [u8])) -> Result<(&'b [u8], &'b [u8])> {
    if matches!(order, Order::Bytes) {
        return Ok(held);
    }
    Ok(Layout::parse(held.1, 0).context("a run holds a malformed record")?.slices(held.1))
}

/// Wraps records on their way to `sink`.
pub struct Wrapping<'a, S> {
    pub envelope: Envelope<'a>,
    pub sink: S,
}

impl<S: Sink> Sink for Wrapping<'_, S> {
    fn emit(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let (key, value) = self.envelope.wrap(key, value)?;
        self.sink.emit(key, value)
    }
}
