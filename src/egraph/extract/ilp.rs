//! The exact solver: an integer program for each region of the problem that has a choice in it.
//!
//! Items that every program needs are fixed first. They cut a shader into many small regions.

use microlp::{ComparisonOp, OptimizationDirection, SolveOptions, Variable};
use rustc_hash::FxHashMap;

use super::problem::{Cost, Item, Problem};
use super::search::{Regions, Selection};

/// Larger regions keep what local search found: the solver's time grows steeply.
const MAX_CANDIDATES: usize = 600;
/// A count rather than a time, so that the result is the same on every machine.
const MAX_BRANCHES: u64 = 200;

/// How local search compares with the optimum, over the regions where the integer program finished.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Optimality {
    /// What local search paid in them.
    pub searched: f64,
    /// The least that can be paid in them.
    pub optimal: f64,
    /// What local search paid in the others.
    pub unfinished: f64,
}

impl std::ops::AddAssign for Optimality {
    fn add_assign(&mut self, other: Self) {
        self.searched += other.searched;
        self.optimal += other.optimal;
        self.unfinished += other.unfinished;
    }
}

/// Replaces each region of `selection` by its optimum.
pub(super) fn improve(problem: &Problem, selection: &mut Selection<'_>) -> Optimality {
    let forced = forced_items(problem);
    let mut regions = Regions::new(problem.items());
    for &item in &problem.order {
        let needs = problem.options(item).flat_map(|index| &problem.candidate(index).needs);
        needs.filter(|&&need| !forced[need as usize]).for_each(|&need| regions.join(item, need));
    }
    let mut members: Vec<(Item, Item)> = problem.order.iter().map(|&item| (regions.find(item), item)).collect();
    members.sort_by_key(|member| member.0);
    let mut optimality = Optimality::default();
    for region in members.chunk_by(|a, b| a.0 == b.0) {
        let items: Vec<Item> = region.iter().map(|member| member.1).collect();
        let paid = |selection: &Selection<'_>| {
            let live = items.iter().filter(|&&item| selection.is_live(item));
            live.map(|&item| problem.candidate(selection.choices[item as usize]).cost).sum::<Cost>() as f64
        };
        let searched = paid(selection);
        match solve_region(problem, &items, &forced) {
            Some(mut switches) => {
                selection.try_switches(&mut switches);
                optimality += Optimality { searched, optimal: paid(selection), unfinished: 0.0 };
            }
            None => optimality.unfinished += searched,
        }
    }
    optimality
}

/// The roots, and whatever all candidates of a forced item need.
fn forced_items(problem: &Problem) -> Vec<bool> {
    // For each item, a few of the items that it needs whatever it chooses, the nearest first.
    const REMEMBERED: usize = 12;
    let mut always: Vec<Vec<Item>> = vec![Vec::new(); problem.items()];
    for &item in &problem.order {
        let reached = |index: u32| {
            let needs = &problem.candidate(index).needs;
            needs.iter().chain(needs.iter().flat_map(|&need| &always[need as usize])).copied().collect::<Vec<Item>>()
        };
        let common = problem.options(item).map(reached).reduce(|mut common, other| {
            common.retain(|need| other.contains(need));
            common
        });
        always[item as usize] = common.into_iter().flatten().take(REMEMBERED).collect();
    }
    let mut forced = vec![false; problem.items()];
    let mut pending = problem.roots.clone();
    while let Some(item) = pending.pop() {
        if !std::mem::replace(&mut forced[item as usize], true) {
            pending.extend(&always[item as usize]);
        }
    }
    forced
}

/// The optimal choices of one region, if the solver proves them within its budget.
fn solve_region(problem: &Problem, items: &[Item], forced: &[bool]) -> Option<Vec<(Item, u32)>> {
    let options = || items.iter().flat_map(|&item| problem.options(item).map(move |index| (item, index)));
    match options().count() {
        count if count == items.len() => return Some(Vec::new()),
        count if count > MAX_CANDIDATES => return None,
        _ => {}
    }
    let mut program = microlp::Problem::new(OptimizationDirection::Minimize);
    let variable = |(_, index): (Item, u32)| (index, program.add_binary_var(problem.candidate(index).cost as f64));
    let chosen: FxHashMap<u32, Variable> = options().map(variable).collect();
    let made = |item: Item| problem.options(item).map(|index| (chosen[&index], 1.0));
    for &item in items {
        let comparison = if forced[item as usize] { ComparisonOp::Eq } else { ComparisonOp::Le };
        program.add_constraint(made(item).collect::<Vec<_>>(), comparison, 1.0);
        let mut needs: Vec<Item> =
            problem.options(item).flat_map(|index| problem.candidate(index).needs.clone()).collect();
        needs.sort_unstable();
        needs.dedup();
        for need in needs.into_iter().filter(|&need| !forced[need as usize]) {
            let users = problem.options(item).filter(|&index| problem.candidate(index).needs.contains(&need));
            let row: Vec<_> = made(need).chain(users.map(|index| (chosen[&index], -1.0))).collect();
            program.add_constraint(row, ComparisonOp::Ge, 0.0);
        }
    }
    let mut limits = SolveOptions::default();
    limits.node_limit = Some(MAX_BRANCHES);
    let outcome = program.solve_with(limits).ok().filter(microlp::SolveOutcome::is_optimal)?;
    let solution = outcome.solution()?;
    Some(options().filter(|(_, index)| solution.var_value(chosen[index]) > 0.5).collect())
}
