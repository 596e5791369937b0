//! A depth pass and a main pass compute the same bits for a position, wherever it passes on its way. Each shader is
//! built with and without `MAIN`, optimized, read back and run.

mod common;

use eggshade::internals::ir::Lanes;
use eggshade::internals::ir::interpret::run;
use eggshade::{Options, Program, RuleSet, Target};

const SEEDS: u64 = 12;

const RESOURCES: &str = "#version 450
layout(binding = 0) uniform Camera { mat4 P, V, M, S; vec4 light[4], wind; int count; };
layout(binding = 1) buffer Instances { mat4 instances[4]; };
layout(binding = 2) buffer Feedback { vec4 feedback[4]; };
layout(binding = 3) uniform sampler2D heights;
#ifdef MAIN
#define ALSO(code) code
#else
#define ALSO(code)
#endif
";
/// The interpreter seeds an attribute by its id, so both passes meet the attributes first, and keep all functions.
const VERTEX: &str = "layout(location = 0) in vec3 first; layout(location = 1) in vec4 second;
vec3 at = first; vec4 n = second;
#define p vec4(at, 1.0)
ALSO(layout(location = 0) out vec4 other;)
ALSO(layout(location = 1) invariant out vec4 fixed_output;)
";

/// Marks every function but the first, which is `main`, as `DontInline`.
fn keep_calls(words: &mut [u32]) {
    const OP_FUNCTION: u32 = 54;
    const DONT_INLINE: u32 = 2;
    let (mut at, mut is_main) = (5, true);
    while at < words.len() {
        if words[at] & 0xffff == OP_FUNCTION && !std::mem::take(&mut is_main) {
            words[at + 3] = DONT_INLINE;
        }
        at += (words[at] >> 16) as usize;
    }
}

/// For each seed, the value of each output.
fn outputs(words: &[u32]) -> Vec<Vec<Lanes>> {
    let program = Program::from_words(words).unwrap();
    (0..SEEDS).map(|seed| run(program.shader(), seed).outputs()).collect()
}

fn optimized(words: &[u32], target: &str) -> Vec<u32> {
    let (result, _) =
        eggshade::optimize(words, &Options::new(Target::load(target).unwrap(), RuleSet::builtin())).unwrap();
    common::validate(&result);
    result
}

/// Whether each run of the main pass has the outputs of the depth pass among its own.
fn agree(depth: &[Vec<Lanes>], main: &[Vec<Lanes>]) -> bool {
    depth.iter().zip(main).all(|(depth, main)| depth.iter().all(|output| main.contains(output)))
}

/// The depth pass and the main pass.
fn passes(stage: &str, source: &str) -> Option<[Vec<u32>; 2]> {
    let source = format!("{RESOURCES}{}{source}", if stage == "vert" { VERTEX } else { "" });
    let build = |flags: &[&str]| {
        let mut words = common::glsl_with(stage, &source, flags)?;
        keep_calls(&mut words);
        Some(words)
    };
    Some([build(&["--keep-uncalled"])?, build(&["--keep-uncalled", "-DMAIN"])?])
}

#[track_caller]
fn assert_passes_agree(stage: &str, sources: &[&str]) {
    let mut faults = Vec::new();
    for source in sources {
        let Some(passes) = passes(stage, source) else { return };
        let [depth, main] = passes.each_ref().map(|words| outputs(words));
        assert!(depth.iter().flatten().flatten().any(Option::is_some) && agree(&depth, &main), "no test of {source}");
        for target in ["generic", "hsw"] {
            let [depth, main] = passes.each_ref().map(|words| outputs(&optimized(words, target)));
            faults.extend((!agree(&depth, &main)).then(|| format!("{target}: {source}")));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Each has an output that must keep its bits, and shares a phi or an instruction with the position.
const STRICT_NEIGHBOURS: [&str; 5] = [
    "void main() { vec4 q = p; if (count > 0) q = S * M * q; gl_Position = P * V * q; ALSO(fixed_output = q;) }",
    "void main() { vec4 q = p; for (int i = 0; i <= (count & 3); i++) q = S * M * q * 0.125;
        gl_Position = P * V * q; ALSO(fixed_output = q;) }",
    "void main() { vec4 q = textureLod(heights, (S * M * p).xy, 0.0); gl_Position = P * V * q; ALSO(fixed_output = q;) }",
    "void main() { vec4 q = p; if (count > 0) q = S * M * q; gl_Position = P * V * q;
        ALSO(other = fract(sin(q) * 43758.5);) }",
    "void main() { vec4 q = p; if (count > 0) q = S * M * q; gl_Position = P * V * q;
        ALSO(other = vec4(floatBitsToUint(q) & 255u);) }",
];

#[test]
fn a_stricter_output_does_not_change_the_position() {
    assert_passes_agree("vert", &STRICT_NEIGHBOURS);
    assert_passes_agree(
        "vert",
        &[
            "void main() { vec4 q = S * M * p; if (q.x > q.y) q = S * M * n; gl_Position = P * V * q;
                ALSO(fixed_output = q;) }",
            "void main() { ALSO(fixed_output = M[0] + (M * n) * wind;) vec4 q;
                if (count > 0) q = M * p * wind.x; else q = M * n * wind.y; gl_Position = P * V * q + M * p * wind.z; }",
            "void main() { gl_Position = P * V * M * p; ALSO(if ((P * V * M)[1].x > at.x) return; other = n;) }",
            "void main() { gl_Position = P * V * M * p; ALSO(precise vec4 q = V * M * n; other = q;) }",
        ],
    );
}

#[test]
fn the_position_does_not_change_a_stricter_output() {
    for source in STRICT_NEIGHBOURS {
        let Some([depth, main]) = passes("vert", source) else { return };
        let (positions, before, after) = (outputs(&depth), outputs(&main), outputs(&optimized(&main, "generic")));
        assert_ne!(before, after, "the position was not rewritten in {source}");
        for ((position, before), after) in positions.iter().zip(before).zip(after) {
            let mut others = before.iter().zip(&after).filter(|pair| !position.contains(pair.0));
            assert!(others.all(|(before, after)| before == after), "{source}");
        }
    }
}

#[test]
fn a_position_that_comes_from_a_buffer_is_the_same_whatever_else_is_written() {
    assert_passes_agree(
        "vert",
        &[
            "void main() { vec4 a = instances[1][0] * at.x * wind.x; ALSO(feedback[count & 3] = P * V * n;)
                gl_Position = a + instances[1][0] * at.y * wind.x; }",
            "void main() { ALSO(feedback[0] = n;) gl_Position = P * V * instances[1] * p; }",
            "void main() { feedback[1] = V * M * p; ALSO(instances[0] = V * M; memoryBarrier();)
                gl_Position = P * S * feedback[1]; }",
        ],
    );
}

#[test]
fn a_position_that_passes_through_an_array_or_a_structure_is_the_same_whatever_else_is_there() {
    assert_passes_agree(
        "vert",
        &[
            "struct Context { mat4 pv; vec4 world; vec4 l[4]; } c;
             void main() { c.pv = P * V; c.world = M * p; gl_Position = c.pv * c.world;
                ALSO(for (int i = 0; i < 4; i++) c.l[i] = light[i] - c.world; other = c.l[count & 3];) }",
            "void main() { mat4 m[2] = mat4[](P * V, S); gl_Position = m[0] * M * p; ALSO(other = m[count & 1] * n;) }",
            "void main() { vec4 a[4]; a[0] = V * M * p; a[1] = S * M * n; ALSO(a[2] = V * M * n; a[3] = fract(V * M * p);)
                gl_Position = P * S * floor(a[count & 1]) + V * M * p; ALSO(other = a[count & 3];) }",
        ],
    );
}

#[test]
fn a_position_that_passes_through_a_call_is_the_same_whatever_else_is_called() {
    assert_passes_agree(
        "vert",
        &[
            "vec4 place(vec4 q) { return V * M * q; } vec4 shade(vec4 q) { return V * M * q * 3.0 + S * V * q; }
             void main() { gl_Position = P * S * place(S * M * p); ALSO(other = shade(V * M * n);) }",
            "vec4 place(vec4 q) { return V * M * q; }
             void main() { gl_Position = P * S * place(p); ALSO(other = fract(place(S * M * n));) }",
            "mat4 pv; vec4 shade() { return pv * n; }
             void main() { pv = P * V; gl_Position = pv * M * p; ALSO(other = shade();) }",
        ],
    );
}

#[test]
fn a_position_that_passes_through_another_output_is_the_same_however_that_is_indexed() {
    assert_passes_agree(
        "tesc",
        &["layout(vertices = 1) out; layout(location = 0) in vec4 at[]; ALSO(layout(location = 0) out vec4 other[];)
           void main() { gl_out[gl_InvocationID].gl_Position = V * M * at[0];
               ALSO(other[gl_InvocationID] = V * M * gl_out[gl_InvocationID].gl_Position;)
               gl_out[gl_InvocationID].gl_Position = P * S * gl_out[gl_InvocationID].gl_Position; }"],
    );
}

#[test]
fn a_position_that_passes_through_a_variable_is_the_same_whatever_else_overwrites_it() {
    assert_passes_agree(
        "vert",
        &[
            "mat4 pv; void reset() { pv = S; }
             void main() { pv = P * V; gl_Position = pv * M * p; ALSO(reset(); other = pv * n;) }",
            "mat4 pv; void reset() { pv = S; }
             void main() { ALSO(reset(); other = pv * n;) pv = P * V; if (count > 0) pv = P * S;
                gl_Position = pv * M * p; }",
            "void turn(inout vec4 q) { q = S * q; }
             void main() { vec4 q = V * M * p; gl_Position = P * S * q; ALSO(turn(q); other = q;) }",
            "void main() { vec4 a[2]; a[0] = V * M * p; gl_Position = P * S * a[0];
                ALSO(a[count & 1] = n; other = a[0];) }",
            "vec4 a[4]; void main() { a[0] = V * M * p; a[1] = S * M * n; ALSO(a[2 + (count & 1)] = V * S * n;)
                gl_Position = P * S * a[0] + a[1]; }",
        ],
    );
}
