//! The numbered definitions of a function that is being printed, and operands in terms of them.
//!
//! Swizzles, vectors, matrices and bit casts are only lists of lanes here. One gets a `mov` or a `vecN` where
//! an instruction needs it and cannot say it with a swizzle.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::front::nir::Dialect;
use crate::front::nir::spelling::seems_float;
use crate::ir::{Graph, Kind, Op, Scalar, Swizzle, Type, Value, lane_letters};

/// Where one lane comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Lane {
    Constant(u64),
    /// By definition and lane.
    Of(usize, u8),
}

type Lanes = SmallVec<[Lane; 4]>;

/// How an instruction takes an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// As arithmetic does: with a swizzle, in this many lanes, and perhaps as a known kind.
    Swizzled(usize, Option<Kind>),
    /// As a whole definition.
    Whole,
}

#[derive(Clone, Copy)]
struct Definition {
    /// The number in the text. An undef gets its own when it is first used.
    number: Option<usize>,
    bits: u8,
    width: usize,
    convergent: bool,
}

/// The definitions so far.
pub struct Definitions<'a> {
    graph: &'a Graph,
    dialect: Dialect,
    definitions: Vec<Definition>,
    numbered: usize,
    lanes: Vec<Lanes>,
    constants: FxHashMap<(u8, Lanes), usize>,
    /// The vectors that the current block has built.
    gathered: FxHashMap<(u8, Lanes), usize>,
    /// Constants and undefs, which stand at the top of the function.
    pub prelude: Vec<String>,
    /// The current block's instructions.
    pub lines: Vec<String>,
}

/// The lanes of the NIR vector that holds a value. A matrix lies column by column, in the next size that NIR has.
pub fn width(ty: Type) -> usize {
    if ty.size() <= 5 { ty.size() } else { ty.size().next_power_of_two() }
}

impl<'a> Definitions<'a> {
    pub fn new(graph: &'a Graph, dialect: Dialect) -> Self {
        Self {
            graph,
            dialect,
            definitions: Vec::new(),
            numbered: 0,
            lanes: vec![Lanes::new(); graph.len()],
            constants: FxHashMap::default(),
            gathered: FxHashMap::default(),
            prelude: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// Ends a block, and gives its instructions.
    pub fn take_lines(&mut self) -> Vec<String> {
        self.gathered = FxHashMap::default();
        std::mem::take(&mut self.lines)
    }

    /// Numbers a value, and gives the start of its line, up to the `=`.
    pub fn define(&mut self, value: Value, convergent: bool) -> String {
        let ty = self.graph[value].ty;
        let index = self.declare(self.bits(ty), width(ty), convergent);
        self.lanes[usize::from(value)] = (0..ty.size() as u8).map(|lane| Lane::Of(index, lane)).collect();
        self.number(index).1
    }

    /// Makes a value another name for the lanes of `parts`.
    pub fn concatenate(&mut self, value: Value, parts: &[Value]) {
        self.lanes[usize::from(value)] = parts.iter().flat_map(|&part| self.lanes_of(part)).collect();
    }

    /// Follows a node that only moves lanes; `false` if it does more.
    pub fn follow(&mut self, value: Value) -> bool {
        let node = self.graph[value];
        let rows = node.ty.lanes;
        let picked = match node.op {
            Op::Vec | Op::Mat | Op::Bitcast => {
                self.concatenate(value, node.args());
                return true;
            }
            Op::Column => (0..rows).map(|row| node.imm as u8 * rows + row).collect(),
            Op::Swizzle => node.swizzle().unwrap_or_default(),
            _ => return false,
        };
        let source = self.lanes_of(node.args()[0]);
        self.lanes[usize::from(value)] = picked.iter().map(|&lane| source[usize::from(lane)]).collect();
        true
    }

    /// Whether a value that is already an operand is the same across a subgroup.
    pub fn is_convergent(&self, value: Value) -> bool {
        self.all_convergent(&self.lanes[usize::from(value)])
    }

    /// The text of an operand, after any instruction that it needs.
    pub fn operand(&mut self, value: Value, usage: Usage) -> String {
        let ty = self.graph[value].ty;
        let mut lanes = self.lanes_of(value);
        let wanted = if let Usage::Swizzled(count, _) = usage { count } else { width(ty) };
        // A scalar stands for all lanes. What pads a matrix is never read.
        let last = lanes[lanes.len() - 1];
        let padding = (1..).map(|step| match last {
            Lane::Of(index, lane) if ty.is_matrix() && usize::from(lane + step) < self.definitions[index].width => {
                Lane::Of(index, lane + step)
            }
            _ => last,
        });
        lanes.extend(padding.take(wanted.saturating_sub(ty.size())));
        self.spell(self.bits(ty), lanes, usage)
    }

    fn bits(&self, ty: Type) -> u8 {
        if ty.kind == Kind::Opaque || (ty.is_bool() && self.dialect.wide_booleans) { 32 } else { ty.bits }
    }

    fn all_convergent(&self, lanes: &[Lane]) -> bool {
        lanes.iter().all(|lane| !matches!(*lane, Lane::Of(index, _) if !self.definitions[index].convergent))
    }

    fn declare(&mut self, bits: u8, width: usize, convergent: bool) -> usize {
        self.definitions.push(Definition { number: None, bits, width, convergent });
        self.definitions.len() - 1
    }

    /// Gives a definition the next number. Returns that, and the start of its line.
    fn number(&mut self, index: usize) -> (usize, String) {
        let (number, Definition { bits, width, convergent, .. }) = (self.numbered, self.definitions[index]);
        (self.definitions[index].number, self.numbered) = (Some(number), number + 1);
        let size = if width == 1 { bits.to_string() } else { format!("{bits}x{width}") };
        let mark = match (self.dialect.divergence, convergent) {
            (false, _) => "",
            (true, true) => "con ",
            (true, false) => "div ",
        };
        (number, format!("{mark}{size:<5} {:>5} = ", format!("%{number}")))
    }

    fn lanes_of(&mut self, value: Value) -> Lanes {
        let node = self.graph[value];
        if let Some(constant) = node.constant() {
            let bits = if node.ty.is_bool() { constant.signed() as u64 } else { constant.bits };
            return Lanes::from_elem(Lane::Constant(bits & Scalar::mask(self.bits(node.ty))), 1);
        }
        if self.lanes[usize::from(value)].is_empty() {
            let width = if node.ty.size() > Type::MAX_LANES.into() { 1 } else { node.ty.size() };
            let index = self.declare(self.bits(node.ty), width, true);
            let lanes = (0..node.ty.size()).map(|lane| Lane::Of(index, (lane % width) as u8));
            self.lanes[usize::from(value)] = lanes.collect();
        }
        self.lanes[usize::from(value)].clone()
    }

    fn spell(&mut self, bits: u8, lanes: Lanes, usage: Usage) -> String {
        if lanes.iter().all(|lane| matches!(lane, Lane::Constant(_))) {
            return match usage {
                Usage::Swizzled(count @ 2.., kind) if lanes.iter().all(|&lane| lane == lanes[0]) => {
                    format!("{}.{}", self.constant(bits, &lanes[..1], kind), "x".repeat(count))
                }
                Usage::Swizzled(_, kind) => self.constant(bits, &lanes, kind),
                Usage::Whole => self.constant(bits, &lanes, None),
            };
        }
        let swizzled = self.swizzled(&lanes);
        if let Some(text) = swizzled.as_ref().filter(|text| usage != Usage::Whole || !text.contains('.')) {
            return text.clone();
        }
        let key = (bits, lanes);
        if let Some(number) = self.gathered.get(&key) {
            return format!("%{number}");
        }
        let instruction = swizzled.map(|source| format!("mov {source}")).unwrap_or_else(|| {
            let scalar = |&lane| self.spell(bits, Lanes::from_elem(lane, 1), Usage::Swizzled(1, None));
            format!("vec{} {}", key.1.len(), key.1.iter().map(scalar).collect::<Vec<_>>().join(", "))
        });
        let index = self.declare(bits, key.1.len(), self.all_convergent(&key.1));
        let (number, start) = self.number(index);
        self.lines.push(start + &instruction);
        self.gathered.insert(key, number);
        format!("%{number}")
    }

    /// `%1` or `%1.yx`, if the lanes all come from one definition.
    fn swizzled(&mut self, lanes: &[Lane]) -> Option<String> {
        let Lane::Of(index, _) = lanes[0] else { return None };
        let width = self.definitions[index].width as u8;
        let place = |lane: &Lane| match *lane {
            Lane::Of(other, lane) if other == index => Some(lane),
            _ => None,
        };
        let places: Swizzle = lanes.iter().map(place).collect::<Option<_>>()?;
        let number = self.definitions[index].number.unwrap_or_else(|| {
            let (number, start) = self.number(index);
            self.prelude.push(start + "undefined");
            number
        });
        let is_whole = places.iter().copied().eq(0..width);
        Some(if is_whole { format!("%{number}") } else { format!("%{number}.{}", lane_letters(&places, width)) })
    }

    /// A constant's name, and its value as a reminder.
    fn constant(&mut self, bits: u8, lanes: &[Lane], kind: Option<Kind>) -> String {
        let patterns = lanes.iter().filter_map(|lane| if let Lane::Constant(bits) = *lane { Some(bits) } else { None });
        let patterns: SmallVec<[u64; 4]> = patterns.collect();
        let list = |show: &dyn Fn(u64) -> String| patterns.iter().map(|&x| show(x)).collect::<Vec<_>>().join(", ");
        let floats = || list(&|pattern| float_text(Scalar::new(Type::float(bits), pattern).float()));
        let booleans = || list(&|pattern| (pattern == 1).to_string());
        let seems_float = patterns.iter().any(|&pattern| seems_float(bits, pattern));
        let key = (bits, Lanes::from_slice(lanes));
        let number = self.constants.get(&key).copied().unwrap_or_else(|| {
            let index = self.declare(bits, lanes.len(), true);
            let (number, mut line) = self.number(index);
            let hex = || list(&|pattern| format!("{pattern:#0digits$x}", digits = usize::from(bits / 4 + 2)));
            _ = write!(line, "load_const ({}", if bits == 1 { booleans() } else { hex() });
            if seems_float {
                _ = write!(line, "{}{}", if lanes.len() > 1 { ") = (" } else { " = " }, floats());
            }
            self.prelude.push(line + ")");
            self.constants.insert(key, number);
            number
        });
        let reminder = match kind.map_or(seems_float, |kind| kind == Kind::Float) {
            _ if bits == 1 => booleans(),
            true => floats(),
            false => list(&|pattern| format!("{pattern:#x}")),
        };
        format!("%{number} ({reminder})")
    }
}

fn float_text(value: f64) -> String {
    if value.abs() < 1e6 { format!("{value:.6}") } else { format!("{value:.6e}").to_lowercase() }
}
