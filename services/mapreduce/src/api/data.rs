//! The types of keys and values, and their bytes in the shuffle and in files.

use std::any::type_name;
use std::error::Error;
use std::io::Write;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use howdah_formats::java_float;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::io::WritableType;
use crate::keys::sortable::{self, exactly, read_integer};
use crate::progress::head;

/// How much of a text that does not parse is shown.
const QUOTED_BYTES: usize = 100;

/// Where a key or value is going.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// To a reducer. A key's bytes order as the key does.
    Shuffle,
    /// Into a binary file, as [`Data::WRITABLE`].
    Writable,
    Text,
}

/// Something that can be emitted as a `T`: a `T` itself, a reference to one, `str` for `String`,
/// `[u8]` for `Vec<u8>`, or a tuple of such.
pub trait Encode<T> {
    #[doc(hidden)]
    fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()>;
}

/// A value: any [`Key`], any serde type inside [`Serde`], or a tuple of values.
pub trait Data: Encode<Self> + Sized + 'static {
    /// Its type in a SequenceFile.
    #[doc(hidden)]
    const WRITABLE: WritableType;

    /// Its length in the shuffle, if that never varies.
    #[doc(hidden)]
    const WIDTH: Option<usize> = None;

    /// From the shuffle.
    #[doc(hidden)]
    fn decode(bytes: &[u8]) -> Result<Self>;

    /// From an input file.
    #[doc(hidden)]
    fn read(kind: WritableType, bytes: &[u8]) -> Result<Self>;
}

/// A type that sorts: `String`, `Vec<u8>`, `bool`, `()`, an integer, a float, a tuple of up to four
/// keys, or a key inside [`Descending`].
pub trait Key: Data {
    /// Whether Hadoop has this type and hashes it as a number.
    #[doc(hidden)]
    const IS_JAVA_NUMBER: bool = false;
}

impl<T, E: Encode<T> + ?Sized> Encode<T> for &E {
    fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
        E::encode(self, form, bytes)
    }
}

macro_rules! encode_as_bytes {
    ($($source:ty => $data:ty),*) => {$(
        impl Encode<$data> for $source {
            #[inline]
            fn encode(&self, _: Form, bytes: &mut Vec<u8>) -> Result<()> {
                bytes.extend_from_slice(self.as_ref());
                Ok(())
            }
        }
    )*};
}

encode_as_bytes!(str => String, String => String, [u8] => Vec<u8>, Vec<u8> => Vec<u8>);

impl Data for String {
    const WRITABLE: WritableType = WritableType::Text;

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(text(bytes)?.to_owned())
    }

    fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
        match kind {
            WritableType::Text | WritableType::Bytes => Self::decode(bytes),
            _ => mismatch::<Self>(kind),
        }
    }
}

impl Key for String {}

impl Data for Vec<u8> {
    const WRITABLE: WritableType = WritableType::Bytes;

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(bytes.to_vec())
    }

    fn read(_: WritableType, bytes: &[u8]) -> Result<Self> {
        Self::decode(bytes)
    }
}

impl Key for Vec<u8> {}

impl Encode<()> for () {
    fn encode(&self, _: Form, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }
}

impl Data for () {
    const WRITABLE: WritableType = WritableType::Null;
    const WIDTH: Option<usize> = Some(0);

    fn decode(_: &[u8]) -> Result<Self> {
        Ok(())
    }

    fn read(_: WritableType, _: &[u8]) -> Result<Self> {
        Ok(())
    }
}

impl Key for () {
    const IS_JAVA_NUMBER: bool = true;
}

impl Encode<bool> for bool {
    fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
        match form {
            Form::Shuffle | Form::Writable => bytes.push(u8::from(*self)),
            Form::Text => write!(bytes, "{self}")?,
        }
        Ok(())
    }
}

impl Data for bool {
    const WRITABLE: WritableType = WritableType::Boolean;
    const WIDTH: Option<usize> = Some(1);

    fn decode(bytes: &[u8]) -> Result<Self> {
        Ok(exactly::<1>(Self::WRITABLE, bytes)? != [0])
    }

    fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
        match kind {
            WritableType::Text => parse(bytes),
            WritableType::Boolean => Self::decode(bytes),
            _ => mismatch::<Self>(kind),
        }
    }
}

impl Key for bool {
    const IS_JAVA_NUMBER: bool = true;
}

/// In the shuffle the sign bit is flipped, which puts negative numbers first.
macro_rules! integers {
    ($($integer:ty => $java:ty as $writable:ident),*) => {$(
        impl Encode<$integer> for $integer {
            #[inline]
            fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
                match form {
                    Form::Shuffle => bytes.extend((*self ^ Self::MIN).to_be_bytes()),
                    Form::Writable => bytes.extend(narrow::<$java>((*self).into())?.to_be_bytes()),
                    Form::Text => write!(bytes, "{self}")?,
                }
                Ok(())
            }
        }

        impl Data for $integer {
            const WRITABLE: WritableType = WritableType::$writable;
            const WIDTH: Option<usize> = Some(size_of::<Self>());

            #[inline]
            fn decode(bytes: &[u8]) -> Result<Self> {
                Ok(Self::from_be_bytes(exactly(Self::WRITABLE, bytes)?) ^ Self::MIN)
            }

            fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
                match kind {
                    WritableType::Text => parse(bytes),
                    _ => narrow(read_integer(kind, bytes)?.into()),
                }
            }
        }

        impl Key for $integer {
            const IS_JAVA_NUMBER: bool = Self::MIN != 0;
        }
    )*};
}

integers!(i8 => i8 as Byte, i16 => i16 as Short, i32 => i32 as Int, i64 => i64 as Long);
integers!(u8 => i16 as Short, u16 => i32 as Int, u32 => i64 as Long, u64 => i64 as Long);

/// Both travel as an `f64`, which holds every `f32` exactly.
macro_rules! floats {
    ($($float:ty => $writable:ident),*) => {$(
        impl Encode<$float> for $float {
            fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
                match form {
                    Form::Shuffle => bytes.extend(sortable::from_float((*self).into()).to_be_bytes()),
                    Form::Writable => bytes.extend(self.to_be_bytes()),
                    Form::Text => bytes.extend(java_float(*self).bytes()),
                }
                Ok(())
            }
        }

        impl Data for $float {
            const WRITABLE: WritableType = WritableType::$writable;
            const WIDTH: Option<usize> = Some(size_of::<f64>());

            fn decode(bytes: &[u8]) -> Result<Self> {
                Ok(sortable::to_float(u64::decode(bytes)?) as Self)
            }

            fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
                match kind {
                    WritableType::Text => parse(bytes),
                    WritableType::$writable => Ok(Self::from_be_bytes(exactly(kind, bytes)?)),
                    _ => mismatch::<Self>(kind),
                }
            }
        }

        impl Key for $float {
            const IS_JAVA_NUMBER: bool = true;
        }
    )*};
}

floats!(f32 => Float, f64 => Double);

/// A key, or a part of one, that sorts from greatest to least. In files it is the key inside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Descending<K>(pub K);

impl<K: Key, E: Encode<K>> Encode<Descending<K>> for Descending<E> {
    fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
        let start = bytes.len();
        self.0.encode(form, bytes)?;
        if form == Form::Shuffle {
            close_part::<K>(bytes, start);
            sortable::invert(&mut bytes[start..]);
        }
        Ok(())
    }
}

impl<K: Key> Data for Descending<K> {
    const WRITABLE: WritableType = K::WRITABLE;
    const WIDTH: Option<usize> = K::WIDTH;

    fn decode(bytes: &[u8]) -> Result<Self> {
        let mut ascending = bytes.to_vec();
        sortable::invert(&mut ascending);
        take_part(&mut &ascending[..]).map(Self)
    }

    fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
        K::read(kind, bytes).map(Self)
    }
}

impl<K: Key> Key for Descending<K> {
    const IS_JAVA_NUMBER: bool = K::IS_JAVA_NUMBER;
}

/// Any serde type as a value. It is JSON in text and Avro files, and MessagePack elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Serde<T>(pub T);

impl<T: Serialize> Encode<Serde<T>> for Serde<T> {
    fn encode(&self, form: Form, bytes: &mut Vec<u8>) -> Result<()> {
        match form {
            // With the fields' names, serde's attributes such as `flatten` and `skip` all work.
            Form::Shuffle | Form::Writable => rmp_serde::encode::write_named(bytes, &self.0)?,
            Form::Text => serde_json::to_writer(bytes, &self.0)?,
        }
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned + 'static> Data for Serde<T> {
    const WRITABLE: WritableType = WritableType::Bytes;

    fn decode(bytes: &[u8]) -> Result<Self> {
        rmp_serde::from_slice(bytes).map(Self).with_context(|| not_a::<T>(bytes))
    }

    fn read(kind: WritableType, bytes: &[u8]) -> Result<Self> {
        match kind {
            WritableType::Text => {
                serde_json::from_slice(bytes).map(Self).with_context(|| not_a::<T>(bytes))
            }
            WritableType::Bytes => Self::decode(bytes),
            _ => mismatch::<T>(kind).map(Self),
        }
    }
}

/// Marks the end of the `T` that began at `start`, so that more can follow it in the shuffle.
pub(super) fn close_part<T: Data>(bytes: &mut Vec<u8>, start: usize) {
    if T::WIDTH.is_none() {
        sortable::terminate(bytes, start);
    }
}

/// Reads a `T` that [`close_part`] ended, and moves past it.
pub(super) fn take_part<T: Data>(bytes: &mut &[u8]) -> Result<T> {
    match T::WIDTH {
        Some(width) => T::decode(bytes.split_off(..width).context("a tuple is cut short")?),
        None => T::decode(&sortable::take_terminated(bytes)?),
    }
}

pub(super) fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).with_context(|| format!("{} is not UTF-8", quoted(bytes)))
}

pub(super) fn mismatch<T>(kind: WritableType) -> Result<T> {
    bail!("a value of type {kind:?} cannot be read as {}", type_name::<T>())
}

pub(super) fn not_a<T>(bytes: &[u8]) -> String {
    format!("{} cannot be read as {}", quoted(bytes), type_name::<T>())
}

fn quoted(bytes: &[u8]) -> String {
    format!("{:?}", head(&String::from_utf8_lossy(bytes), QUOTED_BYTES))
}

fn parse<T: FromStr<Err: Error + Send + Sync + 'static>>(bytes: &[u8]) -> Result<T> {
    text(bytes)?.parse().with_context(|| not_a::<T>(bytes))
}

#[inline]
fn narrow<T: TryFrom<i128>>(number: i128) -> Result<T> {
    let too_large = || format!("{number} does not fit in {}", type_name::<T>());
    T::try_from(number).ok().with_context(too_large)
}
