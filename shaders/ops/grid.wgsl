// Where an invocation of an op lies in its dispatch.
//
// Sizes: LANES. A dispatch holds at most 65,535 workgroups a side, so large ones are folded into
// two dimensions, and may hold spare workgroups.

struct Invocation {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) lane: u32,
}

fn group_of(invocation: Invocation) -> u32 {
    return invocation.group.y * invocation.groups.x + invocation.group.x;
}

fn item_of(invocation: Invocation) -> u32 {
    return group_of(invocation) * LANES + invocation.lane;
}
