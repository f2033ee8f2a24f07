//! What a file's text tells of its kernels and of how it launches them.
//!
//! It reads tokens and needs no compiler, so it also works on a file that does not compile. All
//! that it finds is a hint, which the compiler and the trial then put to the test.

mod code;
mod definition;
mod expression;
mod launch;
mod preprocess;
mod scope;
mod types;

pub use self::code::{Code, is_like};
pub use self::definition::{Definition, TemplateArguments};
pub use self::expression::Evaluator;
pub use self::launch::LaunchSite;
