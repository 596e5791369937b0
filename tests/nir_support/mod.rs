//! Running functions whose blocks differ, which the interpreter's traces cannot line up.

use std::hash::{BuildHasher, Hash};

use eggshade::internals::front::nir;
use eggshade::internals::ir::{
    BlockId, Cfg, Function, Kind, Lanes, Op, Scalar, Schedule, Shader, Step, Terminator, Type, Value, evaluate, verify,
};

/// The blocks that a run may pass through. The same path has up to a few times as many in NIR's shape.
const BUDGET: usize = 300;

/// An instruction with an effect, and the bits of its operands.
type Effect = (String, Vec<Vec<Option<u64>>>);

/// Small integers and plain floats, whatever the kind, since NIR text does not keep it.
fn invent(key: impl Hash, ty: Type) -> Lanes {
    let ty = if ty.kind == Kind::Opaque { Type::I32 } else { ty };
    let lane = |lane: usize| {
        let random = rustc_hash::FxBuildHasher.hash_one((&key, lane)) >> 20;
        let float = || Scalar::from_float(Type::float(ty.bits), (random % 61) as f64 / 8.0 - 3.0).bits;
        Some(Scalar::new(ty, if ty.bits < 16 || random & 64 == 0 { random % 5 } else { float() }))
    };
    (0..ty.size()).map(lane).collect()
}

/// The effects of one run, and whether it ended. A result depends on the instruction's name and operands.
fn run(function: &Function, seed: u64, budget: usize) -> (Vec<Effect>, bool) {
    let (graph, schedule) = (&function.graph, Schedule::new(function, &Cfg::of(function)));
    let initial = |index: usize| match graph[index.into()] {
        node if node.op == Op::Input => invent(seed, node.ty),
        node if node.op.is_leaf() => evaluate(&node, &[]),
        _ => Lanes::new(),
    };
    let mut values: Vec<Lanes> = (0..graph.len()).map(initial).collect();
    let (mut effects, mut block) = (Vec::new(), BlockId(0));
    for _ in 0..budget {
        for &step in &schedule.steps[block.index()] {
            let lanes = |&value: &Value| &values[usize::from(value)][..];
            match step {
                Step::Value(value) => {
                    let args: Vec<_> = graph[value].args().iter().map(|arg| (graph[*arg].ty, lanes(arg))).collect();
                    values[usize::from(value)] = evaluate(&graph[value], &args);
                }
                Step::Inst(index) => {
                    let inst = &function[block].insts[index as usize];
                    let bits = |arg| lanes(arg).iter().map(|lane| lane.map(|lane| lane.bits)).collect();
                    let args: Vec<Vec<Option<u64>>> = inst.args.iter().map(bits).collect();
                    if let Some(result) = inst.result {
                        values[usize::from(result)] = match &*inst.name {
                            "load_param" => invent(seed, graph[result].ty),
                            "vec5" | "vec8" | "vec16" => inst.args.iter().map(|arg| lanes(arg)[0]).collect(),
                            name => {
                                invent((seed, name, Vec::from_iter(args.iter().map(|arg| arg[0]))), graph[result].ty)
                            }
                        };
                    }
                    if !inst.removable && !["return_value", "terminate"].contains(&&*inst.name) {
                        effects.push((inst.name.to_string(), args));
                    }
                }
            }
        }
        let tested = function[block].terminator.args().first().map(|&value| values[usize::from(value)][0]);
        let next = match (&function[block].terminator, tested) {
            (Terminator::Exit(..), _) => return (effects, true),
            (Terminator::Jump(target), _) => *target,
            (Terminator::Branch { targets, .. }, Some(Some(tested))) => targets[usize::from(tested.bits == 0)],
            (Terminator::Switch { cases, default, .. }, Some(Some(tested))) => {
                cases.iter().find(|case| Scalar::new(tested.ty, case.0) == tested).map_or(*default, |case| case.1)
            }
            _ => return (effects, false),
        };
        let live = function[next].phis.iter().filter(|phi| schedule.is_live(phi.result));
        let edges = live.map(|phi| (phi.result, phi.incoming.iter().find(|edge| edge.0 == block).unwrap().1));
        for (result, lanes) in Vec::from_iter(edges.map(|(to, from)| (to, values[usize::from(from)].clone()))) {
            values[usize::from(result)] = lanes;
        }
        block = next;
    }
    (effects, false)
}

/// Asserts that `text` reads, computes what `shader` does, and is written back as it is. Returns how many effects
/// were compared.
#[track_caller]
pub fn assert_says(text: &str, shader: &Shader) -> usize {
    let program = nir::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(shader.functions.len(), program.shader.functions.len());
    let mut compared = 0;
    for (before, after) in shader.functions.iter().zip(&program.shader.functions) {
        verify(after).unwrap_or_else(|error| panic!("{error}\n{text}"));
        for seed in 0..6 {
            let ((wanted, ended), (got, ended_too)) = (run(before, seed, BUDGET), run(after, seed, 8 * BUDGET));
            assert!(!ended || (ended_too && wanted.len() == got.len()), "another number of effects\n{text}");
            for (wanted, got) in wanted.iter().zip(&got) {
                // A matrix is padded, and what was undefined may be anything.
                let mut lanes = wanted.1.iter().zip(&got.1).flat_map(|(wanted, got)| wanted.iter().zip(got));
                let agrees = wanted.0 == got.0 && lanes.all(|(wanted, got)| wanted.is_none() || wanted == got);
                assert!(agrees, "{wanted:?} became {got:?}\n{text}");
                compared += 1;
            }
        }
    }
    assert_eq!(program.print(&program.shader), text);
    compared
}
