//! Turns a capture of gauges into a [`Reading`].

use super::nvidia::THROTTLE_REASONS;
use super::{cgroup, conditions, field, number, pci_gpus, positive};
use crate::capture::{IOREG, MACH_COUNTERS, NVML_GAUGES, PAGE_BYTES, PROBLEMS, SMC_WATTS};
use crate::{Capture, Covers, CpuTime, Meter, MeterValue, Reading, Swap, Thermal};
use serde::{Deserialize, Serialize};

/// The unit of times in /proc on x86 and Arm.
const TICKS_PER_SECOND: f64 = 100.0;
const USUAL_PAGE_BYTES: u64 = 4096;

/// What NVML says of one card.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NvmlGauges {
    pub celsius: Option<u32>,
    pub throttle_reasons: Option<u64>,
    pub millijoules: Option<u64>,
    pub milliwatts: Option<u32>,
    pub busy_percent: Option<u32>,
    /// The processes that hold memory on it, and how many bytes.
    pub holders: Vec<(u32, Option<u64>)>,
    /// Each process that has used it since the last look, and for what percentage of the time.
    pub users: Option<Vec<(u32, u32)>>,
}

pub(crate) fn of(capture: &Capture, is_idle: bool) -> Reading {
    let mach = |key| field(capture.output(MACH_COUNTERS), key, ' ');
    let throttle_times = capture.children("/sys/devices/system/cpu").into_iter().filter_map(|cpu| {
        number::<f64>(capture.file(format!("{cpu}/thermal_throttle/package_throttle_total_time_ms"))?)
    });
    let mut reading = Reading {
        state: conditions::of(capture, &[]),
        cpu: linux_cpu(capture).or_else(|| {
            let (cpus, busy_s, own_s) =
                (number(mach("cpus")?)?, number(mach("busy_s")?)?, number(mach("own_s")?)?);
            Some(CpuTime { cpus, busy_s, own_s, stolen_s: None })
        }),
        quota: cgroup::quota_periods(capture),
        throttled_s: throttle_times.reduce(f64::max).map(|ms| ms / 1e3),
        swap: swap(capture, capture.file("/proc/vmstat").unwrap_or(capture.output(MACH_COUNTERS))),
        available_bytes: linux_available(capture).or_else(|| number(mach("available_bytes")?)),
        foreign_gpu_percent: None,
        own_gpu_bytes: None,
        meters: rapl(capture).collect(),
        problems: capture.output(PROBLEMS).lines().map(String::from).collect(),
    };
    let whole = positive(capture.output(SMC_WATTS)).map(MeterValue::Watts);
    reading.meters.extend(whole.map(|value| Meter { id: "smc".into(), covers: Covers::WholeMachine, value }));
    let apple = capture.outputs(IOREG).filter_map(|text| text.split_once("\"Device Utilization %\"="));
    let apple = apple.filter_map(|(_, rest)| number(rest.split([',', '}']).next()?));
    reading.foreign_gpu_percent = apple.filter(|_| is_idle).reduce(f64::max);
    for card in drm_cards(capture).chain(nvidia_cards(capture)) {
        let state = &mut reading.state;
        state.thermal = state.thermal.max(card.thermal);
        state.gpu_temperature_c = larger(state.gpu_temperature_c, card.celsius);
        let foreign = card.foreign_percent.or(card.busy_percent.filter(|_| is_idle));
        reading.foreign_gpu_percent = larger(reading.foreign_gpu_percent, foreign);
        reading.own_gpu_bytes =
            reading.own_gpu_bytes.into_iter().chain(card.own_bytes).reduce(u64::saturating_add);
        reading.meters.extend(card.meter.map(|value| Meter { id: card.id, covers: Covers::Gpu, value }));
    }
    reading
}

fn larger(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).reduce(f64::max)
}

/// The fields of proc_pid_stat(5) that follow the name, which may hold anything.
pub(crate) fn process_fields(stat: &str) -> impl Iterator<Item = &str> {
    stat.rsplit_once(')').map_or("", |(_, fields)| fields).split_whitespace()
}

/// A capture holds the `stat` of our own processes only.
fn own_stats(capture: &Capture) -> impl Iterator<Item = &str> {
    capture.children("/proc").into_iter().filter_map(|process| capture.file(format!("{process}/stat")))
}

/// Interrupts are left out, since our own traffic and GPU work cause them.
fn linux_cpu(capture: &Capture) -> Option<CpuTime> {
    let stat = capture.file("/proc/stat")?;
    let ticks: Vec<f64> = field(stat, "cpu", ' ')?.split_whitespace().map_while(number).collect();
    // User and system time, each with that of reaped children.
    let own = own_stats(capture).flat_map(|stat| process_fields(stat).skip(11).take(4));
    Some(CpuTime {
        cpus: stat.lines().filter(|line| line.starts_with("cpu") && !line.starts_with("cpu ")).count() as u32,
        busy_s: ticks.get(..3)?.iter().sum::<f64>() / TICKS_PER_SECOND,
        own_s: own.filter_map(number::<f64>).sum::<f64>() / TICKS_PER_SECOND,
        stolen_s: ticks.get(7).map(|stolen| stolen / TICKS_PER_SECOND),
    })
}

fn swap(capture: &Capture, counters: &str) -> Option<Swap> {
    let page_bytes = number(capture.output(PAGE_BYTES)).unwrap_or(USUAL_PAGE_BYTES);
    let bytes = |key| number::<u64>(field(counters, key, ' ')?)?.checked_mul(page_bytes);
    Some(Swap { in_bytes: bytes("pswpin")?, out_bytes: bytes("pswpout")? })
}

fn linux_available(capture: &Capture) -> Option<u64> {
    let kilobytes: u64 = number(field(capture.file("/proc/meminfo")?, "MemAvailable", ':')?)?;
    // ZFS gives its cache back on demand, but the kernel does not count it as available.
    let zfs = capture.file("/proc/spl/kstat/zfs/arcstats").and_then(|stats| field(stats, "size", ' '));
    let zfs = zfs.and_then(|row| number(row.rsplit(' ').next()?)).unwrap_or(0);
    let host = kilobytes.saturating_mul(1024).saturating_add(zfs);
    Some(cgroup::available_bytes(capture).map_or(host, |container| container.min(host)))
}

/// A package's other zones, such as its cores, are part of it.
fn rapl(capture: &Capture) -> impl Iterator<Item = Meter> {
    capture.children("/sys/class/powercap").into_iter().filter_map(move |zone| {
        let joules = |file| Some(positive(capture.file(format!("{zone}/{file}"))?)? / 1e6);
        let covers = match capture.file(format!("{zone}/name"))? {
            "dram" => Covers::Ram,
            name if name.starts_with("package") => Covers::CpuPackage,
            _ => return None,
        };
        let value =
            MeterValue::Joules { total: joules("energy_uj")?, wraps_at: joules("max_energy_range_uj") };
        Some(Meter { id: zone.into(), covers, value })
    })
}

struct Card {
    id: String,
    celsius: Option<f64>,
    thermal: Option<Thermal>,
    meter: Option<MeterValue>,
    busy_percent: Option<f64>,
    foreign_percent: Option<f64>,
    own_bytes: Option<u64>,
}

fn drm_cards(capture: &Capture) -> impl Iterator<Item = Card> {
    capture.children("/sys/class/drm").into_iter().map(move |card| {
        let folder = format!("{card}/device");
        let (celsius, thermal, watts) = pci_gpus::sensors(capture, &folder);
        let mut sensors = capture.children(&format!("{folder}/hwmon")).into_iter();
        let microjoules =
            sensors.find_map(|sensor| positive(capture.file(format!("{sensor}/energy1_input"))?));
        let counter = microjoules.map(|total| MeterValue::Joules { total: total / 1e6, wraps_at: None });
        let busy_percent = capture.file(format!("{folder}/gpu_busy_percent")).and_then(number);
        let meter = counter.or(watts.map(MeterValue::Watts));
        Card { id: folder, celsius, thermal, meter, busy_percent, foreign_percent: None, own_bytes: None }
    })
}

/// The cards that our processes hold. In a container NVML gives the host's process ids, so none is known
/// to be ours: then every card counts, and no use is known to be foreign.
fn nvidia_cards(capture: &Capture) -> impl Iterator<Item = Card> {
    let cards: Vec<NvmlGauges> = serde_json::from_str(capture.output(NVML_GAUGES)).unwrap_or_default();
    let own: Vec<u32> = own_stats(capture).filter_map(number).collect();
    let is_held = |card: &NvmlGauges| card.holders.iter().any(|(pid, _)| own.contains(pid));
    let knows_ours = cards.iter().any(is_held);
    let used = cards.iter().enumerate().filter(|(_, card)| !knows_ours || is_held(card));
    let cards = used.map(|(index, card)| {
        let thousandths = |value: f64| Some(value / 1e3).filter(|&value| value > 0.0);
        let joules = card.millijoules.and_then(|total| thousandths(total as f64));
        let watts = card.milliwatts.and_then(|now| thousandths(now.into()));
        let foreign = |users: &Vec<(u32, u32)>| {
            let others = users.iter().filter(|(pid, _)| !own.contains(pid));
            others.fold(0.0, |most, &(_, percent)| f64::max(most, percent.into()))
        };
        let held = card.holders.iter().filter(|(pid, _)| own.contains(pid));
        Card {
            id: format!("nvml{index}"),
            celsius: card.celsius.map(f64::from),
            thermal: card.throttle_reasons.map(|bits| Thermal::throttled_if(bits & THROTTLE_REASONS != 0)),
            meter: joules
                .map(|total| MeterValue::Joules { total, wraps_at: None })
                .or(watts.map(MeterValue::Watts)),
            busy_percent: card.busy_percent.map(f64::from),
            foreign_percent: card.users.as_ref().filter(|_| knows_ours).map(foreign),
            own_bytes: held.filter_map(|&(_, bytes)| bytes).reduce(u64::saturating_add),
        }
    });
    cards.collect::<Vec<_>>().into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::QuotaPeriods;
    use proptest::{prelude::*, test_runner::RngSeed};

    const FILES: [(&str, &str); 13] = [
        ("/proc/stat", "cpu  700 100 200 9000 5 6 7 50 0 0\ncpu0 1\ncpu1 1\n"),
        ("/proc/self/stat", "7 (a) b) S 1 7 0 0 0 0 0 0 0 0 30 10 5 5 20"),
        ("/proc/42/stat", "42 (server) S 7 42 0 0 0 0 0 0 0 0 200 0 0 0 20"),
        ("/proc/vmstat", "pswpin 1\npswpout 2\n"),
        ("/proc/meminfo", "MemAvailable:   8000 kB\n"),
        ("/proc/self/cgroup", "0::/job\n"),
        ("/sys/fs/cgroup/job/memory.max", "5000"),
        ("/sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 3900\n"),
        ("/sys/fs/cgroup/job/cpu.stat", "nr_periods 10\nnr_throttled 4\n"),
        ("/sys/class/powercap/intel-rapl:0/name", "package-0"),
        ("/sys/class/powercap/intel-rapl:0/energy_uj", "2000000"),
        ("/sys/class/powercap/intel-rapl:0:0/name", "core"),
        ("/sys/class/powercap/intel-rapl:0:0/energy_uj", "1000000"),
    ];

    fn linux() -> Capture {
        Capture {
            system_files: FILES.map(|(path, text)| (path.into(), text.into())).into(),
            ..Capture::default()
        }
    }

    #[test]
    fn a_container_on_linux() {
        let reading = of(&linux(), false);
        assert_eq!(reading.cpu, Some(CpuTime { cpus: 2, busy_s: 10.0, own_s: 2.5, stolen_s: Some(0.5) }));
        assert_eq!(reading.swap, Some(Swap { in_bytes: 4096, out_bytes: 8192 }));
        assert_eq!(reading.available_bytes, Some(4000));
        assert_eq!(reading.quota, Some(QuotaPeriods { all: 10, throttled: 4 }));
        assert_eq!(reading.meters.iter().map(|meter| meter.covers).collect::<Vec<_>>(), [Covers::CpuPackage]);
        assert_eq!(of(&Capture::default(), true), Reading::default());
    }

    #[test]
    fn only_our_card_counts_and_unknown_processes_are_not_foreign() {
        let read = |pid: u32, is_idle| {
            let mut capture = linux();
            let cards = format!(
                r#"[{{"holders": [[{pid}, 7]], "users": [[{pid}, 70], [9, 25]], "busy_percent": 95, "millijoules": 5}},
                    {{"holders": [[8, 1]], "users": [[8, 99]], "throttle_reasons": 64, "milliwatts": 9}}]"#
            );
            capture.merge(Capture::with_output(NVML_GAUGES, cards));
            let reading = of(&capture, is_idle);
            assert_eq!(reading.own_gpu_bytes, (pid == 42).then_some(7));
            (reading.foreign_gpu_percent, reading.state.thermal, reading.meters.len())
        };
        assert_eq!(read(42, false), (Some(25.0), None, 2));
        assert_eq!(read(31_000, false), (None, Some(Thermal::Throttled), 3));
        assert_eq!(read(31_000, true).0, Some(95.0));
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn a_broken_file_leaves_the_others_readable(file in 0..9usize, text in "(cpu|N/A|pswpin|anon|[0-9]{1,22}|[ ):\n-])*") {
            let mut capture = linux();
            capture.system_files.insert(FILES[file].0.into(), text);
            prop_assert_eq!(of(&capture, false).meters.len(), 1);
        }
    }
}
