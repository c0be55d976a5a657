//! The grid that an engine needs. `docs/solver.md` has the measurements behind it.

use super::Params;

/// The default engine's cell. A coarser one picks the wrong number of waves from a cold start.
const WIDEST_CELL: f64 = 1.0 / 16.0;
/// Speeds and regimes have converged by this width, however fast the chemistry.
const NARROWEST_CELL: f64 = 1.0 / 64.0;
/// A wave's front is about as hot as this share of the heat release would make fresh gas.
const RELEASED_AT_THE_FRONT: f64 = 0.4;
const CELLS_PER_INJECTOR: usize = 8;
/// Counts are one of these times a power of two. Their FFTs are fast, and runs then share batches.
const MANTISSAS: [usize; 7] = [16, 18, 20, 22, 24, 27, 30];
const FEWEST_DOUBLINGS: u32 = 2;

/// How fast burning speeds itself up at a wave's front.
fn runaway_rate(p: &Params) -> f64 {
    let heat = (p.gamma - 1.0) * p.hv;
    let front = 1.0 + RELEASED_AT_THE_FRONT * heat;
    p.da * (p.ea / p.t_ign - p.ea / front).exp() * heat * p.ea / (front * front)
}

/// The scheme is of second order, so the cell shrinks with the root of the reaction's time.
pub(super) fn cells(p: &Params) -> usize {
    let faster = (runaway_rate(p) / runaway_rate(&Params::default())).sqrt();
    let width = (WIDEST_CELL / faster.max(1.0)).max(NARROWEST_CELL);
    let needed = ((p.length / width).ceil() as usize).max(CELLS_PER_INJECTOR * p.injectors);
    let counts =
        (FEWEST_DOUBLINGS..32).flat_map(|doublings| MANTISSAS.map(|count| count << doublings));
    counts.into_iter().find(|&count| count >= needed).unwrap_or(needed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_follow_the_length_the_chemistry_and_the_injectors() {
        let with = |setting: &str| {
            let mut params = Params::default();
            params.assign(setting).map(|()| cells(&params)).unwrap()
        };
        let settings = ["s=0.03", "length=60", "da=1156", "da=10", "da=1e9", "injectors=100"];
        assert_eq!(settings.map(with), [384, 960, 768, 384, 1536, 864]);
    }
}
