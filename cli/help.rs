//! The top-level help, with the commands in groups, which clap has no way to show.

use clap::Command;

/// Each group starts at a command, and runs to the next group's.
const HEADINGS: [(&str, &str); 7] = [
    ("sweep", "Measure"),
    ("results", "Read the results"),
    ("compare", "Decide"),
    ("models", "Set up"),
    ("controller", "Run a fleet"),
    ("import", "Move and keep results"),
    ("mcp", "Connect other tools"),
];

pub(crate) fn with_groups(command: Command) -> Command {
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let width = command.get_subcommands().map(|own| own.get_name().len()).max().unwrap_or_default();
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for own in command.get_subcommands() {
        let (name, about) = (own.get_name(), own.get_about().cloned().unwrap_or_default());
        if let Some((_, heading)) = HEADINGS.iter().find(|(first, _)| *first == name) {
            template += &format!("\n{header}{heading}:{header:#}\n");
        }
        template += &format!("  {literal}{name:width$}{literal:#}  {about}\n");
    }
    template += &format!("\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    command.help_template(template)
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::CommandFactory;

    #[test]
    fn every_command_is_under_a_heading() {
        let help = with_groups(crate::Cli::command()).render_help().to_string();
        for (first, heading) in HEADINGS {
            assert!(help.contains(&format!("\n\n{heading}:\n  {first} ")), "{help}");
        }
        assert!(crate::Cli::command().get_subcommands().next().unwrap().get_name() == HEADINGS[0].0);
    }
}
