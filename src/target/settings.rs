//! A model's settings under the names that its file gives them.

use super::{CostKey, Features, Model, Objective, Price, Target};
use crate::ir::{Op, Properties, Stage};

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

impl CostKey {
    /// The key of that name.
    pub fn from_name(name: &str) -> Option<CostKey> {
        let other = || Self::all().skip(Op::ALL.len()).find(|key| key.name() == name);
        Op::from_name(name).map(Self::Op).or_else(other)
    }

    /// Whether a model gives it a price. The rest only move lanes, or cost what they expand to.
    pub fn is_priced(self) -> bool {
        match self {
            Self::Op(Op::Fdot | Op::Flrp) => true,
            Self::Op(op) => !(op.has(Properties::STRUCTURE) || op.is_compound() || matches!(op, Op::Fsub | Op::Isub)),
            _ => true,
        }
    }

    /// Every key that a model gives a price.
    pub fn priced() -> impl Iterator<Item = CostKey> {
        Self::all().filter(|key| key.is_priced())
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
        let lacks: Vec<_> = self.lacks.iter().map(|op| op.name()).collect();
        let mut settings = vec![
            ("objective".into(), self.objective.name().into()),
            ("margin".into(), self.margin.into()),
            ("lacks".into(), lacks.into()),
        ];
        settings.extend(self.features.to_table().into_iter().map(|(name, value)| (format!("features.{name}"), value)));
        for objective in Objective::ALL {
            let setting = |key: CostKey| {
                (format!("{}.{}", objective.name(), key.name()), self.price(key).under(objective).into())
            };
            settings.extend(CostKey::priced().map(setting));
        }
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
