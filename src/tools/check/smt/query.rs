//! A case as SMT-LIB text: when the rule fires, and when it is wrong.

use super::split::Fixed;
use super::{bits, ieee, reals};
use crate::ir::{Builder, Freedoms, Node, Op, Scalar, Type, Value, evaluate_lane};
use crate::rules::Property;
use crate::tools::check::case::{Case, Condition};

/// A use of an increasing function is compared with at most this many earlier ones, which keeps the laws few.
const MAX_ORDERED: usize = 4;

/// What floats are taken to be. Integers and booleans are always bit vectors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Theory {
    /// IEEE floats, of whose arithmetic only signs, symmetries, order and special cases are known; and the
    /// same for integer division. It proves most rules at once, where two multipliers would take hours to compare.
    Outline,
    /// IEEE floats.
    Ieee,
    /// Real numbers.
    Reals,
}

impl Theory {
    /// What z3 tries in turn, each with its share of the time.
    pub fn tactics(self) -> &'static [(&'static str, f64)] {
        match self {
            Self::Reals => &[
                ("(then (using-params simplify :som true :som_blowup 10000) propagate-values solve-eqs smt)", 0.02),
                ("(then simplify elim-term-ite qfnra-nlsat)", 0.3),
                // With `nra`, this one heeds neither the count nor the clock.
                ("(then simplify (using-params smt :arith.nl.nra false))", 0.2),
            ],
            _ => &[(
                "(then simplify propagate-values solve-eqs (using-params simplify :som true :hoist_mul false) \
                 fpa2bv simplify (if is-qfbv qfbv smt))",
                1.0,
            )],
        }
    }
}

/// A node's value, and when it is defined.
#[derive(Clone, Default)]
pub(super) struct Term {
    pub value: String,
    pub defined: String,
    /// A float's bits, where they tell more than its value does: they keep a NaN's payload.
    pub bits: Option<String>,
    /// An integer's value, where it is the same for all inputs.
    pub constant: Option<Scalar>,
}

impl Term {
    pub fn total(value: String) -> Self {
        Self::partial(value, "true".into())
    }

    pub fn partial(value: String, defined: String) -> Self {
        Self { value, defined, bits: None, constant: None }
    }

    fn integer(constant: Scalar) -> Self {
        Self { constant: Some(constant), ..Self::total(bits::number(constant.ty, constant.bits)) }
    }
}

/// One use of a function of which only some laws are stated.
pub(super) struct Application {
    function: String,
    pub operands: Vec<String>,
    pub result: String,
}

pub(super) struct Query<'a> {
    pub case: &'a Case<'a>,
    pub theory: Theory,
    /// Declarations, laws, and the assertion that the rule fires. Input `i` is called `xi`.
    pub premises: Vec<String>,
    /// Holds if the two sides disagree.
    pub failure: String,
    applications: Vec<Application>,
    part: Vec<Fixed>,
    terms: Vec<Term>,
}

/// `(head items...)`, with a first item that makes it well formed however few follow.
fn fold(head: &str, unit: &str, items: impl IntoIterator<Item = String>) -> String {
    let items: Vec<String> = items.into_iter().filter(|item| item != unit).collect();
    if items.is_empty() { unit.into() } else { format!("({head} {unit} {})", items.join(" ")) }
}

pub(super) fn all(items: impl IntoIterator<Item = String>) -> String {
    fold("and", "true", items)
}

fn any(items: impl IntoIterator<Item = String>) -> String {
    fold("or", "false", items)
}

impl<'a> Query<'a> {
    /// For the inputs of one `part` of a split; all, if that is empty.
    pub fn new(case: &'a Case<'a>, needs: Freedoms, theory: Theory, part: &[Fixed]) -> Self {
        let splits_fused = needs.contains(Freedoms::CONTRACT) && theory != Theory::Reals;
        Self::comparing(case, if splits_fused { &case.unfused } else { &case.results }, needs, theory, part)
    }

    /// Only when the rule fires.
    pub fn of_guard(case: &'a Case<'a>, theory: Theory) -> Self {
        Self::comparing(case, &[], Freedoms::empty(), theory, &[])
    }

    fn comparing(
        case: &'a Case<'a>,
        pairs: &[(Value, Value)],
        needs: Freedoms,
        theory: Theory,
        part: &[Fixed],
    ) -> Self {
        let (terms, part) = (vec![Term::default(); case.graph.len()], part.to_vec());
        let mut query =
            Self { case, theory, premises: Vec::new(), failure: String::new(), applications: Vec::new(), part, terms };
        let differing: Vec<(Value, Value)> = pairs.iter().copied().filter(|(left, right)| left != right).collect();
        let inputs = (0..case.inputs.len()).map(Value::from);
        let sides = differing.iter().flat_map(|&(left, right)| [left, right]);
        let promising = needs.intersects(Freedoms::NNAN | Freedoms::NINF) && theory != Theory::Reals;
        let promised = if promising && !differing.is_empty() { &case.promised[..] } else { &[] };
        let others = promised.iter().chain(&case.computed).copied().chain(case.condition.values());
        for step in case.graph.reachable(inputs.chain(sides).chain(others)) {
            query.terms[usize::from(step)] = query.translate(&case.graph[step]);
        }
        if theory == Theory::Reals {
            reals::state_laws(&mut query);
        }
        let excluded = [(Freedoms::NNAN, "fp.isNaN"), (Freedoms::NINF, "fp.isInfinite")];
        let promises = promised.iter().map(|&value| query.term(value)).flat_map(|Term { value, defined, .. }| {
            let declared = excluded.iter().filter(|(freedom, _)| needs.contains(*freedom));
            declared.map(move |(_, test)| format!("(not (and {defined} ({test} {value})))"))
        });
        let built = case.computed.iter().map(|&value| query.term(value).defined.clone());
        let fires = all(promises.chain(built).chain([query.condition(&case.condition)]));
        query.assert(&fires);
        query.failure = any(differing.iter().map(|&(left, right)| query.disagreement(left, right, needs)));
        query
    }

    fn term(&self, value: Value) -> &Term {
        &self.terms[usize::from(value)]
    }

    fn disagreement(&self, left: Value, right: Value, needs: Freedoms) -> String {
        let (a, b, ty) = (self.term(left), self.term(right), self.case.graph.ty(left));
        let same = format!("(= {} {})", a.value, b.value);
        if self.theory == Theory::Reals {
            return format!("(and {} {} (not {same}))", a.defined, b.defined);
        }
        let free_zero = ty.is_float() && needs.contains(Freedoms::NSZ);
        let same = if free_zero { format!("(or {same} (fp.eq {} {}))", a.value, b.value) } else { same };
        format!("(and {} (not (and {} {same})))", a.defined, b.defined)
    }

    fn condition(&self, condition: &Condition) -> String {
        let (wanted, property, value) = match condition {
            Condition::All(parts) => return all(parts.iter().map(|part| self.condition(part))),
            Condition::Any(parts) => return any(parts.iter().map(|part| self.condition(part))),
            Condition::Is(wanted, property, value) => (wanted, property, *value),
        };
        let (term, ty) = (self.term(value), self.case.graph.ty(value));
        let holds = match property {
            None => format!("(= {} #b1)", term.value),
            Some(property) if !ty.is_float() => bits::property(*property, &term.value, ty),
            Some(property) if self.theory != Theory::Reals => ieee::property(*property, term, ty),
            Some(Property::NotNegative) => {
                return format!("({} {} 0.0)", if *wanted { ">=" } else { "<=" }, term.value);
            }
            Some(Property::PowerOfTwo) if *wanted => format!("(distinct {} 0.0)", term.value),
            Some(Property::Integral) => format!("(is_int {})", term.value),
            Some(_) => return "true".into(),
        };
        let holds = if *wanted { holds } else { format!("(not {holds})") };
        if term.defined == "true" { holds } else { format!("(=> {} {holds})", term.defined) }
    }

    fn translate(&mut self, node: &Node) -> Term {
        let operands: Vec<Term> = node.args().iter().map(|&arg| self.term(arg).clone()).collect();
        let from = node.args().first().map_or(node.ty, |&arg| self.case.graph.ty(arg));
        if let Some(constant) = self.folded(node, &operands).filter(|constant| !constant.ty.is_float()) {
            if node.op == Op::Input {
                self.leaf(node);
            }
            return Term::integer(constant);
        }
        let mut defined = all(operands.iter().map(|operand| operand.defined.clone()));
        let term = match (node.op, &operands[..]) {
            (Op::Input | Op::Const | Op::Undef, _) => self.leaf(node),
            (Op::Bcsel, [taken, a, b]) => {
                let pick = |a: &str, b: &str| format!("(ite (= {} #b1) {a} {b})", taken.value);
                let arms = if a.defined == b.defined { a.defined.clone() } else { pick(&a.defined, &b.defined) };
                defined = all([taken.defined.clone(), arms]);
                let bits = (node.ty.is_float() && self.theory != Theory::Reals)
                    .then(|| pick(&ieee::bits_of(a, node.ty), &ieee::bits_of(b, node.ty)));
                Term { bits, ..Term::total(pick(&a.value, &b.value)) }
            }
            _ if !node.ty.is_float() && !from.is_float() => bits::operation(self, node, from, &operands),
            _ if self.theory == Theory::Reals => reals::operation(self, node, from, &operands),
            _ => ieee::operation(self, node, from, &operands),
        };
        let defined = all([defined, term.defined]);
        let defined = if defined == "true" { defined } else { self.define("Bool", &defined) };
        let bits = term.bits.map(|bits| self.define(&bits::sort(node.ty), &bits));
        Term { value: self.name(node.ty, &term.value), defined, bits, constant: None }
    }

    /// z3 is slow to read long chains of definitions, even of constants.
    fn folded(&self, node: &Node, operands: &[Term]) -> Option<Scalar> {
        match node.op {
            Op::Input => self.fixed(node).filter(|low_bits| low_bits.ty == node.ty),
            Op::Const | Op::Undef => node.constant(),
            op => evaluate_lane(op, node.ty, &operands.iter().map(|term| term.constant).collect::<Option<Vec<_>>>()?),
        }
    }

    fn fixed(&self, input: &Node) -> Option<Scalar> {
        self.part.iter().find(|fixed| fixed.input as u64 == input.imm).map(|fixed| fixed.low_bits)
    }

    fn leaf(&mut self, node: &Node) -> Term {
        let is_real = node.ty.is_float() && self.theory == Theory::Reals;
        let raw = match node.constant() {
            None if node.op == Op::Undef => return Term::partial(self.unknown(node.ty), "false".into()),
            Some(constant) if is_real => return reals::constant(self, constant),
            Some(constant) => bits::number(node.ty, constant.bits),
            None => {
                let sort = if is_real { self.sort(node.ty) } else { bits::sort(node.ty) };
                let declaration = match self.fixed(node).map(|low_bits| self.ending_in(low_bits, node.ty)) {
                    Some(value) => format!("(define-fun x{} () {sort} {value})", node.imm),
                    None => format!("(declare-const x{} {sort})", node.imm),
                };
                self.premises.push(declaration);
                format!("x{}", node.imm)
            }
        };
        if node.ty.is_float() && !is_real { ieee::from_bits(raw, node.ty) } else { Term::total(raw) }
    }

    /// An integer of which only the low bits are known.
    fn ending_in(&mut self, low_bits: Scalar, ty: Type) -> String {
        let low = bits::number(low_bits.ty, low_bits.bits);
        match ty.bits - low_bits.ty.bits {
            0 => low,
            rest => format!("(concat {} {low})", self.unknown(Type::int(rest))),
        }
    }

    fn sort(&self, ty: Type) -> String {
        match self.theory {
            _ if !ty.is_float() => bits::sort(ty),
            Theory::Reals => "Real".into(),
            _ => format!("Float{}", ty.bits),
        }
    }

    fn define(&mut self, sort: &str, text: &str) -> String {
        let name = format!("v{}", self.premises.len());
        self.premises.push(format!("(define-fun {name} () {sort} {text})"));
        name
    }

    /// A short name for a term.
    pub fn name(&mut self, ty: Type, text: &str) -> String {
        self.define(&self.sort(ty), text)
    }

    /// A new value, of which nothing is known.
    pub fn unknown(&mut self, ty: Type) -> String {
        let name = format!("u{}", self.premises.len());
        self.premises.push(format!("(declare-const {name} {})", self.sort(ty)));
        name
    }

    pub fn assert(&mut self, text: &str) {
        self.premises.push(format!("(assert {text})"));
    }

    /// The result of a function, of which it is only known that equal operands give equal results.
    pub fn apply(&mut self, function: &str, operands: &[&str], ty: Type) -> String {
        let function = format!("{function} {}", self.sort(ty));
        if let Some(same) =
            self.applications.iter().find(|earlier| earlier.function == function && earlier.operands == operands)
        {
            return same.result.clone();
        }
        let result = self.unknown(ty);
        let earlier = self.applications.iter().filter(|earlier| earlier.function == function);
        let congruences = all(earlier.map(|earlier| {
            let equal = all(earlier.operands.iter().zip(operands).map(|(a, b)| format!("(= {a} {b})")));
            format!("(=> {equal} (= {} {result}))", earlier.result)
        }));
        self.assert(&congruences);
        let operands = operands.iter().map(ToString::to_string).collect();
        self.applications.push(Application { function, operands, result: result.clone() });
        result
    }

    /// The uses of a function of the reals.
    pub fn applications(&self, function: &str) -> impl Iterator<Item = &Application> {
        let function = format!("{function} Real");
        self.applications.iter().filter(move |application| application.function == function)
    }

    /// Like [`apply`](Self::apply), for a function of IEEE floats that does not fall where no operand does.
    pub fn apply_increasing(&mut self, function: &str, operands: &[&str], ty: Type) -> String {
        let known = self.applications.len();
        let result = self.apply(function, operands, ty);
        let (earlier, [new]) = self.applications.split_at(known) else { return result };
        let ordered = |low: &Application, high: &Application| {
            let operands = all(low.operands.iter().zip(&high.operands).map(|(a, b)| format!("(fp.leq {a} {b})")));
            format!("(not (and {operands} (fp.gt {} {})))", low.result, high.result)
        };
        let peers = earlier.iter().filter(|peer| peer.function == new.function).take(MAX_ORDERED);
        let laws = all(peers.flat_map(|peer| [ordered(peer, new), ordered(new, peer)]));
        self.assert(&laws);
        result
    }

    /// Whether the rule has any of these operations. Laws that only they need are left out otherwise.
    pub fn uses(&self, ops: &[Op]) -> bool {
        self.case.steps.iter().any(|&step| ops.contains(&self.case.graph[step].op))
    }
}
