//! The default solver: a few greedy starts, each improved by local search, then crossed with each other.
//!
//! Changing one item at a time is blind to sharing: `(x*a)*b` and `(y*a)*b` gain only if both switch to
//! `a*b`. Starts that assume such sharing find it, and crossing keeps the regions where it was real.

use super::problem::{Choices, Cost, Item, Problem, Source};
use crate::ir::noise;

/// Passes of local search. Each finds the gains that the last one opened; a fourth hardly ever finds one.
const MAX_PASSES: usize = 4;

/// Trying a switch can revive a whole parallel chain. This keeps the search linear; real shaders use a tenth of it.
const FUEL_PER_CANDIDATE: usize = 400;

/// An item with more users than this is seldom worth doing without.
const MAX_USERS: u32 = 4;

/// Choices, with the use counts and the cost that follow from them.
#[derive(Clone)]
pub(super) struct Selection<'a> {
    problem: &'a Problem,
    pub choices: Choices,
    pub uses: Vec<u32>,
    pub cost: Cost,
    stack: Vec<Item>,
    /// For each dead item, about what bringing it to life would cost.
    to_revive: Vec<Cost>,
    /// How many more steps the search may take.
    fuel: usize,
}

/// The input's own program, improved one item at a time.
pub(super) fn descend_from_input(problem: &Problem) -> Selection<'_> {
    // Four multiply-adds may need one constant in a register. None of them gains by paying for that alone.
    let users = possible_users(problem);
    let is_constant = |item: Item| problem.candidate(problem.options(item).start).is_constant;
    let sharers = |item: Item| if is_constant(item) { users[item as usize].max(1) } else { 1 };
    let mut selection = Selection::new(problem, greedy(problem, sharers, Some(Source::Input)));
    selection.descend();
    selection
}

/// The best program that local search finds.
pub(super) fn solve(problem: &Problem) -> Selection<'_> {
    let mut best = descend_from_input(problem);
    let users = possible_users(problem);
    let proposed = problem.candidates.iter().any(|candidate| candidate.source == Source::Proposal);
    let shared = |item: Item| users[item as usize].max(1);
    let mut starts = vec![greedy(problem, shared, None)];
    starts.extend(proposed.then(|| greedy(problem, shared, Some(Source::Proposal))));
    for choices in starts {
        let mut other = Selection::new(problem, choices);
        other.descend();
        best.cross(&other);
    }
    best.descend();
    if best.abandon_shared() {
        best.descend();
    }
    best
}

/// A seeded random program, for tests: every member of a class must compute the same.
pub(super) fn random(problem: &Problem, seed: u64) -> Selection<'_> {
    let pick = |item: Item| {
        let options = problem.options(item);
        options.start + (noise(seed, item) % options.len().max(1) as u64) as u32
    };
    Selection::new(problem, (0..problem.items() as Item).map(pick).collect())
}

/// For each item, how many others have a candidate that needs it.
fn possible_users(problem: &Problem) -> Vec<u32> {
    let (mut users, mut last_user) = (vec![0; problem.items()], vec![Item::MAX; problem.items()]);
    for &item in &problem.order {
        for &need in problem.options(item).flat_map(|index| &problem.candidate(index).needs) {
            users[need as usize] += u32::from(std::mem::replace(&mut last_user[need as usize], item) != item);
        }
    }
    users
}

/// Bottom up, each item's cheapest candidate, from `preferred` if it has any. Users split an item's cost.
fn greedy(problem: &Problem, users: impl Fn(Item) -> u32, preferred: Option<Source>) -> Choices {
    let (mut choices, mut shares) = (vec![0; problem.items()], vec![0; problem.items()]);
    for &item in &problem.order {
        let rated = problem.options(item).map(|index| {
            let candidate = problem.candidate(index);
            (Some(candidate.source) != preferred, with_needs(problem, index, &shares), index)
        });
        let (_, cost, index) = rated.min().expect("an ordered item has a candidate");
        choices[item as usize] = index;
        shares[item as usize] = cost / Cost::from(users(item));
    }
    choices
}

fn with_needs(problem: &Problem, index: u32, costs: &[Cost]) -> Cost {
    let candidate = problem.candidate(index);
    let distinct = candidate.needs.iter().enumerate().filter(|&(at, need)| !candidate.needs[..at].contains(need));
    distinct.fold(candidate.cost, |sum, (_, &need)| sum.saturating_add(costs[need as usize]))
}

impl<'a> Selection<'a> {
    pub fn new(problem: &'a Problem, choices: Choices) -> Self {
        let mut selection = Self {
            problem,
            choices,
            uses: vec![0; problem.items()],
            cost: 0,
            stack: Vec::new(),
            to_revive: vec![0; problem.items()],
            fuel: FUEL_PER_CANDIDATE * problem.candidates.len(),
        };
        selection.count_uses(&problem.roots, true);
        selection
    }

    pub fn is_live(&self, item: Item) -> bool {
        self.uses[item as usize] > 0
    }

    /// Adds or removes one use of each item, and of all that is born or dies with it.
    fn count_uses(&mut self, items: &[Item], add: bool) {
        self.stack.extend_from_slice(items);
        while let Some(item) = self.stack.pop() {
            self.fuel = self.fuel.saturating_sub(1);
            let uses = &mut self.uses[item as usize];
            *uses = if add { *uses + 1 } else { *uses - 1 };
            if *uses == u32::from(add) {
                let candidate = self.problem.candidate(self.choices[item as usize]);
                self.cost += if add { candidate.cost } else { -candidate.cost };
                self.stack.extend_from_slice(&candidate.needs);
            }
        }
    }

    /// Chooses another candidate, and returns the one it replaces.
    fn switch(&mut self, item: Item, index: u32) -> u32 {
        let old = std::mem::replace(&mut self.choices[item as usize], index);
        if old != index && self.is_live(item) {
            let (new, old) = (self.problem.candidate(index), self.problem.candidate(old));
            // Adding first keeps what both need alive, so the walk stays local.
            self.count_uses(&new.needs, true);
            self.count_uses(&old.needs, false);
            self.cost += new.cost - old.cost;
        }
        old
    }

    /// Makes all these switches, and keeps them if the whole gets cheaper.
    pub fn try_switches(&mut self, switches: &mut [(Item, u32)]) -> bool {
        if self.fuel == 0 {
            return false;
        }
        let before = self.cost;
        switches.iter_mut().for_each(|(item, index)| *index = self.switch(*item, *index));
        if self.cost >= before {
            switches.iter().rev().for_each(|&(item, index)| _ = self.switch(item, index));
        }
        self.cost < before
    }

    /// Gives each live item its best candidate, and each dead one the cheapest to bring to life.
    fn descend(&mut self) {
        for _ in 0..MAX_PASSES {
            let before = self.cost;
            for &item in &self.problem.order {
                let options = self.problem.options(item);
                self.to_revive[item as usize] = if self.is_live(item) {
                    for index in options {
                        if index != self.choices[item as usize] {
                            self.try_switches(&mut [(item, index)]);
                        }
                    }
                    0
                } else {
                    let rated = options.map(|index| (with_needs(self.problem, index, &self.to_revive), index));
                    let (cost, index) = rated.min().expect("an ordered item has a candidate");
                    self.choices[item as usize] = index;
                    cost
                };
            }
            if self.cost == before {
                break;
            }
        }
    }

    /// Tries to do without each shared item, by switching all its users at once. Returns whether that ever paid.
    fn abandon_shared(&mut self) -> bool {
        let problem = self.problem;
        let live = problem.order.iter().copied().filter(|&item| self.is_live(item));
        let needs =
            |item: Item| problem.candidate(self.choices[item as usize]).needs.iter().map(move |&need| (need, item));
        let mut edges: Vec<(Item, Item)> =
            live.flat_map(needs).filter(|&(need, _)| (2..=MAX_USERS).contains(&self.uses[need as usize])).collect();
        edges.sort_unstable();
        edges.dedup();
        let mut paid = false;
        for users in edges.chunk_by(|a, b| a.0 == b.0) {
            let switches = users.iter().map(|&(shared, user)| {
                let others = problem.options(user).filter(|&index| !problem.candidate(index).needs.contains(&shared));
                Some((user, others.min_by_key(|&index| with_needs(problem, index, &self.to_revive))?))
            });
            if let Some(mut switches) = switches.collect::<Option<Vec<_>>>() {
                paid |= self.try_switches(&mut switches);
            }
        }
        paid
    }

    /// Takes over each connected region of differences in which `other` is cheaper.
    fn cross(&mut self, other: &Self) {
        let mut regions = Regions::new(self.problem.items());
        let mut differing = Vec::new();
        for &item in &self.problem.order {
            let live_in = [&*self, other].map(|side| side.is_live(item).then_some(side.choices[item as usize]));
            if live_in[0] == live_in[1] {
                continue;
            }
            for &need in live_in.iter().flatten().flat_map(|&index| &self.problem.candidate(index).needs) {
                if self.is_live(need) != other.is_live(need) {
                    regions.join(item, need);
                }
            }
            differing.extend(live_in[1].map(|index| (item, index)));
        }
        differing.sort_by_cached_key(|&(item, _)| regions.find(item));
        let mut rest = &mut differing[..];
        while let Some(&(first, _)) = rest.first() {
            let size = rest.iter().take_while(|&&(item, _)| regions.find(item) == regions.find(first)).count();
            let (region, later) = rest.split_at_mut(size);
            self.try_switches(region);
            rest = later;
        }
    }
}

/// Disjoint sets of items.
pub(super) struct Regions(Vec<Item>);

impl Regions {
    pub fn new(items: usize) -> Self {
        Self((0..items as Item).collect())
    }

    pub fn find(&mut self, mut item: Item) -> Item {
        while self.0[item as usize] != item {
            self.0[item as usize] = self.0[self.0[item as usize] as usize];
            item = self.0[item as usize];
        }
        item
    }

    pub fn join(&mut self, a: Item, b: Item) {
        let (a, b) = (self.find(a), self.find(b));
        self.0[a.max(b) as usize] = a.min(b);
    }
}
