//! The commit that was measured.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Revision {
    pub commit: String,
    /// A tracked file differed from the commit, or the run read one that is not tracked.
    pub dirty: bool,
}

impl Display for Revision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.12}{}", self.commit, if self.dirty { ", with changes" } else { "" })
    }
}
