//! Adds the downloads of many packages up to one figure.

use llmfleet_common::{Progress, ProgressSink};
use rattler::install::{Reporter, Transaction};
use rattler_conda_types::{PrefixRecord, RepoDataRecord};
use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) struct InstallProgress {
    activity: String,
    total: u64,
    downloads: Mutex<HashMap<usize, Download>>,
    sink: ProgressSink,
}

struct Download {
    done: u64,
    size: u64,
}

impl InstallProgress {
    pub(crate) fn new(wanted: &RepoDataRecord, records: &[RepoDataRecord], sink: ProgressSink) -> Self {
        let wanted = &wanted.package_record;
        Self {
            activity: format!("installing {} {}", wanted.name.as_normalized(), wanted.version),
            total: records.iter().filter_map(|record| record.package_record.size).sum(),
            downloads: Mutex::default(),
            sink,
        }
    }

    fn downloads(&self) -> MutexGuard<'_, HashMap<usize, Download>> {
        self.downloads.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn advance(&self, operation: usize, done: u64) {
        let mut downloads = self.downloads();
        downloads.entry(operation).and_modify(|download| download.done = done.min(download.size));
        let done = downloads.values().map(|download| download.done).sum();
        (self.sink)(Progress::transfer(&self.activity, done, self.total));
    }
}

/// Every step of a package is known by its operation's number.
impl Reporter for InstallProgress {
    fn on_populate_cache_start(&self, operation: usize, record: &RepoDataRecord) -> usize {
        let size = record.package_record.size.unwrap_or(0);
        self.downloads().insert(operation, Download { done: 0, size });
        operation
    }

    fn on_download_start(&self, operation: usize) -> usize {
        operation
    }

    fn on_download_progress(&self, operation: usize, done: u64, _: Option<u64>) {
        self.advance(operation, done);
    }

    fn on_populate_cache_complete(&self, operation: usize) {
        self.advance(operation, u64::MAX);
    }

    fn on_validate_start(&self, operation: usize) -> usize {
        operation
    }

    fn on_unlink_start(&self, operation: usize, _: &PrefixRecord) -> usize {
        operation
    }

    fn on_link_start(&self, operation: usize, _: &RepoDataRecord) -> usize {
        operation
    }

    fn on_post_link_start(&self, _: &str, _: &str) -> usize {
        0
    }

    fn on_pre_unlink_start(&self, _: &str, _: &str) -> usize {
        0
    }

    fn on_transaction_start(&self, _: &Transaction<PrefixRecord, RepoDataRecord>) {}
    fn on_transaction_operation_start(&self, _: usize) {}
    fn on_validate_complete(&self, _: usize) {}
    fn on_download_completed(&self, _: usize) {}
    fn on_unlink_complete(&self, _: usize) {}
    fn on_link_complete(&self, _: usize) {}
    fn on_post_link_complete(&self, _: usize, _: bool) {}
    fn on_pre_unlink_complete(&self, _: usize, _: bool) {}
    fn on_transaction_operation_complete(&self, _: usize) {}
    fn on_transaction_complete(&self) {}
}
