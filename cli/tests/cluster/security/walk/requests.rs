//! A request for any method, built from its definition and from what the test knows.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use bytes::{Buf, BufMut};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};
use protox::prost_reflect::{Cardinality, DescriptorPool, Kind, MessageDescriptor};

/// Each crate's definitions. They repeat some of Hadoop's messages, and so cannot share a pool.
static POOLS: LazyLock<[DescriptorPool; 4]> = LazyLock::new(|| {
    let folder = |name| Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("libs/{name}/proto"));
    ["hdfs-wire", "yarn-wire", "job-history", "control"].map(|name| {
        let files = fs::read_dir(folder(name)).unwrap().map(|file| file.unwrap().path());
        let mut compiler = protox::Compiler::new([folder(name), folder("yarn-wire")]).unwrap();
        compiler.open_files(files).unwrap().descriptor_pool()
    })
});

/// The path and the request of each gRPC method that is defined.
pub fn grpc_methods() -> HashMap<String, MessageDescriptor> {
    let mut methods = HashMap::new();
    for service in POOLS.iter().flat_map(DescriptorPool::services) {
        let path = |method: &str| format!("/{}/{method}", service.full_name());
        methods.extend(service.methods().map(|method| (path(method.name()), method.input())));
    }
    methods
}

/// Hadoop names a request after its method. Where we define none, the request is empty.
pub fn hadoop_request(method: &str) -> Option<MessageDescriptor> {
    let name = match method {
        "forceKillApplication" => "killApplication",
        "transitionToStandby" | "transitionToObserver" => "transitionToActive",
        method => method,
    };
    let name = format!("{name}RequestProto");
    let mut messages = POOLS.iter().flat_map(DescriptorPool::all_messages);
    messages.find(|message| message.name().eq_ignore_ascii_case(&name))
}

#[derive(Clone)]
enum Value {
    Number(u64),
    Bytes(Vec<u8>),
}

/// Values for fields, by the name of the field or of its type. Other fields are set only if required.
#[derive(Clone, Default)]
pub struct Facts(HashMap<&'static str, Value>);

impl Facts {
    pub fn number(mut self, name: &'static str, number: u64) -> Self {
        self.0.insert(name, Value::Number(number));
        self
    }

    pub fn text(mut self, names: &[&'static str], text: &str) -> Self {
        self.0.extend(names.iter().map(|name| (*name, Value::Bytes(text.into()))));
        self
    }

    pub fn message(mut self, name: &'static str, message: &impl Message) -> Self {
        self.0.insert(name, Value::Bytes(message.encode_to_vec()));
        self
    }

    /// Has fields of this type filled in, even where they are optional.
    pub fn nested(self, name: &'static str) -> Self {
        let mut messages = POOLS.iter().flat_map(DescriptorPool::all_messages);
        let filled = self.fill(&messages.find(|message| message.name() == name).unwrap());
        self.message(name, &filled)
    }

    pub fn fill(&self, message: &MessageDescriptor) -> Raw {
        if let Some(Value::Bytes(whole)) = self.0.get(message.name()) {
            return Raw(whole.clone());
        }
        let mut bytes = Vec::new();
        for field in message.fields() {
            let kind = field.kind();
            let by_type = || self.0.get(kind.as_message()?.name());
            let known = self.0.get(field.name()).or_else(by_type).cloned();
            let required =
                || (field.cardinality() == Cardinality::Required).then(|| self.any(&kind));
            match known.or_else(required) {
                Some(Value::Number(number)) => {
                    encoding::uint64::encode(field.number(), &number, &mut bytes)
                }
                Some(Value::Bytes(value)) => {
                    encoding::bytes::encode(field.number(), &value, &mut bytes)
                }
                None => {}
            }
        }
        Raw(bytes)
    }

    fn any(&self, kind: &Kind) -> Value {
        match kind {
            Kind::Message(inner) => Value::Bytes(self.fill(inner).0),
            Kind::Enum(choices) => Value::Number(choices.default_value().number() as u64),
            Kind::String => Value::Bytes("x".into()),
            Kind::Bytes => Value::Bytes(Vec::new()),
            _ => Value::Number(1),
        }
    }
}

/// Any message, as its bytes.
#[derive(Clone, Debug, Default)]
pub struct Raw(pub Vec<u8>);

impl Message for Raw {
    fn encode_raw(&self, output: &mut impl BufMut) {
        output.put_slice(&self.0);
    }

    fn merge_field(
        &mut self,
        tag: u32,
        wire_type: WireType,
        input: &mut impl Buf,
        context: DecodeContext,
    ) -> Result<(), DecodeError> {
        encoding::encode_key(tag, wire_type, &mut self.0);
        let mut rest = input.chunk();
        encoding::skip_field(wire_type, tag, &mut rest, context)?;
        let length = input.remaining() - rest.len();
        self.0.put(input.take(length));
        Ok(())
    }

    fn encoded_len(&self) -> usize {
        self.0.len()
    }

    fn clear(&mut self) {
        self.0.clear();
    }
}
