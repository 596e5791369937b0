//! Rows of cells, written as aligned text or as CSV, and read from CSV.

mod saved;

use super::Result;
use crate::diagnostic::printable;
use crate::tools::page::is_number;

/// A spreadsheet runs a cell that starts with one of these as a formula. The quote is here so that escaping can be
/// undone.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// The column by which a header is known.
pub const SHADER: &str = "shader";

/// Cells under named columns.
pub struct Table {
    pub header: Vec<String>,
    /// Each with its line in the file.
    pub rows: Vec<(u64, Vec<String>)>,
}

impl Table {
    /// Reads what [`csv`] wrote, or what a spreadsheet saved of it. The table has a [`SHADER`] column.
    pub fn parse(bytes: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        saved::read(bytes)
    }

    /// The column with this name, or else with this name in another case.
    pub fn column(&self, name: &str) -> Option<usize> {
        let loosely = || self.header.iter().position(|title| title.eq_ignore_ascii_case(name));
        self.header.iter().position(|title| title == name).or_else(loosely)
    }
}

/// Aligned columns. The first is set left, and so is any that holds more than numbers.
pub fn text(header: &[impl AsRef<str>], rows: &[Vec<String>]) -> String {
    let mut lines = vec![String::new(); rows.len() + 1];
    for (column, title) in header.iter().enumerate() {
        let cells = rows.iter().map(|row| row[column].as_str());
        let is_set_right = column > 0 && cells.clone().all(is_number);
        let cells: Vec<String> = [title.as_ref()].into_iter().chain(cells).map(printable).collect();
        let width = cells.iter().map(|cell| cell.chars().count()).max().unwrap_or(0);
        for (line, cell) in lines.iter_mut().zip(cells) {
            *line += &if is_set_right { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") };
        }
    }
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// CSV in which no cell is a formula.
pub fn csv(header: &[impl AsRef<str>], rows: &[Vec<String>]) -> Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header.iter().map(|cell| escape(cell.as_ref())))?;
    for row in rows {
        writer.write_record(row.iter().map(|cell| escape(cell)))?;
    }
    Ok(writer.into_inner()?)
}

fn escape(cell: &str) -> String {
    if cell.starts_with(FORMULA_STARTS) && !is_number(cell) { format!("'{cell}") } else { cell.to_owned() }
}

/// The text of a cell that [`csv`] wrote.
fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_stay_text_and_numbers_stay_numbers() {
        let rows = [vec!["=1+1,\"a\".spv".to_owned(), "-2.5".to_owned()]];
        assert_eq!(csv(&["shader", "n"], &rows).unwrap(), b"shader,n\n\"'=1+1,\"\"a\"\".spv\",-2.5\n");
        for cell in ["=a", "'=a", "'a", "a", "-1", "'-1", "@"] {
            assert_eq!(unescape(&escape(cell)), cell);
        }
    }

    #[test]
    fn numbers_are_set_right() {
        let rows = [vec!["a".to_owned(), "5".to_owned(), "x".to_owned()]];
        assert_eq!(text(&["name", "count", "note"], &rows), "name  count  note\na         5  x\n");
    }
}
