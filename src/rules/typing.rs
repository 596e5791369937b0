//! Inferring which scalar types each part of a pattern can have.

use super::pattern::Literal;
use crate::ir::{Op, Operand, Type};

/// Every scalar type of arithmetic, the likeliest first.
const SCALARS: [Type; 8] =
    [Type::F32, Type::I32, Type::float(16), Type::int(16), Type::float(64), Type::int(64), Type::int(8), Type::BOOL];

/// A set of scalar types, a bit for each of [`SCALARS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub const ANY: Self = Self(u8::MAX);

    pub fn such_that(wanted: impl Fn(Type) -> bool) -> Self {
        Self(SCALARS.iter().rev().fold(0, |set, &ty| set << 1 | u8::from(wanted(ty))))
    }

    pub fn of_operand(operand: Operand) -> Self {
        Self::such_that(|ty| operand.admits(ty))
    }

    pub fn of_literal(literal: Literal) -> Self {
        if matches!(literal, Literal::Int(-1..=1)) { Self::ANY } else { Self::such_that(|ty| literal.at(ty).is_some()) }
    }

    pub fn iter(self) -> impl Iterator<Item = Type> {
        SCALARS.into_iter().enumerate().filter(move |(index, _)| self.0 >> index & 1 == 1).map(|(_, ty)| ty)
    }

    /// What a bit cast makes of these.
    fn flipped(self) -> Self {
        Self::such_that(|ty| self.iter().any(|ours| ours.bits == ty.bits && ours.kind != ty.kind))
    }
}

impl std::fmt::Display for Types {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut types: Vec<Type> = self.iter().collect();
        types.sort();
        f.write_str(&types.iter().map(Type::to_string).collect::<Vec<_>>().join(" or "))
    }
}

/// Parts that must have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(usize);

/// The types that something has, and those that were wanted of it.
pub(crate) struct Conflict(pub Types, pub Types);

/// A union-find of classes, each with the types left to it.
#[derive(Clone, Default)]
pub(crate) struct Typing {
    /// Each class's parent, and for a root its types.
    classes: Vec<(Class, Types)>,
    /// Pairs of which one is a bit cast of the other, both ways round.
    casts: Vec<(Class, Class)>,
}

impl Typing {
    pub fn fresh(&mut self, types: Types) -> Class {
        let class = Class(self.classes.len());
        self.classes.push((class, types));
        class
    }

    fn find(&self, mut class: Class) -> Class {
        while self.classes[class.0].0 != class {
            class = self.classes[class.0].0;
        }
        class
    }

    pub fn types(&self, class: Class) -> Types {
        self.classes[self.find(class).0].1
    }

    pub fn restrict(&mut self, class: Class, wanted: Types) -> Result<(), Conflict> {
        let (root, had) = (self.find(class), self.types(class));
        let left = Types(had.0 & wanted.0);
        if left.0 == 0 {
            return Err(Conflict(had, wanted));
        }
        self.classes[root.0].1 = left;
        if left != had { self.follow_casts() } else { Ok(()) }
    }

    fn follow_casts(&mut self) -> Result<(), Conflict> {
        (0..self.casts.len()).try_for_each(|index| {
            let (from, to) = self.casts[index];
            self.restrict(to, self.types(from).flipped())
        })
    }

    /// Gives `class` the type of `wanted`.
    pub fn unite(&mut self, class: Class, wanted: Class) -> Result<(), Conflict> {
        self.restrict(class, self.types(wanted))?;
        self.restrict(wanted, self.types(class))?;
        let (a, b) = (self.find(class).0, self.find(wanted).0);
        self.classes[a.max(b)].0 = Class(a.min(b));
        Ok(())
    }

    /// The class of an operation's result; or which operand does not fit, and why.
    pub fn apply(&mut self, op: Op, operands: &[Class]) -> Result<Class, (usize, Conflict)> {
        let signature = op.signature();
        let mut shared = None;
        for (index, (&wanted, &class)) in signature.operands.iter().cycle().zip(operands).enumerate() {
            self.restrict(class, Types::of_operand(wanted)).map_err(|conflict| (index, conflict))?;
            if !matches!(wanted, Operand::Sized(_)) {
                self.unite(class, *shared.get_or_insert(class)).map_err(|conflict| (index, conflict))?;
            }
        }
        Ok(match (signature.result, shared) {
            (Operand::Flipped, Some(operand)) => {
                let result = self.fresh(Types::ANY.flipped());
                self.casts.extend([(operand, result), (result, operand)]);
                self.restrict(operand, Types::ANY.flipped())
                    .and_then(|()| self.follow_casts())
                    .map_err(|conflict| (0, conflict))?;
                result
            }
            (result @ Operand::Sized(_), _) | (result, None) => self.fresh(Types::of_operand(result)),
            (_, Some(shared)) => shared,
        })
    }

    /// Settles a class on `preferred` if it can have that type, or else on its likeliest.
    pub fn choose(&mut self, class: Class, preferred: Type) -> Type {
        let mut left = self.types(class).iter();
        let likeliest = left.next().unwrap_or(preferred);
        let chosen = left.find(|&ty| ty == preferred).unwrap_or(likeliest);
        _ = self.restrict(class, Types::of_operand(Operand::Sized(chosen)));
        chosen
    }
}
