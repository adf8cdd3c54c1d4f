const FILES: [&str; 11] = [
    "access.proto",
    "blocks.proto",
    "client_admin.proto",
    "client_data.proto",
    "client_namespace.proto",
    "client_optional.proto",
    "client_snapshots.proto",
    "common.proto",
    "files.proto",
    "ha_service.proto",
    "transfer.proto",
];

/// `src/secrets.rs` shows these without their secrets.
const SECRETS: [&str; 2] = ["TokenProto", "DataEncryptionKeyProto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(FILES, ["proto"])?;
    prost_build::Config::new().bytes(["."]).skip_debug(SECRETS).compile_fds(files)?;
    Ok(())
}
