//! The fuzz targets, on their seeds and on a few seeded mutations, so that they keep working between runs of `fuzz/run`.

#[path = "../fuzz/src/mutation.rs"]
mod mutation;
#[path = "../fuzz/src/properties.rs"]
mod properties;

use eggshade::internals::front::spirv::{Module, Unwritable};

const MUTATIONS: u32 = 40;

const MODULE: &[u8] = include_bytes!("../examples/shaders/mesh.vert.spv");
const NIR: &[u8] = include_bytes!("../fuzz/seeds/control.nir");
const EXPRESSION: &[u8] = include_bytes!("../fuzz/seeds/integer.expr");
const RULES: &[u8] = include_bytes!("../rules/saturate.rules");

fn holds(property: fn(&[u8]), seeds: &[&[u8]]) {
    for seed in seeds {
        property(seed);
        let mutants: Vec<_> = (0..MUTATIONS).filter_map(|number| mutation::mutate(seed, number)).collect();
        assert!(mutants.iter().any(|mutant| mutant != seed));
        mutants.iter().for_each(|mutant| property(mutant));
    }
}

#[test]
fn the_readers_take_damaged_input() {
    holds(properties::spirv, &[MODULE]);
    holds(properties::nir, &[NIR]);
    holds(properties::rules, &[EXPRESSION, RULES]);
}

#[test]
fn the_pipeline_takes_damaged_input() {
    holds(properties::pipeline, &[MODULE, NIR, EXPRESSION]);
}

#[test]
fn an_operand_without_a_definition_leaves_its_function_as_it_came() {
    let mut module = Module::from_bytes(include_bytes!("cases/fuzz/operand-without-definition.spv")).unwrap();
    let shader = module.lift(Default::default()).unwrap();
    let written = module.write(&shader, &vec![true; shader.functions.len()], &Default::default());
    assert!(written.refused.iter().any(|refusal| refusal.reason == Unwritable::Undefined));
}
