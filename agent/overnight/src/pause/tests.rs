use super::*;
use crate::config::tests::parse;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

/// A service runs while a file of its name is in `up`. `refuse-start` and `refuse-stop` make that step fail.
const CONTROL: &str = r#"cd "$HOME"
[ -e "refuse-$1" ] && echo "Access denied" >&2 && exit 1
echo "$1 $2" >> events
case $1 in start) : > "up/$2" ;; stop) rm "up/$2" ;; esac"#;
const SYSTEMCTL: &str = r#"for unit; do :; done
case $3 in
show) echo LoadState=loaded; [ -e "$HOME/up/$unit$1" ] && echo ActiveState=active || echo ActiveState=inactive ;;
*) control "$3" "$unit$1" ;;
esac"#;
const LAUNCHCTL: &str = r#"label=${2##*/}
case $1 in
print) [ -e "$HOME/up/$label" ] || exit 113; printf '%s = {\n\tpath = /Ann'\''s Jobs/%s\n\tstdout path = /log\n}\n' "$2" "$label" ;;
bootout) control stop "$label" && exit 36 ;;
bootstrap) control start "${3#"/Ann's Jobs/"}" ;;
esac"#;
const PAUSE: &str = "pause:
  - systemd: db
  - systemd_user: web
  - systemd: idle
  - launchd: gui/501/chat
  - launchd: unloaded
  - {stop: control stop plain, start: control start plain}
  - {stop: control stop off, start: control start off, running: test -e ~/up/off}";
const RUNNING: [&str; 4] = ["chat", "db--system", "plain", "web--user"];

pub(crate) async fn eventually(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never came to hold");
}

fn machine() -> tempfile::TempDir {
    let folder = tempfile::Builder::new().prefix("it's a home ").tempdir().unwrap();
    fs::create_dir(folder.path().join("up")).unwrap();
    for service in RUNNING {
        fs::write(folder.path().join("up").join(service), "").unwrap();
    }
    for (name, script) in [("control", CONTROL), ("systemctl", SYSTEMCTL), ("launchctl", LAUNCHCTL)] {
        // Written by another process, since a file that this one has open for writing cannot be run.
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0" && chmod +x "$0""#;
        Command::new(SHELL).args(["-c", write, name, script]).current_dir(&folder).status().unwrap();
    }
    folder
}

fn place(root: &Path) -> Place {
    let mut place = Place::of(&Home::new(root));
    place.shell.variables =
        vec![("HOME", root.into()), ("PATH", format!("{}:/usr/bin:/bin", root.display()).into())];
    place.retry_period = Duration::from_millis(200);
    place
}

async fn stop(root: &Path, config: &str) -> Result<Paused> {
    Paused::stop_in(&parse(config).unwrap().pause, place(root)).await
}

fn up(root: &Path) -> Vec<String> {
    let entries = root.join("up").read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn events(root: &Path) -> String {
    fs::read_to_string(root.join("events")).unwrap_or_default().trim().replace('\n', ", ")
}

fn is_settled(root: &Path) -> bool {
    up(root) == RUNNING && scripts_in(&place(root).folder).is_empty()
}

const ONCE_EACH: &str = "stop db--system, stop web--user, stop chat, stop plain, \
                         start plain, start chat, start web--user, start db--system";

#[tokio::test]
async fn only_what_ran_is_stopped_and_it_returns_in_reverse() {
    let machine = machine();
    let paused = stop(machine.path(), PAUSE).await.unwrap();
    assert!(up(machine.path()).is_empty());
    paused.restore().await.unwrap();
    assert!(is_settled(machine.path()));
    assert_eq!(events(machine.path()), ONCE_EACH);
}

#[tokio::test]
async fn a_failed_stop_restores_the_others_and_shows_no_command() {
    let machine = machine();
    let config = "pause:\n  - systemd: db\n  - {stop: echo no; exit 3; s3cret, start: control start twice}";
    let error = stop(machine.path(), config).await.unwrap_err().to_string();
    assert!(error.starts_with("cannot stop entry 2 of `pause`: its command exited with 3 (no);"), "{error}");
    assert_eq!(events(machine.path()), "stop db--system, start db--system");
    assert!(is_settled(machine.path()));
}

#[tokio::test]
async fn a_hanging_command_is_ended_and_its_service_restored() {
    let machine = machine();
    let mut place = place(machine.path());
    place.shell.limit = Duration::from_secs(2);
    let config = parse("pause: {stop: control stop plain; sleep 600, start: control start plain}").unwrap();
    let error = Paused::stop_in(&config.pause, place).await.unwrap_err().to_string();
    assert!(error.contains("did not return within 2s"), "{error}");
    eventually(|| is_settled(machine.path())).await;
}

#[tokio::test]
async fn a_failed_restore_is_reported_and_tried_again_but_not_during_the_next_pause() {
    let machine = machine();
    let (root, refusal) = (machine.path(), machine.path().join("refuse-start"));
    let paused = stop(root, PAUSE).await.unwrap();
    fs::write(&refusal, "").unwrap();
    let error = paused.restore().await.unwrap_err().to_string();
    assert!(error.contains("cannot start entry 6") && error.contains("Access denied"), "{error}");

    let paused = stop(root, PAUSE).await.unwrap();
    fs::remove_file(&refusal).unwrap();
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert!(up(root).is_empty());

    fs::write(&refusal, "").unwrap();
    paused.restore().await.unwrap_err();
    fs::remove_file(&refusal).unwrap();
    eventually(|| is_settled(root)).await;
    assert_eq!(events(root).matches("start").count(), RUNNING.len());
}

#[tokio::test]
async fn the_record_alone_restores_after_a_reboot() {
    let (before, after) = (machine(), machine());
    let paused = stop(before.path(), PAUSE).await.unwrap();
    // The second machine is the first one's disk after a power cut, with one service started at boot.
    fs::create_dir(place(after.path()).folder).unwrap();
    for script in scripts_in(&place(before.path()).folder) {
        fs::copy(&script, place(after.path()).folder.join(script.file_name().unwrap())).unwrap();
    }
    RUNNING[1..].iter().for_each(|service| fs::remove_file(after.path().join("up").join(service)).unwrap());
    place(after.path()).restore_leftovers().await.unwrap();
    assert_eq!(events(after.path()), "start plain, start web--user, start db--system");
    assert!(is_settled(after.path()));
    paused.restore().await.unwrap();
}

/// The test starts itself again to have an agent to kill, in the middle of a slow stop.
#[tokio::test]
async fn a_killed_agents_guard_restores_each_service_once() {
    const ROOT: &str = "LLMFLEET_TEST_DOOMED_AGENT";
    if let Some(root) = std::env::var_os(ROOT) {
        let slow =
            PAUSE.replace("stop: control stop plain", "stop: touch ~/stopping; sleep 2; control stop plain");
        let _paused = stop(root.as_ref(), &slow).await.unwrap();
        return tokio::time::sleep(Duration::from_secs(120)).await;
    }
    let machine = machine();
    let mut agent = Command::new(std::env::current_exe().unwrap());
    agent.arg("a_killed_agents_guard").env(ROOT, machine.path()).stdout(Stdio::null());
    let mut agent = agent.spawn().unwrap();
    eventually(|| machine.path().join("stopping").exists()).await;
    agent.kill().unwrap();
    agent.wait().unwrap();
    // A restarted agent gets the ledger only once the guard is done with it.
    let ledger = Ledger::open(&place(machine.path()).folder, Duration::from_secs(60)).await.unwrap();
    assert!(ledger.debts().unwrap().is_empty());
    assert_eq!(events(machine.path()), ONCE_EACH);
}
