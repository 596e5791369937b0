//! Negate and abs on sources, and the clamp on results.

use super::*;

fn clamped(op: &str, modifier: &str) -> String {
    format!("32 %1 = {op} %a, %b\n32 %2 = {modifier} %1\n32 %3 = fsat %2\n@store_output (%3)\n")
}

#[test]
fn a_clamp_over_a_modifier_is_one_instruction() {
    let cases =
        [("fmul", "fneg", "-(a.x * b.x)"), ("fadd", "fneg", "-(a.x + b.x)"), ("fmul", "fabs", "abs(a.x * b.x)")];
    for (op, modifier, glsl) in cases {
        let module = spirv(&format!("o.x = clamp({glsl}, 0.0, 1.0);"));
        for source in module.into_iter().chain([clamped(op, modifier).into_bytes()]) {
            for name in ["hsw", "icl", "rdna2"] {
                assert_ops(&listing(&source, &target(name)), &[&format!("{op}.sat")]);
            }
        }
    }
}

#[test]
fn modifiers_are_shown_on_the_sources() {
    assert_eq!(arithmetic(&listing(clamped("fadd", "fneg"), &target("icl"))), ["fadd.sat r2, -r0, -r1"]);
    assert_eq!(arithmetic(&listing(clamped("fmul", "fabs"), &target("icl"))), ["fmul.sat r2, |r0|, |r1|"]);
}

#[test]
fn a_product_with_other_users_costs_no_more() {
    let shared = clamped("fmul", "fneg") + "32 %4 = fsin %1\n@store_output (%4)\n";
    let text = listing(shared, &target("icl"));
    assert_eq!(arithmetic(&text).len(), 3, "{text}");
}

#[test]
fn a_negation_leaves_a_product_that_is_needed_anyway() {
    let both = "32 %1 = fmul %a, %b\n32 %n = fneg %a\n32 %2 = fmul %n, %b\n32 %3 = fsin %1\n32 %4 = fexp2 %2
        @store_output (%3)\n@store_output (%4)\n";
    assert_ops(&listing(both, &target("icl")), &["fmul", "fsin", "fexp2"]);
}

#[test]
fn every_spelling_of_a_clamp_is_a_saturate() {
    for clamp in ["clamp(x, 0.0, 1.0)", "min(max(x, 0.0), 1.0)", "max(min(x, 1.0), 0.0)", "min(1.0, max(0.0, x))"] {
        let Some(module) = spirv(&format!("float x = a.x * b.x; o.x = {clamp};")) else { return };
        assert_ops(&listing(module, &target("icl")), &["fmul.sat"]);
    }
}

#[test]
fn a_target_without_saturate_gets_min_and_max() {
    let options = variant("lacks = [\"fsat\"]\n[features]\nsaturate = false");
    assert_ops(&listing(clamped("fmul", "fneg"), &options), &["fmul", "fmax", "fmin"]);
}

#[test]
fn a_target_without_source_modifiers_gets_real_instructions() {
    let options = variant("[features]\nsource_modifiers = false");
    let text = listing("32 %1 = fneg %a\n32 %2 = fabs %b\n32 %3 = fpow %2, %1\n@store_output (%3)", &options);
    assert_ops(&text, &["fneg", "fabs", "fpow"]);
    assert_ops(&listing("32 %1 = fneg %a\n32 %2 = fadd %b, %1\n@store_output (%2)", &options), &["fsub"]);
}

#[test]
fn a_target_without_negate_gets_its_lowered_form() {
    let options = variant("lacks = [\"fneg\"]\n[features]\nsource_modifiers = false");
    let text = listing("32 %1 = fneg %a\n32 %2 = fexp2 %1\n@store_output (%2)", &options);
    assert!(!text.contains("fneg") && !text.contains("-r") && arithmetic(&text).len() == 2, "{text}");
}

#[test]
fn saturate_folding_can_be_switched_off() {
    let text = listing(clamped("fmul", "fneg"), &without(Pass::Saturate, target("icl")));
    assert_ops(&text, &["fmul", "fsat"]);
}
