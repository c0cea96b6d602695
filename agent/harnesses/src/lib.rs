//! Outside benchmark programs, and the gateway through which they reach a model.
