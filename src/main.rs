//! The `methwave` command: it parses arguments, calls the library and reports.

mod cli;

/// The system's allocator hands large buffers back after each tile, and faulting them in again costs a
/// fifth of a run.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main()
}
