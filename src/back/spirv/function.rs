//! Writing one function from its schedule.

use std::ops::{Deref, DerefMut};

use ::spirv::{Op as Spv, SelectionControl, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::declare::Target;
use super::lanes::has_sign;
use super::legalize::legalize;
use super::phis::Phis;
use super::plan::{Literal, Plan};
use super::select::{Arg, Form};
use crate::front::spirv::Unwritable;
use crate::front::spirv::code::{Id, Words, encode};
use crate::front::spirv::floats::Controls;
use crate::front::spirv::symbols::Symbols;
use crate::front::spirv::table::{Code, is_in_vulkan};
use crate::ir::{
    BlockId, Builder, Cfg, Exit, Function, Global, Hint, LineId, Merge, Node, Op, Scalar, Schedule, Space, Step,
    Structure, Terminator, Type, Value,
};

/// The state of writing one function. Its methods are spread over this folder by topic.
pub struct Writer<'a> {
    target: Target<'a>,
    pub function: &'a Function,
    pub controls: Controls,
    pub cfg: &'a Cfg,
    structure: Structure,
    pub schedule: &'a Schedule,
    pub plan: Plan,
    pub phis: Phis,
    pub words: Vec<u32>,
    /// By value, its id once it is written. Lanes and columns have none of their own.
    pub ids: Vec<Id>,
    /// The lanes, splats, casts and handles written so far, by value, lane count and sign.
    pub derived: FxHashMap<(Value, u8, bool), (BlockId, Id)>,
    /// The access chains written so far, by their operands.
    pub chains: FxHashMap<Words, (BlockId, Id)>,
    /// The ids of the source that have been used again.
    pub kept_ids: FxHashSet<Id>,
    /// The label of block 0. Those of the others follow it.
    first_label: Id,
    pub block: BlockId,
    /// The line that holds in the output, and the one that the next instruction needs.
    pub written_line: LineId,
    pub line: LineId,
    /// Whether a value was needed before it was written, which only a damaged module causes.
    pub used_too_early: bool,
}

impl<'a> Deref for Writer<'a> {
    type Target = Target<'a>;

    fn deref(&self) -> &Target<'a> {
        &self.target
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.target
    }
}

/// The words of a function.
pub fn write(function: &Function, controls: Controls, target: Target<'_>) -> Result<Vec<u32>, Unwritable> {
    let function = &*legalize(function);
    let cfg = Cfg::of(function);
    let schedule = Schedule::new(function, &cfg);
    let plan = Plan::new(function, &schedule, &target);
    let needed = plan.demands.iter().enumerate().filter(|(_, demand)| demand.is_needed);
    needed.map(|(index, _)| &function.graph[index.into()]).try_for_each(|node| check_writable(node, target.symbols))?;
    let first_label = target.symbols.table.len() as Id;
    function.blocks.iter().for_each(|_| _ = target.symbols.fresh(0));
    let mut writer = Writer {
        target: Target { ..target },
        function,
        controls,
        cfg: &cfg,
        structure: Structure::of(function),
        schedule: &schedule,
        plan,
        phis: Phis::default(),
        words: Vec::with_capacity(function.graph.len() * 3),
        ids: vec![0; function.graph.len()],
        derived: FxHashMap::default(),
        chains: FxHashMap::default(),
        kept_ids: FxHashSet::default(),
        first_label,
        block: BlockId(0),
        written_line: LineId::default(),
        line: LineId::default(),
        used_too_early: false,
    };
    writer.write();
    if writer.used_too_early { Err(Unwritable::Undefined) } else { Ok(writer.words) }
}

/// A type that the capabilities allow is declared when it is first needed. Adding a capability could keep the
/// module off a device that ran it.
fn check_writable(node: &Node, symbols: &Symbols) -> Result<(), Unwritable> {
    let ty = node.ty.scalar();
    if ty != Type::OPAQUE && !ty.is_bool() && !symbols.arithmetic.contains(&ty) {
        return Err(Unwritable::Type(ty));
    }
    if is_in_vulkan(node.op, ty) { Ok(()) } else { Err(Unwritable::Operation(node.op, ty)) }
}

impl Writer<'_> {
    fn write(&mut self) {
        let (function, module) = (self.function, self.module);
        let source = module.code_of(function.tag).take_while(|inst| inst.op() != Some(Spv::Label));
        let mut parameters = function.parameters.iter();
        for inst in source.filter(|inst| matches!(inst.op(), Some(Spv::Function | Spv::FunctionParameter))) {
            self.words.extend_from_slice(inst.words);
            if inst.op() == Some(Spv::FunctionParameter) {
                parameters.next().into_iter().for_each(|&value| self.ids[usize::from(value)] = inst.words[2]);
            }
        }
        self.route_phis();
        let mut watches = self.watches_by_block();
        for block in function.block_ids() {
            (self.block, self.line, self.written_line) = (block, LineId::default(), LineId::default());
            let label = self.label(block);
            encode(&mut self.words, Spv::Label, 0, label, &[]);
            self.write_phis();
            if block == BlockId(0) {
                self.write_variables();
                self.write_debug_definition();
            }
            for &step in &self.schedule.steps[block.index()] {
                match step {
                    Step::Value(value) => self.write_value(value),
                    Step::Inst(index) => {
                        self.write_watches(&mut watches[block.index()], index);
                        self.write_inst(&function[block].insts[index as usize]);
                    }
                }
            }
            self.write_outgoing();
            self.write_watches(&mut watches[block.index()], u32::MAX);
            self.end_block();
        }
        self.fill_in_phis();
        encode(&mut self.words, Spv::FunctionEnd, 0, 0, &[]);
    }

    pub fn label(&self, block: BlockId) -> Id {
        self.first_label + block.0
    }

    /// Gives each variable and constant that the function needs its id, and declares the function's own.
    fn write_variables(&mut self) {
        let (function, globals) = (self.function, self.globals);
        for value in (0..function.graph.len()).map(Value::from).filter(|&value| self.schedule.is_live(value)) {
            self.ids[usize::from(value)] = match function.leaf(value).and_then(|leaf| leaf.global) {
                Some(Global::Variable(id)) if globals[id].space == Space::Function => {
                    let pointee = self.data_type(globals[id].ty);
                    let ty = self.symbols.pointer(StorageClass::Function, pointee);
                    let initializer = globals[id].initializer.map(|constant| self.global_constant(constant));
                    let operands: Words = [StorageClass::Function as u32].into_iter().chain(initializer).collect();
                    let result = self.id_like(globals[id].tag, ty);
                    encode(&mut self.words, Spv::Variable, ty, result, &operands);
                    result
                }
                Some(Global::Variable(id)) => self.global_variable(id),
                Some(Global::Constant(id)) => self.global_constant(id),
                None => continue,
            };
        }
        for variable in self.phis.variables.values().copied().collect::<Vec<_>>() {
            let ty = self.symbols[variable].ty;
            encode(&mut self.words, Spv::Variable, ty, variable, &[StorageClass::Function as u32]);
        }
    }

    /// The type with which a leaf is written.
    pub fn type_of(&mut self, leaf: Value) -> Id {
        match self.function.leaf(leaf).and_then(|leaf| leaf.data) {
            Some(ty) => self.data_type(ty),
            None => self.target.symbols.numeric_type(self.function.graph.ty(leaf), false),
        }
    }

    /// Gives the result of a phi or an instruction its type and its id.
    pub fn define(&mut self, result: Value) -> (Id, Id) {
        let ty = self.type_of(result);
        let id = self.id_like(self.function.leaf(result).map_or(0, |leaf| leaf.tag), ty);
        self.ids[usize::from(result)] = id;
        (ty, id)
    }

    /// Where a block that is never run must lead all the same: a loop's increment has no way out but its end.
    pub fn dead_end_target(&self, block: BlockId) -> Option<BlockId> {
        let header = self
            .structure
            .header(block)
            .filter(|_| self.cfg.rank(block).is_none() && self.structure.is_continuing(block))?;
        Some(match self.function[header].merge? {
            Merge::Selection(end) => end,
            Merge::Loop { latch, .. } if self.structure.follows(block, latch) => header,
            Merge::Loop { latch, .. } => latch,
        })
    }

    fn end_block(&mut self) {
        let block = &self.function[self.block];
        self.line = block.line;
        let (op, operands): (u32, Words) = match &block.terminator {
            _ if let Some(target) = self.dead_end_target(self.block) => {
                (Spv::Branch as u32, [self.label(target)][..].into())
            }
            Terminator::Jump(target) => (Spv::Branch as u32, [self.label(*target)][..].into()),
            Terminator::Branch { condition, targets: [yes, no] } => (
                Spv::BranchConditional as u32,
                [self.whole(*condition, false), self.label(*yes), self.label(*no)][..].into(),
            ),
            Terminator::Switch { selector, cases, default } => {
                (Spv::Switch as u32, self.switch(*selector, cases, *default))
            }
            Terminator::Exit(Exit::Return, results) => {
                let signed = self.function.result.is_some_and(|ty| self.globals.types.is_signed(ty));
                let op = if results.is_empty() { Spv::Return } else { Spv::ReturnValue };
                (op as u32, results.iter().map(|&result| self.whole(result, signed)).collect())
            }
            Terminator::Exit(Exit::Unreachable, _) => (Spv::Unreachable as u32, Words::new()),
            Terminator::Exit(Exit::Kill, args) => (
                self.globals.foreign(block.tag).map_or(Spv::Kill as u32, |it| it.opcode),
                self.spelled(block.tag, args),
            ),
        };
        self.mark_line();
        let (merge_op, controls): (_, Words) = match (block.merge, block.hint) {
            (Some(Merge::Loop { .. }), _) if block.tag != 0 => (Spv::LoopMerge, self.spelled(block.tag, &[])),
            (Some(Merge::Loop { .. }), _) => (Spv::LoopMerge, Words::from_elem(0, 1)),
            (_, Some(Hint::Dissolve)) => (Spv::SelectionMerge, Words::from_elem(SelectionControl::FLATTEN.bits(), 1)),
            (_, Some(Hint::Keep)) => (Spv::SelectionMerge, Words::from_elem(SelectionControl::DONT_FLATTEN.bits(), 1)),
            (_, None) => (Spv::SelectionMerge, Words::from_elem(0, 1)),
        };
        if let Some(end) = block.merge_block() {
            let ends: Words =
                [end].into_iter().chain(block.latch()).map(|end| self.label(end)).chain(controls).collect();
            encode(&mut self.words, merge_op, 0, 0, &ends);
        }
        self.write_words(op, 0, 0, &operands);
    }

    fn switch(&mut self, selector: Value, cases: &[(u64, BlockId)], default: BlockId) -> Words {
        let (ty, signed) = (self.function.graph.ty(selector), self.sign(selector).unwrap_or(false));
        let mut id = self.whole(selector, signed);
        // Debian 12's SPIRV-Cross cannot find the width of such a selector.
        if self.symbols[id].op == Spv::SpecConstantOp {
            id = self.emit(Spv::CopyObject, ty, signed, &[id]);
        }
        let mut operands: Words = [id, self.label(default)][..].into();
        for &(bits, target) in cases {
            let bits = if signed { Scalar::new(ty, bits).signed() as u64 } else { bits };
            operands.extend_from_slice(&[bits as u32, (bits >> 32) as u32][..ty.bits.div_ceil(32).into()]);
            operands.push(self.label(target));
        }
        operands
    }

    /// Appends an instruction by the number of its opcode.
    pub fn write_words(&mut self, opcode: u32, ty: Id, result: Id, operands: &[u32]) {
        let start = self.words.len();
        encode(&mut self.words, Spv::Nop, ty, result, operands);
        self.words[start] |= opcode;
    }

    fn write_value(&mut self, value: Value) {
        let (node, index) = (self.function.graph[value], usize::from(value));
        let demand = std::mem::take(&mut self.plan.demands[index]);
        if !demand.is_needed || self.plan.literals[index] != Literal::No || matches!(node.op, Op::Swizzle | Op::Column)
        {
            return;
        }
        self.line = if demand.line == LineId::default() { self.line } else { demand.line };
        let source = self.function.origin(value).map_or(0, |origin| origin.name);
        let of_operands = || node.args().iter().find_map(|&arg| self.sign(arg));
        let of_source = self.symbols.is_signed(self.symbols[source].ty);
        let signed = demand.signed.filter(|_| has_sign(node.ty)).or_else(of_operands).unwrap_or(of_source);
        let id = match &demand.form {
            Some(form) => self.write_form(form, value, signed),
            None => self.gather(value, signed && has_sign(node.ty)),
        };
        self.ids[index] = id;
        if self.symbols[source].ty == self.symbols[id].ty {
            self.name(id, source);
        }
    }

    fn write_form(&mut self, form: &Form, value: Value, signed: bool) -> Id {
        let (ty, signed) = (self.function.graph.ty(value), signed || form.code == Code::Core(Spv::SMulExtended));
        let (op, mut operands) = match form.code {
            Code::Core(op) => (op, Words::new()),
            Code::Glsl(glsl) => {
                (Spv::ExtInst, [self.target.additions.glsl(self.target.symbols), glsl as u32][..].into())
            }
        };
        for (index, &arg) in form.args.iter().enumerate() {
            let sign = arg.value().and_then(|arg| self.sign(arg)).filter(|_| !form.ties_sign(index)).unwrap_or(signed);
            operands.push(match arg {
                Arg::Whole(arg) => self.whole(arg, sign),
                Arg::Spread(arg) => self.operand(arg, ty.lanes, sign),
                Arg::Number(number) => self.constant(ty, &[Scalar::from_float(ty, number); 4][..ty.size()], false),
            });
        }
        let own = self.symbols.numeric_type(ty, signed);
        let whole = form.member().map_or(own, |_| self.symbols.intern(Spv::TypeStruct, 0, &[own; 2]));
        let id = self.emit_typed(op, whole, &operands);
        self.spell_mode(id, form, ty);
        form.member().map_or(id, |member| self.emit_typed(Spv::CompositeExtract, own, &[id, member]))
    }

    pub fn emit(&mut self, op: Spv, ty: Type, signed: bool, operands: &[u32]) -> Id {
        let ty = self.symbols.numeric_type(ty, signed);
        self.emit_typed(op, ty, operands)
    }

    fn emit_typed(&mut self, op: Spv, ty: Id, operands: &[u32]) -> Id {
        let id = self.symbols.fresh(ty);
        self.mark_line();
        encode(&mut self.words, op, ty, id, operands);
        id
    }
}
