// The Koch model at one cell or one interface. CPU kernel: src/koch/cpu/physics.rs.
// A state q is (density, momentum, energy, density of burnt gas).

struct Constants {
    gamma: f32,
    gamma_less_one: f32,
    outflow: f32,
    outflow_heat: f32,
    blocking: f32,
    da: f32,
    activation: f32,
    ignition: f32,
    hv: f32,
    s: f32,
    runaway: f32,
    cells_per_length: f32,
    courant_rate: f32,
    stiffness_rate: f32,
    limiter: f32,
    feed_frequency: f32,
    feed_phase: f32,
    du_factor: f32,
    hf_factor: f32,
}

// What acts on one cell during one step.
struct Forcing {
    spark: f32,
    area: f32,
    // 1 once the engine runs, else 0.
    running: f32,
}

struct Gas {
    velocity: f32,
    pressure: f32,
    temperature: f32,
    inverse_density: f32,
}

// What the Riemann solver needs from the cell on either side.
struct Side {
    q: vec4f,
    velocity: f32,
    pressure: f32,
    sound: f32,
    root_density: f32,
    enthalpy: f32,
}

// The solution at an interface.
struct Waves {
    slow: vec4f,
    middle: vec4f,
    fast: vec4f,
    speeds: vec3f,
    // Of the cell on its left.
    flux: vec4f,
}

const REACTION_THRESHOLD: f32 = 1.01;

fn gas(c: Constants, q: vec4f) -> Gas {
    let inverse_density = 1.0 / q.x;
    let velocity = q.y * inverse_density;
    let pressure = c.gamma_less_one * (q.z - 0.5 * q.y * velocity);
    return Gas(velocity, pressure, pressure * inverse_density, inverse_density);
}

fn side(c: Constants, q: vec4f) -> Side {
    let g = gas(c, q);
    return Side(q, g.velocity, g.pressure, sqrt(c.gamma * g.temperature), sqrt(q.x), q.z * g.inverse_density + g.temperature);
}

// Da · K: the share of the fresh mixture that burns per unit time.
fn burn_rate(c: Constants, f: Forcing, temperature: f32, coldness: f32) -> f32 {
    let arrhenius = exp2(min(c.ignition - c.activation * coldness, 120.0));
    return select(f.spark, arrhenius * (f.running * c.da) + f.spark, temperature > REACTION_THRESHOLD);
}

// The reciprocal of the longest step that this cell allows.
fn step_rate(c: Constants, f: Forcing, s: Side) -> f32 {
    let g = gas(c, s.q);
    let coldness = s.q.x / s.pressure;
    let fresh = abs(s.q.x - s.q.w) * g.inverse_density;
    let chemistry = burn_rate(c, f, g.temperature, coldness) * max(1.0, c.runaway * fresh * coldness * coldness);
    return max(c.courant_rate * (abs(s.velocity) + s.sound), c.stiffness_rate * chemistry);
}

fn is_physical(s: Side) -> bool {
    return s.q.x > 0.0 && s.pressure > 0.0 && is_finite(s.q.x + s.q.y + s.q.z + s.q.w);
}

// The slowest and the fastest wave of the HLLC solver, from Roe's averages.
fn outer_speeds(c: Constants, l: Side, r: Side) -> vec2f {
    let weight = l.root_density / (l.root_density + r.root_density);
    let velocity = weight * (l.velocity - r.velocity) + r.velocity;
    let enthalpy = weight * (l.enthalpy - r.enthalpy) + r.enthalpy;
    let sound = sqrt(c.gamma_less_one * (enthalpy - 0.5 * velocity * velocity));
    return vec2f(min(velocity - sound, l.velocity - l.sound), max(velocity + sound, r.velocity + r.sound));
}

fn contact_speed(l: Side, r: Side, slow: f32, fast: f32) -> f32 {
    let mass_l = l.q.x * (slow - l.velocity);
    let mass_r = r.q.x * (fast - r.velocity);
    return (r.pressure - l.pressure + mass_l * l.velocity - mass_r * r.velocity) / (mass_l - mass_r);
}

// The state between an outer wave and the contact.
fn star_state(s: Side, speed: f32, contact: f32) -> vec4f {
    let squeeze = 1.0 / (speed - contact);
    let ratio = (speed - s.velocity) * squeeze;
    let density = ratio * s.q.x;
    let work = (contact - s.velocity) * (density * contact + s.pressure * squeeze);
    return vec4f(density, density * contact, ratio * s.q.z + work, ratio * s.q.w);
}

fn euler_flux(q: vec4f, velocity: f32, pressure: f32) -> vec4f {
    return vec4f(q.y, q.y * velocity + pressure, (q.z + pressure) * velocity, q.w * velocity);
}

fn riemann(c: Constants, l: Side, r: Side) -> Waves {
    let outer = outer_speeds(c, l, r);
    let contact = contact_speed(l, r, outer.x, outer.y);
    let star_l = star_state(l, outer.x, contact);
    let star_r = star_state(r, outer.y, contact);
    return Waves(star_l - l.q, star_r - star_l, r.q - star_r, vec3f(outer.x, contact, outer.y), euler_flux(l.q, l.velocity, l.pressure));
}

// Each family's dot product between two interfaces.
fn overlap(a: Waves, b: Waves) -> vec3f {
    return vec3f(dot(a.slow, b.slow), dot(a.middle, b.middle), dot(a.fast, b.fast));
}

// How much of a wave crosses its interface: the upwind part, and the limited correction.
// `overlap` is its dot product with the same family's wave one interface upwind.
fn wave_share(wave: vec4f, overlap: f32, speed: f32, nu: f32, steepest: f32) -> f32 {
    let ratio = max(overlap / max(dot(wave, wave), 1e-30), 0.0);
    let limiter = min(min(ratio * steepest, 0.5 * ratio + 0.5), steepest);
    return min(speed, 0.0) + 0.5 * abs(speed) * (1.0 - nu * abs(speed)) * limiter;
}

fn limited_flux(c: Constants, w: Waves, behind: vec3f, ahead: vec3f, nu: f32) -> vec4f {
    let upwind = select(ahead, behind, w.speeds > vec3f(0.0));
    return w.flux
        + wave_share(w.slow, upwind.x, w.speeds.x, nu, c.limiter) * w.slow
        + wave_share(w.middle, upwind.y, w.speeds.y, nu, c.limiter) * w.middle
        + wave_share(w.fast, upwind.z, w.speeds.z, nu, c.limiter) * w.fast;
}

fn sources(c: Constants, f: Forcing, q: vec4f) -> vec4f {
    let g = gas(c, q);
    let injector = saturate((1.0 - g.pressure) * c.blocking);
    let inflow = injector * f.area;
    let exhaust = sqrt(g.pressure * q.x);
    let burning = burn_rate(c, f, g.temperature, q.x / g.pressure) * (q.x - q.w);
    let mass = c.outflow * (inflow - exhaust);
    let energy = c.outflow_heat * (inflow - g.temperature * exhaust) + c.hv * burning;
    let burnt = burning + q.w * (mass * g.inverse_density - f.running * c.s * injector);
    return vec4f(mass, 0.0, energy, burnt);
}
