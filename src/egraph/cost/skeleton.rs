//! The cost of loads, stores, textures and control flow.

use super::Estimate;
use crate::ir::{BlockId, Builder, Cfg, Exit, Function, Graph, Inst, InstKind, Merge, Op, Terminator, Type, Value};
use crate::target::{CostKey, Model};

/// Counts what is `live` of a function's skeleton, and the cost of a shader itself if `is_entry`.
pub(crate) fn count_skeleton(function: &Function, cfg: &Cfg, live: &[bool], model: &Model, is_entry: bool) -> Estimate {
    let mut estimate = Estimate::default();
    let is_live = |value: Value| live[usize::from(value)];
    let lanes = |value: Option<&Value>| {
        let ty = value.map(|&value| function.graph.ty(value));
        ty.map_or(1, |ty| if model.features.vec4 { ty.columns.into() } else { ty.size() })
    };
    let lanes_read = lanes_read(function, live);
    estimate.add(model, CostKey::Entry, f64::from(u8::from(is_entry)), 1.0);
    for &id in &cfg.order {
        let (block, times) = (&function[id], model.loop_weight(cfg.loop_depth(id)));
        let mut count = |key: CostKey, count: usize| estimate.add(model, key, count as f64, times);
        count(
            CostKey::Phi,
            block.phis.iter().filter(|phi| is_live(phi.result)).map(|phi| lanes(Some(&phi.result))).sum(),
        );
        count(CostKey::Loop, (cfg.loop_header(id) == Some(id)).into());
        match &block.terminator {
            Terminator::Branch { .. } => count(branch_key(function, id), 1),
            Terminator::Switch { cases, .. } => count(branch_key(function, id), cases.len()),
            Terminator::Exit(Exit::Kill, _) => count(CostKey::Other, 1),
            Terminator::Jump(_) | Terminator::Exit(..) => {}
        }
        for inst in block.insts.iter().filter(|inst| inst.is_needed(live)) {
            let result = inst.result.as_ref();
            match inst.kind {
                InstKind::Free => {}
                InstKind::LoadInput => {
                    let read = result.map_or(1, |&value| lanes_read[usize::from(value)].count_ones() as usize);
                    count(CostKey::LoadInput, lanes(result).min(read));
                }
                InstKind::LoadUniform => {
                    count(CostKey::LoadUniform, result.map_or(1, |&value| function.graph.ty(value).columns.into()))
                }
                InstKind::Load => count(CostKey::Load, 1),
                InstKind::StoreOutput => {
                    let forwarded = inst.args.first().map_or(0, |&value| forwarded_lanes(&function.graph, value));
                    count(CostKey::StoreOutput, lanes(inst.args.first()));
                    count(CostKey::ForwardOutput, lanes(inst.args.first()).min(forwarded));
                }
                InstKind::Store => count(CostKey::Store, 1),
                InstKind::Texture => {
                    let numbers = inst.args.iter().filter(|&&arg| function.graph.ty(arg) != Type::OPAQUE);
                    count(CostKey::Texture, 1);
                    count(CostKey::TextureOperand, numbers.map(|arg| lanes(Some(arg))).sum());
                }
                InstKind::Derivative => count(CostKey::Derivative, lanes(result)),
                InstKind::Inspect | InstKind::Arithmetic => count(CostKey::Arithmetic, lanes(result)),
                InstKind::Other => count(CostKey::Other, 1),
            }
        }
    }
    for (once, each) in [(CostKey::AnyUniform, CostKey::LoadUniform), (CostKey::AnyTexture, CostKey::Texture)] {
        estimate.add(model, once, estimate.counts[each.index()].min(1.0), 1.0);
    }
    estimate
}

/// A branch that skips only arithmetic has a price of its own, since drivers often flatten it.
fn branch_key(function: &Function, header: BlockId) -> CostKey {
    let Some(Merge::Selection(merge)) = function[header].merge else { return CostKey::Branch };
    let is_light = |inst: &Inst| matches!(inst.kind, InstKind::Free | InstKind::LoadInput | InstKind::LoadUniform);
    let is_pure = |&arm: &BlockId| {
        arm == merge || (function[arm].insts.iter().all(is_light) && function[arm].terminator.successors() == [merge])
    };
    if function[header].terminator.successors().iter().all(is_pure) { CostKey::PureBranch } else { CostKey::Branch }
}

/// For each value, a bit for each lane that is read. Only a swizzle reads less than all.
fn lanes_read(function: &Function, live: &[bool]) -> Vec<u16> {
    let mut read = vec![0; live.len()];
    function.roots().into_iter().for_each(|root| read[usize::from(root)] = u16::MAX);
    for node in (0..live.len()).filter(|&index| live[index]).map(|index| &function.graph[index.into()]) {
        let mask = node.swizzle().map_or(u16::MAX, |lanes| lanes.iter().fold(0, |mask, lane| mask | 1 << lane));
        node.args().iter().for_each(|&arg| read[usize::from(arg)] |= mask);
    }
    read
}

/// How many lanes of a value are constants, or come straight from the skeleton.
fn forwarded_lanes(graph: &Graph, value: Value) -> usize {
    let source = |part: Value| if graph[part].op == Op::Swizzle { graph[part].args()[0] } else { part };
    let parts = if graph[value].op == Op::Vec { graph[value].args() } else { &[value] };
    parts.iter().filter(|&&part| graph[source(part)].op.is_leaf()).map(|&part| graph.ty(part).size()).sum()
}
