//! Reading and type-checking one `(rule ...)` form.

use std::sync::Arc;

use smallvec::SmallVec;
use symbolic_expressions::Sexp;

use super::guard::{Comparison, Guard, Property, Sort};
use super::pattern::{Computed, Helper, Pattern};
use super::reader::{Form, Mistake, items, mistake, word};
use super::rule::{Rule, freedom_names};
use super::syntax::{self, Names, Typed, conflict_at, split_limits};
use super::typing::{Class, Types, Typing};
use crate::ir::{Freedoms, Op, Operand, Type};

/// Matching and checking take time exponential in a side's size; the largest useful rules have about 20 parts.
const MAX_PARTS: usize = 64;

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
}

/// The rule of a form, and its reverse if it is `:two-way`.
pub(super) fn rule<'a>(form: &'a Form<'_>, file: &Arc<str>) -> Result<(Rule, Option<Rule>), Mistake<'a>> {
    let (name, left, right, options) = match items(&form.sexp) {
        [keyword, name, left, right, options @ ..] if word(keyword) == "rule" && !word(name).is_empty() => {
            (word(name), left, right, options)
        }
        _ => return mistake(&form.sexp, "expected `(rule NAME LEFT RIGHT ...)`"),
    };
    let mut parser = Parser::default();
    let (lhs, left_class) = parser.pattern(left, Place::Left)?;
    let (rhs, right_class) = parser.pattern(right, Place::Right)?;
    parser.typing.unite(right_class, left_class).map_err(conflict_at(right))?;
    check_matchable(&lhs, left)?;
    if rhs.parts().count() > MAX_PARTS {
        return mistake(right, format!("a side has at most {MAX_PARTS} parts"));
    }
    let options = parser.options(options)?;
    let rule = Rule {
        name: name.into(),
        file: Arc::clone(file),
        line: form.line,
        lhs,
        rhs,
        variables: parser.names.variables,
        needs: options.needs,
        guard: options.guard.unwrap_or(Guard::ALWAYS),
        chain: options.chain,
    };
    let reverse = options.two_way.then(|| reversed(&rule, right)).transpose()?;
    Ok((rule, reverse))
}

fn check_matchable<'a>(pattern: &Pattern, at: &'a Sexp) -> Result<(), Mistake<'a>> {
    if !matches!(pattern, Pattern::Op(..)) {
        return mistake(at, "a side that is matched must be an operation");
    }
    if pattern.parts().count() > MAX_PARTS {
        return mistake(at, format!("a side has at most {MAX_PARTS} parts"));
    }
    Ok(())
}

fn reversed<'a>(rule: &Rule, right: &'a Sexp) -> Result<Rule, Mistake<'a>> {
    check_matchable(&rule.rhs, right)?;
    if rule.rhs.parts().any(|part| matches!(part, Pattern::Computed(_))) || rule.lhs.ops().any(|op| op == Op::Undef) {
        return mistake(right, "a two-way rule can have neither computed constants nor `undef`");
    }
    if let Some(lost) = rule.lhs.variables().find(|&id| rule.rhs.variables().all(|other| other != id)) {
        return mistake(right, format!("`?{}` is unbound in the reverse of this rule", rule.variables[lost].name));
    }
    Ok(Rule { name: format!("{}-rev", rule.name), lhs: rule.rhs.clone(), rhs: rule.lhs.clone(), ..rule.clone() })
}

#[derive(Default)]
struct Options {
    needs: Freedoms,
    guard: Option<Guard>,
    chain: bool,
    two_way: bool,
}

fn named<T: Copy>(names: &[(&str, T)], name: &str) -> Option<T> {
    names.iter().find(|(candidate, _)| *candidate == name).map(|(_, item)| *item)
}

fn freedoms(list: &Sexp) -> Result<Freedoms, Mistake<'_>> {
    let Sexp::List(names) = list else { return mistake(list, "expected a list of freedoms, such as `(nsz nnan)`") };
    names.iter().try_fold(Freedoms::empty(), |all, name| {
        match Freedoms::all().iter_names().find(|(known, _)| known.eq_ignore_ascii_case(word(name))) {
            Some((_, freedom)) => Ok(all | freedom),
            None => mistake(name, format!("unknown freedom; there are {}", freedom_names(Freedoms::all()).join(", "))),
        }
    })
}

/// The `N` operands of a list.
fn operands<const N: usize>(sexp: &Sexp) -> Result<&[Sexp; N], Mistake<'_>> {
    let (head, rest) = (word(&items(sexp)[0]), &items(sexp)[1..]);
    let plural = if N == 1 { "" } else { "s" };
    rest.try_into().or_else(|_| mistake(sexp, format!("`{head}` takes {N} operand{plural}, not {}", rest.len())))
}

impl Parser {
    fn options<'a>(&mut self, words: &'a [Sexp]) -> Result<Options, Mistake<'a>> {
        let mut options = Options::default();
        let mut seen: SmallVec<[&str; 4]> = SmallVec::new();
        let mut rest = words.iter();
        while let Some(key) = rest.next() {
            if seen.contains(&word(key)) {
                return mistake(key, format!("`{}` is given twice", word(key)));
            }
            seen.push(word(key));
            let mut value = || rest.next().map_or_else(|| mistake(key, format!("`{}` needs a value", word(key))), Ok);
            match word(key) {
                ":needs" => options.needs = freedoms(value()?)?,
                ":when" => options.guard = Some(self.guard(value()?)?),
                ":chain" => options.chain = true,
                ":two-way" => options.two_way = true,
                _ => return mistake(key, "expected `:needs`, `:when`, `:two-way`, `:chain` or the end of the rule"),
            }
        }
        for part in options.guard.iter().flat_map(Guard::conjuncts) {
            if let Guard::Is(Sort::Const, id) = part {
                self.names.variables[*id].constant = true;
            }
        }
        Ok(options)
    }

    fn pattern<'a>(&mut self, sexp: &'a Sexp, place: Place) -> Result<Typed, Mistake<'a>> {
        let Sexp::List(list) = sexp else { return self.leaf(sexp, place) };
        if let Some(helper) = list.first().and_then(|head| named(&Helper::NAMES, word(head))) {
            return self.computed(helper, sexp, place);
        }
        let (op, lanes) = syntax::operation(sexp)?;
        if place == Place::Lane && !op.is_lanewise() {
            return mistake(&list[0], "guards and computed constants take only operations that work lane by lane");
        }
        let (mut operands, mut classes) = (Vec::with_capacity(list.len() - 1), SmallVec::<[Class; 4]>::new());
        for item in &list[1..] {
            let (operand, class) = self.pattern(item, place)?;
            if let (Pattern::Var(id), Some(lanes), Op::Fdot) = (&operand, lanes, op) {
                self.names.limit(*id, &format!(":{lanes}"), item, &mut self.typing)?;
            }
            operands.push(operand);
            classes.push(class);
        }
        syntax::apply(op, operands, &classes, sexp, &mut self.typing)
    }

    fn leaf<'a>(&mut self, sexp: &'a Sexp, place: Place) -> Result<Typed, Mistake<'a>> {
        let text = word(sexp);
        if let Some((name, limits)) = text.strip_prefix('?').map(split_limits).filter(|(name, _)| !name.is_empty()) {
            let id = match self.names.variables.iter().position(|variable| variable.name == name) {
                Some(id) => id,
                None if place == Place::Left => self.names.declare(name, self.typing.fresh(Types::ANY)),
                None => return mistake(sexp, format!("unbound variable `?{name}`: the left side does not mention it")),
            };
            return self.names.limit(id, limits, sexp, &mut self.typing);
        }
        match (syntax::literal(sexp, &mut self.typing)?, text) {
            (Some(literal), _) => Ok(literal),
            (None, "undef") if place == Place::Left => {
                Ok((Pattern::Op(Op::Undef, Vec::new()), self.typing.fresh(Types::ANY)))
            }
            (None, "undef") => mistake(sexp, "`undef` can be matched, but not made"),
            _ => mistake(sexp, format!("expected a number, a variable such as `?a` or a list, not `{text}`")),
        }
    }

    fn computed<'a>(&mut self, helper: Helper, sexp: &'a Sexp, place: Place) -> Result<Typed, Mistake<'a>> {
        if place == Place::Left {
            return mistake(sexp, "a computed constant cannot be matched; use a variable and a guard");
        }
        let [inner] = operands(sexp)?;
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

    fn require<'a>(&mut self, class: Class, wanted: Operand, at: &'a Sexp) -> Result<(), Mistake<'a>> {
        self.typing.restrict(class, Types::of_operand(wanted)).map_err(conflict_at(at))
    }

    fn guard<'a>(&mut self, sexp: &'a Sexp) -> Result<Guard, Mistake<'a>> {
        let head = items(sexp).first().map_or("", word);
        if let Some(sort) = named(&Sort::NAMES, head).or((head == "not-const").then_some(Sort::Const)) {
            let [inner] = operands(sexp)?;
            let (Pattern::Var(id), _) = self.pattern(inner, Place::Lane)? else {
                return mistake(inner, format!("`{head}` takes a variable"));
            };
            let guard = Guard::Is(sort, id);
            return Ok(if head == "not-const" { Guard::Not(Box::new(guard)) } else { guard });
        }
        if let Some(property) = named(&Property::NAMES, head) {
            let [inner] = operands(sexp)?;
            let (pattern, class) = self.pattern(inner, Place::Lane)?;
            let for_floats = !matches!(property, Property::NotNegative | Property::PowerOfTwo);
            let wanted = Types::such_that(|ty| ty.is_float() || !(for_floats || ty.is_bool()));
            self.typing.restrict(class, wanted).map_err(conflict_at(inner))?;
            return Ok(Guard::Has(property, pattern));
        }
        if let Some(comparison) = named(&Comparison::NAMES, head) {
            let [left, right] = operands(sexp)?;
            let (a, b) = (self.pattern(left, Place::Lane)?, self.pattern(right, Place::Lane)?);
            self.typing.unite(b.1, a.1).map_err(conflict_at(right))?;
            return Ok(Guard::Compare(comparison, Box::new([a.0, b.0])));
        }
        match head {
            "and" | "or" => {
                let parts = items(sexp)[1..].iter().map(|part| self.guard(part)).collect::<Result<_, _>>()?;
                Ok(if head == "and" { Guard::All(parts) } else { Guard::Any(parts) })
            }
            "not" => Ok(Guard::Not(Box::new(self.guard(&operands::<1>(sexp)?[0])?))),
            _ if !head.is_empty() && Op::from_name(head).is_none() => {
                mistake(&items(sexp)[0], format!("unknown guard `{head}`"))
            }
            _ => {
                let (pattern, class) = self.pattern(sexp, Place::Lane)?;
                self.require(class, Operand::Sized(Type::BOOL), sexp)?;
                Ok(Guard::Holds(pattern))
            }
        }
    }
}
