//! Expressions over named inputs, to and from a [`Graph`].
//!
//! ```text
//! (let ((n (fnormalize v:3))) (fmul (.xy n) (f2f32 h@16)))
//! ```

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::instantiate::Instance;
use super::part::Part;
use super::pattern::{Literal, Pattern, VarId};
use super::reader::{self, Mistake};
use super::rule::{Variable, list};
use super::syntax::{self, Names, Typed, split_limits};
use super::typing::{Class, Types, Typing};
use crate::diagnostic::Diagnostic;
use crate::ir::{Builder, Graph, Mode, Op, Swizzle, Type, Value};

/// An expression that was added to a graph.
#[derive(Clone, Debug)]
pub struct Expression {
    /// Its value.
    pub root: Value,
    /// The name and type of each input, by the input's number.
    pub inputs: Vec<(String, Type)>,
}

/// Adds an expression to `graph`. A bare name is an input: a 32-bit scalar, unless its use or a suffix says
/// otherwise (`a@16`, `v:3`, `m:4x4`). Beyond a rule's operations and literals there are `undef`,
/// `(.xy v)`, `(column0 m)` and `(let ((name value) ...) body)`.
pub fn parse_expression(text: &str, graph: &mut Graph) -> Result<Expression, Diagnostic> {
    let mut read = || {
        let items = reader::read(text)?;
        let root = match Part::all(text, &items).take(2).collect::<Vec<_>>()[..] {
            [root] => root,
            [_, extra] => return extra.wrong("there is more than one expression"),
            _ => return Err(Mistake { message: "the expression is empty".into(), span: 0..0 }),
        };
        let mut parser = Parser::default();
        let root = parser.step(root, None)?;
        parser.build(root, graph)
    };
    read().map_err(|mistake| mistake.in_text(text))
}

/// How a variable gets its value. Each list of the text is one step, so an error has a place.
enum Step {
    /// With the lanes that its use suggests.
    Input(Option<u8>),
    Undef(Option<u8>),
    Pattern(Pattern),
    Swizzle(VarId, Swizzle),
    Column(VarId, u8),
}

#[derive(Default)]
struct Parser<'a> {
    names: Names,
    typing: Typing,
    steps: Vec<(Step, Part<'a>)>,
    scope: FxHashMap<&'a str, VarId>,
    whole_numbers: Vec<Class>,
}

impl<'a> Parser<'a> {
    fn push(&mut self, step: Step, name: &str, class: Class, at: Part<'a>) -> VarId {
        self.steps.push((step, at));
        self.names.declare(name, class)
    }

    /// The variable that holds the value of `part`.
    fn step(&mut self, part: Part<'a>, lanes: Option<u8>) -> Result<VarId, Mistake> {
        Ok(match self.operand(part, lanes)? {
            (Pattern::Var(id), _) => id,
            (pattern, class) => self.push(Step::Pattern(pattern), "", class, part),
        })
    }

    /// A variable or a literal.
    fn operand(&mut self, part: Part<'a>, lanes: Option<u8>) -> Result<Typed, Mistake> {
        let id = match part.list()[..] {
            _ if !part.is_list() => return self.leaf(part, lanes),
            [head, bindings, body] if head.word() == "let" => self.binding(bindings, body, lanes)?,
            [head, source] if head.word().starts_with('.') || head.word().starts_with("column") => {
                self.piece(head, source)?
            }
            _ => self.operation(part, lanes)?,
        };
        Ok((Pattern::Var(id), self.names.classes[id]))
    }

    fn leaf(&mut self, part: Part<'a>, lanes: Option<u8>) -> Result<Typed, Mistake> {
        if let Some(literal) = syntax::literal(part, &mut self.typing)? {
            self.whole_numbers.extend(matches!(literal.0, Pattern::Literal(Literal::Int(_))).then_some(literal.1));
            return Ok(literal);
        }
        let (name, limits) = split_limits(part.word());
        if name.is_empty() {
            return part.wrong("a name is missing");
        }
        let id = self.scope.get(name).copied().unwrap_or_else(|| {
            let class = self.typing.fresh(Types::ANY);
            self.push(if name == "undef" { Step::Undef(lanes) } else { Step::Input(lanes) }, name, class, part)
        });
        if let Step::Input(suggested) = &mut self.steps[id].0 {
            *suggested = lanes.max(*suggested);
            self.scope.insert(name, id);
        }
        self.names.limit(id, limits, part, &mut self.typing)
    }

    fn binding(&mut self, bindings: Part<'a>, body: Part<'a>, lanes: Option<u8>) -> Result<VarId, Mistake> {
        if !bindings.is_list() {
            return bindings.wrong("expected `((name value) ...)`");
        }
        for pair in bindings.parts() {
            let (name, value) = match pair.list()[..] {
                [name, value] if !name.is_list() => (name, value),
                _ => return pair.wrong("expected `(name value)`"),
            };
            let text = name.word();
            let id = self.step(value, None)?;
            if self.scope.insert(text, id).is_some() {
                return name.wrong(format!("the name `{text}` is taken"));
            }
        }
        self.step(body, lanes)
    }

    fn piece(&mut self, head: Part<'a>, source: Part<'a>) -> Result<VarId, Mistake> {
        let (step, id) = if let Some(letters) = head.word().strip_prefix('.') {
            let picked: Option<Swizzle> =
                letters.chars().map(|letter| "xyzw".find(letter).map(|lane| lane as u8)).collect();
            let Some(picked) = picked.filter(|picked| (1..=4).contains(&picked.len())) else {
                return head.wrong("a swizzle is one to four of the letters x, y, z and w");
            };
            let id = self.step(source, picked.iter().max().map(|last| last + 1))?;
            (Step::Swizzle(id, picked), id)
        } else {
            let Ok(index) = head.word()["column".len()..].parse() else {
                return head.wrong("expected `column0` to `column3`");
            };
            let id = self.step(source, None)?;
            (Step::Column(id, index), id)
        };
        Ok(self.push(step, "", self.names.classes[id], head))
    }

    fn operation(&mut self, part: Part<'a>, lanes: Option<u8>) -> Result<VarId, Mistake> {
        let (op, fixed) = syntax::operation(part)?;
        let lanes = fixed.or(lanes.filter(|_| op.is_lanewise() || matches!(op, Op::Fnormalize | Op::Freflect)));
        let (mut operands, mut classes) = (Vec::new(), SmallVec::<[Class; 4]>::new());
        for item in part.operands() {
            let (operand, class) = self.operand(item, lanes)?;
            operands.push(operand);
            classes.push(class);
        }
        let (pattern, class) = syntax::apply(op, operands, &classes, part, &mut self.typing)?;
        Ok(self.push(Step::Pattern(pattern), "", class, part))
    }

    fn build(&mut self, root: VarId, graph: &mut Graph) -> Result<Expression, Mistake> {
        self.whole_numbers.iter().for_each(|&class| _ = self.typing.choose(class, Type::I32));
        let (mut values, mut inputs) = (Vec::new(), Vec::new());
        for (((step, at), variable), &class) in self.steps.iter().zip(&self.names.variables).zip(&self.names.classes) {
            let scalar = self.typing.choose(class, Type::F32);
            let shaped = |suggested: &Option<u8>| {
                let (lanes, columns) = variable.shape.unwrap_or((suggested.unwrap_or(1), 1));
                Some(Type { lanes, columns, ..scalar }).filter(|ty| ty.is_float() || !ty.is_matrix())
            };
            let value = match step {
                Step::Input(suggested) => shaped(suggested).map(|ty| {
                    inputs.push((variable.name.clone(), ty));
                    graph.input(ty, inputs.len() - 1)
                }),
                Step::Undef(suggested) => shaped(suggested).map(|ty| graph.undef(ty)),
                Step::Pattern(pattern) => {
                    Instance { builder: graph, bindings: &values, mode: Mode::FREE, compute: &|_, _, _| None }
                        .build(pattern, scalar)
                }
                Step::Swizzle(source, picked) => {
                    let ty = graph.ty(values[*source]);
                    let fits = !ty.is_matrix() && picked.iter().all(|&lane| lane < ty.lanes);
                    fits.then(|| graph.swizzle(values[*source], picked))
                }
                Step::Column(source, index) => {
                    let ty = graph.ty(values[*source]);
                    (ty.is_matrix() && *index < ty.columns).then(|| graph.column(values[*source], *index))
                }
            };
            let Some(value) = value else {
                return at.wrong("the lanes or columns do not fit; a vector is written `v:3`, and a matrix `m:4x4`");
            };
            values.push(value);
        }
        Ok(Expression { root: values[root], inputs })
    }
}

/// The expression at `root`, as [`parse_expression`] reads it. What is used twice is bound by a `let`.
/// Inputs take their names from `inputs`, or are called `input0` and so on.
pub fn print_expression(graph: &Graph, root: Value, inputs: &[(String, Type)]) -> String {
    let order = graph.reachable([root]);
    let uses = graph.use_counts(&order, &[]);
    let mut free_names =
        (0..).map(|number| format!("t{number}")).filter(|name| inputs.iter().all(|(taken, _)| taken != name));
    let (mut texts, mut bindings) = (vec![String::new(); graph.len()], Vec::new());
    for value in order {
        let node = graph[value];
        let limits = Variable {
            bits: Some(node.ty.bits).filter(|bits| !matches!(bits, 1 | 32)),
            shape: (!node.ty.is_scalar()).then_some((node.ty.lanes, node.ty.columns)),
            ..Variable::default()
        };
        let mut text = match node.op {
            Op::Const if node.constant().is_some_and(|constant| constant.is_nan()) => "nan".into(),
            Op::Const => node.to_string(),
            Op::Input => {
                inputs.get(node.imm as usize).map_or(node.to_string(), |(name, _)| name.clone()) + &limits.suffix()
            }
            Op::Undef => format!("undef{}", limits.suffix()),
            _ => {
                // A text's only user takes it, so that a long chain is not held once a link.
                let text_of =
                    |arg: usize| if uses[arg] == 1 { std::mem::take(&mut texts[arg]) } else { texts[arg].clone() };
                list(&node.to_string(), node.args().iter().map(|&arg| usize::from(arg)).map(text_of))
            }
        };
        let is_short = matches!(node.op, Op::Const | Op::Input)
            || (node.op == Op::Swizzle && graph[node.args()[0]].op == Op::Input);
        if uses[usize::from(value)] > 1 && !is_short {
            let name = free_names.next().unwrap_or_default();
            bindings.push(format!("({name} {text})"));
            text = name;
        }
        texts[usize::from(value)] = text;
    }
    let body = texts.swap_remove(root.into());
    if bindings.is_empty() { body } else { format!("(let ({}) {body})", bindings.join(" ")) }
}
