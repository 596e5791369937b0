//! Running the optimizer as `opt` does, with or without a view of its e-graphs.

use serde::Serialize;

use crate::egraph::cost::Driver;
use crate::egraph::saturate::{RewriteCount, RuleIndex, Surroundings};
use crate::ir::{Cfg, Function, Shader, Value};
use crate::pipeline::{Observer, observe_shader, optimize_shader};
use crate::target::Model;
use crate::target::{Level, lower};
use crate::{Estimate, Options, Outcome, Program, RuleSet};

/// egg builds and drops a proof by recursion, a few frames for each level of a term. Stack that is not touched
/// takes no memory.
const LEAST_STACK: usize = 64 << 20;
const STACK_PER_NODE: usize = 16 << 10;
/// A system may refuse to reserve more.
const MOST_STACK: usize = 2 << 30;

/// The two figures that reports give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Cost {
    /// Machine instructions.
    pub instructions: f64,
    /// Issue cycles.
    pub cycles: f64,
}

impl From<&Estimate> for Cost {
    fn from(estimate: &Estimate) -> Self {
        Self { instructions: estimate.instructions, cycles: estimate.cycles }
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { instructions: self.instructions + other.instructions, cycles: self.cycles + other.cycles }
    }
}

impl std::ops::Sub for Cost {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { instructions: self.instructions - other.instructions, cycles: self.cycles - other.cycles }
    }
}

/// Prices expressions as a driver would compile them.
pub(super) struct Pricer<'a> {
    model: &'a Model,
    index: RuleIndex<'a>,
}

impl<'a> Pricer<'a> {
    pub fn new(builtin: &'a RuleSet, model: &'a Model) -> Self {
        Self { model, index: RuleIndex::new(builtin, model, |_| true) }
    }

    /// What each set of values would cost if the function computed nothing else.
    pub fn alone(&self, function: &mut Function, sets: &[Vec<Value>]) -> Vec<Cost> {
        let (model, surroundings) = (self.model, Surroundings::of(function, &Cfg::of(function)));
        let driver = Driver { model, index: &self.index, surroundings, explain: false };
        let cost = |roots: &Vec<Value>| {
            let roots = lower(function, roots, &[], model, Level::Machine);
            Cost::from(&driver.clean_up(function, roots, &[], &mut RewriteCount::default()).estimate(model))
        };
        sets.iter().map(cost).collect()
    }
}

fn settings(program: &Program, options: &Options) -> Options {
    program.settings(program.format().default_emit(), options)
}

/// What `opt` makes of a program, in the IR.
pub fn optimized(program: &Program, options: &Options) -> Shader {
    let mut shader = program.shader().clone();
    optimize_shader(&mut shader, &settings(program, options));
    shader
}

/// The same, showing each e-graph to `observer`.
pub(super) fn watch(program: &Program, options: &Options, observer: &mut (impl Observer + Send)) -> (Shader, Outcome) {
    let (mut shader, options) = (program.shader().clone(), settings(program, options));
    let nodes = shader.functions.iter().map(|function| function.graph.len()).max().unwrap_or(0);
    let outcome = with_stack_for(nodes, || observe_shader(&mut shader, &options, observer));
    (shader, outcome)
}

/// Does some work with stack enough for proofs about a graph of this size.
pub(super) fn with_stack_for<T: Send>(nodes: usize, work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(nodes.saturating_mul(STACK_PER_NODE).clamp(LEAST_STACK, MOST_STACK));
        let running = thread.spawn_scoped(scope, work).expect("there is memory for one more thread");
        running.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
