//! Tells a kernel that only a GPU can run from one with a mistake in it.

/// What moonwarp/refusals.h puts before a feature's name.
const MARK: &str = "needs a GPU: ";

/// Features that the headers do not cover, or only in part, and what an error about each says.
/// A header is named by a "No such file" error, a namespace by a "not a member" error.
const UNCOVERED: &[(&str, &[&str])] = &[
    ("CUB", &["cub/", "of 'cub'", "namespace 'cub'", "cub::"]),
    ("Thrust", &["thrust/"]),
    ("CUTLASS", &["cutlass/", "cute/"]),
    ("cuRAND", &["curand_kernel.h"]),
    ("8-bit and smaller floats", &["cuda_fp8.h", "cuda_fp6.h", "cuda_fp4.h"]),
    ("inline PTX", &["cuda/ptx"]),
    ("TMA", &["cuda::device"]),
    ("thread block clusters", &["cluster_group", "'__cluster"]),
    ("this part of libcu++", &["error: cuda/", "error: 'cuda/", "of 'cuda'", "namespace 'cuda'"]),
];

/// The feature that needs a GPU, if that is why the build failed.
pub fn refusal(compiler_log: &str) -> Option<String> {
    let mut errors = compiler_log.lines().filter_map(|line| Some(&line[line.find("error: ")?..]));
    let first = errors.next()?;
    let marked = first.split_once(MARK).and_then(|(_, rest)| Some(rest.split_once(';')?.0));
    let uncovered = || {
        let is_named = |signs: &[&str]| signs.iter().any(|sign| first.contains(sign));
        UNCOVERED.iter().find(|(_, signs)| is_named(signs)).map(|(feature, _)| *feature)
    };
    marked.or_else(uncovered).map(String::from)
}
