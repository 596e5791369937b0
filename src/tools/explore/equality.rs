//! Whether the rules make two expressions equal.

use egg::Id;
use serde::Serialize;

use super::picture::{Picture, draw};
use super::proof::{Proof, prove};
use super::terms::{Definition, Printer, Rewrite, leaf_names};
use super::watch::with_stack_for;
use crate::egraph::saturate::{Budget, Phase, RewriteCount, RuleIndex, Saturation, Surroundings};
use crate::ir::{Builder, Cfg, Freedoms, Function, Mode, Node, Stage, Type, Value};
use crate::rules::{Rule, RuleSet, freedom_names};
use crate::target::Model;
use crate::{Effort, FloatMode, Options, Program};

/// How a search for a proof ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Meeting {
    /// The two are in one class.
    Equal,
    /// No rule has anything left to add.
    Saturated,
    /// The budget of rounds ran out.
    OutOfRounds,
    /// The budget of nodes ran out.
    OutOfNodes,
    /// Float rules made two different constants equal, so the e-graph proves nothing.
    Inconsistent,
}

/// Why two expressions are equal, or why that is not known.
#[derive(Clone, Debug, Serialize)]
pub struct Equality {
    /// How the search ended.
    pub meeting: Meeting,
    /// The rounds of matching that it took.
    pub rounds: u32,
    /// The e-graph's final size.
    pub nodes: usize,
    /// The steps from the first expression to the second.
    pub steps: Vec<Rewrite>,
    /// The names in them.
    pub definitions: Vec<Definition>,
    /// The float freedoms that they rest on.
    pub needs: Vec<String>,
    /// The e-graph, with the two expressions marked.
    #[serde(skip)]
    pub picture: Picture,
}

/// Why two expressions cannot be compared.
#[derive(Debug, thiserror::Error)]
pub enum PairError {
    /// One has a mistake.
    #[error(transparent)]
    Syntax(#[from] crate::Error),
    /// They do not fit together.
    #[error("the two expressions do not fit together: {0}")]
    Misfit(String),
}

/// The limits of a search.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub rounds: u32,
    pub nodes: usize,
}

impl Effort {
    /// Far more than the optimizer gives an expression: the laws of chains need the room.
    fn limits(self) -> Limits {
        match self {
            Self::Low => Limits { rounds: 6, nodes: 2_000 },
            Self::Normal => Limits { rounds: 12, nodes: 10_000 },
            Self::High => Limits { rounds: 30, nodes: 50_000 },
        }
    }
}

/// Grows one e-graph from both expressions until they meet. Inputs of one name are one value.
pub fn explain_equality(texts: [&str; 2], stage: Stage, options: &Options) -> Result<Equality, PairError> {
    let (mut function, mut roots) = read_pair(texts, stage)?;
    if options.float == FloatMode::Exact {
        let strict = Mode::FREE.withholding(Freedoms::all());
        let renamed = function
            .graph
            .rewrite(roots, |graph, _, node| graph.intern(Node::new(node.op, node.ty, node.args(), strict, node.imm)));
        roots = roots.map(|root| renamed[usize::from(root)]);
    }
    let (rules, leaves) = (plain_rules(options), leaf_names(&function));
    Ok(with_stack_for(function.graph.len(), || {
        let mut search = Search::new(&function);
        let ends = roots.map(|root| search.load(root));
        let index = RuleIndex::new(&rules, options.target.model(stage), |_| true);
        let (meeting, rounds) = search.grow(&index, options.effort.limits(), Some(ends));
        let (egraph, written) = (&search.saturation.egraph, &search.saturation.inputs);
        let picture = Picture { title: "both expressions".into(), diagram: draw(egraph, &leaves, &ends, written) };
        let nodes = egraph.total_number_of_nodes();
        let proofs = Vec::from_iter(search.proof(ends));
        let mut printer = Printer::new(&search.saturation.egraph, &leaves, &proofs, 0);
        let steps: Vec<_> =
            proofs.iter().flat_map(|proof| &proof.steps).map(|step| printer.rewrite(step, &rules)).collect();
        let needs = steps.iter().filter_map(|step| Some(rules.get(step.rule)?.needs)).collect();
        Equality {
            meeting,
            rounds,
            nodes,
            steps,
            definitions: printer.definitions(),
            needs: freedom_names(needs),
            picture,
        }
    }))
}

/// Each is read alone, so that a mistake is shown in its own text. Then they are read as the arms of one select, so
/// that they share their inputs, and each settles the other's types.
fn read_pair(texts: [&str; 2], stage: Stage) -> Result<(Function, [Value; 2]), PairError> {
    let is_matrix = |text| {
        let program = Program::expression(text, stage)?;
        let function = &program.shader().functions[0];
        Ok::<_, PairError>(function.graph.ty(function.roots()[0]).is_matrix())
    };
    // A select takes no matrices, but a sum does.
    let joint = if is_matrix(texts[0])? | is_matrix(texts[1])? { "fadd" } else { "bcsel true" };
    let program =
        Program::expression(&format!("({joint} {}\n{}\n)", texts[0], texts[1]), stage).map_err(
            |error| match error {
                crate::Error::Syntax(cause) => PairError::Misfit(cause.message().into()),
                other => other.into(),
            },
        )?;
    let mut function = program.shader().functions[0].clone();
    let (root, graph) = (function.roots()[0], &mut function.graph);
    let (Type { lanes, columns, .. }, both) = (graph.ty(root), graph[graph.unsplat(root)]);
    let arms: [Value; 2] = *both.args().last_chunk().expect("a select and a sum end with their two arms");
    let roots = arms.map(|arm| if columns == 1 { graph.splat(arm, lanes) } else { arm });
    Ok((function, roots))
}

/// The rules that are on, with the `:chain` laws applied match by match: on small terms that is affordable.
pub(super) fn plain_rules(options: &Options) -> RuleSet {
    let mut rules = RuleSet::clone(&options.rules);
    rules.retain(|rule| options.allows(rule) && !rule.chain);
    for law in options.rules.rules().iter().filter(|rule| rule.chain && options.allows(rule)) {
        let text = Rule { chain: false, ..law.clone() }.to_string();
        rules.add_text(&law.file, &text).expect("a rule reads back as it is printed");
    }
    rules
}

/// A small e-graph with explanations on, that all rules work on at once.
pub(super) struct Search<'a> {
    function: &'a Function,
    pub saturation: Saturation,
}

impl<'a> Search<'a> {
    pub fn new(function: &'a Function) -> Self {
        Self { function, saturation: Saturation::new(Surroundings::of(function, &Cfg::of(function)), true) }
    }

    /// The steps by which the `enabled` rules reach one value from another, if they do. Unlike two expressions that
    /// grow until they meet, the second has no part in it.
    pub fn reach(
        function: &Function,
        [from, to]: [Value; 2],
        (rules, model): (&RuleSet, &Model),
        enabled: impl Fn(&Rule) -> bool,
        limits: Limits,
    ) -> Option<Proof> {
        let mut search = Search::new(function);
        let from = search.load(from);
        search.grow(&RuleIndex::new(rules, model, enabled), limits, None);
        let to = search.load(to);
        search.proof([from, to])
    }

    pub fn load(&mut self, root: Value) -> Id {
        self.saturation.load(&self.function.graph, &[root])[0]
    }

    /// Applies rules until the terms of `goal` meet, or there is no going on. Also returns the rounds taken.
    pub fn grow(&mut self, index: &RuleIndex<'_>, limits: Limits, goal: Option<[Id; 2]>) -> (Meeting, u32) {
        let budget = Budget { rounds: 1, growth: 1, slack: limits.nodes, vectors_only: false };
        let (saturation, mut count) = (&mut self.saturation, RewriteCount::default());
        let (mut rounds, mut is_growing) = (0, true);
        saturation.egraph.rebuild();
        loop {
            let egraph = &saturation.egraph;
            let endings = [
                (saturation.is_inconsistent(), Meeting::Inconsistent),
                (goal.is_some_and(|[left, right]| egraph.find(left) == egraph.find(right)), Meeting::Equal),
                (egraph.total_size() > saturation.inputs.len() + limits.nodes, Meeting::OutOfNodes),
                (!is_growing, Meeting::Saturated),
                (rounds == limits.rounds, Meeting::OutOfRounds),
            ];
            if let Some((_, meeting)) = endings.into_iter().find(|&(is_reached, _)| is_reached) {
                return (meeting, rounds);
            }
            let applied = count.applied;
            saturation.run(index, &[Phase::Cleanup, Phase::Algebra, Phase::Fused], budget, &mut count);
            is_growing = count.applied > applied;
            rounds += 1;
        }
    }

    pub fn proof(&mut self, ends: [Id; 2]) -> Option<Proof> {
        self.saturation.egraph.rebuild();
        let egraph = &self.saturation.egraph;
        let holds = egraph.find(ends[0]) == egraph.find(ends[1]) && !self.saturation.is_inconsistent();
        holds.then(|| prove(&mut self.saturation.egraph, &[ends]).remove(0))
    }
}
