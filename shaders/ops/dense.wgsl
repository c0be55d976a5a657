// A fully connected layer, with its bias and activation. CPU kernel: src/ops/dense.rs.
//
// Sizes: ROWS, INPUTS, OUTPUTS, ACTIVATION; and for the backward pass VALUE_GROUPS, PARTS
// and GROUPS. Weights are [input, output], and then a row of biases.

@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> weights: array<f32>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;

@compute @workgroup_size(LANES)
fn dense(invocation: Invocation) {
    let row = item_of(invocation) / OUTPUTS;
    let output = item_of(invocation) % OUTPUTS;
    if row >= ROWS {
        return;
    }
    var sum = weights[INPUTS * OUTPUTS + output];
    for (var input = 0u; input < INPUTS; input++) {
        sum += values[row * INPUTS + input] * weights[input * OUTPUTS + output];
    }
    results[item_of(invocation)] = activate(ACTIVATION, sum);
}

@group(0) @binding(3) var<storage, read_write> results_grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> values_grad: array<f32>;
@group(0) @binding(5) var<storage, read_write> weights_grad: array<f32>;

fn sum_grad(at: u32) -> f32 {
    return results_grad[at] * slope(ACTIVATION, results[at]);
}

// The first workgroups make the values' gradient, and the rest the weights'.
@compute @workgroup_size(LANES)
fn dense_backward(invocation: Invocation) {
    let item = item_of(invocation);
    var sum = 0.0;
    if group_of(invocation) < VALUE_GROUPS {
        if item < ROWS * INPUTS {
            for (var output = 0u; output < OUTPUTS; output++) {
                sum += sum_grad(item / INPUTS * OUTPUTS + output) * weights[item % INPUTS * OUTPUTS + output];
            }
            values_grad[item] = sum;
        }
    } else if group_of(invocation) < GROUPS {
        let share = share_of(invocation, VALUE_GROUPS, PARTS);
        let input = share.sum / OUTPUTS;
        for (var row = share.part; row < ROWS; row += PARTS) {
            let value = select(1.0, values[row * INPUTS + input % INPUTS], input < INPUTS);
            sum += value * sum_grad(row * OUTPUTS + share.sum % OUTPUTS);
        }
        sum = add_parts(invocation, PARTS, sum);
        if share.part == 0u && input <= INPUTS {
            weights_grad[share.sum] = sum;
        }
    }
}
