//! What is known of values outside the e-graph, and what the outcome of a test adds to that.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::facts::Facts;
use crate::ir::{Function, Mode, Node, Op, Scalar, Value};

/// How many operations back [`Ranges`] looks, which bounds its time and its recursion.
const MAX_DEPTH: u32 = 12;

/// The facts of values, each computed when it is first asked for.
pub struct Ranges<'a> {
    function: &'a Function,
    known: FxHashMap<Value, Facts>,
}

impl<'a> Ranges<'a> {
    pub fn new(function: &'a Function) -> Self {
        Self { function, known: FxHashMap::default() }
    }

    /// Takes `facts` for all that is known of a value. What has been computed from it is not computed again.
    pub fn set(&mut self, value: Value, facts: Facts) {
        self.known.insert(value, facts);
    }

    pub fn of(&mut self, value: Value) -> Facts {
        self.within(value, MAX_DEPTH)
    }

    fn within(&mut self, value: Value, depth: u32) -> Facts {
        let node = &self.function.graph[value];
        let whole = if node.op == Op::Swizzle { node.args()[0] } else { value };
        let facts = match self.function.leaf(whole).and_then(|leaf| Facts::of_bounded(node, leaf.at_most)) {
            _ if let Some(&known) = self.known.get(&value) => return known,
            Some(bounded) => bounded,
            None if depth == 0 && !node.op.is_leaf() => Facts::unknown(node.ty),
            None => {
                let known: SmallVec<[Facts; 4]> = node.args().iter().map(|&arg| self.within(arg, depth - 1)).collect();
                let operands: SmallVec<[_; 4]> =
                    node.args().iter().map(|&it| self.function.graph[it].ty).zip(&known).collect();
                let facts = Facts::of(node, &operands);
                // SPIR-V leaves such a shift undefined, and the operation table does not.
                let count = || &known[1];
                if crate::analysis::facts::may_overshift(node, |_| count()) { Facts::unknown(node.ty) } else { facts }
            }
        };
        self.known.insert(value, facts);
        facts
    }

    /// Takes note that a scalar condition has this value.
    pub fn assume(&mut self, condition: Value, holds: bool) {
        self.assume_within(condition, holds, MAX_DEPTH);
    }

    fn assume_within(&mut self, condition: Value, holds: bool, depth: u32) {
        let node = self.function.graph[condition];
        match (node.op, node.args(), holds) {
            _ if depth == 0 => {}
            (Op::Inot, &[inner], _) => self.assume_within(inner, !holds, depth - 1),
            (Op::Iand, &[a, b], true) | (Op::Ior, &[a, b], false) => {
                [a, b].into_iter().for_each(|part| self.assume_within(part, holds, depth / 2));
            }
            (Op::Ieq, &[a, b], true) | (Op::Ine, &[a, b], false) => {
                let (mut both, other) = (self.of(a), self.of(b));
                if both.meet(&other).is_ok() {
                    [a, b].into_iter().for_each(|side| self.set(side, both));
                }
            }
            (Op::Ult, &[a, b], true) | (Op::Uge, &[a, b], false) => self.order([Op::Umin, Op::Umax], a, b, true),
            (Op::Ult, &[b, a], false) | (Op::Uge, &[b, a], true) => self.order([Op::Umin, Op::Umax], a, b, false),
            (Op::Ilt, &[a, b], true) | (Op::Ige, &[a, b], false) => self.order([Op::Imin, Op::Imax], a, b, true),
            (Op::Ilt, &[b, a], false) | (Op::Ige, &[b, a], true) => self.order([Op::Imin, Op::Imax], a, b, false),
            _ => {}
        }
        self.set(condition, Facts::exactly(Scalar::new(node.ty, holds.into())));
    }

    /// `low` is at most `high`, so it is their minimum, and `high` their maximum. A strict order moves a constant by one.
    fn order(&mut self, [minimum, maximum]: [Op; 2], low: Value, high: Value, is_strict: bool) {
        let (ty, facts) = (self.function.graph[low].ty, [self.of(low), self.of(high)]);
        for (value, op, own, other, step) in
            [(low, minimum, facts[0], facts[1], u64::MAX), (high, maximum, facts[1], facts[0], 1)]
        {
            let moved = other.constant().filter(|_| is_strict).map(|it| Scalar::new(ty, it.bits.wrapping_add(step)));
            let bound = moved.map_or(other, Facts::exactly);
            let mut narrowed = Facts::of(&Node::new(op, ty, &[low, high], Mode::FREE, 0), &[(ty, &own), (ty, &bound)]);
            if !own.is_constant() && narrowed.meet(&own).is_ok() {
                self.set(value, narrowed);
            }
        }
    }
}
