//! Noticing that a GPU has failed, and turning the panics that follow into one error.
//!
//! wgpu reports failures through callbacks, and otherwise hands back zeros. Once a device is lost, it
//! panics wherever it is waited for, in burn's threads too.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Once, OnceLock};

use crate::error::{Error, Result};

const LOSS: &str = "the GPU was lost, as when its driver is reset";
/// Set once any device has been lost.
static LOST: OnceLock<()> = OnceLock::new();

/// A device's first failure. Clones share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Fault(Arc<OnceLock<String>>);

impl Fault {
    /// Takes over a device's callbacks.
    pub(crate) fn watch(&self, device: &wgpu::Device) {
        let (on_error, on_loss) = (self.clone(), self.clone());
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| {
            on_error.0.get_or_init(|| format!("the GPU refused the work: {error}"));
        }));
        device.set_device_lost_callback(move |_, _| {
            LOST.get_or_init(|| ());
            on_loss.0.get_or_init(|| LOSS.to_owned());
        });
        silence_lost_devices();
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |fault| Err(Error::device(fault)))
    }

    /// Does some work, and gives the failure in place of any result or panic that follows from it.
    pub(crate) fn guard<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let done = catch_unwind(AssertUnwindSafe(work));
        if let Err(panic) = &done
            && panic.downcast_ref::<String>().is_some_and(|message| is_about_a_loss(message))
        {
            self.0.get_or_init(|| LOSS.to_owned());
        }
        self.check()?;
        done.unwrap_or_else(|panic| resume_unwind(panic))
    }
}

fn is_about_a_loss(message: &str) -> bool {
    message.contains("device is lost")
}

/// Keeps the GPU libraries' panics after a loss off the screen. Every other goes to the hook before.
fn silence_lost_devices() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let before = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if panic.payload_as_str().is_some_and(is_about_a_loss) {
                LOST.get_or_init(|| ());
            }
            let file = panic.location().map_or("", |place| place.file());
            if LOST.get().is_none()
                || !["wgpu-", "cubecl-", "burn-"].iter().any(|name| file.contains(name))
            {
                before(panic);
            }
        }));
    });
}
