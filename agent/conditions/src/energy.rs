//! Mean power over the end of a window, from the meters that lasted through it.

use crate::window::Window;
use llmfleet_common::Power;
use llmfleet_hardware::{Covers, Meter, MeterValue, Reading};
use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// Counters move about ten times a second.
const SHORTEST_SPAN: Duration = Duration::from_millis(300);

impl Window {
    /// `None` unless a meter covers the part that did the work.
    pub(crate) fn power_over_last(&self, span: Duration, uses_gpu: bool) -> Option<Power> {
        let (end, last) = self.0.last()?;
        let readings = &self.0[self.0.partition_point(|(at, _)| *end - *at > span)..];
        let seconds = Some(*end - readings.first()?.0).filter(|&span| span >= SHORTEST_SPAN)?.as_secs_f64();
        let total = |meter: &Meter| {
            readings.windows(2).map(|pair| joules(&meter.id, &pair[0], &pair[1])).sum::<Option<f64>>()
        };
        // A counter that stands still is switched off.
        let used = |meter| Some((meter, total(meter).filter(|&joules| joules > 0.0)?));
        let used: Vec<(&Meter, f64)> = last.meters.iter().filter_map(used).collect();
        let covered: BTreeSet<_> = used.iter().map(|(meter, _)| meter.covers).collect();
        let worker = if uses_gpu { Covers::Gpu } else { Covers::CpuPackage };
        (covered.contains(&worker) || covered.contains(&Covers::WholeMachine)).then(|| Power {
            watts: used.iter().map(|(_, joules)| joules).sum::<f64>() / seconds,
            covers: covered.into_iter().map(name).collect::<Vec<_>>().join(" + "),
        })
    }
}

fn joules(id: &str, before: &(Instant, Reading), after: &(Instant, Reading)) -> Option<f64> {
    let value = |reading: &Reading| Some(reading.meters.iter().find(|meter| meter.id == id)?.value);
    match (value(&before.1)?, value(&after.1)?) {
        (MeterValue::Joules { total: from, .. }, MeterValue::Joules { total: to, wraps_at }) => {
            Some(to - from + if to < from { wraps_at? } else { 0.0 })
        }
        // A figure in watts is a mean of the time just before it.
        (_, MeterValue::Watts(watts)) => Some(watts * (after.0 - before.0).as_secs_f64()),
        _ => None,
    }
}

fn name(covers: Covers) -> &'static str {
    match covers {
        Covers::CpuPackage => "CPU package",
        Covers::Ram => "RAM",
        Covers::Gpu => "GPU",
        Covers::WholeMachine => "whole machine",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A reading each second, of a package's counter and a GPU's watts.
    fn power(values: &[(f64, Option<f64>)], seconds: f64, uses_gpu: bool) -> Option<(f64, String)> {
        let start = Instant::now();
        let reading = |(&(total, watts), second): (&(f64, Option<f64>), u64)| {
            let package = (Covers::CpuPackage, MeterValue::Joules { total, wraps_at: Some(1000.0) });
            let meters =
                watts.map(|watts| (Covers::Gpu, MeterValue::Watts(watts))).into_iter().chain([package]);
            let meters =
                meters.map(|(covers, value)| Meter { id: name(covers).into(), covers, value }).collect();
            (start + Duration::from_secs(second), Reading { meters, ..Reading::default() })
        };
        let window = Window(values.iter().zip(0..).map(reading).collect());
        let power = window.power_over_last(Duration::from_secs_f64(seconds), uses_gpu)?;
        Some((power.watts, power.covers))
    }

    #[test]
    fn prefill_is_left_out_and_a_counter_may_wrap() {
        let values = [(800.0, Some(20.0)), (970.0, Some(400.0)), (990.0, Some(200.0)), (10.0, Some(200.0))];
        assert_eq!(power(&values, 2.5, true), Some((220.0, "CPU package + GPU".into())));
        assert_eq!(power(&values, 0.5, true), None);
    }

    #[test]
    fn a_meter_that_misses_the_work_or_stands_still_gives_nothing() {
        assert_eq!(power(&[(1.0, None), (31.0, None)], 9.0, false), Some((30.0, "CPU package".into())));
        assert_eq!(power(&[(1.0, None), (31.0, None)], 9.0, true), None);
        assert_eq!(power(&[(1.0, None), (1.0, None)], 9.0, false), None);
    }
}
