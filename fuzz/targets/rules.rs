//! Reading rules and expressions. An expression that is accepted prints as text that reads again.
#![no_main]

use eggshade::ir::Graph;
use eggshade::rules::{RuleSet, parse_expression, print_expression};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(|text: &str| {
    if let Err(error) = RuleSet::default().add_text("fuzz.rules", text) {
        _ = error.to_string();
    }
    let mut graph = Graph::default();
    if let Ok(expression) = parse_expression(text, &mut graph) {
        let printed = print_expression(&graph, expression.root, &expression.inputs);
        if let Err(error) = parse_expression(&printed, &mut Graph::default()) {
            panic!("{error}");
        }
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    eggshade_fuzz::mutate(data, size, max_size, seed)
});
