//! From JSON to Avro's binary encoding.
//!
//! The JSON is parsed one level at a time, so that each number is read from its own digits as the
//! type that the schema asks for.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::schema::{AvroSchema, Field, Kind, TypeId};
use super::{max_values, write_long, write_sized};

/// Each level parses what is within it again, so this also bounds the cost of a byte.
const MAX_DEPTH: u32 = 128;
const SHOWN_CHARACTERS: usize = 60;

/// Why the JSON does not fit.
type Fit = Result<(), String>;
type Object<'a> = BTreeMap<String, &'a RawValue>;

pub fn from_json(schema: &AvroSchema, json: &[u8], output: &mut Vec<u8>) -> Fit {
    let value: &RawValue =
        serde_json::from_slice(json).map_err(|error| format!("it is not JSON: {error}"))?;
    Encoder { schema, output, work_left: max_values(json.len()) * 4 }.value(
        schema.root,
        value.get(),
        0,
    )
}

struct Encoder<'a> {
    schema: &'a AvroSchema,
    output: &'a mut Vec<u8>,
    /// In bytes parsed. Nested unions could otherwise have their branches tried for ever.
    work_left: u64,
}

impl Encoder<'_> {
    fn value(&mut self, id: TypeId, json: &str, depth: u32) -> Fit {
        self.work_left = self.work_left.saturating_sub(json.len() as u64);
        if depth > MAX_DEPTH || self.work_left == 0 {
            return Err("it is nested too deeply".to_owned());
        }
        let (wanted, depth) = (self.schema.get(id), depth + 1);
        let misfit = || format!("{json:.SHOWN_CHARACTERS$} is not of the type {}", wanted.name);
        match &wanted.kind {
            Kind::Null => parse::<()>(json).ok_or_else(misfit)?,
            Kind::Boolean => self.output.push(parse::<bool>(json).ok_or_else(misfit)?.into()),
            Kind::Int => write_long(parse::<i32>(json).ok_or_else(misfit)?.into(), self.output),
            Kind::Long => write_long(parse(json).ok_or_else(misfit)?, self.output),
            Kind::Float => self.output.extend(float::<f32>(json).ok_or_else(misfit)?.to_le_bytes()),
            Kind::Double => {
                self.output.extend(float::<f64>(json).ok_or_else(misfit)?.to_le_bytes())
            }
            Kind::String => {
                write_sized(parse::<String>(json).ok_or_else(misfit)?.as_bytes(), self.output);
            }
            Kind::Bytes => write_sized(&latin1(json).ok_or_else(misfit)?, self.output),
            Kind::Fixed(length) => {
                let numbers =
                    || Some(parse::<Vec<i8>>(json)?.into_iter().map(i8::cast_unsigned).collect());
                let bytes =
                    latin1(json).or_else(numbers).filter(|bytes| bytes.len() as i64 == *length);
                self.output.extend(bytes.ok_or_else(misfit)?);
            }
            Kind::Enum(symbols) => {
                let symbol = parse::<String>(json).ok_or_else(misfit)?;
                let index = symbols.iter().position(|known| *known == symbol).ok_or_else(misfit)?;
                write_long(index as i64, self.output);
            }
            Kind::Array(item) => {
                let items = parse::<Vec<&RawValue>>(json).ok_or_else(misfit)?;
                self.items(items.into_iter().map(|json| (None, json)), *item, depth)?;
            }
            Kind::Map(item) => {
                let members = parse::<Object<'_>>(json).ok_or_else(misfit)?;
                self.items(members.into_iter().map(|(key, json)| (Some(key), json)), *item, depth)?;
            }
            Kind::Record(fields) => self.record(fields, parse(json).ok_or_else(misfit)?, depth)?,
            Kind::Union(branches) => self.union(branches, json, depth)?,
        }
        Ok(())
    }

    fn items<'j>(
        &mut self,
        items: impl ExactSizeIterator<Item = (Option<String>, &'j RawValue)>,
        id: TypeId,
        depth: u32,
    ) -> Fit {
        if items.len() > 0 {
            write_long(items.len() as i64, self.output);
        }
        for (key, json) in items {
            if let Some(key) = key {
                write_sized(key.as_bytes(), self.output);
            }
            self.value(id, json.get(), depth)?;
        }
        write_long(0, self.output);
        Ok(())
    }

    /// A member that the schema lacks is an error, since it would be lost.
    fn record(&mut self, fields: &[Field], mut members: Object<'_>, depth: u32) -> Fit {
        for Field { name, id, default } in fields {
            let json = members.remove(name).map(RawValue::get).or(default.as_deref());
            let json = json.ok_or_else(|| format!("the field {name} is missing"))?;
            self.value(*id, json, depth).map_err(|reason| format!("{name}: {reason}"))?;
        }
        match members.keys().next() {
            Some(name) => Err(format!("the schema has no field {name:.SHOWN_CHARACTERS$}")),
            None => Ok(()),
        }
    }

    /// The first branch that the value fits, or else the one that it names as its only member.
    fn union(&mut self, branches: &[TypeId], json: &str, depth: u32) -> Fit {
        let (schema, start) = (self.schema, self.output.len());
        let mut outcome = Err("a union has no branches".to_owned());
        let mut attempt = |index: usize, json: &str| {
            self.output.truncate(start);
            write_long(index as i64, self.output);
            self.value(branches[index], json, depth)
        };
        for (index, &id) in branches.iter().enumerate() {
            match attempt(index, json) {
                Ok(()) => return Ok(()),
                // That a value is not null says little.
                Err(_) if index > 0 && matches!(schema.get(id).kind, Kind::Null) => {}
                misfit => outcome = misfit,
            }
        }
        if let Some(tagged) = parse::<Object<'_>>(json).filter(|members| members.len() == 1)
            && let Some((tag, json)) = tagged.first_key_value()
            && let Some(index) = branches.iter().position(|&id| schema.get(id).name == *tag)
        {
            return attempt(index, json.get());
        }
        outcome
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    serde_json::from_str(json).ok()
}

/// JSON has no number for these three, so Avro quotes them.
fn float<T: FromStr>(json: &str) -> Option<T> {
    let is_word = matches!(json, r#""NaN""# | r#""Infinity""# | r#""-Infinity""#);
    (if is_word { json.trim_matches('"') } else { json }).parse().ok()
}

/// Each character stands for the byte with its number.
fn latin1(json: &str) -> Option<Vec<u8>> {
    parse::<String>(json)?.chars().map(|character| u8::try_from(character).ok()).collect()
}
