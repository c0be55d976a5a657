// gain · (1 + amplitude) / 2 · values. CPU kernel: src/ops/modulate.rs.
//
// Sizes: ROWS, CELLS.

@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> amplitude: array<f32>;
@group(0) @binding(2) var<storage, read_write> gain: array<f32>;
@group(0) @binding(3) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(LANES)
fn modulate(invocation: Invocation) {
    let item = item_of(invocation);
    if item < ROWS * CELLS {
        results[item] = gain[0] * (0.5 + 0.5 * amplitude[item]) * values[item];
    }
}

@group(0) @binding(3) var<storage, read_write> grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> values_grad: array<f32>;
@group(0) @binding(5) var<storage, read_write> amplitude_grad: array<f32>;
@group(0) @binding(6) var<storage, read_write> gain_grad: array<f32>;

// The first workgroup makes the gain's gradient.
@compute @workgroup_size(LANES)
fn modulate_backward(invocation: Invocation) {
    if group_of(invocation) == 0u {
        var sum = 0.0;
        for (var item = invocation.lane; item < ROWS * CELLS; item += LANES) {
            sum += grad[item] * (0.5 + 0.5 * amplitude[item]) * values[item];
        }
        sum = add_parts(invocation, LANES, sum);
        if invocation.lane == 0u {
            gain_grad[0] = sum;
        }
    }
    let item = item_of(invocation);
    if item < ROWS * CELLS {
        values_grad[item] = grad[item] * gain[0] * (0.5 + 0.5 * amplitude[item]);
        amplitude_grad[item] = grad[item] * gain[0] * 0.5 * values[item];
    }
}
