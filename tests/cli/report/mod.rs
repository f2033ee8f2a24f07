//! Tables, files and pages.

mod checked_rows;
mod html;
pub mod outputs;
