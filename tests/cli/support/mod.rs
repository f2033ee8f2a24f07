//! What the tests share.

pub mod background;
pub mod compiling;
pub mod outputs;
pub mod processes;
mod project_files;
pub mod pty;
pub mod result_files;
mod scratch;
pub mod specs;
pub mod standin;
pub mod standin_scripts;

pub use project_files::files_in;
pub use scratch::*;
pub mod git;
