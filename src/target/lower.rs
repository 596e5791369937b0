//! Spelling out compound operations, as a driver does on its way to the hardware.
//!
//! ```text
//! before:   normalize(v)
//! vectors:  v * frsq(fdot(v, v))
//! machine:  vec3(v.x * r, v.y * r, v.z * r), with r = frsq(v.x * v.x + ...), on a scalar target
//! ```
//!
//! A spelling fixes an order of rounding, which may not be the driver's. So a compound that may not be
//! regrouped stays whole.

use crate::ir::{
    Builder, Freedoms, Function, Graph, Leaf, Node, Op, Origin, Properties, Type, Value, expand, scalarize,
};
use crate::target::Model;

/// Skinning blends up to eight matrices.
const MATRIX_DEPTH: u32 = 9;

/// How far to lower.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Matrices, dots and mixes stay, for the rules that need to see them.
    Vectors,
    /// The lanes that the target computes at once.
    Machine,
}

/// Lowers `roots`, and leaves alone what `frozen` reaches. New values stand where the old ones stood.
pub fn lower(function: &mut Function, roots: &[Value], frozen: &[Value], model: &Model, level: Level) -> Vec<Value> {
    let mut lowered: Vec<Option<Value>> = vec![None; function.graph.len()];
    for value in function.graph.reachable(frozen.iter().copied()) {
        lowered[usize::from(value)] = Some(value);
    }
    for value in function.graph.reachable(roots.iter().copied()) {
        if lowered[usize::from(value)].is_some() {
            continue;
        }
        let node = function.graph[value].map(|arg| lowered[usize::from(arg)].unwrap_or(arg));
        let first_new = function.graph.len();
        let result =
            Lowering { graph: &mut function.graph, leaves: &function.leaves, model, level, copy: node.copy }.add(node);
        if let Some(origin) = function.origin(value) {
            for new in (first_new..function.graph.len()).map(Value::from) {
                function.set_origin(new, Origin { is_result: origin.is_result && new == result, ..origin });
            }
        }
        function.note_successor(value, result, 0);
        lowered[usize::from(value)] = Some(result);
    }
    roots.iter().map(|&root| lowered[usize::from(root)].unwrap_or(root)).collect()
}

struct Lowering<'a> {
    graph: &'a mut Graph,
    leaves: &'a [Leaf],
    model: &'a Model,
    level: Level,
    /// Which copy of its value is being lowered.
    copy: u16,
}

impl Lowering<'_> {
    fn keeps_whole(&self, node: &Node) -> bool {
        let is_matrix_algebra = matches!(node.op, Op::Fmatmul | Op::Ftranspose | Op::Finverse | Op::Fdeterminant);
        let has_rules = match (self.level, node.op) {
            (_, Op::Flrp | Op::Fdirection) | (Level::Vectors, Op::Fdot) => true,
            (Level::Vectors, _) => is_matrix_algebra || node.ty.is_matrix(),
            // The transpose of a row-major matrix is how it lies in memory.
            (Level::Machine, Op::Ftranspose) => {
                let matrix = &self.graph[node.args()[0]];
                self.model.features.vec4 && matrix.op == Op::Input && self.leaves[matrix.imm as usize].row_major
            }
            (Level::Machine, op) => op == Op::Fdot && self.model.features.vec4,
        };
        has_rules || (node.op.is_compound() && node.op != Op::Fstep && !node.mode.usable.contains(Freedoms::REASSOC))
    }

    /// SPIR-V adds matrices column by column. This finds the sum again, so that rules can see it.
    fn as_matrix_operation(&mut self, columns: &[Value], depth: u32) -> Option<Value> {
        let first = self.graph[columns[0]];
        if first.ty.is_scalar() {
            return columns.iter().all(|&column| column == columns[0]).then_some(columns[0]);
        }
        if first.op == Op::Column {
            let whole = self.graph.mat(columns);
            return (self.graph[whole].op != Op::Mat).then_some(whole);
        }
        let alike = columns.iter().all(|&column| egg::Language::matches(&self.graph[column], &first));
        if !alike || depth == 0 || !matches!(first.op, Op::Fadd | Op::Fmul | Op::Fneg) {
            return None;
        }
        let operands = (0..first.args().len()).map(|at| {
            let columns: Vec<Value> = columns.iter().map(|&column| self.graph[column].args()[at]).collect();
            self.as_matrix_operation(&columns, depth - 1)
        });
        let operands: Vec<Value> = operands.collect::<Option<_>>()?;
        self.graph.try_op(first.op, &operands, first.mode, 0)
    }

    fn keeps_lanes(&self, node: &Node) -> bool {
        let is_packed = |ty: Type| self.model.features.packed_16 && ty.bits == 16;
        self.level == Level::Vectors || self.model.features.vec4 || is_packed(node.ty)
    }
}

impl Builder for Lowering<'_> {
    fn node(&self, value: Value) -> Node {
        self.graph[value]
    }

    fn intern(&mut self, mut node: Node) -> Value {
        if !node.op.has(Properties::STRUCTURE) {
            node.copy = self.copy;
        }
        if let Some(whole) = (node.op == Op::Mat && self.level == Level::Vectors)
            .then(|| self.as_matrix_operation(node.args(), MATRIX_DEPTH))
            .flatten()
        {
            whole
        } else if let Some(expanded) = if self.keeps_whole(&node) { None } else { expand(self, node) } {
            expanded
        } else if node.op.is_lanewise() && !self.keeps_lanes(&node) {
            scalarize(self.graph, node, &|_| true)
        } else {
            self.graph.intern(node)
        }
    }
}
