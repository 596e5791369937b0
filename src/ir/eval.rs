//! Computing one node from the values of its operands.

use smallvec::SmallVec;

use super::op::Meaning;
use super::{Builder, Freedoms, Graph, Node, Op, Properties, Scalar, Type, Value, expand};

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

/// Like [`evaluate`], for putting a constant in a node's place: `None` if a lane is undefined, or is the driver's to
/// choose. A folded result must be the one that the same code gives on values that only the GPU sees.
pub(super) fn fold(node: &Node, args: &[(Type, &[Option<Scalar>])]) -> Option<SmallVec<[Scalar; 4]>> {
    let lanes = evaluate(node, args);
    if depends_on_driver(node) {
        let agrees = |(ours, other): (&Option<Scalar>, Option<f64>)| {
            ours.zip(other).is_some_and(|(ours, other)| ours.float() == other)
        };
        lanes.iter().zip(other_answer(node, args)?).all(agrees).then_some(())?;
    }
    lanes.into_iter().collect()
}

/// Whether drivers differ on a node for some operands, in a way that its mode does not let eggshade settle.
fn depends_on_driver(node: &Node) -> bool {
    let is_strict = node.mode.usable.is_empty() || !node.mode.granted.contains(Freedoms::CONTRACT);
    match node.op {
        // Whatever the mode, since glslang leaves the mark off a `precise` one.
        Op::Ffma | Op::Ffmaz => true,
        op => node.leaves_ties_open() || (is_strict && op.has(Properties::APPROXIMATE)),
    }
}

/// What another driver could give: a multiply-add in two roundings, or an approximate result with more bits. There is
/// no one answer for a half that is rounded, and none is known for approximate doubles or unpacked numbers.
fn other_answer(node: &Node, args: &[(Type, &[Option<Scalar>])]) -> Option<Vec<Option<f64>>> {
    let lane_by_lane = |answer: &dyn Fn(&[Scalar]) -> Option<f64>| {
        let operands = |index: usize| args.iter().map(|arg| arg.1[index % arg.1.len()]).collect::<Option<Vec<_>>>();
        Some((0..node.ty.size()).map(|index| answer(&operands(index)?)).collect())
    };
    match node.op {
        Op::FroundEven => lane_by_lane(&|x| Some(x[0].float()).filter(|x| x.fract().abs() != 0.5).map(f64::round)),
        Op::Ffma | Op::Ffmaz => lane_by_lane(&|x| {
            let product = evaluate_lane(if node.op == Op::Ffma { Op::Fmul } else { Op::Fmulz }, node.ty, &x[..2])?;
            Some(evaluate_lane(Op::Fadd, node.ty, &[product, x[2]])?.float())
        }),
        _ if node.ty.bits == 64 || !args[0].0.is_float() => None,
        _ => {
            let wide = |ty: Type| Type { bits: 64, ..ty };
            let widened = |lane: &Option<Scalar>| lane.map(|lane| Scalar::from_float(wide(lane.ty), lane.float()));
            let lanes: Vec<Lanes> = args.iter().map(|arg| arg.1.iter().map(widened).collect()).collect();
            let args: Vec<_> = args.iter().zip(&lanes).map(|(arg, lanes)| (wide(arg.0), &lanes[..])).collect();
            let node = Node::new(node.op, wide(node.ty), node.args(), node.mode, 0);
            Some(evaluate(&node, &args).into_iter().map(|lane| lane.map(Scalar::float)).collect())
        }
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

/// The one value that all lanes of a node [`fold`] to, given each operand's type and the one value in all its lanes.
pub(crate) fn evaluate_splats(node: &Node, types: impl Iterator<Item = Type>, args: &[Scalar]) -> Option<Scalar> {
    if !node.op.is_compound() && !depends_on_driver(node) {
        return evaluate_lane(node.op, node.ty, args);
    }
    let splats: Vec<(Type, Lanes)> =
        types.zip(args).map(|(ty, &lane)| (ty, Lanes::from_elem(Some(lane), ty.size()))).collect();
    let result = fold(node, &splats.iter().map(|(ty, lanes)| (*ty, &lanes[..])).collect::<Vec<_>>())?;
    result.iter().all(|&lane| lane == result[0]).then_some(result[0])
}
