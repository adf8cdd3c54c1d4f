//! S3-compatible stores, named by `s3a://` URLs and reached with Hadoop's `fs.s3a.*` settings.
//!
//! - [`Bucket`] lists, reads, writes and deletes, and [`Stores`] keeps one for each name.
//! - [`Upload`] writes an object of any size. It can stop short, as a [`PendingUpload`] that another process completes.
//! - [`ObjectReader`] and [`ObjectWriter`] are for code that blocks.
//! - `settings` finds the endpoint and the credentials.
//!
//! The `object_store` crate does most calls, over our `transport`. Its paths cannot end in a slash, as a
//! folder's marker does, so `listing` and the markers go through `request`.

mod blocking;
mod bucket;
mod error;
#[cfg(fuzzing)]
pub mod fuzzing;
mod listing;
mod request;
mod settings;
mod transport;
mod upload;
mod url;

pub use blocking::{ObjectReader, ObjectWriter};
pub use bucket::{Bucket, Stores};
pub use error::{Error, ErrorKind, Result};
pub use listing::Entry;
pub use settings::{adopt_environment, is_secret};
pub use upload::{PendingUpload, Upload, UploadId};
pub use url::{ObjectUrl, is_url};
