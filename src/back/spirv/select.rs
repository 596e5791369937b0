//! Choosing the instruction for each node. One instruction can cover two nodes, as `a - b` covers `a + -b`.

use ::spirv::{GlslStd450Op as Glsl, Op as Spv};
use smallvec::{SmallVec, smallvec};

use crate::front::spirv::table::{CLAMPS, CONVERSIONS, Code, LOGIC, NAN_AWARE, PAIRS, UNORDERED};
use crate::ir::{BlockId, Builder, Freedoms, Graph, Mode, Node, Op, Properties, Value};

/// An operand of an instruction.
#[derive(Clone, Copy)]
pub enum Arg {
    /// A value as it is.
    Whole(Value),
    /// A value with as many lanes as the result.
    Spread(Value),
    /// A float of the result's type.
    Number(f64),
}

impl Arg {
    pub fn value(self) -> Option<Value> {
        if let Self::Whole(value) | Self::Spread(value) = self { Some(value) } else { None }
    }
}

/// An instruction.
#[derive(Clone)]
pub struct Form {
    pub code: Code,
    pub args: SmallVec<[Arg; 3]>,
    /// Its float mode, if it has one.
    pub mode: Option<Mode>,
}

impl Form {
    /// Whether the result must be unsigned.
    pub fn is_unsigned(&self) -> bool {
        matches!(self.code, Code::Core(Spv::UDiv | Spv::UMod | Spv::UConvert | Spv::ConvertFToU))
            || matches!(self.code, Code::Core(Spv::UMulExtended | Spv::IAddCarry | Spv::ISubBorrow))
            || self.code == Code::Glsl(Glsl::PackHalf2x16)
    }

    /// For an instruction that gives a structure of two, which of them is the value.
    pub fn member(&self) -> Option<u32> {
        PAIRS.iter().any(|row| row.0 == self.code).then_some(matches!(self.code, Code::Core(_)).into())
    }

    /// Whether an integer operand must have the result's type. Others may have either sign.
    pub fn ties_sign(&self, operand: usize) -> bool {
        match self.code {
            Code::Core(Spv::UDiv | Spv::UMod) => true,
            Code::Core(Spv::Select) => operand > 0,
            Code::Core(Spv::BitFieldUExtract | Spv::BitFieldSExtract | Spv::BitReverse) => operand == 0,
            Code::Core(Spv::BitFieldInsert) => operand < 2,
            // The validator takes mixed signs here, but translators to other languages do not all cast them.
            Code::Glsl(_) => true,
            _ => self.member().is_some(),
        }
    }

    /// Whether the instruction itself says what a NaN gives.
    pub fn minds_nan(&self) -> bool {
        match self.code {
            Code::Core(core) => UNORDERED.iter().any(|row| row.0 == core),
            Code::Glsl(glsl) => NAN_AWARE.iter().any(|row| row.1 == glsl),
        }
    }
}

pub struct Selector<'a> {
    pub graph: &'a Graph,
    /// By value, how many operands it is.
    pub uses: &'a [u32],
    /// By value, the block that computes it.
    pub blocks: &'a [BlockId],
    /// Whether a select of vectors can take a scalar condition.
    pub scalar_conditions: bool,
    /// Whether a product with a reciprocal can be a division. That may round otherwise, so with a position it must not
    /// depend on whether other code uses the reciprocal too.
    pub makes_divisions: bool,
}

impl Selector<'_> {
    /// The instruction for a legal node that does more than move lanes.
    pub fn select(&self, value: Value) -> Form {
        let node = &self.graph[value];
        let mut form = self.covering_two(value, node).unwrap_or_else(|| self.covering_one(node));
        if let Code::Glsl(glsl) = &mut form.code
            && let Some(&(_, twin)) = NAN_AWARE.iter().find(|row| row.0 == *glsl)
            && !node.mode.granted.contains(Freedoms::NNAN)
        {
            *glsl = twin;
        }
        form
    }

    fn covering_two(&self, value: Value, node: &Node) -> Option<Form> {
        let (graph, args) = (self.graph, node.args());
        // The operand that is an `op`, and the other operand.
        let either = |op: Op, fits: &dyn Fn(Value) -> bool| {
            let orders = [(args[1], args[0]), (args[0], args[1])];
            orders.into_iter().find(|&(inner, _)| graph[inner].op == op && fits(inner)).map(|(a, b)| (graph[a], b))
        };
        let is_private = |inner: Value| {
            let index = usize::from(inner);
            self.uses[index] == 1 && self.blocks[index] == self.blocks[usize::from(value)]
        };
        let merges = |inner: Value| is_private(inner) && (graph[inner].ty, graph[inner].mode) == (node.ty, node.mode);
        let (code, operands): (Code, SmallVec<[Value; 3]>) = match node.op {
            Op::Fadd | Op::Iadd => {
                let (negate, code) = if node.op == Op::Fadd { (Op::Fneg, Spv::FSub) } else { (Op::Ineg, Spv::ISub) };
                let (inner, other) = either(negate, &|_| true)?;
                (Code::Core(code), smallvec![other, inner.args()[0]])
            }
            Op::Fmul
                if self.makes_divisions
                    && node.mode.usable.contains(Freedoms::REASSOC)
                    && !node.mode.preserves_special_values() =>
            {
                let (inner, other) = either(Op::Frcp, &merges)?;
                (Code::Core(Spv::FDiv), smallvec![other, inner.args()[0]])
            }
            Op::Inot if is_private(args[0]) => {
                let inner = graph[args[0]];
                let &(code, _) =
                    UNORDERED.iter().find(|row| row.1 == inner.op && !inner.mode.granted.contains(Freedoms::NNAN))?;
                return Some(Form { code: Code::Core(code), ..self.covering_one(&inner) });
            }
            op => {
                let &(clamp, maximum, _) = CLAMPS.iter().find(|row| row.2 == op)?;
                let (inner, high) = either(maximum, &merges)?;
                let &[a, b] = inner.args() else { return None };
                let (value, low) = if graph.constants(b).is_some() { (a, b) } else { (b, a) };
                self.is_in_order(op, low, high).then_some((Code::Glsl(clamp), smallvec![value, low, high]))?
            }
        };
        Some(Form { code, args: operands.into_iter().map(Arg::Spread).collect(), mode: mode_of(node) })
    }

    /// A clamp is undefined unless its bounds are in order, which the minimum and the maximum are not.
    fn is_in_order(&self, minimum: Op, low: Value, high: Value) -> bool {
        let Some((lows, highs)) = self.graph.constants(low).zip(self.graph.constants(high)) else { return false };
        (0..lows.len().max(highs.len())).all(|lane| {
            let (low, high) = (lows[lane % lows.len()], highs[lane % highs.len()]);
            !low.is_nan() && !high.is_nan() && crate::ir::evaluate_lane(minimum, low.ty, &[low, high]) == Some(low)
        })
    }

    fn covering_one(&self, node: &Node) -> Form {
        use Arg::{Number, Spread, Whole};
        let (args, op) = (node.args(), node.op);
        let ty = |index: usize| self.graph.ty(args[index]);
        let plain = || args.iter().map(|&arg| if op.is_lanewise() { Spread(arg) } else { Whole(arg) }).collect();
        let core = |code: Spv| (Code::Core(code), plain());
        let (code, args): (Code, SmallVec<[Arg; 3]>) = match op {
            Op::Bitcast => core(Spv::Bitcast),
            Op::Fsat => (Code::Glsl(Glsl::FClamp), smallvec![Whole(args[0]), Number(0.0), Number(1.0)]),
            Op::Frcp => (Code::Core(Spv::FDiv), smallvec![Number(1.0), Whole(args[0])]),
            Op::FroundEven if node.leaves_ties_open() => (Code::Glsl(Glsl::Round), plain()),
            Op::Fmul if node.mode.preserves_special_values() && !node.ty.is_matrix() => core(Spv::FMul),
            Op::Fmul if ty(0).is_scalar() != ty(1).is_scalar() => {
                let code = if node.ty.is_matrix() { Spv::MatrixTimesScalar } else { Spv::VectorTimesScalar };
                let scalar = usize::from(ty(1).is_scalar());
                (Code::Core(code), smallvec![Whole(args[1 - scalar]), Whole(args[scalar])])
            }
            Op::Fmatmul if !ty(0).is_matrix() => core(Spv::VectorTimesMatrix),
            Op::Fmatmul if !ty(1).is_matrix() => core(Spv::MatrixTimesVector),
            Op::Fmatmul => core(Spv::MatrixTimesMatrix),
            Op::Fdot if ty(0).is_scalar() => core(Spv::FMul),
            Op::Bcsel if self.scalar_conditions => {
                (Code::Core(Spv::Select), smallvec![Whole(args[0]), Spread(args[1]), Spread(args[2])])
            }
            Op::UbitfieldExtract | Op::IbitfieldExtract => {
                (Code::of(op).expect("in the table"), smallvec![Spread(args[0]), Whole(args[1]), Whole(args[2])])
            }
            Op::BitfieldInsert => (
                Code::Core(Spv::BitFieldInsert),
                smallvec![Spread(args[0]), Spread(args[1]), Whole(args[2]), Whole(args[3])],
            ),
            Op::Fmodf => (Code::Glsl(Glsl::ModfStruct), plain()),
            _ if let Some(&(code @ Code::Core(_), _)) = PAIRS.iter().find(|row| row.1[1] == op) => (code, plain()),
            Op::Fltu => core(Spv::FUnordLessThan),
            Op::Fgeu => core(Spv::FUnordGreaterThanEqual),
            _ if let Some(row) = LOGIC.iter().find(|row| row.1 == op && ty(0).is_bool()) => core(row.0),
            _ if let Some(code) = Code::of(op) => (code, plain()),
            _ => core(CONVERSIONS.iter().find(|row| row.1.contains(&op)).expect("a legal node has an instruction").0),
        };
        Form { code, args, mode: mode_of(node) }
    }
}

fn mode_of(node: &Node) -> Option<Mode> {
    node.op.has(Properties::MODE).then_some(node.mode)
}
