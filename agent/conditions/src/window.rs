//! What a stretch of readings says about the machine. Pure.

use llmfleet_common::{Conditions, Spoiler, Thermal};
use llmfleet_hardware::Reading;
use std::time::{Duration, Instant};

/// The kernel counts CPU time in ticks, so a short window is off by a few of them.
const TICK_SLACK_S: f64 = 0.05;
const MOST_FOREIGN_GPU_PERCENT: f64 = 20.0;
/// Of time that the host, a quota or heat took away.
const MOST_LOST_SHARE: f64 = 0.05;
const MOST_SWAPPED_BYTES_PER_SECOND: f64 = 4e6;

/// Oldest first. The first and the last were taken at its edges.
#[derive(Debug, Default)]
pub(crate) struct Window(pub Vec<(Instant, Reading)>);

/// What decides which load is foreign, and how much of it matters.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Setting {
    /// False for a server that we did not start, whose work looks like anyone else's.
    pub knows_own_work: bool,
    pub uses_gpu: bool,
    /// How busy the GPU was when our work last rested.
    pub idle_gpu_percent: Option<f64>,
}

impl Window {
    pub(crate) fn last(&self) -> Option<&Reading> {
        self.readings().next_back()
    }

    pub(crate) fn readings(&self) -> impl DoubleEndedIterator<Item = &Reading> + Clone {
        self.0.iter().map(|(_, reading)| reading)
    }

    /// A counter that went back was reset, and says nothing.
    fn growth(&self, counter: impl Fn(&Reading) -> Option<f64>) -> Option<f64> {
        let [(_, first), .., (_, last)] = self.0.as_slice() else { return None };
        Some(counter(last)? - counter(first)?).filter(|&growth| growth >= 0.0)
    }

    fn changes<State: PartialEq>(&self, state: impl Fn(&Reading) -> Option<State>) -> bool {
        let mut states = self.readings().filter_map(state);
        states.next().is_some_and(|first| states.any(|later| later != first))
    }

    pub(crate) fn span(&self) -> Duration {
        self.0.first().zip(self.0.last()).map(|(first, last)| last.0 - first.0).unwrap_or_default()
    }

    pub(crate) fn conditions(&self, setting: Setting) -> Conditions {
        let seconds = self.span().as_secs_f64();
        let states = || self.readings().map(|reading| &reading.state);
        let busy_s = self.growth(|reading| Some(reading.cpu?.busy_s));
        let own_s = self.growth(|reading| Some(reading.cpu?.own_s)).filter(|_| setting.knows_own_work);
        let foreign_s = busy_s.zip(own_s).map(|(busy, own)| (busy - own).max(0.0));
        let stolen_s = self.growth(|reading| reading.cpu?.stolen_s);
        let stolen = stolen_s.zip(busy_s).and_then(|(stolen, busy)| share(stolen, stolen + busy));
        let stalls = self.growth(|reading| Some(reading.quota?.throttled as f64));
        let quota =
            stalls.and_then(|stalls| share(stalls, self.growth(|reading| Some(reading.quota?.all as f64))?));
        let swapped =
            self.growth(|reading| reading.swap.map(|swap| swap.in_bytes as f64 + swap.out_bytes as f64));
        let slowed = self.growth(|reading| reading.throttled_s).and_then(|slowed| share(slowed, seconds));
        let slowed = slowed.map(|share| Thermal::throttled_if(share > MOST_LOST_SHARE));
        // The first reading tells of the time before the window.
        let gpu_loads: Vec<_> = self.readings().skip(1).filter_map(|one| one.foreign_gpu_percent).collect();
        let foreign_gpu = share(gpu_loads.iter().sum(), gpu_loads.len() as f64).or(setting.idle_gpu_percent);
        let foreign_gpu = foreign_gpu.filter(|_| setting.knows_own_work);
        let thermal = states().filter_map(|state| state.thermal).chain(slowed).max();
        let cpus = self.last().and_then(|reading| reading.cpu).map_or(1, |cpu| cpu.cpus);

        let spoilers = [
            (Spoiler::Throttled, thermal == Some(Thermal::Throttled)),
            (Spoiler::CpuBusy, foreign_s > Some(most_foreign_cores(cpus, setting) * seconds + TICK_SLACK_S)),
            (Spoiler::GpuBusy, foreign_gpu > Some(MOST_FOREIGN_GPU_PERCENT)),
            (
                Spoiler::CpuStolen,
                setting.knows_own_work && stolen > Some(MOST_LOST_SHARE) && stolen_s > Some(TICK_SLACK_S),
            ),
            (
                Spoiler::CpuQuota,
                setting.knows_own_work && quota > Some(MOST_LOST_SHARE) && stalls > Some(1.0),
            ),
            (Spoiler::Swapping, swapped > Some(MOST_SWAPPED_BYTES_PER_SECOND * seconds.max(1.0))),
            (
                Spoiler::PowerChanged,
                self.changes(|one| one.state.power_source) || self.changes(|one| one.state.power_mode),
            ),
        ];
        let mut problems: Vec<_> = self.readings().flat_map(|reading| &reading.problems).cloned().collect();
        problems.sort();
        problems.dedup();
        Conditions {
            thermal,
            temperature_c: self.readings().filter_map(temperature).reduce(f64::max),
            on_battery: states().filter_map(|state| Some(state.power_source? == "battery")).max(),
            low_power: states().filter_map(|state| Some(state.power_mode? == "low")).max(),
            foreign_cores: foreign_s.and_then(|foreign| share(foreign, seconds)),
            foreign_gpu_percent: foreign_gpu,
            stolen_percent: stolen.map(|share| share * 100.0),
            quota_percent: quota.map(|share| share * 100.0),
            swapped_bytes: swapped.map(|bytes| bytes as u64),
            spoilers: spoilers
                .into_iter()
                .filter_map(|(spoiler, applies)| applies.then_some(spoiler))
                .collect(),
            problems,
            ..Conditions::default()
        }
    }
}

/// Of the part that does the work: a GPU is read only where it does.
pub(crate) fn temperature(reading: &Reading) -> Option<f64> {
    reading.state.gpu_temperature_c.or(reading.state.cpu_temperature_c)
}

fn share(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

/// Decoding on the CPU goes at the pace of its slowest thread, so one busy core matters on most machines.
/// A GPU needs only a core or two to feed it.
fn most_foreign_cores(cpus: u32, setting: Setting) -> f64 {
    let cpus = f64::from(cpus);
    if setting.uses_gpu { (0.25 * cpus).max(0.5) } else { (0.08 * cpus).clamp(0.15, 0.8).max(0.02 * cpus) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use llmfleet_hardware::{CpuTime, QuotaPeriods, Swap};

    const OURS: Setting = Setting { knows_own_work: true, uses_gpu: false, idle_gpu_percent: None };

    /// Ten seconds in which our work filled two CPUs, and then `change`.
    fn spoilers(setting: Setting, change: impl Fn(&mut Reading)) -> Vec<Spoiler> {
        let reading = |busy_s| Reading {
            state: llmfleet_hardware::Conditions { power_source: Some("ac"), ..Default::default() },
            cpu: Some(CpuTime { cpus: 2, busy_s, own_s: busy_s, stolen_s: Some(0.0) }),
            quota: Some(QuotaPeriods { all: 1, throttled: 0 }),
            throttled_s: Some(7.0),
            swap: Some(Swap { in_bytes: 0, out_bytes: 1 << 30 }),
            ..Reading::default()
        };
        let (start, mut last) = (Instant::now(), reading(120.0));
        change(&mut last);
        Window(vec![(start, reading(100.0)), (start + Duration::from_secs(10), last)])
            .conditions(setting)
            .spoilers
    }

    fn foreign(seconds: f64) -> impl Fn(&mut Reading) {
        move |reading| reading.cpu.as_mut().unwrap().own_s -= seconds
    }

    #[test]
    fn each_disturbance_is_named() {
        use Spoiler::*;
        assert_eq!(spoilers(OURS, foreign(1.0)), []);
        assert_eq!(spoilers(OURS, foreign(3.0)), [CpuBusy]);
        assert_eq!(spoilers(OURS, |last| last.cpu.as_mut().unwrap().stolen_s = Some(2.0)), [CpuStolen]);
        assert_eq!(
            spoilers(OURS, |last| last.quota = Some(QuotaPeriods { all: 101, throttled: 30 })),
            [CpuQuota]
        );
        assert_eq!(spoilers(OURS, |last| last.swap.as_mut().unwrap().in_bytes = 1 << 28), [Swapping]);
        assert_eq!(spoilers(OURS, |last| last.throttled_s = Some(9.0)), [Throttled]);
        assert_eq!(spoilers(OURS, |last| last.state.thermal = Some(Thermal::Warm)), []);
        assert_eq!(spoilers(OURS, |last| last.foreign_gpu_percent = Some(60.0)), [GpuBusy]);
        assert_eq!(spoilers(OURS, |last| last.state.power_source = Some("battery")), [PowerChanged]);
    }

    #[test]
    fn load_spoils_neither_an_endpoint_nor_a_gpu_with_cores_to_spare() {
        assert_eq!(spoilers(Setting::default(), foreign(20.0)), []);
        assert_eq!(spoilers(Setting { uses_gpu: true, ..OURS }, foreign(3.0)), []);
    }

    #[test]
    fn what_was_not_read_is_unknown_and_spoils_nothing() {
        assert_eq!(spoilers(OURS, |last| *last = Reading::default()), []);
        assert_eq!(Window::default().conditions(OURS), Conditions::default());
    }
}
