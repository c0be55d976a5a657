// A dilated convolution around the ring, with its bias and activation. CPU kernel: src/ops/conv.rs.
//
// Sizes: RINGS, CELLS, INPUTS, OUTPUTS, TAPS (odd), DILATION, ACTIVATION, VALUE_GROUPS, PARTS.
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

@group(0) @binding(3) var<storage, read_write> results_grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> values_grad: array<f32>;
@group(0) @binding(5) var<storage, read_write> weights_grad: array<f32>;

fn sum_grad(at: u32) -> f32 {
    return results_grad[at] * slope(ACTIVATION, results[at]);
}

// The first workgroups make the values' gradient, and the rest the weights'.
@compute @workgroup_size(LANES)
fn convolve_backward(invocation: Invocation) {
    var sum = 0.0;
    if group_of(invocation) < VALUE_GROUPS {
        let item = item_of(invocation) / INPUTS;
        let input = item_of(invocation) % INPUTS;
        if item < RINGS * CELLS {
            for (var tap = 0u; tap < TAPS; tap++) {
                let reader = tapped(item, TAPS - 1u - tap) * OUTPUTS;
                for (var output = 0u; output < OUTPUTS; output++) {
                    sum += sum_grad(reader + output) * weights[(tap * INPUTS + input) * OUTPUTS + output];
                }
            }
            values_grad[item_of(invocation)] = sum;
        }
    } else {
        let share = share_of(invocation, VALUE_GROUPS, PARTS);
        let row = share.sum / OUTPUTS;
        for (var item = share.part; item < RINGS * CELLS; item += PARTS) {
            let value = select(1.0, values[tapped(item, row / INPUTS) * INPUTS + row % INPUTS], row < TAPS * INPUTS);
            sum += value * sum_grad(item * OUTPUTS + share.sum % OUTPUTS);
        }
        sum = add_parts(invocation, PARTS, sum);
        if share.part == 0u && row < WEIGHT_ROWS {
            weights_grad[share.sum] = sum;
        }
    }
}
