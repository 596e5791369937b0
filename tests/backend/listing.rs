//! The listing's text, and what the cost model's features make of an instruction.

use super::*;

#[test]
fn the_format_is_fixed() {
    let snippet = "32x4 %a = @load_input () (base=0)\n32x4 %b = @load_input () (base=1)
        32 %1 = fdot4 %a, %b\n32x2 %2 = fneg %a.xy\n32 %3 = fabs %b.z\n32x2 %4 = fmul %2, %3.xx\n32x2 %5 = fsat %4
        32x3 %6 = vec3 %1, %5.x, %5.y\n@store_output (%6)";
    let model = Target::builtin("hsw").unwrap();
    let expected = "@load_input r0\n@load_input r1\nfdot4     r2.x, r0, r1\nfmul.sat  r2.yz, -r0.xy, |r1.zz|\n\
        @store_output r2\n// 2 ALU instructions\n";
    assert_eq!(
        eggshade::internals::back::listing::print(parse(snippet).shader(), &model, Default::default()),
        expected
    );
}

#[test]
fn a_scalar_target_gets_an_instruction_a_lane() {
    let snippet = "32 %1 = fdot3 %a, %b\n32x2 %2 = fsin %c\n@store_output (%1)\n@store_output (%2)";
    assert_ops(&listing(snippet, &target("icl")), &["fmul", "ffma", "ffma", "fsin", "fsin"]);
    assert_ops(&listing(snippet, &target("hsw")), &["fdot3", "fsin"]);
}

#[test]
fn an_exact_product_is_not_fused() {
    let snippet = "32 %1 = fmul! %a, %b\n32 %2 = fadd %1, %c\n@store_output (%2)";
    assert_ops(&listing(snippet, &target("icl")), &["fmul", "fadd"]);
}

#[test]
fn immediates_go_where_the_model_lets_them() {
    let with = |constants: &str, sources: &str| format!("{constants}\n32 %r = ffma! {sources}\n@store_output (%r)");
    let one = with("32 %k = load_const (0x3e99999a)", "%a, %k, %b");
    assert_ops(&listing(&one, &target("rdna2")), &["ffma"]);
    assert_ops(&listing(&one, &target("icl")), &["mov", "ffma"]);
    let second =
        |bits: &str| with(&format!("32 %k = load_const (0x3e99999a)\n32 %l = load_const ({bits})"), "%a, %k, %l");
    assert_ops(&listing(second("0x3f000000"), &target("rdna2")), &["ffma"]);
    assert_ops(&listing(second("0x3f333333"), &target("rdna2")), &["mov", "ffma"]);
}

#[test]
fn control_flow_is_not_arithmetic() {
    let body =
        "vec4 v = a; switch (n.x) { case 1: v = b; break; case 2: return; } while (v.x < 0.0) v = sin(v); o = v;";
    let Some(module) = spirv(body) else { return };
    let text = listing(module, &target("hsw"));
    ["@switch ", "@branch ", "@jump ", "@return"].into_iter().for_each(|line| assert!(text.contains(line), "{text}"));
    assert!(text.ends_with(&format!("// {} ALU instructions\n", arithmetic(&text).len())), "{text}");
}

#[test]
fn names_stay_on_their_line() {
    let mut function = function("32 %1 = fsin %a\n@store_output (%1)");
    function.leaves.iter_mut().for_each(|leaf| leaf.name = Some("a\nfadd r0, r0\r\u{2028}\u{1b}[2J".into()));
    function.blocks[0].insts[0].name = "store\nfmul".into();
    let text = Listing::new(&function, target("icl").target.model(function.stage), Default::default()).to_string();
    assert_ops(&text, &["fsin"]);
    assert!(text.chars().all(|c| c == '\n' || (c.is_ascii() && !c.is_control())), "{text:?}");
}

#[test]
fn every_built_in_model_lists_what_the_shader_computes() {
    let body = "vec3 l = normalize((matrix * a).xyz); o = vec4(exp2(l * b.xyz) / c.xyz, clamp(sin(d.x) * 0.3 + 0.1, 0.0, 1.0));
        m = n * n + (n >> 8 & 255);";
    let Some(module) = spirv(body) else { return };
    for name in Target::builtin_names() {
        assert!(arithmetic(&listing(&module, &target(name))).len() > 10, "{name}");
    }
}
