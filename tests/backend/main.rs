//! The back end and the interpreter, from NIR text and from SPIR-V to the listing.

mod coalescing;
#[path = "../common/mod.rs"]
mod common;
mod extracts;
mod interpreter;
mod listing;
mod modifiers;
mod size;
mod vectorization;

use eggshade::internals::back::listing::Listing;
use eggshade::internals::ir::Function;
use eggshade::internals::ir::interpret::{Executable, Tolerance, compare, compare_runs};
use eggshade::{Emit, Options, Pass, Program, RuleSet, Target};

fn target(name: &str) -> Options {
    Options::new(Target::builtin(name).unwrap(), RuleSet::builtin())
}

fn without(pass: Pass, options: Options) -> Options {
    Options { disabled: vec![pass], ..options }
}

/// `generic`, changed by the lines of a cost model.
fn variant(settings: &str) -> Options {
    let text = format!("version = 1\nextends = \"generic\"\n{settings}");
    Options::new(Target::parse("variant", &text).unwrap_or_else(|error| panic!("{error}")), RuleSet::builtin())
}

#[track_caller]
fn parse(source: impl AsRef<[u8]>) -> Program {
    Program::parse(source.as_ref()).unwrap_or_else(|error| panic!("{error}"))
}

/// A snippet's only function.
#[track_caller]
fn function(snippet: &str) -> Function {
    parse(snippet).shader().functions[0].clone()
}

/// A vertex shader with inputs `a`, `b`, `c`, `d` (`vec4`) and `n` (`uvec4`), and outputs `o`, `p` and `m`.
fn spirv(body: &str) -> Option<Vec<u8>> {
    let source = format!(
        "#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types : enable
        layout(location = 0) in vec4 a; layout(location = 1) in vec4 b; layout(location = 2) in vec4 c;
        layout(location = 3) in vec4 d; layout(location = 4) in uvec4 n;
        layout(location = 0) out vec4 o; layout(location = 1) out vec4 p; layout(location = 2) out uvec4 m;
        layout(binding = 0) uniform U {{ mat4 matrix; }}; layout(binding = 1) uniform sampler2D image;
        void main() {{ {body} }}"
    );
    Some(common::to_bytes(&common::glsl("vert", &source)?))
}

/// The text of `--emit asm`, once that listing has been run and found to compute what the input does.
#[track_caller]
fn listing(source: impl AsRef<[u8]>, options: &Options) -> String {
    let program = parse(source);
    let optimized = program.optimize(Emit::Asm, options).unwrap();
    let text = String::from_utf8(optimized.bytes).unwrap();
    let compile = |function: &Function| Listing::new(function, options.target.model(function.stage), options.into());
    let agreed = compare(program.shader(), Executable::compiled(&optimized.shader, compile), Tolerance::Close);
    assert!(agreed.unwrap_or_else(|error| panic!("{text}{error}")) > 0, "nothing was compared in\n{text}");
    text
}

/// A listing's ALU lines, with single spaces.
fn arithmetic(listing: &str) -> Vec<String> {
    let lines = listing.lines().filter(|line| !line.starts_with(['@', '/']));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

/// Asserts the names of a listing's ALU instructions, in any order.
#[track_caller]
fn assert_ops(listing: &str, expected: &[&str]) {
    let mut found: Vec<String> =
        arithmetic(listing).iter().map(|line| line.split(' ').next().unwrap().into()).collect();
    let mut expected = expected.to_vec();
    found.sort();
    expected.sort();
    assert_eq!(found, expected, "in\n{listing}");
}
