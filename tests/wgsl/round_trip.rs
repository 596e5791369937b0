//! Random control flow computes the same after it was optimized and written as WGSL. naga rebuilds statements from
//! blocks and phis, and can misread a shape without saying so.

use eggshade::{Emit, Options, Program, ReadOptions};

use crate::changes;
use crate::random::Random;

const PROGRAMS: u64 = 150;
const VARIABLES: [&str; 4] = ["a", "b", "v.x", "v.y"];

/// Which jumps a statement may make.
#[derive(Clone, Copy)]
struct Jumps {
    breaks: bool,
    continues: bool,
}

struct Generator {
    random: Random,
    /// How many functions can be called.
    callees: usize,
}

impl Generator {
    fn below(&mut self, limit: usize) -> usize {
        self.random.below(limit)
    }

    fn variable(&mut self) -> &'static str {
        self.random.pick(&VARIABLES)
    }

    fn value(&mut self) -> String {
        let (x, y, k) = (self.variable(), self.variable(), 1 + self.below(30));
        match self.below(8) {
            0 => x.into(),
            1 => format!("{x} * {k} + {y} * {k}"),
            2 => format!("u32(i32({x}) >> {k}) ^ {y}"),
            3 => format!("({x} >> {k}) & 0xff"),
            4 => format!("u32(max(i32({x}), -i32({y})))"),
            5 => format!("select({x}, {y} + {k}, {})", self.condition()),
            6 if self.callees > 0 => format!("f{}({x}, {y})", self.below(self.callees)),
            _ => format!("{x} - {y} + {k}"),
        }
    }

    fn condition(&mut self) -> String {
        let (x, y) = (self.variable(), self.variable());
        match self.below(3) {
            0 => format!("({x} & 4) == 0"),
            1 => format!("i32({x}) <= i32({y})"),
            _ => format!("({x} > {y} || ({y} & 1) == 0)"),
        }
    }

    fn block(&mut self, depth: u32, jumps: Jumps) -> String {
        let statements: String = (0..1 + self.below(3)).map(|_| self.statement(depth, jumps)).collect();
        format!("{{ {statements} }}")
    }

    fn statement(&mut self, depth: u32, jumps: Jumps) -> String {
        let (condition, inner) = (self.condition(), depth.saturating_sub(1));
        let in_loop = Jumps { breaks: true, continues: true };
        match self.below(if depth == 0 { 6 } else { 11 }) {
            0 if jumps.breaks => format!("if {condition} {{ break; }}"),
            1 if jumps.continues => format!("if {condition} {{ continue; }}"),
            2 if self.random.one_in(3) => format!("if {condition} {{ return {}; }}", self.value()),
            3 => "{ let t = a; a = b; b = t; }".into(),
            6 => format!("if {condition} {}", self.block(inner, jumps)),
            7 => format!("if {condition} {} else {}", self.block(inner, jumps), self.block(inner, jumps)),
            8 => format!("for (var i = a & 3; i < 4; i++) {}", self.block(inner, in_loop)),
            9 => {
                let (body, step) = (self.block(inner, in_loop), self.value());
                format!(
                    "{{ var n = 0; loop {{ {body} continuing {{ b = {step}; n++; break if n > 2 || {condition}; }} }} }}"
                )
            }
            10 => {
                let [x, y, z] = [(); 3].map(|()| self.block(inner, Jumps { breaks: true, ..jumps }));
                format!("switch b & 7 {{ case 0, 5 {x} case 1, default {y} case 2 {z} case 3 {{}} }}")
            }
            _ => format!("{} = {};", self.variable(), self.value()),
        }
    }

    fn program(&mut self) -> String {
        let mut text = String::from("@group(0) @binding(0) var<storage, read_write> d: array<u32, 3>;\n");
        for depth in [1, 3] {
            let body = self.block(depth, Jumps { breaks: false, continues: false });
            let start = "var a = x; var b = y; var v = vec2(x ^ y, 7);";
            text += &format!(
                "fn f{}(x: u32, y: u32) -> u32 {{ {start} {body} return a * 6 + b * 6 + (v.x ^ v.y); }}\n",
                self.callees
            );
            self.callees += 1;
        }
        text + "@compute @workgroup_size(1) fn main() { d[2] = f1(d[0], d[1]); }"
    }
}

#[test]
fn random_programs_compute_the_same() {
    let (options, mut reading) = (Options::default(), ReadOptions::default());
    reading.wgsl.for_wgsl_output = true;
    let compile = |text: &[u8]| Program::parse_with(text, &reading).unwrap().words().unwrap().to_vec();
    let mut optimized = 0;
    for seed in 0..PROGRAMS {
        let mut generator = Generator { random: Random::new(&[seed]), callees: 0 };
        let source = generator.program();
        // From SPIR-V there is no source to fall back on.
        let input = compile(source.as_bytes());
        let result = Program::from_words(&input).unwrap().optimize(Emit::Wgsl, &options);
        let result = result.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{source}"));
        let output = compile(&result.bytes);
        for _ in 0..8 {
            let contents = [generator.random.number(), generator.random.number()];
            let text = String::from_utf8_lossy(&result.bytes);
            assert_eq!(changes(&output, &contents), changes(&input, &contents), "seed {seed}:\n{source}\n{text}");
        }
        optimized += u64::from(result.outcome.changed.contains(&true));
    }
    assert!(optimized > PROGRAMS / 2, "only {optimized} programs were optimized");
}
