// The band k ≤ CUTOFF of each row: its coefficients, the row that they make, and the regulariser
// that wants the band sparse and the rest empty. CPU kernel: src/ops/spectral.rs.
//
// Sizes: ROWS, CELLS, CUTOFF (at most CELLS / 2). Direct sums over the band work for any ring size.

const BAND: u32 = CUTOFF + 1u;
const EPSILON: f32 = 1e-8;
const OUT_OF_BAND_WEIGHT: f32 = 100.0;

fn twiddle(k: u32, cell: u32) -> vec2f {
    return unit_circle(f32(k * cell % CELLS) / f32(CELLS));
}

// How often a coefficient counts in a real row's full spectrum.
fn multiplicity(k: u32) -> f32 {
    return select(2.0, 1.0, k == 0u || 2u * k == CELLS);
}

// The Nyquist mode's sign at a cell. An odd ring has no such mode.
fn alternation(cell: u32) -> f32 {
    return select(0.0, 1.0 - 2.0 * f32(cell & 1u), CELLS % 2u == 0u);
}

@group(0) @binding(0) var<storage, read_write> analyse_field: array<f32>;
@group(0) @binding(1) var<storage, read_write> analyse_band: array<vec2f>;

@compute @workgroup_size(LANES)
fn analyse(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ROWS * BAND {
        return;
    }
    var sum = vec2f(0.0);
    for (var cell = 0u; cell < CELLS; cell++) {
        sum += analyse_field[item / BAND * CELLS + cell] * twiddle(item % BAND, cell);
    }
    analyse_band[item] = vec2f(sum.x, -sum.y);
}

@group(0) @binding(0) var<storage, read_write> synthesise_band: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> synthesise_field: array<f32>;

@compute @workgroup_size(LANES)
fn synthesise(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ROWS * CELLS {
        return;
    }
    var sum = 0.0;
    for (var k = 0u; k < BAND; k++) {
        let a = synthesise_band[item / CELLS * BAND + k];
        sum += multiplicity(k) * dot(vec2f(a.x, -a.y), twiddle(k, item % CELLS));
    }
    synthesise_field[item] = sum / f32(CELLS);
}

@group(0) @binding(0) var<storage, read_write> penalty_band: array<vec2f>;
// The row less its band.
@group(0) @binding(1) var<storage, read_write> penalty_rest: array<f32>;
@group(0) @binding(2) var<storage, read_write> penalty_value: array<f32>;
// Per row: the band's L1 norm and energy, the energy above it, and the Nyquist coefficient.
@group(0) @binding(3) var<storage, read_write> penalty_sums: array<vec4f>;

@compute @workgroup_size(LANES)
fn penalty(invocation: Invocation) {
    let row = item_of(invocation);
    if row >= ROWS {
        return;
    }
    var norm = 0.0;
    var inside = 0.0;
    for (var k = 0u; k < BAND; k++) {
        let a = penalty_band[row * BAND + k];
        norm += length(a);
        inside += dot(a, a);
    }
    var squares = 0.0;
    var nyquist = 0.0;
    for (var cell = 0u; cell < CELLS; cell++) {
        let rest = penalty_rest[row * CELLS + cell];
        squares += rest * rest;
        nyquist += rest * alternation(cell);
    }
    // Parseval's theorem, for the half spectrum.
    let outside = 0.5 * (f32(CELLS) * squares + nyquist * nyquist);
    penalty_value[row] = norm / sqrt(inside + EPSILON) + OUT_OF_BAND_WEIGHT * outside / (inside + outside + EPSILON);
    penalty_sums[row] = vec4f(norm, inside, outside, nyquist);
}

@group(0) @binding(0) var<storage, read_write> back_band: array<vec2f>;
@group(0) @binding(1) var<storage, read_write> back_rest: array<f32>;
@group(0) @binding(2) var<storage, read_write> back_sums: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> back_grad: array<f32>;
// The row's gradient is `synthesise` of the first, plus the second.
@group(0) @binding(4) var<storage, read_write> back_band_grad: array<vec2f>;
@group(0) @binding(5) var<storage, read_write> back_rest_grad: array<f32>;

@compute @workgroup_size(LANES)
fn penalty_backward(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ROWS * CELLS {
        return;
    }
    let row = item / CELLS;
    let cell = item % CELLS;
    let sums = back_sums[row];
    let inside = sums.y + EPSILON;
    let total = inside + sums.z;
    let weight = OUT_OF_BAND_WEIGHT / total;
    back_rest_grad[item] = back_grad[row] * weight * (inside / total) * (f32(CELLS) * back_rest[item] + sums.w * alternation(cell));
    if cell < BAND {
        let a = back_band[row * BAND + cell];
        // |a| has a kink at 0, where its slope is taken as 0.
        let slope = select(0.0, 1.0 / max(length(a), 1e-18), length(a) > 1e-18);
        let factor = (slope - sums.x / inside) / sqrt(inside) - 2.0 * weight * (sums.z / total);
        back_band_grad[row * BAND + cell] = back_grad[row] * factor * f32(CELLS) / multiplicity(cell) * a;
    }
}
