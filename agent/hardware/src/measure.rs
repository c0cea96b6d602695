//! Measures how fast the CPU reads memory. That says nothing about a GPU, even on unified memory.

use llmfleet_common::Hardware;
use serde::Serialize;
use std::hint::black_box;
use std::num::NonZero;
use std::sync::{Barrier, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

const CHUNK_BYTES: usize = 256 << 10;
/// Both are several times any cache, so that every read goes to RAM.
const BUFFER_BYTES: usize = 1 << 30;
const BUFFER_BYTES_PER_THREAD: usize = 128 << 20;
const LEAST_BUFFER_BYTES: usize = 256 << 20;
/// One more comes first, and is dropped.
const WINDOWS: usize = 10;
const WINDOW: Duration = Duration::from_millis(40);

/// In 10^9 bytes a second, over windows of equal length.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ReadBandwidth {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    pub n: usize,
    pub threads: usize,
}

/// Loads every core for about two seconds, and gives the best of a few thread counts. `None` where a quarter
/// of the memory would not outgrow the caches.
pub fn measure_read_bandwidth(hardware: &Hardware) -> Option<ReadBandwidth> {
    let room = usize::try_from(hardware.memory_bytes? / 4).ok().filter(|&room| room >= LEAST_BUFFER_BYTES)?;
    let logical = thread::available_parallelism().map_or(1, NonZero::get);
    let fast = hardware.compute_threads.map_or(logical, |threads| threads as usize).clamp(1, logical);
    let mut thread_counts = vec![fast.div_ceil(2), fast, logical];
    thread_counts.dedup();
    let bytes = BUFFER_BYTES.max(fast * BUFFER_BYTES_PER_THREAD).min(room);
    let results = thread_counts.into_iter().map(|threads| measure_with(threads, bytes / threads));
    results.max_by(|a, b| a.median.total_cmp(&b.median)).filter(|best| best.median > 0.0)
}

/// Threads read for a time, not for a size, so that a slow core does not hold the others back.
fn measure_with(threads: usize, bytes_each: usize) -> ReadBandwidth {
    let (ready, start) = (Barrier::new(threads), OnceLock::new());
    let reader = || {
        // Writing puts the pages near this thread. Untouched ones would all be one cached page of zeroes.
        let buffer = vec![0x5a_u8; bytes_each + CHUNK_BYTES + BLOCK_BYTES];
        ready.wait();
        chunks_in_each_window(&buffer, *start.get_or_init(Instant::now))
    };
    let counts: Vec<_> = thread::scope(|scope| {
        let readers: Vec<_> = (0..threads).map(|_| scope.spawn(reader)).collect();
        readers.into_iter().map(|reader| reader.join().expect("a reader does not panic")).collect()
    });
    let gbps = |window: usize| {
        let chunks: usize = counts.iter().map(|count| count[window]).sum();
        (chunks * CHUNK_BYTES) as f64 / WINDOW.as_secs_f64() / 1e9
    };
    let mut rates: Vec<_> = (1..=WINDOWS).map(gbps).collect();
    rates.sort_by(f64::total_cmp);
    let median = rates[(WINDOWS - 1) / 2].midpoint(rates[WINDOWS / 2]);
    ReadBandwidth { median, min: rates[0], max: rates[WINDOWS - 1], n: WINDOWS, threads }
}

fn chunks_in_each_window(buffer: &[u8], start: Instant) -> [usize; WINDOWS + 1] {
    let aligned = &buffer[buffer.as_ptr().align_offset(BLOCK_BYTES)..];
    let mut counts = [0; WINDOWS + 1];
    for chunk in aligned.as_chunks().0.iter().cycle() {
        read(black_box(chunk));
        let window = start.elapsed().as_micros() / WINDOW.as_micros();
        let Some(count) = counts.get_mut(window as usize) else { break };
        *count += 1;
    }
    counts
}

/// What one turn of the loops below reads. They are assembly so that a debug build measures the same.
const BLOCK_BYTES: usize = 128;

#[cfg(target_arch = "x86_64")]
fn read(chunk: &[u8; CHUNK_BYTES]) {
    macro_rules! read_with {
        ($load:literal, $register:literal, $offsets:literal, $finish:literal) => {
            std::arch::asm!(
                "2:",
                concat!(".irp offset, ", $offsets),
                concat!($load, " ", $register, ", [rsi + \\offset]"),
                ".endr",
                "add rsi, {block}",
                "cmp rsi, rdi",
                "jb 2b",
                $finish,
                block = const BLOCK_BYTES,
                inout("rsi") chunk.as_ptr() => _,
                in("rdi") chunk.as_ptr_range().end,
                clobber_abi("C"),
                options(nostack, readonly),
            )
        };
    }
    // SAFETY: a chunk is a whole number of blocks, so every load is inside it, and the CPU has the
    // instructions that are used.
    unsafe {
        if is_x86_feature_detected!("avx") {
            read_with!("vmovups", "ymm0", "0, 32, 64, 96", "vzeroupper")
        } else {
            read_with!("movups", "xmm0", "0, 16, 32, 48, 64, 80, 96, 112", "")
        }
    }
}

#[cfg(target_arch = "aarch64")]
fn read(chunk: &[u8; CHUNK_BYTES]) {
    // SAFETY: a chunk is a whole number of blocks, so every load is inside it.
    unsafe {
        std::arch::asm!(
            "2:",
            ".irp offset, 0, 32, 64, 96",
            "ldp q0, q1, [{at}, #\\offset]",
            ".endr",
            "add {at}, {at}, #{block}",
            "cmp {at}, {end}",
            "b.lo 2b",
            block = const BLOCK_BYTES,
            at = inout(reg) chunk.as_ptr() => _,
            end = in(reg) chunk.as_ptr_range().end,
            out("v0") _,
            out("v1") _,
            options(nostack, readonly),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_measurement_is_plausible_and_a_small_machine_gets_none() {
        let measured = measure_with(2, 16 << 20);
        assert!(measured.min <= measured.median && measured.median <= measured.max);
        assert!((0.01..2000.0).contains(&measured.max), "{measured:?}");
        let small = Hardware { memory_bytes: Some(512 << 20), ..Hardware::default() };
        assert_eq!(measure_read_bandwidth(&small), None);
    }
}
