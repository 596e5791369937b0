//! Spelling in simpler operations what SPIR-V lacks, or defines for fewer inputs than NIR does.
//!
//! ```text
//! before   ishl(a, n)              b2f32(c)
//! after    ishl(a, iand(n, 31))    bcsel(c, 1.0, 0.0)
//! ```

use std::borrow::Cow;

use crate::analysis::facts::Facts;
use crate::ir::{Builder, Function, Graph, InstKind, Mode, Node, Op, Operand, Scalar, Type, Value, expand, scalarize};

/// The function with only nodes that have an instruction.
pub fn legalize(function: &Function) -> Cow<'_, Function> {
    let graph = &function.graph;
    if (0..graph.len()).all(|index| is_legal(graph, &graph[index.into()])) {
        return Cow::Borrowed(function);
    }
    let mut function = function.clone();
    // A sampler finds the direction of a cube coordinate itself.
    let textures =
        function.blocks.iter_mut().flat_map(|block| &mut block.insts).filter(|inst| inst.kind == InstKind::Texture);
    for coordinate in textures.filter_map(|inst| inst.args.get_mut(1)) {
        if graph[*coordinate].op == Op::Fdirection {
            *coordinate = graph[*coordinate].args()[0];
        }
    }
    function.rewrite(&function.slots(), |graph, _, node| Legal(graph).add(node));
    Cow::Owned(function)
}

fn is_legal(graph: &Graph, node: &Node) -> bool {
    let args = node.args();
    let is_scalar = |&arg: &Value| graph.ty(arg).is_scalar();
    match node.op {
        Op::Fmulz | Op::Ffmaz | Op::Ubfe | Op::Ibfe | Op::Fdirection => false,
        Op::ExtractU8 | Op::ExtractI8 | Op::ExtractU16 | Op::ExtractI16 => false,
        Op::F2f16Rtz | Op::Bfi | Op::Urol | Op::Uror => false,
        Op::UaddSat | Op::UsubSat | Op::IaddSat | Op::IsubSat => false,
        Op::PackHalf2x16Split | Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY => false,
        op if op.counts_bits() => graph.ty(args[0]).bits == 32,
        Op::BitfieldInsert => {
            args[2..].iter().all(|&arg| graph[arg].op == Op::Const) && { graph[args[2]].imm + graph[args[3]].imm <= 32 }
        }
        Op::Ishl | Op::Ishr | Op::Ushr => match graph.constants(args[1]) {
            Some(counts) => counts.iter().all(|count| count.bits < node.ty.bits.into()),
            None => node.imm == Node::COUNT_IN_RANGE || Facts::nearby(graph, args[1]).is_below(node.ty.bits.into()),
        },
        Op::UbitfieldExtract | Op::IbitfieldExtract => args[1..].iter().all(is_scalar),
        op if op.is_lanewise() && node.ty.is_matrix() => op == Op::Fmul && args.iter().any(is_scalar),
        op => !is_from_bool(op) && !changes_nothing(graph, node),
    }
}

fn is_from_bool(op: Op) -> bool {
    op.signature().operands == [Operand::Sized(Type::BOOL)]
}

/// SPIR-V has no conversion of a type to itself.
fn changes_nothing(graph: &Graph, node: &Node) -> bool {
    let signature = node.op.signature();
    let converts = !matches!(signature.operands, [Operand::Sized(_)]) && matches!(signature.result, Operand::Sized(_));
    converts && matches!(node.args(), &[arg] if graph.ty(arg) == node.ty)
}

/// A builder that adds only legal nodes.
struct Legal<'a>(&'a mut Graph);

impl Builder for Legal<'_> {
    fn node(&self, value: Value) -> Node {
        self.0[value]
    }

    fn intern(&mut self, node: Node) -> Value {
        if is_legal(self.0, &node) {
            return self.0.intern(node);
        }
        let (args, ty) = (node.args(), node.ty);
        match node.op {
            Op::Fmulz | Op::Ffmaz => self.zero_wins(node),
            Op::ExtractU8 | Op::ExtractI8 => self.extract(args, 8, node.op == Op::ExtractI8),
            Op::ExtractU16 | Op::ExtractI16 => self.extract(args, 16, node.op == Op::ExtractI16),
            Op::Ubfe => self.masked_field(Op::UbitfieldExtract, args),
            Op::Ibfe => self.masked_field(Op::IbitfieldExtract, args),
            Op::UbitfieldExtract | Op::IbitfieldExtract => scalarize(self.0, node, &|_| true),
            Op::Ishl | Op::Ishr | Op::Ushr => {
                let count = self.with_number(Op::Iand, args[1], u64::from(ty.bits) - 1);
                self.shift(node.op, args[0], count)
            }
            Op::PackHalf2x16Split | Op::UnpackHalf2x16SplitX | Op::UnpackHalf2x16SplitY => self.halves(node),
            Op::Bfi if let Some([offset, count]) = self.field_of_mask(args[0]) => {
                self.op(Op::BitfieldInsert, &[args[2], args[1], offset, count], Mode::FREE)
            }
            _ if let Some(spelled) = node.fallback(self) => spelled,
            op if is_from_bool(op) => {
                let one = if ty.is_float() { Scalar::from_float(ty, 1.0) } else { Scalar::new(ty, 1) };
                let choices = [args[0], self.constant(one), self.constant(Scalar::new(ty, 0))];
                self.op(Op::Bcsel, &choices, Mode::FREE)
            }
            _ if changes_nothing(self.0, &node) => args[0],
            _ => expand(self, node).expect("what is left is compound, or works on matrices"),
        }
    }
}

impl Legal<'_> {
    /// An integer operation, folded if its operands are constants.
    fn integer(&mut self, op: Op, args: &[Value]) -> Value {
        let ty = self.result_type(op, args).expect("an integer operation on integers");
        let node = Node::new(op, ty, args, Mode::FREE, 0);
        self.constant_fold(&node).unwrap_or_else(|| self.add(node))
    }

    fn with_number(&mut self, op: Op, value: Value, number: u64) -> Value {
        let number = self.constant(Scalar::new(self.ty(value), number));
        self.integer(op, &[value, number])
    }

    /// `number - value`.
    fn rest_of(&mut self, number: u64, value: Value) -> Value {
        let negated = self.integer(Op::Ineg, &[value]);
        self.with_number(Op::Iadd, negated, number)
    }

    /// A shift whose count is below the width, or whose result is not defined anyway.
    fn shift(&mut self, op: Op, value: Value, count: Value) -> Value {
        let counts = self.constants(count);
        if self.ty(count).is_scalar() && counts.as_ref().is_some_and(|counts| counts[0].bits == 0) {
            return value;
        }
        let imm = if counts.is_some() { 0 } else { Node::COUNT_IN_RANGE };
        self.try_op(op, &[value, count], Mode::FREE, imm).expect("a shift of an integer by 32 bits")
    }

    /// Shifts and a mask, which is the form in which drivers know a byte or a word.
    fn extract(&mut self, args: &[Value], size: u64, signed: bool) -> Value {
        let bits = u64::from(self.ty(args[0]).bits);
        let index = self.integer(Op::U2u32, &args[1..]);
        let offset = self.with_number(Op::Imul, index, size);
        let top = bits.saturating_sub(size);
        let is_top = self.constants(offset).is_some_and(|offsets| offsets.iter().all(|offset| offset.bits == top));
        if !signed {
            let low = self.shift(Op::Ushr, args[0], offset);
            return if is_top { low } else { self.with_number(Op::Iand, low, (1 << size) - 1) };
        }
        let above = self.rest_of(top, offset);
        let (high, down) = (self.shift(Op::Ishl, args[0], above), self.constant(Scalar::new(Type::I32, top)));
        self.shift(Op::Ishr, high, down)
    }

    /// NIR takes five bits of the offset and of the count, and stops at the top of the word.
    fn masked_field(&mut self, op: Op, args: &[Value]) -> Value {
        let [offset, count] = [args[1], args[2]].map(|arg| self.with_number(Op::Iand, arg, 31));
        let room = self.rest_of(32, offset);
        let count = self.integer(Op::Umin, &[count, room]);
        self.op(op, &[args[0], offset, count], Mode::FREE)
    }

    /// The offset and the length of a constant mask whose set bits lie together.
    fn field_of_mask(&mut self, mask: Value) -> Option<[Value; 2]> {
        let mask = self.node(mask).constant()?.bits;
        let (offset, count) = (mask.trailing_zeros() % 64, mask.count_ones());
        (mask >> offset == Scalar::mask(count as u8))
            .then(|| [offset, count].map(|number| self.constant(Scalar::new(Type::I32, number.into()))))
    }

    /// SPIR-V packs and unpacks both halves of one word at once.
    fn halves(&mut self, node: Node) -> Value {
        let lanes = (0..node.ty.lanes).map(|lane| {
            let args: Vec<Value> = node.args().iter().map(|&arg| self.lane(arg, lane)).collect();
            if node.op == Op::PackHalf2x16Split {
                let pair = self.vec(&args);
                return self.op(Op::PackHalf2x16, &[pair], node.mode);
            }
            let pair = self.op(Op::UnpackHalf2x16, &args, node.mode);
            self.lane(pair, (node.op == Op::UnpackHalf2x16SplitY).into())
        });
        let lanes: Vec<Value> = lanes.collect();
        self.vec(&lanes)
    }

    /// Each factor becomes +0 where either is zero.
    fn zero_wins(&mut self, node: Node) -> Value {
        let (mut args, zero) = (node.args().to_vec(), self.float(node.ty, 0.0));
        let tests = [args[0], args[1]].map(|factor| self.op(Op::Feq, &[factor, zero], node.mode));
        let either = self.op(Op::Ior, &tests, Mode::FREE);
        args[..2].iter_mut().for_each(|factor| *factor = self.op(Op::Bcsel, &[either, zero, *factor], Mode::FREE));
        self.op(if node.op == Op::Fmulz { Op::Fmul } else { Op::Ffma }, &args, node.mode)
    }
}
