//! What a function takes on from the entry points that reach it.

use ::spirv::ExecutionModel;
use rustc_hash::FxHashMap;

use crate::ir::Stage;
use crate::prepare::Id;
use crate::spirv::Module;
use crate::spirv::floats::Controls;

/// The stage that runs a function, and its float controls.
#[derive(Clone, Copy)]
pub struct Context {
    pub stage: Stage,
    pub controls: Controls,
}

/// The context of each function that can run.
pub fn contexts(module: &Module) -> FxHashMap<Id, Context> {
    let mut modes: FxHashMap<Id, Vec<_>> = FxHashMap::default();
    for mode in module.execution_modes.iter().map(|&offset| module.instruction(offset)) {
        modes.entry(mode.operands()[0]).or_default().push(mode);
    }
    let mut contexts = FxHashMap::default();
    for root in &module.roots {
        let stage = match root.model {
            Some(ExecutionModel::Vertex) => Stage::Vertex,
            Some(ExecutionModel::Fragment) => Stage::Fragment,
            Some(ExecutionModel::GLCompute) => Stage::Compute,
            _ => Stage::Other,
        };
        let controls = Controls::new(&modes.remove(&root.function).unwrap_or_default(), module);
        reach(&mut contexts, root.function, Context { stage, controls });
    }
    for body in module.bodies.iter().rev() {
        let context = contexts[&body.header.result];
        body.callees().for_each(|callee| reach(&mut contexts, callee, context));
    }
    contexts
}

/// Takes note that a function also runs in `context`.
fn reach(contexts: &mut FxHashMap<Id, Context>, function: Id, context: Context) {
    let known = contexts.entry(function).or_insert(context);
    known.controls = known.controls.and(context.controls);
    if known.stage != context.stage {
        known.stage = Stage::Other;
    }
}
