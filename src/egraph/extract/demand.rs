//! Which lanes of each class anything reads. A scalar driver never computes the others.

use egg::Id;

use crate::egraph::saturate::EGraph;
use crate::ir::{Node, Op, Type};

/// One bit a scalar: four for each column.
pub(super) type Demand = u16;

const COLUMN: Demand = 0xf;
const ROW: Demand = 0x1111;

pub(super) fn everything(ty: Type) -> Demand {
    (COLUMN >> (4 - ty.lanes.min(4))) * (ROW >> (16 - 4 * ty.columns))
}

/// The rows that are read in any column.
pub(super) fn rows(demand: Demand) -> Demand {
    (0..4).fold(0, |rows, column| rows | demand >> (4 * column) & COLUMN)
}

/// The columns in which anything is read, as the low bits.
pub(super) fn columns(demand: Demand) -> Demand {
    (0..4).fold(0, |columns, column| columns | Demand::from(demand >> (4 * column) & COLUMN != 0) << column)
}

fn whole_columns(columns: Demand) -> Demand {
    (0..4).fold(0, |demand, column| demand | ((columns >> column & 1) * COLUMN) << (4 * column))
}

/// By class id, what any node that could be chosen reads.
pub(super) fn demands(egraph: &EGraph, roots: &[Id]) -> Vec<Demand> {
    let mut demands = vec![0; egraph.nodes().len()];
    let mut pending: Vec<(Id, Demand)> = roots.iter().map(|&root| (egraph.find(root), Demand::MAX)).collect();
    while let Some((id, more)) = pending.pop() {
        let class = &egraph[id];
        let more = if class.data.ty().is_scalar() { more.min(1) } else { more & everything(class.data.ty()) };
        let known = &mut demands[usize::from(id)];
        if more & !*known != 0 {
            *known |= more;
            for node in &class.nodes {
                let read = |(at, &arg): (usize, &Id)| (arg, read_of(egraph, node, at, *known));
                pending.extend(node.args().iter().enumerate().map(read));
            }
        }
    }
    demands
}

/// What a node reads of one operand, if `demand` is read of the node.
fn read_of(egraph: &EGraph, node: &Node, operand: usize, demand: Demand) -> Demand {
    match node.op {
        Op::Vec => demand >> operand & 1,
        Op::Mat => demand >> (4 * operand) & COLUMN,
        Op::Column => demand << (4 * node.imm),
        Op::Swizzle => {
            let picked = node.swizzle().into_iter().flatten().enumerate();
            picked.fold(0, |read, (lane, source)| read | (demand >> lane & 1) << (source % 4))
        }
        Op::Ftranspose => (0..16).fold(0, |read, cell| read | (demand >> cell & 1) << (cell % 4 * 4 + cell / 4)),
        Op::Fmatmul => match (egraph[node.args()[0]].data.ty().is_matrix(), operand) {
            (true, 0) => rows(demand) * ROW,
            (true, _) => whole_columns(columns(demand)),
            (false, 0) => Demand::MAX,
            (false, _) => whole_columns(demand),
        },
        op if op.is_lanewise() => demand,
        _ => Demand::MAX,
    }
}
