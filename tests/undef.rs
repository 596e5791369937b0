//! What becomes of undefs, from NIR text and from SPIR-V.

mod common;

use std::sync::Arc;

use eggshade::internals::ir::{Builder, Function, Inst, InstKind, Op, Shader, Value};
use eggshade::internals::passes::undef::{Hashes, Policy, resolve};
use eggshade::{Emit, Options, Program};

const HASH: &str = "{0xc27636b0, 0xea0fb650, 0x57a2259f, 0x83b3d390, 0x7adb2d15, 0xa7375b7b, 0x39618af8, 0x1e117cb9}";

/// A value as an s-expression, with `?` for any input.
fn show(function: &Function, value: Value) -> String {
    let node = &function.graph[value];
    let mut args: Vec<String> = node.args().iter().map(|&arg| show(function, arg)).collect();
    if node.op.has(eggshade::internals::ir::Properties::COMMUTATIVE) {
        args[..2].sort();
    }
    match node.op {
        Op::Input => "?".into(),
        Op::Undef => "undef".into(),
        Op::Const => node.to_string(),
        Op::Swizzle if function.graph.ty(node.args()[0]).is_scalar() || args[0] == "?" || args[0] == "undef" => {
            args.remove(0)
        }
        _ => format!("({node} {})", args.join(" ")),
    }
}

fn stores(shader: &Shader) -> Vec<&Inst> {
    let insts = shader.functions[0].blocks.iter().flat_map(|block| &block.insts);
    insts.filter(|inst| inst.kind == InstKind::StoreOutput).collect()
}

fn stored(shader: &Shader) -> Vec<String> {
    stores(shader).iter().map(|store| show(&shader.functions[0], store.args[0])).collect()
}

/// A fragment shader that stores each of `outputs`. `%u` and `%v` are undefs, and `%a` and `%b` inputs.
fn nir(body: &str, outputs: &[&str]) -> String {
    let store = |(output, base): (&&str, usize)| {
        let mask = if output.starts_with("%vec") { "xyzw" } else { "x" };
        format!("@store_output ({output}, %zero) (base={base}, wrmask={mask}, component=0, src_type=float32)\n")
    };
    format!(
        "shader: MESA_SHADER_FRAGMENT\nsource_blake3: {HASH}\nimpl main {{\nblock b0:\n32 %zero = load_const (0x00000000)
         32 %a = @load_input (%zero) (base=0)\n32 %b = @load_input (%zero) (base=1)
         32 %u = undefined\n32 %v = undefined\n{body}\n{}}}\n",
        outputs.iter().zip(0..).map(store).collect::<String>()
    )
}

fn under(policy: Policy) -> Options {
    Options { undef: Some(policy), ..Options::default() }
}

fn optimized(text: &str, options: &Options) -> Shader {
    let program = Program::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}"));
    program.optimize(Emit::Nir, options).unwrap().shader
}

/// What `%r` becomes under zero, nan, cheapest and keep.
fn results(body: &str) -> [String; 4] {
    Policy::ALL.map(|policy| stored(&optimized(&nir(body, &["%r"]), &under(policy))).remove(0))
}

const SUM: &str = "32 %s = fsin %a\n32 %r = fadd %s, %u";

#[test]
fn nan_wipes_out_a_sum_that_zero_would_leave() {
    assert_eq!(results(SUM), ["(fsin ?)", "NaN", "NaN", "(fadd (fsin ?) undef)"]);
}

#[test]
fn zero_wins_where_nan_wipes_out_nothing() {
    let [zero, nan, cheapest, _] = results("32 %s = fsin %a\n32 %r = fmulz %s, %u");
    assert_eq!([zero, nan, cheapest], ["0.0", "(fmulz (fsin ?) NaN)", "0.0"]);
    let [_, nan, cheapest, _] = results("32 %s = fsin %a\n32 %r = ffmaz %s, %u, %b");
    assert_eq!([nan, cheapest], ["(ffmaz (fsin ?) NaN ?)", "?"]);
    assert_eq!(results("32 %r = ffmaz %a, %b, %u")[1..3], ["NaN", "NaN"]);
}

#[test]
fn an_integer_undef_is_zero() {
    assert_eq!(results("32 %s = imul %a, %u\n32 %r = iadd %s, %b")[..3], ["?", "?", "?"]);
}

#[test]
fn each_undef_gets_its_own_choice() {
    let body = "32 %s = fsin %a\n32 %p = fadd %s, %u\n32 %c = fcos %b\n32 %q = fmulz %c, %v";
    assert_eq!(stored(&optimized(&nir(body, &["%p", "%q"]), &Options::default())), ["NaN", "0.0"]);
}

#[test]
fn an_undef_is_seen_through_movs_and_vecs() {
    let body = "32 %m = mov %u\n32x2 %w = vec2 %a, %m\n32x2 %x = vec2 %b, %b\n32x2 %y = fadd %w, %x\n32 %r = fsin %y.y";
    assert_eq!(results(body)[..3], ["(fsin ?)", "NaN", "NaN"]);
}

#[test]
fn nan_then_zero_does_not_make_them_equal() {
    let [_, nan, ..] = results("32 %s = fadd %a, %u\n32 %t = fsin %s\n32 %r = fmul %t, %zero");
    assert!(nan == "NaN" || nan == "0.0", "{nan}");
}

#[test]
fn an_undef_that_a_store_a_phi_or_a_branch_uses_stays() {
    let branch = |condition: &str| {
        format!("1 %c = {condition}\nif %c {{\nblock b1:\n@demote\n}} else {{\nblock b2:\n}}\nblock b3:")
    };
    let phi = format!("{}\n32 %p = phi b1: %u, b2: %a\n32 %r = fadd %p, %u", branch("flt %a, %b"));
    for policy in Policy::ALL {
        let shader = optimized(&nir("32 %r = fadd %a, %u", &["%r", "%u"]), &under(policy));
        assert_eq!(stored(&shader), ["(fadd ? undef)", "undef"]);

        let shader = optimized(&nir(&phi, &["%r"]), &under(policy));
        assert_eq!(stored(&shader), ["(fadd ? undef)"]);

        let shader = optimized(&nir(&branch("undefined"), &["%a"]), &under(policy));
        let function = &shader.functions[0];
        assert_eq!(show(function, function.blocks[0].terminator.args()[0]), "undef");
    }
}

#[test]
fn a_select_with_an_undef_arm_is_its_other_arm() {
    for select in ["%u, %s", "%s, %u"] {
        let [zero, nan, cheapest, keep] =
            results(&format!("32 %s = fsin %a\n1 %c = flt %a, %b\n32 %r = bcsel %c, {select}"));
        assert_eq!([zero, nan, cheapest], ["(fsin ?)"; 3]);
        assert!(keep.starts_with("(bcsel"), "{keep}");
    }
}

#[test]
fn undef_lanes_leave_the_write_mask() {
    let text = nir("32x4 %vec = vec4 %a, %u, %b, %v", &["%vec", "%u"]);
    let masks = |policy| {
        stores(&optimized(&text, &under(policy))).iter().map(|store| store.write_mask.unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(Policy::ALL.map(masks), [[0b101, 0], [0b101, 0], [0b101, 0], [0b1111, 1]]);
}

#[test]
fn a_listed_shader_gets_no_nan() {
    for (list, expected) in [(HASH.to_owned(), "(fsin ?)"), (HASH.replace("c276", "0000"), "NaN")] {
        for policy in [Policy::Nan, Policy::Cheapest] {
            let options = Options { no_nan_for: Arc::new(Hashes::parse(&list).unwrap()), ..under(policy) };
            assert_eq!(stored(&optimized(&nir(SUM, &["%r"]), &options)), [expected]);
        }
    }
}

/// How many roots each call of `price` gets.
fn priced(text: &str) -> Vec<usize> {
    let mut function = eggshade::internals::front::nir::parse(text).unwrap().shader.functions.remove(0);
    let (slots, mut calls) = (function.slots(), Vec::new());
    resolve(&mut function, &slots, Policy::Cheapest, true, &mut |_, roots| {
        calls.push(roots.len());
        0.0
    });
    let left = function.graph.reachable(function.roots());
    assert!(left.iter().all(|&value| function.graph[value].op != Op::Undef));
    calls
}

#[test]
fn pricing_sees_only_the_affected_roots_and_has_a_budget() {
    assert!(priced(&nir("32 %r = fadd %a, %b", &["%r"])).is_empty());
    assert_eq!(priced(&nir(SUM, &["%r", "%s", "%b"])), [1, 1]);
    let links = (0..1000).map(|n| format!("32 %u{n} = undefined\n32 %s{} = fadd %s{n}, %u{n}\n", n + 1));
    let chain = format!("32 %s0 = fsin %a\n{}", links.collect::<String>());
    assert!((2..=16).contains(&priced(&nir(&chain, &["%s1000"])).len()));
}

fn spirv(body: &str) -> Option<Vec<u32>> {
    let header = "#version 450\nlayout(location = 0) in vec4 v; layout(location = 0) out float o; layout(location = 1) out vec4 all;";
    common::glsl("frag", &format!("{header}\nvoid main() {{ float unset; {body} }}"))
}

/// What the module that is written stores.
fn written(words: &[u32], options: &Options) -> Vec<String> {
    let (words, _) = eggshade::optimize(words, options).unwrap();
    common::validate(&words);
    stored(Program::from_words(&words).unwrap().shader())
}

#[test]
fn spirv_gets_zero_unless_nan_is_asked_for() {
    let Some(words) = spirv("o = sin(v.x) + unset * cos(v.y) + unset;") else { return };
    assert_eq!(written(&words, &Options::default()), ["(fsin ?)"]);
    assert_eq!(written(&words, &under(Policy::Nan)), ["NaN"]);
    assert_eq!(written(&words, &under(Policy::Cheapest)), ["NaN"]);
    assert!(written(&words, &under(Policy::Keep))[0].contains("undef"));

    let hash = Program::from_words(&words).unwrap().shader().hash.clone();
    let options = Options { no_nan_for: Arc::new(Hashes::parse(&hash).unwrap()), ..under(Policy::Nan) };
    assert_eq!(written(&words, &options), ["(fsin ?)"]);
}

#[test]
fn a_forced_choice_is_made_even_where_it_gains_nothing() {
    let Some(words) = spirv("o = max(v.x, unset);") else { return };
    assert_eq!(written(&words, &under(Policy::Zero)), ["(fmax 0.0 ?)"]);
}

#[test]
fn spirv_selects_and_stores_lose_their_undefs() {
    let Some(words) = spirv("o = mix(sin(v.x), unset, cos(v.y) > v.z); vec4 part; part.xz = v.xy; all = part;") else {
        return;
    };
    assert_eq!(written(&words, &Options::default())[0], "(fsin ?)");
    let listed = Program::from_words(&words).unwrap().optimize(Emit::Nir, &Options::default()).unwrap().shader;
    assert_eq!(stores(&listed)[1].write_mask, Some(0b101));
}

#[test]
fn policies_are_read_by_name() {
    for policy in Policy::ALL {
        assert_eq!(policy.to_string().parse(), Ok(policy));
    }
    assert_eq!("NaN ".parse::<Policy>().unwrap_err().to_string(), "`NaN ` is not one of zero, nan, cheapest and keep");
}

#[test]
fn hashes_are_read_as_people_save_them() {
    let own = "5f0c1e6a9b3d2478";
    let bare = HASH.trim_matches(['{', '}']);
    let bytes = "b03676c250b60fea9f25a25790d3b383152ddb7a7b5b37a7f88a6139b97c111e";
    for text in [
        format!("{own}\n{HASH}"),
        format!("\u{feff}# broken water\r\n\r\n\t{own}  shaders/water.frag.spv\r\nsource_blake3: {HASH} // sky\r\n"),
        format!("water.spv: 0x{}\r{bare}\r", own.to_uppercase()),
        format!("{own}  deep water (final).spv\n{}", HASH.replace("390, ", "390,\n    ")),
        format!("[\"{own}\", \"{bytes}\"]"),
        format!("{bare},\n{own},"),
        format!("shader,instructions,cycles,size,hash\nwater.spv,120,340.5,1920,{own}\n{HASH}"),
        format!("shader,instructions,cycles,size,hash,registers\nwater.spv,120,340.5,1920,{own},24\n{HASH}"),
    ] {
        let hashes = Hashes::parse(&text).unwrap_or_else(|error| panic!("{error}"));
        assert!(hashes.contains(own) && hashes.contains(HASH), "{text}");
        assert!(!hashes.contains("5f0c1e6a9b3d2479") && !hashes.contains(""));
    }
    assert_eq!(Hashes::parse("\n# nothing yet\n"), Ok(Hashes::default()));
}

#[test]
fn a_damaged_hash_is_an_error_on_its_line() {
    let short = HASH.replace("0xea0fb650, ", "");
    for line in ["5f0c1e6a9b3d247", "5f0c1e6a9b3d247O", "water.spv", "5f0c1e6a9b3d2478 5f0c1e6a9b3d247", &short] {
        let error = Hashes::parse(&format!("0123456789abcdef\n{line}\n")).unwrap_err().in_file("list").to_string();
        assert!(error.contains("list:2:"), "{line}: {error}");
    }
}
