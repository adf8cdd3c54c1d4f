//! One run of the command, from its arguments to its exit code.

use std::io::{Write, stderr, stdout};
use std::pin::Pin;
use std::process::ExitCode;

use anyhow::{Result, bail};
use howdah_config::Configuration;

use crate::copier::Copier;
use crate::failure::{Refusal, exit_code};
use crate::filters::Filters;
use crate::job::{self, Maps, Work};
use crate::layout::{Layout, Operands};
use crate::options::{Options, USAGE};
use crate::rules::Existing;
use crate::spool::total_cost;
use crate::store::{Entry, OPEN_FOLDER, Resolver, Store};
use crate::survey::{Findings, Inheritance, Scope, Survey};
use crate::tally::{Count, Tally};
use crate::workspace::Workspace;
use crate::{finish, report};

/// Runs `howdah distcp ARGS...`, from which the generic options have been taken, on the thread
/// that blocks on a multi-threaded runtime.
pub async fn run(conf: Configuration, args: Vec<String>) -> ExitCode {
    if args.first().is_some_and(|arg| matches!(arg.as_str(), "-h" | "-help" | "--help")) {
        _ = writeln!(stdout(), "{USAGE}");
        return ExitCode::SUCCESS;
    }
    job::register();
    let signal = Signal(Box::pin(howdah_telemetry::shutdown_signal()));
    let Err(error) = distcp(conf, args, signal).await else { return ExitCode::SUCCESS };
    report::error(format!("{error:#}"));
    if let Some(Refusal::Usage(_)) = error.downcast_ref() {
        _ = writeln!(stderr(), "{USAGE}");
    }
    exit_code(&error).into()
}

/// Ends when the user interrupts.
pub struct Signal(pub Pin<Box<dyn Future<Output = ()>>>);

impl Signal {
    async fn or<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            outcome = work => outcome,
            () = &mut self.0 => bail!(Refusal::Interrupted),
        }
    }
}

pub async fn distcp(conf: Configuration, args: Vec<String>, mut signal: Signal) -> Result<Tally> {
    let (run, layout, maps) = signal.or(Run::prepare(conf, Options::parse(args)?)).await?;
    let outcome = run.carry_out(layout, maps, &mut signal).await;
    if outcome.is_err() {
        // The next run clears away whatever this cannot.
        let patience = std::time::Duration::from_secs(10);
        _ = tokio::time::timeout(patience, run.workspace.abandon()).await;
    }
    outcome.map(|()| run.tally)
}

struct Run {
    conf: Configuration,
    options: Options,
    operands: Operands,
    filters: Filters,
    /// What is at the target now.
    existing: Option<Entry>,
    workspace: Workspace,
    tally: Tally,
}

impl Run {
    /// Checks all that can be checked, and changes nothing. The last result is why there is no job.
    async fn prepare(
        mut conf: Configuration,
        mut options: Options,
    ) -> Result<(Self, Layout, Result<Maps>)> {
        let filters = options.filters.as_deref().map(Filters::load).transpose();
        let filters =
            filters.map_err(|error| Refusal::Input(format!("{error:#}")))?.unwrap_or_default();
        let mut with_keys = conf.clone();
        howdah_object_store::adopt_environment(&mut with_keys);
        let operands = Operands::find(&options, &mut Resolver::new(&with_keys)).await?;
        let Operands { stores, target, fingerprint, .. } = &operands;
        // Only a job that needs the keys gets them.
        if stores.iter().chain([&target.store]).any(|store| matches!(store, Store::Objects(_))) {
            conf = with_keys;
        }
        options.rules.preserve = options.rules.preserve.between(stores, &target.store)?;
        let root = target.store.root();
        operands.check_overlap(options.deletes, async |store| store.root() == root).await?;

        let existing = target.stat().await?;
        let was_made_here = existing.as_ref().is_some_and(Entry::is_folder)
            && Workspace::new(target, fingerprint, Some(OPEN_FOLDER)).exists().await?;
        let original = existing.as_ref().filter(|_| !was_made_here);
        let layout = operands.lay_out(&options, original).await?;
        let workspace = match &layout {
            Layout::File(_) => {
                if options.rules.existing == Existing::Keep {
                    options.rules.existing = Existing::Overwrite;
                }
                Workspace::new(&target.parent(), fingerprint, None)
            }
            Layout::Folder { model, .. } => {
                let preserve = options.rules.preserve;
                let model = model.as_ref().filter(|_| original.is_none());
                let mode = model.map(|source| preserve.first_mode_of_folder(&source.entry));
                Workspace::new(target, fingerprint, mode.or(was_made_here.then_some(OPEN_FOLDER)))
            }
        };
        let maps = Maps::new(&conf, stores, &target.store, fingerprint);
        let tally = Tally::default();
        Ok((Self { conf, options, operands, filters, existing, workspace, tally }, layout, maps))
    }

    async fn carry_out(
        &self,
        layout: Layout,
        maps: Result<Maps>,
        signal: &mut Signal,
    ) -> Result<()> {
        let Self { options, operands: Operands { stores, target, .. }, workspace, tally, .. } =
            self;
        let surveying = async {
            if let Ok(maps) = &maps {
                maps.end_earlier_runs().await?;
            }
            workspace.open(target).await?;
            self.operands
                .check_overlap(options.deletes, async |store| workspace.is_seen_from(store).await)
                .await?;
            self.survey(layout).await
        };
        let Findings { mut files, folders, extras, is_complete } = signal.or(surveying).await?;

        let has_files = files.count > 0;
        let work = Work {
            rules: options.rules,
            files: &mut files,
            target,
            drafts: &workspace.drafts,
            tally,
        };
        let failed = match maps {
            Ok(maps) if has_files => maps.run(work, options.maps).await?,
            other => {
                if let Some(reason) = other.err().filter(|_| has_files) {
                    report::info(format!("Copying in this process: {reason:#}"));
                }
                signal.or(self.copy_here(work)).await?
            }
        };

        let finishing = async {
            match (options.deletes, is_complete) {
                (true, true) => finish::delete(extras, stores, target, &self.conf).await?,
                (true, false) => {
                    report::warn("Deleting nothing, since a source could not be listed")
                }
                (false, _) => {}
            }
            let (mut folders, preserve) = (folders, options.rules.preserve);
            // Removing the workspace changes the target's time, and lets no later run resume.
            let (top, below): (Vec<_>, Vec<_>) =
                folders.ranks()?.into_iter().partition(|(depth, _)| *depth == 0);
            finish::preserve_folders(&folders, below, stores, &target.store, preserve).await?;
            workspace.remove().await?;
            finish::preserve_folders(&folders, top, stores, &target.store, preserve).await
        };
        signal.or(finishing).await?;
        if failed > 0 {
            report::warn(format!("{failed} of the source's paths were not copied"));
        }
        Ok(())
    }

    async fn survey(&self, layout: Layout) -> Result<Findings> {
        let Self { options, operands: Operands { stores, target, .. }, filters, tally, .. } = self;
        let (rules, deletes, workspace_name) =
            (options.rules, options.deletes, &self.workspace.name);
        let survey = Survey::new(Scope { stores, rules, filters, deletes, workspace_name, tally })?;
        match layout {
            Layout::File(source) => {
                let existing = self.existing.clone();
                survey.note_file(source, target.clone(), existing, Inheritance::AsInWorkspace)?
            }
            Layout::Folder { children, model } => {
                // In an object store the workspace only implies it.
                target.create_folder(OPEN_FOLDER).await?;
                model.into_iter().try_for_each(|source| survey.note_folder(source, target, 0))?;
                let walking = survey.walk(children, target.clone(), options.listers);
                report::narrated(walking, || format!("Listed {} paths", survey.paths_seen()))
                    .await?;
            }
        }
        let (paths, folders) = (survey.paths_seen(), tally.get(Count::Folders));
        report::info(format!("Paths (files+dirs) cnt = {paths}; dirCnt = {folders}"));
        Ok(survey.into_findings())
    }

    /// Returns how many paths were passed over.
    async fn copy_here(&self, Work { rules, files, drafts, tally, .. }: Work<'_>) -> Result<u64> {
        let batches = files.batches()?;
        let total = total_cost(&batches).max(1);
        let copier = Copier::new(rules, &self.operands.stores, drafts, tally);
        let copying =
            copier.run(files.items(batches), |error| report::warn(format!("FAIL: {error:#}")));
        let progress = || {
            let percent = (100.0 * copier.done.get() as f64 / total as f64).min(100.0);
            format!("{percent:.0}% done, {} files copied", tally.get(Count::FilesCopied))
        };
        report::narrated(copying, progress).await?;
        howdah_mapreduce::tool::log("INFO tools.DistCp", tally);
        Ok(tally.get(Count::FilesFailed))
    }
}
