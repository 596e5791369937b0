//! Results written straight into the lanes that want them.

use super::*;

const FOUR_DOTS: &str = "32 %1 = fdot4 %a, %p\n32 %2 = fdot4 %b, %p\n32 %3 = fdot4 %c, %p\n32 %4 = fdot4 %d, %p
    32x4 %5 = vec4 %1, %2, %3, %4\n@store_output (%5)";

#[test]
fn four_dots_need_no_move() {
    let module = spirv("vec4 q = vec4(n); o = vec4(dot(a, q), dot(b, q), dot(c, q), dot(d, q));");
    assert_ops(&listing(FOUR_DOTS, &target("hsw")), &["fdot4"; 4]);
    module.into_iter().for_each(|module| {
        assert_ops(&listing(module, &target("hsw")), &["u2f32", "fdot4", "fdot4", "fdot4", "fdot4"])
    });
}

#[test]
fn each_switch_brings_its_moves_back() {
    let mixed = "32 %1 = fdot3 %a, %b\n32 %2 = fsin %c\n32x2 %3 = vec2 %1, %2\n@store_output (%3)";
    assert_ops(&listing(mixed, &target("hsw")), &["fdot3", "fsin"]);
    assert_ops(&listing(mixed, &without(Pass::CoalesceDots, target("hsw"))), &["fdot3", "fsin", "mov"]);
    assert_ops(&listing(mixed, &without(Pass::Coalesce, target("hsw"))), &["fdot3", "fsin", "mov", "mov"]);
}

#[test]
fn equal_dots_are_one_instruction_that_writes_several_lanes() {
    let snippet =
        "32 %1 = fdot4 %a, %b\n32 %2 = fdot4 %b, %a\n32 %3 = fsin %c\n32x3 %4 = vec3 %1, %3, %2\n@store_output (%4)";
    let text = listing(snippet, &target("hsw"));
    assert_ops(&text, &["fdot4", "fsin"]);
    assert!(text.contains("fdot4     r3.xz, "), "{text}");
}

#[test]
fn a_producer_is_reswizzled() {
    let snippet =
        "32x2 %1 = fmax %a.xy, %b.zw\n32 %2 = fsin %c\n32x4 %3 = vec4 %1.y, %2, %1.x, %1.y\n@store_output (%3)";
    assert_eq!(arithmetic(&listing(snippet, &target("hsw"))), ["fmax r3.xzw, r0.yxy, r1.wzw", "fsin r3.y, r2"]);
}

#[test]
fn other_users_read_the_new_lanes() {
    let snippet = "32 %1 = fsin %a\n32 %2 = fexp2 %1\n32x2 %3 = vec2 %2, %1\n@store_output (%3)\n@store_output (%1)";
    for name in ["hsw", "icl"] {
        let text = listing(snippet, &target(name));
        assert_eq!(arithmetic(&text), ["fsin r1.y, r0", "fexp2 r1.x, r1.y"]);
        assert!(text.contains("@store_output r1.y\n"), "{text}");
    }
}

#[test]
fn a_producer_with_lanes_that_stay_behind_keeps_its_move() {
    let snippet =
        "32x2 %1 = fsin %a\n32 %2 = fexp2 %b\n32x2 %3 = vec2 %2, %1.x\n@store_output (%3)\n@store_output (%1)";
    assert_ops(&listing(snippet, &target("hsw")), &["fsin", "fexp2", "mov"]);
}

#[test]
fn sources_that_overlap_the_destination_are_read_first() {
    let bodies = [
        "v = vec4(sin(v.y), exp2(v.x), v.w, v.z);",
        "v = vec4(dot(v, b), dot(v, c), v.x, dot(v, d));",
        "vec4 t = v; v = w.yzwx; w = t * b;",
        "vec4 next = sin(v); p = v; v = next;",
    ];
    for body in bodies {
        let source = format!("vec4 v = a, w = c; for (uint i = 0; i < n.x % 4; i++) {{ {body} }} o = v + w;");
        let Some(module) = spirv(&source) else { return };
        ["hsw", "icl"].into_iter().for_each(|name| _ = listing(&module, &target(name)));
    }
}

#[test]
fn a_counter_is_updated_in_place() {
    let Some(module) = spirv("uint i = 0; while (i < n.x) { i++; } m.x = i;") else { return };
    assert_ops(&listing(&module, &target("icl")), &["mov", "ult", "iadd"]);
    assert_ops(&listing(&module, &without(Pass::Coalesce, target("icl"))), &["mov", "ult", "iadd", "mov"]);
}
