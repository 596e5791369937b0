//! Packing for speed.

use std::sync::Arc;

use eggshade::internals::ir::{Op, Stage, verify};
use eggshade::internals::passes::vectorize::{Goal, vectorize};

use super::*;

/// One `op` for each of the first `count` lanes of `%a` and `%b`, gathered and stored.
fn lanes(bits: u8, op: &str, count: usize) -> String {
    let lanes = &["x", "y", "z", "w"][..count];
    let mut text: String = lanes.iter().map(|lane| format!("{bits} %{lane} = {op} %a.{lane}, %b.{lane}\n")).collect();
    text += &format!("{bits}x{count} %v = vec{count} %{}\n", lanes.join(", %"));
    text + "@store_output (%v)\n"
}

/// The listing of a snippet that is only packed, for vec4.
#[track_caller]
fn packed(snippet: &str) -> String {
    let (before, model) = (function(snippet), Target::builtin("hsw").unwrap().model(Stage::Vertex).clone());
    let mut after = before.clone();
    vectorize(&mut after, &model, Goal::Speed, &before.slots(), None);
    verify(&after).unwrap();
    assert!(eggshade::internals::ir::interpret::compare(&before, &after, Tolerance::Exact).unwrap() > 0);
    Listing::new(&after, &model, Default::default()).to_string()
}

#[test]
fn vec4_packs_up_to_four_lanes() {
    for count in 2..=4 {
        assert_ops(&listing(lanes(32, "fmax", count), &target("hsw")), &["fmax"]);
    }
    let five = lanes(32, "fmax", 4) + "32 %e = fmax %a.x, %b.y\n@store_output (%e)\n";
    assert_ops(&listing(five, &target("hsw")), &["fmax", "fmax"]);
}

#[test]
fn packed_math_takes_exactly_two_16_bit_lanes() {
    assert_ops(&listing(lanes(16, "fmul", 2), &target("vega")), &["fmul"]);
    assert_ops(&listing(lanes(16, "iadd", 4), &target("vega")), &["iadd"; 2]);
    assert_ops(&listing(lanes(16, "fmul", 3), &target("vega")), &["fmul"; 2]);
    assert_ops(&listing(lanes(32, "fmul", 2), &target("vega")), &["fmul"; 2]);
    assert_ops(&listing(lanes(16, "fmul", 2), &target("icl")), &["fmul"; 2]);
}

#[test]
fn it_can_be_switched_off() {
    assert_ops(&listing(lanes(32, "fmax", 3), &without(Pass::Vectorize, target("hsw"))), &["fmax"; 3]);
}

#[test]
fn a_filter_vetoes_pairs() {
    let source = "32 %1 = fmul %a.x, %b.x\n32 %2 = fmul %a.y, %b.y\n32 %3 = fexp2 %1\n32 %4 = fexp2 %2
        32x2 %5 = vec2 %3, %4\n@store_output (%5)";
    let vetoing = |op: Op| Options { vectorize_filter: Some(Arc::new(move |a, _| a.op != op)), ..target("hsw") };
    assert_ops(&listing(source, &vetoing(Op::Fadd)), &["fmul", "fexp2"]);
    assert_ops(&listing(source, &vetoing(Op::Fexp2)), &["fmul", "fexp2", "fexp2"]);
    assert_ops(&listing(source, &vetoing(Op::Fmul)), &["fmul", "fmul", "fexp2"]);
}

#[test]
fn a_dominated_block_joins_its_dominator_but_not_its_sibling() {
    let branch = |before: &str, then: &str, otherwise: &str| {
        packed(&format!("32x4 %a = @load_input ()\n{before}\nif %c {{\n{then}\n}} else {{\n{otherwise}\n}}\n"))
    };
    let sine = |lane: &str| {
        format!("32 %s{lane} = fsin %a.{lane}\n32 %t{lane} = fdot2 %s{lane}.xx, %a.zw\n@store_output (%t{lane})")
    };
    assert_ops(&branch(&sine("x"), &sine("y"), ""), &["fsin", "fdot2", "fdot2"]);
    assert_ops(&branch("", &sine("x"), &sine("y")), &["fsin", "fsin", "fdot2", "fdot2"]);
}

#[test]
fn different_sources_are_packed_only_if_that_pays() {
    let over = |steps: &[&str]| {
        let mut text = "32 %x0 = @load_input () (base=0)\n32 %y0 = @load_input () (base=1)\n".to_string();
        for (index, op) in steps.iter().enumerate() {
            text.extend(["x", "y"].map(|name| format!("32 %{name}{} = {op} %{name}{index}\n", index + 1)));
        }
        packed(&format!("{text}32x2 %v = vec2 %x{0}, %y{0}\n@store_output (%v)", steps.len()))
    };
    assert_ops(&over(&["fsin"]), &["fsin", "fsin"]);
    assert_ops(&over(&["fsin", "fexp2", "ffloor"]), &["fsin", "fsin", "fexp2", "ffloor"]);
}

#[test]
fn a_costly_operation_is_worth_its_moves() {
    let divisions = "32 %1 = udiv %a, %c\n32 %2 = udiv %b, %c\n32x2 %3 = vec2 %1, %2\n@store_output (%3)";
    let priced = |price: u32| variant(&format!("[features]\nvec4 = true\n[instructions]\nudiv = {price}"));
    assert_ops(&listing(divisions, &priced(3)), &["mov", "mov", "udiv"]);
    assert_ops(&listing(divisions, &priced(2)), &["udiv", "udiv"]);
}

#[test]
fn results_written_straight_into_a_vector_need_no_moves() {
    let lengths = "32 %1 = fdot3 %a, %a\n32 %2 = fdot3 %b, %b\n32 %3 = frsq %1\n32 %4 = frsq %2
        32x3 %5 = fmul %a, %3.xxx\n32x3 %6 = fmul %b, %4.xxx\n@store_output (%5)\n@store_output (%6)";
    assert_ops(&packed(lengths), &["fdot3", "fdot3", "frsq", "fmul", "fmul"]);
}

#[test]
fn a_product_is_not_packed_away_from_its_sum() {
    let snippet = "32 %1 = fmul %a.x, %b.x\n32 %2 = fadd %1, %c\n32 %3 = fmul %a.y, %b.y\n32 %4 = fsin %3
        @store_output (%2)\n@store_output (%4)";
    assert_ops(&packed(snippet), &["ffma", "fmul", "fsin"]);
}

#[test]
fn dependent_operations_stay_apart() {
    let direct = "32 %1 = fsin %a\n32 %2 = fsin %1\n32x2 %3 = vec2 %1, %2\n@store_output (%3)";
    assert_ops(&packed(direct), &["fsin"; 2]);
    let through_the_skeleton = "32 %1 = fsin %a\n32 %t = @load_ssbo (%1)\n32 %u = fexp2 %t\n32 %2 = fsin %u
        32x2 %3 = vec2 %1, %2\n@store_output (%3)";
    assert_ops(&packed(through_the_skeleton), &["fsin", "fsin", "fexp2"]);
    // Each pair is independent, but each needs a lane of the other.
    let crossed = "32 %1 = fsin %a.x\n32 %2 = fcos %a.y\n32 %3 = fcos %1\n32 %4 = fsin %2
        32x4 %5 = vec4 %1, %4, %2, %3\n@store_output (%5)";
    assert!(arithmetic(&packed(crossed)).len() >= 3);
}

#[test]
fn exact_and_loose_operations_stay_apart() {
    let snippet = lanes(32, "fmul", 2).replacen("fmul", "fmul!", 1);
    assert_ops(&packed(&snippet), &["fmul"; 2]);
}

#[test]
fn a_division_stays_below_its_guard() {
    let snippet = "32 %0 = load_const (0x0)\n32 %1 = udiv %a.x, %b.x\n1 %c = ine %b.y, %0
        if %c {\n32 %2 = udiv %a.y, %b.y\n32 %3 = iadd %1, %2\n@store_output (%3)\n}\n32 %4 = ixor %1, %a.z\n@store_output (%4)";
    assert_eq!(packed(snippet).matches("udiv").count(), 2);
}

#[test]
fn packed_code_reaches_spirv() {
    let Some(module) =
        spirv("vec4 v = a, w = b; o = vec4(sin(v.x) + w.y, sin(v.y) + w.x, sin(v.z) + w.w, sin(v.w) + w.z);")
    else {
        return;
    };
    assert_ops(&listing(&module, &target("hsw")), &["fsin", "fadd"]);
    let words = eggshade::optimize(&common::to_words(&module), &target("hsw")).unwrap().0;
    common::validate(&words);
    let Some(text) = common::disassemble(&words) else { return };
    assert_eq!((text.matches(" Sin ").count(), text.matches("OpFAdd %v4float").count()), (1, 1), "{text}");
}

#[test]
fn other_outputs_read_what_was_packed_for_the_position() {
    let body = "vec4 v = a; float x = exp2(v.x), y = exp2(v.y); gl_Position = vec4(x, y, v.zw); o = b * y;";
    let Some(module) = spirv(body) else { return };
    assert_ops(&listing(module, &target("hsw")), &["fexp2", "mov", "fmul"]);
}

#[test]
fn long_chains_are_packed_to_their_ends() {
    const LENGTH: usize = 2000;
    let mut text = "32 %x0 = fsin %a.x\n32 %y0 = fsin %a.y\n".to_string();
    for name in ["x", "y"] {
        text.extend((0..LENGTH).map(|index| format!("32 %{name}{} = fsin %{name}{index}\n", index + 1)));
    }
    text += &format!("32x2 %v = vec2 %x{LENGTH}, %y{LENGTH}\n@store_output (%v)");
    assert_eq!(arithmetic(&packed(&text)).len(), LENGTH + 1);
}
