//! Instruction selection. Swizzles, `vec`s, casts and modifiers make no code of their own: a value is a list
//! of places, and moves appear only where a reader cannot take those as they are.

use smallvec::SmallVec;

use super::code::{Alu, Block, Fixed, Input, Line, Listing, Modifiers, Operand, Source, Storage};
use super::operands::{Emitter, Lane, Lanes, lanes_of, moves};
use crate::ir::{
    BlockId, Cfg, Definition, Function, Inst, Node, Op, Scalar, Schedule, Step, Terminator, Value, evaluate_lane,
};
use crate::target::Model;

/// Selects instructions for a lowered function.
pub(super) fn select(function: &Function, model: &Model) -> Listing {
    let cfg = Cfg::of(function);
    let schedule = Schedule::new(function, &cfg);
    let (out, places) = (Emitter::new(model, &cfg, function.blocks.len()), vec![Lanes::new(); function.graph.len()]);
    let mut selector = Selector { function, schedule: &schedule, out, places };
    selector.place_leaves();
    cfg.order.iter().for_each(|&block| selector.block(block));
    selector.out.listing
}

struct Selector<'a> {
    function: &'a Function,
    schedule: &'a Schedule,
    out: Emitter<'a>,
    /// For each value so far, where its lanes are, column by column.
    places: Vec<Lanes>,
}

impl Selector<'_> {
    fn lanes(&self, value: Value) -> &Lanes {
        &self.places[usize::from(value)]
    }

    /// Gives a place to every live leaf but the results of instructions.
    fn place_leaves(&mut self) {
        let definitions = self.function.definitions();
        for value in (0..self.places.len()).map(Value::from).filter(|&value| self.schedule.is_live(value)) {
            let (node, leaf) = (&self.function.graph[value], self.function.leaf_index(value));
            match (node.op, leaf.map(|leaf| (leaf, definitions[leaf]))) {
                (Op::Const, _) => self.places[usize::from(value)].push(Lane::Constant(node.imm)),
                (Op::Undef, _) => self.places[usize::from(value)].resize(node.ty.size(), Lane::Undef),
                (_, Some((leaf, Definition::Outside))) => {
                    let (name, storage) = (self.function.leaves[leaf].name.clone(), self.store(value));
                    self.out.listing.inputs.push(Input { leaf, name, storage });
                }
                (_, Some((_, Definition::Phi(..)))) => {
                    let storage = self.store(value);
                    self.out.listing.phis.extend(storage.columns);
                }
                _ => {}
            }
        }
    }

    /// New registers for a leaf.
    fn store(&mut self, leaf: Value) -> Storage {
        let ty = self.function.graph[leaf].ty;
        let columns: SmallVec<_> = (0..ty.columns).map(|_| self.out.listing.add_register(ty.lanes.into())).collect();
        self.places[usize::from(leaf)] = columns.iter().flat_map(|&column| lanes_of(column, ty.lanes.into())).collect();
        if self.function.leaf_index(leaf).is_some_and(|index| self.function.leaves[index].uniform) {
            self.out.uniforms.extend(&columns);
        }
        Storage { ty, columns }
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function[id];
        self.out.block = id;
        for &step in &self.schedule.steps[id.index()] {
            match step {
                Step::Value(value) => self.places[usize::from(value)] = self.value(&self.function.graph[value]),
                Step::Inst(index) => self.fixed(&block.insts[index as usize], index),
            }
        }
        let operands = block.terminator.args().iter().map(|&arg| self.operand(arg, None)).collect();
        let mut targets = block.terminator.successors();
        targets.sort_unstable();
        targets.dedup();
        let mut edges: Vec<_> = targets.into_iter().map(|target| (target, self.phi_moves(id, target))).collect();
        edges.retain(|edge| !edge.1.is_empty());
        let mut lines = std::mem::take(&mut self.out.lines);
        if matches!(block.terminator, Terminator::Jump(_)) {
            lines.extend(edges.drain(..).flat_map(|edge| edge.1));
        }
        self.out.listing.blocks[id.index()] = Block { lines, terminator: block.terminator.clone(), operands, edges };
    }

    fn phi_moves(&mut self, from: BlockId, to: BlockId) -> Vec<Line> {
        let mut copies = Vec::new();
        for phi in self.function[to].phis.iter().filter(|phi| self.schedule.is_live(phi.result)) {
            let Some(&(_, value)) = phi.incoming.iter().find(|edge| edge.0 == from) else { continue };
            let ty = self.function.graph[value].ty;
            let columns = self.lanes(phi.result).chunks(ty.lanes.into()).zip(self.lanes(value).chunks(ty.lanes.into()));
            for (dest, lanes) in columns {
                if let Lane::Register(dest, ..) = dest[0] {
                    copies.extend(moves(self.out.model, dest, ty.scalar(), lanes));
                }
            }
        }
        self.out.in_sequence(copies)
    }

    fn fixed(&mut self, inst: &Inst, index: u32) {
        let (name, write_mask) = (inst.name.clone(), inst.write_mask);
        let masks = std::iter::once(write_mask).chain(std::iter::repeat(None));
        let operands = inst.args.iter().zip(masks).map(|(&arg, mask)| self.operand(arg, mask)).collect();
        let result = inst.result.map(|leaf| self.store(leaf));
        self.out.lines.push(Line::Fixed(Fixed { name, index, write_mask, result, operands }));
    }

    fn operand(&mut self, value: Value, write_mask: Option<u16>) -> Operand {
        let ty = self.function.graph[value].ty;
        let is_written = |index: usize| write_mask.is_none_or(|mask| mask >> index & 1 == 1);
        let lanes = self.lanes(value).iter().enumerate();
        let lanes: Lanes = lanes.map(|(index, &lane)| if is_written(index) { lane } else { Lane::Undef }).collect();
        lanes.chunks(ty.lanes.into()).map(|column| self.out.source(None, ty.scalar(), column)).collect()
    }

    fn value(&mut self, node: &Node) -> Lanes {
        let first = self.lanes(node.args()[0]);
        match node.op {
            Op::Vec | Op::Mat => node.args().iter().flat_map(|&arg| self.lanes(arg)).copied().collect(),
            Op::Column => first[node.imm as usize * usize::from(node.ty.lanes)..][..node.ty.lanes.into()].into(),
            Op::Swizzle => node.swizzle().iter().flatten().map(|&lane| first[usize::from(lane)]).collect(),
            Op::Bitcast => self.unmodified(node.args()[0], |_| true),
            op if self.out.model.is_modifier(op) => self.modified(node),
            _ => self.compute(node),
        }
    }

    /// A value's lanes, moved to a register if one of them has modifiers that `clash`.
    fn unmodified(&mut self, value: Value, clash: impl Fn(Modifiers) -> bool) -> Lanes {
        let lanes = self.lanes(value).clone();
        let clashes =
            |lane: &Lane| matches!(*lane, Lane::Register(.., marks) if marks != Modifiers::default() && clash(marks));
        if !lanes.iter().any(clashes) {
            return lanes;
        }
        let source = self.out.gather(self.function.graph[value].ty.scalar(), &lanes);
        source.register().map_or(lanes, |(register, picks)| lanes_of(register, picks.len()))
    }

    fn modified(&mut self, node: &Node) -> Lanes {
        let lanes = self.unmodified(node.args()[0], |marks| marks.invert != (node.op == Op::Inot));
        let modify = |marks: Modifiers| match node.op {
            Op::Fabs => Modifiers { abs: true, ..Modifiers::default() },
            Op::Inot => Modifiers { invert: !marks.invert, ..marks },
            _ => Modifiers { negate: !marks.negate, ..marks },
        };
        let lanes = lanes.into_iter().map(|lane| match lane {
            Lane::Register(register, pick, marks) => Lane::Register(register, pick, modify(marks)),
            Lane::Constant(bits) => evaluate_lane(node.op, node.ty, &[Scalar::new(node.ty, bits)])
                .map_or(Lane::Undef, |folded| Lane::Constant(folded.bits)),
            Lane::Undef => Lane::Undef,
        });
        lanes.collect()
    }

    /// Real instructions, as many as the machine's width asks for.
    fn compute(&mut self, node: &Node) -> Lanes {
        let (op, args) = self.as_subtraction(node).unwrap_or((node.op, node.args().into()));
        let (ty, count, mut result) = (node.ty.scalar(), usize::from(node.ty.lanes), Lanes::new());
        let width = usize::from(self.out.model.width(Some(node.op), ty));
        for start in (0..count).step_by(width) {
            let span = start..count.min(start + width);
            let (mut sources, mut literal) = (SmallVec::new(), None);
            for &arg in &args {
                let (arg, extract) = self.without_extract(op, arg);
                let (all, ty) = (self.lanes(arg), self.function.graph[arg].ty.scalar());
                let picked = span.clone().map(|lane| all[lane % all.len()]);
                let lanes: Lanes = if op == Op::Fdot { all.clone() } else { picked.collect() };
                let mut source = self.out.source(Some(op), ty, &lanes);
                // An instruction has room for one literal.
                let is_second_literal =
                    self.out.is_literal(&source) && *literal.get_or_insert_with(|| lanes.clone()) != lanes;
                if is_second_literal || (extract.is_some() && source.modifiers != Modifiers::default()) {
                    source = self.out.gather(ty, &lanes);
                }
                sources.push(Source { extract, ..source });
            }
            let (dest, mask) = (self.out.listing.add_register(span.len()), (0..span.len() as u8).collect());
            self.out.lines.push(Line::Alu(Alu { op: Some(op), ty, saturate: false, dest, mask, sources }));
            result.extend(lanes_of(dest, span.len()));
        }
        result
    }

    /// `a + -b` as a subtraction, on a target that cannot negate a source.
    fn as_subtraction(&self, node: &Node) -> Option<(Op, SmallVec<[Value; 4]>)> {
        let (model, graph) = (self.out.model, &self.function.graph);
        let (subtract, negate) = match node.op {
            Op::Fadd => (Op::Fsub, Op::Fneg),
            Op::Iadd => (Op::Isub, Op::Ineg),
            _ => return None,
        };
        if model.is_modifier(negate) || !model.has(subtract) {
            return None;
        }
        let side = [1, 0].into_iter().find(|&side| graph[node.args()[side]].op == negate)?;
        Some((subtract, [node.args()[1 - side], graph[node.args()[side]].args()[0]][..].into()))
    }

    /// The word under an extract that `reader` can do on its source, and that extract; or else `value`.
    fn without_extract(&self, reader: Op, value: Value) -> (Value, Option<(Op, Scalar)>) {
        let (graph, node) = (&self.function.graph, &self.function.graph[value]);
        if self.out.model.takes_extract(reader)
            && node.op.extracted_bits().is_some()
            && let Some(index) = graph[node.args()[1]].constant()
        {
            return (node.args()[0], Some((node.op, index)));
        }
        (value, None)
    }
}
