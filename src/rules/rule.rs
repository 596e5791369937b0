//! One rewrite, and how it is written.

use std::fmt;
use std::sync::Arc;

use super::dialect::Dialect;
use super::guard::{Bindings, Comparison, Guard, Property, Sort};
use super::instantiate::Instance;
use super::pattern::{Helper, Pattern};
use crate::ir::{Builder, Freedoms, Mode, Op, Type, Value};

/// A claim that the right side may stand for the left.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// Unique in a rule set. The reverse of a two-way rule `x` is `x-rev`.
    pub name: String,
    /// The file's name, without directory or extension.
    pub file: Arc<str>,
    /// Whether it is compiled in.
    pub is_builtin: bool,
    /// The line on which the rule opens, from 1.
    pub line: usize,
    /// What is matched. It is always an operation, and mentions every variable.
    pub lhs: Pattern,
    /// What is built.
    pub rhs: Pattern,
    /// The variables, by [`VarId`](super::VarId).
    pub variables: Vec<Variable>,
    /// The float freedoms that the claim rests on.
    pub needs: Freedoms,
    /// What must be known of the variables.
    pub guard: Guard,
    /// Its sides are a law of associativity or distributivity, to apply to whole chains and not match by match.
    pub chain: bool,
    /// When it runs.
    pub timing: Timing,
    /// Whether it takes what it matched out of the e-graph, so that only the right side can be chosen.
    pub subsumes: bool,
    /// The name of the pass that it is switched off with.
    pub pass: Option<&'static str>,
    /// What a shading language must have for the right side, where that is more than it must for the left.
    pub dialect: Dialect,
}

/// When a rule runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// `:cleanup`: first, as something that every driver does. A gain is counted from the cost after these.
    Cleanup,
    /// `:lowering`: with those, but only where the target lacks the operation at the root of the left side.
    Lowering,
    /// Within the effort's budget.
    #[default]
    Algebra,
    /// `:preamble`: the same, but only where the target computes on uniforms once a draw.
    Preamble,
    /// `:fused`: last, for output that spells fused forms out.
    Fused,
}

impl Timing {
    pub(super) const NAMES: [(&str, Self); 4] = [
        (":cleanup", Self::Cleanup),
        (":lowering", Self::Lowering),
        (":preamble", Self::Preamble),
        (":fused", Self::Fused),
    ];
}

/// A name in a rule, and the limits on what it matches.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Variable {
    /// Without the question mark.
    pub name: String,
    /// From `?a@32`.
    pub bits: Option<u8>,
    /// Lanes and columns, from `?v:3` or `?m:4x4`.
    pub shape: Option<(u8, u8)>,
    /// Whether only constants will do, so that a matcher can give up early.
    pub constant: bool,
}

impl Variable {
    /// Whether a value of this type is within the limits.
    pub fn fits(&self, ty: Type) -> bool {
        self.bits.is_none_or(|bits| bits == ty.bits) && self.shape.is_none_or(|shape| shape == (ty.lanes, ty.columns))
    }

    /// The limits, as they are written after the name.
    pub(super) fn suffix(&self) -> String {
        let bits = self.bits.map(|bits| format!("@{bits}")).unwrap_or_default();
        match self.shape {
            None => bits,
            Some((lanes, 1)) => format!("{bits}:{lanes}"),
            Some((lanes, columns)) => format!("{bits}:{columns}x{lanes}"),
        }
    }
}

impl Rule {
    /// Whether the sizes and the guard allow a match. Freedoms are the caller's to check.
    pub fn admits(&self, bindings: Bindings<'_>) -> bool {
        let mut variables = self.variables.iter().zip(bindings);
        variables.all(|(variable, (ty, facts))| variable.fits(*ty) && (!variable.constant || facts.is_constant()))
            && self.guard.conjuncts().iter().all(|part| part.decide(bindings) == Some(true))
    }

    /// Builds the right side, for a match of type `root`. `None` means that the rule does not apply: the
    /// result would be ill typed, or a computed constant is undefined or out of range.
    pub fn instantiate(&self, builder: &mut dyn Builder, bindings: &[Value], root: Type, mode: Mode) -> Option<Value> {
        let mode = if self.counts_on_ignored_nan() { mode.revoking(Freedoms::NNAN) } else { mode };
        Instance { builder, bindings, mode, compute: &|instance, computed, ty| instance.fold(computed, ty) }
            .build_as(&self.rhs, root)
    }

    /// Whether it brings in a minimum, a maximum or a saturate that may meet a NaN. NIR's ignore one, but SPIR-V's do
    /// only if their mode says that there can be one.
    fn counts_on_ignored_nan(&self) -> bool {
        let ignores_nan = |op| matches!(op, Op::Fmin | Op::Fmax | Op::Fsat);
        !self.needs.contains(Freedoms::NNAN) && self.rhs.ops().any(ignores_nan) && !self.lhs.ops().any(ignores_nan)
    }

    /// A pattern of this rule as text.
    pub fn spell(&self, pattern: &Pattern) -> String {
        self.spell_limits(pattern, &mut vec![true; self.variables.len()])
    }

    /// Limits are written at the first mention of each variable not yet `seen`.
    fn spell_limits(&self, pattern: &Pattern, seen: &mut [bool]) -> String {
        let head = match pattern {
            Pattern::Var(id) => {
                let variable = &self.variables[*id];
                let limits = if std::mem::replace(&mut seen[*id], true) { String::new() } else { variable.suffix() };
                return format!("?{}{limits}", variable.name);
            }
            Pattern::Literal(literal) => return literal.to_string(),
            Pattern::Op(Op::Undef, _) => return Op::Undef.to_string(),
            Pattern::Op(Op::Vec, operands) => &format!("vec{}", operands.len()),
            Pattern::Op(op, _) => op.name(),
            Pattern::Computed(computed) => name_in(&Helper::NAMES, computed.helper),
        };
        list(head, pattern.operands().iter().map(|operand| self.spell_limits(operand, seen)))
    }

    fn spell_guard(&self, guard: &Guard) -> String {
        match guard {
            Guard::All(parts) => list("and", parts.iter().map(|part| self.spell_guard(part))),
            Guard::Any(parts) => list("or", parts.iter().map(|part| self.spell_guard(part))),
            Guard::Not(inner) => list("not", [self.spell_guard(inner)]),
            Guard::Is(sort, id) => list(name_in(&Sort::NAMES, *sort), [self.spell(&Pattern::Var(*id))]),
            Guard::Has(property, pattern) => list(name_in(&Property::NAMES, *property), [self.spell(pattern)]),
            Guard::Compare(how, sides) => {
                list(name_in(&Comparison::NAMES, *how), sides.iter().map(|side| self.spell(side)))
            }
            Guard::Holds(pattern) => self.spell(pattern),
        }
    }
}

/// The names of these freedoms, as `:needs` has them.
pub fn freedom_names(freedoms: Freedoms) -> Vec<String> {
    freedoms.iter_names().map(|(name, _)| name.to_lowercase()).collect()
}

pub(super) fn list(head: &str, items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().fold(format!("({head}"), |text, item| text + " " + &item) + ")"
}

fn name_in<T: PartialEq>(names: &[(&'static str, T)], item: T) -> &'static str {
    names.iter().find(|(_, named)| *named == item).map_or("", |(name, _)| name)
}

/// The rule on one line, as it can be read back.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lhs = self.spell_limits(&self.lhs, &mut vec![false; self.variables.len()]);
        write!(f, "(rule {} {lhs} {}", self.name, self.spell(&self.rhs))?;
        if self.guard != Guard::ALWAYS {
            write!(f, " :when {}", self.spell_guard(&self.guard))?;
        }
        if !self.needs.is_empty() {
            write!(f, " :needs ({})", freedom_names(self.needs).join(" "))?;
        }
        let flags = [
            name_in(&Timing::NAMES, self.timing),
            if self.subsumes { ":subsume" } else { "" },
            if self.chain { ":chain" } else { "" },
        ];
        flags.iter().filter(|flag| !flag.is_empty()).try_for_each(|flag| write!(f, " {flag}"))?;
        self.pass.iter().try_for_each(|pass| write!(f, " :pass {pass}"))?;
        write!(f, ")")
    }
}
