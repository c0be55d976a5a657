//! Leaving no half-written file behind when the job is told to stop.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// A signal that the caller ignores, as `nohup` does, stays ignored.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: with no new action, this only fills in the struct, for which zeros are valid.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn clean_up_on_stop() {
    // SAFETY: ignoring a signal runs no code. A write past a limit on a file's size then gives an error.
    unsafe { libc::signal(SIGXFSZ, libc::SIG_IGN) };
    let stops = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal));
    let Ok(mut signals) = Signals::new(stops) else { return };
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            cheap2rich::io::abandon_outputs(|| drop(emulate_default_handler(signal)));
        }
    });
}
