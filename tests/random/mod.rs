//! Seeded random programs, well typed and with structured control flow, and a property test over them.
//!
//! ```text
//! mod random;
//! random::check(200, Floats::Mixed, |function| verify(function).map_err(|error| error.to_string()));
//! ```

#![allow(dead_code, reason = "each test file uses a part")]

mod expressions;
mod shrink;
mod statements;

use eggshade::internals::ir::interpret::Random;
use eggshade::internals::ir::{Block, BlockId, Function, Mode, Shader, Stage, Value, verify};
use quickcheck::{Arbitrary, Gen, QuickCheck, TestResult, Testable};

/// Which float modes a program's operations have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Floats {
    /// No freedom at all.
    Strict,
    /// Mostly every freedom, with some strict and some relaxed statements.
    Mixed,
}

/// The program of this seed.
pub fn program(seed: u64, floats: Floats) -> Function {
    let mut random = Random::keyed(&[seed]);
    let mut function = Function::default();
    function.name = "main".into();
    function.stage = random.pick(&[Stage::Vertex, Stage::Vertex, Stage::Fragment, Stage::Compute]);
    function.blocks.push(Block::default());
    let (block, pool, mode) = (BlockId(0), Vec::new(), Mode::FREE);
    let mut generator = Generator { random, function, block, pool, floats, mode, float_bits: 32, made: 0 };
    generator.body();
    verify(&generator.function).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    generator.function
}

struct Generator {
    random: Random,
    function: Function,
    /// The block being written.
    block: BlockId,
    /// The values that are available here.
    pool: Vec<Value>,
    floats: Floats,
    /// The mode and the usual float size of the statement being written.
    mode: Mode,
    float_bits: u8,
    /// How many operations have been made.
    made: u32,
}

/// A function as a shader of its own.
pub fn shader(function: &Function) -> Shader {
    Shader { functions: vec![function.clone()], ..Shader::default() }
}

/// Asserts that `property` holds for `count` programs. A failure is shrunk, and shown as NIR.
///
/// `EGGSHADE_TEST_SCALE=50` tries fifty times as many.
pub fn check(count: u64, floats: Floats, property: impl Fn(&Function) -> Result<(), String> + 'static) {
    let count = count * std::env::var("EGGSHADE_TEST_SCALE").map_or(1, |scale| scale.parse().unwrap());
    let mut runner = QuickCheck::new().rng(Gen::from_size_and_seed(100, 1)).tests(count).max_tests(count);
    runner.quickcheck(Property { floats, holds: property });
}

struct Property<F> {
    floats: Floats,
    holds: F,
}

impl<F: Fn(&Function) -> Result<(), String> + 'static> Testable for Property<F> {
    fn result(&self, source: &mut Gen) -> TestResult {
        let seed = u64::arbitrary(source);
        let function = program(seed, self.floats);
        let Err(error) = (self.holds)(&function) else { return TestResult::passed() };
        eprintln!("seed {seed} fails; shrinking");
        let (small, error) = shrink::smallest(function, error, &self.holds);
        panic!(
            "seed {seed}, {:?} shader:\n{}\n{error}",
            small.stage,
            eggshade::internals::back::nir::print(&shader(&small))
        );
    }
}
