// Each row's share of a loss, and the loss's slope by each value. CPU kernel: src/ops/loss.rs.
//
// Sizes: ROWS, COLUMNS, TARGETS (in a row of the table), KIND, REAL (rows).

const SQUARED_ERROR: u32 = 0u;
const MAGNITUDE: u32 = 1u;

@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> table: array<f32>;
@group(0) @binding(2) var<storage, read_write> shares: array<f32>;
@group(0) @binding(3) var<storage, read_write> slopes: array<f32>;
@group(0) @binding(4) var<storage, read> picks: array<u32>;

// A value's term, and its slope.
fn term(row: u32, column: u32) -> vec2f {
    let value = values[row * COLUMNS + column];
    if KIND == SQUARED_ERROR {
        let error = value - table[picks[row] * TARGETS + column];
        return vec2f(error * error, 2.0 * error) / f32(ROWS * COLUMNS);
    } else if KIND == MAGNITUDE {
        return vec2f(abs(value), sign(value)) / f32(ROWS * COLUMNS);
    }
    // The cross-entropy.
    let wrong = select(1.0, -1.0, row < REAL);
    let count = select(ROWS - REAL, REAL, row < REAL) * COLUMNS;
    return vec2f(activate(SOFTPLUS, wrong * value), wrong * sigmoid(vec4f(wrong * value)).x) / f32(count);
}

@compute @workgroup_size(LANES)
fn loss(invocation: Invocation) {
    let row = group_of(invocation);
    if row >= ROWS {
        return;
    }
    var sum = 0.0;
    for (var column = invocation.lane; column < COLUMNS; column += LANES) {
        let own = term(row, column);
        sum += own.x;
        slopes[row * COLUMNS + column] = own.y;
    }
    sum = add_parts(invocation, LANES, sum);
    if invocation.lane == 0u {
        shares[row] = sum;
    }
}
