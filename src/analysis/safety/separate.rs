//! Giving `Position` its own copy of each phi and pure instruction that another output needs in another form.
//!
//! ```text
//! before:  q = phi(p, S * M * p);                             Position = P * q;  invariant world = q
//! after:   q = phi(p, S * M * p);  r = phi(p, S * M * p);     Position = P * r;  invariant world = q
//! ```
//!
//! Plain arithmetic needs no such step: rewriting it for one user leaves the old nodes to the others. A phi has only
//! one set of operands, so one of its users would decide for both.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Analysis;
use super::flow::{Flow, Place};
use super::slices::Slices;
use crate::ir::{Builder, Definition, Editor, Function, Globals, Properties, Shader, Slot, Value};

/// Copies what `Position` shares with an `Invariant` output, and with a hash, a bit cast or a test for NaN.
pub fn separate_position(shader: &mut Shader) {
    let flow = Flow::new(shader);
    let slices = Slices::new(&flow);
    let users = Users::new(&flow, &slices);
    let has_mode = |index: usize, value: Value| shader.functions[index].graph[value].op.has(Properties::MODE);
    // Integer rewrites change no value, so only what comes from float arithmetic can be at stake.
    let rounded = users.leaves_after(&flow, has_mode);
    if rounded.is_empty() {
        return;
    }
    let partitions = slices.partitions(&flow);
    let analysis = Analysis::new(shader, &partitions);
    let loosened =
        users.leaves_after(&flow, |index, value| has_mode(index, value) && analysis.is_stricter_for_rest(index, value));
    let is_contested = |&(index, leaf): &(usize, Value)| {
        slices.feeds_invariant_output(Place::Value(index, leaf))
            || loosened.contains(&(index, leaf)) && analysis.shows_last_bits(index, leaf)
    };
    let mut contested = vec![Vec::new(); partitions.len()];
    rounded.into_iter().filter(is_contested).for_each(|(index, leaf)| contested[index].push(leaf));
    for ((function, part), mut leaves) in shader.functions.iter_mut().zip(partitions).zip(contested) {
        if !leaves.is_empty() {
            leaves.sort_unstable();
            copy_leaves(function, &mut shader.globals, &leaves, &part.position);
        }
    }
}

/// For each place of the position, those of its places that it flows into as data.
struct Users<'a> {
    slices: &'a Slices,
    of: FxHashMap<Place, Vec<Place>>,
}

impl<'a> Users<'a> {
    fn new(flow: &Flow<'_>, slices: &'a Slices) -> Self {
        let (mut of, mut sources) = (FxHashMap::<Place, Vec<Place>>::default(), Vec::new());
        for &place in slices.position.keys().filter(|place| matches!(place, Place::Value(..) | Place::Slot(..))) {
            flow.sources(place, &mut sources);
            let data = sources.drain(..).filter(|&source| !flow.is_unique(source));
            data.for_each(|source| of.entry(source).or_default().push(place));
        }
        Self { slices, of }
    }

    /// The results of phis and pure instructions that come from a value for which `is_origin` holds.
    fn leaves_after(&self, flow: &Flow<'_>, is_origin: impl Fn(usize, Value) -> bool) -> FxHashSet<(usize, Value)> {
        let origins = self.slices.position.keys().copied();
        let mut pending: Vec<Place> =
            origins.filter(|&place| matches!(place, Place::Value(index, value) if is_origin(index, value))).collect();
        let mut reached = FxHashSet::default();
        while let Some(place) = pending.pop() {
            pending.extend(self.of.get(&place).into_iter().flatten().filter(|&&user| reached.insert(user)));
        }
        let leaf = |place: Place| match place {
            Place::Value(index, value) => flow.shader.functions[index].leaf(value).map(|_| (index, value)),
            _ => None,
        };
        reached.into_iter().filter_map(leaf).collect()
    }
}

/// Defines each of `leaves` a second time, and makes the `position` use the copies.
fn copy_leaves(function: &mut Function, globals: &mut Globals, leaves: &[Value], position: &[Slot]) {
    let definitions = function.definitions();
    let mut editor = Editor::new(function, globals);
    let function = &mut *editor.function;
    let (mut copies, mut phis, mut insts) = (FxHashMap::default(), FxHashMap::default(), FxHashMap::default());
    for &leaf in leaves {
        let index = function.leaf_index(leaf).expect("only leaves are copied");
        let copy = function.add_leaf(function.graph.ty(leaf), function.leaves[index].clone());
        copies.insert(leaf, copy);
        match definitions[index] {
            Definition::Phi(block, at) => {
                let mut phi = function[block].phis[at as usize].clone();
                phi.result = copy;
                phis.insert((block, at), function[block].phis.len() as u32);
                function[block].phis.push(phi);
            }
            Definition::Inst(block, at) => {
                let mut inst = function[block].insts[at as usize].clone();
                (inst.result, inst.anchor) = (Some(copy), None);
                insts.insert((block, at), inst);
            }
            Definition::Outside => unreachable!("no arithmetic flows into such a leaf"),
        }
    }
    let operands = function.substitute(&function.values(position), &copies);
    for (&slot, value) in position.iter().zip(operands) {
        match slot {
            Slot::Phi(block, at, edge) if let Some(&copy) = phis.get(&(block, at)) => {
                function[Slot::Phi(block, copy, edge)] = value;
            }
            Slot::Inst(block, at, operand) if let Some(copy) = insts.get_mut(&(block, at)) => {
                copy.args[operand as usize] = value;
            }
            _ => function[slot] = value,
        }
    }
    for block in function.block_ids() {
        let old = std::mem::take(&mut function[block].insts).into_iter().zip(0..);
        function[block].insts =
            old.flat_map(|(inst, at)| insts.remove(&(block, at)).into_iter().chain([inst])).collect();
    }
    editor.touch();
    editor.finish();
}
