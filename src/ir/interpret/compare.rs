//! Whether two programs do the same.
//!
//! Each goes its own way. Where their traces differ, the first runs again with its floats nudged: a value that this
//! moves as far, or a branch that it sends the other way, is one that rounding can change, and is no difference.

use super::memory::World;
use super::samples::{FAMILIES, Inputs};
use super::session::{STEP_BUDGET, Setup, entries, world};
use super::trace::{Ending, Spot};
use super::{Executable, Session, Trace, Uniforms};
use crate::ir::{Linkage, Op, Scalar, Space};

/// How many seeds [`compare`] tries: each family of inputs twice.
pub const SEEDS: u64 = 2 * FAMILIES;
/// A shader that returns early or reads out of bounds on most inputs shows little. It gets up to this many rounds of
/// seeds, until this many lanes have agreed.
const MAX_ROUNDS: u64 = 6;
const ENOUGH_LANES: usize = 10;
/// The most nudged runs that may explain a mismatch. Each flips a borderline test about every other time, so
/// this many also find a few that must flip together. None runs while the traces agree.
const NUDGED_RUNS: u64 = 48;
/// A result may be off by this many times what nudges move it: a regrouped chain rounds at many places.
const SPREAD_FACTOR: f64 = 32.0;
/// The second program may take this many times the first one's steps, as it can spell out what was one operation.
const SLOWDOWN: usize = 16;
/// The relative and the absolute error that a 32- or 64-bit float may always have.
const FULL_SLACK: (f64, f64) = (2e-4, 1e-6);
/// The same for a 16-bit float, which has three digits and underflows early.
const HALF_SLACK: (f64, f64) = (2e-2, 1e-3);

/// How alike two results must be. A lane that the first program leaves undefined matches anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tolerance {
    /// The same bits, or any NaN for a NaN, also on infinite, NaN and denormal inputs.
    Exact,
    /// As near as rounding explains, judged by how far the first program's result moves when its inputs and
    /// its loosely rounded steps are nudged. Results that it makes NaN or infinite are skipped.
    Close,
}

/// Where two programs part.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("on the inputs of seed {seed}, {fault}")]
pub struct Difference {
    /// The name of the entry point.
    pub function: String,
    /// The inputs that show it.
    pub seed: u64,
    /// What the second program did.
    pub fault: Fault,
}

/// What the second program did wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Memory, or an operand of an effect, has another value.
    #[error("{place} gets {} instead of {before}", shown(*after))]
    Value {
        /// Which, in words.
        place: String,
        /// The first program's value.
        before: Scalar,
        /// The second one's; `None` if it is undefined or not written.
        after: Option<Scalar>,
    },
    /// An effect is missing or new, has operands of another size, or writes more lanes.
    #[error("{found} stands in place of {expected}")]
    Effect {
        /// What the first program did, in words.
        expected: String,
        /// What the second did.
        found: String,
    },
    /// A guarded operation ran on operands that the first program kept from it.
    #[error("{0} runs on operands for which it is undefined")]
    Trap(Op),
    /// It cannot be run, for this reason.
    #[error("{0}")]
    Broken(String),
}

impl Difference {
    /// That of a result which the reader refuses.
    pub(crate) fn unreadable(error: &dyn std::error::Error) -> Self {
        Self { function: String::new(), seed: 0, fault: Fault::Broken(format!("the result cannot be read: {error}")) }
    }
}

fn shown(lane: Option<Scalar>) -> String {
    lane.map_or_else(|| "no defined value".into(), |scalar| scalar.to_string())
}

/// Runs each entry point of two shaders on at least [`SEEDS`] sets of inputs. Returns how many defined lanes agreed: with
/// none, nothing was shown.
pub fn compare<'a>(
    before: impl Into<Executable<'a>>,
    after: impl Into<Executable<'a>>,
    tolerance: Tolerance,
) -> Result<usize, Difference> {
    let (before, after, mut agreed) = (before.into(), after.into(), 0);
    for round in 0..MAX_ROUNDS {
        agreed += compare_entries(&before, &after, tolerance, round * SEEDS..(round + 1) * SEEDS)?;
        if agreed >= ENOUGH_LANES {
            break;
        }
    }
    Ok(agreed)
}

/// [`compare`] on chosen seeds. Seed 0 gives tame inputs; 1 adds signs and big integers.
#[cfg(feature = "internals")]
pub fn compare_runs<'a>(
    before: impl Into<Executable<'a>>,
    after: impl Into<Executable<'a>>,
    tolerance: Tolerance,
    seeds: std::ops::Range<u64>,
) -> Result<usize, Difference> {
    compare_entries(&before.into(), &after.into(), tolerance, seeds)
}

fn compare_entries(
    before: &Executable<'_>,
    after: &Executable<'_>,
    tolerance: Tolerance,
    seeds: std::ops::Range<u64>,
) -> Result<usize, Difference> {
    let shares_memory = before.shader.globals.variables.iter().any(|variable| variable.space == Space::Workgroup);
    let (mut agreed, mut counterparts) = (0, entries(after).collect::<Vec<_>>());
    for entry in entries(before) {
        let function = &before.shader.functions[entry];
        let failure = |seed, fault| Difference { function: function.name.clone(), seed, fault };
        let position = counterparts.iter().position(|&other| after.shader.functions[other].tag == function.tag);
        let other = match position {
            Some(position) => counterparts.remove(position),
            // A callback goes with the dead code that names it.
            None if function.linkage == Linkage::External => continue,
            None => return Err(failure(seeds.start, Fault::Broken("the result lacks it".into()))),
        };
        let mut pair = Pair { before, after, entries: [entry, other], tolerance, with_workgroup: false };
        for seed in seeds.clone() {
            let mut verdict = pair.compare(seed);
            // One invocation's work may have been spread over all. Running those takes long, so it is the last resort.
            if verdict.is_err() && shares_memory && !std::mem::replace(&mut pair.with_workgroup, true) {
                verdict = pair.compare(seed);
            }
            agreed += verdict.map_err(|fault| failure(seed, fault))?;
        }
    }
    Ok(agreed)
}

/// One entry point, before and after.
struct Pair<'a> {
    before: &'a Executable<'a>,
    after: &'a Executable<'a>,
    entries: [usize; 2],
    tolerance: Tolerance,
    with_workgroup: bool,
}

/// One way in which the second trace differs from the first.
#[derive(Clone, Copy)]
enum Mismatch {
    Value { event: usize, spot: Spot, before: Scalar, after: Option<Scalar> },
    Effect { event: usize },
    Trap(Op),
}

impl Pair<'_> {
    fn compare(&self, seed: u64) -> Result<usize, Fault> {
        let is_exact = self.tolerance == Tolerance::Exact;
        let (entry, with_workgroup) = (self.entries[0], self.with_workgroup);
        let world = &mut world(self.before, entry, Inputs { seed, is_exact });
        let setup = Setup { entry, budget: STEP_BUDGET, trusts_modes: !is_exact, nudge: 0, with_workgroup };
        let old = Session::record(self.before, setup, world);
        if old.events.is_empty() {
            return Ok(0);
        }
        (self.after.setup)(&mut Uniforms(world));
        let budget = if old.ending == Some(Ending::Finished) {
            STEP_BUDGET + SLOWDOWN * old.steps
        } else {
            2 * old.steps + STEP_BUDGET / 10
        };
        let new =
            Session::record(self.after, Setup { entry: self.entries[1], budget, trusts_modes: false, ..setup }, world);

        let (compared, mut mismatches) = mismatches(&old, &new, world);
        for nudge in 1..=if is_exact { 0 } else { NUDGED_RUNS } {
            if mismatches.is_empty() {
                break;
            }
            let nudged = Session::record(self.before, Setup { nudge, ..setup }, world);
            let alike = matching_events(&old, &nudged);
            mismatches.retain(|&mismatch| !is_explained(mismatch, &nudged, alike, world));
        }
        mismatches.first().map_or(Ok(compared), |&mismatch| Err(describe(mismatch, &old, &new, world)))
    }
}

/// How many of the first events are the same effects in both traces.
fn matching_events(old: &Trace, new: &Trace) -> usize {
    old.events.iter().zip(&new.events).take_while(|(event, other)| event.is_matched_by(other)).count()
}

/// How many lanes were compared, and what differs.
fn mismatches(old: &Trace, new: &Trace, world: &mut World) -> (usize, Vec<Mismatch>) {
    let (is_exact, alike) = (world.inputs.is_exact, matching_events(old, new));
    let (mut compared, mut mismatches) = (0, Vec::new());
    for (event, (first, second)) in old.events.iter().zip(&new.events).take(alike).enumerate() {
        for spot in first.spots(second) {
            let Some(before) = first.value(spot, world).filter(|&lane| is_exact || is_finite(lane)) else { continue };
            let after = second.value(spot, world);
            compared += 1;
            if !after.is_some_and(|after| before.same(after) || (!is_exact && is_near(before, after, 0.0))) {
                mismatches.push(Mismatch::Value { event, spot, before, after });
            }
        }
    }
    let is_finished = old.ending == Some(Ending::Finished);
    let both_were_cut = !is_finished && alike == new.events.len() && new.ending == Some(Ending::Exhausted);
    if alike < old.events.len() && !both_were_cut {
        mismatches.push(Mismatch::Effect { event: alike });
    }
    // What the first program leaves undefined, the second may define as anything, a zero divisor too.
    let is_safe = is_finished && old.trapped.is_none() && !old.gambled;
    mismatches.extend(new.trapped.filter(|_| is_safe).map(Mismatch::Trap));
    (compared, mismatches)
}

/// Whether the first program's own trace, nudged, moves enough to account for a mismatch. Its first `alike` events
/// are the effects that it had before.
fn is_explained(mismatch: Mismatch, nudged: &Trace, alike: usize, world: &mut World) -> bool {
    match mismatch {
        Mismatch::Trap(_) => nudged.trapped.is_some() || nudged.gambled || alike != nudged.events.len(),
        Mismatch::Effect { event } => alike <= event,
        Mismatch::Value { event, .. } if alike <= event => true,
        Mismatch::Value { event, spot, before, after } => {
            match nudged.events[event].value(spot, world).filter(|&moved| is_finite(moved)) {
                None => true,
                Some(moved) if !before.ty.is_float() => moved != before,
                Some(moved) => {
                    after.is_some_and(|after| is_near(before, after, (moved.float() - before.float()).abs()))
                }
            }
        }
    }
}

fn describe(mismatch: Mismatch, old: &Trace, new: &Trace, world: &World) -> Fault {
    let effect = |trace: &Trace, index: usize| match trace.events.get(index) {
        Some(event) => format!("`{}` (effect {})", event.name, index + 1),
        None if trace.ending == Some(Ending::Exhausted) => "a loop that does not end".into(),
        None => "undefined behaviour".into(),
    };
    match mismatch {
        Mismatch::Trap(op) => Fault::Trap(op),
        Mismatch::Effect { event } => Fault::Effect { expected: effect(old, event), found: effect(new, event) },
        Mismatch::Value { event, spot, before, after } => {
            let place = match spot {
                Spot::Lane(lane) => format!("lane {lane} of the operands of {}", effect(old, event)),
                Spot::Memory(place) => {
                    let name = world.names.get(&place.root).map_or("memory", String::as_str);
                    format!("at {}, {} of {name}", effect(old, event), place.position())
                }
            };
            Fault::Value { place, before, after }
        }
    }
}

fn is_finite(lane: Scalar) -> bool {
    !lane.ty.is_float() || lane.float().is_finite()
}

fn is_near(before: Scalar, after: Scalar, spread: f64) -> bool {
    let (relative, absolute) = if before.ty.bits == 16 { HALF_SLACK } else { FULL_SLACK };
    before.ty.is_float()
        && before.ty == after.ty
        && (after.float() - before.float()).abs() <= relative * before.float().abs() + absolute + SPREAD_FACTOR * spread
}
