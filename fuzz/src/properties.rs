//! What must hold of any input. Each function is one target, and panics at a finding.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::front::nir;
use eggshade::internals::front::spirv::Module;
use eggshade::internals::ir::{Graph, verify};
use eggshade::internals::passes::Passes;
use eggshade::internals::rules::{parse_expression, print_expression};
use eggshade::{Emit, FloatMode, Options, Policy, Program, RuleSet, Target};

/// Reading a module, lifting it, and writing every function back from the IR.
pub fn spirv(bytes: &[u8]) {
    let Ok(mut module) = Module::from_bytes(bytes) else { return };
    let Ok(shader) = module.lift(Passes::default()) else { return };
    shader.functions.iter().for_each(|function| verify(function).unwrap());
    let flag = |bit: usize| (bytes.len() / size_of::<u32>()) & (1 << bit) != 0;
    let options =
        WriteOptions { strip_debug: flag(0), strip_nonsemantic: flag(1), for_size: flag(2), ..WriteOptions::default() };
    module.write(&shader, &vec![true; shader.functions.len()], &options);
}

/// Reading NIR text. What is accepted is well formed, and prints as text that reads again.
pub fn nir(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    match nir::parse(text) {
        Ok(program) => {
            program.shader.functions.iter().for_each(|function| verify(function).unwrap());
            let printed = program.print(&program.shader);
            if let Err(error) = nir::parse(&printed) {
                panic!("{error}\n{printed}");
            }
        }
        Err(error) => _ = error.to_string(),
    }
}

/// Reading rules and expressions. An expression that is accepted prints as text that reads again.
pub fn rules(bytes: &[u8]) {
    let Ok(text) = str::from_utf8(bytes) else { return };
    if let Err(error) = RuleSet::default().add_text("fuzz.rules", text) {
        _ = error.to_string();
    }
    let mut graph = Graph::default();
    if let Ok(expression) = parse_expression(text, &mut graph) {
        let printed = print_expression(&graph, expression.root, &expression.inputs);
        if let Err(error) = parse_expression(&printed, &mut Graph::default()) {
            panic!("{error}");
        }
    }
}

/// SPIR-V, NIR or an expression through the whole optimizer. With exact floats, no bit of a result may change.
pub fn pipeline(bytes: &[u8]) {
    static TARGETS: LazyLock<[Options; 3]> = LazyLock::new(|| {
        ["hsw", "icl", "rdna2"].map(|name| Options::new(Target::load(name).unwrap(), RuleSet::builtin()))
    });

    let expression = |_| Program::expression(&String::from_utf8_lossy(bytes), Default::default());
    let Ok(program) = Program::parse(bytes).or_else(expression) else { return };
    // The settings follow from the content, so that any shader is a seed as it stands.
    let choice: usize = bytes.iter().copied().map(usize::from).sum();
    let emit = [program.format().default_emit(), Emit::Nir, Emit::Asm][choice % 3];
    let float = [FloatMode::Default, FloatMode::Exact][choice / 3 % 2];
    let undef = Some(Policy::ALL[choice / 6 % Policy::ALL.len()]);
    let options = Options { float, undef, ..TARGETS[choice / 24 % TARGETS.len()].clone() };

    let optimized = program.optimize(emit, &options).unwrap();
    assert!(!optimized.outcome.warnings.iter().any(|warning| warning.contains("failed a check")));
    if float == FloatMode::Exact
        && let Err(mismatch) = program.verify(&optimized, float)
    {
        assert!(is_invalid_module(bytes), "{mismatch}");
    }
}

/// eggshade is no validator, and a module that `spirv-val` refuses has no meaning to keep.
fn is_invalid_module(bytes: &[u8]) -> bool {
    let refuses = || {
        let mut validator = Command::new("spirv-val").stdin(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        validator.stdin.take()?.write_all(bytes).ok()?;
        Some(!validator.wait().ok()?.success())
    };
    eggshade::is_spirv(bytes) && refuses() == Some(true)
}
