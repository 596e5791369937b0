//! The two sides of a transform in eggshade's operations, with the bit sizes that NIR's rules of inference give them.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};

use super::conditions::{self, Meaning};
use super::pasted;
use super::transform::{Refusal, Spelled, Term, Transform};
use crate::ir::{Freedoms, Kind, Op, Operand};

/// The most nodes of one transform. Mesa's largest has a few hundred once its operations are spelled out.
const MAX_NODES: usize = 4096;

/// The conversions whose result has the size of its surroundings.
const UNSIZED_CONVERSIONS: [&str; 9] = ["b2f", "b2i", "f2f", "f2i", "f2u", "i2f", "i2i", "u2f", "u2u"];

static DEFINITIONS: LazyLock<Vec<Transform>> = LazyLock::new(|| {
    let found = pasted::read(include_str!("definitions.tuples")).expect("the brackets match");
    found.into_iter().map(|found| found.transform.expect("each definition is a plain tuple")).collect()
});

/// An index into [`Graph::nodes`].
pub type Id = usize;

pub enum Node {
    Variable(String),
    Bool(bool),
    Int(i128),
    Float(f64),
    /// With its name, which may also give a number of lanes.
    Operation(Op, String, Vec<Id>),
    /// One of [`UNSIZED_CONVERSIONS`].
    Conversion(&'static str, Id),
}

/// What is known of the bit size that some nodes share.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub bits: Option<u8>,
    /// An operation's signature says it, so a rule need not.
    pub is_implied: bool,
    /// A rule can say it, on a variable or in a conversion's name.
    pub can_be_stated: bool,
}

/// What the names in a term stand for.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Search,
    Replacement,
    /// A definition's parameters.
    Definition(&'a IndexMap<&'a str, Id>),
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// A union-find forest of the nodes that share a size, and that size at each root.
    parents: Vec<Id>,
    sizes: Vec<Size>,
    variables: IndexMap<String, Id>,
    /// The search and the replacement.
    pub sides: [Id; 2],
    /// Each is a variable and a [`Meaning::Guard`].
    pub guards: IndexSet<(Id, Option<Kind>, String)>,
    pub needs: Freedoms,
    /// What the rule leaves out, narrows or spells differently.
    pub notes: IndexSet<String>,
    /// Whether the two sides need to be equal only as floats.
    pub is_used_as_float: bool,
    narrowing: Option<&'static str>,
}

impl Graph {
    pub fn new(transform: &Transform) -> Result<Self, Refusal> {
        let mut graph = Self::default();
        graph.declare_sizes(&transform.search)?;
        let search = graph.term(&transform.search, Scope::Search, true)?;
        graph.sides = [search, graph.term(&transform.replacement, Scope::Replacement, true)?];
        graph.unite(graph.sides[0], graph.sides[1])?;
        if let Some(conversion) = graph.narrowing {
            graph.notes.insert(format!("only the low bits are used, so both sides are put under `{conversion}`"));
            graph.sides = [graph.apply(conversion, vec![search])?, graph.apply(conversion, vec![graph.sides[1]])?];
        }
        Ok(graph)
    }

    /// The node that stands for all that have this one's size.
    pub fn class(&self, mut id: Id) -> Id {
        while self.parents[id] != id {
            id = self.parents[id];
        }
        id
    }

    pub fn size(&self, id: Id) -> Size {
        self.sizes[self.class(id)]
    }

    /// A variable may get its size at a later mention, and a definition may depend on that size.
    fn declare_sizes(&mut self, term: &Term) -> Result<(), Refusal> {
        match term {
            Term::Variable(text) => self.variable(text, Scope::Search).map(drop),
            Term::Operation(_, operands) => operands.iter().try_for_each(|operand| self.declare_sizes(operand)),
            _ => Ok(()),
        }
    }

    fn term(&mut self, term: &Term, scope: Scope, is_root: bool) -> Result<Id, Refusal> {
        let (head, operands) = match term {
            Term::Bool(truth) => {
                return self.add(Node::Bool(*truth), Size { bits: Some(1), is_implied: true, can_be_stated: false });
            }
            Term::Int(whole) => return self.add(Node::Int(*whole), Size::default()),
            Term::Float(real) => {
                let real = real.parse().map_err(|_| format!("`{real}` is not a number"))?;
                return self.add(Node::Float(real), Size::default());
            }
            Term::Variable(text) => return self.variable(text, scope),
            Term::Operation(head, operands) => (head, operands),
        };
        let spelled = Spelled::read(head)?;
        if matches!(scope, Scope::Search) {
            self.needs |= if head.starts_with('~') { Freedoms::all() } else { Freedoms::empty() };
            for condition in &spelled.conditions {
                match conditions::on_operation(condition)? {
                    Meaning::Narrowing(_) if !is_root => return Err(format!("`{condition}` is on an inner operation")),
                    Meaning::UsedAsFloat(freedoms) if !is_root => self.needs |= freedoms,
                    meaning => self.note(condition, meaning, 0),
                }
            }
        }
        let operands =
            operands.iter().map(|operand| self.term(operand, scope, false)).collect::<Result<Vec<_>, _>>()?;
        let id = match (spelled.name, &operands[..], scope) {
            ("like", &[value, model], Scope::Definition(_)) => self.unite(value, model).map(|()| value)?,
            (name, _, _) => {
                if !matches!(scope, Scope::Definition(_)) && self.definition(name, &operands).is_some() {
                    self.notes.insert(format!("`{name}` is spelled in other operations"));
                }
                self.apply(name, operands)?
            }
        };
        self.limit(id, Size { bits: spelled.bits, ..Size::default() })?;
        Ok(id)
    }

    fn variable(&mut self, text: &str, scope: Scope) -> Result<Id, Refusal> {
        let spelled = Spelled::read(text)?;
        let id = match (scope, self.variables.get(spelled.name)) {
            (Scope::Definition(parameters), _) => parameters[spelled.name],
            (_, Some(&id)) => id,
            (Scope::Replacement, None) => return Err(format!("unbound variable `{}`", spelled.name)),
            (Scope::Search, None) => {
                let id =
                    self.add(Node::Variable(spelled.name.into()), Size { can_be_stated: true, ..Size::default() })?;
                *self.variables.entry(spelled.name.into()).or_insert(id)
            }
        };
        self.limit(id, Size { bits: spelled.bits, ..Size::default() })?;
        // Mesa looks at a variable's conditions only where it matches it.
        if matches!(scope, Scope::Search) {
            self.guards.extend(text.starts_with('#').then(|| (id, None, "(const ?)".into())));
            for condition in spelled.conditions {
                self.note(condition, conditions::on_variable(condition)?, id);
            }
        }
        Ok(id)
    }

    fn note(&mut self, condition: &str, meaning: Meaning, variable: Id) {
        match meaning {
            Meaning::Guard(kind, guard) => _ = self.guards.insert((variable, kind, guard)),
            Meaning::Freedoms(freedoms) => self.needs |= freedoms,
            Meaning::UsedAsFloat(freedoms) => (self.is_used_as_float, self.needs) = (true, self.needs | freedoms),
            Meaning::Narrowing(conversion) => self.narrowing = Some(conversion),
            Meaning::Profit => _ = self.notes.insert(format!("`{condition}` is left to the cost model")),
            Meaning::Nothing => {}
        }
    }

    /// The parameters and the body of the first definition that fits.
    fn definition(&self, name: &str, operands: &[Id]) -> Option<(Vec<Spelled<'static>>, &'static Term)> {
        DEFINITIONS.iter().find_map(|definition| {
            let Term::Operation(head, parameters) = &definition.search else { return None };
            let spelled = |parameter: &'static Term| {
                if let Term::Variable(text) = parameter { Spelled::read(text).ok() } else { None }
            };
            let parameters: Vec<_> = (head == name).then_some(parameters)?.iter().filter_map(spelled).collect();
            let fits = |(parameter, &operand): (&Spelled, &Id)| {
                parameter.bits != Some(1) || self.size(operand).bits == Some(1)
            };
            let fits = parameters.len() == operands.len() && parameters.iter().zip(operands).all(fits);
            fits.then_some((parameters, &definition.replacement))
        })
    }

    fn apply(&mut self, name: &str, operands: Vec<Id>) -> Result<Id, Refusal> {
        if let Some((parameters, body)) = self.definition(name, &operands) {
            for (parameter, &operand) in parameters.iter().zip(&operands) {
                self.limit(operand, Size { bits: parameter.bits, ..Size::default() })?;
            }
            let parameters = parameters.iter().map(|parameter| parameter.name).zip(operands).collect();
            return self.term(body, Scope::Definition(&parameters), false);
        }
        if let (Some(family), &[operand]) =
            (UNSIZED_CONVERSIONS.into_iter().find(|&family| family == name), &operands[..])
        {
            if family.starts_with('b') {
                self.limit(operand, implied(1))?;
            }
            return self.add(Node::Conversion(family, operand), Size { can_be_stated: true, ..Size::default() });
        }
        let op = Op::from_name(name).filter(|op| !op.is_leaf()).ok_or(format!("eggshade has no operation `{name}`"))?;
        let id = self.add(Node::Operation(op, name.into(), operands.clone()), Size::default())?;
        let (signature, mut shared) = (op.signature(), None);
        for (value, wanted) in
            operands.into_iter().zip(signature.operands.iter().cycle()).chain([(id, &signature.result)])
        {
            match wanted {
                Operand::Sized(ty) => self.limit(value, implied(ty.bits))?,
                _ => self.unite(*shared.get_or_insert(value), value)?,
            }
        }
        Ok(id)
    }

    fn add(&mut self, node: Node, size: Size) -> Result<Id, Refusal> {
        let id = self.nodes.len();
        self.nodes.push(node);
        self.parents.push(id);
        self.sizes.push(size);
        if id < MAX_NODES { Ok(id) } else { Err("it is too large".into()) }
    }

    fn unite(&mut self, one: Id, other: Id) -> Result<(), Refusal> {
        let (older, newer) = (self.class(one).min(self.class(other)), self.class(one).max(self.class(other)));
        self.parents[newer] = older;
        self.limit(older, self.sizes[newer])
    }

    fn limit(&mut self, id: Id, more: Size) -> Result<(), Refusal> {
        let (class, size) = (self.class(id), self.size(id));
        if let Some((one, other)) = size.bits.zip(more.bits).filter(|(one, other)| one != other) {
            return Err(format!("a value in it would need both {one} and {other} bits"));
        }
        let (is_implied, can_be_stated) =
            (size.is_implied || more.is_implied, size.can_be_stated || more.can_be_stated);
        self.sizes[class] = Size { bits: size.bits.or(more.bits), is_implied, can_be_stated };
        Ok(())
    }
}

fn implied(bits: u8) -> Size {
    Size { bits: Some(bits), is_implied: true, can_be_stated: false }
}
