//! The library's face: a shader in, a cheaper shader out.

mod error;
mod format;
mod lift;
#[cfg(feature = "wgsl-out")]
mod to_wgsl;

pub use error::{Error, MAX_INPUT_BYTES};
pub use format::{Emit, Foreign, Format, ReadOptions};

use crate::back::listing;
use crate::back::spirv::WriteOptions;
use crate::back::{
    self,
    spirv::{Refusal, Written},
};
use crate::egraph::cost;
use crate::egraph::cost::Estimate;
use crate::front::nir;
use crate::front::spirv::{self, Module, Setting, Specialized};
use crate::front::wgsl;
use crate::ir::interpret::{self, Difference, Tolerance};
use crate::ir::{Block, Function, Inst, InstKind, Leaf, Shader, Stage, Type};
use crate::pipeline::preshader::{self, Preshader};
use crate::pipeline::{FloatMode, Options, Outcome};
use crate::rules;
use crate::target::Target;

/// Optimizes a SPIR-V module, and reports its cost before and after.
pub fn optimize(words: &[u32], options: &Options) -> Result<(Vec<u32>, Outcome), Error> {
    if options.preshader.is_some() {
        return Err(Error::CannotEmit("this function cannot return a preshader; call `Program::optimize`"));
    }
    let optimized = Program::from_words(words)?.optimize(Emit::Spirv, options)?;
    Ok((spirv::words_of(&optimized.bytes)?, optimized.outcome))
}

/// A shader that has been read, with all that is needed to write it back.
pub struct Program {
    /// How SPIR-V is written: what is stripped, and whether size comes first.
    pub write_options: WriteOptions,
    format: Format,
    source: Source,
    shader: Shader,
    unused: Vec<Setting>,
    wgsl: wgsl::Origin,
}

/// What a front end keeps beside the IR.
enum Source {
    Module(Box<Module>),
    Nir(Box<nir::Program>),
    Expression { inputs: Vec<(String, Type)> },
}

/// The result of [`Program::optimize`].
#[derive(Clone, Debug)]
pub struct Optimized {
    /// The output, as it goes in a file. SPIR-V is little-endian.
    pub bytes: Vec<u8>,
    /// The cost before and after, and any warnings.
    pub outcome: Outcome,
    /// The result in the IR.
    pub shader: Shader,
    /// The work that has moved to the CPU, if [`Options::preshader`] is set and the shader gains from it.
    pub preshader: Option<Preshader>,
}

impl Program {
    /// Reads SPIR-V in either byte order, WGSL or NIR text. The content tells which.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        Self::parse_with(bytes, &ReadOptions::default())
    }

    /// The same, with values for its constants and settings for WGSL.
    pub fn parse_with(bytes: &[u8], options: &ReadOptions) -> Result<Self, Error> {
        if bytes.len() > MAX_INPUT_BYTES {
            return Err(Error::TooLarge);
        }
        let program = if spirv::is_spirv(bytes) {
            let Specialized { words, unused } = options.specialization.apply(&spirv::words_of(bytes)?)?;
            Self { unused, wgsl: wgsl::Origin::new(options.wgsl), ..Self::from_words(&words)? }
        } else {
            match format::recognize_text(bytes)? {
                (Format::Wgsl, text) => {
                    let (Specialized { words, unused }, wgsl) =
                        wgsl::compile(text, &options.wgsl, &options.specialization)?;
                    Self { format: Format::Wgsl, unused, wgsl, ..Self::from_words(&words)? }
                }
                (_, text) => {
                    let (program, unused) = (nir::parse(text)?, options.specialization.baked.clone());
                    Self { unused, ..Self::new(Format::Nir, program.shader.clone(), Source::Nir(Box::new(program))) }
                }
            }
        };
        match program.unused.first() {
            Some(setting) if !options.allow_unused_settings => Err(Error::UnusedSetting(setting.clone())),
            _ => Ok(program),
        }
    }

    /// The baked settings that name none of its constants.
    pub fn unused_settings(&self) -> &[Setting] {
        &self.unused
    }

    /// Reads a SPIR-V module.
    pub fn from_words(words: &[u32]) -> Result<Self, Error> {
        let mut module = Module::parse(words)?;
        let shader = module.lift(Default::default())?;
        Ok(Self::new(Format::Spirv, shader, Source::Module(Box::new(module))))
    }

    /// A shader that writes one expression, such as `(fsat (fneg (fmul a b)))`, to an output.
    pub fn expression(text: &str, stage: Stage) -> Result<Self, Error> {
        let mut function = Function::default();
        let rules::Expression { root, inputs } = rules::parse_expression(text, &mut function.graph)?;
        let store =
            Inst { name: "store_output".into(), kind: InstKind::StoreOutput, args: vec![root], ..Inst::default() };
        function.name = "main".into();
        function.stage = stage;
        function.leaves = inputs.iter().map(|input| Leaf { name: Some(input.0.clone()), ..Leaf::default() }).collect();
        function.blocks.push(Block { insts: vec![store], ..Block::default() });
        let shader = Shader { functions: vec![function], ..Shader::default() };
        Ok(Self::new(Format::Expression, shader, Source::Expression { inputs }))
    }

    fn new(format: Format, shader: Shader, source: Source) -> Self {
        Self {
            write_options: WriteOptions::default(),
            format,
            source,
            shader,
            unused: Vec::new(),
            wgsl: Default::default(),
        }
    }

    /// The form in which it came.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The input as SPIR-V. For WGSL that is what naga makes of it; NIR and expressions have none.
    pub fn words(&self) -> Option<&[u32]> {
        match &self.source {
            Source::Module(module) => Some(module.words()),
            Source::Nir(_) | Source::Expression { .. } => None,
        }
    }

    /// The input in the IR. Its `hash` is what [`Options::no_nan_for`] knows it by.
    pub fn shader(&self) -> &Shader {
        &self.shader
    }

    /// What it costs as it stands.
    pub fn cost(&self, target: &Target) -> Estimate {
        cost::estimate(&self.shader, target)
    }

    /// `options`, with what follows from the kinds of input and output filled in. This is what the pipeline gets.
    #[doc(hidden)]
    pub fn settings(&self, emit: Emit, options: &Options) -> Options {
        let undef = options.undef.or(Some(self.format.default_undef()));
        Options { undef, reader: emit.reader(), for_size: self.write_options.for_size, ..options.clone() }
    }

    /// Optimizes it, and writes the result in one form.
    pub fn optimize(&self, emit: Emit, options: &Options) -> Result<Optimized, Error> {
        if emit == Emit::Wgsl {
            #[cfg(feature = "wgsl-out")]
            return to_wgsl::write(self, options);
            #[cfg(not(feature = "wgsl-out"))]
            return Err(Error::CannotEmit("eggshade was built without its `wgsl-out` feature"));
        }
        let mut shader = self.shader.clone();
        let (mut outcome, preshader) = preshader::optimize(&mut shader, self.words(), &self.settings(emit, options))?;
        shader.functions.iter_mut().for_each(Function::follow_watches);
        if let Source::Module(module) = &self.source {
            outcome.warnings.extend(module.left_alone().map(|reason| format!("left as it came: {reason}")));
        }
        let (bytes, refused) = self.write(&shader, &mut outcome, emit, options)?;
        if preshader.is_some() && !refused.is_empty() {
            let mut plain = self.optimize(emit, &Options { preshader: None, ..options.clone() })?;
            plain.outcome.warnings.push(format!("it gets no preshader, as the result {}", refused[0].reason));
            return Ok(plain);
        }
        for &Refusal { index, reason } in &refused {
            let original = &self.shader.functions[index];
            outcome.warnings.push(format!("function `{}` is left unchanged, as its result {reason}", original.name));
            (shader.functions[index], outcome.changed[index]) = (original.clone(), false);
        }
        if !refused.is_empty() {
            // The report must price what was written.
            outcome.after = cost::estimate(&shader, &options.target);
        }
        Ok(Optimized { bytes, outcome, shader, preshader })
    }

    /// What a preshader takes from it, or would if `options` asked for one. This optimizes it several times.
    pub fn preshader_advice(&self, options: &Options) -> Option<preshader::Advice> {
        preshader::advise(&self.shader, &self.settings(Emit::Spirv, options))
    }

    /// Writes it as SPIR-V without optimizing it, so that only the settings and `write_options` change anything.
    pub fn unoptimized(&self) -> Result<Optimized, Error> {
        let mut outcome = Outcome::default();
        let (bytes, _) = self.write(&self.shader, &mut outcome, Emit::Spirv, &Options::default())?;
        Ok(Optimized { bytes, outcome, shader: self.shader.clone(), preshader: None })
    }

    /// The output, and the functions whose new form could not go in it.
    fn write(
        &self,
        shader: &Shader,
        outcome: &mut Outcome,
        emit: Emit,
        options: &Options,
    ) -> Result<(Vec<u8>, Vec<Refusal>), Error> {
        let text = match (emit, &self.source) {
            (Emit::Spirv, Source::Module(module)) => {
                let Written { words, refused } = module.write(shader, &outcome.changed, &self.write_options);
                let words = back::spirv::finish(words, &self.write_options, &mut outcome.warnings)?;
                return Ok((spirv::bytes_of(&words), refused));
            }
            (Emit::Spirv | Emit::Wgsl, _) => {
                return Err(Error::CannotEmit("only SPIR-V and WGSL can be written as SPIR-V"));
            }
            (Emit::Nir, Source::Nir(program)) => program.print(shader),
            (Emit::Nir, _) => back::nir::print(shader),
            (Emit::Asm, _) => listing::print(shader, &options.target, options.into()),
            (Emit::Expression, Source::Expression { inputs }) => {
                let function = &shader.functions[0];
                rules::print_expression(&function.graph, function.roots()[0], inputs) + "\n"
            }
            (Emit::Expression, _) => return Err(Error::CannotEmit("only an expression can be written as one")),
        };
        Ok((text.into_bytes(), Vec::new()))
    }

    /// Runs the input and a result in the interpreter, on seeded values. Returns how many lanes agreed.
    pub fn verify(&self, optimized: &Optimized, float: FloatMode) -> Result<usize, Mismatch> {
        let tolerance = if float == FloatMode::Exact { Tolerance::Exact } else { Tolerance::Close };
        let verdict = match &self.source {
            Source::Module(module) => self
                .read_back(module, optimized)
                .map_err(|error| Difference::unreadable(&error))
                .and_then(|[before, after]| {
                    let after = preshader::executable(&after, optimized.preshader.as_ref());
                    interpret::compare(&before, after, tolerance)
                }),
            _ => interpret::compare(&self.shader, &optimized.shader, tolerance),
        };
        verdict.map_err(|difference| Mismatch { function: difference.function.clone(), difference })
    }

    /// The input and the written result, both before any pass.
    fn read_back(&self, module: &Module, optimized: &Optimized) -> Result<[Shader; 2], spirv::Error> {
        // The two are paired by their ids, and a debug print is an effect.
        let options = &self.write_options;
        let is_comparable = !(options.compact_ids || options.max_id_bound.is_some() || options.strip_nonsemantic);
        let words = if is_comparable && spirv::is_spirv(&optimized.bytes) {
            spirv::words_of(&optimized.bytes)?
        } else {
            let options = WriteOptions { strip_nonsemantic: false, ..*options };
            module.write(&optimized.shader, &optimized.outcome.changed, &options).words
        };
        let (mut before, mut after) = (Module::parse(module.words())?, Module::parse(&words)?);
        let shaders = [before.lift_as_it_is()?, after.lift_as_it_is()?];
        // A literal of an unknown instruction can equal a new label's id, and the result is then not read.
        Ok(if after.left_alone().is_some() { [self.shader.clone(), optimized.shader.clone()] } else { shaders })
    }
}

/// Where a result computes something else than its input.
#[derive(Clone, Debug, thiserror::Error)]
#[error("function `{function}` computes something else: {difference}")]
pub struct Mismatch {
    /// The function's name.
    pub function: String,
    /// The inputs, and the value that differs.
    pub difference: Difference,
}
