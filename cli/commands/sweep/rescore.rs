//! A sweep that scores stored answers again, and asks no model anything.

use super::subjects::pin;
use super::{Launch, follow, survey};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::scope::Chosen;
use anyhow::Result;
use llmfleet_analysis::status::{Overview, SweepReport, SweepStatus};
use llmfleet_common::{SweepRequest, Task, Variant};
use llmfleet_proto::Call;

/// Of the plan, only its suites count. `None` if the user interrupted it.
pub(crate) async fn rescore(
    mut chosen: Chosen,
    connection: &mut Connection,
    context: &Context,
) -> Result<Option<SweepReport>> {
    let overview: Overview = connection.ask(&Call::Overview).await?;
    let mut variants = chosen.variants(context, &overview.variants_with_results);
    let plan = &mut chosen.plan;
    // A sweep that was killed leaves answers and no result.
    let newest: Vec<SweepStatus> = connection.ask(&Call::Sweeps { named: None, last: 1 }).await?;
    let (was_swept, library) = (!newest.is_empty(), context.library());
    let may_have_answers = |variant: &Variant| {
        let is_pinned = || variant.endpoint().is_some() || library.pinned(variant).is_some();
        overview.variants_with_results.contains(&variant.key) || (was_swept && is_pinned())
    };
    if !variants.iter().any(may_have_answers) {
        return Err(bad_input(
            "no answers are stored yet; get some with `llmfleet sweep --suite`, or give --responses FILE",
        ));
    }
    let helpers: Vec<_> = plan.tasks.iter().flat_map(Task::assistants).cloned().collect();
    variants.retain(|variant| may_have_answers(variant) || helpers.contains(&variant.key));
    plan.tasks.retain(|task| matches!(task, Task::Suite(_)));
    (plan.skips_speed, plan.rescores, plan.schedule, plan.webhook) = (true, true, None, None);

    let mut request = SweepRequest::new(chosen.plan, variants, true);
    let station = if overview.serves_fleet { None } else { Some(survey(context, &mut request).await?) };
    pin(&mut request.subjects, context).await?;
    Launch::default().attach(chosen.attachments, connection).await?;
    let id = request.id;
    let has_ended = match station {
        Some(station) => !Box::pin(follow::measure_here(request, station, connection)).await?,
        None => {
            connection.ask::<SweepStatus>(&Call::Submit(Box::new(request))).await?;
            follow::watch_fleet(id, connection).await?
        }
    };
    Ok(if has_ended { Some(connection.ask(&Call::SweepReport(id)).await?) } else { None })
}
