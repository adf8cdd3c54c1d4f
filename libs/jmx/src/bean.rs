use serde_json::{Map, Value};

pub(crate) const DOMAIN: &str = "Hadoop";

pub struct Bean {
    /// What follows the domain in its name, such as `service=NameNode,name=FSNamesystem`.
    pub(crate) properties: String,
    pub(crate) modeler_type: String,
    pub(crate) attributes: Map<String, Value>,
    /// The attributes that only administrators see.
    pub(crate) restricted: Map<String, Value>,
}

impl Bean {
    /// `name` may go on with more properties, as in `QueueMetrics,q0=root`. `attributes` is an object.
    pub fn new(service: &str, name: &str, attributes: Value) -> Self {
        Self {
            properties: format!("service={service},name={name}"),
            modeler_type: name.into(),
            attributes: Map::new(),
            restricted: Map::new(),
        }
        .with(attributes)
    }

    /// Hadoop gives a class as the type of a bean that is not from its metrics system.
    pub fn of_class(self, class: &str) -> Self {
        Self { modeler_type: format!("org.apache.hadoop.{class}"), ..self }
    }

    pub fn with(mut self, attributes: Value) -> Self {
        self.attributes.extend(members(attributes));
        self
    }

    pub fn for_administrators(mut self, attributes: Value) -> Self {
        self.restricted.extend(members(attributes));
        self
    }
}

fn members(object: Value) -> Map<String, Value> {
    match object {
        Value::Object(members) => members,
        other => unreachable!("attributes are an object, not {other}"),
    }
}

/// Hadoop gives a table, such as `LiveNodes`, as JSON inside a string.
pub fn as_text<T>(entries: impl IntoIterator<Item = T>) -> String
where
    Value: FromIterator<T>,
{
    Value::from_iter(entries).to_string()
}
