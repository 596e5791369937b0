//! The three forms of one description: data, C and Rust.

use std::process::Command;

use eggshade::internals::ir::{Op, Scalar, Type, evaluate_lane};
use eggshade::internals::pipeline::preshader::host::{Description, Number, Operation, Step};
use eggshade::internals::pipeline::preshader::{Block, Input, Member, Output, Preshader, PreshaderError};

use crate::common;

const FLOATS: [f32; 12] = [0.0, -0.0, 0.3, 1.0, -1.0, 2.5, -7.75, 3e9, -1e38, f32::INFINITY, -f32::INFINITY, f32::NAN];
const INTEGERS: [u32; 12] = [0, 1, 2, 3, 7, 24, 31, 32, 0x7fff_ffff, 0x8000_0000, -7_i32 as u32, u32::MAX];

/// A preshader that reads push constants of this size, and gives the results of these steps.
fn preshader(size: u32, steps: Vec<Step>, results: impl IntoIterator<Item = u32>) -> Preshader {
    let hostile = "*/ ??/\n#error\r\u{202e} \\";
    let member = |(step, at): (u32, u32)| Member { offset: 4 * at, meaning: hostile.into(), line: Some(3), step };
    let values: Vec<Member> = results.into_iter().zip(0..).map(member).collect();
    let inputs = vec![Input { block: Block::PushConstants, size, name: hostile.into() }];
    let output = Output { set: 0, binding: 7, size: 4 * values.len() as u32 };
    let description = Description { function: "f".into(), inputs, output, values, steps };
    Preshader::new(description).unwrap().named("2d/é--sky.frag")
}

fn read(number: Number, word: u32) -> Step {
    Step::Read { number, input: 0, offset: 4 * word, plus: None }
}

/// Reads three floats and three integers, and applies every operation to them.
fn every_operation() -> Preshader {
    let mut steps: Vec<Step> =
        (0..6).map(|at| read(if at < 3 { Number::Float } else { Number::Integer }, at)).collect();
    for &operation in Operation::ALL {
        let arg = |at: u32| at + if operation.operands().get(at as usize) == Some(&Number::Integer) { 3 } else { 0 };
        steps.push(Step::Apply(operation, [0, 1, 2].map(arg)));
    }
    let results = 6..steps.len() as u32;
    preshader(24, steps, results)
}

/// Every pair of edge values, beside a third.
fn edge_inputs() -> Vec<Vec<u32>> {
    let picks = (0..144).map(|pair| [pair / 12, pair % 12, pair * 5 % 11]);
    picks.map(|picks| [picks.map(|at| FLOATS[at].to_bits()), picks.map(|at| INTEGERS[at])].concat()).collect()
}

/// Adds up the floats after a count, by a loop that reads past the block's end if the count says so.
fn sum_of_first() -> Preshader {
    let steps = vec![
        read(Number::Integer, 0),
        Step::Constant(Number::Integer, 4),
        Step::Constant(Number::Float, 0.5_f32.to_bits()),
        Step::Apply(Operation::Imul, [0, 1, 0]),
        Step::Variable(1),
        Step::Variable(2),
        Step::Read { number: Number::Float, input: 0, offset: 0, plus: Some(4) },
        Step::Apply(Operation::Fadd, [5, 6, 0]),
        Step::Apply(Operation::Ult, [4, 3, 0]),
        Step::Apply(Operation::Iadd, [4, 1, 0]),
        Step::Assign { variable: 4, value: 9 },
        Step::Assign { variable: 5, value: 7 },
        Step::Repeat { start: 6, condition: 8 },
    ];
    preshader(16, steps, [7])
}

fn sums() -> Vec<Vec<u32>> {
    [1, 3, 1000].map(|count| vec![count, 1_f32.to_bits(), 2_f32.to_bits(), 4_f32.to_bits()]).into()
}

pub fn evaluate(preshader: &Preshader, input: &[u32]) -> Vec<u32> {
    let mut output = vec![0xaa; preshader.output().size as usize];
    preshader.run(&[&common::to_bytes(input)], &mut output).unwrap();
    common::to_words(&output)
}

/// Compiles a program around a preshader's source, and gives its results for some inputs.
fn compiled(preshader: &Preshader, compiler: &[&str], inputs: &[Vec<u32>]) -> Option<Vec<u32>> {
    common::have(compiler[0]).then_some(())?;
    let (function, size) = (preshader.function(), preshader.inputs()[0].size);
    let source = match compiler[0] {
        "rustc" => format!(
            "{}fn main() {{ use std::io::{{Read, Write}}; let mut block = [0; {size}];
                assert!({function}(&block[1..]).is_none());
                while std::io::stdin().read_exact(&mut block).is_ok() {{
                    std::io::stdout().write_all(&{function}(&block).unwrap()).unwrap(); }} }}",
            preshader.to_rust()
        ),
        _ => format!(
            "{0}{0}#include <stdio.h>\nint main(void) {{ char in[{size}], out[{function}_size];
                while (fread(in, sizeof in, 1, stdin)) {{ {function}(in, out); fwrite(out, sizeof out, 1, stdout); }} }}\n",
            preshader.to_c()
        ),
    };
    let directory = tempfile::tempdir().unwrap();
    let program = directory.path().join("program");
    common::run(Command::new(compiler[0]).args(&compiler[1..]).arg("-o").arg(&program), source.as_bytes()).ok();
    Some(common::to_words(&common::run(&mut Command::new(program), &common::to_bytes(&inputs.concat())).ok().stdout))
}

#[test]
fn c_cpp_rust_and_the_loaded_description_agree_and_never_trap() {
    let strict = "-O1 -Wall -Wextra -Wconversion -pedantic -Werror -fsanitize=undefined,float-cast-overflow \
                  -fsanitize-undefined-trap-on-error";
    let compilers = [
        format!("cc -std=c99 {strict} -xc - -lm"),
        format!("c++ -std=c++11 {strict} -xc++ -"),
        "rustc -Dwarnings --edition=2021 -".into(),
    ];
    for (preshader, inputs) in [(every_operation(), edge_inputs()), (sum_of_first(), sums())] {
        let loaded = Preshader::from_json(&preshader.to_json()).unwrap();
        assert_eq!(loaded, preshader);
        let expected: Vec<u32> = inputs.iter().flat_map(|input| evaluate(&loaded, input)).collect();
        for compiler in &compilers {
            let Some(found) = compiled(&preshader, &compiler.split_whitespace().collect::<Vec<_>>(), &inputs) else {
                return;
            };
            assert_eq!(found.len(), expected.len());
            for (at, (&found, &expected)) in found.iter().zip(&expected).enumerate() {
                let operation = Operation::ALL[at % preshader.values().len()];
                let is_nan = |word: u32| operation.result() == Number::Float && f32::from_bits(word).is_nan();
                assert!(found == expected || is_nan(found) && is_nan(expected), "{compiler}: {operation:?} at {at}");
            }
        }
    }
}

#[test]
fn each_operation_means_what_the_shaders_does() {
    let preshader = every_operation();
    for input in edge_inputs() {
        for (operation, found) in Operation::ALL.iter().zip(evaluate(&preshader, &input)) {
            let Some(op) = Op::from_name(operation.name()).filter(|op| !op.is_compound()) else { continue };
            let arg = |(at, number): (usize, &Number)| match number {
                Number::Float => Scalar::new(Type::F32, input[at].into()),
                Number::Integer => Scalar::new(Type::I32, input[at + 3].into()),
            };
            let args: Vec<Scalar> = operation.operands().iter().enumerate().map(arg).collect();
            let ty = op.result_type(&args.iter().map(|arg| arg.ty).collect::<Vec<_>>()).unwrap();
            let Some(expected) = evaluate_lane(op, ty, &args) else { continue };
            let found = Scalar::new(ty, found.into());
            let is_equal = found.same(expected) || ty.is_float() && found.float() == expected.float();
            assert!(is_equal, "{op} of {args:?} is {found}, not {expected}");
        }
    }
}

#[test]
fn floats_are_rounded_once() {
    let (big, small) = (read(Number::Float, 0), read(Number::Float, 1));
    let apply = |operation, a, b| Step::Apply(operation, [a, b, 0]);
    let steps =
        vec![big, small, apply(Operation::Fadd, 0, 1), apply(Operation::Fneg, 0, 0), apply(Operation::Fadd, 2, 3)];
    assert_eq!(evaluate(&preshader(8, steps, [4]), &[1e8_f32.to_bits(), 0.25_f32.to_bits()]), [0.25_f32.to_bits()]);
}

#[test]
fn a_loop_runs_and_a_read_past_the_block_is_zero() {
    let sums: Vec<f32> = sums().iter().map(|input| f32::from_bits(evaluate(&sum_of_first(), input)[0])).collect();
    assert_eq!(sums, [1.5, 7.5, 7.5]);
}

#[test]
fn a_function_is_named_after_its_shader() {
    assert_eq!(sum_of_first().named("a").function(), "a_preshader");
    assert_eq!(sum_of_first().function(), "shader_2d_sky_frag_preshader");
}

#[test]
fn wrong_buffers_are_refused() {
    let preshader = sum_of_first();
    assert_eq!(preshader.run(&[], &mut [0; 4]), Err(PreshaderError::InputCount { wanted: 1, given: 0 }));
    let message =
        |input: usize, output: usize| preshader.run(&[&vec![0; input]], &mut vec![0; output]).unwrap_err().to_string();
    assert_eq!(message(15, 4), "the preshader needs 16 bytes for the push constants, and was given 15");
    assert_eq!(message(16, 3), "the preshader needs 4 bytes for set 0, binding 7, and was given 3");
}

#[test]
fn a_damaged_description_is_refused() {
    let json = sum_of_first().to_json();
    for (good, bad) in [
        (r#""version": 1"#, r#""version": 2"#),
        ("shader_2d", "f(); shader_2d"),
        (r#""fadd",[5,6"#, r#""fadd",[5,9"#),
        (r#""fadd",[5,6"#, r#""fadd",[5,4"#),
        (r#""fadd""#, r#""launch""#),
        (r#""input":0"#, r#""input":1"#),
        (r#""size":16"#, r#""size":3"#),
        (r#""size":4"#, r#""size":2"#),
        (r#""variable":4,"#, r#""variable":3,"#),
        (r#""start":6"#, r#""start":13"#),
        (r#""step":7"#, r#""step":12"#),
    ] {
        assert!(json.contains(good), "no {good} in {json}");
        assert!(Preshader::from_json(&json.replace(good, bad)).is_err(), "{bad} was taken");
    }
}
