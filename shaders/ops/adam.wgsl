// One Adam step over all of a network's weights. CPU kernel: src/ops/adam.rs.
//
// Sizes: COUNT, IS_CLIPPED, SHARES (of the loss).

const BETA_1: f32 = 0.9;
const BETA_2: f32 = 0.999;

struct Settings {
    // Both have the moments' bias corrections folded in.
    rate: f32,
    epsilon: f32,
    max_norm: f32,
    // 0 in a round's first step, and then 1.
    carry: f32,
}

@group(0) @binding(0) var<storage, read_write> weights: array<f32>;
@group(0) @binding(1) var<storage, read_write> moments: array<f32>;
@group(0) @binding(2) var<storage, read_write> grads: array<f32>;
@group(0) @binding(3) var<storage, read_write> squared_norm: array<f32>;
@group(0) @binding(4) var<storage, read_write> loss: array<f32>;
// The round's steps, and the sum of their losses.
@group(0) @binding(5) var<storage, read_write> tally: vec2f;
@group(0) @binding(6) var<storage, read_write> new_weights: array<f32>;
@group(0) @binding(7) var<storage, read_write> new_moments: array<f32>;
@group(0) @binding(8) var<storage, read_write> new_tally: vec2f;
@group(0) @binding(9) var<storage, read> settings: Settings;

@compute @workgroup_size(LANES)
fn adam(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= COUNT {
        return;
    }
    if item == 0u {
        var sum = 0.0;
        for (var share = 0u; share < SHARES; share++) {
            sum += loss[share];
        }
        new_tally = settings.carry * tally + vec2f(1.0, sum);
    }
    let clip = settings.max_norm / max(sqrt(abs(squared_norm[0])), settings.max_norm);
    let grad = grads[item] * select(1.0, clip, IS_CLIPPED == 1u);
    let mean = BETA_1 * moments[item] + (1.0 - BETA_1) * grad;
    let second = BETA_2 * moments[COUNT + item] + (1.0 - BETA_2) * grad * grad;
    new_moments[item] = mean;
    new_moments[COUNT + item] = second;
    new_weights[item] = weights[item] - settings.rate * mean / (sqrt(second) + settings.epsilon);
}
