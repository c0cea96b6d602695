//! Every reader of outside bytes, on damaged copies of valid input. None may panic, hang, take much memory or
//! give a figure that is negative or not finite.
//!
//! `LLMFLEET_FUZZ=50` runs 50 times as many cases, and `LLMFLEET_FUZZ_SEED` other ones. Each case is first written
//! to a file under `target/tmp/fuzz`, so one that aborts the process is still there.

mod answers;
mod files;
mod memory;
mod mutation;
mod streams;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// For one case of a debug build on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);
const MOST_BYTES: usize = 256 << 20;
/// That of a command's main thread.
const STACK_BYTES: usize = 8 << 20;
/// The figures that are differences.
const SIGNED: &[&str] = &["drift", "reported", "lean", "share_of_score"];

/// One input, which is also in the file at `path`.
struct Case<'a> {
    /// Of its seed.
    name: &'a str,
    bytes: &'a [u8],
    path: &'a Path,
}

impl Case<'_> {
    fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes).into()
    }
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap())
}

/// Each seed is a file's name and content. `read` says whether it took the input, as it must a seed.
fn fuzz(
    target: &'static str,
    cases: u64,
    seeds: &[(impl AsRef<str>, impl AsRef<[u8]>)],
    read: impl Fn(&Case) -> bool + Send + 'static,
) {
    let (names, seeds): (Vec<String>, Vec<Vec<u8>>) =
        seeds.iter().map(|(name, bytes)| (name.as_ref().into(), bytes.as_ref().into())).unzip();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fuzz").join(target);
    std::fs::remove_dir_all(&folder).ok();
    std::fs::create_dir_all(&folder).unwrap();
    let (starting, started) = mpsc::channel::<PathBuf>();
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let mut random = fastrand::Rng::with_seed(setting("LLMFLEET_FUZZ_SEED", 1));
        let (mut finds, mut taken, mut slowest) = (Vec::new(), 0, (Duration::ZERO, 0));
        let cases = seeds.len() + (cases * setting("LLMFLEET_FUZZ", 1)) as usize;
        for number in 0..cases {
            let (name, seed) = (&names[number % seeds.len()], &seeds[number % seeds.len()]);
            let is_seed = number < seeds.len();
            let bytes = if is_seed { seed.clone() } else { mutation::of(seed, &seeds, &mut random) };
            let path = folder.join(name);
            std::fs::write(&path, &bytes).unwrap();
            starting.send(path.clone()).unwrap();
            let (case, start) = (Case { name, bytes: &bytes, path: &path }, Instant::now());
            let (outcome, peak) = memory::peak(|| catch_unwind(AssertUnwindSafe(|| read(&case))));
            slowest = slowest.max((start.elapsed(), number));
            taken += usize::from(matches!(outcome, Ok(true)));
            let fault = match outcome {
                Err(_) => "panicked".into(),
                Ok(false) if is_seed => "is a seed, and was refused".into(),
                Ok(_) if peak > MOST_BYTES => format!("took {peak} bytes"),
                Ok(_) => continue,
            };
            let kept = folder.join(format!("{number}-{name}"));
            std::fs::rename(&path, &kept).unwrap();
            finds.push(format!("{} {fault}", kept.display()));
        }
        println!("{target}: {cases} cases, {taken} taken, the slowest {slowest:?}");
        finds
    });
    let mut current = PathBuf::new();
    loop {
        match started.recv_timeout(PATIENCE) {
            Ok(path) => current = path,
            Err(RecvTimeoutError::Timeout) => panic!("{} hangs", current.display()),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    let finds = worker.unwrap().join().unwrap();
    assert!(finds.is_empty(), "{}", finds.join("\n"));
}

/// Looks at every number in a value. Only those under a field of `signed` may be negative.
#[track_caller]
fn assert_sound(figures: &impl Debug, signed: &[&str]) {
    let shown = format!("{figures:?}").replace(r"\\", "").replace(r#"\""#, "");
    let unquoted: String = shown.split('"').step_by(2).collect();
    let mut fields = vec![""];
    for piece in unquoted.split_inclusive([' ', '(', ')', '[', ']', '{', '}', ',']) {
        let (word, end) = piece.split_at(piece.floor_char_boundary(piece.len() - 1));
        if let Some(field) = word.strip_suffix(':') {
            *fields.last_mut().unwrap() = field;
        } else if let Ok(number) = word.parse::<f64>() {
            let may_be_negative = fields.iter().any(|field| signed.contains(field));
            assert!(
                number.is_finite() && (number >= 0.0 || may_be_negative),
                "{} is {word}",
                fields.join(".")
            );
        }
        match end {
            "{" => fields.push(""),
            "}" => drop(fields.pop()),
            _ => {}
        }
    }
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

#[test]
fn an_unsound_figure_is_found_and_a_text_is_none() {
    let is_sound = |input: f64, signed| {
        let price = llmfleet_common::Price::new(input, 1.0);
        catch_unwind(|| assert_sound(&("a \\\" -1 inf \\", price), signed)).is_ok()
    };
    assert!(is_sound(1.0, &[]) && is_sound(-1.0, &["input"]));
    assert!(!is_sound(-1.0, &["output"]) && !is_sound(f64::NAN, &["input"]) && !is_sound(f64::INFINITY, &[]));
}
