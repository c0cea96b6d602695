use crate::Folder;
use std::os::unix::fs::symlink;
use std::process::Command;

fn with_repository() -> Folder {
    let folder = Folder::with(&[
        ("repo/src/a.rs", "fn alpha() {}"),
        ("repo/b.md", "béta gamma"),
        ("outside.txt", "private"),
    ]);
    symlink("../outside.txt", folder.0.path().join("repo/out")).unwrap();
    symlink("..", folder.0.path().join("repo/up")).unwrap();
    symlink("src/a.rs", folder.0.path().join("repo/in")).unwrap();
    folder
}

fn write_task(folder: &Folder, repo: &str, commit: &str, paths: &str) {
    let task = format!(
        "tasks:\n  - id: q\n    repo: {repo}\n    commit: '{commit}'\n    question: What?\n    required_any: [[alpha, 1.0], beta]\n    \
         evidence_paths: [{paths}]\n    max_evidence_chars: 17\n"
    );
    std::fs::write(folder.0.path().join("tasks.yaml"), task).unwrap();
}

#[test]
fn evidence_comes_from_a_folder_and_never_leaves_it() {
    let folder = with_repository();
    write_task(&folder, "repo", "any", "in, b.md");
    let item = &folder.items("sourceqa=tasks.yaml")[0];
    assert!(item.messages[0].content.ends_with("--- in ---\nfn alpha() {}\n\n--- b.md ---\nbéta\n"));
    assert_eq!(item.checks[0].params["required_any"], serde_json::json!([["alpha", "1.0"], ["beta"]]));
    let llmfleet_suites::Loaded { version, warnings, .. } = folder.load("tasks.yaml").unwrap();
    assert!(warnings[0].message.contains("cut at 17 characters"));
    std::fs::write(folder.0.path().join("repo/b.md"), "other").unwrap();
    assert_ne!(folder.load("tasks.yaml").unwrap().version, version);

    let absolute = folder.0.path().join("outside.txt").display().to_string();
    for path in ["../outside.txt", "out", "up/outside.txt", &absolute] {
        write_task(&folder, "repo", "any", path);
        let refusal = folder.refusal("tasks.yaml");
        assert!(refusal.starts_with("tasks.yaml:2:1: ") && refusal.contains("leaves"), "{refusal}");
    }
}

#[test]
#[ignore = "needs git"]
fn a_repository_is_read_at_its_commit() {
    let folder = with_repository();
    let repo = folder.0.path().join("repo");
    let git = |line: &str| {
        let mut command = Command::new("git");
        command.current_dir(&repo).env("GIT_CONFIG_GLOBAL", "/dev/null").args([
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@t",
        ]);
        String::from_utf8(command.args(line.split(' ')).output().unwrap().stdout).unwrap().trim().to_owned()
    };
    let commit = ["init", "add .", "commit -m one", "rev-parse HEAD"].map(git)[3].clone();
    std::fs::write(repo.join("src/a.rs"), "newer").unwrap();
    git("commit -am two");
    let url = format!("file://{}", repo.display());

    write_task(&folder, &url, &commit, "src/a.rs");
    let (offline, fetched) =
        (folder.load("tasks.yaml").unwrap(), folder.load_if("tasks.yaml", true).unwrap());
    assert_eq!((offline.suite, offline.version), (None, fetched.version));
    assert!(folder.items("tasks.yaml")[0].messages[0].content.ends_with("fn alpha() {}\n"));
    for path in ["out", "up/outside.txt", "src", "gone"] {
        write_task(&folder, &url, &commit, path);
        assert!(folder.refusal("tasks.yaml").contains("is no plain file"));
    }
    write_task(&folder, &url, "main", "b.md");
    assert!(folder.refusal("tasks.yaml").contains("all 40 digits"));
    write_task(&folder, &url, &"1".repeat(40), "b.md");
    assert!(folder.load_if("tasks.yaml", true).unwrap_err().to_string().starts_with("cannot fetch file://"));
}
