//! Making nodes in normal form, for graphs and e-graphs alike.
//!
//! The normal form has no choice in how lanes move: `vec` takes scalars; a swizzle never reads a swizzle or
//! a `vec`; a lane-wise operation takes a scalar, not its splat; `a - b` is `a + -b`.

use smallvec::SmallVec;

use super::{Lanes, Mode, Node, Op, Properties, Scalar, Swizzle, Type, Value, eval};

/// Something that holds nodes.
pub trait Builder {
    /// The node behind a value. An e-graph gives its constant or lane-moving node, if the class has one.
    fn node(&self, value: Value) -> Node;

    /// Adds a node as it is, or finds it.
    fn intern(&mut self, node: Node) -> Value;

    /// A value's type.
    fn ty(&self, value: Value) -> Type {
        self.node(value).ty
    }

    /// The type of `op(args)`, or `None` if that is ill typed.
    fn result_type(&self, op: Op, args: &[Value]) -> Option<Type> {
        let mut types = [Type::OPAQUE; Node::MAX_ARGS];
        let types = types.get_mut(..args.len())?;
        types.iter_mut().zip(args).for_each(|(ty, &arg)| *ty = self.ty(arg));
        op.result_type(types)
    }

    /// A scalar constant.
    fn constant(&mut self, scalar: Scalar) -> Value {
        self.intern(Node::new(Op::Const, scalar.ty, &[], Mode::FREE, scalar.bits))
    }

    /// A scalar float constant, of the size of `ty`'s lanes.
    fn float(&mut self, ty: Type, value: f64) -> Value {
        self.constant(Scalar::from_float(ty, value))
    }

    /// `op(args)`, or `None` if that is ill typed. Not for leaves, swizzles and columns.
    fn try_op(&mut self, op: Op, args: &[Value], mode: Mode, imm: u64) -> Option<Value> {
        let ty = self.result_type(op, args)?;
        Some(self.add(Node::new(op, ty, args, mode, imm)))
    }

    /// `op(args)`, which the caller knows to be well typed.
    fn op(&mut self, op: Op, args: &[Value], mode: Mode) -> Value {
        self.try_op(op, args, mode, 0).unwrap_or_else(|| panic!("ill-typed {op}"))
    }

    /// Adds a well-typed node, in normal form.
    fn add(&mut self, node: Node) -> Value {
        let args = node.args();
        match node.op {
            Op::Vec => self.vec(args),
            Op::Mat => self.mat(args),
            Op::Column => self.column(args[0], node.imm as u8),
            Op::Swizzle => self.swizzle(args[0], &node.swizzle().unwrap_or_default()),
            op if let Some((add, negate)) = op.as_sum() => {
                let negated = self.op(negate, &args[1..], node.mode);
                self.op(add, &[args[0], negated], node.mode)
            }
            Op::Fdot if self.ty(args[0]).is_scalar() => self.op(Op::Fmul, args, node.mode),
            op if op.is_lanewise() && node.ty.lanes > 1 && !node.ty.is_matrix() => {
                let mut bare = node.map(|arg| self.unsplat(arg));
                bare.ty.lanes = bare.args().iter().map(|&arg| self.ty(arg).lanes).max().unwrap_or(1);
                let result = self.intern(bare);
                self.splat(result, node.ty.lanes)
            }
            _ => self.intern(node),
        }
    }

    /// The constant that arithmetic on constants gives. `None` for any other node, and where the result is undefined or
    /// is the driver's to choose, as that of a `precise` multiply-add is.
    fn constant_fold(&mut self, node: &Node) -> Option<Value> {
        if node.op.has(Properties::STRUCTURE) {
            return None;
        }
        let known = |&arg: &Value| Some((self.ty(arg), self.constants(arg)?.into_iter().map(Some).collect()));
        let operands: SmallVec<[(Type, Lanes); 3]> = node.args().iter().map(known).collect::<Option<_>>()?;
        let operands: SmallVec<[_; 3]> = operands.iter().map(|(ty, lanes)| (*ty, &lanes[..])).collect();
        let lanes: SmallVec<[Value; 4]> =
            eval::fold(node, &operands)?.into_iter().map(|lane| self.constant(lane)).collect();
        Some(self.gather(node.ty, &lanes))
    }

    /// The scalar of a splat; any other value itself.
    fn unsplat(&self, value: Value) -> Value {
        let node = self.node(value);
        if node.op == Op::Swizzle && self.ty(node.args()[0]).is_scalar() { node.args()[0] } else { value }
    }

    /// A scalar in each of `lanes` lanes; a vector itself.
    fn splat(&mut self, value: Value, lanes: u8) -> Value {
        if self.ty(value).is_scalar() { self.swizzle(value, &[0; 4][..lanes.into()]) } else { value }
    }

    /// One lane of a vector; a scalar itself, whatever the lane.
    fn lane(&mut self, value: Value, lane: u8) -> Value {
        if self.ty(value).is_scalar() { value } else { self.swizzle(value, &[lane]) }
    }

    /// One to four lanes of a vector or a scalar.
    fn swizzle(&mut self, value: Value, lanes: &[u8]) -> Value {
        let node = self.node(value);
        if lanes.iter().copied().eq(0..node.ty.lanes) {
            return value;
        }
        if node.op == Op::Vec {
            let picked: SmallVec<[Value; 4]> = lanes.iter().map(|&lane| node.args()[usize::from(lane)]).collect();
            return self.vec(&picked);
        }
        // In an e-graph a scalar can equal a lane of its own splat, so a splat looks no further.
        if let Some(inner) = node.swizzle().filter(|_| !node.ty.is_scalar()) {
            let composed: Swizzle = lanes.iter().map(|&lane| inner[usize::from(lane)]).collect();
            return self.swizzle(node.args()[0], &composed);
        }
        let is_splat = lanes.len() > 1 && lanes.iter().all(|&lane| lane == lanes[0]);
        let source = if is_splat { self.lane(value, lanes[0]) } else { value };
        let imm = if is_splat { 0 } else { Node::picking(lanes) };
        self.intern(Node::new(Op::Swizzle, node.ty.with_lanes(lanes.len() as u8), &[source], Mode::FREE, imm))
    }

    /// A vector of one to four scalars.
    fn vec(&mut self, scalars: &[Value]) -> Value {
        let count = scalars.len() as u8;
        if scalars.iter().all(|&scalar| scalar == scalars[0]) {
            return self.splat(scalars[0], count);
        }
        let nodes: SmallVec<[Node; 4]> = scalars.iter().map(|&scalar| self.node(scalar)).collect();
        if nodes.iter().all(|node| node.op == Op::Swizzle && node.args() == nodes[0].args()) {
            let source = nodes[0].args()[0];
            if !matches!(self.node(source).op, Op::Vec | Op::Swizzle) {
                return self.swizzle(source, &nodes.iter().map(|node| node.imm as u8).collect::<Swizzle>());
            }
        }
        self.intern(Node::new(Op::Vec, nodes[0].ty.with_lanes(count), scalars, Mode::FREE, 0))
    }

    /// One column of a matrix; any other value itself.
    fn column(&mut self, matrix: Value, index: u8) -> Value {
        let node = self.node(matrix);
        match node.op {
            Op::Mat => node.args()[usize::from(index)],
            _ if !node.ty.is_matrix() => matrix,
            _ => self.intern(Node::new(Op::Column, node.ty.with_columns(1), &[matrix], Mode::FREE, index.into())),
        }
    }

    /// A matrix of two to four columns, or one column itself.
    fn mat(&mut self, columns: &[Value]) -> Value {
        let first = self.node(columns[0]);
        let ty = first.ty.with_columns(columns.len() as u8);
        let in_order = columns.iter().zip(0..).all(|(&column, index)| {
            let node = self.node(column);
            node.op == Op::Column && node.imm == index && node.args() == first.args()
        });
        match columns {
            [only] => *only,
            _ if in_order && self.ty(first.args()[0]) == ty => first.args()[0],
            _ => self.intern(Node::new(Op::Mat, ty, columns, Mode::FREE, 0)),
        }
    }

    /// Every scalar of a value, column by column.
    fn scalars(&mut self, value: Value) -> SmallVec<[Value; 4]> {
        let ty = self.ty(value);
        let mut scalars = SmallVec::new();
        for index in 0..ty.columns {
            let column = self.column(value, index);
            scalars.extend((0..ty.lanes).map(|lane| self.lane(column, lane)));
        }
        scalars
    }

    /// The value of type `ty` that holds these scalars, column by column.
    fn gather(&mut self, ty: Type, scalars: &[Value]) -> Value {
        let columns: SmallVec<[Value; 4]> = scalars.chunks(ty.lanes.into()).map(|column| self.vec(column)).collect();
        self.mat(&columns)
    }

    /// The scalars of a constant, or of a vector or matrix of constants.
    fn constants(&self, value: Value) -> Option<SmallVec<[Scalar; 4]>> {
        let node = self.node(value);
        match node.op {
            Op::Const => Some(node.constant().into_iter().collect()),
            Op::Swizzle => Some(SmallVec::from_elem(self.node(node.args()[0]).constant()?, node.ty.size())),
            Op::Vec => node.args().iter().map(|&arg| self.node(arg).constant()).collect(),
            Op::Mat => node.args().iter().try_fold(SmallVec::new(), |mut all, &column| {
                all.extend(self.constants(column)?);
                Some(all)
            }),
            _ => None,
        }
    }
}
