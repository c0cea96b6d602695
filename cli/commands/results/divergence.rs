//! The greedy answers behind a divergence result, side by side.

use super::{Wanted, scores};
use crate::connection::Connection;
use crate::context::Context;
use crate::failure::bad_input;
use crate::output;
use crate::views::divergence::{by_test, greedy::Texts};
use anyhow::Result;
use llmfleet_analysis::divergence::pairs;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::text::name_matches;
use llmfleet_common::{Answer, Attachment, Suite, Test, TestKind};
use llmfleet_proto::Call;

/// Whether `--suite` names the built-in prompts, whose results are no quality results.
pub(crate) fn is_greedy(names: &[String]) -> bool {
    matches!(names, [name] if name.trim().eq_ignore_ascii_case("divergence"))
}

/// Of the newest comparison: at most `limit` answers of each pair, those that `ids` name or else that differ.
pub(crate) async fn show_texts(
    wanted: &Wanted,
    ids: &[String],
    limit: usize,
    context: &Context,
) -> Result<()> {
    let call = Call::TaskResults {
        kind: TestKind::Divergence,
        selection: wanted.filters.selection(),
        history: false,
    };
    let found = Connection::with(context, async |connection| {
        let results: Vec<TaskResult> = connection.ask(&call).await?;
        let tests = by_test(&results.iter().collect::<Vec<_>>());
        let Some((_, results)) = tests.iter().find(|(test, _)| matches!(test, Test::Greedy(_))) else {
            return Ok(None);
        };
        let mut found = Vec::new();
        for (pair, result) in pairs(results) {
            found.push(texts(result, &pair.other, connection).await?);
        }
        Ok(Some(found))
    })
    .await?;
    let names = |pattern: &String, texts: &Texts| name_matches(pattern.trim(), &texts.id);
    let Some(found) = found else {
        return if context.json {
            output::json(&[(); 0])
        } else {
            output::note(
                "Next:",
                "`llmfleet sweep --suite divergence` compares your variants' greedy answers.",
            )
        };
    };
    if let Some(id) = ids.iter().find(|id| !found.iter().flatten().any(|texts| names(id, texts))) {
        return Err(bad_input(format!("no stored pair has a prompt `{id}`; they run from en-01 to ko-10")));
    }
    let is_picked = |texts: &&Texts| {
        if ids.is_empty() {
            context.json || !texts.likeness.identical
        } else {
            ids.iter().any(|id| names(id, texts))
        }
    };
    let picked: Vec<&Texts> =
        found.iter().flat_map(|pair| pair.iter().filter(is_picked).take(limit)).collect();
    if context.json {
        output::json(&picked)
    } else if picked.is_empty() {
        output::paragraph("No two answers differ.")
    } else {
        picked.into_iter().try_for_each(Texts::show)?;
        output::note("Next:", "`llmfleet answers --suite divergence --id ID` shows every pair on one prompt.")
    }
}

async fn texts(result: &TaskResult, rival: &str, connection: &mut Connection) -> Result<Vec<Texts>> {
    let scores = scores(result, connection).await?.unwrap_or_default();
    let attachment: Option<Attachment> = match scores.suite() {
        Some(hash) => connection.ask(&Call::Attachment(hash.clone())).await?,
        None => None,
    };
    let suite: Suite = attachment.map(|text| serde_json::from_str(&text.0)).transpose()?.unwrap_or_default();
    let compared = scores.items.iter().filter_map(|item| {
        Some((item, item.answer?, item.comparisons.iter().find(|comparison| comparison.rival == rival)?))
    });
    let ids = compared.clone().flat_map(|(_, own, comparison)| [own, comparison.answer]);
    let answers: Vec<Option<Answer>> = connection.ask(&Call::Answers(ids.collect())).await?;
    let mut responses = answers.into_iter().map(|answer| Some(answer?.reply.ok()?.text));
    let texts = compared.map(|(item, _, comparison)| {
        let asked = suite.items.iter().find(|asked| asked.id == item.id);
        Texts {
            id: item.id.clone(),
            prompt: asked.and_then(|asked| Some(asked.messages.last()?.content.clone())),
            one: comparison.candidate.clone(),
            other: comparison.rival.clone(),
            response: responses.next().flatten(),
            other_response: responses.next().flatten(),
            likeness: comparison.likeness,
        }
    });
    Ok(texts.collect())
}
