//! One shader on its way through the pipeline, and the steps that it takes.

use super::job::{Gain, Job};
use super::judge::EGraphJudge;
use super::stages::Stages;
use super::{FloatMode, Observer, Options, Outcome, Pass, Scope};
use crate::analysis::safety::{self, Partition};
use crate::egraph::cost::Driver;
use crate::egraph::saturate::{RewriteCount, RuleIndex, Surroundings};
use crate::ir::{Cfg, Function, Globals, Op, Shader, Type, verify};
use crate::passes::{self, Loops, Ownership, SMALL_ARMS};
use crate::rules::{Dialect, Repertoire};

/// Unrolling makes the file larger and the optimizer slower, so only copies of up to this many instructions are made.
const MAX_UNROLLED_SIZE: usize = 200;

/// Merging two arms can make a branch around them small, or its arms alike.
const MAX_MERGING_ROUNDS: usize = 4;

/// A pass, with what it may need to know of one function.
type Step<'s> = &'s dyn Fn(&mut Function, &mut Globals, &Ownership, &mut EGraphJudge<'_>) -> bool;

pub(super) struct Run<'a, 'o> {
    shader: &'a mut Shader,
    options: &'a Options,
    observer: Option<&'a mut (dyn Observer + 'o)>,
    ownerships: Vec<Ownership>,
    /// By function: the rules that may run on it, what it has gained so far, and whether it needs the e-graph.
    indices: Vec<RuleIndex<'a>>,
    gains: Vec<Gain>,
    is_open: Vec<bool>,
    partitions: Option<Vec<Partition>>,
    is_rewritten: bool,
    count: RewriteCount,
    outcome: Outcome,
}

impl<'a, 'o> Run<'a, 'o> {
    pub fn new(shader: &'a mut Shader, options: &'a Options, observer: Option<&'a mut (dyn Observer + 'o)>) -> Self {
        if !shader.is_prepared {
            passes::prepare(shader, passes::Passes::default());
        }
        let index =
            |it: &Function| RuleIndex::new(&options.rules, options.target.model(it.stage), options.allows_in(it));
        Self {
            ownerships: Ownership::of_each(&shader.functions, &shader.globals),
            indices: shader.functions.iter().map(index).collect(),
            gains: vec![Gain::None; shader.functions.len()],
            is_open: vec![true; shader.functions.len()],
            partitions: None,
            is_rewritten: false,
            count: RewriteCount { limit: options.rewrite_limit, ..RewriteCount::default() },
            outcome: Outcome::default(),
            shader,
            options,
            observer,
        }
    }

    /// Runs a pass on each function, unless it is switched off. A change has at least this `gain`, and counts as one
    /// rewrite. Gives whether there was any.
    fn apply(&mut self, pass: Pass, gain: Gain, step: Step<'_>) -> bool {
        let mut changed = false;
        for (number, function) in self.shader.functions.iter_mut().enumerate() {
            let model = self.options.target.model(function.stage);
            let mut judge = EGraphJudge { model, index: &self.indices[number] };
            let may_run = self.options.runs(pass) && self.count.limit.is_none_or(|limit| self.count.applied < limit);
            if may_run && step(function, &mut self.shader.globals, &self.ownerships[number], &mut judge) {
                (self.gains[number], self.is_open[number], changed) = (self.gains[number].max(gain), true, true);
                (self.count.applied, self.count.last) = (self.count.applied + 1, None);
                self.outcome.note(pass);
            }
        }
        if changed {
            passes::describe(self.shader);
            self.partitions = None;
        }
        changed
    }

    /// Simplifies the branches, variables and repeats that other passes have uncovered.
    fn clean_up(&mut self) {
        let Shader { functions, globals, .. } = &mut *self.shader;
        let mut changed = false;
        for (function, ownership) in functions.iter_mut().zip(&self.ownerships) {
            changed |= passes::take_constants(function, globals, ownership);
        }
        if changed {
            passes::describe(self.shader);
        }
        let Shader { functions, globals, .. } = &mut *self.shader;
        functions.iter_mut().for_each(|function| _ = passes::number_values(function, globals));
    }

    fn unroll(&mut self, pass: Pass, gain: Gain, which: Loops) -> bool {
        self.apply(pass, gain, &|it, globals, ownership, _| passes::unroll_loops(it, globals, ownership, which))
    }

    fn reshapes(&self) -> bool {
        matches!(self.options.variant.scope, Scope::Gains | Scope::Everything)
    }

    /// The passes that every variant runs, most of which gain in ways that no estimate sees. Each decides by the code
    /// that it changes and nothing else, so it may change a position.
    pub fn simplify_memory(&mut self) {
        let is_portable = self.options.is_portable();
        let copies = self.apply(Pass::PropagateCopies, Gain::Certain, &|function, globals, ownership, _| {
            passes::propagate_copies(function, globals, ownership)
        });
        let tables = self.apply(Pass::Tables, Gain::Certain, &|function, globals, ownership, judge| {
            let has_shifts = Repertoire::of(function, is_portable).has(Dialect::with(Op::Ushr, Type::I32));
            passes::inline_tables(function, globals, judge, ownership, has_shifts)
        });
        let conditions = self
            .apply(Pass::Conditions, Gain::Likely, &|it, globals, _, _| passes::decide_conditions(it, globals))
            | self.apply(Pass::LoopGuards, Gain::Likely, &|it, globals, _, _| passes::drop_loop_guards(it, globals));
        let one_trips = self.unroll(Pass::OneTripLoops, Gain::Certain, Loops::WithOneTrip);
        let clears =
            self.apply(Pass::SpreadClearing, Gain::Certain, &|it, globals, _, _| passes::spread_clearing(it, globals));
        self.apply(Pass::ReverseBits, Gain::Likely, &|function, globals, _, judge| {
            let dialect = Dialect::with(Op::BitfieldReverse, Type::I32);
            judge.model.has(Op::BitfieldReverse)
                && Repertoire::of(function, is_portable).has(dialect)
                && passes::reverse_bits(function, globals)
        });
        if copies || tables || conditions || one_trips || clears {
            self.clean_up();
        }
    }

    /// The passes that uncover arithmetic and keep every expression as it is.
    pub fn simplify_control_flow(&mut self) {
        if !self.reshapes() || self.options.variant.frugal {
            return;
        }
        let mut changed =
            self.apply(Pass::NestBreaks, Gain::None, &|it, globals, _, _| passes::nest_breaks(it, globals));
        changed |= self.apply(Pass::ThreadJumps, Gain::Likely, &|it, globals, _, _| passes::thread_jumps(it, globals));
        changed |= !self.options.for_size && self.unroll(Pass::Unroll, Gain::None, Loops::UpTo(MAX_UNROLLED_SIZE));
        changed |= self.apply(Pass::Arrays, Gain::Likely, &|it, globals, ownership, _| {
            passes::select_elements(it, globals, ownership)
        });
        changed |=
            self.apply(Pass::FloatUniforms, Gain::Likely, &|it, globals, _, _| passes::float_uniforms(it, globals));
        if changed {
            self.clean_up();
        }
        if self.apply(Pass::Hoist, Gain::Likely, &|it, globals, _, _| passes::hoist(it, globals)) {
            self.clean_up();
        }
        self.apply(Pass::DeadStores, Gain::None, &|it, globals, _, _| passes::drop_dead_stores(it, globals));
        self.apply(Pass::JoinAccesses, Gain::None, &|it, globals, _, _| passes::join_accesses(it, globals));
        self.apply(Pass::ReduceStrength, Gain::Likely, &|it, globals, _, _| passes::reduce_strength(it, globals));
    }

    /// Withholds the float freedoms that are unsafe. What follows can hide a guard or a large offset behind a select.
    pub fn protect(&mut self) {
        safety::separate_position(self.shader);
        let partitions = safety::partition(self.shader);
        safety::protect(self.shader, &partitions, self.options.float == FloatMode::Exact);
        self.partitions = Some(partitions);
    }

    /// The passes that put selects in the place of branches.
    pub fn merge_branches(&mut self) {
        let keeps_phis = self.options.variant.keeps_phis || self.options.variant.scope == Scope::Essentials;
        for _ in 0..if keeps_phis { 0 } else { MAX_MERGING_ROUNDS } {
            self.apply(Pass::IfConvert, Gain::None, &|it, globals, _, _| passes::if_convert(it, globals, SMALL_ARMS));
            let merged = self.reshapes()
                && self
                    .apply(Pass::MergeBranches, Gain::Likely, &|it, globals, _, _| passes::merge_branches(it, globals))
                    | self.apply(Pass::MergeArms, Gain::Likely, &|it, globals, _, judge| {
                        passes::merge_arms(it, globals, judge)
                    });
            if !merged {
                break;
            }
            self.clean_up();
        }
        if self.reshapes() {
            self.apply(Pass::Clamps, Gain::Likely, &|it, globals, _, _| passes::clamp_inputs(it, globals));
        }
    }

    /// Saturates and extracts each function that has changed since it last was.
    pub fn rewrite_arithmetic(&mut self) {
        let partitions = self.partitions.take().unwrap_or_else(|| safety::partition(self.shader));
        let (options, nan_allowed) = (self.options, !self.options.no_nan_for.contains(&self.shader.hash));
        for (number, (function, parts)) in self.shader.functions.iter_mut().zip(&partitions).enumerate() {
            if !std::mem::take(&mut self.is_open[number]) {
                continue;
            }
            let (model, cfg, index) = (options.target.model(function.stage), Cfg::of(function), &self.indices[number]);
            let surroundings =
                Surroundings::of(function, &cfg).with_large_translations(options.float != FloatMode::Fast);
            let driver = Driver { model, index, surroundings, explain: self.observer.is_some() };
            let (count, optimality, observer) =
                (&mut self.count, &mut self.outcome.optimality, self.observer.as_deref_mut());
            let stages = Stages { driver, options, count, optimality, observer };
            let job = Job { stages, function, cfg: &cfg, number, nan_allowed, is_repeat: self.is_rewritten };
            self.gains[number] = job.optimize(parts, self.gains[number]);
        }
        self.is_rewritten = true;
    }

    /// Takes the branches and the indices that the e-graph has made constant. Gives whether there were any.
    pub fn feed_back(&mut self) -> bool {
        let found = self.reshapes()
            && self.apply(Pass::Feedback, Gain::Likely, &|it, globals, ownership, _| {
                passes::take_constants(it, globals, ownership)
            });
        if found {
            self.clean_up();
        }
        found
    }

    /// Ends the run. A function that fails its check counts as unchanged.
    pub fn finish(mut self) -> (Vec<Gain>, Outcome) {
        for (function, gain) in self.shader.functions.iter().zip(&mut self.gains).filter(|it| *it.1 != Gain::None) {
            if let Err(problem) = verify(function) {
                let name = &function.name;
                let warning = format!("function `{name}` is left unchanged, as its result failed a check: {problem}");
                self.outcome.warnings.push(warning);
                *gain = Gain::None;
            }
        }
        let last_pass = self.outcome.passes.last().map(|(name, _)| (*name).to_owned());
        let last_rule = self.count.last.map(|rule| self.options.rules.rule(rule).name.clone()).or(last_pass);
        (self.gains, Outcome { rewrites: self.count.applied, last_rule, ..self.outcome })
    }
}
