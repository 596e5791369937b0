//! What a driver reports, and which of its figures mean instructions, cycles and size.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::target::Objective;

/// The driver's report on one entry point.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Measurement {
    /// The entry point's name.
    pub entry_point: String,
    /// `vertex`, `fragment` or `compute`.
    pub stage: String,
    /// The invocations that run one instruction together.
    pub width: u32,
    /// The same for the widest code that the driver made of the entry point besides.
    pub widest: u32,
    /// Each statistic, under the driver's own name.
    pub statistics: IndexMap<String, f64>,
}

/// One figure to take from a report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statistic {
    /// Whatever this driver calls that.
    Usual(Objective),
    /// The one of this name, in any case.
    Named(String),
}

impl Statistic {
    /// What a table of figures calls it.
    pub fn name(&self) -> &str {
        match self {
            Self::Usual(objective) => objective.name(),
            Self::Named(name) => name,
        }
    }

    /// Its value in a report.
    pub fn find(&self, measurement: &Measurement) -> Option<f64> {
        let named = |wanted: &str| measurement.statistics.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        match self {
            Self::Usual(objective) => usual_names(*objective).iter().copied().find_map(named),
            Self::Named(name) => named(name),
        }
        .map(|(_, &value)| value)
    }

    /// Its sum over a module's entry points. The error lists what the driver does report.
    pub fn total(&self, measurements: &[Measurement]) -> Result<f64, String> {
        let value = |measurement| self.find(measurement).ok_or_else(|| self.missing(measurement));
        measurements.iter().map(value).sum()
    }

    fn missing(&self, measurement: &Measurement) -> String {
        let known: Vec<_> = measurement.statistics.keys().map(|name| format!("`{name}`")).collect();
        format!("the driver reports no `{}`; give --statistic one of {}", self.name(), known.join(", "))
    }
}

/// The names that Mesa's drivers and NVIDIA's use, the best first.
fn usual_names(objective: Objective) -> &'static [&'static str] {
    match objective {
        Objective::Instructions => &["Instructions", "Instruction Count"],
        Objective::Cycles => &["Cycle Count", "Cycles", "Static cycle count", "Inverse Throughput"],
        Objective::Size => &["Code size", "Binary Size"],
    }
}
