//! The guard and the host lock, with real processes.

use llmfleet_process::{Guarded, HostLock, ProcessError, Spec, log_tail, run};
use rustix::process::{Pid, getpgid, test_kill_process};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};
use tokio::time::{sleep, timeout};

const PATIENCE: Duration = Duration::from_secs(60);
/// Set when this binary runs as its own child, to the folder to work in.
const CHILD_FOLDER: &str = "GUARD_TEST_FOLDER";

fn shell(script: &str) -> Spec {
    Spec::new("/bin/sh").args(["-c", script])
}

/// A child and a grandchild that both ignore TERM, and log their ids.
fn stubborn_family(folder: &Path) -> Spec {
    shell("trap '' TERM; sleep 300 & echo $$ $! ready; wait").log(folder.join("log"))
}

async fn until(mut condition: impl FnMut() -> bool) {
    let waiting = async {
        while !condition() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, waiting).await.expect("the condition never held");
}

async fn logged_ids(folder: &Path) -> Vec<String> {
    until(|| log_tail(folder.join("log")).ends_with("ready")).await;
    log_tail(folder.join("log")).split(' ').filter(|word| *word != "ready").map(String::from).collect()
}

fn pid(id: &str) -> Pid {
    Pid::from_raw(id.parse().unwrap()).unwrap()
}

fn guard_of(id: &str) -> String {
    getpgid(Some(pid(id))).unwrap().as_raw_pid().to_string()
}

fn is_reaped(id: &str) -> bool {
    test_kill_process(pid(id)).is_err()
}

/// An orphan stays a zombie in a container whose first process reaps nothing.
fn is_dead(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| stat.contains(") Z ")) || is_reaped(id)
}

fn this_test_as_a_child(name: &str, folder: &Path) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", name]).env(CHILD_FOLDER, folder).stdout(Stdio::null());
    command.env("LLMFLEET_HOST_LOCK", folder.join("host.lock"));
    command
}

#[tokio::test]
async fn stop_returns_when_the_whole_group_is_gone() {
    let folder = tempfile::tempdir().unwrap();
    let mut family = Guarded::spawn(&stubborn_family(folder.path())).unwrap();
    let ids = logged_ids(folder.path()).await;
    let guard = guard_of(&ids[0]);
    assert_eq!(family.exited(), None);
    assert!(!is_dead(&ids[1]));
    family.stop().await;
    assert!(is_dead(&ids[1]));
    assert!(is_reaped(&ids[0]) && is_reaped(&guard));
}

#[tokio::test]
async fn stop_lets_a_program_clean_up() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let polite = shell("trap 'echo goodbye; exit' TERM; echo ready; while :; do sleep 0.1; done").log(&log);
    let process = Guarded::spawn(&polite).unwrap();
    logged_ids(folder.path()).await;
    process.stop().await;
    assert!(log_tail(log).ends_with("goodbye"));
}

#[tokio::test]
async fn dropping_stops_the_group_and_leaves_no_zombie() {
    let folder = tempfile::tempdir().unwrap();
    let family = Guarded::spawn(&stubborn_family(folder.path())).unwrap();
    let ids = logged_ids(folder.path()).await;
    let guard = guard_of(&ids[0]);
    drop(family);
    until(|| is_dead(&ids[1]) && is_reaped(&ids[0]) && is_reaped(&guard)).await;
}

#[tokio::test]
async fn killing_the_owner_stops_the_group() {
    if let Some(folder) = env::var_os(CHILD_FOLDER) {
        let _family = Guarded::spawn(&stubborn_family(folder.as_ref())).unwrap();
        return sleep(PATIENCE).await;
    }
    let folder = tempfile::tempdir().unwrap();
    let mut owner = this_test_as_a_child("killing_the_owner_stops_the_group", folder.path()).spawn().unwrap();
    let mut ids = logged_ids(folder.path()).await;
    ids.push(guard_of(&ids[0]));
    assert!(!ids.iter().any(|id| is_dead(id)));
    owner.kill().unwrap();
    owner.wait().unwrap();
    until(|| ids.iter().all(|id| is_dead(id))).await;
}

#[tokio::test]
async fn a_shared_hold_nests_past_a_waiting_measurement() {
    if env::var_os(CHILD_FOLDER).is_none() {
        let folder = tempfile::tempdir().unwrap();
        let mut child = this_test_as_a_child("a_shared_hold_nests_past_a_waiting_measurement", folder.path());
        assert!(child.status().unwrap().success());
        return assert!(folder.path().join("host.lock").exists());
    }
    let outer = HostLock::shared(|| ()).await.unwrap();
    let mut measurement = Box::pin(HostLock::exclusive(|| ()));
    assert!(timeout(Duration::from_millis(100), &mut measurement).await.is_err());
    let inner = HostLock::shared(|| panic!("a nested hold must not wait")).await.unwrap();
    drop((outer, inner));
    measurement.await.unwrap();
}

#[tokio::test]
async fn peak_memory_counts_grandchildren_and_outlasts_them() {
    let folder = tempfile::tempdir().unwrap();
    let hoarder = "(text=$(head -c 30000000 /dev/zero | tr '\\0' x); echo $$ ready; sleep 300; :) & wait";
    let mut process = Guarded::spawn(&shell(hoarder).log(folder.path().join("log"))).unwrap();
    let ids = logged_ids(folder.path()).await;
    let peak = process.peak_rss().unwrap();
    assert!((30_000_000..500_000_000).contains(&peak), "{peak}");
    run(&shell(&format!("kill {}", ids[0])), PATIENCE).await.unwrap();
    assert!(!process.wait().await.unwrap().success());
    assert!(process.peak_rss().unwrap() >= peak);
    process.stop().await;
}

#[tokio::test]
async fn run_captures_output_and_passes_on_only_listed_variables() {
    assert!(env::var_os("CARGO_PKG_NAME").is_some());
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("note"), "here").unwrap();
    let script = "echo \"$GIVEN,$CARGO_PKG_NAME,$(cat note)\"; echo oops >&2; exit 3";
    let spec = shell(script).env("GIVEN", "secret").current_dir(folder.path());
    let output = run(&spec, PATIENCE).await.unwrap();
    assert_eq!(
        (output.status.code(), &*output.stdout, &*output.stderr),
        (Some(3), "secret,,here\n", "oops\n")
    );
    assert!(!format!("{spec:?}").contains("secret"));
}

#[tokio::test]
async fn run_does_not_wait_for_what_the_program_left_behind() {
    let output = run(&shell("sleep 300 & echo $!"), PATIENCE).await.unwrap();
    assert!(is_dead(output.stdout.trim()));
}

#[tokio::test]
async fn run_keeps_the_end_of_a_flood() {
    let output = run(&shell("head -c 40000000 /dev/zero; echo end"), PATIENCE).await.unwrap();
    assert!(output.stdout.len() < 20_000_000 && output.stdout.ends_with("end\n"));
}

#[tokio::test]
async fn a_hang_and_a_missing_program_are_named() {
    let hang = run(&shell("sleep 300"), Duration::from_millis(100)).await.unwrap_err();
    assert!(matches!(hang, ProcessError::TimedOut { .. }));
    let missing = Guarded::spawn(&Spec::new("/no/such/server")).unwrap_err();
    assert_eq!(missing.to_string(), "cannot start /no/such/server: no such file or folder");
}
