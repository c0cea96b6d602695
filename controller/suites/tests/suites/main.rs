mod built_in;
mod formats;
mod real;
mod sampling;
mod source_qa;

use llmfleet_artifacts::{Environment, Library};
use llmfleet_common::{Home, Item, ProgressSink};
use llmfleet_suites::{Error, Loaded, Options};
use std::sync::Arc;

/// A scratch folder that is also the home.
struct Folder(tempfile::TempDir);

impl Folder {
    fn with(files: &[(&str, impl AsRef<[u8]>)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, content) in files {
            let path = folder.0.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        folder
    }

    fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn load_if(&self, name: &str, may_download: bool) -> Result<Loaded, Error> {
        let library = Library::with_environment(&Home::new(self.0.path()), Environment::default());
        let progress: ProgressSink = Arc::new(|_| {});
        let download = may_download.then_some(&progress);
        let options = Options { folder: self.0.path(), library: &library, download, seed: None };
        block_on(llmfleet_suites::load(name, &options))
    }

    fn load(&self, name: &str) -> Result<Loaded, Error> {
        self.load_if(name, false)
    }

    #[track_caller]
    fn items(&self, name: &str) -> Vec<Item> {
        self.load(name).unwrap_or_else(|error| panic!("{error}")).suite.unwrap().items
    }

    /// Without the folder's own path.
    #[track_caller]
    fn refusal(&self, name: &str) -> String {
        let error = self.load(name).unwrap_err();
        assert!(error.is_bad_input());
        error.to_string().replace(&format!("{}/", self.0.path().display()), "")
    }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

#[track_caller]
fn items_of(name: &str, content: impl AsRef<[u8]>) -> Vec<Item> {
    Folder::with(&[(name, content)]).items(name)
}
