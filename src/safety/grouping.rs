//! Matrix products and differences that the author grouped.
//!
//! `P * V * M * p` is just how the language reads a chain. In `P * (V * M) * p` the inner product was asked for:
//! it cancels the camera's and the model's large translations before a vertex is added to them.

use super::Withheld;
use crate::ir::{Builder, Freedoms, Graph, Op, Value};

/// Keeps each product of matrices that is nested on the side of the vector, and each difference of matrices.
pub(super) fn protect(graph: &Graph, order: &[Value], withheld: &mut Withheld) {
    protect_differences(graph, order, withheld);
    protect_products(graph, order, withheld);
}

fn protect_differences(graph: &Graph, order: &[Value], withheld: &mut Withheld) {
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

fn protect_products(graph: &Graph, order: &[Value], withheld: &mut Withheld) {
    let is_product = |value: Value| graph[value].op == Op::Fmatmul && graph.ty(value).is_matrix();
    // For each product, whether a vector multiplies its chain from the left, and from the right. HLSL compilers
    // swap all operands, so their chains are mirrored.
    let mut sides = vec![[false; 2]; graph.len()];
    for &value in order.iter().rev().filter(|&&value| graph[value].op == Op::Fmatmul) {
        let (left, right) = (graph[value].args()[0], graph[value].args()[1]);
        let side = match sides[usize::from(value)] {
            _ if !is_product(value) => [!graph.ty(left).is_matrix(), graph.ty(left).is_matrix()],
            [false, false] => [false, true],
            known => known,
        };
        for (operand, faces_vector) in [left, right].into_iter().zip(side).filter(|pair| is_product(pair.0)) {
            let known = &mut sides[usize::from(operand)];
            *known = [known[0] || side[0], known[1] || side[1]];
            if faces_vector && is_product(value) {
                withheld.add(operand, Freedoms::REASSOC);
            }
        }
    }
}
