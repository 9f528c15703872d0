//! A fake Redis that starts as `redis-server` does. `keyloft-fake --help` says how.

fn main() -> std::process::ExitCode {
    keyloft::cli::main()
}
