//! Prices for operations that a model does not list, and that few GPUs have one instruction for.
//!
//! Such an operation costs about what a driver expands it to. So a model that was written before an operation was
//! added to the table still prices it sensibly.

use super::{CostKey, Model, Objective, Price};
use crate::ir::Op;

/// How many of which keys an operation costs, unless a model lists it. None of those has a stand-in itself.
pub(super) fn stand_in(op: Op) -> &'static [(CostKey, f64)] {
    use CostKey::{InverseTrigonometry, Op as Of};
    use Op::*;
    match op {
        Fasin | Facos | Fatan | Fatan2 => &[(InverseTrigonometry, 1.0)],
        Ftan => &[(Of(Fsin), 1.0), (Of(Fcos), 1.0), (Of(Fdiv), 1.0)],
        Fsinh | Fcosh => &[(Of(Fexp2), 2.0), (Of(Fmul), 3.0)],
        Ftanh => &[(Of(Fexp2), 2.0), (Of(Fdiv), 1.0), (Of(Fmul), 5.0)],
        Fasinh | Facosh => &[(Of(Flog2), 1.0), (Of(Fsqrt), 1.0), (Of(Fmul), 4.0)],
        Fatanh => &[(Of(Flog2), 1.0), (Of(Fdiv), 1.0), (Of(Fmul), 3.0)],
        Ldexp => &[(Of(Ishl), 2.0), (Of(Fmul), 2.0)],
        // It keeps the sign of a zero, and tests for infinity.
        Fmodf => &[(Of(Op::Ffract), 1.0), (Of(Op::Iand), 3.0), (Of(Op::Bcsel), 1.0)],
        Fltu | Fgeu | Fequ | Fneo => &[(Of(Flt), 1.0)],
        UmulHigh | ImulHigh => &[(Of(Imul), 1.0)],
        UfindMsb | IfindMsb => &[(Of(Iadd), 3.0)],
        Bfi | Urol | Uror => &[(Of(Ishl), 1.0), (Of(Ior), 1.0)],
        UaddCarry | UsubBorrow | PackHalf2x16Split => &[(Of(Iadd), 2.0)],
        _ => &[],
    }
}

impl Model {
    /// What a key costs if no file lists it, where that follows from other prices.
    pub(crate) fn derived_price(&self, key: CostKey) -> Option<Price> {
        let CostKey::Op(op) = key else { return None };
        let (parts, mut price) = (stand_in(op), Price::default());
        for objective in Objective::ALL {
            *price.under_mut(objective) =
                parts.iter().map(|&(part, count)| count * self.price(part).under(objective)).sum();
        }
        (!parts.is_empty()).then_some(price)
    }

    /// Whether a key costs just that.
    pub(crate) fn has_derived_price(&self, key: CostKey) -> bool {
        self.derived_price(key) == Some(self.price(key))
    }
}
