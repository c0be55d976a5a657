// The twin recipe's outputs, from its network's heads. CPU kernel: src/ops/correct.rs.
//
// Sizes: ITEMS (a ring's cells, ring by ring), CELLS, REACH, CHANNELS, WAVES (a channel).

@group(0) @binding(0) var<storage, read_write> heads: array<f32>;
@group(0) @binding(1) var<storage, read_write> features: array<f32>;
@group(0) @binding(2) var<storage, read_write> outputs: array<f32>;
@group(0) @binding(3) var<storage, read> gain: f32;

// What moving the waves changes at a cell, and its derivative by the last head.
fn moved(item: u32) -> vec2f {
    let ring = item - item % CELLS;
    let softness = 1.0 / (1.0 + abs(heads[4u * item + 3u]));
    let t = tap(item % CELLS, heads[4u * item + 3u] * softness);
    let left = features[(ring + t.left) * CHANNELS + WAVES];
    let rise = features[(ring + t.right) * CHANNELS + WAVES] - left;
    return vec2f(left + t.weight * rise - features[item * CHANNELS + WAVES], rise * f32(REACH) * softness * softness);
}

@compute @workgroup_size(LANES)
fn correct(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ITEMS {
        return;
    }
    let change = gain * moved(item).x;
    outputs[item] = heads[4u * item] + change;
    outputs[ITEMS + item] = heads[4u * item + 1u] + change;
    outputs[2u * ITEMS + item] = heads[4u * item + 2u];
}

@group(0) @binding(2) var<storage, read_write> grad: array<f32>;
@group(0) @binding(3) var<storage, read_write> heads_grad: array<vec4f>;
@group(0) @binding(4) var<storage, read> saved_gain: f32;

@compute @workgroup_size(LANES)
fn correct_backward(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= ITEMS {
        return;
    }
    let own = vec3f(grad[item], grad[ITEMS + item], grad[2u * ITEMS + item]);
    heads_grad[item] = vec4f(own, (own.x + own.y) * saved_gain * moved(item).y);
}
