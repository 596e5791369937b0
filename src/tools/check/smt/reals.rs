//! Float operations, as operations on real numbers.
//!
//! `exp2` is an unknown function with these axioms, stated for the arguments that occur: it is positive and
//! increasing, `exp2(0) = 1`, `exp2(1) = 2`, `exp2(x + y) = exp2(x) exp2(y)`, and `exp2(n x) = exp2(x)ⁿ` for
//! small whole `n`. `log2` is its inverse, `pow(a, b)` is `exp2(b log2(a))` or 0 for `a = 0`, and
//! `ln 2 · log2 e = 1`. Of sine and cosine, symmetry, `sin² + cos² = 1` and the laws for a double angle are known.
//! Of their inverses it is known which half of the circle they give, and `atan2(y, x)` points along `(x, y)`.

use std::f64::consts::LOG2_E;

use super::bits::bit;
use super::query::{Query, Term, all};
use crate::ir::{Node, Op, Scalar, Type};
use crate::tools::check::precise::Logarithm;

const REAL: Type = Type::F32;
/// The greatest whole multiple of an exponent for which the law of powers is stated.
const MAX_MULTIPLE: usize = 8;
/// The laws are stated for all triples of exponentials, so not for more of them than this.
const MAX_EXPONENTIALS: usize = 16;

pub(super) fn constant(query: &mut Query<'_>, value: Scalar) -> Term {
    let number = value.float();
    let magnitude = match Logarithm::of(value) {
        _ if !number.is_finite() => return Term::partial("0.0".into(), "false".into()),
        Some(logarithm) => {
            let [ln_2, log2_e] = ["ln-2", "log2-e"].map(|name| query.apply(name, &[], REAL));
            query.assert(&format!("(and (< 0.69 {ln_2} 0.7) (= (* {ln_2} {log2_e}) 1.0))"));
            if matches!(logarithm, Logarithm::Ln2) { ln_2 } else { log2_e }
        }
        // Every double has a finite decimal expansion, of at most this many places.
        None => format!("{:.1074}", number.abs()).trim_end_matches('0').to_owned() + "0",
    };
    Term::total(if number < 0.0 { format!("(- {magnitude})") } else { magnitude })
}

/// `from` is the type of the first operand.
pub(super) fn operation(query: &mut Query<'_>, node: &Node, from: Type, operands: &[Term]) -> Term {
    let [a, b, c] = [0, 1, 2].map(|index| &*operands[index.min(operands.len() - 1)].value);
    let floor = |x: &str| format!("(to_real (to_int {x}))");
    let ceil = format!("(- {})", floor(&format!("(- {a})")));
    let magnitude = format!("(ite (< {a} 0.0) (- {a}) {a})");
    let whole = format!("(ite (< {a} 0.0) {ceil} {})", floor(a));
    let is_cosine = || format!("(<= {magnitude} 1.0)");
    Term::total(match node.op.plain_comparison().unwrap_or(node.op) {
        Op::Fneg => format!("(- {a})"),
        Op::Fabs => magnitude.clone(),
        Op::Fsat => format!("(ite (< {a} 0.0) 0.0 (ite (< {a} 1.0) {a} 1.0))"),
        Op::Fsign => format!("(ite (< {a} 0.0) (- 1.0) (ite (> {a} 0.0) 1.0 0.0))"),
        Op::Fadd => format!("(+ {a} {b})"),
        Op::Fmul | Op::Fmulz => format!("(* {a} {b})"),
        Op::Ffma | Op::Ffmaz => format!("(+ (* {a} {b}) {c})"),
        Op::Fdiv => return Term::partial(format!("(* {a} {})", reciprocal(query, b)), format!("(distinct {b} 0.0)")),
        Op::Frcp => return Term::partial(reciprocal(query, a), format!("(distinct {a} 0.0)")),
        Op::Fsqrt => return Term::partial(root(query, a), format!("(>= {a} 0.0)")),
        Op::Frsq => {
            let root = root(query, a);
            return Term::partial(reciprocal(query, &root), format!("(> {a} 0.0)"));
        }
        Op::Fexp2 => query.apply("exp2", &[a], REAL),
        Op::Flog2 => return Term::partial(logarithm(query, a), format!("(> {a} 0.0)")),
        Op::Fpow => {
            let exponent = format!("(* {b} {})", logarithm(query, a));
            let power = format!("(ite (= {a} 0.0) 0.0 {})", query.apply("exp2", &[&exponent], REAL));
            return Term::partial(power, format!("(or (> {a} 0.0) (and (= {a} 0.0) (> {b} 0.0)))"));
        }
        Op::Fsin => sine_and_cosine(query, a).0,
        Op::Fcos => sine_and_cosine(query, a).1,
        Op::Ftan => {
            let (sine, cosine) = sine_and_cosine(query, a);
            return Term::partial(
                format!("(* {sine} {})", reciprocal(query, &cosine)),
                format!("(distinct {cosine} 0.0)"),
            );
        }
        Op::Fasin | Op::Facos | Op::Fatan => {
            let angle = query.apply(node.op.name(), &[a], REAL);
            let (sine, cosine) = sine_and_cosine(query, &angle);
            let (defined, law) = match node.op {
                Op::Fasin => (is_cosine(), format!("(and (= {sine} {a}) (>= {cosine} 0.0))")),
                Op::Facos => (is_cosine(), format!("(and (= {cosine} {a}) (>= {sine} 0.0) (>= {angle} 0.0))")),
                _ => ("true".into(), format!("(and (= {sine} (* {a} {cosine})) (> {cosine} 0.0))")),
            };
            query.assert(&format!("(=> {defined} {law})"));
            return Term::partial(angle, defined);
        }
        Op::Fatan2 => {
            let [angle, radius] = ["atan2", "hypot"].map(|name| query.apply(name, &[a, b], REAL));
            let (sine, cosine) = sine_and_cosine(query, &angle);
            let defined = format!("(or (distinct {a} 0.0) (distinct {b} 0.0))");
            let law = format!("(and (> {radius} 0.0) (= {a} (* {radius} {sine})) (= {b} (* {radius} {cosine})))");
            query.assert(&format!("(=> {defined} {law})"));
            return Term::partial(angle, defined);
        }
        Op::Fsinh | Op::Fcosh | Op::Ftanh => {
            let exponent = format!("(* {a} {})", constant(query, Scalar::from_float(REAL, LOG2_E)).value);
            let rising = query.apply("exp2", &[&exponent], REAL);
            let falling = reciprocal(query, &rising);
            let [sinh, cosh] = ["-", "+"].map(|sign| format!("(* 0.5 ({sign} {rising} {falling}))"));
            match node.op {
                Op::Fsinh => sinh,
                Op::Fcosh => cosh,
                _ => format!("(* {sinh} {})", reciprocal(query, &cosh)),
            }
        }
        Op::Fmin => format!("(ite (< {a} {b}) {a} {b})"),
        Op::Fmax => format!("(ite (< {a} {b}) {b} {a})"),
        Op::Ffloor => floor(a),
        Op::Fceil => ceil,
        Op::Ftrunc => whole,
        Op::Fmodf => format!("(- {a} {whole})"),
        Op::Ldexp => format!("(* {a} {})", query.apply("two to the", &[b], REAL)),
        Op::Ffract => format!("(- {a} {})", floor(a)),
        Op::Flt => bit(format!("(< {a} {b})")),
        Op::Fge => bit(format!("(>= {a} {b})")),
        Op::Feq => bit(format!("(= {a} {b})")),
        Op::Fneu => bit(format!("(distinct {a} {b})")),
        Op::F2f16 | Op::F2f16Rtz | Op::F2f32 | Op::F2f64 => a.into(),
        Op::B2f16 | Op::B2f32 | Op::B2f64 => format!("(ite (= {a} #b1) 1.0 0.0)"),
        op => query.apply(&format!("{op} of {from}"), &[a, b, c][..operands.len()], node.ty),
    })
}

fn sine_and_cosine(query: &mut Query<'_>, a: &str) -> (String, String) {
    let magnitude = format!("(ite (< {a} 0.0) (- {a}) {a})");
    let [sine, cosine] = ["sin", "cos"].map(|name| query.apply(name, &[&magnitude], REAL));
    query.assert(&format!(
        "(and (= (+ (* {sine} {sine}) (* {cosine} {cosine})) 1.0) (=> (= {a} 0.0) (= {cosine} 1.0)))"
    ));
    (format!("(ite (< {a} 0.0) (- {sine}) {sine})"), cosine)
}

fn reciprocal(query: &mut Query<'_>, a: &str) -> String {
    let result = query.apply("reciprocal", &[a], REAL);
    query.assert(&format!("(or (= {a} 0.0) (= (* {a} {result}) 1.0))"));
    result
}

fn root(query: &mut Query<'_>, a: &str) -> String {
    let result = query.apply("sqrt", &[a], REAL);
    query.assert(&format!("(and (>= {result} 0.0) (or (< {a} 0.0) (= (* {result} {result}) {a})))"));
    result
}

fn logarithm(query: &mut Query<'_>, a: &str) -> String {
    let result = query.apply("log2", &[a], REAL);
    let back = query.apply("exp2", &[&result], REAL);
    query.assert(&format!("(or (<= {a} 0.0) (= {back} {a}))"));
    result
}

/// Asserts the axioms that relate several uses of a function.
pub(super) fn state_laws(query: &mut Query<'_>) {
    state_exponential_laws(query);
    state_double_angles(query);
}

/// Only for rules with two angles: with laws for sums among more of them, z3 overruns its limits and finds no proof.
fn state_double_angles(query: &mut Query<'_>) {
    let uses = query.applications("sin").zip(query.applications("cos"));
    let angles: Vec<[&str; 3]> =
        uses.map(|(sine, cosine)| [&*sine.operands[0], &*sine.result, &*cosine.result]).collect();
    if let [first, second] = angles[..] {
        let laws = [(first, second), (second, first)].map(|([x, sin_x, cos_x], [y, sin_y, cos_y])| {
            let sine = format!("(= {sin_y} (* 2.0 {sin_x} {cos_x}))");
            let cosine = format!("(= {cos_y} (- (* {cos_x} {cos_x}) (* {sin_x} {sin_x})))");
            format!("(=> (= {y} (* 2.0 {x})) (and {sine} {cosine}))")
        });
        query.assert(&all(laws));
    }
}

fn state_exponential_laws(query: &mut Query<'_>) {
    let uses = query.applications("exp2").take(MAX_EXPONENTIALS);
    let mut points: Vec<(&str, &str)> =
        uses.map(|application| (&*application.operands[0], &*application.result)).collect();
    let used = points.len();
    points.extend([("0.0", "1.0"), ("1.0", "2.0")].iter().filter(|_| used > 0));
    let mut laws = Vec::new();
    for (index, &(x, exp_x)) in points.iter().enumerate() {
        laws.push(format!("(> {exp_x} 0.0)"));
        for (other, &(y, exp_y)) in points.iter().enumerate() {
            laws.push(format!("(= (< {x} {y}) (< {exp_x} {exp_y}))"));
            if other < used && index < used {
                laws.push(format!("(= (= (+ {x} {x} {y}) 0.0) (= (* {exp_x} {exp_x} {exp_y}) 1.0))"));
            }
            for multiple in (3..=MAX_MULTIPLE).filter(|_| other < used && other != index) {
                let power = vec![exp_x; multiple].join(" ");
                laws.push(format!("(=> (= {y} (* {multiple}.0 {x})) (= {exp_y} (* {power})))"));
            }
            let sums = points.iter().filter(|_| index <= other && index < used);
            laws.extend(sums.map(|(z, exp_z)| format!("(= (= {z} (+ {x} {y})) (= {exp_z} (* {exp_x} {exp_y})))")));
        }
    }
    let laws = all(laws);
    query.assert(&laws);
}
