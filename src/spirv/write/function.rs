//! Writing one function from its schedule.

use ::spirv::{Decoration, Op as Spv};
use rustc_hash::FxHashMap;

use super::Additions;
use super::lanes::has_sign;
use super::legalize::legalize;
use super::plan::{Literal, Plan, source_operands};
use super::select::{Arg, Form};
use crate::ir::{BlockId, Builder, Cfg, Freedoms, Function, Merge, Op, Scalar, Schedule, Step, Type, Value};
use crate::prepare::{Id, Inst, Marks, Place, Symbols, Words, encode};
use crate::spirv::lift::Lifted;
use crate::spirv::table::Code;
use crate::spirv::words::string_length;
use crate::spirv::{Module, floats};

pub struct Writer<'a> {
    module: &'a Module,
    lifted: &'a Lifted,
    pub function: &'a Function,
    pub cfg: &'a Cfg,
    pub plan: Plan,
    pub symbols: &'a mut Symbols,
    additions: &'a mut Additions,
    words: Vec<u32>,
    /// By value, its id once it is written. Lanes and columns have none of their own.
    pub ids: Vec<Id>,
    /// The lanes, splats and casts written so far, by value, lane count and sign.
    pub derived: FxHashMap<(Value, u8, bool), (BlockId, Id)>,
    /// The label of block 0. Those of the others follow it.
    first_label: Id,
    pub block: BlockId,
    /// The source position that holds in the output, and the one that the next instruction needs.
    written_place: Place,
    place: Place,
}

/// The words of a function; `None` if it computes with a type that the module's capabilities do not allow.
pub fn write(
    module: &Module,
    lifted: &Lifted,
    function: &Function,
    symbols: &mut Symbols,
    additions: &mut Additions,
) -> Option<Vec<u32>> {
    let function = &*legalize(function);
    let cfg = Cfg::of(function);
    let schedule = Schedule::new(function, &cfg);
    let plan = Plan::new(function, &schedule, lifted, symbols, module.words()[1]);
    let is_allowed = |ty: Type| ty == Type::OPAQUE || ty.is_bool() || symbols.arithmetic.contains(&ty.scalar());
    if plan
        .demands
        .iter()
        .zip(0_usize..)
        .any(|(demand, index)| demand.is_needed && !is_allowed(function.graph.ty(index.into())))
    {
        return None;
    }
    let first_label = symbols.table.len() as Id;
    function.blocks.iter().for_each(|_| _ = symbols.fresh(0));
    let leaf_id = |index: usize| function.leaf_index(index.into()).map_or(0, |leaf| function.leaves[leaf].tag);
    let mut writer = Writer {
        module,
        lifted,
        function,
        cfg: &cfg,
        plan,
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
    writer.write(&schedule);
    Some(writer.words)
}

impl Writer<'_> {
    fn write(&mut self, schedule: &Schedule) {
        let (function, body) = (self.function, &self.lifted.body);
        encode(&mut self.words, Spv::Function, body.header.ty, body.header.result, &body.header.args);
        for &parameter in &body.parameters {
            encode(&mut self.words, Spv::FunctionParameter, self.symbols[parameter].ty, parameter, &[]);
        }
        // Each phi operand is written at the end of its predecessor, and filled in afterwards.
        let mut outgoing = vec![Vec::new(); function.blocks.len()];
        let mut phi_operands: Vec<Id> = Vec::new();
        for (id, block) in function.numbered_blocks() {
            for (phi, source) in block.phis.iter().zip(&body[id].phis).filter(|(phi, _)| schedule.is_live(phi.result)) {
                for &(from, value) in &phi.incoming {
                    outgoing[from.index()].push((phi_operands.len(), value, source.ty));
                    phi_operands.push(0);
                }
            }
        }
        let mut holes = Vec::with_capacity(phi_operands.len());
        for id in body.block_ids() {
            self.start_block(id, schedule, &mut holes);
            for &step in &schedule.steps[id.index()] {
                match step {
                    Step::Value(value) => self.write_value(value),
                    Step::Inst(index) => self.write_inst(&function[id].insts[index as usize]),
                }
            }
            for &(hole, value, ty) in &outgoing[id.index()] {
                phi_operands[hole] = self.whole(value, self.symbols.is_signed(ty));
            }
            self.end_block();
        }
        holes.into_iter().zip(phi_operands).for_each(|(hole, id)| self.words[hole] = id);
        encode(&mut self.words, Spv::FunctionEnd, 0, 0, &[]);
    }

    fn label(&self, block: BlockId) -> Id {
        self.first_label + block.0
    }

    fn start_block(&mut self, id: BlockId, schedule: &Schedule, holes: &mut Vec<usize>) {
        (self.block, self.place, self.written_place) = (id, Place::default(), Place::default());
        let (block, label) = (&self.function[id], self.label(id));
        encode(&mut self.words, Spv::Label, 0, label, &[]);
        for (phi, source) in
            block.phis.iter().zip(&self.lifted.body[id].phis).filter(|(phi, _)| schedule.is_live(phi.result))
        {
            let operands: Words = phi.incoming.iter().flat_map(|edge| [0, self.label(edge.0)]).collect();
            holes.extend((0..phi.incoming.len()).map(|edge| self.words.len() + 3 + 2 * edge));
            encode(&mut self.words, Spv::Phi, source.ty, source.result, &operands);
            self.annotate_copy(source.result);
        }
        for inst in block.insts.iter().filter(|inst| self.lifted.insts[inst.tag as usize].op == Spv::Variable) {
            if inst.result.is_some_and(|result| schedule.is_live(result)) {
                let source = &self.lifted.insts[inst.tag as usize];
                encode(&mut self.words, source.op, source.ty, source.result, &source.args);
                self.annotate_copy(source.result);
            }
        }
    }

    fn end_block(&mut self) {
        let source = &self.lifted.body[self.block];
        self.place = source.exit.place;
        let mut operands = self.operands(&source.exit, self.function[self.block].terminator.args());
        self.mark_place();
        if let Some(merge) = source.merge {
            let op = if matches!(merge, Merge::Selection(_)) { Spv::SelectionMerge } else { Spv::LoopMerge };
            let ends = source.merge_block().into_iter().chain(source.latch()).map(|block| self.label(block));
            let operands: Words = ends.chain(source.hints.iter().copied()).collect();
            encode(&mut self.words, op, 0, 0, &operands);
        }
        let labels: Words = source.targets.iter().map(|&target| self.label(target)).collect();
        if source.exit.op == Spv::Switch {
            let width = (operands.len() - 1) / (labels.len() - 1).max(1);
            let cases = operands[1..]
                .chunks(width.max(1))
                .zip(&labels[1..])
                .flat_map(|(bits, label)| bits.iter().chain([label]));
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
        if source.op != Spv::Variable {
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
        own_source.into_iter().for_each(|source| self.name(id, source.result));
    }

    fn write_form(&mut self, form: &Form, value: Value, signed: bool) -> Id {
        let graph = &self.function.graph;
        let ty = graph.ty(value);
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
        let Some(mode) = form.mode else { return id };
        let types = form.args.iter().filter_map(|arg| Some(graph.ty(arg.value()?))).chain([ty]);
        let said = if form.minds_nan() { Freedoms::NNAN } else { Freedoms::empty() };
        let (granted, default) = (mode.granted | said, self.lifted.controls.granted(types) | said);
        if self.module.has_fast_math_modes && granted != default {
            self.decorate(&[id, Decoration::FPFastMathMode as u32, floats::flags_of(mode.granted)]);
        } else if !granted.contains(default) {
            self.decorate(&[id, Decoration::NoContraction as u32]);
        }
        if mode.relaxed {
            self.decorate(&[id, Decoration::RelaxedPrecision as u32]);
        }
        id
    }

    pub fn emit(&mut self, op: Spv, ty: Type, signed: bool, operands: &[u32]) -> Id {
        let ty = self.symbols.numeric_type(ty, signed);
        let id = self.symbols.fresh(ty);
        self.mark_place();
        encode(&mut self.words, op, ty, id, operands);
        id
    }

    fn decorate(&mut self, operands: &[u32]) {
        encode(&mut self.additions.decorations, Spv::Decorate, 0, 0, operands);
    }

    /// Gives `id` the name of `like`, if that has one.
    fn name(&mut self, id: Id, like: Id) {
        let offset = self.symbols[like].name as usize;
        let text = &self.module.words()[offset..];
        if let Some(length) = (offset != 0).then(|| string_length(text)).flatten() {
            encode(&mut self.additions.names, Spv::Name, 0, id, &text[..length]);
        }
    }

    /// An id that inlining made needs its own name and decorations.
    fn annotate_copy(&mut self, id: Id) {
        if self.symbols[id].source != id {
            self.name(id, id);
            for decoration in self.module.decorations(id) {
                self.additions.decorations.extend([decoration.words[0], id].iter().chain(&decoration.words[2..]));
            }
        }
    }

    /// Writes the scope and the line of the next instruction, if they are new.
    fn mark_place(&mut self) {
        use ::spirv::NonsemanticShaderDebuginfo100Op::{DebugNoLine, DebugNoScope};
        let (old, new) = (std::mem::replace(&mut self.written_place, self.place), self.place);
        for (old, new, none) in [(old.scope, new.scope, DebugNoScope), (old.line, new.line, DebugNoLine)] {
            if old == new {
                continue;
            }
            let marker = self.module.instruction(if new == 0 { old } else { new } as usize);
            match marker.operands() {
                &[ty, _, set, ref rest @ ..]
                    if marker.op() == Some(Spv::ExtInst) && self.symbols[set].marks.contains(Marks::DEBUG_INFO) =>
                {
                    let operands = if new == 0 { vec![set, none as u32] } else { [&[set], rest].concat() };
                    encode(&mut self.words, Spv::ExtInst, ty, self.symbols.fresh(ty), &operands);
                }
                _ if new == 0 => encode(&mut self.words, Spv::NoLine, 0, 0, &[]),
                _ => self.words.extend_from_slice(marker.words),
            }
        }
    }
}
