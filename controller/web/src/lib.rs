//! The dashboard and the static site: HTML and SVG, as pure functions of what the store holds.

pub mod arena;
mod language;
mod layout;

pub use language::Translate;
pub use layout::{ASSETS, Frame, Section, notice};
