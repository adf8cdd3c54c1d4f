//! What people and programs write as text: settings, paths, patterns, command lines and ids.

use std::collections::BTreeMap;
use std::time::Duration;

use howdah_config::{Configuration, Definition, HostPort, NodeIdentity, Voters};
use howdah_formats::WritableType;
use howdah_hdfs_client::{AclEntry, NameGlob, Path, XAttrEncoding};
use howdah_mapreduce::api::{Data, Descending};
use howdah_mapreduce::fuzzing as mapreduce;
use howdah_yarn_wire::{ApplicationId, AttemptId, ContainerId};

use crate::included::{bean_pattern, flags, java_regex, process, script, seat, size};
use crate::{Parser, pair, text, texts};

pub const PARSERS: &[Parser] = &[
    Parser {
        name: "settings",
        seeds: || texts(&[SETTINGS]),
        feed: |input| read_settings(&text(input)),
    },
    Parser {
        name: "setting",
        seeds: || {
            texts(&[
                "128m",
                "15 min",
                "true",
                "a:1,[::1]:2,c:3",
                "k=${k}",
                "u=rwx,g=rx,o=",
                "100Gi",
            ])
        },
        feed: |input| read_setting(&text(input)),
    },
    Parser {
        name: "path",
        seeds: || {
            texts(&[
                "hdfs://lake:1/a/../b//c\0d/./e",
                "/.reserved/.inodes/16386/.snapshot/s",
                "/.reserved/raw/a",
            ])
        },
        feed: read_path,
    },
    Parser { name: "glob", seeds: || texts(&["{a,b{c,d}}*[^x-z]?\\*\0bcyyq*"]), feed: match_glob },
    Parser {
        name: "rights",
        seeds: || {
            texts(&["default:user:bob:rw-,mask::r-x", "u+rwX,go-w,a=t", "1755", "0x0aff", "0sYQ=="])
        },
        feed: |input| read_rights(&text(input)),
    },
    Parser {
        name: "command-line",
        seeds: || {
            texts(&[
                "-put -f -p -t 4 -- a b",
                "-find -name a* -a -iname B -print0",
                "-touch -t 20240229:235959",
                "-input a,b -output c -mapper cat -numReduceTasks 2 -cmdenv A=b -jobconf k=v -D k=v -io text",
                "-list -appStates A B",
            ])
        },
        feed: |input| read_command_line(&text(input)),
    },
    Parser {
        name: "key-fields",
        seeds: || texts(&["-n -k2.2,3.1nr -k1,1\0a\t-1.50\tc", "4,0:1-2,5-\0a\tb\tc"]),
        feed: |input| {
            let (options, line) = pair(input);
            _ = (mapreduce::key_fields(&options, line), mapreduce::field_selection(&options, line));
        },
    },
    Parser {
        name: "mapper-output",
        seeds: || {
            texts(&[
                "text\0LongValueSum:a\t1\nValueHistogram:b\tx\t2\nDoubleValueSum:c\t1e3\nUniqValueCount:d\tx\nStringValueMax:e\tx\n",
                "rawbytes\0\0\0\0\x01k\0\0\0\x01v",
                "typedbytes\0\x02\x01\x01\x07",
            ])
        },
        feed: |input| {
            let (protocol, stdout) = pair(input);
            _ = mapreduce::mapper_output(&protocol, stdout);
        },
    },
    Parser {
        name: "command",
        seeds: || {
            texts(&[
                "grep 'a b' \"c\"",
                "counter:group,name,-1",
                "A={{B}}<CPS>${#C}\nB=$A<LOG_DIR>",
            ])
        },
        feed: |input| read_command(&text(input)),
    },
    Parser {
        name: "java-regex",
        seeds: || texts(&[r"(?i)\Qa.b\E[\w&&[^\d]]+?\p{Alpha}\h\0101\x41\u0041\b{2,3}"]),
        feed: |input| _ = java_regex::translate(&text(input)),
    },
    Parser {
        name: "id",
        seeds: || {
            texts(&[
                "application_1700000000000_0001",
                "job_1_0001",
                "appattempt_1_0001_000002",
                "container_e03_1_0001_02_000005",
                "epoch-3@host@__1@8032",
            ])
        },
        feed: |input| read_id(&text(input)),
    },
    Parser {
        name: "typed-key",
        seeds: || texts(&["a\0\0\x01\x02\x03\x04b"]),
        feed: read_typed_key,
    },
    Parser {
        name: "tool-options",
        seeds: || {
            texts(&[
                "-update -delete -pugpaxt -m 4 -bandwidth 1.5 -filters f a b",
                "-threshold 5 -idleiterations -1",
                "-wait -for 2h node 10g",
                "-write -nrFiles 2 -size 1MB",
                "-operation create_write -maps 2 -numberOfFiles 9",
                "-r 2 -totalOrder 0.1 100 4 in out",
            ])
        },
        feed: |input| {
            let args = Vec::from_iter(text(input).split(' ').map(String::from));
            howdah_admin::fuzzing::command_line(&args);
            mapreduce::example_options(&args);
            howdah_distcp::fuzzing::command_line(args);
        },
    },
    Parser {
        name: "object",
        seeds: || texts(&["s3a://bucket/a//b\0c", OBJECTS]),
        feed: |input| {
            let (first, second) = pair(input);
            let second = text(second);
            _ = howdah_object_store::ObjectUrl::parse(&first).map(|url| url.join(&second));
            howdah_object_store::fuzzing::reply(&first, &second);
        },
    },
    Parser {
        name: "bean-name",
        seeds: || texts(&["Had*:service=Name?ode,*\0service=NameNode,name=FSNamesystem"]),
        feed: |input| {
            let (pattern, name) = pair(input);
            _ = bean_pattern::Pattern::parse(&pattern).map(|it| it.matches("Hadoop", &text(name)));
        },
    },
    Parser {
        name: "process",
        seeds: || texts(&["7 (a) b) S 1 7 7 0 -1 64 0 0 0 0 0 0 0 0 20 0 1 0 900 4096 3"]),
        feed: |input| _ = process::Process::parse(&text(input)),
    },
];

const SETTINGS: &str = "<?xml version='1.0'?><configuration>\
<property><name>a</name><value>${b}/${env.HOME:-x}&amp;</value><final>true</final></property>\
<property name='b' value='${a}${user.name}'/></configuration>";

const OBJECTS: &str = "a/\0<ListBucketResult><EncodingType>url</EncodingType>\
<IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>\
<Contents><Key>a/b%20c</Key><Size>1</Size><ETag>e</ETag>\
<LastModified>2027-01-01T00:00:00.000Z</LastModified></Contents>\
<CommonPrefixes><Prefix>a/d/</Prefix></CommonPrefixes>\
<Upload><Key>k</Key><UploadId>u</UploadId></Upload></ListBucketResult>";

fn read_settings(xml: &str) {
    let mut conf = Configuration::new();
    if conf.load_xml(xml).is_ok() {
        conf.iter().for_each(|(key, _)| _ = conf.get(key));
        _ = conf.to_xml();
    }
}

fn read_setting(value: &str) {
    let keys = ["k", howdah_config::keys::NAMENODE_VOTERS, howdah_config::keys::NODE_RACK];
    let conf = Configuration::from_iter(keys.map(|key| (key, value)));
    _ = (conf.bytes("k"), conf.list("k"), conf.bool_or("k", false));
    _ = conf.duration_or("k", Duration::ZERO, Duration::from_secs(60));
    _ = (Voters::from_conf(&conf), NodeIdentity::from_conf(&conf));
    _ = (value.parse::<HostPort>(), value.parse::<Definition>(), size::Size::bytes_in(value));
    howdah_hdfs_client::fuzzing::umask(value);
}

fn read_path(input: &[u8]) {
    let (path, child) = pair(input);
    howdah_namenode::fuzzing::path(&path);
    if let Ok(path) = Path::new(&path) {
        let path = path.join(&text(child));
        _ = (path.name(), path.parent(), path.to_string());
    }
}

fn match_glob(input: &[u8]) {
    let (pattern, name) = pair(input);
    _ = NameGlob::new(&pattern).map(|glob| glob.matches(&text(name)));
}

fn read_rights(text: &str) {
    _ = (AclEntry::parse_spec(text, true), AclEntry::parse_spec(text, false));
    _ = XAttrEncoding::decode(text).map(|value| XAttrEncoding::Text.encode(&value));
    howdah_shell::fuzzing::mode(text);
}

fn read_command_line(line: &str) {
    let args: Vec<_> = line.split(' ').map(String::from).collect();
    howdah_shell::fuzzing::command_line(&args);
    _ = flags::Flags::parse(&args, &["-list [-appStates STATE...]", "-kill ID"]);
    // This option would have the parser open whichever file the input names.
    if !args.iter().any(|arg| arg.contains("-conf")) {
        _ = howdah_config::take_generic_options(&mut Configuration::new(), &mut args.clone());
        mapreduce::streaming_options(args);
    }
}

fn read_command(text: &str) {
    mapreduce::command_line(text);
    let text = script::Placeholders { log_dir: "/logs", add_opens: "" }.fill(text);
    let exports = text.lines().filter_map(|line| line.split_once('='));
    let exports: BTreeMap<_, _> =
        exports.map(|(name, value)| (name.into(), value.into())).collect();
    script::write(&exports, &text);
}

fn read_id(text: &str) {
    _ = (
        text.parse::<ApplicationId>(),
        ApplicationId::from_job_id(text),
        text.parse::<AttemptId>(),
    );
    _ = text.parse::<ContainerId>().map(|id| id.to_string());
    seat::Seat::parse(text);
}

fn read_typed_key(input: &[u8]) {
    type Key = (String, Descending<(Vec<u8>, i32)>, f64, bool);
    _ = Key::decode(input);
    for kind in [WritableType::Text, WritableType::VLong, WritableType::Float, WritableType::Bytes]
    {
        _ = (Key::read(kind, input), u16::read(kind, input), f32::read(kind, input));
    }
}
