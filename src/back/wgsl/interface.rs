//! What an application and a browser see of a WGSL module, beyond what it computes.

use std::collections::BTreeSet;

use naga::valid::ModuleInfo;
use naga::{Binding, Block, Handle, Module, Statement, Type, TypeInner};

/// A line for each entry point, for each of its inputs and outputs, and with `bindings` for each binding that it uses.
/// A pipeline with an automatic layout has only those.
pub fn describe(module: &Module, info: &ModuleInfo, bindings: bool) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    for (index, entry) in module.entry_points.iter().enumerate() {
        let (name, function) = (&entry.name, &entry.function);
        lines.insert(format!("the {:?} entry point `{name}`", entry.stage));
        let inputs = function.arguments.iter().map(|input| ("input", input.ty, &input.binding));
        for (role, ty, binding) in inputs.chain(function.result.iter().map(|out| ("output", out.ty, &out.binding))) {
            lines.extend(varyings(module, ty, binding).iter().map(|varying| format!("`{name}`'s {role} {varying}")));
        }
        for (handle, variable) in module.global_variables.iter().filter(|_| bindings) {
            let Some(at) = variable.binding.filter(|_| !info.get_entry_point(index)[handle].is_empty()) else {
                continue;
            };
            let kind = match &module.types[variable.ty].inner {
                inner @ (TypeInner::Image { .. } | TypeInner::Sampler { .. }) => format!("{inner:?}"),
                _ => format!("{:?}", variable.space),
            };
            lines.insert(format!("`{name}`'s use of @group({}) @binding({}), {kind}", at.group, at.binding));
        }
    }
    lines
}

fn varyings(module: &Module, ty: Handle<Type>, binding: &Option<Binding>) -> Vec<String> {
    match (binding, &module.types[ty].inner) {
        (Some(Binding::BuiltIn(built_in)), _) => vec![format!("{built_in:?}")],
        (Some(Binding::Location { location, .. }), inner) => vec![format!("@location({location}), {inner:?}")],
        (None, TypeInner::Struct { members, .. }) => {
            members.iter().flat_map(|member| varyings(module, member.ty, &member.binding)).collect()
        }
        (None, _) => Vec::new(),
    }
}

/// Whether a barrier runs only under some condition. A browser must be able to prove such a condition uniform. Its
/// proof follows how the source is spelled, and fails on values that went through a `private` variable, as naga's
/// inputs do.
pub fn has_conditional_barrier(module: &Module) -> bool {
    // naga lists a function after those that it calls.
    let mut functions = Vec::new();
    let entry_points = module.entry_points.iter().map(|entry| &entry.function);
    for function in module.functions.iter().map(|(_, function)| function).chain(entry_points) {
        functions.push(Flow::of(&function.body, &functions));
    }
    functions.iter().any(|flow| flow.conditional_barrier)
}

#[derive(Clone, Copy, Default)]
struct Flow {
    barrier: bool,
    conditional_barrier: bool,
    returns: bool,
}

impl Flow {
    fn of(block: &Block, functions: &[Flow]) -> Self {
        let mut flow = Self::default();
        for statement in block {
            let (inner, is_conditional): (Vec<&Block>, bool) = match statement {
                Statement::Block(inner) => (vec![inner], false),
                Statement::If { accept, reject, .. } => (vec![accept, reject], true),
                Statement::Switch { cases, .. } => (cases.iter().map(|case| &case.body).collect(), true),
                Statement::Loop { body, continuing, .. } => (vec![body, continuing], true),
                _ => (Vec::new(), false),
            };
            let barrier = match statement {
                Statement::ControlBarrier(_) | Statement::MemoryBarrier(_) => true,
                Statement::Call { function, .. } => functions[function.index()].barrier,
                _ => false,
            };
            let own =
                Self { barrier, conditional_barrier: false, returns: matches!(statement, Statement::Return { .. }) };
            for part in inner.into_iter().map(|inner| Self::of(inner, functions)).chain([own]) {
                flow.conditional_barrier |=
                    part.conditional_barrier || part.barrier && (is_conditional || flow.returns);
                flow.barrier |= part.barrier;
                flow.returns |= part.returns;
            }
        }
        flow
    }
}
