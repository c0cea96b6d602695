//! mimalloc, since a busy controller spends a fifth of its time in the system's allocator.
//!
//! Huge blocks are the system's. It maps their pages only as they are touched, where mimalloc would zero sled's
//! 6 MB of empty page tables at every start.

use mimalloc::MiMalloc;
use std::alloc::{GlobalAlloc, Layout, System};

const HUGE_BYTES: usize = 2 << 20;

#[global_allocator]
static ALLOCATOR: BySize = BySize;

struct BySize;

fn is_huge(size: usize) -> bool {
    size >= HUGE_BYTES
}

// SAFETY: a block's size says whose it is, and a block that grows or shrinks past the limit moves.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on, here and below.
        unsafe { if is_huge(layout.size()) { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        unsafe {
            if is_huge(layout.size()) { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) }
        }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe {
            if is_huge(layout.size()) {
                System.dealloc(block, layout)
            } else {
                MiMalloc.dealloc(block, layout)
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above. The two blocks are distinct, and each has the bytes that are copied.
        unsafe {
            match (is_huge(layout.size()), is_huge(size)) {
                (false, false) => MiMalloc.realloc(block, layout, size),
                (true, true) => System.realloc(block, layout, size),
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_block_keeps_its_bytes_across_the_limit() {
        let mut bytes = b"kept".to_vec();
        bytes.resize(2 * super::HUGE_BYTES, 0);
        bytes.truncate(5);
        bytes.shrink_to_fit();
        assert_eq!(bytes, b"kept\0");
    }
}
