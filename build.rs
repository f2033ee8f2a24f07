//! Names this build by its sources, so that the binary can tell its own worker's library.

fn main() -> std::io::Result<()> {
    let mut hasher = blake3::Hasher::new();
    let paths = glob::glob("src/**/*").expect("the pattern is valid").flatten();
    for path in paths.filter(|path| path.extension().is_some_and(|ending| ending == "rs")) {
        hasher.update(&std::fs::read(path)?);
    }
    println!("cargo::rerun-if-changed=src");
    println!(
        "cargo::rustc-env=MOONWARP_BUILD=moonwarp-build-{}",
        &hasher.finalize().to_hex()[..16]
    );
    Ok(())
}
