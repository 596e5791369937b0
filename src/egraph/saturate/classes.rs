//! Looking classes up without hashing.

use egg::{EClass, Id};

use super::{ClassData, EGraph};
use crate::ir::{Node, OpSet};

/// A view of an e-graph's classes by id.
pub(crate) struct Classes<'a> {
    pub egraph: &'a EGraph,
    /// By canonical id. Any other is left to egg.
    by_id: Vec<Option<&'a EClass<Node, ClassData>>>,
}

impl<'a> Classes<'a> {
    /// A view for many look-ups.
    pub fn new(egraph: &'a EGraph) -> Self {
        let mut by_id = vec![None; egraph.nodes().len()];
        egraph.classes().for_each(|class| by_id[usize::from(class.id)] = Some(class));
        Self { egraph, by_id }
    }

    /// A view that costs nothing to make, for a few calls of [`get`](Self::get).
    pub(super) fn unlisted(egraph: &'a EGraph) -> Self {
        Self { egraph, by_id: Vec::new() }
    }

    pub fn get(&self, id: Id) -> &'a EClass<Node, ClassData> {
        match self.by_id.get(usize::from(id)) {
            Some(Some(class)) => class,
            _ => &self.egraph[id],
        }
    }

    /// Oldest first, whatever order egg keeps them in.
    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = &'a EClass<Node, ClassData>> {
        self.by_id.iter().flatten().copied()
    }

    /// The operations of all nodes.
    pub(super) fn ops(&self) -> OpSet {
        self.iter().fold(OpSet::default(), |ops, class| ops.union(class.data.ops))
    }

    /// By id, whether a class, or one up to `depth` levels below it, changed in round `since` or later.
    pub(super) fn changed_below(&self, since: u32, depth: usize) -> Vec<bool> {
        let mut changed: Vec<bool> =
            self.by_id.iter().map(|class| class.is_some_and(|class| class.data.changed_in >= since)).collect();
        for _ in 0..depth {
            // Newest first, so that one sweep climbs about one level.
            for class in self.iter().rev() {
                let reads_change = |node: &Node| node.args().iter().any(|&arg| changed[usize::from(arg)]);
                let index = usize::from(class.id);
                changed[index] = changed[index] || class.nodes.iter().any(reads_change);
            }
        }
        changed
    }
}
