//! When an agent works, and what it sets aside meanwhile.
