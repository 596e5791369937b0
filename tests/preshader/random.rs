//! Random control flow, most of which uniforms decide.

use eggshade::internals::ir::interpret::Random;

use crate::moving::{checked, limited, options, source};

/// Integers, so that the result must be exact. `v` starts as an input, and the others as uniforms.
const VARIABLES: [&str; 7] = ["a", "a", "b", "b", "c", "c", "v"];

fn expression(random: &mut Random) -> String {
    let (left, right) = (random.pick(&VARIABLES), random.pick(&["a", "b", "c", "push.mode", "3"]));
    match random.below(4) {
        0 => format!("{left} / ({right} & 7 | 1) + 5"),
        1 => format!("{left} * 77 + int(weights[{right} & 31].x > 0.5)"),
        _ => format!("({left} {} {right}) * 41", random.pick(&["+", "^", "*"])),
    }
}

fn statements(random: &mut Random, depth: u32, in_loop: bool) -> String {
    let statement = |random: &mut Random| {
        let test = format!("({} & {}) == 0", random.pick(&VARIABLES), random.pick(&[1, 2, 3]));
        let kind = random.below(if depth == 0 { 5 } else { 10 });
        let mut inner = |in_loop: bool| statements(random, depth - 1, in_loop);
        match kind {
            4 if in_loop => format!("if ({test}) {};", random.pick(&["break", "continue", "break", "return"])),
            5 | 6 => format!("if ({test}) {{ {} }} else {{ {} }}", inner(in_loop), inner(in_loop)),
            7 => format!("switch (b & 3) {{ case 0: {} case 2: {} break; default: c++; }}", inner(false), inner(false)),
            8 | 9 => format!("for (int i = 0; i < (u.count + {depth} & 3); i++) {{ b += i; {} }}", inner(true)),
            _ => format!("{} = {};", random.pick(&VARIABLES), expression(random)),
        }
    };
    (0..=random.below(3)).map(|_| statement(random) + "\n").collect()
}

#[test]
fn the_result_and_its_preshader_compute_what_the_input_did() {
    let (mut preshaders, mut loops) = (0, 0);
    for seed in 0..60 {
        let body =
            statements(&mut Random::keyed(&[seed]), 2, false) + &statements(&mut Random::keyed(&[seed, 1]), 3, false);
        let body = format!(
            "int a = u.count, b = int(u.width), c = push.mode, v = int(x.x > 0.5) + 2 * int(x.y > 0.5); o = x;
            {body} o = vec4(ivec4(a * v, b ^ v, c + v, v) & 1023);"
        );
        let Some(program) = source("frag", &body) else { return };
        println!("{body}");
        let options = if seed % 4 == 0 { limited(16) } else { options("icl") };
        if let Some(preshader) = checked(&program, &options).preshader {
            preshaders += 1;
            loops += usize::from(preshader.to_c().contains("while"));
        }
    }
    assert!(preshaders >= 30 && loops >= 8, "{preshaders} preshaders, {loops} with a loop");
}
