//! A variant's weights, served on this machine for one conversation.

use crate::context::Context;
use crate::failure::bad_input;
use crate::output::{self, ProgressLine};
use anyhow::Result;
use llmfleet_common::{BuiltInRuntime, FileContext, Progress, RuntimeOffer, Settings, Variant};
use llmfleet_process::HostLock;
use llmfleet_runtimes::{Runtimes, Server};

/// The lock keeps it from running beside a speed measurement.
pub(super) async fn start(
    variant: &Variant,
    runtime: Option<&str>,
    depth: u32,
    agrees: bool,
    context: &Context,
) -> Result<(Server, HostLock)> {
    let runtimes = context.runtimes()?;
    let runtime = match runtime.or(variant.runtime.as_deref()) {
        Some(typed) => runtimes.proper_name(typed).map_err(bad_input)?.to_owned(),
        None => first_able(variant, &runtimes).await?,
    };
    let wait = async |progress: &ProgressLine| {
        HostLock::shared(|| progress.keep("Waiting for a speed measurement to end.")).await
    };
    let weights = {
        let progress = ProgressLine::new();
        let _hashing = wait(&progress).await?;
        context.library().pin_with_progress(variant, &progress.sink()).await?
    };
    let downloads = runtimes.downloads(&runtime, &weights).await;
    output::confirm_download(downloads.iter().map(|download| download.bytes).sum(), agrees)?;

    let progress = ProgressLine::new();
    let lock = wait(&progress).await?;
    runtimes.install(&runtime, &progress.sink()).await?;
    let files = runtimes.prepare_weights(&weights, &progress.sink()).await?;
    progress.show(&Progress::step(format!("{} on {runtime}: loading", variant.key)));
    let logs = context.home.logs();
    std::fs::create_dir_all(&logs).on_file("create", &logs)?;
    let depth = depth.min(weights.facts.context_length.unwrap_or(u32::MAX));
    let log =
        tempfile::Builder::new().prefix("ask-").suffix(".log").tempfile_in(&logs).on_file("write", &logs)?;
    let started = runtimes.start(&runtime, &files, &Settings::default(), depth, log.path()).await;
    progress.clear();
    let server = started.inspect_err(|error| {
        error.failure().log_tail.iter().for_each(|tail| output::say(output::plain(tail)));
    })?;
    Ok((server, lock))
}

/// One that is installed comes first.
async fn first_able(variant: &Variant, runtimes: &Runtimes) -> Result<String> {
    let rank = |offer: &RuntimeOffer| {
        let general =
            BuiltInRuntime::ALL.iter().position(|known| known.is_general && known.name == offer.name);
        Some((offer.download_bytes > 0, general?))
    };
    let offers = runtimes.offers().await.into_iter();
    let able = offers.filter(|offer| offer.problem.is_none() && offer.formats.contains(&variant.format));
    let best = able.filter_map(|offer| Some((rank(&offer)?, offer.name))).min();
    let missing = || format!("no runtime here serves {} weights; see `llmfleet runtimes`", variant.format);
    best.map(|(_, name)| name).ok_or_else(|| bad_input(missing()))
}
