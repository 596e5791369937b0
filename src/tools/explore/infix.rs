//! Operations as a shader's author would write them: `a - b * c`, and `inversesqrt(x)` for `frsq`.

use crate::ir::{Node, Op};

/// How tightly an expression holds together, as in GLSL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Select,
    Or,
    Xor,
    And,
    Comparison,
    Shift,
    Sum,
    Product,
    Prefix,
    Atom,
}

/// An expression's text.
#[derive(Clone, Debug)]
pub(super) struct Infix {
    pub text: String,
    precedence: Precedence,
    /// For a negation, what is negated, so that a sum can subtract it.
    negated: Option<Box<Infix>>,
}

impl Infix {
    /// A name or a number.
    pub fn atom(text: impl Into<String>) -> Self {
        let text = text.into();
        match text.strip_prefix('-') {
            Some(magnitude) => Self::atom(magnitude).prefixed("-"),
            None => Self::new(text, Precedence::Atom),
        }
    }

    /// A node that is no leaf, applied to its operands.
    pub fn apply(node: &Node, mut operands: Vec<Self>) -> Self {
        use Precedence::{Atom, Product, Select};
        let is_logic = node.ty.is_bool();
        match (node.op, operator(node.op, is_logic), &mut operands[..]) {
            (Op::Fneg | Op::Ineg, _, [only]) => only.prefixed("-"),
            (Op::Inot, _, [only]) => only.prefixed(if is_logic { "!" } else { "~" }),
            (Op::Frcp, _, [only]) => Self::atom("1.0").joined("/", Product, only),
            (Op::Swizzle, _, [only]) => Self::new(format!("{}{node}", only.inside(Atom)), Atom),
            (Op::Column, _, [only]) => Self::new(format!("{}[{}]", only.inside(Atom), node.imm), Atom),
            (Op::Bcsel, _, [test, yes, no]) => {
                let [test, yes, no] = [test, yes, no].map(|part| part.inside(Precedence::Or));
                Self::new(format!("{test} ? {yes} : {no}"), Select)
            }
            (op, Some((sign, precedence)), [left, right]) => {
                // The order of these operands means nothing, so take the one that needs no brackets.
                let rank = |side: &Self| (side.negated.is_some() && sign == "+", side.precedence != precedence);
                if op.has(crate::ir::Properties::COMMUTATIVE) && rank(right) < rank(left) {
                    std::mem::swap(left, right);
                }
                match &right.negated {
                    Some(subtrahend) if sign == "+" => left.joined("-", precedence, subtrahend),
                    _ => left.joined(sign, precedence, right),
                }
            }
            _ => {
                let operands: Vec<String> = operands.into_iter().map(|operand| operand.text).collect();
                Self::new(format!("{}({})", function(node), operands.join(", ")), Atom)
            }
        }
    }

    fn new(text: String, precedence: Precedence) -> Self {
        Self { text, precedence, negated: None }
    }

    fn prefixed(&self, sign: &str) -> Self {
        let negated = (sign == "-").then(|| self.clone().into());
        Self { negated, ..Self::new(format!("{sign}{}", self.inside(Precedence::Atom)), Precedence::Prefix) }
    }

    /// Brackets on the right show the grouping, which for floats is the point of many rules.
    fn joined(&self, sign: &str, precedence: Precedence, right: &Self) -> Self {
        let right = if right.precedence == precedence { format!("({})", right.text) } else { right.inside(precedence) };
        Self::new(format!("{} {sign} {right}", self.inside(precedence)), precedence)
    }

    fn inside(&self, outer: Precedence) -> String {
        if self.precedence < outer { format!("({})", self.text) } else { self.text.clone() }
    }
}

fn operator(op: Op, is_logic: bool) -> Option<(&'static str, Precedence)> {
    use Precedence::{And, Comparison, Or, Product, Shift, Sum, Xor};
    Some(match op {
        Op::Fadd | Op::Iadd => ("+", Sum),
        Op::Fmul | Op::Imul | Op::Fmatmul => ("*", Product),
        Op::Fdiv | Op::Idiv | Op::Udiv => ("/", Product),
        Op::Umod | Op::Imod => ("%", Product),
        Op::Ishl => ("<<", Shift),
        Op::Ishr | Op::Ushr => (">>", Shift),
        Op::Flt | Op::Ilt | Op::Ult => ("<", Comparison),
        Op::Fge | Op::Ige | Op::Uge => (">=", Comparison),
        Op::Feq | Op::Ieq => ("==", Comparison),
        Op::Fneu | Op::Ine => ("!=", Comparison),
        Op::Iand => (if is_logic { "&&" } else { "&" }, And),
        Op::Ixor => ("^", Xor),
        Op::Ior => (if is_logic { "||" } else { "|" }, Or),
        _ => return None,
    })
}

/// Most float operations have GLSL's name after their `f`. The others keep the name that they have in rules.
fn function(node: &Node) -> String {
    let name = node.to_string();
    match node.op {
        Op::Frsq => "inversesqrt",
        Op::Flrp => "mix",
        Op::Fsat => "saturate",
        Op::FroundEven => "roundEven",
        _ if node.ty.is_float() && name.chars().nth(1).is_some_and(char::is_alphabetic) => {
            name.strip_prefix('f').unwrap_or(&name)
        }
        _ => &name,
    }
    .to_owned()
}
