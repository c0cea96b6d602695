//! The figures behind the pages, as files. Each field is named here, so nothing is published by accident.

use crate::boards::boards;
use crate::page::Page;
use crate::source::{Data, place_of};
use crate::{Rendered, pages};
use llmfleet_analysis::ledger::{Entry, Figure};
use llmfleet_analysis::tasks::TaskSummary;
use llmfleet_common::TestKind;
use llmfleet_exchange::export::{flat_csv, to_json_with_samples};
use serde_json::{Value, json};

pub(crate) fn file<'a>(page: &Page<'a>, data: &Data<'a>) -> Option<Rendered> {
    let (stem, ending) =
        page.request.route.name.split_once('.').filter(|(_, ending)| ["csv", "json"].contains(ending))?;
    let data = data.filtered(page);
    let rows = match stem {
        "speed" => speed(page, &data),
        "quality" => quality(page, &data),
        "load" => load(page, &data),
        "divergence" => divergence(page, &data),
        "result" if ending == "json" => {
            return Some(page.file("application/json", &to_json_with_samples(&pages::whole(page, &data)?)));
        }
        _ => return None,
    };
    Some(match ending {
        "csv" => page.file("text/csv; charset=utf-8", &flat_csv(&rows)),
        _ => page.file("application/json", Value::from(rows).to_string().as_bytes()),
    })
}

fn row<Figures>(page: &Page, entry: &Entry<Figures>, figures: Value) -> Value {
    let (visit, model) = (&entry.visit, &entry.visit.setup.model);
    let mut row = json!({
        "variant_key": page.shown(&visit.series.variant_key),
        "model_id": page.shown(&model.model_id),
        "quant": page.shown(&model.quant),
        "runtime": page.shown(&visit.series.serving()),
        "machine": visit.machine.as_ref().map(|machine| page.shown(&machine.name)),
        "profile": place_of(visit),
        "sha256": visit.setup.sha256,
        "test": page.shown(&entry.test().to_string()),
        "status": entry.status(),
        "reason": page.reason(&entry.remarks.standing),
        "ts": entry.at,
        "round": entry.round,
    });
    if let (Some(row), Value::Object(figures)) = (row.as_object_mut(), figures) {
        row.extend(figures);
    }
    row
}

fn speed(page: &Page, data: &Data) -> Vec<Value> {
    // The ledger keeps about seven digits.
    let short = |value: Option<f64>| value.and_then(|value| (value as f32).to_string().parse::<f64>().ok());
    let (median, sd) =
        (|one: Option<Figure>| short(one.map(Figure::median)), |one: Option<Figure>| short(one?.sd()));
    let rows = data.speeds().into_iter().map(|entry| {
        let figures = &entry.figures;
        let figures = json!({
            "runs": figures.tg_tps.or(figures.pp_tps).map(Figure::runs),
            "tg_tps": median(figures.tg_tps), "tg_sd": sd(figures.tg_tps),
            "pp_tps": median(figures.pp_tps), "pp_sd": sd(figures.pp_tps),
            "ttft_ms": median(figures.ttft_ms), "ttft_sd": sd(figures.ttft_ms),
            "peak_mem_gb": short(figures.peak_mem_gb()), "peak_gpu_mem_gb": short(figures.peak_gpu_mem_gb()),
            "mbu": short(figures.mbu()), "watts": short(figures.watts()),
            "tokens_per_joule": short(figures.tokens_per_joule()), "acceptance": short(figures.acceptance()),
        });
        row(page, entry, figures)
    });
    rows.collect()
}

fn quality(page: &Page, data: &Data) -> Vec<Value> {
    let rows = boards(page, data).into_iter().flat_map(|board| board.rows).map(|one| {
        let figures = json!({
            "scorer": one.summary.scorer.as_ref().map(|scorer| page.shown(scorer)),
            "score": one.summary.score, "ci95": one.summary.ci95, "n": one.summary.n,
            "levelled_score": one.score.map(|score| score.value),
            "partial": one.trust.is_partial, "cost_usd": one.summary.cost_usd,
        });
        row(page, one.entry, figures)
    });
    rows.collect()
}

fn load(page: &Page, data: &Data) -> Vec<Value> {
    let mut rows = Vec::new();
    for entry in data.tasks(TestKind::Load) {
        let Some(TaskSummary::Load(summary)) = &entry.figures else { continue };
        rows.extend(summary.levels.iter().map(|level| {
            let figures = json!({
                "concurrency": level.concurrency, "rate": level.rate, "completed": level.completed, "failed": level.failed,
                "output_tps": level.output_tps, "user_tps": level.user_tps, "good_share": level.good_share,
                "ttft_ms": level.ttft_ms, "tpot_ms": level.tpot_ms, "latency_ms": level.latency_ms,
            });
            row(page, entry, figures)
        }));
    }
    rows
}

fn divergence(page: &Page, data: &Data) -> Vec<Value> {
    let rows = data.tasks(TestKind::Divergence).into_iter().filter_map(|entry| {
        let Some(TaskSummary::Divergence(one)) = &entry.figures else { return None };
        let figures = json!({
            "reference": page.shown(&one.reference), "tokens": one.tokens, "top_k": one.top_k,
            "kl": one.kl, "kl_ci95": one.kl_ci95, "kl_p99": one.kl_p99,
            "top_agreement": one.top_agreement, "ppl_ratio": one.ppl_ratio,
        });
        Some(row(page, entry, figures))
    });
    rows.collect()
}
