//! What changes on a Mac while a model runs: Mach's counters, the SMC's power figure and a few tools.

use super::macos::{ioreg, power_mode, power_source, thermal_pressure};
use crate::capture::{MACH_COUNTERS, PAGE_BYTES, SMC_WATTS};
use crate::gauges::{Pace, Source};
use crate::{Capture, Workload};
use std::ffi::{CStr, c_char, c_void};
use std::mem::{MaybeUninit, zeroed};
use std::time::Duration;

/// Each look starts a program.
const TOOL_PERIOD: Duration = Duration::from_secs(15);
const TICKS_PER_SECOND: f64 = 100.0;
const MOST_MEMBERS: usize = 4096;

unsafe extern "C" {
    static mach_task_self_: u32;
    safe fn mach_host_self() -> u32;
    fn mach_timebase_info(ratio: *mut [u32; 2]) -> i32;
}

#[link(name = "IOKit", kind = "framework")]
unsafe extern "C" {
    fn IOServiceMatching(class: *const c_char) -> *mut c_void;
    fn IOServiceGetMatchingService(port: u32, matching: *mut c_void) -> u32;
    fn IOServiceOpen(service: u32, task: u32, kind: u32, connection: *mut u32) -> i32;
    safe fn IOObjectRelease(object: u32) -> i32;
    safe fn IOServiceClose(connection: u32) -> i32;
    fn IOConnectCallStructMethod(
        connection: u32,
        selector: u32,
        input: *const SmcMessage,
        input_bytes: usize,
        output: *mut SmcMessage,
        output_bytes: *mut usize,
    ) -> i32;
}

pub(crate) fn gauges(workload: &Workload) -> Vec<Source> {
    let (host, group, smc) = (mach_host_self(), workload.process_group, Smc::open());
    let watts = move || Some(Capture::with_output(SMC_WATTS, smc.as_ref()?.system_watts()?.to_string()));
    let mut sources = vec![
        Source::new("the kernel", Pace::Always, move || counters(host, group).unwrap_or_default()),
        Source::new("the thermal notification", Pace::Always, thermal_pressure),
        Source::new("the SMC", Pace::Always, move || watts().unwrap_or_default()),
        Source::new("the power supply", Pace::Always, power_source),
        Source::new("pmset", Pace::Every(TOOL_PERIOD), power_mode),
    ];
    let gpu_load = || ioreg("ioreg-accelerator.txt", "AGXAccelerator", &["Device Utilization"]);
    sources.extend(workload.gpu.as_ref().map(|_| Source::new("ioreg", Pace::WhenIdle, gpu_load)));
    sources
}

fn counters(host: u32, group: Option<u32>) -> Option<Capture> {
    let (mut ticks, mut tick_count) = ([0_u32; 4], libc::HOST_CPU_LOAD_INFO_COUNT);
    // SAFETY: zeroes are valid for all its fields.
    let (mut memory, mut memory_count) =
        (unsafe { zeroed::<libc::vm_statistics64>() }, libc::HOST_VM_INFO64_COUNT);
    // SAFETY: each buffer is writable for the stated count of integers.
    let statuses = unsafe {
        [
            libc::host_statistics(host, libc::HOST_CPU_LOAD_INFO, ticks.as_mut_ptr().cast(), &mut tick_count),
            libc::host_statistics64(host, libc::HOST_VM_INFO64, (&raw mut memory).cast(), &mut memory_count),
        ]
    };
    (statuses == [0, 0]).then_some(())?;
    let [user, system, _idle, nice] = ticks.map(f64::from);
    let (swapped_in, swapped_out) = (memory.swapins, memory.swapouts);
    let text = format!(
        "cpus {}\nbusy_s {}\nown_s {}\npswpin {swapped_in}\npswpout {swapped_out}\navailable_bytes {}\n",
        sysctl(c"hw.logicalcpu")?,
        (user + system + nice) / TICKS_PER_SECOND,
        own_seconds(group),
        sysctl(c"hw.memsize")? / 100 * sysctl(c"kern.memorystatus_level")?,
    );
    let mut capture = Capture::with_output(MACH_COUNTERS, text);
    capture.merge(Capture::with_output(PAGE_BYTES, sysctl(c"hw.pagesize")?.to_string()));
    Some(capture)
}

/// Serves integers of either width, since Macs are little-endian.
fn sysctl(name: &CStr) -> Option<u64> {
    let (mut value, mut bytes) = (0_u64, size_of::<u64>());
    // SAFETY: the value is writable for the stated number of bytes.
    let status = unsafe {
        libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut bytes, std::ptr::null_mut(), 0)
    };
    (status == 0).then_some(value)
}

fn own_seconds(group: Option<u32>) -> f64 {
    let mut pids = vec![0; MOST_MEMBERS];
    if let Some(group) = group {
        let bytes = size_of_val(pids.as_slice()) as i32;
        // SAFETY: the buffer is writable for the stated number of bytes.
        unsafe { libc::proc_listpgrppids(group.cast_signed(), pids.as_mut_ptr().cast(), bytes) };
    }
    pids.retain(|&pid| pid > 0);
    pids.push(std::process::id().cast_signed());
    let time = |pid| {
        let mut usage = MaybeUninit::<libc::rusage_info_v1>::zeroed();
        // SAFETY: the buffer has the type that the flavour names, and zeroes are valid for all its fields.
        let used = unsafe {
            libc::proc_pid_rusage(pid, libc::RUSAGE_INFO_V1, usage.as_mut_ptr().cast());
            usage.assume_init()
        };
        used.ri_user_time + used.ri_system_time + used.ri_child_user_time + used.ri_child_system_time
    };
    let mut nanoseconds_per_unit = [1, 1];
    // SAFETY: the structure is these two integers.
    unsafe { mach_timebase_info(&mut nanoseconds_per_unit) };
    let [numerator, denominator] = nanoseconds_per_unit.map(f64::from);
    pids.into_iter().map(time).sum::<u64>() as f64 * numerator / denominator / 1e9
}

/// The 80 bytes that go to the SMC and come back.
#[repr(C)]
#[derive(Default)]
struct SmcMessage {
    key: u32,
    version_and_limits: [u32; 6],
    data_bytes: u32,
    data_type: u32,
    attributes: u32,
    result: u8,
    status: u8,
    command: u8,
    index: u32,
    data: [[u8; 4]; 8],
}

struct Smc(u32);

impl Smc {
    const SELECTOR: u32 = 2;
    const READ_DATA: u8 = 5;
    const READ_TYPE: u8 = 9;

    fn open() -> Option<Self> {
        let mut connection = 0;
        // SAFETY: the name is a C string, the lookup consumes the dictionary, and the connection can be written.
        let status = unsafe {
            let service = IOServiceGetMatchingService(0, IOServiceMatching(c"AppleSMC".as_ptr()));
            let status = IOServiceOpen(service, mach_task_self_, 0, &mut connection);
            IOObjectRelease(service);
            status
        };
        (status == 0).then(|| Self(connection))
    }

    fn system_watts(&self) -> Option<f32> {
        let key = u32::from_be_bytes(*b"PSTR");
        let kind = self.call(&SmcMessage { key, command: Self::READ_TYPE, ..SmcMessage::default() })?;
        (kind.data_type == u32::from_be_bytes(*b"flt ")).then_some(())?;
        let read = SmcMessage {
            key,
            command: Self::READ_DATA,
            data_bytes: kind.data_bytes,
            ..SmcMessage::default()
        };
        Some(f32::from_le_bytes(self.call(&read)?.data[0]))
    }

    fn call(&self, input: &SmcMessage) -> Option<SmcMessage> {
        const _: () = assert!(size_of::<SmcMessage>() == 80);
        let (mut output, mut bytes) = (SmcMessage::default(), size_of::<SmcMessage>());
        // SAFETY: both messages have the stated size.
        let status = unsafe {
            IOConnectCallStructMethod(self.0, Self::SELECTOR, input, bytes, &mut output, &mut bytes)
        };
        (status == 0 && output.result == 0).then_some(output)
    }
}

impl Drop for Smc {
    fn drop(&mut self) {
        IOServiceClose(self.0);
    }
}
