//! Watches heat, power and foreign load during samples.
