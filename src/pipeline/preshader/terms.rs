//! What the host could compute, for a whole module: a graph of scalar operations on what it reads from blocks.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::host::{Block, Operation};
use crate::ir::{Builder, Graph, Mode, Node, Op, Properties, Scalar, Type, Value, scalarize};

/// A value of [`Terms`]. A vector or a matrix only gathers scalars.
pub type Term = Value;

/// An index into [`Terms::loops`]. A function's loops are numbered in the order of the source.
pub type LoopId = usize;

/// What a leaf of the graph stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// The word at `offset` and, if given, `plus` bytes further. It lies within the block's first `end` bytes.
    Read { block: Block, offset: u32, plus: Option<Term>, end: u32 },
    /// One of a loop's variables: its value in the current trip, and after the loop that in the last one.
    Variable { of: LoopId, index: usize },
    /// An operation that only the host has.
    Derived(Operation, [Term; 2]),
}

/// A loop that the host can run.
#[derive(Clone, Debug)]
pub struct Loop {
    pub parent: Option<LoopId>,
    pub outermost: LoopId,
    /// Whether another trip follows. `None` if the host cannot tell, and then no term in use depends on the loop.
    pub continues: Option<Term>,
    pub variables: Vec<Variable>,
}

/// One scalar that a loop carries from trip to trip.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub first: Term,
    pub next: Term,
}

/// What a term takes on from its operands.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    /// The host has every operation in it.
    pub is_computable: bool,
    /// It reads a block, other than through a loop's variables.
    pub reads: bool,
    /// The last outermost loop that it depends on.
    pub last_loop: Option<LoopId>,
}

/// The graph. Equal terms are one value, whichever function they come from.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub graph: Graph,
    pub loops: Vec<Loop>,
    /// What the shader calls each block, and each leaf.
    pub block_names: FxHashMap<Block, String>,
    pub leaf_names: FxHashMap<Term, String>,
    sources: IndexSet<Source, FxBuildHasher>,
    traits: Vec<Traits>,
}

/// Whether the host has numbers of this type.
pub fn is_host_type(ty: Type) -> bool {
    (ty.bits == 32 || ty.is_bool()) && ty.lanes <= Type::MAX_LANES
}

/// The host's operation for a scalar node.
pub fn operation(node: &Node) -> Option<Operation> {
    match node.op {
        Op::Bcsel => Some(if node.ty.is_float() { Operation::SelectFloat } else { Operation::SelectInteger }),
        Op::B2f32 => Some(Operation::U2f32),
        op => Operation::from_name(op.name()),
    }
}

impl Terms {
    pub fn leaf(&mut self, ty: Type, source: Source) -> Term {
        let index = self.sources.insert_full(source).0;
        self.intern(Node::new(Op::Input, ty, &[], Mode::FREE, index as u64))
    }

    pub fn source(&self, term: Term) -> Option<Source> {
        let node = &self.graph[term];
        (node.op == Op::Input).then(|| self.sources[node.imm as usize])
    }

    pub fn traits(&self, term: Term) -> Traits {
        self.traits[usize::from(term)]
    }

    /// The terms that one is computed from, all older than it. A loop's variable has none.
    pub fn operands(&self, term: Term) -> SmallVec<[Term; 4]> {
        match self.source(term) {
            Some(Source::Read { plus, .. }) => plus.into_iter().collect(),
            Some(Source::Derived(_, args)) => args[..].into(),
            _ => self.graph[term].args().into(),
        }
    }

    /// A node of the shader, whose operands are terms. `None` if the host lacks an operation in it.
    pub fn translate(&mut self, node: Node) -> Option<Term> {
        let term = scalarize(self, node, &|op| Operation::from_name(op.name()).is_some());
        self.traits(term).is_computable.then_some(term)
    }

    pub fn apply<const N: usize>(&mut self, op: Op, args: [Term; N]) -> Term {
        self.op(op, &args, Mode::FREE)
    }

    pub fn integer(&mut self, value: u32) -> Term {
        self.constant(Scalar::new(Type::I32, value.into()))
    }

    pub fn truth(&mut self, holds: bool) -> Term {
        self.constant(Scalar::new(Type::BOOL, holds.into()))
    }

    /// `yes` or `no`, of any one type, by a scalar condition.
    pub fn select(&mut self, condition: Term, yes: Term, no: Term) -> Term {
        if [yes, no] == [self.truth(true), self.truth(false)] {
            return condition;
        }
        let pairs = self.scalars(yes).into_iter().zip(self.scalars(no));
        let lanes: Vec<Term> =
            pairs.map(|(yes, no)| if yes == no { yes } else { self.apply(Op::Bcsel, [condition, yes, no]) }).collect();
        self.gather(self.ty(yes), &lanes)
    }

    /// Another spelling of a scalar node, in operations that the host has.
    fn respell(&mut self, node: &Node) -> Option<Term> {
        let &first = node.args().first()?;
        Some(match node.op {
            Op::B2i32 => {
                let (one, zero) = (self.integer(1), self.integer(0));
                self.select(first, one, zero)
            }
            Op::Inot if node.ty.is_bool() => {
                let truth = self.truth(true);
                self.apply(Op::Ixor, [first, truth])
            }
            // A float in between is a double, so only a block's own word has the bits that the shader would see.
            Op::Bitcast => {
                let read = self.source(first).filter(|source| matches!(source, Source::Read { .. }))?;
                let cast = self.leaf(node.ty, read);
                let name = self.leaf_names.get(&first).cloned().unwrap_or_default();
                self.leaf_names.entry(cast).or_insert(format!("bitcast({name})"));
                cast
            }
            op => {
                let bits = op.extracted_bits().map(u32::from)?;
                let is_signed = matches!(op, Op::ExtractI8 | Op::ExtractI16);
                let index = self.graph[node.args()[1]].constant()?.bits as u32;
                let (offset, count) = (self.integer(index.wrapping_mul(bits)), self.integer(bits));
                self.apply(if is_signed { Op::IbitfieldExtract } else { Op::UbitfieldExtract }, [first, offset, count])
            }
        })
    }

    /// A float as the shader would hold it. A test must agree with the value that the shader then loads.
    fn rounded(&mut self, term: Term) -> Term {
        let node = self.graph[term];
        let is_single =
            matches!(node.op, Op::Const | Op::F2f32) || matches!(self.source(term), Some(Source::Read { .. }));
        if is_single || !node.ty.is_float() { term } else { self.apply(Op::F2f32, [term]) }
    }

    fn find_traits(&self, term: Term) -> Traits {
        let node = &self.graph[term];
        let own = Traits {
            is_computable: is_host_type(node.ty) && (node.op.has(Properties::STRUCTURE) || operation(node).is_some()),
            reads: matches!(self.source(term), Some(Source::Read { .. })),
            last_loop: match self.source(term) {
                Some(Source::Variable { of, .. }) => Some(self.loops[of].outermost),
                _ => None,
            },
        };
        self.operands(term).into_iter().map(|operand| self.traits(operand)).fold(own, |a, b| Traits {
            is_computable: a.is_computable && b.is_computable,
            reads: a.reads || b.reads,
            last_loop: a.last_loop.max(b.last_loop),
        })
    }
}

impl Builder for Terms {
    fn node(&self, term: Term) -> Node {
        self.graph[term]
    }

    /// Drops modes, guards and promises, which mean nothing to the host.
    fn intern(&mut self, node: Node) -> Term {
        let imm = if node.op.has(Properties::STRUCTURE) { node.imm } else { 0 };
        let mut node = Node::new(node.op, node.ty, node.args(), Mode::FREE, imm);
        if let Some(respelled) = self.respell(&node) {
            return respelled;
        }
        if node.ty.is_bool() || node.op.has(Properties::STEPPED) || node.op == Op::Fsign {
            node = node.map(|arg| self.rounded(arg));
        }
        let term = self.graph.intern(node);
        if usize::from(term) == self.traits.len() {
            self.traits.push(self.find_traits(term));
        }
        term
    }
}
