//! The two ways to train. Each makes weights and a fit, and rebuilds the ring from them.

pub(crate) mod paper;
pub(crate) mod twin;
