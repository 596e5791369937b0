//! SPIR-V through `parse`, `lift` and `write`, with every function written again from its IR.

#[path = "../common/mod.rs"]
mod common;

mod bad_input;
mod debug_info;
mod lifting;
mod limits;
mod machine;
mod operations;
mod preparing;
mod random_calls;
mod stages;

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::spirv::{Module, instructions};
use eggshade::internals::ir::{Function, InstKind, Op, Shader, verify};
use eggshade::internals::passes::Passes;

/// Ends the test if an outside program was missing, which `common` has then said.
#[macro_export]
macro_rules! or_skip {
    ($option:expr) => {
        match $option {
            Some(value) => value,
            None => return,
        }
    };
}

#[track_caller]
fn lift(words: &[u32]) -> (Module, Shader) {
    let mut module = Module::parse(words).unwrap();
    let shader = module.lift(Passes::default()).unwrap();
    shader.functions.iter().for_each(|function| verify(function).unwrap());
    (module, shader)
}

/// The only function that is left after inlining.
#[track_caller]
fn function(words: &[u32]) -> Function {
    let [function] = lift(words).1.functions.try_into().unwrap();
    function
}

#[track_caller]
fn rewrite_with(words: &[u32], options: WriteOptions) -> Vec<u32> {
    let (module, shader) = lift(words);
    let output = module.write(&shader, &vec![true; shader.functions.len()], &options).words;
    common::validate(&output);
    output
}

/// A valid module, written from the IR of `words`.
#[track_caller]
fn rewrite(words: &[u32]) -> Vec<u32> {
    rewrite_with(words, WriteOptions::default())
}

/// How many instructions have this opcode.
fn count(words: &[u32], op: spirv::Op) -> usize {
    instructions(words).filter(|inst| inst.op() == Some(op)).count()
}

fn count_kind(function: &Function, kind: InstKind) -> usize {
    function.blocks.iter().flat_map(|block| &block.insts).filter(|inst| inst.kind == kind).count()
}

/// The nodes with this operation that the skeleton uses.
fn nodes(function: &Function, op: Op) -> Vec<eggshade::internals::ir::Node> {
    let used = function.graph.reachable(function.roots()).into_iter().map(|value| function.graph[value]);
    used.filter(|node| node.op == op).collect()
}

/// A fragment shader with a few inputs and one output, `color`.
fn fragment(code: &str) -> Option<Vec<u32>> {
    let head = "#version 450
        layout(location = 0) in vec4 a;
        layout(location = 1) in vec4 b;
        layout(location = 2) flat in ivec4 n;
        layout(location = 0) out vec4 color;\n";
    common::glsl("frag", &format!("{head}{code}"))
}

/// The assembly of a compute shader. `head` goes after its capability, `modes` after its execution mode, and
/// `code` after the label of its function, which it must leave at the end of a block.
fn compute_text(head: &str, modes: &str, globals: &str, code: &str) -> String {
    format!(
        "OpCapability Shader
        {head}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1
        {modes}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %bool = OpTypeBool
        %float = OpTypeFloat 32
        %uint = OpTypeInt 32 0
        %float_pointer = OpTypePointer Workgroup %float
        %shared = OpVariable %float_pointer Workgroup
        {globals}
        %main = OpFunction %void None %signature
        %entry = OpLabel
        {code}
        OpReturn
        OpFunctionEnd\n"
    )
}

fn compute(head: &str, modes: &str, globals: &str, code: &str) -> Option<Vec<u32>> {
    common::assemble("spv1.3", &compute_text(head, modes, globals, code))
}
