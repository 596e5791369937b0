//! Differences of matrices.
//!
//! `(A - B) * p` takes two large translations from each other before a vertex is added to them, so it is never
//! multiplied out.

use super::Withheld;
use crate::ir::{Freedoms, Graph, Op, Value};

/// Keeps each difference of matrices as it is written.
pub(super) fn protect(graph: &Graph, order: &[Value], withheld: &mut Withheld) {
    for &value in order {
        let node = &graph[value];
        // SPIR-V subtracts matrices column by column.
        let is_subtracted = |&term: &Value| {
            let subtracted = (graph[term].op == Op::Fneg).then(|| &graph[graph[term].args()[0]]);
            subtracted.is_some_and(|part| part.ty.is_matrix() || part.op == Op::Column)
        };
        if node.op == Op::Fadd && node.args().iter().any(is_subtracted) {
            withheld.add(value, Freedoms::REASSOC);
        }
    }
}
