//! From a candidate's answers and its speed to the figure of each metric.

use super::Metric;
use crate::speed::joint_gb;
use llmfleet_analysis::coverage::Status;
use llmfleet_analysis::quality::Estimate;
use llmfleet_analysis::results::Row;
use llmfleet_analysis::statistics::{clustered_mean, mean};
use llmfleet_common::stats::Spread;
use llmfleet_common::{ItemScore, Scores, Usage, Variant};
use std::collections::BTreeMap;

/// AI_Eval's.
const PASS_MARK: f64 = 0.6;
pub(super) const MARKED: &str = "its speed result is marked";

/// One candidate on one machine.
pub struct Trial<'a> {
    pub variant: &'a Variant,
    /// Whether the request names it as the model in use.
    pub is_current: bool,
    /// The error says why there are none.
    pub answers: Result<&'a Answers, &'a str>,
    pub speed: Option<&'a Row>,
}

pub struct Answers {
    pub scores: Scores,
    /// One for each of the scores' items.
    pub readings: Vec<Reading>,
}

/// What one answer shows beside its score.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// Of the scorers that apply to its scenario. `None` where one gave no mark.
    pub marks: BTreeMap<Metric, Option<f64>>,
    pub usage: Usage,
    pub total_ms: Option<f64>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Figure {
    pub value: f64,
    pub ci95: Option<[f64; 2]>,
    /// Scenarios, or runs of a speed measurement.
    pub n: Option<u32>,
    pub note: Option<String>,
}

impl From<Estimate> for Figure {
    fn from(Estimate { score, n, ci95 }: Estimate) -> Self {
        Self { value: score, ci95: Some(ci95), n: Some(n), note: None }
    }
}

impl Figure {
    /// `doubt` is a margin that it has beside that of its own spread, as a share.
    fn around(value: f64, spread: Spread, doubt: f64) -> Self {
        let interval = |margin: f64| [(value * (1.0 - margin)).max(0.0), value * (1.0 + margin)];
        let margin = spread.relative_margin().map(|margin| margin.hypot(doubt));
        Self {
            value,
            ci95: margin.filter(|margin| margin.is_finite()).map(interval),
            n: Some(spread.n),
            note: None,
        }
    }
}

impl Trial<'_> {
    /// The error says why it is not measured. A figure of only some of the answers is none.
    pub(super) fn figure(&self, metric: Metric, max_seconds: f64) -> Result<Figure, String> {
        let figure = match metric {
            Metric::OverallScore => self.of_scores(|score| score),
            Metric::PassRate => self.of_scores(|score| f64::from(score >= PASS_MARK - 1e-9)),
            Metric::TokensPerSecond => {
                let spread = self.speed()?.figures.as_ref().and_then(|figures| figures.tg_tps);
                let spread = spread.ok_or("its decode speed is unknown")?;
                Ok(Figure::around(spread.median, spread, 0.0))
            }
            Metric::MemoryGb => self.memory(),
            Metric::Latency => {
                let spread = Spread::of(self.by_scenario(|one| self.seconds(one).map(Some))?);
                spread
                    .map(|spread| Figure::around(spread.mean, spread, self.doubt_of_speed()))
                    .ok_or_else(|| "it has no answer".into())
            }
            Metric::LatencyScore => {
                self.share(|one| Ok(Some((2.0 - self.seconds(one)? / max_seconds).clamp(0.0, 1.0))))
            }
            _ => self.share(|one| {
                one.marks
                    .get(&metric)
                    .map(|mark| mark.ok_or_else(|| "an answer was not marked".into()))
                    .transpose()
            }),
        }?;
        Ok(Figure { note: figure.note.or_else(|| self.remark(metric)), ..figure })
    }

    /// Only where every scenario was answered and scored.
    pub(super) fn whole_answers(&self) -> Result<&Answers, String> {
        let answers = self.answers?;
        let items = &answers.scores.items;
        let lacking: Vec<_> = items.iter().filter(|one| one.score.is_none() || one.lack.is_some()).collect();
        let Some(first) = lacking.first() else {
            return if items.is_empty() { Err("it has no answer".into()) } else { Ok(answers) };
        };
        let cause = first.detail.as_ref().map(|detail| format!(" (`{}`: {detail})", first.id));
        let (lacking, asked) = (lacking.len(), items.len());
        Err(format!("no score for {lacking} of {asked} answers{}", cause.unwrap_or_default()))
    }

    fn of_scores(&self, figure: impl Fn(f64) -> f64) -> Result<Figure, String> {
        let items = &self.whole_answers()?.scores.items;
        let estimate = Estimate::of(items, |one| one.score.map(&figure));
        estimate.map(Figure::from).ok_or_else(|| "no scenario says what it expects".into())
    }

    /// Each scenario's mean over its repeats, which are not independent.
    fn by_scenario(
        &self,
        read: impl Fn(&Reading) -> Result<Option<f64>, String>,
    ) -> Result<Vec<f64>, String> {
        let answers = self.whole_answers()?;
        let mut scenarios = BTreeMap::<&str, Vec<f64>>::new();
        for (ItemScore { id, .. }, reading) in answers.scores.items.iter().zip(&answers.readings) {
            scenarios.entry(id).or_default().extend(read(reading)?);
        }
        Ok(scenarios.into_values().filter_map(mean).collect())
    }

    fn share(&self, read: impl Fn(&Reading) -> Result<Option<f64>, String>) -> Result<Figure, String> {
        let observations: Vec<_> = self.by_scenario(read)?.into_iter().map(Into::into).collect();
        let mean = clustered_mean(&observations);
        let mean = mean.ok_or("it applies to no scenario")?;
        Ok(Estimate { score: mean.value, n: mean.n, ci95: mean.interval() }.into())
    }

    fn speed(&self) -> Result<&Row, String> {
        let row = self.speed.ok_or("its speed was not measured")?;
        let why = || row.reason.clone().unwrap_or_else(|| format!("its speed result is {}", row.status));
        if row.status.is_covered() { Ok(row) } else { Err(why()) }
    }

    /// A local model answers several questions at once, on any machine, so its own timings say little.
    fn seconds(&self, reading: &Reading) -> Result<f64, String> {
        if self.variant.endpoint().is_some() {
            return reading.total_ms.map(|ms| ms / 1e3).ok_or_else(|| "an answer was not timed".into());
        }
        let (row, Usage { prompt_tokens, output_tokens, .. }) = (self.speed()?, reading.usage);
        let time =
            |tokens: Option<u64>, rate: Option<f64>| Some(tokens? as f64 / rate.filter(|rate| *rate > 0.0)?);
        let times = time(prompt_tokens, row.pp_tps).zip(time(output_tokens, row.tg_tps));
        times.map(|(prefill, decode)| prefill + decode).ok_or_else(|| "its server counted no tokens".into())
    }

    /// The wider margin of the two speeds that a local model's latency is worked out from.
    fn doubt_of_speed(&self) -> f64 {
        let row = self.speed.filter(|_| self.variant.endpoint().is_none());
        let spreads =
            row.and_then(|row| row.figures.as_ref()).into_iter().flat_map(|own| [own.pp_tps, own.tg_tps]);
        spreads.filter_map(|spread| spread?.relative_margin()).fold(0.0, f64::max)
    }

    fn memory(&self) -> Result<Figure, String> {
        match self.variant.endpoint() {
            Some(endpoint) if endpoint.is_loopback() => {
                return Err("the memory of a server that llmfleet did not start is unknown".into());
            }
            Some(_) => {
                self.whole_answers()?;
                return Ok(Figure { note: Some("it is hosted elsewhere".into()), ..Figure::default() });
            }
            None => {}
        }
        let row = self.speed()?;
        if row.memory_reserved == Some(true) {
            return Err(format!("{} reserves memory, so its peak is not what the model needs", row.runtime));
        }
        let peak = joint_gb(row.peak_mem_gb, row.peak_gpu_mem_gb, row.gpu_percent);
        Ok(Figure { value: peak.ok_or("its peak memory could not be read")?, ..Figure::default() })
    }

    fn remark(&self, metric: Metric) -> Option<String> {
        let is_latency = matches!(metric, Metric::Latency | Metric::LatencyScore);
        if is_latency && self.variant.endpoint().is_some() {
            return Some("timed with several requests at once".into());
        }
        let row = self.speed.filter(|_| metric.needs_speed())?;
        let method =
            is_latency.then(|| "worked out from the answers' tokens and the measured speed".to_owned());
        let marks = row.reason.as_ref().filter(|_| row.status == Status::Marked);
        let marks = marks.map(|marks| format!("{MARKED}: {marks}"));
        method.into_iter().chain(marks).reduce(|method, marks| format!("{method}; {marks}"))
    }
}
