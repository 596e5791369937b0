//! One model for several GPUs.

use super::fit::reprice;
use crate::ir::Op;
use crate::target::{CostKey, Objective, STAGES, Target};

/// `base`, with each price for `objective` the mean of the same price in `targets`. A stage that is vec4 in one and
/// not in the other counts other things, and is left out.
pub fn average(base: &Target, objective: Objective, targets: &[Target]) -> Target {
    let mut average = base.clone();
    for (stage, _) in STAGES {
        let model = average.model_mut(stage);
        let typical = model.price(CostKey::Op(Op::Fadd));
        let all = targets.iter().map(|target| target.model(stage));
        let alike: Vec<_> = all.filter(|other| other.features.vec4 == model.features.vec4).collect();
        for key in CostKey::priced().filter(|_| !alike.is_empty()) {
            let sum: f64 = alike.iter().map(|other| other.price(key).under(objective)).sum();
            reprice(&mut model.prices[key.index()], objective, sum / alike.len() as f64, typical);
        }
    }
    average
}
