//! The `rutter` command.

fn main() -> std::process::ExitCode {
    rutter::cli::main()
}
