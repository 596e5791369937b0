//! The figures of one side of a report, as `cost` and `measure` write them in CSV.

use crate::cli::{Input, Result, table};
use crate::explore::Figures;

const SHADER: &str = "shader";
/// Where one shader has several rows, these tell them apart.
const QUALIFIERS: [&str; 3] = ["entry_point", "stage", "width"];

/// Named columns, one of them [`SHADER`].
pub struct Sheet {
    /// For messages.
    source: Input,
    header: Vec<String>,
    /// Each with its line in the file.
    rows: Vec<(u64, Vec<String>)>,
}

impl Sheet {
    /// Figures that were not read from a file.
    pub fn new(source: Input, header: &[&str], rows: Vec<Vec<String>>) -> Self {
        let header = std::iter::once(&SHADER).chain(header).map(|&name| name.into()).collect();
        Self { source, header, rows: (1..).zip(rows).collect() }
    }

    /// Reads CSV.
    pub fn parse(source: Input, bytes: &[u8]) -> Result<Self> {
        let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(bytes);
        let cells =
            |record: &csv::StringRecord| record.iter().map(|cell| table::unescape(cell).to_owned()).collect::<Vec<_>>();
        let header = cells(reader.headers().map_err(|error| source.error(error))?);
        if !header.iter().any(|name| name == SHADER) {
            return Err(source.error("expected a shader, or comma-separated values with a `shader` column"));
        }
        let row = |record: csv::StringRecord| (record.position().map_or(0, csv::Position::line), cells(&record));
        let rows = reader.records().map(|record| record.map(row)).collect::<Result<_, _>>();
        Ok(Self { header, rows: rows.map_err(|error| source.error(error))?, source })
    }

    fn column(&self, name: &str) -> Option<usize> {
        self.header.iter().position(|column| column == name)
    }

    /// Whether there is such a column.
    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_some()
    }

    /// The figures in some columns. A program is named by the columns that `other` has too, and rows of one name
    /// are summed.
    pub fn figures(&self, measures: &[String], other: &Self) -> Result<Figures> {
        let keys = std::iter::once(SHADER).chain(QUALIFIERS).filter(|key| other.has(key));
        let keys: Vec<usize> = keys.filter_map(|key| self.column(key)).collect();
        let missing = |name| self.source.error(format!("there is no `{name}` among {}", self.header.join(", ")));
        let columns =
            measures.iter().map(|name| self.column(name).ok_or_else(|| missing(name))).collect::<Result<Vec<_>>>()?;
        let mut figures = Figures::new();
        for (line, row) in &self.rows {
            let name = keys.iter().map(|&key| &*row[key]).collect::<Vec<_>>().join(" ");
            let sums = figures.entry(name).or_insert_with(|| vec![Some(0.0); columns.len()]);
            for (sum, &column) in sums.iter_mut().zip(&columns) {
                let (cell, title) = (&row[column], &self.header[column]);
                let figure = cell.parse().ok().filter(|figure: &f64| figure.is_finite());
                if figure.is_none() && !cell.is_empty() {
                    return Err(self.source.error(format!("line {line}: {title} is {cell:?}, which is not a number")));
                }
                *sum = sum.zip(figure).map(|(sum, figure)| sum + figure);
            }
        }
        Ok(figures)
    }
}
