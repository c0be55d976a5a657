// One Adam step over all of a network's weights. CPU kernel: src/ops/adam.rs.
//
// Sizes: COUNT.

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;

struct Settings {
    // Both have the moments' bias corrections folded in.
    rate: f32,
    epsilon: f32,
    max_norm: f32,
}

@group(0) @binding(0) var<storage, read_write> weights: array<f32>;
@group(0) @binding(1) var<storage, read_write> moments: array<f32>;
@group(0) @binding(2) var<storage, read_write> grads: array<f32>;
@group(0) @binding(3) var<storage, read_write> squared_norm: array<f32>;
@group(0) @binding(4) var<storage, read_write> settings: Settings;
@group(0) @binding(5) var<storage, read_write> new_weights: array<f32>;
@group(0) @binding(6) var<storage, read_write> new_moments: array<f32>;

@compute @workgroup_size(LANES)
fn adam(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= COUNT {
        return;
    }
    let grad = grads[item] * (settings.max_norm / max(sqrt(squared_norm[0]), settings.max_norm));
    let mean = BETA_1 * moments[item] + (1.0 - BETA_1) * grad;
    let square = BETA_2 * moments[COUNT + item] + (1.0 - BETA_2) * grad * grad;
    new_moments[item] = mean;
    new_moments[COUNT + item] = square;
    new_weights[item] = weights[item] - settings.rate * mean / (sqrt(square) + settings.epsilon);
}
