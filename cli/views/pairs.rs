//! Speculative decoding beside the same cell without it.
