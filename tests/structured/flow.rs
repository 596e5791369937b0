//! A random control-flow graph that obeys the rules of structured control flow, and nothing more than those.
//!
//! Blocks are empty here, and any block but the first may become a header. So a merge block, a case, an arm or a
//! continue target is often the header of the next construct.

use crate::random::Random;

/// A block's index. The entry block is 0.
pub type Label = usize;

#[derive(Clone, Copy, Default)]
pub enum Merge {
    #[default]
    None,
    Selection(Label),
    Loop {
        merge: Label,
        continue_target: Label,
    },
}

#[derive(Clone, Default)]
pub enum Exit {
    Branch(Label),
    Conditional(Label, Label),
    /// Tests the counter of the loop at `header`. Every trip passes such a test, so every loop ends.
    Counted {
        header: Label,
        stay: Label,
        leave: Label,
    },
    /// A back edge on a false condition, as in `do { } while (false)`.
    Once {
        header: Label,
        leave: Label,
    },
    Switch {
        default: Label,
        cases: Vec<(u32, Label)>,
    },
    Return,
    Kill,
    #[default]
    Unreachable,
}

impl Exit {
    fn targets(&self) -> Vec<Label> {
        match *self {
            Self::Branch(target) => vec![target],
            Self::Conditional(a, b) | Self::Counted { stay: a, leave: b, .. } | Self::Once { header: a, leave: b } => {
                vec![a, b]
            }
            Self::Switch { default, ref cases } => cases.iter().map(|case| case.1).chain([default]).collect(),
            Self::Return | Self::Kill | Self::Unreachable => Vec::new(),
        }
    }
}

#[derive(Clone, Default)]
pub struct Block {
    pub merge: Merge,
    pub exit: Exit,
    /// Each block that branches here, once.
    pub predecessors: Vec<Label>,
    /// The header to which this block has the back edge.
    pub back_edge: Option<Label>,
    /// A block whose code this one nearly repeats.
    pub twin: Option<Label>,
    /// The immediate dominator, or `None` for the entry and for unreachable blocks.
    pub dominator: Option<Label>,
}

pub struct Flow {
    pub blocks: Vec<Block>,
    /// An order in which only back edges go backwards.
    pub order: Vec<Label>,
}

/// Where the code at some point may jump.
#[derive(Clone, Copy, Default)]
struct Jumps {
    selection_merge: Option<Label>,
    switch_merge: Option<Label>,
    loop_merge: Option<Label>,
    continue_target: Option<Label>,
    /// False at any depth of a continue construct, which its back-edge block must post-dominate.
    may_end: bool,
}

impl Jumps {
    fn targets(self) -> Vec<Label> {
        [self.selection_merge, self.switch_merge, self.loop_merge, self.continue_target].into_iter().flatten().collect()
    }
}

impl Flow {
    /// Constructs are begun until there are `size` blocks.
    pub fn generate(random: &mut Random, size: usize, may_kill: bool) -> Self {
        let flow = Self { blocks: vec![Block::default()], order: Vec::new() };
        let mut grower = Grower { flow, random, size, may_kill };
        let mut open = Some(0);
        while let Some(block) = open.filter(|_| grower.flow.blocks.len() < size) {
            open = grower.statement(block, Jumps { may_end: true, ..Jumps::default() }, 3);
        }
        if let Some(block) = open {
            grower.end(block, Exit::Return);
        }
        grower.flow.find_dominators();
        grower.flow
    }

    pub fn is_reachable(&self, block: Label) -> bool {
        block == 0 || self.blocks[block].dominator.is_some()
    }

    fn find_dominators(&mut self) {
        for block in self.order.clone() {
            // The source of a back edge comes later, so it does not count as reachable yet.
            let sources = self.blocks[block].predecessors.iter().copied().filter(|&from| self.is_reachable(from));
            let above = |block| std::iter::successors(Some(block), |&block: &Label| self.blocks[block].dominator);
            let common = sources.reduce(|a, b| above(a).find(|&a| above(b).any(|b| a == b)).unwrap());
            self.blocks[block].dominator = common;
        }
    }

    /// A random order in which each block follows its dominator, which is all that SPIR-V asks.
    pub fn shuffled(&self, random: &mut Random) -> Vec<Label> {
        let (mut order, mut ready) = (Vec::new(), vec![0]);
        while !ready.is_empty() {
            let block = ready.swap_remove(random.below(ready.len()));
            order.push(block);
            ready.extend(self.order.iter().filter(|&&child| self.blocks[child].dominator == Some(block)));
        }
        order.extend(self.order.iter().filter(|&&block| !self.is_reachable(block)));
        order
    }
}

struct Grower<'a> {
    flow: Flow,
    random: &'a mut Random,
    size: usize,
    may_kill: bool,
}

impl Grower<'_> {
    fn block(&mut self) -> Label {
        self.flow.blocks.push(Block::default());
        self.flow.blocks.len() - 1
    }

    fn end(&mut self, block: Label, exit: Exit) {
        for target in exit.targets() {
            if !self.flow.blocks[target].predecessors.contains(&block) {
                self.flow.blocks[target].predecessors.push(block);
            }
        }
        self.flow.blocks[block].exit = exit;
        self.flow.order.push(block);
    }

    fn either_way(&mut self, block: Label, a: Label, b: Label) {
        let exit = if self.random.one_in(2) { Exit::Conditional(a, b) } else { Exit::Conditional(b, a) };
        self.end(block, exit);
    }

    /// A few statements. Returns the block in which they end, unless they jump away.
    fn sequence(&mut self, start: Label, jumps: Jumps, depth: usize) -> Option<Label> {
        let count = if depth == 0 || self.flow.blocks.len() >= self.size { 0 } else { self.random.below(3) };
        (0..count).try_fold(start, |block, _| self.statement(block, jumps, depth - 1))
    }

    /// A sequence that goes on at `next`, or jumps, or chooses between the two.
    fn region(&mut self, start: Label, next: Label, jumps: Jumps, depth: usize) {
        let Some(block) = self.sequence(start, jumps, depth) else { return };
        let targets = jumps.targets();
        let jump = (!targets.is_empty()).then(|| self.random.pick(&targets));
        match (self.random.below(16), jump) {
            (0 | 1, _) if jumps.may_end => self.end(block, Exit::Return),
            (2, _) if jumps.may_end && self.may_kill => self.end(block, Exit::Kill),
            (3..6, Some(jump)) => self.end(block, Exit::Branch(jump)),
            (6 | 7, Some(jump)) => self.either_way(block, jump, next),
            _ => self.end(block, Exit::Branch(next)),
        }
    }

    fn statement(&mut self, block: Label, jumps: Jumps, depth: usize) -> Option<Label> {
        let (next, targets) = (self.block(), jumps.targets());
        match self.random.below(15) {
            0 => self.end(block, Exit::Branch(next)),
            1 | 2 if !targets.is_empty() => {
                let jump = self.random.pick(&targets);
                self.either_way(block, jump, next);
            }
            3 | 4 => self.switch(block, next, jumps, depth),
            5..9 => self.repeat(block, next, jumps, depth),
            _ => self.selection(block, next, jumps, depth),
        }
        // A merge block that nothing branches to may hold any code, but mostly holds none.
        if self.flow.blocks[next].predecessors.is_empty() && jumps.may_end && !self.random.one_in(3) {
            self.end(next, Exit::Unreachable);
            return None;
        }
        Some(next)
    }

    fn selection(&mut self, header: Label, merge: Label, outer: Jumps, depth: usize) {
        self.flow.blocks[header].merge = Merge::Selection(merge);
        let jumps = Jumps { selection_merge: Some(merge), ..outer };
        let depth = if self.random.one_in(3) { 0 } else { depth };
        if self.random.one_in(2) {
            return self.arms(header, merge, jumps, depth);
        }
        let arm = self.block();
        let other = match self.random.below(8) {
            0 => arm,
            1 | 2 => self.random.pick(&jumps.targets()),
            _ => merge,
        };
        self.either_way(header, arm, other);
        self.region(arm, merge, jumps, depth);
    }

    /// Two arms from `header` to `next`. They may meet before it, in a block that no header names.
    fn arms(&mut self, header: Label, next: Label, jumps: Jumps, depth: usize) {
        let (first, second) = (self.block(), self.block());
        self.either_way(header, first, second);
        let shape = self.random.below(10);
        let meeting = if shape == 0 { self.block() } else { next };
        let depth = if shape >= 7 { 0 } else { depth };
        self.flow.blocks[second].twin = (shape >= 6).then_some(first);
        if shape == 0 {
            // Nothing else keeps the meeting block reachable.
            self.end(first, Exit::Branch(meeting));
        } else {
            self.region(first, if shape == 1 { second } else { next }, jumps, depth);
        }
        self.region(second, meeting, jumps, depth);
        if meeting != next {
            self.region(meeting, next, jumps, depth);
        }
    }

    fn switch(&mut self, header: Label, merge: Label, outer: Jumps, depth: usize) {
        self.flow.blocks[header].merge = Merge::Selection(merge);
        let jumps = Jumps { selection_merge: None, switch_merge: Some(merge), ..outer };
        let bodies: Vec<_> = (0..self.random.below(4)).map(|_| self.block()).collect();
        let targets = [&bodies[..], &[merge]].concat();
        let default = self.random.pick(&targets);
        let (mut literals, mut cases) = (vec![0, 1, 2, 3, 4, 5, 7, u32::MAX], Vec::new());
        for &target in &targets {
            let needs_literal = target != default && target != merge;
            for _ in 0..usize::from(needs_literal) + usize::from(self.random.one_in(3)) {
                cases.push((literals.remove(self.random.below(literals.len().min(3))), target));
            }
        }
        self.end(header, Exit::Switch { default, cases });
        for pair in targets.windows(2) {
            let next = if self.random.one_in(3) { pair[1] } else { merge };
            self.flow.blocks[pair[0]].twin = self.random.one_in(4).then_some(targets[0]);
            self.region(pair[0], next, jumps, depth);
        }
    }

    fn repeat(&mut self, block: Label, merge: Label, outer: Jumps, depth: usize) {
        let header = if block == 0 || self.random.one_in(4) { self.block() } else { block };
        if header != block {
            self.end(block, Exit::Branch(header));
        }
        let counted = |stay| Exit::Counted { header, stay, leave: merge };
        if self.random.one_in(6) {
            self.flow.blocks[header].merge = Merge::Loop { merge, continue_target: header };
            self.flow.blocks[header].back_edge = Some(header);
            return self.end(header, counted(header));
        }
        let continue_target = self.block();
        self.flow.blocks[header].merge = Merge::Loop { merge, continue_target };
        let none = Jumps { may_end: outer.may_end, ..Jumps::default() };
        let jumps = Jumps { loop_merge: Some(merge), continue_target: Some(continue_target), ..none };
        let back_edge = match self.random.below(9) {
            // The header tests the counter.
            0..3 => {
                self.body(header, counted, continue_target, jumps, depth);
                if self.random.one_in(4) { Exit::Conditional(header, merge) } else { Exit::Branch(header) }
            }
            // A block of its own does.
            3 | 4 => {
                let test = self.block();
                self.end(header, Exit::Branch(test));
                self.body(test, counted, continue_target, jumps, depth);
                Exit::Branch(header)
            }
            // The body always breaks, so the continue construct is unreachable.
            5 => {
                self.body(header, Exit::Branch, merge, Jumps { continue_target: None, ..jumps }, depth);
                Exit::Branch(header)
            }
            // The back-edge block decides.
            shape => {
                let skip = self.random.one_in(3).then(|| self.random.pick(&jumps.targets()));
                let enter = |body| skip.map_or(Exit::Branch(body), |skip| Exit::Conditional(body, skip));
                self.body(header, enter, continue_target, jumps, depth);
                if shape == 6 { Exit::Once { header, leave: merge } } else { counted(header) }
            }
        };
        let depth = if self.random.one_in(3) { depth } else { 0 };
        let last = self.sequence(continue_target, Jumps::default(), depth).expect("a continue construct cannot jump");
        self.flow.blocks[last].back_edge = Some(header);
        self.end(last, back_edge);
    }

    /// A loop's body, which may be empty, between `from` and `next`.
    fn body(&mut self, from: Label, enter: impl Fn(Label) -> Exit, next: Label, jumps: Jumps, depth: usize) {
        let body = if self.random.one_in(8) { next } else { self.block() };
        self.end(from, enter(body));
        if body != next {
            self.region(body, next, jumps, depth);
        }
    }
}
