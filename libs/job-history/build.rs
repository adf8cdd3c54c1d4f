fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folders = ["proto", "../yarn-wire/proto"];
    for folder in folders {
        println!("cargo::rerun-if-changed={folder}");
    }
    let files = protox::compile(["hadoop_jobs.proto"], folders)?;
    let mut config = prost_build::Config::new();
    config.extern_path(".hadoop.yarn", "::howdah_yarn_wire::hadoop").compile_fds(files)?;
    Ok(())
}
