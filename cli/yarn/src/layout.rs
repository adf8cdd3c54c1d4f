//! Tables, reports and numbers as Hadoop prints them.

use std::fmt::Display;

use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::print;

/// Prints the headings and the rows, each cell aligned to the right of its column's width.
pub fn table<const N: usize>(
    columns: [(&str, usize); N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let headings = columns.map(|(heading, _)| heading.to_owned());
    std::iter::once(headings).chain(rows).try_for_each(|row| print(line(&columns, &row)))
}

pub fn line(columns: &[(&str, usize)], row: &[String]) -> String {
    // A name that its owner chose must not break the row, nor drive the reader's terminal.
    let cell = |(text, (_, width)): (&String, &(&str, usize))| {
        format!("{:>width$}", text.replace(char::is_control, " "))
    };
    row.iter().zip(columns).map(cell).collect::<Vec<_>>().join("\t")
}

/// Prints a title and a line for each field.
pub fn report(title: &str, fields: &[(&str, &dyn Display)]) -> Result<()> {
    print(title)?;
    fields.iter().try_for_each(|(name, value)| print(format_args!("\t{name} : {value}")))
}

/// With up to two decimals.
pub fn progress(fraction: f32) -> String {
    format!("{}%", (f64::from(fraction) * 1e4).round() / 100.0)
}

pub fn time(millis: u64) -> String {
    Timestamp::from_millisecond(millis.cast_signed()).map_or("N/A".into(), |time| {
        time.to_zoned(TimeZone::system()).strftime("%a %b %d %H:%M:%S %z %Y").to_string()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn progress_has_only_the_decimals_that_it_needs() {
        assert_eq!([0.0, 0.5, 0.123_456, 1.0].map(progress), ["0%", "50%", "12.35%", "100%"]);
    }

    #[test]
    fn a_cell_stays_in_its_row() {
        let row = ["a\nb\t".to_owned(), "long".to_owned()];
        assert_eq!(line(&[("", 6), ("", 2)], &row), "  a b \tlong");
    }
}
