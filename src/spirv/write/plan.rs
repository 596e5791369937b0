//! What a function's values need before any is written: an instruction, a sign and a source line.

use ::spirv::Op as Spv;
use smallvec::SmallVec;

use super::phis::live_phis;
use super::select::{Form, Selector};
use crate::ir::{BlockId, Function, Op, Properties, Schedule, Slot, Step, Value};
use crate::prepare::{Id, Inst, Symbols};
use crate::spirv::lift::{Lifted, is_value};

/// SPIR-V 1.4, from which on one condition can select whole vectors.
const SCALAR_CONDITIONS_SINCE: u32 = 0x1_0400;

/// What a value is made of, if it takes no instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literal {
    No,
    Constants,
    Undefs,
}

/// What users ask of a value.
#[derive(Clone, Default)]
pub struct Demand {
    /// Some instruction reads it, rather than covering it.
    pub is_needed: bool,
    /// The sign that saves a cast.
    pub signed: Option<bool>,
    /// The source instruction whose line it gets: its own, or that of a user.
    pub tag: Option<u32>,
    pub form: Option<Form>,
}

pub struct Plan {
    pub literals: Vec<Literal>,
    pub demands: Vec<Demand>,
    /// By value, the first block that has it.
    pub blocks: Vec<BlockId>,
}

/// A store of no lanes is left out. One of some lanes is written whole: the others are undefined.
pub fn is_written(inst: &crate::ir::Inst) -> bool {
    inst.write_mask != Some(0)
}

/// Where the operands that the IR sees are among those of their source, in the IR's order.
pub fn source_operands(source: &Inst, symbols: &Symbols) -> SmallVec<[usize; 4]> {
    let values = (0..source.args.len()).filter(|&index| source.is_id(index) && is_value(source.args[index], symbols));
    let mut indices: SmallVec<[usize; 4]> = values.collect();
    if source.op == Spv::Store {
        indices.swap(0, 1);
    }
    indices
}

impl Plan {
    pub fn new(function: &Function, schedule: &Schedule, lifted: &Lifted, symbols: &Symbols, version: u32) -> Self {
        let graph = &function.graph;
        let mut plan =
            Self { literals: literals(function), demands: vec![Demand::default(); graph.len()], blocks: Vec::new() };
        let definitions = function.definitions();
        let home =
            |index: usize| function.leaf_index(index.into()).map_or(BlockId(0), |leaf| definitions[leaf].block());
        let (mut uses, mut blocks): (_, Vec<_>) = (vec![0; graph.len()], (0..graph.len()).map(home).collect());
        let mut values = Vec::new();
        let mut read = |plan: &mut Self, value: Value, ty: Id, tag: Option<u32>| {
            uses[usize::from(value)] += 1;
            plan.ask(value, (ty != 0).then(|| symbols.is_signed(ty)), tag);
        };
        for (id, block) in function.numbered_blocks() {
            for (phi, source) in live_phis(function, &lifted.body, schedule, id) {
                phi.incoming.iter().for_each(|edge| read(&mut plan, edge.1, source.ty, None));
            }
            for &step in &schedule.steps[id.index()] {
                match step {
                    Step::Value(value) => {
                        blocks[usize::from(value)] = id;
                        values.push(value);
                    }
                    Step::Inst(index) if !is_written(&block.insts[index as usize]) => {}
                    Step::Inst(index) => {
                        let tag = block.insts[index as usize].tag;
                        let source = &lifted.insts[tag as usize];
                        for (operand, at) in (0..).zip(source_operands(source, symbols)) {
                            let ty = if source.is_access_chain() { 0 } else { symbols[source.args[at]].ty };
                            read(&mut plan, function[Slot::Inst(id, index, operand)], ty, Some(tag));
                        }
                    }
                }
            }
            let exit = &lifted.body[id].exit;
            for (&value, at) in block.terminator.args().iter().zip(source_operands(exit, symbols)) {
                read(&mut plan, value, symbols[exit.args[at]].ty, None);
            }
        }
        values.iter().flat_map(|&value| graph[value].args()).for_each(|&arg| uses[usize::from(arg)] += 1);
        let selector = Selector {
            graph,
            uses: &uses,
            blocks: &blocks,
            scalar_conditions: version >= SCALAR_CONDITIONS_SINCE,
            makes_divisions: !symbols.has_position,
        };
        values.into_iter().rev().for_each(|value| plan.pass_on(value, function, &selector));
        Self { blocks, ..plan }
    }

    fn ask(&mut self, value: Value, signed: Option<bool>, tag: Option<u32>) {
        let demand = &mut self.demands[usize::from(value)];
        demand.is_needed = true;
        demand.signed = demand.signed.or(signed);
        demand.tag = demand.tag.or(tag);
    }

    /// Chooses a value's instruction, once all its users have theirs.
    fn pass_on(&mut self, value: Value, function: &Function, selector: &Selector<'_>) {
        let (node, demand) = (&function.graph[value], &mut self.demands[usize::from(value)]);
        if !demand.is_needed {
            return;
        }
        demand.tag = function.origin(value).map(|origin| origin.tag).or(demand.tag);
        let (signed, tag) = (demand.signed, demand.tag);
        if node.op.has(Properties::STRUCTURE) {
            return node.args().iter().for_each(|&arg| self.ask(arg, signed, tag));
        }
        let form = selector.select(value);
        let signed = if form.is_unsigned() { Some(false) } else { signed };
        for (index, arg) in form.args.iter().enumerate() {
            arg.value().into_iter().for_each(|arg| self.ask(arg, signed.filter(|_| form.ties_sign(index)), tag));
        }
        let demand = &mut self.demands[usize::from(value)];
        (demand.signed, demand.form) = (signed, Some(form));
    }
}

fn literals(function: &Function) -> Vec<Literal> {
    let mut literals: Vec<Literal> = Vec::with_capacity(function.graph.len());
    for node in (0..function.graph.len()).map(|index| &function.graph[index.into()]) {
        let mut parts = node.args().iter().map(|&arg| literals[usize::from(arg)]);
        literals.push(match node.op {
            Op::Const => Literal::Constants,
            Op::Undef => Literal::Undefs,
            Op::Vec | Op::Swizzle | Op::Mat | Op::Column => {
                parts.next().filter(|&first| parts.all(|part| part == first)).unwrap_or(Literal::No)
            }
            _ => Literal::No,
        });
    }
    literals
}
