//! Turning raw front-end output, all loads, stores and calls, into arithmetic on values.
//!
//! The passes work on SPIR-V's own instructions, since the IR has no pointers or structures to look into.

mod cells;
mod code;
mod effects;
mod finish;
mod forward;
mod growth;
mod inline;
mod promote;
mod returns;
mod split;
mod straighten;
mod symbols;
mod tidy;

use ::spirv::{ExecutionModel, FunctionControl, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use cells::Cells;
pub use code::{Block, Body, Id, Inst, Phi, Place, Renaming, Words};
pub use effects::pure_kind;
pub use symbols::{Marks, Symbol, Symbols, encode};
pub use tidy::tidy;

/// A function with more instructions than this, its own inlined calls included, stays a call. The verdict
/// depends on the callee alone, so two shaders that share a function treat it alike.
pub const MAX_INLINED_SIZE: usize = 30_000;

/// How many instructions inlining may copy in one module. The largest real shaders copy a tenth of this.
const MAX_INLINING_GROWTH: usize = 1_000_000;

/// Promoting one variable can make another's index constant. Real code has one such step, seldom two.
const MAX_PROMOTION_ROUNDS: usize = 3;

/// Structures nest two or three deep in real code. Deeper ones are promoted whole or not at all.
const MAX_SPLITTING_ROUNDS: usize = 4;

/// Taking a constant branch leaves phis with one operand, whose block the next round can join to another.
const MAX_STRAIGHTENING_ROUNDS: usize = 3;

/// Which of the optional steps run before a module becomes IR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passes {
    /// Replace calls by the code that they call.
    pub inline: bool,
    /// Keep variables in values.
    pub promote: bool,
}

impl Default for Passes {
    fn default() -> Self {
        Self { inline: true, promote: true }
    }
}

/// A function that is called from outside the module.
#[derive(Clone, Copy, Debug)]
pub struct Root {
    pub function: Id,
    /// Its stage, if it is an entry point and the module holds all the code that it runs.
    pub model: Option<ExecutionModel>,
}

/// Prepares the roots and what they still call afterwards. `bodies` are tidy, and callees come before callers.
pub fn prepare(bodies: &[Body], roots: &[Root], symbols: &mut Symbols, passes: Passes) -> Vec<Body> {
    let called: FxHashSet<Id> = bodies.iter().flat_map(Body::callees).collect();
    let inlined = inline_all(bodies, &called, symbols, passes);
    let mut prepared = still_needed(bodies, roots, inlined);
    let callees = prepared.iter().filter(|body| called.contains(&body.header.result));
    let globals = callees.flat_map(Body::insts).flat_map(Inst::ids).filter(|&id| symbols[id].op == Op::Variable);
    let shared: FxHashSet<Id> = globals.collect();
    for body in &mut prepared {
        let id = body.header.result;
        let owned = if called.contains(&id) { FxHashSet::default() } else { owned_globals(body, roots, symbols) };
        simplify(body, symbols, passes, &|variable| owned.contains(&variable) && !shared.contains(&variable));
    }
    prepared
}

/// Each function that has code, with all its calls inlined that can be.
fn inline_all(bodies: &[Body], called: &FxHashSet<Id>, symbols: &mut Symbols, passes: Passes) -> FxHashMap<Id, Body> {
    // A position must come out the same whatever else calls the functions that compute it.
    let kept = if symbols.has_position { FxHashSet::default() } else { growth::too_often_called(bodies) };
    let (mut inlinable, mut others) = (FxHashMap::default(), FxHashMap::default());
    let mut budget = MAX_INLINING_GROWTH;
    for body in bodies.iter().filter(|body| !body.blocks.is_empty()) {
        let id = body.header.result;
        let refuses = kept.contains(&id) || body.header.args[0] & FunctionControl::DONT_INLINE.bits() != 0;
        let wanted = passes.inline && called.contains(&id) && !refuses;
        let lowered = if wanted { returns::with_one_return(body, symbols) } else { None };
        let has_one_return = lowered.is_some();
        let mut body = lowered.unwrap_or_else(|| body.clone());
        inline::inline(&mut body, &inlinable, symbols, &mut budget);
        let fits = has_one_return && body.size() <= MAX_INLINED_SIZE;
        (if fits { &mut inlinable } else { &mut others }).insert(id, body);
    }
    inlinable.extend(others);
    inlinable
}

/// Those of `inlined` that are roots, or that a root still calls; callers first.
fn still_needed(bodies: &[Body], roots: &[Root], mut inlined: FxHashMap<Id, Body>) -> Vec<Body> {
    let mut needed: FxHashSet<Id> = roots.iter().map(|root| root.function).collect();
    let mut kept = Vec::new();
    for id in bodies.iter().rev().map(|body| body.header.result) {
        if let Some(body) = inlined.remove(&id).filter(|_| needed.contains(&id)) {
            needed.extend(body.callees());
            kept.push(body);
        }
    }
    kept
}

/// The global variables that no other invocation and no fixed-function step reads while an entry point runs.
fn owned_globals(body: &Body, roots: &[Root], symbols: &Symbols) -> FxHashSet<Id> {
    use ExecutionModel::{Fragment, TessellationEvaluation, Vertex};
    let models: Vec<_> =
        roots.iter().filter(|root| root.function == body.header.result).map(|root| root.model).collect();
    let owns = |&id: &Id| match symbols.pointee(id).filter(|_| symbols[id].op == Op::Variable) {
        Some((StorageClass::Private, _)) => models.iter().all(Option::is_some),
        Some((StorageClass::Output, _)) => {
            models.iter().all(|model| matches!(model, Some(Vertex | Fragment | TessellationEvaluation)))
        }
        _ => false,
    };
    body.insts().flat_map(Inst::ids).filter(owns).collect()
}

fn simplify(body: &mut Body, symbols: &mut Symbols, passes: Passes, owns: &dyn Fn(Id) -> bool) {
    forward::forward(body, symbols);
    if passes.promote {
        // Whether a member that feeds a position is promoted must not depend on the other members.
        if symbols.has_position {
            repeat(MAX_SPLITTING_ROUNDS, split::split_structures, body, symbols);
        }
        promote_variables(body, symbols, owns);
    }
    finish::remove_dead_code(body, symbols);
    repeat(MAX_STRAIGHTENING_ROUNDS, straighten::straighten, body, symbols);
    finish::widen_lane_loads(body, symbols);
    finish::localize_sampled_images(body, symbols);
    finish::hoist_variables(body);
}

/// Runs a pass until it changes nothing, and forwards copies after each round.
fn repeat(rounds: usize, pass: fn(&mut Body, &mut Symbols) -> bool, body: &mut Body, symbols: &mut Symbols) {
    for _ in 0..rounds {
        if !pass(body, symbols) {
            break;
        }
        forward::forward(body, symbols);
    }
}

fn promote_variables(body: &mut Body, symbols: &mut Symbols, owns: &dyn Fn(Id) -> bool) {
    for round in 0..MAX_PROMOTION_ROUNDS {
        let cells = Cells::find(body, symbols, owns);
        if round > 0 && !cells.has_locals() {
            break;
        }
        promote::promote(body, &cells, symbols);
        tidy(body, symbols);
        forward::forward(body, symbols);
        if !cells.has_escapes() {
            break;
        }
    }
}
