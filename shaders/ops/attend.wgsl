// A softmax-weighted mean over a sequence's steps. CPU kernel: src/ops/attend.rs.
//
// Sizes: STEPS, BATCH, WIDTH. Scores and shares are [sequence, step]; states are [step, sequence, column].

@group(0) @binding(0) var<storage, read_write> scores: array<f32>;
@group(0) @binding(1) var<storage, read_write> states: array<f32>;
@group(0) @binding(2) var<storage, read_write> means: array<f32>;
@group(0) @binding(3) var<storage, read_write> shares: array<f32>;

@compute @workgroup_size(LANES)
fn attend(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= BATCH * WIDTH {
        return;
    }
    let first = item / WIDTH * STEPS;
    var top = scores[first];
    for (var step = 1u; step < STEPS; step++) {
        top = max(top, scores[first + step]);
    }
    var sums = vec2f(0.0);
    for (var step = 0u; step < STEPS; step++) {
        sums += exp(scores[first + step] - top) * vec2f(states[step * BATCH * WIDTH + item], 1.0);
    }
    means[item] = sums.x / sums.y;
    for (var step = item % WIDTH; step < STEPS; step += WIDTH) {
        shares[first + step] = exp(scores[first + step] - top) / sums.y;
    }
}

@group(0) @binding(0) var<storage, read_write> grad: array<f32>;
@group(0) @binding(4) var<storage, read_write> scores_grad: array<f32>;
@group(0) @binding(5) var<storage, read_write> states_grad: array<f32>;

@compute @workgroup_size(LANES)
fn attend_backward(invocation: Invocation) {
    let item = item_of(invocation);
    if item >= STEPS * BATCH {
        return;
    }
    let sequence = item % BATCH;
    let score = sequence * STEPS + item / BATCH;
    var pull = 0.0;
    for (var column = 0u; column < WIDTH; column++) {
        let at = sequence * WIDTH + column;
        pull += grad[at] * (states[item * WIDTH + column] - means[at]);
        states_grad[item * WIDTH + column] = shares[score] * grad[at];
    }
    scores_grad[score] = shares[score] * pull;
}
