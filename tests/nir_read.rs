//! Reading NIR text, and writing it back.

mod nir_support;

use eggshade::internals::front::nir;
use eggshade::internals::ir::{Freedoms, Function, Inst, InstKind, Kind, Memory, Node, Op, Stage, Type};
use eggshade::{Emit, Options, Program};

const DUMP: &str = "shader: MESA_SHADER_FRAGMENT
source_blake3: {0x00000001, 0x00000002, 0x00000003, 0x00000004, 0x00000005, 0x00000006, 0x00000007, 0x00000008}
name: fog
inputs_read: 32
decl_var shader_in INTERP_MODE_SMOOTH none vec2 place (VARYING_SLOT_VAR0.xy, 0, 0)
decl_function main () (entrypoint)

impl main {
    con block b0:  // preds:
    con 32     %0 = load_const (0x00000000 = 0.000000)
    con 32     %1 = load_const (0x00000001)
    div 32x2   %2 = @load_input (%0 (0x0)) (base=0, dest_type=float32, io location=VARYING_SLOT_VAR0 slots=1)  // place
    con 32x8   %3 = @load_ubo (%0 (0x0), %0 (0x0)) (access=none, align_mul=16, range=32)
                    // succs: b1
    div loop  // don't unroll {
        div block b1:  // preds: b0 b4
        div 32     %4 = phi b0: %0 (0x0), b4: %11
        div 32     %5 = phi b0: %0 (0.000000), b4: %10
        div 1      %6 = ige %4, %3.h
        if %6  // flatten {
            div block b2:  // preds: b1
            break
        } else {
            div block b3:  // preds: b1, succs: b4
        }
        div block b4:  // preds: b3
        div 32x2   %7 = ffma %2.yx, %5.xx, %3.ef // preserve:inf,nan
        div 32x4   %8 = (float32)txl %7 (coord), %0 (0.000000) (lod), 0 (texture), 0 (sampler), 2D
        div 32     %9 = fsin_amd %8.z
        div 32    %10 = fsub %9, %5 // exact
        div 32    %11 = iadd.nuw %4, %1 (0x1)
    }
    con block b5:  // preds: b2
    con 32    %12 = undefined
    div 32x8  %13 = vec8 %5, %2.x, %4, %12, %3.a, %3.b, %1 (0x1), %5
                    @store_ssbo (%13, %0 (0x0), %0 (0x0)) (wrmask=abcefgh, access=none)
    block b6:
}
";

/// The text as it is written back, which must read again, compute the same and stay as it is.
#[track_caller]
fn rewritten(text: &str) -> String {
    let program = nir::parse(text).unwrap_or_else(|error| panic!("{error}"));
    let written = program.print(&program.shader);
    assert!(nir_support::assert_says(&written, &program.shader) > 0);
    written
}

#[track_caller]
fn function(text: &str) -> Function {
    rewritten(text);
    nir::parse(text).unwrap().shader.functions.remove(0)
}

fn nodes(function: &Function, op: Op) -> Vec<Node> {
    let live = function.graph.reachable(function.roots());
    live.into_iter().map(|value| function.graph[value]).filter(|node| node.op == op).collect()
}

fn insts<'a>(function: &'a Function, name: &str) -> Vec<&'a Inst> {
    function.blocks.iter().flat_map(|block| &block.insts).filter(|inst| inst.name == name).collect()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no `{part}` in\n{text}"));
}

#[test]
fn a_dump_keeps_its_header_and_what_is_opaque() {
    let written = rewritten(DUMP);
    assert!(written.starts_with(DUMP.split("    con block").next().unwrap()));
    assert_has(&written, &["(coord)", "(lod), 0 (texture), 0 (sampler), 2D", "fsin_amd", "wrmask=abcefgh", "// place"]);
    assert_has(&written, &["loop {", "break", "phi b0:", ".yx, ", ".ef // preserve:inf,nan", "// exact", "vec8"]);
    let shader = nir::parse(DUMP).unwrap().shader;
    assert!(shader.hash.starts_with("{0x00000001, 0x00000002"));
    assert_eq!(shader.functions[0].stage, Stage::Fragment);
}

#[test]
fn opaque_instructions_get_their_sort_of_work() {
    let function = function(DUMP);
    let sort = |name| (insts(&function, name)[0].kind, insts(&function, name)[0].removable);
    assert_eq!(sort("load_input"), (InstKind::LoadInput, true));
    assert_eq!(sort("load_ubo"), (InstKind::LoadUniform, true));
    assert_eq!(sort("txl"), (InstKind::Texture, true));
    assert_eq!(sort("fsin_amd"), (InstKind::Arithmetic, true));
    assert_eq!(sort("store_ssbo"), (InstKind::Store, false));
    assert_eq!(insts(&function, "store_ssbo")[0].write_mask, Some(0b1111_0111));
    let is_uniform =
        |name| function.leaves[function.leaf_index(insts(&function, name)[0].result.unwrap()).unwrap()].uniform;
    assert!(is_uniform("load_ubo") && !is_uniform("load_input"));
}

#[test]
fn an_unknown_intrinsic_stays_though_nothing_uses_it() {
    assert_has(&rewritten("32 %1 = @frobnicate (%a) (level=3)\n@store_output (%a)"), &["@frobnicate (%0) (level=3)"]);
}

#[test]
fn files_as_people_save_them() {
    let logged: String = DUMP.lines().map(|line| format!("MESA: info: {line}\n")).collect();
    let variants = [
        DUMP.replace('\n', "\r\n"),
        format!("\u{feff}{DUMP}"),
        DUMP.replace("    ", "\t"),
        DUMP.replace(' ', "\u{a0}"),
        DUMP.replace('\n', "  \n\n"),
        DUMP.trim_end().to_owned(),
        format!("starting 100% {{\nNIR (final form) for fragment shader:\n{DUMP}warning: done\nSIMD8: 12 }}\n"),
        logged,
    ];
    for variant in variants {
        assert_eq!(rewritten(&variant), rewritten(DUMP), "{variant}");
    }
}

#[test]
fn kinds_follow_uses_so_moved_floats_need_no_cast() {
    let function = function(
        "32 %x = @load_ssbo (%at)
         32 %y = @load_ssbo (%other)
         32 %zero = load_const (0x00000000)
         32 %picked = bcsel %c, %x, %zero
         32 %sum = fadd %picked, %y
         32 %whole = iadd %at, %zero
         32 %bits = iand %sum, %whole",
    );
    let casts = nodes(&function, Op::Bitcast);
    assert_eq!(casts.iter().map(|cast| cast.ty.kind).collect::<Vec<_>>(), [Kind::Int]);
    assert_eq!(nodes(&function, Op::Bcsel)[0].ty, Type::F32);
}

#[test]
fn float_flags_take_freedoms_away() {
    let granted = |line: &str| nodes(&function(line), Op::Fadd)[0].mode.granted;
    assert_eq!(granted("%1 = fadd %a, %b // the sum is not exact"), Freedoms::all());
    assert_eq!(granted("%1 = fadd! %a, %b"), Freedoms::empty());
    assert_eq!(granted("%1 = fadd %a, %b // exact, preserve:sz"), Freedoms::empty());
    assert_eq!(granted("%1 = fadd %a, %b // preserve:sz,nan"), Freedoms::all() - Freedoms::NSZ - Freedoms::NNAN);
    assert_eq!(granted("%1 = fadd %a, %b // no-reassoc"), Freedoms::all() - Freedoms::REASSOC);
    assert_has(&rewritten("%1 = fadd! %a, %b"), &["fadd! %0, %1"]);
    let controlled = |flags| {
        let body = "32 %0 = @load_input\n32 %1 = fadd %0, %0\n@store_output (%1)";
        granted(&format!(
            "shader: MESA_SHADER_VERTEX\nfloat_controls_execution_mode: {flags}\nimpl main {{\n{body}\n}}"
        ))
    };
    assert_eq!([controlled("0x00000080"), controlled("0x00000040")], [Freedoms::empty(), Freedoms::all()]);
}

#[test]
fn registers_and_wide_booleans() {
    let text = "32 %flag = @decl_reg (num_components=1, num_array_elems=0, bit_size=32, divergent=1)
        32 %no = load_const (0x00000000)
        @store_reg (%no (0x0), %flag) (base=0, wrmask=x)
        32 %less = flt32 %a, %b
        if %less {
            32 %same = ieq32 %i, %j
            32 %differs = inot %same
            @store_reg (%differs, %flag) (base=0, wrmask=x)
        }
        32 %seen = @load_reg (%flag) (base=0)
        32 %both = iand %seen, %less
        32 %picked = b32csel %both, %a, %b
        32 %mask = iadd %less, %i
        @store_output (%picked, %mask)";
    let function = function(text);
    assert_eq!(nodes(&function, Op::Iand)[0].ty, Type::BOOL);
    assert_eq!((nodes(&function, Op::Ine).len(), nodes(&function, Op::B2i32).len()), (0, 1));
    assert!(insts(&function, "load_reg")[0].reads.is_some());
    assert_eq!(insts(&function, "load_reg")[0].reads, insts(&function, "store_reg")[1].writes);
    assert_has(&rewritten(text), &["= flt32 ", "= b32csel ", "@store_reg", "@load_reg"]);
}

#[test]
fn the_position_and_invariant_outputs_are_known() {
    let writes = |declaration: &str, store: &str| {
        let text = format!(
            "shader: MESA_SHADER_VERTEX
            decl_var {declaration}
            impl main {{
                32x4 %0 = @load_input
                32 %1 = deref_var &out (shader_out vec4[1])
                32 %2 = deref_array &(*%1)[0] (shader_out vec4)  // &out[0]
                {store}
            }}"
        );
        let function = function(&text);
        let store = function.blocks[0].insts.last().unwrap();
        assert_eq!((store.kind, function.graph[store.args[0]].ty.lanes), (InstKind::StoreOutput, 4));
        store.writes.unwrap()
    };
    let plain = "shader_out INTERP_MODE_NONE none vec4[1] out (VARYING_SLOT_POS.xyzw, 0, 0)";
    let stores = [
        "@store_deref (%2, %0) (wrmask=xyzw, access=none)",
        "@store_output (%0) (base=0, io location=VARYING_SLOT_POS slots=1)",
        "@export_amd (%0) (target=12, flags=2)",
    ];
    for store in stores {
        assert_eq!(writes(plain, store), Memory::POSITION);
        assert_eq!(writes(&format!("invariant {plain}"), store), Memory::INVARIANT);
    }
    assert!(writes(&plain.replace("POS", "VAR0"), stores[0]).0 >= Memory::FIRST_FREE);
}

#[test]
fn a_snippet_has_inputs_and_outputs() {
    let function = function("16x2 %sum = fadd %a, %b.zx\n%low = u2u8 %n\n%dot = fdot3 %v, %v\n%half = fmul %dot, 0.5");
    assert_eq!(function.stage, Stage::Vertex);
    let input = |name: &str| {
        let is_named = |node: &Node| function.leaves[node.imm as usize].name.as_deref() == Some(name);
        nodes(&function, Op::Input).into_iter().find(is_named).unwrap().ty.to_string()
    };
    assert_eq!(["a", "b", "n", "v"].map(input), ["f16x2", "f16x3", "i32", "f32x3"]);
    assert_eq!(insts(&function, "store_output").len(), 3);
    assert_eq!(insts(&self::function("%1 = fneg %a\n%2 = fabs %a\n@store_output (%1)"), "store_output").len(), 1);
}

#[test]
fn a_snippet_needs_no_block_lines() {
    let text = "%c = flt %a, 1\nif %c {\n%x = fneg %a\n} else {\n%y = fabs %a\n}\n%z = phi b1: %x, b2: %y";
    assert_has(&rewritten(text), &["load_const (0x3f800000 = 1.000000)", "phi b1: %3, b2: %4"]);
}

#[test]
fn names_from_debug_information_are_no_swizzles() {
    assert_has(&rewritten("32x2 %1.x = @load_input\n32x2 %2.sum = fadd %1.x, %1.x.yx"), &["fadd %0, %0.yx"]);
}

#[test]
fn code_that_cannot_be_reached_goes() {
    let text = "loop {\nif %c {\nbreak\n} else {\nreturn\n}\n%1 = fneg %a\n@store_output (%1)\n}\n@store_output (%a)";
    assert!(!rewritten(text).contains("fneg"));
}

#[test]
fn errors_have_a_place_and_a_cause() {
    let cases = [
        ("%1 = fadd %a, %b\n%2 = fmul %1", (2, 6), "needs 2 operands"),
        ("32 %1 = fneg %a\n16 %2 = fabs %1", (2, 14), "has 32 bits"),
        ("32x2 %1 = fneg %a\n32 %2 = fabs %1.z", (2, 14), "beyond the 2"),
        ("32x2 %1 = fneg %a\n32x3 %2 = fabs %1", (2, 16), "has 2 lanes"),
        ("32 %1 = flt %a, %b", (1, 9), "bit size of 1"),
        ("32 %1 = fneg %a.xq", (1, 16), "swizzle"),
        ("24 %1 = fneg %a", (1, 1), "expected a size"),
        ("8 %1 = load_const (0x100)", (1, 19), "does not fit"),
        ("%1 = fneg %a\n%1 = fabs %a", (2, 1), "defined twice"),
        ("%1 = fneg %2\n%2 = fabs %a", (1, 11), "not defined on every path"),
        ("if %c {\n%1 = fneg %a\n}\n%2 = fabs %1", (4, 11), "not defined on every path"),
        ("if %c {\n}\n%1 = phi b1: %a", (3, 6), "no value from block b2"),
        ("if %c {\n}\n%1 = phi b0: %a", (3, 10), "leads to this phi"),
        ("%1 = fneg %a\n  break", (2, 3), "not in the body of a loop"),
        ("loop {\n%1 = fneg %a", (1, 1), "ends before"),
        ("%1 = fneg %a\n}", (2, 1), "closes nothing"),
        ("loop {\n} else {\n}", (2, 1), "follows no `if`"),
        ("shader: MESA_SHADER_VERTEX\nimpl main {\n32 %1 = fneg %7\n}", (3, 14), "never defined"),
        ("shader: MESA_SHADER_VERTEX\nname: empty\n", (2, 12), "no NIR instructions"),
        ("vec1 32 ssa_2 = fadd ssa_0, ssa_1", (1, 9), "older `ssa_N` syntax"),
        ("impl main {\n\tdecl_reg vec1 32 r0\n\tvec1 32 ssa_0 = undefined\n}", (3, 10), "older `ssa_N` syntax"),
        (&DUMP.replace("decl_var", "\u{1b}[1mdecl_var"), (5, 1), "colour codes"),
        (&format!("{DUMP}{DUMP}"), (39, 1), "a second shader"),
    ];
    for (text, place, cause) in cases {
        let error = nir::parse(text).map(|_| ()).expect_err(text);
        assert!(error.message().contains(cause) && (error.line(), error.column()) == place, "{text}\n{error}");
    }
}

#[test]
fn a_damaged_dump_never_panics() {
    let (mut refused, mut random) = (0, eggshade::internals::ir::interpret::Random::keyed(&[0]));
    let words: Vec<&str> = DUMP.split_inclusive([' ', '\n']).filter(|word| *word != " ").collect();
    for _ in 0..1500 {
        let (mut damaged, at) = (words.clone(), random.below(words.len()));
        damaged[at] = if random.one_in(4) { "" } else { random.pick(&words) };
        match nir::parse(&damaged.concat()) {
            Ok(program) => _ = nir::parse(&program.print(&program.shader)).unwrap(),
            Err(_) => refused += 1,
        }
    }
    assert!((300..1200).contains(&refused));
}

#[test]
fn depth_is_limited_and_length_is_not() {
    let nested = |depth| format!("{}@store_output (%a)\n{}", "if %c {\n".repeat(depth), "}\n".repeat(depth));
    let program = nir::parse(&nested(nir::MAX_NESTING)).unwrap();
    assert_eq!(program.print(&program.shader).matches("if %").count(), nir::MAX_NESTING);
    assert!(nir::parse(&nested(nir::MAX_NESTING + 1)).unwrap_err().message().contains("nested more than"));
    let chain: String = (0..30_000).map(|number| format!("%{} = fsin %{number}\n", number + 1)).collect();
    let program = nir::parse(&chain).unwrap();
    assert_eq!(program.print(&program.shader).matches("fsin").count(), 30_000);
}

#[test]
fn what_is_optimized_reads_again() {
    for (text, wanted) in [(DUMP, "txl"), ("%1 = fmax %a, 0.0\n%2 = fmin %1, 1.0", "fsat")] {
        let optimized = Program::parse(text.as_bytes()).unwrap().optimize(Emit::Nir, &Options::default()).unwrap();
        let written = String::from_utf8(optimized.bytes).unwrap();
        assert_has(&written, &[wanted]);
        assert!(nir_support::assert_says(&written, &optimized.shader) > 0);
    }
}

#[test]
fn a_word_that_touches_an_operands_constant_is_refused() {
    let error = nir::parse("@store_output (%4 (0x0)oops)").unwrap_err();
    assert!(error.message().contains("a space or a comma"), "{error}");
}

#[test]
fn a_second_swizzle_is_refused() {
    for text in ["@t %15 .wzma .wrma", "32 %2 = fneg %1.x .y", "32 %2 = fneg %1.x (1.0, 2.0).y"] {
        assert!(nir::parse(text).unwrap_err().message().contains("one swizzle at most"), "{text}");
    }
}
