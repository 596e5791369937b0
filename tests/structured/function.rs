//! Fills a control-flow graph with code, phis, loop counters and conditions.

use spirv::{Decoration, ExecutionModel, Op, StorageClass};

use crate::code::{Coder, Parameter, Scope, Signature};
use crate::flow::{Exit, Flow, Label, Merge};
use crate::module::{Id, Module, Place, Type, instruction};
use crate::random::Random;

/// A valid module that ends, and has no undefined behaviour, whatever its buffers hold.
pub fn program(seed: u64) -> Vec<u32> {
    let mut random = Random::new(&[seed]);
    let mut module = Module::new(&mut random);
    let mut callees = Vec::new();
    for _ in 0..random.below(3) {
        let parameter = |random: &mut Random| match (random.below(5), random.pick(&module.globals)) {
            (0 | 1, _) => Parameter::Value(random.pick(&Type::COMMON)),
            (2, Place { class: class @ StorageClass::Private, ty, .. }) => Parameter::Pointer(class, ty),
            _ => Parameter::Pointer(StorageClass::Function, random.pick(&[Type::Uint, Type::Array, Type::Struct])),
        };
        let parameters = (0..random.below(4)).map(|_| parameter(&mut random)).collect();
        let result = (!random.one_in(4)).then(|| random.pick(&Type::COMMON));
        let signature = Signature { id: module.id(), result, parameters };
        write_function(&mut module, &signature, &callees, false, &mut random);
        callees.push(signature);
    }
    let main = Signature { id: module.id(), result: None, parameters: Vec::new() };
    write_function(&mut module, &main, &callees, true, &mut random);
    module.finish(main.id)
}

fn write_function(
    module: &mut Module,
    signature: &Signature,
    callees: &[Signature],
    is_main: bool,
    random: &mut Random,
) {
    let size = if is_main { 4 + random.below(16) } else { 1 + random.below(10) };
    let flow = Flow::generate(random, size, module.stage == ExecutionModel::Fragment);
    let blocks = flow.blocks.iter().map(|_| Filled { label: module.id(), ..Filled::default() }).collect();
    let mut filler =
        Filler { module, flow: &flow, random, callees, calls: 3, result: signature.result, is_main, blocks };
    filler.begin(signature);
    let seed = filler.random.bits();
    flow.order.iter().for_each(|&block| filler.fill(block, seed));
    filler.finish();
}

/// A loop's induction variable.
#[derive(Clone, Copy)]
struct Counter {
    start: u32,
    step: i32,
    trips: u32,
    /// Where it is kept, if it is not a phi.
    variable: Option<Place>,
    /// Its value in this trip, and in the next.
    current: Id,
    next: Id,
}

impl Counter {
    fn is_index(self) -> bool {
        self.start == 0 && self.step == 1 && self.trips < 4
    }

    fn read(self, coder: &mut Coder) -> Id {
        self.variable.map_or(self.current, |variable| coder.load(variable))
    }

    /// A test of `value`, and whether it is true when the loop goes on. `trips` is how often it must be.
    fn test(self, coder: &mut Coder, value: Id, trips: u32) -> (Id, bool) {
        let end = self.start.wrapping_add_signed(self.step * trips as i32);
        let (op, bound, goes_on) = match (coder.random.below(6), self.step > 0) {
            (0 | 1, _) if self.is_index() => (Op::ULessThan, coder.index(4), true),
            (0, _) => (Op::INotEqual, coder.module.uint(end), true),
            (1, _) => (Op::IEqual, coder.module.uint(end), false),
            (2, true) => (Op::SLessThanEqual, coder.module.uint(end.wrapping_sub(1)), true),
            (3, true) => (Op::SGreaterThanEqual, coder.module.uint(end), false),
            (4, true) if self.start as i32 >= 0 => (Op::ULessThan, coder.module.uint(end), true),
            (_, true) => (Op::SLessThan, coder.module.uint(end), true),
            (_, false) => (Op::SGreaterThan, coder.module.uint(end), true),
        };
        (coder.compute(op, Type::Bool, &[value, bound]), goes_on)
    }
}

#[derive(Default)]
struct Filled {
    label: Id,
    phis: Vec<(Type, Id)>,
    counter: Option<Counter>,
    words: Vec<u32>,
    /// Before the block is filled, what its branch has made known. After, all that is defined at its end.
    scope: Scope,
}

struct Filler<'a> {
    module: &'a mut Module,
    flow: &'a Flow,
    random: &'a mut Random,
    callees: &'a [Signature],
    calls: usize,
    result: Option<Type>,
    is_main: bool,
    blocks: Vec<Filled>,
}

impl Filler<'_> {
    /// Declares the function, its parameters and its counters.
    fn begin(&mut self, signature: &Signature) {
        let module = &mut *self.module;
        let mut types = vec![match signature.result {
            Some(ty) => module.ty(ty),
            None => module.declare_type(Op::TypeVoid, &[]),
        }];
        let (mut parameters, scope) = (Vec::new(), &mut self.blocks[0].scope);
        let pointers = signature.parameters.iter().filter(|parameter| matches!(parameter, Parameter::Pointer(..)));
        let may_alias = pointers.count() > 1;
        for &parameter in &signature.parameters {
            let id = module.id();
            let ty = match parameter {
                Parameter::Value(ty) => {
                    scope.values.push((ty, id));
                    module.ty(ty)
                }
                Parameter::Pointer(class, ty) => {
                    scope.variables.push(Place { id, class, ty });
                    if may_alias || class == StorageClass::Private {
                        module.decorate(id, Decoration::Aliased, &[]);
                    }
                    module.pointer(class, ty)
                }
            };
            instruction(&mut parameters, Op::FunctionParameter, &[ty, id]);
            types.push(ty);
        }
        // None, `Inline` or `DontInline`.
        let control = self.random.pick(&[0, 0, 0, 0, 1, 2]);
        let ty = module.declare_type(Op::TypeFunction, &types);
        instruction(&mut module.functions, Op::Function, &[types[0], signature.id, control, ty]);
        module.functions.extend(parameters);
        for header in self.flow.blocks.iter().filter_map(|block| block.back_edge) {
            let (start, step) = self.random.pick(&[(0, 1), (0, 1), (0, 1), (1, 1), (2, 3), (-2, 2), (3, -1), (8, -4)]);
            let variable = self.random.one_in(2).then(|| self.variable(Type::Uint, None));
            let (trips, current) = (self.random.pick(&[0, 1, 1, 2, 2, 3, 3, 5]), self.module.id());
            self.blocks[header].counter =
                Some(Counter { start: start as u32, step, trips, variable, current, next: 0 });
        }
    }

    fn variable(&mut self, ty: Type, initial: Option<Id>) -> Place {
        let place = Place { id: self.module.id(), class: StorageClass::Function, ty };
        let operands = [self.module.pointer(place.class, ty), place.id, place.class as u32];
        instruction(&mut self.blocks[0].words, Op::Variable, &[&operands, initial.as_slice()].concat());
        place
    }

    /// Declares the locals. Returns the variables that the entry block has to initialize.
    fn declare_locals(&mut self) -> Vec<Place> {
        let mut unset = self.module.globals.clone();
        unset.retain(|global| self.is_main && matches!(global.class, StorageClass::Workgroup | StorageClass::Output));
        let mut types: Vec<_> = (0..=self.random.below(3)).map(|_| self.random.pick(&Type::COMMON)).collect();
        types.extend(self.callees.iter().flat_map(|callee| &callee.parameters).filter_map(
            |&parameter| match parameter {
                Parameter::Pointer(StorageClass::Function, ty) if self.is_main => Some(ty),
                _ => None,
            },
        ));
        for ty in types {
            let initial = self.random.one_in(3).then(|| self.module.constant(ty, self.random));
            let place = self.variable(ty, initial);
            match initial {
                Some(_) => self.blocks[0].scope.variables.push(place),
                None => unset.push(place),
            }
        }
        unset
    }

    fn fill(&mut self, label: Label, seed: u64) {
        let block = &self.flow.blocks[label];
        let unset = if label == 0 { self.declare_locals() } else { Vec::new() };
        let mut scope = self.blocks[block.dominator.unwrap_or(0)].scope.clone();
        let filled = &mut self.blocks[label];
        scope.indices.extend(&filled.scope.indices);
        scope.divisors.extend(&filled.scope.divisors);
        let phis = if block.predecessors.len() > 1 { self.random.below(3) } else { self.random.below(8) / 7 };
        for _ in 0..if block.predecessors.is_empty() { 0 } else { phis } {
            filled.phis.push((self.random.pick(&Type::COMMON), self.module.id()));
        }
        scope.values.extend(&filled.phis);
        let mut coder = Coder {
            module: self.module,
            callees: self.callees,
            calls: &mut self.calls,
            scope,
            words: std::mem::take(&mut filled.words),
            is_pure: false,
            random: Random::new(&[seed, block.twin.unwrap_or(label) as u64]),
            variation: Random::new(&[self.random.bits()]),
        };
        if label == 0 {
            initialize(&mut coder, &unset);
        }
        if let Some(counter) = &mut filled.counter {
            counter.current = counter.read(&mut coder);
            coder.scope.values.push((Type::Uint, counter.current));
            coder.scope.indices.extend(counter.is_index().then_some(counter.current));
        }
        coder.is_pure = coder.random.one_in(if block.predecessors.len() > 1 { 4 } else { 2 });
        for _ in 0..coder.random.below(4) {
            coder.statement();
        }
        for &(ty, phi) in &filled.phis {
            if !coder.is_pure && !coder.variation.one_in(3) {
                coder.record(ty, phi);
            }
        }
        coder.is_pure = false;
        if matches!(block.exit, Exit::Return) && self.is_main {
            (0..3).for_each(|_| coder.record_any());
            coder.store_position();
        }
        update_counters(&mut coder, self.flow, label, &mut self.blocks);
        terminate(&mut coder, self.flow, label, &mut self.blocks, self.result);
        (self.blocks[label].words, self.blocks[label].scope) = (coder.words, coder.scope);
    }

    /// Chooses the phis' operands, and writes the blocks.
    fn finish(self) {
        let Self { module, flow, random, blocks, .. } = self;
        for label in if random.one_in(4) { flow.shuffled(random) } else { flow.order.clone() } {
            let (filled, sources) = (&blocks[label], &flow.blocks[label].predecessors);
            instruction(&mut module.functions, Op::Label, &[filled.label]);
            let counter = filled.counter.filter(|counter| counter.variable.is_none());
            for (ty, id) in filled.phis.iter().copied().chain(counter.map(|counter| (Type::Uint, counter.current))) {
                let mut operands = vec![module.ty(ty), id];
                for &source in sources {
                    let value = match counter.filter(|counter| counter.current == id) {
                        Some(counter) if flow.blocks[source].back_edge == Some(label) => counter.next,
                        Some(counter) => module.uint(counter.start),
                        None if !flow.is_reachable(source) && random.one_in(2) => module.literal(Op::Undef, ty, &[]),
                        None => blocks[source].scope.operand(ty, module, random),
                    };
                    operands.extend([value, blocks[source].label]);
                }
                instruction(&mut module.functions, Op::Phi, &operands);
            }
            module.functions.extend(&filled.words);
        }
        instruction(&mut module.functions, Op::FunctionEnd, &[]);
    }
}

/// Gives each variable a value, which is never read from one that still lacks its own.
fn initialize(coder: &mut Coder, unset: &[Place]) {
    let globals = coder.module.globals.clone();
    coder.module.globals.retain(|global| !unset.contains(global));
    (0..2).for_each(|_| _ = coder.value(Type::Uint));
    for &place in unset {
        let value = coder.value(place.ty);
        coder.store(place, value);
        coder.scope.variables.extend((place.class == StorageClass::Function).then_some(place));
    }
    coder.module.globals = globals;
}

/// Steps the counter of the loop that a block repeats, and resets those of the loops that it enters.
fn update_counters(coder: &mut Coder, flow: &Flow, label: Label, blocks: &mut [Filled]) {
    for (header, filled) in blocks.iter_mut().enumerate() {
        let Some(counter) = &mut filled.counter else { continue };
        let value = if flow.blocks[label].back_edge == Some(header) {
            let current = counter.read(coder);
            counter.next = coder.with_number(Op::IAdd, current, counter.step as u32);
            counter.next
        } else if flow.blocks[header].predecessors.contains(&label) {
            coder.module.uint(counter.start)
        } else {
            continue;
        };
        if let Some(variable) = counter.variable {
            coder.store(variable, value);
        }
    }
}

fn terminate(coder: &mut Coder, flow: &Flow, label: Label, blocks: &mut [Filled], result: Option<Type>) {
    let labels: Vec<_> = blocks.iter().map(|block| block.label).collect();
    let branch = |condition, yes: Label, no: Label| (Op::BranchConditional, vec![condition, labels[yes], labels[no]]);
    let (op, operands) = match flow.blocks[label].exit {
        Exit::Branch(target) => (Op::Branch, vec![labels[target]]),
        Exit::Conditional(yes, no)
            if yes != no && flow.blocks[yes].predecessors == [label] && coder.random.one_in(3) =>
        {
            branch(guard(coder, &mut blocks[yes].scope), yes, no)
        }
        Exit::Conditional(yes, no) => branch(coder.value(Type::Bool), yes, no),
        Exit::Counted { header, stay, leave } => {
            let counter = blocks[header].counter.unwrap();
            let (value, trips) = if stay == header {
                (counter.next, counter.trips.max(1))
            } else {
                (counter.read(coder), counter.trips)
            };
            match counter.test(coder, value, trips) {
                (condition, true) => branch(condition, stay, leave),
                (condition, false) => branch(condition, leave, stay),
            }
        }
        Exit::Once { header, leave } => branch(coder.module.literal(Op::ConstantFalse, Type::Bool, &[]), header, leave),
        Exit::Switch { default, ref cases } => {
            let selector = coder.value(Type::Uint);
            let selector =
                if coder.random.one_in(3) { selector } else { coder.with_number(Op::BitwiseAnd, selector, 3) };
            let cases = cases.iter().flat_map(|&(literal, target)| [literal, labels[target]]);
            (Op::Switch, [selector, labels[default]].into_iter().chain(cases).collect())
        }
        Exit::Return => result.map_or((Op::Return, vec![]), |ty| (Op::ReturnValue, vec![coder.value(ty)])),
        Exit::Kill => (Op::Kill, vec![]),
        Exit::Unreachable => (Op::Unreachable, vec![]),
    };
    // No hint, the one for flattening or unrolling, or the one against.
    let control = coder.random.pick(&[0, 0, 0, 0, 1, 2]);
    match flow.blocks[label].merge {
        Merge::None => {}
        Merge::Selection(merge) => coder.effect(Op::SelectionMerge, &[labels[merge], control]),
        Merge::Loop { merge, continue_target } => {
            coder.effect(Op::LoopMerge, &[labels[merge], labels[continue_target], control]);
        }
    }
    coder.effect(op, &operands);
}

/// A condition under which a value is a safe divisor or index, as `guarded` then knows.
fn guard(coder: &mut Coder, guarded: &mut Scope) -> Id {
    let value = coder.value(Type::Uint);
    let (op, bound, known) = match coder.random.below(2) {
        0 => (Op::INotEqual, 0, &mut guarded.divisors),
        _ => (Op::ULessThan, 4, &mut guarded.indices),
    };
    known.push(value);
    let bound = coder.module.uint(bound);
    coder.compute(op, Type::Bool, &[value, bound])
}
