//! Extraction as a covering problem, free of e-graphs and of hardware: choose a candidate for each root, and
//! for each item that a chosen candidate needs, at the least total cost.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::noise;

/// A cost in fixed point, so that sums are exact and the same on every machine.
pub(super) type Cost = i64;
/// An index into a problem's items.
pub(super) type Item = u32;
/// For each item, the index of a candidate in [`Problem::candidates`].
pub(super) type Choices = Vec<u32>;

/// One way to make an item.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub cost: Cost,
    pub needs: SmallVec<[Item; 4]>,
    pub source: Source,
    /// It makes a constant, which a driver puts in a register once for all its users.
    pub is_constant: bool,
    /// The caller's own.
    pub recipe: u32,
}

/// Where a candidate came from. The solver starts once from the input, and once from the proposals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Input,
    Proposal,
    Derived,
}

/// An acyclic problem: any choices at all make a program.
#[derive(Debug)]
pub(super) struct Problem {
    pub candidates: Vec<Candidate>,
    pub roots: Vec<Item>,
    /// The items that can be made, each after all that it may need.
    pub order: Vec<Item>,
    ranges: Vec<Range<u32>>,
}

const IMPOSSIBLE: Cost = Cost::MAX;

/// Enough to break ties, and too little to take three instructions for two.
const MAX_JITTER_PERCENT: u64 = 25;

impl Problem {
    /// Takes each item's range of `candidates`, and drops those that close a cycle or need the impossible.
    /// `None` if a root cannot be made.
    pub fn new(candidates: Vec<Candidate>, ranges: Vec<Range<u32>>, roots: Vec<Item>) -> Option<Self> {
        let mut problem = Self { candidates, roots, order: Vec::with_capacity(ranges.len()), ranges };
        let mut levels = vec![IMPOSSIBLE; problem.items()];
        let (mut members, bounds) = problem.components();
        for bound in bounds {
            problem.break_cycles(&mut members[bound], &mut levels);
        }
        problem.roots.iter().all(|&root| levels[root as usize] != IMPOSSIBLE).then_some(problem)
    }

    pub fn items(&self) -> usize {
        self.ranges.len()
    }

    pub fn options(&self, item: Item) -> Range<u32> {
        self.ranges[item as usize].clone()
    }

    pub fn candidate(&self, index: u32) -> &Candidate {
        &self.candidates[index as usize]
    }

    /// Raises each cost by a seeded share of it.
    pub fn jitter(&mut self, seed: u64) {
        for (candidate, index) in self.candidates.iter_mut().zip(0..) {
            candidate.cost += candidate.cost * (noise(seed, index) % MAX_JITTER_PERCENT) as Cost / 100;
        }
    }

    /// Orders one strongly connected component by the cheapest critical path, and keeps the candidates that
    /// need only earlier members.
    fn break_cycles(&mut self, members: &mut [Item], levels: &mut [Cost]) {
        let level_of = |candidate: &Candidate, levels: &[Cost]| {
            let deepest = candidate.needs.iter().map(|&need| levels[need as usize]).max().unwrap_or(0);
            deepest.saturating_add(candidate.cost + 1)
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &item in members.iter().rev() {
                let level = self.options(item).map(|index| level_of(self.candidate(index), levels)).min();
                let level = level.unwrap_or(IMPOSSIBLE);
                changed |= std::mem::replace(&mut levels[item as usize], level) != level && members.len() > 1;
            }
        }
        members.sort_unstable_by_key(|&item| (levels[item as usize], item));
        // A member counts as impossible until its turn, which rules out the later ones.
        let found: SmallVec<[Cost; 8]> =
            members.iter().map(|&item| std::mem::replace(&mut levels[item as usize], IMPOSSIBLE)).collect();
        for (&item, level) in members.iter().zip(found).filter(|&(_, level)| level != IMPOSSIBLE) {
            let mut end = self.ranges[item as usize].start;
            for index in self.options(item) {
                if level_of(self.candidate(index), levels) != IMPOSSIBLE {
                    self.candidates.swap(end as usize, index as usize);
                    end += 1;
                }
            }
            self.ranges[item as usize].end = end;
            levels[item as usize] = level;
            self.order.push(item);
        }
    }

    /// Tarjan's strongly connected components, needed ones first: all members, and each one's range of them.
    fn components(&self) -> (Vec<Item>, Vec<Range<usize>>) {
        const CLOSED: u32 = u32::MAX;
        let mut low = vec![0; self.items()];
        let (mut members, mut bounds, mut open) = (Vec::with_capacity(self.items()), Vec::new(), Vec::new());
        let edges = |item: Item| self.options(item).flat_map(|index| self.candidate(index).needs.iter().copied());
        let mut stack = Vec::new();
        for &root in &self.roots {
            let mut next = (low[root as usize] == 0).then_some(root);
            loop {
                if let Some(item) = next.take() {
                    open.push(item);
                    low[item as usize] = open.len() as u32;
                    stack.push((item, open.len(), edges(item)));
                }
                let Some((item, height, rest)) = stack.last_mut() else { break };
                let (item, height) = (*item as usize, *height);
                match rest.next() {
                    Some(need) if low[need as usize] == 0 => next = Some(need),
                    Some(need) => low[item] = low[item].min(low[need as usize]),
                    None => {
                        stack.pop();
                        if low[item] as usize == height {
                            let start = members.len();
                            members.extend(open.drain(height - 1..).inspect(|&member| low[member as usize] = CLOSED));
                            bounds.push(start..members.len());
                        } else if let Some(&(parent, ..)) = stack.last() {
                            low[parent as usize] = low[parent as usize].min(low[item]);
                        }
                    }
                }
            }
        }
        (members, bounds)
    }
}
