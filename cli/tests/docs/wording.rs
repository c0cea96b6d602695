//! The manual and `--help` against the real parser. These are unit tests of the binary, which has that.

mod pages;

use crate::Cli;
use clap::{CommandFactory, Parser};
use std::path::Path;

fn refusal(arguments: &[String]) -> Option<String> {
    let words = ["llmfleet"].into_iter().chain(arguments.iter().map(String::as_str));
    let error = Cli::try_parse_from(words).err().filter(clap::Error::use_stderr)?;
    Some(format!("llmfleet {}: {error}", arguments.join(" ")))
}

#[test]
fn every_command_of_the_manual_parses() {
    let scripts = pages::all().into_iter().flat_map(|page| pages::blocks(&page));
    let scripts = scripts.filter(|block| block.language.as_deref() == Some("sh"));
    let commands: Vec<_> = scripts.flat_map(|block| pages::commands(&block.text)).collect();
    assert!(commands.len() > 100, "only {} were found", commands.len());
    assert_eq!(commands.iter().filter_map(|command| refusal(command)).collect::<Vec<_>>(), [""; 0]);

    let wrong = pages::commands("llmfleet sweep --no-such-flag && llmfleet swep  # one's typo");
    assert_eq!(wrong.iter().filter_map(|command| refusal(command)).count(), 2);
}

#[test]
fn every_help_has_examples_that_parse() {
    let (mut commands, mut faults) = (vec![Cli::command()], Vec::new());
    while let Some(command) = commands.pop() {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let lines = help.lines().filter_map(|line| line.strip_prefix("  ")?.split("  ").next());
        let examples: Vec<_> = lines.flat_map(pages::commands).collect();
        faults.extend(examples.is_empty().then(|| format!("`{}` has no example", command.get_name())));
        faults.extend(examples.iter().filter_map(|example| refusal(example)));
        commands.extend(command.get_subcommands().cloned());
    }
    assert_eq!(faults, [""; 0]);
}

fn prose(page: &Path) -> String {
    pages::blocks(page).into_iter().filter(|block| block.language.is_none()).map(|block| block.text).collect()
}

/// As GitHub names them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_relative_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages::all() {
        let prose = prose(&page);
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).contains(&anchor.to_owned())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
