//! The `methwave` command: it parses arguments, calls the library and reports.

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
