//! Lines, scopes and names follow the code, or go when asked.

use eggshade::internals::back::spirv::WriteOptions;
use spirv::Op as Spv;

use crate::{common, compute, count, or_skip, rewrite, rewrite_with};

/// The sine is on line 5 and the cosine on line 13. The calls are on lines 8 and 12.
const SOURCE: &str = "#version 450
layout(location = 0) in vec4 a;
layout(location = 0) out vec4 color;
vec4 inner(vec4 x) {
    return sin(x);
}
vec4 outer(vec4 x) {
    if (x.x > 0.0) return inner(x);
    return x;
}
void main() {
    vec4 v = outer(a);
    color = cos(v);
}";

/// The words of the last line with `marker` before the line with `needle`.
fn last_before<'a>(text: &'a str, marker: &str, needle: &str) -> Vec<&'a str> {
    let before = &text[..text.find(needle).unwrap()];
    before.lines().rfind(|line| line.contains(marker)).unwrap().split_whitespace().collect()
}

#[test]
fn inlined_code_keeps_its_line() {
    let text = or_skip!(common::disassemble(&rewrite(&or_skip!(common::glsl_with("frag", SOURCE, &["-g"])))));
    assert_eq!([" Sin ", " Cos "].map(|op| last_before(&text, "OpLine", op)[2]), ["5", "13"]);
}

#[test]
fn inlined_code_keeps_its_scope_and_knows_its_callers() {
    let text = or_skip!(common::disassemble(&rewrite(&or_skip!(common::glsl_with("frag", SOURCE, &["-gVS"])))));
    assert_eq!([" Sin ", " Cos "].map(|op| last_before(&text, "DebugLine", op)[7]), ["%uint_5", "%uint_13"]);
    let (mut lines, mut site) = (Vec::new(), last_before(&text, "DebugScope", " Sin ").get(7).copied());
    while let Some(id) = site {
        let mut definitions = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let inlined_at = definitions.find(|words| words.first() == Some(&id)).unwrap();
        lines.push(inlined_at[6]);
        site = inlined_at.get(8).copied();
    }
    assert_eq!(lines, ["%uint_8", "%uint_12"]);
    assert_eq!(last_before(&text, "DebugScope", " Cos ").len(), 7, "the cosine is not inlined");
}

#[test]
fn stripping_leaves_none() {
    let input = or_skip!(common::glsl_with("frag", SOURCE, &["-gVS"]));
    let stripped = rewrite_with(&input, WriteOptions { strip_debug: true, ..WriteOptions::default() });
    assert_eq!([Spv::Name, Spv::String, Spv::Line, Spv::ExtInst].map(|op| count(&stripped, op)), [0, 0, 0, 2]);
    let stripped = rewrite_with(&input, WriteOptions { strip_nonsemantic: true, ..WriteOptions::default() });
    assert_eq!([Spv::Extension, Spv::ExtInstImport, Spv::ExtInst].map(|op| count(&stripped, op)), [0, 1, 2]);
    assert!(count(&stripped, Spv::Name) > 0);
}

#[test]
fn a_debug_print_keeps_its_text_and_its_operands() {
    let source = "#version 450\n#extension GL_EXT_debug_printf : require
        void main() { debugPrintfEXT(\"twice is %u\", gl_WorkGroupID.x * 2u); }";
    let options = WriteOptions { strip_debug: true, ..WriteOptions::default() };
    let output = rewrite_with(&or_skip!(common::glsl("comp", source)), options);
    assert_eq!([Spv::String, Spv::IMul, Spv::ExtInst].map(|op| count(&output, op)), [1; 3]);
}

#[test]
fn a_value_keeps_its_name() {
    let code = "%x = OpLoad %float %shared\n%y = OpFSub %float %x %x\nOpStore %shared %y";
    let text = or_skip!(common::disassemble(&rewrite(&or_skip!(compute("", "OpName %y \"nothing\"", "", code)))));
    assert!(text.contains("%nothing = OpFSub"), "{text}");
}
