//! The patterns of JMX's object names, such as `Hadoop:service=NameNode,name=FSNamesystem*`.

use wildmatch::WildMatch;

const MAX_BYTES: usize = 4096;

pub struct Pattern {
    domain: WildMatch,
    properties: Vec<(String, WildMatch)>,
    /// A `*` among the properties admits names with others too.
    is_open: bool,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_BYTES {
            return Err(format!("a bean's name may have at most {MAX_BYTES} bytes"));
        }
        let malformed = || format!("{text:?} is not of the form DOMAIN:KEY=VALUE,KEY=VALUE");
        let (domain, list) = text.split_once(':').ok_or_else(malformed)?;
        let (mut properties, mut is_open) = (Vec::new(), false);
        for property in list.split(',') {
            match property.split_once('=') {
                None if property == "*" => is_open = true,
                Some((key, value))
                    if !key.is_empty() && properties.iter().all(|(other, _)| other != key) =>
                {
                    properties.push((key.to_owned(), WildMatch::new(value)));
                }
                _ => return Err(malformed()),
            }
        }
        Ok(Self { domain: WildMatch::new(domain), properties, is_open })
    }

    /// The order of the properties does not matter.
    pub fn matches(&self, domain: &str, properties: &str) -> bool {
        let own = properties.split(',').filter_map(|property| property.split_once('='));
        let has = |(key, value): &(String, WildMatch)| {
            own.clone().any(|(own_key, own_value)| own_key == key && value.matches(own_value))
        };
        self.domain.matches(domain)
            && self.properties.iter().all(has)
            && (self.is_open || own.clone().count() == self.properties.len())
    }
}
