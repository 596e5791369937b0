//! One line of a function's body, taken apart.

use super::flow::Jump;
use super::{Problem, Read};

/// The sizes that NIR has.
const BIT_SIZES: [u8; 5] = [1, 8, 16, 32, 64];
const LANE_COUNTS: [u8; 7] = [1, 2, 3, 4, 5, 8, 16];

/// A line that is not blank or a comment.
pub enum Statement<'t> {
    /// `block b1:`
    Label(&'t str),
    /// Its one source is the condition.
    If(Instruction<'t>),
    Else,
    Loop,
    /// `} continue {`
    Latch,
    Close,
    Jump(Jump),
    Instruction(Instruction<'t>),
}

/// The syntactic sorts of instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// `fadd %1, %2.x`, and whatever else is a bare name and a list of operands.
    #[default]
    Alu,
    /// `load_const`. Its one source has the literals.
    Constant,
    Undef,
    Phi,
    Intrinsic,
    Texture,
    Deref,
    Call,
    /// What an `if` tests.
    Condition,
    /// A name that a snippet uses and never defines.
    Input,
}

/// A number as it was typed. Its use decides its bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Literal {
    /// In hex.
    Bits(u64),
    /// In decimal, without a point.
    Whole(i128),
    Float(f64),
    Boolean(bool),
}

/// An operand: a name, literals, or a name with its literals as a reminder.
#[derive(Clone, Debug, Default)]
pub struct Source<'t> {
    pub text: &'t str,
    /// With its `%`; empty for a bare literal.
    pub name: &'t str,
    /// What follows the name after a dot: a swizzle, perhaps after the variable's name from debug information.
    pub tail: &'t str,
    pub literals: Vec<Literal>,
    /// For a phi, the block that it comes from.
    pub label: &'t str,
}

/// The left of an `=`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Target<'t> {
    pub name: &'t str,
    /// `.name`, from debug information.
    pub tail: &'t str,
    pub bits: Option<u8>,
    pub lanes: Option<u8>,
    pub convergent: Option<bool>,
}

#[derive(Clone, Debug, Default)]
pub struct Instruction<'t> {
    pub target: Option<Target<'t>>,
    pub form: Form,
    /// Without `@`, a result type, or marks.
    pub name: &'t str,
    /// From the `=` to the comment.
    pub text: &'t str,
    /// With its `//`.
    pub comment: &'t str,
    /// `fadd!`
    pub exact: bool,
    pub sources: Vec<Source<'t>>,
}

impl<'t> Instruction<'t> {
    /// The text of an index such as `base=3`, up to the next space or comma.
    pub fn index(&self, key: &str) -> Option<&'t str> {
        self.text.split([' ', ',', '(', ')']).find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }
}

/// Reads one line, which has no blanks around it.
pub fn statement(line: &str) -> Read<'_, Option<Statement<'_>>> {
    let (code, comment) = line.split_at(line.find("//").unwrap_or(line.len()));
    let mut cursor = Cursor(code.trim_end());
    if cursor.0.is_empty() || (line.starts_with("/*") && line.ends_with("*/")) {
        return Ok(None);
    }
    if let Some(old) = code.split(|c| !is_word(c)).find(|word| is_old_name(word)).filter(|_| !code.contains('%')) {
        let message = "this is NIR's older `ssa_N` syntax; eggshade reads what Mesa 23.3 and later print, as in `%1`";
        return Err(Problem::new(message, old));
    }
    let convergent = [("con", true), ("div", false)].into_iter().find(|mark| cursor.keyword(mark.0)).map(|mark| mark.1);
    // Mesa puts a construct's hint before its brace: `loop  // unroll {`.
    let brace_is_hidden = comment.ends_with('{');
    let statement = if cursor.keyword("block") {
        let label = cursor.word();
        cursor.expect(":")?;
        Statement::Label(label)
    } else if cursor.keyword("if") {
        let sources = vec![cursor.source()?];
        cursor.brace(brace_is_hidden)?;
        Statement::If(Instruction { form: Form::Condition, name: line, text: line, sources, ..Instruction::default() })
    } else if cursor.keyword("loop") {
        cursor.brace(brace_is_hidden)?;
        Statement::Loop
    } else if cursor.eat("}") {
        let parts = [("else", Statement::Else), ("continue", Statement::Latch)];
        match parts.into_iter().find(|part| cursor.keyword(part.0)) {
            Some((_, part)) => cursor.expect("{").map(|()| part)?,
            None => Statement::Close,
        }
    } else if let Some(jump) = Jump::ALL.into_iter().find(|jump| cursor.keyword(jump.name())) {
        Statement::Jump(jump)
    } else if cursor.keyword("abort") {
        Statement::Jump(Jump::Halt)
    } else if cursor.keyword("goto") {
        return Err(Problem::new("`goto` is unstructured control flow, which eggshade does not read", code));
    } else {
        Statement::Instruction(Instruction { comment, ..cursor.instruction(convergent)? })
    };
    if cursor.0.is_empty() { Ok(Some(statement)) } else { Err(cursor.expected("the end of the line")) }
}

fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

/// Whether a word is a value's name in the syntax before Mesa 23.3.
pub fn is_old_name(word: &str) -> bool {
    word.strip_prefix("ssa_").is_some_and(|number| number.parse::<u32>().is_ok())
}

fn literal(text: &str) -> Option<Literal> {
    match text {
        "true" | "false" => Some(Literal::Boolean(text == "true")),
        _ => match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok().map(Literal::Bits),
            None => text.parse().ok().map(Literal::Whole).or_else(|| text.parse().ok().map(Literal::Float)),
        },
    }
}

/// What is left of a line, from its next character that is not a blank.
#[derive(Clone, Copy)]
struct Cursor<'t>(&'t str);

impl<'t> Cursor<'t> {
    fn take(&mut self, belongs: impl Fn(char) -> bool) -> &'t str {
        let (taken, rest) = self.0.split_at(self.0.find(|c| !belongs(c)).unwrap_or(self.0.len()));
        self.0 = rest.trim_start();
        taken
    }

    fn word(&mut self) -> &'t str {
        self.take(is_word)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.0.strip_prefix(text).map(|rest| self.0 = rest.trim_start()).is_some()
    }

    fn keyword(&mut self, word: &str) -> bool {
        self.0.strip_prefix(word).is_some_and(|rest| !rest.starts_with(is_word)) && self.eat(word)
    }

    /// What has been read since `start`.
    fn since(self, start: Self) -> &'t str {
        start.0[..start.0.len() - self.0.len()].trim_end()
    }

    fn expected(self, what: &str) -> Problem<'t> {
        Problem::new(format!("expected {what}"), self.0.split([' ', ',']).next().unwrap_or(self.0))
    }

    fn expect(&mut self, text: &str) -> Read<'t, ()> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    fn brace(&mut self, is_hidden: bool) -> Read<'t, ()> {
        if is_hidden && self.0.is_empty() { Ok(()) } else { self.expect("{") }
    }

    /// `%name`, and what follows it after a dot.
    fn name(&mut self) -> Read<'t, (&'t str, &'t str)> {
        let start = *self;
        let Some(rest) = self.0.strip_prefix('%').filter(|rest| rest.starts_with(is_word)) else {
            return Err(self.expected("a value, such as `%1`"));
        };
        self.0 = rest;
        self.take(|c| is_word(c) || c == '.');
        let text = self.since(start);
        Ok(text.split_at(text.find('.').unwrap_or(text.len())))
    }

    fn literal(&mut self) -> Option<Literal> {
        let mut rest = *self;
        literal(rest.take(|c| is_word(c) || "+-.".contains(c))).inspect(|_| *self = rest)
    }

    /// `(1.0, 2.0)`. In `(0x3f800000 = 1.0)` the first reading counts.
    fn literals(&mut self) -> Option<Vec<Literal>> {
        let (mut rest, mut literals) = (*self, Vec::new());
        while rest.eat(if literals.is_empty() { "(" } else { "," }) {
            literals.push(rest.literal()?);
            while rest.eat("=") {
                rest.literal()?;
            }
        }
        (!literals.is_empty() && rest.eat(")")).then(|| {
            *self = rest;
            literals
        })
    }

    /// A list of literals, or a bare one.
    fn numbers(&mut self) -> Option<Vec<Literal>> {
        self.literals().or_else(|| Some(vec![self.literal()?]))
    }

    fn source(&mut self) -> Read<'t, Source<'t>> {
        let (start, mut source) = (*self, Source::default());
        match self.numbers() {
            Some(literals) => source.literals = literals,
            None => {
                (source.name, source.tail) = self.name()?;
                source.literals = self.literals().unwrap_or_default();
            }
        }
        if source.tail.is_empty() && self.0.starts_with('.') {
            source.tail = self.take(|c| is_word(c) || c == '.');
        }
        if self.0.starts_with('.') {
            return Err(self.expected("one swizzle at most"));
        }
        source.text = self.since(start);
        // Written back without its constant, the operand would run into that word.
        if source.text.ends_with(')') && start.0[source.text.len()..].starts_with(is_word) {
            return Err(self.expected("a space or a comma after the operand"));
        }
        Ok(source)
    }

    fn target(&mut self, convergent: Option<bool>) -> Read<'t, Target<'t>> {
        let mut target = Target { convergent, ..Target::default() };
        if !self.0.starts_with('%') {
            let size = self.word();
            let (bits, lanes) = size.split_once('x').unwrap_or((size, "1"));
            target.bits = bits.parse().ok().filter(|bits| BIT_SIZES.contains(bits));
            target.lanes = lanes.parse().ok().filter(|lanes| LANE_COUNTS.contains(lanes));
            if target.bits.is_none() || target.lanes.is_none() {
                let message =
                    "expected a size such as `32` or `16x2`: 1, 8, 16, 32 or 64 bits, in 1 to 5, 8 or 16 lanes";
                return Err(Problem::new(message, size));
            }
        }
        (target.name, target.tail) = self.name()?;
        self.expect("=")?;
        Ok(target)
    }

    fn instruction(&mut self, convergent: Option<bool>) -> Read<'t, Instruction<'t>> {
        let has_target = self.0.starts_with(|c: char| c == '%' || c.is_ascii_digit());
        let target = if has_target { Some(self.target(convergent)?) } else { None };
        let mut instruction = Instruction { target, text: self.0, ..Instruction::default() };
        let start = *self;
        let is_intrinsic = self.eat("@");
        let is_texture = self.eat("(") && !self.word().is_empty() && self.eat(")");
        instruction.name = self.word();
        instruction.form = match instruction.name {
            "" => return Err(start.expected("an instruction")),
            _ if is_intrinsic => Form::Intrinsic,
            _ if is_texture => Form::Texture,
            name if name == "call" || name.starts_with("cmat_call") => Form::Call,
            _ if !has_target => return Err(start.expected("an instruction, such as `32 %3 = fadd %1, %2`")),
            "load_const" => Form::Constant,
            "undefined" | "undef" => Form::Undef,
            "phi" => Form::Phi,
            name if name.starts_with("deref_") => Form::Deref,
            _ => Form::Alu,
        };
        match instruction.form {
            Form::Undef => {}
            Form::Constant => {
                let start = *self;
                let literals =
                    self.numbers().ok_or_else(|| start.expected("numbers, such as `(0x3f800000)` or `(1.0, 2.0)`"))?;
                instruction.sources.push(Source { text: self.since(start), literals, ..Source::default() });
                while self.eat("=") && self.literals().is_some() {}
            }
            Form::Alu | Form::Phi => {
                instruction.exact = self.eat("!");
                while self.eat(".nsw") || self.eat(".nuw") {}
                while !self.0.is_empty() && (instruction.sources.is_empty() || self.eat(",")) {
                    let label = if instruction.form == Form::Phi { self.label()? } else { "" };
                    instruction.sources.push(Source { label, ..self.source()? });
                }
            }
            _ => {
                while let Some(next) = self.0.find('%').filter(|_| instruction.name != "deref_var") {
                    self.0 = &self.0[next..];
                    instruction.sources.push(self.source()?);
                }
                self.0 = &self.0[self.0.len()..];
            }
        }
        Ok(instruction)
    }

    fn label(&mut self) -> Read<'t, &'t str> {
        let (start, label) = (*self, self.word());
        if self.eat(":") { Ok(label) } else { Err(start.expected("a block and a value, such as `b1: %2`")) }
    }
}
