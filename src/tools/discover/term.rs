//! Small expressions as trees, which can be compared and counted.

use std::cmp::Ordering;

use crate::analysis::facts::Facts;
use crate::ir::{Builder, Graph, Mode, Node, Op, Properties, Scalar, Type, Value};

/// A vector in a term has this many lanes, and stands for all sizes.
pub const VECTOR_LANES: u8 = 3;

/// An expression of lane-wise operations and dot products.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Term {
    Op(Op, Type, Vec<Term>),
    /// Any value. The same number is the same value.
    Variable(Type, u32),
    Constant(Type, u64),
}

/// Whether an operation is free on a source on most hardware, and so belongs to its user.
pub fn is_modifier(op: Op) -> bool {
    matches!(op, Op::Fneg | Op::Fabs | Op::Ineg)
}

impl From<Scalar> for Term {
    fn from(constant: Scalar) -> Self {
        Self::Constant(constant.ty, constant.bits)
    }
}

impl Term {
    /// An integer.
    pub fn number(ty: Type, bits: u64) -> Self {
        Scalar::new(ty, bits).into()
    }

    /// The expression at `root`, whose inputs are the variables; `None` if it has more than `budget` parts, or
    /// any that a term cannot have.
    pub fn of(graph: &Graph, root: Value, budget: &mut usize) -> Option<Self> {
        *budget = budget.checked_sub(1)?;
        let node = &graph[root];
        match node.op {
            Op::Const => Some(Self::Constant(node.ty, node.imm)),
            Op::Input => Some(Self::Variable(node.ty, node.imm as u32)),
            op if (op.is_lanewise() || op == Op::Fdot) && op != Op::Bitcast => {
                let operands = node.args().iter().map(|&arg| Self::of(graph, arg, budget));
                Some(Self::Op(op, node.ty, operands.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// Adds it to a graph, whose inputs are the variables.
    pub fn build(&self, graph: &mut Graph, mode: Mode) -> Value {
        self.build_over(graph, mode, &|graph, ty, number| graph.input(ty, number as usize))
    }

    /// The same, with other values for the variables.
    pub fn build_over(
        &self,
        graph: &mut Graph,
        mode: Mode,
        variable: &dyn Fn(&mut Graph, Type, u32) -> Value,
    ) -> Value {
        match *self {
            Self::Variable(ty, number) => variable(graph, ty, number),
            Self::Constant(ty, bits) => graph.constant(Scalar { ty, bits }),
            Self::Op(op, _, ref operands) => {
                let args: Vec<Value> = operands.iter().map(|it| it.build_over(graph, mode, variable)).collect();
                graph.op(op, &args, mode)
            }
        }
    }

    /// What the analyses know of it, given what they know of each variable.
    pub fn facts(&self, variable: &dyn Fn((Type, u32)) -> Facts) -> Facts {
        match *self {
            Self::Variable(ty, number) => variable((ty, number)),
            Self::Constant(ty, bits) => Facts::exactly(Scalar { ty, bits }),
            Self::Op(op, ty, ref operands) => {
                let known: Vec<Facts> = operands.iter().map(|operand| operand.facts(variable)).collect();
                let first_equal = |operand| operands.iter().position(|other| other == operand).unwrap_or(0).into();
                let node = Node::new(op, ty, &operands.iter().map(first_equal).collect::<Vec<_>>(), Mode::FREE, 0);
                Facts::of(&node, &operands.iter().map(Self::ty).zip(&known).collect::<Vec<_>>())
            }
        }
    }

    pub fn ty(&self) -> Type {
        let (Self::Op(_, ty, _) | Self::Variable(ty, _) | Self::Constant(ty, _)) = *self;
        ty
    }

    pub fn operands(&self) -> &[Term] {
        if let Self::Op(_, _, operands) = self { operands } else { &[] }
    }

    /// The term and all inside it, each before its operands.
    pub fn parts(&self) -> impl Iterator<Item = &Term> {
        let mut stack = vec![self];
        std::iter::from_fn(move || stack.pop().inspect(|part| stack.extend(part.operands().iter().rev())))
    }

    pub fn ops(&self) -> impl Iterator<Item = Op> {
        self.parts().filter_map(|part| if let Self::Op(op, ..) = part { Some(*op) } else { None })
    }

    /// The number of each variable, with repeats.
    pub fn variables(&self) -> impl Iterator<Item = u32> {
        self.parts().filter_map(|part| if let Self::Variable(_, number) = *part { Some(number) } else { None })
    }

    /// The number of each variable, as they first appear.
    pub fn distinct_variables(&self) -> Vec<u32> {
        let mut seen = Vec::new();
        self.variables().for_each(|number| seen.extend((!seen.contains(&number)).then_some(number)));
        seen
    }

    /// The type of a variable, if the term has it.
    pub fn type_of(&self, variable: u32) -> Option<Type> {
        self.parts().find(|part| matches!(part, Self::Variable(_, number) if *number == variable)).map(Self::ty)
    }

    /// Each constant, with repeats.
    pub fn constants(&self) -> impl Iterator<Item = Scalar> {
        self.parts()
            .filter_map(|part| if let Self::Constant(ty, bits) = *part { Some(Scalar { ty, bits }) } else { None })
    }

    /// How many different operations it has, modifiers aside.
    pub fn operations(&self) -> usize {
        let counted = self.parts().filter(|part| matches!(part, Self::Op(op, ..) if !is_modifier(*op)));
        counted.collect::<std::collections::BTreeSet<_>>().len()
    }

    /// The same with all constants alike, but for zero and one.
    pub fn blind(&self) -> Self {
        self.replacing(&mut |part| {
            let Self::Constant(ty, bits) = *part else { return None };
            let one = if ty.is_float() { Scalar::from_float(ty, 1.0).bits } else { 1 };
            (bits != 0 && bits != one).then(|| Self::number(ty, u64::MAX))
        })
    }

    /// One more than the greatest number of a variable.
    pub fn variable_count(&self) -> u32 {
        self.variables().max().map_or(0, |greatest| greatest + 1)
    }

    /// A copy in which each part that `replace` gives a term for is that term. It sees them as [`Term::parts`] does.
    pub fn replacing(&self, replace: &mut impl FnMut(&Term) -> Option<Term>) -> Self {
        replace(self).unwrap_or_else(|| match self {
            Self::Op(op, ty, operands) => Self::Op(*op, *ty, operands.iter().map(|it| it.replacing(replace)).collect()),
            leaf => leaf.clone(),
        })
    }

    /// The same with commutative operands in a fixed order, and variables numbered as they appear.
    pub fn canonical(&self) -> Self {
        let sorted = self.sorted();
        sorted.renumbered(&sorted.distinct_variables())
    }

    /// The same with each variable numbered by its place in `numbers`.
    pub fn renumbered(&self, numbers: &[u32]) -> Self {
        self.replacing(&mut |part| {
            let Self::Variable(ty, old) = *part else { return None };
            Some(Self::Variable(ty, numbers.iter().position(|&other| other == old)? as u32))
        })
    }

    /// Operations come first and constants last. The variables' numbers only break ties.
    pub fn sorted(&self) -> Self {
        let Self::Op(op, ty, operands) = self else { return self.clone() };
        let mut operands: Vec<Term> = operands.iter().map(Self::sorted).collect();
        if op.has(Properties::COMMUTATIVE)
            && operands[1].order_of_shapes(&operands[0]).then_with(|| operands[1].cmp(&operands[0])).is_lt()
        {
            operands.swap(0, 1);
        }
        Self::Op(*op, *ty, operands)
    }

    fn order_of_shapes(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Variable(ours, _), Self::Variable(theirs, _)) => ours.cmp(theirs),
            (Self::Op(op, ty, ours), Self::Op(their_op, their_type, theirs)) => {
                let operands = ours.iter().zip(theirs);
                operands.fold((op, ty).cmp(&(their_op, their_type)), |order, (a, b)| {
                    order.then_with(|| a.order_of_shapes(b))
                })
            }
            _ => self.cmp(other),
        }
    }

    /// The canonical terms that it contains, less its root or one of its other operations. An `ffma` counts as
    /// a multiply and an add, which it was for most of the driver's work.
    pub fn smaller(&self) -> Vec<Term> {
        let fresh = self.variable_count();
        let mut terms = Vec::new();
        for part in self.parts() {
            let Self::Op(op, ty, operands) = part else { continue };
            let variable = Self::Variable(*ty, fresh);
            let is_root = std::ptr::eq(part, self);
            let mut put = |new: Term| terms.push(self.replacing(&mut |old| (old == part).then(|| new.clone())));
            if *op == Op::Ffma {
                put(Self::Op(Op::Fadd, *ty, vec![variable.clone(), operands[2].clone()]));
            }
            match is_root {
                true if *op == Op::Ffma => put(Self::Op(Op::Fmul, *ty, operands[..2].to_vec())),
                true => {}
                false => put(variable),
            }
        }
        let operands = self.operands().iter().map(|operand| operand.without_modifiers().clone());
        terms.into_iter().chain(operands).map(|term| term.canonical()).collect()
    }

    fn without_modifiers(&self) -> &Self {
        match self {
            Self::Op(op, _, operands) if is_modifier(*op) => operands[0].without_modifiers(),
            _ => self,
        }
    }

    /// How many operations it has, with an `ffma` as two. Each of [`Term::smaller`] has fewer.
    pub fn size(&self) -> usize {
        self.ops().map(|op| if op == Op::Ffma { 2 } else { 1 }).sum()
    }
}
