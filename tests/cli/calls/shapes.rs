//! The shapes of buffers, and slices in a spec.

use crate::support::Scratch;

#[test]
fn a_shape_lasts_through_views_and_files() {
    let script = "local x = gpu.buffer('bf16', { 2, 3 }, { fill = 'iota' })
        x:save('x.npy')
        local loaded = gpu.buffer { file = 'x.npy', type = 'f64' }
        x:reshape { 3, 2, 1 }:write(9, 5)
        print(x, #x, x:sum(), loaded, x:slice(1, 4), table.concat(x:reshape { 6, 1 }:shape(), 'x'))
        print(select(2, pcall(x.reshape, x, { 4, 2 })))
        print(select(2, pcall(gpu.buffer, 'u8', { 1 << 32, 1 << 32 })))";
    Scratch::new()
        .script(script, &[])
        .succeeds()
        .prints("Buffer(bf16[2, 3] on cpu:0)\t6\t19.0\tBuffer(f64[2, 3] on cpu:0)\tBuffer(bf16[4] on cpu:0)\t6x1")
        .prints("the shape [4, 2] has 8 elements, and the buffer 6")
        .prints("over 2^64 elements");
}

#[test]
fn a_slice_in_a_spec_stays_inside_its_buffer() {
    let scratch = Scratch::new();
    let run = |buffer: &str, argument: &str| {
        let spec = format!(
            "[[bench]]
             source = '__global__ void k(int* x) {{ *x = 7; }}'
             buffers.x = {{ type = 'i32', fill = 0, restore = true, expect = [0, 0, 0, 7], {buffer} }}
             launch = {{ grid = 1, block = 1, args = ['{argument}'] }}"
        );
        scratch.run([scratch.write("spec.toml", spec)])
    };
    run("shape = [2, 2]", "x:slice(1):slice(2, 1)").succeeds().prints("exact");
    run("shape = [2, 2]", "x:slice(3, 2)").exits(2).warns("past the end of a buffer of 4");
    run("shape = [2, 2], count = 4", "x").exits(2).warns("'count' or 'shape'");
}
