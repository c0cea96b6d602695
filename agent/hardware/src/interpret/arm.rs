//! The names of Arm cores, which Linux gives only as numbers.

const ARM_LIMITED: u64 = 0x41;

/// Arm's own part numbers, as `lscpu` names them.
const PARTS: [(u64, &str); 28] = [
    (0xd03, "Cortex-A53"),
    (0xd05, "Cortex-A55"),
    (0xd07, "Cortex-A57"),
    (0xd08, "Cortex-A72"),
    (0xd09, "Cortex-A73"),
    (0xd0a, "Cortex-A75"),
    (0xd0b, "Cortex-A76"),
    (0xd0c, "Neoverse-N1"),
    (0xd0d, "Cortex-A77"),
    (0xd40, "Neoverse-V1"),
    (0xd41, "Cortex-A78"),
    (0xd42, "Cortex-A78AE"),
    (0xd44, "Cortex-X1"),
    (0xd46, "Cortex-A510"),
    (0xd47, "Cortex-A710"),
    (0xd48, "Cortex-X2"),
    (0xd49, "Neoverse-N2"),
    (0xd4d, "Cortex-A715"),
    (0xd4e, "Cortex-X3"),
    (0xd4f, "Neoverse-V2"),
    (0xd80, "Cortex-A520"),
    (0xd81, "Cortex-A720"),
    (0xd82, "Cortex-X4"),
    (0xd83, "Neoverse-V3AE"),
    (0xd84, "Neoverse-V3"),
    (0xd85, "Cortex-X925"),
    (0xd87, "Cortex-A725"),
    (0xd8e, "Neoverse-N3"),
];

/// The in-order cores, which hold faster ones back.
pub(super) const LITTLE_CORES: [&str; 4] = ["Cortex-A53", "Cortex-A55", "Cortex-A510", "Cortex-A520"];

pub(super) fn core_name(implementer: u64, part: u64) -> String {
    let known = PARTS.iter().find(|(number, _)| implementer == ARM_LIMITED && *number == part);
    known.map_or_else(|| format!("Arm {implementer:02x}:{part:03x}"), |(_, name)| name.to_string())
}
