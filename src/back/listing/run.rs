//! Running a listing, register by register.

use smallvec::SmallVec;

use super::code::{Alu, Data, Line, Listing, Operand, Source, Storage};
use crate::ir::interpret::{Runnable, Session};
use crate::ir::{BlockId, Freedoms, Lanes, Mode, Node, Op, Scalar, evaluate_lane};

impl Runnable for Listing {
    fn run(&self, session: &mut Session<'_>) {
        let mut registers =
            Registers(self.widths.iter().map(|&lanes| SmallVec::from_elem(None, lanes.into())).collect());
        for input in &self.inputs {
            registers.fill(&input.storage, &session.outside(input.leaf, input.storage.ty));
        }
        let mut next = Some(BlockId(0));
        while let Some(id) = next {
            let block = &self.blocks[id.index()];
            registers.run(&block.lines, session);
            let operands = registers.operands(&block.operands);
            next = session.leave(&slices(&operands));
            if let Some((_, moves)) = block.edges.iter().find(|edge| Some(edge.0) == next) {
                registers.run(moves, session);
            }
        }
    }
}

/// The bits in each lane of each register; `None` where they are undefined.
struct Registers(Vec<SmallVec<[Option<u64>; 4]>>);

impl Registers {
    fn run(&mut self, lines: &[Line], session: &mut Session<'_>) {
        for line in lines {
            match line {
                Line::Alu(alu) => self.compute(alu, session),
                Line::Fixed(fixed) => {
                    let operands = self.operands(&fixed.operands);
                    let result = session.execute(fixed.index, &slices(&operands));
                    if let Some(storage) = &fixed.result {
                        self.fill(storage, &result);
                    }
                }
            }
        }
    }

    fn compute(&mut self, alu: &Alu, session: &mut Session<'_>) {
        let values: SmallVec<[Lanes; 3]> = alu.sources.iter().map(|source| self.read(source)).collect();
        let result = match alu.op {
            None => values[0].clone(),
            Some(op) => {
                let typed = alu.sources.iter().zip(&values);
                let args: Vec<_> =
                    typed.map(|(source, lanes)| (source.ty.with_lanes(lanes.len() as u8), &lanes[..])).collect();
                let ty = alu.ty.with_lanes(if op == Op::Fdot { 1 } else { alu.mask.len() as u8 });
                session.compute(&Node::new(op, ty, &[], Mode::granting(Freedoms::empty()), 0), &args)
            }
        };
        for (&lane, value) in alu.mask.iter().zip(result.iter().cycle()) {
            let value =
                if alu.saturate { value.and_then(|value| evaluate_lane(Op::Fsat, value.ty, &[value])) } else { *value };
            self.0[alu.dest][usize::from(lane)] = value.map(|value| value.bits);
        }
    }

    fn read(&self, source: &Source) -> Lanes {
        let (ty, marks) = (source.ty, source.modifiers);
        let modified = |bits: Option<u64>| {
            let mut value = Scalar { ty, bits: bits? };
            if let Some((extract, index)) = source.extract {
                value = evaluate_lane(extract, ty, &[value, index])?;
            }
            marks.operations(ty).try_fold(value, |value, modifier| evaluate_lane(modifier, ty, &[value]))
        };
        match &source.data {
            Data::Register(register, lanes) => {
                lanes.iter().map(|&lane| modified(self.0[*register][usize::from(lane)])).collect()
            }
            Data::Immediate(lanes) => lanes.iter().copied().map(modified).collect(),
        }
    }

    fn operands(&self, operands: &[Operand]) -> Vec<Lanes> {
        operands.iter().map(|columns| columns.iter().flat_map(|column| self.read(column)).collect()).collect()
    }

    fn fill(&mut self, storage: &Storage, lanes: &Lanes) {
        for (&register, column) in storage.columns.iter().zip(lanes.chunks(storage.ty.lanes.into())) {
            self.0[register] = column.iter().map(|lane| lane.map(|lane| lane.bits)).collect();
        }
    }
}

fn slices(operands: &[Lanes]) -> Vec<&[Option<Scalar>]> {
    operands.iter().map(|lanes| &lanes[..]).collect()
}
