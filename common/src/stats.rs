//! Statistics of a handful of runs.
