//! Adding nodes to an e-graph, in the IR's normal form.

use egg::Id;

use super::{CONSTANT_FOLDING, EGraph};
use crate::ir::{Builder, Node, Op, Properties, Type};

/// A [`Builder`] over an e-graph.
pub(crate) struct ClassBuilder<'a> {
    pub egraph: &'a mut EGraph,
    /// The guard of new operations that need one: that of the operations they replace.
    pub guard: u64,
    /// If set, collects every node that is added or found.
    pub log: Option<&'a mut Vec<(Id, Node)>>,
}

/// Puts a commutative node's operands in the one order that the e-graph keeps.
pub(crate) fn sorted(egraph: &EGraph, mut node: Node) -> Node {
    if node.op.has(Properties::COMMUTATIVE) && egraph.find(node.args()[0]) > egraph.find(node.args()[1]) {
        node.args_mut().swap(0, 1);
    }
    node
}

impl<'a> ClassBuilder<'a> {
    pub fn new(egraph: &'a mut EGraph) -> Self {
        Self { egraph, guard: 0, log: None }
    }

    /// Adds a node. The analysis folds scalars; this also folds vectors whose lanes differ.
    pub fn add_folded(&mut self, node: Node) -> Id {
        let id = self.egraph.add_uncanonical(sorted(self.egraph, node));
        let data = &self.egraph[id].data;
        if data.specialized && data.facts.constant().is_none() && !node.op.has(Properties::STRUCTURE) {
            self.fold(id, &node);
        }
        id
    }

    fn fold(&mut self, id: Id, node: &Node) -> Option<()> {
        let folded = self.constant_fold(node)?;
        let shape = self.node(folded);
        self.egraph.union_trusted(id, folded, CONSTANT_FOLDING);
        let class = &mut self.egraph[id];
        class.data.shape = shape;
        class.nodes.retain(|node| node.op.has(Properties::STRUCTURE));
        Some(())
    }

    fn is_safe_divisor(&self, node: &Node) -> bool {
        let divisors = node.args().get(1).and_then(|&divisor| self.constants(divisor));
        let is_signed = !matches!(node.op, Op::Udiv | Op::Umod);
        divisors.is_some_and(|lanes| lanes.iter().all(|lane| lane.bits != 0 && !(is_signed && lane.signed() == -1)))
    }
}

impl Builder for ClassBuilder<'_> {
    fn node(&self, value: Id) -> Node {
        self.egraph[value].data.shape.map(|arg| self.egraph.find(arg))
    }

    fn ty(&self, value: Id) -> Type {
        self.egraph[value].data.ty()
    }

    fn intern(&mut self, mut node: Node) -> Id {
        if node.op.has(Properties::GUARDED) && !self.is_safe_divisor(&node) {
            node.imm = self.guard;
        }
        let id = self.add_folded(node);
        if let Some(log) = &mut self.log {
            log.push((id, node));
        }
        id
    }
}
