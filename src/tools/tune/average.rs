//! One model for several GPUs.

use super::fit::repriced;
use crate::target::{CostKey, Model, Objective, Target};

/// `base`, with each price for `objective` the mean of the same price in `targets`. A stage that is vec4 in one and
/// not in the other counts other things, and is left out.
pub fn average(base: &Target, objective: Objective, targets: &[Target]) -> Target {
    repriced(base, objective, |stage, key| {
        let all = targets.iter().map(|target| target.model(stage));
        let has_key = |model: &Model| !matches!(key, CostKey::Sized(..)) || model.sized.contains(&key);
        let alike: Vec<_> =
            all.filter(|other| other.features.vec4 == base.model(stage).features.vec4 && has_key(other)).collect();
        let sum: f64 = alike.iter().map(|other| other.price(key).under(objective)).sum();
        alike.iter().any(|other| !other.has_derived_price(key)).then(|| sum / alike.len() as f64)
    })
}
