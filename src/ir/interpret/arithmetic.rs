//! Computing the graph's operations, with what their modes leave open.

use super::Session;
use super::samples::nudged;
use crate::ir::{Freedoms, Lanes, Node, Op, Properties, Scalar, Type, evaluate};

impl Session<'_> {
    /// Computes a node, given each operand's type and value.
    pub fn compute(&mut self, node: &Node, args: &[(Type, &[Option<Scalar>])]) -> Lanes {
        self.trace.steps += 1;
        let mut result = evaluate(node, args);
        if node.op.has(Properties::STRUCTURE) {
            return result;
        }
        for (index, lane) in result.iter_mut().enumerate() {
            let mut operands = args.iter().map(|(_, lanes)| lanes[index % lanes.len()]);
            *lane = lane.or_else(|| operands.clone().flatten().find(|&operand| decides_alone(node.op, operand)));
            if lane.is_none() && node.op.has(Properties::GUARDED) && self.trace.ending.is_none() {
                if operands.clone().all(|operand| operand.is_some()) {
                    self.trace.trapped.get_or_insert(node.op);
                } else {
                    self.trace.gambled = true;
                }
            }
            // No rule keeps a NaN's payload.
            let shows_payload = node.op == Op::Bitcast && operands.clone().flatten().any(Scalar::is_nan);
            let promise_broken = self.setup.trusts_modes
                && node.op.has(Properties::MODE)
                && (breaks_promise(node, *lane) || operands.any(|operand| breaks_promise(node, operand)));
            let shifts_too_far = node.op.is_shift()
                && node.imm == Node::COUNT_IN_RANGE
                && args[1].1[index % args[1].1.len()].is_some_and(|count| count.bits >= node.ty.bits.into());
            if shows_payload || promise_broken || shifts_too_far {
                *lane = None;
            } else if self.setup.nudge != 0 {
                let operands = args.iter().map(|(_, lanes)| lanes[index % lanes.len()]);
                *lane = lane.map(|lane| self.rounded_otherwise(node, lane, operands.flatten()));
            }
        }
        result
    }

    /// Another result that the node's mode would allow.
    fn rounded_otherwise(&mut self, node: &Node, lane: Scalar, operands: impl Iterator<Item = Scalar>) -> Scalar {
        use Op::{Fadd, Fcos, Fdiv, Fexp2, Ffma, Ffmaz, Flog2, Fmul, Fmulz, Fpow, Frcp, Frsq, Fsin, Fsqrt};
        let rounds = [Fadd, Fcos, Fdiv, Fexp2, Ffma, Ffmaz, Flog2, Fmul, Fmulz, Fpow, Frcp, Frsq, Fsin, Fsqrt];
        let free = if node.op.has(Properties::MODE) { node.mode.usable } else { Freedoms::empty() };
        let loose = free.intersects(Freedoms::CONTRACT | Freedoms::REASSOC);
        if node.op == Op::Flrp
            && loose
            && let [a, b, t] = operands.map(|it| it.float().abs()).collect::<Vec<_>>()[..]
        {
            // As `a + t * (b - a)`, it errs by the last places of its largest term, even where `t` is 1.
            let term = Scalar::from_float(lane.ty, a.max(b) * t.max(1.0));
            Scalar::from_float(lane.ty, lane.float() + nudged(&mut self.jitter, term).float() - term.float())
        } else if lane.ty.is_float() && lane.float() == 0.0 && free.contains(Freedoms::NSZ) {
            Scalar::from_float(lane.ty, self.jitter.pick(&[0.0, -0.0]))
        } else if rounds.contains(&node.op) && loose {
            nudged(&mut self.jitter, lane)
        } else {
            lane
        }
    }
}

/// Whether one operand is the result whatever the other is, even if that is undefined.
fn decides_alone(op: Op, operand: Scalar) -> bool {
    match op {
        Op::Iand | Op::Imul => operand.bits == 0,
        Op::Ior => operand.bits == Scalar::mask(operand.ty.bits),
        _ => false,
    }
}

/// Whether a lane is a NaN or an infinity that the node's mode rules out.
fn breaks_promise(node: &Node, lane: Option<Scalar>) -> bool {
    lane.filter(|lane| lane.ty.is_float()).map(Scalar::float).is_some_and(|value| {
        !value.is_finite() && node.mode.usable.contains(if value.is_nan() { Freedoms::NNAN } else { Freedoms::NINF })
    })
}
