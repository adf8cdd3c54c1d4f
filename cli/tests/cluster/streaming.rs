//! Streaming's options and formats on a real cluster. `e2e/streaming` compares them with Apache's.

use std::fs;

use crate::harness::{Cluster, assert_has};

fn start() -> Cluster {
    Cluster::start(&["--datanodes", "1"])
}

/// Runs a job that must succeed, and returns its log.
#[track_caller]
fn stream(cluster: &Cluster, options: &str) -> String {
    let outcome = cluster.line(&format!("streaming {options}"));
    assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    outcome.stderr
}

#[test]
fn records_survive_a_chain_of_formats_and_splits() {
    let cluster = start();
    let lines: String =
        (0..30_000).map(|number| format!("{number:05}\t{}\n", number * 7)).collect();
    cluster.put("/tmp/0", &lines);
    let codec = "-Dmapred.output.compress=true \
                 -Dmapred.output.compression.codec=org.apache.hadoop.io.compress";
    for (number, options) in (1..).zip([
        format!("{codec}.BZip2Codec -mapper cat"),
        format!(
            "{codec}.ZStandardCodec -Dmapred.output.compression.type=BLOCK -mapper cat \
                 -outputformat SequenceFileOutputFormat"
        ),
        "-inputformat SequenceFileInputFormat -outputformat SequenceFileOutputFormat".to_owned(),
        "-inputformat AutoInputFormat -mapper cat -outputformat AvroTextOutputFormat".to_owned(),
        "-inputformat AvroAsTextInputFormat -mapper cat -Dstream.map.input=keyonlytext".to_owned(),
    ]) {
        let paths = format!("-input /tmp/{} -output /tmp/{number}", number - 1);
        let log = stream(&cluster, &format!("-Dmapreduce.job.maps=3 {paths} {options}"));
        assert_has(&log, &["Map input records=30000"]);
    }
    assert!(cluster.dfs(&["-cat", "/tmp/5/part-00000"]) == lines);
}

#[test]
fn inputs_have_their_own_mappers_and_keys_name_folders() {
    let cluster = start();
    cluster.dfs(&["-mkdir", "/tmp/small"]);
    for (path, text) in [("small/1", "a\t1\n"), ("small/2", "b/c\t2\n"), ("pairs", "3\ta\n")] {
        cluster.put(&format!("/tmp/{path}"), text);
    }
    let log = stream(
        &cluster,
        "-Dhowdah.mapreduce.input.combine=true -input /tmp/small -mapper cat \
         -mapinput /tmp/pairs KeyValueTextInputFormat InverseMapper \
         -outputformat TextByKeyOutputFormat -output /tmp/out -numReduceTasks 1",
    );
    assert_has(&log, &["number of splits:2"]);
    assert_eq!(cluster.dfs(&["-cat", "/tmp/out/a/part-00000"]), "1\n3\n");
    assert_eq!(cluster.dfs(&["-cat", "/tmp/out/b/c/part-00000"]), "2\n");
    cluster.line("dfs -test -e /tmp/out/part-00000").failure(1);
}

#[test]
fn archives_and_files_in_hdfs_reach_the_working_folder() {
    let cluster = start();
    fs::write(cluster.scratch().join("packed"), "from the archive\n").unwrap();
    assert!(cluster.program("tar").args(["czf", "a.tgz", "packed"]).status().unwrap().success());
    fs::write(cluster.scratch().join("show"), "cat lib/packed tree/leaf cached").unwrap();
    cluster.dfs(&["-mkdir", "/tmp/tree"]);
    cluster.put("/tmp/tree/leaf", "from HDFS\n");
    cluster.put("/tmp/in", "");
    stream(
        &cluster,
        "-files show,hdfs:///tmp/tree -archives a.tgz#lib -cacheFile /tmp/tree/leaf#cached \
         -input /tmp/in -output /tmp/out -mapper show -reducer NONE -io keyonlytext",
    );
    let shown = cluster.dfs(&["-cat", "/tmp/out/part-00000"]);
    assert_eq!(shown, "from the archive\nfrom HDFS\nfrom HDFS\n");

    let job = "streaming -input /tmp/in -output /tmp/never -archives";
    assert_has(&cluster.line(&format!("{job} show")).failure(1), &["must end in one of .zip"]);
    assert_has(&cluster.line(&format!("{job} absent.zip")).failure(2), &["does not exist"]);
}

#[test]
fn a_file_in_the_wrong_format_fails_the_job_and_is_named() {
    let cluster = start();
    cluster.put("/tmp/text.bz2", "plain text\n");
    for (format, cause) in [
        ("TextInputFormat", "it is not bzip2"),
        ("SequenceFileAsTextInputFormat", "it is not a SequenceFile"),
        ("AvroJsonInputFormat", "it is not an Avro container file"),
    ] {
        let job = format!(
            "streaming -Dmapreduce.map.maxattempts=1 -input /tmp/text.bz2 -output /tmp/out \
             -inputformat {format}"
        );
        assert_has(&cluster.line(&job).failure(1), &["cannot read /tmp/text.bz2", cause]);
    }
}
