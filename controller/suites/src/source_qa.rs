//! Questions on a repository's files, in llm-bench's form.

use crate::draft::{check, item};
use crate::error::{Fault, all};
use crate::node::{Fields, Node};
use crate::{Error, Kind, Loaded, Options, formats, parse, version_of};
use llmfleet_common::{FileContext, Item, Progress};
use llmfleet_process::{FileLock, Spec};
use serde::Serialize;
use serde_json::json;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

/// Raise it with any change to the prompt.
const WORDING: u32 = 1;
const DEFAULT_EVIDENCE_CHARS: u32 = 60_000;
const FETCH_TIME: Duration = Duration::from_secs(600);
/// What git needs to get out, beside what every child inherits.
const GIT_VARIABLES: [&str; 8] = [
    "https_proxy",
    "HTTPS_PROXY",
    "http_proxy",
    "no_proxy",
    "NO_PROXY",
    "SSH_AUTH_SOCK",
    "SSL_CERT_FILE",
    "GIT_SSL_CAINFO",
];

#[derive(Serialize)]
struct Task {
    #[serde(skip)]
    line: u64,
    id: String,
    question: String,
    required_any: Vec<Vec<String>>,
    forbidden: Vec<String>,
    evidence_paths: Vec<String>,
    max_evidence_chars: u32,
    #[serde(skip)]
    repo: Repo,
    /// Stands for the files of a remote repository.
    commit: Option<String>,
    /// One text for each path. A folder's are known from the start.
    evidence: Vec<String>,
}

enum Repo {
    Folder,
    Remote(String),
}

pub(crate) async fn load_built_in(name: &str, text: &str, options: &Options<'_>) -> Result<Loaded, Error> {
    load(name, Kind::Public, formats::built_in_rows(text), Path::new(name), options).await
}

pub(crate) async fn load(
    name: &str,
    kind: Kind,
    rows: Vec<Fields>,
    file: &Path,
    options: &Options<'_>,
) -> Result<Loaded, Error> {
    let folder = file.parent().unwrap_or(file);
    let mut tasks = all(rows.into_iter().map(|row| task(row, folder)), file)?;
    let version = version_of(&(&tasks, WORDING));
    let items = |tasks: &[Task]| {
        let rows = tasks.iter().map(|task| Fields { line: task.line, entries: Vec::new() }).collect();
        formats::items(rows, file, |number, _| Ok(tasks[number].item()))
    };
    let unfetched = Loaded { version, suite: None, ..Loaded::of(name, kind, items(&tasks)?) };
    for task in &mut tasks {
        let (Repo::Remote(url), Some(commit)) = (&task.repo, &task.commit) else { continue };
        let Some(mirror) = Mirror::of(url, commit, options).await? else { return Ok(unfetched) };
        for path in &task.evidence_paths {
            let missing = format!("`{path}` is no plain file of {} at that commit", mirror.shown);
            task.evidence
                .push(mirror.read(path).await?.ok_or_else(|| Fault::new(task.line, missing).invalid(file))?);
        }
    }
    let warnings = tasks.iter().filter_map(Task::loss).map(|fault| fault.in_file(file)).collect();
    Ok(Loaded { suite: Loaded::of(name, kind, items(&tasks)?).suite, warnings, ..unfetched })
}

fn task(mut row: Fields, folder: &Path) -> Result<Task, Fault> {
    let group = |node: Node| node.list().into_iter().map(|term| term.text("required_any")).collect();
    let (repo, commit) = (row.required("repo")?.trim().to_owned(), row.word("commit")?);
    let mut task = Task {
        line: row.line,
        id: row.required("id")?,
        question: row.required("question")?,
        required_any: row.list("required_any").into_iter().map(group).collect::<Result<_, _>>()?,
        forbidden: row.texts("forbidden")?,
        evidence_paths: row.texts("evidence_paths")?,
        max_evidence_chars: row.parsed("max_evidence_chars", parse::limit)?.unwrap_or(DEFAULT_EVIDENCE_CHARS),
        repo: Repo::Folder,
        commit: None,
        evidence: Vec::new(),
    };
    let stays_inside = |path: &&String| {
        Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    if let Some(path) = task.evidence_paths.iter().find(|path| !stays_inside(path)) {
        return Err(row.fault(format!("the evidence `{path}` leaves the repository; name a file inside it")));
    } else if task.evidence_paths.is_empty() {
        return Err(row.fault("`evidence_paths` is missing"));
    }
    if ["https://", "ssh://", "git@", "file://"].iter().any(|start| repo.starts_with(start)) {
        let is_whole =
            |commit: &String| commit.len() == 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit());
        let commit =
            commit.filter(is_whole).ok_or_else(|| row.fault("`commit` must be all 40 digits of a commit"))?;
        (task.repo, task.commit) = (Repo::Remote(repo), Some(commit.to_lowercase()));
    } else {
        let (root, most) = (crate::path_from(folder, &repo), task.max_evidence_chars);
        let evidence = task.evidence_paths.iter().map(|path| read_inside(&root, path, most));
        task.evidence = evidence.collect::<Result<_, _>>().map_err(|cause| row.fault(cause))?;
    }
    row.discard(&["search_path", "notes"]);
    row.finish(&["required_any", "forbidden", "evidence_paths", "max_evidence_chars", "commit"])
        .map(|()| task)
}

fn read_inside(root: &Path, path: &str, most_chars: u32) -> Result<String, String> {
    let real = |path: &Path| path.canonicalize().on_file("read", path).map_err(|error| error.to_string());
    let (root, file) = (real(root)?, real(&root.join(path))?);
    if !file.starts_with(&root) {
        return Err(format!(
            "the evidence `{path}` is a link that leaves {}; name a file inside it",
            root.display()
        ));
    } else if !file.is_file() {
        return Err(format!("the evidence `{path}` is not a file"));
    }
    let mut bytes = Vec::new();
    let read = std::fs::File::open(&file)
        .and_then(|open| open.take(4 * u64::from(most_chars)).read_to_end(&mut bytes));
    read.on_file("read", &file).map_err(|error| error.to_string())?;
    Ok(String::from_utf8_lossy(&bytes).into())
}

impl Task {
    fn loss(&self) -> Option<Fault> {
        let (letters, most) = (self.evidence.iter().flat_map(|text| text.chars()), self.max_evidence_chars);
        let cut =
            format!("the evidence of `{}` is cut at {most} characters; raise `max_evidence_chars`", self.id);
        (letters.count() > most as usize).then(|| Fault::new(self.line, cut))
    }

    fn item(&self) -> Item {
        let mut prompt = format!(
            "Answer from the files below alone. Name the path of each file that you use, give names and values \
             exactly as they are written, and say so if the files do not tell. Be brief.\n\nQuestion: {}\n",
            self.question.trim()
        );
        let mut room = self.max_evidence_chars as usize;
        for (path, text) in self.evidence_paths.iter().zip(&self.evidence) {
            let shown: String = text.chars().take(room).collect();
            room -= shown.chars().count();
            prompt += &format!("\n--- {path} ---\n{shown}\n");
        }
        let Self { required_any, forbidden, evidence_paths, .. } = self;
        let params =
            json!({"required_any": required_any, "forbidden": forbidden, "evidence_paths": evidence_paths});
        item(self.id.trim(), prompt, check("source_qa", params), 2048)
    }
}

/// One commit in a bare repository of the home. Nothing is checked out, so no link is ever followed.
struct Mirror<'a> {
    folder: PathBuf,
    commit: &'a str,
    /// Without credentials.
    shown: String,
}

impl<'a> Mirror<'a> {
    /// `None` where it would take a download that was not allowed.
    async fn of(url: &str, commit: &'a str, options: &Options<'_>) -> Result<Option<Self>, Error> {
        let folder = options.library.data_folder().join(format!("repository-{commit}"));
        let shown = url.rsplit('@').next().unwrap_or(url).to_owned();
        let (mirror, complete) = (Self { folder: folder.clone(), commit, shown }, folder.join("complete"));
        if complete.exists() {
            return Ok(Some(mirror));
        }
        let Some(progress) = options.download else { return Ok(None) };
        progress(Progress::step(format!("fetching {}", mirror.shown)));
        let _alone = FileLock::take(folder.with_extension("lock")).await?;
        if !complete.exists() {
            std::fs::create_dir_all(&folder).on_file("create", &folder)?;
            mirror.git(&["init", "--quiet", "--bare"]).await?;
            let fetch = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-write-fetch-head", "--", url];
            let fetched =
                mirror.git(&[&fetch[..], &[&format!("+{commit}:refs/heads/pinned")]].concat()).await;
            fetched.map_err(|error| match error {
                Error::Repository { repo, cause } => {
                    Error::Repository { cause: cause.replace(url, &repo), repo }
                }
                other => other,
            })?;
            std::fs::write(&complete, "").on_file("write", &complete)?;
        }
        Ok(Some(mirror))
    }

    /// `None` for a folder, a link and what is not there.
    async fn read(&self, path: &str) -> Result<Option<String>, Error> {
        let path = path.trim_start_matches("./");
        let entry = self.git(&["--literal-pathspecs", "ls-tree", self.commit, "--", path]).await?;
        if !entry.starts_with("100") || path.ends_with('/') {
            return Ok(None);
        }
        self.git(&["cat-file", "blob", &format!("{}:{path}", self.commit)]).await.map(Some)
    }

    async fn git(&self, args: &[&str]) -> Result<String, Error> {
        let mut spec =
            Spec::new("git").env("GIT_DIR", &self.folder).env("GIT_TERMINAL_PROMPT", "0").args(args);
        spec.env.extend(GIT_VARIABLES.iter().filter_map(|name| Some((name.into(), std::env::var_os(name)?))));
        let failure = |cause| Error::Repository { repo: self.shown.clone(), cause };
        let output =
            llmfleet_process::run(&spec, FETCH_TIME).await.map_err(|error| failure(error.to_string()))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        Err(failure(
            output.stderr.lines().next().unwrap_or("git failed").trim_start_matches("fatal: ").into(),
        ))
    }
}
