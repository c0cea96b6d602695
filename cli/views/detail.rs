//! One result in full: every figure with its spread, and its stamp.

use super::figure;
use super::results::{left_out, percent, reserved};
use crate::output::{self, Column, Table, local_time};
use anyhow::Result;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::speed::SpeedSummary;
use llmfleet_common::text::file_size;

/// Ends with an empty line.
pub(crate) fn show(row: &Row) -> Result<()> {
    let measured = row.ts.map(local_time).unwrap_or_default();
    output::paragraph(&format!("{} {}, {measured}", row.variant_key, row.scenario))?;
    if let Some(figures) = &row.figures {
        output::paragraph(&super::results::heading(row))?;
        output::print(spreads(figures))?;
    }
    let mut facts = Table::new([Column::text("status"), Column::text(row.status.to_string())]);
    for (name, value) in facts_of(row) {
        value.into_iter().filter(|value| !value.is_empty()).for_each(|value| facts.row([name.into(), value]));
    }
    output::print(facts)?;
    row.log_tail.iter().try_for_each(|tail| output::log_tail(tail))?;
    output::print("")
}

fn spreads(figures: &SpeedSummary) -> Table {
    let titles = ["median", "sd", "min", "max", "n"].map(Column::number);
    let mut table = Table::new([Column::text("")].into_iter().chain(titles));
    let spreads = [
        ("prefill, tok/s", figures.pp_tps),
        ("decode, tok/s", figures.tg_tps),
        ("first token, ms", figures.ttft_ms),
        ("first answer token, ms", figures.first_answer_ms.filter(|answer| Some(*answer) != figures.ttft_ms)),
        ("time per token, ms", figures.tpot_ms),
        ("MBU, 0 to 1", figures.mbu),
        ("decode, watts", figures.watts),
        ("tokens per joule", figures.tokens_per_joule),
        ("wall time, ms", figures.wall_ms),
        ("prompt tokens", figures.prompt_tokens),
        ("output tokens", figures.output_tokens),
    ];
    for (name, spread) in spreads.into_iter().filter_map(|(name, spread)| Some((name, spread?))) {
        let sd = spread.sd.map_or("-".into(), figure);
        table.row([
            name.into(),
            figure(spread.median),
            sd,
            figure(spread.min),
            figure(spread.max),
            spread.n.to_string(),
        ]);
    }
    table
}

fn worst_conditions(figures: &SpeedSummary) -> String {
    let parts = [
        figures.thermal.map(|thermal| format!("thermal state {thermal:?}").to_lowercase()),
        figures.temperature_c.map(|degrees| format!("{degrees:.0} °C")),
        figures.foreign_cores.map(|cores| format!("{cores:.2} cores used by other programs")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn facts_of(row: &Row) -> Vec<(&'static str, Option<String>)> {
    let (figures, stamp) = (row.figures.as_ref(), row.stamp.as_ref());
    let engine = stamp.and_then(|stamp| stamp.engine.as_ref());
    let percentiles = |gaps: llmfleet_common::stats::Percentiles| {
        format!(
            "p50 {}, p90 {}, p99 {} ms of {}",
            figure(gaps.p50),
            figure(gaps.p90),
            figure(gaps.p99),
            gaps.n
        )
    };
    let memory = |gigabytes: f64, label: &str| {
        let context = row.context.map(|tokens| format!(" at a context of {tokens}")).unwrap_or_default();
        format!("{} GB{label}{context}", figure(gigabytes))
    };
    let settings = engine.map(|engine| {
        engine.settings.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>()
    });
    vec![
        ("reason", row.reason.clone()),
        ("method", row.imported.as_ref().map(|from| from.method.clone())),
        ("each token", figures.and_then(|figures| figures.itl_ms).map(percentiles)),
        (
            "each chunk",
            figures
                .filter(|figures| figures.itl_ms.is_none())
                .and_then(|figures| figures.chunk_gap_ms)
                .map(percentiles),
        ),
        (
            "MBU",
            row.mbu.zip(figures.and_then(|figures| figures.traffic)).map(|(mbu, traffic)| {
                format!(
                    "{} of {}, at {} a token",
                    percent(mbu),
                    traffic.limit,
                    file_size(traffic.bytes_per_token)
                )
            }),
        ),
        ("accepted", figures.and_then(|figures| figures.drafts).map(super::pairs::accepted)),
        ("speed-up", row.speedup.map(super::pairs::times)),
        ("watts cover", figures.and_then(|figures| figures.power_covers.clone())),
        (
            "sustained",
            figures.and_then(|figures| figures.sustained.as_ref()).map(|sustained| {
                sustained.course_tps.iter().map(|&tps| figure(tps) + " ").collect::<String>() + "tok/s"
            }),
        ),
        (
            "left out",
            figures.and_then(|figures| left_out(figures.discarded_runs as usize, &figures.discarded_for)),
        ),
        ("at worst", figures.map(worst_conditions)),
        (
            "sensors",
            figures.map(|figures| Vec::from_iter(figures.sensor_problems.iter().cloned()).join("; ")),
        ),
        ("power mode", stamp.and_then(|stamp| stamp.basis.power_mode.clone())),
        ("load time", row.load_s.map(|seconds| format!("{} s, from one load", figure(seconds)))),
        ("peak RAM", row.peak_mem_gb.map(|gigabytes| memory(gigabytes, ""))),
        ("GPU memory", row.peak_gpu_mem_gb.map(|gigabytes| memory(gigabytes, reserved(row)))),
        ("cached", row.cached_tokens.map(|tokens| format!("{tokens} prompt tokens"))),
        ("served as", figures.filter(|_| engine.is_none()).and_then(|figures| figures.served_model.clone())),
        ("rejected", figures.map(|figures| figures.rejected_fields.join(" "))),
        ("labels", stamp.and_then(|stamp| stamp.machine.as_ref()).map(|machine| machine.labels.join(" "))),
        ("chip", row.chip.clone()),
        ("OS", stamp.and_then(|stamp| stamp.basis.os.clone())),
        ("driver", stamp.and_then(|stamp| stamp.basis.driver.clone())),
        ("build", engine.and_then(|engine| engine.build.clone())),
        (
            "CPU features",
            engine.and_then(|engine| engine.cpu_features.as_ref()).map(|features| features.join(" ")),
        ),
        ("settings", settings.map(|settings| settings.join(" "))),
        ("result", row.round.map(|round| round.short())),
        ("sha256", row.sha256.as_ref().map(ToString::to_string)),
    ]
}
