//! Two jobs in a row: count words, then rank them.
//!
//! They show the distributed cache, a property, a counter, a combiner, a SequenceFile between jobs,
//! and a total order.

use std::collections::HashSet;

use howdah_mapreduce::api::{
    Cluster, Descending, Format, Job, Mapper, Output, Plan, Record, Result, Source, Sum, Task,
};

pub fn count() -> Plan {
    Plan::map::<Words>("count words").combine_by_sum().reduce::<Sum<String>>()
}

pub fn rank() -> Plan {
    Plan::map::<ByCount>("rank words").total_order().sort_only()
}

pub fn run(cluster: &Cluster, input: &str, output: &str) -> Result<()> {
    let counts = format!("{output}.counts");
    let counting = Job::new(count(), &counts).input(Source::text(input).combined());
    let counters = cluster.run(counting.format(Format::SequenceFile))?;
    let ranked = cluster.run(Job::new(rank(), output).input(Source::sequence_files(&counts)));
    cluster.hdfs().delete(&counts)?;
    ranked?;
    println!("Skipped {} words", counters.get("Words", "Skipped"));
    Ok(())
}

struct Words {
    stop_words: HashSet<String>,
    min_length: usize,
    skipped: i64,
}

impl Mapper for Words {
    type Key = String;
    type Value = i64;

    fn setup(task: &Task) -> Result<Self> {
        let stop_words = std::fs::read_to_string(task.file("stop-words")?)?;
        Ok(Self {
            stop_words: stop_words.lines().map(String::from).collect(),
            min_length: task.property("words.min-length").map_or(Ok(1), |text| text.parse())?,
            skipped: 0,
        })
    }

    fn map(&mut self, line: Record, output: &mut Output<String, i64>) -> Result<()> {
        for word in line.text()?.split_whitespace() {
            if word.len() < self.min_length || self.stop_words.contains(word) {
                self.skipped += 1;
            } else {
                output.emit(word, 1)?;
            }
        }
        Ok(())
    }

    fn cleanup(self, output: &mut Output<String, i64>) -> Result<()> {
        output.task().count("Words", "Skipped", self.skipped)
    }
}

struct ByCount;

impl Mapper for ByCount {
    type Key = (Descending<i64>, String);
    type Value = ();

    fn setup(_: &Task) -> Result<Self> {
        Ok(Self)
    }

    fn map(&mut self, record: Record, output: &mut Output<Self::Key, ()>) -> Result<()> {
        output.emit((Descending(record.value::<i64>()?), record.key::<String>()?), ())
    }
}

#[cfg(test)]
mod tests {
    use howdah_mapreduce::api::Trial;

    use super::*;

    #[test]
    fn stop_words_are_not_counted() -> Result<()> {
        let stop_words = tempfile::NamedTempFile::new()?;
        std::fs::write(&stop_words, "the\n")?;
        let trial = Trial::new(count()).file("stop-words", stop_words.path());
        let outcome = trial.lines(["the cat saw", "the cat"]).run()?;
        assert_eq!(outcome.records::<String, i64>()?, [("cat".into(), 2), ("saw".into(), 1)]);
        assert_eq!(outcome.counters.get("Words", "Skipped"), 2);
        Ok(())
    }

    #[test]
    fn the_most_frequent_words_come_first_across_part_files() -> Result<()> {
        let counts = [("a", 1), ("b", 30), ("c", 4), ("d", 4)];
        let outcome = Trial::new(rank()).records::<String, i64>(counts).reducers(2).run()?;
        let parts = outcome.parts::<(Descending<i64>, String), ()>()?;
        let words: Vec<String> = parts
            .iter()
            .map(|part| part.iter().map(|((_, word), ())| &word[..]).collect())
            .collect();
        assert_eq!(words, ["bc", "da"]);
        Ok(())
    }
}
