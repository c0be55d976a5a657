//! Sharing a CPU kernel's work among the cores.
//!
//! The parts depend on the sizes alone, so a result does not depend on the number of cores.

use rayon::prelude::*;

/// With fewer multiplications than this, waking another core costs more than it saves.
const WORTH_SHARING: usize = 1 << 23;

/// Does `work` on each of `parts`, which take `products` multiplications in all.
pub(super) fn each<P: Send>(
    products: usize,
    parts: impl Iterator<Item = P>,
    work: impl Fn(P) + Send + Sync,
) {
    if products < WORTH_SHARING {
        parts.for_each(work);
    } else {
        Vec::from_iter(parts).into_par_iter().for_each(work);
    }
}
