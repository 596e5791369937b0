//! Lifting the instructions that the operation table can express.

use std::f64::consts::PI;

use ::spirv::{GlslStd450Op as Glsl, Op as Spv};
use smallvec::SmallVec;

use super::{Error, Lifter};
use crate::front::spirv::code::Inst;
use crate::front::spirv::symbols::Marks;
use crate::front::spirv::table::{
    CLAMPS, CONVERSIONS, Code, LOGIC, NAN_AWARE, PAIRS, UNORDERED, is_in_vulkan, mirrored,
};
use crate::ir::{Action, Builder, Freedoms, Graph, Mode, Node, Op, Properties, Scalar, Type, Value};

/// How an instruction becomes nodes.
#[derive(Clone, Copy)]
pub enum Recipe {
    Copy,
    MoveLanes,
    Plain(Op),
    /// To the nearest whole number, with halves left to the driver.
    Round,
    /// The negation of this comparison.
    Unordered(Op),
    /// The first operation, with the second operand; then the other, with the third.
    Clamp(Op, Op),
    /// This operation across the lanes.
    Across(Op),
    Scale(f64),
    OuterProduct,
    /// A lane by a variable index, as a chain of selects.
    ExtractDynamic,
    InsertDynamic,
}

impl Recipe {
    /// Whether its nodes can say which float freedoms the instruction had.
    fn has_mode(self) -> bool {
        match self {
            Self::Copy | Self::MoveLanes | Self::Across(_) => false,
            Self::ExtractDynamic | Self::InsertDynamic => false,
            Self::Plain(op) => op.has(Properties::MODE),
            _ => true,
        }
    }
}

/// `types` are those of the result and of the first operand.
pub fn recipe(code: Code, [result, operand]: [Type; 2]) -> Option<Recipe> {
    let core = match code {
        _ if let Some(op) = code.operation() => {
            let fits = is_in_vulkan(op, result) && (!op.counts_bits() || operand.bits == 32);
            return fits.then_some(Recipe::Plain(op));
        }
        Code::Core(core) => core,
        Code::Glsl(Glsl::Round) => return Some(Recipe::Round),
        Code::Glsl(Glsl::Radians) => return Some(Recipe::Scale(PI / 180.0)),
        Code::Glsl(Glsl::Degrees) => return Some(Recipe::Scale(180.0 / PI)),
        Code::Glsl(glsl) => return CLAMPS.iter().find(|row| row.0 == glsl).map(|row| Recipe::Clamp(row.1, row.2)),
    };
    Some(match core {
        Spv::CopyObject => Recipe::Copy,
        Spv::Bitcast if result == operand => Recipe::Copy,
        Spv::Bitcast if result.lanes == operand.lanes => Recipe::Plain(Op::Bitcast),
        Spv::VectorExtractDynamic => Recipe::ExtractDynamic,
        Spv::VectorInsertDynamic => Recipe::InsertDynamic,
        Spv::CompositeConstruct | Spv::CompositeExtract | Spv::CompositeInsert | Spv::VectorShuffle => {
            Recipe::MoveLanes
        }
        Spv::VectorTimesScalar | Spv::MatrixTimesScalar => Recipe::Plain(Op::Fmul),
        Spv::VectorTimesMatrix | Spv::MatrixTimesVector | Spv::MatrixTimesMatrix => Recipe::Plain(Op::Fmatmul),
        Spv::OuterProduct => Recipe::OuterProduct,
        Spv::All => Recipe::Across(Op::Iand),
        Spv::Any => Recipe::Across(Op::Ior),
        _ if let Some(row) = LOGIC.iter().find(|row| row.0 == core) => Recipe::Plain(row.1),
        _ if let Some(row) = UNORDERED.iter().find(|row| row.0 == core) => Recipe::Unordered(row.1),
        _ => {
            let (_, sizes) = CONVERSIONS.iter().find(|row| row.0 == core)?;
            Recipe::Plain(*sizes.iter().find(|op| op.signature().result.admits(result))?)
        }
    })
}

impl Lifter<'_, '_> {
    /// The value of an instruction, unless it must stay in the skeleton.
    pub(super) fn pure_value(&mut self, inst: &Inst) -> Result<Option<Value>, Error> {
        let symbols = self.symbols;
        let ty = symbols[inst.ty].numeric;
        if ty == Type::OPAQUE || inst.op == Spv::Load || symbols[inst.result].marks.contains(Marks::PINNED) {
            return Ok(None);
        }
        if inst.op == Spv::Undef {
            return Ok(Some(self.function.graph.undef(ty)));
        }
        let mut ids: SmallVec<[_; 4]> = inst.ids().skip((inst.op == Spv::ExtInst).into()).collect();
        let (mut code, mut minds_nan) = (Code::Core(inst.op), false);
        if let Some(glsl) = symbols.extended(inst, Marks::GLSL).and_then(Glsl::from_u32) {
            let twin = NAN_AWARE.iter().find(|row| row.1 == glsl);
            (code, minds_nan) = (Code::Glsl(twin.map_or(glsl, |row| row.0)), twin.is_some());
        } else if let Some(mirror) = mirrored(inst.op) {
            code = Code::Core(mirror);
            ids.reverse();
        }
        let types: SmallVec<[Type; 5]> = [ty].into_iter().chain(ids.iter().map(|&id| symbols.numeric(id))).collect();
        let Some(recipe) = types.first_chunk().and_then(|&types| recipe(code, types)) else { return Ok(None) };
        let rounds = recipe.has_mode() || matches!(recipe, Recipe::Plain(op) if op != Op::Bcsel);
        let selects_matrix = inst.op == Spv::Select && ty.is_matrix();
        if selects_matrix || types.iter().any(|&ty| ty == Type::OPAQUE || (rounds && self.controls.is_special(ty))) {
            return Ok(None);
        }
        let default = self.controls.granted(types.iter().copied());
        if !recipe.has_mode() && self.module.is_stricter_than(inst.result, default) {
            return Ok(None);
        }
        let args: SmallVec<[Value; 4]> = ids.iter().map(|&id| self.value(id)).collect::<Result<_, _>>()?;
        if !self.can_follow(recipe, &args, &types[1..]) {
            return Ok(None);
        }
        let mut mode = if rounds { self.module.mode(inst.result, default) } else { Mode::FREE };
        if minds_nan || matches!(recipe, Recipe::Unordered(_)) {
            mode = mode.revoking(Freedoms::NNAN);
        }
        self.follow(recipe, inst, &args, mode).map(Some).ok_or_else(|| self.ill_typed(inst.result))
    }

    /// Lifts an instruction that has two results: in a structure, or the second through a pointer. `None` if it is no
    /// such instruction, or must pass through as it is.
    pub(super) fn pair(&mut self, inst: &Inst) -> Result<Option<()>, Error> {
        let symbols = self.symbols;
        let glsl = symbols.extended(inst, Marks::GLSL).and_then(Glsl::from_u32);
        let code = glsl.map_or(Code::Core(inst.op), Code::Glsl);
        let Some(&(_, ops)) = PAIRS.iter().find(|row| row.0 == code) else { return Ok(None) };
        let mut ids: SmallVec<[_; 4]> = inst.ids().skip(glsl.is_some().into()).collect();
        let pointer = if glsl == Some(Glsl::Modf) { ids.pop() } else { None };
        let Some(ty) = ids.first().map(|&id| symbols[id].ty) else { return Ok(None) };
        let is_pair = || symbols.part_count(inst.ty) == Some(2) && symbols.operands(inst.ty) == [ty; 2];
        let (number, fits) = (symbols[ty].numeric, if pointer.is_some() { inst.ty == ty } else { is_pair() });
        if !fits || number == Type::OPAQUE || self.controls.is_special(number) {
            return Ok(None);
        }
        let args: SmallVec<[Value; 2]> = ids.iter().map(|&id| self.value(id)).collect::<Result<_, _>>()?;
        let mode = self.module.mode(inst.result, self.controls.granted([number]));
        let mut result =
            |op| self.function.graph.try_op(op, &args, mode, 0).filter(|&it| self.function.graph.ty(it) == number);
        let [Some(first), Some(second)] = ops.map(&mut result) else { return Err(self.ill_typed(inst.result)) };
        Ok(match pointer {
            Some(pointer) => self.store(pointer, second, ty, &[])?.map(|()| self.define(inst.result, first)),
            None => {
                self.typed(Action::Construct, vec![first, second], inst.result, 0);
                Some(())
            }
        })
    }

    /// Whether a recipe suits the operands of a valid instruction. If not, the instruction stays in the skeleton.
    fn can_follow(&self, recipe: Recipe, args: &[Value], types: &[Type]) -> bool {
        let are_constants = |args: &[Value]| args.iter().all(|&arg| self.function.graph.constants(arg).is_some());
        match recipe {
            // The last operand may have a size of its own.
            Recipe::Plain(op @ (Op::Frefract | Op::Ldexp)) => op.result_type(types).is_some(),
            // Spelled out, a field that is placed at run time takes more instructions than a driver needs.
            Recipe::Plain(op @ Op::BitfieldInsert) => op.result_type(types).is_some() && are_constants(&args[2..]),
            _ => true,
        }
    }

    /// `None` if the instruction is ill typed.
    fn follow(&mut self, recipe: Recipe, inst: &Inst, args: &[Value], mode: Mode) -> Option<Value> {
        let (ty, graph) = (self.symbols[inst.ty].numeric, &mut self.function.graph);
        match recipe {
            Recipe::Copy => Some(args[0]),
            Recipe::MoveLanes => self.move_lanes(inst, args, ty),
            Recipe::Plain(op) => self.operation(op, args, mode),
            Recipe::Round => graph.try_op(Op::FroundEven, args, mode, Node::TIES_EITHER_WAY),
            Recipe::Unordered(op) => {
                let ordered = graph.try_op(op, args, mode, 0)?;
                graph.try_op(Op::Inot, &[ordered], mode, 0)
            }
            Recipe::Clamp(maximum, minimum) => {
                let &[value, low, high] = args else { return None };
                let raised = graph.try_op(maximum, &[value, low], mode, 0)?;
                graph.try_op(minimum, &[raised, high], mode, 0)
            }
            Recipe::Across(op) => {
                let lanes = graph.scalars(args[0]);
                lanes[1..].iter().try_fold(lanes[0], |so_far, &lane| graph.try_op(op, &[so_far, lane], mode, 0))
            }
            Recipe::Scale(factor) => {
                let factor = graph.float(Some(ty).filter(|ty| ty.is_float())?, factor);
                graph.try_op(Op::Fmul, &[args[0], factor], mode, 0)
            }
            Recipe::ExtractDynamic => {
                let &[vector, index] = args else { return None };
                let lanes = graph.scalars(vector);
                let mut later = lanes.iter().zip(0..).skip(1);
                later.try_fold(lanes[0], |so_far, (&lane, number)| select_at(graph, index, number, [lane, so_far]))
            }
            Recipe::InsertDynamic => {
                let &[vector, new, index] = args else { return None };
                let lanes = graph.scalars(vector).into_iter().zip(0..);
                let lanes = lanes.map(|(old, number)| select_at(graph, index, number, [new, old]));
                let lanes: SmallVec<[Value; 4]> = lanes.collect::<Option<_>>()?;
                graph.try_op(Op::Vec, &lanes, mode, 0)
            }
            Recipe::OuterProduct => {
                let columns =
                    graph.scalars(args[1]).into_iter().map(|by| graph.try_op(Op::Fmul, &[args[0], by], mode, 0));
                let columns: SmallVec<[Value; 4]> = columns.collect::<Option<_>>()?;
                graph.try_op(Op::Mat, &columns, mode, 0)
            }
        }
    }

    fn operation(&mut self, op: Op, args: &[Value], mode: Mode) -> Option<Value> {
        let mut args: SmallVec<[Value; 4]> = args.into();
        if op.is_shift() || op.extracts_field() {
            for count in &mut args[1..] {
                *count = self.as_32_bits(*count)?;
            }
        }
        let graph = &mut self.function.graph;
        let types: SmallVec<[Type; 4]> = args.iter().map(|&arg| graph.ty(arg)).collect();
        let mut node = Node::new(op, op.result_type(&types)?, &args, mode, 0);
        let by_constants = || graph.constants(*args.get(1)?);
        if op.is_shift() && by_constants().is_none() {
            node.imm = Node::COUNT_IN_RANGE;
        }
        if op.has(Properties::GUARDED) && !by_constants().is_some_and(|divisors| op.never_traps_on(&divisors)) {
            node.imm = Node::guarded_by(self.here.block);
        }
        Some(graph.add(node))
    }

    /// SPIR-V takes counts and offsets of any size.
    fn as_32_bits(&mut self, count: Value) -> Option<Value> {
        let graph = &mut self.function.graph;
        match graph.constants(count) {
            _ if graph.ty(count).bits == 32 => Some(count),
            Some(lanes) if lanes.len() <= Type::MAX_LANES.into() => {
                let lanes: Vec<Value> =
                    lanes.iter().map(|lane| graph.constant(Scalar::new(Type::I32, lane.bits))).collect();
                Some(graph.vec(&lanes))
            }
            _ => graph.try_op(Op::U2u32, &[count], Mode::FREE, 0),
        }
    }
}

/// The first of two values if `index` is `number`, and else the second.
fn select_at(graph: &mut Graph, index: Value, number: u64, [then, otherwise]: [Value; 2]) -> Option<Value> {
    let number = graph.constant(Scalar::new(graph.ty(index), number));
    let is_there = graph.try_op(Op::Ieq, &[index, number], Mode::FREE, 0)?;
    graph.try_op(Op::Bcsel, &[is_there, then, otherwise], Mode::FREE, 0)
}
