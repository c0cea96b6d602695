//! Charts. Their coordinates are percentages, so they fit any width while their text keeps its size.

use super::figures::{Measure, Trust, figure};
use crate::language::Translate;
use crate::page::Page;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use maud::{Markup, html};

pub(crate) const COLOURS: usize = 8;
const SHAPES: usize = 4;
const MOST_TICKS: usize = 5;
const MOST_POINTS: usize = 120;
const DAY_S: f64 = 86_400.0;

/// A colour and a shape, by number. `None` is grey.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Paint(pub Option<usize>);

impl Paint {
    pub(crate) fn class(self, trust: Trust) -> String {
        let colour = self.0.map_or("cx".into(), |number| format!("c{}", number % COLOURS));
        format!("{colour} {}", trust.class()).trim_end().into()
    }

    fn shape(self) -> String {
        format!("#s{}", self.0.unwrap_or(0) / COLOURS % SHAPES)
    }

    /// The same colour, `steps` shapes further on. Grey has one shape, so it becomes the last colour.
    pub(crate) fn reshaped(self, steps: usize) -> Self {
        if steps == 0 { self } else { Self(Some(self.0.unwrap_or(COLOURS - 1) + steps * COLOURS)) }
    }

    pub(crate) fn key(self) -> Markup {
        self.key_of(Trust::default())
    }

    fn key_of(self, trust: Trust) -> Markup {
        html! { svg.key.(self.class(trust)) aria-hidden="true" { use href=(self.shape()) x="6" y="6" {} } }
    }

    /// From 0, on a scale that ends at `most`. The figure stands beside it as text.
    pub(crate) fn bar(self, measure: Measure, most: f64, trust: Trust) -> Markup {
        let at = |value: f64| share(value / most);
        html! { svg.bar.(self.class(trust)) aria-hidden="true" {
            rect y="1" height="12" width=(at(measure.value)) {}
            @if let Some([low, high]) = measure.range { line x1=(at(low)) x2=(at(high)) y1="7" y2="7" {} }
        } }
    }
}

pub(crate) fn share(share: f64) -> String {
    format!("{:.1}%", if share.is_finite() { share.clamp(0.0, 1.0) * 100.0 } else { 0.0 })
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scale {
    /// From 0, or logarithmic where the values are far apart.
    Amount,
    /// Logarithmic, with a tick at each value.
    Steps,
    /// In seconds since 1970.
    Time,
}

pub(crate) struct Point {
    pub x: Measure,
    pub y: Measure,
    pub trust: Trust,
    /// What it is, beyond its trace's name.
    pub label: String,
}

pub(crate) struct Trace {
    pub name: String,
    pub paint: Paint,
    pub points: Vec<Point>,
}

pub(crate) struct Chart<'a> {
    /// Each with its unit.
    pub x: (&'a str, Scale),
    pub y: &'a str,
    pub traces: Vec<Trace>,
    pub is_joined: bool,
    /// Names the line on which y equals x.
    pub diagonal: Option<&'a str>,
}

struct Axis {
    ends: [f64; 2],
    is_log: bool,
    ticks: Vec<(f64, String)>,
}

impl Axis {
    fn of(scale: Scale, measures: &[Measure]) -> Self {
        let least = measures.iter().map(|one| one.value).fold(f64::INFINITY, f64::min);
        let most = measures.iter().map(|one| one.top()).fold(f64::MIN_POSITIVE, f64::max);
        let (ends, is_log, mut ticks): (_, _, Vec<f64>) = match scale {
            Scale::Time => {
                let margin = ((most - least) * 0.08).max(30.0);
                ([least - margin, most + margin], false, vec![least, least.midpoint(most), most])
            }
            Scale::Steps => {
                ([least / 1.15, most * 1.15], true, measures.iter().map(|one| one.value).collect())
            }
            Scale::Amount if least > 0.0 && most / least > 50.0 => {
                let [low, high] = [least.log10().floor() as i32, most.log10().floor() as i32];
                ([10f64.powi(low), most * 1.2], true, (low..=high).map(|power| 10f64.powi(power)).collect())
            }
            Scale::Amount => {
                let most = if most < 1e-9 { 1.0 } else { most };
                let unit = 10f64.powf((most / MOST_TICKS as f64).log10().floor());
                let mut steps = [1.0, 2.0, 5.0].into_iter().map(|step| step * unit);
                let step = steps.find(|step| most / step <= MOST_TICKS as f64).unwrap_or(10.0 * unit);
                let count = (most / step).ceil();
                (
                    [0.0, count * step],
                    false,
                    (0..=count as u32).map(|number| f64::from(number) * step).collect(),
                )
            }
        };
        ticks.sort_by(f64::total_cmp);
        ticks.dedup();
        let label = |value: f64| match Timestamp::from_second(value as i64) {
            Ok(at) if scale == Scale::Time => TimeZone::UTC
                .to_datetime(at)
                .strftime(if most - least > 2.0 * DAY_S { "%F" } else { "%m-%d %H:%M" })
                .to_string(),
            _ if value >= 1e4 && value % 1e3 == 0.0 => format!("{}k", value / 1e3),
            _ => (value as f32).to_string(),
        };
        let ticks = ticks
            .iter()
            .step_by(ticks.len().div_ceil(MOST_TICKS + 1))
            .map(|&value| (value, label(value)))
            .collect();
        Self { ends, is_log, ticks }
    }

    fn place(&self, value: f64) -> f64 {
        let [low, high, value] =
            [self.ends[0], self.ends[1], value].map(|one| if self.is_log { one.ln() } else { one });
        (value - low) / (high - low)
    }

    fn title(&self, page: &Page, title: &str) -> String {
        if self.is_log { page.tf("{0}, log scale", &[&title]) } else { title.into() }
    }
}

/// Points that share a name become one trace.
pub(crate) fn traces(points: impl IntoIterator<Item = (String, Paint, Point)>) -> Vec<Trace> {
    let mut traces = Vec::<Trace>::new();
    for (name, paint, point) in points {
        match traces.iter_mut().find(|trace| trace.name == name) {
            Some(trace) => trace.points.push(point),
            None => traces.push(Trace { name, paint, points: vec![point] }),
        }
    }
    traces
}

/// Evenly spread over the list, so that a chart stays light and still shows the whole range.
pub(crate) fn thinned<Item>(page: &Page, items: Vec<Item>) -> (Vec<Item>, Markup) {
    let total = items.len();
    let kept: Vec<_> = items.into_iter().step_by(total.div_ceil(MOST_POINTS).max(1)).collect();
    let note = some_of(page, kept.len(), total);
    (kept, note)
}

pub(crate) fn some_of(page: &Page, shown: usize, total: usize) -> Markup {
    html! { @if shown < total { p.muted { (page.tf("The chart has {0} of {1}.", &[&shown, &total])) } } }
}

impl Chart<'_> {
    /// Empty with fewer than two points.
    pub(crate) fn show(mut self, page: &Page) -> Markup {
        for trace in &mut self.traces {
            trace.points.retain(|point| point.x.top().is_finite() && point.y.top().is_finite());
            trace.points.sort_by(|one, other| {
                one.x.value.total_cmp(&other.x.value).then(one.y.value.total_cmp(&other.y.value))
            });
        }
        self.traces.retain(|trace| !trace.points.is_empty());
        let points = self.traces.iter().flat_map(|trace| &trace.points);
        let (mut across, mut up): (Vec<_>, Vec<_>) = points.map(|point| (point.x, point.y)).unzip();
        if across.len() < 2 {
            return Markup::default();
        }
        if self.diagonal.is_some() {
            across.append(&mut up);
            up.clone_from(&across);
        }
        let (across, up) = (Axis::of(self.x.1, &across), Axis::of(Scale::Amount, &up));
        let (x, y) = (|value| share(across.place(value)), |value| share(1.0 - up.place(value)));
        let mark = |trace: &Trace, Point { x: along, y: height, trust, label }: &Point| {
            html! { g.(trace.paint.class(*trust)) {
                title { (trace.name) " " (label) ": " (figure(height.value)) @for word in trust.words() { ", " (page.t(word)) } }
                @if let Some([low, high]) = height.range { line.whisker x1=(x(along.value)) x2=(x(along.value)) y1=(y(low)) y2=(y(high)) {} }
                @if let Some([low, high]) = along.range { line.whisker x1=(x(low)) x2=(x(high)) y1=(y(height.value)) y2=(y(height.value)) {} }
                use href=(trace.paint.shape()) x=(x(along.value)) y=(y(height.value)) {}
            } }
        };
        html! { figure {
            div.chart { svg role="img" aria-label=(page.tf("{0} against {1}", &[&self.y, &self.x.0])) {
                g.rules {
                    @for (value, label) in &up.ticks {
                        line x2="100%" y1=(y(*value)) y2=(y(*value)) {}
                        text x="-8" y=(y(*value)) dy="4" text-anchor="end" { (label) }
                    }
                    @for (value, label) in &across.ticks {
                        line x1=(x(*value)) x2=(x(*value)) y2="100%" {}
                        text x=(x(*value)) y="100%" dy="18" text-anchor="middle" { (label) }
                    }
                }
                text x="-42" y="-14" { (up.title(page, self.y)) }
                text x="50%" y="100%" dy="38" text-anchor="middle" { (across.title(page, self.x.0)) }
                @if let Some(name) = self.diagonal {
                    line.limit y1="100%" x2="100%" {}
                    text x="86%" y="8%" text-anchor="end" { (name) }
                }
                @for trace in &self.traces {
                    @if self.is_joined { g.trace.(trace.paint.class(trace.points[0].trust)) { @for pair in trace.points.windows(2) {
                        line x1=(x(pair[0].x.value)) y1=(y(pair[0].y.value)) x2=(x(pair[1].x.value)) y2=(y(pair[1].y.value)) {}
                    } } }
                    @for point in &trace.points { (mark(trace, point)) }
                }
            } }
            ul.legend { @for trace in &self.traces { li { (trace.paint.key_of(trace.points.iter().map(|point| point.trust).min().unwrap_or_default())) (trace.name) } } }
        } }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..Default::default() })]
        #[test]
        fn an_axis_holds_every_value_and_few_ticks(powers in prop::collection::vec(-4.0..7.0f64, 1..20)) {
            let measures: Vec<_> = powers.iter().map(|&power| Measure::exact(10f64.powf(power))).collect();
            for scale in [Scale::Amount, Scale::Steps, Scale::Time] {
                let axis = Axis::of(scale, &measures);
                prop_assert!((1..=MOST_TICKS + 1).contains(&axis.ticks.len()));
                prop_assert!(measures.iter().all(|one| (-1e-9..=1.0 + 1e-9).contains(&axis.place(one.value))));
            }
        }
    }
}
