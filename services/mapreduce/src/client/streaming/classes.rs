//! What stands in for each of the Java classes that streaming jobs name.

use howdah_config::{Configuration, Error};

use crate::client::Refusal;
use crate::io::{InputFormat, Lines, OutputFormat, Types, WritableType};
use crate::programs::streaming::{
    Aggregate, CommandLine, FieldSelection, Mapper, Matches, Reducer,
};
use crate::settings;

pub const USE_HOWDAH_JAR: &str =
    "to run Java code, use Hadoop's own streaming jar: `howdah jar hadoop-streaming.jar ...`";

/// A class of one of these may also be named without it.
const PACKAGES: [&str; 5] = [
    "org.apache.hadoop.mapred.lib.aggregate.",
    "org.apache.hadoop.mapred.lib.",
    "org.apache.hadoop.mapred.",
    "org.apache.hadoop.streaming.",
    "org.apache.avro.mapred.",
];

pub struct Classes<'a> {
    pub conf: &'a Configuration,
    /// The items of `-files`, whose names are no classes whatever they look like.
    pub files: &'a [String],
}

impl Classes<'_> {
    pub fn input_format(&self, class: Option<&str>) -> Result<InputFormat, Refusal> {
        let (conf, class) = (self.conf, class.unwrap_or("TextInputFormat"));
        Ok(match short_name(class) {
            "TextInputFormat" => InputFormat::text(conf)?,
            "KeyValueTextInputFormat" | "StreamInputFormat" => InputFormat::key_value(conf)?,
            "NLineInputFormat" => InputFormat::n_line(conf)?,
            "CombineTextInputFormat" => InputFormat::text(conf)?.combined(),
            "SequenceFileInputFormat" => InputFormat::SequenceFile,
            "SequenceFileAsTextInputFormat" => InputFormat::SequenceFileAsText,
            "SequenceFileAsBinaryInputFormat" => InputFormat::SequenceFileAsBinary,
            "CombineSequenceFileInputFormat" => InputFormat::SequenceFile.combined(),
            "AutoInputFormat" => InputFormat::Auto(Lines::from_conf(conf)?),
            "AvroAsTextInputFormat" => InputFormat::AvroAsText,
            "AvroJsonInputFormat" => InputFormat::Avro,
            "FixedLengthInputFormat" => {
                let key = "fixedlengthinputformat.record.length";
                settings::number(conf, key, 1..=u32::MAX)?;
                InputFormat::FixedLengthValues { record_bytes: conf.parse_required(key)? }
            }
            _ => return Err(unsupported("-inputformat", class)),
        })
    }

    /// `spec` is a class, and then `NAME=VALUE` for each of its `stream.recordreader.*` settings.
    pub fn input_reader(&self, spec: &str) -> Result<InputFormat, Refusal> {
        let mut parts = spec.split(',');
        let class = parts.next().unwrap_or_default();
        if short_name(class) != "StreamXmlRecordReader" {
            return Err(unsupported("-inputreader", class));
        }
        let mut conf = self.conf.clone();
        for (name, value) in parts.map(|part| part.split_once('=').unwrap_or((part, ""))) {
            conf.set(format!("stream.recordreader.{name}"), value);
        }
        let slow_match = "stream.recordreader.slowmatch";
        if conf.bool_or(slow_match, false)? {
            let reason = "this is unsupported: marks are plain text, also within CDATA";
            return Err(Error::invalid(slow_match, true, reason).into());
        }
        // Untrimmed, since `<page ` is a likely mark.
        let mark = |key: &str| conf.require(key).map(|_| conf.get(key).unwrap_or_default());
        let (begin, end) = (mark("stream.recordreader.begin")?, mark("stream.recordreader.end")?);
        Ok(InputFormat::Xml { begin, end })
    }

    pub fn output_format(
        &self,
        class: Option<&str>,
        types: Types,
    ) -> Result<OutputFormat, Refusal> {
        let (conf, (key, value), class) = (self.conf, types, class.unwrap_or("TextOutputFormat"));
        Ok(match short_name(class) {
            "TextOutputFormat" => OutputFormat::typed_text(conf, key, value)?,
            // Only its subclasses write anything but the part file.
            "MultipleTextOutputFormat" => OutputFormat::typed_text(conf, key, value)?.lazy(),
            "TextByKeyOutputFormat" => OutputFormat::text_by_key(conf, key, value)?,
            "SequenceFileOutputFormat" => OutputFormat::sequence_file(conf, key, value)?,
            "SequenceFileAsBinaryOutputFormat" => {
                if types != (WritableType::Bytes, WritableType::Bytes) {
                    return Err(Refusal::Usage(format!(
                        "-outputformat {class} needs -io rawbytes"
                    )));
                }
                let key = conf.require("mapreduce.output.seqbinaryoutputformat.key.class")?;
                let value = conf.require("mapreduce.output.seqbinaryoutputformat.value.class")?;
                OutputFormat::serialized_sequence_file(conf, [&key, &value])?
            }
            "AvroTextOutputFormat" => OutputFormat::avro_text(conf)?,
            "AvroJsonOutputFormat" => OutputFormat::avro(conf)?,
            "NullOutputFormat" => OutputFormat::null(),
            _ => return Err(unsupported("-outputformat", class)),
        })
    }

    pub fn mapper(&self, text: Option<&str>) -> Result<Mapper, Refusal> {
        let Some(text) = self.or_setting(text, "mapred.mapper.class") else {
            return Ok(Mapper::Identity);
        };
        Ok(match short_name(&text) {
            "IdentityMapper" => Mapper::Identity,
            "InverseMapper" => Mapper::Inverse,
            "TokenCountMapper" => Mapper::TokenCount,
            "RegexMapper" => Mapper::Regex(Matches::from_conf(self.conf)?),
            "FieldSelectionMapReduce" => {
                Mapper::Fields(FieldSelection::from_conf(self.conf, "map")?)
            }
            _ => Mapper::Command(self.command("-mapper", &text)?),
        })
    }

    pub fn combiner_and_reducer(
        &self,
        combiner: Option<&str>,
        reducer: Option<&str>,
    ) -> Result<(Option<Reducer>, Option<Reducer>), Refusal> {
        if reducer.is_some_and(|text| text.eq_ignore_ascii_case("aggregate")) {
            let [combiner, reducer] =
                [Aggregate::Combine, Aggregate::Report].map(Reducer::Aggregate);
            return Ok((Some(combiner), Some(reducer)));
        }
        Ok((
            self.reducer("-combiner", self.or_setting(combiner, "mapred.combiner.class"))?,
            self.reducer("-reducer", self.or_setting(reducer, "mapred.reducer.class"))?,
        ))
    }

    fn reducer(&self, flag: &str, text: Option<String>) -> Result<Option<Reducer>, Refusal> {
        let Some(text) = text else { return Ok(None) };
        Ok(Some(match short_name(&text) {
            "IdentityReducer" => return Ok(None),
            "LongSumReducer" => Reducer::LongSum,
            "ValueAggregatorCombiner" => Reducer::Aggregate(Aggregate::Combine),
            "ValueAggregatorReducer" => Reducer::Aggregate(Aggregate::Report),
            "FieldSelectionMapReduce" => {
                Reducer::Fields(FieldSelection::from_conf(self.conf, "reduce")?)
            }
            _ => Reducer::Command(self.command(flag, &text)?),
        }))
    }

    fn or_setting(&self, text: Option<&str>, key: &str) -> Option<String> {
        text.map(String::from).or_else(|| self.conf.trimmed(key))
    }

    fn command(&self, flag: &str, text: &str) -> Result<CommandLine, Refusal> {
        if looks_like_a_class(text) && !self.files.iter().any(|item| item.ends_with(text)) {
            return Err(unsupported(flag, text));
        }
        text.parse().map_err(|error| Refusal::Usage(format!("{flag}: {error}")))
    }
}

fn short_name(class: &str) -> &str {
    PACKAGES.iter().find_map(|package| class.strip_prefix(package)).unwrap_or(class)
}

/// Such as `com.example.MyMapper`, and unlike `my.mapper.R` or `mapper.py`.
fn looks_like_a_class(text: &str) -> bool {
    let Some((package, name)) = text.rsplit_once('.') else { return false };
    text.chars().all(|c| c.is_alphanumeric() || "._$".contains(c))
        && package.contains('.')
        && name.starts_with(char::is_uppercase)
        && name.contains(char::is_lowercase)
}

fn unsupported(flag: &str, class: &str) -> Refusal {
    Refusal::Usage(format!("{flag} {class}: this Java class is unsupported; {USE_HOWDAH_JAR}"))
}
