//! Tuples as keys and values. They sort part by part, and in text their parts are tab-separated.

use anyhow::{Context, Result};

use super::data::{Data, Encode, Form, Key, close_part, mismatch, not_a, take_part};
use crate::io::WritableType;
use crate::keys::sortable;

/// A key of several parts.
pub trait Tuple: Key {
    /// How many bytes the first part takes in the shuffle.
    #[doc(hidden)]
    fn first_length(key: &[u8]) -> usize;
}

/// Each part is named by its type, by the type that is emitted for it, and by its index.
macro_rules! tuple {
    ($($part:ident $source:ident $index:tt),+; $last:ident $last_source:ident $last_index:tt) => {
        impl<$($part: Data, $source: Encode<$part>,)+ $last: Data, $last_source: Encode<$last>>
            Encode<($($part,)+ $last)> for ($($source,)+ $last_source)
        {
            fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
                let form = if form == Form::Writable { Form::Shuffle } else { form };
                $(
                    let start = bytes.len();
                    self.$index.encode(form, bytes)?;
                    match form {
                        Form::Text => bytes.push(b'\t'),
                        _ => close_part::<$part>(bytes, start),
                    }
                )+
                self.$last_index.encode(form, bytes)
            }
        }

        impl<$($part: Data,)+ $last: Data> Data for ($($part,)+ $last) {
            const WRITABLE: WritableType = WritableType::Bytes;

            fn decode(mut bytes: &[u8]) -> Result<Self> {
                Ok(($(take_part::<$part>(&mut bytes)?,)+ $last::decode(bytes)?))
            }

            fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
                match kind {
                    WritableType::Bytes => Self::decode(bytes),
                    WritableType::Text => {
                        let mut fields = bytes.splitn($last_index + 1, |&byte| byte == b'\t');
                        let mut next = || fields.next().with_context(|| not_a::<Self>(bytes));
                        Ok(($($part::read(kind, next()?)?,)+ $last::read(kind, next()?)?))
                    }
                    _ => mismatch(kind),
                }
            }
        }

        impl<$($part: Key,)+ $last: Key> Key for ($($part,)+ $last) {}

        impl<$($part: Key,)+ $last: Key> Tuple for ($($part,)+ $last) {
            fn first_length(key: &[u8]) -> usize {
                let length = A::WIDTH.or_else(|| sortable::terminated_length(key));
                length.unwrap_or(usize::MAX).min(key.len())
            }
        }
    };
}

tuple!(A W 0; B X 1);
tuple!(A W 0, B X 1; C Y 2);
tuple!(A W 0, B X 1, C Y 2; D Z 3);
