//! Where `tune` gets a module's figure: from a device, or from a CSV.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::shaders::Module;
use crate::cli::measure::DeviceArgs;
use crate::cli::table::Table;
use crate::cli::{Error, Result};
use crate::diagnostic::read_text;
use crate::target::Objective;
use crate::tools::measure::{Measurement, Pool, Statistic};
use crate::tools::tune::Measured;

/// What Mesa's drivers and NVIDIA's call their count of registers, after the column of `eggshade cost`.
const REGISTER_NAMES: [&str; 7] = [
    "registers",
    "Max live registers",
    "Pre-Sched VGPRs",
    "Number of GPRs",
    "Registers used",
    "GPRs",
    "Register Count",
];

pub enum Figures {
    Device(Pool, Statistic),
    Table { file: String, column: String, by_shader: HashMap<String, Measured> },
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

    pub fn of(&self, module: &Module) -> Result<Measured> {
        match self {
            Self::Device(pool, statistic) => {
                pool.measure(&module.words).map_err(|error| error.to_string()).and_then(|report| {
                    let cycles = Statistic::Usual(Objective::Cycles).total(&report).ok();
                    Ok(Measured { cost: statistic.total(&report)?, cycles, registers: registers(&report) })
                })
            }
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

/// The most registers of any entry point.
fn registers(report: &[Measurement]) -> Option<f64> {
    let count = |measurement| REGISTER_NAMES.iter().find_map(|&name| Statistic::Named(name.into()).find(measurement));
    report.iter().filter_map(count).reduce(f64::max)
}

/// Each shader's figures over its entry points, with `column` as its cost. A row without that is no figure.
fn read_table(text: &str, column: &str) -> Result<HashMap<String, Measured>, Box<dyn std::error::Error>> {
    let table = Table::parse(text.as_bytes())?;
    let missing = |name| format!("no column `{name}` among `{}`", table.header.join("`, `"));
    let find = |name| table.column(name).ok_or_else(|| missing(name));
    let (shader, part) = (find("shader")?, ["entry_point", "stage"].map(|name| table.column(name)));
    let registers = REGISTER_NAMES.iter().find_map(|name| table.column(name));
    let columns = [Some(find(column)?), table.column(Objective::Cycles.name()), registers];
    let (mut figures, mut seen) = (HashMap::<String, Measured>::new(), HashSet::new());
    for (line, row) in &table.rows {
        let name = &row[shader];
        if !seen.insert((name.to_owned(), part.map(|at| at.map(|at| row[at].to_owned())))) {
            return Err(format!("line {line}: a second row for `{name}`").into());
        }
        let number = |cell: &String| {
            let value = cell.parse().ok().filter(|value: &f64| (0.0..f64::from(u32::MAX)).contains(value));
            value.ok_or_else(|| format!("line {line}: expected a count, not `{cell}`"))
        };
        let [cost, cycles, registers] =
            columns.map(|at| at.map(|at| &row[at]).filter(|cell| !cell.is_empty()).map(number));
        // Only the cost must be there, so whatever stands in the other columns is passed over unless it is a count.
        if let Some(cost) = cost.transpose()? {
            let total = figures.entry(name.to_owned()).or_default();
            total.cost += cost;
            total.cycles = cycles.and_then(Result::ok).map(|cycles| cycles + total.cycles.unwrap_or(0.0));
            total.registers = registers.and_then(Result::ok).into_iter().chain(total.registers).reduce(f64::max);
        }
    }
    Ok(figures)
}
