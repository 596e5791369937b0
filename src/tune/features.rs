//! Which probes there are, and what their costs say about the hardware.

use indexmap::{IndexMap, IndexSet};

use super::probe::Probe;
use super::{Form, Sample};
use crate::ir::{Op, Stage};
use crate::target::{Model, Target};

/// Two instructions on every GPU, which no driver can shorten however often they are repeated.
const PLAIN: &str = "(fmin (fmul x y) z)";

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
    const VECTORS: &str = "(fmin (fmul x:4 y:4) z:4)";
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
        Umin, Umax, Iand, Ior, Ixor, Ishl, Ishr, Ushr, Ieq, Ine, Ilt, Ige, Ult, Uge, F2i32, F2u32, I2f32, U2f32,
    ]
};

/// More to find the price of, each a float.
const PRICED_EXPRESSIONS: &[&str] = &[
    "(fadd (fmul x m) w)",
    "(b2f32 (flt x z))",
    "(bitcast (imul x 1000))",
    "(bitcast (udiv x 7))",
    "(bitcast (ubitfield_extract x 5 7))",
    "(bitcast (ibitfield_extract x 5 7))",
];

/// The stages that have probes. Compute shaders are taken to run as fragment shaders do.
const PROBED_STAGES: [Stage; 2] = [Stage::Vertex, Stage::Fragment];

/// The steps whose costs go into the fit. The multiply-add keeps one round from merging with the next.
fn priced_steps() -> impl Iterator<Item = String> {
    let applied = |op: &Op| {
        let signature = op.signature();
        let call = format!("({op} {})", ["x@32", "m@32"][..signature.operands.len()].join(" "));
        match signature.result {
            crate::ir::Operand::Sized(ty) if ty.is_bool() => format!("(bcsel {call} w y)"),
            result if result.admits(crate::ir::Type::F32) => call,
            _ => format!("(bitcast {call})"),
        }
    };
    let expressions = PRICED.iter().map(applied).chain(PRICED_EXPRESSIONS.iter().map(|&text| text.into()));
    expressions.map(|expression| format!("(fadd (fmul n y) {expression})"))
}

/// Every probe.
pub fn all_probes() -> Vec<Probe> {
    let tested = TESTS.iter().flat_map(|test| [test.1, test.2]).map(String::from);
    let steps: IndexSet<String> = tested.chain(priced_steps()).collect();
    PROBED_STAGES.iter().flat_map(|&stage| steps.iter().map(move |step| Probe { stage, step: step.clone() })).collect()
}

/// The driver's figures for the shorter and the longer module of each probe that it could compile.
#[derive(Clone, Debug, Default)]
pub struct Readings(pub IndexMap<Probe, [f64; 2]>);

impl Readings {
    fn cost(&self, stage: Stage, step: &str) -> Option<f64> {
        self.0.get(&Probe { stage, step: step.into() }).map(|[short, long]| long - short)
    }

    /// Sets each feature that the probes could tell. The rest stay as they are.
    pub fn apply(&self, target: &mut Target) {
        for (stage, probed) in
            [(Stage::Vertex, Stage::Vertex), (Stage::Fragment, Stage::Fragment), (Stage::Compute, Stage::Fragment)]
        {
            let Some(instruction) = self.cost(probed, PLAIN).map(|two| two / 2.0).filter(|&one| one > 0.0) else {
                continue;
            };
            for &(subject, first, second) in TESTS {
                if let Some((first, second)) = self.cost(probed, first).zip(self.cost(probed, second)) {
                    subject.set(target.model_mut(stage), second - first < FREE * instruction);
                }
            }
            // On vec4 any two lanes cost what one does, with no packing.
            let features = &mut target.model_mut(stage).features;
            features.packed_16 &= !features.vec4;
        }
    }

    /// The probes that price operations, counted for `target`.
    pub fn samples(&self, target: &Target) -> Vec<Sample> {
        let priced: IndexSet<String> = priced_steps().collect();
        let sample = |(probe, figures): (&Probe, &[f64; 2])| {
            let form =
                |(words, &measured): (&Vec<u32>, _)| Form::count(words, target, measured).expect("a probe is valid");
            Sample { name: probe.name(), forms: probe.modules().iter().zip(figures).map(form).collect() }
        };
        self.0.iter().filter(|(probe, _)| priced.contains(&probe.step)).map(sample).collect()
    }
}

impl Subject {
    fn set(self, model: &mut Model, holds: bool) {
        match self {
            Self::Feature(name) => {
                model.features = model.features.with([(name.into(), holds.into())]).expect("it is a feature")
            }
            Self::Has(op) => {
                model.lacks.retain(|&lacked| lacked != op);
                model.lacks.extend((!holds).then_some(op));
                model.lacks.sort_unstable();
            }
        }
    }
}
