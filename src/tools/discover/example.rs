//! One expression as it was seen, and what becomes of it, as shaders for the optimizer or for a driver.

use super::census::Site;
use super::term::Term;
use crate::egraph::cost::estimate_with;
use crate::ir::{Block, Exit, Function, Leaf, Mode, Shader, Terminator};
use crate::pipeline::{Options, Reader, Scope, rewrite_shader};

/// An expression as it was seen, and a cheaper form of it.
#[derive(Clone, Debug)]
pub struct Example {
    pub(crate) site: Site,
    pub(crate) result: Term,
}

impl Site {
    /// `term`, in the site's place, and then all that is computed anyway. Each variable is brought into its range.
    pub fn with_surroundings(&self, term: &Term) -> Vec<Term> {
        let mut confine = |part: &Term| {
            let Term::Variable(_, number) = part else { return None };
            Some(self.ranges[*number as usize].confining(part.clone()))
        };
        let variables = self.term.parts().filter(|part| matches!(part, Term::Variable(..)));
        let others: indexmap::IndexSet<&Term> = self.shared_parts().into_iter().chain(variables).collect();
        [term].into_iter().chain(others).map(|term| term.replacing(&mut confine)).collect()
    }

    /// A shader that returns these terms.
    pub fn shader(&self, terms: &[Term]) -> Shader {
        let mut function = Function::default();
        (function.stage, function.leaves) = (self.stage, vec![Leaf::default(); self.ranges.len()]);
        let roots = terms.iter().map(|term| term.build(&mut function.graph, Mode::granting(self.granted))).collect();
        function.blocks.push(Block { terminator: Terminator::Exit(Exit::Return, roots), ..Block::default() });
        Shader { functions: vec![function], ..Shader::default() }
    }

    /// What is left to pay once the optimizer has worked on `term` in the site's place.
    pub fn optimized_cost(&self, term: &Term, options: &Options) -> f64 {
        let options = Options { reader: Reader::Driver, variant: Scope::Everything.into(), ..options.clone() };
        let mut shader = self.shader(&self.with_surroundings(term));
        rewrite_shader(&mut shader, &options, None);
        estimate_with(&shader, &options.target, &options.rules).under(options.target.model(self.stage).objective)
    }
}
