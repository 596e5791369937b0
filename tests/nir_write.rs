//! Shaders that did not come from NIR, written as NIR that reads again and computes the same.

mod common;
mod nir_support;

use eggshade::Program;
use eggshade::internals::back::nir::print;
use eggshade::internals::ir::interpret::Random;
use eggshade::internals::ir::{
    Block, BlockId, Builder, Cfg, Exit, Function, Inst, Leaf, Mode, Op, Phi, Scalar, Shader, Terminator, Type, Value,
    verify,
};
use nir_support::assert_says;

/// The NIR of a fragment shader with this body; `None` without glslang.
fn written(functions: &str, body: &str) -> Option<String> {
    let source = format!(
        "#version 450
        layout(location = 0) flat in ivec4 n;
        layout(location = 1) in vec4 v;
        layout(location = 0) out vec4 colour;
        layout(binding = 0) uniform Block {{ mat4 big; mat3 small; }};
        {functions}
        void main() {{ colour = v; {body} }}"
    );
    let program = Program::from_words(&common::glsl("frag", &source)?).unwrap();
    let text = print(program.shader());
    assert!(assert_says(&text, program.shader()) > 0);
    assert!(!text.contains("unstructured"), "{text}");
    Some(text)
}

#[test]
fn matrices_and_compounds_are_spelled_out() {
    let body = "mat3 m = inverse(small) * transpose(small);
        for (int i = 0; i < (n.x & 3); i++) m += m * small;
        colour = big * vec4(normalize(cross(m * v.xyz, v.wzy)), smoothstep(0.0, 2.0, length(v)));";
    let Some(text) = written("", body) else { return };
    assert!(text.contains("32x16") && text.contains("frsq") && text.contains("fdot3"), "{text}");
    for lacking in ["fmatmul", "finverse", "ftranspose", "fnormalize", "fcross", "fsmoothstep", "flength", "column"] {
        assert!(!text.contains(lacking), "{text}");
    }
}

#[test]
fn a_plain_switch_needs_no_loop() {
    let body = "switch (n.x & 7) { case 0: case 3: colour *= 2.0; break; case 1: discard; default: colour += v; }";
    let Some(text) = written("", body) else { return };
    assert!(!text.contains("loop") && text.contains("@terminate"), "{text}");
}

#[test]
fn jumps_out_of_a_switch_in_a_loop() {
    let body = "for (int i = 0; i < 9; i++) {
            float kept;
            switch ((n.y + i) & 7) {
            case 0: colour.x += 1.0;
            case 1: if (colour.x > v.y) continue; kept = colour.y * v.z; break;
            case 2: if (i > 4) { kept = 2.0; break; } colour.y -= 1.0; continue;
            case 3: if (i > 7) return;
            default: kept = float(i) / v.w;
            }
            colour.z += kept;
        }";
    written("", body);
}

#[test]
fn continue_constructs_and_early_returns() {
    let functions = "float find(float x) {
            for (int i = 0; i < 4; i++) for (int j = 0; j < 3; j++) { x += v[j]; if (x > v.w) return x * float(i); }
            return -x;
        }";
    let body = "int i = 0;
        do { if ((i & 1) == 0) continue; colour.x += find(colour.y); colour.y -= 0.5; } while (++i < 5 && colour.x < 9.0);";
    let Some(text) = written(functions, body) else { return };
    assert!(text.contains("} continue {"), "{text}");
}

#[test]
fn strictness_and_the_position_survive() {
    let source = "#version 450
        layout(location = 0) in vec4 v;
        void main() { precise vec4 p = v * v + v; gl_Position = p; }";
    let Some(words) = common::glsl("vert", source) else { return };
    let text = print(Program::from_words(&words).unwrap().shader());
    assert_eq!(text.matches("// exact").count(), 2, "{text}");
    assert!(text.starts_with("shader: MESA_SHADER_VERTEX") && text.contains("VARYING_SLOT_POS"), "{text}");
}

/// Any reducible graph, with no `Merge`s. Each block mixes a phi with a value from a block that dominates it.
fn tangle(seed: u64) -> Shader {
    let mut random = Random::keyed(&[seed]);
    let count = 3 + random.below(10);
    let mut successors: Vec<Vec<BlockId>> = vec![Vec::new(); count];
    for (index, targets) in successors.iter_mut().enumerate().take(count - 1) {
        let further = (0..random.below(3)).map(|_| index + 1 + random.below(count - 1 - index));
        targets.extend(Vec::from_iter(further).into_iter().chain([index + 1]).map(|block| BlockId(block as u32)));
    }
    let forward = Cfg::new(&successors);
    let dominators = |block| Vec::from_iter(std::iter::successors(Some(block), |&block| forward.dominator(block)));
    for (targets, index) in successors.iter_mut().zip(0..).take(count - 1) {
        let header = random.pick(&dominators(BlockId(index)));
        targets.extend((header.0 > 0 && random.one_in(2)).then_some(header));
    }
    let (cfg, mut function) = (Cfg::new(&successors), Function::default());
    let states: Vec<Value> = (0..count).map(|_| function.add_leaf(Type::I32, Leaf::default())).collect();
    let mut results: Vec<Value> = Vec::new();
    for (targets, index) in successors.iter().zip(0..) {
        let loaded = function.add_leaf(Type::I32, Leaf::default());
        let earlier = results.get(random.pick(&dominators(BlockId(index))).index()).copied().unwrap_or(loaded);
        let graph = &mut function.graph;
        let mut apply = |op, left, right: Result<Value, u64>| {
            let right = right.unwrap_or_else(|bits| graph.constant(Scalar::new(Type::I32, bits)));
            graph.op(op, &[left, right], Mode::FREE)
        };
        let scaled = apply(Op::Imul, states[index as usize], Err(random.bits() | 1));
        let mixed = apply(Op::Iadd, scaled, Ok(earlier));
        let result = apply(Op::Iadd, mixed, Ok(loaded));
        let selector = apply(Op::Ushr, result, Err(30));
        let terminator = match targets[..] {
            [] => Terminator::Exit(Exit::Return, Vec::new()),
            [only] => Terminator::Jump(only),
            [then, other] => Terminator::Branch { condition: apply(Op::Ult, selector, Err(2)), targets: [then, other] },
            [default, ref cases @ ..] => {
                Terminator::Switch { selector, cases: (0..).zip(cases.to_vec()).collect(), default }
            }
        };
        let name = format!("visit{index}").into();
        let visit = Inst { name, args: vec![states[index as usize]], result: Some(loaded), ..Inst::default() };
        results.push(result);
        function.blocks.push(Block { insts: vec![visit], terminator, ..Block::default() });
    }
    for (index, &result) in states.iter().enumerate().skip(1) {
        let incoming = cfg.predecessors(BlockId(index as u32)).iter().map(|&from| (from, results[from.index()]));
        function.blocks[index].phis.push(Phi { result, incoming: incoming.collect() });
    }
    verify(&function).unwrap();
    Shader { functions: vec![function], ..Shader::default() }
}

#[test]
fn any_reducible_graph_is_structured() {
    for seed in 0..300 {
        let shader = tangle(seed);
        assert!(assert_says(&print(&shader), &shader) > 0);
    }
}
