//! An Avro schema, with just what it takes to read and write values.

use std::collections::HashMap;
use std::io;

use serde_json::Value;

use crate::binary::malformed;

/// A place in the schema's table of types, which lets a record refer to itself.
#[derive(Clone, Copy)]
pub struct TypeId(usize);

pub enum Kind {
    Null,
    Boolean,
    Int,
    Long,
    Float,
    Double,
    Bytes,
    String,
    Fixed(i64),
    Enum(Vec<String>),
    Array(TypeId),
    Map(TypeId),
    Record(Vec<Field>),
    Union(Vec<TypeId>),
}

pub struct Field {
    pub name: String,
    pub id: TypeId,
    /// As JSON.
    pub default: Option<String>,
}

pub struct Type {
    /// What a union calls it.
    pub name: String,
    pub kind: Kind,
}

pub struct AvroSchema {
    types: Vec<Type>,
    pub(super) root: TypeId,
    pub(super) text: Vec<u8>,
}

impl AvroSchema {
    pub fn parse(text: &[u8]) -> io::Result<Self> {
        let invalid = |reason: String| malformed(format!("the Avro schema is invalid: {reason}"));
        // The JSON parser limits nesting, and so the recursion here.
        let json = serde_json::from_slice(text).map_err(|error| invalid(error.to_string()))?;
        let mut parser = Parser::default();
        let root = parser.parse(&json, "").map_err(invalid)?;
        Ok(Self { types: parser.types, root, text: text.to_vec() })
    }

    pub(super) fn get(&self, id: TypeId) -> &Type {
        &self.types[id.0]
    }
}

#[derive(Default)]
struct Parser {
    types: Vec<Type>,
    named: HashMap<String, TypeId>,
}

impl Parser {
    fn parse(&mut self, json: &Value, namespace: &str) -> Result<TypeId, String> {
        if let Some(branches) = json.as_array() {
            let branches = branches.iter().map(|branch| self.parse(branch, namespace));
            let kind = Kind::Union(branches.collect::<Result<_, _>>()?);
            return Ok(self.add("union", kind));
        }
        let name = json.as_str().map_or_else(|| text(json, "type"), Ok)?;
        let kind = match name {
            "null" => Kind::Null,
            "boolean" => Kind::Boolean,
            "int" => Kind::Int,
            "long" => Kind::Long,
            "float" => Kind::Float,
            "double" => Kind::Double,
            "bytes" => Kind::Bytes,
            "string" => Kind::String,
            "array" => Kind::Array(self.parse(&json["items"], namespace)?),
            "map" => Kind::Map(self.parse(&json["values"], namespace)?),
            "record" | "error" | "enum" | "fixed" if json.is_object() => {
                return self.define(name, json, namespace);
            }
            _ => {
                let known = self.named.get(&full_name(name, namespace)).or(self.named.get(name));
                return known.copied().ok_or_else(|| format!("the type {name} is unknown"));
            }
        };
        Ok(self.add(name, kind))
    }

    fn define(&mut self, kind: &str, json: &Value, namespace: &str) -> Result<TypeId, String> {
        let name = full_name(text(json, "name")?, json["namespace"].as_str().unwrap_or(namespace));
        // Named before its fields are parsed, since they may refer to it.
        let id = self.add(&name, Kind::Null);
        self.named.insert(name.clone(), id);
        let namespace = name.rsplit_once('.').unwrap_or_default().0;
        let list = |key| json[key].as_array().ok_or_else(|| format!("{name} has no {key}"));
        self.types[id.0].kind = match kind {
            "fixed" => {
                Kind::Fixed(json["size"].as_i64().ok_or_else(|| format!("{name} has no size"))?)
            }
            "enum" => {
                let symbols =
                    list("symbols")?.iter().map(|symbol| symbol.as_str().map(String::from));
                Kind::Enum(symbols.collect::<Option<_>>().ok_or("a symbol is not a string")?)
            }
            _ => {
                let mut fields = Vec::new();
                for field in list("fields")? {
                    fields.push(Field {
                        name: text(field, "name")?.to_owned(),
                        id: self.parse(&field["type"], namespace)?,
                        default: field.get("default").map(Value::to_string),
                    });
                }
                Kind::Record(fields)
            }
        };
        Ok(id)
    }

    fn add(&mut self, name: &str, kind: Kind) -> TypeId {
        self.types.push(Type { name: name.to_owned(), kind });
        TypeId(self.types.len() - 1)
    }
}

fn text<'a>(json: &'a Value, key: &str) -> Result<&'a str, String> {
    json[key].as_str().ok_or_else(|| format!("a {key} is missing"))
}

fn full_name(name: &str, namespace: &str) -> String {
    if name.contains('.') || namespace.is_empty() {
        name.to_owned()
    } else {
        format!("{namespace}.{name}")
    }
}
