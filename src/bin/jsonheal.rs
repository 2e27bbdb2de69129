//! The `jsonheal` command.

fn main() -> std::process::ExitCode {
    jsonheal::command::main(std::env::args_os())
}
