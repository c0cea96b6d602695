//! Watches the machine while it measures. `llmfleet-hardware` reads the gauges; here a `window` of readings
//! becomes a sample's conditions, and a [`Guard`] waits until they are good.

mod bandwidth;
mod energy;
mod guard;
mod memory;
mod patience;
mod watcher;
mod window;

pub use bandwidth::cpu_limit;
pub use guard::Guard;
pub use llmfleet_hardware::Workload;
pub use memory::{MemoryError, check_room};
pub use patience::Patience;
pub use watcher::Watcher;
