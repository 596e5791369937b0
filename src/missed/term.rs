//! Small scalar expressions as trees, which can be compared and counted.

use crate::ir::{Builder, Graph, Mode, Op, Properties, Scalar, Type, Value};

/// A scalar expression.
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

impl Term {
    /// The expression at `root`, whose inputs are the variables; `None` if it has more than `budget` parts, or
    /// any that a term cannot have.
    pub fn of(graph: &Graph, root: Value, budget: &mut usize) -> Option<Self> {
        *budget = budget.checked_sub(1)?;
        let node = &graph[root];
        match node.op {
            Op::Const => Some(Self::Constant(node.ty, node.imm)),
            Op::Input => Some(Self::Variable(node.ty, node.imm as u32)),
            op if op.is_lanewise() && op != Op::Bitcast && node.ty.is_scalar() => {
                let operands = node.args().iter().map(|&arg| Self::of(graph, arg, budget));
                Some(Self::Op(op, node.ty, operands.collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// Adds it to a graph, whose inputs are the variables.
    pub fn build(&self, graph: &mut Graph, mode: Mode) -> Value {
        match *self {
            Self::Variable(ty, number) => graph.input(ty, number as usize),
            Self::Constant(ty, bits) => graph.constant(Scalar { ty, bits }),
            Self::Op(op, _, ref operands) => {
                let args: Vec<Value> = operands.iter().map(|operand| operand.build(graph, mode)).collect();
                graph.op(op, &args, mode)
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
        let mut seen = Vec::new();
        self.sorted().replacing(&mut |part| {
            let Self::Variable(ty, old) = *part else { return None };
            if !seen.contains(&old) {
                seen.push(old);
            }
            Some(Self::Variable(ty, seen.iter().position(|&other| other == old)? as u32))
        })
    }

    /// Operations come first and constants last, whatever the variables' numbers.
    fn sorted(&self) -> Self {
        let Self::Op(op, ty, operands) = self else { return self.clone() };
        let mut operands: Vec<Term> = operands.iter().map(Self::sorted).collect();
        let blind = |term: &Term| {
            term.replacing(&mut |part| matches!(part, Self::Variable(..)).then(|| Self::Variable(part.ty(), 0)))
        };
        if op.has(Properties::COMMUTATIVE) && blind(&operands[1]) < blind(&operands[0]) {
            operands.swap(0, 1);
        }
        Self::Op(*op, *ty, operands)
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
