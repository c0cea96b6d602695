//! Getting a sweep's variants ready for the controller.

use crate::connection::Connection;
use crate::context::Context;
use crate::output::ProgressLine;
use anyhow::Result;
use futures::{StreamExt, stream};
use llmfleet_analysis::coverage::Coverage;
use llmfleet_common::{Failure, Pinned, Source, Subject, SweepRequest};
use llmfleet_process::HostLock;
use llmfleet_registry::{UNKNOWN_QUANT, tier_of};
use std::collections::HashSet;

const PINS_AT_ONCE: usize = 8;

/// A variant that cannot be pinned goes on with its cause, to be stored as a failure.
pub(crate) async fn pin(subjects: &mut [Subject], context: &Context) -> Result<()> {
    let (library, progress) = (context.library(), ProgressLine::new());
    let sink = progress.sink();
    let unpinned: Vec<_> =
        subjects.iter_mut().filter(|subject| subject.variant.endpoint().is_none()).collect();
    let will_hash = |subject: &&mut Subject| {
        matches!(subject.variant.source, Source::File { .. } | Source::Hub { path: Some(_), .. })
            && library.pinned(&subject.variant).is_none()
    };
    let say_waiting = || progress.keep("Waiting for a speed measurement to end.");
    let _hashing =
        if unpinned.iter().any(will_hash) { Some(HostLock::shared(say_waiting).await?) } else { None };
    let pin_one = async |subject: &mut Subject| {
        let pinned = library.pin_with_progress(&subject.variant, &sink).await;
        subject.pinned = pinned.map_or_else(|error| Pinned::Failed(Failure::new(error)), Pinned::Weights);
        label_by_header(subject).into_iter().for_each(|news| progress.keep(&format!("warning: {news}")));
    };
    stream::iter(unpinned).for_each_concurrent(PINS_AT_ONCE, pin_one).await;
    Ok(())
}

/// Gives a variant its file's own quantization where its label says nothing, or something else. Makers name
/// their mixes freely, so only another bit width counts as that.
fn label_by_header(subject: &mut Subject) -> Option<String> {
    let real = subject.weights()?.facts.quant.clone()?;
    let variant = &mut subject.variant;
    let bits = |quant| {
        Some(tier_of(quant).replace("bf", "").replace("fp", "").replace("bit", ""))
            .filter(|bits| bits.parse::<u8>().is_ok())
    };
    let is_wrong = bits(&variant.quant).zip(bits(&real)).is_some_and(|(said, found)| said != found);
    let news = is_wrong.then(|| {
        format!("{} is labelled {} and its file is {real}; results say {real}", variant.key, variant.quant)
    });
    if is_wrong || variant.quant == UNKNOWN_QUANT {
        (variant.tier, variant.quant) = (tier_of(&real).into(), real);
    }
    news
}

/// The controller opens no path of the operator's, and agents may have none of them.
pub(super) async fn hand_over_local_files(
    request: &SweepRequest,
    coverage: &Coverage,
    connection: &Connection,
    context: &Context,
) -> Result<()> {
    let (library, progress) = (context.library(), ProgressLine::new());
    let wanted: HashSet<_> = coverage
        .required_gaps()
        .flat_map(|(line, _)| line.series.variant_keys())
        .chain(request.plan.tasks.iter().flat_map(|task| task.assistants()))
        .collect();
    let subjects = request
        .subjects
        .iter()
        .filter(|subject| request.plan.schedule.is_some() || wanted.contains(&subject.variant.key));
    for weights in subjects.filter_map(Subject::weights) {
        llmfleet_blobs::upload(connection.channel(), weights, &library, &progress.sink()).await?;
    }
    Ok(())
}
