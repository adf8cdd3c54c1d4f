//! `yarn queue`.

use anyhow::Result;
use howdah_config::Configuration;
use howdah_yarn_client::Fleet;
use howdah_yarn_client::wire::{FleetStatus, QueueStatus};

use crate::flags::Flags;
use crate::{NotFound, print};

pub const USAGE: &[&str] = &["-status QUEUE", "-list PARENT|all"];

const HEADINGS: [&str; 7] = [
    "Queue Name",
    "Queue Path",
    "State",
    "Capacity",
    "Current Capacity",
    "Maximum Capacity",
    "Weight",
];

pub async fn run(conf: &Configuration, flags: &Flags<'_>) -> Result<()> {
    let name: String = flags.value(if flags.has("-list") { "-list" } else { "-status" })?;
    let fleet = Fleet::new(conf)?.survey().await?;
    let capacity = fleet.capacity();
    let row = |queue: &QueueStatus| {
        let percent = fleet.percentages(queue, capacity);
        [
            queue.name().into(),
            queue.path.clone(),
            "RUNNING".into(),
            format!("{:.2}%", percent.capacity),
            format!("{:.2}%", percent.used),
            format!("{:.2}%", percent.maximum),
            format!("{:.2}", queue.weight),
        ]
    };
    if flags.has("-list") && name.eq_ignore_ascii_case("all") {
        return print_grid(&fleet.queues.iter().skip(1).map(row).collect::<Vec<_>>());
    }
    let queue = fleet.queue(&name).ok_or_else(|| {
        NotFound(format!("Cannot get queue from RM by queueName = {name}, please check."))
    })?;
    match flags.has("-list") {
        true => print_grid(&fleet.children_of(queue).map(row).collect::<Vec<_>>()),
        false => status(&fleet, queue, &row(queue)),
    }
}

fn status(fleet: &FleetStatus, queue: &QueueStatus, row: &[String; 7]) -> Result<()> {
    print("Queue Information : ")?;
    print(format_args!("Scheduler Name : {}", fleet.scheduler_class()))?;
    for (index, (heading, value)) in HEADINGS.iter().zip(row).enumerate() {
        print(format_args!("{}{heading} : {value}", if index < 2 { "" } else { "\t" }))?;
    }
    print(format_args!("\tUsed Resources : {}", queue.used))?;
    print(format_args!("\tRunning Applications : {}", queue.running_applications))?;
    print(format_args!("\tWaiting Applications : {}", queue.waiting_applications))
}

fn print_grid(rows: &[[String; 7]]) -> Result<()> {
    let headings = HEADINGS.map(String::from);
    let width = |column: usize| {
        rows.iter().chain([&headings]).map(|row| row[column].len() + 2).max().unwrap_or(0)
    };
    let widths: [usize; 7] = std::array::from_fn(width);
    let line = |row: &[String; 7]| {
        let cells = row.iter().zip(widths).map(|(text, width)| format!("{text:^width$}"));
        format!("|{}|", cells.collect::<Vec<_>>().join("|"))
    };
    let rule = format!("+{}+", widths.map(|width| "-".repeat(width)).join("+"));
    let (title, inner) = (format!("{} queues were found", rows.len()), rule.len() - 2);
    let top = format!("+{}+\n|{title:^inner$}|", "-".repeat(inner));
    print(format_args!("{top}\n{rule}\n{}\n{rule}", line(&headings)))?;
    rows.iter().try_for_each(|row| print(line(row)))?;
    print(rule)
}
