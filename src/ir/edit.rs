//! Changing a function's shape.
//!
//! A pass adds, drops and moves instructions and blocks as it likes, and says which values replace which.
//! [`Editor::finish`] then makes the function whole again.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::compact::{compact, rebuild};
use super::{
    Action, Block, BlockId, Builder, Constant, ConstantId, Contents, Function, Global, Globals, Inst, Leaf, LineId,
    Phi, Point, Scalar, Space, Type, TypeId, Value, Variable, VariableId,
};

/// One edit of a function.
pub struct Editor<'a> {
    /// The function, which is whole only before and after the edit.
    pub function: &'a mut Function,
    /// Its module's declarations.
    pub globals: &'a mut Globals,
    /// By value, the one that replaces it.
    replacements: Vec<Option<Value>>,
    /// By value, what [`Editor::resolve`] has made of it.
    resolved: Vec<Option<Value>>,
    named: Option<FxHashMap<Global, Value>>,
    changed: bool,
}

impl<'a> Editor<'a> {
    /// Begins an edit.
    pub fn new(function: &'a mut Function, globals: &'a mut Globals) -> Self {
        function.follow_watches();
        for (block, id) in function.blocks.iter_mut().zip((0..).map(BlockId)) {
            block.insts.iter_mut().zip(1..).for_each(|(inst, slot)| inst.anchor = Some(Point { block: id, slot }));
        }
        Self { function, globals, replacements: Vec::new(), resolved: Vec::new(), named: None, changed: false }
    }

    /// Takes note that the function has changed.
    pub fn touch(&mut self) {
        self.changed = true;
    }

    /// Ends the edit, and says whether it changed anything. If so, the replacements are made and constants are folded;
    /// what cannot run or is not needed goes; and blocks are numbered in [`Structure`](super::Structure)'s order.
    pub fn finish(self) -> bool {
        if self.changed {
            compact(self.function, &self.replacements);
            debug_assert_eq!(super::verify(self.function), Ok(()), "{}", super::print(self.function, self.globals));
        }
        self.changed
    }

    /// Makes every user of `old` use `new`, which must not be computed from it.
    pub fn replace(&mut self, old: Value, new: Value) {
        if old != new {
            set(&mut self.replacements, old, new);
            self.touch();
        }
    }

    /// What has replaced `value` itself, whatever has replaced its operands.
    pub fn replacement(&self, value: Value) -> Value {
        std::iter::successors(Some(value), |&old| get(&self.replacements, old)).last().unwrap_or(value)
    }

    /// `root` with the replacements so far made in it, and constants folded. Call it in the order of the blocks: a
    /// value is resolved once, and does not see later replacements.
    pub fn resolve(&mut self, root: Value) -> Value {
        self.resolve_with(root, |_, _, new| new)
    }

    /// The same. `adjust` gets each value and its new form, and gives the one to use.
    pub fn resolve_with(&mut self, root: Value, mut adjust: impl FnMut(&mut Function, Value, Value) -> Value) -> Value {
        let mut pending: SmallVec<[Value; 16]> = SmallVec::from_elem(root, 1);
        while let Some(&value) = pending.last() {
            if get(&self.resolved, value).is_some() {
                pending.pop();
                continue;
            }
            let (node, replacement) = (self.function.graph[value], get(&self.replacements, value));
            let needed = if replacement.is_some() { replacement.as_slice() } else { node.args() };
            if let Some(&missing) = needed.iter().find(|&&arg| get(&self.resolved, arg).is_none()) {
                pending.push(missing);
                continue;
            }
            let known = |arg: Value| get(&self.resolved, arg).unwrap_or(arg);
            let new = match (replacement, node.map(known)) {
                (Some(replacement), _) => known(replacement),
                (None, same) if same == node => adjust(self.function, value, value),
                (None, other) => {
                    let new = rebuild(&mut self.function.graph, other);
                    adjust(self.function, value, new)
                }
            };
            if let Some(origin) = self.function.origin(value).filter(|_| new != value && replacement.is_none()) {
                self.function.set_origin(new, origin);
                self.function.set_origin(self.function.graph.unsplat(new), origin);
            }
            set(&mut self.resolved, value, new);
        }
        get(&self.resolved, root).unwrap_or(root)
    }

    /// Resolves each operand of an instruction.
    pub fn resolve_args(&mut self, inst: &mut Inst) {
        inst.args.iter_mut().for_each(|arg| *arg = self.resolve(*arg));
    }

    /// A new leaf of a declared type, for a phi or an instruction to define.
    pub fn leaf(&mut self, ty: TypeId) -> Value {
        self.touch();
        self.function.add_leaf(self.globals.types.numeric(ty), Leaf { data: Some(ty), ..Leaf::default() })
    }

    /// The declared type of a value. Arithmetic has none, and counts as unsigned.
    pub fn data_type(&mut self, value: Value) -> TypeId {
        let declared = self.function.leaf(value).and_then(|leaf| leaf.data);
        declared.unwrap_or_else(|| self.globals.types.number(self.function.graph.ty(value), false))
    }

    /// The function's one leaf for a variable's address or a constant. `describe` makes it if there is none.
    pub fn global_with(&mut self, global: Global, describe: impl FnOnce() -> (Type, Leaf)) -> Value {
        let function = &mut *self.function;
        let named = self.named.get_or_insert_with(|| {
            let values = (0..function.graph.len()).map(Value::from);
            values.filter_map(|value| Some((function.leaf(value)?.global?, value))).collect()
        });
        *named.entry(global).or_insert_with(|| {
            let (ty, leaf) = describe();
            function.add_leaf(ty, Leaf { global: Some(global), uniform: true, ..leaf })
        })
    }

    /// The address of a variable.
    pub fn variable(&mut self, variable: VariableId) -> Value {
        self.global_with(Global::Variable(variable), || (Type::OPAQUE, Leaf::default()))
    }

    /// The address of a new variable of the function, if it can have one of this type.
    pub fn temporary(&mut self, ty: TypeId) -> Option<Value> {
        self.globals.types.is_storable(ty).then(|| {
            let variable = self.globals.add_variable(Variable::new(Space::Function, ty));
            self.variable(variable)
        })
    }

    /// A constant of the module as a value.
    pub fn constant(&mut self, id: ConstantId) -> Value {
        let (ty, graph) = (self.globals[id].ty, &mut self.function.graph);
        let numeric = self.globals.types.numeric(ty);
        let scalars: SmallVec<[Value; 4]> = match &self.globals[id].contents {
            _ if numeric == Type::OPAQUE => SmallVec::new(),
            Contents::Undefined => return graph.undef(numeric),
            Contents::Zero => SmallVec::from_elem(graph.constant(Scalar::new(numeric, 0)), numeric.size()),
            Contents::Scalars(scalars) => scalars.iter().map(|&scalar| graph.constant(scalar)).collect(),
            Contents::Unknown => SmallVec::new(),
        };
        if scalars.is_empty() {
            return self.global_with(Global::Constant(id), || (numeric, Leaf { data: Some(ty), ..Leaf::default() }));
        }
        graph.gather(numeric, &scalars)
    }

    /// A value of any type that holds `contents`.
    pub fn filled(&mut self, ty: TypeId, contents: Contents) -> Value {
        let constant = self.globals.add_constant(Constant { ty, contents, tag: 0 });
        self.constant(constant)
    }

    /// An undefined value of the same type as `like`.
    pub fn undef_like(&mut self, like: Value) -> Value {
        match self.function.leaf(like).and_then(|leaf| leaf.data) {
            Some(ty) => self.filled(ty, Contents::Undefined),
            None => self.function.graph.undef(self.function.graph.ty(like)),
        }
    }

    /// A constant index.
    pub fn index(&mut self, index: u32) -> Value {
        self.function.graph.constant(Scalar::new(Type::I32, index.into()))
    }

    /// Appends an instruction that has a result of type `ty` to `code`, and gives that result.
    pub fn emit(&mut self, code: &mut Vec<Inst>, action: Action, args: Vec<Value>, ty: TypeId, line: LineId) -> Value {
        let result = self.leaf(ty);
        code.push(Inst::new(action, args, Some(result), line));
        result
    }

    /// An instruction that does nothing, and keeps the place of the values that stood at `point`.
    pub fn marker(point: Point) -> Inst {
        Inst { removable: true, anchor: Some(point), ..Inst::default() }
    }

    /// Moves the instructions of `from` to the end of `to`, with the values that stood among them.
    pub fn move_code(&mut self, from: BlockId, to: BlockId) {
        let mut insts = std::mem::take(&mut self.function[from].insts);
        self.function[to].insts.push(Self::marker(Point { block: from, slot: 0 }));
        self.function[to].insts.append(&mut insts);
        self.touch();
    }

    /// Gives `to` the terminator and the construct of `from`, which then leads nowhere.
    pub fn move_exit(&mut self, from: BlockId, to: BlockId) {
        let source = std::mem::replace(&mut self.function[from], Block::unreachable());
        let mut successors = source.terminator.successors();
        successors.sort_unstable();
        successors.dedup();
        for successor in successors {
            self.function[successor].map_predecessors(|block| if block == from { to } else { block });
        }
        let target = std::mem::take(&mut self.function[to]);
        (self.function[from].phis, self.function[from].insts) = (source.phis, source.insts);
        self.function[to] = Block { phis: target.phis, insts: target.insts, ..source };
        self.touch();
    }

    /// Moves all of `block` but its phis to a new block, which nothing leads to yet.
    pub fn move_to_new_block(&mut self, block: BlockId) -> BlockId {
        let new = self.function.add_block(Block::default());
        self.move_code(block, new);
        self.move_exit(block, new);
        new
    }

    /// Sends the edges from `sources` to `target` through a new block, which gets phis of its own if it needs them.
    pub fn gather_edges(&mut self, sources: &[BlockId], target: BlockId) -> BlockId {
        let new = self.function.add_block(Block::jumping_to(target));
        for &source in sources {
            self.function[source].terminator.map_targets(|block| if block == target { new } else { block });
        }
        for index in 0..self.function[target].phis.len() {
            let phi = &mut self.function[target].phis[index];
            let incoming: Vec<_> = phi.incoming.extract_if(.., |edge| sources.contains(&edge.0)).collect();
            let like = phi.result;
            let value = match incoming[..] {
                [] => continue,
                [(_, only)] => only,
                _ => self.add_phi(new, like, incoming),
            };
            self.function[target].phis[index].incoming.push((new, value));
        }
        self.touch();
        new
    }

    /// Adds a phi with the type of `like` to `block`, and gives its result.
    pub fn add_phi(&mut self, block: BlockId, like: Value, incoming: Vec<(BlockId, Value)>) -> Value {
        let like_leaf = self.function.leaf(like);
        let (data, feeds_position) = like_leaf.map_or((None, false), |leaf| (leaf.data, leaf.feeds_position));
        let result =
            self.function.add_leaf(self.function.graph.ty(like), Leaf { data, feeds_position, ..Leaf::default() });
        self.function[block].phis.push(Phi { result, incoming });
        self.touch();
        result
    }

    /// Whether a value may be replaced by another that equals it.
    pub fn is_replaceable(&self, value: Value) -> bool {
        self.function.leaf(value).is_none_or(|leaf| !leaf.decorated)
    }
}

pub(super) fn get(table: &[Option<Value>], value: Value) -> Option<Value> {
    table.get(usize::from(value)).copied().flatten()
}

fn set(table: &mut Vec<Option<Value>>, value: Value, entry: Value) {
    let index = usize::from(value);
    if table.len() <= index {
        table.resize(2 * index + 1, None);
    }
    table[index] = Some(entry);
}
