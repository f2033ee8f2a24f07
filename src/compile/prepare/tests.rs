use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const PIECES: &[&str] = &[
    "{",
    "}",
    "(",
    ")",
    "<",
    ">",
    "[",
    "]",
    ";",
    ",",
    ":",
    "::",
    "=",
    "*",
    "\n",
    "\\\n",
    "\"",
    "'",
    "/*",
    "*/",
    "//",
    "R\"(",
    ")\"",
    "é",
    "\\",
    "1'0",
    "x",
    "MACRO",
    "int",
    "void",
    "const",
    "struct",
    "enum",
    "typedef",
    "using",
    "namespace",
    "template",
    "extern \"C\"",
    "operator",
    "__global__",
    "__device__",
    "__launch_bounds__",
    "\n#if 0\n",
    "\n#ifdef A\n",
    "\n#else\n",
    "\n#endif\n",
    "\n#define MACRO(a)",
    "\n#pragma unroll",
    "\n#",
    "int main() { f<<<1, 1>>>(); }",
    "__global__ void k(int n) {}",
    "struct S { void f() {} };",
];

fn prepared(text: &str) -> String {
    let outline = Outline::of(&[text], &[], "");
    Selection::new(&outline, &Rejections::default(), &["k"], ["k"].into_iter(), |_| false)
        .cut(0, text)
        .0
}

fn only_blanks(text: &str) -> bool {
    let after = prepared(text);
    let kept = |(old, new): (u8, u8)| old == new || new == b' ' && old != b'\n';
    after.len() == text.len() && text.bytes().zip(after.bytes()).all(kept)
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn any_soup_of_tokens_keeps_its_lines(
        pieces in prop::collection::vec(prop::sample::select(PIECES), 0..40),
        gap in prop::sample::select(&["", " "][..]),
    ) {
        prop_assert!(only_blanks(&pieces.join(gap)));
    }

    #[test]
    fn a_real_file_with_a_part_cut_out_keeps_its_lines(start in 0..1600usize, length in 0..200usize) {
        let mut text = include_str!("../../../scripts/kernels/sum.cu").to_owned();
        text.replace_range(start.min(text.len())..(start + length).min(text.len()), "");
        prop_assert!(only_blanks(&text));
    }
}

#[test]
fn what_is_not_understood_stays() {
    for text in [
        "CUTLASS_DEVICE float f(float x) { return x; }",
        "SOME_ATTRIBUTE unsigned strange f(float x) { return x; }",
        "DEFINE_THINGS(a, b)\n",
        "template <> struct cub::Traits<Mine> { int x; };",
    ] {
        assert_eq!(prepared(text), text);
    }
}
