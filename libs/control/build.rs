fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let names = ["accounts.proto", "admin.proto", "datanode.proto", "raft.proto", "voters.proto"];
    let files = protox::compile(names, ["proto"])?;
    tonic_prost_build::configure().bytes(".").skip_debug(["BlockKeys"]).compile_fds(files)?;
    Ok(())
}
