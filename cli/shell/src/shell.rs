//! What every command works with: clusters, globs, output, and a record of failure.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::str::FromStr;

use futures::{StreamExt, stream};
use howdah_config::Configuration;
use howdah_hdfs_client::{FileSystem, Path};

use crate::error::{Error, Result, describe};
use crate::item::{Item, shown_like};
use crate::location::{Location, Node};

/// How many NameNode calls a command keeps in flight, so that its changes share a sync.
pub const PARALLEL_CALLS: usize = 32;

pub struct Shell {
    name: String,
    pub conf: Configuration,
    no_cluster: Option<String>,
    /// By the scheme and authority of the paths that named them.
    file_systems: RefCell<HashMap<Path, FileSystem>>,
    output: RefCell<BufWriter<RawStdout>>,
    is_interactive: bool,
    failed: Cell<bool>,
}

impl Shell {
    pub fn new(name: &str, conf: Configuration, no_cluster: Option<String>) -> Self {
        Self {
            name: name.to_owned(),
            conf,
            no_cluster,
            file_systems: RefCell::default(),
            output: RefCell::new(BufWriter::with_capacity(64 << 10, RawStdout)),
            is_interactive: io::stdout().is_terminal(),
            failed: Cell::new(false),
        }
    }

    pub fn print(&self, line: impl Display) -> Result<()> {
        self.write(format!("{line}\n").as_bytes())
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.output.borrow_mut().write_all(bytes).map_err(output_error)?;
        if self.is_interactive { self.flush() } else { Ok(()) }
    }

    pub fn flush(&self) -> Result<()> {
        self.output.borrow_mut().flush().map_err(output_error)
    }

    pub fn warn(&self, message: &str) {
        // Keeps the two streams in order. If it fails, so will the next write or the last flush.
        _ = self.flush();
        print_error(&format!("{}: {message}", self.name));
    }

    /// Reports the failure of one path so that the command can go on. Other errors pass through.
    pub fn absorb<T>(&self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::Failed(message)) => {
                self.fail();
                self.warn(&message);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    /// Makes the exit status 1 without a word.
    pub fn fail(&self) {
        self.failed.set(true);
    }

    pub fn has_failed(&self) -> bool {
        self.failed.get()
    }

    /// What the operands match, in their order. One that matches nothing is reported.
    pub async fn expand(&self, operands: &[String]) -> Result<Vec<Item>> {
        self.expand_or(operands, |operand| Err(no_match(operand))).await
    }

    pub async fn expand_or(
        &self,
        operands: &[String],
        if_missing: impl Fn(&str) -> Result<()>,
    ) -> Result<Vec<Item>> {
        let look_up = async |operand: &String| {
            let matches = self.glob(operand).await?;
            if matches.is_empty() {
                if_missing(operand)?;
            }
            Ok(matches)
        };
        let mut lookups = stream::iter(operands).map(look_up).buffered(PARALLEL_CALLS);
        let mut items = Vec::new();
        while let Some(matches) = lookups.next().await {
            items.extend(self.absorb(matches)?.into_iter().flatten());
        }
        Ok(items)
    }

    pub async fn glob(&self, operand: &str) -> Result<Vec<Item>> {
        let (fs, pattern) = self.resolve(operand)?;
        let matches = fs.glob(&pattern).await?.into_iter();
        Ok(matches
            .map(|status| Item {
                shown: shown_like(&pattern, &status.path, fs.home()),
                fs: fs.clone(),
                status,
            })
            .collect())
    }

    /// Like [`Self::expand`], for a command whose operands may also be `file:` URIs.
    pub async fn expand_anywhere(&self, operands: &[String]) -> Result<Vec<Node>> {
        let mut nodes = Vec::new();
        for run in
            operands.chunk_by(|a, b| !Location::is_local_uri(a) && !Location::is_local_uri(b))
        {
            match run {
                [uri] if Location::is_local_uri(uri) => {
                    nodes.extend(self.absorb(Location::local(uri)?.into_node().await)?)
                }
                _ => nodes.extend(self.expand(run).await?.into_iter().map(Node::from)),
            }
        }
        Ok(nodes)
    }

    /// Reads an operand as a number, or else complains with `expected` as Hadoop does.
    pub fn number<T: FromStr>(&self, operand: &str, expected: &str) -> Result<T> {
        operand.parse().map_err(|_| {
            self.warn(expected);
            Error::Usage(format!("For input string: \"{operand}\""))
        })
    }

    /// The file that an operand names, with no globbing.
    pub async fn file(&self, operand: &str) -> Result<Item> {
        let (fs, path) = self.resolve(operand)?;
        let status = fs.try_status(&path).await?.ok_or_else(|| Error::not_found(operand))?;
        let item = Item { fs, status, shown: operand.to_owned() };
        item.require_file()?;
        Ok(item)
    }

    /// The HDFS path that an operand which matched nothing would create. A wildcard names none.
    pub fn name_to_create(&self, operand: &str) -> Result<Location> {
        let literal = unquote(operand).ok_or_else(|| Error::not_found(operand))?;
        let (fs, path) = self.resolve(&literal)?;
        Ok(Location::hdfs(literal, fs.qualify(&path)?, fs))
    }

    pub fn resolve(&self, operand: &str) -> Result<(FileSystem, Path)> {
        let path = Path::new(operand).map_err(|error| Error::Usage(error.to_string()))?;
        match (path.scheme(), path.authority(), &self.no_cluster) {
            // The operand is not repeated, since old scripts put the secret key in it.
            (Some("s3a" | "s3"), ..) => {
                return Err(Error::Fatal(
                    "s3a:// paths are unsupported here: copy to and from them with `howdah distcp`"
                        .into(),
                ));
            }
            // More likely "$EMPTY/$folder" than the name of a host.
            (None, Some(_), _) => {
                return Err(Error::at(operand, "A path that begins with // needs a scheme"));
            }
            (_, None, Some(reason)) => return Err(Error::Fatal(reason.clone())),
            _ => {}
        }
        let root = path.join("/");
        if let Some(fs) = self.file_systems.borrow().get(&root) {
            return Ok((fs.clone(), path));
        }
        let fs = FileSystem::for_path(&self.conf, &path)?;
        self.file_systems.borrow_mut().insert(root, fs.clone());
        Ok((fs, path))
    }
}

/// There is nowhere to report that this failed.
pub fn print_error(text: &str) {
    _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Standard output without the standard library's search for line ends, which slows `-cat`.
pub struct RawStdout;

impl Write for RawStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(rustix::io::write(io::stdout(), bytes)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn output_error(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::OutputClosed,
        _ => Error::Fatal(format!("Unable to write to output stream: {}", describe(&error))),
    }
}

fn no_match(operand: &str) -> Error {
    Error::not_found(unquote(operand).as_deref().unwrap_or(operand))
}

/// The text that a pattern stands for, unless it has a wildcard.
pub fn unquote(pattern: &str) -> Option<String> {
    let mut literal = String::new();
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        match c {
            '*' | '?' | '[' | '{' => return None,
            '\\' => literal.extend(chars.next()),
            _ => literal.push(c),
        }
    }
    Some(literal)
}
