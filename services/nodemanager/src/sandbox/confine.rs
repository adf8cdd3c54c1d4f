//! Enforces [`Rules`]. Each of the kernel's means applies to one thread and to all that it starts.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::mpsc;

use anyhow::{Context, Result, anyhow};
use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope, make_bitflags,
};
use rustix::fs::{Mode, OFlags};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Access, Rules, calls, filter};

/// The first that keeps signals in.
const NEEDED: ABI = ABI::V6;
/// The first that guards sockets in the file system.
const WANTED: ABI = ABI::V9;

/// Confines `command`, which this thread must be the one to start.
///
/// The caller loses its capabilities and gets the filter too. It stays outside the Landlock domain,
/// and that is what keeps the command from signalling or tracing it.
pub fn confine(command: &mut Command, rules: &Rules) -> Result<()> {
    let mut ruleset = Some(ruleset(rules)?);
    drop_privileges()?;
    // Started first, so that its own calls are not filtered.
    let (sender, listener) = mpsc::channel();
    let kept = rules.clone();
    std::thread::Builder::new()
        .spawn(move || listener.recv().map(|listener| calls::supervise(&listener, &kept)))?;
    match filter::install() {
        Ok(listener) => sender.send(listener)?,
        Err(_) if rules.is_best_effort => {}
        Err(error) => return Err(error),
    }
    let enter = move || {
        close_inherited_on_exec();
        match ruleset.take().map(RulesetCreated::restrict_self) {
            Some(Ok(_)) => Ok(()),
            _ => Err(io::ErrorKind::PermissionDenied.into()),
        }
    };
    // SAFETY: the closure only makes system calls and allocates nothing, so it may run between fork and exec.
    unsafe { command.pre_exec(enter) };
    Ok(())
}

/// Tries every step on a thread that then ends.
pub fn probe() -> Result<()> {
    let try_all = || {
        let ruleset = ruleset(&Rules::default())?;
        drop_privileges()?;
        filter::install()?;
        anyhow::Ok(ruleset.restrict_self().map(drop)?)
    };
    std::thread::spawn(try_all).join().map_err(|_| anyhow!("the trial panicked"))?
}

fn ruleset(rules: &Rules) -> Result<RulesetCreated> {
    // Before `Refer`, Landlock forbade moving a file to another folder, which few jobs can do without.
    let (for_moves, for_the_rest) = match rules.is_best_effort {
        true => (CompatLevel::SoftRequirement, CompatLevel::BestEffort),
        false => (CompatLevel::HardRequirement, CompatLevel::HardRequirement),
    };
    let create = || {
        Ruleset::default()
            .set_compatibility(for_moves)
            .handle_access(AccessFs::Refer)?
            .set_compatibility(for_the_rest)
            .handle_access(AccessFs::from_all(NEEDED))?
            .scope(Scope::from_all(NEEDED))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(WANTED))?
            .create()
    };
    let mut ruleset = create().map_err(|_| {
        anyhow!("the kernel lacks version {NEEDED} of Landlock, which Linux has since 6.12")
    })?;
    for rule in &rules.rules {
        // An entry that has become a link since it was listed must not open what it points to.
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        if let Ok(file) = rustix::fs::open(rule.path(), flags, Mode::empty()) {
            // Some kinds of file take no rule. They stay closed, as do those that have gone.
            let _ = (&mut ruleset).add_rule(PathBeneath::new(file, rights(rule.access())));
        }
    }
    Ok(ruleset)
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::Read => AccessFs::from_read(WANTED),
        Access::Write => AccessFs::from_all(WANTED) & !(AccessFs::MakeBlock | AccessFs::MakeChar),
        Access::Blind => {
            make_bitflags!(AccessFs::{ReadFile | WriteFile | Truncate | MakeReg | RemoveFile})
        }
        Access::Connect => AccessFs::ResolveUnix.into(),
    }
}

/// With `no_new_privs`, not even root gets a capability back from `exec`.
fn drop_privileges() -> Result<()> {
    let none = CapabilitySet::empty();
    let sets = CapabilitySets { effective: none, permitted: none, inheritable: none };
    rustix::thread::set_no_new_privs(true)
        .and_then(|()| rustix::thread::set_capabilities(None, sets))
        .context("cannot give up privileges")
}

/// Whoever started the NodeManager may have left files open, and Landlock checks only new opens.
fn close_inherited_on_exec() {
    // SAFETY: the call takes no pointer, and closes nothing before `exec`. Any kernel with Landlock has it.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}
