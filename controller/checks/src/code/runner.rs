//! Runs the tasks in the sandbox, one for each core at a time.

use super::{Code, Task, Work, find_python, find_sql};
use crate::{Mark, away_if_long};
use llmfleet_common::{Home, Item, Reply};
use llmfleet_sandbox::{ForkServer, Limits, Python, Trial};
use serde_json::{Value, json};
use std::num::NonZero;
use std::sync::{Mutex, PoisonError};
use tokio::sync::{OnceCell, Semaphore};

const HANDLER: &str = include_str!("handler.py");
const VETTED_AT_ONCE: usize = 100;
const MOST_CODE_BYTES: usize = 1 << 20;

pub(crate) struct Runner {
    home: Home,
    python: OnceCell<Result<Python, String>>,
    cores: Semaphore,
    idle: Mutex<Vec<ForkServer>>,
}

impl Runner {
    pub(crate) fn new(home: &Home) -> Self {
        let cores = Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get));
        Self { home: home.clone(), python: OnceCell::new(), cores, idle: Mutex::default() }
    }

    async fn python(&self) -> Result<&Python, String> {
        let find = || async {
            llmfleet_sandbox::check().await.map_err(|error| error.to_string())?;
            Python::find(&self.home).await.map_err(|error| error.to_string())
        };
        self.python.get_or_init(|| Box::pin(find())).await.as_ref().map_err(String::clone)
    }

    /// Finds the items' own faults, such as tests that do not compile, which would otherwise count against a model.
    pub(crate) async fn vet(&self, tasks: &[(&str, Task)]) -> Result<(), String> {
        for tasks in tasks.chunks(VETTED_AT_ONCE) {
            let items: Vec<_> = tasks.iter().map(|(id, task)| json!([id, task.work])).collect();
            match self.trial(&json!({"vet": items}), tasks[0].1.limits).await? {
                Trial::Returned => {}
                Trial::Raised(error) => return Err(error.trim_start_matches("Wrong: ").to_owned()),
                Trial::Ended(ending) => {
                    return Err(format!(
                        "the checks of item `{}` and those after it do not load: {ending}",
                        tasks[0].0
                    ));
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn mark(&self, task: Task, text: String, item: &Item, reply: &Reply) -> Mark {
        let (code, what) = match &task.work {
            Work::Program(program) => {
                let _core = self.cores.acquire().await;
                return match self.python().await {
                    Ok(python) => program
                        .mark(python, task.limits, text, item, reply)
                        .await
                        .unwrap_or_else(Mark::failed),
                    Err(cause) => Mark::failed(cause),
                };
            }
            Work::Sql { .. } => {
                (away_if_long(text.len(), move || find_sql(&text)).await, "a query".to_owned())
            }
            Work::Python { stub, entry_point, .. } => {
                let what =
                    entry_point.as_ref().map_or("code".into(), |name| format!("code that defines `{name}`"));
                let (name, has_stub) = (entry_point.clone(), !stub.is_empty());
                (away_if_long(text.len(), move || find_python(&text, name.as_deref(), has_stub)).await, what)
            }
        };
        let Some(code): Option<Code> = code else { return Mark::unparsable(format!("it lacks {what}")) };
        if code.code.len() > MOST_CODE_BYTES {
            return Mark::unparsable(format!("its code is over the limit of {} MB", MOST_CODE_BYTES >> 20));
        }
        match self.trial(&json!({"work": task.work, "reply": code}), task.limits).await {
            Ok(Trial::Returned) => Mark::right_unless(None),
            Ok(Trial::Raised(error)) => match error.split_once(": ") {
                Some(("Unreadable", cause)) => Mark::unparsable(cause),
                Some(("Wrong", cause)) => Mark::right_unless(Some(cause.into())),
                _ => Mark::right_unless(Some(error)),
            },
            Ok(Trial::Ended(ending)) => {
                Mark::right_unless(Some(format!("{ending} before the tests reached their end")))
            }
            Err(cause) => Mark::failed(cause),
        }
    }

    async fn trial(&self, job: &Value, limits: Limits) -> Result<Trial, String> {
        let (python, _core) = (self.python().await?, self.cores.acquire().await);
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let server = idle().pop().filter(|server| server.limits() == limits);
        let mut server = server.unwrap_or_else(|| ForkServer::new(python, HANDLER, limits));
        let trial = server.run(job.to_string().as_bytes()).await;
        idle().push(server);
        trial.map_err(|error| error.to_string())
    }
}
