//! Removing bindings, inputs and outputs that no code names, with their types, names and decorations.

use ::spirv::{BuiltIn, Decoration, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::front::spirv::grammar::Parts;
use crate::front::spirv::words::string_length;
use crate::front::spirv::{Instruction, Rewrite, instructions, string};

type Id = u32;

/// The number of `DebugGlobalVariable` in its instruction set.
const DEBUG_GLOBAL_VARIABLE: u32 = 18;

/// Which kinds of variable go from a module's interface if they are unused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unused {
    /// Buffers, images, samplers and push constants.
    pub bindings: bool,
    /// Inputs, but for those whose mere presence makes a fragment shader run for each sample.
    pub inputs: bool,
    /// Outputs that are never written. The next stage must not declare them either.
    pub outputs: bool,
}

impl Unused {
    fn covers(self, class: u32) -> bool {
        use StorageClass::{Input, Output, PushConstant, StorageBuffer, Uniform, UniformConstant};
        match StorageClass::from_u32(class) {
            Some(Uniform | UniformConstant | StorageBuffer | PushConstant) => self.bindings,
            Some(Input) => self.inputs,
            Some(Output) => self.outputs,
            _ => false,
        }
    }
}

/// The module without its unused variables of these kinds. Each entry point lists only those that it reaches.
pub fn remove(module: &[u32], kinds: Unused) -> Vec<u32> {
    let mut uses = Uses::count(module, kinds);
    let removed = uses.sweep(module);
    let mut output = Rewrite::of(module);
    for inst in instructions(module) {
        match (inst.op(), inst.operands()) {
            (Some(Op::EntryPoint), operands @ [_, function, name @ ..]) => {
                let reached = uses.reached_from(*function);
                let (head, interface) = operands.split_at(2 + string_length(name).unwrap_or(name.len()));
                let kept = interface.iter().filter(|id| !uses.candidates.contains(id) || reached.contains(id));
                output.push(Op::EntryPoint, &head.iter().chain(kept).copied().collect::<Vec<_>>());
            }
            _ => {
                let subject = uses.described(inst).or(Parts::of(inst).and_then(|parts| parts.result));
                if !subject.is_some_and(|id| removed.contains(&id)) {
                    output.copy(inst);
                }
            }
        }
    }
    output.finish()
}

/// The ids that an instruction names. In an unknown one, any word may be an id.
fn operands(inst: Instruction<'_>) -> Vec<Id> {
    let Some(parts) = Parts::of(inst) else { return inst.operands().to_vec() };
    let mut ids = Vec::from_iter(parts.ty);
    parts.visit_ids(|index| ids.push(parts.args[index]));
    ids
}

fn enables_sample_shading(decoration: &[u32]) -> bool {
    let built_in = decoration.get(1).copied().and_then(BuiltIn::from_u32);
    matches!(
        (decoration.first().copied().and_then(Decoration::from_u32), built_in),
        (Some(Decoration::Sample), _) | (Some(Decoration::BuiltIn), Some(BuiltIn::SampleId | BuiltIn::SamplePosition))
    )
}

#[derive(Default)]
struct Uses {
    /// The variables that go if nothing uses them.
    candidates: FxHashSet<Id>,
    /// How many operands name each id, descriptions of it aside.
    counts: FxHashMap<Id, usize>,
    /// The ids that each function names.
    by_function: FxHashMap<Id, FxHashSet<Id>>,
    debug_sets: FxHashSet<Id>,
}

impl Uses {
    fn count(module: &[u32], kinds: Unused) -> Self {
        let (mut uses, mut function, mut per_sample) = (Self::default(), None, FxHashSet::default());
        for inst in instructions(module) {
            match (inst.op(), inst.operands()) {
                (Some(Op::EntryPoint), _) => continue,
                (Some(Op::ExtInstImport), [id, name @ ..]) if string(name).contains("Shader.DebugInfo") => {
                    uses.debug_sets.insert(*id);
                }
                (Some(Op::Decorate), [id, kind @ ..]) | (Some(Op::MemberDecorate), [id, _, kind @ ..])
                    if enables_sample_shading(kind) =>
                {
                    per_sample.insert(*id);
                }
                (Some(Op::TypePointer), [id, _, pointee]) if per_sample.contains(pointee) => _ = per_sample.insert(*id),
                // A variable with an initializer has a fourth operand, and is written by it.
                (Some(Op::Variable), &[ty, id, class]) if kinds.covers(class) => {
                    uses.candidates.extend((!per_sample.contains(&ty) && !per_sample.contains(&id)).then_some(id));
                }
                (Some(Op::Function), &[_, id, ..]) => function = Some(id),
                _ => {}
            }
            let described = uses.described(inst);
            for id in operands(inst).into_iter().filter(|&id| Some(id) != described) {
                *uses.counts.entry(id).or_default() += 1;
                if let Some(function) = function {
                    uses.by_function.entry(function).or_default().insert(id);
                }
            }
        }
        uses
    }

    /// The id that an instruction does no more than describe.
    fn described(&self, inst: Instruction<'_>) -> Option<Id> {
        match (inst.op()?, inst.operands()) {
            (Op::Name | Op::MemberName | Op::Decorate | Op::DecorateId | Op::DecorateString, &[target, ..])
            | (Op::MemberDecorate | Op::MemberDecorateString, &[target, ..]) => Some(target),
            (Op::ExtInst, [_, _, set, DEBUG_GLOBAL_VARIABLE, operands @ ..]) if self.debug_sets.contains(set) => {
                operands.get(7).copied()
            }
            _ => None,
        }
    }

    /// The unused candidates, and the types that only they have.
    fn sweep(&mut self, module: &[u32]) -> FxHashSet<Id> {
        let (mut removable, mut removed) = (self.candidates.clone(), FxHashSet::default());
        let globals: Vec<_> = instructions(module).take_while(|inst| inst.op() != Some(Op::Function)).collect();
        // What is declared comes after all that it names.
        for &inst in globals.iter().rev() {
            let Some(Parts { op, result: Some(id), .. }) = Parts::of(inst) else { continue };
            let is_used = self.counts.get(&id).is_some_and(|&count| count > 0);
            if is_used {
                // A record that other debug information names must keep its variable.
                self.described(inst).map(|variable| removable.remove(&variable));
            } else if removable.contains(&id) && (op == Op::Variable || op.is_type()) {
                removed.insert(id);
                for named in operands(inst) {
                    self.counts.entry(named).and_modify(|count| *count -= 1);
                    removable.insert(named);
                }
            }
        }
        removed
    }

    fn reached_from(&self, function: Id) -> FxHashSet<Id> {
        let (mut reached, mut pending) = (FxHashSet::default(), vec![function]);
        while let Some(id) = pending.pop() {
            pending.extend(self.by_function.get(&id).into_iter().flatten().filter(|&&named| reached.insert(named)));
        }
        reached
    }
}
