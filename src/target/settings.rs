//! A model's settings under the names that its file gives them.

use super::{CostKey, Features, Model, Objective, Pipe, Price, Registers, Target};
use crate::ir::{Op, Stage};

/// The objective that is no single figure.
pub(super) const SPEED: &str = "speed";

/// The stages that have a model of their own, with their names in a model file.
pub const STAGES: [(Stage, &str); 3] =
    [(Stage::Vertex, "vertex"), (Stage::Fragment, "fragment"), (Stage::Compute, "compute")];

impl Objective {
    /// Every objective, in the order of `objective as usize`.
    pub const ALL: [Objective; 3] = [Self::Instructions, Self::Cycles, Self::Size];

    /// Its name, which is also that of its price table.
    pub fn name(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Cycles => "cycles",
            Self::Size => "size",
        }
    }

    /// The objective of that name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|objective| objective.name() == name)
    }

    /// The key in its table that prices whatever is not listed.
    pub(super) fn fallback_key(self) -> &'static str {
        if self == Self::Instructions { "default" } else { "per_instruction" }
    }
}

impl Price {
    /// The highest figure: far above any real one, and low enough that sums over a shader's loops stay exact.
    pub const MAX: f64 = 1e6;

    /// The figure for one objective, to change.
    pub fn under_mut(&mut self, objective: Objective) -> &mut f64 {
        match objective {
            Objective::Instructions => &mut self.instructions,
            Objective::Cycles => &mut self.cycles,
            Objective::Size => &mut self.size,
        }
    }
}

impl Features {
    /// Each feature by name.
    pub fn to_table(&self) -> toml::Table {
        toml::Table::try_from(self).expect("features are plain fields")
    }

    /// These features, with some replaced by name.
    pub fn with(&self, changes: impl IntoIterator<Item = (String, toml::Value)>) -> Result<Features, toml::de::Error> {
        let mut table = self.to_table();
        table.extend(changes);
        table.try_into()
    }
}

impl Model {
    /// Every setting, as its dotted name in a model file and its value.
    pub fn settings(&self) -> Vec<(String, toml::Value)> {
        let mut settings = self.settings_but_prices();
        for objective in Objective::ALL {
            let setting = |key| (price_name(objective, key), self.price(key).under(objective).into());
            settings.extend(self.keys().map(setting));
        }
        settings
    }

    /// The settings that every model has, in one order.
    pub(super) fn settings_but_prices(&self) -> Vec<(String, toml::Value)> {
        let names = |operations: &[Op]| operations.iter().map(|op| op.name()).collect::<Vec<_>>().into();
        let pipe =
            |pipe: &Pipe| (pipe.name.clone(), pipe.keys.iter().map(CostKey::to_string).collect::<Vec<_>>().into());
        let is_speed = self.objective == Objective::Instructions && self.weighs_speed;
        let mut settings: Vec<(String, toml::Value)> = vec![
            ("objective".into(), if is_speed { SPEED } else { self.objective.name() }.into()),
            ("margin".into(), self.margin.into()),
            ("relaxed_share".into(), self.relaxed_share.into()),
            ("lacks".into(), names(&self.lacks)),
            ("one_lane".into(), names(&self.one_lane)),
            ("scalar_unit".into(), names(&self.scalar_unit)),
            ("pipes".into(), self.pipes.iter().map(pipe).collect::<toml::Table>().into()),
        ];
        settings.extend(self.features.to_table().into_iter().map(|(name, value)| (format!("features.{name}"), value)));
        let Registers { rates, least, file, steps } = &self.registers;
        let rates = Registers::RATE_NAMES.iter().zip(rates);
        settings.extend(rates.map(|(name, &rate)| (format!("registers.{name}"), rate.into())));
        settings.extend([
            ("registers.least".into(), (*least).into()),
            ("registers.file".into(), (*file).into()),
            ("registers.steps".into(), steps.iter().map(|step| step.to_vec()).collect::<Vec<_>>().into()),
            ("inline.integers".into(), self.inline.integers.to_vec().into()),
            ("inline.floats".into(), self.inline.floats.clone().into()),
        ]);
        settings
    }
}

impl Target {
    /// The model for one stage, to change.
    pub fn model_mut(&mut self, stage: Stage) -> &mut Model {
        match stage {
            Stage::Vertex => &mut self.vertex,
            Stage::Fragment => &mut self.fragment,
            Stage::Compute | Stage::Other => &mut self.compute,
        }
    }
}

/// The dotted name of a price. TOML needs quotes around a key with a bit size.
pub(super) fn price_name(objective: Objective, key: CostKey) -> String {
    let quote = if matches!(key, CostKey::Sized(..)) { "\"" } else { "" };
    format!("{}.{quote}{key}{quote}", objective.name())
}
