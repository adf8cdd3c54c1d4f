//! A real shell under the real kernel.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::process::Command;

use howdah_config::Configuration;
use howdah_security::{Token, TokenFile, write_private};
use tempfile::TempDir;

use super::listing::{Listings, MAX_ENTRIES};
use super::*;

/// A machine with a hidden `cluster`, in which `conf` is readable and `work` is the container's.
struct Machine {
    root: TempDir,
    policy: Policy,
}

impl Machine {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in [
            "script",
            "cluster/key",
            "cluster/conf/site",
            "cluster/conf/inner/key",
            "cluster/work/own",
            "shared/file",
        ] {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), "text\n").unwrap();
        }
        let tokens = [("alias".into(), Token::default())].into();
        TokenFile { tokens, ..TokenFile::default() }.save(&root.path().join("bob.token")).unwrap();
        write_private(&root.path().join("notes"), b"no token").unwrap();
        symlink("cluster", root.path().join("alias")).unwrap();
        let mut conf = Configuration::new();
        for (list, name) in
            [("hidden", "cluster/conf/inner"), ("readable", "cluster/conf"), ("writable", "shared")]
        {
            conf.set(format!("{SETTING}.{list}"), root.path().join(name).display());
        }
        let policy = Policy::from_conf(&conf, [&root.path().join("alias")]).unwrap();
        Self { root, policy }
    }

    fn allows(&self, mode: Mode, script: &str) -> bool {
        let work = self.root.path().join("cluster/work");
        let own = [(work.clone(), Access::Write)];
        let rules = Sandbox::new(mode).rules(&self.policy, &own, work.clone());
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(work).env("ROOT", self.root.path());
        let run = move || {
            rules.inspect(|rules| confine(&mut shell, rules).unwrap());
            shell.output().unwrap()
        };
        let output = std::thread::spawn(run).join().unwrap();
        print!("{script}: {}", String::from_utf8_lossy(&output.stderr));
        output.status.success()
    }
}

#[test]
fn a_container_reads_what_is_not_hidden_and_does_as_it_likes_in_its_own_folder() {
    let machine = Machine::new();
    for script in [
        "cat $ROOT/script $ROOT/notes ../conf/site /etc/passwd /proc/self/status; ls /usr > /dev/null",
        "mkdir -p a/b; echo true > a/b/x; ln a/b/x y; mv y a; chmod +x a/y; a/y; cp -a a c; rm -r a c",
        "echo more >> $ROOT/shared/file; chmod 600 $ROOT/shared/file",
        "chmod 4750 own; test $(stat -c %a own) = 750; tar cf t own; rm own; tar xpf t",
        "sleep 600 & kill $!; ulimit -n 100; nice true",
        "grep -q 'CapEff:.0*$' /proc/self/status",
    ] {
        assert!(machine.allows(Mode::Required, script), "{script}");
    }
}

#[test]
fn each_act_beyond_that_is_possible_only_without_the_sandbox() {
    let machine = Machine::new();
    let mut other = Command::new("sleep").arg("600").spawn().unwrap();
    let pid = other.id();
    let scripts = [
        "cat ../key",
        "cat $ROOT/alias/key",
        "cat $ROOT/bob.token",
        "cat ../conf/inner/key",
        "ls ..",
        "ls /dev/shm",
        "ln -f ../key mine",
        "echo >> $ROOT/script",
        "touch $ROOT/new",
        "echo > $ROOT/script",
        "chmod 600 ../key",
        "ln -sf ../conf/site link; chmod 600 link",
        "exec 3< $ROOT/script; chmod 600 /proc/self/fd/3",
        &format!("kill -0 {pid}"),
        &format!("cat /proc/{pid}/environ"),
        &format!("prlimit --pid {pid} --core=0"),
        &format!("renice -n 19 -p {pid}"),
    ];
    let outcomes =
        scripts.map(|script| [Mode::Required, Mode::Off].map(|mode| machine.allows(mode, script)));
    other.kill().and_then(|()| other.wait()).unwrap();
    for (script, outcome) in scripts.iter().zip(outcomes) {
        assert_eq!(outcome, [false, true], "{script}");
    }
}

#[test]
fn mrjobs_lock_is_taken_in_the_applications_folder_and_leaves_nothing_in_tmp() {
    let (machine, lock) = (Machine::new(), format!("/tmp/wrapper.lock.{}", std::process::id()));
    let take = format!("exec 9>{lock}; flock --nonblock 9");
    assert!(machine.allows(Mode::Required, &take));
    assert!(!Path::new(&lock).exists());
    assert!(!machine.allows(Mode::Required, &format!("{take}; cat /proc/self/fd/9/../key")));

    let held = fs::File::open(machine.root.path().join("cluster/work")).unwrap();
    held.lock().unwrap();
    assert!(!machine.allows(Mode::Required, &take));
}

#[test]
fn the_most_specific_path_decides_what_is_hidden() {
    let Machine { root, policy } = Machine::new();
    let root = root.path().canonicalize().unwrap();
    let names = ["script", "cluster/key", "cluster/conf/site", "cluster/conf/inner/key"];
    assert_eq!(names.map(|name| policy.hides(&root.join(name))), [false, true, false, true]);
    assert!(policy.hides(Path::new("/dev/shm/file")));
}

#[test]
fn a_crowded_folder_costs_a_bounded_number_of_rules_and_keeps_its_newest_entries() {
    let (root, listings) = (tempfile::tempdir().unwrap(), Listings::default());
    for number in 0..2 * MAX_ENTRIES {
        fs::write(root.path().join(number.to_string()), "").unwrap();
    }
    assert_eq!(listings.of(root.path()).len(), MAX_ENTRIES);
    let changed = |name: &str| {
        let found = root.path().join(name).metadata().unwrap();
        (found.ctime(), found.ctime_nsec())
    };
    let (script, last) = (root.path().join("script"), (2 * MAX_ENTRIES - 1).to_string());
    fs::write(&script, "").unwrap();
    while changed("script") <= changed(&last) {
        fs::set_permissions(&script, fs::Permissions::from_mode(0o700)).unwrap();
    }
    let names = listings.of(root.path());
    assert!(names.len() == MAX_ENTRIES && names.contains(&"script".into()));
}

#[test]
fn a_kernel_that_falls_short_closes_the_node_unless_the_setting_allows_it() {
    let trouble =
        |mode| Sandbox::judge(mode, Some(anyhow::anyhow!("too old"))).trouble().map(String::from);
    assert!(
        trouble(Mode::Required)
            .is_some_and(|text| text.contains("too old") && text.contains(SETTING))
    );
    assert_eq!(trouble(Mode::BestEffort), None);
}

#[test]
fn a_kernel_that_falls_short_can_be_left_to_the_nodes_own_user() {
    let sandbox = Sandbox::judge(Mode::RequiredForOthers, Some(anyhow::anyhow!("too old")));
    assert_eq!((sandbox.trouble(), sandbox.refusal(&howdah_security::system_user())), (None, None));
    assert!(sandbox.refusal("a guest").is_some_and(|text| text.contains("too old")));
    assert_eq!(Sandbox::judge(Mode::RequiredForOthers, None).refusal("a guest"), None);
}
