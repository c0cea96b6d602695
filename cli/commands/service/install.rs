//! `service install`.

use super::host::Host;
use super::keys::{self, Missing};
use super::unit::{Manager, Role, Unit};
use crate::commands::agent::read_token;
use crate::context::{Context, read_input};
use crate::failure::{bad_input, exit_code};
use crate::output;
use anyhow::Result;
use clap::Parser;
use llmfleet_common::{FileContext, Home, PassKind};
use llmfleet_files::write_secret;
use llmfleet_overnight::env_file;
use llmfleet_proto::identity::Token;
use std::ffi::OsStr;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// A refused token or a port in use ends the service within this.
const TIME_TO_FAIL: Duration = Duration::from_secs(3);
const NEW_ENV_FILE: &str =
    "# Keys and settings of this home's services, one NAME=value a line, such as HF_TOKEN=...\n";
/// Flags that `install` sets itself. A token among them would be readable by every user.
const OWN_FLAGS: [&str; 4] = ["--join", "--join-file", "--home", "--env-file"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet service install controller --agent
  llmfleet service install agent --join TOKEN -- --name studio --label lab
  llmfleet service install controller --print")]
pub(super) struct Args {
    /// [default: agent with a token or in a home that has joined, else controller]
    role: Option<Role>,
    /// Let the controller's own machine work as an agent too
    #[arg(long)]
    agent: bool,
    /// The token from `fleet invite`. It is kept in an owner-only file of the home
    #[arg(long, env = "LLMFLEET_JOIN", hide_env_values = true, value_name = "TOKEN")]
    join: Option<String>,
    /// Read the token from this file
    #[arg(long, value_name = "FILE")]
    join_file: Option<PathBuf>,
    /// Print the unit, and change nothing
    #[arg(long)]
    print: bool,
    /// Further flags for `llmfleet controller` or `llmfleet agent`
    #[arg(last = true, value_name = "FLAGS")]
    flags: Vec<String>,
}

/// All that an installation will write.
pub(super) struct Setup {
    pub unit: Unit,
    token: Option<Token>,
    /// The user and group for whom root installs.
    owner: Option<(u32, u32)>,
}

pub(super) fn run(args: Args, hosts: &[Host], context: &Context) -> Result<ExitCode> {
    let (host, home) = (&hosts[0], &context.home);
    let program = std::env::current_exe().on_file("find", "llmfleet")?;
    let setup = Setup::new(&args, host, home, &program)?;
    let (unit, role) = (&setup.unit, setup.unit.role);
    if args.print {
        let text = unit.text(host.manager);
        match context.json {
            true => {
                output::json(&serde_json::json!({ "role": role, "file": host.file(role), "text": text }))?
            }
            false => output::write(text.as_bytes())?,
        }
        return Ok(ExitCode::SUCCESS);
    }
    let file = env_file::of(home);
    let in_file = if file.exists() { env_file::read(&file).map_err(bad_input)? } else { Vec::new() };
    let is_in_shell = |name: &str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let runs_agent = role == Role::Agent || unit.flags.iter().any(|flag| flag == "--agent");
    let missing = keys::missing(context, runs_agent, &in_file, is_in_shell)?;

    setup.carry_out(hosts, home)?;
    let outlasts_logout = host.outlast_logout(&unit.user).inspect_err(|error| output::warn(error)).is_ok();
    std::thread::sleep(TIME_TO_FAIL);
    let state = host.state(role)?;
    if context.json {
        output::json(&serde_json::json!({ "service": state, "env_file": file, "missing": missing }))?;
    } else {
        super::show(&state)?;
        output::print(format_args!("  Keys: {}", file.display()))?;
        show_missing(&missing)?;
    }
    Ok(exit_code(state.runs() && outlasts_logout))
}

fn show_missing(missing: &[Missing]) -> Result<()> {
    if missing.is_empty() {
        return Ok(());
    }
    output::print("\nA service inherits no variables from the shell, and that file lacks:")?;
    for key in missing {
        let need = key.needed_for.as_ref().map(|user| format!("needed for {user}"));
        let reasons: Vec<_> =
            need.into_iter().chain(key.set_in_shell.then(|| "set in this shell".into())).collect();
        output::print(output::plain(&format!("  {}: {}", key.name, reasons.join(", and "))))?;
    }
    output::next_step("add each as a NAME=value line, then run this command again to restart the service.")
}

impl Setup {
    pub(super) fn new(args: &Args, host: &Host, home: &Home, program: &Path) -> Result<Self> {
        let token = args.token()?;
        let token_file = token_file(home);
        let can_join = token.is_some() || token_file.exists() || home.agent_membership().exists();
        let role = args.role.unwrap_or(if can_join && !args.agent { Role::Agent } else { Role::Controller });
        let mut flags = vec!["--env-file".to_owned(), unit_text(env_file::of(home))?];
        match role {
            Role::Controller if token.is_some() => {
                return Err(bad_input("a controller takes no token; drop --join, or install `agent`"));
            }
            Role::Controller => flags.extend(args.agent.then(|| "--agent".into())),
            Role::Agent if args.agent => return Err(bad_input("--agent is for a controller; drop it")),
            Role::Agent if token.is_some() || token_file.exists() => {
                flags.extend(["--join-file".into(), unit_text(&token_file)?]);
            }
            Role::Agent if can_join || args.print => {}
            Role::Agent => {
                return Err(bad_input(
                    "this home has joined no fleet; add --join with a token from `fleet invite`",
                ));
            }
        }
        flags.extend(args.further_flags(role)?);

        let owner = host.is_root.then(|| owner_of(home.root()));
        let user =
            host.run("id", ["-un".to_owned()].into_iter().chain(owner.map(|(user, _)| user.to_string())))?;
        let program = unit_text(program)?;
        if host.manager != Manager::Launchd && program.contains(['"', '\'', '\\']) {
            return Err(bad_input(format!(
                "systemd runs no program with a quote or backslash in its path; move {program}"
            )));
        }
        let folders = std::env::split_paths(&host.search_path).filter(|folder| folder.is_absolute());
        let search_path = folders.filter_map(|folder| unit_text(folder).ok()).collect::<Vec<_>>().join(":");
        let unit = Unit { role, program, home: unit_text(home.root())?, flags, user, search_path };
        Ok(Self { unit, token, owner })
    }

    pub(super) fn carry_out(&self, hosts: &[Host], home: &Home) -> Result<()> {
        let (host, role) = (&hosts[0], self.unit.role);
        let own_home = host.manager.spell(&self.unit.home);
        let serves_another = host.own_text(role)?.is_some_and(|text| !text.contains(&own_home));
        let rival =
            serves_another.then_some(host).or(hosts[1..].iter().find(|other| other.file(role).exists()));
        if let Some(file) = rival.map(|rival| rival.file(role)) {
            let advice = format!("run `llmfleet service uninstall {role}` first");
            return Err(bad_input(format!("{} serves another home or user; {advice}", file.display())));
        }
        host.check_reachable()?;

        let (logs, keys, token_file) = (home.logs(), env_file::of(home), token_file(home));
        let mut created: Vec<_> = logs.ancestors().take_while(|folder| !folder.exists()).collect();
        std::fs::create_dir_all(&logs).on_file("create", &logs)?;
        if !keys.exists() {
            write_secret(&keys, NEW_ENV_FILE.as_bytes())?;
            created.push(&keys);
        }
        if let Some(token) = &self.token {
            write_secret(&token_file, format!("{token}\n").as_bytes())?;
            created.push(&token_file);
        }
        if let Some((user, group)) = self.owner {
            created
                .iter()
                .try_for_each(|path| lchown(path, Some(user), Some(group)).on_file("hand over", path))?;
        }
        host.install(&self.unit)
    }
}

impl Args {
    fn token(&self) -> Result<Option<Token>> {
        let text = self.join_file.as_deref().map(read_input).transpose()?.or_else(|| self.join.clone());
        text.filter(|text| !text.is_empty()).map(|text| read_token(&text, PassKind::Agent)).transpose()
    }

    /// Checked now, since the service would only say so in its log.
    fn further_flags(&self, role: Role) -> Result<Vec<String>> {
        let is_given = |own: &&str| self.flags.iter().any(|flag| flag.split('=').next() == Some(own));
        if let Some(own) = OWN_FLAGS.into_iter().find(is_given) {
            return Err(bad_input(format!("`service install` sets {own} itself; remove it after `--`")));
        }
        if !self.flags.is_empty() {
            let words = ["llmfleet".to_owned(), role.to_string()].into_iter().chain(self.flags.clone());
            crate::Cli::try_parse_from(words).map_err(|error| {
                let fault = error.to_string().lines().next().unwrap_or_default().replacen("error: ", "", 1);
                bad_input(format!("{fault}; see `llmfleet {role} --help`"))
            })?;
        }
        self.flags.iter().map(unit_text).collect()
    }
}

/// Root installs for whoever owns the home, or the folder that it will be made in.
fn owner_of(home: &Path) -> (u32, u32) {
    let nearest = home.ancestors().find_map(|folder| folder.metadata().ok());
    nearest.map_or((0, 0), |folder| (folder.uid(), folder.gid()))
}

fn unit_text(text: impl AsRef<OsStr>) -> Result<String> {
    let text = text.as_ref();
    let clean = text.to_str().filter(|text| !text.contains(char::is_control));
    clean
        .map(String::from)
        .ok_or_else(|| bad_input(format!("a unit cannot hold {text:?}; use plain UTF-8 text")))
}

fn token_file(home: &Home) -> PathBuf {
    home.root().join("join-token")
}
