//! Reading a table of shaders as a spreadsheet saves it: with any usual separator, a title, totals and decimal commas.

use std::cmp::Reverse;
use std::error::Error;

use super::{SHADER, Table, unescape};
use crate::diagnostic::plural;
use crate::tools::page::is_number;

const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];
/// What a row of totals is usually called.
const TOTALS: [&str; 6] = ["", "total", "totals", "grand total", "subtotal", "sum"];
/// Enough characters of a wrong first line to show what is wrong with it.
const QUOTED: usize = 60;

/// The cells of a row, and its line.
type Row = (u64, Vec<String>);

pub fn read(bytes: &[u8]) -> Result<Table, Box<dyn Error>> {
    let first_line = bytes.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    let first_line = String::from_utf8_lossy(first_line);
    let declared =
        first_line.trim_start_matches(['\u{feff}', '"']).strip_prefix("sep=").and_then(|rest| rest.bytes().next());
    let records = |separator| {
        let mut reader = csv::ReaderBuilder::new();
        reader.delimiter(separator).has_headers(false).flexible(true).from_reader(bytes).into_byte_records()
    };
    // A title may have the word too, and may be in any encoding. The header is the first row with the most names.
    let headers = declared.into_iter().chain(SEPARATORS).flat_map(|separator| {
        let rows = records(separator).enumerate().filter_map(|(at, record)| Some((at, row(record.ok()?).ok()?.1)));
        let headers = rows.filter(|(_, cells)| cells.iter().any(|cell| cell.eq_ignore_ascii_case(SHADER)));
        headers.map(move |(at, cells)| (separator, at, cells))
    });
    let names = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
    let Some((separator, at, header)) = headers.min_by_key(|(_, _, cells)| Reverse(names(cells))) else {
        let expected = "expected comma-separated values in UTF-8, with a `shader` column";
        return Err(
            format!("{expected}; the first line is `{:.QUOTED$}`", first_line.escape_debug().to_string()).into()
        );
    };

    let mut table = Table { header, rows: Vec::new() };
    for record in records(separator).skip(at + 1) {
        table.rows.push(row(record?)?);
    }
    table.rows.retain(|(_, cells)| names(cells) > 0 && *cells != table.header);
    if separator != b',' {
        read_decimal_commas(&mut table.rows)?;
    }
    remove_totals(&mut table);
    let columns = table.header.len();
    match table.rows.iter().find(|(_, cells)| cells.len() != columns) {
        Some((line, cells)) => {
            Err(format!("line {line}: {}, but the header has {columns}", plural(cells.len(), "cell")).into())
        }
        None => Ok(table),
    }
}

fn row(record: csv::ByteRecord) -> Result<Row, Box<dyn Error>> {
    let line = record.position().map_or(0, csv::Position::line);
    let record = csv::StringRecord::from_byte_record(record).map_err(|_| format!("line {line} is not UTF-8 text"))?;
    Ok((line, record.iter().map(|cell| unescape(cell.trim()).to_owned()).collect()))
}

/// Turns `12,5` into `12.5`. In `1,234` the comma may as well group thousands, so another cell must settle that.
fn read_decimal_commas(rows: &mut [Row]) -> Result<(), String> {
    let has_mark = |cell: &str, mark| cell.contains(mark) && is_number(&cell.replacen(mark, ".", 1));
    let may_group = |cell: &str, mark| {
        let is_grouped =
            |(whole, rest): (&str, &str)| rest.len() == 3 && (1..1000).contains(&whole.parse().unwrap_or(0));
        has_mark(cell, mark) && cell.split_once(mark).is_some_and(is_grouped)
    };
    if !rows.iter().flat_map(|(_, cells)| cells).any(|cell| has_mark(cell, ',') && !may_group(cell, ',')) {
        return Ok(());
    }
    for (line, cells) in rows {
        for cell in cells {
            if may_group(cell, '.') {
                return Err(format!(
                    "line {line}: {cell} may have a thousands separator; save the numbers without one"
                ));
            } else if has_mark(cell, ',') {
                *cell = cell.replace(',', ".");
            }
        }
    }
    Ok(())
}

/// A row of totals has only numbers beside its label. That is a usual word; or else the row comes last, holds the sums
/// of the others, and is the only one without a file's name.
fn remove_totals(table: &mut Table) {
    let shader = table.column(SHADER).unwrap_or(0);
    let label = |cells: &[String]| {
        let mut words = cells.iter().filter(|cell| !is_number(cell));
        let (label, second) = (words.next().map_or("", String::as_str), words.next());
        let is_named = cells.get(shader).is_some_and(|name| !name.is_empty() && name != label);
        (second.is_none() && !is_named).then(|| label.trim_end_matches(':').to_lowercase())
    };
    table.rows.retain(|(_, cells)| !label(cells).is_some_and(|label| TOTALS.contains(&&*label)));

    let Some(((_, last), others @ [_, ..])) = table.rows.split_last() else { return };
    let number = |cells: &[String], column: usize| cells.get(column)?.parse::<f64>().ok();
    let is_sum = |column| {
        let sum: f64 = others.iter().filter_map(|(_, cells)| number(cells, column)).sum();
        number(last, column).map(|total| (total - sum).abs() <= 1e-6 * sum.abs())
    };
    let sums: Vec<bool> = (0..last.len()).filter_map(is_sum).collect();
    let names_file = |cells: &[String]| cells.get(shader).is_some_and(|name| name.contains('.'));
    let stands_out = !names_file(last) && others.iter().all(|(_, cells)| names_file(cells));
    if label(last).is_some() && stands_out && !sums.is_empty() && !sums.contains(&false) {
        table.rows.pop();
    }
}
