//! What a function takes on from the entry points that reach it.

use ::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel as Model};
use rustc_hash::FxHashMap;

use crate::front::spirv::code::Id;
use crate::front::spirv::floats::Controls;
use crate::front::spirv::{Instruction, Module};
use crate::ir::{Linkage, Stage};

/// Who calls a function, the stage that runs it, and its float controls.
#[derive(Clone, Copy)]
pub struct Context {
    pub linkage: Linkage,
    pub stage: Stage,
    pub controls: Controls,
}

/// The context of each function that can run.
pub fn contexts(module: &Module) -> FxHashMap<Id, Context> {
    let mut modes: FxHashMap<Id, Vec<_>> = FxHashMap::default();
    for mode in module.execution_modes.iter().map(|&offset| module.instruction(offset)) {
        modes.entry(mode.operands()[0]).or_default().push(mode);
    }
    let is_size = |id: &Id| module.decoration(*id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize as u32);
    let size_constant = module.annotations.iter().map(|&(id, _)| id).find(is_size);
    let mut contexts = FxHashMap::default();
    for root in &module.roots {
        let stage = match root.model {
            Some(Model::Vertex) => Stage::Vertex,
            Some(Model::Fragment) => Stage::Fragment,
            Some(Model::GLCompute) => Stage::Compute,
            _ => Stage::Other,
        };
        let modes = modes.remove(&root.function).unwrap_or_default();
        let linkage = root.model.map_or(Linkage::External, |model| Linkage::Entry {
            owns_outputs: matches!(model, Model::Vertex | Model::Fragment | Model::TessellationEvaluation),
            workgroup_size: workgroup_size(module, &modes, size_constant),
        });
        reach(&mut contexts, root.function, Context { linkage, stage, controls: Controls::new(&modes, module) });
    }
    for &index in module.callees_first.iter().rev() {
        let context = contexts[&module.spans[index].0];
        for &(callee, is_call) in &module.callees[index] {
            let linkage = if is_call { Linkage::Internal } else { Linkage::External };
            reach(&mut contexts, callee, Context { linkage, ..context });
        }
    }
    contexts
}

/// The `WorkgroupSize` built-in overrides every execution mode.
fn workgroup_size(module: &Module, modes: &[Instruction<'_>], built_in: Option<Id>) -> Option<[u32; 3]> {
    let constants = |ids: &[Id]| ids.iter().map(|&id| module.symbols.index(id)).collect::<Option<Vec<u32>>>();
    let sizes = match built_in {
        Some(id) => constants(module.symbols.operands(id)),
        None => modes.iter().find_map(|mode| match ExecutionMode::from_u32(mode.operands()[1])? {
            ExecutionMode::LocalSize => Some(mode.operands()[2..].to_vec()),
            ExecutionMode::LocalSizeId => constants(&mode.operands()[2..]),
            _ => None,
        }),
    };
    sizes?.try_into().ok().filter(|sizes: &[u32; 3]| !sizes.contains(&0))
}

/// Takes note that a function also runs in `context`.
fn reach(contexts: &mut FxHashMap<Id, Context>, function: Id, context: Context) {
    let known = contexts.entry(function).or_insert(context);
    known.controls = known.controls.and(context.controls);
    if known.stage != context.stage {
        known.stage = Stage::Other;
    }
    known.linkage = match (known.linkage, context.linkage) {
        (Linkage::Internal, other) | (other, Linkage::Internal) => other,
        (first, second) if first == second => first,
        _ => Linkage::External,
    };
}
