// Layer normalisation. CPU kernel: src/ops/norm.rs.
//
// Sizes: ROWS, WIDTH. Weights are a row of gains, then one of biases.

const EPSILON: f32 = 1e-5;

@group(0) @binding(0) var<storage, read_write> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> weights: array<f32>;
@group(0) @binding(2) var<storage, read_write> results: array<f32>;
@group(0) @binding(3) var<storage, read_write> scores: array<f32>;
@group(0) @binding(4) var<storage, read_write> scales: array<f32>;

@compute @workgroup_size(LANES)
fn normalise(invocation: Invocation) {
    let row = item_of(invocation);
    if row >= ROWS {
        return;
    }
    let first = row * WIDTH;
    var sum = 0.0;
    for (var column = 0u; column < WIDTH; column++) {
        sum += values[first + column];
    }
    let mean = sum / f32(WIDTH);
    var squares = 0.0;
    for (var column = 0u; column < WIDTH; column++) {
        squares += (values[first + column] - mean) * (values[first + column] - mean);
    }
    let scale = inverseSqrt(squares / f32(WIDTH) + EPSILON);
    scales[row] = scale;
    for (var column = 0u; column < WIDTH; column++) {
        let score = (values[first + column] - mean) * scale;
        scores[first + column] = score;
        results[first + column] = score * weights[column] + weights[WIDTH + column];
    }
}

@group(0) @binding(0) var<storage, read_write> grad: array<f32>;
@group(0) @binding(2) var<storage, read_write> saved_scores: array<f32>;
@group(0) @binding(3) var<storage, read_write> saved_scales: array<f32>;
@group(0) @binding(4) var<storage, read_write> values_grad: array<f32>;
@group(0) @binding(5) var<storage, read_write> weights_grad: array<f32>;

// An item takes the row of the values, and the column of the weights, that have its number.
@compute @workgroup_size(LANES)
fn normalise_backward(invocation: Invocation) {
    let item = item_of(invocation);
    if item < ROWS {
        let first = item * WIDTH;
        var along = vec2f(0.0);
        for (var column = 0u; column < WIDTH; column++) {
            along += grad[first + column] * weights[column] * vec2f(1.0, saved_scores[first + column]);
        }
        along /= f32(WIDTH);
        for (var column = 0u; column < WIDTH; column++) {
            let at = first + column;
            values_grad[at] = saved_scales[item] * (grad[at] * weights[column] - along.x - saved_scores[at] * along.y);
        }
    }
    if item < WIDTH {
        var sums = vec2f(0.0);
        for (var at = item; at < ROWS * WIDTH; at += WIDTH) {
            sums += grad[at] * vec2f(saved_scores[at], 1.0);
        }
        weights_grad[item] = sums.x;
        weights_grad[WIDTH + item] = sums.y;
    }
}
