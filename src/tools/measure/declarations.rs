//! What a module declares outside its functions, and which of that each function uses.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::{Decoration, Op};

use crate::front::spirv::{Parts, instructions};

/// A module's types, constants, variables and decorations, by id.
#[derive(Default)]
pub(super) struct Declarations<'m> {
    /// The instructions outside functions, in order.
    pub globals: Vec<Parts<'m>>,
    definitions: FxHashMap<u32, Parts<'m>>,
    /// By id, member and decoration: the first literal, or 0.
    decorations: FxHashMap<(u32, Option<u32>, u32), u32>,
    /// The ids that each function names.
    mentions: FxHashMap<u32, Vec<u32>>,
    /// The images and samplers that take part in a depth comparison.
    comparing: FxHashSet<u32>,
}

impl<'m> Declarations<'m> {
    pub fn read(words: &'m [u32]) -> Self {
        let (mut declarations, mut handles, mut function) = (Self::default(), Handles::default(), None);
        for instruction in instructions(words) {
            let parts = Parts::of(instruction);
            function = parts.filter(|parts| parts.op == Op::Function).map_or(function, |parts| parts.result);
            match (function, parts) {
                (None, Some(parts)) => declarations.declare(parts),
                (None, None) => {}
                (Some(function), Some(parts)) => {
                    let mentions = declarations.mentions.entry(function).or_default();
                    parts.visit_ids(|at| mentions.push(parts.args[at]));
                    handles.follow(function, parts);
                }
                // Any word of an unknown instruction may be an id.
                (Some(function), None) => {
                    declarations.mentions.entry(function).or_default().extend(instruction.operands());
                }
            }
        }
        Self { comparing: handles.comparing(), ..declarations }
    }

    fn declare(&mut self, parts: Parts<'m>) {
        let decoration = match (parts.op, parts.args) {
            (Op::Decorate, &[id, decoration, ref rest @ ..]) => Some(((id, None, decoration), rest)),
            (Op::MemberDecorate, &[id, member, decoration, ref rest @ ..]) => {
                Some(((id, Some(member), decoration), rest))
            }
            _ => None,
        };
        self.decorations.extend(decoration.map(|(key, rest)| (key, rest.first().copied().unwrap_or(0))));
        self.definitions.extend(parts.result.map(|id| (id, parts)));
        self.globals.push(parts);
    }

    pub fn decoration(&self, id: u32, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(id, member, decoration as u32)).copied()
    }

    /// The opcode that defines a global id, and the operands after its result. `Nop` for any other id.
    pub fn definition(&self, id: u32) -> (Op, &'m [u32]) {
        self.definitions.get(&id).map_or((Op::Nop, &[]), |parts| (parts.op, parts.args))
    }

    /// The operands of each global instruction with this opcode.
    pub fn all(&self, op: Op) -> impl Iterator<Item = &'m [u32]> {
        self.globals.iter().filter(move |parts| parts.op == op).map(|parts| parts.args)
    }

    /// The low word of a constant, or of a specialization constant's default.
    pub fn constant(&self, id: u32) -> Option<u32> {
        match self.definition(id) {
            (Op::Constant | Op::SpecConstant, &[value, ..]) => Some(value),
            _ => None,
        }
    }

    /// The type of what a global variable holds.
    pub fn pointee(&self, variable: u32) -> Option<u32> {
        match self.definition(self.definitions.get(&variable)?.ty?) {
            (Op::TypePointer, &[_, pointee]) => Some(pointee),
            _ => None,
        }
    }

    /// The ids that a function names, itself or through the functions that it names.
    pub fn used_by(&self, function: u32) -> FxHashSet<u32> {
        reached(vec![function], &self.mentions)
    }

    /// Whether an image or sampler variable is used to compare depths. An image's type need not say so.
    pub fn compares_depth(&self, variable: u32) -> bool {
        self.comparing.contains(&variable)
    }
}

/// Where the images and samplers in functions come from.
#[derive(Default)]
struct Handles<'m> {
    sources: FxHashMap<u32, Vec<u32>>,
    parameters: FxHashMap<u32, Vec<u32>>,
    /// Each call's function and arguments.
    calls: Vec<(u32, &'m [u32])>,
    compared: Vec<u32>,
}

impl<'m> Handles<'m> {
    fn follow(&mut self, function: u32, parts: Parts<'m>) {
        let (Some(result), args) = (parts.result, parts.args) else { return };
        match (parts.op, args) {
            (Op::FunctionParameter, _) => self.parameters.entry(function).or_default().push(result),
            (Op::FunctionCall, [callee, arguments @ ..]) => self.calls.push((*callee, arguments)),
            (Op::SampledImage, _) => _ = self.sources.insert(result, args.to_vec()),
            (Op::Load | Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject | Op::Image, &[source, ..]) => {
                self.sources.insert(result, vec![source]);
            }
            (op, &[image, ..]) if COMPARISONS.contains(&op) => self.compared.push(image),
            _ => {}
        }
    }

    fn comparing(mut self) -> FxHashSet<u32> {
        for (callee, arguments) in self.calls {
            for (&parameter, &argument) in self.parameters.get(&callee).into_iter().flatten().zip(arguments) {
                self.sources.entry(parameter).or_default().push(argument);
            }
        }
        reached(self.compared, &self.sources)
    }
}

const COMPARISONS: [Op; 8] = [
    Op::ImageSampleDrefImplicitLod,
    Op::ImageSampleDrefExplicitLod,
    Op::ImageSampleProjDrefImplicitLod,
    Op::ImageSampleProjDrefExplicitLod,
    Op::ImageDrefGather,
    Op::ImageSparseSampleDrefImplicitLod,
    Op::ImageSparseSampleDrefExplicitLod,
    Op::ImageSparseDrefGather,
];

fn reached(mut pending: Vec<u32>, edges: &FxHashMap<u32, Vec<u32>>) -> FxHashSet<u32> {
    let mut seen = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(edges.get(&id).into_iter().flatten());
        }
    }
    seen
}
