//! The built-in examples on a real cluster. `e2e/examples` compares them with Apache's.

use std::fs;

use crate::harness::{Cluster, assert_has};

fn start() -> Cluster {
    Cluster::start(&["--datanodes", "1"])
}

#[test]
fn terasort_keeps_every_row_and_teravalidate_tells_sorted_from_unsorted() {
    let cluster = start();
    let generated = cluster.line("example teragen 3k /rows");
    assert_eq!(generated.code, Some(0), "{}", generated.stderr);
    let checksum = generated.stderr.lines().find_map(|line| line.strip_prefix("\t\tCHECKSUM="));
    let checksum = format!("checksum\t{:x}\n", checksum.unwrap().parse::<u64>().unwrap());

    for (output, setting) in [("/sampled", "false"), ("/even", "true")] {
        let options =
            format!("-Dmapreduce.job.reduces=3 -Dmapreduce.terasort.simplepartitioner={setting}");
        cluster.line(&format!("example terasort {options} /rows {output}")).success();
        cluster.line(&format!("example teravalidate {output} {output}-report")).success();
        assert_eq!(cluster.dfs(&["-cat", &format!("{output}-report/part-r-00000")]), checksum);
        let sizes = cluster.dfs(&["-stat", "%b", &format!("{output}/part-*")]);
        let is_a_third = |size: &str| (90_000..110_000).contains(&size.parse::<u32>().unwrap());
        assert_eq!(sizes.lines().filter(|size| is_a_third(size)).count(), 3, "{sizes}");
    }

    let unsorted = cluster.line("example teravalidate /rows /rows-report");
    assert_has(&unsorted.stderr, &["not sorted: /rows-report lists"]);
    let report = cluster.dfs(&["-cat", "/rows-report/part-r-00000"]);
    assert_has(&report, &[&checksum, "error\tmisorder in part-m-00000 between "]);
}

#[test]
fn grep_sort_and_pi_give_hadoops_answers() {
    let cluster = start();
    cluster.put("/text", "b\tdfs.x dfs.y\nc\tdfs.y\na\tdfs.z\n");
    cluster.line(r"example grep /text /found dfs\.(\w) 1").success();
    assert_eq!(cluster.dfs(&["-cat", "/found/part-r-00000"]), "2\ty\n1\tx\n1\tz\n");

    let sort =
        "example sort -inFormat org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat";
    let text = "org.apache.hadoop.io.Text";
    cluster.line(&format!("{sort} -outKey {text} -outValue {text} /text /sorted")).success();
    let sorted = cluster.dfs(&["-text", "/sorted/part-r-00000"]);
    assert_eq!(sorted, "a\tdfs.z\nb\tdfs.x dfs.y\nc\tdfs.y\n");
    let untyped = cluster.line("example sort -Dmapreduce.map.maxattempts=1 /sorted /again");
    assert_has(&untyped.failure(1), &["the records are (Text, Text), but -outKey and -outValue"]);

    let printed = cluster.line("example pi 10 100").success();
    assert!(printed.ends_with("Estimated value of Pi is 3.14800000000000000000\n"), "{printed}");
    assert_eq!(cluster.dfs(&["-find", "/", "-name", "QuasiMonteCarlo*"]), "");
}

#[test]
fn the_benchmarks_report_and_check_their_work() {
    let cluster = start();
    let report = |name| fs::read_to_string(cluster.scratch().join(name)).unwrap();
    let dfsio = |test: &str| {
        let options = "-nrFiles 2 -fileSize 768KB -resFile report";
        cluster.line(&format!("example TestDFSIO -Dmapreduce.map.maxattempts=1 {options} {test}"))
    };
    dfsio("-write -bufferSize 4099").success();
    dfsio("-read").success();
    assert_has(&report("report"), &["----- : write", "----- : read", "MBytes processed: 1.5\n"]);
    let file = "/benchmarks/TestDFSIO/io_data/test_io_1";
    cluster.dfs(&["-rm", file]);
    cluster.put(file, vec![b'0'; 768 << 10]);
    assert_has(&dfsio("-read").failure(254), &["test_io_1 is not as written"]);
    dfsio("-clean").success();
    assert_eq!(cluster.dfs(&["-ls", "/benchmarks"]), "");

    let nnbench = |operation: &str| {
        let options = "-maps 2 -numberOfFiles 3 -bytesToWrite 9 -readFileAfterOpen true";
        cluster.line(&format!("example nnbench {options} -operation {operation}"))
    };
    for operation in ["create_write", "open_read", "rename", "delete"] {
        nnbench(operation).success();
    }
    let report = report("NNBench_results.log");
    assert_eq!(report.matches("Successful file operations: 6\n").count(), 4, "{report}");
    assert_has(&nnbench("open_read").failure(255), &["3 operations failed", "file_"]);
}

#[test]
fn bad_arguments_get_hadoops_exit_codes() {
    let cluster = start();
    for (line, code, cause) in [
        ("teragen lots /out", 2, "ROWS cannot be \"lots\""),
        ("terasort /in", 2, "OUT is missing"),
        ("terasort -Dmapreduce.job.reduces=2 /absent /out", 255, "/absent"),
        ("teravalidate a b c", 1, "one argument too many"),
        ("grep /in /out a(?=b)", 2, "look-around"),
        ("sort -inFormat Mine /in /out", 2, "the input format Mine is unsupported"),
        ("pi 0 5", 2, "points in all"),
        ("TestDFSIO -append", 255, "-append is unsupported"),
        ("nnbench -operation chmod", 255, "create_write"),
        ("sudoku puzzle", 255, "the example \"sudoku\" is unsupported"),
    ] {
        assert_has(&cluster.line(&format!("example {line}")).failure(code), &[cause]);
    }
    assert_has(&cluster.line("example -help").success(), &["teravalidate"]);
}
