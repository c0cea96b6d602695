//! What Slurm or Kubernetes granted this agent.

use jiff::Timestamp;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

const SQUEUE_LIMIT: Duration = Duration::from_secs(30);
const SLURM_LABELS: [(&str, &str); 6] = [
    ("slurm-job", "SLURM_JOB_ID"),
    ("slurm-restart", "SLURM_RESTART_COUNT"),
    ("slurm-partition", "SLURM_JOB_PARTITION"),
    ("slurm-cpus", "SLURM_CPUS_ON_NODE"),
    ("slurm-gpus", "SLURM_GPUS_ON_NODE"),
    ("slurm-memory-mb", "SLURM_MEM_PER_NODE"),
];

static GRANT: LazyLock<Grant> = LazyLock::new(|| Grant::read(|name| std::env::var(name).ok(), squeue));

/// When Slurm ends this job. Inside a job, the first call of this or [`cluster_labels`] waits for `squeue`.
pub fn slurm_end() -> Option<Timestamp> {
    GRANT.end
}

/// Labels such as `slurm`, `slurm-job:4711`, `shared-node` and `kubernetes-node:gpu-3`.
pub fn cluster_labels() -> Vec<String> {
    GRANT.labels.clone()
}

#[derive(Debug, Default, PartialEq)]
struct Grant {
    end: Option<Timestamp>,
    labels: Vec<String>,
}

impl Grant {
    fn read(variable: impl Fn(&str) -> Option<String>, squeue: impl Fn(&str) -> Option<String>) -> Self {
        let variable = |name: &str| variable(name).filter(|value| !value.is_empty());
        // Slurm writes a limit of 0 for all of the node's memory.
        let label = |(label, name): (&str, &str)| {
            variable(name).filter(|value| value != "0").map(|value| format!("{label}:{value}"))
        };
        let mut grant = Self::default();
        if let Some(job) = variable("SLURM_JOB_ID") {
            let listing = squeue(&job).unwrap_or_default();
            // The id of an array's last task lists the whole array.
            let row = listing
                .lines()
                .find_map(|line| line.trim().strip_prefix(&format!("{job} "))?.split_once(' '));
            let (end, sharing) = row.unzip();
            let moment = |seconds: &str| Timestamp::from_second(seconds.parse().ok()?).ok();
            grant.end = variable("SLURM_JOB_END_TIME").as_deref().and_then(moment).or(end.and_then(moment));
            grant.labels.push("slurm".into());
            grant.labels.extend(SLURM_LABELS.into_iter().filter_map(label));
            match sharing {
                Some("NO") => {}
                Some(_) => grant.labels.push("shared-node".into()),
                None => tracing::warn!("squeue does not list job {job}, so other jobs may share this node"),
            }
        }
        if variable("KUBERNETES_SERVICE_HOST").is_some() {
            grant.labels.push("kubernetes".into());
            grant.labels.extend(label(("kubernetes-node", "KUBERNETES_NODE_NAME")));
        }
        grant
    }
}

/// Lines of a job's id, its end in Unix seconds, and whether other jobs may use its node.
fn squeue(job: &str) -> Option<String> {
    let mut command = Command::new("squeue");
    command.args(["--noheader", "--format=%A %e %h", &format!("--jobs={job}")]).stdin(Stdio::null());
    // A user's own defaults, such as SQUEUE_PARTITION, could hide the job.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SQUEUE_")) {
        command.env_remove(name);
    }
    let (sender, answer) = mpsc::channel();
    std::thread::spawn(move || sender.send(command.env("SLURM_TIME_FORMAT", "%s").output()));
    String::from_utf8(answer.recv_timeout(SQUEUE_LIMIT).ok()?.ok()?.stdout).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(variables: &str, listing: Option<&str>) -> (Option<i64>, String) {
        let value = |name: &str| variables.split(' ').find_map(|pair| pair.strip_prefix(&format!("{name}=")));
        let grant = Grant::read(|name| value(name).map(String::from), |_| listing.map(String::from));
        (grant.end.map(|end| end.as_second()), grant.labels.join(" "))
    }

    #[test]
    fn no_cluster_asks_nothing() {
        assert_eq!(Grant::read(|_| None, |_| unreachable!()), Grant::default());
    }

    #[test]
    fn the_end_comes_from_the_variable_or_from_the_jobs_own_row() {
        let array = Some("71 100 OK\n7 200 NO\n");
        assert_eq!(
            grant("SLURM_JOB_ID=7 SLURM_MEM_PER_NODE=0", array),
            (Some(200), "slurm slurm-job:7".into())
        );
        assert_eq!(grant("SLURM_JOB_ID=7 SLURM_JOB_END_TIME=300", array).0, Some(300));
        assert_eq!(grant("SLURM_JOB_ID=7 SLURM_JOB_END_TIME=300", None).0, Some(300));
        assert_eq!(grant("SLURM_JOB_ID=7", Some("7 NONE NO\n")).0, None);
    }

    #[test]
    fn labels_say_what_was_granted() {
        let requeued = "SLURM_JOB_ID=7 SLURM_RESTART_COUNT=2 SLURM_CPUS_ON_NODE=8 SLURM_GPUS_ON_NODE=1";
        assert_eq!(
            grant(requeued, Some("7 200 OK\n")).1,
            "slurm slurm-job:7 slurm-restart:2 slurm-cpus:8 slurm-gpus:1 shared-node"
        );
        let pod = "KUBERNETES_SERVICE_HOST=api KUBERNETES_NODE_NAME=gpu-3";
        assert_eq!(grant(pod, None), (None, "kubernetes kubernetes-node:gpu-3".into()));
    }
}
