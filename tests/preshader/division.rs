//! Division by a uniform, as a multiply and shifts.

use eggshade::internals::ir::{Action, Builder, Lanes, Op, Scalar, Type, evaluate};
use eggshade::{Optimized, Program};
use quickcheck::{Arbitrary, Gen};

use crate::moving::{checked, options, text};
use crate::{common, host};

/// What the result stores, given its dividend and its preshader's block. Its code is one block.
fn run(optimized: &Optimized, [dividend, divisor]: [u32; 2]) -> u32 {
    let (function, block) =
        (&optimized.shader.functions[0], host::evaluate(optimized.preshader.as_ref().unwrap(), &[divisor]));
    let stored = function.insts().find(|inst| inst.action == Action::Store).unwrap().args[0];
    let mut values = vec![Lanes::new(); function.graph.len()];
    for value in function.graph.reachable([stored]) {
        let node = function.graph[value];
        let words = |words: &[u32]| words.iter().map(|&word| Some(Scalar::new(Type::I32, word.into()))).collect();
        values[usize::from(value)] = match function.leaf(value) {
            Some(_) if node.ty.lanes == 4 => words(&block),
            Some(leaf) => words(&[if leaf.uniform { divisor } else { dividend }]),
            None => {
                let args: Vec<_> =
                    node.args().iter().map(|&arg| (function.graph.ty(arg), &values[usize::from(arg)][..])).collect();
                evaluate(&node, &args)
            }
        };
    }
    values[usize::from(stored)][0].unwrap().bits as u32
}

#[test]
fn every_kind_of_division_is_exact_for_all_operands() {
    let powers = (0..32).flat_map(|bit| [(1_u32 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    let mut random = Gen::from_size_and_seed(100, 16);
    let numbers = powers.chain([3, 7, 641, 1000]).chain((0..20).map(|_| u32::arbitrary(&mut random)));
    let numbers: Vec<u32> = numbers.flat_map(|number| [number, number.wrapping_neg()]).collect();
    let kinds =
        [("OpUDiv", Op::Udiv), ("OpUMod", Op::Umod), ("OpSDiv", Op::Idiv), ("OpSRem", Op::Irem), ("OpSMod", Op::Imod)];
    for (name, op) in kinds {
        let source = "#version 450
            layout(push_constant) uniform Push { uint divisor; };
            layout(location = 0) flat in uint dividend;
            layout(location = 0) out uint o;
            void main() { o = dividend / divisor; }";
        let Some(spelled) = common::glsl("frag", source).and_then(|words| common::disassemble(&words)) else { return };
        let words = common::assemble("vulkan1.0", &spelled.replace("OpUDiv", name)).unwrap();
        let optimized = checked(&Program::from_words(&words).unwrap(), &options("rdna2"));
        assert!(!text(&optimized).contains(name));
        for (at, &divisor) in numbers.iter().enumerate() {
            let near =
                [divisor.wrapping_sub(1), divisor, divisor.wrapping_mul(u32::MAX / divisor.max(1)).wrapping_sub(1)];
            let edges = [0, i32::MAX as u32, i32::MIN as u32, u32::MAX];
            for dividend in numbers.iter().copied().skip(at % 13).step_by(13).chain(near).chain(edges) {
                let args = [dividend, divisor].map(|word| Scalar::new(Type::I32, word.into()));
                let (expected, found) = (
                    eggshade::internals::ir::evaluate_lane(op, Type::I32, &args),
                    run(&optimized, [dividend, divisor]),
                );
                assert!(expected.is_none_or(|expected| expected.bits as u32 == found), "{op} of {dividend}, {divisor}");
            }
        }
    }
}
