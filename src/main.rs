//! The `eggshade` binary.

fn main() -> std::process::ExitCode {
    eggshade::run_command()
}
