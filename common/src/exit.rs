//! The exit codes of every command.

pub const DONE: u8 = 0;
/// The command ran, but something failed or is missing.
pub const INCOMPLETE: u8 = 1;
pub const BAD_INPUT: u8 = 2;
/// What shells report for a command ended by Ctrl-C.
pub const INTERRUPTED: u8 = 130;
