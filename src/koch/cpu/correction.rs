//! A discovered equation as a source on temperature. Shader: `shaders/koch/correction.wgsl`.

use super::physics::Vec4;
use crate::koch::Correction;
use crate::koch::case::Constants;
use crate::koch::correction::KernelTerm;
use crate::simd::Lanes;

pub(super) struct Kernel {
    offset: f64,
    span: f64,
    frame_speed: f64,
    terms: Vec<KernelTerm>,
}

impl Kernel {
    pub(super) fn new(correction: &Correction) -> Self {
        let &Correction { offset, span, frame_speed, .. } = correction;
        Self { offset, span, frame_speed, terms: correction.terms().collect() }
    }

    /// (u, du, lf, hf).
    #[inline(always)]
    pub(super) fn variables<V: Lanes>(&self, temperature: V, [du, hf]: [V; 2]) -> Vec4<V> {
        let u = (temperature - self.offset) * self.span.recip();
        Vec4 { x: u, y: du, z: u - hf, w: hf }
    }

    #[inline(always)]
    fn term_weight<V: Lanes>(c: &Constants<V>, term: &KernelTerm, v: Vec4<V>) -> V {
        let mut weight = [c.du_factor, c.hf_factor][term.channel] * term.coefficient;
        let factors = [v.x, v.y, v.z, v.w, c.cells_per_length];
        let [u, du, lf, hf] = term.powers;
        for (index, power) in [u, du, lf, hf, term.order].into_iter().enumerate() {
            for _ in 0..power {
                weight = weight * factors[index];
            }
        }
        weight
    }

    #[inline(always)]
    pub(super) fn correction_rate<V: Lanes>(&self, c: &Constants<V>, v: Vec4<V>) -> V {
        const REACH: [f64; 5] = [1.0, 1.0, 4.0, 4.0, 16.0];
        let one = v.x.constant(1.0);
        let sizes = Vec4 {
            x: v.x.abs().max(one),
            y: v.y.abs().max(one),
            z: v.z.abs().max(one),
            w: v.w.abs().max(one),
        };
        let mut rate = c.cells_per_length * self.frame_speed.abs();
        for term in &self.terms {
            let degree: usize = term.powers.iter().sum();
            rate = rate
                + Self::term_weight(c, term, sizes).abs()
                    * (REACH[term.order] * (1 + degree) as f64);
        }
        rate * 2.0
    }

    #[inline(always)]
    fn damping<V: Lanes>(
        advection: V,
        dispersion: V,
        second: Vec4<V>,
        fourth: Vec4<V>,
        dt: V,
    ) -> Vec4<V> {
        second
            .scaled(advection)
            .plus(-dispersion, fourth)
            .scaled(dt * 0.5 * (advection + dispersion * 4.0))
    }

    #[inline(always)]
    pub(super) fn correction_step<V: Lanes>(
        &self,
        c: &Constants<V>,
        v: [Vec4<V>; 5],
        dt: V,
    ) -> [V; 3] {
        let (zero, half, one) = (dt.constant(0.0), dt.constant(0.5), dt.constant(1.0));
        let first = (v[3] - v[1]).scaled(half);
        let second = (v[3] - v[2]) - (v[2] - v[1]);
        let third = (v[4] - v[0]).scaled(half).plus(one * -2.0, first);
        let fourth = ((v[4] - v[2]) - (v[2] - v[0])).plus(one * -4.0, second);
        let differences = [Vec4 { x: one, y: one, z: one, w: one }, first, second, third, fourth];
        let (mut rates, mut advection, mut dispersion) = ([zero; 2], zero, zero);
        for term in &self.terms {
            let (weight, Vec4 { x, y, z, w }) =
                (Self::term_weight(c, term, v[2]), differences[term.order]);
            rates[term.channel] = weight.mul_add([x, y, z, w][term.variable], rates[term.channel]);
            match term.order {
                1 => advection = advection + weight.abs(),
                3 => dispersion = dispersion + weight.abs(),
                _ => {}
            }
        }
        let drift = c.cells_per_length * self.frame_speed;
        let of_tracked = Self::damping(advection + drift.abs(), dispersion, second, fourth, dt)
            .plus(-drift, first);
        let of_u = rates[0] + rates[1] + Self::damping(advection, dispersion, second, fourth, dt).x;
        [dt * of_u, dt * (rates[0] + of_tracked.y), dt * (rates[1] + of_tracked.w)]
    }

    #[inline(always)]
    pub(super) fn heat<V: Lanes>(&self, c: &Constants<V>, density: V, change: V) -> V {
        density * change * self.span / c.gamma_less_one
    }
}
