//! What a function's values need before any is written: an instruction, a sign and a source line.

use rustc_hash::FxHashMap;

use super::declare::Target;
use super::phis::live_phis;
use super::select::{Form, Selector};
use crate::ir::{BlockId, DataType, Function, Globals, Inst, LineId, Op, Properties, Schedule, Step, Value};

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
    /// Its own line, or that of a user.
    pub line: LineId,
    pub form: Option<Form>,
}

pub struct Plan {
    pub literals: Vec<Literal>,
    pub demands: Vec<Demand>,
    /// By value, the first block that has it.
    pub blocks: Vec<BlockId>,
    /// For each handle that is made anew in each block, its instruction, and how many others it is made from.
    pub remade: FxHashMap<Value, (Inst, u8)>,
}

/// A store of no lanes is left out. One of some lanes is written whole: the others are undefined.
pub fn is_written(inst: &Inst) -> bool {
    inst.write_mask != Some(0)
}

/// A handle is remade from at most this many others, which bounds the recursion.
const MAX_HANDLE_DEPTH: u8 = 8;

impl Plan {
    pub fn new(function: &Function, schedule: &Schedule, target: &Target<'_>) -> Self {
        let (graph, globals) = (&function.graph, target.globals);
        let demands = vec![Demand::default(); graph.len()];
        let mut plan = Self {
            literals: literals(function),
            demands,
            blocks: Vec::new(),
            remade: remade_handles(function, globals),
        };
        let definitions = function.definitions();
        let home =
            |index: usize| function.leaf_index(index.into()).map_or(BlockId(0), |leaf| definitions[leaf].block());
        let (mut uses, mut blocks): (_, Vec<_>) = (vec![0; graph.len()], (0..graph.len()).map(home).collect());
        let mut values = Vec::new();
        let mut read = |plan: &mut Self, value: Value, signed: Option<bool>, line: LineId| {
            uses[usize::from(value)] += 1;
            plan.ask(value, signed, line);
        };
        for (id, block) in function.numbered_blocks() {
            for phi in live_phis(function, schedule, id) {
                let signed = Some(target.is_signed(function, phi.result));
                phi.incoming.iter().for_each(|edge| read(&mut plan, edge.1, signed, LineId::default()));
            }
            for &step in &schedule.steps[id.index()] {
                match step {
                    Step::Value(value) => {
                        blocks[usize::from(value)] = id;
                        values.push(value);
                    }
                    Step::Inst(index) if !is_written(&block.insts[index as usize]) => {}
                    Step::Inst(index) => {
                        let inst = &block.insts[index as usize];
                        for (&arg, signed) in inst.args.iter().zip(target.operand_signs(function, inst)) {
                            read(&mut plan, arg, signed, inst.line);
                        }
                    }
                }
            }
            let signed = function
                .result
                .map(|ty| globals.types.is_signed(ty))
                .filter(|_| block.terminator.successors().is_empty());
            block.terminator.args().iter().for_each(|&value| read(&mut plan, value, signed, block.line));
        }
        values.iter().flat_map(|&value| graph[value].args()).for_each(|&arg| uses[usize::from(arg)] += 1);
        let selector = Selector {
            graph,
            uses: &uses,
            blocks: &blocks,
            scalar_conditions: target.module.words()[1] >= SCALAR_CONDITIONS_SINCE,
            makes_divisions: !function.insts().any(|inst| inst.feeds_position),
        };
        values.into_iter().rev().for_each(|value| plan.pass_on(value, function, &selector));
        Self { blocks, ..plan }
    }

    /// Whether a value is an image or a sampler that each block which uses it makes for itself, as SPIR-V demands.
    pub fn is_remade(&self, value: Value) -> bool {
        self.remade.contains_key(&value)
    }

    fn ask(&mut self, value: Value, signed: Option<bool>, line: LineId) {
        let demand = &mut self.demands[usize::from(value)];
        demand.is_needed = true;
        demand.signed = demand.signed.or(signed);
        demand.line = if demand.line == LineId::default() { line } else { demand.line };
    }

    /// Chooses a value's instruction, once all its users have theirs.
    fn pass_on(&mut self, value: Value, function: &Function, selector: &Selector<'_>) {
        let (node, demand) = (&function.graph[value], &mut self.demands[usize::from(value)]);
        if !demand.is_needed {
            return;
        }
        demand.line = function.origin(value).map_or(demand.line, |origin| origin.line);
        let (signed, line) = (demand.signed, demand.line);
        if node.op.has(Properties::STRUCTURE) {
            return node.args().iter().for_each(|&arg| self.ask(arg, signed, line));
        }
        let form = selector.select(value);
        let signed = if form.is_unsigned() { Some(false) } else { signed };
        for (index, arg) in form.args.iter().enumerate() {
            arg.value().into_iter().for_each(|arg| self.ask(arg, signed.filter(|_| form.ties_sign(index)), line));
        }
        let demand = &mut self.demands[usize::from(value)];
        (demand.signed, demand.form) = (signed, Some(form));
    }
}

fn remade_handles(function: &Function, globals: &Globals) -> FxHashMap<Value, (Inst, u8)> {
    let mut remade: FxHashMap<Value, (Inst, u8)> = FxHashMap::default();
    for inst in function.insts().filter(|inst| inst.removable && inst.reads.is_none()) {
        let is_handle = |&result: &Value| {
            let leaf = function.leaf(result).filter(|leaf| !(leaf.decorated && globals.has_unknown_code));
            leaf.and_then(|leaf| leaf.data).is_some_and(|ty| globals.types[ty] == DataType::Handle)
        };
        if let Some(result) = inst.result.filter(is_handle) {
            let depth = inst.args.iter().filter_map(|arg| Some(remade.get(arg)?.1 + 1)).max().unwrap_or(0);
            remade.extend((depth <= MAX_HANDLE_DEPTH).then(|| (result, (inst.clone(), depth))));
        }
    }
    remade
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
