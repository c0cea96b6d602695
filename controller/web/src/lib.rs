//! The dashboard and the static site.
