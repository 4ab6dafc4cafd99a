fn main() -> std::process::ExitCode {
    labloop::cli::main(std::env::args_os().collect()).into()
}
