//! Trying a rule on one input, and shrinking an input on which it fails.

use smallvec::SmallVec;

use super::case::{Case, Values, by_variable};
use super::precise::Precise;
use super::report::{Counterexample, Fault, Verdict};
use super::sample::{replacing, simpler};
use crate::analysis::facts::Facts;
use crate::ir::{Builder, Freedoms, Graph, Lanes, Mode, Scalar, Value, evaluate_rest};
use crate::rules::{Guard, Sort, VarId};

/// A case's graph keeps computed constants symbolic. On this many inputs, the right side is also built as
/// the optimizer builds it.
const BUILT_SAMPLES: usize = 4;
/// The bits with which an identity of the reals is tried, and those with which a failure is confirmed.
const PRECISIONS: [usize; 2] = [192, 1024];
/// Shrinking stops after this many tries; a scalar input is minimal long before.
const SHRINK_TRIES: usize = 3000;
/// Simplifying one input can let an earlier one be simplified further.
const SHRINK_ROUNDS: usize = 2;

/// A case, under some freedoms.
pub(super) struct Trial<'a> {
    pub case: &'a Case<'a>,
    pub needs: Freedoms,
    wishes: Vec<Wish>,
}

/// How the sides disagreed, and the lanes of the left and of the right.
pub(super) struct Failure(Fault, Values, Values);

/// The answer that helps a guard to hold, when it asks whether a variable is a constant or uniform.
struct Wish {
    asked: Sort,
    variable: VarId,
    answer: bool,
}

impl<'a> Trial<'a> {
    pub fn new(case: &'a Case<'a>, needs: Freedoms) -> Self {
        let wish = |(leaf, wanted): (&Guard, bool)| match leaf {
            Guard::Is(sort @ (Sort::Const | Sort::Uniform), id) => {
                Some(Wish { asked: *sort, variable: *id, answer: wanted })
            }
            _ => None,
        };
        Self { case, needs, wishes: case.rule.guard.leaves().into_iter().filter_map(wish).collect() }
    }

    /// Whether the rule fires and is right. `met` counts the inputs for which that was so before.
    pub fn run(&self, sample: &[Scalar], met: usize) -> Result<bool, Failure> {
        if !self.admits(sample) {
            return Ok(false);
        }
        let outcome =
            if self.needs.contains(Freedoms::REASSOC) { self.over_reals(sample) } else { self.exactly(sample) };
        if matches!(outcome, Ok(false)) || (outcome.is_ok() && met >= BUILT_SAMPLES) {
            return outcome;
        }
        let Some(built) = self.build_right(sample) else { return Ok(false) };
        outcome?;
        let (left, right) = self.sides(&self.case.evaluate(sample));
        let same = |(a, b): (&Option<Scalar>, &Option<Scalar>)| a.zip(*b).map_or(a == b, |(a, b)| a.same(b));
        if built.iter().zip(&right).all(same) { Ok(true) } else { Err(Failure(Fault::Differs, left, built)) }
    }

    /// The verdict for the simplest input, near this one, on which the rule fails; `None` if it does not.
    pub fn refute(&self, mut sample: Vec<Scalar>) -> Option<Verdict> {
        let mut failure = self.run(&sample, 0).err()?;
        let mut tries = 0..SHRINK_TRIES;
        for index in (0..sample.len()).cycle().take(SHRINK_ROUNDS * sample.len()) {
            loop {
                let candidates = simpler(sample[index]).into_iter().flat_map(|new| replacing(&sample, index, new));
                let fails = |(candidate, _): (Vec<Scalar>, _)| Some((self.run(&candidate, 0).err()?, candidate));
                let Some(smaller) = candidates.zip(&mut tries).find_map(fails) else { break };
                (failure, sample) = smaller;
            }
        }
        let Case { rule, types, .. } = self.case;
        let inputs =
            rule.variables.iter().zip(types).zip(by_variable(types, &sample)).map(|((variable, ty), lanes)| {
                (variable.name.clone(), spell(lanes.iter().copied().map(Some)), ty.to_string())
            });
        let Failure(fault, left, right) = failure;
        let example = Counterexample { inputs: inputs.collect(), left: spell(left), right: spell(right), fault };
        Some(Verdict::Refuted(Box::new(example)))
    }

    /// Whether the guard holds, for an analysis that knows all there is to know.
    fn admits(&self, sample: &[Scalar]) -> bool {
        let Case { rule, types, .. } = self.case;
        if rule.guard == Guard::ALWAYS {
            return true;
        }
        let known = by_variable(types, sample).map(|lanes| {
            lanes[1..].iter().fold(Facts::exactly(lanes[0]), |facts, &lane| facts.join(&Facts::exactly(lane)))
        });
        let known: SmallVec<[Facts; 4]> = known.collect();
        // A guard may wish for both answers, in different branches: the first wish is granted, then the last.
        [false, true][..self.wishes.len().clamp(1, 2)].iter().any(|&last| {
            let facts = known.iter().enumerate().map(|(id, facts)| {
                let denied = |asked: Sort| {
                    let mut wishes = self.wishes.iter().filter(|wish| (wish.asked, wish.variable) == (asked, id));
                    if last { wishes.next_back() } else { wishes.next() }.is_some_and(|wish| !wish.answer)
                };
                if denied(Sort::Const) { facts.hiding_constant() } else { *facts }.with_uniform(!denied(Sort::Uniform))
            });
            let facts: SmallVec<[Facts; 4]> = facts.collect();
            rule.admits(&types.iter().copied().zip(&facts).collect::<SmallVec<[_; 4]>>())
        })
    }

    fn exactly(&self, sample: &[Scalar]) -> Result<bool, Failure> {
        let values = self.case.evaluate(sample);
        self.compare(sample, &values, &|lane| {
            let agree = |(left, right): (Value, Value)| {
                let pair = values[usize::from(left)].zip(values[usize::from(right)]);
                pair.is_some_and(|(left, right)| left.same(right) || self.are_free_zeros(left, right))
            };
            agree(self.case.results[lane])
                || (self.needs.contains(Freedoms::CONTRACT) && agree(self.case.unfused[lane]))
        })
    }

    fn over_reals(&self, sample: &[Scalar]) -> Result<bool, Failure> {
        let at = |precision: usize| {
            let Some(precise) = Precise::evaluate(self.case, sample, precision) else { return Ok(false) };
            let values = precise.nearest();
            self.compare(sample, &values, &|lane| {
                let (left, right) = self.case.results[lane];
                let pair = values[usize::from(left)].zip(values[usize::from(right)]);
                precise.agree(left, right) || pair.is_some_and(|(left, right)| self.are_free_zeros(left, right))
            })
        };
        at(PRECISIONS[0]).or_else(|_| at(PRECISIONS[1]))
    }

    fn are_free_zeros(&self, left: Scalar, right: Scalar) -> bool {
        self.needs.contains(Freedoms::NSZ) && left.ty.is_float() && left.float() == 0.0 && right.float() == 0.0
    }

    fn compare(&self, sample: &[Scalar], values: &Values, agree: &dyn Fn(usize) -> bool) -> Result<bool, Failure> {
        let excused = self.case.promised.iter().filter_map(|&value| values[usize::from(value)]).any(|value| {
            (self.needs.contains(Freedoms::NNAN) && value.is_nan())
                || (self.needs.contains(Freedoms::NINF) && value.float().is_infinite())
        });
        let is_ordinary = |value: &Scalar| !value.ty.is_float() || value.float().is_finite();
        let mut counted = false;
        for (lane, &(left, right)) in self.case.results.iter().enumerate() {
            let Some(left) = values[usize::from(left)] else { continue };
            counted |= !excused;
            let fault = match values[usize::from(right)] {
                None if !excused => Fault::Undefined,
                Some(_) if !excused && !agree(lane) => Fault::Differs,
                Some(right) if excused && right.is_nan() && sample.iter().chain([&left]).all(is_ordinary) => {
                    Fault::NewNan
                }
                _ => continue,
            };
            let (left, right) = self.sides(values);
            return Err(Failure(fault, left, right));
        }
        Ok(counted)
    }

    fn sides(&self, values: &Values) -> (Values, Values) {
        self.case.results.iter().map(|&(left, right)| (values[usize::from(left)], values[usize::from(right)])).unzip()
    }

    /// The value of the right side as [`Rule::instantiate`](crate::rules::Rule::instantiate) builds it.
    fn build_right(&self, sample: &[Scalar]) -> Option<Values> {
        let Case { rule, types, root, .. } = self.case;
        let mut graph = Graph::default();
        let mut values: Vec<Lanes> =
            by_variable(types, sample).map(|lanes| lanes.iter().copied().map(Some).collect()).collect();
        let mut bindings: Vec<Value> = types.iter().enumerate().map(|(index, &ty)| graph.input(ty, index)).collect();
        for (id, lanes) in by_variable(types, sample).enumerate().filter(|(id, _)| rule.variables[*id].constant) {
            let lanes: Vec<Value> = lanes.iter().map(|&lane| graph.constant(lane)).collect();
            bindings[id] = graph.gather(types[id], &lanes);
        }
        let right = rule.instantiate(&mut graph, &bindings, *root, Mode::FREE)?;
        evaluate_rest(&graph, &mut values);
        Some(values[usize::from(right)].to_vec())
    }
}

fn spell(lanes: impl IntoIterator<Item = Option<Scalar>>) -> String {
    let lane = |lane: Option<Scalar>| match lane {
        None => "undefined".to_owned(),
        Some(value) if value.ty.is_float() || value.ty.is_bool() || value.bits < 256 => value.to_string(),
        Some(value) => format!("{value} = {:#x}", value.bits),
    };
    let lanes: Vec<String> = lanes.into_iter().map(lane).collect();
    if let [only] = &lanes[..] { only.clone() } else { format!("({})", lanes.join(", ")) }
}
