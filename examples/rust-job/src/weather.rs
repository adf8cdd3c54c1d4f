//! Joins weather stations with their readings, and summarizes each station.
//!
//! It shows two inputs with a mapper each, serde types as values, secondary sort, and more
//! outputs: bad lines as text, and frosts as Avro.

use howdah_mapreduce::api::{
    Cluster, Format, Job, Mapper, Output, Plan, Record, Reducer, Result, Serde, Source, Task,
    Values,
};
use serde::{Deserialize, Serialize};

const ABSOLUTE_ZERO: f64 = -273.15;

const FROST_SCHEMA: &str = r#"{"type": "record", "name": "Frost", "fields": [
    {"name": "station", "type": ["null", "string"]},
    {"name": "celsius", "type": "double"}
]}"#;

/// A station's id, and a time. The station's own record comes before all its readings.
type StationAndTime = (u32, i64);

#[derive(Serialize, Deserialize)]
enum Fact {
    Name(String),
    Celsius(f64),
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Summary {
    name: Option<String>,
    readings: u64,
    /// The time and the temperature of the last reading.
    latest: Option<(i64, f64)>,
}

#[derive(Serialize, Deserialize)]
struct Frost {
    station: Option<String>,
    celsius: f64,
}

pub fn summarize() -> Plan {
    Plan::map::<Stations>("summarize weather")
        .also_map::<Readings>()
        .group_by_first()
        .reduce::<Summarize>()
}

pub fn run(cluster: &Cluster, stations: &str, readings: &str, output: &str) -> Result<()> {
    let job = Job::new(summarize(), output)
        .input_to::<Stations>(Source::key_value(stations))
        .input_to::<Readings>(Source::text(readings));
    cluster.run(job)?;
    Ok(())
}

/// Reads an id and a name.
struct Stations;

impl Mapper for Stations {
    type Key = StationAndTime;
    type Value = Serde<Fact>;

    fn setup(_: &Task) -> Result<Self> {
        Ok(Self)
    }

    fn map(&mut self, station: Record, output: &mut Output<Self::Key, Self::Value>) -> Result<()> {
        output.emit((station.key::<u32>()?, i64::MIN), Serde(Fact::Name(station.value()?)))
    }
}

/// Reads lines of an id, a time and a temperature, with tabs between.
struct Readings;

impl Mapper for Readings {
    type Key = StationAndTime;
    type Value = Serde<Fact>;

    fn setup(_: &Task) -> Result<Self> {
        Ok(Self)
    }

    fn map(&mut self, line: Record, output: &mut Output<Self::Key, Self::Value>) -> Result<()> {
        let Ok((station, time, celsius)) = line.value::<(u32, i64, f64)>() else {
            return output.emit_named("rejected/lines", Format::Text, line.bytes(), ());
        };
        assert!(celsius >= ABSOLUTE_ZERO, "station {station} is colder than absolute zero");
        output.emit((station, time), Serde(Fact::Celsius(celsius)))
    }
}

struct Summarize;

impl Reducer for Summarize {
    type Key = StationAndTime;
    type Value = Serde<Fact>;
    type OutKey = u32;
    type OutValue = Serde<Summary>;

    fn setup(_: &Task) -> Result<Self> {
        Ok(Self)
    }

    fn reduce(
        &mut self,
        (station, _): StationAndTime,
        facts: Values<StationAndTime, Serde<Fact>>,
        output: &mut Output<u32, Serde<Summary>>,
    ) -> Result<()> {
        let mut summary = Summary::default();
        for ((_, time), Serde(fact)) in facts.with_keys() {
            match fact {
                Fact::Name(name) => summary.name = Some(name),
                Fact::Celsius(celsius) => {
                    summary.readings += 1;
                    summary.latest = Some((time, celsius));
                    if celsius < 0.0 {
                        let frost = Serde(Frost { station: summary.name.clone(), celsius });
                        output.emit_named("frosts", Format::Avro(FROST_SCHEMA), (), frost)?;
                    }
                }
            }
        }
        output.emit(station, Serde(summary))
    }
}

#[cfg(test)]
mod tests {
    use howdah_mapreduce::api::Trial;

    use super::*;

    #[test]
    fn a_station_gets_its_name_and_its_latest_reading() -> Result<()> {
        let outcome = Trial::new(summarize())
            .records::<String, String>([("7", "Oslo")])
            .mapper::<Readings>()
            .lines(["7\t200\t-3.5", "nonsense", "7\t100\t1"])
            .run()?;
        let summary = Summary { name: Some("Oslo".into()), readings: 2, latest: Some((200, -3.5)) };
        assert_eq!(outcome.records::<u32, _>()?, [(7, Serde(summary))]);
        assert_eq!(outcome.named("rejected/lines")?, [(b"nonsense".to_vec(), ())]);
        Ok(())
    }
}
