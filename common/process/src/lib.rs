//! Child processes that never outlive their parent, and the host lock.
