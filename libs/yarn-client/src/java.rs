//! Where Java and Hadoop's jars are on this machine, by the variables that Hadoop's scripts use.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

pub const JAVA_HOME: &str = "JAVA_HOME";
pub const HADOOP_HOME: &str = "HADOOP_HOME";
/// Each part of Hadoop may have a home of its own, and has its jars in `share/hadoop/PART` there.
const PARTS: [(&str, &str); 4] = [
    ("HADOOP_COMMON_HOME", "common"),
    ("HADOOP_HDFS_HOME", "hdfs"),
    ("HADOOP_YARN_HOME", "yarn"),
    ("HADOOP_MAPRED_HOME", "mapreduce"),
];

pub const HOW_TO_GET_JAVA: &str = "Use the image that the Dockerfile's target `java` or `spark` builds, \
    or install Java 17 and Apache Hadoop and set JAVA_HOME and HADOOP_HOME";

/// What Hadoop's own code needs from a JVM with modules.
pub const ADD_OPENS: &str = "--add-opens=java.base/java.lang=ALL-UNNAMED \
    --add-exports=java.base/sun.net.dns=ALL-UNNAMED --add-exports=java.base/sun.net.util=ALL-UNNAMED";

pub const LOG4J_FILE: &str = "log4j.properties";
/// Hadoop's jars hold no setup for log4j, and without one a job prints nothing of its progress.
pub const LOG_TO_STDERR: &str = "\
hadoop.root.logger=INFO,console
log4j.rootLogger=${hadoop.root.logger}
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Installation {
    /// Holds `bin/java`.
    pub java_home: Option<PathBuf>,
    /// Whether that is Java 9 or later.
    pub has_modules: bool,
    pub hadoop_home: Option<PathBuf>,
    /// In the order of `PARTS`.
    pub part_homes: [Option<PathBuf>; 4],
}

impl Installation {
    /// From this process's environment. All paths are absolute.
    pub fn find() -> Self {
        Self::from_variables(|name| std::env::var_os(name))
    }

    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let folder = |name| std::path::absolute(variable(name)?).ok();
        let on_path = || {
            let path = variable("PATH")?;
            let java = std::env::split_paths(&path)
                .map(|bin| bin.join("java"))
                .find(|java| java.is_file())?;
            Some(java.canonicalize().ok()?.ancestors().nth(2)?.to_owned())
        };
        let has_java = |home: &PathBuf| home.join("bin/java").is_file();
        let java_home = folder(JAVA_HOME).filter(has_java).or_else(|| on_path().filter(has_java));
        let is_modular = |home: &PathBuf| {
            !fs::read_to_string(home.join("release"))
                .is_ok_and(|text| text.contains("JAVA_VERSION=\"1."))
        };
        let hadoop_home = folder(HADOOP_HOME);
        Self {
            has_modules: java_home.as_ref().is_some_and(is_modular),
            java_home,
            part_homes: PARTS.map(|(name, _)| folder(name).or_else(|| hadoop_home.clone())),
            hadoop_home,
        }
    }

    /// Those that are known. Hadoop's default class paths are written in terms of them.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let parts = PARTS.iter().map(|&(name, _)| name).zip(&self.part_homes);
        let all = [(JAVA_HOME, &self.java_home), (HADOOP_HOME, &self.hadoop_home)]
            .into_iter()
            .chain(parts);
        all.filter_map(|(name, home)| Some((name, home.as_deref()?)))
    }

    /// The folders that hold Hadoop's jars.
    pub fn jar_folders(&self) -> Vec<PathBuf> {
        let parts = PARTS.iter().zip(&self.part_homes);
        let parts = parts
            .filter_map(|((_, part), home)| Some(home.as_ref()?.join("share/hadoop").join(part)));
        parts.flat_map(|part| [part.join("lib"), part]).filter(|folder| holds_jar(folder)).collect()
    }
}

fn holds_jar(folder: &Path) -> bool {
    let mut entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.any(|entry| entry.path().extension().is_some_and(|suffix| suffix == "jar"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn java_is_found_through_links_on_the_path_and_parts_default_to_hadoops_home() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        for file in [
            "jre/bin/java",
            "hadoop/share/hadoop/common/lib/a.jar",
            "mr/share/hadoop/mapreduce/b.jar",
            "bin/x",
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("../jre/bin/java", root.join("bin/java")).unwrap();
        let set = [
            ("PATH", "bin"),
            (JAVA_HOME, "gone"),
            (HADOOP_HOME, "hadoop"),
            ("HADOOP_MAPRED_HOME", "mr"),
        ];
        let variable =
            |name: &str| Some(root.join(set.iter().find(|(known, _)| *known == name)?.1).into());
        let found = Installation::from_variables(variable);
        assert_eq!((found.java_home.clone(), found.has_modules), (Some(root.join("jre")), true));
        assert!(found.variables().any(|pair| pair == ("HADOOP_YARN_HOME", &*root.join("hadoop"))));
        assert_eq!(
            found.jar_folders(),
            ["hadoop/share/hadoop/common/lib", "mr/share/hadoop/mapreduce"]
                .map(|folder| root.join(folder))
        );
        fs::write(root.join("jre/release"), "JAVA_VERSION=\"1.8.0_412\"\n").unwrap();
        assert!(!Installation::from_variables(variable).has_modules);
        assert_eq!(Installation::from_variables(|_| Some("".into())), Installation::default());
    }
}
