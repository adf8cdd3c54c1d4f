//! Who this process says it is under simple authentication.

use std::ffi::CStr;
use std::mem::MaybeUninit;

pub(crate) const USER_VARIABLE: &str = "HADOOP_USER_NAME";

/// `HADOOP_USER_NAME`, or else [`system_user`].
pub fn current_user() -> String {
    claimed_user().unwrap_or_else(system_user)
}

/// The name of the OS user, or else its numeric id: containers often run under an id that has no name.
pub fn system_user() -> String {
    let uid = rustix::process::geteuid().as_raw();
    user_name(uid).unwrap_or_else(|| uid.to_string())
}

pub(crate) fn claimed_user() -> Option<String> {
    std::env::var(USER_VARIABLE).ok().filter(|name| !name.is_empty())
}

fn user_name(uid: libc::uid_t) -> Option<String> {
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut strings = [0 as libc::c_char; 16 << 10];
    let mut found = std::ptr::null_mut();
    // SAFETY: every pointer is to a live local, and `strings` is as long as stated.
    unsafe {
        libc::getpwuid_r(uid, entry.as_mut_ptr(), strings.as_mut_ptr(), strings.len(), &mut found)
    };
    // SAFETY: `found` is null, or points to `entry`, now filled in, whose name is a NUL-terminated
    // string inside `strings`.
    let name = unsafe { CStr::from_ptr(found.as_ref()?.pw_name) };
    name.to_str().ok().map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::user_name;

    #[test]
    fn only_known_ids_have_names() {
        assert_eq!(user_name(0).as_deref(), Some("root"));
        assert_eq!(user_name(1_987_654_321), None);
    }
}
