//! A debugger still sees the variables of an optimized shader, and what it sees is what ships.

mod common;

use std::collections::BTreeMap;

use eggshade::{Options, Target};

const TARGETS: [&str; 3] = ["generic", "hsw", "rdna2"];

/// Each product can be regrouped, so the shader is rewritten.
const SOURCE: &str = "#version 450
layout(binding = 0) uniform U { vec4 tint; float gain; int steps; };
layout(location = 0) in vec4 a;
layout(location = 0) out vec4 color;
vec2 waves(vec2 x) { vec2 cosines = cos(x * 2.0 * 3.0); return cosines; }
void main() {
    vec3 sines = sin(a.xyz * gain * a.w);
    float floored = floor(sines.x);
    vec2 mixed = waves(a.xy);
    if (gain > 1.0) { vec2 logs = log2(mixed); for (int i = 0; i < steps; i++) mixed += logs * mixed.yx; }
    color = vec4(sines * gain * a.w * tint.x, floored) + mixed.xyxy;
}";

/// The optimized module, one line of words an instruction.
fn optimized(stage: &str, source: &str, flags: &[&str], target: &str) -> Option<Vec<Vec<String>>> {
    let input = common::glsl_with(stage, source, flags)?;
    let options = Options { target: Target::builtin(target).unwrap().into(), ..Options::default() };
    let (output, _) = eggshade::optimize(&input, &options).unwrap();
    assert_ne!(output, input);
    common::validate(&output);
    Some(
        common::disassemble(&output)?.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect(),
    )
}

/// An instruction's operation, by its name in an extended set if it is from one.
fn operation(words: &[String]) -> &str {
    let at = if words.get(1).is_some_and(|word| word == "=") { 2 } else { 0 };
    words.get(if words.get(at).is_some_and(|word| word == "OpExtInst") { 5 } else { at }).map_or("", |word| word)
}

#[test]
fn each_variable_that_is_still_computed_is_shown_with_its_value() {
    for target in TARGETS {
        let Some(lines) = optimized("frag", SOURCE, &["-gV"], target) else { return };
        let defined = |id: &str| lines.iter().find(|words| words.first().is_some_and(|it| it == id)).unwrap();
        let mut shown = BTreeMap::<&str, Vec<&str>>::new();
        for record in lines.iter().filter(|words| operation(words) == "DebugValue") {
            let mut value = defined(&record[7]);
            while matches!(operation(value), "OpCompositeExtract" | "OpVectorShuffle" | "OpCompositeConstruct") {
                value = defined(&value[4]);
            }
            shown.entry(defined(&defined(&record[6])[6])[3].trim_matches('"')).or_default().push(operation(value));
        }
        for (variable, made_by) in [("sines", "Sin"), ("floored", "Floor"), ("cosines", "Cos"), ("logs", "Log2")] {
            let is_right = shown.get(variable).is_some_and(|values| values.iter().all(|&it| it == made_by));
            assert!(is_right, "{variable} on {target}: {shown:?}");
        }
        assert!(shown["mixed"].contains(&"OpPhi") && shown["i"].contains(&"OpPhi"), "{target}: {shown:?}");
    }
}

#[test]
fn debug_information_changes_no_arithmetic() {
    let [light, mesh] = ["light.frag", "mesh.vert"].map(|it| std::fs::read_to_string(format!("examples/shaders/{it}")));
    for (stage, source) in [("frag", SOURCE), ("frag", &light.unwrap()), ("vert", &mesh.unwrap())] {
        for target in TARGETS {
            let work = |flags: &[&str]| {
                let lines = optimized(stage, source, flags, target)?;
                let code = lines.iter().map(|words| operation(words)).skip_while(|&it| it != "OpFunction");
                let only_moves = |it: &str| it.contains("Composite") || it == "OpVectorShuffle";
                let is_work = |it: &&str| !it.starts_with("Debug") && !it.ends_with("Line") && !only_moves(it);
                Some(code.filter(is_work).map(String::from).collect::<Vec<_>>())
            };
            assert_eq!(work(&["-gV"]), work(&[]), "{stage} on {target}");
        }
    }
}
