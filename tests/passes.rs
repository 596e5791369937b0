//! Each pass alone, on a small shader: the IR before and after, as `tests/snapshots` has them.

mod common;

use eggshade::internals::ir::{Shader, print};
use eggshade::internals::pipeline::Scope;
use eggshade::{Emit, Options, Pass, Program, RuleSet, Target};

const FRAGMENT: &str = "#version 450
layout(binding = 0) uniform U { float k, m; int n; float table[4]; } u;
layout(binding = 1) uniform sampler2D image;
layout(location = 0) in float x; layout(location = 1) in float y; layout(location = 2) flat in int i;
layout(location = 0) out float o;";

const COMPUTE: &str = "#version 450
layout(local_size_x = 8) in;
layout(binding = 0) buffer B { uint d[]; }; layout(push_constant) uniform P { uint n, s; };
shared uint tile[12]; const uint zeros[12] = uint[](0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
#define id gl_LocalInvocationIndex
#define SWAP(by, mask) x = (x & mask) << by | (x & ~mask) >> by;
#define GUARDED(first, test) uvec2 left = first; for (uint j = 0; !all(equal(left, uvec2(0))); left -= uvec2(left.y == 0, 1), j++) if (!(test)) break; else";

fn text(shader: &Shader) -> String {
    print(&shader.functions[0], &shader.globals)
}

/// The IR before and after `pass`, if that runs. Feedback needs the rules, and the others run without any.
fn run(pass: Pass, head: &str, body: &str) -> Option<(String, Option<String>)> {
    let stage = if head == FRAGMENT { "frag" } else { "comp" };
    let program = Program::from_words(&common::glsl(stage, &format!("{head}\nvoid main() {{ {body} }}"))?).unwrap();
    let rules = if pass == Pass::Feedback { RuleSet::builtin() } else { RuleSet::default() };
    let options = Options {
        disabled: Pass::ALL.into_iter().filter(|&other| other != pass).collect(),
        variant: Scope::Everything.into(),
        ..Options::new(Target::builtin("icl").unwrap(), rules)
    };
    let optimized = program.optimize(Emit::Spirv, &options).unwrap();
    common::validate(&common::to_words(&optimized.bytes));
    program.verify(&optimized, options.float).unwrap();
    let has_run = pass == Pass::FactorPhis || optimized.outcome.passes.iter().any(|(name, _)| *name == pass.name());
    Some((text(program.shader()), has_run.then(|| text(&optimized.shader))))
}

#[test]
fn each_pass_makes_its_change() {
    let mut earlier = None;
    for (pass, head, body) in [
        (Pass::PropagateCopies, FRAGMENT, "float copy[4] = u.table; o = copy[i & 3];"),
        (Pass::Tables, FRAGMENT, "const float w[4] = float[](0.5, 1.0, 1.5, 2.0); o = w[i & 3];"),
        (Pass::Arrays, FRAGMENT, "float a[2]; a[0] = x; a[1] = y; a[i & 1] = u.k; o = a[0] * a[1];"),
        (Pass::Conditions, COMPUTE, "if (n < 4) { d[0] = 1; if (n < 8) d[1] = 2; }"),
        (Pass::Unroll, FRAGMENT, "o = x; for (int j = 0; j < 2; j++) o = sin(o) + u.table[j];"),
        (Pass::OneTripLoops, COMPUTE, "for (uint j = id; j < 4; j += 8) d[j] = n;"),
        (Pass::SpreadClearing, COMPUTE, "if (id == 0) tile = zeros; barrier(); d[id] = tile[id];"),
        (Pass::FloatUniforms, COMPUTE, "if (id < 2) d[n * id] = 1; if (id > 4) d[n * id] = 2;"),
        (Pass::Hoist, COMPUTE, "if (id < 2) d[0] = d[id] + 1; else d[1] = d[id] * 3;"),
        (Pass::IfConvert, FRAGMENT, "o = x; if (y > 0.0) o = x * u.k;"),
        (Pass::MergeBranches, FRAGMENT, "if (x < 0.0) discard; if (y < 0.0) discard; o = 1.0;"),
        (Pass::MergeArms, COMPUTE, "if (id < 2) d[id] = id * n + s; else d[id] = id * n + 7;"),
        (Pass::Clamps, FRAGMENT, "float t = 1.0 - x, curve = t * t; o = x >= 1.0 ? 0.0 : curve;"),
        (Pass::FactorPhis, FRAGMENT, "if (y > 0.0) o = exp2(sin(x)); else o = exp2(cos(y));"),
        (Pass::ReduceStrength, COMPUTE, "uint k = s; for (uint j = 0; j < (n & 7); j++) d[j * k] = j;"),
        (Pass::DeadStores, COMPUTE, "d[id] = 1; d[id] = n;"),
        (Pass::NestBreaks, COMPUTE, "for (uint j = 0; j < n; j++) { if (d[j] == s) continue; d[j] = id; }"),
        (Pass::NestBreaks, COMPUTE, "switch (0) { default: if (id < n) { d[0] = 1; break; } d[1] = 2; }"),
        (
            Pass::ThreadJumps,
            COMPUTE,
            "bool done = d[9] > s; if (id < n) { d[0] = 1; done = true; } if (!done) d[1] = 2;",
        ),
        (Pass::JoinAccesses, COMPUTE, "uint a = d[id]; if (n < 4) tile[n] = s; tile[id] = a + d[id + 1];"),
        (Pass::JoinAccesses, COMPUTE, "d[id] = n; if (n < 4) tile[n] = s; d[id + 1] = s;"),
        (Pass::LoopGuards, COMPUTE, "GUARDED(uvec2(~0u), j < n) d[j] = s;"),
        (Pass::ReverseBits, COMPUTE, "uint x = (n & 0x5) << 1 | (n >> 1) & 0x5; d[id] = ((x & 0x3) << 2) + (x >> 2);"),
        (
            Pass::ReverseBits,
            COMPUTE,
            "uint x = n << 16 | n >> 16; SWAP(1, 0x55555555u) SWAP(2, 0x33333333u) SWAP(8, 0xff00ffu) SWAP(4, 0xf0f0f0fu) d[id] = x;",
        ),
        (Pass::Feedback, COMPUTE, "if ((n - n) * s != 0) d[0] = 1; d[1] = 2;"),
    ] {
        let Some((before, after)) = run(pass, head, body) else { return };
        let after = after.unwrap_or_else(|| panic!("{} leaves\n{before}", pass.name()));
        let suffix = if earlier.replace(pass) == Some(pass) { "-2" } else { "" };
        insta::with_settings!({ omit_expression => true, description => body }, {
            insta::assert_snapshot!(format!("{}{suffix}", pass.name()), format!("{before}\nbecomes\n\n{after}"));
        });
    }
}

#[test]
fn a_pass_leaves_what_it_would_change_the_meaning_of() {
    let volatile = COMPUTE.replace("buffer B", "volatile buffer B");
    for (pass, head, body) in [
        (Pass::Clamps, FRAGMENT, "float curve = 1.0 - x * 0.1; o = x >= 10.0 ? 0.0 : curve;"),
        (Pass::Clamps, FRAGMENT, "float curve = (1.0 - x) * y; o = x >= 1.0 ? 0.0 : curve;"),
        (Pass::Clamps, FRAGMENT, "float curve = 2.0 - x; o = x >= 1.0 ? 0.0 : curve;"),
        (Pass::Conditions, COMPUTE, "if (n < 8) { d[0] = 1; if (n < 4) d[1] = 2; }"),
        (Pass::OneTripLoops, COMPUTE, "for (uint j = id; j < 9; j += 8) d[j] = n;"),
        (Pass::Hoist, COMPUTE, "if (id < 2) { d[n] = 1; d[0] = d[id]; } else d[1] = d[id];"),
        (Pass::IfConvert, FRAGMENT, "o = x; if (i != 0) o = float(u.n / i);"),
        (Pass::MergeArms, FRAGMENT, "if (y > 0.0) o = texture(image, vec2(x)).x; else o = texture(image, vec2(y)).x;"),
        (Pass::Clamps, FRAGMENT, "float q = x / y, curve = (1.0 - q) * (1.0 - q); o = q < 1.0 ? curve : 0.0;"),
        (
            Pass::MergeArms,
            FRAGMENT,
            "if (y > 0.0) o = texture(image, textureLod(image, vec2(x), 0.0).xy).x;
             else o = texture(image, textureLod(image, vec2(y), 0.0).xy).x;",
        ),
        (
            Pass::SpreadClearing,
            COMPUTE,
            "if (id >= 4) return; if (id == 0) tile = zeros; barrier(); d[id] = tile[n & 7];",
        ),
        (
            Pass::NestBreaks,
            COMPUTE,
            "for (uint j = 0; j < n; j++) { if (j > s) { if (d[j] > 0) continue; } d[j] = id; }",
        ),
        (
            Pass::ThreadJumps,
            COMPUTE,
            "bool done = d[9] > s; if (id < n) { d[0] = 1; done = true; } if (done) d[1] = 2;",
        ),
        (Pass::JoinAccesses, COMPUTE, "uint a = d[id]; if (n < 4) d[n] = s; tile[id] = a + d[id + 1];"),
        (Pass::JoinAccesses, COMPUTE, "uint a = d[id]; if (n < 4) return; tile[id] = a + d[id + 1];"),
        (Pass::JoinAccesses, COMPUTE, "d[id] = n; if (n < 4) tile[n] = d[s]; d[id + 1] = s;"),
        (Pass::JoinAccesses, COMPUTE, "tile[id] = n; if (n < 4) barrier(); tile[id + 1] = s;"),
        (Pass::JoinAccesses, &volatile, "uint a = d[id]; if (n < 4) tile[n] = s; tile[id] = a + d[id + 1];"),
        (Pass::JoinAccesses, &volatile, "d[id] = n; if (n < 4) tile[n] = s; d[id + 1] = s;"),
        (Pass::LoopGuards, COMPUTE, "GUARDED(uvec2(~0u), j <= n) d[j] = s;"),
        (Pass::LoopGuards, COMPUTE, "GUARDED(uvec2(1, 3), j < n) d[j] = s;"),
        (Pass::ReverseBits, COMPUTE, "uint x = n << 16 | n >> 16; SWAP(8, 0xff00ffu) d[id] = x;"),
        (Pass::ReverseBits, COMPUTE, "uint x = (n & 0x5) << 1 | (s >> 1) & 0x5; d[id] = (x & 0x3) << 2 | x >> 2;"),
        (Pass::DeadStores, COMPUTE, "d[id] = 1; d[0] = d[n]; d[id] = n;"),
    ] {
        let Some((_, after)) = run(pass, head, body) else { return };
        assert_eq!(after, None, "{}: {body}", pass.name());
    }
}

#[test]
fn a_structure_that_a_loop_carries_becomes_its_members() {
    let module = "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint Fragment %main \"main\" %o
        OpExecutionMode %main OriginUpperLeft\nOpName %o \"o\"\nOpDecorate %o Location 0
        %void = OpTypeVoid\n%signature = OpTypeFunction %void\n%int = OpTypeInt 32 1\n%bool = OpTypeBool
        %range = OpTypeStruct %int %int\n%pointer = OpTypePointer Output %int\n%o = OpVariable %pointer Output
        %one = OpConstant %int 1\n%nine = OpConstant %int 9\n%first = OpConstantComposite %range %one %nine
        %main = OpFunction %void None %signature\n%entry = OpLabel\nOpBranch %loop
        %loop = OpLabel\n%it = OpPhi %range %first %entry %next %loop
        %at = OpCompositeExtract %int %it 0\n%end = OpCompositeExtract %int %it 1\n%after = OpIAdd %int %at %one
        %next = OpCompositeInsert %range %after %it 0\n%goes_on = OpSLessThan %bool %after %end
        OpLoopMerge %exit %loop None\nOpBranchConditional %goes_on %loop %exit
        %exit = OpLabel\nOpStore %o %at\nOpReturn\nOpFunctionEnd";
    let Some(words) = common::assemble("spv1.0", module) else { return };
    insta::assert_snapshot!("split-phis", text(Program::from_words(&words).unwrap().shader()));
}
