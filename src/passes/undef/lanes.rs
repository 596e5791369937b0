//! Undef lanes that need no value at all: a select's arm, and a lane of a store.

use crate::ir::{Builder, Function, Graph, Op, Slot, Value};

/// Whether one lane of a value is an undef, seen through moves. A scalar stands for all lanes.
fn is_undef(graph: &Graph, mut value: Value, mut lane: u8) -> bool {
    loop {
        let node = &graph[value];
        let index = if node.ty.is_scalar() { 0 } else { usize::from(lane) };
        (value, lane) = match (node.op, node.swizzle()) {
            (_, Some(swizzle)) => (node.args()[0], swizzle[index]),
            (Op::Vec, _) => (node.args()[index], 0),
            (Op::Bitcast | Op::Column, _) => (node.args()[0], lane),
            (op, _) => return op == Op::Undef,
        };
    }
}

/// Makes a select give its other arm in each lane where one arm is undef.
pub(super) fn drop_select_arms(function: &mut Function, slots: &[Slot]) {
    function.rewrite(slots, |graph, _, mut node| {
        if node.op != Op::Bcsel {
            return graph.add(node);
        }
        let lanes = 0..node.ty.lanes;
        for (arm, other) in [(1, 2), (2, 1)] {
            let (value, other) = (node.args()[arm], node.args()[other]);
            let undefs: Vec<bool> = lanes.clone().map(|lane| is_undef(graph, value, lane)).collect();
            if !undefs.contains(&false) {
                return graph.splat(other, node.ty.lanes);
            }
            if undefs.contains(&true) {
                let sources = undefs.iter().map(|&undef| if undef { other } else { value });
                let picked: Vec<Value> = sources.zip(0..).map(|(source, lane)| graph.lane(source, lane)).collect();
                node.args_mut()[arm] = graph.vec(&picked);
            }
        }
        graph.add(node)
    });
}

/// Takes undef lanes out of the stores' write masks.
pub(super) fn narrow_write_masks(function: &mut Function, slots: &[Slot]) {
    for &slot in slots {
        let Slot::Inst(block, at, 0) = slot else { continue };
        let (graph, value) = (&function.graph, function[slot]);
        let lanes = (0..graph.ty(value).lanes).filter(|&lane| is_undef(graph, value, lane));
        let undefs = lanes.fold(0u16, |mask, lane| mask | 1 << lane);
        if let Some(mask) = &mut function[block].insts[at as usize].write_mask {
            *mask &= !undefs;
        }
    }
}
