//! Safe owners of what the GSS-API library hands out.

mod library;

use std::ffi::{CStr, c_int};
use std::ptr::{null, null_mut};

use self::library::*;
use crate::{Error, Name, Result};

const CONTINUE_NEEDED: u32 = 1;
const FOR_ACCEPTING: c_int = 2;
const INDEFINITE: u32 = u32::MAX;

const MUTUAL: u32 = 2;
const DETECT_REPLAY: u32 = 4;
const IN_SEQUENCE: u32 = 8;
const CONFIDENTIAL: u32 = 16;
const INTEGRITY: u32 = 32;
const ANONYMOUS: u32 = 64;

/// A name or a credential. It is null until a call fills it.
struct Owned(Handle, Release);

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the library gave us the handle, and the function is the one for its kind.
            unsafe { (self.1)(&mut 0, &mut self.0) };
        }
    }
}

fn import_name(library: &Library, text: &str) -> Result<Owned> {
    let (text, mut name) = (Input::new(text.as_bytes()), no_name(library));
    // SAFETY: every pointer is a reference.
    library.call("cannot read a principal's name", |minor| unsafe {
        (library.gss_import_name)(minor, &text, &Oid::PRINCIPAL_NAME, &mut name.0)
    })?;
    Ok(name)
}

fn no_name(library: &Library) -> Owned {
    Owned(null_mut(), library.gss_release_name)
}

/// The keys of `name` in the keytab, or without a name all of them.
fn keys(library: &Library, keytab: &CStr, name: &Owned, mechanisms: &[Oid]) -> Result<Owned> {
    let source = KeyValue(c"keytab".as_ptr(), keytab.as_ptr());
    let mut keys = Owned(null_mut(), library.gss_release_cred);
    // SAFETY: the sets point at as many elements as they say, and those outlive the call. The name and
    // the last two results may be null.
    library.call("cannot use the keytab", |minor| unsafe {
        (library.gss_acquire_cred_from)(
            minor,
            name.0,
            INDEFINITE,
            &OidSet(mechanisms.len(), mechanisms.as_ptr()),
            FOR_ACCEPTING,
            &KeyValueSet(1, &source),
            &mut keys.0,
            null_mut(),
            null_mut(),
        )
    })?;
    Ok(keys)
}

pub fn check_keytab(keytab: &CStr, principal: &Name) -> Result<()> {
    let library = Library::get()?;
    let name = import_name(library, &principal.to_string())?;
    keys(library, keytab, &name, &[Oid::KERBEROS]).map(drop)
}

/// A client, which is whoever the ticket cache says.
pub struct Initiator;

impl Initiator {
    /// For SASL with the principal `service/host` of the default realm.
    pub fn context(service: &str, host: &str) -> Result<Context> {
        let library = Library::get()?;
        let target = import_name(library, &format!("{service}/{host}"))?;
        Ok(Context::new(library, Side::Initiator { target }))
    }
}

enum Side {
    Initiator { target: Owned },
    Acceptor { keys: Owned, peer: Owned },
}

/// One exchange in which two sides prove who they are, and then the keys that it gave them.
pub struct Context {
    library: &'static Library,
    handle: Handle,
    side: Side,
    is_complete: bool,
}

// SAFETY: the library ties no handle to a thread.
unsafe impl Send for Context {}
// SAFETY: a context is only used through `&mut self`, and showing a name does not change it.
unsafe impl Sync for Context {}

pub struct Unwrapped {
    pub bytes: Vec<u8>,
    /// Encrypted, and not only signed.
    pub was_confidential: bool,
}

impl Context {
    fn new(library: &'static Library, side: Side) -> Self {
        Self { library, handle: null_mut(), side, is_complete: false }
    }

    pub(crate) fn accepting(keytab: &CStr) -> Result<Self> {
        let library = Library::get()?;
        let keys = keys(library, keytab, &no_name(library), &[Oid::KERBEROS, Oid::SPNEGO])?;
        Ok(Self::new(library, Side::Acceptor { keys, peer: no_name(library) }))
    }

    /// Takes the other side's message, which is empty at an initiator's first step, and gives the
    /// answer, which may be empty. It blocks: on the KDC, or on the cache that detects replays.
    pub fn step(&mut self, input: &[u8]) -> Result<Vec<u8>> {
        let (library, input) = (self.library, Input::new(input));
        let (mut minor, mut flags, mut output) = (0, 0, Output::empty());
        let (action, major) = match &mut self.side {
            // SAFETY: the handles are ours or null, and what else is null may be.
            Side::Initiator { target } => ("cannot log in with Kerberos (see klist)", unsafe {
                (library.gss_init_sec_context)(
                    &mut minor,
                    null_mut(),
                    &mut self.handle,
                    target.0,
                    &Oid::KERBEROS,
                    MUTUAL | DETECT_REPLAY | IN_SEQUENCE | CONFIDENTIAL | INTEGRITY,
                    0,
                    null(),
                    &input,
                    null_mut(),
                    &mut output,
                    &mut flags,
                    null_mut(),
                )
            }),
            Side::Acceptor { keys, peer } => {
                *peer = no_name(library);
                // SAFETY: as above.
                ("the Kerberos ticket was refused", unsafe {
                    (library.gss_accept_sec_context)(
                        &mut minor,
                        &mut self.handle,
                        keys.0,
                        &input,
                        null(),
                        &mut peer.0,
                        null_mut(),
                        &mut output,
                        &mut flags,
                        null_mut(),
                        null_mut(),
                    )
                })
            }
        };
        let output = output.take(library);
        self.is_complete = major == 0 && flags & ANONYMOUS == 0;
        match major {
            0 if !self.is_complete => {
                Err(Error::Failed { action, reason: "it is anonymous".into() })
            }
            0 | CONTINUE_NEEDED => Ok(output),
            _ => Err(library.failure(action, major, minor)),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// The other side's principal.
    pub fn peer_name(&self) -> Result<String> {
        const ACTION: &str = "cannot name the peer";
        let library = self.once_complete(ACTION)?;
        let (Side::Initiator { target: peer } | Side::Acceptor { peer, .. }) = &self.side;
        let mut text = Output::empty();
        // SAFETY: the name is ours, and its kind may be null.
        library.call(ACTION, |minor| unsafe {
            (library.gss_display_name)(minor, peer.0, &mut text, null_mut())
        })?;
        String::from_utf8(text.take(library))
            .map_err(|error| Error::BadName(String::from_utf8_lossy(error.as_bytes()).into()))
    }

    /// Signs a message, and encrypts it too if it is `confidential`.
    pub fn wrap(&mut self, message: &[u8], confidential: bool) -> Result<Vec<u8>> {
        const ACTION: &str = "cannot protect a message";
        let library = self.once_complete(ACTION)?;
        let (message, mut encrypted, mut output) = (Input::new(message), 0, Output::empty());
        let wanted = confidential.into();
        // SAFETY: the context is ours, and the other pointers are references.
        let outcome = library.call(ACTION, |minor| unsafe {
            (library.gss_wrap)(minor, self.handle, wanted, 0, &message, &mut encrypted, &mut output)
        });
        let wrapped = output.take(library);
        outcome?;
        if confidential && encrypted == 0 {
            return Err(Error::Failed { action: ACTION, reason: "there is no cipher".into() });
        }
        Ok(wrapped)
    }

    /// Refuses a message that was altered, repeated or is out of order.
    pub fn unwrap(&mut self, wrapped: &[u8]) -> Result<Unwrapped> {
        const ACTION: &str = "a protected message was refused";
        let library = self.once_complete(ACTION)?;
        let (input, mut encrypted, mut output) = (Input::new(wrapped), 0, Output::empty());
        // SAFETY: the context is ours, and the quality may be null.
        let outcome = library.call(ACTION, |minor| unsafe {
            (library.gss_unwrap)(
                minor,
                self.handle,
                &input,
                &mut output,
                &mut encrypted,
                null_mut(),
            )
        });
        let bytes = output.take(library);
        outcome.map(|()| Unwrapped { bytes, was_confidential: encrypted != 0 })
    }

    fn once_complete(&self, action: &'static str) -> Result<&'static Library> {
        let early = || Error::Failed { action, reason: "the exchange is not complete".into() };
        self.is_complete.then_some(self.library).ok_or_else(early)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the context is ours, and the last message for the peer may be null.
            unsafe { (self.library.gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut()) };
        }
    }
}
