//! Float operations, as IEEE floats.

use super::bits::{bit, number};
use super::query::{Query, Term, Theory};
use crate::ir::{Node, Op, Scalar, Type};
use crate::rules::Property;

const HALF: Type = Type::float(16);

/// The bits of the exponent, and of the significand with its hidden bit.
fn layout(ty: Type) -> (u8, u8) {
    match ty.bits {
        16 => (5, 11),
        32 => (8, 24),
        _ => (11, 53),
    }
}

fn convert(how: &str, ty: Type, operands: &str) -> String {
    let (exponent, significand) = layout(ty);
    format!("((_ {how} {exponent} {significand}) {operands})")
}

fn float(ty: Type, value: f64) -> String {
    convert("to_fp", ty, &number(ty, Scalar::from_float(ty, value).bits))
}

pub(super) fn from_bits(bits: String, ty: Type) -> Term {
    Term { bits: Some(bits.clone()), ..Term::total(convert("to_fp", ty, &bits)) }
}

pub(super) fn bits_of(term: &Term, ty: Type) -> String {
    let (a, nan) = (&term.value, number(ty, Scalar::from_float(ty, f64::NAN).bits));
    term.bits.clone().unwrap_or_else(|| format!("(ite (fp.isNaN {a}) {nan} (fp.to_ieee_bv {a}))"))
}

pub(super) fn property(property: Property, term: &Term, ty: Type) -> String {
    let a = &term.value;
    match property {
        Property::Integral => format!("(= {a} (fp.roundToIntegral RTN {a}))"),
        Property::Finite => format!("(not (or (fp.isNaN {a}) (fp.isInfinite {a})))"),
        Property::NotNan => format!("(not (fp.isNaN {a}))"),
        Property::NotNegative => format!("(not (fp.isNegative {a}))"),
        Property::PowerOfTwo => {
            let stored = layout(ty).1 - 1;
            format!("(and (fp.isNormal {a}) (= ((_ extract {} 0) {}) (_ bv0 {stored})))", stored - 1, bits_of(term, ty))
        }
    }
}

/// `from` is the type of the first operand.
pub(super) fn operation(query: &mut Query<'_>, node: &Node, from: Type, operands: &[Term]) -> Term {
    let [a, b, c] = [0, 1, 2].map(|index| &*operands[index.min(operands.len() - 1)].value);
    let (op, ty) = (node.op, node.ty);
    let mut floats = Floats { query, ty };
    let [zero, one] = [0.0, 1.0].map(|value| float(if ty.is_float() { ty } else { from }, value));
    let integral = |mode: &str| format!("(fp.roundToIntegral {mode} {a})");
    let either_zero = format!("(or (fp.isZero {a}) (fp.isZero {b}))");
    let pick = |low: &str, high: &str| {
        let ordered = format!("(or (fp.lt {low} {high}) (and (fp.eq {a} {b}) (fp.isNegative {low})))");
        format!("(ite (or (fp.isNaN {b}) {ordered}) {a} {b})")
    };
    Term::total(match op {
        Op::Bitcast if ty.is_float() => return from_bits(a.into(), ty),
        Op::Bitcast => bits_of(&operands[0], from),
        Op::Fneg => format!("(fp.neg {a})"),
        Op::Fabs => format!("(fp.abs {a})"),
        Op::Fsat => format!("(ite (fp.gt {a} {zero}) (ite (fp.lt {a} {one}) {a} {one}) {zero})"),
        Op::Fsign => format!("(ite (fp.isNaN {a}) {zero} (ite (fp.isZero {a}) {a} {}))", signed_like(a, &one)),
        Op::Fadd => floats.sum(a, b),
        Op::Fmul => floats.product(a, b),
        Op::Fmulz => format!("(ite {either_zero} {zero} {})", floats.product(a, b)),
        Op::Ffma => floats.fused(a, b, c),
        Op::Ffmaz => format!("(ite {either_zero} {} {})", floats.sum(&zero, c), floats.fused(a, b, c)),
        Op::Fdiv => floats.quotient(a, b),
        Op::Frcp => floats.quotient(&one, a),
        Op::Fsqrt if floats.query.theory == Theory::Ieee => format!("(fp.sqrt RNE {a})"),
        Op::Fsqrt | Op::Frsq | Op::Fexp2 | Op::Flog2 | Op::Fsin | Op::Fcos => floats.function(op, a),
        Op::Fpow => {
            let undefined = format!("(or (fp.lt {a} {zero}) (and (fp.isZero {a}) (fp.leq {b} {zero})))");
            return Term::partial(floats.power(a, b), format!("(not {undefined})"));
        }
        Op::Fmin => pick(a, b),
        Op::Fmax => pick(b, a),
        Op::Ffloor => integral("RTN"),
        Op::Fceil => integral("RTP"),
        Op::Ftrunc => integral("RTZ"),
        Op::FroundEven => integral("RNE"),
        Op::Ffract => {
            let whole = floats.query.name(ty, &format!("(fp.neg {})", integral("RTN")));
            floats.sum(a, &whole)
        }
        Op::Flt => bit(format!("(fp.lt {a} {b})")),
        Op::Fge => bit(format!("(fp.geq {a} {b})")),
        Op::Feq => bit(format!("(fp.eq {a} {b})")),
        Op::Fneu => bit(format!("(not (fp.eq {a} {b}))")),
        Op::Fltu => bit(format!("(not (fp.geq {a} {b}))")),
        Op::Fgeu => bit(format!("(not (fp.lt {a} {b}))")),
        Op::Fequ => bit(format!("(not (or (fp.lt {a} {b}) (fp.lt {b} {a})))")),
        Op::Fneo => bit(format!("(or (fp.lt {a} {b}) (fp.lt {b} {a}))")),
        Op::Fmodf => {
            let whole = floats.query.name(ty, &format!("(fp.neg {})", integral("RTZ")));
            signed_like(a, &format!("(ite (fp.isInfinite {a}) {zero} (fp.abs {}))", floats.sum(a, &whole)))
        }
        Op::Ftan | Op::Fasin | Op::Fatan | Op::Fsinh | Op::Ftanh | Op::Fasinh | Op::Fatanh => {
            let magnitude = floats.name(&format!("(fp.abs {a})"));
            signed_like(a, &floats.of_numbers(op, &[&magnitude]))
        }
        Op::Fcosh => {
            let magnitude = floats.name(&format!("(fp.abs {a})"));
            floats.of_numbers(op, &[&magnitude])
        }
        Op::Facos | Op::Facosh => floats.of_numbers(op, &[a]),
        Op::Fatan2 => {
            return Term::partial(
                floats.of_numbers(op, &[a, b]),
                format!("(not (and (fp.isZero {a}) (fp.isZero {b})))"),
            );
        }
        Op::Ldexp => times_power_of_two(a, b, ty),
        Op::F2f16Rtz => convert("to_fp", ty, &format!("RTZ {a}")),
        Op::PackHalf2x16Split => {
            let half = |x: &str| bits_of(&Term::total(convert("to_fp", HALF, &format!("RNE {x}"))), HALF);
            format!("(concat {} {})", half(b), half(a))
        }
        Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY => {
            let low = if op == Op::UnpackHalf2x16SplitX { 0 } else { HALF.bits };
            let half = convert("to_fp", HALF, &format!("((_ extract {} {low}) {a})", low + HALF.bits - 1));
            convert("to_fp", ty, &format!("RNE {half}"))
        }
        Op::F2f16 | Op::F2f32 | Op::F2f64 if from == ty => a.into(),
        Op::F2f16 | Op::F2f32 | Op::F2f64 | Op::I2f16 | Op::I2f32 | Op::I2f64 => {
            convert("to_fp", ty, &format!("RNE {a}"))
        }
        Op::U2f16 | Op::U2f32 | Op::U2f64 => convert("to_fp_unsigned", ty, &format!("RNE {a}")),
        Op::B2f16 | Op::B2f32 | Op::B2f64 => format!("(ite (= {a} #b1) {one} {zero})"),
        Op::F2i8 | Op::F2i16 | Op::F2i32 | Op::F2i64 => return truncation(query, a, from, ty, true),
        Op::F2u8 | Op::F2u16 | Op::F2u32 | Op::F2u64 => return truncation(query, a, from, ty, false),
        // z3 refuses the name, which leaves the rule tested.
        _ => op.name().into(),
    })
}

/// With an exponent of 15 bits the product is exact. Past 4,096 places, every float has become zero or infinite.
fn times_power_of_two(a: &str, places: &str, ty: Type) -> String {
    let (significand, [least, most, bias]) =
        (layout(ty).1, [-4096i64, 4096, 16383].map(|n| number(Type::I32, n as u64)));
    let places = format!("(ite (bvslt {places} {least}) {least} (ite (bvsgt {places} {most}) {most} {places}))");
    let power = format!("(fp #b0 ((_ extract 14 0) (bvadd {places} {bias})) (_ bv0 {}))", significand - 1);
    convert("to_fp", ty, &format!("RNE (fp.mul RNE ((_ to_fp 15 {significand}) RNE {a}) {power})"))
}

fn truncation(query: &mut Query<'_>, a: &str, from: Type, to: Type, signed: bool) -> Term {
    let limit = libm::ldexp(1.0, i32::from(to.bits) - i32::from(signed));
    let (whole, low, high) =
        (format!("(fp.roundToIntegral RTZ {a})"), if signed { -limit } else { 0.0 }, float(from, limit));
    let fits = format!("(and (not (fp.isInfinite {a})) (fp.geq {whole} {}) (fp.lt {whole} {high}))", float(from, low));
    let function = format!("(_ fp.to_{}bv {})", if signed { "s" } else { "u" }, to.bits);
    let value = match query.theory {
        Theory::Ieee => format!("({function} RTZ {a})"),
        _ => query.apply(&format!("{function} of {from}"), &[&whole], to),
    };
    Term::partial(value, fits)
}

/// `value`, negated if `like` is negative.
fn signed_like(like: &str, value: &str) -> String {
    format!("(ite (fp.isNegative {like}) (fp.neg {value}) {value})")
}

/// The first value whose condition holds, or else `otherwise`.
fn cases(cases: &[(String, &str)], otherwise: &str) -> String {
    cases.iter().rev().fold(otherwise.into(), |rest, (condition, value)| format!("(ite {condition} {value} {rest})"))
}

/// Arithmetic at one size: exact, or in [`Theory::Outline`].
struct Floats<'a, 'b> {
    query: &'a mut Query<'b>,
    ty: Type,
}

impl Floats<'_, '_> {
    fn name(&mut self, text: &str) -> String {
        self.query.name(self.ty, text)
    }

    fn specials(&self) -> [String; 4] {
        [0.0, 1.0, f64::INFINITY, f64::NAN].map(|value| float(self.ty, value))
    }

    /// A function of which nothing is known but that `law` holds of its result, which is written `%`.
    fn unknown(&mut self, function: &str, operands: &[&str], law: &str) -> String {
        let result = self.query.apply(function, operands, self.ty);
        self.query.assert(&law.replace('%', &result));
        result
    }

    /// A function of which it is only known that a NaN goes through it.
    fn of_numbers(&mut self, op: Op, operands: &[&str]) -> String {
        let has_nan: String = operands.iter().map(|operand| format!(" (fp.isNaN {operand})")).collect();
        self.unknown(op.name(), operands, &format!("(=> (or false{has_nan}) (fp.isNaN %))"))
    }

    /// States that `result`, a commutative function of these operands, rises with them.
    fn increasing(&mut self, function: &str, operands: &[&str], result: String) -> String {
        if self.query.uses(&[Op::Fmin, Op::Fmax, Op::Flt, Op::Fge, Op::Fltu, Op::Fgeu]) {
            for order in [operands.to_vec(), operands.iter().rev().copied().collect()].iter().take(operands.len()) {
                let value = self.query.apply_increasing(&format!("order of {function}"), order, self.ty);
                self.query.assert(&format!("(= {value} {result})"));
            }
        }
        result
    }

    /// The operands, the one of lesser magnitude first.
    fn by_magnitude(&mut self, a: &str, b: &str) -> [String; 2] {
        let ordered = format!("(fp.leq (fp.abs {a}) (fp.abs {b}))");
        [(a, b), (b, a)].map(|(first, second)| self.name(&format!("(ite {ordered} {first} {second})")))
    }

    fn sum(&mut self, a: &str, b: &str) -> String {
        if self.query.theory == Theory::Ieee {
            return format!("(fp.add RNE {a} {b})");
        }
        let ([zero, .., nan], [small, large]) = (self.specials(), self.by_magnitude(a, b));
        let [base, step] = [format!("(fp.abs {large})"), signed_like(&large, &small)].map(|text| self.name(&text));
        let law = format!("(and (fp.gt % {zero}) (=> (fp.gt {step} {zero}) (not (fp.lt % {base}))))");
        let magnitude = self.unknown("add", &[&base, &step], &law);
        let opposite = format!("(= {a} (fp.neg {b}))");
        let known = [
            (format!("(or (fp.isNaN {a}) (fp.isNaN {b}) (and {opposite} (fp.isInfinite {a})))"), &*nan),
            (opposite, &zero),
            (format!("(or (fp.isZero {small}) (fp.isInfinite {large}))"), &large),
        ];
        let sum = self.name(&cases(&known, &signed_like(&large, &magnitude)));
        self.increasing("add", &[a, b], sum)
    }

    fn product(&mut self, a: &str, b: &str) -> String {
        if self.query.theory == Theory::Ieee {
            return format!("(fp.mul RNE {a} {b})");
        }
        let [zero, one, infinity, nan] = self.specials();
        let [small, large] = self.by_magnitude(a, b).map(|factor| self.name(&format!("(fp.abs {factor})")));
        let general = self.unknown("mul", &[&small, &large], "(fp.isPositive %)");
        let known = [
            (format!("(or (fp.isNaN {a}) (fp.isNaN {b}) (and (fp.isZero {small}) (fp.isInfinite {large})))"), &*nan),
            (format!("(fp.isZero {small})"), &zero),
            (format!("(fp.isInfinite {large})"), &infinity),
            (format!("(= {small} {one})"), &large),
            (format!("(= {large} {one})"), &small),
        ];
        let magnitude = self.name(&cases(&known, &general));
        let magnitude = self.increasing("mul", &[&small, &large], magnitude);
        self.with_signs(a, b, &magnitude)
    }

    fn with_signs(&mut self, a: &str, b: &str, magnitude: &str) -> String {
        let magnitude = self.name(magnitude);
        let once = self.name(&signed_like(a, &magnitude));
        self.name(&signed_like(b, &once))
    }

    fn quotient(&mut self, a: &str, b: &str) -> String {
        if self.query.theory == Theory::Ieee {
            return format!("(fp.div RNE {a} {b})");
        }
        let [zero, one, infinity, nan] = self.specials();
        let [x, y] = [a, b].map(|operand| self.name(&format!("(fp.abs {operand})")));
        let general = self.unknown("div", &[&x, &y], "(fp.isPositive %)");
        let known = [
            (
                format!(
                    "(or (fp.isNaN {a}) (fp.isNaN {b}) (and (= {x} {y}) (or (fp.isZero {x}) (fp.isInfinite {x}))))"
                ),
                &*nan,
            ),
            (format!("(or (fp.isZero {x}) (fp.isInfinite {y}))"), &zero),
            (format!("(or (fp.isZero {y}) (fp.isInfinite {x}))"), &infinity),
            (format!("(= {y} {one})"), &x),
            (format!("(= {x} {y})"), &one),
        ];
        self.with_signs(a, b, &cases(&known, &general))
    }

    fn fused(&mut self, a: &str, b: &str, c: &str) -> String {
        if self.query.theory == Theory::Ieee {
            return format!("(fp.fma RNE {a} {b} {c})");
        }
        let [zero, one, ..] = self.specials();
        let product = self.product(a, b);
        let split = self.sum(&product, c);
        let [small, large] = self.by_magnitude(a, b).map(|factor| self.name(&format!("(fp.abs {factor})")));
        let step = self.name(&signed_like(&product, c));
        let general = self.unknown("fma", &[&small, &large, &step], "(not (fp.isNaN %))");
        // The sign of a zero is not symmetric: exact cancellation always gives +0.
        let sign = self.name(&signed_like(&product, &one));
        let rounded_away = self.unknown("fma-zero", &[&small, &large, &step, &sign], &format!("(fp.eq % {zero})"));
        let is_exact = |x: &str| format!("(fp.isNaN {x}) (fp.isZero {x}) (fp.isInfinite {x}) (= (fp.abs {x}) {one})");
        let known = [
            (format!("(or {} {} (fp.isNaN {c}))", is_exact(a), is_exact(b)), &*split),
            (format!("(fp.isInfinite {c})"), c),
            (format!("(fp.isZero {c})"), &product),
            (format!("(fp.isZero {general})"), &rounded_away),
        ];
        self.name(&cases(&known, &signed_like(&product, &general)))
    }

    /// Roots and transcendental functions: their domains, signs, symmetries and fixed points.
    fn function(&mut self, op: Op, a: &str) -> String {
        let [zero, one, infinity, nan] = self.specials();
        let (is_zero, is_one, is_top) =
            (format!("(fp.isZero {a})"), format!("(= {a} {one})"), format!("(= {a} {infinity})"));
        let periodic = matches!(op, Op::Fsin | Op::Fcos);
        let outside = match op {
            Op::Fexp2 => "false".into(),
            _ if periodic => format!("(fp.isInfinite {a})"),
            _ => format!("(fp.lt {a} {zero})"),
        };
        let law = match op {
            Op::Fexp2 => "(fp.isPositive %)".into(),
            Op::Flog2 => "(or (fp.isNormal %) (fp.isSubnormal %))".into(),
            _ if periodic => format!("(fp.leq (fp.abs %) {one})"),
            _ => "(and (fp.isPositive %) (fp.isNormal %))".into(),
        };
        let operand = if periodic { self.name(&format!("(fp.abs {a})")) } else { a.into() };
        let general = self.unknown(op.name(), &[&operand], &law);
        let (signed_infinity, bottom) = (signed_like(a, &infinity), format!("(fp.neg {infinity})"));
        let mut known = vec![(format!("(or (fp.isNaN {a}) {outside})"), &*nan)];
        known.extend(match op {
            Op::Fsqrt => vec![(format!("(or {is_zero} {is_one} {is_top})"), a)],
            Op::Frsq => vec![(is_zero, &*signed_infinity), (is_one, a), (is_top, &zero)],
            Op::Fexp2 => vec![(is_zero, &*one), (is_top, a), (format!("(fp.isInfinite {a})"), &zero)],
            Op::Flog2 => vec![(is_zero, &*bottom), (is_one, &zero), (is_top, a)],
            _ => vec![(is_zero, if op == Op::Fsin { a } else { &one })],
        });
        let result = self.name(&cases(&known, &if op == Op::Fsin { signed_like(a, &general) } else { general }));
        if op == Op::Fsqrt { self.increasing("sqrt", &[a], result) } else { result }
    }

    fn power(&mut self, a: &str, b: &str) -> String {
        let [zero, one, _, nan] = self.specials();
        let base = self.name(&format!("(fp.abs {a})"));
        let general = self.unknown("pow", &[&base, b], "(fp.isPositive %)");
        let known = [
            (format!("(or (fp.isZero {b}) (= {base} {one}))"), &*one),
            (format!("(or (fp.isNaN {a}) (fp.isNaN {b}))"), &nan),
            (format!("(fp.isZero {a})"), &zero),
            (format!("(= {b} {one})"), &base),
        ];
        cases(&known, &general)
    }
}
