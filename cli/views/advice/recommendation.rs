//! Each machine's pick, with its frontier.

use super::{close, flagged, number, or_dash, percent, table};
use crate::output::{self, Column};
use crate::views::figure;
use anyhow::Result;
use llmfleet_advice::Speed;
use llmfleet_advice::recommend::{Candidate, Fitness, Pick, Recommendation};
use llmfleet_common::text::{dollars, nats};

const MOST_DETAILED_PICKS: usize = 4;

pub(crate) fn recommendation(answer: &Recommendation) -> Result<()> {
    output::paragraph(&answer.headline)?;
    if answer.picks.len() <= MOST_DETAILED_PICKS {
        answer.picks.iter().try_for_each(|one| pick(one, answer.yardstick.as_deref()))?;
    } else {
        let winner = |pick: &Pick, cell: fn(&Candidate) -> String| or_dash(pick.winner.as_ref().map(cell));
        output::print("")?;
        table(
            &answer.picks,
            vec![
                (Column::text("machine"), &|pick: &Pick| pick.subject.clone()),
                (Column::text("run"), &|pick| winner(pick, |one| flagged(one.name(), one.speed.status))),
                (Column::number("decode\ntok/s"), &|pick| winner(pick, |one| figure(one.speed.tg_tps))),
                (Column::number("quality"), &|pick| {
                    winner(pick, |one| or_dash(one.quality.as_ref().map(fitness)))
                }),
                (Column::number("$ per\nMtok"), &|pick| winner(pick, cost)),
                (Column::text("runner-up").optional(), &|pick| {
                    or_dash(pick.runner_up.as_ref().map(|one| one.speed.variant_key.clone()))
                }),
            ],
        )?;
        output::next_step("`--machine NAME` shows a machine's frontier, and why its runner-up lost.")?;
    }
    close(&answer.headline, &answer.notes, &answer.missing)
}

fn fitness(fitness: &Fitness) -> String {
    let range = || format!("{:.0} to {:.0}%", fitness.least * 100.0, fitness.most * 100.0);
    fitness.score.map_or_else(range, |score| percent(score) + if fitness.is_clean { "" } else { "*" })
}

fn method(one: &Candidate) -> String {
    serde_json::json!(one.method).as_str().unwrap_or("llmfleet").into()
}

/// `~` is an estimate.
fn divergence(one: &Candidate) -> Option<String> {
    let summary = one.divergence.as_ref()?;
    Some(format!("{}{}", if summary.top_k.is_some() { "~" } else { "" }, nats(summary.kl?)))
}

fn cost(one: &Candidate) -> String {
    or_dash(one.cost.as_ref().and_then(|cost| cost.usd_per_mtok).map(dollars))
}

fn pick(pick: &Pick, yardstick: Option<&str>) -> Result<()> {
    let all: Vec<&Candidate> = pick.winner.iter().chain(&pick.runner_up).chain(&pick.others).collect();
    let Some(first) = all.first() else { return Ok(()) };
    let varies = |field: fn(&Speed) -> String| {
        let is_shown = all.iter().any(|one| field(&one.speed) != field(&first.speed));
        move |one: &&Candidate| if is_shown { field(&one.speed) } else { String::new() }
    };
    let by = yardstick.map(|name| format!(", quality by {name}")).unwrap_or_default();
    let (subject, shown) = (&pick.subject, format!("{} of {}", all.len(), pick.candidates));
    output::print("")?;
    output::paragraph(&format!(
        "{subject}, p{}_g{}{by}, {shown} shown",
        first.speed.n_prompt, first.speed.n_gen
    ))?;
    table(
        &all,
        vec![
            (Column::text(""), &|one: &&Candidate| flagged(one.speed.variant_key.clone(), one.speed.status)),
            (Column::text("runtime"), &varies(Speed::serving)),
            (Column::text("machine"), &varies(|speed| speed.machine.clone())),
            (Column::number("decode\ntok/s"), &|one| figure(one.speed.tg_tps)),
            (Column::text("method"), &|one| if pick.methods > 1 { method(one) } else { String::new() }),
            (Column::number("quality"), &|one| or_dash(one.quality.as_ref().map(fitness))),
            (Column::number("KL\nnats"), &|one| or_dash(divergence(one))),
            (Column::text("frontier"), &|one| if one.is_on_frontier { "yes" } else { "" }.into()),
            (Column::number("memory\nGB"), &|one| number(one.memory_gb)),
            (Column::number("$ per\nMtok"), &|one| cost(one)),
            (Column::number("TTFT\nms").optional(), &|one| number(one.speed.ttft_ms)),
            (Column::text("lost because").optional(), &|one| one.lost_because.clone().unwrap_or_default()),
        ],
    )?;
    if let Some(fitness) = first.quality.as_ref().filter(|fitness| fitness.categories.len() > 1) {
        let categories = fitness
            .categories
            .iter()
            .map(|one| format!("{} {}", one.name, one.score.map_or("missing".into(), percent)));
        output::note(
            &format!("{}:", first.speed.variant_key),
            &(categories.collect::<Vec<_>>().join(", ") + "."),
        )?;
    }
    let lost = pick
        .runner_up
        .as_ref()
        .filter(|_| pick.winner.is_some())
        .and_then(|one| Some((one, one.lost_because.as_ref()?)));
    lost.map_or(Ok(()), |(one, why)| {
        let place = if one.speed.machine == first.speed.machine {
            String::new()
        } else {
            format!(" on {}", one.speed.machine)
        };
        output::note("Runner-up:", &format!("{}{place} lost because {why}.", one.name()))
    })
}
