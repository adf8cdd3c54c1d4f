//! Plans, run by a real shell.

use std::fs;
use std::process::Command;

use howdah_yarn_client::java::Installation;
use howdah_yarn_wire::{ApplicationId, Mandate};

use super::*;

const APPLICATION: ApplicationId = ApplicationId { cluster_timestamp: 17, sequence: 1 };

fn hadoop(command: &[&str], environment: &[(&str, &str)]) -> Launch {
    Launch {
        command: command.iter().map(|word| word.to_string()).collect(),
        environment: environment.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        hadoop: Some(HadoopLaunch::default()),
        ..Launch::default()
    }
}

/// The standard output of `launch`, with the work folder's path replaced by `WORK`.
fn run(launch: Launch, java: Installation) -> anyhow::Result<String> {
    let work = tempfile::tempdir().unwrap();
    let settings = Settings { java, ..Settings::for_test(work.path()).0 };
    let container = APPLICATION.attempt(1).master_container();
    let folders = vec!["/local/usercache/ann/appcache/app".into()];
    let plan = Setting {
        settings: &settings,
        assignment: &Assignment { container, user: "ann".into(), launch, ..Assignment::default() },
        application: &Application::new(APPLICATION, "ann".into(), Mandate::default(), folders),
        work: work.path(),
        logs: Path::new("/logs"),
        bin: "/private/bin".into(),
        conf: "/private/conf".into(),
    }
    .plan()?;
    for (name, contents) in plan.files {
        fs::write(work.path().join(name), contents).unwrap();
    }
    let Launch { command, environment, .. } = plan.launch;
    let mut process = Command::new(&command[0]);
    process.args(&command[1..]).env_clear().envs(environment).current_dir(&work);
    let output = process.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout).unwrap().replace(&text(work.path()), "WORK"))
}

fn output(command: &[&str], environment: &[(&str, &str)]) -> String {
    run(hadoop(command, environment), Installation::default()).unwrap()
}

#[test]
fn a_command_is_read_by_two_shells() {
    // The quoting that Spark gives to the arguments `a b`, `$HOME`, `it's` and `"q"`.
    let command = ["printf", "%s,", "'a b'", r"'\$HOME'", r"'it'\''s'", r#"'\"q\"'"#, "$TWO"];
    assert_eq!(output(&command, &[("TWO", "x y")]), r#"a b,$HOME,it's,"q",x,y,"#);
}

#[test]
fn placeholders_are_filled_in_commands_and_values() {
    let environment = [("CLASSPATH", "{{PWD}}<CPS>{{HADOOP_CONF_DIR}}<CPS><LOG_DIR>/x")];
    assert_eq!(
        output(&["echo", "{{CLASSPATH}}", "<LOG_DIR>", "<ADD_OPENS>"], &environment),
        "WORK:/private/conf:/logs/x /logs\n"
    );
    let modern = Installation { has_modules: true, ..Installation::default() };
    assert!(run(hadoop(&["echo <ADD_OPENS>"], &[]), modern).unwrap().starts_with("--add-opens="));
}

#[test]
fn values_may_mention_one_another_in_any_order() {
    let environment = [
        ("A", "${B:-none}a"),
        ("B", "{{Z}}/b"),
        ("Z", "z"),
        ("HOME", "$HOME/sub"),
        ("P", "${Q}p"),
        ("Q", "${P}q"),
    ];
    assert_eq!(output(&["echo $A $HOME $P"], &environment), "z/ba WORK/sub qp\n");
}

#[test]
fn a_long_chain_of_values_needs_no_deep_stack() {
    let link = |n: u32| (format!("V{n:05}"), format!("$V{:05}", n + 1));
    let script = script::write(&(0..50_000).map(link).collect(), "true");
    assert_eq!(script.lines().nth(2), Some(r#"export V49999="$V50000""#));
}

#[test]
fn hadoops_variables_are_set_and_cannot_be_changed() {
    let command = [
        "echo $USER $CONTAINER_ID $LOCAL_USER_DIRS $((JVM_PID - $$));",
        "printenv a.b;",
        "head -c 4 $HADOOP_TOKEN_FILE_LOCATION",
    ];
    assert_eq!(
        output(&command, &[("USER", "root"), ("a.b", "$c")]),
        "ann container_17_0001_01_000001 /local/usercache/ann 0\n$c\nHDTS"
    );
}

#[test]
fn a_node_without_java_names_the_image_that_has_it() {
    let launch = hadoop(&["echo", "{{JAVA_HOME}}/bin/java"], &[]);
    let error = run(launch.clone(), Installation::default()).unwrap_err().to_string();
    assert!(error.contains("has no Java") && error.contains("target `java`"), "{error}");
    let java = Installation { java_home: Some("/jre".into()), ..Installation::default() };
    assert_eq!(run(launch, java).unwrap(), "/jre/bin/java\n");
    assert_eq!(output(&["echo $JAVA_HOME"], &[("JAVA_HOME", "./own")]), "./own\n");
}

#[test]
fn no_shell_sees_a_native_launch() {
    let launch = Launch { hadoop: None, ..hadoop(&["printenv", "A"], &[("A", "{{B}} $C \"")]) };
    assert_eq!(run(launch, Installation::default()).unwrap(), "{{B}} $C \"\n");
}
