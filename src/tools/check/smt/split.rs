//! Splitting a hard proof by the values of one input. Multiplying or dividing by an unknown power of two is hard, and
//! by each known one easy.

use crate::ir::{Node, Op, Scalar, Type};
use crate::tools::check::case::Case;
use crate::tools::check::domain;

/// An input splits a proof if it has at most this many values: the shift counts of 64 bits.
const MAX_PARTS: usize = 64;

/// The low bits of one input, perhaps all.
#[derive(Clone, Copy)]
pub(super) struct Fixed {
    pub input: usize,
    pub low_bits: Scalar,
}

/// Ways to fix one more input, which together cover all that the guard leaves of `part`.
pub(super) fn split(case: &Case<'_>, part: &[Fixed]) -> Option<Vec<Fixed>> {
    let whole = part.iter().filter(|fixed| fixed.low_bits.ty == case.inputs[fixed.input]);
    let whole: Vec<(usize, Scalar)> = whole.map(|fixed| (fixed.input, fixed.low_bits)).collect();
    let is_open = |&input: &usize| !case.inputs[input].is_float() && part.iter().all(|fixed| fixed.input != input);
    let choices = |input: usize| {
        let values = domain::values(case, input, &whole, MAX_PARTS).or_else(|| shift_counts(case, input))?;
        Some(values.into_iter().map(|low_bits| Fixed { input, low_bits }).collect::<Vec<_>>())
    };
    (0..case.inputs.len()).filter(is_open).filter_map(choices).min_by_key(Vec::len)
}

/// The values of the bits that a shift reads of an input, if it is a count.
fn shift_counts(case: &Case<'_>, input: usize) -> Option<Vec<Scalar>> {
    let counts =
        |node: &&Node| (node.op.is_shift() || matches!(node.op, Op::Urol | Op::Uror)) && node.args()[1] == input.into();
    let width = case.steps.iter().map(|&step| &case.graph[step]).filter(counts).map(|shift| shift.ty.bits).max()?;
    Some((0..width).map(|count| Scalar::new(Type::int(width.ilog2() as u8), count.into())).collect())
}
