//! Drawing inputs that suit one rule, and simplifying them.

use quickcheck::Arbitrary;

use super::case::Case;
use super::edges::{Edges, PLAIN_FLOATS, negated};
use crate::ir::{Freedoms, Scalar, Type};
use crate::rules::Pattern;

/// A seeded source of inputs for one case.
pub(super) struct Sampler<'a> {
    edges: Edges,
    case: &'a Case<'a>,
    /// The rule's own constants at each input's type.
    constants: Vec<Vec<Scalar>>,
    /// An input that met the guard. Its neighbours are likelier to than a fresh one is.
    last_met: Option<Vec<Scalar>>,
}

impl<'a> Sampler<'a> {
    pub fn new(case: &'a Case<'a>, needs: Freedoms, seed: u64) -> Self {
        let rule = case.rule;
        let parts = [&rule.lhs, &rule.rhs].into_iter().chain(rule.guard.patterns()).flat_map(Pattern::parts);
        let literals: Vec<_> =
            parts.filter_map(|part| if let Pattern::Literal(it) = part { Some(*it) } else { None }).collect();
        let at = |ty: Type| -> Vec<Scalar> {
            // A constant of the other kind can reach an input through a conversion or a bit cast.
            let other = if ty.is_float() { Type::int(ty.bits) } else { Type::float(ty.bits.max(16)) };
            let foreign = literals.iter().filter_map(|literal| literal.at(other)).flat_map(|value| {
                let converted = if ty.is_float() {
                    Scalar::from_float(ty, value.signed() as f64).bits
                } else {
                    value.float() as i64 as u64
                };
                [value.bits, converted].map(|bits| Scalar::new(ty, bits))
            });
            literals.iter().filter_map(|literal| literal.at(ty)).flat_map(|own| [own; 4]).chain(foreign).collect()
        };
        let edges = Edges::new(seed, needs.contains(Freedoms::REASSOC));
        Self { edges, case, constants: case.inputs.iter().map(|&ty| at(ty)).collect(), last_met: None }
    }

    pub fn remember(&mut self, sample: Vec<Scalar>) {
        self.last_met = Some(sample);
    }

    pub fn draw(&mut self) -> Vec<Scalar> {
        let nearby = self.edges.below(2) == 0;
        if let Some(mut sample) = self.last_met.clone().filter(|sample| nearby && !sample.is_empty()) {
            for _ in 0..=self.edges.below(2) {
                let index = self.edges.below(sample.len() as u64) as usize;
                sample[index] = self.scalar(index, &sample);
            }
            return sample;
        }
        // With many inputs, one of them would nearly always be NaN or fail the guard.
        let (style, mut sample) = (self.edges.below(6), Vec::new());
        for ty in &self.case.types {
            let splat = self.edges.below(3) == 0;
            for lane in 0..ty.size() {
                let value = match style {
                    _ if splat && lane > 0 => sample[sample.len() - 1],
                    0 if ty.is_float() => Scalar::from_float(*ty, self.edges.pick(&PLAIN_FLOATS)),
                    1 if ty.is_float() => self.edges.everyday_float(*ty, false),
                    2 if ty.is_float() => self.edges.everyday_float(*ty, true),
                    _ => self.scalar(sample.len(), &sample),
                };
                sample.push(value);
            }
        }
        sample
    }

    /// A value for input `index`, perhaps related to one of `others`.
    fn scalar(&mut self, index: usize, others: &[Scalar]) -> Scalar {
        let ty = self.case.inputs[index];
        let others: Vec<Scalar> = others.iter().copied().filter(|other| other.ty == ty).collect();
        let constants = &self.constants[index];
        match self.edges.below(10) {
            0 | 1 if !constants.is_empty() => {
                let constant = self.edges.pick(constants);
                self.edges.near(constant)
            }
            2 if !others.is_empty() => {
                let other = self.edges.pick(&others);
                self.edges.near(other)
            }
            3 if !constants.is_empty() => {
                let known = [&constants[..], &others].concat();
                let (a, b) = (self.edges.pick(constants), self.edges.pick(&known));
                self.edges.solution(a, b)
            }
            _ => self.edges.scalar(ty),
        }
    }
}

/// Values that read more easily than this one, the simplest first.
pub(super) fn simpler(value: Scalar) -> Vec<Scalar> {
    if !value.ty.is_float() {
        let smaller = value.signed().shrink().map(|number| Scalar::new(value.ty, number as u64));
        let plain = (0..4).chain([u64::MAX]).map(|bits| Scalar::new(value.ty, bits));
        let rank = |scalar: &Scalar| (scalar.signed().unsigned_abs(), scalar.signed() < 0);
        return plain.chain(smaller).filter(|candidate| rank(candidate) < rank(&value)).collect();
    }
    let plain = PLAIN_FLOATS.map(|number| Scalar::from_float(value.ty, number));
    if let Some(rank) = plain.iter().position(|candidate| candidate.same(value)) {
        return plain[..rank].to_vec();
    }
    let text = |scalar: &Scalar| scalar.to_string().len();
    let rounded = (0..8).filter_map(|digits| format!("{:.digits$e}", value.float()).parse().ok());
    let rounded =
        rounded.map(|number| Scalar::from_float(value.ty, number)).filter(|candidate| text(candidate) < text(&value));
    plain.into_iter().filter(|candidate| candidate.float().is_finite()).chain(rounded).collect()
}

/// `sample` with one input replaced, and then also with those that equal it or its negation replaced to match.
pub(super) fn replacing(sample: &[Scalar], index: usize, new: Scalar) -> [Vec<Scalar>; 2] {
    let old = sample[index];
    let mut alone = sample.to_vec();
    alone[index] = new;
    let follow = |&other: &Scalar| match other {
        _ if other == old => new,
        _ if other == negated(old) => negated(new),
        _ => other,
    };
    [alone, sample.iter().map(follow).collect()]
}
