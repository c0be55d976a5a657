//! A tile's values in memory, one row for each quantity.

use super::physics::{Side, Vec4};
use crate::simd::{Lanes, MAX_LANES, Real};

/// The entries of a row that passes compute.
pub(super) const ROW: usize = 224;

/// [`ROW`] values, between margins that a neighbour's vector may reach into.
///
/// Rows lie 1 KiB apart. A core takes a load to depend on any recent store with the same low twelve
/// bits of address, and with this spacing none has them.
#[derive(Clone, Copy)]
#[repr(align(1024))]
pub(super) struct Row<T>([T; ROW + 2 * MAX_LANES]);

/// A place in a row.
#[derive(Clone, Copy)]
pub(super) struct At(usize);

impl At {
    #[inline(always)]
    pub(super) fn entry(index: usize) -> Self {
        Self(index + MAX_LANES)
    }

    #[inline(always)]
    pub(super) fn left(self) -> Self {
        Self(self.0 - 1)
    }

    #[inline(always)]
    pub(super) fn right(self) -> Self {
        Self(self.0 + 1)
    }
}

impl<T: Real> Row<T> {
    /// Lanes past a tile's last cell compute on NaN, which costs nothing and stays NaN.
    pub(super) fn blank() -> Self {
        Self([T::of(f64::NAN); ROW + 2 * MAX_LANES])
    }

    #[inline(always)]
    pub(super) fn load<V: Lanes<Scalar = T>>(&self, lanes: V, at: At) -> V {
        lanes.load(&self.0[at.0..])
    }

    #[inline(always)]
    pub(super) fn store<V: Lanes<Scalar = T>>(&mut self, at: At, value: V) {
        value.store(&mut self.0[at.0..]);
    }

    #[inline(always)]
    pub(super) fn set(&mut self, at: At, value: T) {
        self.0[at.0] = value;
    }
}

impl<T: Real> Vec4<Row<T>> {
    pub(super) fn blank() -> Self {
        Self { x: Row::blank(), y: Row::blank(), z: Row::blank(), w: Row::blank() }
    }

    #[inline(always)]
    pub(super) fn load<V: Lanes<Scalar = T>>(&self, lanes: V, at: At) -> Vec4<V> {
        Vec4 {
            x: self.x.load(lanes, at),
            y: self.y.load(lanes, at),
            z: self.z.load(lanes, at),
            w: self.w.load(lanes, at),
        }
    }

    #[inline(always)]
    pub(super) fn store<V: Lanes<Scalar = T>>(&mut self, at: At, q: Vec4<V>) {
        self.x.store(at, q.x);
        self.y.store(at, q.y);
        self.z.store(at, q.z);
        self.w.store(at, q.w);
    }

    #[inline(always)]
    pub(super) fn get(&self, at: At) -> [T; 4] {
        [self.x.0[at.0], self.y.0[at.0], self.z.0[at.0], self.w.0[at.0]]
    }

    #[inline(always)]
    pub(super) fn set(&mut self, at: At, [x, y, z, w]: [T; 4]) {
        (self.x.0[at.0], self.y.0[at.0], self.z.0[at.0], self.w.0[at.0]) = (x, y, z, w);
    }
}

impl<T: Real> Side<Row<T>> {
    pub(super) fn blank() -> Self {
        let row = Row::blank();
        Self {
            q: Vec4::blank(),
            velocity: row,
            pressure: row,
            sound: row,
            root_density: row,
            enthalpy: row,
        }
    }

    #[inline(always)]
    pub(super) fn load<V: Lanes<Scalar = T>>(&self, lanes: V, at: At) -> Side<V> {
        Side {
            q: self.q.load(lanes, at),
            velocity: self.velocity.load(lanes, at),
            pressure: self.pressure.load(lanes, at),
            sound: self.sound.load(lanes, at),
            root_density: self.root_density.load(lanes, at),
            enthalpy: self.enthalpy.load(lanes, at),
        }
    }

    /// Stores all but the state, which is already there.
    #[inline(always)]
    pub(super) fn store_derived<V: Lanes<Scalar = T>>(&mut self, at: At, s: Side<V>) {
        self.velocity.store(at, s.velocity);
        self.pressure.store(at, s.pressure);
        self.sound.store(at, s.sound);
        self.root_density.store(at, s.root_density);
        self.enthalpy.store(at, s.enthalpy);
    }
}
