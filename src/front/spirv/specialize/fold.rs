//! Copying a module, and computing on the way each specialization constant whose operands are all known.

use ::spirv::Op as Spv;
use rustc_hash::FxHashMap;

use crate::front::spirv::table::{CONVERSIONS, Code, LOGIC, mirrored};
use crate::front::spirv::words::Instruction;
use crate::ir::{Op, Scalar, Type, evaluate_lane};

pub type Id = u32;

/// How deep an insertion into nested composites is followed. Deeper ones stay for the driver.
const MAX_DEPTH: usize = 64;

/// A scalar type of the module.
#[derive(Clone, Copy)]
pub struct NumberType {
    pub ty: Type,
    pub signed: bool,
}

#[derive(Clone)]
enum Constant {
    Scalar(u64),
    Composite(Vec<Id>),
    Null,
}

/// The new module so far, and what is known of its constants.
pub struct Constants {
    pub words: Vec<u32>,
    pub bound: Id,
    numbers: FxHashMap<Id, NumberType>,
    /// Each vector type's lane type and lane count.
    vectors: FxHashMap<Id, (Id, usize)>,
    /// Each constant that specialization cannot change, with its type.
    known: FxHashMap<Id, (Id, Constant)>,
}

impl Constants {
    pub fn new(header: &[u32], bound: Id) -> Self {
        let (numbers, vectors, known) = Default::default();
        Self { words: header.to_vec(), bound, numbers, vectors, known }
    }

    pub fn number_type(&self, ty: Id) -> Option<NumberType> {
        self.numbers.get(&ty).copied()
    }

    pub fn integer(&self, id: Id) -> Option<i128> {
        let (scalar, NumberType { signed, .. }) = (self.scalar(id)?, self.number_type(self.known[&id].0)?);
        Some(if signed { scalar.signed().into() } else { scalar.bits.into() })
    }

    pub fn parts(&self, id: Id) -> Option<&[Id]> {
        if let (_, Constant::Composite(parts)) = self.known.get(&id)? { Some(parts) } else { None }
    }

    /// Adds a scalar specialization constant, with new bits if any are given. If `bakes`, it becomes an ordinary one.
    pub fn specialize(&mut self, inst: Instruction<'_>, bits: Option<u64>, bakes: bool) {
        match (inst.operands(), bits.or(bits_of(inst))) {
            (&[ty, id, ..], Some(bits)) if self.numbers.contains_key(&ty) => self.add_scalar(ty, id, bits, bakes),
            // A number of a kind that is unknown here.
            (operands, _) if bakes && inst.op() == Some(Spv::SpecConstant) => {
                encode(&mut self.words, Spv::Constant, &[operands]);
            }
            _ => self.words.extend_from_slice(inst.words),
        }
    }

    /// Adds any other instruction: as an ordinary constant if it has become one, else as it is.
    pub fn fold(&mut self, inst: Instruction<'_>) {
        let folded = match (inst.op(), inst.operands()) {
            (Some(Spv::SpecConstantComposite), &[ty, id, ref parts @ ..]) => {
                let is_known = parts.iter().all(|part| self.known.contains_key(part));
                is_known.then(|| (ty, id, Constant::Composite(parts.to_vec())))
            }
            (Some(Spv::SpecConstantOp), &[ty, id, op, ref args @ ..]) => {
                Spv::from_u32(op).and_then(|op| self.operation(op, ty, args)).map(|constant| (ty, id, constant))
            }
            _ => None,
        };
        match folded {
            Some((ty, id, constant)) => self.add(ty, id, constant),
            None => {
                self.note(inst);
                self.words.extend_from_slice(inst.words);
            }
        }
    }

    /// Remembers a type or an ordinary constant.
    fn note(&mut self, inst: Instruction<'_>) {
        let mut number = |id: Id, ty: Type, signed: bool| _ = self.numbers.insert(id, NumberType { ty, signed });
        match (inst.op(), inst.operands()) {
            (Some(Spv::TypeBool), &[id]) => number(id, Type::BOOL, false),
            (Some(Spv::TypeInt), &[id, bits @ (8 | 16 | 32 | 64), sign]) => {
                number(id, Type::int(bits as u8), sign == 1)
            }
            (Some(Spv::TypeFloat), &[id, bits @ (16 | 32 | 64)]) => number(id, Type::float(bits as u8), false),
            (Some(Spv::TypeVector), &[id, lane, count @ 2..=4]) => _ = self.vectors.insert(id, (lane, count as usize)),
            (Some(Spv::Constant | Spv::ConstantTrue | Spv::ConstantFalse), &[ty, id, ..]) => {
                let bits = bits_of(inst).filter(|_| self.numbers.contains_key(&ty));
                self.known.extend(bits.map(|bits| (id, (ty, Constant::Scalar(bits)))));
            }
            (Some(Spv::ConstantComposite), &[ty, id, ref parts @ ..]) => {
                self.known.insert(id, (ty, Constant::Composite(parts.to_vec())));
            }
            (Some(Spv::ConstantNull), &[ty, id]) => _ = self.known.insert(id, (ty, Constant::Null)),
            _ => {}
        }
    }

    fn add(&mut self, ty: Id, id: Id, constant: Constant) {
        match &constant {
            Constant::Scalar(bits) => return self.add_scalar(ty, id, *bits, true),
            Constant::Composite(parts) => encode(&mut self.words, Spv::ConstantComposite, &[&[ty, id], parts]),
            Constant::Null => encode(&mut self.words, Spv::ConstantNull, &[&[ty, id]]),
        }
        self.known.insert(id, (ty, constant));
    }

    /// `ty` is one of `numbers`.
    fn add_scalar(&mut self, ty: Id, id: Id, bits: u64, is_fixed: bool) {
        let number = self.numbers[&ty];
        let scalar = Scalar::new(number.ty, bits);
        // A narrow signed literal fills its word with its sign.
        let extended = if number.signed { scalar.signed() as u64 } else { scalar.bits };
        let literal = [extended as u32, (extended >> 32) as u32];
        let (ops, length) = match scalar.bits {
            0 if number.ty.is_bool() => ([Spv::SpecConstantFalse, Spv::ConstantFalse], 0),
            _ if number.ty.is_bool() => ([Spv::SpecConstantTrue, Spv::ConstantTrue], 0),
            _ => ([Spv::SpecConstant, Spv::Constant], number.ty.bits.div_ceil(32).into()),
        };
        encode(&mut self.words, ops[usize::from(is_fixed)], &[&[ty, id], &literal[..length]]);
        self.known.extend(is_fixed.then_some((id, (ty, Constant::Scalar(scalar.bits)))));
    }

    /// A constant under a new id.
    fn fresh(&mut self, ty: Id, constant: Constant) -> Id {
        let id = self.bound;
        self.bound = id.saturating_add(1);
        self.add(ty, id, constant);
        id
    }

    fn scalar(&self, id: Id) -> Option<Scalar> {
        match self.known.get(&id)? {
            (ty, Constant::Scalar(bits)) => Some(Scalar::new(self.number_type(*ty)?.ty, *bits)),
            (ty, Constant::Null) => Some(Scalar::new(self.number_type(*ty)?.ty, 0)),
            (_, Constant::Composite(_)) => None,
        }
    }

    /// The parts of a composite, and new zeros for those of a null vector.
    fn split(&mut self, id: Id) -> Option<Vec<Id>> {
        match self.known.get(&id)? {
            (_, Constant::Composite(parts)) => Some(parts.clone()),
            (ty, Constant::Null) => {
                let (lane, count) = *self.vectors.get(ty)?;
                Some(vec![self.fresh(lane, Constant::Null); count])
            }
            (_, Constant::Scalar(_)) => None,
        }
    }

    /// The value of a constant that must be of type `ty`.
    fn copy(&self, id: Id, ty: Id) -> Option<Constant> {
        self.known.get(&id).filter(|known| known.0 == ty).map(|known| known.1.clone())
    }

    /// `None` if an operand is still unknown, or the result undefined.
    fn operation(&mut self, op: Spv, ty: Id, args: &[u32]) -> Option<Constant> {
        match (op, args) {
            (Spv::CompositeExtract, &[mut whole, ref path @ ..]) => {
                for &index in path {
                    if let (_, Constant::Null) = self.known.get(&whole)? {
                        return Some(Constant::Null);
                    }
                    whole = *self.parts(whole)?.get(index as usize)?;
                }
                self.copy(whole, ty)
            }
            (Spv::CompositeInsert, &[part, whole, ref path @ ..]) => {
                (self.known.contains_key(&part) && path.len() <= MAX_DEPTH).then(|| self.insert(part, whole, path))?
            }
            (Spv::VectorShuffle, &[first, second, ref picks @ ..]) => {
                let lanes = [self.split(first)?, self.split(second)?].concat();
                // A pick of 0xffffffff is undefined, so any lane will do.
                let pick = |&pick: &u32| lanes.get(pick as usize).or(lanes.first()).copied();
                picks.iter().map(pick).collect::<Option<_>>().map(Constant::Composite)
            }
            (Spv::Select, &[condition, yes, no]) if let Some(truth) = self.scalar(condition) => {
                self.copy(if truth.bits == 1 { yes } else { no }, ty)
            }
            _ => match self.vectors.get(&ty).copied() {
                None => self.lane(op, ty, args).map(Constant::Scalar),
                Some((lane_type, count)) => {
                    let operands = args.iter().map(|&arg| self.split(arg)).collect::<Option<Vec<_>>>()?;
                    let lanes = (0..count).map(|index| {
                        let args =
                            operands.iter().map(|lanes| lanes.get(index).copied()).collect::<Option<Vec<_>>>()?;
                        let bits = self.lane(op, lane_type, &args)?;
                        Some(self.fresh(lane_type, Constant::Scalar(bits)))
                    });
                    lanes.collect::<Option<_>>().map(Constant::Composite)
                }
            },
        }
    }

    fn insert(&mut self, part: Id, whole: Id, path: &[u32]) -> Option<Constant> {
        let (mut parts, (&index, below)) = (self.split(whole)?, path.split_first()?);
        let place = parts.get_mut(index as usize)?;
        *place = match below {
            [] => part,
            _ => {
                let inner = self.insert(part, *place, below)?;
                self.fresh(self.known[place].0, inner)
            }
        };
        Some(Constant::Composite(parts))
    }

    /// An operation on scalars.
    fn lane(&self, code: Spv, ty: Id, args: &[Id]) -> Option<u64> {
        let ty = self.number_type(ty)?.ty;
        let mut args = args.iter().map(|&arg| self.scalar(arg)).collect::<Option<Vec<Scalar>>>()?;
        let code = mirrored(code).inspect(|_| args.reverse()).unwrap_or(code);
        let logic = || LOGIC.iter().find(|row| row.0 == code).map(|row| row.1);
        let sizes = CONVERSIONS.iter().filter(|row| row.0 == code).flat_map(|row| row.1);
        let conversion = || sizes.copied().find(|op| op.signature().result.admits(ty));
        let op = Code::Core(code).operation().or_else(logic).or_else(conversion)?;
        if let (Op::Ishl | Op::Ishr | Op::Ushr, [_, count]) = (op, &mut args[..]) {
            *count = Scalar::new(Type::I32, count.bits);
        }
        op.result_type(&args.iter().map(|arg| arg.ty).collect::<Vec<_>>()).filter(|&result| result == ty)?;
        Some(evaluate_lane(op, ty, &args)?.bits)
    }
}

/// The value of a scalar constant, or the default of a specialization constant.
fn bits_of(inst: Instruction<'_>) -> Option<u64> {
    match (inst.op()?, inst.operands()) {
        (Spv::ConstantTrue | Spv::SpecConstantTrue, _) => Some(1),
        (Spv::ConstantFalse | Spv::SpecConstantFalse, _) => Some(0),
        (_, &[_, _, low]) => Some(low.into()),
        (_, &[_, _, low, high]) => Some(u64::from(high) << 32 | u64::from(low)),
        _ => None,
    }
}

/// Appends an instruction.
pub fn encode(words: &mut Vec<u32>, op: Spv, operands: &[&[u32]]) {
    let operands = operands.concat();
    words.push((operands.len() as u32 + 1) << 16 | op as u32);
    words.extend(operands);
}
