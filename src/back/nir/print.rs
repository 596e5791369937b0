//! Writing a function as NIR text.

use std::fmt::Write;

use super::definitions::{Definitions, Usage, width};
use super::legalize::legalize;
use crate::front::nir::flow::{Opening, Place};
use crate::front::nir::spelling::{self, Spelling, split_write_mask};
use crate::front::nir::{CONVERGENT, Dialect, FunctionText, flags};
use crate::ir::{
    BlockId, Cfg, Definition, Function, Inst, Kind, Leaf, Op, Operand, Schedule, Shape, Step, Swizzle, Terminator,
    Type, Value, lane_letters,
};

/// Deeper code is indented no further, so that the text grows linearly.
const MAX_INDENT: usize = 32;

/// A block's text.
#[derive(Clone, Default)]
struct BlockText {
    /// For each phi, the start of its line, and its sources.
    phis: Vec<(String, Vec<String>)>,
    lines: Vec<String>,
    condition: String,
}

struct Printer<'a> {
    function: &'a Function,
    source: Option<&'a FunctionText>,
    dialect: Dialect,
    definitions: Definitions<'a>,
}

/// Appends what stands between a function's braces. `source` is what it was read from, if that was NIR.
pub fn print_body(out: &mut String, function: &Function, source: Option<&FunctionText>) {
    let dialect = source.map_or(Dialect { divergence: true, ..Dialect::default() }, |source| source.dialect);
    let (function, places) = legalize(function, source.is_some());
    let definitions = Definitions::new(&function.graph, dialect);
    let mut printer = Printer { function: &function, source, dialect, definitions };
    let mut blocks = printer.blocks(&places);
    blocks[0].lines.splice(0..0, printer.definitions.prelude);
    lay_out(out, &function, &places, &blocks, dialect);
}

impl Printer<'_> {
    fn blocks(&mut self, places: &[Place]) -> Vec<BlockText> {
        let function = self.function;
        let schedule = Schedule::new(function, &Cfg::of(function));
        let live_phis = |block: BlockId| function[block].phis.iter().filter(|phi| schedule.is_live(phi.result));
        let mut blocks = vec![BlockText::default(); places.len()];
        // For each block, what it hands to the phis of its successor.
        let mut handed: Vec<Vec<(BlockId, usize, Value)>> = vec![Vec::new(); places.len()];
        for (id, _) in function.numbered_blocks() {
            for (index, phi) in live_phis(id).enumerate() {
                blocks[id.index()].phis.push(Default::default());
                phi.incoming.iter().for_each(|&(from, value)| handed[from.index()].push((id, index, value)));
            }
        }
        self.parameters(&schedule);
        for (id, block) in function.numbered_blocks() {
            for (index, phi) in live_phis(id).enumerate() {
                blocks[id.index()].phis[index].0 = self.define_leaf(phi.result);
            }
            for &step in &schedule.steps[id.index()] {
                match step {
                    Step::Value(value) => self.operation(value),
                    Step::Inst(index) => self.instruction(&block.insts[index as usize]),
                }
            }
            for &(to, index, value) in &handed[id.index()] {
                let operand = self.definitions.operand(value, Usage::Whole);
                blocks[to.index()].phis[index].1.push(format!("b{}: {operand}", places[id.index()].label));
            }
            if let Terminator::Branch { condition, .. } = block.terminator {
                blocks[id.index()].condition = self.definitions.operand(condition, Usage::Whole);
            }
            blocks[id.index()].lines = self.definitions.take_lines();
        }
        blocks
    }

    fn leaf(&self, value: Value) -> Option<&Leaf> {
        Some(&self.function.leaves[self.function.leaf_index(value)?])
    }

    fn define_leaf(&mut self, value: Value) -> String {
        let is_convergent = |leaf: &Leaf| leaf.uniform || (self.source.is_some() && leaf.tag == CONVERGENT);
        self.definitions.define(value, self.leaf(value).is_some_and(is_convergent))
    }

    /// Defines what comes from outside the function.
    fn parameters(&mut self, schedule: &Schedule) {
        let (function, definitions) = (self.function, self.function.definitions());
        let is_outside = |&value: &Value| {
            schedule.is_live(value)
                && function.leaf_index(value).is_some_and(|leaf| definitions[leaf] == Definition::Outside)
        };
        for (index, value) in (0..function.graph.len()).map(Value::from).filter(is_outside).enumerate() {
            let mut line = format!("{}@load_param (param_idx={index})", self.define_leaf(value));
            if let Some(name) = self.leaf(value).and_then(|leaf| leaf.name.as_deref()) {
                _ = write!(line, "  // {}", spelling::word(name));
            }
            self.definitions.lines.push(line);
        }
    }

    fn operation(&mut self, value: Value) {
        if self.definitions.follow(value) {
            return;
        }
        let graph = &self.function.graph;
        let (node, signature) = (&graph[value], graph[value].op.signature());
        let is_reduction = signature.shape == Shape::Reduce;
        let lanes = if is_reduction { graph[node.args()[0]].ty.size() } else { node.ty.size() };
        let operands = node.args().iter().zip(signature.operands).map(|(&arg, &operand)| {
            let kind: Option<Kind> = (operand != Operand::Any).then_some(graph[arg].ty.kind);
            self.definitions.operand(arg, Usage::Swizzled(lanes, kind))
        });
        let operands = operands.collect::<Vec<_>>().join(", ");
        let name = match node.op {
            op if is_reduction => format!("{op}{lanes}"),
            Op::Bcsel if self.dialect.wide_booleans => "b32csel".to_owned(),
            op if self.dialect.wide_booleans && signature.result == Operand::Sized(Type::BOOL) => format!("{op}32"),
            op => op.to_string(),
        };
        let (mark, comment) = match self.dialect.exact_marks && node.mode.granted.is_empty() {
            true => ("!", String::new()),
            false => ("", flags::write(node.mode)),
        };
        let convergent = node.args().iter().all(|&arg| self.definitions.is_convergent(arg));
        let start = self.definitions.define(value, convergent);
        self.definitions.lines.push(format!("{start}{name}{mark} {operands}{comment}"));
    }

    fn instruction(&mut self, inst: &Inst) {
        if inst.write_mask == Some(0) {
            return;
        }
        let graph = &self.function.graph;
        let result_name = inst.result.and_then(|result| self.leaf(result)?.name.as_deref());
        let spelling = spelling::of(inst, self.source.map(|source| &source.spellings[..]), result_name);
        let Spelling::Pieces { pieces, swizzles, stored } = &*spelling else {
            return inst.result.into_iter().for_each(|result| self.definitions.concatenate(result, &inst.args));
        };
        let (mut text, mut args) = (pieces[0].clone(), inst.args.clone());
        if *stored > 0 {
            args.swap(0, *stored);
        }
        for (arg, piece) in args.into_iter().zip(&pieces[1..]) {
            let usage = if *swizzles { Usage::Swizzled(graph[arg].ty.size(), None) } else { Usage::Whole };
            text += &(self.definitions.operand(arg, usage) + piece);
        }
        if let (Some(mask), Some((before, _, after))) = (inst.write_mask, split_write_mask(&text)) {
            let width = inst.args.first().map_or(1, |&stored| width(graph[stored].ty)) as u8;
            // A snippet's mask may name more lanes than its value has.
            let named = if width > Type::MAX_LANES { 16 } else { Type::MAX_LANES };
            let written: Swizzle = (0..named).filter(|lane| mask >> lane & 1 == 1).collect();
            text = format!("{before}{}{after}", lane_letters(&written, width));
        }
        let start = inst.result.map(|result| self.define_leaf(result)).unwrap_or_else(|| padding(self.dialect));
        self.definitions.lines.push(start + &text);
    }
}

/// What lines an instruction without a result up with the others.
fn padding(dialect: Dialect) -> String {
    " ".repeat(if dialect.divergence { 18 } else { 14 })
}

fn lay_out(out: &mut String, function: &Function, places: &[Place], blocks: &[BlockText], dialect: Dialect) {
    let mut line = |depth: usize, text: &str| {
        out.extend(std::iter::repeat_n("    ", depth.min(MAX_INDENT)).chain([text, "\n"]));
    };
    let end = places[places.len() - 1].label + 1;
    let labels = |blocks: &[BlockId]| blocks.iter().map(|id| format!(" b{}", places[id.index()].label)).collect();
    let mut depth = 1;
    for ((id, block), (place, text)) in function.numbered_blocks().zip(places.iter().zip(blocks)) {
        match place.opening {
            Opening::Start | Opening::Body => {}
            Opening::Then => line(depth, &format!("if {} {{", blocks[id.index() - 1].condition)),
            Opening::Loop => line(depth, "loop {"),
            Opening::Else => line(depth - 1, "} else {"),
            Opening::Latch => line(depth - 1, "} continue {"),
            Opening::After => line(depth - 1, "}"),
        }
        depth += usize::from(matches!(place.opening, Opening::Then | Opening::Loop));
        depth -= usize::from(place.opening == Opening::After);
        let successors: String = match &block.terminator {
            Terminator::Exit(..) => format!(" b{end}"),
            terminator => labels(&terminator.successors()),
        };
        let is_empty = text.phis.is_empty() && text.lines.is_empty() && place.jump.is_none();
        let is_one_line = is_empty && !matches!(place.opening, Opening::Loop | Opening::Body);
        if place.opening != Opening::Body {
            let predecessors: String = labels(&place.predecessors);
            let rest = if is_one_line { format!(", succs:{successors}") } else { String::new() };
            line(depth, &format!("block b{}:  // preds:{predecessors}{rest}", place.label));
        }
        for (start, sources) in &text.phis {
            line(depth, &format!("{start}phi {}", sources.join(", ")));
        }
        text.lines.iter().for_each(|text| line(depth, text));
        if let Some(jump) = place.jump {
            line(depth, &(padding(dialect) + jump.name()));
        }
        if !is_one_line && place.opening != Opening::Loop {
            line(depth, &format!("{}// succs:{successors}", padding(dialect)));
        }
    }
    line(1, &format!("block b{end}:"));
}
