//! The figures of one side of a report, as `cost` and `measure` write them in CSV.

use crate::cli::table::{SHADER, Table};
use crate::cli::{Input, Result};
use crate::tools::explore::Figures;

/// The one figure of which a module needs the most that any entry point does, and not their sum.
pub const REGISTERS: &str = "registers";
/// Where one shader has several rows, these tell them apart.
const QUALIFIERS: [&str; 3] = ["entry_point", "stage", "width"];

/// Named columns, one of them [`SHADER`].
pub struct Sheet {
    /// For messages.
    source: Input,
    table: Table,
}

impl Sheet {
    /// Figures that were not read from a file.
    pub fn new(source: Input, header: &[&str], rows: Vec<Vec<String>>) -> Self {
        let header = std::iter::once(&SHADER).chain(header).map(|&name| name.into()).collect();
        Self { source, table: Table { header, rows: (1..).zip(rows).collect() } }
    }

    /// Reads CSV.
    pub fn parse(source: Input, bytes: &[u8]) -> Result<Self> {
        let table = Table::parse(bytes).map_err(|error| source.error(error))?;
        Ok(Self { source, table })
    }

    /// Whether there is such a column.
    pub fn has(&self, name: &str) -> bool {
        self.table.column(name).is_some()
    }

    /// The figures in some columns. A program is named by the columns that `other` has too, and rows of one name
    /// are summed, but for [`REGISTERS`].
    pub fn figures(&self, measures: &[String], other: &Self) -> Result<Figures> {
        let keys = std::iter::once(SHADER).chain(QUALIFIERS).filter(|key| other.has(key));
        let keys: Vec<usize> = keys.filter_map(|key| self.table.column(key)).collect();
        let missing = |name| self.source.error(format!("there is no `{name}` among {}", self.table.header.join(", ")));
        let columns = measures
            .iter()
            .map(|name| self.table.column(name).ok_or_else(|| missing(name)))
            .collect::<Result<Vec<_>>>()?;
        let mut figures = Figures::new();
        for (line, row) in &self.table.rows {
            let name = keys.iter().map(|&key| &*row[key]).collect::<Vec<_>>().join(" ");
            let sums = figures.entry(name).or_insert_with(|| vec![Some(0.0); columns.len()]);
            for (sum, &column) in sums.iter_mut().zip(&columns) {
                let (cell, title) = (&row[column], &self.table.header[column]);
                let figure = cell.parse().ok().filter(|figure: &f64| figure.is_finite());
                if figure.is_none() && !cell.is_empty() {
                    return Err(self.source.error(format!("line {line}: {title} is {cell:?}, which is not a number")));
                }
                *sum = sum.zip(figure).map(|(sum, figure)| {
                    if title.eq_ignore_ascii_case(REGISTERS) { figure.max(sum) } else { sum + figure }
                });
            }
        }
        Ok(figures)
    }
}
