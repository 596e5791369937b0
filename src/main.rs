//! The `eggshade` binary.

fn main() -> std::process::ExitCode {
    eggshade::cli::main()
}
