fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let mut protos = Vec::new();
    for entry in std::fs::read_dir("proto")? {
        protos.push(entry?.path());
    }
    protos.sort();
    let files = protox::compile(protos, ["proto"])?;
    let mut builder = tonic_prost_build::configure().bytes(".").btree_map(".");
    builder = builder.skip_debug([".howdah.yarn.Mandate"]);
    builder = builder.extern_path(".hadoop.common.TokenProto", "::howdah_security::Token");
    for ordered in ["ApplicationId", "AttemptId", "ContainerId", "NodeId"] {
        builder =
            builder.type_attribute(format!(".howdah.yarn.{ordered}"), "#[derive(PartialOrd, Ord)]");
    }
    builder.compile_fds(files)?;
    Ok(())
}
