//! Which probes there are, and what their costs say about the hardware.

use indexmap::{IndexMap, IndexSet};

use super::fit::rounded;
use super::probe::Probe;
use super::{Form, Measured, Sample};
use crate::ir::{Op, Operand, Stage, Type};
use crate::target::{Model, Target};

/// Two instructions on every GPU, which no driver can shorten however often they are repeated.
const PLAIN: &str = "(fmin (fmul x y) z)";

/// The same on four lanes.
const VECTORS: &str = "(fmin (fmul x:4 y:4) z:4)";

/// The share of an instruction below which something counts as free.
const FREE: f64 = 0.4;

/// What a test is about.
#[derive(Clone, Copy)]
enum Subject {
    /// A field of [`Features`](crate::target::Features).
    Feature(&'static str),
    /// An operation that the hardware has or lacks.
    Has(Op),
}

/// Each subject holds if its second step costs no more than its first.
const TESTS: &[(Subject, &str, &str)] = {
    use Subject::{Feature, Has};
    const PLAIN_INTEGERS: &str = "(imax (iadd x n) z)";
    &[
        (Feature("vec4"), PLAIN, VECTORS),
        (Has(Op::Fdot), PLAIN, VECTORS),
        (Feature("packed_16"), "(fmin (fmul x@16 y) z)", "(fmin (fmul x@16:2 y:2) z:2)"),
        (Feature("source_modifiers"), PLAIN, "(fmin (fmul (fabs x) y) z)"),
        (Feature("integer_modifiers"), PLAIN_INTEGERS, "(imax (iadd x n) (ineg x))"),
        (Feature("saturate"), PLAIN, "(fmin (fsat (fmul x y)) z)"),
        (Feature("output_scale"), "(fmin (fadd x n) z)", "(fmin (fmul (fadd x n) 4.0) z)"),
        (Feature("three_source_immediates"), "(fmin (fadd (fmul x y) w) z)", "(fmin (fadd (fmul x c) w) z)"),
        (
            Feature("three_source_uniforms"),
            "(fmin (fadd (fmul x:4 y:4) w:4) u:4)",
            "(fmin (fadd (fmul x:4 u:4) w:4) z:4)",
        ),
        (Feature("inline_constants"), "(ixor (bcsel (ilt x n) y z) x)", "(ixor (bcsel (ilt x n) j k) x)"),
        (Feature("extract_sources"), "(fmin (fmul (u2f32 x) y) z)", "(fmin (fmul (u2f32 (extract_u16 x 1)) y) z)"),
        (Feature("three_source_integers"), PLAIN_INTEGERS, "(imax (iadd (ishl x 3) n) z)"),
        (Feature("three_source_min_max"), PLAIN, "(fmul (fmin (fmin x n) z) y)"),
        (Feature("preamble"), "(fmin (fmul x u) z)", "(fmin (fmul x (fexp2 (fsqrt u))) z)"),
        (Has(Op::Ffma), PLAIN, "(fmin (fadd (fmul x y) w) z)"),
        (Has(Op::Flrp), PLAIN, "(fmin (flrp x y n) z)"),
        (Has(Op::Fpow), "(fmin (fmul (fexp2 x) y) z)", "(fmin (fmul (fpow x n) y) z)"),
    ]
};

/// Operations that a probe applies to `x`, or to `x` and `m`, to find their price.
const PRICED: &[Op] = {
    use Op::*;
    &[
        Fadd, Fmul, Fdiv, Fmin, Fmax, Fpow, Fsign, Frcp, Fsqrt, Frsq, Fexp2, Flog2, Fsin, Fcos, Ffloor, Fceil, Ftrunc,
        FroundEven, Ffract, Flt, Fge, Feq, Fneu, Iabs, Isign, Iadd, Imul, Udiv, Umod, Idiv, Irem, Imod, Imin, Imax,
        Umin, Umax, Iand, Ior, Ixor, Ishl, Ishr, Ushr, Ieq, Ine, Ilt, Ige, Ult, Uge, F2i32, F2u32, I2f32, U2f32, Ffma,
        Ftan, Fasin, Facos, Fatan, Fatan2, Ftanh, Ldexp, BitCount, FindLsb, UfindMsb,
    ]
};

/// More to find the price of, each a float.
const PRICED_EXPRESSIONS: &[&str] = &[
    "(b2f32 (flt x z))",
    "(bitcast (imul x 1000))",
    "(bitcast (udiv x 7))",
    "(bitcast (ubitfield_extract x 5 7))",
    "(bitcast (ibitfield_extract x 5 7))",
];

/// The stages that have probes. Compute shaders are taken to run as fragment shaders do.
const PROBED_STAGES: [Stage; 2] = [Stage::Vertex, Stage::Fragment];

/// Operations whose price is also probed on floats of 16 and 64 bits.
const PRICED_BY_SIZE: [Op; 6] = [Op::Ffma, Op::Fadd, Op::Fmul, Op::Fdiv, Op::Fsqrt, Op::Frsq];

/// Operations that some vec4 hardware does one lane at a time.
const MAYBE_ONE_LANE: [Op; 7] = [Op::Frcp, Op::Frsq, Op::Fsqrt, Op::Fexp2, Op::Flog2, Op::Fsin, Op::Fcos];

/// A step whose cost goes into the fit. The multiply-add keeps one round from merging with the next.
fn priced_step(expression: &str) -> String {
    format!("(fadd (fmul n y) {expression})")
}

/// The step that prices an operation on floats of one size.
fn applied(op: Op, bits: u8) -> String {
    let signature = op.signature();
    let operands = [format!("x@{bits}"), format!("m@{bits}")];
    let call = || format!("({op} {})", operands[..signature.operands.len()].join(" "));
    priced_step(&match signature.result {
        _ if op == Op::Ffma => format!("(fadd (fmul {}) w)", operands.join(" ")),
        Operand::Sized(ty) if ty.is_bool() => format!("(bcsel {} w y)", call()),
        result if result.admits(Type::float(bits)) => call(),
        _ => format!("(bitcast {})", call()),
    })
}

fn sized_operations() -> impl Iterator<Item = (Op, u8)> {
    [16, 64].into_iter().flat_map(|bits| PRICED_BY_SIZE.map(|op| (op, bits)))
}

fn priced_steps() -> impl Iterator<Item = String> {
    let operations = PRICED.iter().map(|&op| (op, 32)).chain(sized_operations());
    operations.map(|(op, bits)| applied(op, bits)).chain(PRICED_EXPRESSIONS.iter().copied().map(priced_step))
}

/// An operation on one lane and on four.
fn lane_steps(op: Op) -> [String; 2] {
    [format!("(fmin (fmul ({op} x) y) z)"), format!("(fmin (fmul ({op} x:4) y:4) z:4)")]
}

/// Every probe.
pub fn all_probes() -> Vec<Probe> {
    let tested = TESTS.iter().flat_map(|test| [test.1, test.2]).map(String::from);
    let steps: IndexSet<String> =
        tested.chain(MAYBE_ONE_LANE.into_iter().flat_map(lane_steps)).chain(priced_steps()).collect();
    let of_stage =
        |stage| steps.iter().map(move |step| Probe::new(stage, step)).chain([Probe::new(stage, VECTORS).relaxed()]);
    PROBED_STAGES.into_iter().flat_map(of_stage).collect()
}

/// The driver's figures for the shorter and the longer module of each probe that it could compile.
#[derive(Clone, Debug, Default)]
pub struct Readings(pub IndexMap<Probe, [Measured; 2]>);

impl Readings {
    fn cost(&self, probe: Probe) -> Option<f64> {
        self.0.get(&probe).map(|[short, long]| long.cost - short.cost)
    }

    /// Sets all but the prices that the probes could tell. The rest stays as it is.
    pub fn apply(&self, target: &mut Target) {
        self.apply_stage(&mut target.vertex, Stage::Vertex);
        self.apply_stage(&mut target.fragment, Stage::Fragment);
        self.apply_stage(&mut target.compute, Stage::Fragment);
    }

    fn apply_stage(&self, model: &mut Model, probed: Stage) {
        let cost = |step: &str| self.cost(Probe::new(probed, step));
        let Some(instruction) = cost(PLAIN).map(|two| two / 2.0).filter(|&one| one > 0.0) else { return };
        let is_free = |first: &str, second: &str| Some(cost(second)? - cost(first)? < FREE * instruction);
        for &(subject, first, second) in TESTS {
            is_free(first, second).into_iter().for_each(|holds| subject.set(model, holds));
        }
        // On vec4 any two lanes cost what one does, with no packing.
        model.features.packed_16 &= !model.features.vec4;
        for op in MAYBE_ONE_LANE {
            let [one, four] = lane_steps(op);
            if let Some(is_wide) = is_free(&one, &four) {
                set_member(&mut model.one_lane, op, model.features.vec4 && !is_wide);
            }
        }
        let relaxed = self.cost(Probe::new(probed, VECTORS).relaxed());
        if let Some((relaxed, full)) = relaxed.zip(cost(VECTORS).filter(|&full| full > 0.0)) {
            model.relaxed_share = if full - relaxed < FREE * instruction { 1.0 } else { rounded(relaxed / full) };
        }
        let sized = sized_operations().filter(|&(op, bits)| cost(&applied(op, bits)).is_some());
        sized.for_each(|(op, bits)| model.price_size(op, bits));
    }

    /// The probes that price operations, counted for `target`.
    pub fn samples(&self, target: &Target) -> Vec<Sample> {
        let priced: IndexSet<String> = priced_steps().collect();
        let sample = |(probe, figures): (&Probe, &[Measured; 2])| {
            let form =
                |(words, &measured): (&Vec<u32>, _)| Form::count(words, target, measured).expect("a probe is valid");
            Sample { name: probe.name(), forms: probe.modules().iter().zip(figures).map(form).collect() }
        };
        self.0.iter().filter(|(probe, _)| priced.contains(&probe.step)).map(sample).collect()
    }
}

fn set_member(operations: &mut Vec<Op>, op: Op, is_member: bool) {
    operations.retain(|&other| other != op);
    operations.extend(is_member.then_some(op));
    operations.sort_unstable();
}

impl Subject {
    fn set(self, model: &mut Model, holds: bool) {
        match self {
            Self::Feature(name) => {
                model.features = model.features.with([(name.into(), holds.into())]).expect("it is a feature")
            }
            Self::Has(op) => set_member(&mut model.lacks, op, !holds),
        }
    }
}
