//! Whether two programs over one skeleton compute the same.
//!
//! The second program is led along the first one's path, and its conditions are compared like any other
//! operand. So traces always line up, and a borderline branch is only a value that rounding can change. What
//! follows such a branch is not compared, since a select made from it would take the other side.

use super::samples::FAMILIES;
use super::session::Setup;
use super::{Event, Interpreter, Runnable, Session, Trace};
use crate::ir::{BlockId, Function, Op, Scalar};

/// How many seeds [`compare`] tries: each family of inputs twice.
pub const SEEDS: u64 = 2 * FAMILIES;
/// The most nudged runs that may explain a mismatch. Each flips a borderline test about every other time, so
/// this many also find a few that must flip together. None runs while the traces agree.
const NUDGED_RUNS: u64 = 48;
/// A result may be off by this many times what nudges move it: a regrouped chain rounds at many places.
const SPREAD_FACTOR: f64 = 32.0;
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
    /// The inputs that show it.
    pub seed: u64,
    /// What the second program did.
    pub fault: Fault,
}

/// What the second program did wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An operand has another value.
    #[error("{} gets {} instead of {before} in lane {lane} of its operands", place(*block, *index), shown(*after))]
    Value {
        /// The block.
        block: BlockId,
        /// The instruction's index, or [`Event::TERMINATOR`].
        index: u32,
        /// The lane, counted through all operands.
        lane: usize,
        /// The first program's value.
        before: Scalar,
        /// The second one's; `None` if it is undefined or not written.
        after: Option<Scalar>,
    },
    /// An effect is missing or new, has operands of another size, or writes more lanes.
    #[error("{} has another shape", place(*.0, *.1))]
    Shape(BlockId, u32),
    /// A guarded operation ran on operands that the first program kept from it.
    #[error("{0} runs on operands for which it is undefined")]
    Trap(Op),
}

fn place(block: BlockId, index: u32) -> String {
    match index {
        Event::TERMINATOR => format!("the end of block {}", block.0),
        _ => format!("instruction {index} of block {}", block.0),
    }
}

fn shown(lane: Option<Scalar>) -> String {
    lane.map_or_else(|| "no defined value".into(), |scalar| scalar.to_string())
}

/// Runs two functions that have one skeleton on [`SEEDS`] sets of inputs. Returns how many defined lanes
/// agreed: with none, nothing was shown.
pub fn compare(before: &Function, after: &Function, tolerance: Tolerance) -> Result<usize, Difference> {
    compare_runs(&Interpreter::new(before), &Interpreter::new(after), tolerance, 0..SEEDS)
}

/// [`compare`] for any two programs, on chosen seeds. Seed 0 gives tame inputs; 1 adds signs and big integers.
pub fn compare_runs(
    before: &dyn Runnable,
    after: &dyn Runnable,
    tolerance: Tolerance,
    seeds: impl IntoIterator<Item = u64>,
) -> Result<usize, Difference> {
    let agreed = |seed| compare_seed(before, after, tolerance, seed).map_err(|fault| Difference { seed, fault });
    seeds.into_iter().map(agreed).sum()
}

/// A lane on which the traces differ.
struct Mismatch<'a> {
    event: &'a Event,
    /// Its index in the first trace's lanes.
    at: usize,
    before: Scalar,
    after: Option<Scalar>,
}

fn compare_seed(before: &dyn Runnable, after: &dyn Runnable, tolerance: Tolerance, seed: u64) -> Result<usize, Fault> {
    let close = tolerance == Tolerance::Close;
    let setup = Setup { seed, extremes: !close, trusts_modes: close, nudge: 0, path: None };
    let old = Session::record(before, setup);
    let led = Setup { path: Some(&old.path), ..setup };
    let new = Session::record(after, Setup { trusts_modes: false, ..led });

    let (mut compared, mut mismatches, mut parted) = (0, Vec::new(), false);
    for (event, other) in paired_events(&old, &new)? {
        for (at, &after) in event.lanes.clone().zip(&new.lanes[other.lanes.clone()]) {
            let Some(before) = old.lanes[at].filter(|&lane| !close || is_finite(lane)) else { continue };
            compared += 1;
            if !after.is_some_and(|after| before.same(after) || (close && is_near(before, after, 0.0))) {
                mismatches.push(Mismatch { event, at, before, after });
                parted = event.index == Event::TERMINATOR;
            }
        }
        if parted {
            break;
        }
    }
    // What the first program leaves undefined, the second may define as anything, a zero divisor too.
    let mut trap = new.trapped.filter(|_| old.trapped.is_none() && !old.gambled && !parted);
    for nudge in 1..=if close { NUDGED_RUNS } else { 0 } {
        if mismatches.is_empty() && trap.is_none() {
            break;
        }
        let nudged = Session::record(before, Setup { nudge, ..led });
        mismatches.retain(|mismatch| !is_explained(mismatch, nudged.lanes[mismatch.at]));
        trap = trap.filter(|_| nudged.trapped.is_none() && !nudged.gambled);
    }
    if let Some(&Mismatch { event, at, before, after }) = mismatches.first() {
        let (block, lane) = (old.path[event.visit], at - event.lanes.start);
        return Err(Fault::Value { block, index: event.index, lane, before, after });
    }
    trap.map_or(Ok(compared), |op| Err(Fault::Trap(op)))
}

/// The events that both traces have. Only those without an effect may be in just one.
fn paired_events<'a>(old: &'a Trace, new: &'a Trace) -> Result<Vec<(&'a Event, &'a Event)>, Fault> {
    let time = |event: &Event| (event.visit, event.index);
    let find = |trace: &'a Trace, event: &Event| {
        trace.events.binary_search_by_key(&time(event), time).ok().map(|found| &trace.events[found])
    };
    let misshapen = |event: &Event| Fault::Shape(old.path[event.visit], event.index);
    if let Some(added) = new.events.iter().find(|event| !event.removable && find(old, event).is_none()) {
        return Err(misshapen(added));
    }
    let mut pairs = Vec::new();
    for event in &old.events {
        match find(new, event) {
            None if event.removable => {}
            Some(other) if other.lanes.len() == event.lanes.len() && other.write_mask & !event.write_mask == 0 => {
                pairs.push((event, other));
            }
            _ => return Err(misshapen(event)),
        }
    }
    Ok(pairs)
}

/// Whether the first program's own result, nudged, moves enough to account for the mismatch.
fn is_explained(mismatch: &Mismatch<'_>, nudged: Option<Scalar>) -> bool {
    let before = mismatch.before;
    match nudged.filter(|&nudged| is_finite(nudged)) {
        None => true,
        Some(nudged) if !before.ty.is_float() => nudged != before,
        Some(nudged) => {
            mismatch.after.is_some_and(|after| is_near(before, after, (nudged.float() - before.float()).abs()))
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
