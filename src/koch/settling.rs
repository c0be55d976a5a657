//! Whether a regime will last.
//!
//! Two windows that look alike are not enough: most late changes of regime come from a weak mode that
//! has been growing exponentially all along. So each amplitude's growth from one window to the next is
//! carried forward, and must not reach a size that would matter.

use super::observer::MAX_MODES;
use super::summary::Observed;
use crate::ring::modes::FAINT;
use crate::ring::{Regime, Waves};

/// How far ahead growth is carried, in time units.
const HORIZON: f64 = 1000.0;
/// One-way waves and even burning hold their mean temperature, and the waves their speed, to these shares.
const STEADY_LEVEL: f64 = 0.01;
const STEADY_SPEED: f64 = 0.005;
/// A window holds only a pulse or two, and opposed waves beat, so their measures jitter by this share.
const UNSTEADY: f64 = 0.06;
/// Pulses' amplitude jitters by this share.
const PULSE_JITTER: f64 = 0.25;
/// The leading mode may change by this share in a time unit, and `UNSTEADY` in all.
const LEADING_DRIFT: f64 = 0.02 / 30.0;
/// One-way waves hold their modulation to this, and all waves their balance of directions to this.
const MODULATION_DRIFT: f64 = 0.05;
const BALANCE_DRIFT: f64 = 0.02;

/// A measure that ends the regime once it is large enough.
struct Disturbance {
    /// Below this it is round-off.
    floor: f64,
    /// It varies by this share from window to window without growing.
    jitter: f64,
}

/// A Fourier amplitude of temperature.
const AMPLITUDE: Disturbance = Disturbance { floor: 1e-5, jitter: 0.02 };
/// Modes that are not harmonics of the waves matter at this share of the leading one.
const SIDEBANDS_THAT_MATTER: f64 = 0.1;
/// How much one direction outweighs the other, from 0 to 1. Pulses and opposed waves end as it grows.
const IMBALANCE: Disturbance = Disturbance { floor: 1e-4, jitter: 0.5 };
const IMBALANCE_THAT_MATTERS: f64 = 0.3;

impl Disturbance {
    /// What it would reach after so many more windows, if it is growing; otherwise 0.
    fn forecast(&self, [before, now]: [f64; 2], windows: f64) -> f64 {
        let growth = (now + self.floor) / (before + self.floor);
        if growth > 1.0 + self.jitter { now * growth.powf(windows) } else { 0.0 }
    }
}

/// Whether a run may stop by itself, after `held` windows in a row have each held the regime before them.
///
/// One will do if all but the pattern is small and dying. A symmetric regime can stay for a while
/// before it breaks, and so needs three.
pub(super) fn is_confirmed(before: &Observed, now: &Observed, held: usize) -> bool {
    let Waves { regime, count, .. } = now.waves;
    let amplitudes = [before, now].map(|window| window.sums.temperature.moving_amplitudes());
    let pattern = count.checked_sub(1).map_or(FAINT * now.means()[0], |mode| amplitudes[1][mode]);
    let [was, is] = amplitudes.map(|all| sidebands(&all, count));
    let is_clean = is < SIDEBANDS_THAT_MATTER * pattern && is < was + AMPLITUDE.floor;
    match regime {
        Regime::CoRotating | Regime::NoWaves => {
            held >= if is_clean && !now.pulses() { 1 } else { 2 }
        }
        _ => held >= 3,
    }
}

/// The amplitude of all modes that are not harmonics of `count` waves, which may be none.
fn sidebands(amplitudes: &[f64], count: usize) -> f64 {
    let others =
        (1usize..).zip(amplitudes).filter(|(wavenumber, _)| !wavenumber.is_multiple_of(count));
    others.map(|(_, amplitude)| amplitude * amplitude).sum::<f64>().sqrt()
}

/// Whether `now` has the regime of the window before, with no sign of leaving it.
pub(super) fn holds(before: &Observed, now: &Observed) -> bool {
    let (both, waves) = ([before, now], now.waves);
    let is_within = |[before, now]: [f64; 2], share: f64| (now - before).abs() <= share * now.abs();
    let is_steady =
        waves.regime == Regime::CoRotating || waves.regime == Regime::NoWaves && !now.pulses();
    let [level, speed] = if is_steady { [STEADY_LEVEL, STEADY_SPEED] } else { [UNSTEADY; 2] };
    if (before.waves.regime, before.waves.count) != (waves.regime, waves.count)
        || now.sums.temperature.is_beyond_its_modes()
        || waves.count == MAX_MODES
        || !is_within(both.map(|window| window.means()[0]), level)
        || !is_within(both.map(|window| window.waves.frequency.abs()), speed)
    {
        return false;
    }

    let gap = 0.5 * (before.duration() + now.duration());
    let (windows, faint) = (HORIZON / gap, FAINT * now.means()[0] / 2f64.sqrt());
    let amplitudes = both.map(|window| window.sums.temperature.moving_amplitudes());
    let pair = |mode: usize| amplitudes.each_ref().map(|all| all[mode]);
    let modes = || 0..amplitudes[1].len();
    let strongest = modes().max_by(|&a, &b| pair(a)[1].total_cmp(&pair(b)[1])).unwrap_or(0);
    let leading = waves.count.checked_sub(1).unwrap_or(strongest);
    let balance = both.map(|window| window.sums.temperature.direction(leading));
    let tips = IMBALANCE.forecast(balance.map(f64::abs), windows) > IMBALANCE_THAT_MATTERS;
    match waves.regime {
        Regime::NoWaves => modes().all(|mode| AMPLITUDE.forecast(pair(mode), windows) < faint),
        Regime::Pulsing | Regime::Irregular => is_within(pair(leading), PULSE_JITTER) && !tips,
        Regime::CoRotating | Regime::CounterRotating => {
            let [was, is] = pair(leading);
            let sidebands = amplitudes.each_ref().map(|all| sidebands(all, waves.count));
            let dies = is < was && is * (is / was).powf(windows) < faint;
            let keeps_its_form = match waves.regime {
                Regime::CoRotating => {
                    (waves.modulation - before.waves.modulation).abs() < MODULATION_DRIFT
                }
                _ => !tips,
            };
            is_within([was, is], (LEADING_DRIFT * gap).min(UNSTEADY))
                && AMPLITUDE.forecast(sidebands, windows) < SIDEBANDS_THAT_MATTER * is
                && (balance[1] - balance[0]).abs() < BALANCE_DRIFT
                && keeps_its_form
                && !dies
        }
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::TAU;

    use super::*;
    use crate::koch::observer::Observer;

    /// Whether a ring holds from one window to the next. `waves` gives signed counts, with amplitudes at a time.
    fn is_held(waves: impl Fn(f64) -> [(f64, f64); 2]) -> bool {
        let [before, now] = [0.0, 30.0].map(|start| {
            let mut observer = Observer::new(64);
            for time in (0..120).map(|sample| start + 0.25 * f64::from(sample)) {
                let gas = |cell: usize| {
                    let wave = |(count, size): (f64, f64)| {
                        size * (TAU * (count * cell as f64 / 64.0 - count.abs() * time / 10.0))
                            .cos()
                    };
                    [1.0, 0.0, 1.5 + waves(time).map(wave).iter().sum::<f64>(), 0.0]
                };
                observer.observe(&Vec::from_iter((0..64).map(gas)), 2.0, 1);
            }
            let (waves, sums) = (observer.sums.temperature.classify(), observer.sums);
            Observed { sums, waves, start, interval: 0.25, level_interval: 0.25 }
        });
        holds(&before, &now)
    }

    #[test]
    fn a_weak_mode_unsettles_a_run_only_if_it_grows() {
        for (rate, holds) in [(-0.01, true), (0.0, true), (0.01, false)] {
            let weak = |time: f64| 1e-3 * (rate * time).exp();
            assert_eq!(is_held(|time| [(3.0, 0.3), (2.0, weak(time))]), holds, "a sideband");
            assert_eq!(is_held(|time| [(3.0, 0.0), (2.0, weak(time))]), holds, "a ripple");
            assert_eq!(
                is_held(|time| [(3.0, 0.3), (-3.0, 0.3 - weak(3.0 * time))]),
                holds,
                "an imbalance"
            );
        }
    }

    #[test]
    fn weak_waves_that_are_dying_have_not_settled() {
        assert!(is_held(|_| [(5.0, 0.03), (1.0, 0.0)]));
        assert!(!is_held(|time| [(5.0, 0.03 * (-5e-4 * time).exp()), (1.0, 0.0)]));
    }
}
