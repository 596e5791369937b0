//! The cost of loads, stores, textures and control flow.

use super::Estimate;
use crate::ir::{Builder, Cfg, Function, InstKind, Terminator, Value};
use crate::target::{CostKey, Model};

/// Counts what is `live` of a function's skeleton, and the cost of a shader itself if `is_entry`.
pub(crate) fn count_skeleton(function: &Function, cfg: &Cfg, live: &[bool], model: &Model, is_entry: bool) -> Estimate {
    let mut counts = Estimate::default().counts;
    let mut count = |key: CostKey, times: usize| counts[key.index()] += times as f64;
    let is_live = |value: Value| live[usize::from(value)];
    let lanes = |value: Option<&Value>| {
        let ty = value.map(|&value| function.graph.ty(value));
        ty.map_or(1, |ty| if model.features.vec4 { ty.columns.into() } else { ty.size() })
    };
    count(CostKey::Entry, is_entry.into());
    for &id in &cfg.order {
        let block = &function[id];
        count(
            CostKey::Phi,
            block.phis.iter().filter(|phi| is_live(phi.result)).map(|phi| lanes(Some(&phi.result))).sum(),
        );
        count(CostKey::Loop, (cfg.loop_header(id) == Some(id)).into());
        match &block.terminator {
            Terminator::Branch { .. } => count(CostKey::Branch, 1),
            Terminator::Switch { cases, .. } => count(CostKey::Branch, cases.len()),
            Terminator::Jump(_) | Terminator::Exit(..) => {}
        }
        for inst in block.insts.iter().filter(|inst| !inst.removable || inst.result.is_some_and(is_live)) {
            let result = inst.result.as_ref();
            match inst.kind {
                InstKind::Free => {}
                InstKind::LoadInput => count(CostKey::LoadInput, lanes(result)),
                InstKind::LoadUniform => {
                    count(CostKey::LoadUniform, result.map_or(1, |&value| function.graph.ty(value).columns.into()))
                }
                InstKind::Load => count(CostKey::Load, 1),
                InstKind::StoreOutput => count(CostKey::StoreOutput, lanes(inst.args.first())),
                InstKind::Store => count(CostKey::Store, 1),
                InstKind::Texture => count(CostKey::Texture, 1),
                InstKind::Derivative => count(CostKey::Derivative, lanes(result)),
                InstKind::Inspect | InstKind::Arithmetic => count(CostKey::Arithmetic, lanes(result)),
                InstKind::Other => count(CostKey::Other, 1),
            }
        }
    }
    Estimate::new(counts, model)
}
