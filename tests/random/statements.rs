//! Random skeletons.

use eggshade::internals::ir::{
    Block, BlockId, Builder, Exit, Freedoms, Inst, InstKind, Leaf, Memory, Merge, Mode, Op, Phi, Stage, Terminator,
    Type, Value, scalarize,
};

use super::{Floats, Generator};

const MAX_NESTING: u32 = 2;

impl Generator {
    pub(super) fn body(&mut self) {
        let count = 2 + self.random.below(4);
        self.statements(count, 0);
        if self.function.stage == Stage::Vertex && self.random.one_in(2) {
            let position = self.expression(Type::F32.with_lanes(4), 3);
            self.store(position, Some(Memory::POSITION));
        }
        for _ in 0..2 {
            let recent = self.pool[self.pool.len() - 1 - self.random.below(self.pool.len().min(4))];
            self.store(recent, None);
        }
    }

    fn statements(&mut self, count: usize, nesting: u32) {
        for _ in 0..count {
            self.float_bits = self.random.pick(&[32, 32, 32, 32, 16, 16, 64]);
            let strict = Mode::granting(Freedoms::empty());
            self.mode = match (self.floats, self.random.below(12)) {
                (Floats::Strict, _) | (_, 0) => strict,
                (_, 1) => Mode::granting(Freedoms::from_bits_truncate(self.random.bits() as u8) - Freedoms::REASSOC),
                (_, 2) => Mode { relaxed: true, ..Mode::FREE },
                _ => Mode::FREE,
            };
            match self.random.below(if nesting < MAX_NESTING { 14 } else { 9 }) {
                0..=3 => {
                    let ty = self.any_type();
                    let value = self.expression(ty, 3);
                    self.store(value, None);
                }
                4..=6 => self.lane_by_lane(),
                7 => self.texture(),
                8 => self.guarded_division(),
                9 | 10 => self.selection(nesting + 1),
                11 => self.switch(nesting + 1),
                _ => self.counted_loop(nesting + 1),
            }
        }
        let value = self.expression(Type::F32, 1);
        self.pool.push(value);
    }

    /// A new leaf: from outside, or loaded here.
    pub(super) fn leaf(&mut self, ty: Type) -> Value {
        let uniform = self.random.one_in(3);
        let name = Some(format!("v{}", self.function.leaves.len()));
        let leaf = self.function.add_leaf(ty, Leaf { uniform, name, ..Leaf::default() });
        if self.random.one_in(2) {
            let (name, kind) =
                if uniform { ("load_ubo", InstKind::LoadUniform) } else { ("load_input", InstKind::LoadInput) };
            self.push(Inst { name: name.into(), kind, result: Some(leaf), removable: true, ..Inst::default() });
        }
        self.pool.push(leaf);
        leaf
    }

    fn push(&mut self, inst: Inst) {
        // Loads that differ in nothing else give different values by their tags.
        let tag = self.function.leaves.len() as u32;
        self.function[self.block].insts.push(Inst { tag, ..inst });
    }

    fn store(&mut self, value: Value, writes: Option<Memory>) {
        let ty = self.function.graph.ty(value);
        let all = (1 << ty.lanes) - 1;
        let mask = if self.random.one_in(4) { 1 + self.random.below(all) } else { all };
        let write_mask = (!ty.is_matrix()).then_some(mask as u16);
        let (name, kind) = ("store_output".into(), InstKind::StoreOutput);
        self.push(Inst { name, kind, args: vec![value], writes, write_mask, ..Inst::default() });
    }

    fn texture(&mut self) {
        let args = vec![self.expression(Type::F32.with_lanes(2), 2)];
        let texel = self.function.add_leaf(Type::F32.with_lanes(4), Leaf::default());
        let (name, kind, result) = ("tex".into(), InstKind::Texture, Some(texel));
        self.push(Inst { name, kind, args, result, removable: true, ..Inst::default() });
        self.pool.push(texel);
    }

    /// Vector arithmetic spelled in scalars, some of which are used again.
    fn lane_by_lane(&mut self) {
        let ty = self.any_type().scalar().with_lanes(self.random.pick(&[2, 3, 4]));
        let vector = self.expression(ty, 3);
        let renamed = self.function.graph.rewrite([vector], |graph, _, node| scalarize(graph, node, &|_| false));
        let value = renamed[usize::from(vector)];
        let lanes = self.function.graph.scalars(value);
        self.pool.extend(lanes);
        if !self.random.one_in(4) {
            self.store(value, None);
        }
    }

    fn add_block(&mut self) -> BlockId {
        self.function.blocks.push(Block::default());
        BlockId(self.function.blocks.len() as u32 - 1)
    }

    fn end_block(&mut self, terminator: Terminator, merge: Option<Merge>) {
        (self.function[self.block].terminator, self.function[self.block].merge) = (terminator, merge);
    }

    /// Writes each arm with `fill`, which gives a value for each of `types`; joins those in `merge`.
    fn arms(
        &mut self,
        arms: &[BlockId],
        merge: BlockId,
        types: &[Type],
        fill: &dyn Fn(&mut Self, usize) -> Vec<Value>,
    ) {
        let (head, known) = (self.block, self.pool.len());
        let results: Vec<Value> = types.iter().map(|&ty| self.function.add_leaf(ty, Leaf::default())).collect();
        let mut phis: Vec<Phi> = results.iter().map(|&result| Phi { result, incoming: Vec::new() }).collect();
        for (index, &arm) in arms.iter().enumerate() {
            // An empty arm is an edge straight to the merge block.
            self.block = if arm == merge { head } else { arm };
            let values =
                if arm == merge { types.iter().map(|&ty| self.expression(ty, 1)).collect() } else { fill(self, index) };
            if index > 0 && arm != merge && self.random.one_in(12) {
                self.end_block(Terminator::Exit(Exit::Kill, Vec::new()), None);
            } else {
                phis.iter_mut().zip(values).for_each(|(phi, value)| phi.incoming.push((self.block, value)));
                if arm != merge {
                    self.end_block(Terminator::Jump(merge), None);
                }
            }
            self.pool.truncate(known);
        }
        (self.function[merge].phis, self.block) = (phis, merge);
        self.pool.extend(results);
    }

    fn random_arms(&mut self, arms: &[BlockId], merge: BlockId, nesting: u32) {
        let types: Vec<Type> = (0..self.random.below(3)).map(|_| self.any_type()).collect();
        self.arms(arms, merge, &types, &|generator, _| {
            let count = generator.random.below(2);
            generator.statements(count, nesting);
            types.iter().map(|&ty| generator.expression(ty, 2)).collect()
        });
    }

    fn branch(&mut self, condition: Value) -> ([BlockId; 2], BlockId) {
        let (then, merge) = (self.add_block(), self.add_block());
        let targets = [then, if self.random.one_in(3) { merge } else { self.add_block() }];
        self.end_block(Terminator::Branch { condition, targets }, Some(Merge::Selection(merge)));
        (targets, merge)
    }

    fn selection(&mut self, nesting: u32) {
        let condition = self.expression(Type::BOOL, 2);
        let (arms, merge) = self.branch(condition);
        self.random_arms(&arms, merge, nesting);
    }

    /// `d > 0 ? n / d : n`.
    fn guarded_division(&mut self) {
        let ty = Type::int(self.random.pick(&[32, 32, 16, 64]));
        let (dividend, divisor, zero) = (self.expression(ty, 1), self.expression(ty, 1), self.integer(ty, 0));
        let condition = self.op(Op::Ilt, &[zero, divisor]);
        let op = self.random.pick(&[Op::Udiv, Op::Umod, Op::Idiv, Op::Irem, Op::Imod]);
        let (arms, merge) = self.branch(condition);
        self.arms(&arms, merge, &[ty], &|generator, arm| {
            vec![if arm == 0 { generator.op(op, &[dividend, divisor]) } else { dividend }]
        });
        self.store(self.pool[self.pool.len() - 1], None);
    }

    fn switch(&mut self, nesting: u32) {
        let (value, three) = (self.expression(Type::I32, 1), self.integer(Type::I32, 3));
        let selector = self.op(Op::Iand, &[value, three]);
        let (arms, merge) = ([(); 3].map(|()| self.add_block()), self.add_block());
        let cases = vec![(0, arms[0]), (1, arms[1]), (3, arms[1])];
        self.end_block(Terminator::Switch { selector, cases, default: arms[2] }, Some(Merge::Selection(merge)));
        self.random_arms(&arms, merge, nesting);
    }

    /// A loop that carries a counter and two values, which may trade places. It tests at its top or its bottom.
    fn counted_loop(&mut self, nesting: u32) {
        let (ty, rounds) = (self.any_type(), 1 + self.random.below(3) as u64);
        let first = [self.integer(Type::I32, 0), self.expression(ty, 1), self.expression(ty, 1)];
        let (before, [header, body, latch, exit]) = (self.block, [(); 4].map(|()| self.add_block()));
        self.end_block(Terminator::Jump(header), None);
        let carried = [Type::I32, ty, ty].map(|ty| self.function.add_leaf(ty, Leaf::default()));
        self.pool.extend(carried);
        self.block = header;
        let (limit, one, tests_first) =
            (self.integer(Type::I32, rounds), self.integer(Type::I32, 1), self.random.one_in(2));
        let condition = self.op(Op::Ilt, &[carried[0], limit]);
        let test = |again| Terminator::Branch { condition, targets: [again, exit] };
        self.end_block(
            if tests_first { test(body) } else { Terminator::Jump(body) },
            Some(Merge::Loop { exit, latch }),
        );

        let known = self.pool.len();
        self.block = body;
        self.statements(1, nesting);
        let mut next = [self.op(Op::Iadd, &[carried[0], one]), carried[2], carried[1]];
        for index in 1..3 {
            if !self.random.one_in(3) {
                next[index] = self.update(carried[index]);
            }
        }
        self.end_block(Terminator::Jump(latch), None);
        self.block = latch;
        self.end_block(if tests_first { Terminator::Jump(header) } else { test(header) }, None);
        let phi =
            |index: usize| Phi { result: carried[index], incoming: vec![(before, first[index]), (latch, next[index])] };
        self.function[header].phis = (0..3).map(phi).collect();
        if tests_first {
            self.pool.truncate(known);
        }
        self.block = exit;
        self.store(carried[1], None);
    }

    /// A new value for a carried one, from its own lanes in another order.
    fn update(&mut self, old: Value) -> Value {
        let ty = self.function.graph.ty(old);
        let turned: Vec<u8> = (0..ty.lanes).map(|lane| (lane + 1) % ty.lanes).collect();
        let own = if ty.is_matrix() || self.random.one_in(2) { old } else { self.function.graph.swizzle(old, &turned) };
        let other = self.expression(ty, 2);
        if self.random.one_in(4) {
            own
        } else {
            self.op(if ty.is_float() { Op::Fadd } else { Op::Ixor }, &[own, other])
        }
    }
}
