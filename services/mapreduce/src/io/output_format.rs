//! The ways in which a job writes records. `docs/settings/formats.md` describes each setting.

use howdah_config::{Configuration, Error, Result};
use howdah_formats::{AvroCodec, AvroSchema, Codec, Packing};
use serde::{Deserialize, Serialize};

use super::{Types, WritableType};
use crate::settings;

const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
const PACKING: &str = "mapreduce.output.fileoutputformat.compress.type";
const AVRO_SCHEMA: &str = "avro.output.schema";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputFormat {
    pub(super) layout: Layout,
    /// A task without records makes no file.
    pub(super) is_lazy: bool,
    /// Each key, of this type, names the folder of the file that gets its value.
    pub(super) folder_key: Option<WritableType>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Layout {
    Text {
        separator: String,
        types: Types,
        codec: Codec,
    },
    SequenceFile {
        types: Types,
        classes: [String; 2],
        packing: Packing,
    },
    /// From JSON.
    Avro {
        schema: String,
        codec: AvroCodec,
    },
    /// Each line of text as a value of the schema `bytes`.
    AvroText {
        codec: AvroCodec,
    },
    /// Keys and values with nothing between them.
    Raw,
    Null,
}

impl OutputFormat {
    /// Key, separator, value, LF.
    pub fn text(conf: &Configuration) -> Result<Self> {
        Self::typed_text(conf, WritableType::Text, WritableType::Text)
    }

    /// The same, with each side as Java prints it. One of the type `Null` is left out.
    pub fn typed_text(
        conf: &Configuration,
        key: WritableType,
        value: WritableType,
    ) -> Result<Self> {
        let separator = settings::separator(conf, "mapreduce.output.textoutputformat.separator");
        Ok(Self::of(conf, Layout::Text { separator, types: (key, value), codec: codec(conf)? }))
    }

    /// Each value as a line of text, in the folder that its key names.
    pub fn text_by_key(
        conf: &Configuration,
        key: WritableType,
        value: WritableType,
    ) -> Result<Self> {
        let values = Self::typed_text(conf, WritableType::Null, value)?;
        Ok(Self { folder_key: Some(key), ..values.lazy() })
    }

    pub fn sequence_file(
        conf: &Configuration,
        key: WritableType,
        value: WritableType,
    ) -> Result<Self> {
        let class = |kind: WritableType| {
            let reason = "writing a Java class other than Hadoop's own is unsupported";
            kind.class().ok_or_else(|| Error::invalid("the output format", "SequenceFile", reason))
        };
        Self::sequence_file_of(conf, (key, value), [class(key)?, class(value)?])
    }

    /// For keys and values that are already serialized as the `classes`.
    pub fn serialized_sequence_file(conf: &Configuration, classes: [&str; 2]) -> Result<Self> {
        Self::sequence_file_of(conf, (WritableType::Other, WritableType::Other), classes)
    }

    fn sequence_file_of(conf: &Configuration, types: Types, classes: [&str; 2]) -> Result<Self> {
        let packing = match conf.trimmed(PACKING).map(|name| name.to_uppercase()).as_deref() {
            None | Some("RECORD") => Packing::Records(codec(conf)?),
            Some("BLOCK") => Packing::Blocks(codec(conf)?),
            Some("NONE") => Packing::Records(Codec::Plain),
            Some(other) => return Err(Error::invalid(PACKING, other, "use NONE, RECORD or BLOCK")),
        };
        Ok(Self::of(
            conf,
            Layout::SequenceFile { types, classes: classes.map(Into::into), packing },
        ))
    }

    /// With the schema from the settings.
    pub fn avro(conf: &Configuration) -> Result<Self> {
        Self::avro_with_schema(conf, &conf.require(AVRO_SCHEMA)?)
    }

    /// A record is JSON in its value, or in its key if the value is empty.
    pub fn avro_with_schema(conf: &Configuration, schema: &str) -> Result<Self> {
        AvroSchema::parse(schema.as_bytes())
            .map_err(|error| Error::invalid(AVRO_SCHEMA, schema, error))?;
        Ok(Self::of(conf, Layout::Avro { schema: schema.to_owned(), codec: avro_codec(conf)? }))
    }

    pub fn avro_text(conf: &Configuration) -> Result<Self> {
        Ok(Self::of(conf, Layout::AvroText { codec: avro_codec(conf)? }))
    }

    pub fn raw() -> Self {
        Self { layout: Layout::Raw, is_lazy: false, folder_key: None }
    }

    pub fn null() -> Self {
        Self { layout: Layout::Null, ..Self::raw() }
    }

    pub fn lazy(self) -> Self {
        Self { is_lazy: true, ..self }
    }

    fn of(conf: &Configuration, layout: Layout) -> Self {
        let is_lazy = conf.trimmed("mapreduce.output.lazyoutputformat.outputformat").is_some();
        Self { layout, is_lazy, folder_key: None }
    }
}

impl Layout {
    pub(super) fn file_name(&self, base: &str) -> String {
        let suffix = match self {
            Self::Text { codec, .. } => codec.suffix(),
            Self::Avro { .. } | Self::AvroText { .. } => Some("avro"),
            Self::SequenceFile { .. } | Self::Raw | Self::Null => None,
        };
        suffix.map_or_else(|| base.to_owned(), |suffix| format!("{base}.{suffix}"))
    }
}

fn codec(conf: &Configuration) -> Result<Codec> {
    if !conf.bool_or(COMPRESS, false)? {
        return Ok(Codec::Plain);
    }
    let Some(class) = conf.trimmed(CODEC) else { return Ok(Codec::Deflate) };
    Codec::for_class(&class).map_err(|_| {
        let reason = "this codec is unsupported; use org.apache.hadoop.io.compress.DefaultCodec, \
                      GzipCodec, BZip2Codec, SnappyCodec, Lz4Codec or ZStandardCodec";
        Error::invalid(CODEC, &class, reason)
    })
}

fn avro_codec(conf: &Configuration) -> Result<AvroCodec> {
    let default = if conf.bool_or(COMPRESS, false)? { AvroCodec::Deflate } else { AvroCodec::Null };
    conf.parse_or("avro.output.codec", default)
}
