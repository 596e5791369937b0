//! Reading and type-checking one `(rule ...)` form.

use std::sync::Arc;

use smallvec::SmallVec;

use super::dialect::Dialect;
use super::guard::{Comparison, Guard, Property, Sort};
use super::law::is_chain_law;
use super::part::Part;
use super::pattern::{Computed, Helper, Pattern};
use super::reader::Mistake;
use super::rule::{Rule, Timing, freedom_names};
use super::syntax::{self, Names, Typed, conflict_at, split_limits};
use super::typing::{Class, Types, Typing};
use crate::ir::{Freedoms, Op, Operand, Type};

/// Matching and checking take time exponential in a side's size; the largest of Mesa's rules need this many.
const MAX_PARTS: usize = 512;

/// The passes that consist of rules, wholly or in part.
const PASSES: [&str; 3] = ["saturate", "extracts", "undef"];

const TWO_WAY: &str = ":two-way";

/// Where in a rule a pattern stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Left,
    Right,
    /// In a guard or a computed constant, which work lane by lane.
    Lane,
}

#[derive(Default)]
struct Parser {
    names: Names,
    typing: Typing,
    /// Each operation of the two sides, with the class of its result.
    operations: Vec<(Place, Op, Class)>,
}

/// The side that each of the [`rules`] of a well-formed form matches, without parsing either.
pub(super) fn matched_sides(form: Part<'_>) -> impl Iterator<Item = Part<'_>> {
    let is_two_way = form.parts().skip(4).any(|option| option.word() == TWO_WAY);
    form.parts().skip(2).take(1 + usize::from(is_two_way))
}

/// The rule of a form, and then its reverse if it is `:two-way`.
pub(super) fn rules(form: Part<'_>, file: &Arc<str>, line: usize) -> Result<SmallVec<[Rule; 2]>, Mistake> {
    let mut parts = form.parts();
    let (name, left, right) = match std::array::from_fn(|_| parts.next()) {
        [Some(keyword), Some(name), Some(left), Some(right)] if keyword.word() == "rule" && !name.is_list() => {
            (name.word(), left, right)
        }
        _ => return form.wrong("expected `(rule NAME LEFT RIGHT ...)`"),
    };
    let mut parser = Parser::default();
    if let Some(large) = [left, right].into_iter().find(|side| side.size() > MAX_PARTS) {
        return large.wrong(format!("a side has at most {MAX_PARTS} words and lists"));
    }
    let (lhs, left_class) = parser.pattern(left, Place::Left)?;
    let (rhs, right_class) = parser.pattern(right, Place::Right)?;
    parser.typing.unite(right_class, left_class).map_err(conflict_at(right))?;
    check_matchable(&lhs, left)?;
    let options = parser.options(parts)?;
    let [left_dialect, right_dialect] =
        [Place::Left, Place::Right].map(|place| parser.dialect(place, options.guard.as_ref()));
    let is_unconditional = options.guard.is_none()
        && parser.names.variables.iter().all(|variable| variable.bits.is_none() && variable.shape.is_none());
    let rule = Rule {
        name: name.into(),
        file: Arc::clone(file),
        is_builtin: false,
        line,
        chain: options.chain && is_unconditional && is_chain_law(&lhs, &rhs),
        lhs,
        rhs,
        variables: parser.names.variables,
        needs: options.needs,
        guard: options.guard.unwrap_or(Guard::ALWAYS),
        timing: options.timing.unwrap_or_default(),
        subsumes: options.subsumes,
        pass: options.pass,
        dialect: right_dialect.beyond(left_dialect),
    };
    let reverse = options.two_way.then(|| reversed(&rule, right)).transpose()?;
    let reverse = reverse.map(|rule| Rule { dialect: left_dialect.beyond(right_dialect), ..rule });
    Ok(std::iter::once(rule).chain(reverse).collect())
}

fn check_matchable(pattern: &Pattern, at: Part<'_>) -> Result<(), Mistake> {
    if !matches!(pattern, Pattern::Op(..)) {
        return at.wrong("a side that is matched must be an operation");
    }
    Ok(())
}

fn reversed(rule: &Rule, right: Part<'_>) -> Result<Rule, Mistake> {
    check_matchable(&rule.rhs, right)?;
    if rule.subsumes {
        return right.wrong("a two-way rule cannot `:subsume`: each way would take out what the other adds");
    }
    if rule.rhs.parts().any(|part| matches!(part, Pattern::Computed(_))) || rule.lhs.ops().any(|op| op == Op::Undef) {
        return right.wrong("a two-way rule can have neither computed constants nor `undef`");
    }
    if let Some(lost) = rule.lhs.variables().find(|&id| rule.rhs.variables().all(|other| other != id)) {
        return right.wrong(format!("`?{}` is unbound in the reverse of this rule", rule.variables[lost].name));
    }
    let (lhs, rhs) = (rule.rhs.clone(), rule.lhs.clone());
    Ok(Rule {
        name: format!("{}-rev", rule.name),
        chain: rule.chain && is_chain_law(&lhs, &rhs),
        lhs,
        rhs,
        ..rule.clone()
    })
}

#[derive(Default)]
struct Options {
    needs: Freedoms,
    guard: Option<Guard>,
    chain: bool,
    two_way: bool,
    timing: Option<Timing>,
    subsumes: bool,
    pass: Option<&'static str>,
}

fn named<T: Copy>(names: &[(&str, T)], name: &str) -> Option<T> {
    names.iter().find(|(candidate, _)| *candidate == name).map(|(_, item)| *item)
}

fn freedoms(list: Part<'_>) -> Result<Freedoms, Mistake> {
    if !list.is_list() {
        return list.wrong("expected a list of freedoms, such as `(nsz nnan)`");
    }
    list.parts().try_fold(Freedoms::empty(), |all, name| {
        match Freedoms::all().iter_names().find(|(known, _)| known.eq_ignore_ascii_case(name.word())) {
            Some((_, freedom)) => Ok(all | freedom),
            None => name.wrong(format!("unknown freedom; there are {}", freedom_names(Freedoms::all()).join(", "))),
        }
    })
}

fn pass(name: Part<'_>) -> Result<&'static str, Mistake> {
    let known = PASSES.into_iter().find(|&pass| pass == name.word());
    known.map_or_else(|| name.wrong(format!("unknown pass; there are {}", PASSES.join(", "))), Ok)
}

/// The `N` operands of a list.
fn operands<const N: usize>(part: Part<'_>) -> Result<[Part<'_>; N], Mistake> {
    let rest = &part.list()[1..];
    rest.try_into().or_else(|_| syntax::miscounted(part, N))
}

impl Parser {
    fn options<'a>(&mut self, mut rest: impl Iterator<Item = Part<'a>>) -> Result<Options, Mistake> {
        let mut options = Options::default();
        let mut seen: SmallVec<[&str; 4]> = SmallVec::new();
        while let Some(key) = rest.next() {
            if seen.contains(&key.word()) {
                return key.wrong(format!("`{}` is given twice", key.word()));
            }
            seen.push(key.word());
            let mut value = || rest.next().map_or_else(|| key.wrong(format!("`{}` needs a value", key.word())), Ok);
            match key.word() {
                ":needs" => options.needs = freedoms(value()?)?,
                ":when" => options.guard = Some(self.guard(value()?)?),
                ":chain" => options.chain = true,
                TWO_WAY => options.two_way = true,
                ":subsume" => options.subsumes = true,
                ":pass" => options.pass = Some(pass(value()?)?),
                word if let Some(timing) = named(&Timing::NAMES, word) => {
                    if options.timing.replace(timing).is_some() {
                        return key.wrong("a rule has only one of `:cleanup`, `:lowering`, `:preamble` and `:fused`");
                    }
                }
                _ => {
                    return key.wrong(
                        "expected `:needs`, `:when`, `:two-way`, `:subsume`, `:chain`, `:cleanup`, `:lowering`, \
                         `:preamble`, `:fused`, `:pass` or the end of the rule",
                    );
                }
            }
        }
        for part in options.guard.iter().flat_map(Guard::conjuncts) {
            if let Guard::Is(Sort::Const, id) = part {
                self.names.variables[*id].constant = true;
            }
        }
        Ok(options)
    }

    fn pattern(&mut self, part: Part<'_>, place: Place) -> Result<Typed, Mistake> {
        if !part.is_list() {
            return self.leaf(part, place);
        }
        if let Some(helper) = named(&Helper::NAMES, part.head().word()) {
            return self.computed(helper, part, place);
        }
        let (op, lanes) = syntax::operation(part)?;
        if place == Place::Lane && !op.is_lanewise() {
            return part.head().wrong("guards and computed constants take only operations that work lane by lane");
        }
        let (mut operands, mut classes) =
            (Vec::with_capacity(op.signature().operands.len()), SmallVec::<[Class; 4]>::new());
        for item in part.operands() {
            let (operand, class) = self.pattern(item, place)?;
            if let (Pattern::Var(id), Some(lanes), Op::Fdot) = (&operand, lanes, op) {
                self.names.limit(*id, &format!(":{lanes}"), item, &mut self.typing)?;
            }
            operands.push(operand);
            classes.push(class);
        }
        let (pattern, class) = syntax::apply(op, operands, &classes, part, &mut self.typing)?;
        self.operations.push((place, op, class));
        Ok((pattern, class))
    }

    /// What a shading language must have for one side, at the types that ask the least.
    fn dialect(&self, side: Place, guard: Option<&Guard>) -> Dialect {
        let mut typing = self.typing.clone();
        let demands =
            guard.map_or(&[][..], |it| if let Guard::All(parts) = it { parts } else { std::slice::from_ref(it) });
        for demand in demands {
            if let &Guard::Is(Sort::Int, id) = demand {
                // A rule whose guard can never hold needs nothing.
                _ = typing.restrict(self.names.classes[id], Types::such_that(|ty| !ty.is_float() && !ty.is_bool()));
            }
        }
        let least = |op: Op, class: Class| typing.types(class).iter().map(|ty| Dialect::with(op, ty)).min();
        let operations = self.operations.iter().filter(|operation| operation.0 == side);
        operations.filter_map(|&(_, op, class)| least(op, class)).max().unwrap_or_default()
    }

    fn leaf(&mut self, part: Part<'_>, place: Place) -> Result<Typed, Mistake> {
        let text = part.word();
        if let Some((name, limits)) = text.strip_prefix('?').map(split_limits).filter(|(name, _)| !name.is_empty()) {
            let id = match self.names.variables.iter().position(|variable| variable.name == name) {
                Some(id) => id,
                None if place == Place::Left => self.names.declare(name, self.typing.fresh(Types::ANY)),
                None => return part.wrong(format!("unbound variable `?{name}`: the left side does not mention it")),
            };
            return self.names.limit(id, limits, part, &mut self.typing);
        }
        match (syntax::literal(part, &mut self.typing)?, text) {
            (Some(literal), _) => Ok(literal),
            (None, "undef") if place == Place::Left => {
                Ok((Pattern::Op(Op::Undef, Vec::new()), self.typing.fresh(Types::ANY)))
            }
            (None, "undef") => part.wrong("`undef` can be matched, but not made"),
            _ => part.wrong(format!("expected a number, a variable such as `?a` or a list, not `{text}`")),
        }
    }

    fn computed(&mut self, helper: Helper, part: Part<'_>, place: Place) -> Result<Typed, Mistake> {
        if place == Place::Left {
            return part.wrong("a computed constant cannot be matched; use a variable and a guard");
        }
        let [inner] = operands(part)?;
        let (operand, mut class) = self.pattern(inner, Place::Lane)?;
        if matches!(helper, Helper::Log2 | Helper::Cast) {
            self.require(class, Operand::Int, inner)?;
        }
        if helper != Helper::Const {
            class = self.typing.fresh(Types::of_operand(Operand::Int));
        }
        let computed = Computed { helper, operand };
        if place == Place::Right {
            computed.valued_variables().for_each(|id| self.names.variables[id].constant = true);
        }
        Ok((Pattern::Computed(Box::new(computed)), class))
    }

    fn require(&mut self, class: Class, wanted: Operand, at: Part<'_>) -> Result<(), Mistake> {
        self.typing.restrict(class, Types::of_operand(wanted)).map_err(conflict_at(at))
    }

    fn guard(&mut self, part: Part<'_>) -> Result<Guard, Mistake> {
        let head = if part.is_list() { part.head().word() } else { "" };
        if let Some(sort) = named(&Sort::NAMES, head).or((head == "not-const").then_some(Sort::Const)) {
            let [inner] = operands(part)?;
            let (Pattern::Var(id), _) = self.pattern(inner, Place::Lane)? else {
                return inner.wrong(format!("`{head}` takes a variable"));
            };
            let guard = Guard::Is(sort, id);
            return Ok(if head == "not-const" { Guard::Not(Box::new(guard)) } else { guard });
        }
        if let Some(property) = named(&Property::NAMES, head) {
            let [inner] = operands(part)?;
            let (pattern, class) = self.pattern(inner, Place::Lane)?;
            let for_floats = !matches!(property, Property::NotNegative | Property::PowerOfTwo);
            let wanted = Types::such_that(|ty| ty.is_float() || !(for_floats || ty.is_bool()));
            self.typing.restrict(class, wanted).map_err(conflict_at(inner))?;
            return Ok(Guard::Has(property, pattern));
        }
        if let Some(comparison) = named(&Comparison::NAMES, head) {
            let [left, right] = operands(part)?;
            let (a, b) = (self.pattern(left, Place::Lane)?, self.pattern(right, Place::Lane)?);
            self.typing.unite(b.1, a.1).map_err(conflict_at(right))?;
            return Ok(Guard::Compare(comparison, Box::new([a.0, b.0])));
        }
        match head {
            "and" | "or" => {
                let parts = part.operands().map(|part| self.guard(part)).collect::<Result<_, _>>()?;
                Ok(if head == "and" { Guard::All(parts) } else { Guard::Any(parts) })
            }
            "not" => Ok(Guard::Not(Box::new(self.guard(operands::<1>(part)?[0])?))),
            _ if !head.is_empty() && Op::from_name(head).is_none() => {
                part.head().wrong(format!("unknown guard `{head}`"))
            }
            _ => {
                let (pattern, class) = self.pattern(part, Place::Lane)?;
                self.require(class, Operand::Sized(Type::BOOL), part)?;
                Ok(Guard::Holds(pattern))
            }
        }
    }
}
