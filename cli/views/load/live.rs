//! A level as it runs, on one line.

use llmfleet_common::{LiveLoad, SlotState};
use std::collections::VecDeque;

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SHOWN_SECONDS: usize = 30;

/// From zero to the highest value.
pub(super) fn sparkline(values: &[f64]) -> String {
    let highest = values.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    values.iter().map(|value| BARS[(value / highest * (BARS.len() - 1) as f64).round() as usize]).collect()
}

#[derive(Default)]
pub(crate) struct LiveView {
    /// The rate in each of the last seconds.
    rates: VecDeque<f64>,
    seconds: u32,
}

impl LiveView {
    pub(crate) fn line(&mut self, live: &LiveLoad) -> String {
        let LiveLoad { seconds, streams, completed, failed, output_tps, .. } = *live;
        if seconds < self.seconds {
            self.rates.clear();
        }
        if std::mem::replace(&mut self.seconds, seconds) != seconds {
            self.rates.push_back(output_tps as f64);
            self.rates.drain(..self.rates.len().saturating_sub(SHOWN_SECONDS));
        }
        let ttft = live.ttft_ms.map_or("-".into(), |ms| format!("{ms} ms"));
        let slots = live.slots.iter().map(|slot| match slot.state {
            SlotState::Waiting => '·',
            SlotState::Reasoning => '○',
            SlotState::Answering => '●',
            SlotState::Done => '✓',
            SlotState::Failed => '✗',
        });
        let picture =
            if live.slots.is_empty() { sparkline(self.rates.make_contiguous()) } else { slots.collect() };
        format!(
            "{streams} open, {output_tps} tok/s, TTFT {ttft}, {completed} done, {failed} failed {picture}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_remembers_a_rate_for_each_second_of_its_own_level() {
        let mut view = LiveView::default();
        let mut line = |seconds, output_tps| {
            view.line(&LiveLoad { seconds, output_tps, streams: 4, ttft_ms: Some(90), ..LiveLoad::default() })
        };
        let lines = [line(1, 0), line(1, 5), line(2, 70), line(1, 8)];
        assert_eq!(lines[2], "4 open, 70 tok/s, TTFT 90 ms, 0 done, 0 failed ▁█");
        assert!(lines[3].ends_with("failed █"));
    }
}
