//! Very long, very deep and exploding modules neither overflow the stack nor hang.

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::{Error, MAX_NESTING, Module, instructions};
use eggshade::internals::passes::MAX_INLINED_SIZE;
use spirv::Op as Spv;

use crate::{common, compute, compute_text, count, lift, or_skip};

/// As `rewrite`, without the validator, which takes long on these.
fn written(words: &[u32]) -> Vec<u32> {
    let (module, shader) = lift(words);
    module.write(&shader, &vec![true; shader.functions.len()], &WriteOptions::default()).words
}

#[test]
fn a_chain_of_100_000_operations() {
    let links: String = (0..100_000).map(|index| format!("%x{} = OpFSub %float %x0 %x{index}\n", index + 1)).collect();
    let input = or_skip!(compute("", "", "", &format!("%x0 = OpLoad %float %shared\n{links}OpStore %shared %x100000")));
    assert_eq!(count(&written(&input), Spv::FSub), 100_000);
}

fn nested(depth: usize) -> Option<Vec<u32>> {
    let open = |level: usize| {
        format!(
            "%x{level} = OpLoad %float %local\n%y{level} = OpFMul %float %x{level} %x{level}\nOpStore %local %y{level}
            %c{level} = OpFOrdLessThan %bool %y{level} %x\nOpSelectionMerge %end{level} None
            OpBranchConditional %c{level} %then{level} %end{level}\n%then{level} = OpLabel\n"
        )
    };
    let close = |level: usize| format!("OpBranch %end{level}\n%end{level} = OpLabel\n");
    let nest: String = (0..depth).map(open).chain((0..depth).rev().map(close)).collect();
    let code = format!(
        "%local = OpVariable %local_pointer Function\n%x = OpLoad %float %shared\nOpStore %local %x
        {nest}%last = OpLoad %float %local\nOpStore %shared %last"
    );
    compute("", "", "%local_pointer = OpTypePointer Function %float", &code)
}

#[test]
fn branches_nest_up_to_the_limit() {
    assert_eq!(count(&written(&or_skip!(nested(1000))), Spv::FMul), 1000);
    let refusal = Module::parse(&or_skip!(nested(MAX_NESTING + 1))).unwrap().lift_as_it_is().unwrap_err();
    assert_eq!(refusal, Error::TooLarge { what: "nesting of control flow", limit: MAX_NESTING });
}

/// Each of `levels` functions calls the next `calls` times. With a position, size alone does not stop inlining.
fn tower(levels: usize, calls: usize) -> Option<Vec<u32>> {
    let body = |level: usize| {
        (0..calls).map(|call| format!("%call{level}_{call} = OpFunctionCall %void %f{level}\n")).collect()
    };
    let function = |level: usize| {
        let code: String = if level + 1 < levels { body(level + 1) } else { "OpStore %shared %one\n".into() };
        format!(
            "%f{level} = OpFunction %void None %signature\n%entry{level} = OpLabel\n{code}OpReturn\nOpFunctionEnd\n"
        )
    };
    let globals = "%one = OpConstant %float 1\n%out = OpTypePointer Output %float\n%position = OpVariable %out Output";
    let main = compute_text("", "OpDecorate %position BuiltIn Position", globals, &body(0));
    common::assemble("spv1.3", &(0..levels).map(function).fold(main, |text, function| text + &function))
}

#[test]
fn calls_that_double_at_40_levels_stay_calls_past_the_limit() {
    let output = written(&or_skip!(tower(40, 2)));
    assert!(count(&output, Spv::FunctionCall) > 0);
    assert!(instructions(&output).count() < 8 * MAX_INLINED_SIZE);
}

#[test]
fn calls_10_000_deep_are_inlined() {
    let output = written(&or_skip!(tower(10_000, 1)));
    assert_eq!([Spv::Function, Spv::Store].map(|op| count(&output, op)), [1, 1]);
}
