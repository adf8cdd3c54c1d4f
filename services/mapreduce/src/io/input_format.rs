//! The ways in which files hold records. `docs/settings/formats.md` describes each setting.

use anyhow::{Result, ensure};
use howdah_config::{Configuration, Error};
use howdah_formats::{Codec, Delimiter};
use serde::{Deserialize, Serialize};

use super::{TEXTS, Types, WritableType};
use crate::settings;

const KEY_SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputFormat {
    /// Each line under its offset.
    Text(Lines),
    /// Each line, cut at the first `separator`.
    KeyValue {
        lines: Lines,
        separator: u8,
    },
    /// Like `Text`, with a split for every few lines.
    NLine {
        lines: Lines,
        lines_per_map: u64,
    },
    SequenceFile,
    /// Keys and values as Java prints them.
    SequenceFileAsText,
    /// Keys and values as they are serialized.
    SequenceFileAsBinary,
    /// `SequenceFile` or `Text`, as each file turns out to be.
    Auto(Lines),
    /// Each value as JSON, with no key.
    Avro,
    /// Each value as JSON, in the key.
    AvroAsText,
    /// Records of one length, whose first bytes are the key.
    FixedLength {
        key_bytes: u32,
        record_bytes: u32,
    },
    /// Records of one length, each under its offset.
    FixedLengthValues {
        record_bytes: u32,
    },
    /// What runs from `begin` through `end`, in the key.
    Xml {
        begin: String,
        end: String,
    },
    /// No files: each number of a range is a key.
    Numbers,
    /// With many small files in each split.
    Combined(Box<InputFormat>),
}

/// How text is cut into lines.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lines {
    /// If it is empty, LF, CR and CRLF end a line.
    delimiter: String,
    /// A line of this many bytes or more, with its ending, is skipped.
    pub(super) skip_from_bytes: Option<u64>,
}

impl Lines {
    pub fn from_conf(conf: &Configuration) -> howdah_config::Result<Self> {
        let max_length = "mapreduce.input.linerecordreader.line.maxlength";
        Ok(Self {
            delimiter: conf.get("textinputformat.record.delimiter").unwrap_or_default(),
            skip_from_bytes: settings::number(conf, max_length, 1..=u64::MAX)?,
        })
    }

    pub fn delimiter(&self) -> Option<Delimiter> {
        Delimiter::new(self.delimiter.as_bytes())
    }
}

impl InputFormat {
    pub fn text(conf: &Configuration) -> howdah_config::Result<Self> {
        Lines::from_conf(conf).map(Self::Text)
    }

    pub fn key_value(conf: &Configuration) -> howdah_config::Result<Self> {
        let text = settings::separator(conf, KEY_SEPARATOR);
        let &[separator] = text.as_bytes() else {
            return Err(Error::invalid(KEY_SEPARATOR, text, "it must be one ASCII character"));
        };
        Ok(Self::KeyValue { lines: Lines::from_conf(conf)?, separator })
    }

    pub fn n_line(conf: &Configuration) -> howdah_config::Result<Self> {
        let key = "mapreduce.input.lineinputformat.linespermap";
        let lines_per_map = settings::number(conf, key, 1..=u64::MAX)?.unwrap_or(1);
        Ok(Self::NLine { lines: Lines::from_conf(conf)?, lines_per_map })
    }

    pub fn combined(self) -> Self {
        match self {
            Self::Combined(_) => self,
            single => Self::Combined(Box::new(single)),
        }
    }

    /// The format of each file.
    pub fn single(&self) -> &Self {
        match self {
            Self::Combined(single) => single,
            single => single,
        }
    }

    /// `None` if only the files can tell.
    pub fn types(&self) -> Option<Types> {
        use WritableType::{Bytes, Long, Null, Text};
        Some(match self {
            Self::SequenceFile | Self::Auto(_) => return None,
            Self::Combined(single) => return single.types(),
            Self::Text(_) | Self::NLine { .. } => (Long, Text),
            Self::SequenceFileAsBinary => (Bytes, Bytes),
            Self::Avro => (Null, Text),
            Self::FixedLengthValues { .. } => (Long, Bytes),
            Self::Numbers => (Long, Null),
            Self::KeyValue { .. }
            | Self::SequenceFileAsText
            | Self::AvroAsText
            | Self::FixedLength { .. }
            | Self::Xml { .. } => TEXTS,
        })
    }

    /// Whether reading may start in the middle of this file. One that cannot be read at all is an error.
    pub fn can_split(&self, path: &str) -> Result<bool> {
        Ok(match self {
            Self::Combined(single) => single.can_split(path)?,
            Self::Text(_) | Self::KeyValue { .. } | Self::Auto(_) => {
                matches!(Codec::for_path(path)?, Codec::Plain | Codec::Bzip2)
            }
            Self::FixedLength { .. } | Self::FixedLengthValues { .. } | Self::Xml { .. } => {
                Codec::for_path(path)? == Codec::Plain
            }
            Self::NLine { .. } => {
                let is_plain = Codec::for_path(path)? == Codec::Plain;
                ensure!(is_plain, "{path}: compressed N-line input is unsupported");
                true
            }
            Self::SequenceFile
            | Self::SequenceFileAsText
            | Self::SequenceFileAsBinary
            | Self::Avro
            | Self::AvroAsText
            | Self::Numbers => true,
        })
    }

    /// A smaller split would mostly find no record to start at.
    pub fn min_split_bytes(&self) -> u64 {
        const SYNC_INTERVAL_BYTES: u64 = 100 << 10;
        match self.single() {
            Self::SequenceFile | Self::SequenceFileAsText | Self::SequenceFileAsBinary => {
                SYNC_INTERVAL_BYTES
            }
            _ => 1,
        }
    }
}
