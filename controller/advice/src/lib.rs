//! Comparisons, changes, recommendations and predictions. No I/O happens here.
