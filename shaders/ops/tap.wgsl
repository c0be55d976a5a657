// Reading a ring between its cells. CPU kernel: `taps` in src/ops/warp.rs.
//
// Sizes: CELLS, REACH. A shift is a share of REACH cells, and is clamped to ±1.

struct Tap {
    left: u32,
    right: u32,
    weight: f32,
}

fn tap(cell: u32, shift: f32) -> Tap {
    let bounded = clamp(shift, -1.0, 1.0) * f32(REACH);
    let whole = floor(bounded);
    // Whole turns are added first, because the remainder of a negative number differs by driver.
    let left = u32(i32(cell + REACH * CELLS) + i32(whole)) % CELLS;
    return Tap(left, (left + 1u) % CELLS, bounded - whole);
}
