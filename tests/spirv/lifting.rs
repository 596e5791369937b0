//! What the IR is told about a module, and what is written back.

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::{Module, instructions};
use eggshade::internals::ir::{BlockId, Builder, Freedoms, Function, InstKind, Memory, Node, Op};
use spirv::Op as Spv;

use crate::{common, compute, count, count_kind, fragment, function, lift, nodes, or_skip, rewrite};

const SQUARE: &str = "%x = OpLoad %float %shared\n%y = OpFMul %float %x %x\nOpStore %shared %y";

/// The freedoms of a product, which must be the same after writing; `None` if it is opaque.
fn granted(head: &str, modes: &str, globals: &str) -> Option<Option<Freedoms>> {
    let input = compute(head, modes, globals, SQUARE)?;
    let of = |words: &[u32]| nodes(&function(words), Op::Fmul).first().map(|node| node.mode);
    let (module, shader) = lift(&input);
    assert_eq!(of(&module.write(&shader, &[true], &WriteOptions::default()).words), of(&input));
    Some(of(&input).map(|mode| mode.granted))
}

#[test]
fn float_controls_take_freedoms_away() {
    let controls = |mode: &str, bits: u8| {
        let head = format!("OpCapability {mode}\nOpExtension \"SPV_KHR_float_controls\"");
        granted(&head, &format!("OpExecutionMode %main {mode} {bits}"), "")
    };
    assert_eq!(or_skip!(granted("", "", "")), Some(Freedoms::all()));
    assert_eq!(or_skip!(granted("", "OpDecorate %y NoContraction", "")), Some(Freedoms::empty()));
    assert_eq!(or_skip!(controls("SignedZeroInfNanPreserve", 32)), Some(Freedoms::CONTRACT | Freedoms::REASSOC));
    for mode in ["DenormPreserve", "DenormFlushToZero", "RoundingModeRTE", "RoundingModeRTZ"] {
        assert_eq!(or_skip!(controls(mode, 32)), None);
        assert_eq!(or_skip!(controls(mode, 16)), Some(Freedoms::all()));
    }
}

#[test]
fn fast_math_modes_grant_what_they_name() {
    // By number, for older assemblers: FloatControls2, FPFastMathDefault of NSZ, and NotNaN with AllowContract.
    let head = "OpCapability !6029\nOpExtension \"SPV_KHR_float_controls2\"";
    let (default, flags) = ("OpExecutionModeId %main !6028 %float %flags\n", "%flags = OpConstant %uint 4");
    let own = "OpDecorate %y !40 !0x10001";
    assert_eq!(or_skip!(granted(head, default, flags)), Some(Freedoms::NSZ));
    assert_eq!(or_skip!(granted(head, own, "")), Some(Freedoms::NNAN | Freedoms::CONTRACT));
    assert_eq!(or_skip!(granted(head, &[default, own].concat(), flags)), Some(Freedoms::NNAN | Freedoms::CONTRACT));
}

#[test]
fn relaxed_precision_and_precise_survive_inlining() {
    let source = "mediump vec4 low(mediump vec4 x) { return x * x; }
        vec4 exact(vec4 x) { precise vec4 y = x + b; return y; }
        void main() { color = exact(low(a)); }";
    let lifted = function(&rewrite(&or_skip!(fragment(source))));
    assert!(nodes(&lifted, Op::Fmul)[0].mode.relaxed);
    assert_eq!(nodes(&lifted, Op::Fadd)[0].mode, eggshade::internals::ir::Mode::granting(Freedoms::empty()));
}

#[test]
fn no_work_moves_across_a_decorated_phi() {
    let arm = |name: &str| {
        format!(
            "%{name} = OpLabel\nOpMemoryBarrier %workgroup %acquire\n%{name}_x = OpLoad %float %shared
            %{name}_y = OpExtInst %float %glsl Sin %{name}_x\nOpBranch %end\n"
        )
    };
    let code = format!(
        "%x = OpLoad %float %shared\n%c = OpIsNan %bool %x\nOpSelectionMerge %end None\nOpBranchConditional %c %a %b
        {}{}%end = OpLabel\n%phi = OpPhi %float %a_y %a %b_y %b\nOpStore %shared %phi",
        arm("a"),
        arm("b")
    );
    let import = "OpCapability ShaderNonUniform\nOpExtension \"SPV_EXT_descriptor_indexing\"
        %glsl = OpExtInstImport \"GLSL.std.450\"";
    // The barriers keep the two loads apart.
    let barrier = "%workgroup = OpConstant %uint 2\n%acquire = OpConstant %uint 264";
    for (decoration, sines) in [("", 1), ("OpDecorate %phi RelaxedPrecision", 2), ("OpDecorate %phi NonUniform", 2)] {
        let (_, mut shader) = lift(&or_skip!(compute(import, decoration, barrier, &code)));
        eggshade::internals::pipeline::optimize_shader(&mut shader, &Default::default());
        assert_eq!(nodes(&shader.functions[0], Op::Fsin).len(), sines, "{decoration}");
    }
}

#[test]
fn what_minds_a_nan_is_written_so_again() {
    let code = "%x = OpLoad %float %shared\n%y = OpExtInst %float %glsl NClamp %x %zero %two
        %c = OpFUnordGreaterThan %bool %x %zero\n%z = OpSelect %float %c %y %two\nOpStore %shared %z";
    let constants = "%zero = OpConstant %float 0\n%two = OpConstant %float 2";
    let input = or_skip!(compute("%glsl = OpExtInstImport \"GLSL.std.450\"", "", constants, code));
    assert!(!nodes(&function(&input), Op::Fmin)[0].mode.granted.contains(Freedoms::NNAN));
    let text = or_skip!(common::disassemble(&rewrite(&input)));
    assert!(text.contains("NClamp") && text.contains("OpFUnordLessThan ") && !text.contains("NoContraction"), "{text}");
}

#[test]
fn a_minimum_of_a_maximum_is_a_clamp_only_if_its_bounds_are_in_order() {
    for (expression, instructions) in [("0.0), 1.0", 1), ("1.0), 0.0", 2), ("b), b.yzwx", 2)] {
        let input = or_skip!(fragment(&format!("void main() {{ color = min(max(a, {expression}); }}")));
        assert_eq!(count(&rewrite(&input), Spv::ExtInst), instructions, "{expression}");
    }
}

#[test]
fn a_division_keeps_its_guard_unless_its_divisor_is_safe() {
    let source = "void main() { int x = 0; if (n.y != 0) x = n.x / n.y + n.x / 3 + n.x / -1; color = vec4(x << n.z); }";
    let lifted = function(&or_skip!(fragment(source)));
    let guards: Vec<_> = nodes(&lifted, Op::Idiv).iter().map(Node::guard).collect();
    assert_eq!(guards, [Some(BlockId(1)), None, Some(BlockId(1))]);
    assert_eq!(nodes(&lifted, Op::Ishl)[0].imm, Node::COUNT_IN_RANGE);
}

fn written(function: &Function) -> Vec<Option<Memory>> {
    let insts = function.blocks.iter().flat_map(|block| &block.insts);
    insts.filter(|inst| inst.kind == InstKind::StoreOutput).map(|store| store.writes).collect()
}

#[test]
fn positions_and_invariant_outputs_are_marked() {
    let vertex = |invariant: &str| {
        let source = format!(
            "#version 450\nlayout(location = 0) in vec4 p; layout(location = 0) out vec4 o; {invariant}
            void main() {{ gl_Position = p; gl_PointSize = p.x; o = p; }}"
        );
        Some(written(&function(&common::glsl("vert", &source)?)))
    };
    let is_free = |memory: Option<Memory>| memory.is_some_and(|memory| memory.0 >= Memory::FIRST_FREE);
    assert!(
        matches!(or_skip!(vertex(""))[..], [Some(Memory::POSITION), size, other] if is_free(size) && is_free(other))
    );
    let invariant = or_skip!(vertex("invariant gl_Position; invariant o;"));
    assert!(matches!(invariant[..], [Some(Memory::INVARIANT), size, Some(Memory::INVARIANT)] if is_free(size)));
}

#[test]
fn leaves_know_their_source() {
    let source = "layout(constant_id = 7) const int count = 5; const int twice = count * 2;
        layout(binding = 0) uniform U { vec4 pad; mat4 m[2]; vec4 table[4]; layout(row_major) mat4 rows; };
        void main() { color = m[1][2] * float(twice) + rows * table[n.x]; }";
    let lifted = function(&or_skip!(fragment(source)));
    let numbers = lifted.graph.reachable(lifted.roots()).into_iter().filter(|&value| lifted.graph[value].ty.bits > 0);
    let leaves: Vec<_> = numbers.filter_map(|value| Some(&lifted.leaves[lifted.leaf_index(value)?])).collect();
    let named = |name: &str| leaves.iter().find(|leaf| leaf.name.as_deref() == Some(name)).unwrap();
    assert_eq!((named("m").uniform, named("m").offset), (true, Some(16 + 64 + 32)));
    assert_eq!((named("table").uniform, named("table").offset), (false, None));
    assert_eq!((named("rows").row_major, named("m").row_major), (true, false));
    let specialized = leaves.iter().find(|leaf| leaf.specialized).unwrap();
    assert_eq!(specialized.default.iter().map(|lane| lane.bits).collect::<Vec<_>>(), [10]);
}

#[test]
fn what_is_unused_but_visible_from_outside_survives() {
    let source = "layout(constant_id = 3) const float idle_constant = 1.0;
        layout(binding = 5) uniform IdleBlock { vec4 idle_member; };
        void main() { float dead = a.x * 12345.0; color = a; }";
    let text = or_skip!(common::disassemble(&rewrite(&or_skip!(fragment(source)))));
    for kept in ["SpecId 3", "Binding 5", "Location 2", "\"idle_constant\"", "\"IdleBlock\"", "\"idle_member\""] {
        assert!(text.contains(kept), "{kept} is missing:\n{text}");
    }
    assert!(!text.contains("12345"));
}

#[test]
fn non_uniform_stays_on_the_operand_of_a_sample() {
    let source = "#version 450\n#extension GL_EXT_nonuniform_qualifier : require
        layout(location = 0) flat in int n; layout(location = 0) out vec4 color;
        layout(binding = 0) uniform sampler2D images[];
        vec4 f(int i) { return texture(images[nonuniformEXT(i)], vec2(0.5)); }
        void main() { color = f(n) + f(n + 1); }";
    let output = rewrite(&or_skip!(common::glsl("frag", source)));
    let operands_of =
        |op: Spv| instructions(&output).filter(move |inst| inst.op() == Some(op)).map(|inst| inst.operands());
    let is_marked =
        |id: u32| operands_of(Spv::Decorate).any(|operands| operands == [id, spirv::Decoration::NonUniform as u32]);
    assert_eq!(
        operands_of(Spv::ImageSampleImplicitLod).map(|sample| is_marked(sample[2])).collect::<Vec<_>>(),
        [true; 2]
    );
}

#[test]
fn a_cube_coordinate_is_a_direction_unless_it_has_gradients() {
    let source = "layout(binding = 0) uniform samplerCube sky;
        void main() {
            color = textureLod(sky, a.xyz, 0.0) + texture(sky, a.yzw) + textureGrad(sky, b.xyz, a.xyz, a.xyz);
        }";
    let input = or_skip!(fragment(source));
    assert_eq!(nodes(&function(&input), Op::Fdirection).len(), 1);
    assert_eq!(count(&rewrite(&input), Spv::ExtInst), 0);
}

#[test]
fn types_that_may_only_be_stored_stay_opaque() {
    let source = "#version 450
        #extension GL_EXT_shader_16bit_storage : require
        #extension GL_EXT_shader_8bit_storage : require
        layout(binding = 0) uniform U { f16vec4 h; };
        layout(binding = 1) buffer B { float16_t result; uint8_t byte; };
        void main() { result = float16_t(float(h.y) * float(uint(byte))); }";
    let input = or_skip!(common::glsl_with("comp", source, &["--target-env", "vulkan1.2"]));
    assert_eq!(count_kind(&function(&input), InstKind::Arithmetic), 3);
    rewrite(&input);
}

#[test]
fn either_byte_order_gives_the_same_module() {
    let words = or_skip!(compute("", "", "", SQUARE));
    for to_bytes in [u32::to_le_bytes, u32::to_be_bytes] {
        let bytes: Vec<u8> = words.iter().copied().flat_map(to_bytes).collect();
        assert_eq!(Module::from_bytes(&bytes).unwrap().words(), words);
    }
}

#[test]
fn an_unknown_opcode_outside_functions_leaves_the_module_alone() {
    let words = or_skip!(compute("", "", "%nothing = OpUndef %float\n!0x2fff0 !1", SQUARE));
    let (module, shader) = lift(&words);
    assert_eq!(module.left_alone(), Some("it has the unknown opcode 65520"));
    assert!(shader.functions.is_empty());
    assert_eq!(module.write(&shader, &[], &WriteOptions { for_size: true, ..WriteOptions::default() }).words, words);
}

#[test]
fn an_unknown_instruction_keeps_its_words_and_operands_while_the_rest_changes() {
    let code = "%x = OpLoad %float %shared\n%same = OpFMul %float %x %one\n%y = OpFAdd %float %same %x
        %z = OpFSub %float %y %two\n%w = OpFMul %float %z %one\nOpStore %shared %w";
    let mut input = or_skip!(compute("", "", "%one = OpConstant %float 1\n%two = OpConstant %float 2", code));
    let at = instructions(&input).find(|inst| inst.op() == Some(Spv::FSub)).unwrap().offset;
    input[at] = 5 << 16 | 0xfff0;
    let (module, mut shader) = lift(&input);

    let function = &mut shader.functions[0];
    let (slots, roots) = (function.slots(), function.roots());
    let renamed = function
        .graph
        .rewrite(roots, |graph, _, node| if node.op == Op::Fmul { node.args()[0] } else { graph.add(node) });
    function.rename(&slots, &renamed);
    let mut output = module.write(&shader, &[true], &WriteOptions::default()).words;
    let moved = output.windows(5).position(|words| *words == input[at..at + 5]).unwrap();
    output[moved] = 5 << 16 | Spv::FSub as u32;
    common::validate(&output);
    assert_eq!([Spv::FMul, Spv::FAdd].map(|op| count(&output, op)), [0, 1]);
}

#[test]
fn an_unknown_instruction_set_passes_through() {
    let code = "%x = OpLoad %float %shared\n%y = OpExtInst %float %set fmax %x %x\nOpStore %shared %y";
    let input = or_skip!(compute("%set = OpExtInstImport \"OpenCL.std\"", "", "", code));
    let (module, shader) = lift(&input);
    let output = module.write(&shader, &[true], &WriteOptions::default()).words;
    let extended =
        |words: &[u32]| instructions(words).find(|inst| inst.op() == Some(Spv::ExtInst)).unwrap().words.to_vec();
    assert_eq!(extended(&output), extended(&input));
    assert_eq!([Spv::ExtInstImport, Spv::Load].map(|op| count(&output, op)), [1, 1]);
}

#[test]
fn entry_points_are_written_apart_and_share_a_callee() {
    let entry = |name: &str| {
        format!(
            "%{name} = OpFunction %void None %signature\n%{name}_entry = OpLabel
            %{name}_call = OpFunctionCall %void %main\nOpReturn\nOpFunctionEnd\n"
        )
    };
    let points = "OpEntryPoint GLCompute %one \"one\"\nOpEntryPoint GLCompute %two \"two\"
        OpExecutionMode %one LocalSize 1 1 1";
    let text = crate::compute_text("", "", "", SQUARE).replace("OpEntryPoint GLCompute %main \"main\"", points);
    let text = text.replace("OpExecutionMode %main", "OpExecutionMode %two") + &entry("one") + &entry("two");
    let (module, shader) = lift(&or_skip!(common::assemble("spv1.3", &text)));
    assert_eq!(shader.functions.iter().map(|function| &function.name).collect::<Vec<_>>(), ["one", "two"]);
    for (changed, functions) in [([true, false], 3), ([false, true], 3), ([true, true], 2)] {
        let output = module.write(&shader, &changed, &WriteOptions::default()).words;
        common::validate(&output);
        assert_eq!([Spv::Function, Spv::FMul].map(|op| count(&output, op)), [functions, 2]);
    }
}
