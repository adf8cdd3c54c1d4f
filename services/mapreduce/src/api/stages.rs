//! A plan on its way to a worker, and running there.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::data::Form;
use super::output::{Routing, Target};
use super::task::Sides;
use super::{Plan, Task};
use crate::engine::{Combiner, Groups, Reducer, Sink};
use crate::examples;
use crate::io::Input;
use crate::programs::{Functions, Surroundings};

/// The name under which a user's program is sent along with its jobs.
pub(super) const EXECUTABLE: &str = "howdah-job";

/// The plans of a user's program. `howdah` itself has none.
static PLANS: OnceLock<Vec<Plan>> = OnceLock::new();

/// Plans that are part of `howdah`, and not of this crate.
static BUILT_IN: Mutex<Vec<Plan>> = Mutex::new(Vec::new());

thread_local! {
    /// The last panic with its place in the source, which only a panic hook is told.
    static LAST_PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

/// Makes this process a user's program.
pub(super) fn register(plans: Vec<Plan>) -> Result<()> {
    let mut names = BTreeSet::new();
    for Plan { name, .. } in &plans {
        ensure!(names.insert(name), "two plans are named {name:?}");
    }
    PLANS.set(plans).map_err(|_| anyhow!("`main` may be called only once"))?;
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        LAST_PANIC.set(Some(panic.to_string()));
        print(panic);
    }));
    Ok(())
}

/// Both the client and the containers must call this before they need the plan.
pub fn add_built_in(plan: Plan) {
    BUILT_IN.lock().push(plan);
}

pub(super) fn is_users_program() -> bool {
    PLANS.get().is_some()
}

pub(super) fn find(name: &str) -> Result<Plan> {
    let built_in = || [examples::plans(), BUILT_IN.lock().clone()].concat();
    let mut plans = PLANS.get().cloned().unwrap_or_else(built_in).into_iter();
    let found = plans.find(|plan| plan.name == name);
    found.with_context(|| format!("the plan {name:?} is not among those that `main` was given"))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stages {
    pub(super) plan: String,
    pub(super) is_users_program: bool,
    /// For each of the job's inputs, which of the plan's mappers reads it.
    pub(super) mappers: Vec<usize>,
    pub(super) reducers: u32,
    /// How the part files take keys and values.
    pub(super) form: Form,
    /// The names of the files, folders and archives that were sent.
    pub(super) files: Vec<String>,
}

impl Stages {
    pub fn executable(&self) -> Option<&str> {
        self.is_users_program.then_some(EXECUTABLE)
    }

    pub fn load<'a>(&'a self, surroundings: Surroundings<'a>) -> Result<Box<dyn Functions + 'a>> {
        let Surroundings { progress, properties, hdfs, outputs, .. } = surroundings;
        let locate = |name: &String| Ok((name.clone(), std::path::absolute(name)?));
        let task = Task {
            conf: properties.into_iter().collect(),
            progress,
            files: self.files.iter().map(locate).collect::<Result<_>>()?,
            hdfs,
            sides: outputs.map(|outputs| outputs as &dyn Sides),
        };
        Ok(Box::new(Loaded {
            stages: self,
            combining: Combining { plan: find(&self.plan)?, task },
        }))
    }
}

/// A plan's combiner, as the engine calls it.
pub(super) struct Combining<'a> {
    pub plan: Plan,
    pub task: Task<'a>,
}

impl Reducer for Combining<'_> {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        guard("combiner", || self.plan.run_combiner(&self.task, input, output))
    }
}

struct Loaded<'a> {
    stages: &'a Stages,
    combining: Combining<'a>,
}

impl Loaded<'_> {
    fn part_file<'a>(&self, sink: &'a mut dyn Sink) -> Target<'a> {
        Target { sink, form: self.stages.form, routing: Routing::BySink }
    }
}

impl Functions for Loaded<'_> {
    fn map(&self, input: &mut Input<'_>, output: &mut dyn Sink) -> Result<()> {
        let Combining { plan, task } = &self.combining;
        let mapper = self.stages.mappers.get(input.index() as usize);
        let mapper = *mapper.context("the job has no such input")?;
        let target = match self.stages.reducers {
            0 => self.part_file(output),
            reducers => plan.shuffle(output, reducers),
        };
        guard("mapper", || plan.run_mapper(mapper, task, input, target))
    }

    fn combiner(&self) -> Option<Combiner<'_>> {
        self.combining.plan.combiner(&self.combining)
    }
}

impl Reducer for Loaded<'_> {
    fn reduce(&self, input: &mut Groups<'_>, output: &mut dyn Sink) -> Result<()> {
        let Combining { plan, task } = &self.combining;
        guard("reducer", || plan.run_reducer(task, input, self.part_file(output)))
    }
}

/// Turns a panic in a user's code into an error. Nothing that it touched is used afterwards, since
/// the attempt ends.
pub(super) fn guard(role: &str, run: impl FnOnce() -> Result<()>) -> Result<()> {
    panic::catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str);
        let message = message.or_else(|| payload.downcast_ref::<&str>().copied());
        let without_place = || format!("panicked: {}", message.unwrap_or("with no message"));
        Err(anyhow!("the {role} {}", LAST_PANIC.take().unwrap_or_else(without_place)))
    })
}
