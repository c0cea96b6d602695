//! The manual's pages, and the commands in them.

use std::path::{Path, PathBuf};

/// A fenced block, or the prose between two.
pub(crate) struct Block {
    /// `None` for prose.
    pub language: Option<String>,
    pub text: String,
}

pub(crate) fn all() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = walkdir::WalkDir::new(root.join("docs")).sort_by_file_name().into_iter();
    let pages =
        files.map(|file| file.unwrap().into_path()).filter(|path| path.extension() == Some("md".as_ref()));
    pages.chain([root.join("README.md")]).collect()
}

pub(crate) fn blocks(page: &Path) -> Vec<Block> {
    let mut blocks = vec![Block { language: None, text: String::new() }];
    for line in std::fs::read_to_string(page).unwrap().lines() {
        let open = blocks.last_mut().unwrap();
        match line.trim_start().strip_prefix("```") {
            Some(language) => {
                let language = open.language.is_none().then(|| language.to_owned());
                blocks.push(Block { language, text: String::new() });
            }
            None => open.text += &format!("{line}\n"),
        }
    }
    blocks
}

/// The arguments of each call of llmfleet in a script, also within a pipe or after a `--`.
pub(crate) fn commands(script: &str) -> Vec<Vec<String>> {
    let script =
        script.replace("\\\n", " ").replace("; ", " ; ").replace("cargo run --release --", "llmfleet");
    let mut commands = Vec::new();
    for line in script.lines().filter(|line| line.contains("llmfleet ")) {
        let words = shlex::split(line).unwrap_or_else(|| panic!("no shell reads `{line}`"));
        for part in words.split(|word| ["|", "&&", "||", ";", "&", ">", "<"].contains(&word.as_str())) {
            let is_call =
                |&at: &usize| part[at] == "llmfleet" && (at == 0 || ["--", "sudo"].contains(&&*part[at - 1]));
            commands.extend((0..part.len()).find(is_call).map(|at| part[at + 1..].to_vec()));
        }
    }
    commands
}
