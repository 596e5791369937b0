//! Copying a function into what NIR can say.
//!
//! before: `loop { switch s { case 1: continue; default: x = normalize(v) } use(x) }`
//! after:  `loop { if s == 1 { continue } else { x = v * frsq(fdot3(v, v)) } use(x) }`
//!
//! NIR's `break` leaves one loop. Any other scope that a jump leaves becomes a loop that runs once; a jump out
//! of several sets a flag, which is tested after each.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::nest::{Action, Scope, Test, nest};
use crate::front::nir::flow::{Flow, Jump, Place};
use crate::front::nir::{flags, spelling};
use crate::ir::{
    BlockId, Builder, Cfg, Exit, Function, Graph, Inst, Leaf, Mode, Node, Op, Origin, Phi, Scalar, Schedule, Step,
    Terminator, Type, Value, expand,
};

/// The same function with NIR's control flow and operations, and how its blocks sit in the text. `halts` is
/// whether ending the invocation is NIR's `halt` alone.
pub fn legalize(source: &Function, halts: bool) -> (Function, Vec<Place>) {
    let cfg = Cfg::of(source);
    let nesting = nest(source, &cfg);
    let mut result = Function::default();
    (result.name, result.stage) = (source.name.clone(), source.stage);
    (result.graph, result.leaves) = (source.graph.clone(), source.leaves.clone());
    let mut copy = Copier {
        source,
        schedule: Schedule::new(source, &cfg),
        cfg: &cfg,
        halts,
        result,
        flow: Flow::new(),
        renamed: (0..source.graph.len()).map(Value::from).collect(),
        copied_to: vec![BlockId(0); source.blocks.len()],
        passages: FxHashMap::default(),
        loops: Vec::new(),
        placed: 0,
    };
    for action in &nesting.actions {
        copy.act(action, &nesting.scopes);
    }
    copy.result.blocks = copy.flow.blocks;
    (copy.result, copy.flow.places)
}

/// Where control is going when it leaves a new block: a block of the source, with a value for each of its phis.
struct Passage {
    target: BlockId,
    values: Vec<Value>,
}

struct Copier<'a> {
    source: &'a Function,
    cfg: &'a Cfg,
    schedule: Schedule,
    halts: bool,
    result: Function,
    flow: Flow,
    renamed: Vec<Value>,
    /// For each block of the source, the new one that has its code.
    copied_to: Vec<BlockId>,
    passages: FxHashMap<BlockId, Passage>,
    /// The open loops: each one's header, and the block of the source that `continue` leads to.
    loops: Vec<(BlockId, Option<BlockId>)>,
    placed: u32,
}

impl Copier<'_> {
    fn act(&mut self, action: &Action, scopes: &[Scope]) {
        match *action {
            Action::Code(block) => self.code(block),
            Action::If(ref test) => {
                let condition = self.condition(test);
                self.flow.open_if(condition);
            }
            Action::Else => self.flow.open_else(),
            Action::EndIf => {
                self.flow.close();
                self.arrive(None, self.flow.current());
            }
            Action::Open(scope) => self.open(&scopes[scope]),
            Action::Latch(scope) if scopes[scope].is_jumped => {
                self.flow.open_latch();
                self.arrive(None, self.flow.current());
            }
            Action::Latch(_) => {}
            Action::Close(scope) => self.close(&scopes[scope]),
            Action::Edge { from, to, falls } => {
                let passage = self.passage(from, to);
                if falls { self.fall(passage) } else { self.leave(passage) }
            }
            Action::Unstructured => {
                self.push(spelling::invented("unstructured_jump", Vec::new()));
                self.flow.jump(Jump::Halt);
            }
        }
    }

    fn code(&mut self, block: BlockId) {
        let (source, here) = (self.source, self.flow.current());
        if let Some(passage) = self.passages.remove(&here) {
            self.bind(block, &passage.values);
        }
        self.copied_to[block.index()] = here;
        for index in 0..self.schedule.steps[block.index()].len() {
            match self.schedule.steps[block.index()][index] {
                Step::Value(value) => {
                    let node = source.graph[value].map(|arg| self.renamed[usize::from(arg)]);
                    let imm = match node.op {
                        Op::Swizzle | Op::Column => node.imm,
                        _ => node.guard().map_or(0, |_| Node::guarded_by(here)),
                    };
                    self.renamed[usize::from(value)] =
                        self.place(Node::new(node.op, node.ty, node.args(), node.mode, imm));
                }
                Step::Inst(inst) => {
                    let inst = &source[block].insts[inst as usize];
                    self.push(Inst { args: self.rename(&inst.args), ..inst.clone() });
                }
            }
        }
        if let Terminator::Exit(exit, args) = &source[block].terminator {
            if !args.is_empty() {
                self.push(spelling::invented("return_value", self.rename(args)));
            }
            if *exit == Exit::Kill && !self.halts {
                self.push(spelling::invented("terminate", Vec::new()));
            }
            if *exit != Exit::Return {
                self.flow.jump(Jump::Halt);
            } else if !self.flow.open_parts().is_empty() {
                self.flow.jump(Jump::Return);
            }
        }
    }

    fn rename(&self, values: &[Value]) -> Vec<Value> {
        values.iter().map(|&value| self.renamed[usize::from(value)]).collect()
    }

    fn bind(&mut self, block: BlockId, values: &[Value]) {
        for (phi, &value) in self.source[block].phis.iter().zip(values) {
            self.renamed[usize::from(phi.result)] = value;
        }
    }

    fn push(&mut self, inst: Inst) {
        let here = self.flow.current();
        self.flow.blocks[here.index()].insts.push(inst);
    }

    /// Adds a node at the end of the current block.
    fn place(&mut self, mut node: Node) -> Value {
        node.mode = flags::printable(node.mode);
        let value = NirOperations(&mut self.result.graph).add(node);
        let block = self.flow.current();
        self.placed += 1;
        let slot = self.flow.blocks[block.index()].insts.len() as u32;
        self.result.set_origin(value, Origin { block, slot, tag: self.placed, ..Origin::default() });
        value
    }

    fn condition(&mut self, test: &Test) -> Value {
        match *test {
            Test::Boolean(value) => self.renamed[usize::from(value)],
            Test::Among(selector, ref patterns) => {
                let (selector, graph) = (self.renamed[usize::from(selector)], &mut self.result.graph);
                let mut any = None;
                for &bits in patterns {
                    let case = graph.constant(Scalar::new(graph.ty(selector), bits));
                    let equal = graph.op(Op::Ieq, &[selector, case], Mode::FREE);
                    any = Some(any.map_or(equal, |any| graph.op(Op::Ior, &[any, equal], Mode::FREE)));
                }
                any.expect("a case has a pattern")
            }
        }
    }

    fn passage(&mut self, from: BlockId, target: BlockId) -> Passage {
        let values = self.source[target].phis.iter().map(|phi| match phi.incoming.iter().find(|edge| edge.0 == from) {
            Some(edge) => self.renamed[usize::from(edge.1)],
            None => self.result.graph.undef(self.source.graph.ty(phi.result)),
        });
        Passage { target, values: values.collect() }
    }

    fn fall(&mut self, passage: Passage) {
        self.passages.insert(self.flow.current(), passage);
    }

    fn leave(&mut self, passage: Passage) {
        let continues = self.loops.last().is_some_and(|open| open.1 == Some(passage.target));
        self.fall(passage);
        self.flow.jump(if continues { Jump::Continue } else { Jump::Break });
    }

    fn open(&mut self, scope: &Scope) {
        if scope.header.is_none() && !scope.is_jumped {
            return;
        }
        // What falls into a loop that runs once is bound before it.
        if scope.header.is_none()
            && let Some(passage) = self.passages.remove(&self.flow.current())
        {
            self.bind(passage.target, &passage.values);
        }
        self.flow.open_loop();
        let header = self.flow.phi_block();
        self.loops.push((header, scope.latch.or(scope.header)));
        for phi in scope.header.iter().flat_map(|&block| &self.source[block].phis) {
            self.flow.blocks[header.index()].phis.push(Phi { result: phi.result, incoming: Vec::new() });
        }
    }

    fn close(&mut self, scope: &Scope) {
        if scope.header.is_none() && !scope.is_jumped {
            return;
        }
        if scope.header.is_none() && self.flow.place().reachable {
            self.flow.jump(Jump::Break);
        }
        self.flow.close();
        let (header, _) = self.loops.pop().expect("a loop is open");
        let ways = self.ways_into(header);
        for index in 0..self.flow.blocks[header.index()].phis.len() {
            let ty = self.result.graph.ty(self.flow.blocks[header.index()].phis[index].result);
            let incoming = self.incoming(&ways, ty, |passage| passage.values.get(index).copied());
            self.flow.blocks[header.index()].phis[index].incoming = incoming;
        }
        self.arrive(scope.follower, header);
    }

    /// Takes the passage of each predecessor. One that cannot be reached has none.
    fn ways_into(&mut self, block: BlockId) -> Vec<(BlockId, Option<Passage>)> {
        let places = &self.flow.places;
        let way = |&from: &BlockId| (from, self.passages.remove(&from).filter(|_| places[from.index()].reachable));
        places[block.index()].predecessors.iter().map(way).collect()
    }

    fn incoming(
        &mut self,
        ways: &[(BlockId, Option<Passage>)],
        ty: Type,
        pick: impl Fn(&Passage) -> Option<Value>,
    ) -> Vec<(BlockId, Value)> {
        let graph = &mut self.result.graph;
        ways.iter()
            .map(|(from, way)| (*from, way.as_ref().and_then(&pick).unwrap_or_else(|| graph.undef(ty))))
            .collect()
    }

    /// The value that `pick` gives on the way taken into the current block. `like` is the value that it stands for.
    fn select(
        &mut self,
        ways: &[(BlockId, Option<Passage>)],
        like: Value,
        pick: impl Fn(&Passage) -> Option<Value>,
    ) -> Value {
        let mut picked = ways.iter().filter_map(|way| way.1.as_ref()).map(&pick);
        if let Some(Some(first)) = picked.next()
            && picked.all(|other| other == Some(first))
        {
            return first;
        }
        let ty = self.result.graph.ty(like);
        let leaf = self.result.leaf_index(like).map_or_else(Leaf::default, |leaf| self.result.leaves[leaf].clone());
        let (result, incoming) = (self.result.add_leaf(ty, leaf), self.incoming(ways, ty, pick));
        let here = self.flow.current();
        self.flow.blocks[here.index()].phis.push(Phi { result, incoming });
        result
    }

    /// Joins the ways into the current block, which ends a construct that began at `start`. Control falls on to
    /// `next`, or to the only target; it leaves again for any other.
    fn arrive(&mut self, next: Option<BlockId>, start: BlockId) {
        let ways = self.ways_into(self.flow.current());
        let targets: IndexSet<BlockId> = ways.iter().filter_map(|way| Some(way.1.as_ref()?.target)).collect();
        let mut passages: IndexMap<BlockId, Passage> = IndexMap::new();
        for &target in &targets {
            let values = self.source[target].phis.iter().enumerate().map(|(index, phi)| {
                self.select(&ways, phi.result, |way| (way.target == target).then(|| way.values[index]))
            });
            passages.insert(target, Passage { target, values: values.collect() });
        }
        if targets.len() > 1 {
            self.carry_out(&ways, &targets, start);
        }
        let staying = next.and_then(|next| passages.shift_remove(&next));
        let Some(last) = staying.or_else(|| Some(passages.pop()?.1)) else { return };
        let [no, yes] = [0, 1].map(|bit| self.result.graph.constant(Scalar::new(Type::BOOL, bit)));
        let flag = |&target: &BlockId| self.select(&ways, no, |way| Some(if way.target == target { yes } else { no }));
        let flags: Vec<Value> = passages.keys().map(flag).collect();
        let falls = start == self.flow.current() || next == Some(last.target);
        for (passage, flag) in passages.into_values().zip(flags) {
            self.flow.open_if(flag);
            self.leave(passage);
            self.flow.close();
        }
        if falls { self.fall(last) } else { self.leave(last) }
    }

    /// Gives a phi to each value from inside the construct that only some of the ways out have.
    fn carry_out(&mut self, ways: &[(BlockId, Option<Passage>)], targets: &IndexSet<BlockId>, start: BlockId) {
        let (source, cfg) = (self.source, self.cfg);
        let dominators = |&target: &BlockId| {
            std::iter::successors(cfg.dominator(target), |&block| cfg.dominator(block))
                .take_while(|block| self.copied_to[block.index()] >= start)
        };
        let inside: IndexSet<BlockId> = targets.iter().flat_map(dominators).collect();
        for block in inside {
            let computed = self.schedule.steps[block.index()].iter().filter_map(|&step| match step {
                Step::Value(value) => Some(value),
                Step::Inst(inst) => source[block].insts[inst as usize].result,
            });
            for value in source[block].phis.iter().map(|phi| phi.result).chain(computed).collect::<Vec<_>>() {
                let known = self.renamed[usize::from(value)];
                let has_it = |way: &Passage| cfg.dominates(block, way.target).then_some(known);
                self.renamed[usize::from(value)] = self.select(ways, value, has_it);
            }
        }
    }
}

/// A builder that spells out matrices, and the compound operations that NIR lacks.
struct NirOperations<'a>(&'a mut Graph);

impl Builder for NirOperations<'_> {
    fn node(&self, value: Value) -> Node {
        self.0.node(value)
    }

    fn intern(&mut self, node: Node) -> Value {
        let is_native = matches!(node.op, Op::Fdot | Op::Flrp | Op::Fmod);
        (if is_native { None } else { expand(self, node) }).unwrap_or_else(|| self.0.intern(node))
    }
}
