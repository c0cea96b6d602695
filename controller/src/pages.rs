//! The dashboard's pages, and the site that a plan has the fleet publish.

use crate::core::{Core, Handle, store_failure};
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::status::{JobEntry, MachineStatus, Recurring, SweepStatus};
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{
    Answer, Evidence, FileContext, Language, PageRequest, Publication, Publish, RoundId, Sample, SampleId,
    Sha256, Suite, SweepId,
};
use llmfleet_web::{Rendered, Source, publish};
use std::cell::Cell;
use std::path::Path;
use std::{fs, io};
use tonic::Status;

struct Reader<'a> {
    core: &'a Core,
    failure: Cell<Option<llmfleet_store::Error>>,
}

impl Reader<'_> {
    fn keep<Value>(&self, read: Result<Value, llmfleet_store::Error>) -> Option<Value> {
        read.map_err(|error| self.failure.set(Some(error))).ok()
    }
}

impl Source for Reader<'_> {
    fn speed_result(&self, round: RoundId) -> Option<SpeedResult> {
        self.keep(self.core.store.result(round))
    }

    fn task_result(&self, round: RoundId) -> Option<TaskResult> {
        self.keep(self.core.store.task_result(round))?
    }

    fn samples(&self, round: RoundId) -> Vec<Sample> {
        self.keep(self.core.store.samples(round)).unwrap_or_default()
    }

    fn evidence(&self, round: RoundId) -> Option<Evidence> {
        self.keep(self.core.store.evidence(round))?
    }

    fn answer(&self, id: SampleId) -> Option<Answer> {
        self.keep(self.core.store.answer(id))?
    }

    fn suite(&self, id: &Sha256) -> Option<Suite> {
        serde_json::from_str(&self.keep(self.core.store.attachment(id))??.0).ok()
    }

    fn sweep(&self, id: SweepId) -> Option<SweepStatus> {
        self.core.sweep_status(id).ok()
    }

    fn jobs(&self, sweep: SweepId) -> Vec<JobEntry> {
        self.keep(self.core.store.jobs(sweep)).into_iter().flatten().map(|(_, job)| job).collect()
    }

    fn machines(&self) -> Vec<MachineStatus> {
        self.core.machines()
    }

    fn schedules(&self) -> Vec<Recurring> {
        self.core.schedules()
    }
}

impl Core {
    pub(crate) fn page(&self, request: &PageRequest) -> Result<Rendered, Status> {
        let reader = Reader { core: self, failure: Cell::new(None) };
        let page = self.advise(|records| {
            llmfleet_web::render(records, &reader, request).map_err(llmfleet_advice::Error::Selector)
        });
        reader.failure.take().map_or(page, |error| Err(store_failure(error)))
    }

    /// Into the home, since the controller opens no path of the operator's. Other calls go between its pages.
    pub(crate) fn publish(&mut self, plan: Option<&str>, wanted: Publish) {
        let plain = |letter: char| if letter.is_alphanumeric() { letter } else { '-' };
        let name: String =
            plan.filter(|name| !name.is_empty()).unwrap_or("sweep").chars().map(plain).collect();
        let (core, folder) = (self.handle.clone(), self.home.root().join("published").join(name));
        self.after_sync.push(Box::new(move || {
            tokio::spawn(async move {
                let written = async {
                    let files = files(&core, &wanted).await.map_err(|status| status.message().to_owned())?;
                    let write = move || {
                        replace(&folder, &files).on_file("write", &folder).map_err(|error| error.to_string())
                    };
                    tokio::task::spawn_blocking(write).await.map_err(|error| error.to_string())?
                };
                written.await.unwrap_or_else(|cause| tracing::warn!("nothing was published: {cause}"));
            });
        }));
    }
}

async fn files(core: &Handle, wanted: &Publish) -> Result<Vec<(String, Vec<u8>)>, Status> {
    let (everything, ask) = (Publication::default(), |request| core.call(move |core| core.page(&request)));
    let mut files = if wanted.site.is_some() { publish::site(&everything, ask).await? } else { Vec::new() };
    if wanted.html.is_some() {
        files.push((
            publish::REPORT_FILE.into(),
            publish::report(&everything, Language::English, ask).await?.into(),
        ));
    }
    Ok(files)
}

/// The last one stays until the new one is whole.
fn replace(folder: &Path, files: &[(String, Vec<u8>)]) -> io::Result<()> {
    let parent = folder.parent().unwrap_or(folder);
    fs::create_dir_all(parent)?;
    let scratch = tempfile::tempdir_in(parent)?;
    for (name, content) in files {
        let path = scratch.path().join("new").join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(path, content)?;
    }
    fs::rename(folder, scratch.path().join("old")).ok();
    fs::rename(scratch.path().join("new"), folder)
}
