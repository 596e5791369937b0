//! The seeded numbers that shaders are run on.

use super::layout::Layout;
use crate::ir::Scalar;
use crate::ir::interpret::Random;
use crate::tools::measure::Workload;
use crate::tools::measure::types::Number;

/// How many last places a nudge can move a float. A few, as a regrouped computation errs.
const NUDGE_ULPS: usize = 4;

/// The range that numbers are drawn from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    /// Floats up to 1 and integers from 1, so that roots and quotients exist. Shaders are timed on these.
    Positive,
    /// Floats of either sign, and integers from 0.
    Mixed,
}

/// One filling of all that a shader reads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Data {
    pub workload: Workload,
    pub family: Family,
    /// Any value but 0 moves each float by a few last places, in a way of its own.
    pub nudge: u64,
}

impl Data {
    /// Fills the memory of the resource with this number.
    pub fn fill(self, resource: usize, layout: &Layout, memory: &mut [u8]) {
        let key = [self.workload.seed, self.family as u64, resource as u64];
        let (mut random, mut jitter) = (Random::keyed(&key), Random::keyed(&[self.nudge, resource as u64]));
        let (low, high, least) = match self.family {
            Family::Positive => (0.05, 1.0, 1),
            Family::Mixed => (-1.5, 1.5, 0),
        };
        memory.fill(0);
        for (cell, offset) in layout.cells() {
            let bits = if cell.kind == Number::Float {
                let fraction = f64::from(random.bits() as u32) / f64::from(u32::MAX);
                let bits = Scalar::from_float(cell.ty(), low + (high - low) * fraction).bits;
                // Only a float next to zero would wrap around, and it stays as it is.
                let can_move = self.nudge != 0 && Scalar::new(cell.ty(), bits).float().abs() > 1e-3;
                if can_move { bits + jitter.below(2 * NUDGE_ULPS + 1) as u64 - NUDGE_ULPS as u64 } else { bits }
            } else if cell.is_normalized {
                random.bits()
            } else {
                least + random.bits() % (u64::from(self.workload.integers) + 1 - least)
            };
            cell.write(memory, offset, bits);
        }
    }
}
