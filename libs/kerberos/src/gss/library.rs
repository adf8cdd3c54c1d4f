//! The C interface of RFC 2744, with MIT's one extension for naming a keytab.

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

use crate::{Error, Result};

const FILE_NAME: &str = "libgssapi_krb5.so.2";

/// A name, a credential or a context, which only the library can look into.
pub type Handle = *mut c_void;
/// Frees a [`Handle`] of one kind.
pub type Release = unsafe extern "C" fn(minor: &mut u32, &mut Handle) -> u32;

/// Bytes that we lend to the library.
#[repr(C)]
pub struct Input<'a>(usize, *const u8, PhantomData<&'a [u8]>);

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.len(), bytes.as_ptr(), PhantomData)
    }
}

/// Bytes that the library allocates for us.
#[repr(C)]
pub struct Output(usize, *mut u8);

impl Output {
    pub fn empty() -> Self {
        Self(0, null_mut())
    }

    pub fn take(mut self, library: &Library) -> Vec<u8> {
        if self.1.is_null() {
            return Vec::new();
        }
        // SAFETY: only the library fills the fields, with an allocation of that length.
        let bytes = unsafe { std::slice::from_raw_parts(self.1, self.0) }.to_vec();
        // SAFETY: the allocation is the library's, and `self` ends here.
        unsafe { (library.gss_release_buffer)(&mut 0, &mut self) };
        bytes
    }
}

#[repr(C)]
pub struct Oid(u32, *const u8);

impl Oid {
    /// 1.2.840.113554.1.2.2
    pub const KERBEROS: Self = Self::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
    /// 1.2.840.113554.1.2.2.1: a principal as it is written, which no DNS look-up may change.
    pub const PRINCIPAL_NAME: Self = Self::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");
    /// 1.3.6.1.5.5.2
    pub const SPNEGO: Self = Self::new(b"\x2b\x06\x01\x05\x05\x02");

    const fn new(encoded: &'static [u8]) -> Self {
        Self(encoded.len() as u32, encoded.as_ptr())
    }
}

#[repr(C)]
pub struct OidSet(pub usize, pub *const Oid);

#[repr(C)]
pub struct KeyValue(pub *const c_char, pub *const c_char);

#[repr(C)]
pub struct KeyValueSet(pub u32, pub *const KeyValue);

/// Each function also takes the place for a minor status first, and returns the major status.
macro_rules! library {
    ($($name:ident($($parameter:ident: $kind:ty),* $(,)?);)*) => {
        pub struct Library {
            $(pub $name: unsafe extern "C" fn(minor: &mut u32, $($parameter: $kind),*) -> u32,)*
            _loaded: libloading::Library,
        }

        fn load(file_name: &str) -> std::result::Result<Library, libloading::Error> {
            // SAFETY: the library's initialisers ask nothing of us, each type is the one in its
            // header, and the functions are kept beside the handle that keeps them loaded.
            unsafe {
                let loaded = libloading::Library::new(file_name)?;
                Ok(Library {
                    $($name: *loaded.get(stringify!($name).as_bytes())?,)*
                    _loaded: loaded,
                })
            }
        }
    };
}

library! {
    gss_import_name(text: &Input, kind: &Oid, name: &mut Handle);
    gss_display_name(name: Handle, text: &mut Output, kind: *mut c_void);
    gss_acquire_cred_from(
        name: Handle,
        seconds: u32,
        mechanisms: &OidSet,
        usage: c_int,
        store: &KeyValueSet,
        credential: &mut Handle,
        actual_mechanisms: *mut c_void,
        actual_seconds: *mut u32,
    );
    gss_init_sec_context(
        credential: Handle,
        context: &mut Handle,
        target: Handle,
        mechanism: &Oid,
        flags: u32,
        seconds: u32,
        channel_bindings: *const c_void,
        input: &Input,
        actual_mechanism: *mut c_void,
        output: &mut Output,
        actual_flags: &mut u32,
        actual_seconds: *mut u32,
    );
    gss_accept_sec_context(
        context: &mut Handle,
        credential: Handle,
        input: &Input,
        channel_bindings: *const c_void,
        peer: &mut Handle,
        mechanism: *mut c_void,
        output: &mut Output,
        flags: &mut u32,
        seconds: *mut u32,
        delegated_credential: *mut Handle,
    );
    gss_wrap(
        context: Handle,
        confidential: c_int,
        quality: u32,
        input: &Input,
        was_confidential: &mut c_int,
        output: &mut Output,
    );
    gss_unwrap(
        context: Handle,
        input: &Input,
        output: &mut Output,
        was_confidential: &mut c_int,
        quality: *mut u32,
    );
    gss_display_status(
        status: u32,
        kind: c_int,
        mechanism: *const Oid,
        position: &mut u32,
        text: &mut Output,
    );
    gss_release_buffer(buffer: &mut Output);
    gss_release_name(name: &mut Handle);
    gss_release_cred(credential: &mut Handle);
    gss_delete_sec_context(context: &mut Handle, farewell: *mut Output);
}

impl Library {
    pub fn get() -> Result<&'static Self> {
        static LIBRARY: LazyLock<std::result::Result<Library, String>> =
            LazyLock::new(|| load(FILE_NAME).map_err(|error| with_cause(&error)));
        LIBRARY.as_ref().map_err(|reason| Error::NoLibrary(reason.clone()))
    }

    /// Makes a call that is given the place for its minor status, and takes only "complete" for success.
    pub fn call(&self, action: &'static str, call: impl FnOnce(&mut u32) -> u32) -> Result<()> {
        let mut minor = 0;
        match call(&mut minor) {
            0 => Ok(()),
            major => Err(self.failure(action, major, minor)),
        }
    }

    /// The mechanism's own status, where there is one, says far more than the general one.
    pub fn failure(&self, action: &'static str, major: u32, minor: u32) -> Error {
        const GENERAL: c_int = 1;
        const MECHANISM: c_int = 2;
        const UNSPECIFIED_FAILURE: u32 = 13 << 16;
        let words = |status, kind| {
            let mut text = Output::empty();
            // SAFETY: the mechanism may be null, and the other pointers are references.
            unsafe { (self.gss_display_status)(&mut 0, status, kind, null(), &mut 0, &mut text) };
            String::from_utf8_lossy(&text.take(self)).into_owned()
        };
        let reason = match (major, minor) {
            (_, 0) => words(major, GENERAL),
            (UNSPECIFIED_FAILURE, _) => words(minor, MECHANISM),
            _ => format!("{} ({})", words(major, GENERAL), words(minor, MECHANISM)),
        };
        Error::Failed { action, reason }
    }
}

fn with_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_library_is_an_error_that_names_it() {
        let error = load("libgssapi_absent.so.2").err().unwrap();
        assert!(with_cause(&error).contains("libgssapi_absent.so.2"));
    }
}
