//! A hash-consed graph of pure operations.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Builder, Mode, Node, Op, Type, Value};

/// Nodes, each after its operands, and none twice. Nothing is ever removed: a node that no root reaches is
/// simply dead.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    nodes: IndexSet<Node, FxBuildHasher>,
}

impl Graph {
    /// How many nodes there are, dead ones included.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty()
    }

    /// Input number `index`. In a [`Function`](super::Function), that is an index into its leaves.
    pub fn input(&mut self, ty: Type, index: usize) -> Value {
        self.intern(Node::new(Op::Input, ty, &[], Mode::FREE, index as u64))
    }

    /// A new undef, distinct from all others.
    pub fn undef(&mut self, ty: Type) -> Value {
        self.intern(Node::new(Op::Undef, ty, &[], Mode::FREE, self.len() as u64))
    }

    /// What `roots` reach, operands first. The order follows from the expressions alone, not from numbering.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Value>) -> Vec<Value> {
        postorder(self.len(), roots, |value| self[value].args())
    }

    /// By index, how often each value is an operand of one of `users`, or is one of `roots`.
    pub fn use_counts(&self, users: &[Value], roots: &[Value]) -> Vec<u32> {
        let mut counts = vec![0; self.len()];
        for &used in users.iter().flat_map(|&user| self[user].args()).chain(roots) {
            counts[usize::from(used)] += 1;
        }
        counts
    }

    /// Rebuilds what `roots` reach. `rebuild` gets each old value, and its node over the rebuilt operands.
    /// The result maps each old value's index to its new value; those not reached map to themselves.
    pub fn rewrite(
        &mut self,
        roots: impl IntoIterator<Item = Value>,
        mut rebuild: impl FnMut(&mut Self, Value, Node) -> Value,
    ) -> Vec<Value> {
        let mut renamed: Vec<Value> = (0..self.len()).map(Value::from).collect();
        for value in self.reachable(roots) {
            let node = self[value].map(|arg| renamed[usize::from(arg)]);
            renamed[usize::from(value)] = rebuild(self, value, node);
        }
        renamed
    }

    /// Like [`Graph::rewrite`], with each leaf that has a definition replaced by it, in the definitions too. No leaf
    /// may be part of its own definition.
    pub fn unfold(&mut self, roots: &[Value], definitions: &FxHashMap<Value, Value>) -> Vec<Value> {
        let mut renamed: Vec<Value> = (0..self.len()).map(Value::from).collect();
        let operands = |value: Value| definitions.get(&value).map_or(self[value].args(), std::slice::from_ref);
        for value in postorder(self.len(), roots.iter().copied(), operands) {
            renamed[usize::from(value)] = match definitions.get(&value) {
                Some(&definition) => renamed[usize::from(definition)],
                None => self.add(self[value].map(|arg| renamed[usize::from(arg)])),
            };
        }
        renamed
    }
}

fn postorder<'a>(
    size: usize,
    roots: impl IntoIterator<Item = Value>,
    operands: impl Fn(Value) -> &'a [Value],
) -> Vec<Value> {
    let mut seen = vec![false; size];
    let (mut order, mut stack) = (Vec::new(), Vec::new());
    for root in roots {
        stack.push((root, false));
        while let Some((value, operands_done)) = stack.pop() {
            if operands_done {
                order.push(value);
            } else if !std::mem::replace(&mut seen[usize::from(value)], true) {
                stack.push((value, true));
                stack.extend(operands(value).iter().rev().map(|&arg| (arg, false)));
            }
        }
    }
    order
}

impl std::ops::Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[usize::from(value)]
    }
}

impl Builder for Graph {
    fn node(&self, value: Value) -> Node {
        self[value]
    }

    fn intern(&mut self, node: Node) -> Value {
        self.nodes.insert_full(node).0.into()
    }
}
