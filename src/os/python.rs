//! Which Python a script means when it names none.

use std::env;
use std::path::PathBuf;

/// The prefix that this binary is installed under, if it lies in a `bin` folder.
pub fn own_prefix() -> Option<PathBuf> {
    let binary = env::current_exe().ok()?;
    Some(binary.parent().filter(|folder| folder.ends_with("bin"))?.parent()?.into())
}

pub fn default_interpreter() -> Option<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    if let Some(named) = variable("MOONWARP_PYTHON") {
        return Some(which::which(&named).unwrap_or(named));
    }
    // pipx and uv give a tool an environment to itself, which has none of the user's packages.
    let is_shared = |prefix: &PathBuf| {
        !["pipx_metadata.json", "uv-receipt.toml"].iter().any(|mark| prefix.join(mark).exists())
    };
    let is_environment =
        |prefix: &PathBuf| ["pyvenv.cfg", "conda-meta"].iter().any(|it| prefix.join(it).exists());
    let own = own_prefix().filter(is_environment).filter(is_shared);
    let prefixes = [variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"), own].into_iter().flatten();
    let mut interpreters = prefixes.map(|prefix| prefix.join("bin/python3"));
    interpreters.find(|path| path.is_file()).or_else(|| which::which("python3").ok())
}
