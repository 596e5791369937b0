//! Runs the integer subset of SPIR-V that the random programs use. It shares no code with the product, and knows
//! variables, calls and phis as the specification has them. Undefined behaviour panics.

use std::collections::{BTreeMap, HashMap};

use spirv::{Decoration, GlslStd450Op, Op, StorageClass};

/// The binding by which [`Buffers::contents`] is asked for the input variables.
pub const INPUTS: u32 = u32::MAX;
const RUNTIME_ARRAY_LENGTH: usize = 128;

#[derive(Clone, Debug, PartialEq)]
enum Data {
    Number(u32),
    Parts(Vec<Data>),
    /// A cell of memory, and a path into it.
    Pointer(usize, Vec<u32>),
    Undefined,
}

impl Data {
    fn number(&self) -> u32 {
        if let Self::Number(number) = self { *number } else { panic!("{self:?} is used as a number") }
    }

    fn at(&mut self, path: &[u32]) -> &mut Data {
        path.iter().fold(self, |data, &index| match data {
            Self::Parts(parts) => parts.get_mut(index as usize).expect("an index is out of bounds"),
            _ => panic!("{data:?} has no parts"),
        })
    }

    fn leaves(&self) -> Vec<Data> {
        if let Self::Parts(parts) = self { parts.iter().flat_map(Self::leaves).collect() } else { vec![self.clone()] }
    }
}

/// Memory that can be seen from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visible {
    Binding(u32),
    /// An output, by its location. Built-in ones have none.
    Output(Option<u32>),
}

/// What a run leaves behind.
#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    /// The scalars that changed, by their number within a variable. `None` is undefined.
    pub written: BTreeMap<(Visible, usize), Option<u32>>,
    pub is_killed: bool,
}

/// The buffers that a run is given.
pub struct Buffers<'a> {
    /// The binding whose memory a binding uses, which is mostly its own.
    pub memory_of: &'a dyn Fn(u32) -> u32,
    /// The first value of a scalar, by binding and number.
    pub contents: &'a dyn Fn(u32, usize) -> u32,
}

struct Machine<'a> {
    code: Vec<(Op, &'a [u32])>,
    /// By id, where each type, function and label is.
    places: Vec<usize>,
    values: Vec<Data>,
    memory: Vec<Data>,
    steps_left: usize,
}

pub fn instructions(words: &[u32]) -> impl Iterator<Item = (Op, &[u32])> {
    let mut rest = &words[5..];
    std::iter::from_fn(move || {
        let instruction = rest.split_off(..(*rest.first()? >> 16) as usize)?;
        Some((Op::from_u32(instruction[0] & 0xffff).unwrap(), &instruction[1..]))
    })
}

/// Runs the entry point for at most `limit` instructions. Returns its effects, and how many it took.
pub fn run(words: &[u32], buffers: &Buffers, limit: usize) -> (Effects, usize) {
    let (code, bound): (Vec<_>, _) = (instructions(words).collect(), words[3] as usize);
    let (mut places, mut decorations) = (vec![0; bound], HashMap::new());
    for (at, &(op, operands)) in code.iter().enumerate() {
        match (op, operands) {
            (Op::Function, &[_, id, ..]) => places[id as usize] = at,
            (Op::Decorate, &[id, decoration, value]) => _ = decorations.insert((id, decoration), value),
            _ if op == Op::Label || op.is_type() => places[operands[0] as usize] = at,
            _ => {}
        }
    }
    let values = vec![Data::Undefined; bound];
    let mut machine = Machine { code: code.clone(), places, values, memory: Vec::new(), steps_left: limit };
    let mut cells = BTreeMap::new();
    for &(op, operands) in code.iter().take_while(|(op, _)| *op != Op::Function) {
        if op.is_constant() || matches!(op, Op::Variable | Op::Undef) {
            machine.compute(op, operands);
        }
        let (Op::Variable, &[ty, id, class, ..]) = (op, operands) else { continue };
        let decoration = |decoration: Decoration| decorations.get(&(id, decoration as u32)).copied();
        let cell = machine.memory.len() - 1;
        let input = (class == StorageClass::Input as u32).then_some(INPUTS);
        if let Some(binding) = decoration(Decoration::Binding).map(buffers.memory_of).or(input) {
            let mut numbers = (0..).map(|index| Data::Number((buffers.contents)(binding, index)));
            let contents = machine.filled(machine.pointee(ty), &mut numbers);
            let cell = cells.entry(Visible::Binding(binding)).or_insert((cell, contents.leaves())).0;
            (machine.memory[cell], machine.values[id as usize]) = (contents, Data::Pointer(cell, Vec::new()));
        } else if class == StorageClass::Output as u32 {
            let unwritten = machine.undefined(machine.pointee(ty)).leaves();
            cells.insert(Visible::Output(decoration(Decoration::Location)), (cell, unwritten));
        }
    }
    let main = code.iter().find(|(op, _)| *op == Op::EntryPoint).unwrap().1[1];
    let mut effects = Effects { is_killed: machine.call(main, &[]).is_none(), ..Effects::default() };
    cells.retain(|visible, _| !(effects.is_killed && matches!(visible, Visible::Output(_))));
    for (visible, (cell, before)) in cells {
        for (index, after) in machine.memory[cell].leaves().into_iter().enumerate() {
            if after != before[index] {
                effects.written.insert((visible, index), (after != Data::Undefined).then(|| after.number()));
            }
        }
    }
    (effects, limit - machine.steps_left)
}

impl Machine<'_> {
    fn declaration(&self, id: u32) -> (Op, &[u32]) {
        self.code[self.places[id as usize]]
    }

    fn pointee(&self, pointer: u32) -> u32 {
        self.declaration(pointer).1[2]
    }

    fn filled(&self, ty: u32, with: &mut dyn Iterator<Item = Data>) -> Data {
        let parts = match self.declaration(ty) {
            (Op::TypeVector, &[_, lane, count]) => vec![lane; count as usize],
            (Op::TypeArray, &[_, element, count]) => vec![element; self.values[count as usize].number() as usize],
            (Op::TypeRuntimeArray, &[_, element]) => vec![element; RUNTIME_ARRAY_LENGTH],
            (Op::TypeStruct, [_, members @ ..]) => members.to_vec(),
            _ => return with.next().unwrap(),
        };
        Data::Parts(parts.into_iter().map(|part| self.filled(part, with)).collect())
    }

    fn undefined(&self, ty: u32) -> Data {
        self.filled(ty, &mut std::iter::repeat(Data::Undefined))
    }

    fn target(&mut self, pointer: u32) -> &mut Data {
        let Data::Pointer(cell, path) = &self.values[pointer as usize] else { panic!("%{pointer} is no pointer") };
        self.memory[*cell].at(path)
    }

    /// A function's result, or `None` if the invocation is killed.
    fn call(&mut self, function: u32, args: &[Data]) -> Option<Data> {
        let (mut at, mut args, mut block) = (self.places[function as usize], args.iter(), 0);
        loop {
            self.steps_left = self.steps_left.checked_sub(1).expect("the program does not end");
            at += 1;
            let (op, operands) = self.code[at];
            let value = |index: usize| self.values[operands[index] as usize].clone();
            let mut go_to = |label: u32| at = self.places[label as usize] - 1;
            match op {
                Op::Return => return Some(Data::Undefined),
                Op::ReturnValue => return Some(value(0)),
                Op::Kill => return None,
                Op::Unreachable => panic!("OpUnreachable is reached in %{block}"),
                Op::Branch => go_to(operands[0]),
                Op::BranchConditional => go_to(operands[2 - value(0).number() as usize]),
                Op::Switch => {
                    let case = operands[2..].chunks(2).find(|case| case[0] == value(0).number());
                    go_to(case.map_or(operands[1], |case| case[1]));
                }
                Op::SelectionMerge | Op::LoopMerge | Op::Phi | Op::Line | Op::NoLine | Op::Nop => {}
                Op::FunctionParameter => self.values[operands[1] as usize] = args.next().unwrap().clone(),
                Op::FunctionCall => {
                    let args: Vec<_> = (3..operands.len()).map(value).collect();
                    self.values[operands[1] as usize] = self.call(operands[2], &args)?;
                }
                Op::Store => *self.target(operands[0]) = value(1),
                Op::CopyMemory => *self.target(operands[0]) = self.target(operands[1]).clone(),
                Op::Label => {
                    let from = std::mem::replace(&mut block, operands[0]);
                    let phis = self.code[at + 1..].iter().take_while(|(op, _)| *op == Op::Phi);
                    let chosen = |phi: &[u32]| phi[2..].chunks(2).find(|edge| edge[1] == from).unwrap()[0] as usize;
                    let results: Vec<_> = phis.map(|(_, phi)| (phi[1], self.values[chosen(phi)].clone())).collect();
                    results.into_iter().for_each(|(id, value)| self.values[id as usize] = value);
                }
                _ => self.compute(op, operands),
            }
        }
    }

    fn compute(&mut self, op: Op, operands: &[u32]) {
        let (ty, args) = (operands[0], &operands[2..]);
        let value = |index: usize| self.values[args[index] as usize].clone();
        let all = |from: usize| (from..args.len()).map(value);
        self.values[operands[1] as usize] = match op {
            Op::Load => self.target(args[0]).clone(),
            Op::AccessChain | Op::InBoundsAccessChain => {
                let Data::Pointer(cell, path) = value(0) else { panic!("%{} is no pointer", args[0]) };
                Data::Pointer(cell, path.into_iter().chain(all(1).map(|index| index.number())).collect())
            }
            Op::AtomicIAdd => {
                let (addend, target) = (value(3).number(), self.target(args[0]));
                std::mem::replace(target, Data::Number(target.number().wrapping_add(addend)))
            }
            Op::Variable => {
                let contents = all(1).next().unwrap_or_else(|| self.undefined(self.pointee(ty)));
                self.memory.push(contents);
                Data::Pointer(self.memory.len() - 1, Vec::new())
            }
            Op::Constant => Data::Number(args[0]),
            Op::ConstantTrue | Op::ConstantFalse => Data::Number((op == Op::ConstantTrue).into()),
            Op::ConstantNull => self.filled(ty, &mut std::iter::repeat(Data::Number(0))),
            Op::Undef => self.undefined(ty),
            Op::CopyObject | Op::CopyLogical | Op::Bitcast => value(0),
            Op::CompositeConstruct | Op::ConstantComposite => {
                self.filled(ty, &mut all(0).flat_map(|part| part.leaves()))
            }
            Op::CompositeExtract => value(0).at(&args[1..]).clone(),
            Op::VectorExtractDynamic => value(0).at(&[value(1).number()]).clone(),
            Op::CompositeInsert | Op::VectorInsertDynamic => {
                let is_fixed = op == Op::CompositeInsert;
                let path = if is_fixed { args[2..].to_vec() } else { vec![value(2).number()] };
                let mut whole = value(is_fixed.into());
                *whole.at(&path) = value((!is_fixed).into());
                whole
            }
            Op::VectorShuffle => {
                let lanes = [value(0).leaves(), value(1).leaves()].concat();
                let lane = |&lane: &u32| lanes.get(lane as usize).cloned().unwrap_or(Data::Undefined);
                Data::Parts(args[2..].iter().map(lane).collect())
            }
            Op::Any | Op::All => {
                let op = if op == Op::Any { Op::LogicalOr } else { Op::LogicalAnd };
                value(0).leaves().into_iter().reduce(|a, b| lanewise(&[a, b], &|args| core(op, args))).unwrap()
            }
            Op::Select => self.filled(ty, &mut select(&value(0).leaves(), value(1).leaves(), value(2).leaves())),
            Op::ExtInst => {
                let op = GlslStd450Op::from_u32(args[1]).unwrap();
                lanewise(&all(2).collect::<Vec<_>>(), &|args| extended(op, args))
            }
            // An undefined truth is either one, so the other operand can decide alone.
            Op::LogicalAnd | Op::LogicalOr => {
                let decides = Data::Number((op == Op::LogicalOr).into());
                let lane = |pair: [Data; 2]| match pair.contains(&decides) {
                    true => decides.clone(),
                    false => lanewise(&pair, &|args| core(op, args)),
                };
                self.filled(ty, &mut value(0).leaves().into_iter().zip(value(1).leaves()).map(|pair| lane(pair.into())))
            }
            _ => lanewise(&all(0).collect::<Vec<_>>(), &|args| core(op, args)),
        };
    }
}

fn select(conditions: &[Data], yes: Vec<Data>, no: Vec<Data>) -> impl Iterator<Item = Data> {
    conditions.iter().cycle().zip(yes.into_iter().zip(no)).map(|(condition, (yes, no))| match condition {
        Data::Number(0) => no,
        Data::Undefined if yes != no => Data::Undefined,
        _ => yes,
    })
}

/// Applies an operation to each lane. A lane that is undefined in any operand is undefined in the result.
fn lanewise(args: &[Data], operation: &dyn Fn(&[u32]) -> Option<u32>) -> Data {
    if let Data::Parts(lanes) = &args[0] {
        let lane =
            |arg: &Data, lane: usize| if let Data::Parts(lanes) = arg { lanes[lane].clone() } else { arg.clone() };
        let result = |index| lanewise(&args.iter().map(|arg| lane(arg, index)).collect::<Vec<_>>(), operation);
        return Data::Parts((0..lanes.len()).map(result).collect());
    }
    let numbers: Option<Vec<_>> = args.iter().map(|arg| (*arg != Data::Undefined).then(|| arg.number())).collect();
    numbers.and_then(|numbers| operation(&numbers)).map_or(Data::Undefined, Data::Number)
}

fn core(op: Op, args: &[u32]) -> Option<u32> {
    let (a, b) = (args[0], args[args.len() - 1]);
    let (signed_a, signed_b) = (a as i32, b as i32);
    // The mask of a bit field, whose offset and count are the last two operands.
    let field = || {
        let offset = u64::from(args[args.len() - 2]);
        (offset + u64::from(b) <= 32).then(|| (((1u64 << b) - 1) << offset) as u32)
    };
    Some(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::SNegate => a.wrapping_neg(),
        Op::UDiv => a / b,
        Op::UMod => a % b,
        Op::SDiv => (signed_a / signed_b) as u32,
        Op::SRem => (signed_a % signed_b) as u32,
        Op::Not => !a,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::ShiftLeftLogical => a.checked_shl(b)?,
        Op::ShiftRightLogical => a.checked_shr(b)?,
        Op::ShiftRightArithmetic => signed_a.checked_shr(b)? as u32,
        Op::BitFieldUExtract => (a & field()?).unbounded_shr(args[1]),
        Op::BitFieldSExtract => ((a & field()?).unbounded_shl(32 - args[1] - b) as i32).unbounded_shr(32 - b) as u32,
        Op::BitFieldInsert => a & !field()? | args[1].unbounded_shl(args[2]) & field()?,
        Op::LogicalNot => a ^ 1,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        Op::ConvertUToF => (a as f32).to_bits(),
        Op::ConvertSToF => (signed_a as f32).to_bits(),
        _ => panic!("{op:?} is not run here"),
    })
}

fn extended(op: GlslStd450Op, args: &[u32]) -> Option<u32> {
    let signed = |index: usize| args[index] as i32;
    Some(match op {
        GlslStd450Op::UMin => args[0].min(args[1]),
        GlslStd450Op::UMax => args[0].max(args[1]),
        GlslStd450Op::SMin => signed(0).min(signed(1)) as u32,
        GlslStd450Op::SMax => signed(0).max(signed(1)) as u32,
        GlslStd450Op::UClamp => (args[1] <= args[2]).then(|| args[0].clamp(args[1], args[2]))?,
        GlslStd450Op::SClamp => (signed(1) <= signed(2)).then(|| signed(0).clamp(signed(1), signed(2)) as u32)?,
        GlslStd450Op::SAbs => signed(0).unsigned_abs(),
        GlslStd450Op::SSign => signed(0).signum() as u32,
        _ => panic!("{op:?} is not run here"),
    })
}
