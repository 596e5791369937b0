//! Random expressions: any operation of the table, and the shapes that rules look for.

use eggshade::internals::ir::{Builder, Kind, Node, Op, Operand, Origin, Properties, Scalar, Type, Value};

use super::Generator;

const FLOATS: [f64; 12] = [0.0, 1.0, 1.0, -1.0, 0.5, 2.0, 2.0, 4.0, 3.0, -0.0, 0.3, 255.0];
const INTEGERS: [u64; 14] = [0, 1, 1, 2, 3, 4, 7, 8, 16, 24, 0xff, 0xff00, 0xffff, u64::MAX];
const COMMON_FLOAT_OPS: [Op; 12] = {
    use Op::{Fabs, Fadd, Fdiv, Fmax, Fmin, Fmul, Fneg, Fsat, Fsub};
    [Fadd, Fadd, Fmul, Fmul, Fmul, Fsub, Fneg, Fabs, Fsat, Fmin, Fmax, Fdiv]
};

impl Generator {
    pub(super) fn any_type(&mut self) -> Type {
        let lanes = self.random.pick(&[1, 1, 2, 3, 4]);
        match self.random.below(16) {
            0 => Type::BOOL.with_lanes(lanes),
            1..=4 => self.lane_type(Operand::Int).with_lanes(lanes),
            5 if lanes > 1 => Type::F32.with_lanes(lanes).with_columns(self.random.pick(&[2, 3, lanes])),
            _ => Type::float(self.float_bits).with_lanes(lanes),
        }
    }

    fn lane_type(&mut self, operand: Operand) -> Type {
        match operand {
            Operand::Sized(ty) => ty,
            Operand::Float if self.random.one_in(6) => Type::float(self.random.pick(&[16, 32, 64])),
            Operand::Float => Type::float(self.float_bits),
            Operand::Logic if self.random.one_in(4) => Type::BOOL,
            _ => Type::int(self.random.pick(&[32, 32, 32, 32, 16, 16, 8, 64])),
        }
    }

    /// An operation here, in the statement's mode.
    pub(super) fn op(&mut self, op: Op, args: &[Value]) -> Value {
        let guard = if op.has(Properties::GUARDED) { Node::guarded_by(self.block) } else { 0 };
        let value = self.function.graph.try_op(op, args, self.mode, guard).unwrap_or_else(|| panic!("ill-typed {op}"));
        self.made += 1;
        let (block, slot) = (self.block, self.function[self.block].insts.len() as u32);
        self.function.set_origin(value, Origin { block, slot, tag: self.made, ..Origin::default() });
        self.pool.push(value);
        value
    }

    pub(super) fn integer(&mut self, ty: Type, bits: u64) -> Value {
        self.function.graph.constant(Scalar::new(ty, bits))
    }

    /// A value of this type, with about `depth` levels of operations.
    pub(super) fn expression(&mut self, ty: Type, depth: u32) -> Value {
        if depth == 0 || self.random.one_in(10) {
            return self.atom(ty);
        }
        let value = match self.random.below(10) {
            _ if ty.is_matrix() => self.matrix(ty, depth - 1),
            0 => self.shuffle(ty, depth - 1),
            1..=3 if ty.is_float() => self.float_shape(ty, depth - 1),
            1..=3 if !ty.is_bool() => self.integer_shape(ty, depth - 1),
            4..=7 if ty.is_float() => {
                let op = self.random.pick(&COMMON_FLOAT_OPS);
                self.lanewise(op, ty, depth - 1)
            }
            _ => {
                let gives = |op: &Op| {
                    op.is_lanewise() && op.signature().result.admits(ty) && (*op != Op::Bitcast || ty.bits >= 16)
                };
                let op = self.random.pick(&Op::ALL.iter().copied().filter(gives).collect::<Vec<Op>>());
                self.lanewise(op, ty, depth - 1)
            }
        };
        self.function.graph.splat(value, ty.lanes)
    }

    fn atom(&mut self, ty: Type) -> Value {
        let graph = &self.function.graph;
        let fits =
            |&value: &Value| graph.ty(value) == ty || (!ty.is_matrix() && graph.ty(value).with_lanes(1) == ty.scalar());
        let known: Vec<Value> = self.pool.iter().rev().copied().filter(fits).take(8).collect();
        match self.random.below(80) {
            0 => self.function.graph.undef(ty),
            1..=14 => self.constant(ty),
            15..=66 if !known.is_empty() => {
                let value = self.random.pick(&known);
                self.lanes_from(value, ty)
            }
            _ if ty.is_scalar() && self.random.one_in(2) => {
                let vector = self.leaf(ty.with_lanes(4));
                self.lanes_from(vector, ty)
            }
            _ => self.leaf(ty),
        }
    }

    /// `value` itself if it has this type, mostly; or else some of its lanes.
    fn lanes_from(&mut self, value: Value, ty: Type) -> Value {
        let own = self.function.graph.ty(value);
        if own == ty && (ty.is_matrix() || !self.random.one_in(5)) {
            return value;
        }
        let lanes: Vec<u8> = (0..ty.lanes).map(|_| self.random.below(own.lanes.into()) as u8).collect();
        self.function.graph.swizzle(value, &lanes)
    }

    fn constant(&mut self, ty: Type) -> Value {
        let distinct = if self.random.one_in(2) { 1 } else { ty.size() };
        let lane = |_| match ty.kind {
            Kind::Float => self.function.graph.float(ty, self.random.pick(&FLOATS)),
            _ => self.function.graph.constant(Scalar::new(ty, self.random.pick(&INTEGERS))),
        };
        let scalars: Vec<Value> = (0..distinct).map(lane).collect();
        self.function.graph.gather(ty, &scalars.repeat(ty.size() / distinct))
    }

    /// Lanes of one or two other values.
    fn shuffle(&mut self, ty: Type, depth: u32) -> Value {
        let sources = [(); 2].map(|()| {
            let lanes = self.random.pick(&[1, 1, 2, 3, 4]);
            self.expression(ty.with_lanes(lanes), depth)
        });
        let lane = |_| {
            let source = self.random.pick(&sources);
            self.lanes_from(source, ty.scalar())
        };
        let scalars: Vec<Value> = (0..ty.lanes).map(lane).collect();
        self.function.graph.vec(&scalars)
    }

    fn lanewise(&mut self, op: Op, ty: Type, depth: u32) -> Value {
        use Op::{ExtractI8, ExtractI16, ExtractU8, ExtractU16, IbitfieldExtract, UbitfieldExtract};
        let signature = op.signature();
        let shared = match signature.result {
            Operand::Sized(_) => self.lane_type(signature.operands[0]),
            Operand::Flipped if ty.is_float() => Type::int(ty.bits),
            Operand::Flipped => Type::float(ty.bits),
            _ => ty.scalar(),
        };
        let mut args = Vec::new();
        for (index, &operand) in signature.operands.iter().enumerate() {
            let lane = if let Operand::Sized(sized) = operand { sized } else { shared };
            let below = |generator: &mut Self, bound: u8| {
                let small = generator.random.below(bound.max(1).into());
                generator.integer(lane, small as u64)
            };
            args.push(match op {
                ExtractU8 | ExtractI8 if index > 0 => below(self, ty.bits / 8),
                ExtractU16 | ExtractI16 if index > 0 => below(self, ty.bits / 16),
                UbitfieldExtract | IbitfieldExtract if index > 0 => below(self, ty.bits / 2 + 1),
                _ if index > 0 && self.random.one_in(4) => self.expression(lane, depth),
                _ => self.expression(lane.with_lanes(ty.lanes), depth),
            });
        }
        self.op(op, &args)
    }

    fn float_shape(&mut self, ty: Type, depth: u32) -> Value {
        let [a, b] = [(); 2].map(|()| self.expression(ty, depth));
        let [zero, one] = [0.0, 1.0].map(|number| self.function.graph.float(ty, number));
        let lanes = self.random.pick(&[2, 3, 3, 4]);
        match self.random.below(9) {
            0 => self.chain(a, &[(Op::Fmax, Some(zero)), (Op::Fmin, Some(one))]),
            1 => {
                let (inner, modifier) =
                    (self.random.pick(&[Op::Fmul, Op::Fadd]), self.random.pick(&[Op::Fneg, Op::Fabs]));
                self.chain(a, &[(inner, Some(b)), (modifier, None), (Op::Fsat, None)])
            }
            2 => {
                let (common, op) = (self.atom(ty), self.random.pick(&[Op::Fmul, Op::Fdiv]));
                let first = self.op(op, &[a, common]);
                self.chain(b, &[(op, Some(common)), (Op::Fadd, Some(first))])
            }
            3 => {
                let (op, [c, d]) = (self.random.pick(&[Op::Fadd, Op::Fmul]), [(); 2].map(|()| self.constant(ty)));
                self.chain(a, &[(op, Some(c)), (op, Some(b)), (op, Some(d))])
            }
            4 => {
                let (less, other) = (self.op(Op::Flt, &[a, b]), self.random.pick(&[b, zero, one]));
                self.op(Op::Bcsel, &[less, a, other])
            }
            5 => {
                let [u, v] = [(); 2].map(|()| self.expression(ty.with_lanes(lanes), depth));
                let op = self.random.pick(&[Op::Fdot, Op::Fdot, Op::Fdot, Op::Flength, Op::Fdistance]);
                let scalar = self.op(op, &[u, v][..op.signature().operands.len()]);
                if ty.is_scalar() { scalar } else { self.op(Op::Fmul, &[a, scalar]) }
            }
            _ if ty.is_scalar() && self.random.one_in(4) => {
                let square = self.atom(ty.with_lanes(lanes.min(3)).with_columns(lanes.min(3)));
                self.op(Op::Fdeterminant, &[square])
            }
            _ if ty.is_scalar() => self.chain(a, &[(Op::Fmul, Some(b)), (Op::Fadd, Some(a))]),
            6 => {
                let op =
                    self.random.pick(&[Op::Fnormalize, Op::Freflect, Op::Fcross][..2 + usize::from(ty.lanes == 3)]);
                self.op(op, &[a, b][..op.signature().operands.len()])
            }
            _ => {
                let (vector, on_left) = (self.expression(ty.with_lanes(lanes), depth), self.random.one_in(3));
                let shape = if on_left { ty.with_lanes(lanes).with_columns(ty.lanes) } else { ty.with_columns(lanes) };
                let matrix = self.expression(shape, depth.min(1));
                self.op(Op::Fmatmul, &if on_left { [vector, matrix] } else { [matrix, vector] })
            }
        }
    }

    /// Fields of a word, and trips through other sizes.
    fn integer_shape(&mut self, ty: Type, depth: u32) -> Value {
        let wide = self.lane_type(Operand::Int).with_lanes(ty.lanes);
        let word = self.expression(wide, depth);
        let [up, down] = [(); 2].map(|()| {
            let bytes = self.random.below((wide.bits / 8).into());
            Some(self.integer(Type::I32, 8 * bytes as u64))
        });
        let (mask, shift) = (self.random.pick(&[0xff, 0xffff]), self.random.pick(&[Op::Ushr, Op::Ishr]));
        let mask = Some(self.integer(wide, mask));
        let field = match self.random.below(4) {
            0 => self.chain(word, &[(shift, down), (Op::Iand, mask)]),
            1 => self.chain(word, &[(Op::Ishl, up), (shift, down)]),
            2 => self.chain(word, &[(shift, down), (Op::U2u8, None)]),
            _ => self.chain(word, &[(Op::Ishl, up), (Op::Iadd, Some(word)), (Op::Imul, mask)]),
        };
        let resize = Op::conversion(self.random.pick(&["u2u", "i2i"]), ty.bits).unwrap();
        if self.function.graph.ty(field) == ty { field } else { self.op(resize, &[field]) }
    }

    fn matrix(&mut self, ty: Type, depth: u32) -> Value {
        let inner = self.random.pick(&[2, ty.lanes, ty.columns]);
        let (op, types) = match self.random.below(7) {
            0 => (Op::Fadd, vec![ty, ty]),
            1 => (Op::Fmul, vec![ty, ty.scalar()]),
            2 => (Op::Ftranspose, vec![ty.with_lanes(ty.columns).with_columns(ty.lanes)]),
            3 => (Op::Mat, vec![ty.with_columns(1); ty.columns.into()]),
            4 if ty.lanes == ty.columns && ty.lanes < 4 => (Op::Finverse, vec![ty]),
            _ => (Op::Fmatmul, vec![ty.with_columns(inner), ty.with_lanes(inner)]),
        };
        let args: Vec<Value> = types.into_iter().map(|ty| self.expression(ty, depth.min(1))).collect();
        self.op(op, &args)
    }

    /// Applies each operation in turn, with its second operand if it has one.
    fn chain(&mut self, start: Value, steps: &[(Op, Option<Value>)]) -> Value {
        steps
            .iter()
            .fold(start, |value, &(op, other)| self.op(op, &[value].into_iter().chain(other).collect::<Vec<_>>()))
    }
}
