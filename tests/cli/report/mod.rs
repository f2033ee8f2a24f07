//! Tables, files and pages.

mod checked_rows;
mod html;
mod outputs;
mod safety;
