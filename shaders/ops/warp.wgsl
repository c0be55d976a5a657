// out[i] = base[i + shift[i]] around the ring, interpolated linearly. CPU kernel: src/ops/warp.rs.
//
// Sizes: ROWS, CELLS, UNIT (a shift's, in cells), REACH (shifts are clamped to ±REACH cells).

struct Tap {
    left: u32,
    right: u32,
    weight: f32,
}

fn tap(cell: u32, shift: f32) -> Tap {
    let bounded = clamp(f32(UNIT) * shift, -f32(REACH), f32(REACH));
    let whole = floor(bounded);
    // Whole turns are added first, because the remainder of a negative number differs by driver.
    let left = u32(i32(cell + REACH * CELLS) + i32(whole)) % CELLS;
    return Tap(left, (left + 1u) % CELLS, bounded - whole);
}

@group(0) @binding(0) var<storage, read_write> base: array<f32>;
@group(0) @binding(1) var<storage, read_write> shift: array<f32>;
@group(0) @binding(2) var<storage, read_write> warped: array<f32>;

@compute @workgroup_size(LANES)
fn warp(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ROWS * CELLS {
        return;
    }
    let row = item - item % CELLS;
    let t = tap(item % CELLS, shift[item]);
    warped[item] = mix(base[row + t.left], base[row + t.right], t.weight);
}

@group(0) @binding(2) var<storage, read_write> grad: array<f32>;
@group(0) @binding(3) var<storage, read_write> base_grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> shift_grad: array<f32>;

// The cells that could have read a given cell.
const READERS: u32 = min(2u * REACH + 2u, CELLS);

// WGSL has no atomic floats, so each cell gathers from its readers. That is repeatable too.
@compute @workgroup_size(LANES)
fn warp_backward(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ROWS * CELLS {
        return;
    }
    let cell = item % CELLS;
    let row = item - cell;
    var sum = 0.0;
    for (var step = 0u; step < READERS; step++) {
        let reader = (cell + REACH + READERS * CELLS - step) % CELLS;
        let t = tap(reader, shift[row + reader]);
        sum += grad[row + reader] * (select(0.0, 1.0 - t.weight, t.left == cell) + select(0.0, t.weight, t.right == cell));
    }
    base_grad[item] = sum;
    let t = tap(cell, shift[item]);
    shift_grad[item] = select(0.0, f32(UNIT) * grad[item] * (base[row + t.right] - base[row + t.left]), f32(UNIT) * abs(shift[item]) <= f32(REACH));
}
