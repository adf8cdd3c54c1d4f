//! Which logs are wanted, and how a node is asked for them.

use std::fmt;
use std::str::FromStr;

use howdah_yarn_wire::{ContainerId, Invalid};

/// As text, the query of a URL below a node's `/logs/`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    pub container: Option<ContainerId>,
    /// Exact names. None at all, or `ALL`, means every file.
    pub files: Vec<String>,
    /// Only this much from the end of each.
    pub last_bytes: Option<u64>,
}

impl Filter {
    pub fn admits(&self, container: ContainerId, name: &str) -> bool {
        self.container.is_none_or(|wanted| wanted == container)
            && (self.files.is_empty()
                || self.files.iter().any(|file| file == name || file == "ALL"))
    }
}

impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Filter { container, files, last_bytes } = self;
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(container.map(|id| ("container", id.to_string())));
        query.extend_pairs(files.iter().map(|name| ("file", name)));
        query.extend_pairs(last_bytes.map(|bytes| ("last", bytes.to_string())));
        f.write_str(&query.finish())
    }
}

impl FromStr for Filter {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut filter = Self::default();
        for (name, value) in form_urlencoded::parse(text.as_bytes()) {
            match &*name {
                // These say who asks.
                "user.name" | "delegation" | "doas" => {}
                "container" => filter.container = Some(value.parse()?),
                "file" => filter.files.push(value.into()),
                "last" => {
                    let not_a_size =
                        |_| Invalid::new(format!("last={value:?} is not a number of bytes"));
                    filter.last_bytes = Some(value.parse().map_err(not_a_size)?);
                }
                _ => return Err(Invalid::new(format!("the parameter {name:?} is unsupported"))),
            }
        }
        Ok(filter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_in_a_query() {
        let container = Some("container_17_0001_01_000002".parse().unwrap());
        let filter = Filter {
            container,
            files: vec!["a b&last=1".into(), "é#".into()],
            last_bytes: Some(9),
        };
        assert_eq!(format!("{filter}&user.name=ann").parse(), Ok(filter));
        assert!(
            ["last=-1", "container=x", "other=1"].iter().all(|bad| bad.parse::<Filter>().is_err())
        );
    }
}
