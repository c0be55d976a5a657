// out[i] = base[i + REACH · shift[i]] around the ring, interpolated linearly. CPU kernel: src/ops/warp.rs.
//
// Sizes: ROWS, CELLS, REACH.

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
    shift_grad[item] = select(0.0, f32(REACH) * grad[item] * (base[row + t.right] - base[row + t.left]), abs(shift[item]) <= 1.0);
}
