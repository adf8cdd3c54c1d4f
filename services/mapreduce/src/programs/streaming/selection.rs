//! Hadoop's `FieldSelectionMapReduce`, which makes keys and values of chosen fields, much as `cut` does.

use anyhow::Result;
use howdah_config::{Configuration, Error};
use serde::{Deserialize, Serialize};

use crate::engine::Sink;
use crate::io::{Record, Types, WritableType};
use crate::settings;

const SEPARATOR: &str = "mapreduce.fieldsel.data.field.separator";
const MAX_FIELDS: usize = 100_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldSelection {
    /// Never empty.
    separator: String,
    key: Fields,
    value: Fields,
}

/// Fields count from 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Fields {
    listed: Vec<usize>,
    /// These come last, wherever the list names them.
    all_from: Option<usize>,
}

impl FieldSelection {
    /// `side` is "map" or "reduce". Its setting is such as `4,0:1-2,5-`, for the key and the value.
    pub fn from_conf(conf: &Configuration, side: &str) -> howdah_config::Result<Self> {
        let separator = settings::separator(conf, SEPARATOR);
        if separator.is_empty() {
            return Err(Error::invalid(SEPARATOR, "", "it must not be empty"));
        }
        let setting = format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec");
        let spec = conf.trimmed(&setting).unwrap_or_else(|| "0-:".to_owned());
        let (key, value) = spec.split_once(':').unwrap_or((&spec, ""));
        let (Some(key), Some(value)) = (Fields::parse(key), Fields::parse(value)) else {
            let reason = format!("expected up to {MAX_FIELDS} fields, such as 4,0:1-2,5-");
            return Err(Error::invalid(&setting, &spec, reason));
        };
        // Hadoop ignores an open range in the key.
        Ok(Self { separator, key: Fields { all_from: None, ..key }, value })
    }

    /// A reducer leaves out a side for which nothing is selected.
    pub(super) fn reduced_types(&self) -> Types {
        let kind =
            |side: &Fields| if side.is_empty() { WritableType::Null } else { WritableType::Text };
        (kind(&self.key), kind(&self.value))
    }

    /// As in Hadoop, nothing goes between a key and its value before they are cut into fields.
    pub(super) fn map(
        &self,
        record: Record<'_>,
        ignores_key: bool,
        output: &mut dyn Sink,
    ) -> Result<()> {
        let mut line = Vec::new();
        if !ignores_key {
            record.types.0.print(record.key, &mut line)?;
        }
        record.types.1.print(record.value, &mut line)?;
        let [key, value] = self.select(&line);
        if self.key.is_empty() { output.emit(&value, &[]) } else { output.emit(&key, &value) }
    }

    pub(super) fn reduce(&self, key: &[u8], value: &[u8], output: &mut dyn Sink) -> Result<()> {
        let [key, value] = self.select(&[key, self.separator.as_bytes(), value].concat());
        output.emit(&key, &value)
    }

    fn select(&self, line: &[u8]) -> [Vec<u8>; 2] {
        let (separator, mut start, mut fields) = (self.separator.as_bytes(), 0, Vec::new());
        for end in memchr::memmem::find_iter(line, separator).chain([line.len()]) {
            fields.push(&line[start..end]);
            start = end + separator.len();
        }
        // Java's `split` drops empty fields at the end.
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        [&self.key, &self.value].map(|side| {
            let listed =
                side.listed.iter().map(|&index| fields.get(index).copied().unwrap_or_default());
            let rest = fields.iter().copied().skip(side.all_from.unwrap_or(usize::MAX));
            listed.chain(rest).collect::<Vec<_>>().join(separator)
        })
    }
}

impl Fields {
    fn parse(list: &str) -> Option<Self> {
        let mut fields = Self::default();
        for item in list.split(',').filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => fields.all_from = Some(first),
                _ => fields.listed.extend((first..=last.parse().ok()?).take(MAX_FIELDS + 1)),
            }
            if fields.listed.len() > MAX_FIELDS {
                return None;
            }
        }
        Some(fields)
    }

    fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.all_from.is_none()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selection(spec: &str) -> howdah_config::Result<FieldSelection> {
        let setting = "mapreduce.fieldsel.map.output.key.value.fields.spec";
        FieldSelection::from_conf(&[(SEPARATOR, "-"), (setting, spec)].into_iter().collect(), "map")
    }

    #[test]
    fn fields_are_selected_as_in_hadoop() {
        for (spec, line, expected) in [
            ("2,0:3-,1", "a-b-c-d-e", ["c-a", "b-d-e"]),
            ("-1:1-", "a-b--", ["a-b", "b"]),
            ("0,5:4-", "a-b", ["a-", ""]),
            ("1-:0", "a-b", ["", "a"]),
        ] {
            assert_eq!(
                selection(spec).unwrap().select(line.as_bytes()),
                expected.map(str::as_bytes)
            );
        }
        for spec in ["a", "0:1:2", "0-99999999999"] {
            assert!(selection(spec).is_err(), "{spec}");
        }
    }
}
