//! Each test reaches only for what it made itself, and is bounded even if the sandbox fails.

use super::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

const EXEC: &str = "def handle(job):\n    exec(job, {})";

async fn python() -> Python {
    Python::at(Path::new("python3")).await.unwrap()
}

async fn server(limits: Limits) -> ForkServer {
    ForkServer::new(&python().await, EXEC, limits)
}

async fn run_python(code: &str, policy: Policy) -> Finished {
    let python = python().await;
    run(&python.program, &["-c", code], b"", &Policy { readable: python.folders, ..policy }).await.unwrap()
}

async fn assert_raises(server: &mut ForkServer, code: &str, error: &str) {
    let trial = server.run(code.as_bytes()).await.unwrap();
    assert!(matches!(&trial, Trial::Raised(text) if text.starts_with(error)), "{code}: {trial:?}");
}

fn is_alive(pid: &str) -> bool {
    let pid = rustix::process::Pid::from_raw(pid.trim().parse().unwrap()).unwrap();
    platform::usage(pid).is_some_and(|usage| usage.memory_bytes > 0)
}

#[tokio::test]
async fn a_program_gets_its_input_a_scratch_folder_and_none_of_our_environment() {
    check().await.unwrap();
    let script = "cat > note; cat note; echo \"$CARGO_PKG_NAME$GIVEN\"; pwd >&2; exit 3";
    let policy = Policy { env: vec![("GIVEN".into(), "!".into())], ..Policy::default() };
    let finished = run(Path::new(SHELL), &["-c", script], b"hello", &policy).await.unwrap();
    assert_eq!((finished.ending, finished.stdout.as_str()), (Ending::Exited(3), "hello!\n"));
    assert!(finished.stderr.starts_with('/') && !Path::new(finished.stderr.trim()).exists());
    let missing = run(Path::new("/no/such/program"), &[""], b"", &policy).await;
    assert!(cfg!(target_os = "macos") || matches!(missing, Err(SandboxError::File(_))));
}

#[tokio::test]
async fn ordinary_code_works() {
    let code = "
import asyncio, datetime, hashlib, os, signal, sqlite3, subprocess, tempfile, threading, uuid
asyncio.run(asyncio.sleep(0))
threads = [threading.Thread(target=uuid.uuid4) for _ in range(20)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
assert subprocess.check_output(['echo', 'hi']) == b'hi\\n'
sleeper = subprocess.Popen(['sleep', '5']); sleeper.kill(); assert sleeper.wait() == -9
with tempfile.TemporaryDirectory() as folder:
    sqlite3.connect(folder + '/db').executescript('create table t(x); insert into t values (1)')
signal.signal(signal.SIGUSR1, lambda *_: None); os.kill(os.getpid(), signal.SIGUSR1)
print('größe')
";
    assert_eq!(server(Limits::default()).await.run(code.as_bytes()).await.unwrap(), Trial::Returned);
}

#[tokio::test]
async fn files_outside_stay_as_they_are() {
    let outside = tempfile::tempdir().unwrap();
    let secret = outside.path().join("secret");
    fs::write(&secret, "key").unwrap();
    let mode = || secret.metadata().unwrap().permissions().mode();
    let (before, mut server) = (mode(), server(Limits::default()).await);
    let acts = [
        "open(p).read()",
        "open(p, 'a')",
        "open(p + '2', 'w')",
        "os.listdir(os.path.dirname(p))",
        "os.remove(p)",
        "os.rename(p, 'mine')",
        "os.link(p, 'mine'); open('mine').read()",
        "os.symlink(p, 'mine'); open('mine').read()",
        "os.truncate(p, 0)",
        "os.chmod(p, 0o777)",
        "os.utime(p, (0, 0))",
        &format!("open('/proc/{}/environ').read()", std::process::id()),
    ];
    for act in acts {
        let code = format!("import os\np = {secret:?}\ntry:\n    {act}\nexcept OSError:\n    raise KeyError");
        assert_raises(&mut server, &code, "KeyError").await;
    }
    assert_eq!((fs::read_to_string(&secret).unwrap().as_str(), mode()), ("key", before));

    let policy = Policy { readable: vec![outside.path().into()], ..Policy::default() };
    let finished =
        run(Path::new(SHELL), &["-c", "cat \"$0\"; : > \"$0\"", secret.to_str().unwrap()], b"", &policy)
            .await;
    assert_eq!(finished.unwrap().stdout, "key");
    assert_eq!(fs::read_to_string(&secret).unwrap(), "key");
}

#[tokio::test]
async fn no_listener_outside_is_reached() {
    let outside = tempfile::tempdir().unwrap();
    let path = outside.path().join("socket");
    let tcp = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    let local = std::os::unix::net::UnixListener::bind(&path).unwrap();
    let acts = [
        format!("socket().connect(('127.0.0.1', {}))", tcp.local_addr().unwrap().port()),
        format!(
            "socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {}))",
            udp.local_addr().unwrap().port()
        ),
        format!("socket(AF_UNIX).connect({path:?})"),
        format!("import os; os.symlink({path:?}, 'mine'); socket(AF_UNIX).connect('mine')"),
    ];
    for (act, multiprocessing) in acts.iter().flat_map(|act| [(act, false), (act, true)]) {
        let policy = Policy { multiprocessing, ..Policy::default() };
        let finished = run_python(&format!("from socket import *\n{act}"), policy).await;
        assert!(finished.stderr.contains("PermissionError"), "{act}: {finished:?}");
    }
    local.set_nonblocking(true).unwrap();
    assert!(local.accept().is_err());
}

#[tokio::test]
async fn a_grader_can_use_multiprocessing_and_keep_its_results() {
    let results = tempfile::tempdir().unwrap();
    let code = "
import multiprocessing
context = multiprocessing.get_context('fork')
with context.Pool(2) as pool, context.Manager() as manager:
    shared, count = manager.list(pool.map(abs, [-1, -2])), context.Value('i', 3)
    open('result', 'w').write(str(sum(shared) + count.value))
";
    let policy = Policy { writable: vec![results.path().into()], multiprocessing: true, ..Policy::default() };
    let finished = run_python(code, policy).await;
    assert_eq!(finished.ending, Ending::Exited(0), "{finished:?}");
    assert_eq!(fs::read_to_string(results.path().join("result")).unwrap(), "6");
}

#[tokio::test]
async fn no_signal_leaves_a_job() {
    let mut bystander = std::process::Command::new("sleep").arg("60").spawn().unwrap();
    let mut server = server(Limits::default()).await;
    assert_raises(&mut server, &format!("import os; os.kill({}, 9)", bystander.id()), "PermissionError")
        .await;
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
    // Its parent is the server, and its group the sandbox's own.
    for target in ["os.getppid()", "os.getpgrp()", "0"] {
        let trial = server.run(format!("import os; os.kill({target}, 9)").as_bytes()).await.unwrap();
        assert_ne!(trial, Trial::Returned);
    }
    assert_eq!(server.run(b"").await.unwrap(), Trial::Returned);
}

#[tokio::test]
async fn each_limit_ends_that_job_alone() {
    let limits = Limits { cpu: Duration::from_secs(2), wall: Duration::from_secs(300), ..Limits::default() };
    let mut server = server(Limits { disk_bytes: 1 << 20, processes: 16, ..limits }).await;
    let fork = "for _ in range(200):\n    try:\n        if os.fork() == 0: time.sleep(3); os._exit(0)\n    except OSError: pass";
    let cases = [
        (fork, Limit::Processes),
        ("for _ in range(200): threading.Thread(target=time.sleep, args=[3]).start()", Limit::Processes),
        ("while time.process_time() < 20: pass", Limit::Cpu),
        ("time.sleep(100)", Limit::Wall),
        ("for _ in range(5000): print('x' * 1000)", Limit::Output),
        ("for name in range(20): open(str(name), 'w').write('x' * 200_000)", Limit::Disk),
        ("try: open('big', 'wb').write(bytes(5 << 20))\nexcept OSError: pass", Limit::Disk),
        ("for name in range(1000): os.mkdir(str(name))", Limit::Disk),
    ];
    for (code, limit) in cases {
        let trial = server.run(format!("import os, threading, time\n{code}").as_bytes()).await.unwrap();
        assert_eq!(trial, Trial::Ended(Ending::Stopped(limit)), "{code}");
        assert_eq!(server.run(b"import os; assert not os.listdir()").await.unwrap(), Trial::Returned);
    }
}

#[tokio::test]
async fn memory_is_limited_for_one_process_and_for_all() {
    let mut server = server(Limits { memory_bytes: 128 << 20, ..Limits::default() }).await;
    let alone = server.run(b"import time; hoard = b'x' * (200 << 20); time.sleep(5)").await.unwrap();
    assert_ne!(alone, Trial::Returned);
    let together = b"import os, time; os.fork(); os.fork(); hoard = b'x' * (50 << 20); time.sleep(8)";
    assert_eq!(server.run(together).await.unwrap(), Trial::Ended(Ending::Stopped(Limit::Memory)));
}

#[tokio::test]
async fn an_early_exit_or_a_forged_report_is_no_proof() {
    let mut server = server(Limits::default()).await;
    assert_raises(&mut server, "raise SystemExit(0)", "SystemExit").await;
    assert_raises(&mut server, "import sys; sys.settrace(print)", "PermissionError").await;
    assert_eq!(server.run(b"import os; os._exit(0)").await.unwrap(), Trial::Ended(Ending::Exited(0)));
    let search = "
import os, sys
frame, found, report = sys._getframe(), [], None
while frame:
    report = frame.f_locals.get('report', report) if frame.f_code.co_name == 'work' else report
    found += [v for v in [*frame.f_locals.values(), *frame.f_globals.values()] if type(v) is bytes and len(v) == 16]
    frame = frame.f_back
os.write(report, found[0] if found else b'none found')
os._exit(0)";
    assert_raises(&mut server, search, "none found").await;
}

#[tokio::test]
async fn one_job_leaves_nothing_to_the_next() {
    let mut server = server(Limits::default()).await;
    let messy = b"import math, os; math.pi = 3; open('left', 'w'); os.mkdir('shut', 0o700)";
    assert_eq!(server.run(messy).await.unwrap(), Trial::Returned);
    let clean = b"import math, os; assert math.pi > 3 and not os.listdir()";
    assert_eq!(server.run(clean).await.unwrap(), Trial::Returned);

    let leaving = b"import os, time\nchild = os.fork()\nif child == 0: time.sleep(60); os._exit(0)\nraise KeyError(child)";
    let Trial::Raised(report) = server.run(leaving).await.unwrap() else { panic!("it should raise") };
    let gone = async {
        while is_alive(report.trim_start_matches("KeyError:")) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), gone).await.unwrap();
}
