// What follows a layer's sums. CPU kernel: src/ops/activation.rs.

const RELU: u32 = 1u;
const LEAKY_RELU: u32 = 2u;
const TANH: u32 = 3u;
const SOFTPLUS: u32 = 4u;
const LEAK: f32 = 0.2;

// Arguments are clamped: exp overflows, and Metal's tanh fails, far past saturation.
fn sigmoid(x: vec4f) -> vec4f {
    return 1.0 / (1.0 + exp(-clamp(x, vec4f(-60.0), vec4f(60.0))));
}

fn squash(x: f32) -> f32 {
    return 2.0 * sigmoid(vec4f(2.0 * x)).x - 1.0;
}

fn activate(activation: u32, sum: f32) -> f32 {
    // `max` and `clamp` would hide a NaN, and with it that training has diverged.
    if !is_finite(sum) {
        return sum;
    }
    switch activation {
        case RELU: { return max(sum, 0.0); }
        case LEAKY_RELU: { return max(sum, sum * LEAK); }
        case TANH: { return squash(sum); }
        case SOFTPLUS: { return max(sum, 0.0) + log(1.0 + exp(-min(abs(sum), 60.0))); }
        default: { return sum; }
    }
}

// The derivative, from the activation's result.
fn slope(activation: u32, result: f32) -> f32 {
    switch activation {
        case RELU: { return select(0.0, 1.0, result > 0.0); }
        case LEAKY_RELU: { return select(LEAK, 1.0, result > 0.0); }
        case TANH: { return 1.0 - result * result; }
        case SOFTPLUS: { return 1.0 - exp(-min(result, 60.0)); }
        default: { return 1.0; }
    }
}
