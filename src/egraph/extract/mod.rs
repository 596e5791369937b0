//! Choosing the cheapest program of an e-graph, as one DAG across all outputs.
//!
//! ```text
//! before:  {fsat(-(a*b)), fsat(-a*b)}
//! after:   fsat(-a*b), one instruction where negate and saturate are modifiers
//! ```
//!
//! The result uses only values that are there at each use, and only nodes as strict as the input's.

mod demand;
mod forms;
mod hardware;
mod ilp;
mod operands;
mod problem;
mod search;

use egg::Id;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::egraph::saturate::{Saturation, sorted};
use crate::ir::{Builder, Freedoms, Graph, Node, Op, Value};
use crate::target::{CostKey, Model, PipeWeights, Work};
use forms::{Form, Formulation, Recipe};
pub use ilp::Optimality;

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Solver {
    /// The input's program, improved one class at a time: what a greedy compiler reaches.
    Descent,
    /// Greedy starts and local search.
    Search,
    /// That, then an integer program for each region that is small enough.
    Exact,
    /// Local search under costs with seeded noise, which finds another of the programs that cost about the same.
    Jittered(u64),
    /// A seeded random member of each class, for tests.
    Random(u64),
}

/// A chosen program.
pub struct Extraction {
    /// For each key of [`CostKey::all`], how many the program has.
    pub counts: Vec<f64>,
    /// What local search and the integer program found, under [`Solver::Exact`].
    pub optimality: Optimality,
    /// The counts at their prices, with loops weighted.
    pub work: Work,
    /// That as one number, with the penalties for registers and for operations that the target lacks.
    price: f64,
    /// Each step after those it needs.
    steps: Vec<Step>,
    roots: Vec<u32>,
}

struct Step {
    class: Id,
    form: Form,
    recipe: Recipe,
    needs: SmallVec<[u32; 4]>,
}

/// The cheapest program for `roots`, or `None` if the e-graph cannot be trusted. With `predict_fusing`, a multiply
/// and an add that the driver will fuse cost as one, though they stay two.
pub fn extract(
    saturation: &Saturation,
    roots: &[Id],
    model: &Model,
    solver: Solver,
    predict_fusing: bool,
) -> Option<Extraction> {
    if saturation.is_inconsistent() {
        return None;
    }
    let first = solve(saturation, roots, model, solver, predict_fusing, PipeWeights::default())?;
    if !model.balances_pipes() {
        return Some(first);
    }
    // The busiest pipe decides, which is no sum. So the pipes are weighed by how busy the first solution keeps them.
    let second = solve(saturation, roots, model, solver, predict_fusing, first.work.pipe_weights())?;
    Some(if second.beats(&first) { second } else { first })
}

fn solve(
    saturation: &Saturation,
    roots: &[Id],
    model: &Model,
    solver: Solver,
    predict_fusing: bool,
    pipe_weights: PipeWeights,
) -> Option<Extraction> {
    let (formulation, mut problem) = Formulation::new(saturation, roots, model, predict_fusing, pipe_weights)?;
    if let Solver::Jittered(seed) = solver {
        problem.jitter(seed);
    }
    let mut selection = match solver {
        Solver::Descent => search::descend_from_input(&problem),
        Solver::Search | Solver::Exact | Solver::Jittered(_) => search::solve(&problem),
        Solver::Random(seed) => search::random(&problem, seed),
    };
    let optimality =
        if solver == Solver::Exact { ilp::improve(&problem, &mut selection) } else { Optimality::default() };
    let mut counts = vec![0.0; CostKey::COUNT];
    let mut step_of = vec![0; problem.items()];
    let (mut steps, mut work, mut penalty) = (Vec::new(), Work::default(), 0.0);
    for &item in problem.order.iter().filter(|&&item| selection.is_live(item)) {
        let candidate = problem.candidate(selection.choices[item as usize]);
        let (class, form) = formulation.item(item);
        let (recipe, charges) = formulation.recipe(candidate.recipe);
        for &(key, count) in charges {
            counts[key.index()] += f64::from(count);
            work.add(model, key, f64::from(count) * formulation.loop_weight(class));
        }
        penalty += formulation.penalty(class, &recipe);
        if form == Form::Carried {
            continue;
        }
        step_of[item as usize] = steps.len() as u32;
        let operands = candidate.needs.iter().filter(|&&need| formulation.item(need).1 != Form::Carried);
        let mut needs: SmallVec<[u32; 4]> = operands.map(|&need| step_of[need as usize]).collect();
        let recipe = steer_fusing(recipe, &mut needs, &steps, &|class| predict_fusing && formulation.needs_copy(class));
        steps.push(Step { class, form, recipe, needs });
    }
    let roots = problem.roots.iter().map(|&root| step_of[root as usize]).collect();
    let price = forms::rating(model, work.total()) + penalty;
    Some(Extraction { counts, optimality, work, price, steps, roots })
}

/// Makes a driver fuse what was chosen. It takes a sum's first product, so the chosen one goes first. Where fusing
/// would copy two uniforms, the sum says that it must not be contracted.
fn steer_fusing(recipe: Recipe, needs: &mut [u32], steps: &[Step], needs_copy: &dyn Fn(Id) -> bool) -> Recipe {
    let Recipe::Node(mut node @ Node { op: Op::Fadd, .. }) = recipe else { return recipe };
    let operand = |at: usize| &steps[needs[at] as usize];
    let is_product = |step: &Step| matches!(step.recipe, Recipe::Node(Node { op: Op::Fmul, .. }));
    let copies_two = |at: usize| {
        let mut factors = operand(at).needs.iter().map(|&need| steps[need as usize].class);
        is_product(operand(at)) && factors.any(needs_copy) && needs_copy(operand(1 - at).class)
    };
    let fused = [0, 1].map(|at| matches!(operand(at).form, Form::Fused { .. }));
    if fused[1] && is_product(operand(0)) {
        needs.swap(0, 1);
        node.args_mut().swap(0, 1);
    } else if fused == [false; 2] && [0, 1].into_iter().any(copies_two) {
        node.mode.granted -= Freedoms::CONTRACT;
        node.mode = node.mode.withholding(Freedoms::CONTRACT);
    }
    Recipe::Node(node)
}

impl Extraction {
    /// The chosen nodes with their classes, operands first. A class appears once for each form it is used in.
    pub fn nodes(&self) -> Vec<(Id, Node)> {
        let node = |step: &Step| if let Recipe::Node(node) = step.recipe { Some((step.class, node)) } else { None };
        self.steps.iter().filter_map(node).collect()
    }

    /// The program's roots as terms of the e-graph, for egg to explain. Loading what [`Self::build`] makes would not
    /// do: it moves lanes in other ways.
    pub fn terms(&self, saturation: &mut Saturation, graph: &Graph) -> Vec<Id> {
        let mut terms: Vec<Id> = Vec::with_capacity(self.steps.len());
        for step in &self.steps {
            let mut operands = step.needs.iter().map(|&need| terms[need as usize]);
            let term = match step.recipe {
                Recipe::Given(value) => saturation.load(graph, &[value])[0],
                Recipe::Forward | Recipe::Reserve => terms[step.needs[0] as usize],
                Recipe::Node(node) => {
                    let node = sorted(&saturation.egraph, node.map(|arg| operands.next().unwrap_or(arg)));
                    saturation.egraph.add_uncanonical(node)
                }
            };
            terms.push(term);
        }
        self.roots.iter().map(|&root| terms[root as usize]).collect()
    }

    /// Whether it is cheaper than another by more than the tie-breaks.
    pub fn beats(&self, other: &Self) -> bool {
        self.price < other.price - 1e-3
    }

    /// Adds the program to the graph that `saturation` was loaded from. Returns its roots, and for each loaded
    /// value that it still computes, the value that does.
    pub fn build(&self, saturation: &Saturation, graph: &mut Graph) -> (Vec<Value>, FxHashMap<Value, Value>) {
        let mut values: Vec<Value> = Vec::with_capacity(self.steps.len());
        let mut by_class = vec![None; saturation.egraph.nodes().len()];
        for step in &self.steps {
            let mut operands = step.needs.iter().map(|&need| values[need as usize]);
            let mut operand = || operands.next().expect("a step needs one step for each operand");
            let value = match step.recipe {
                Recipe::Given(value) => value,
                Recipe::Forward | Recipe::Reserve => operand(),
                Recipe::Node(node) => graph.add(node.map(|_| operand())),
            };
            values.push(value);
            let known = &mut by_class[usize::from(saturation.egraph.find(step.class))];
            if step.form == Form::Register || known.is_none() {
                *known = Some(value);
            }
        }
        let successors = saturation.loaded().filter_map(|(old, class)| Some((old, by_class[usize::from(class)]?)));
        (self.roots.iter().map(|&root| values[root as usize]).collect(), successors.collect())
    }
}
