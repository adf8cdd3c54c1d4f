use super::*;
use crate::io::{InputFormat, OutputFormat, WritableType};
use crate::keys::{Order, Partitioner};

fn parse(line: &str) -> Result<Request, Refusal> {
    let mut conf = Configuration::new();
    let options = Options::parse(&mut conf, line.split_whitespace().map(String::from).collect())?;
    let inputs = inputs(&conf, &options)?;
    request(conf, options, inputs)
}

fn parse_with(extra: &str) -> Result<Request, Refusal> {
    parse(&format!("-D mapreduce.job.reduces=5 -input a,b/{{c,d}} -output o -mapper cat {extra}"))
}

#[test]
fn lists_add_up() {
    let request = parse_with("-input e f -files x,y#z -file v w --archives u.zip").unwrap();
    assert_eq!(request.inputs[0].patterns(), ["a", "b/{c,d}", "e", "f"]);
    assert_eq!(request.files, ["x", "y#z", "v", "w"]);
    assert_eq!(request.archives, ["u.zip"]);
}

#[test]
fn the_most_specific_option_sets_the_number_of_reducers() {
    for (extra, reducers) in [
        ("", "5"),
        ("-Dmapred.reduce.tasks=4", "4"),
        ("-jobconf mapred.reduce.tasks=4", "4"),
        ("-numReduceTasks 3 -D mapred.reduce.tasks=4", "3"),
        ("-reducer NONE -numReduceTasks 3", "0"),
    ] {
        assert_eq!(parse_with(extra).unwrap().conf.get(REDUCERS).unwrap(), reducers, "{extra}");
    }
}

#[test]
fn each_input_has_its_own_format() {
    let request = parse_with(
        "-inputformat org.apache.avro.mapred.AvroAsTextInputFormat \
         -mapinput x,y SequenceFileAsTextInputFormat IdentityMapper",
    );
    let formats: Vec<_> = request.unwrap().inputs.into_iter().map(|spec| spec.format).collect();
    assert_eq!(formats, [InputFormat::AvroAsText, InputFormat::SequenceFileAsText]);
}

#[test]
fn the_programs_decide_the_types() {
    let request = parse("-input i -output o -mapper InverseMapper -lazyOutput").unwrap();
    let lines = OutputFormat::typed_text(&request.conf, WritableType::Text, WritableType::Long);
    assert_eq!(request.output_format, lines.unwrap().lazy());
    assert_eq!(parse("-input i -output o").unwrap().keys.order, Order::Number(WritableType::Long));
    let keys = parse_with("-io rawbytes").unwrap().keys;
    assert_eq!(keys.partitioner, Partitioner::Hash(WritableType::Bytes));
}

#[test]
fn a_script_is_not_taken_for_a_class() {
    for reducer in ["reduce.py", "my.own.R", "my.own.Rscript -file lib/my.own.Rscript"] {
        assert!(parse_with(&format!("-reducer {reducer}")).is_ok(), "{reducer}");
    }
}

#[test]
fn a_refusal_names_the_option_and_the_way_out() {
    for (extra, words) in [
        ("-libjars a.jar", ["-libjars: jars are unsupported", "howdah jar"]),
        ("-reducer com.example.Sum", ["-reducer com.example.Sum: this Java class", "howdah jar"]),
        ("-inputformat my.Format", ["-inputformat my.Format: this Java class", "howdah jar"]),
        ("-outputformat Format", ["-outputformat Format: this Java class", "howdah jar"]),
        ("-inputreader StreamXmlRecordReader,begin=<a>", ["stream.recordreader.end", ""]),
        ("-outputformat AvroJsonOutputFormat", ["avro.output.schema", ""]),
        ("-io json", ["stream.map.input", "typedbytes"]),
        ("-reducer LongSumReducer", ["-reducer", "values of the type Long"]),
        ("-mapinput x TextInputFormat IdentityMapper", ["-mapinput", "the same types"]),
        ("-D mapred.input.format.class=X", ["mapred.input.format.class", "use -inputformat"]),
        ("-D mapred.output.compress=true -D mapred.output.compression.codec=Lzo", ["Lzo", "Gzip"]),
        ("-mapper wc", ["-mapper: it may be given only once", ""]),
        ("-cmdenv", ["-cmdenv: a value is missing", ""]),
        ("stray", ["stray: unknown option", ""]),
    ] {
        let message = parse_with(extra).err().unwrap().to_string();
        assert!(words.iter().all(|word| message.contains(word)), "{message}");
    }
}

#[test]
fn older_options_set_properties_too_and_definitions_win() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let from_file: Configuration = [("a", "file"), ("b", "file")].into_iter().collect();
    std::fs::write(&file, from_file.to_xml()).unwrap();
    let path = file.path().display();
    let request =
        parse_with(&format!("-D a=flag -additionalconfspec {path} -dfs nn:1 -background"));
    let Request { conf, background, .. } = request.unwrap();
    let found = ["a", "b", "fs.defaultFS"].map(|key| conf.get(key).unwrap());
    assert_eq!(found, ["flag", "file", "hdfs://nn:1"]);
    assert!(background);
}
