//! From a step's spec to the command that its pod runs.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;

use super::REPORT_PORT;
use crate::resources::{DeployMode, Jar, Spark, Streaming, Work};
use crate::step::Orders;

/// Where the pod finds the step's files.
pub const FOLDER: &str = "/job";
/// No file of the user's starts with a dot.
const SCRIPT_FILE: &str = ".script";
const QUEUE: &str = "mapreduce.job.queuename";
const DOWNLOADED_JAR: &str = "/tmp/job.jar";

/// The parts of the time that a run is for.
pub struct RunTime([(&'static str, String); 7]);

impl RunTime {
    pub fn new(time: Timestamp) -> Self {
        let formats = [
            ("date", "%Y-%m-%d"),
            ("time", "%Y-%m-%dT%H:%M:%SZ"),
            ("year", "%Y"),
            ("month", "%m"),
            ("day", "%d"),
            ("hour", "%H"),
            ("minute", "%M"),
        ];
        Self(formats.map(|(name, format)| (name, time.strftime(format).to_string())))
    }

    /// Replaces `{{date}}` and the like. Other braces stay.
    fn fill(&self, text: &str) -> String {
        let replace = |text: String, (name, value): &(_, String)| {
            text.replace(&format!("{{{{{name}}}}}"), value)
        };
        self.0.iter().fold(text.to_owned(), replace)
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let named = |(name, value): &(&str, String)| {
            (format!("HOWDAH_RUN_{}", name.to_uppercase()), value.clone())
        };
        self.0.iter().map(named).collect()
    }
}

pub fn files(work: &Work, time: &RunTime) -> BTreeMap<String, String> {
    let streaming = work.streaming.iter().flat_map(|streaming| streaming.files.0.clone());
    let spark = work.spark.iter().flat_map(|spark| spark.files.0.clone());
    let script = work.script.iter().map(|script| (SCRIPT_FILE.to_owned(), time.fill(script)));
    streaming
        .chain(spark)
        .chain(script)
        // A shell or a `#!` line fails on what Windows editors add.
        .map(|(name, text)| (name, text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
        .collect()
}

pub fn orders(work: &Work, tag: String, time: &RunTime) -> Orders {
    let mut downloads = BTreeMap::new();
    let command = match work {
        Work { example: Some(example), .. } => {
            [words(&["howdah", "example", &example.name]), example.args.0.clone()].concat()
        }
        Work { streaming: Some(streaming), .. } => streaming_command(streaming, time),
        Work { jar: Some(Jar { file, main_class, args }), .. } => {
            let mut file = file.as_str();
            if file.starts_with("hdfs://") {
                downloads.insert(time.fill(file), DOWNLOADED_JAR.into());
                file = DOWNLOADED_JAR;
            }
            let main_class = Vec::from_iter(main_class.clone());
            [words(&["howdah", "jar", file]), main_class, args.0.clone()].concat()
        }
        Work { spark: Some(spark), .. } => spark_command(spark, &work.settings),
        // With a trap, the shell waits for the command that it is running before it stops.
        _ => words(&["sh", "-ec", &format!("trap 'exit 143' TERM; . {FOLDER}/{SCRIPT_FILE}")]),
    };
    let fill_all = |texts: &[String]| texts.iter().map(|text| time.fill(text)).collect();
    let wait = work.wait_for.as_ref();
    Orders {
        tag,
        settings: work
            .settings
            .iter()
            .map(|(key, value)| (key.clone(), time.fill(value)))
            .collect(),
        variables: time.variables(),
        wait_for: wait.map(|wait| fill_all(&wait.paths)).unwrap_or_default(),
        wait_seconds: wait.and_then(|wait| wait.timeout_seconds?.try_into().ok()),
        downloads,
        command: fill_all(&command),
        report_address: format!("0.0.0.0:{REPORT_PORT}"),
        last_report_file: "/dev/termination-log".into(),
    }
}

fn streaming_command(streaming: &Streaming, time: &RunTime) -> Vec<String> {
    let mut options = vec![("-files", mounted(streaming.files.0.keys()))];
    options.extend(streaming.input.iter().map(|input| ("-input", Some(input.clone()))));
    options.extend([
        ("-output", Some(streaming.output.clone())),
        ("-mapper", Some(streaming.mapper.clone())),
        ("-combiner", streaming.combiner.clone()),
        ("-reducer", streaming.reducer.clone()),
    ]);
    let variables = time.variables().into_iter();
    options.extend(variables.map(|(name, value)| ("-cmdenv", Some(format!("{name}={value}")))));
    [words(&["howdah", "streaming"]), flags(options), streaming.args.0.clone()].concat()
}

fn spark_command(spark: &Spark, settings: &BTreeMap<String, String>) -> Vec<String> {
    let mode = match spark.deploy_mode {
        DeployMode::Cluster => "cluster",
        DeployMode::Client => "client",
    };
    let (main, others): (Vec<_>, _) = spark.files.0.keys().partition(|name| **name == spark.file);
    let (modules, others): (Vec<_>, Vec<_>) =
        others.into_iter().partition(|name| name.ends_with(".py"));
    let mut options = vec![
        ("--class", spark.main_class.clone()),
        ("--py-files", mounted(modules)),
        ("--files", mounted(others)),
    ];
    // One setting chooses the queue for every kind of step, unless Spark's own says otherwise.
    let queue = settings.get(QUEUE).filter(|_| !settings.contains_key("spark.yarn.queue"));
    options.push(("--queue", queue.cloned()));
    let sparks = settings.iter().filter(|(key, _)| key.starts_with("spark."));
    options.extend(sparks.map(|(key, value)| ("--conf", Some(format!("{key}={value}")))));
    let program = words(&["spark-submit", "--master", "yarn", "--deploy-mode", mode]);
    let file = mounted(main).unwrap_or_else(|| spark.file.clone());
    [program, flags(options), vec![file], spark.args.0.clone()].concat()
}

/// The paths of these inline files, between commas.
fn mounted<'a>(names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let paths = Vec::from_iter(names.into_iter().map(|name| format!("{FOLDER}/{name}")));
    (!paths.is_empty()).then(|| paths.join(","))
}

fn flags(options: Vec<(&str, Option<String>)>) -> Vec<String> {
    options
        .into_iter()
        .filter_map(|(flag, value)| Some([flag.to_owned(), value?]))
        .flatten()
        .collect()
}

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(ToString::to_string).collect()
}
