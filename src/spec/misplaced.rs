//! In TOML a key belongs to the last `[header]` above it, so keys often land in the wrong table.

use toml::de::DeValue;

use super::form::{Node, Table};
use crate::model::Result;

/// The keys that an axis or a variable is unlikely to be called.
fn telling_keys<T: Table>() -> Vec<&'static str> {
    const EVERYDAY: [&str; 8] =
        ["seed", "start", "values", "budget", "metrics", "timer", "minimize", "maximize"];
    T::keys().into_iter().filter(|key| !EVERYDAY.contains(key)).chain(["max_parallel"]).collect()
}

/// Any name can be an axis's, so a key of `T` that has slipped below `[axes]` would pass as one.
/// Such a key is refused if nothing uses it as an axis.
pub fn check_axes<T: Table>(owner: Node<'_>) -> Result<()> {
    let keys = telling_keys::<T>();
    let axes = owner.get("axes").map_or(Ok(Vec::new()), Node::entries)?;
    match axes.iter().find(|(name, _)| keys.contains(name) && !mentions(owner.value(), name)) {
        None => Ok(()),
        Some((name, _)) => Err(name.blame(error!(
            Value,
            "'{}' is an axis here, and nothing uses it; move it above the header, or rename it",
            name.value
        ))),
    }
}

/// As `check_axes`, but something outside the spec may well read such an entry of `table`.
pub fn warn_of_strays<T: Table>(owner: Node<'_>, table: &str, taken_as: &str) -> Result<()> {
    let mut keys = telling_keys::<T>();
    // sbatch has options of these names.
    keys.retain(|key| table != "slurm" || !["nodes", "gpus"].contains(key));
    let entries = owner.get(table).map_or(Ok(Vec::new()), Node::entries)?;
    for (name, _) in entries.iter().filter(|(name, _)| keys.contains(name)) {
        let advice = "if the spec's own key is meant, move it above the header";
        notice!("{}", name.blame(error!(Value, "'{}' is {taken_as} here; {advice}", name.value)));
    }
    Ok(())
}

/// Whether any text in `value` has `name` as a whole word: `threads` does not mention `reads`.
fn mentions(value: &DeValue<'_>, name: &str) -> bool {
    match value {
        DeValue::String(text) => text
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .any(|word| word == name),
        DeValue::Array(items) => items.iter().any(|item| mentions(item.get_ref(), name)),
        DeValue::Table(table) => table.values().any(|item| mentions(item.get_ref(), name)),
        _ => false,
    }
}
