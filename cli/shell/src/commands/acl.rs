use howdah_attributes::whole_acl;
use howdah_hdfs_client::AclEntry;

use super::Command;
use crate::acl::restricted_rights;
use crate::arguments::{Arguments, Syntax};
use crate::error::{Error, Result};
use crate::item::Item;
use crate::mode;
use crate::shell::Shell;
use crate::walk::{self, Output};

const ACTIONS: [&str; 5] = ["b", "k", "m", "x", "-set"];

pub const GET: Command = Command {
    names: &["getfacl"],
    usage: "[-R] <path>",
    help: "Show access control lists.
  -R  Also show those of everything below a directory.",
    syntax: Syntax { flags: &["R"], ..Syntax::PLAIN },
    run: |shell, args| Box::pin(get(shell, args)),
};

pub const SET: Command = Command {
    names: &["setfacl"],
    usage: "[-R] [{-b|-k} {-m|-x <acl_spec>} <path>]|[--set <acl_spec> <path>]",
    help: "Change access control lists.
An <acl_spec> is a list such as user:ann:rw-,group::r--,default:group:staff:r-x.
  -m     Add these entries, or change their rights.
  -x     Remove these entries, which are written without rights.
  --set  Replace the whole list. It must have entries for user, group and other.
  -b     Remove all entries but those three.
  -k     Remove the default entries, which a directory hands to new children.
  -R     Also change everything below a directory. Files skip the default entries.",
    syntax: Syntax { flags: &["R", "b", "k", "m", "x", "-set"], ..Syntax::PLAIN },
    run: |shell, args| Box::pin(set(shell, args)),
};

async fn get(shell: &Shell, args: Arguments) -> Result<()> {
    let items = shell.expand(args.only_path("")?).await?;
    walk::visit(shell, items, args.has("R"), show).await
}

async fn show(item: &Item, output: &mut Output) -> Result<()> {
    let status = &item.status;
    output.line(format!(
        "# file: {}\n# owner: {}\n# group: {}",
        item.shown, status.owner, status.group
    ));
    if let Some(sticky @ ('t' | 'T')) = mode::letters(status.mode).pop() {
        output.line(format!("# flags: --{sticky}"));
    }
    let acl = whole_acl(&item.fs, &status.path, status.mode, status.has_acl).await?;
    for entry in &acl {
        let remark = restricted_rights(entry, &acl).map(|rights| format!("\t#effective:{rights}"));
        output.line(format!("{entry}{}", remark.unwrap_or_default()));
    }
    output.line("");
    Ok(())
}

async fn set(shell: &Shell, mut args: Arguments) -> Result<()> {
    let given: Vec<_> = ACTIONS.into_iter().filter(|flag| args.has(flag)).collect();
    let action = match given[..] {
        [action] => action,
        [] => return Err(Error::usage("Expected one of -b, -k, -m, -x or --set options")),
        _ => return Err(Error::usage("Specified flags contains both remove and modify flags")),
    };
    let entries =
        if matches!(action, "b" | "k") { Vec::new() } else { take_spec(&mut args, action != "x")? };
    let for_files: Vec<_> =
        entries.iter().filter(|entry| !args.has("R") || !entry.default).cloned().collect();
    let change = async |item: &Item, _: &mut Output| {
        let (fs, path) = (&item.fs, item.path());
        let entries = if item.is_dir() { &entries } else { &for_files };
        Ok(match action {
            "b" => fs.remove_acl(path).await,
            "k" => fs.remove_default_acl(path).await,
            _ if entries.is_empty() => Ok(()),
            "m" => fs.modify_acl_entries(path, entries).await,
            "x" => fs.remove_acl_entries(path, entries).await,
            _ => fs.set_acl(path, entries).await,
        }?)
    };
    walk::visit(shell, shell.expand(args.only_path("")?).await?, args.has("R"), change).await
}

fn take_spec(args: &mut Arguments, with_rights: bool) -> Result<Vec<AclEntry>> {
    match args.operands.len() {
        0 => return Err(Error::usage("Missing arguments: <acl_spec> <path>")),
        1 => return Err(Error::usage("Missing either <acl_spec> or <path>")),
        _ => {}
    }
    let entries =
        AclEntry::parse_spec(&args.operands.remove(0), with_rights).map_err(Error::usage)?;
    if entries.is_empty() { Err(Error::usage("Missing <acl_spec> entry")) } else { Ok(entries) }
}
