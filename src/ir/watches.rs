//! Keeping track of the source's variables for debuggers, while their values are rewritten.
//!
//! Each rewrite notes which new value equals which old one. A watch on a value that is no longer computed then follows
//! those notes to one that is.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Builder, Function, LineId, Point, Properties, Swizzle, Value};

/// How many notes and moves of lanes are followed in a row. Each stage of the optimizer adds one or two.
const MAX_DEPTH: usize = 64;

/// Tells a debugger where a variable of the source is. It keeps no value alive, and so changes no code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watch {
    /// The front end's own, for the variable.
    pub variable: u32,
    /// The indices that lead to the part of it that is meant.
    pub path: Vec<u32>,
    /// What that part holds from `point` on; or, if `is_address`, a pointer to it.
    pub value: Value,
    /// Whether the variable is still in memory.
    pub is_address: bool,
    /// Where it takes effect.
    pub point: Point,
    /// Where the source has that.
    pub line: LineId,
}

/// For a value, those that have its lanes, each from some lane on.
pub(super) type Successors = FxHashMap<Value, SmallVec<[(Value, u8); 2]>>;

impl Function {
    /// Takes note that `new` has the lanes of `old`, from its lane `first` on.
    pub(crate) fn note_successor(&mut self, old: Value, new: Value, first: u8) {
        if old != new && !self.watches.is_empty() {
            self.successors.entry(old).or_default().push((new, first));
        }
    }

    /// Moves each watch to values that are computed, as far as there are any.
    pub(crate) fn follow_watches(&mut self) {
        let successors = std::mem::take(&mut self.successors);
        if successors.is_empty() {
            return;
        }
        let (_, live) = self.live_slots(&self.definitions());
        let mut watches = std::mem::take(&mut self.watches);
        let mut follower = Follower { function: self, successors, live, found: FxHashMap::default() };
        for watch in watches.iter_mut().filter(|watch| !watch.is_address) {
            watch.value = follower.follow(watch.value, MAX_DEPTH).map_or(watch.value, |found| found.0);
        }
        self.watches = watches;
    }
}

/// A value, and whether all of its lanes are computed.
type Found = Option<(Value, bool)>;

struct Follower<'a> {
    function: &'a mut Function,
    successors: Successors,
    live: Vec<bool>,
    found: FxHashMap<Value, Found>,
}

impl Follower<'_> {
    /// `None` if no lane of the value is computed.
    fn follow(&mut self, value: Value, depth: usize) -> Found {
        let graph = &self.function.graph;
        if self.live.get(usize::from(value)) == Some(&true) || graph.constants(value).is_some() {
            return Some((value, true));
        }
        if let Some(&known) = self.found.get(&value) {
            return known;
        }
        let depth = depth.checked_sub(1)?;
        // Notes can lead in a circle.
        self.found.insert(value, None);
        let mut best = self.gather(value, depth);
        for (new, first) in self.successors.get(&value).cloned().unwrap_or_default() {
            if best.is_none_or(|(_, is_whole)| !is_whole) {
                let found = self.follow(new, depth).and_then(|it| Some((self.lanes_like(value, it.0, first)?, it.1)));
                best = found.filter(|found| found.1 || best.is_none()).or(best);
            }
        }
        self.found.insert(value, best);
        best
    }

    /// A value that only moves lanes, made of what has become of its operands.
    fn gather(&mut self, value: Value, depth: usize) -> Found {
        let mut node = Some(self.function.graph[value]).filter(|node| node.op.has(Properties::STRUCTURE))?;
        let found: SmallVec<[Found; 4]> = node.args().iter().map(|&arg| self.follow(arg, depth)).collect();
        found.iter().flatten().next()?;
        node.args_mut().iter_mut().zip(&found).for_each(|(arg, found)| *arg = found.map_or(*arg, |it| it.0));
        Some((self.function.graph.add(node), found.iter().all(|found| found.is_some_and(|it| it.1))))
    }

    fn lanes_like(&mut self, old: Value, new: Value, first: u8) -> Option<Value> {
        let graph = &mut self.function.graph;
        match [old, new].map(|value| graph.ty(value)) {
            [own, other] if own == other => Some(new),
            [own, other] if own.is_matrix() || other.is_matrix() || first + own.lanes > other.lanes => None,
            [own, _] => Some(graph.swizzle(new, &(first..first + own.lanes).collect::<Swizzle>())),
        }
    }
}
