fn main() -> std::process::ExitCode {
    labloop::cli::main()
}
