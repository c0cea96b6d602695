#[derive(clap::Args)]
pub(crate) struct Args {}

pub(crate) async fn run(_: Args, _: &crate::context::Context) -> anyhow::Result<std::process::ExitCode> {
    anyhow::bail!("not written yet")
}
