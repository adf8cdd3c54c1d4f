//! Gathers the pages that document settings, which tell the operator the keys that Howdah knows.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const FOLDER: &str = "../docs/settings";
const OTHER_PAGE: &str = "../docs/mapreduce.md";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed={FOLDER}");
    println!("cargo::rerun-if-changed={OTHER_PAGE}");
    let mut pages = vec![PathBuf::from(OTHER_PAGE)];
    for entry in fs::read_dir(FOLDER)? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    let text = pages.iter().map(fs::read_to_string).collect::<io::Result<String>>()?;
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("settings.md"), text)
}
