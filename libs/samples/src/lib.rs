//! For tests only: files that earlier builds wrote must stay readable.
//!
//! A crate keeps them as `samples/v1/NAME`, `samples/v2/NAME` and so on. Never edit or remove one.
//! To change a format:
//!
//! 1. Raise its version, and keep a reader for the old version.
//! 2. Run `cargo test -p CRATE samples`. It fails, and names a temporary file in the new format.
//! 3. Move that file into the folder of the next number, and commit it.

use std::fs;
use std::path::Path;

/// Hands every sample called `name` to `verify`, which opens it and asserts its contents.
///
/// # Panics
///
/// If `written_now`, the same contents as this build writes them, is not among the samples.
pub fn check(crate_folder: &str, name: &str, written_now: &[u8], verify: impl Fn(&[u8])) {
    let folder = Path::new(crate_folder).join("samples");
    let versions = fs::read_dir(&folder).expect("the crate has a samples folder");
    let paths = versions.map(|version| version.expect("a listable folder").path().join(name));
    let mut is_sampled = false;
    for path in paths.filter(|path| path.exists()) {
        println!("opening {}", path.display());
        let sample = fs::read(path).expect("a readable sample");
        verify(&sample);
        is_sampled |= sample == written_now;
    }
    if !is_sampled {
        let new = tempfile::tempdir().expect("a temporary folder").keep().join(name);
        fs::write(&new, written_now).expect("a writable temporary folder");
        panic!("a format has changed: raise its version, and move {new:?} into {folder:?}/vN");
    }
}
