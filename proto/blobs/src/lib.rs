//! Moves weights and packages through the controller.
