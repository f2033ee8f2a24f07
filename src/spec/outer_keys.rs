//! Where a key belongs that has landed in an inner table.

use crate::model::Error;
use crate::model::options::OPTIONS;

/// The keys of the tables that other tables lie in.
pub struct OuterKeys {
    pub document: Vec<&'static str>,
    pub bench: Vec<&'static str>,
    pub job: Vec<&'static str>,
}

impl OuterKeys {
    /// Says where a key goes that is not among `known`, if an outer table has it.
    pub fn advice(&self, key: &str, known: &[&str]) -> Option<Error> {
        if known == self.bench && OPTIONS.iter().any(|option| option.name == key) {
            return Some(error!(
                Value,
                "unknown key '{key}' in this table; it goes in [bench.options]"
            ));
        }
        if key == "name" && known.contains(&"kernel") {
            return Some(error!(Value, "unknown key 'name'; did you mean 'kernel'?"));
        }
        let home = match [&self.document, &self.bench, &self.job].map(|keys| keys.contains(&key)) {
            [true, ..] => "at the top of the file, above every [header]",
            [_, true, true] => "in [[bench]] or [[job]], above their other [headers]",
            [_, true, _] => "in [[bench]], above its other [headers]",
            [_, _, true] => "in [[job]], above its other [headers]",
            _ => return None,
        };
        let as_table = match key {
            "axes" | "buffers" | "options" => format!(", or as [bench.{key}]"),
            "launch" | "reference" => format!(", or as [[bench.{key}]]"),
            _ => String::new(),
        };
        Some(error!(Value, "unknown key '{key}' in this table; it goes {home}{as_table}"))
    }
}
