//! Rows of cells, as aligned text or as CSV.

use super::Result;

/// A spreadsheet runs a cell that starts with one of these as a formula. The quote is here so that escaping can be
/// undone.
const FORMULA_STARTS: [char; 7] = ['=', '+', '-', '@', '\t', '\r', '\''];

/// Aligned columns. The first is set left, and so is any that holds more than numbers.
pub fn text(header: &[impl AsRef<str>], rows: &[Vec<String>]) -> String {
    let header: Vec<String> = header.iter().map(|name| name.as_ref().to_owned()).collect();
    let numeric = |cell: &String| cell.is_empty() || is_number(cell.trim_end_matches('%'));
    let mut lines = vec![String::new(); rows.len() + 1];
    for (column, title) in header.iter().enumerate() {
        let cells = || rows.iter().map(|row| &row[column]);
        let width = cells().chain([title]).map(|cell| cell.chars().count()).max().unwrap_or(0);
        let right = column > 0 && cells().all(numeric);
        for (line, cell) in lines.iter_mut().zip([title].into_iter().chain(cells())) {
            *line += &if right { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") };
        }
    }
    lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect()
}

/// CSV in which no cell is a formula. [`unescape`] gives a cell's text back.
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
pub fn unescape(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| rest.starts_with(FORMULA_STARTS)).unwrap_or(cell)
}

fn is_number(cell: &str) -> bool {
    cell.parse::<f64>().is_ok_and(f64::is_finite)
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
