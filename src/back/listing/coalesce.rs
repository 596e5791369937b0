//! Removing moves and clamps by having their producers do the work.
//!
//! ```text
//! fadd r2, r0.x, r1.x
//! mov  r3.zw, r2.xx        =>      fadd r3.zw, r0.xx, r1.xx
//! fmul r4, r2, r2                  fmul r4, r3.z, r3.z
//! ```
//!
//! A vector's lane is written once, so a producer's other readers can read it there. A phi's lane is written
//! on every way in, so only a producer with no other reader writes it, and only after its old value's last use.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{Alu, Data, Line, Listing, Register, Source};
use super::operands::bits;
use crate::ir::{BlockId, Op, Swizzle, Terminator};
use crate::target::Model;

/// A line, by its block and its index there.
type Site = (BlockId, usize);

/// How a register is used.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// A bit for each lane that is read.
    read: u32,
    readers: u32,
    /// How many ALU instructions write it, and the last of them.
    writers: u32,
    writer: Site,
}

impl Usage {
    fn note(usage: &mut [Usage], source: &Source) {
        if let Some((register, lanes)) = source.register() {
            usage[register].read |= bits(lanes);
            usage[register].readers += 1;
        }
    }
}

/// What one round removes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Clamps,
    Vectors { dots: bool },
    Phis { dots: bool },
}

impl Listing {
    /// Narrows each instruction to the lanes that are read, and drops those that have none.
    pub(super) fn drop_unread_lanes(&mut self) {
        let mut usage = vec![Usage::default(); self.widths.len()];
        for id in self.order.iter().rev() {
            let block = &mut self.blocks[id.index()];
            block.last_sources().for_each(|source| Usage::note(&mut usage, source));
            for line in block.lines.iter_mut().rev() {
                if let Line::Alu(alu) = line
                    && !self.phis.contains(&alu.dest)
                {
                    let is_read = |&pick: &usize| usage[alu.dest].read >> alu.mask[pick] & 1 == 1;
                    let picks: SmallVec<[usize; 4]> = (0..alu.mask.len()).filter(is_read).collect();
                    alu.reswizzle(picks.iter().map(|&pick| alu.mask[pick]).collect(), &picks);
                    if picks.is_empty() {
                        continue;
                    }
                }
                line.sources().for_each(|source| Usage::note(&mut usage, source));
            }
        }
        self.drop_empty_lines();
    }

    /// Turns each `fsat` into a `.sat` on its producer, if nothing else reads that.
    pub(super) fn fold_clamps(&mut self, model: &Model) {
        self.absorb(model, Round::Clamps);
    }

    /// Removes each move whose producer can write the move's lanes itself.
    pub(super) fn coalesce(&mut self, model: &Model, dots: bool) {
        self.absorb(model, Round::Vectors { dots });
        self.absorb(model, Round::Phis { dots });
    }

    fn absorb(&mut self, model: &Model, round: Round) {
        let mut usage = self.usage();
        // For a register whose producer now writes elsewhere: that register, and the lane for each of its own.
        let mut moved: FxHashMap<Register, (Register, [u8; 4])> = FxHashMap::default();
        for stretch in self.stretches() {
            // Lines are counted along the stretch.
            let (mut starts, mut now) = (FxHashMap::<BlockId, usize>::default(), 0);
            let mut last_read: FxHashMap<(Register, u8), usize> = FxHashMap::default();
            for block in stretch {
                starts.insert(block, now);
                for index in 0..self.blocks[block.index()].lines.len() {
                    if let Some((copy, register, site)) = self.candidate((block, index), &usage, model, round) {
                        let last = copy.mask.iter().filter_map(|&lane| last_read.get(&(copy.dest, lane))).max();
                        let is_unread_since = |start: &usize| last.is_none_or(|&last| last <= start + site.1);
                        if !self.phis.contains(&copy.dest) || starts.get(&site.0).is_some_and(is_unread_since) {
                            moved.insert(register, (copy.dest, self.redirect(site, &copy)));
                            usage[register].writers = 0;
                            self.alu_mut((block, index)).mask.clear();
                        }
                    }
                    let reads = self.blocks[block.index()].lines[index].sources().filter_map(Source::register);
                    for (register, lanes) in reads.filter(|read| self.phis.contains(&read.0)) {
                        last_read.extend(lanes.iter().map(|&lane| ((register, lane), now)));
                    }
                    now += 1;
                }
            }
        }
        self.drop_empty_lines();
        for source in self.blocks.iter_mut().flat_map(|block| block.sources_mut()) {
            if let Data::Register(register, lanes) = &mut source.data
                && let Some((home, new_lanes)) = moved.get(register)
            {
                *register = *home;
                lanes.iter_mut().for_each(|lane| *lane = new_lanes[usize::from(*lane)]);
            }
        }
    }

    /// The blocks, in runs that are entered only at the top and left only at the bottom.
    fn stretches(&self) -> Vec<Vec<BlockId>> {
        let mut ways_in = vec![0; self.blocks.len()];
        let targets = self.order.iter().flat_map(|id| self.blocks[id.index()].terminator.successors());
        targets.for_each(|target| ways_in[target.index()] += 1);
        let falls_through = |from: &BlockId, to: &BlockId| {
            matches!(self.blocks[from.index()].terminator, Terminator::Jump(target) if target == *to)
                && ways_in[to.index()] == 1
        };
        self.order.chunk_by(falls_through).map(<[BlockId]>::to_vec).collect()
    }

    /// If the line at `site` is a copy that its producer could do: the copy, its source, and the producer.
    fn candidate(&self, site: Site, usage: &[Usage], model: &Model, round: Round) -> Option<(Alu, Register, Site)> {
        let copying_op = if round == Round::Clamps { Some(Op::Fsat) } else { None };
        let copy = self.alu(site).filter(|copy| copy.op == copying_op)?;
        let (register, lanes) = copy.sources[0].plain()?;
        let Usage { read, readers, writers: 1, writer } = usage[register] else { return None };
        let producer = self.alu(writer)?;
        let (op, into_phi) = (producer.op?, self.phis.contains(&copy.dest));
        let suits = match round {
            Round::Clamps => readers == 1 && model.saturates(op),
            Round::Vectors { dots } => !into_phi && read == bits(lanes) && (dots || op != Op::Fdot),
            Round::Phis { dots } => into_phi && readers == 1 && (dots || op != Op::Fdot),
        };
        let fits = lanes.len() <= model.width(Some(op), producer.ty).into() && bits(lanes) & !bits(&producer.mask) == 0;
        (suits && fits && !self.phis.contains(&register)).then(|| (copy.clone(), register, writer))
    }

    /// Has the producer at `site` write what `copy` wrote. Returns the new lane for each of its old ones.
    fn redirect(&mut self, site: Site, copy: &Alu) -> [u8; 4] {
        let (producer, mut new_lanes) = (self.alu_mut(site), [0; 4]);
        let lanes: &Swizzle = copy.sources[0].register().expect("a copy reads a register").1;
        let picks: SmallVec<[usize; 4]> =
            lanes.iter().map(|lane| producer.mask.partition_point(|own| own < lane)).collect();
        lanes.iter().zip(&copy.mask).rev().for_each(|(&old, &new)| new_lanes[usize::from(old)] = new);
        producer.reswizzle(copy.mask.clone(), &picks);
        producer.dest = copy.dest;
        producer.saturate |= copy.op.is_some();
        new_lanes
    }

    fn usage(&self) -> Vec<Usage> {
        let mut usage = vec![Usage::default(); self.widths.len()];
        for &id in &self.order {
            let block = &self.blocks[id.index()];
            let sources = block.lines.iter().flat_map(Line::sources).chain(block.last_sources());
            sources.for_each(|source| Usage::note(&mut usage, source));
            for (index, line) in block.lines.iter().enumerate() {
                if let Line::Alu(alu) = line {
                    usage[alu.dest].writers += 1;
                    usage[alu.dest].writer = (id, index);
                }
            }
        }
        usage
    }

    fn alu(&self, (block, index): Site) -> Option<&Alu> {
        if let Line::Alu(alu) = &self.blocks[block.index()].lines[index] { Some(alu) } else { None }
    }

    fn alu_mut(&mut self, (block, index): Site) -> &mut Alu {
        let Line::Alu(alu) = &mut self.blocks[block.index()].lines[index] else { unreachable!("a site of arithmetic") };
        alu
    }

    fn drop_empty_lines(&mut self) {
        for block in &mut self.blocks {
            block.lines.retain(|line| !matches!(line, Line::Alu(alu) if alu.mask.is_empty()));
        }
    }
}
