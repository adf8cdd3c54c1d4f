//! Columns for a terminal.

/// Pads every column but the last. Other users chose what is in the cells, so a control character,
/// which could forge a line or steer the terminal, shows as `?`.
pub fn table<const COLUMNS: usize>(
    heading: [&str; COLUMNS],
    rows: impl IntoIterator<Item = [String; COLUMNS]>,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| cell.replace(char::is_control, "?")));
    let rows = Vec::from_iter([heading.map(String::from)].into_iter().chain(rows));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let mut text = String::new();
    for (last, padded) in rows.iter().filter_map(|row| row.split_last()) {
        text.extend(padded.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")));
        text.extend([last, "\n"]);
    }
    text
}
