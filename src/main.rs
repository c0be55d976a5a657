//! The `cheap2rich` command.

mod cli;

fn main() -> std::process::ExitCode {
    // Without a desktop session, Mesa's device-ordering layer prints errors that mean nothing.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    cli::main()
}
