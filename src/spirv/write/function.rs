//! Writing one function from its schedule.

use ::spirv::{Op as Spv, SelectionControl};
use rustc_hash::FxHashMap;

use super::Additions;
use super::lanes::has_sign;
use super::legalize::legalize;
use super::phis::Phis;
use super::plan::{Literal, Plan, is_written, source_operands};
use super::select::{Arg, Form};
use crate::ir::{BlockId, Builder, Cfg, Function, Hint, Merge, Node, Op, Scalar, Schedule, Step, Type, Value};
use crate::prepare::{Id, Inst, Place, Symbols, Words, encode};
use crate::spirv::lift::Lifted;
use crate::spirv::table::{Code, is_in_vulkan};
use crate::spirv::{Module, Unwritable};

/// The state of writing one function. Its methods are spread over this folder by topic.
pub struct Writer<'a> {
    pub module: &'a Module,
    pub lifted: &'a Lifted,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub schedule: &'a Schedule,
    pub plan: Plan,
    pub phis: Phis,
    pub symbols: &'a mut Symbols,
    pub additions: &'a mut Additions,
    pub words: Vec<u32>,
    /// By value, its id once it is written. Lanes and columns have none of their own.
    pub ids: Vec<Id>,
    /// The lanes, splats and casts written so far, by value, lane count and sign.
    pub derived: FxHashMap<(Value, u8, bool), (BlockId, Id)>,
    /// The label of block 0. Those of the others follow it.
    first_label: Id,
    pub block: BlockId,
    /// The source position that holds in the output, and the one that the next instruction needs.
    pub written_place: Place,
    pub place: Place,
}

/// The words of a function.
pub fn write(
    module: &Module,
    lifted: &Lifted,
    function: &Function,
    symbols: &mut Symbols,
    additions: &mut Additions,
) -> Result<Vec<u32>, Unwritable> {
    let function = &*legalize(function);
    let cfg = Cfg::of(function);
    let schedule = Schedule::new(function, &cfg);
    let plan = Plan::new(function, &schedule, lifted, symbols, module.words()[1]);
    let needed = plan.demands.iter().enumerate().filter(|(_, demand)| demand.is_needed);
    needed.map(|(index, _)| &function.graph[index.into()]).try_for_each(|node| check_writable(node, symbols))?;
    let first_label = symbols.table.len() as Id;
    function.blocks.iter().for_each(|_| _ = symbols.fresh(0));
    let leaf_id = |index: usize| function.leaf_index(index.into()).map_or(0, |leaf| function.leaves[leaf].tag);
    let mut writer = Writer {
        module,
        lifted,
        function,
        cfg: &cfg,
        schedule: &schedule,
        plan,
        phis: Phis::default(),
        symbols,
        additions,
        words: Vec::with_capacity(lifted.insts.len() * 5),
        ids: (0..function.graph.len()).map(leaf_id).collect(),
        derived: FxHashMap::default(),
        first_label,
        block: BlockId(0),
        written_place: Place::default(),
        place: Place::default(),
    };
    writer.write();
    Ok(writer.words)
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
        let (function, body) = (self.function, &self.lifted.body);
        encode(&mut self.words, Spv::Function, body.header.ty, body.header.result, &body.header.args);
        for &parameter in &body.parameters {
            encode(&mut self.words, Spv::FunctionParameter, self.symbols[parameter].ty, parameter, &[]);
        }
        self.route_phis();
        for block in body.block_ids() {
            self.start_block(block);
            for &step in &self.schedule.steps[block.index()] {
                match step {
                    Step::Value(value) => self.write_value(value),
                    Step::Inst(index) => self.write_inst(&function[block].insts[index as usize]),
                }
            }
            self.write_outgoing();
            self.end_block();
        }
        self.fill_in_phis();
        encode(&mut self.words, Spv::FunctionEnd, 0, 0, &[]);
    }

    pub fn label(&self, block: BlockId) -> Id {
        self.first_label + block.0
    }

    fn start_block(&mut self, block: BlockId) {
        (self.block, self.place, self.written_place) = (block, Place::default(), Place::default());
        let (label, schedule, sources) = (self.label(block), self.schedule, &self.lifted.insts);
        encode(&mut self.words, Spv::Label, 0, label, &[]);
        self.write_phis();
        let live =
            self.function[block].insts.iter().filter(|inst| inst.result.is_some_and(|result| schedule.is_live(result)));
        let variables = live.map(|inst| &sources[inst.tag as usize]).take_while(|source| source.op == Spv::Variable);
        for variable in variables.chain(&std::mem::take(&mut self.phis.declarations)) {
            encode(&mut self.words, variable.op, variable.ty, variable.result, &variable.args);
            self.annotate_copy(variable.result);
        }
    }

    fn end_block(&mut self) {
        let source = &self.lifted.body[self.block];
        self.place = source.exit.place;
        let mut operands = self.operands(&source.exit, self.function[self.block].terminator.args());
        self.mark_place();
        // Debian 12's SPIRV-Cross cannot find the width of such a selector.
        if source.exit.op == Spv::Switch && self.symbols[operands[0]].op == Spv::SpecConstantOp {
            let ty = self.symbols[operands[0]].ty;
            operands[0] =
                self.emit(Spv::CopyObject, self.symbols[ty].numeric, self.symbols.is_signed(ty), &operands[..1]);
        }
        if let Some(merge) = source.merge {
            let op = if matches!(merge, Merge::Selection(_)) { Spv::SelectionMerge } else { Spv::LoopMerge };
            let ends = source.merge_block().into_iter().chain(source.latch()).map(|block| self.label(block));
            let flattens = op == Spv::SelectionMerge && self.function[self.block].hint == Some(Hint::Dissolve);
            let hints = if flattens { &[SelectionControl::FLATTEN.bits()] } else { &source.hints[..] };
            let operands: Words = ends.chain(hints.iter().copied()).collect();
            encode(&mut self.words, op, 0, 0, &operands);
        }
        let labels: Words = source.targets.iter().map(|&target| self.label(target)).collect();
        if source.exit.op == Spv::Switch {
            let words_per_case = self.symbols.numeric(operands[0]).bits.div_ceil(32).into();
            let cases = operands[1..].chunks(words_per_case).zip(&labels[1..]);
            let cases = cases.flat_map(|(bits, label)| bits.iter().chain([label]));
            operands = [operands[0], labels[0]].into_iter().chain(cases.copied()).collect();
        } else {
            operands.insert_from_slice(operands.len().min(1), &labels);
        }
        encode(&mut self.words, source.exit.op, 0, 0, &operands);
    }

    /// The operands of `source`, with its values replaced by `args`.
    fn operands(&mut self, source: &Inst, args: &[Value]) -> Words {
        let mut operands = source.args.clone();
        for (at, &arg) in source_operands(source, self.symbols).into_iter().zip(args) {
            let own_sign =
                self.sign(arg).filter(|_| source.is_access_chain() && self.function.graph.ty(arg).bits == 32);
            operands[at] = self.whole(arg, own_sign.unwrap_or(self.symbols.is_signed(self.symbols[operands[at]].ty)));
        }
        operands
    }

    fn write_inst(&mut self, inst: &crate::ir::Inst) {
        let source = &self.lifted.insts[inst.tag as usize];
        if source.op == Inst::UNKNOWN {
            self.place = source.place;
            self.mark_place();
            self.words.extend_from_slice(&source.args);
        } else if source.op != Spv::Variable && is_written(inst) {
            self.place = source.place;
            let operands = self.operands(source, &inst.args);
            self.mark_place();
            encode(&mut self.words, source.op, source.ty, source.result, &operands);
            self.annotate_copy(source.result);
        }
    }

    fn write_value(&mut self, value: Value) {
        let (node, index) = (self.function.graph[value], usize::from(value));
        let demand = std::mem::take(&mut self.plan.demands[index]);
        if !demand.is_needed || self.plan.literals[index] != Literal::No || matches!(node.op, Op::Swizzle | Op::Column)
        {
            return;
        }
        let source = demand.tag.and_then(|tag| self.lifted.insts.get(tag as usize));
        self.place = source.map_or(self.place, |source| source.place);
        let of_operands = || node.args().iter().find_map(|&arg| self.sign(arg));
        let of_source = source.is_some_and(|source| self.symbols.is_signed(source.ty));
        let signed = demand.signed.filter(|_| has_sign(node.ty)).or_else(of_operands).unwrap_or(of_source);
        let id = match &demand.form {
            Some(form) => self.write_form(form, value, signed),
            None => self.gather(value, signed && has_sign(node.ty)),
        };
        self.ids[index] = id;
        let own_source =
            source.filter(|source| self.function.origin(value).is_some() && source.ty == self.symbols[id].ty);
        if let Some(source) = own_source {
            self.name(id, source.result);
        }
    }

    fn write_form(&mut self, form: &Form, value: Value, signed: bool) -> Id {
        let ty = self.function.graph.ty(value);
        let (op, mut operands) = match form.code {
            Code::Core(op) => (op, Words::new()),
            Code::Glsl(glsl) => (Spv::ExtInst, [self.additions.glsl(self.symbols), glsl as u32][..].into()),
        };
        for (index, &arg) in form.args.iter().enumerate() {
            let sign = arg.value().and_then(|arg| self.sign(arg)).filter(|_| !form.ties_sign(index)).unwrap_or(signed);
            operands.push(match arg {
                Arg::Whole(arg) => self.whole(arg, sign),
                Arg::Spread(arg) => self.operand(arg, ty.lanes, sign),
                Arg::Number(number) => self.constant(ty, &[Scalar::from_float(ty, number); 4][..ty.size()], false),
            });
        }
        let id = self.emit(op, ty, signed, &operands);
        self.spell_mode(id, form, ty);
        id
    }

    pub fn emit(&mut self, op: Spv, ty: Type, signed: bool, operands: &[u32]) -> Id {
        let ty = self.symbols.numeric_type(ty, signed);
        let id = self.symbols.fresh(ty);
        self.mark_place();
        encode(&mut self.words, op, ty, id, operands);
        id
    }
}
