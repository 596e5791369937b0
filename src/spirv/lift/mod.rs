//! From prepared SPIR-V to the IR: what the operation table has becomes a node, and the rest stays in the skeleton.

mod arithmetic;
mod context;
mod defaults;
mod lanes;
mod memory;
mod numbering;
mod skeleton;

use ::spirv::{LoopControl, Op as Spv};
use rustc_hash::{FxHashMap, FxHashSet};

use super::floats::Controls;
use super::{Error, MAX_NESTING, Module, Passes, bytes_of};
use crate::ir::{self, BlockId, Builder, Exit, Function, Hint, Leaf, Memory, Origin, Shader, Terminator, Type, Value};
use crate::prepare::{Block, Body, Id, Inst, Marks, Symbols, prepare};
use context::Context;
use numbering::Numbering;

/// What the writer needs, besides the IR, of one function. A leaf's tag is its id.
#[derive(Clone, Debug)]
pub struct Lifted {
    /// The prepared function, with its instructions moved out.
    pub body: Body,
    /// Those instructions. The tags of origins and of skeleton instructions are indices here.
    pub insts: Vec<Inst>,
    pub controls: Controls,
}

/// Whether an id operand is one of the operands that the IR sees. Types, functions and the like are not.
pub fn is_value(id: Id, symbols: &Symbols) -> bool {
    let symbol = symbols[id];
    symbol.ty != 0 && symbol.op != Spv::Function && symbols[symbol.ty].op != Spv::TypeVoid
}

impl Module {
    /// Inlines, promotes variables, and gives the IR of the entry points and of what they still call.
    pub fn lift(&mut self, passes: Passes) -> Result<Shader, Error> {
        let passes = Passes { inline: passes.inline && self.unknown.is_empty(), ..passes };
        let mut bodies = prepare(&self.bodies, &self.roots, &mut self.symbols, passes);
        if bodies.iter().any(|body| body.nesting() > MAX_NESTING) {
            bodies = prepare(&self.bodies, &self.roots, &mut self.symbols, Passes { inline: false, ..passes });
        }
        let (contexts, escaping) = (context::contexts(self), memory::escaping(&bodies, &self.symbols));
        let defaults = defaults::defaults(self);
        let (mut functions, mut lifted) = (Vec::new(), Vec::new());
        for mut body in bodies {
            let Context { stage, controls } = contexts[&body.header.result];
            let mut function = Lifter::new(self, &body, controls, &escaping).lift(&body)?;
            function.stage = stage;
            for leaf in function.leaves.iter_mut().filter(|leaf| leaf.specialized) {
                leaf.default = defaults.get(&leaf.tag).cloned().unwrap_or_default();
            }
            functions.push(function);
            let insts = body.blocks.iter_mut().flat_map(|block| std::mem::take(&mut block.insts)).collect();
            lifted.push(Lifted { body, insts, controls });
        }
        self.lifted = lifted;
        Ok(Shader { functions, hash: Shader::hash_of(bytes_of(self.words())) })
    }

    fn function_name(&self, id: Id) -> String {
        let entry_name = || self.name_at(self.entry_points.iter().find(|entry| entry.function == id)?.name);
        self.name_at(self.symbols[id].name).or_else(entry_name).unwrap_or_else(|| format!("function{id}"))
    }
}

/// The state of lifting one function. Its methods are spread over this folder by topic.
struct Lifter<'a> {
    module: &'a Module,
    symbols: &'a Symbols,
    controls: Controls,
    /// The variables whose address is passed on.
    escaping: &'a FxHashSet<Id>,
    function: Function,
    values: FxHashMap<Id, Value>,
    /// By value, whether it is the same in all invocations; filled in as needed.
    uniform: Vec<bool>,
    pointers: FxHashMap<Id, memory::Access>,
    numbering: Numbering,
    /// Whether nothing in the function writes a buffer or waits for another invocation that may.
    buffers_rest: bool,
    /// Where the instruction at hand stands.
    here: Origin,
}

impl<'a> Lifter<'a> {
    fn new(module: &'a Module, body: &Body, controls: Controls, escaping: &'a FxHashSet<Id>) -> Self {
        Self {
            module,
            symbols: &module.symbols,
            controls,
            escaping,
            function: Function::default(),
            values: FxHashMap::with_capacity_and_hasher(body.size(), Default::default()),
            uniform: Vec::new(),
            pointers: FxHashMap::default(),
            numbering: Numbering::new(body, module.symbols.has_position),
            buffers_rest: memory::leaves_buffers_alone(body, &module.symbols),
            here: Origin { block: BlockId(0), slot: 0, tag: 0 },
        }
    }

    fn lift(mut self, body: &Body) -> Result<Function, Error> {
        self.function.name = self.module.function_name(body.header.result);
        self.function.blocks.resize_with(body.blocks.len(), Default::default);
        for &id in &body.parameters {
            self.leaf(id, Leaf { reads: Some(Memory::SHARED), ..Leaf::default() });
        }
        for block in body.block_ids() {
            self.here.block = block;
            self.lift_block(&body[block])?;
        }
        for block in body.block_ids() {
            for (index, phi) in body[block].phis.iter().enumerate() {
                if phi.incoming.iter().any(|edge| self.symbols[edge.1].ty != phi.ty) {
                    return Err(self.ill_typed(phi.result));
                }
                let incoming = phi.incoming.iter().map(|&(from, id)| Ok((from, self.value(id)?)));
                self.function[block].phis[index].incoming = incoming.collect::<Result<_, _>>()?;
            }
        }
        Ok(self.function)
    }

    fn lift_block(&mut self, source: &Block) -> Result<(), Error> {
        let block = self.here.block;
        self.numbering.enter(block);
        for phi in &source.phis {
            let decorated = self.module.decorations(phi.result).next().is_some()
                || self.symbols[phi.result].marks.contains(Marks::PINNED);
            let result = self.leaf(phi.result, Leaf { decorated, ..Leaf::default() });
            self.function[block].phis.push(ir::Phi { result, incoming: Vec::new() });
        }
        for inst in &source.insts {
            self.here.slot = self.function[block].insts.len() as u32;
            let first_new = self.function.graph.len();
            match self.pure_value(inst)? {
                Some(value) if self.function.graph.ty(value) != self.symbols.numeric(inst.result) => {
                    return Err(self.ill_typed(inst.result));
                }
                Some(value) => _ = self.values.insert(inst.result, value),
                None => self.lift_opaque(inst)?,
            }
            for value in (first_new..self.function.graph.len()).map(Value::from) {
                if !self.function.graph[value].op.is_leaf() {
                    self.function.set_origin(value, self.here);
                }
            }
            self.here.tag += 1;
        }
        self.function[block].merge = source.merge;
        self.function[block].hint = source.hints.first().and_then(|&control| hint(control));
        self.function[block].terminator = self.terminator(source)?;
        Ok(())
    }

    fn terminator(&mut self, block: &Block) -> Result<Terminator, Error> {
        let (exit, targets) = (&block.exit, &block.targets);
        let operands = self.operands(exit)?;
        let wrong = || Error::id(exit.args[0], "is branched on, and has the wrong type");
        let tested = operands.first().map(|&value| (value, self.function.graph.ty(value)));
        Ok(match exit.op {
            Spv::Branch => Terminator::Jump(targets[0]),
            Spv::BranchConditional => {
                let (condition, _) = tested.filter(|&(_, ty)| ty == Type::BOOL).ok_or_else(wrong)?;
                Terminator::Branch { condition, targets: [targets[0], targets[1]] }
            }
            Spv::Switch => {
                let is_integer = |ty: Type| ty.is_scalar() && ir::Operand::Int.admits(ty);
                let (selector, ty) = tested.filter(|&(_, ty)| is_integer(ty)).ok_or_else(wrong)?;
                let literals = exit.args[1..].chunks(ty.bits.div_ceil(32).into());
                let bits = literals.map(|words| words.iter().rev().fold(0, |high, &low| high << 32 | u64::from(low)));
                let cases = bits.map(|bits| bits & ir::Scalar::mask(ty.bits)).zip(targets[1..].iter().copied());
                Terminator::Switch { selector, cases: cases.collect(), default: targets[0] }
            }
            Spv::Return | Spv::ReturnValue => Terminator::Exit(Exit::Return, operands),
            Spv::Unreachable => Terminator::Exit(Exit::Unreachable, operands),
            _ => Terminator::Exit(Exit::Kill, operands),
        })
    }

    fn ill_typed(&self, id: Id) -> Error {
        Error::id(self.symbols[id].source, "has operands of the wrong type")
    }

    fn leaf(&mut self, id: Id, mut leaf: Leaf) -> Value {
        leaf.tag = id;
        leaf.name = self.module.name_at(self.symbols[id].name).or(leaf.name);
        let value = self.function.add_leaf(self.symbols.numeric(id), leaf);
        self.values.insert(id, value);
        value
    }

    fn operands(&mut self, inst: &Inst) -> Result<Vec<Value>, Error> {
        let symbols = self.symbols;
        inst.ids().filter(|&id| is_value(id, symbols)).map(|id| self.value(id)).collect()
    }

    fn value(&mut self, id: Id) -> Result<Value, Error> {
        if let Some(&value) = self.values.get(&id) {
            return Ok(value);
        }
        let (symbol, ty) = (self.symbols[id], self.symbols.numeric(id));
        if symbol.offset == 0 || !is_value(id, self.symbols) {
            return Err(Error::id(symbol.source, "is used as a value, and is none here"));
        }
        if ty != Type::OPAQUE && symbol.op == Spv::Undef {
            return Ok(self.function.graph.undef(ty));
        }
        if ty == Type::OPAQUE || !self.symbols.is_constant(id) {
            let specialized = symbol.op.is_constant() && !self.symbols.is_constant(id);
            return Ok(self.leaf(id, Leaf { uniform: true, specialized, ..Leaf::default() }));
        }
        let value = self.constant(id, ty)?;
        self.values.insert(id, value);
        Ok(value)
    }

    fn is_uniform(&mut self, value: Value) -> bool {
        for index in self.uniform.len()..=value.into() {
            let node = &self.function.graph[index.into()];
            self.uniform.push(match self.function.leaf_index(index.into()) {
                Some(leaf) => self.function.leaves[leaf].uniform,
                None => node.args().iter().all(|&arg| self.uniform[usize::from(arg)]),
            });
        }
        self.uniform[usize::from(value)]
    }
}

/// The hint in a loop's control mask. `Flatten` and `DontFlatten` are the same two bits of a selection's.
fn hint(control: u32) -> Option<Hint> {
    let hints = [(LoopControl::UNROLL, Hint::Dissolve), (LoopControl::DONT_UNROLL, Hint::Keep)];
    hints.into_iter().find(|(bit, _)| control & bit.bits() != 0).map(|(_, hint)| hint)
}
