//! From SPIR-V to the IR: what the operation table has becomes a node, and the rest goes in the skeleton.

mod arithmetic;
mod blocks;
mod context;
mod debug;
mod declarations;
mod defaults;
mod effects;
mod foreign;
mod lanes;
mod memory;

use std::ops::Range;

use ::spirv::{Decoration, FunctionControl, Op as Spv};
use rustc_hash::FxHashMap;

pub use context::contexts;

use super::code::{Id, Inst};
use super::floats::Controls;
use super::symbols::{Marks, Symbols};
use super::words::instructions_from;
use super::{Error, MAX_NESTING, Module, bytes_of, unknown};
use crate::ir::{
    self, Block, BlockId, Builder, Cfg, Exit, Function, Global, Leaf, Memory, Origin, Shader, Structure, Terminator,
    Type, Value, Word,
};
use blocks::Layout;
use context::Context;
use declarations::Declarations;

impl Module {
    /// The IR of the functions that can run, callees first, before any pass.
    pub fn lift_as_it_is(&mut self) -> Result<Shader, Error> {
        let hash = Shader::hash_of(bytes_of(self.words()));
        if self.left_alone.is_some() {
            return Ok(Shader { hash, ..Shader::default() });
        }
        let (mut declarations, contexts) = (Declarations::new(self), contexts(self));
        let functions = self.callees_first.iter().map(|&index| {
            let (id, span) = self.spans[index].clone();
            lift_function(self, span, contexts[&id], &mut declarations)
        });
        match (functions.collect(), self.unknown.first()) {
            (Ok(functions), _) => Ok(Shader { functions, globals: declarations.globals, hash, ..Shader::default() }),
            // What looks wrong may be a block's end or a result that the unknown instruction gives.
            (Err(_), Some(&offset)) => {
                self.left_alone = Some(unknown::describe(self.instruction(offset)));
                Ok(Shader { hash, ..Shader::default() })
            }
            (Err(error), None) => Err(error),
        }
    }

    fn function_name(&self, id: Id) -> String {
        let entry_name = || self.name_at(self.entry_points.iter().find(|entry| entry.function == id)?.name);
        self.name_at(self.symbols[id].name).or_else(entry_name).unwrap_or_else(|| format!("function{id}"))
    }
}

fn lift_function<'a>(
    module: &'a Module,
    span: Range<usize>,
    context: Context,
    declarations: &mut Declarations<'a>,
) -> Result<Function, Error> {
    let (symbols, &[_, result, id, control, ..]) = (&module.symbols, &module.words()[span.clone()]) else {
        return Err(Error::CutShort);
    };
    let (layout, blocks) = blocks::read(module.words(), span.clone(), symbols)?;
    let own = [result].into_iter().chain(layout.parameters.iter().map(|&parameter| symbols[parameter].ty));
    if !module.signature(id).iter().copied().eq(own) {
        return Err(Error::id(id, "is a function that does not have the type that it names"));
    }
    let mut function = Function::default();
    (function.name, function.tag, function.blocks) = (module.function_name(id), id, blocks);
    (function.stage, function.linkage) = (context.stage, context.linkage);
    function.stays_a_call = control & FunctionControl::DONT_INLINE.bits() != 0;
    function.result = (symbols[result].op != Spv::TypeVoid).then(|| declarations.ty(result));
    let cfg = Cfg::of(&function);
    function
        .block_ids()
        .filter(|&block| cfg.rank(block).is_none())
        .for_each(|block| function[block] = Block::unreachable());
    if Structure::of(&function).depth() > MAX_NESTING {
        return Err(Error::TooLarge { what: "nesting of control flow", limit: MAX_NESTING });
    }
    let lifter = Lifter {
        module,
        symbols,
        controls: context.controls,
        declarations,
        layout: &layout,
        cfg: &cfg,
        function,
        values: FxHashMap::with_capacity_and_hasher(span.len() / 5, Default::default()),
        named: FxHashMap::default(),
        pointers: FxHashMap::default(),
        here: Origin::default(),
    };
    lifter.lift()
}

/// The state of lifting one function. Its methods are spread over this folder by topic.
struct Lifter<'a, 'm> {
    module: &'m Module,
    symbols: &'m Symbols,
    controls: Controls,
    declarations: &'a mut Declarations<'m>,
    layout: &'a Layout,
    cfg: &'a Cfg,
    function: Function,
    /// Each id's value, and the block that defines it.
    values: FxHashMap<Id, (Value, BlockId)>,
    named: FxHashMap<Global, Value>,
    /// The same for access chains, which become values only where they must.
    pointers: FxHashMap<Id, (memory::Pointer, BlockId)>,
    /// Where the instruction at hand stands.
    here: Origin,
}

impl Lifter<'_, '_> {
    fn lift(mut self) -> Result<Function, Error> {
        for &id in &self.layout.parameters {
            let parameter = self.leaf(id, Leaf { reads: Some(Memory::SHARED), ..Leaf::default() });
            self.function.parameters.push(parameter);
        }
        let mut phis = Vec::new();
        for &block in &self.cfg.order {
            (self.here.block, self.here.line) = (block, Default::default());
            let span = self.layout.spans[block.index()].clone();
            for source in instructions_from(&self.module.words()[..span.end], span.start) {
                self.here.slot = self.function[block].insts.len() as u32;
                match Inst::of(source).filter(|_| !unknown::is_unknown(source, self.symbols)) {
                    None => self.lift_unknown(source),
                    Some(inst) if source.end() == span.end => self.lift_terminator(&inst)?,
                    Some(inst) if inst.op == Spv::Phi => phis.push((block, self.start_phi(&inst), inst)),
                    Some(inst) if self.takes_note_of(&inst, source.offset) => {}
                    Some(inst) => self.lift_inst(&inst)?,
                }
            }
        }
        for (block, index, inst) in phis {
            self.function[block].phis[index].incoming = self.phi_operands(block, &inst)?;
        }
        Ok(self.function)
    }

    fn lift_inst(&mut self, inst: &Inst<'_>) -> Result<(), Error> {
        let first_new = self.function.graph.len();
        match inst.op {
            Spv::SelectionMerge => {}
            Spv::LoopMerge => {
                let controls = inst.args[2..].iter().copied().map(Word::Fixed).collect();
                self.function[self.here.block].tag = self.spell(0, 0, controls);
            }
            _ => match self.pure_value(inst)? {
                Some(value) if self.function.graph.ty(value) != self.symbols.numeric(inst.result) => {
                    return Err(self.ill_typed(inst.result));
                }
                Some(value) => self.define(inst.result, value),
                None if self.lift_typed(inst)? => {}
                None => self.lift_foreign(inst)?,
            },
        }
        (self.here.name, self.here.slot) = (inst.result, self.function[self.here.block].insts.len() as u32);
        let result = self.values.get(&inst.result).map(|defined| defined.0);
        for value in (first_new..self.function.graph.len()).map(Value::from) {
            if !self.function.graph[value].op.is_leaf() {
                let is_result =
                    result.is_some_and(|result| value == result || value == self.function.graph.unsplat(result));
                self.function.set_origin(value, Origin { is_result, ..self.here });
            }
        }
        self.here.tag += 1;
        Ok(())
    }

    fn start_phi(&mut self, inst: &Inst<'_>) -> usize {
        let mut decorations = self.module.decorations(inst.result);
        let decorated = decorations.any(|it| it.operands()[1] != Decoration::RelaxedPrecision as u32);
        let result = self.leaf(inst.result, Leaf { decorated, ..Leaf::default() });
        let phis = &mut self.function[self.here.block].phis;
        phis.push(ir::Phi { result, incoming: Vec::new() });
        phis.len() - 1
    }

    /// One operand for each predecessor that can run.
    fn phi_operands(&mut self, block: BlockId, phi: &Inst<'_>) -> Result<Vec<(BlockId, Value)>, Error> {
        let edges = phi.args.as_chunks().0.iter().map(|&[value, from]| Ok((self.layout.label(from)?, value)));
        let edges: FxHashMap<BlockId, Id> = edges.collect::<Result<_, _>>()?;
        let cfg = self.cfg;
        let operand = |&from: &BlockId| {
            let id = edges.get(&from).copied().filter(|&id| self.symbols[id].ty == phi.ty);
            self.here.block = from;
            Ok((from, self.value(id.ok_or_else(|| self.ill_typed(phi.result))?)?))
        };
        cfg.predecessors(block).iter().map(operand).collect()
    }

    fn lift_terminator(&mut self, exit: &Inst<'_>) -> Result<(), Error> {
        let block = self.here.block;
        let wrong = |id: Id, problem| Err(Error::id(id, problem));
        let args = match (exit.op, self.module.signature(self.function.tag)[0]) {
            (Spv::Branch | Spv::Unreachable, _) => Vec::new(),
            (Spv::BranchConditional, _) if self.symbols.numeric(exit.args[0]) != Type::BOOL => {
                return wrong(exit.args[0], "is branched on, and has the wrong type");
            }
            (Spv::Return, _) if self.function.result.is_none() => Vec::new(),
            (Spv::Return, _) => return wrong(self.function.tag, "is a function that returns no value, and should"),
            (Spv::ReturnValue, ty) if self.symbols[exit.args[0]].ty != ty || self.function.result.is_none() => {
                return wrong(exit.args[0], "is returned, and has the wrong type");
            }
            (Spv::BranchConditional | Spv::Switch | Spv::ReturnValue, _) => vec![self.value(exit.args[0])?],
            _ => {
                let (args, words) = self.operands(exit)?;
                self.function[block].tag = self.spell(exit.op as u32, 0, words);
                args
            }
        };
        self.function[block].line = self.here.line;
        match &mut self.function[block].terminator {
            Terminator::Exit(Exit::Return | Exit::Kill, operands) => *operands = args,
            terminator => terminator.args_mut().copy_from_slice(&args),
        }
        Ok(())
    }

    fn ill_typed(&self, id: Id) -> Error {
        Error::id(id, "has operands of the wrong type")
    }

    fn push(&mut self, inst: ir::Inst) {
        self.function[self.here.block].insts.push(inst);
    }

    fn define(&mut self, id: Id, value: Value) {
        self.values.insert(id, (value, self.here.block));
    }

    /// A new leaf for an id.
    fn leaf(&mut self, id: Id, leaf: Leaf) -> Value {
        let symbol = self.symbols[id];
        let leaf = Leaf {
            tag: id,
            name: if leaf.global.is_some() { None } else { self.module.name_at(symbol.name) },
            data: Some(self.declarations.ty(symbol.ty)),
            decorated: leaf.decorated || symbol.marks.contains(Marks::PINNED),
            relaxed: symbol.marks.contains(Marks::RELAXED),
            ..leaf
        };
        let value = self.function.add_leaf(self.symbols.numeric(id), leaf);
        self.define(id, value);
        value
    }

    /// The function's one leaf for something of the module's.
    fn global(&mut self, global: Global, ty: Type, leaf: Leaf) -> Value {
        let leaf = Leaf { global: Some(global), uniform: true, ..leaf };
        *self.named.entry(global).or_insert_with(|| self.function.add_leaf(ty, leaf))
    }

    fn check_dominance(&self, id: Id, home: BlockId) -> Result<(), Error> {
        let dominates = self.cfg.dominates(home, self.here.block);
        dominates.then_some(()).ok_or(Error::id(id, "is used where it is not defined on every path"))
    }

    fn value(&mut self, id: Id) -> Result<Value, Error> {
        if let Some(&(value, home)) = self.values.get(&id) {
            return self.check_dominance(id, home).map(|()| value);
        }
        if let Some(pointer) = self.pointer_value(id)? {
            return Ok(pointer);
        }
        let (symbol, ty) = (self.symbols[id], self.symbols.numeric(id));
        if !self.symbols.is_value(id) {
            return Err(Error::id(id, "is used as a value, and is none here"));
        }
        let value = match self.declarations.variable(id) {
            _ if symbol.offset == 0 => return Err(Error::id(id, "is used where it is not defined on every path")),
            Some(variable) => self.global(Global::Variable(variable), Type::OPAQUE, Leaf::default()),
            None if ty != Type::OPAQUE && symbol.op == Spv::Undef => return Ok(self.function.graph.undef(ty)),
            None if ty != Type::OPAQUE && self.symbols.is_constant(id) => self.constant(id, ty)?,
            None => {
                let (constant, data) = (self.declarations.constant(id), Some(self.declarations.ty(symbol.ty)));
                let specialized = symbol.op.is_constant() && !self.symbols.is_constant(id);
                let default = self.declarations.defaults.get(&id).filter(|_| specialized).cloned().unwrap_or_default();
                let leaf = Leaf {
                    specialized,
                    default,
                    data,
                    name: self.module.name_at(symbol.name),
                    tag: id,
                    ..Leaf::default()
                };
                self.global(Global::Constant(constant), ty, leaf)
            }
        };
        self.values.insert(id, (value, BlockId(0)));
        Ok(value)
    }
}
