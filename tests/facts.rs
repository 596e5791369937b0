//! The analyses never claim what is false, and the constant folder computes what Rust does.

use eggshade::internals::analysis::facts::{Clash, Facts};
use eggshade::internals::ir::{
    Builder, Graph, Kind, Lanes, Mode, Node, Op, Scalar, Type, Value, evaluate, evaluate_lane,
};
use eggshade::internals::rules::parse_expression;
use eggshade::internals::tools::check::Edges;

const SCALARS: [Type; 8] =
    [Type::F32, Type::I32, Type::float(16), Type::float(64), Type::int(8), Type::int(16), Type::int(64), Type::BOOL];

fn facts_of(graph: &Graph, mut input: impl FnMut(&Node) -> Facts) -> Vec<Facts> {
    let mut facts: Vec<Facts> = Vec::new();
    for node in (0..graph.len()).map(|index| graph[index.into()]) {
        let operands: Vec<_> = node.args().iter().map(|&arg| (graph.ty(arg), &facts[usize::from(arg)])).collect();
        facts.push(if node.op == Op::Input { input(&node) } else { Facts::of(&node, &operands) });
    }
    facts
}

fn known(expression: &str) -> Facts {
    let mut graph = Graph::default();
    let root = parse_expression(expression, &mut graph).unwrap().root;
    facts_of(&graph, |node| Facts::unknown(node.ty))[usize::from(root)]
}

/// Up to twelve operations over four inputs and two constants, mostly of one type.
fn random_graph(edges: &mut Edges) -> Graph {
    let (mut graph, main) = (Graph::default(), edges.pick(&SCALARS));
    for (index, ty) in [main, main, main.with_lanes(3), Type::I32].into_iter().enumerate() {
        graph.input(ty, index);
    }
    for ty in [main, Type::I32] {
        graph.constant(edges.scalar(ty));
    }
    for _ in 0..80 {
        let op = edges.pick(Op::ALL);
        let count = if op == Op::Vec { 3 } else { op.signature().operands.len() };
        let args: Vec<Value> = (0..count).map(|_| Value::from(edges.below(graph.len() as u64) as usize)).collect();
        if graph.len() < 18 && op != Op::Column {
            graph.try_op(op, &args, Mode::FREE, 0);
        }
    }
    graph
}

#[test]
fn facts_hold_for_every_value_within_the_operands_facts() {
    let mut claims = 0;
    for seed in 0..2500 {
        let mut edges = Edges::new(seed, seed % 2 == 0);
        let graph = random_graph(&mut edges);
        let inputs: Vec<Type> = (0..4).map(|index| graph.ty(index.into())).collect();
        let ends: Vec<[Scalar; 2]> = inputs.iter().map(|ty| [(); 2].map(|()| edges.scalar(ty.scalar()))).collect();
        let facts = facts_of(&graph, |node| match ends[node.imm as usize].map(Facts::exactly) {
            _ if edges.below(5) == 0 => Facts::unknown(node.ty),
            [a, b] => a.join(&b),
        });
        for _ in 0..10 {
            let mut values: Vec<Lanes> = Vec::new();
            for (index, node) in (0..graph.len()).map(|index| (index, graph[index.into()])) {
                let mut inside = || {
                    let end = edges.pick(&ends[index]);
                    let drawn = (0..6).map(|_| edges.scalar(end.ty)).find(|&value| facts[index].allows(value));
                    drawn.filter(|_| edges.below(2) == 0).or(Some(end))
                };
                let args: Vec<_> =
                    node.args().iter().map(|&arg| (graph.ty(arg), &values[usize::from(arg)][..])).collect();
                let lanes = if index < inputs.len() {
                    (0..node.ty.size()).map(|_| inside()).collect()
                } else {
                    evaluate(&node, &args)
                };
                for &lane in lanes.iter().flatten() {
                    let given: Vec<_> = node.args().iter().map(|&arg| facts[usize::from(arg)]).collect();
                    assert!(
                        facts[index].allows(lane),
                        "seed {seed}: {node} of {args:?} is {lane}: {:?} from {given:?}",
                        facts[index]
                    );
                }
                claims += usize::from(index >= 6 && facts[index] != Facts::unknown(node.ty));
                values.push(lanes);
            }
        }
    }
    assert!(claims > 50_000, "only {claims} facts said anything");
}

#[test]
fn ranges_and_bits_decide_comparisons() {
    for (expression, truth) in [
        ("(fge (fmul (fsat x) 255.0) 0.0)", Some(true)),
        ("(flt (fmul x x) 0.0)", Some(false)),
        ("(flt (fdot v:3 v) 0.0)", Some(false)),
        ("(flt (fmul x y) 0.0)", None),
        ("(fge (fmul x x) 0.0)", None),
        ("(fge (fmax (fsqrt x) 0.0) 0.0)", Some(true)),
        ("(fge 255.0 (u2f32 (ushr i 24)))", Some(true)),
        ("(ult (ishl (ushr i 24) 2) 1021)", Some(true)),
        ("(ult (ishl (ushr i 24) 2) 1020)", None),
        ("(ine (iand (iadd (imul i 4) 8) 3) 0)", Some(false)),
        ("(ult (umod i 10) 10)", Some(true)),
        ("(ilt (imax i 0) 0)", Some(false)),
        ("(feq (fstep 0.0 (fsmoothstep a b x)) 1.0)", Some(true)),
        ("(flt 3.2 (facos x))", Some(false)),
        ("(flt (facos (fsat x)) 1.6)", Some(true)),
        ("(flt 3.2 (fabs (fatan2 y x)))", Some(false)),
        ("(flt 1.0 (fmodf x))", Some(false)),
        ("(flt (fmodf (fabs x)) 0.0)", Some(false)),
        ("(ult (bit_count i) 33)", Some(true)),
        ("(ult (find_lsb i) 32)", None),
        ("(ult (ufind_msb (ior i 1)) 32)", Some(true)),
        ("(fltu (fsqrt x) -1.0)", None),
        ("(fgeu (fsqrt x) -1.0)", Some(true)),
        ("(fneo x x)", Some(false)),
    ] {
        assert_eq!(known(expression).truth(), truth, "{expression}");
    }
}

#[test]
fn bounds_allow_for_fusing_and_for_approximate_hardware() {
    // Rounded, the product is at most 1. Fused, the difference can be just below 0.
    assert!(known("(fsub 1.0 (fmul (u2f32 (ushr i 24)) 0.003921569))").interval().low < 0.0);
    assert!(known("(fcos x)").interval().high > 1.0);
}

#[test]
fn a_bound_gives_a_range_and_high_bits() {
    let facts = Facts::up_to(Type::I32, 63);
    assert!(facts.is_below(64) && !facts.is_below(63) && facts.signed_range() == (0, 63));
    assert_eq!(Facts::up_to(Type::I32, 0).constant(), Some(Scalar::new(Type::I32, 0)));
}

#[test]
fn nan_spreads_only_where_it_must() {
    assert!(known("(fsin (fadd x nan))").is_nan());
    assert!(!known("(fmulz x (fadd y nan))").is_nan());
    assert_eq!(known("(fsat (fadd x nan))").constant(), Some(Scalar::new(Type::F32, 0)));
}

#[test]
fn merging_stops_narrowing_and_reports_clashes() {
    let number = |bits: u64| Facts::exactly(Scalar::new(Type::I32, bits));
    let mut facts = Facts::unknown(Type::I32);
    let changes =
        (0..1000).filter(|step| facts.meet(&number(0).join(&number(u64::from(u32::MAX) - 2 * step))).unwrap()).count();
    assert!((1..50).contains(&changes), "{changes}");
    assert_eq!(facts.meet(&number(4)), Ok(true));
    assert_eq!(facts.meet(&number(4)), Ok(false));
    assert_eq!(facts.meet(&number(5)), Err(Clash(Scalar::new(Type::I32, 4), Scalar::new(Type::I32, 5))));
}

#[test]
fn folding_agrees_with_native_arithmetic() {
    type Native<T> = (Op, fn(T, T) -> Option<T>);
    let floats: [Native<f32>; 8] = [
        (Op::Fadd, |a, b| Some(a + b)),
        (Op::Fmul, |a, b| Some(a * b)),
        (Op::Fdiv, |a, b| Some(a / b)),
        (Op::Frcp, |a, _| Some(a.recip())),
        (Op::Fsqrt, |a, _| Some(a.sqrt())),
        (Op::Ffma, |a, b| Some(a.mul_add(b, a))),
        (Op::Ffract, |a, _| Some(a - a.floor())),
        (Op::FroundEven, |a, _| Some(a.round_ties_even())),
    ];
    let integers: [Native<i16>; 8] = [
        (Op::Imul, |a, b| Some(a.wrapping_mul(b))),
        (Op::Iabs, |a, _| Some(a.wrapping_abs())),
        (Op::Idiv, i16::checked_div),
        (Op::Irem, i16::checked_rem),
        (Op::Imod, |a, b| {
            a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
        }),
        (Op::Udiv, |a, b| (a as u16).checked_div(b as u16).map(|quotient| quotient as i16)),
        (Op::Imax, |a, b| Some(a.max(b))),
        (Op::ExtractI8, |a, b| a.to_le_bytes().get(b as usize).map(|&byte| (byte as i8).into())),
    ];
    let mut edges = Edges::new(1, false);
    let mut compare = |op: Op, ty: Type, native: &dyn Fn(u64, u64) -> Option<u64>| {
        for _ in 0..3000 {
            let (a, b) = (edges.scalar(ty), edges.scalar(ty));
            let folded = evaluate_lane(op, ty, &[a, b, a][..op.signature().operands.len()]);
            let expected = native(a.bits, b.bits).map(|bits| Scalar::new(ty, bits));
            assert!(folded.zip(expected).map_or(folded == expected, |(x, y)| x.same(y)), "{op} {a} {b}: {folded:?}");
        }
    };
    let float = |bits: u64| f32::from_bits(bits as u32);
    for (op, native) in floats {
        compare(op, Type::F32, &|a, b| native(float(a), float(b)).map(|result| result.to_bits().into()));
    }
    for (op, native) in integers {
        compare(op, Type::new(Kind::Int, 16), &|a, b| native(a as i16, b as i16).map(|result| result as u64));
    }
}
