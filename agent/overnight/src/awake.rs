//! Keeping the machine from sleeping.

use llmfleet_process::{Guarded, Spec};

/// The machine stays awake until this is dropped or the process ends, however it ends.
#[derive(Debug)]
pub struct KeepAwake {
    _holder: Option<Guarded>,
}

impl KeepAwake {
    /// Must be called inside a Tokio runtime. A machine that lacks the program just goes on.
    pub fn start(why: impl AsRef<str>) -> Self {
        Self::held_by(&holder(why.as_ref()))
    }

    fn held_by(spec: &Spec) -> Self {
        let holder = Guarded::spawn(spec).inspect_err(|cause| tracing::debug!("may sleep: {cause}"));
        Self { _holder: holder.ok() }
    }
}

fn holder(why: &str) -> Spec {
    if cfg!(target_os = "macos") {
        // -s counts on mains power only, and -i on battery too. The display may still sleep.
        Spec::new("/usr/bin/caffeinate").args(["-i", "-s"])
    } else {
        let why = format!("--why={why}");
        Spec::new("systemd-inhibit").args(["--what=sleep:idle", "--who=llmfleet", &why, "sleep", "infinity"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pause::tests::eventually;

    #[tokio::test]
    async fn the_holder_ends_on_drop_and_a_missing_one_is_no_error() {
        let folder = tempfile::tempdir().unwrap();
        let script = "trap 'rm held; exit' TERM; : > held; sleep 600 & wait";
        let awake = KeepAwake::held_by(&Spec::new("/bin/sh").args(["-c", script]).current_dir(folder.path()));
        eventually(|| folder.path().join("held").exists()).await;
        drop(awake);
        eventually(|| !folder.path().join("held").exists()).await;
        KeepAwake::held_by(&Spec::new(folder.path().join("missing")));
    }
}
