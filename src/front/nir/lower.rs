//! From resolved instructions to a function of the IR.

use rustc_hash::FxHashMap;

use super::document::Body;
use super::effects::Effects;
use super::kinds::{self, Class};
use super::lanes::{Lane, Lanes, gather, lanes_of, single_source};
use super::resolve::{Action, Item, Items, Use, resolve};
use super::spelling::{self, Spelling, seems_float};
use super::syntax::{Form, Literal};
use super::wire::{Wiring, wire};
use super::{CONVERGENT, Dialect, FunctionText, Problem, Read, flags};
use crate::diagnostic::plural;
use crate::ir::{
    BlockId, Builder, Cfg, Freedoms, Function, Inst, InstKind, Leaf, Mode, Node, Op, Operand, Origin, Phi, Properties,
    Type, Value,
};

/// What a function needs from the rest of its text.
pub struct Context<'t> {
    pub is_snippet: bool,
    /// `float_controls_execution_mode`
    pub float_controls: u32,
    pub effects: Effects<'t>,
}

struct Lowering<'a, 't> {
    context: &'a mut Context<'t>,
    items: &'a Items<'t>,
    classes: Vec<Class>,
    cfg: Cfg,
    function: Function,
    spellings: Vec<Spelling>,
    /// By item. Empty until it is lowered.
    lanes: Vec<Lanes>,
    /// For each item, the first of the chain of dereferences that it ends, or itself.
    roots: Vec<usize>,
    /// The block that takes new code.
    block: BlockId,
}

pub fn lower<'t>(body: Body<'t>, context: &mut Context<'t>) -> Read<'t, (Function, FunctionText)> {
    let (mut wiring, instructions) = wire(body.statements)?;
    let items = resolve(instructions, context.is_snippet)?;
    let mut function = Function::default();
    (function.name, function.blocks) = (body.name.to_owned(), std::mem::take(&mut wiring.blocks));
    let count = items.items.len();
    let mut lowering = Lowering {
        context,
        items: &items,
        classes: kinds::infer(&items),
        cfg: Cfg::of(&function),
        function,
        spellings: Vec::new(),
        lanes: vec![Lanes::new(); count],
        roots: (0..count).collect(),
        block: BlockId(0),
    };
    lowering.all(&wiring)?;
    let syntax = || items.items.iter().map(|item| &item.syntax);
    let text = FunctionText {
        position: body.position,
        declarations: body.declarations.into_iter().map(str::to_owned).collect(),
        spellings: lowering.spellings,
        dialect: Dialect {
            divergence: syntax().any(|syntax| syntax.target.is_some_and(|target| target.convergent.is_some())),
            wide_booleans: items.wide_booleans,
            exact_marks: syntax().any(|syntax| syntax.exact),
        },
    };
    Ok((lowering.function, text))
}

impl<'t> Lowering<'_, 't> {
    fn all(&mut self, wiring: &Wiring) -> Read<'t, ()> {
        let items = &self.items.items;
        let reachable = (0..items.len()).filter(|&index| wiring.places[items[index].block.index()].reachable);
        let (inputs, code): (Vec<usize>, Vec<usize>) = reachable.partition(|&at| items[at].syntax.form == Form::Input);
        for &index in inputs.iter().chain(&code) {
            self.block = items[index].block;
            let (first, slot) = (self.function.graph.len(), self.function[self.block].insts.len() as u32);
            self.lanes[index] = self.item(index)?;
            for value in first..self.function.graph.len() {
                self.function.set_origin(
                    value.into(),
                    Origin { block: self.block, slot, tag: index as u32, ..Origin::default() },
                );
            }
        }
        for &index in code.iter().filter(|&&index| items[index].syntax.form == Form::Phi) {
            self.phi(index, wiring)?;
        }
        let is_effect = |inst: &Inst| !inst.removable && inst.kind != InstKind::Free && inst.result.is_none();
        let has_effect = self.function.blocks.iter().flat_map(|block| &block.insts).any(is_effect);
        if self.context.is_snippet && !has_effect {
            self.store_unused(&code);
        }
        Ok(())
    }

    /// Makes an output of each result that nothing uses.
    fn store_unused(&mut self, code: &[usize]) {
        let items = &self.items.items;
        let mut is_used = vec![false; items.len()];
        items.iter().flat_map(|item| &item.uses).filter_map(|operand| operand.of).for_each(|of| is_used[of] = true);
        let is_result = |at: &&usize| {
            let syntax = &items[**at].syntax;
            !is_used[**at] && syntax.target.is_some() && !matches!(syntax.form, Form::Constant | Form::Undef)
        };
        for (base, &index) in code.iter().filter(is_result).enumerate() {
            self.block = items[index].block;
            let value = self.as_it_comes(self.lanes[index].clone(), self.ty(index));
            let offset = gather(&mut self.function.graph, &[Lane::Literal(Literal::Bits(0))], Type::I32);
            let name = items[index].syntax.target.map_or("", |target| &target.name[1..]);
            let pieces =
                ["@store_output (".to_owned(), ", ".to_owned(), format!(") (base={base}, wrmask=)  // {name}")];
            let write_mask = Some(u16::MAX >> (16 - items[index].lanes));
            let (name, args) = ("store_output".into(), vec![value, offset]);
            let inst = Inst { name, kind: InstKind::StoreOutput, args, write_mask, ..Inst::default() };
            self.push(inst, Spelling::Pieces { pieces: pieces.into(), swizzles: false, stored: 0 });
        }
    }

    /// The type of one lane of an item.
    fn ty(&self, index: usize) -> Type {
        let bits = self.items.items[index].bits.unwrap_or(32);
        match self.classes[index] {
            Class::Boolean => Type::BOOL,
            Class::Float => Type::float(bits),
            _ => Type::int(bits),
        }
    }

    fn item(&mut self, index: usize) -> Read<'t, Lanes> {
        let item = &self.items.items[index];
        let ty = self.ty(index).with_lanes(item.lanes);
        let value = match (item.action, item.syntax.form) {
            (Action::Move, _) | (_, Form::Constant) => return self.moved(item, 1),
            (Action::Gather, _) => return self.moved(item, item.lanes.into()),
            (Action::Compute(op, _), _) => self.compute(index, op)?,
            (_, Form::Undef) if item.lanes > Type::MAX_LANES => {
                return Ok(Lanes::from_elem(Lane::Of(self.function.graph.undef(ty.scalar()), 0), item.lanes.into()));
            }
            (_, Form::Undef) => self.function.graph.undef(ty),
            (_, Form::Input) => self.leaf(item, ty, false),
            (_, Form::Phi) => {
                let result = self.leaf(item, ty, false);
                self.function[item.block].phis.push(Phi { result, incoming: Vec::new() });
                result
            }
            (_, Form::Condition) => {
                let lanes = self.operand(item, 0)?;
                self.function[item.block].terminator.args_mut()[0] = self.whole(&lanes, Type::BOOL);
                return Ok(Lanes::new());
            }
            _ => {
                let Some(result) = self.opaque(index)? else { return Ok(Lanes::new()) };
                result
            }
        };
        Ok(lanes_of(&self.function.graph, value))
    }

    fn leaf(&mut self, item: &Item, ty: Type, uniform: bool) -> Value {
        let target = item.syntax.target.unwrap_or_default();
        let own = target.tail.get(1..).or(target.name.get(1..).filter(|name| name.parse::<u64>().is_err()));
        let variable = item.syntax.comment.get(2..).map(str::trim).filter(|_| item.syntax.form == Form::Intrinsic);
        let input = target.name.get(1..).filter(|_| item.syntax.form == Form::Input);
        let name = own.or(variable).or(input).map(str::to_owned);
        let tag = if target.convergent == Some(true) { CONVERGENT } else { 0 };
        self.function
            .add_leaf(ty, Leaf { uniform: uniform && target.convergent != Some(false), name, tag, ..Leaf::default() })
    }

    fn expect_operands(item: &Item<'t>, count: usize) -> Read<'t, ()> {
        let (name, given) = (item.syntax.name, item.uses.len());
        let message = || format!("`{name}` needs {} here, not {given}", plural(count, "operand"));
        if given == count { Ok(()) } else { Err(Problem::new(message(), name)) }
    }

    fn moved(&self, item: &Item<'t>, count: usize) -> Read<'t, Lanes> {
        Self::expect_operands(item, count)?;
        let parts: Vec<Lanes> = (0..count).map(|position| self.operand(item, position)).collect::<Read<_>>()?;
        Ok(parts.into_iter().flatten().collect())
    }

    /// The lanes that an operand picks, checked against what the instruction wants and where it stands.
    fn operand(&self, item: &Item<'t>, position: usize) -> Read<'t, Lanes> {
        let (operand, source) = (&item.uses[position], &item.syntax.sources[position]);
        let refuse = |what: String| Err(Problem::new(format!("`{}` {what}", source.text), source.text));
        let definition = operand.of.map(|of| &self.items.items[of]);
        let mut lanes = match operand.of {
            Some(of) => self.lanes[of].clone(),
            None => source.literals.iter().map(|&literal| Lane::Literal(literal)).collect(),
        };
        if definition.is_some_and(|definition| lanes.is_empty() || !self.cfg.dominates(definition.block, self.block)) {
            return refuse("is not defined on every path to this use".to_owned());
        }
        if let Some(swizzle) = &operand.swizzle {
            match swizzle.iter().map(|&lane| lanes.get(usize::from(lane)).copied()).collect() {
                Some(picked) => lanes = picked,
                None => return refuse(format!("picks a lane beyond the {} that the value has", lanes.len())),
            }
        }
        let own_bits = self.items.bits_of(operand);
        let wanted_bits =
            self.items.operand_bits(item, position).or(item.bits.filter(|_| item.syntax.form == Form::Constant));
        if let Some((own, wanted)) = own_bits.zip(wanted_bits).filter(|(own, wanted)| own != wanted) {
            return refuse(format!("has {own} bits, and `{}` needs {wanted} here", item.syntax.name));
        }
        let bits = wanted_bits.or(own_bits).unwrap_or(64);
        if lanes.iter().any(|lane| matches!(lane, Lane::Literal(literal) if !literal.fits(bits))) {
            return refuse(format!("does not fit in {bits} bits"));
        }
        let wanted = item.operand_lanes().map_or(lanes.len().min(16), usize::from);
        let is_input = operand.swizzle.is_none() && definition.is_some_and(|it| it.syntax.form == Form::Input);
        if lanes.len() != wanted && lanes.len() != 1 && !(is_input && lanes.len() > wanted) {
            return refuse(format!("has {} lanes, and `{}` needs {wanted} here", lanes.len(), item.syntax.name));
        }
        lanes.resize(wanted, lanes[0]);
        Ok(lanes)
    }

    /// Lanes as one value with lanes of type `ty`. One that is too wide for the graph comes from an instruction.
    fn whole(&mut self, lanes: &[Lane], ty: Type) -> Value {
        let graph = &mut self.function.graph;
        if lanes.len() <= Type::MAX_LANES.into() {
            return gather(graph, lanes, ty);
        }
        let ty = ty.with_lanes(lanes.len() as u8);
        if let Some((value, places)) = single_source(lanes)
            && graph.ty(value) == ty
            && places.into_iter().eq(0..ty.lanes)
        {
            return value;
        }
        let args = lanes.iter().map(|&lane| gather(graph, &[lane], ty.scalar())).collect();
        let result = self.function.add_leaf(ty, Leaf::default());
        let (name, kind) = (format!("vec{}", ty.lanes).into(), InstKind::Free);
        self.push(
            Inst { name, kind, args, result: Some(result), removable: true, ..Inst::default() },
            Spelling::WideVector,
        );
        result
    }

    /// Lanes as one value, of the kind that they have if they agree on one.
    fn as_it_comes(&mut self, lanes: Lanes, otherwise: Type) -> Value {
        let ty = single_source(&lanes).map_or(otherwise, |(value, _)| self.function.graph.ty(value).scalar());
        self.whole(&lanes, ty)
    }

    fn push(&mut self, inst: Inst, spelling: Spelling) {
        self.function[self.block].insts.push(Inst { tag: self.spellings.len() as u32, ..inst });
        self.spellings.push(spelling);
    }

    fn compute(&mut self, index: usize, op: Op) -> Read<'t, Value> {
        let (item, signature) = (&self.items.items[index], op.signature());
        Self::expect_operands(item, signature.operands.len())?;
        let is_boolean = |operand: &Use| operand.of.is_some_and(|of| self.classes[of] == Class::Boolean);
        let on_booleans = match signature.result {
            Operand::Logic => self.classes[index] == Class::Boolean,
            _ => item.uses.iter().all(is_boolean),
        };
        let mut operands = Vec::new();
        for (position, &operand) in signature.operands.iter().enumerate() {
            let bits = self.items.operand_bits(item, position).unwrap_or(32);
            let ty = match operand {
                Operand::Sized(ty) => ty,
                Operand::Float => Type::float(bits),
                Operand::Logic if on_booleans => Type::BOOL,
                Operand::Int | Operand::Logic => Type::int(bits),
                Operand::Any | Operand::Flipped => self.ty(index),
            };
            operands.push((self.operand(item, position)?, ty));
        }
        let types: Vec<Type> = operands.iter().map(|(lanes, ty)| ty.with_lanes(lanes.len() as u8)).collect();
        let has_no_float = types.iter().any(|ty| ty.is_float() && ty.bits < 16);
        let Some(ty) = op.result_type(&types).filter(|_| !has_no_float) else {
            return Ok(self.opaque(index)?.expect("arithmetic has a result"));
        };
        if Some(self.items.written_bits(ty)) != item.bits {
            let message =
                format!("the result of `{}` has a bit size of {}", item.syntax.name, self.items.written_bits(ty));
            return Err(Problem::new(message, item.syntax.name));
        }
        let args: Vec<Value> = operands.iter().map(|(lanes, ty)| self.whole(lanes, *ty)).collect();
        let is_controlled = types.iter().chain([&ty]).any(|ty| flags::is_controlled(self.context.float_controls, *ty));
        let granted =
            if item.syntax.exact || is_controlled { Freedoms::empty() } else { flags::read(item.syntax.comment) };
        let guard = if op.has(Properties::GUARDED) { Node::guarded_by(item.block) } else { 0 };
        let value = self.function.graph.add(Node::new(op, ty, &args, Mode::granting(granted), guard));
        Ok(self.function.graph.splat(value, item.lanes))
    }

    /// The type of one lane of an operand whose instruction asks for none. Literals go by their looks.
    fn untyped_operand(&self, operand: &Use, lanes: &[Lane]) -> Type {
        let bits = self.items.bits_of(operand).unwrap_or(32);
        let is_float = |lane: &Lane| match *lane {
            Lane::Literal(Literal::Bits(pattern)) => Some(seems_float(bits, pattern)),
            Lane::Literal(literal) => Some(matches!(literal, Literal::Float(_))),
            Lane::Of(..) => None,
        };
        match lanes.iter().try_fold(false, |any, lane| Some(any | is_float(lane)?)) {
            Some(true) => Type::float(bits),
            Some(false) => Type::int(bits),
            None => operand.of.map_or(Type::I32, |of| self.ty(of)),
        }
    }

    fn opaque(&mut self, index: usize) -> Read<'t, Option<Value>> {
        let (items, item) = (&self.items.items, &self.items.items[index]);
        let mut args = Vec::new();
        for (position, operand) in item.uses.iter().enumerate() {
            let lanes = self.operand(item, position)?;
            let ty = self.untyped_operand(operand, &lanes);
            args.push(self.as_it_comes(lanes, ty));
        }
        if item.stored() == 1 {
            args.swap(0, 1);
        }
        let root = |position: usize| Some(self.roots[item.uses.get(position)?.of?]);
        let inst = self.context.effects.describe(item, |position| Some(&items[root(position)?].syntax));
        if let Some(parent) =
            root(0).filter(|&of| item.syntax.form == Form::Deref && items[of].syntax.form == Form::Deref)
        {
            self.roots[index] = parent;
        }
        let is_fixed = |&arg: &Value| match self.function.leaf_index(arg) {
            Some(leaf) => self.function.leaves[leaf].uniform,
            None => self.function.graph.constants(arg).is_some(),
        };
        let is_address = inst.kind == InstKind::Free && inst.reads.is_none() && !item.syntax.name.contains("_arg");
        let is_convergent = item.syntax.target.is_some_and(|target| target.convergent == Some(true));
        let uniform = (inst.kind == InstKind::LoadUniform && is_convergent)
            || ((inst.kind == InstKind::LoadUniform || is_address) && args.iter().all(is_fixed));
        let ty = if item.syntax.name == "decl_reg" { Type::I32 } else { self.ty(index).with_lanes(item.lanes) };
        let result = item.syntax.target.map(|_| self.leaf(item, ty, uniform));
        self.push(Inst { args, result, ..inst }, spelling::read(&item.syntax, item.stored()));
        Ok(result)
    }

    fn phi(&mut self, index: usize, wiring: &Wiring) -> Read<'t, ()> {
        let item = &self.items.items[index];
        let mut positions: FxHashMap<BlockId, usize> = FxHashMap::default();
        let predecessors = &wiring.places[item.block.index()].predecessors;
        for (position, source) in item.syntax.sources.iter().enumerate() {
            let from = wiring.labelled(source.label).filter(|from| predecessors.binary_search(from).is_ok());
            if from.is_none_or(|from| positions.insert(from, position).is_some()) {
                let message = format!("`{}` is not a further block that leads to this phi", source.label);
                return Err(Problem::new(message, source.label));
            }
        }
        let mut incoming = Vec::new();
        for &from in predecessors.iter().filter(|from| wiring.places[from.index()].reachable) {
            let missing = || format!("this phi has no value from block b{}", wiring.places[from.index()].label);
            let position = *positions.get(&from).ok_or_else(|| Problem::new(missing(), item.syntax.name))?;
            self.block = from;
            let lanes = self.operand(item, position)?;
            incoming.push((from, self.whole(&lanes, self.ty(index))));
        }
        if incoming.is_empty() {
            return Err(Problem::new("no block leads to this phi", item.syntax.name));
        }
        // A block's phis are filled in order.
        let phis = &mut self.function[item.block].phis;
        let own = phis.partition_point(|phi| !phi.incoming.is_empty());
        phis[own].incoming = incoming;
        Ok(())
    }
}
