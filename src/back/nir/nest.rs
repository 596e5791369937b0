//! Nesting a control-flow graph: the order of its blocks, and the scopes that its jumps leave.
//!
//! before: `a: branch b, c   b: jump d   c: jump d   d: return`
//! after:  `open(d)  a  if  b  else  c  end  close(d)  d`
//!
//! The walk follows the dominator tree, as in Ramsey's "Beyond Relooper". A block with several ways in, or one
//! that a `Merge` names, comes after a scope that its owner opens; any other stands where it is jumped to.

use indexmap::IndexMap;

use crate::ir::{BlockId, Cfg, Function, Merge, Terminator, Value};

/// What an `if` tests.
#[derive(Clone, Debug)]
pub enum Test {
    Boolean(Value),
    /// Whether the integer has one of these bit patterns.
    Among(Value, Vec<u64>),
}

/// One step through the nested function. Scopes go by their index in [`Nesting::scopes`].
#[derive(Clone, Debug)]
pub enum Action {
    /// The block's instructions, and its terminator if that leaves the function.
    Code(BlockId),
    If(Test),
    Else,
    EndIf,
    Open(usize),
    /// The loop's latch comes next.
    Latch(usize),
    Close(usize),
    /// An edge. It `falls` if its target is the next code to run anyway.
    Edge {
        from: BlockId,
        to: BlockId,
        falls: bool,
    },
    /// An edge that structured code cannot take.
    Unstructured,
}

/// A stretch of code that a jump can leave.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    /// The block that comes after it.
    pub follower: Option<BlockId>,
    /// The header, if it is a loop.
    pub header: Option<BlockId>,
    pub latch: Option<BlockId>,
    /// Whether an edge that does not fall goes to the latch of a loop, or to the follower of any other scope.
    pub is_jumped: bool,
    is_open: bool,
    in_latch: bool,
}

/// A function in nested order.
pub struct Nesting {
    pub actions: Vec<Action>,
    pub scopes: Vec<Scope>,
}

enum Task {
    Tree(BlockId),
    Terminator(BlockId),
    Edge(BlockId, BlockId),
    Do(Action),
}

/// How an edge reaches its target.
#[derive(Clone, Copy, PartialEq)]
enum Route {
    Inline,
    Falls,
    Jumps(usize),
    Unstructured,
}

struct Nester<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// For each block, those that come after its scopes, innermost first.
    followers: Vec<Vec<BlockId>>,
    is_follower: Vec<bool>,
    /// For each block, the scope that it follows or is the latch of, and the loop that it heads.
    scope_before: Vec<Option<usize>>,
    loop_of: Vec<Option<usize>>,
    open: Vec<usize>,
    nesting: Nesting,
}

/// Nests the blocks that can be reached.
pub fn nest(function: &Function, cfg: &Cfg) -> Nesting {
    let owners = owners(function, cfg);
    let mut followers = vec![Vec::new(); owners.len()];
    for &block in &cfg.order {
        if let Some(owner) = owners[block.index()] {
            followers[owner.index()].push(block);
        }
    }
    let mut nester = Nester {
        function,
        cfg,
        followers,
        is_follower: owners.iter().map(Option::is_some).collect(),
        scope_before: vec![None; owners.len()],
        loop_of: vec![None; owners.len()],
        open: Vec::new(),
        nesting: Nesting { actions: Vec::new(), scopes: Vec::new() },
    };
    let mut tasks = vec![Task::Tree(BlockId(0))];
    while let Some(task) = tasks.pop() {
        let next = match task {
            Task::Tree(block) => nester.tree(block),
            Task::Terminator(block) => nester.terminator(block),
            Task::Edge(from, to) => nester.edge(from, to),
            Task::Do(action) => {
                nester.act(action);
                continue;
            }
        };
        tasks.extend(next.into_iter().rev());
    }
    nester.nesting
}

/// For each block that comes after a scope, the block that opens it.
fn owners(function: &Function, cfg: &Cfg) -> Vec<Option<BlockId>> {
    let mut owners = vec![None; function.blocks.len()];
    for &block in &cfg.order {
        if cfg.predecessors(block).iter().filter(|&&from| !cfg.dominates(block, from)).count() > 1 {
            owners[block.index()] = cfg.dominator(block);
        }
    }
    // Where two constructs name one block, the outer one wins.
    for &head in cfg.order.iter().rev() {
        let ends = match function[head].merge {
            Some(Merge::Selection(end)) => [end; 2],
            Some(Merge::Loop { exit, latch }) => [exit, latch],
            None => continue,
        };
        for end in ends.into_iter().filter(|&end| end != head && cfg.rank(end).is_some() && cfg.dominates(head, end)) {
            owners[end.index()] = Some(head);
        }
    }
    owners
}

impl Nester<'_> {
    fn scope(&mut self, scope: Scope) -> usize {
        let index = self.nesting.scopes.len();
        for block in scope.follower.into_iter().chain(scope.latch) {
            self.scope_before[block.index()] = Some(index);
        }
        self.nesting.scopes.push(scope);
        index
    }

    /// A block, and all that it owns.
    fn tree(&mut self, block: BlockId) -> Vec<Task> {
        let mut followers = std::mem::take(&mut self.followers[block.index()]);
        let mut take = |end| followers.iter().position(|&other| other == end).map(|index| followers.remove(index));
        let mut own_loop = Scope { header: Some(block), ..Scope::default() };
        let mut is_loop = self.cfg.loop_header(block) == Some(block);
        match self.function[block].merge {
            Some(Merge::Loop { exit, latch }) => {
                (own_loop.follower, own_loop.latch, is_loop) = (take(exit), take(latch), true);
            }
            Some(Merge::Selection(end)) => {
                let last = take(end);
                followers.extend(last);
            }
            None => {}
        }
        let scopes: Vec<usize> =
            followers.iter().map(|&next| self.scope(Scope { follower: Some(next), ..Scope::default() })).collect();
        let loop_scope = is_loop.then(|| self.scope(own_loop));
        self.loop_of[block.index()] = loop_scope;

        let opened = loop_scope.iter().chain(scopes.iter().rev());
        let mut tasks: Vec<Task> = opened.map(|&scope| Task::Do(Action::Open(scope))).collect();
        tasks.extend([Task::Do(Action::Code(block)), Task::Terminator(block)]);
        for (scope, follower) in scopes.into_iter().zip(followers) {
            tasks.extend([Task::Do(Action::Close(scope)), Task::Tree(follower)]);
        }
        if let Some(scope) = loop_scope {
            if let Some(latch) = own_loop.latch {
                tasks.extend([Task::Do(Action::Latch(scope)), Task::Tree(latch)]);
            }
            tasks.push(Task::Do(Action::Close(scope)));
            tasks.extend(own_loop.follower.map(Task::Tree));
        }
        tasks
    }

    fn terminator(&self, from: BlockId) -> Vec<Task> {
        let (tested, last) = match &self.function[from].terminator {
            Terminator::Exit(..) => return Vec::new(),
            Terminator::Jump(to) => (Vec::new(), *to),
            Terminator::Branch { targets: [then, other], .. } if then == other => (Vec::new(), *then),
            Terminator::Branch { condition, targets } => (vec![(Test::Boolean(*condition), targets[0])], targets[1]),
            Terminator::Switch { selector, cases, default } => {
                let mut groups: IndexMap<BlockId, Vec<u64>> = IndexMap::new();
                for &(bits, to) in cases.iter().filter(|case| case.1 != *default) {
                    groups.entry(to).or_default().push(bits);
                }
                (groups.into_iter().map(|(to, bits)| (Test::Among(*selector, bits), to)).collect(), *default)
            }
        };
        // Beside an arm that only jumps, the other goes after the `if`, which keeps a loop's body flat.
        let deferred = match tested[..] {
            [(_, then)] => [(then, last), (last, then)].into_iter().find_map(|(stays, leaves)| {
                let jumps = matches!(self.route(from, leaves), Route::Jumps(_));
                (jumps && self.route(from, stays) == Route::Inline).then_some(stays)
            }),
            _ => None,
        };
        let arm = |to| match deferred == Some(to) {
            true => Task::Do(Action::Edge { from, to, falls: true }),
            false => Task::Edge(from, to),
        };
        let (mut tasks, depth) = (Vec::new(), tested.len());
        for (test, to) in tested {
            tasks.extend([Task::Do(Action::If(test)), arm(to), Task::Do(Action::Else)]);
        }
        tasks.push(arm(last));
        tasks.extend((0..depth).map(|_| Task::Do(Action::EndIf)));
        tasks.extend(deferred.map(Task::Tree));
        tasks
    }

    fn route(&self, from: BlockId, to: BlockId) -> Route {
        let is_back = self.cfg.dominates(to, from);
        if !is_back && !self.is_follower[to.index()] {
            return Route::Inline;
        }
        let Some(index) = (if is_back { &self.loop_of } else { &self.scope_before })[to.index()] else {
            return Route::Unstructured;
        };
        let scope = &self.nesting.scopes[index];
        let next = scope.latch.filter(|_| !scope.in_latch).or(scope.header).or(scope.follower);
        if self.open.last() == Some(&index) && next == Some(to) {
            Route::Falls
        } else if scope.is_open && (scope.follower == Some(to) || (next == Some(to) && !scope.in_latch)) {
            Route::Jumps(index)
        } else {
            Route::Unstructured
        }
    }

    fn edge(&mut self, from: BlockId, to: BlockId) -> Vec<Task> {
        let edge = |falls| Task::Do(Action::Edge { from, to, falls });
        match self.route(from, to) {
            Route::Inline => vec![edge(true), Task::Tree(to)],
            Route::Falls => vec![edge(true)],
            Route::Jumps(index) => {
                let scope = &mut self.nesting.scopes[index];
                scope.is_jumped |= scope.header.is_none() || scope.latch == Some(to);
                vec![edge(false)]
            }
            Route::Unstructured => vec![Task::Do(Action::Unstructured)],
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Open(index) => {
                self.nesting.scopes[index].is_open = true;
                self.open.push(index);
            }
            Action::Latch(index) => self.nesting.scopes[index].in_latch = true,
            Action::Close(index) => {
                self.nesting.scopes[index].is_open = false;
                self.open.pop();
            }
            _ => {}
        }
        self.nesting.actions.push(action);
    }
}
