//! Where `tune` gets a module's figure: from a device, or from a CSV.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::shaders::Module;
use crate::cli::measure::DeviceArgs;
use crate::cli::table::Table;
use crate::cli::{Error, Result};
use crate::diagnostic::read_text;
use crate::measure::{Pool, Statistic};
use crate::target::Objective;

pub enum Figures {
    Device(Pool, Statistic),
    Table { file: String, column: String, by_shader: HashMap<String, f64> },
}

impl Figures {
    pub fn open(csv: Option<&Path>, device: &DeviceArgs, objective: Objective) -> Result<Self> {
        let Some(path) = csv else {
            return device.open_for(objective).map(|(pool, statistic)| Self::Device(pool, statistic));
        };
        let column = device.statistic(objective).name().to_owned();
        let by_shader = read_table(&read_text(path)?, &column).map_err(|error| Error::about(path.display(), error))?;
        Ok(Self::Table { file: path.file_name().unwrap_or_default().to_string_lossy().into_owned(), column, by_shader })
    }

    /// Whether a module that is made now can have a figure.
    pub fn can_measure_anything(&self) -> bool {
        matches!(self, Self::Device(..))
    }

    pub fn of(&self, module: &Module) -> Result<f64> {
        match self {
            Self::Device(pool, statistic) => pool
                .measure(&module.words)
                .map_err(|error| error.to_string())
                .and_then(|report| statistic.total(&report)),
            Self::Table { file, by_shader, .. } => {
                by_shader.get(&module.name).copied().ok_or_else(|| format!("{file} has no figure under that name"))
            }
        }
        .map_err(|cause| Error::about(&module.name, cause))
    }

    /// The hardware, if it is known.
    pub fn description(&self) -> Option<String> {
        if let Self::Device(pool, _) = self { Some(pool.device().name.clone()) } else { None }
    }

    /// What was fitted to, in words.
    pub fn source(&self) -> String {
        match self {
            Self::Device(pool, statistic) => {
                format!("{} on {}, {}", statistic.name(), pool.device().name, pool.device().driver)
            }
            Self::Table { file, column, .. } => format!("the column `{column}` of {file}"),
        }
    }
}

/// Each shader's figure in one column, summed over its entry points. An empty cell is no figure.
fn read_table(text: &str, column: &str) -> Result<HashMap<String, f64>, Box<dyn std::error::Error>> {
    let table = Table::parse(text.as_bytes())?;
    let missing = |name| format!("no column `{name}` among the comma-separated `{}`", table.header.join("`, `"));
    let find = |name| table.column(name).ok_or_else(|| missing(name));
    let (shader, figure, part) =
        (find("shader")?, find(column)?, ["entry_point", "stage"].map(|name| table.column(name)));
    let (mut figures, mut seen) = (HashMap::new(), HashSet::new());
    for (line, row) in &table.rows {
        let name = &row[shader];
        if !seen.insert((name.to_owned(), part.map(|at| at.map(|at| row[at].to_owned())))) {
            return Err(format!("line {line}: a second row for `{name}`").into());
        }
        if !row[figure].is_empty() {
            let value = row[figure].parse().ok().filter(|value: &f64| (0.0..f64::from(u32::MAX)).contains(value));
            let refusal = || format!("line {line}: expected a count, not `{}`", &row[figure]);
            *figures.entry(name.to_owned()).or_default() += value.ok_or_else(refusal)?;
        }
    }
    Ok(figures)
}
