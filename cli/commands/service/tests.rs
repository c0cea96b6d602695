use super::install::Setup;
use super::unit::{Manager, Unit};
use super::*;
use clap::Parser;
use llmfleet_common::{Home, PassKind, Sha256};
use llmfleet_proto::identity::Token;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Stands in for each program that would touch a real service, and notes its calls.
const STAND_IN: &str = r#"#!/bin/sh
cd "${0%/*}"
call="${0##*/} $*"
case $call in *" show"* | *" print "*) ;; *) echo "$call" >> calls ;; esac
case $call in
"sudo "*) exec "$@" ;;
*"--property=Version") [ ! -e no-bus ] || { echo "Failed to connect to bus" >&2; exit 1; } ;;
*" restart "* | *" bootstrap "*) : > loaded ;;
*" --now "*) rm loaded ;;
*" bootout "*) rm loaded; exit 36 ;;
*"MainPID"*) [ -e loaded ] && echo MainPID=42 || printf 'MainPID=0\nExecMainStatus=2\n' ;;
*" print "*) [ -e loaded ] || exit 113; printf '\tstderr path = /a log\n\tpid = 42\n' ;;
*"enable-linger"*) echo "Access denied" >&2; exit 1 ;;
esac"#;

#[derive(Parser)]
struct Install {
    #[command(flatten)]
    args: install::Args,
}

struct Machine {
    folder: tempfile::TempDir,
    hosts: [Host; 1],
    home: Home,
}

impl Machine {
    fn new(manager: Manager) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let search_path = format!("{}:/usr/bin:/bin", root.display()).into();
        let is_root = manager == Manager::SystemdSystem;
        let host = Host { manager, folder: root.join("units"), search_path, is_root };
        fs::write(root.join("stand-in"), STAND_IN).unwrap();
        // Copied by another process, since a file that this one has open for writing cannot be run.
        for program in ["systemctl", "loginctl", "launchctl", "sudo"] {
            host.run("install", [root.join("stand-in"), root.join(program)]).unwrap();
        }
        Self { home: Home::new(root.join("my home")), hosts: [host], folder }
    }

    fn install(&self, line: &str) -> Result<()> {
        let args = Install::try_parse_from(["install"].into_iter().chain(line.split_whitespace()))?.args;
        Setup::new(&args, &self.hosts[0], &self.home, "/bin/llmfleet".as_ref())?
            .carry_out(&self.hosts, &self.home)
    }

    fn refusal(&self, line: &str) -> String {
        self.install(line).unwrap_err().to_string()
    }

    fn take_calls(&self) -> String {
        let file = self.folder.path().join("calls");
        let calls = fs::read_to_string(&file).unwrap_or_default();
        fs::write(file, "").unwrap();
        calls
    }
}

fn token(kind: PassKind) -> String {
    Token::generate(kind, vec!["127.0.0.1:1".into()], Sha256::of("authority")).to_string()
}

fn example(role: Role, manager: Manager) -> Unit {
    let home = if manager == Manager::Launchd { "/usr/local/var/llmfleet" } else { "/var/lib/llmfleet" };
    let mut flags = vec!["--env-file".into(), format!("{home}/env")];
    if role == Role::Agent {
        flags.extend(["--join-file".into(), format!("{home}/join-token")]);
    }
    let (program, search_path) = ("/usr/local/bin/llmfleet".into(), "/usr/local/bin:/usr/bin:/bin".into());
    Unit { role, program, home: home.into(), flags, user: "llmfleet".into(), search_path }
}

#[test]
fn the_files_in_deploy_are_what_install_writes() {
    for (manager, folder, ending) in
        [(Manager::SystemdSystem, "systemd", ""), (Manager::Launchd, "launchd", ".plist")]
    {
        for role in [Role::Controller, Role::Agent] {
            let file = Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("deploy")
                .join(folder)
                .join(manager.name(role) + ending);
            let text = example(role, manager).text(manager);
            if std::env::var_os("LLMFLEET_UPDATE_DEPLOY").is_some() {
                fs::write(&file, &text).unwrap();
            }
            assert_eq!(
                fs::read_to_string(&file).unwrap(),
                text,
                "set LLMFLEET_UPDATE_DEPLOY=1 to rewrite it"
            );
        }
    }
}

#[test]
fn paths_stay_one_literal_word() {
    let mut unit = example(Role::Controller, Manager::SystemdUser);
    (unit.program, unit.home) = ("/a $b/100%".into(), r#"/"x" \ $HOME %h <&>"#.into());
    let line = r#"ExecStart="/a $b/100%%" "controller" "--home" "/\"x\" \\ $$HOME %%h <&>" "#;
    assert!(unit.text(Manager::SystemdUser).contains(line));
    assert!(unit.text(Manager::Launchd).contains(r#"<string>/"x" \ $HOME %h &lt;&amp;&gt;</string>"#));
    let mut machine = Machine::new(Manager::SystemdUser);
    machine.home = Home::new(machine.folder.path().join("a\nUser=root"));
    assert!(machine.refusal("controller").contains("cannot hold"));
}

#[test]
fn a_user_unit_is_started_and_its_token_stays_in_the_home() {
    let (machine, token) = (Machine::new(Manager::SystemdUser), token(PassKind::Agent));
    let host = &machine.hosts[0];
    machine.install(&format!("--join {token} -- --name studio")).unwrap();
    let steps = ["daemon-reload", "enable llmfleet-agent.service", "restart llmfleet-agent.service"];
    assert_eq!(machine.take_calls(), steps.map(|step| format!("systemctl --user {step}\n")).concat());
    let text = host.own_text(Role::Agent).unwrap().unwrap();
    assert!(
        !text.contains(&token)
            && !text.contains("User=")
            && text.contains(r#"join-token" "--name" "studio""#)
    );
    for (name, content) in [("join-token", token.as_str()), ("env", "NAME=value")] {
        let file = machine.home.root().join(name);
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert!(fs::read_to_string(file).unwrap().contains(content));
    }
    assert!(host.outlast_logout("ann").unwrap_err().to_string().contains("sudo loginctl enable-linger ann"));
    assert_eq!(host.state(Role::Agent).unwrap().pid, Some(42));

    // Installing again needs no token and keeps the keys.
    fs::write(machine.home.root().join("env"), "HF_TOKEN=1").unwrap();
    machine.install("").unwrap();
    assert!(host.own_text(Role::Agent).unwrap().unwrap().contains("--join-file"));
    assert_eq!(fs::read_to_string(machine.home.root().join("env")).unwrap(), "HF_TOKEN=1");

    host.uninstall(Role::Agent).unwrap();
    assert_eq!(installed(&machine.hosts).count(), 0);
    let state = host.state(Role::Agent).unwrap();
    assert_eq!((state.pid, state.exit_code), (None, Some(2)));
}

#[test]
fn a_launchd_daemon_is_installed_through_sudo_and_unloaded_before_it_is_replaced() {
    let machine = Machine::new(Manager::Launchd);
    let host = &machine.hosts[0];
    let verbs = || {
        let calls = machine.take_calls();
        let under_sudo = calls.lines().filter_map(|call| call.strip_prefix("sudo "));
        under_sudo
            .filter_map(|call| call.trim_start_matches("launchctl ").split(' ').next())
            .collect::<Vec<_>>()
            .join(" ")
    };
    machine.install("controller --agent").unwrap();
    assert_eq!(verbs(), "install enable bootstrap");
    machine.install("controller").unwrap();
    assert_eq!(verbs(), "install bootout enable bootstrap");
    let state = host.state(Role::Controller).unwrap();
    assert_eq!((state.pid, state.log.as_str()), (Some(42), "tail '/a log'"));
    host.uninstall(Role::Controller).unwrap();
    assert_eq!(verbs(), "bootout rm");
    assert!(!host.file(Role::Controller).exists());
}

#[test]
fn anothers_unit_is_neither_replaced_nor_removed() {
    let mut machine = Machine::new(Manager::SystemdUser);
    machine.install("controller").unwrap();
    machine.take_calls();
    machine.home = Home::new(machine.folder.path().join("my"));
    assert!(machine.refusal("controller").contains("serves another home"));
    let file = machine.hosts[0].file(Role::Controller);
    fs::write(&file, "[Service]").unwrap();
    assert!(machine.refusal("controller").contains("did not write"));
    assert!(machine.hosts[0].uninstall(Role::Controller).is_err());
    assert_eq!(
        (fs::read_to_string(file).unwrap().as_str(), machine.take_calls().as_str()),
        ("[Service]", "")
    );
}

#[test]
fn bad_input_writes_nothing_and_shows_no_token() {
    let machine = Machine::new(Manager::SystemdSystem);
    let (good, operators) = (token(PassKind::Agent), token(PassKind::Operator));
    fs::write(machine.folder.path().join("no-bus"), "").unwrap();
    for (line, hint) in [
        ("agent".into(), "joined no fleet"),
        (format!("controller --join {good}"), "takes no token"),
        (format!("--join {}", &good[..40]), "cut short"),
        (format!("--join {operators}"), "for an operator"),
        (format!("--join {good} -- --join={good}"), "sets --join itself"),
        ("controller -- --lisen x".into(), "controller --help"),
        ("controller".into(), "without systemd"),
    ] {
        let refusal = machine.refusal(&line);
        assert!(refusal.contains(hint) && !refusal.contains(&good[..30]), "{refusal}");
    }
    assert!(!machine.home.root().exists() && !machine.hosts[0].folder.exists());
}

#[test]
fn keys_that_are_needed_or_in_the_shell_but_not_in_the_file_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::new(folder.path());
    let registry = "models:\n  - id: m\n    family: f\n    variants:\n      - {key: hosted, fmt: api, quant: api, \
                    tier: hosted, path: 'https://api.example.com/v1', api_model: m, api_key_env: HOSTED_KEY}\n";
    fs::write(home.registry(), registry).unwrap();
    fs::write(home.agent_config(), "name: x\nkeys: {a.example.com: A_KEY, b.example.com: B_KEY}").unwrap();
    let context = Context { registry_path: home.registry(), home, json: false };
    let in_file = [("B_KEY".into(), "1".into()), ("A_KEY".into(), String::new())];
    let missing = |runs_agent| {
        let keys =
            keys::missing(&context, runs_agent, &in_file, |name| ["HF_TOKEN", "B_KEY"].contains(&name));
        keys.unwrap().into_iter().map(|key| format!("{} {:?}", key.name, key.needed_for)).collect::<Vec<_>>()
    };
    assert_eq!(
        missing(true),
        [r#"A_KEY Some("a.example.com")"#, "HF_TOKEN None", r#"HOSTED_KEY Some("hosted")"#]
    );
    assert_eq!(missing(false), ["HF_TOKEN None"]);
}
