// A dilated convolution around the ring, with its bias and activation. CPU kernel: src/ops/conv.rs.
//
// Sizes: RINGS, CELLS, INPUTS, OUTPUTS, TAPS (odd), DILATION, ACTIVATION.
// Values are [ring, cell, channel]. Weights are [tap, input, output], and then a row of biases.

const WEIGHT_ROWS: u32 = TAPS * INPUTS + 1u;

// The item of the cell that a tap reads.
fn tapped(item: u32, tap: u32) -> u32 {
    let cell = item % CELLS;
    return item - cell + (cell + DILATION * (tap + TAPS * CELLS - TAPS / 2u)) % CELLS;
}

@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> weights: array<f32>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(LANES)
fn convolve(invocation: Invocation) {
    let item = item_of(invocation) / OUTPUTS;
    let output = item_of(invocation) % OUTPUTS;
    if item >= RINGS * CELLS {
        return;
    }
    var sum = weights[TAPS * INPUTS * OUTPUTS + output];
    for (var tap = 0u; tap < TAPS; tap++) {
        let source = tapped(item, tap) * INPUTS;
        for (var input = 0u; input < INPUTS; input++) {
            sum += values[source + input] * weights[(tap * INPUTS + input) * OUTPUTS + output];
        }
    }
    results[item * OUTPUTS + output] = activate(ACTIVATION, sum);
}

@group(0) @binding(0) var<storage, read_write> saved_results: array<f32>;
@group(0) @binding(1) var<storage, read_write> results_grad: array<f32>;
// The weights for the one backward pass, and the values for the other.
@group(0) @binding(2) var<storage, read_write> other: array<f32>;
@group(0) @binding(3) var<storage, read_write> grad: array<f32>;

fn sum_grad(at: u32) -> f32 {
    return results_grad[at] * slope(ACTIVATION, saved_results[at]);
}

@compute @workgroup_size(LANES)
fn convolve_backward_values(invocation: Invocation) {
    let item = item_of(invocation) / INPUTS;
    let input = item_of(invocation) % INPUTS;
    if item >= RINGS * CELLS {
        return;
    }
    var sum = 0.0;
    for (var tap = 0u; tap < TAPS; tap++) {
        let reader = tapped(item, TAPS - 1u - tap) * OUTPUTS;
        for (var output = 0u; output < OUTPUTS; output++) {
            sum += sum_grad(reader + output) * other[(tap * INPUTS + input) * OUTPUTS + output];
        }
    }
    grad[item * INPUTS + input] = sum;
}

// Writes each ring's share of the gradient. The caller sums them.
@compute @workgroup_size(LANES)
fn convolve_backward_weights(invocation: Invocation) {
    let ring = item_of(invocation) / (WEIGHT_ROWS * OUTPUTS);
    let row = item_of(invocation) / OUTPUTS % WEIGHT_ROWS;
    let output = item_of(invocation) % OUTPUTS;
    if ring >= RINGS {
        return;
    }
    var sum = 0.0;
    for (var item = ring * CELLS; item < (ring + 1u) * CELLS; item++) {
        let value = select(1.0, other[tapped(item, row / INPUTS) * INPUTS + row % INPUTS], row < TAPS * INPUTS);
        sum += value * sum_grad(item * OUTPUTS + output);
    }
    grad[item_of(invocation)] = sum;
}
