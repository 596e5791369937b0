//! Runs the integer subset of SPIR-V that the random programs use. It shares no logic with the passes that it
//! checks, and knows variables, calls and phis as the specification has them.

use std::collections::HashMap;

use eggshade::spirv::instructions;
use spirv::Op;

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
            Self::Parts(parts) => &mut parts[index as usize],
            _ => panic!("{data:?} has no parts"),
        })
    }

    fn lanes(&self) -> Vec<Data> {
        if let Self::Parts(parts) = self { parts.clone() } else { vec![self.clone()] }
    }
}

struct Machine<'a> {
    code: Vec<(Op, &'a [u32])>,
    /// Where each type, function and label is.
    places: HashMap<u32, usize>,
    values: HashMap<u32, Data>,
    memory: Vec<Data>,
    /// What was stored to the buffer, in order.
    stores: Vec<u32>,
    buffer: usize,
}

/// The values that a module stores to its one buffer, whose members all start as `input`.
pub fn run(words: &[u32], input: u32) -> Vec<u32> {
    let code: Vec<_> = instructions(words).map(|inst| (inst.op().unwrap(), inst.operands())).collect();
    let named = code.iter().enumerate().filter_map(|(at, &(op, operands))| match op {
        Op::Function => Some((operands[1], at)),
        _ => (op == Op::Label || op.is_type()).then(|| (operands[0], at)),
    });
    let (places, values) = (named.collect(), HashMap::new());
    let mut machine = Machine { code: code.clone(), places, values, memory: vec![], stores: vec![], buffer: 0 };
    for &(op, operands) in code.iter().take_while(|(op, _)| *op != Op::Function) {
        if op.is_constant() || matches!(op, Op::Variable | Op::Undef) {
            machine.compute(op, operands);
        }
        if op == Op::Variable && operands[2] == spirv::StorageClass::Uniform as u32 {
            machine.buffer = machine.memory.len() - 1;
            machine.memory[machine.buffer] = machine.filled(machine.pointee(operands[0]), &Data::Number(input));
        }
    }
    machine.call(code.iter().find(|(op, _)| *op == Op::EntryPoint).unwrap().1[1], &[]);
    machine.stores
}

impl Machine<'_> {
    fn pointee(&self, pointer: u32) -> u32 {
        self.code[self.places[&pointer]].1[2]
    }

    fn filled(&self, ty: u32, with: &Data) -> Data {
        match self.code[self.places[&ty]] {
            (Op::TypeVector, &[_, _, count]) => Data::Parts(vec![with.clone(); count as usize]),
            (Op::TypeArray, &[_, element, count]) => {
                Data::Parts(vec![self.filled(element, with); self.values[&count].number() as usize])
            }
            (Op::TypeStruct, [_, members @ ..]) => {
                Data::Parts(members.iter().map(|&ty| self.filled(ty, with)).collect())
            }
            _ => with.clone(),
        }
    }

    fn call(&mut self, function: u32, args: &[Data]) -> Data {
        let (mut at, mut args, mut block) = (self.places[&function], args.iter(), 0);
        loop {
            at += 1;
            let (op, operands) = self.code[at];
            let number = |index: usize| self.values[&operands[index]].number();
            let target = match op {
                Op::Return => return Data::Undefined,
                Op::ReturnValue => return self.values[&operands[0]].clone(),
                Op::Branch => operands[0],
                Op::BranchConditional => operands[2 - number(0) as usize],
                Op::Switch => {
                    operands[2..].chunks(2).find(|case| case[0] == number(0)).map_or(operands[1], |case| case[1])
                }
                Op::SelectionMerge | Op::LoopMerge | Op::Phi => continue,
                Op::FunctionParameter => {
                    self.values.insert(operands[1], args.next().unwrap().clone());
                    continue;
                }
                Op::Label => {
                    let from = std::mem::replace(&mut block, operands[0]);
                    let phis = self.code[at + 1..].iter().take_while(|(op, _)| *op == Op::Phi);
                    let chosen = |phi: &[u32]| phi[2..].chunks(2).find(|edge| edge[1] == from).unwrap()[0];
                    let results: Vec<_> = phis.map(|(_, phi)| (phi[1], self.values[&chosen(phi)].clone())).collect();
                    self.values.extend(results);
                    continue;
                }
                _ => {
                    self.compute(op, operands);
                    continue;
                }
            };
            at = self.places[&target] - 1;
        }
    }

    fn compute(&mut self, op: Op, operands: &[u32]) {
        let (ty, args) = (operands[0], &operands[2..]);
        let value = |index: usize| self.values[&args[index]].clone();
        let all = |from: usize| (from..args.len()).map(value);
        let result = match op {
            Op::Store => {
                let Data::Pointer(cell, path) = &self.values[&operands[0]] else { panic!("no pointer") };
                let stored = self.values[&operands[1]].clone();
                self.stores.extend((*cell == self.buffer).then(|| stored.number()));
                return *self.memory[*cell].at(path) = stored;
            }
            Op::Load | Op::AccessChain => match value(0) {
                Data::Pointer(cell, path) if op == Op::Load => self.memory[cell].at(&path).clone(),
                Data::Pointer(cell, path) => {
                    Data::Pointer(cell, path.into_iter().chain(all(1).map(|i| i.number())).collect())
                }
                other => panic!("{other:?} is no pointer"),
            },
            Op::Variable => {
                let contents = all(1).next().unwrap_or_else(|| self.filled(self.pointee(ty), &Data::Undefined));
                self.memory.push(contents);
                Data::Pointer(self.memory.len() - 1, Vec::new())
            }
            Op::FunctionCall => self.call(args[0], &all(1).collect::<Vec<_>>()),
            Op::Constant => Data::Number(args[0]),
            Op::ConstantTrue | Op::ConstantFalse => Data::Number((op == Op::ConstantTrue).into()),
            Op::Undef => self.filled(ty, &Data::Undefined),
            Op::CompositeConstruct if self.code[self.places[&ty]].0 == Op::TypeVector => {
                Data::Parts(all(0).flat_map(|part| part.lanes()).collect())
            }
            Op::CompositeConstruct | Op::ConstantComposite => Data::Parts(all(0).collect()),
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
                let lanes = [value(0).lanes(), value(1).lanes()].concat();
                Data::Parts(args[2..].iter().map(|&lane| lanes[lane as usize].clone()).collect())
            }
            _ => lanewise(op, &all(0).collect::<Vec<_>>()),
        };
        self.values.insert(operands[1], result);
    }
}

fn lanewise(op: Op, args: &[Data]) -> Data {
    if let Data::Parts(lanes) = &args[0] {
        let lane = |lane: usize| lanewise(op, &args.iter().map(|arg| arg.lanes()[lane].clone()).collect::<Vec<_>>());
        return Data::Parts((0..lanes.len()).map(lane).collect());
    }
    if op == Op::Select {
        return args[2 - args[0].number() as usize].clone();
    }
    let (a, b) = (args[0].number(), args[args.len() - 1].number());
    Data::Number(match op {
        Op::Bitcast | Op::CopyObject => a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::LogicalOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::ShiftRightLogical => a >> b,
        Op::LogicalNot => a ^ 1,
        Op::IEqual => (a == b).into(),
        Op::INotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        _ => panic!("{op:?} is not run here"),
    })
}
