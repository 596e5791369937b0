//! Giving values to `override` declarations.

use naga::back::PipelineConstants;
use naga::{Module, Override, ScalarKind};

use crate::front::spirv::{Setting, Specialization, SpecializeError};

/// The user's settings, matched with a module's declarations.
#[derive(Default)]
pub struct Values {
    /// naga knows an override by its `@id`, or by its name if it has none.
    pub by_key: PipelineConstants,
    /// The names of the overrides that were given no value.
    pub defaulted: Vec<String>,
    /// The baked settings that name no override.
    pub unused: Vec<Setting>,
}

/// Of several settings for one override, the last counts. naga bakes every override, so a new default is baked too.
pub fn values(module: &Module, specialization: &Specialization) -> Result<Values, SpecializeError> {
    let mut values = Values::default();
    // naga also makes nameless overrides, for expressions such as an array's length.
    let declared = || module.overrides.iter().filter_map(|(_, declared)| Some((declared.name.as_ref()?, declared)));
    for (name, declared) in declared() {
        let mut settings = specialization.defaults.iter().chain(&specialization.baked);
        match settings.rfind(|setting| names(setting, declared)) {
            Some(setting) => {
                let value = number(setting, module.types[declared.ty].inner.scalar_kind())?;
                values.by_key.insert(declared.id.map_or_else(|| name.clone(), |id| id.to_string()), value);
            }
            None => values.defaulted.push(name.clone()),
        }
    }
    let is_unused = |setting: &&Setting| !declared().any(|(_, declared)| names(setting, declared));
    values.unused.extend(specialization.baked.iter().filter(is_unused).cloned());
    Ok(values)
}

fn names(setting: &Setting, declared: &Override) -> bool {
    declared.name.as_ref() == Some(&setting.constant) || declared.id.is_some_and(|id| setting.id() == Some(id.into()))
}

/// The value as WebGPU passes it. naga checks the range, but would truncate a fraction.
fn number(setting: &Setting, kind: Option<ScalarKind>) -> Result<f64, SpecializeError> {
    let (fits, expected): (fn(&f64) -> bool, _) = match kind {
        Some(ScalarKind::Bool) => (|value| [0.0, 1.0].contains(value), "a boolean: true or false"),
        Some(ScalarKind::Float) => (|value| value.is_finite(), "a finite float"),
        _ => (|value| value.fract() == 0.0, "an integer"),
    };
    let mismatch = || SpecializeError::Value { setting: setting.clone(), expected: expected.into() };
    setting.number().filter(fits).ok_or_else(mismatch)
}
