//! Computing one node from the values of its operands.

use smallvec::SmallVec;

use super::op::Meaning;
use super::{Builder, Graph, Node, Op, Scalar, Type, Value, expand};

/// The scalars of a value, column by column. `None` is an undefined one.
pub type Lanes = SmallVec<[Option<Scalar>; 4]>;

/// One lane of a lane-wise operation that is not compound; `None` if it is undefined, or no such operation.
pub fn evaluate_lane(op: Op, result: Type, args: &[Scalar]) -> Option<Scalar> {
    match op.meaning() {
        Meaning::Real(real) => Some(Scalar::from_float(result, real(args[0].float(), args[args.len() - 1].float()))),
        Meaning::Bits(bits) => Some(Scalar::new(result, bits(args)?)),
        Meaning::Compound(_) | Meaning::Moves => None,
    }
}

/// A node's value, given each operand's type and value. Inputs and undefs are undefined here.
pub fn evaluate(node: &Node, args: &[(Type, &[Option<Scalar>])]) -> Lanes {
    let rows = usize::from(node.ty.lanes);
    match node.op {
        Op::Const | Op::Input | Op::Undef => Lanes::from_elem(node.constant(), node.ty.size()),
        Op::Vec | Op::Mat => args.iter().flat_map(|(_, lanes)| lanes.iter().copied()).collect(),
        Op::Column => args[0].1[node.imm as usize * rows..][..rows].into(),
        Op::Swizzle => node.swizzle().iter().flatten().map(|&lane| args[0].1[usize::from(lane)]).collect(),
        op if op.is_compound() => evaluate_compound(node, args),
        op => (0..node.ty.size())
            .map(|index| {
                let lane = |operand: usize| args[operand].1[index % args[operand].1.len()];
                if op == Op::Bcsel {
                    // The arm that is not taken may be undefined.
                    return lane(if lane(0)?.bits == 1 { 1 } else { 2 });
                }
                let scalars: SmallVec<[Scalar; 3]> = (0..args.len()).map(lane).collect::<Option<_>>()?;
                evaluate_lane(op, node.ty, &scalars)
            })
            .collect(),
    }
}

fn evaluate_compound(node: &Node, args: &[(Type, &[Option<Scalar>])]) -> Lanes {
    let mut graph = Graph::default();
    let inputs: Vec<Value> = args.iter().enumerate().map(|(index, (ty, _))| graph.input(*ty, index)).collect();
    let mut values: Vec<Lanes> = args.iter().map(|(_, lanes)| Lanes::from_slice(lanes)).collect();
    let result = expand(&mut graph, Node::new(node.op, node.ty, &inputs, node.mode, 0)).expect("a compound expands");
    evaluate_rest(&graph, &mut values);
    values.swap_remove(result.into())
}

/// Given the values of a graph's first nodes, adds those of all others.
pub(crate) fn evaluate_rest(graph: &Graph, values: &mut Vec<Lanes>) {
    for index in values.len()..graph.len() {
        let node = &graph[index.into()];
        let operands: Vec<_> = node.args().iter().map(|&arg| (graph.ty(arg), &values[usize::from(arg)][..])).collect();
        values.push(evaluate(node, &operands));
    }
}

/// The one value in all lanes of a node's result, given each operand's type and the one value in all its lanes.
pub(crate) fn evaluate_splats(node: &Node, types: impl Iterator<Item = Type>, args: &[Scalar]) -> Option<Scalar> {
    if !node.op.is_compound() {
        return evaluate_lane(node.op, node.ty, args);
    }
    let splats: Vec<(Type, Lanes)> =
        types.zip(args).map(|(ty, &lane)| (ty, Lanes::from_elem(Some(lane), ty.size()))).collect();
    let result = evaluate(node, &splats.iter().map(|(ty, lanes)| (*ty, &lanes[..])).collect::<Vec<_>>());
    result[0].filter(|_| result.iter().all(|&lane| lane == result[0]))
}
