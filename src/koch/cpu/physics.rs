//! The Koch model at one vector of cells or interfaces. Shader: `shaders/koch/physics.wgsl`.
//!
//! Nothing here may use a closure or an array's `map`: those are not always inlined, and would then
//! lose the instruction set.
//!
//! Transport is the wave-propagation method of LeVeque (1997), J. Comput. Phys. 131, 327, with the
//! HLLC waves of Toro, Spruce and Speares (1994), Shock Waves 4, 25. The limiter is the
//! generalised minmod of van Leer (1977), J. Comput. Phys. 23, 276.

use std::ops::{Add, Sub};

use crate::koch::case::Constants;
use crate::koch::summary::REACTION_THRESHOLD;
use crate::simd::Lanes;

/// WGSL's `vec4f`. As a state it is (ρ, ρu, E, ρz).
#[derive(Clone, Copy)]
pub(super) struct Vec4<V> {
    pub x: V,
    pub y: V,
    pub z: V,
    pub w: V,
}

impl<V: Lanes> Add for Vec4<V> {
    type Output = Self;
    #[inline(always)]
    fn add(self, o: Self) -> Self {
        Self { x: self.x + o.x, y: self.y + o.y, z: self.z + o.z, w: self.w + o.w }
    }
}

impl<V: Lanes> Sub for Vec4<V> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, o: Self) -> Self {
        Self { x: self.x - o.x, y: self.y - o.y, z: self.z - o.z, w: self.w - o.w }
    }
}

impl<V: Lanes> Vec4<V> {
    #[inline(always)]
    pub(super) fn scaled(self, k: V) -> Self {
        Self { x: self.x * k, y: self.y * k, z: self.z * k, w: self.w * k }
    }

    /// `self + k * o`.
    #[inline(always)]
    pub(super) fn plus(self, k: V, o: Self) -> Self {
        Self {
            x: o.x.mul_add(k, self.x),
            y: o.y.mul_add(k, self.y),
            z: o.z.mul_add(k, self.z),
            w: o.w.mul_add(k, self.w),
        }
    }

    #[inline(always)]
    pub(super) fn select(mask: V::Mask, a: Self, b: Self) -> Self {
        Self {
            x: V::select(mask, a.x, b.x),
            y: V::select(mask, a.y, b.y),
            z: V::select(mask, a.z, b.z),
            w: V::select(mask, a.w, b.w),
        }
    }

    /// As [`Self::plus`], for sources, which leave the momentum alone.
    #[inline(always)]
    pub(super) fn plus_sources(self, k: V, o: Self) -> Self {
        Self { y: self.y, ..self.plus(k, o) }
    }

    #[inline(always)]
    pub(super) fn dot(self, o: Self) -> V {
        self.w.mul_add(o.w, self.z.mul_add(o.z, self.y.mul_add(o.y, self.x * o.x)))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Forcing<V> {
    pub spark: V,
    pub area: V,
    pub running: V,
}

struct Gas<V> {
    velocity: V,
    pressure: V,
    temperature: V,
    inverse_density: V,
}

#[derive(Clone, Copy)]
pub(super) struct Side<V> {
    pub q: Vec4<V>,
    pub velocity: V,
    pub pressure: V,
    pub sound: V,
    pub root_density: V,
    pub enthalpy: V,
}

#[inline(always)]
fn gas<V: Lanes>(c: &Constants<V>, q: Vec4<V>) -> Gas<V> {
    let inverse_density = q.x.recip();
    let velocity = q.y * inverse_density;
    let pressure = c.gamma_less_one * (q.y * -0.5).mul_add(velocity, q.z);
    Gas { velocity, pressure, temperature: pressure * inverse_density, inverse_density }
}

#[inline(always)]
pub(super) fn side<V: Lanes>(c: &Constants<V>, q: Vec4<V>) -> Side<V> {
    let Gas { velocity, pressure, temperature, inverse_density } = gas(c, q);
    Side {
        q,
        velocity,
        pressure,
        sound: (c.gamma * temperature).sqrt(),
        root_density: q.x.sqrt(),
        enthalpy: q.z.mul_add(inverse_density, temperature),
    }
}

#[inline(always)]
fn burn_rate<V: Lanes>(c: &Constants<V>, f: Forcing<V>, temperature: V, coldness: V) -> V {
    let arrhenius = (-c.activation).mul_add(coldness, c.ignition).exp2();
    let lit = temperature.above(c.da.constant(REACTION_THRESHOLD));
    V::select(lit, arrhenius.mul_add(f.running * c.da, f.spark), f.spark)
}

#[inline(always)]
pub(super) fn step_rate<V: Lanes>(c: &Constants<V>, f: Forcing<V>, s: Side<V>) -> V {
    let Gas { temperature, inverse_density, .. } = gas(c, s.q);
    let coldness = s.q.x / s.pressure;
    let fresh = (s.q.x - s.q.w).abs() * inverse_density;
    let runaway = (c.runaway * fresh * (coldness * coldness)).max(fresh.constant(1.0));
    let chemistry = burn_rate(c, f, temperature, coldness) * (c.stiffness_rate * runaway);
    (c.courant_rate * (s.velocity.abs() + s.sound)).max(chemistry)
}

#[inline(always)]
pub(super) fn is_physical<V: Lanes>(s: Side<V>) -> V::Mask {
    let (zero, infinity) = (s.sound.constant(0.0), s.sound.constant(f64::INFINITY));
    s.q.x.above(zero)
        & s.pressure.above(zero)
        & infinity.above((s.q.x + s.q.y + s.q.z + s.q.w).abs())
}

#[inline(always)]
pub(super) fn outer_speeds<V: Lanes>(c: &Constants<V>, l: Side<V>, r: Side<V>) -> [V; 2] {
    let weight = l.root_density / (l.root_density + r.root_density);
    let velocity = weight.mul_add(l.velocity - r.velocity, r.velocity);
    let enthalpy = weight.mul_add(l.enthalpy - r.enthalpy, r.enthalpy);
    let sound = (c.gamma_less_one * (velocity * -0.5).mul_add(velocity, enthalpy)).sqrt();
    [(velocity - sound).min(l.velocity - l.sound), (velocity + sound).max(r.velocity + r.sound)]
}

#[inline(always)]
pub(super) fn contact_speed<V: Lanes>(l: Side<V>, r: Side<V>, slow: V, fast: V) -> V {
    let mass_l = l.q.x * (slow - l.velocity);
    let mass_r = r.q.x * (fast - r.velocity);
    (-mass_r).mul_add(r.velocity, mass_l.mul_add(l.velocity, r.pressure - l.pressure))
        / (mass_l - mass_r)
}

#[inline(always)]
pub(super) fn star_state<V: Lanes>(s: Side<V>, speed: V, contact: V) -> Vec4<V> {
    let squeeze = (speed - contact).recip();
    let ratio = (speed - s.velocity) * squeeze;
    let density = ratio * s.q.x;
    let momentum = density * contact;
    let work = (contact - s.velocity) * s.pressure.mul_add(squeeze, momentum);
    Vec4 { x: density, y: momentum, z: ratio.mul_add(s.q.z, work), w: ratio * s.q.w }
}

#[inline(always)]
pub(super) fn euler_flux<V: Lanes>(q: Vec4<V>, velocity: V, pressure: V) -> Vec4<V> {
    Vec4 {
        x: q.y,
        y: q.y.mul_add(velocity, pressure),
        z: (q.z + pressure) * velocity,
        w: q.w * velocity,
    }
}

#[inline(always)]
pub(super) fn wave_share<V: Lanes>(wave: Vec4<V>, overlap: V, speed: V, nu: V, steepest: V) -> V {
    let ratio = (overlap / wave.dot(wave).max(nu.constant(1e-30))).max(nu.constant(0.0));
    let central = ratio.mul_add(nu.constant(0.5), nu.constant(0.5));
    let limiter = (ratio * steepest).min(central).min(steepest);
    let correction = speed.abs() * (nu * -0.5).mul_add(speed.abs(), nu.constant(0.5));
    correction.mul_add(limiter, speed.min(nu.constant(0.0)))
}

#[inline(always)]
pub(super) fn sources<V: Lanes>(c: &Constants<V>, f: Forcing<V>, q: Vec4<V>) -> Vec4<V> {
    let g = gas(c, q);
    let injector = (-g.pressure).mul_add(c.blocking, c.blocking).saturate();
    let inflow = injector * f.area;
    let exhaust = (g.pressure * q.x).sqrt();
    let burning = burn_rate(c, f, g.temperature, q.x / g.pressure) * (q.x - q.w);
    let mass = c.outflow * (inflow - exhaust);
    let energy = c.hv.mul_add(burning, c.outflow_heat * (-g.temperature).mul_add(exhaust, inflow));
    let dilution = (-(f.running * c.s)).mul_add(injector, mass * g.inverse_density);
    Vec4 { x: mass, y: mass.constant(0.0), z: energy, w: q.w.mul_add(dilution, burning) }
}
