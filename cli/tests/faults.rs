//! Networks that can be cut and disks that can be filled. Both need root.

use crate::rig::words;
use std::process::Command;

pub(crate) fn ip(line: &str) -> String {
    let output = Command::new("ip").args(words(line)).output().expect("iproute2 is installed");
    assert!(
        output.status.success(),
        "ip {line} (this test needs root): {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

/// A bridge here, and a namespace on it for each agent. Every name starts with the prefix.
pub(crate) struct Network(String, String);

impl Network {
    /// Tests that run at once take different numbers. The range is set aside for benchmarks of networks.
    pub(crate) fn new(number: u8) -> Self {
        let subnet = format!("198.18.{number}");
        let network = Self(format!("lf{}n{number}", std::process::id()), subnet.clone());
        let bridge = &network.0;
        ip(&format!("link add {bridge} type bridge"));
        ip(&format!("address add {subnet}.1/24 dev {bridge}"));
        ip(&format!("link set {bridge} up"));
        for host in 0..3 {
            let name = network.name(host);
            ip(&format!("netns add {name}"));
            ip(&format!("link add {name} type veth peer name eth0 netns {name}"));
            ip(&format!("link set {name} master {bridge} up"));
            ip(&format!("-n {name} address add {subnet}.{}/24 dev eth0", 10 + host));
            ["eth0", "lo"].iter().for_each(|link| _ = ip(&format!("-n {name} link set {link} up")));
        }
        network
    }

    pub(crate) fn own_address(&self) -> String {
        format!("{}.1:0", self.1)
    }

    pub(crate) fn inside(&self, host: usize, inner: &Command) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.name(host)]).arg(inner.get_program()).args(inner.get_args());
        let variables = inner.get_envs().filter_map(|(name, value)| Some((name, value?)));
        command.envs(variables.filter(|(name, _)| *name != "PATH"));
        command
    }

    pub(crate) fn name(&self, host: usize) -> String {
        format!("{}h{host}", self.0)
    }

    pub(crate) fn datagrams_received(&self, host: usize) -> u64 {
        let counters = ip(&format!("netns exec {} cat /proc/net/snmp", self.name(host)));
        counters.lines().find_map(|line| line.strip_prefix("Udp: ")?.split(' ').next()?.parse().ok()).unwrap()
    }

    /// The pid and the program of each process in the namespace.
    pub(crate) fn processes(&self, host: usize) -> Vec<(String, String)> {
        let program = |pid: &str| {
            Some((pid.into(), std::fs::read_to_string(format!("/proc/{pid}/comm")).ok()?.trim().into()))
        };
        ip(&format!("netns pids {}", self.name(host))).lines().filter_map(program).collect()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        let removals = (0..3)
            .map(|host| format!("netns delete {}", self.name(host)))
            .chain([format!("link delete {}", self.0)]);
        removals.for_each(|line| _ = Command::new("ip").args(words(&line)).status());
    }
}

/// A small file system in memory, which is removed when this is dropped.
pub(crate) struct Disk(std::path::PathBuf);

impl Disk {
    pub(crate) fn under(folder: std::path::PathBuf) -> Self {
        std::fs::create_dir_all(&folder).unwrap();
        let mounted = Command::new("mount").args(words("-t tmpfs -o size=100m tmpfs")).arg(&folder).status();
        assert!(mounted.unwrap().success(), "this test needs root");
        Self(folder)
    }

    pub(crate) fn fill(&self) {
        let mut filler = std::fs::File::create(self.0.join("filler")).unwrap();
        let error = std::io::copy(&mut std::io::repeat(1), &mut filler).unwrap_err();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }

    pub(crate) fn free(&self) {
        std::fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        Command::new("umount").arg("--lazy").arg(&self.0).status().ok();
    }
}
