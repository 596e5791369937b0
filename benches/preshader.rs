//! How long preshaders take, compiled from C and evaluated from their description.
//!
//! `cargo bench --bench preshader -- DIRECTORY` takes the modules under a directory. It needs `cc`.

mod common;

use std::error::Error;
use std::hint::black_box;
use std::process::Command;
use std::time::Instant;

use eggshade::{Emit, Options, Preshader, PreshaderOptions, Program};

/// The best of this many rounds counts, which leaves out those that the system interrupted.
const ROUNDS: usize = 5;
const CALLS: u32 = 2000;

/// Every word of every input: 0.75 as a float. A preshader with a loop gets zeros, since an integer may be its count.
const WORD: u32 = 0x3f40_0000;

fn word(preshader: &Preshader) -> u32 {
    if preshader.to_json().contains("\"repeat\"") { 0 } else { WORD }
}

fn largest_block(preshader: &Preshader) -> usize {
    preshader.inputs().iter().map(|input| input.size).fold(preshader.output().size, u32::max) as usize
}

/// Nanoseconds for one evaluation.
fn evaluated(preshader: &Preshader) -> f64 {
    let block = word(preshader).to_ne_bytes().repeat(largest_block(preshader).div_ceil(4));
    let (inputs, mut output) = (vec![&block[..]; preshader.inputs().len()], block.clone());
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| preshader.run(black_box(&inputs), black_box(&mut output)).expect("the sizes fit"));
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

/// Nanoseconds for one call of each, from one program. Calls go through a volatile pointer, so none is left out.
fn compiled(preshaders: &[Preshader]) -> Result<Vec<f64>, Box<dyn Error>> {
    let words = preshaders.iter().map(largest_block).max().unwrap_or(0).div_ceil(4);
    let mut source = format!(
        "#include <stdint.h>
        #include <stdio.h>
        #include <time.h>
        static uint32_t in[{words}], out[{words}];
        static double now(void) {{ struct timespec t; timespec_get(&t, TIME_UTC); return t.tv_sec % 3600 * 1e9 + t.tv_nsec; }}
        static void measure(void (*volatile call)(const void *, void *), uint32_t word) {{
            double best = 1e30;
            for (int i = 0; i < {words}; i++) in[i] = word;
            for (int round = 0; round < {ROUNDS}; round++) {{
                double start = now();
                for (int i = 0; i < {CALLS}; i++) call(in, out);
                double each = (now() - start) / {CALLS};
                if (each > 0 && each < best) best = each;
            }}
            printf(\"%f\\n\", best);
        }}\n"
    );
    let mut calls = String::new();
    for preshader in preshaders {
        let (function, inputs) = (preshader.function(), "in, ".repeat(preshader.inputs().len()));
        source += &preshader.to_c();
        source += &format!("static void call_{function}(const void *in, void *out) {{ {function}({inputs}out); }}\n");
        calls += &format!("measure(call_{function}, {});\n", word(preshader));
    }
    let directory = tempfile::tempdir()?;
    std::fs::write(directory.path().join("bench.c"), format!("{source}int main(void) {{\n{calls}}}\n"))?;
    if !Command::new("cc").current_dir(&directory).args(["-O2", "bench.c", "-o", "bench", "-lm"]).status()?.success() {
        return Err("the headers do not compile".into());
    }
    let times = String::from_utf8(Command::new(directory.path().join("bench")).output()?.stdout)?;
    Ok(times.lines().map(str::parse).collect::<Result<_, _>>()?)
}

fn report(what: &str, mut figures: Vec<f64>) {
    figures.sort_by(f64::total_cmp);
    let [median, high, most] = [0.5, 0.9, 1.0].map(|share| figures[((figures.len() - 1) as f64 * share) as usize]);
    println!("{what:16} median {median:7.1}   9 in 10 {high:7.1}   most {most:7.1}");
}

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options { preshader: Some(PreshaderOptions::new(0, 9999)), ..Options::default() };
    let mut preshaders = Vec::new();
    for (index, path) in common::modules()?.iter().enumerate() {
        let optimized = Program::parse(&std::fs::read(path)?)?.optimize(Emit::Spirv, &options)?;
        preshaders.extend(optimized.preshader.map(|preshader| preshader.named(&index.to_string())));
    }
    if preshaders.is_empty() {
        return Err("no module there gains from a preshader".into());
    }
    println!("{} preshaders", preshaders.len());
    report("block, bytes", preshaders.iter().map(|preshader| preshader.output().size.into()).collect());
    report("C, ns", compiled(&preshaders)?);
    report("evaluator, ns", preshaders.iter().map(evaluated).collect());
    Ok(())
}
