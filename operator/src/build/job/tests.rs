use serde_json::Value;

use super::*;
use crate::fixtures;
use crate::step::Orders;

const TIME: &str = "2030-02-03T04:05:00Z";

/// The orders and the other files of the job's last step.
fn submitter(spec: Value) -> (Orders, Value) {
    let (cluster, job) = (fixtures::cluster(json!({})), fixtures::job(spec));
    let step = job.spec.graph().pop().unwrap();
    let [mut files, _] = attempt(&Site::new(&cluster, "i"), &job, TIME.parse().unwrap(), &step, 1);
    let orders = files["data"].as_object_mut().unwrap().remove(ORDERS_FILE).unwrap();
    (serde_json::from_str(orders.as_str().unwrap()).unwrap(), files["data"].take())
}

#[test]
fn a_users_words_reach_the_job_unchanged_but_for_the_runs_time() {
    let (orders, _) = submitter(json!({
        "example": {"name": "grep", "args": ["/a b; c/{{date}}", "$(HOME)$$ {{other}} a{2}"]},
        "settings": {"mapreduce.job.name": "it's {{hour}}:{{minute}}"},
        "waitFor": {"paths": ["/in/{{year}}/{{month}}/{{day}}"], "timeoutSeconds": 9},
    }));
    let arguments = ["/a b; c/2030-02-03", "$(HOME)$$ {{other}} a{2}"];
    assert_eq!(orders.command, [&["howdah", "example", "grep"][..], &arguments].concat());
    assert_eq!(orders.settings["mapreduce.job.name"], "it's 04:05");
    assert_eq!((&orders.wait_for[0][..], orders.wait_seconds), ("/in/2030/02/03", Some(9)));
    assert_eq!(orders.variables["HOWDAH_RUN_TIME"], TIME);
}

#[test]
fn streaming_ships_its_files_as_they_are() {
    let (orders, files) = submitter(json!({"streaming": {
        "input": ["/a", "/b"], "output": "/out", "mapper": "map.py", "reducer": "uniq -c",
        "args": ["-lazyOutput"], "files": {"map.py": "print(f'{{date}}')\n", "words.py": ""},
    }}));
    let command = orders.command.join("|");
    let start = "howdah|streaming|-files|/job/map.py,/job/words.py|-input|/a|-input|/b|-output|/out|-mapper|map.py|-reducer|uniq -c|-cmdenv|HOWDAH_RUN_DATE=2030-02-03|";
    assert!(command.starts_with(start) && command.ends_with("|-lazyOutput"), "{command}");
    assert_eq!(files, json!({"map.py": "print(f'{{date}}')\n", "words.py": ""}));
}

#[test]
fn a_script_travels_as_a_file_without_windows_marks() {
    let (_, files) = submitter(json!({"script": "\u{feff}echo $(date) {{date}}\r\nexit\r\n"}));
    assert_eq!(files, json!({".script": "echo $(date) 2030-02-03\nexit\n"}));
}

#[test]
fn a_jar_in_hdfs_is_downloaded_first() {
    let (orders, _) =
        submitter(json!({"jar": {"file": "hdfs:///a.jar", "mainClass": "Main", "args": ["x"]}}));
    assert_eq!(orders.command, ["howdah", "jar", "/tmp/job.jar", "Main", "x"]);
    assert_eq!(orders.downloads, [("hdfs:///a.jar".into(), "/tmp/job.jar".into())].into());
}

#[test]
fn spark_gets_its_own_settings_and_the_steps_win() {
    let (orders, _) = submitter(json!({
        "settings": {"spark.a": "job", "spark.b": "job", "dfs.replication": "2"},
        "steps": [{"name": "one", "settings": {"spark.b": "step"}, "spark": {
            "file": "main.py", "args": ["x"], "files": {"main.py": "", "lib.py": "", "words": ""},
        }}],
    }));
    let expected = "spark-submit --master yarn --deploy-mode cluster --py-files /job/lib.py \
                    --files /job/words --conf spark.a=job --conf spark.b=step /job/main.py x";
    assert_eq!(orders.command.join(" "), expected);
}

#[test]
fn spark_goes_to_the_jobs_queue_unless_it_has_its_own() {
    let command = |settings: Value| {
        submitter(json!({"settings": settings, "spark": {"file": "a.jar"}})).0.command[5..]
            .join(" ")
    };
    assert_eq!(command(json!({"mapreduce.job.queuename": "etl"})), "--queue etl a.jar");
    let both = json!({"mapreduce.job.queuename": "etl", "spark.yarn.queue": "ml"});
    assert_eq!(command(both), "--conf spark.yarn.queue=ml a.jar");
}

#[test]
fn names_fit_in_labels_and_stay_distinct() {
    let (long, longer, step) = ("j".repeat(62), "j".repeat(63), "s".repeat(32));
    let time = TIME.parse().unwrap();
    let mut all = vec![
        attempt_name("a", "b-c", 1),
        attempt_name("a-b", "c", 1),
        attempt_name(&long, &step, 100),
        attempt_name(&longer, &step, 100),
        attempt_name(&longer, &step, 101),
        run_name(&long, time),
        run_name(&longer, time),
    ];
    assert!(all.iter().all(|name| name.len() <= 63));
    all.sort();
    all.dedup();
    assert_eq!(all.len(), 7);
    assert_eq!(attempt_name("count", ONLY_STEP, 1), "count-job");
    assert_eq!(run_name("daily", time), "daily-20300203-0405");
}
