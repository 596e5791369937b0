//! Random programs full of calls, early returns and variables store the same before and after.

use std::process::Command;

use eggshade::internals::ir::interpret::Random;
use spirv::Op;

use crate::{common, count, machine, or_skip, rewrite};

const PROGRAMS: u64 = 5;
const FUNCTIONS: usize = 8;
const INPUTS: u32 = 12;

struct Generator {
    random: Random,
    /// How many functions there are to call.
    functions: usize,
    /// How many calls this function may still make, which bounds the time that a run takes.
    calls: usize,
}

impl Generator {
    fn place(&mut self) -> &'static str {
        const FIXED: [&str; 10] = ["x", "y", "y", "g", "v.x", "v.y", "s.a", "s.v.y", "t[1]", "n.inner.a"];
        const INDEXED: [&str; 3] = ["u[x & 1u]", "w[y & 1u]", "n.list[x & 1u]"];
        self.random.pick(&[&FIXED[..], &INDEXED].concat())
    }

    fn value(&mut self) -> String {
        match self.random.below(6) {
            0 => format!("{}u", self.random.below(9)),
            1 if self.functions > 0 && self.calls > 0 => {
                self.calls -= 1;
                format!("f{}({}, y)", self.random.below(self.functions), self.place())
            }
            2 => self.place().into(),
            3 => format!("({} ? {} : 5u)", self.test(), self.place()),
            _ => format!("({} * 3u {} {})", self.place(), self.random.pick(&["+", "-", "^"]), self.value()),
        }
    }

    fn test(&mut self) -> String {
        match self.random.below(10) {
            0 => self.random.pick(&["true", "false"]).into(),
            1 => format!("({} && {} < 9u)", self.test(), self.value()),
            _ => format!("(({} >> {}u) & 1u) == 0u", self.place(), self.random.below(3)),
        }
    }

    fn block(&mut self, depth: usize, in_loop: bool) -> String {
        let statements: String = (0..=self.random.below(2)).map(|_| self.statement(depth, in_loop)).collect();
        match self.random.below(8) {
            0..3 => format!("{{ {statements} return {}; }}", self.value()),
            3 if in_loop => format!("{{ {statements} {}; }}", self.random.pick(&["break", "continue"])),
            _ => format!("{{ {statements} }}"),
        }
    }

    fn statement(&mut self, depth: usize, in_loop: bool) -> String {
        let inner = depth.saturating_sub(1);
        match self.random.below(if depth == 0 { 4 } else { 10 }) {
            0 | 1 => format!("{} = {};\n", self.place(), self.value()),
            2 => format!("data.result = {} + data.result * 31u;\n", self.value()),
            3 => self
                .random
                .pick(&["v = s.v.yx;", "s = S(x, v);", "t = u;", "u = t;", "w += v;", "n = N(s, u);", "s = n.inner;"])
                .into(),
            4 | 5 => format!("if ({}) {}\n", self.test(), self.block(inner, in_loop)),
            6 => format!("if ({}) {} else {}\n", self.test(), self.block(inner, in_loop), self.block(inner, in_loop)),
            7 => format!("for (uint i = 0u; i < 2u; i++) {}\n", self.block(inner, true)),
            8 => format!("do {} while (false);\n", self.block(inner, true)),
            _ => {
                let selector = self.place();
                let cases = ["case 0u:", "case 1u:", "default:"].map(|label| {
                    format!("{label} {} {}\n", self.block(inner, in_loop), self.random.pick(&["break;", "break;", ""]))
                });
                format!("switch ({selector} & 3u) {{ {} }}\n", cases.concat())
            }
        }
    }
}

fn program(seed: u64) -> String {
    let mut generator = Generator { random: Random::keyed(&[seed]), functions: 0, calls: 0 };
    let mut source = String::from(
        "#version 450
        layout(binding = 0) buffer Data { uint first; uint result; uvec2 results[8]; } data;
        struct S { uint a; uvec2 v; };
        struct N { S inner; uint list[2]; };
        uint g = 1u;\n",
    );
    let mut calls = String::new();
    for index in 0..FUNCTIONS {
        (generator.functions, generator.calls) = (index.min(3), 1);
        let body: String = (0..3).map(|_| generator.statement(3, false)).collect();
        source += &format!(
            "uint f{index}(uint x, inout uint y) {{
                uvec2 v = uvec2(x, y), w = v; S s = S(y, v); uint t[2] = uint[](x, 1u), u[2] = uint[](2u, y);
                N first = N(s, u), n = first;
                {body} return {};
            }}\n",
            generator.value()
        );
        calls += &format!("data.results[{index}].x = f{index}(data.first + {index}u, y);\n");
        calls += &format!("data.results[{index}].y = y + g;\n");
    }
    format!("{source} void main() {{ uint y = data.first * 7u; {calls} }}")
}

#[track_caller]
fn assert_stores_the_same(input: &[u32], seed: u64) -> Vec<u32> {
    let output = rewrite(input);
    for first in 0..INPUTS {
        let contents = |_, index| if index == 0 { first } else { 0xdead_beef };
        let buffers = machine::Buffers { memory_of: &|binding| binding, contents: &contents };
        let (expected, steps) = machine::run(input, &buffers, usize::MAX);
        assert!(expected.written.len() >= 2 * FUNCTIONS);
        assert_eq!(
            machine::run(&output, &buffers, 20 * steps).0,
            expected,
            "seed {seed}, input {first}:\n{}",
            program(seed)
        );
    }
    output
}

#[test]
fn front_end_output_stores_the_same() {
    let (mut before, mut after) = (0, 0);
    for seed in 0..PROGRAMS {
        let input = or_skip!(common::glsl("comp", &program(seed)));
        before += count(&input, Op::Function) - 1;
        after += count(&assert_stores_the_same(&input, seed), Op::Function) - 1;
    }
    assert!(after * 4 < before, "{after} of {before} functions were not inlined");
}

#[test]
fn a_shader_with_a_position_stores_the_same() {
    for seed in 2 * PROGRAMS..3 * PROGRAMS {
        let source = program(seed).replace("void main() {", "void main() { gl_Position = vec4(0.0);");
        assert_stores_the_same(&or_skip!(common::glsl("vert", &source)), seed);
    }
}

#[test]
fn callees_that_already_have_phis_store_the_same() {
    or_skip!(common::have("spirv-opt").then_some(()));
    for seed in PROGRAMS..2 * PROGRAMS {
        let source = common::to_bytes(&or_skip!(common::glsl("comp", &program(seed))));
        let flags = ["--ssa-rewrite", "--merge-blocks", "-", "-o", "-"];
        let input = common::to_words(&common::run(Command::new("spirv-opt").args(flags), &source).ok().stdout);
        assert_stores_the_same(&input, seed);
    }
}
