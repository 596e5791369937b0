//! Choosing the packs.
//!
//! For speed each seed is tried, grown, and cut back to its cheapest state. For size everything that fits is
//! packed first, since a vector that costs one user a shuffle often saves another its extracts. Either way,
//! packs that do not pay are dissolved at the end.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::Filter;
use super::flow::{Flow, Id, Lane, Role};
use super::ledger::Ledger;
use super::order::Order;
use super::packs::{Member, Members, Packs, alone, sources};
use super::prices::Prices;
use super::scope::Scope;
use crate::ir::{Node, Op, Point, Properties};
use crate::target::fuse::halves;

/// How many joins one trial may make before it is judged. Later trials carry on from what it keeps.
const TRIAL_JOINS: usize = 24;
/// How many earlier operations of its sort an operation tries to join, which keeps the pass linear.
const CANDIDATES: usize = 4;

/// The packs that pay, an order for them, and the instructions' prices that they save; `None` if there are none.
pub(super) fn find_packs<'a>(
    flow: &'a Flow,
    scope: &'a Scope<'a>,
    prices: Prices<'a>,
    filter: Option<&'a Filter>,
) -> Option<(Packs<'a>, Order, i64)> {
    let (packs, order) = (Packs::new(flow), Order::new(flow));
    let ledger = (!matches!(prices, Prices::Words)).then(|| Ledger::new(flow, prices, &packs));
    let before = ledger.as_ref().map(|ledger| ledger.total);
    let mut search = Search { flow, scope, prices, filter, packs, order, ledger, joins: Vec::new() };
    for id in flow.ids().rev() {
        if search.packs.of(id) == id && !search.packs.is_shared(id) {
            search.trial(|search| search.grow(id));
        }
    }
    search.sweep();
    search.dissolve_losers();
    let saved = before.zip(search.ledger).map_or(0, |(before, ledger)| before - ledger.total);
    flow.ids().any(|id| search.packs.is_shared(id)).then_some((search.packs, search.order, saved))
}

struct Search<'a> {
    flow: &'a Flow,
    scope: &'a Scope<'a>,
    prices: Prices<'a>,
    filter: Option<&'a Filter>,
    packs: Packs<'a>,
    order: Order,
    /// `None` while packs are made without a look at their cost.
    ledger: Option<Ledger<'a>>,
    /// Those of the running trial.
    joins: Vec<Join>,
}

/// The state before a join.
struct Join {
    parts: [Members; 2],
    total: i64,
    mark: usize,
}

/// How alike two operations' sources must be for a sweep to bring them together.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Match {
    /// The same vectors.
    Same,
    /// The same, but for constants and for results that can be written straight into a vector.
    Movable,
    /// Anything.
    Any,
}

impl Search<'_> {
    /// Makes some joins, and takes back those after the cheapest state.
    fn trial(&mut self, make_joins: impl FnOnce(&mut Self)) {
        make_joins(self);
        let Some(ledger) = &mut self.ledger else { return };
        let totals = self.joins.iter().map(|join| join.total).chain([ledger.total]);
        let kept = totals.enumerate().min_by_key(|&(_, total)| total).map_or(0, |(count, _)| count);
        for join in self.joins.drain(..).skip(kept).rev() {
            ledger.regroup(&mut self.packs, &join.parts);
            self.order.rewind(join.mark);
        }
    }

    /// Packs the lanes of each operand of `start`, then those of the new packs, and so on up.
    fn grow(&mut self, start: Id) {
        let mut pending: SmallVec<[Id; 8]> = smallvec::smallvec![start];
        let mut next = 0;
        while let Some(&id) = pending.get(next).filter(|_| self.joins.len() < TRIAL_JOINS) {
            next += 1;
            let pack = self.packs.of(id);
            let operands: SmallVec<[_; 3]> = self.packs.operands(pack).filter(|lanes| lanes.len() > 1).collect();
            for lanes in operands {
                self.pack_together(sources(&lanes), &mut pending);
            }
        }
    }

    /// Joins what is alike among `parts`, and adds the new packs to `made`. Kin go first: packing strangers
    /// would split their operands.
    fn pack_together(&mut self, mut parts: SmallVec<[Id; 4]>, made: &mut SmallVec<[Id; 8]>) {
        for only_kin in [true, false] {
            parts.retain(|&mut part| self.flow[part].role == Role::Packable && self.is_open(part));
            for (index, &first) in parts.iter().enumerate() {
                if !self.is_open(first) {
                    continue;
                }
                let mut joined = false;
                for &other in &parts[index + 1..] {
                    let suits = !only_kin || self.flow[first].family == self.flow[other].family;
                    joined |= suits && self.is_open(other) && self.join(first, other);
                }
                made.extend(joined.then_some(first));
            }
        }
    }

    /// Without a ledger to judge a join, an operation stays in the first pack that it joins.
    fn is_open(&self, id: Id) -> bool {
        self.ledger.is_some() || self.packs.members(self.packs.of(id)).len() == 1
    }

    /// Brings together operations that read alike sources, from the top down.
    fn sweep(&mut self) {
        let flow = self.flow;
        let mut ids: Vec<Id> = flow.ids().filter(|&id| flow[id].role == Role::Packable && self.is_open(id)).collect();
        ids.sort_by_key(|&id| flow[id].depth);
        let matches: &[Match] = match self.ledger {
            Some(_) => &[Match::Same, Match::Movable, Match::Any],
            None => &[Match::Same, Match::Movable],
        };
        let mut waiting: FxHashMap<u64, VecDeque<Id>> = FxHashMap::default();
        for layer in ids.chunk_by(|&a, &b| flow[a].depth == flow[b].depth) {
            for (&how, &id) in matches.iter().flat_map(|how| layer.iter().map(move |id| (how, id))) {
                if self.packs.of(id) != id || self.packs.width(id) == self.prices.width() {
                    continue;
                }
                let Some(key) = self.sort_of(id, how) else { continue };
                let earlier = waiting.entry(key).or_default();
                earlier.retain(|&other| self.packs.width(self.packs.of(other)) < self.prices.width());
                if !earlier.iter().any(|&other| self.join_in_sweep(other, id)) {
                    earlier.truncate(CANDIDATES - 1);
                    earlier.push_front(id);
                }
            }
        }
    }

    /// A hash of what an operation does and reads; `None` if there is no hope for it.
    fn sort_of(&self, id: Id, how: Match) -> Option<u64> {
        let (item, mut read, mut reads_vector) = (&self.flow[id], [None; 3], false);
        for (lanes, read) in item.operands.iter().zip(&mut read) {
            let (source, pack) = (&self.flow[lanes[0].source], self.packs.of(lanes[0].source));
            let redirects =
                self.ledger.is_some() && source.users.len() == 1 && self.prices.writes_anywhere(self.flow, pack);
            let is_movable = source.node.op == Op::Const || redirects;
            *read = Some(pack).filter(|_| how == Match::Same || (how == Match::Movable && !is_movable));
            reads_vector |= self.packs.width(pack) > 1;
        }
        if item.node.op.has(Properties::COMMUTATIVE) {
            read[..2].sort_unstable();
        }
        let region = self.ledger.is_none().then(|| self.scope.region(item.home));
        (reads_vector || self.ledger.is_some()).then(|| FxBuildHasher.hash_one((how, head(&item.node), read, region)))
    }

    fn join_in_sweep(&mut self, first: Id, second: Id) -> bool {
        let (a, b) = (self.packs.of(first), self.packs.of(second));
        if self.ledger.is_some() {
            self.trial(|search| {
                if search.join(a, b) {
                    search.grow(a);
                }
            });
            return self.packs.of(first) == self.packs.of(second);
        }
        // Lanes of one vector operation read different lanes, and belong in their order.
        let position = |search: &Self, id: Id| -> u8 {
            search.flow[id].operands.iter().map(|lanes| search.packs.place(lanes[0]).index).sum()
        };
        let clashes = self.packs.ids(a).any(|x| self.packs.ids(b).any(|y| position(self, x) == position(self, y)));
        if clashes || !self.join(a, b) {
            return false;
        }
        let mut members = self.packs.members(a).clone();
        members.sort_by_key(|member| position(self, member.id));
        self.packs.group(&members);
        true
    }

    /// Appends the pack of `second` to that of `first`, if that is legal.
    fn join(&mut self, first: Id, second: Id) -> bool {
        let (a, b, mark) = (self.packs.of(first), self.packs.of(second), self.order.mark());
        let Some(home) = self.are_alike(a, b).then(|| self.joint_home(a, b)).flatten() else { return false };
        if !self.order.align(self.flow, &self.scope.cfg, &self.packs, [a, b], home) {
            return false;
        }
        let (swap, mut members) = (self.should_swap(a, b), self.packs.members(a).clone());
        members
            .extend(self.packs.members(b).iter().map(|&member| Member { swapped: member.swapped != swap, ..member }));
        match &mut self.ledger {
            None => self.packs.group(&members),
            Some(ledger) => {
                let parts = [a, b].map(|pack| self.packs.members(pack).clone());
                self.joins.push(Join { parts, total: ledger.total, mark });
                ledger.regroup(&mut self.packs, &[members]);
            }
        }
        true
    }

    fn are_alike(&self, a: Id, b: Id) -> bool {
        let (flow, packs, x, y) = (self.flow, &self.packs, &self.flow[a], &self.flow[b]);
        let lane_type = |lanes: &[Lane]| flow[lanes[0].source].node.ty.scalar();
        // SPIR-V takes one offset and one count for all lanes of a bit field.
        let is_field = x.node.op.extracted_bits().is_some() || x.node.op.extracts_field();
        a != b
            && head(&x.node) == head(&y.node)
            && packs.width(a) + packs.width(b) <= self.prices.width()
            && lane_type(&x.operands[0]) == lane_type(&y.operands[0])
            && (!is_field || x.operands[1..] == y.operands[1..])
            && packs.ids(a).all(|first| packs.ids(b).all(|second| self.filter_allows(first, second)))
    }

    /// A multiply-add that stands for a product and a sum is asked about as those.
    fn filter_allows(&self, first: Id, second: Id) -> bool {
        let mut pairs = halves(self.flow[first].node).zip(halves(self.flow[second].node));
        self.filter.is_none_or(|allows| pairs.all(|(x, y)| allows(&x, &y)))
    }

    /// Where a pack of both would be computed; `None` if that would move work where it runs more often.
    fn joint_home(&self, a: Id, b: Id) -> Option<Point> {
        let (scope, cfg) = (self.scope, &self.scope.cfg);
        let looped = |pack: Id| {
            let rank = self.order.rank(pack);
            cfg.loop_header(rank.home.block).and(cfg.loop_header(rank.ready.block))
        };
        let home = |pack: Id| self.order.rank(pack).home;
        let (upper, lower) = if cfg.precedes(home(a), home(b)) { (a, b) } else { (b, a) };
        let (top, bottom) = (home(upper), home(lower));
        if looped(a) != looped(b) || !cfg.precedes(top, bottom) {
            return None;
        }
        if matches!(self.prices, Prices::Words) {
            return (scope.region(top) == scope.region(bottom)).then_some(top);
        }
        let is_above = |lane: Lane| cfg.dominates(home(lane.source).block, top.block);
        if top.block == bottom.block || self.packs.operands(lower).flatten().all(is_above) {
            return Some(top);
        }
        self.packs.ids(upper).all(|id| cfg.dominates(bottom.block, self.flow[id].deadline.block)).then_some(bottom)
    }

    /// Whether `b`'s operands line up better with `a`'s the other way round.
    fn should_swap(&self, a: Id, b: Id) -> bool {
        let source = |pack: Id, index: usize| self.packs.members(pack)[0].operand(self.flow, index)[0].source;
        let fit = |left: usize, right: usize| {
            let (x, y) = (source(a, left), source(b, right));
            4 * u8::from(self.packs.of(x) == self.packs.of(y))
                + 2 * u8::from(self.flow[x].family == self.flow[y].family)
                + u8::from(self.flow[x].node.op == self.flow[y].node.op)
        };
        self.flow[a].node.op.has(Properties::COMMUTATIVE) && fit(0, 1) + fit(1, 0) > fit(0, 0) + fit(1, 1)
    }

    /// Dissolves each pack that saves nothing, and looks again at its neighbours.
    fn dissolve_losers(&mut self) {
        let (flow, packs) = (self.flow, &mut self.packs);
        let mut pending: Vec<Id> = flow.ids().filter(|&id| packs.is_shared(id)).collect();
        if pending.is_empty() {
            return;
        }
        let ledger = self.ledger.get_or_insert_with(|| Ledger::new(flow, self.prices, packs));
        while let Some(pack) = pending.pop() {
            if !packs.is_shared(pack) || is_embedded(flow, packs, pack) {
                continue;
            }
            let (members, total) = (packs.members(pack).clone(), ledger.total);
            ledger.regroup(packs, &packs.ids(pack).map(alone).collect::<SmallVec<[Members; 4]>>());
            if ledger.total > total {
                ledger.regroup(packs, &[members]);
                continue;
            }
            for item in members.iter().map(|member| &flow[member.id]) {
                let neighbours = item.operands.iter().flatten().map(|lane| lane.source).chain(item.users.clone());
                pending.extend(neighbours.map(|id| packs.of(id)).filter(|&pack| packs.is_shared(pack)));
            }
        }
    }
}

/// What operations must have in common to be lanes of one.
fn head(node: &Node) -> impl std::hash::Hash + Eq + use<> {
    (node.op, node.ty.scalar(), node.mode, node.imm)
}

/// Whether a pack reads only whole vectors and single lanes, and is read whole. Then it surely pays.
fn is_embedded(flow: &Flow, packs: &Packs<'_>, pack: Id) -> bool {
    let is_whole_of = |lanes: &[Lane]| lanes[0].source == pack && packs.is_whole(lanes);
    packs.operands(pack).all(|lanes| packs.is_whole(&lanes) || lanes.iter().all(|&lane| lane == lanes[0]))
        && flow[pack].users.iter().any(|&user| packs.operands(packs.of(user)).any(|lanes| is_whole_of(&lanes)))
}
