//! What each e-class knows about its value.

use std::rc::Rc;

use egg::{DidMerge, Id};
use smallvec::SmallVec;

use super::{CONSTANT_FOLDING, EGraph, translation};
use crate::analysis::facts::Facts;
use crate::ir::{BlockId, Cfg, Definition, Function, InstKind, Mode, Node, Op, OpSet, Point, Properties, Stage, Type};

/// A point of the function. Of two points where one dominates the other, that one is the smaller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProgramPoint {
    block_rank: u32,
    slot: u32,
    /// How many loops are around it.
    pub loop_depth: u32,
}

/// What an e-graph needs to know of the function around its expressions.
#[derive(Clone, Debug)]
pub struct Surroundings {
    leaves: Vec<LeafFacts>,
    block_starts: Vec<ProgramPoint>,
    /// Whether a matrix may hold a translation that is large beside a vertex.
    pub(super) has_large_translations: bool,
    /// Whether the stage may place vertices.
    pub(super) is_geometric: bool,
    /// Whether the expressions are a position's, and so are decided blind to the other outputs.
    pub(super) is_position: bool,
    /// Whether the range of a float may decide a comparison.
    compares_ranges: bool,
}

#[derive(Clone, Copy, Debug)]
struct LeafFacts {
    moment: ProgramPoint,
    uniform: bool,
    specialized: bool,
    offset: Option<u32>,
    row_major: bool,
    at_most: [Option<u32>; 4],
    /// A vertex attribute, or a variable of a bare expression.
    is_attribute: bool,
}

impl Surroundings {
    /// Those of a function.
    pub fn of(function: &Function, cfg: &Cfg) -> Rc<Self> {
        let start = |block| ProgramPoint {
            block_rank: cfg.rank(block).unwrap_or(0),
            slot: 0,
            loop_depth: cfg.loop_depth(block),
        };
        let block_starts: Vec<ProgramPoint> = function.numbered_blocks().map(|(block, _)| start(block)).collect();
        let leaves = function.leaves.iter().zip(function.definitions()).map(|(leaf, definition)| {
            let Point { block, slot } = definition.point();
            let moment = ProgramPoint { slot, ..block_starts[block.index()] };
            LeafFacts {
                moment,
                uniform: leaf.uniform || leaf.specialized,
                specialized: leaf.specialized,
                offset: leaf.offset,
                row_major: leaf.row_major,
                at_most: leaf.at_most,
                is_attribute: match definition {
                    Definition::Inst(block, at) => function[block].insts[at as usize].kind == InstKind::LoadInput,
                    Definition::Outside => leaf.reads.is_none(),
                    Definition::Phi(..) => false,
                },
            }
        });
        Rc::new(Self {
            leaves: leaves.collect(),
            block_starts,
            has_large_translations: false,
            is_geometric: !matches!(function.stage, Stage::Fragment | Stage::Compute),
            is_position: false,
            compares_ranges: true,
        })
    }

    /// The same, in a world where a large translation must not meet a vertex earlier than it does in the source.
    pub fn with_large_translations(self: Rc<Self>, has_large_translations: bool) -> Rc<Self> {
        Rc::new(Self { has_large_translations, ..Rc::unwrap_or_clone(self) })
    }

    /// The same as a driver sees them, which knows little more of a float than its sign.
    pub fn without_float_ranges(self: Rc<Self>) -> Rc<Self> {
        Rc::new(Self { compares_ranges: false, ..Rc::unwrap_or_clone(self) })
    }

    /// The same for a position, which is optimized as if the function had no loops.
    pub fn without_loops(&self) -> Rc<Self> {
        let flat = |moment: ProgramPoint| ProgramPoint { loop_depth: 0, ..moment };
        let leaves = self.leaves.iter().map(|&leaf| LeafFacts { moment: flat(leaf.moment), ..leaf }).collect();
        let block_starts = self.block_starts.iter().copied().map(flat).collect();
        Rc::new(Self { leaves, block_starts, is_position: true, ..*self })
    }

    pub(super) fn start_of(&self, block: BlockId) -> ProgramPoint {
        self.block_starts[block.index()]
    }
}

/// What is known of one class.
#[derive(Clone, Debug)]
pub struct ClassData {
    /// Its constant if it has one, else its oldest node, whose operands are older still.
    pub shape: Node,
    /// Ranges, known bits and uniformity.
    pub facts: Facts,
    /// From when its value can be computed.
    pub moment: ProgramPoint,
    /// Whether the driver can fold it, once specialization constants are known.
    pub specialized: bool,
    /// Whether an ordinary value, such as a divisor of zero, can make it infinite.
    pub(super) may_be_infinite: bool,
    /// Whether ordinary values can make it NaN, as in 0/0 or the root of a negative number.
    pub(super) may_be_nan: bool,
    /// Whether all vertices of an object share it: it comes from uniforms, and from matrices that are attributes.
    pub(super) is_rigid: bool,
    /// Whether it may be a vector whose last lane weighs a translation: four lanes whose last is not known to be 0,
    /// or three whose last is another constant.
    pub(super) is_homogeneous: bool,
    /// The operations of its nodes.
    pub(super) ops: OpSet,
    /// The round in which it last changed.
    pub(super) changed_in: u32,
    /// The id that `shape` was added under.
    age: Id,
}

impl ClassData {
    /// The value's type.
    pub fn ty(&self) -> Type {
        self.shape.ty
    }

    pub(crate) fn has(&self, op: Op) -> bool {
        self.ops.contains(op)
    }

    /// The operations that a pattern may find in it. A vector of constants counts as a constant.
    pub(super) fn visible_ops(&self) -> OpSet {
        if self.facts.is_constant() { self.ops.union(Op::Const.into()) } else { self.ops }
    }
}

/// The e-class analyses.
#[derive(Debug)]
pub struct Analyses {
    pub(super) surroundings: Rc<Surroundings>,
    /// Rounds of matching so far, from 1.
    pub(super) round: u32,
    /// Whether two different constants have met.
    pub(super) clash: bool,
}

impl Analyses {
    pub(super) fn new(surroundings: Rc<Surroundings>) -> Self {
        Self { surroundings, round: 1, clash: false }
    }

    /// From when a node can be computed, given that of each operand.
    pub(crate) fn moment(&self, node: &Node, operands: impl Iterator<Item = ProgramPoint>) -> ProgramPoint {
        let guard = node.guard().map(|block| self.surroundings.start_of(block));
        let own = self.leaf(node).map(|leaf| leaf.moment).or(guard).unwrap_or_default();
        operands.fold(own, ProgramPoint::max)
    }

    fn leaf(&self, node: &Node) -> Option<&LeafFacts> {
        (node.op == Op::Input).then(|| &self.surroundings.leaves[node.imm as usize])
    }
}

fn facts_of(node: &Node, operands: &[&ClassData]) -> Facts {
    let mut known = SmallVec::<[(Type, &Facts); Node::MAX_ARGS]>::new();
    operands.iter().for_each(|data| known.push((data.ty(), &data.facts)));
    let facts = Facts::of(node, &known);
    if node.op == Op::Fpow && operands[1].facts.is_integral() && !facts.is_constant() {
        // It will join the class of a product, which is defined, and may be negative, where this is not.
        return Facts::unknown(node.ty).with_uniform(facts.is_uniform());
    }
    facts
}

/// See [`ClassData::may_be_infinite`].
fn may_be_infinite(egraph: &EGraph, node: &Node, operands: &[&ClassData], facts: &Facts) -> bool {
    let makes_one = match node.op {
        Op::Fpow => operands[1].facts.interval().low < 0.0,
        Op::Ftan | Op::Fsinh | Op::Fcosh | Op::Fatanh | Op::Ldexp => true,
        op => matches!(op, Op::Frcp | Op::Frsq | Op::Fdiv | Op::Flog2 | Op::Fexp2),
    };
    let inherits_one = || operands.iter().any(|data| data.may_be_infinite) && !is_normalized(egraph, node);
    let values = facts.interval();
    node.ty.is_float() && (values.high - values.low).is_infinite() && (makes_one || inherits_one())
}

/// See [`ClassData::may_be_nan`].
fn may_be_nan(node: &Node, operands: &[&ClassData], facts: &Facts) -> bool {
    (node.op.can_make_nan() || operands.iter().any(|data| data.may_be_nan)) && facts.may_be_nan()
}

/// Whether a node is `x * frsq(x * x + ...)`, which never grows past 1.
fn is_normalized(egraph: &EGraph, node: &Node) -> bool {
    fn holds_square(egraph: &EGraph, sum: Id, x: Id, depth: u32) -> bool {
        let shape = &egraph[sum].data.shape;
        match shape.op {
            Op::Fmul | Op::Fdot => shape.args().iter().all(|&factor| egraph.find(factor) == egraph.find(x)),
            Op::Fadd => depth > 0 && shape.args().iter().any(|&term| holds_square(egraph, term, x, depth - 1)),
            _ => false,
        }
    }
    let scales = |x: Id, scale: Id| {
        let scale = &egraph[scale].data.shape;
        scale.op == Op::Frsq && holds_square(egraph, scale.args()[0], x, Type::MAX_LANES.into())
    };
    matches!((node.op, node.args()), (Op::Fmul, &[a, b]) if scales(a, b) || scales(b, a))
}

/// Whether a node's facts hold for all of its class. Float rules are not equalities, so a float's range is that of its
/// oldest node alone.
fn speaks_for_class(data: &ClassData) -> bool {
    !data.ty().is_float() || data.facts.constant().is_some()
}

/// Whether the class is a matrix that lies in memory row by row.
pub(crate) fn is_row_major(egraph: &EGraph, class: Id) -> bool {
    egraph.analysis.leaf(&egraph[class].data.shape).is_some_and(|leaf| leaf.row_major)
}

/// Whether a vec4 instruction reads this vector straight from the uniform registers. Those hold 32 bytes each, and
/// Mesa copies a block's vector out of an upper half before any use.
pub(crate) fn is_uniform_register(egraph: &EGraph, class: Id) -> bool {
    const VECTOR_BYTES: u32 = 16;
    let (mut data, mut column) = (&egraph[class].data, 0);
    let is_vector = !data.ty().is_scalar();
    let is_view = |shape: &Node| match shape.op {
        Op::Fneg | Op::Swizzle => true,
        Op::Column => !is_row_major(egraph, shape.args()[0]),
        Op::Ftranspose => is_row_major(egraph, shape.args()[0]),
        _ => false,
    };
    while is_view(&data.shape) && !data.specialized {
        column += if data.shape.op == Op::Column { data.shape.imm as u32 } else { 0 };
        data = &egraph[data.shape.args()[0]].data;
    }
    let leaf = egraph.analysis.leaf(&data.shape);
    let is_lower_half = |offset: u32| (offset / VECTOR_BYTES + column).is_multiple_of(2);
    is_vector && leaf.is_some_and(|leaf| leaf.uniform && !leaf.specialized && leaf.offset.is_none_or(is_lower_half))
}

impl egg::Analysis<Node> for Analyses {
    type Data = ClassData;

    fn make(egraph: &mut EGraph, node: &Node, id: Id) -> ClassData {
        let (mut canonical, mut operands) = (*node, SmallVec::<[&ClassData; Node::MAX_ARGS]>::new());
        for arg in canonical.args_mut() {
            let class = &egraph[*arg];
            *arg = class.id;
            operands.push(&class.data);
        }
        let mut facts = facts_of(&canonical, &operands);
        let compares_floats =
            node.ty.is_bool() && operands.iter().any(|it| it.ty().is_float() && !it.facts.is_constant());
        if compares_floats && !egraph.analysis.surroundings.compares_ranges {
            facts = Facts::unknown(node.ty).with_uniform(facts.is_uniform());
        }
        let mut specialized = node.op != Op::Undef && operands.iter().all(|data| data.specialized);
        let mut is_rigid = operands.iter().all(|data| data.is_rigid);
        if let Some(leaf) = egraph.analysis.leaf(node) {
            is_rigid = leaf.uniform || leaf.is_attribute && node.ty.is_matrix();
            (facts, specialized) = (facts.with_uniform(leaf.uniform), leaf.specialized);
        }
        let whole = if node.op == Op::Swizzle { &operands[0].shape } else { node };
        if let Some(bounded) = egraph.analysis.leaf(whole).and_then(|leaf| Facts::of_bounded(node, leaf.at_most)) {
            facts = bounded.with_uniform(facts.is_uniform() || bounded.is_constant());
        }
        ClassData {
            shape: *node,
            facts,
            moment: egraph.analysis.moment(node, operands.iter().map(|data| data.moment)),
            specialized,
            may_be_infinite: may_be_infinite(egraph, node, &operands, &facts),
            may_be_nan: may_be_nan(node, &operands, &facts),
            is_rigid,
            is_homogeneous: translation::is_homogeneous(node, &operands),
            ops: node.op.into(),
            changed_in: egraph.analysis.round,
            age: id,
        }
    }

    fn remake(egraph: &mut EGraph, node: &Node, id: Id) -> ClassData {
        let old = &egraph[id].data;
        let (shape, age, ops, changed_in, known) = (old.shape, old.age, old.ops, old.changed_in, old.facts);
        let made = Self::make(egraph, node, id);
        let facts = if *node == shape || speaks_for_class(&made) { made.facts } else { known };
        ClassData { shape, age, ops, changed_in, facts, ..made }
    }

    fn merge(&mut self, into: &mut ClassData, from: ClassData) -> DidMerge {
        let before = (into.facts, into.moment, into.specialized);
        if from.age == into.age || speaks_for_class(into) || speaks_for_class(&from) {
            self.clash |= into.facts.meet(&from.facts).is_err();
        } else if from.age < into.age {
            into.facts = from.facts;
        }

        into.moment = into.moment.min(from.moment);
        into.specialized |= from.specialized;
        into.is_rigid |= from.is_rigid;
        let after = (into.facts, into.moment, into.specialized);
        if after != before || into.age != from.age {
            into.changed_in = self.round;
        }
        if (from.shape.op != Op::Const, from.age) < (into.shape.op != Op::Const, into.age) {
            (into.shape, into.age) = (from.shape, from.age);
            (into.may_be_infinite, into.may_be_nan) = (from.may_be_infinite, from.may_be_nan);
            into.is_homogeneous = from.is_homogeneous;
        }
        into.ops = into.ops.union(from.ops);
        DidMerge(after != before, after != (from.facts, from.moment, from.specialized))
    }

    /// Gives a class that is known to be constant its constant node, and drops its arithmetic, so that an
    /// inexact rule cannot make it equal another constant.
    fn modify(egraph: &mut EGraph, id: Id) {
        let data = &egraph[id].data;
        let (ty, is_folded) = (data.ty(), data.shape.op == Op::Const);
        let Some(constant) = data.facts.constant().filter(|_| !ty.is_matrix() && !egraph.analysis.clash) else {
            return;
        };
        if !is_folded {
            let mut folded = egraph.add_uncanonical(Node::new(Op::Const, constant.ty, &[], Mode::FREE, constant.bits));
            if !ty.is_scalar() {
                folded = egraph.add_uncanonical(Node::new(Op::Swizzle, ty, &[folded], Mode::FREE, 0));
            }
            egraph.union_trusted(id, folded, CONSTANT_FOLDING);
        }
        let class = &mut egraph[id];
        class
            .nodes
            .retain(|node| if ty.is_scalar() { node.op == Op::Const } else { node.op.has(Properties::STRUCTURE) });
        class.data.ops = class.nodes.iter().map(|node| node.op).collect();
    }
}
