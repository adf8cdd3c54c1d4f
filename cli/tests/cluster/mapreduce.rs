//! MapReduce jobs on a real cluster, with real kills.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, Outcome, assert_has, wait_until};

const ONE_MAP_PER_FILE: &str = "-Dmapreduce.job.maps=1";
const ROOM_FOR_TWO: &str = "-Dyarn.nodemanager.resource.cpu-vcores=2";

/// Copies its input once the test has written a file named `open`, wherever `GATE` points. The task
/// numbered `EXEMPT` does not wait.
const GATED_CAT: &str = r#"
echo reporter:counter:Mine,started,1 >&2
until [ -e "$GATE/open" ] || [ "$mapreduce_task_partition" = "$EXEMPT" ]; do sleep 0.02; done
exec cat
"#;

/// About 40 bytes a line, from a vocabulary that is large beside a 1 MiB sort buffer.
fn text(lines: u64) -> String {
    let mut text = String::new();
    for word in 0..lines * 6 {
        let ending = ["\t", " ", "  ", " ", " ", ["\n", "\r\n"][word as usize / 6 % 2]];
        write!(text, "w{}{}", word * word % 60_013, ending[word as usize % 6])
            .expect("a String takes any text");
    }
    text
}

fn word_counts(text: &str) -> Vec<String> {
    let mut counts = BTreeMap::<_, u32>::new();
    text.split_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
    counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect()
}

fn names_in(cluster: &Cluster, folder: &str) -> Vec<String> {
    let listing = cluster.dfs(&["-ls", folder]);
    listing.lines().filter_map(|line| Some(line.rsplit_once('/')?.1.to_owned())).collect()
}

/// What is in `/tmp`, but for the cluster's own folder of logs.
fn leftovers(cluster: &Cluster) -> Vec<String> {
    names_in(cluster, "/tmp").into_iter().filter(|name| name != "logs").collect()
}

fn job_id(log: &str) -> &str {
    log.split_whitespace().find(|word| word.starts_with("job_")).expect("a job id")
}

fn sorted_output(cluster: &Cluster, folder: &str) -> Vec<String> {
    let text = cluster.dfs(&["-cat", &format!("{folder}/part-*")]);
    let mut lines: Vec<_> = text.lines().map(String::from).collect();
    lines.sort();
    lines
}

#[track_caller]
fn log_of_success(outcome: Outcome) -> String {
    assert_eq!((outcome.code, &*outcome.stdout), (Some(0), ""), "{}", outcome.stderr);
    outcome.stderr
}

#[track_caller]
fn counter(log: &str, name: &str) -> u64 {
    let value = log.lines().find_map(|line| line.strip_prefix(&format!("\t\t{name}=")));
    value.unwrap_or_else(|| panic!("no counter {name} in {log}")).parse().expect("a number")
}

fn streaming(cluster: &Cluster, output: &str, options: &[&str]) -> Outcome {
    cluster.run(&[&["streaming", "-input", "/tmp/in", "-output", output], options].concat())
}

/// A streaming job whose `gate.sh` tasks wait until [`Self::open_gate`].
struct GatedJob<'a> {
    cluster: &'a Cluster,
    client: Child,
    /// Holds the gate and the client's log.
    folder: PathBuf,
}

impl<'a> GatedJob<'a> {
    /// Returns once a task waits at the gate.
    fn start(cluster: &'a Cluster, name: &str, options: &[&str]) -> Self {
        let folder = cluster.scratch().join(name);
        fs::create_dir(&folder).expect("a new folder");
        fs::write(cluster.scratch().join("gate.sh"), GATED_CAT).expect("a script");
        let gate = format!("GATE={}", folder.display());
        let mut command = cluster.command(&["streaming", "-file", "gate.sh", "-cmdenv", &gate]);
        command.args(["-input", "/tmp/in", "-output", "/tmp/out"]).args(options);
        command.stdin(Stdio::null()).stderr(File::create(folder.join("log")).expect("a log file"));
        let job = Self { cluster, client: command.spawn().expect("howdah runs"), folder };
        wait_until("a task waits at the gate", || !job.waiting_tasks().is_empty());
        job
    }

    fn waiting_tasks(&self) -> Vec<Pid> {
        processes_with(&format!("GATE={}\0", self.folder.display()), "gate.sh")
    }

    fn masters(&self) -> Vec<Pid> {
        processes_with(
            &format!("LOCAL_DIRS={}", self.cluster.dir().display()),
            "-container\0master",
        )
    }

    fn open_gate(&self) {
        fs::write(self.folder.join("open"), "").expect("the gate opens");
    }

    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).expect("its log")
    }

    fn live_counter(&self, group: &str, name: &str) -> u64 {
        let shown = self.cluster.run(&["job", "-counter", job_id(&self.log()), group, name]);
        shown.stdout.trim().parse().unwrap_or_default()
    }

    fn wait(&mut self) -> Outcome {
        let code = self.client.wait().expect("the client ends").code();
        Outcome { code, stdout: String::new(), stderr: self.log() }
    }
}

impl Drop for GatedJob<'_> {
    fn drop(&mut self) {
        _ = self.client.kill();
        _ = self.client.wait();
    }
}

/// The variable holds the test's own folder, so no other test's process can match.
fn processes_with(variable: &str, argument: &str) -> Vec<Pid> {
    let matching = fs::read_dir("/proc").expect("the process table").flatten().filter(|process| {
        let read = |name| fs::read_to_string(process.path().join(name)).unwrap_or_default();
        read("cmdline").contains(argument) && read("environ").contains(variable)
    });
    matching
        .filter_map(|process| Pid::from_raw(process.file_name().to_str()?.parse().ok()?))
        .collect()
}

#[test]
fn word_count_is_exact_across_blocks_spills_and_reducers() {
    let cluster = Cluster::start(&["-Ddfs.blocksize=1m"]);
    let text = text(60_000);
    cluster.put("/tmp/in", format!("\u{feff}{}", text.trim_end()));
    let log = log_of_success(cluster.run(&[
        "example",
        "wordcount",
        "-Dmapreduce.task.io.sort.mb=1",
        "-Dmapreduce.task.io.sort.factor=2",
        "-Dmapreduce.job.reduces=2",
        "/tmp/in",
        "/tmp/out",
    ]));
    assert!(sorted_output(&cluster, "/tmp/out") == word_counts(&text));
    assert_eq!(leftovers(&cluster), ["in", "out"]);
    assert_eq!(names_in(&cluster, "/tmp/out"), ["_SUCCESS", "part-r-00000", "part-r-00001"]);
    assert!(log.contains(" map 100% reduce 100%\n"), "{log}");
    assert!(counter(&log, "Data-local map tasks") >= 3, "{log}");
    assert_eq!(counter(&log, "Shuffled Maps "), 6);
    assert_eq!(counter(&log, "HDFS: Number of bytes written"), counter(&log, "Bytes Written"));
    assert_eq!(counter(&log, "Map input records"), 60_000);
    assert_eq!(counter(&log, "Map output records"), 360_000);
    assert!(counter(&log, "Map spills") > 10, "{log}");

    cluster.put("/tmp/few", "b a b\n");
    let map_only = ["example", "wordcount", "-Dmapreduce.job.reduces=0", "/tmp/few", "/tmp/ones"];
    log_of_success(cluster.run(&map_only));
    assert_eq!(cluster.dfs(&["-cat", "/tmp/ones/part-m-00000"]), "b\t1\na\t1\nb\t1\n");
}

#[test]
fn streaming_runs_sent_scripts_with_key_fields_and_counters() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.dfs(&["-mkdir", "/tmp/in"]);
    cluster.put("/tmp/in/one", "b.2.x\na.1.y\nb.2.x\n");
    cluster.put("/tmp/in/empty", "");
    cluster.put("/tmp/in/_hidden", "z.9.z\n");
    let mapper = "#!/bin/sh\necho reporter:counter:Mine,maps,1 >&2\ncat\ncat lib/$EXTRA\n";
    fs::write(cluster.scratch().join("map.sh"), mapper).unwrap();
    fs::create_dir(cluster.scratch().join("data")).unwrap();
    fs::write(cluster.scratch().join("data/extra"), "c.3\n").unwrap();
    let options = [
        [ONE_MAP_PER_FILE, "-Dstream.map.output.field.separator=."],
        ["-D", "stream.num.map.output.key.fields=2"],
        ["-files", "map.sh,data#lib"],
        ["-cmdenv", "EXTRA=extra"],
        ["-mapper", "map.sh"],
        ["-combiner", "uniq"],
        ["-reducer", "tr a-z A-Z"],
    ];
    let log = log_of_success(streaming(&cluster, "/tmp/out", options.as_flattened()));
    assert_eq!(cluster.dfs(&["-cat", "/tmp/out/part-00000"]), "A.1\tY\nB.2\tX\nC.3\t\nC.3\t\n");
    assert!(log.contains("\tMine\n\t\tmaps=2\n"), "{log}");

    let map_only = [ONE_MAP_PER_FILE, "-mapper", "cat", "-reducer", "NONE"];
    log_of_success(streaming(&cluster, "/tmp/copy", &map_only));
    assert_eq!(names_in(&cluster, "/tmp/copy"), ["_SUCCESS", "part-00000", "part-00001"]);
    assert_eq!(cluster.dfs(&["-cat", "/tmp/copy/part-00000"]), "b.2.x\t\na.1.y\t\nb.2.x\t\n");
}

#[test]
fn a_bad_job_is_refused_before_any_work() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    let refusal = |output, options: &[&str], code| {
        let log =
            streaming(&cluster, output, &[&["-mapper", "cat"], options].concat()).failure(code);
        assert!(!log.contains("Running job"), "{log}");
        log
    };
    assert!(refusal("/tmp/out", &[], 5).contains("Input path does not exist"));
    cluster.put("/tmp/in", "a\n");
    cluster.put("/tmp/in.xz", "7zXZ");
    assert!(refusal("/user", &[], 4).contains("already exists"));
    assert!(refusal("/tmp/out", &["-input", "/tmp/*.xz"], 5).contains("unsupported compression"));
    assert!(refusal("/tmp/out", &["-input", "/"], 5).contains("Not a file"));
    assert!(refusal("/tmp/out", &["-Dmapreduce.map.skip.maxrecords=1"], 3).contains("unsupported"));
    assert!(refusal("/tmp/out", &["-file", "absent.sh"], 2).contains("absent.sh"));
    assert!(refusal("/tmp/out", &["-Dmapreduce.job.priority=urgent"], 3).contains("VERY_HIGH"));
    assert!(refusal("/tmp/out", &["-Dmapreduce.job.queuename=nowhere"], 5).contains("nowhere"));
    let log = cluster.run(&["example", "wordcount", "/tmp/in", "/user"]).failure(255);
    assert!(log.contains("already exists"), "{log}");
    assert_eq!(leftovers(&cluster), ["in", "in.xz"]);
}

#[test]
fn only_a_successful_attempt_leaves_output_or_counts() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/tmp/in", "a\n");
    let flaky = "sh -c 'cat; echo reporter:counter:Mine,tries,1 >&2; echo oops >&2; \
                 case $mapreduce_task_attempt_id in *_0) exit 7;; *_1) kill -9 $PPID;; esac'";
    let options = [ONE_MAP_PER_FILE, "-mapper", flaky, "-reducer", "NONE"];
    let log = log_of_success(streaming(&cluster, "/tmp/out", &options));
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t"]);
    assert_eq!((counter(&log, "Failed map tasks"), counter(&log, "tries")), (2, 1));

    let failing =
        "sh -c 'cat; [ $mapreduce_task_partition = 0 ] || { echo last words >&2; exit 7; }'";
    let options = ["-mapper", "cat", "-reducer", failing, "-numReduceTasks", "2"];
    let log = streaming(&cluster, "/tmp/failed", &options).failure(1);
    assert!(log.contains("failed with code 7\nLast lines of stderr:\nlast words\n"), "{log}");
    assert_eq!(counter(&log, "Failed reduce tasks"), 4);

    let options =
        ["-Dmapreduce.task.timeout=700", "-Dmapreduce.map.maxattempts=1", "-mapper", "sleep 999"];
    let log = streaming(&cluster, "/tmp/stuck", &options).failure(1);
    assert!(log.contains("Timed out after 0.7 secs"), "{log}");
    assert_eq!(leftovers(&cluster), ["in", "out"]);
}

#[test]
fn map_output_lost_with_its_node_is_made_again() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/tmp/in", "a\nb\nc\nd\n");
    let options = ["-mapper", "cat", "-reducer", "gate.sh", "-numReduceTasks", "5"];
    let mut job = GatedJob::start(&cluster, "job", &options);
    let tasks = job.waiting_tasks();
    cluster.kill("nodemanager-0");
    wait_until("the node's tasks are gone", || !job.waiting_tasks().contains(&tasks[0]));
    job.open_gate();
    let log = log_of_success(job.wait());
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t", "c\t", "d\t"]);
    assert_eq!(counter(&log, "Map input records"), 4);
}

#[test]
fn a_reducer_fetches_while_a_map_still_runs() {
    let cluster = Cluster::start(&["--datanodes", "1", ROOM_FOR_TWO]);
    cluster.put("/tmp/in", "a\nb\n");
    let mut job = GatedJob::start(&cluster, "job", &["-mapper", "gate.sh", "-cmdenv", "EXEMPT=0"]);
    wait_until("one map's output is fetched", || {
        job.live_counter("Map-Reduce Framework", "SHUFFLED_MAPS") == 1
    });
    job.open_gate();
    assert_eq!(counter(&log_of_success(job.wait()), "Launched reduce tasks"), 1);
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t"]);
}

#[test]
fn reducers_that_fill_the_cluster_give_way_to_a_map_whose_output_is_damaged() {
    let cluster = Cluster::start(&["--datanodes", "1", ROOM_FOR_TWO]);
    cluster.put("/tmp/in", "a\nb\n");
    let late = "-Dmapreduce.job.reduce.slowstart.completedmaps=1";
    let options = [late, "-mapper", "gate.sh", "-cmdenv", "EXEMPT=0", "-numReduceTasks", "3"];
    let mut job = GatedJob::start(&cluster, "job", &options);
    wait_until("a map is done", || job.live_counter("File System Counters", "HDFS_BYTES_READ") > 0);
    let find = cluster.program("find").arg(cluster.dir()).args(["-name", "file.out"]).output();
    let output = String::from_utf8(find.unwrap().stdout).unwrap();
    let length = fs::read(output.trim()).unwrap().len();
    fs::write(output.trim(), vec![0; length]).unwrap();
    job.open_gate();
    let log = log_of_success(job.wait());
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t"]);
    assert_has(&log, &["A reducer could not fetch its output"]);
    assert_eq!((counter(&log, "Launched map tasks"), counter(&log, "Failed map tasks")), (3, 1));
    assert!(counter(&log, "Killed reduce tasks") > 0, "{log}");
}

#[test]
fn a_task_that_is_pre_empted_for_another_queue_has_not_failed() {
    let queues = "-Dyarn.scheduler.capacity.root.queues=default,other";
    let hasty = "-Dyarn.resourcemanager.monitor.capacity.preemption.max_wait_before_kill=100ms";
    let cluster = Cluster::start(&["--datanodes", "1", ROOM_FOR_TWO, queues, hasty]);
    cluster.put("/tmp/in", "a\nb\n");
    let options = ["-Dmapreduce.map.maxattempts=1", "-mapper", "gate.sh"];
    let mut job = GatedJob::start(&cluster, "job", &options);
    wait_until("it fills the cluster", || job.live_counter("Mine", "started") == 2);
    let options = ["-Dmapreduce.job.queuename=other", "-mapper", "cat"];
    log_of_success(streaming(&cluster, "/tmp/other", &options));
    job.open_gate();
    assert!(counter(&log_of_success(job.wait()), "Killed map tasks") > 0);
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t"]);
}

#[test]
fn a_new_master_keeps_the_finished_maps_and_reducers() {
    let cluster = Cluster::start(&["--datanodes", "1", ROOM_FOR_TWO]);
    cluster.put("/tmp/in", "b\na\n");
    let options = ["-mapper", "cat", "-reducer", "gate.sh", "-numReduceTasks", "2"];
    let mut job =
        GatedJob::start(&cluster, "job", &[&options[..], &["-cmdenv", "EXEMPT=0"]].concat());
    wait_until("one reducer is done and the other has started", || {
        job.live_counter("File System Counters", "HDFS_BYTES_WRITTEN") > 0
            && job.live_counter("Mine", "started") == 2
    });
    kill_process(job.masters()[0], Signal::KILL).unwrap();
    wait_until("the next master starts", || job.log().contains("attempt 2 takes over"));
    job.open_gate();
    let log = log_of_success(job.wait());
    let names = ["Launched map tasks", "Launched reduce tasks", "Killed reduce tasks", "started"];
    assert_eq!(names.map(|name| counter(&log, name)), [2, 3, 1, 2]);
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t"]);
    assert_eq!(leftovers(&cluster), ["in", "out"]);
}

#[test]
fn a_new_master_takes_back_the_files_of_an_unfinished_commit() {
    let cluster = Cluster::start(&["--datanodes", "1", ROOM_FOR_TWO]);
    cluster.put("/tmp/in", "b\na\n");
    let options = ["-mapper", "gate.sh", "-reducer", "NONE", "-cmdenv", "EXEMPT=0"];
    let mut job = GatedJob::start(&cluster, "job", &options);
    wait_until("a map is done", || {
        job.live_counter("File System Counters", "HDFS_BYTES_WRITTEN") > 0
    });
    // This is where a commit puts the file first.
    let staging = format!("/tmp/_temporary.{}", job_id(&job.log()));
    let part = format!("{staging}/attempt_*_m_000000_0/part-00000");
    cluster.dfs(&["-mv", &part, &format!("{staging}/output-1")]);
    kill_process(job.masters()[0], Signal::KILL).unwrap();
    job.open_gate();
    assert_eq!(counter(&log_of_success(job.wait()), "Launched map tasks"), 3);
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t"]);
}

#[test]
fn a_master_that_may_no_longer_commit_leaves_the_job_to_the_next() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/tmp/in", "a\n");
    let mut job = GatedJob::start(&cluster, "job", &["-mapper", "cat", "-reducer", "gate.sh"]);
    // A successor does this first, while the master that it replaces may still be alive.
    let staging = format!("/tmp/_temporary.{}", job_id(&job.log()));
    cluster.dfs(&["-mv", &format!("{staging}/output-1"), &format!("{staging}/fenced-output-1")]);
    job.open_gate();
    assert_has(&log_of_success(job.wait()), &["attempt 2 takes over"]);
    assert_eq!(cluster.dfs(&["-cat", "/tmp/out/*"]), "a\t\n");
}

#[test]
fn a_commit_that_yarn_never_heard_of_still_counts() {
    let patient = "-Dyarn.nm.liveness-monitor.expiry-interval-ms=120s";
    let cluster = Cluster::start(&["--datanodes", "1", patient]);
    cluster.put("/tmp/in", "a\n");
    let mut job = GatedJob::start(&cluster, "job", &["-mapper", "cat", "-reducer", "gate.sh"]);
    kill_process(cluster.pid("resourcemanager-0"), Signal::STOP).unwrap();
    job.open_gate();
    wait_until("the output appears", || names_in(&cluster, "/tmp").contains(&"out".to_owned()));
    kill_process(job.masters()[0], Signal::KILL).unwrap();
    cluster.kill("resourcemanager-0");
    let log = log_of_success(job.wait());
    assert!(log.contains("master was lost"), "{log}");
    assert_eq!(counter(&log, "Reduce output records"), 1);
    assert_eq!(cluster.dfs(&["-cat", "/tmp/out/*"]), "a\t\n");
    assert_eq!(leftovers(&cluster), ["in", "out"]);
}

#[test]
fn a_backup_overtakes_an_attempt_that_hangs() {
    let cluster = Cluster::start(&["--datanodes", "2"]);
    cluster.put("/tmp/in", "a\nb\nc\nd\n");
    let hanging = "sh -c 'cat; case $mapreduce_task_attempt_id in *_000000_0) sleep 999;; esac'";
    let options = ["-mapper", hanging, "-reducer", hanging, "-numReduceTasks", "2"];
    let log = log_of_success(streaming(&cluster, "/tmp/out", &options));
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["a\t", "b\t", "c\t", "d\t"]);
    assert!(counter(&log, "Killed map tasks") > 0 && counter(&log, "Killed reduce tasks") > 0);
    assert_eq!(counter(&log, "Map input records"), 4);
}

#[test]
fn the_files_that_winning_attempts_leave_in_their_folders_are_committed() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/tmp/in", "a\nb\n");
    let script = r#"
        cat
        howdah dfs -mkdir -p "$mapreduce_task_output_dir/side"
        howdah dfs -touchz "$mapreduce_task_output_dir/side/${NAME:-${mapreduce_task_attempt_id##*_m_}}"
        case $mapreduce_task_attempt_id in *_000001_0) exit 1;; esac
    "#;
    fs::write(cluster.scratch().join("side.sh"), script).unwrap();
    let options = ["-file", "side.sh", "-mapper", "side.sh"];
    log_of_success(streaming(&cluster, "/tmp/out", &options));
    assert_eq!(names_in(&cluster, "/tmp/out"), ["_SUCCESS", "part-00000", "side"]);
    assert_eq!(names_in(&cluster, "/tmp/out/side"), ["000000_0", "000001_1"]);

    let one_name = [&options[..], &["-cmdenv", "NAME=same"]].concat();
    let log = streaming(&cluster, "/tmp/clash", &one_name).failure(1);
    assert_has(&log, &["both wrote the file side/same"]);
    assert_eq!(leftovers(&cluster), ["in", "out"]);
}

#[test]
fn a_job_in_the_background_runs_to_its_end_and_leaves_a_record() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/tmp/in", "a\nb\n");
    let options = ["-Dmapreduce.job.name=quiet one", "-mapper", "cat", "-background"];
    let log = log_of_success(streaming(&cluster, "/tmp/out", &options));
    assert!(!log.contains("Counters"), "{log}");
    wait_until("the job has ended", || leftovers(&cluster) == ["in", "out"]);
    let record = cluster.run(&["job", "-history", job_id(&log)]).success();
    assert_has(&record, &["quiet one", "SUCCEEDED"]);
}

#[test]
fn ctrl_c_kills_the_job_and_leaves_nothing() {
    let cluster = Cluster::start(&["--datanodes", "1"]);
    cluster.put("/tmp/in", "a\n");
    let mut job = GatedJob::start(&cluster, "job", &["-mapper", "gate.sh"]);
    for signal in [Signal::INT, Signal::TERM] {
        kill_process(Pid::from_child(&job.client), signal).unwrap();
    }
    assert!(job.wait().failure(6).contains("failed with state KILLED"));
    wait_until("its processes are gone", || {
        job.waiting_tasks().is_empty() && job.masters().is_empty()
    });
    assert_eq!(leftovers(&cluster), ["in"]);
    assert_has(&cluster.run(&["job", "-history", job_id(&job.log())]).success(), &["KILLED"]);
}

#[test]
fn of_two_jobs_with_one_output_folder_the_first_to_finish_wins() {
    let cluster = Cluster::start(&[]);
    cluster.put("/tmp/in", "a\n");
    let options = [ONE_MAP_PER_FILE, "-mapper", "gate.sh", "-numReduceTasks", "2"];
    let mut slow = GatedJob::start(&cluster, "slow", &options);
    log_of_success(streaming(&cluster, "/tmp/out", &["-mapper", "tr a b"]));
    slow.open_gate();
    assert!(slow.wait().failure(1).contains("/tmp/out already exists"));
    assert_eq!(names_in(&cluster, "/tmp/out"), ["_SUCCESS", "part-00000"]);
    assert_eq!(sorted_output(&cluster, "/tmp/out"), ["b\t"]);
}
