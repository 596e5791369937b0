//! Packing for size: it undoes scalarizing, and a driver cannot tell.

use eggshade::internals::ir::{Op, Properties, Stage};
use eggshade::internals::passes::vectorize::{Goal, vectorize};
use eggshade::internals::target::{Level, lower};

use super::*;

/// The operations, sorted, that are left of a shader after it is scalarized and packed again.
fn repacked(body: &str) -> Option<Vec<String>> {
    let shader = parse(spirv(body)?).shader().clone();
    let original = &shader.functions[0];
    let (mut function, model) = (original.clone(), Target::builtin("icl").unwrap().model(Stage::Vertex).clone());
    let slots = function.live_slots(&function.definitions()).0;
    let scalars = lower(&mut function, &original.values(&slots), &[], &model, Level::Machine);
    function.assign(&slots, &scalars);
    let count = |function: &Function| Listing::new(function, &model, Default::default()).alu_count();
    let before = count(&function);

    vectorize(&mut function, &model, Goal::Size, &slots, None);
    let packed = eggshade::internals::ir::Shader { functions: vec![function.clone()], ..shader.clone() };
    assert!(compare(&shader, &packed, Tolerance::Exact).unwrap() > 0);
    assert_eq!(count(&function), before, "{body}");
    let ops = function.graph.reachable(function.values(&slots)).into_iter().map(|value| function.graph[value].op);
    let mut names: Vec<String> =
        ops.filter(|op| !op.has(Properties::STRUCTURE)).map(Op::name).map(Into::into).collect();
    names.sort();
    Some(names)
}

#[track_caller]
fn assert_repacked(body: &str, expected: &[&str]) {
    repacked(body).into_iter().for_each(|ops| assert_eq!(ops, expected, "{body}"));
}

#[test]
fn vector_arithmetic_comes_back() {
    assert_repacked("o = max(a * b.x, c) - d;", &["fadd", "fmax", "fmul", "fneg"]);
    assert_repacked("o = a * vec4(1.5, 2.5, 1.5, 3.5);", &["fmul"]);
    assert_repacked("m = (n << 3) ^ n.wzyx;", &["ishl", "ixor"]);
}

#[test]
fn dots_come_back_with_their_operands() {
    assert_repacked("o.x = dot(a.xyz + b.xyz, sin(c.xyz));", &["fadd", "fdot", "fsin"]);
    assert_repacked("o = normalize(a);", &["fdot", "fmul", "frsq"]);
}

#[test]
fn matrix_products_come_back() {
    assert_repacked("o = matrix * a;", &["fmatmul"]);
    assert_repacked("o = a * matrix;", &["fmatmul"]);
    assert_repacked("o = matrix * (matrix * a);", &["fmatmul", "fmatmul"]);
    assert_repacked("o = vec4(mat3(matrix) * a.xyz, 1.0);", &["fmatmul"]);
    assert_repacked("o.x = (matrix * a).z;", &["fmatmul"]);
}

#[test]
fn a_sum_in_another_order_is_not_made_one_dot() {
    assert_repacked("o.x = (a.x * b.x + c.x) + a.y * b.y;", &["fadd", "fadd", "fmul"]);
}

#[test]
fn work_is_not_moved_across_a_texture_fetch() {
    let body = |between: &str| {
        format!("vec4 v = a; float x = sin(v.x) * v.z; {between} float y = sin(v.y) * v.w; o = vec4(x, y, 0.0, 0.0);")
    };
    let sines = |between: &str| repacked(&body(between)).map(|ops| ops.iter().filter(|op| *op == "fsin").count());
    assert!(sines("p = textureLod(image, b.xy, 0.0);").is_none_or(|count| count == 2));
    assert!(sines("p = b;").is_none_or(|count| count == 1));
}
