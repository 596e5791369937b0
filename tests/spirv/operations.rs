//! Every operation of the table can be written, and means the same when it is read again.

use std::f64::consts::{FRAC_PI_3, FRAC_PI_6};

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::MAX_ID_BOUND;
use eggshade::internals::ir::interpret::Random;
use eggshade::internals::ir::{
    Action, Builder, Freedoms, Graph, Lanes, Mode, Node, Op, Properties, Scalar, Type, Value, evaluate,
};
use eggshade::{Options, RuleSet};

use crate::{common, compute, fragment, function, lift, or_skip, rewrite};

const SCALARS: [Type; 8] =
    [Type::BOOL, Type::int(8), Type::int(16), Type::I32, Type::int(64), Type::float(16), Type::F32, Type::float(64)];

/// An operation, and the types of its operands.
struct Case(Op, Vec<Type>);

fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for &op in Op::ALL.iter().filter(|op| !op.has(Properties::STRUCTURE)) {
        let operands = op.signature().operands;
        // Lanes and columns of the first operand, and of the others.
        let shapes = [
            [(1, 1); 2],
            [(3, 1); 2],
            [(3, 1), (1, 1)],
            [(1, 1), (3, 1)],
            [(2, 2); 2],
            [(2, 2), (1, 1)],
            [(2, 2), (2, 1)],
            [(2, 1); 2],
        ];
        for (scalar, shape) in SCALARS.into_iter().flat_map(|scalar| shapes.map(|shape| (scalar, shape))) {
            let ty = |(index, operand): (usize, &eggshade::internals::ir::Operand)| {
                let (lanes, columns) = shape[index.min(1)];
                let sized = if let eggshade::internals::ir::Operand::Sized(ty) = operand { *ty } else { scalar };
                sized.with_lanes(lanes).with_columns(columns)
            };
            let types: Vec<Type> = operands.iter().enumerate().map(ty).collect();
            // Vulkan has these for some sizes only, so no source holds the others.
            let widths: &[u8] = match op {
                Op::UbitfieldExtract | Op::IbitfieldExtract => &[32],
                Op::Fexp2 | Op::Flog2 | Op::Fexp | Op::Flog | Op::Fpow | Op::Fsin | Op::Fcos => &[16, 32],
                Op::Ftan | Op::Fasin | Op::Facos | Op::Fatan | Op::Fatan2 => &[16, 32],
                Op::Fsinh | Op::Fcosh | Op::Ftanh | Op::Fasinh | Op::Facosh | Op::Fatanh => &[16, 32],
                _ => &[1, 8, 16, 32, 64],
            };
            let is_new = !cases.iter().rev().take_while(|case: &&Case| case.0 == op).any(|case| case.1 == types);
            if is_new && widths.contains(&scalar.bits) && op.result_type(&types).is_some() {
                cases.push(Case(op, types));
            }
        }
    }
    cases
}

/// A seeded value that the writer cannot see to be constant, unless `visible`.
fn operand(graph: &mut Graph, ty: Type, visible: bool, random: &mut Random) -> Value {
    let mut lane = || match ty.is_float() {
        true => Scalar::from_float(ty, random.pick(&[0.0, 0.25, 0.5, 1.5, 3.0, -2.0, -1.3, f64::INFINITY])),
        false => {
            Scalar::new(ty, random.pick(&[0, 1, 1, 2, 3, 31, 32, 70, 0x8765_4321_fedc_ba98, 0x7fff_ffff_7fff_7f7f]))
        }
    };
    let lanes: Vec<Value> = (0..ty.size()).map(|_| graph.constant(lane())).collect();
    let (value, yes) = (graph.gather(ty, &lanes), graph.constant(Scalar::new(Type::BOOL, 1)));
    if visible || ty.is_matrix() { value } else { graph.op(Op::Bcsel, &[yes, value, value], Mode::FREE) }
}

/// With `as_spirv`, a shift by the width or more is undefined.
fn value_of(graph: &Graph, root: Value, as_spirv: bool) -> Lanes {
    let node = graph[root];
    let args: Vec<Lanes> = node.args().iter().map(|&arg| value_of(graph, arg, as_spirv)).collect();
    let typed: Vec<_> = node.args().iter().zip(&args).map(|(&arg, lanes)| (graph.ty(arg), &lanes[..])).collect();
    let mut lanes = evaluate(&node, &typed);
    if as_spirv && matches!(node.op, Op::Ishl | Op::Ishr | Op::Ushr) {
        for (lane, count) in lanes.iter_mut().zip(args[1].iter().cycle()) {
            *lane = lane.filter(|_| count.is_some_and(|count| count.bits < node.ty.bits.into()));
        }
    }
    lanes
}

fn type_name(ty: Type) -> String {
    match ty {
        Type::F32 => "%float".into(),
        Type::I32 => "%uint".into(),
        _ => format!("%{ty}"),
    }
}

/// A module that stores a null of each of `types`, in order.
fn storing(types: &[Type]) -> Option<Vec<u32>> {
    let mut globals = String::from("%i8 = OpTypeInt 8 1\n%i16 = OpTypeInt 16 0\n%i64 = OpTypeInt 64 1\n");
    globals += "%f16 = OpTypeFloat 16\n%f64 = OpTypeFloat 64\n";
    let shapes = SCALARS.into_iter().flat_map(|ty| {
        [1, 2, 3, 4].map(|lanes| ty.with_lanes(lanes)).into_iter().chain([ty.with_lanes(2).with_columns(2)])
    });
    for ty in shapes.filter(|ty| ty.is_float() || !ty.is_matrix()) {
        let name = type_name(ty);
        if ty.is_matrix() {
            globals += &format!("{name} = OpTypeMatrix {} 2\n", type_name(ty.with_columns(1)));
        } else if ty.lanes > 1 {
            globals += &format!("{name} = OpTypeVector {} {}\n", type_name(ty.scalar()), ty.lanes);
        }
        globals += &format!("%to_{ty} = OpTypePointer Workgroup {name}\n%null_{ty} = OpConstantNull {name}\n");
        globals += &format!("%cell_{ty} = OpVariable %to_{ty} Workgroup\n");
    }
    let stores: String = types.iter().map(|ty| format!("OpStore %cell_{ty} %null_{ty}\n")).collect();
    let capabilities = ["Int8", "Int16", "Int64", "Float16", "Float64"].map(|name| format!("OpCapability {name}\n"));
    compute(&capabilities.concat(), "", &globals, &stores)
}

#[test]
fn every_operation_is_written_with_its_meaning() {
    let cases = cases();
    for op in Op::ALL.iter().filter(|op| !op.has(Properties::STRUCTURE)) {
        assert!(cases.iter().any(|case| case.0 == *op), "no case for {op}");
    }
    let types: Vec<Type> = cases.iter().map(|Case(op, types)| op.result_type(types).unwrap()).collect();
    let (module, template) = lift(&or_skip!(storing(&types)));
    for seed in 0..6 {
        let (mut shader, mut random) = (template.clone(), Random::keyed(&[seed]));
        let before = &mut shader.functions[0];
        let mode = Mode::granting(if seed % 3 == 0 { Freedoms::empty() } else { Freedoms::all() });
        for ((Case(op, operands), &ty), store) in cases.iter().zip(&types).zip(&mut before.blocks[0].insts) {
            let args: Vec<_> =
                operands.iter().map(|&ty| operand(&mut before.graph, ty, seed % 2 == 0, &mut random)).collect();
            store.args[0] = before.graph.add(Node::new(*op, ty, &args, mode, 0));
        }
        let output = module.write(&shader, &[true], &WriteOptions::default()).words;
        common::validate(&output);
        let (before, after) = (&shader.functions[0], function(&output));
        for ((old, new), Case(op, operands)) in before.blocks[0].insts.iter().zip(&after.blocks[0].insts).zip(&cases) {
            let (old, new) = (value_of(&before.graph, old.args[0], false), value_of(&after.graph, new.args[0], true));
            let agrees =
                old.iter().zip(&new).all(|(old, new)| old.is_none_or(|old| new.is_some_and(|new| new.same(old))));
            assert!(agrees, "{op} of {operands:?}, seed {seed}: {old:?} became {new:?}");
        }
    }
}

/// Asserts that what one more rule makes of a module is not written, for `reason`.
#[track_caller]
fn assert_refused(input: &[u32], rule: &str, reason: &str) {
    let mut rules = RuleSet::builtin();
    rules.add_text("mine", rule).unwrap();
    let (output, outcome) = eggshade::optimize(input, &Options { rules: rules.into(), ..Options::default() }).unwrap();
    assert_eq!((&output[..], &outcome.changed[..], outcome.after), (input, &[false][..], outcome.before));
    assert!(matches!(&outcome.warnings[..], [only] if only.contains(reason)), "{rule}: {:?}", outcome.warnings);
}

/// A module that stores `sqrt(sqrt(x)) + inversesqrt(x)`.
fn summing(head: &str, bits: u8) -> Option<Vec<u32>> {
    let ty = if bits == 32 { "%float" } else { "%double" };
    let declaration = if bits == 32 { "" } else { "%double = OpTypeFloat 64" };
    let globals =
        format!("{declaration}\n%pointer = OpTypePointer Workgroup {ty}\n%cell = OpVariable %pointer Workgroup");
    let code = format!(
        "%x = OpLoad {ty} %cell\n%y = OpExtInst {ty} %glsl Sqrt %x\n%z = OpExtInst {ty} %glsl Sqrt %y
        %w = OpExtInst {ty} %glsl InverseSqrt %x\n%sum = OpFAdd {ty} %z %w\nOpStore %cell %sum"
    );
    compute(&format!("{head}\n%glsl = OpExtInstImport \"GLSL.std.450\""), "", &globals, &code)
}

#[test]
fn a_result_that_the_module_cannot_hold_is_reported_and_gains_nothing() {
    // The rules are wrong on purpose: no built-in one brings in a new size.
    let rule = |result: &str| format!("(rule short (fadd (fsqrt (fsqrt ?a)) (frsq ?a)) {result})");
    let mut input = or_skip!(summing("", 32));
    assert_refused(&input, &rule("(f2f32 (f2f16 ?a@32))"), "computes with f16, for which the module has no capability");
    input[3] = MAX_ID_BOUND as u32;
    assert_refused(&input, &rule("?a"), "needs more ids");
    assert_refused(&or_skip!(summing("OpCapability Float64", 64)), &rule("(fsin ?a)"), "`fsin` on f64");
}

/// What the last store of a fragment shader's `main` stores, after constants are folded.
fn stored(code: &str) -> Option<(Graph, Value)> {
    let source = "#extension GL_EXT_shader_explicit_arithmetic_types : require
        uint high(uint x, uint y) { uint upper, lower; umulExtended(x, y, upper, lower); return upper; }
        void main() { float k = 0.5;";
    let mut function = function(&fragment(&format!("{source} {code} }}"))?);
    let root = function.blocks.iter().flat_map(|block| &block.insts).last().unwrap().args[0];
    let fold = |graph: &mut Graph, _, node: Node| graph.constant_fold(&node).unwrap_or_else(|| graph.add(node));
    let root = function.rewrite_roots(&[root], fold)[0];
    Some((function.graph, root))
}

#[test]
fn library_functions_of_constants_fold() {
    for (expression, expected) in [
        ("tan(k), asin(k), acos(k), atan(k, -1.0)", [0.546_302, FRAC_PI_6, FRAC_PI_3, 2.677_945]),
        ("sinh(k), tanh(k), acosh(k + 1.0), ldexp(k, 3)", [0.521_095, 0.462_117, 0.962_424, 4.0]),
        (
            "refract(vec2(0.6, -0.8), vec2(0, 1), k), faceforward(vec2(1, 2), vec2(k), vec2(1))",
            [0.3, -0.953_939, -1.0, -2.0],
        ),
        (
            "modf(-k * 7.0, f), f, high(uint(i) << 24, 1u << 9), uaddCarry(~0u, uint(i), u) + u",
            [-0.5, -3.0, 152.0, 76.0],
        ),
        ("bitCount(i), findLSB(i), findMSB(i), bitfieldInsert(i, 3, 4, 2)", [3.0, 2.0, 6.0, 124.0]),
        ("unpackHalf2x16(packHalf2x16(vec2(k, -3))), unpackUnorm4x8(uint(i)).xy", [0.5, -3.0, 0.298_039, 0.0]),
        ("(vec4(1, 2, 3, 4) * k)[i - 74], unpack16(i).x, pack32(i16vec2(i, 1)), 0", [1.5, 76.0, 65612.0, 0.0]),
    ] {
        let (graph, root) = or_skip!(stored(&format!("int i = 76; uint u; float f; color = vec4({expression});")));
        let lanes = graph.constants(root).unwrap_or_else(|| panic!("{expression} is not folded"));
        let agrees = lanes.iter().zip(expected).all(|(lane, expected)| (lane.float() - expected).abs() < 1e-5);
        assert!(agrees, "{expression}: {lanes:?}");
    }
}

#[test]
fn a_lane_by_a_variable_index_is_a_choice_among_the_lanes() {
    let (mut graph, root) = or_skip!(stored("color = vec4((vec4(1, 2, 3, 4) * k)[n.x]);"));
    let nodes = graph.reachable([root]);
    let index =
        nodes.into_iter().find(|&value| graph[value].op == Op::Swizzle && graph.ty(value) == Type::I32).unwrap();
    for number in 0..4 {
        let known = graph.constant(Scalar::new(Type::I32, number));
        let fixed = graph.rewrite([root], |graph, old, node| if old == index { known } else { graph.add(node) });
        assert_eq!(value_of(&graph, fixed[usize::from(root)], true)[0].unwrap().float(), (number + 1) as f64 * 0.5);
    }
}

#[test]
fn both_forms_of_modf_are_arithmetic() {
    let globals = "%pair = OpTypeStruct %float %float\n%other = OpVariable %float_pointer Workgroup";
    for code in [
        "%part = OpExtInst %float %glsl Modf %x %other",
        "%both = OpExtInst %pair %glsl ModfStruct %x\n%part = OpCompositeExtract %float %both 0
        %whole = OpCompositeExtract %float %both 1\nOpStore %other %whole",
    ] {
        let code = format!("%x = OpLoad %float %shared\n{code}\nOpStore %shared %part");
        let input = or_skip!(compute("%glsl = OpExtInstImport \"GLSL.std.450\"", "", globals, &code));
        let lifted = function(&rewrite(&input));
        let stores = lifted.insts().filter(|inst| inst.action == Action::Store);
        assert_eq!(stores.map(|store| lifted.graph[store.args[0]].op).collect::<Vec<_>>(), [Op::Ftrunc, Op::Fmodf]);
    }
}

#[test]
fn a_fallback_computes_what_its_operation_does() {
    let (mut spelled, cases) = (0, cases());
    for (seed, &Case(op, ref types)) in (0..12).flat_map(|seed| cases.iter().map(move |case| (seed, case))) {
        let (mut graph, mut random) = (Graph::default(), Random::keyed(&[seed, op as u64]));
        let args: Vec<_> = types.iter().map(|&ty| operand(&mut graph, ty, true, &mut random)).collect();
        let node = Node::new(op, op.result_type(types).unwrap(), &args, Mode::FREE, 0);
        let Some(fallback) = node.fallback(&mut graph) else { continue };
        let (whole, fallback) = (graph.add(node), graph.splat(fallback, node.ty.lanes));
        let [whole, fallback] = [whole, fallback].map(|value| value_of(&graph, value, false));
        assert!(whole.iter().zip(&fallback).all(|(a, b)| a.unwrap().same(b.unwrap())), "{op}: {whole:?}, {fallback:?}");
        spelled += 1;
    }
    assert!(spelled > 1000, "{spelled}");
}
