fn main() -> std::process::ExitCode {
    moonwarp::cli::main(std::env::args_os().collect())
}
