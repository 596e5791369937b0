//! A shader on its way to having a preshader, and the step that cuts one part of it in two.

use std::cmp::Reverse;

use indexmap::IndexMap;
use ordered_float::OrderedFloat;
use rustc_hash::FxHashMap;

use super::analysis::{Analysis, Module};
use super::divide;
use super::idle_loops::remove_idle_loops;
use super::layout::Layout;
use super::select::{self, Candidate, What};
use super::terms::{LoopId, Term, Terms};
use crate::ir::{Builder, Editor, Function, Linkage, Shader, Slot, Stage, Structure, Value};
use crate::pipeline::Options;
use crate::target::{Level, lower};

/// A shader, and what has left it so far.
#[derive(Clone)]
pub struct Draft {
    pub shader: Shader,
    pub terms: Terms,
    pub layout: Layout,
    pub moved: Vec<Moved>,
    /// One for each function.
    pub states: Vec<State>,
}

/// What has been done to a function.
#[derive(Clone, Copy, Default)]
pub struct State {
    /// It differs from the source's.
    pub changed: bool,
    /// The code behind its position, and its other code, have been split into lanes.
    pub position_is_split: bool,
    pub rest_is_split: bool,
}

/// Work that has left the shader.
#[derive(Clone)]
pub struct Moved {
    /// Its first scalar, or the divisor of the divisions that it shortens.
    pub term: Term,
    pub is_division: bool,
    pub stage: Stage,
    pub saving: f64,
}

/// What could leave one part of a function.
pub struct Offer {
    function: usize,
    slots: Vec<Slot>,
    /// The value of each slot, at the width that the target computes.
    lowered: Vec<Value>,
    analysis: Analysis,
    pub candidates: Vec<Candidate>,
}

impl Draft {
    pub fn new(shader: Shader) -> Self {
        let states = vec![State::default(); shader.functions.len()];
        Self { shader, terms: Terms::default(), layout: Layout::default(), moved: Vec::new(), states }
    }

    /// Takes note that these functions have changed.
    pub fn note(&mut self, changed: &[bool]) {
        self.states.iter_mut().zip(changed).for_each(|(state, changed)| state.changed |= changed);
    }

    /// Takes one function from an earlier draft.
    pub fn restore(&mut self, index: usize, earlier: &Self) {
        self.shader.functions[index] = earlier.shader.functions[index].clone();
        self.states[index] = earlier.states[index];
    }

    /// Looks at the code behind `slots`, and leaves that as it is.
    pub fn offer(&mut self, index: usize, slots: &[Slot], options: &Options) -> Offer {
        let has_one_entry = has_one_entry(&self.shader);
        let function = &mut self.shader.functions[index];
        let original = function.values(slots);
        let lowered = lower(function, &original, &[], options.target.model(function.stage), Level::Machine);
        function.assign(slots, &lowered);
        let module = Module { globals: &self.shader.globals, layout: &self.layout, has_one_entry };
        let analysis = Analysis::of(function, module, &mut self.terms);
        let candidates = select::candidates(function, slots, &analysis, &mut self.terms, options);
        function.assign(slots, &original);
        Offer { function: index, slots: slots.to_vec(), lowered, analysis, candidates }
    }

    /// Makes room for the candidates that save most for each lane, and drops the others. Says whether all fit.
    pub fn allot(&mut self, offers: &mut [Offer], limit: u32) -> bool {
        let mut all = self.layout.clone();
        if offers.iter().all(|offer| offer.fits(&mut all, &self.terms, limit)) {
            self.layout = all;
            return true;
        }
        let mut ranked = Vec::new();
        for (index, offer) in offers.iter_mut().enumerate() {
            ranked.extend(offer.candidates.drain(..).map(|candidate| (index, candidate)));
        }
        ranked.sort_by_key(|(_, it)| Reverse(OrderedFloat(it.saving / it.groups.concat().len() as f64)));
        for (index, candidate) in ranked {
            if self.layout.add(&candidate.groups, &self.terms, limit) {
                offers[index].candidates.push(candidate);
            }
        }
        false
    }

    /// Makes the shader load an offer's candidates, which are in the layout. So does the code behind `sharing`.
    pub fn accept(&mut self, offer: Offer, sharing: &[Slot], binding: (u32, u32)) {
        let Offer { function, slots, lowered, analysis, candidates } = offer;
        self.states[function].changed = true;
        let (Shader { functions, globals, .. }, terms) = (&mut self.shader, &self.terms);
        let mut editor = Editor::new(&mut functions[function], globals);
        let mut loader = self.layout.loader(&mut editor, binding);
        let (mut loads, mut divisions) = (FxHashMap::default(), FxHashMap::default());
        for Candidate { what, groups, saving } in candidates {
            let (scalars, stage) = (loader.load(&mut editor, &groups, terms), editor.function.stage);
            let graph = &mut editor.function.graph;
            let mut moved = Moved { term: groups[0][0], is_division: false, stage, saving };
            match what {
                What::Value(value) => _ = loads.insert(value, graph.gather(graph.ty(value), &scalars)),
                What::Divisions(divisor, served) => {
                    let loaded: FxHashMap<Term, Value> = groups.concat().into_iter().zip(scalars).collect();
                    for (division, constants) in served {
                        divisions.insert(division, constants.iter().map(|term| loaded[term]).collect::<Vec<_>>());
                    }
                    (moved.term, moved.is_division) = (divisor, true);
                }
            }
            self.moved.push(moved);
        }
        editor.function.assign(&slots, &lowered);
        // A loop's result is loaded only after that loop.
        let mut by_loop: IndexMap<Option<LoopId>, Vec<Slot>> = IndexMap::new();
        for &slot in slots.iter().chain(sharing) {
            by_loop.entry(analysis.loop_around(editor.function.use_block(slot))).or_default().push(slot);
        }
        let ends_loops = by_loop.keys().any(Option::is_some);
        for (within, slots) in by_loop {
            editor.function.rewrite(&slots, |graph, old, node| match (loads.get(&old), divisions.get(&old)) {
                (Some(&load), _) if analysis.steady_term(old, within, terms).is_some() => load,
                (_, Some(constants)) => divide::replace(graph, &node, constants),
                _ => graph.add(node),
            });
        }
        loader.finish(&mut editor);
        editor.finish();
        if ends_loops {
            remove_idle_loops(&mut functions[function], globals);
        }
    }
}

impl Offer {
    /// Adds every candidate to a layout, for as long as that stays within `limit` bytes.
    pub fn fits(&self, layout: &mut Layout, terms: &Terms, limit: u32) -> bool {
        self.candidates.iter().all(|candidate| layout.add(&candidate.groups, terms, limit))
    }

    /// Drops the values of each branch whose savings do not add up to `least`.
    pub fn drop_scattered(&mut self, function: &Function, least: f64) {
        let structure = Structure::of(function);
        let branch = |candidate: &Candidate| {
            let What::Value(value) = candidate.what else { return None };
            function.origin(value).map(|origin| origin.block).filter(|&block| structure.header(block).is_some())
        };
        let mut savings: FxHashMap<_, f64> = FxHashMap::default();
        self.candidates.iter().for_each(|candidate| *savings.entry(branch(candidate)).or_default() += candidate.saving);
        self.candidates.retain(|candidate| branch(candidate).is_none_or(|block| savings[&Some(block)] >= least));
    }

    pub fn saving(&self) -> f64 {
        self.candidates.iter().map(|candidate| candidate.saving).sum()
    }
}

/// See [`Module::has_one_entry`].
pub fn has_one_entry(shader: &Shader) -> bool {
    shader.functions.iter().filter(|function| function.linkage != Linkage::Internal).count() == 1
}
