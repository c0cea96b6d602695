//! Progress on stderr: one live line on a terminal, and a plain line for each new activity in a log.

use super::{plain, say};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use llmfleet_common::text::file_size;
use llmfleet_common::{Progress, ProgressSink};
use std::collections::HashSet;
use std::sync::{Arc, Mutex};

/// It is redrawn only when told something, so it takes no time from a measurement. It is cleared when its
/// last clone is dropped.
#[derive(Clone)]
pub(crate) struct ProgressLine {
    bar: ProgressBar,
    logged: Arc<Mutex<HashSet<String>>>,
}

impl ProgressLine {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{prefix:.bold}{wide_msg}").expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Self { bar, logged: Arc::default() }
    }

    /// Sets what stands before the activity, such as the time left.
    pub(crate) fn overall(&self, text: &str) {
        self.bar.set_prefix(format!("[{text}] "));
    }

    pub(crate) fn show(&self, progress: &Progress) {
        let activity = plain(&progress.activity);
        if !self.bar.is_hidden() {
            let bytes =
                progress.bytes.map(|(done, all)| format!(": {} of {}", file_size(done), file_size(all)));
            self.bar.set_message(activity + &bytes.unwrap_or_default());
        } else if self.logged.lock().expect("nothing panics under this lock").insert(activity.clone()) {
            let size = progress.bytes.map(|(_, all)| format!(" ({})", file_size(all)));
            say(format_args!("{}{activity}{}", self.bar.prefix(), size.unwrap_or_default()));
        }
    }

    /// Leaves a line above the live one.
    pub(crate) fn keep(&self, text: &str) {
        self.bar.suspend(|| say(plain(text)));
    }

    pub(crate) fn sink(&self) -> ProgressSink {
        let line = self.clone();
        Arc::new(move |progress| line.show(&progress))
    }

    /// Takes the line off the screen before the answer is printed.
    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
    }
}
