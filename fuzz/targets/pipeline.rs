//! SPIR-V, NIR or an expression through the whole optimizer. With exact floats, no bit of a result may change.
#![no_main]

use std::sync::LazyLock;

use eggshade::undef::Policy;
use eggshade::{Emit, FloatMode, Options, Program, RuleSet, Target};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

static TARGETS: LazyLock<[Options; 3]> =
    LazyLock::new(|| ["hsw", "icl", "rdna2"].map(|name| Options::new(Target::load(name).unwrap(), RuleSet::builtin())));

fuzz_target!(|bytes: &[u8]| {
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
    if float == FloatMode::Exact {
        program.verify(&optimized, float).unwrap();
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    eggshade_fuzz::mutate(data, size, max_size, seed)
});
