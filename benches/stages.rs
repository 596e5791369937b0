//! Each stage of the pipeline on a small and a large shader, and the whole of it on shapes that could blow up.

use std::hint::black_box;

use criterion::{BatchSize, BenchmarkId, Criterion, criterion_group, criterion_main};
use eggshade::internals::analysis::safety;
use eggshade::internals::back;
use eggshade::internals::back::listing;
use eggshade::internals::back::spirv::WriteOptions;
use eggshade::internals::egraph::extract::{Solver, extract};
use eggshade::internals::egraph::saturate::{Budget, Phase, RewriteCount, RuleIndex, Saturation, Surroundings};
use eggshade::internals::front::nir;
use eggshade::internals::front::spirv::Module;
use eggshade::internals::ir::{Cfg, Schedule};
use eggshade::internals::passes::Passes;
use eggshade::internals::passes::vectorize::{Goal, vectorize};
use eggshade::internals::pipeline::{Options, optimize_shader};
use eggshade::internals::target::{Level, lower};
use eggshade::{Emit, Program};

/// A fragment shader that repeats `step`, with `#` for its number, as SPIR-V.
fn repeated(start: &str, step: &str, count: usize, result: &str) -> Vec<u32> {
    let steps: String = (0..count).map(|number| step.replace('#', &number.to_string())).collect();
    let source = format!(
        "@group(0) @binding(0) var<storage> data: array<vec4f>;
         @group(0) @binding(1) var<storage> matrices: array<mat4x4f>;
         fn light(n: vec3f, p: vec3f, at: vec4f, color: vec4f) -> vec3f {{
             let l = at.xyz - p;
             let fade = clamp(1.0 - length(l) / at.w, 0.0, 1.0);
             return color.rgb * color.a * fade * fade * max(dot(normalize(n), normalize(l)), 0.0) / 3.14159;
         }}
         @fragment fn main(@location(0) n: vec3f, @location(1) p: vec3f) -> @location(0) vec4f {{
             {start} {steps} return {result};
         }}"
    );
    let program = Program::parse(source.as_bytes()).expect("the WGSL is valid");
    program.words().expect("WGSL becomes SPIR-V").to_vec()
}

fn lights(count: usize) -> Vec<u32> {
    repeated("var sum = vec3f();", "sum += light(n, p, data[2 * #], data[2 * # + 1]);", count, "vec4f(sum, 1.0)")
}

fn stages(criterion: &mut Criterion) {
    let options = Options::default();
    for (size, words) in [("small", lights(2)), ("large", lights(200))] {
        let mut group = criterion.benchmark_group(size);
        let parse = || Module::parse(black_box(&words)).expect("naga's output is valid");
        group.bench_function("parse", |b| b.iter(parse));
        group.bench_function("prepare and lift", |b| {
            b.iter_batched(parse, |mut module| module.lift(Passes::default()), BatchSize::SmallInput)
        });

        let mut module = parse();
        let shader = module.lift(Passes::default()).expect("naga's output lifts");
        let protect = |mut shader| {
            let partitions = safety::partition(&shader);
            safety::protect(&mut shader, &partitions, false);
        };
        group.bench_function("protect", |b| b.iter_batched(|| shader.clone(), protect, BatchSize::SmallInput));

        let mut function = shader.functions[0].clone();
        let (model, roots) = (options.target.model(function.stage), function.roots());
        let roots = lower(&mut function, &roots, &[], model, Level::Machine);
        let (index, surroundings) =
            (RuleIndex::new(&options.rules, model, |_| true), Surroundings::of(&function, &Cfg::of(&function)));
        let saturate = || {
            let mut saturation = Saturation::new(surroundings.clone(), false);
            let classes = saturation.load(&function.graph, &roots);
            let budget = Budget { rounds: 4, growth: 4, slack: 400, vectors_only: false };
            saturation.run(&index, &[Phase::Cleanup, Phase::Algebra], budget, &mut RewriteCount::default());
            (saturation, classes)
        };
        group.bench_function("saturate", |b| b.iter(saturate));
        let (saturation, classes) = saturate();
        group.bench_function("extract", |b| b.iter(|| extract(&saturation, &classes, model, Solver::Search, true)));

        let slots = function.slots();
        function.assign(&slots, &roots);
        let pack = |mut function| vectorize(&mut function, model, Goal::Size, &slots, None);
        group.bench_function("vectorize", |b| b.iter_batched(|| function.clone(), pack, BatchSize::SmallInput));
        group.bench_function("schedule", |b| b.iter(|| Schedule::new(&function, &Cfg::of(&function))));

        let mut optimized = shader.clone();
        let changed = optimize_shader(&mut optimized, &options).changed;
        group.bench_function("write SPIR-V", |b| {
            b.iter(|| module.write(&optimized, &changed, &WriteOptions::default()))
        });
        group.bench_function("list", |b| b.iter(|| listing::print(&optimized, &options.target, (&options).into())));
        group.bench_function("write NIR", |b| b.iter(|| back::nir::print(&optimized)));
        let text = back::nir::print(&optimized);
        group.bench_function("read NIR", |b| b.iter(|| nir::parse(&text)));
        group.bench_function("all", |b| b.iter(|| eggshade::optimize(&words, &options)));
    }
}

/// Ten times the input should take about ten times as long.
fn growth(criterion: &mut Criterion) {
    let options = Options::default();
    let sum = |count| repeated("var sum = p.x;", "sum += data[#].x * data[#].y;", count, "vec4f(sum)");
    let chain = |count| repeated("var m = matrices[0];", "m = m * matrices[# + 1];", count, "m * vec4f(p, 1.0)");
    let shapes =
        [("lights", &lights as &dyn Fn(usize) -> Vec<u32>, 1000), ("sum", &sum, 500), ("matrix chain", &chain, 200)];
    let mut group = criterion.benchmark_group("growth");
    group.sample_size(10);
    for (name, shape, count) in shapes {
        for count in [count, 10 * count] {
            let program = Program::from_words(&shape(count)).expect("naga's output is valid");
            group.bench_function(BenchmarkId::new(name, count), |b| b.iter(|| program.optimize(Emit::Spirv, &options)));
        }
    }
}

criterion_group!(benches, stages, growth);
criterion_main!(benches);
