//! Making a failing program small.

use eggshade::internals::ir::{Builder, Function, Leaf, Value, verify};

/// Drops effects and cuts expressions short, for as long as the property still fails.
pub fn smallest(
    mut function: Function,
    mut error: String,
    holds: &dyn Fn(&Function) -> Result<(), String>,
) -> (Function, String) {
    // A candidate that held once is not tried again, which keeps the attempts few.
    let mut held = 0;
    loop {
        let smaller = without_an_effect(&function).chain(with_a_cut(&function)).enumerate().skip(held);
        let mut valid = smaller.filter(|(_, candidate)| verify(candidate).is_ok());
        let found = valid.find_map(|(index, candidate)| holds(&candidate).err().map(|error| (index, candidate, error)));
        drop(valid);
        match found {
            Some(failure) => (held, function, error) = failure,
            None => return (function, error),
        }
    }
}

fn without_an_effect(function: &Function) -> impl Iterator<Item = Function> {
    function.numbered_blocks().flat_map(move |(id, block)| {
        (0..block.insts.len()).filter(|&index| !block.insts[index].removable).map(move |index| {
            let mut smaller = function.clone();
            smaller[id].insts.remove(index);
            smaller
        })
    })
}

/// Each live operation in turn, replaced by a new input or by one of its operands.
fn with_a_cut(function: &Function) -> impl Iterator<Item = Function> {
    let slots = function.live_slots(&function.definitions()).0;
    let mut values = function.graph.reachable(slots.iter().map(|&slot| function[slot]));
    values.retain(|&value| !function.graph[value].op.is_leaf());
    values.into_iter().rev().flat_map(move |value| {
        let node = function.graph[value];
        let alike: Vec<Value> = node.args().iter().copied().filter(|&arg| function.graph.ty(arg) == node.ty).collect();
        std::iter::once(None).chain(alike.into_iter().map(Some)).map(move |replacement| {
            let mut smaller = function.clone();
            let replacement = replacement.unwrap_or_else(|| smaller.add_leaf(node.ty, Leaf::default()));
            let roots = smaller.roots();
            let renamed = smaller
                .graph
                .rewrite(roots, |graph, old, node| if old == value { replacement } else { graph.add(node) });
            smaller.rename(&smaller.slots(), &renamed);
            smaller
        })
    })
}
