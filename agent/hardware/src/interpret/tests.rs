use super::*;
use crate::Thermal;
use crate::capture::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const GIB: u64 = 1 << 30;

fn capture(entries: &[(&str, &str)]) -> Capture {
    let mut capture = Capture::default();
    for &(name, text) in entries {
        let place = if name.starts_with('/') { &mut capture.system_files } else { &mut capture.outputs };
        place.insert(name.into(), text.into());
    }
    capture
}

fn described(entries: &[(&str, &str)]) -> Description {
    describe(&capture(entries))
}

fn gbps(machine: &Description) -> Option<f64> {
    machine.peak().ok().map(|peak| peak.gbps)
}

/// Two performance cores with two threads each, and four efficiency cores.
fn hybrid_intel(more: &[(&str, &str)]) -> Description {
    let mut capture = capture(more);
    let mut cpuinfo = String::new();
    for (cpu, siblings) in ["0-1", "0-1", "2-3", "2-3", "4", "5", "6", "7"].into_iter().enumerate() {
        cpuinfo += &format!(
            "processor\t: {cpu}\nvendor_id\t: GenuineIntel\nmodel name\t: Core  i3\nflags\t: avx2 sse\n\n"
        );
        let folder = format!("/sys/devices/system/cpu/cpu{cpu}");
        let cache = if cpu < 4 { siblings } else { "4-7" };
        capture.system_files.insert(format!("{folder}/topology/thread_siblings_list"), siblings.into());
        capture.system_files.insert(format!("{folder}/cache/index2/shared_cpu_list"), cache.into());
    }
    capture.system_files.insert("/proc/cpuinfo".into(), cpuinfo);
    capture.system_files.insert("/proc/meminfo".into(), "MemTotal: 16777216 kB\n".into());
    describe(&capture)
}

const M5_MAX: &str = "machdep.cpu.brand_string: Apple M5 Max\nhw.memsize: 68719476736\nhw.optional.neon: 1\n\
    hw.optional.avx2_0: 0\nhw.perflevel0.name: Super\nhw.perflevel0.physicalcpu: 6\n\
    hw.perflevel1.name: Performance\nhw.perflevel1.physicalcpu: 12\n";

#[test]
fn gpu_cores_tell_apple_bins_apart() {
    let with_cores = |cores: u32| {
        let ioreg = format!(
            "  | \"gpu-core-count\" = {cores}\n\"P\" = {{\"ANEDevicePropertyNumANECores\"=16,\"A\"=1}}"
        );
        described(&[(SYSCTL, M5_MAX), ("ioreg-gpu.txt", &ioreg), (METAL_LIMIT, "51539607552\n")])
    };
    assert_eq!([32, 40, 36].map(|cores| gbps(&with_cores(cores))), [Some(460.0), Some(614.0), None]);
    let mac = with_cores(40);
    assert_eq!(mac.hardware.profile(), "m5-max-18c-40g-64gb");
    assert_eq!((mac.hardware.compute_threads, mac.neural_engine_cores), (Some(18), Some(16)));
    assert_eq!(mac.hardware.model_memory_bytes(), Some(48 * GIB));
    assert_eq!(mac.hardware.cpu_features, ["NEON"]);
    assert!(described(&[(SYSCTL, M5_MAX)]).peak().unwrap_err().contains("460 or 614 GB/s"));
}

#[test]
fn efficiency_cores_do_not_decode() {
    let text = "Chip: Apple M2\nTotal Number of Cores: 8 (4 performance and 4 efficiency)\nMemory: 8 GB\n";
    let mac = described(&[("system_profiler.txt", text)]).hardware;
    assert_eq!((mac.cpu_cores, mac.compute_threads, mac.gpu_cores), (Some(8), Some(4), None));
    let pc = hybrid_intel(&[]).hardware;
    assert_eq!((pc.cpu_cores, pc.compute_threads, pc.cpu_limit), (Some(6), Some(2), None));
    assert_eq!((pc.chip.unwrap(), pc.cpu_features), ("Core i3".into(), vec!["AVX2".into()]));
}

#[test]
fn an_unknown_chip_gets_no_figure_but_the_one_stated() {
    let future = (SYSCTL, "machdep.cpu.brand_string: Apple M9 Max");
    assert_eq!(described(&[future]).peak().unwrap_err(), "Apple M9 Max is not in the bandwidth table");
    assert_eq!(
        described(&[future, (STATED_PEAK, "900")]).hardware.accelerators[0].bandwidth_gbps,
        Some(900.0)
    );
    assert_eq!(
        gbps(&described(&[(SYSCTL, "machdep.cpu.brand_string: Apple M1"), (STATED_PEAK, "900")])),
        Some(68.0)
    );
    assert_eq!(gbps(&hybrid_intel(&[(STATED_PEAK, "89.6")])), Some(89.6));
    assert!(described(&[future, (STATED_PEAK, "fast")]).problems[0].contains("was ignored"));
    assert_eq!(described(&[(SYSCTL, "machdep.cpu.brand_string: Apple M1 (Virtual)")]).gpus, []);
}

#[test]
fn the_tightest_limit_on_the_way_up_counts() {
    let v2 = hybrid_intel(&[
        ("/proc/self/cgroup", "0::/pods/ours\n"),
        ("/sys/fs/cgroup/pods/memory.max", "4294967296\n"),
        ("/sys/fs/cgroup/pods/ours/memory.max", "max\n"),
        ("/sys/fs/cgroup/pods/theirs/memory.max", "1\n"),
        ("/sys/fs/cgroup/pods/cpu.max", "max 100000\n"),
        ("/sys/fs/cgroup/pods/ours/cpu.max", "150000 100000\n"),
    ]);
    assert_eq!((v2.hardware.profile().as_str(), v2.hardware.compute_threads), ("i3-1c-4gb", Some(1)));
    let v1 = hybrid_intel(&[
        ("/proc/self/cgroup", "4:memory:/docker/x\n2:cpu,cpuacct:/docker/x\n"),
        ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "400000\n"),
        ("/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
    ]);
    assert_eq!(v1.hardware.profile(), "i3-4c-16gb");
    let pinned = |list| hybrid_intel(&[("/proc/self/status", list)]).hardware.compute_threads;
    assert_eq!([pinned("Cpus_allowed_list:\t0-1,7"), pinned("Cpus_allowed_list:\t4-6")], [Some(1), Some(3)]);
}

#[test]
fn nvidia_bandwidth_comes_from_the_card_and_else_from_an_exact_name() {
    let card = |row: &str| {
        let csv = format!("name, memory.total [MiB], clocks.max.memory [MHz], memory.bus_width\n{row}");
        gbps(&described(&[(NVIDIA_CSV, &csv)]))
    };
    assert_eq!(card("NVIDIA Unheard Of, 8192 MiB, 10000 MHz, 256"), Some(640.0));
    assert_eq!(card("NVIDIA GeForce RTX 4070, 12282, 10000, [N/A]"), Some(480.0));
    assert_eq!(card("NVIDIA GeForce RTX 4070, 12282, [N/A], [N/A]"), None);
    assert_eq!(card("NVIDIA GeForce RTX 3060, 8192, [N/A], 0"), Some(240.0));
    assert_eq!(card("NVIDIA GeForce RTX 4090 Laptop GPU, [N/A], [N/A], [N/A]"), Some(576.0));
    assert_eq!(card("NVIDIA GeForce RTX 4090 D, 24564, 10501, [N/A]"), None);
    assert_eq!(card("NVIDIA H200, 143771, 1600, 6016"), Some(4800.0));
    assert_eq!(card("NVIDIA L4, 23034, [N/A], [N/A]\nNVIDIA A40, 46068, [N/A], [N/A]"), None);
}

#[test]
fn a_model_gets_one_mig_instance() {
    let csv = (NVIDIA_CSV, "name, memory.total, mig.mode.current\nNVIDIA H100 PCIe, 81559, Enabled");
    let split =
        described(&[csv, (NVIDIA_LIST, "GPU 0: NVIDIA H100 PCIe\n  MIG 1g.10gb+me Device 0:\n")]).hardware;
    assert_eq!((split.model_memory_bytes(), split.accelerators[0].bandwidth_gbps), (Some(10 * GIB), None));
    assert_eq!(described(&[csv]).hardware.model_memory_bytes(), None);
}

#[test]
fn chips_with_a_gpu_built_in_count_their_memory_once() {
    let ram = ("/proc/meminfo", "MemTotal: 8388608 kB");
    let spark = described(&[ram, (NVIDIA_CSV, "name, memory.total\nNVIDIA GB10, [N/A]")]);
    assert_eq!((spark.hardware.model_memory_bytes(), gbps(&spark)), (Some(8 * GIB), Some(273.2)));
    assert_eq!(spark.hardware.profile(), "gb10-8gb");
    let silent =
        described(&[("/sys/class/dmi/id/product_name", "NVIDIA_DGX_Spark"), (PROBLEMS, nvidia::SILENT)]);
    assert_eq!(silent.gpus, []);
    let tree = ("/proc/device-tree/compatible", "nvidia,p3768-0000+p3767-0005-super\0nvidia,tegra234\0");
    let jetson = described(&[ram, tree, (NVIDIA_CSV, "name, memory.total\nOrin (nvgpu), [N/A]")]);
    assert_eq!((jetson.gpus.len(), jetson.hardware.profile().as_str()), (1, "jetson-orin-nano-8gb"));
    assert!(jetson.peak().unwrap_err().contains("68.2 or 102.4"));
}

#[test]
fn a_card_counts_and_the_display_chips_beside_it_do_not() {
    let machine = described(&[
        ("/sys/class/drm/card0/device/uevent", "DRIVER=ast\nPCI_ID=1A03:2000"),
        ("/sys/class/drm/card1/device/uevent", "DRIVER=i915\nPCI_ID=8086:A780\nPCI_SLOT_NAME=0000:00:02.0"),
        ("/sys/class/drm/card2/device/uevent", "DRIVER=amdgpu\nPCI_ID=1002:744C"),
        ("/sys/class/drm/card2/device/revision", "0xcc\n"),
        ("/sys/class/drm/card2/device/mem_info_vram_total", "21474836480\n"),
        ("/sys/class/drm/card2/device/mem_info_gtt_total", "68719476736\n"),
        ("/sys/class/drm/card3/device/uevent", "DRIVER=amdgpu\nPCI_ID=1002:164E"),
        ("/sys/class/drm/card3/device/mem_info_vram_total", "536870912\n"),
        ("/sys/class/drm/card3/device/mem_info_gtt_total", "68719476736\n"),
    ]);
    assert_eq!(
        (machine.hardware.profile().as_str(), gbps(&machine)),
        ("unknown-rx-7900-xt-20gb", Some(800.0))
    );
    let memory: Vec<_> = machine.gpus.iter().map(|gpu| gpu.memory_bytes).collect();
    assert_eq!(memory, [None, Some(20 * GIB), Some(64 * GIB)]);
}

#[test]
fn thermal_is_the_worst_verdict_and_unknown_without_one() {
    let thermal = |entries: &[_]| described(entries).conditions.thermal;
    let reasons = |bits: &str| {
        described(&[(NVIDIA_CSV, &format!("name, clocks_event_reasons.active\nL4, 0x1\nL4, {bits}"))])
            .conditions
            .thermal
    };
    assert_eq!([reasons("0x4"), reasons("0x20")], [Some(Thermal::Nominal), Some(Thermal::Throttled)]);
    assert_eq!(thermal(&[(THERMAL_PRESSURE, "1\n")]), Some(Thermal::Warm));
    assert_eq!(thermal(&[("pmset-therm.txt", "Note: No thermal warning level has been recorded")]), None);
    let cpu = [
        ("/sys/class/hwmon/hwmon3/name", "coretemp\n"),
        ("/sys/class/hwmon/hwmon3/temp1_input", "100000\n"),
        ("/sys/class/hwmon/hwmon3/temp1_crit", "100000\n"),
    ];
    assert_eq!([thermal(&cpu), thermal(&cpu[..2])], [Some(Thermal::Throttled), None]);
    let mac = described(&[
        ("pmset-g.txt", " lowpowermode         1\n"),
        ("pmset-batt.txt", "Now drawing from 'Battery Power'"),
    ]);
    assert_eq!((mac.conditions.power_source, mac.conditions.power_mode), (Some("battery"), Some("low")));
}

#[test]
fn nothing_read_is_nothing_known() {
    assert_eq!(described(&[]), Description::default());
}

const NAMES: [&str; 14] = [
    SYSCTL,
    NVIDIA_CSV,
    NVIDIA_LIST,
    NVIDIA_XML,
    ROCM_SMI,
    STATED_PEAK,
    "ioreg-a.txt",
    "system_profiler.txt",
    "llama-bench.csv",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/proc/self/cgroup",
    "/sys/fs/cgroup/cpu.max",
    "/sys/class/drm/card0/device/uevent",
];
const PIECES: [&str; 30] = [
    "\n",
    "\n\n",
    ":",
    ",",
    " ",
    "(",
    "é",
    "0",
    "-1",
    "NaN",
    "4294967295",
    "18446744073709551615",
    "[N/A]",
    "processor: 0\n",
    "CPU part: ",
    "MemTotal: ",
    "hw.memsize: ",
    "hw.physicalcpu: ",
    "Memory: ",
    " GB",
    "Chip: Apple M3 Max\n",
    "Total Number of Cores: ",
    "\"gpu-core-count\" = ",
    "name,memory.total\nL4,",
    "name,clocks.max.memory\nL4,",
    "GPU 0: L4\n MIG 1g.",
    "gb",
    "<gpu id=<product_name>",
    "</product_name>",
    "DRIVER=amdgpu\nPCI_ID=1002:",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn damaged_output_gives_no_panic_and_no_zero(
        files in prop::collection::vec((prop::sample::select(&NAMES[..]), prop::collection::vec(prop::sample::select(&PIECES[..]), 0..8)), 0..6)
    ) {
        let texts: Vec<_> = files.iter().map(|(name, pieces)| (*name, pieces.concat())).collect();
        let machine = described(&texts.iter().map(|(name, text)| (*name, text.as_str())).collect::<Vec<_>>());
        let hardware = &machine.hardware;
        prop_assert!(![hardware.cpu_cores, hardware.compute_threads, hardware.gpu_cores].contains(&Some(0)));
        prop_assert!(hardware.memory_bytes != Some(0) && hardware.model_memory_bytes() != Some(0));
        prop_assert!(gbps(&machine).is_none_or(|gbps| gbps > 0.0 && gbps.is_finite()));
        prop_assert!(!hardware.profile().is_empty());
    }
}
