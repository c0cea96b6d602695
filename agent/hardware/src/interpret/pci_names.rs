//! The names of AMD's and Intel's GPUs, as in libdrm's `amdgpu.ids` and the PCI ID list.

/// Device, name, and the revisions that bear it; none means all. One device id covers several products.
type Products = &'static [(u64, &'static str, &'static [u64])];

pub(super) const AMD: Products = &[
    (0x150e, "Radeon 880M", &[0xc4, 0xd2]),
    (0x150e, "Radeon 890M", &[0xc1, 0xc5, 0xc6, 0xc7, 0xd1, 0xd3, 0xe1, 0xe3, 0xe4, 0xf1, 0xf3]),
    (0x1586, "Radeon 8040S", &[0xd5]),
    (0x1586, "Radeon 8050S", &[0xc2, 0xc4, 0xd2, 0xd4]),
    (0x1586, "Radeon 8060S", &[0xc1, 0xc3, 0xc6, 0xd1]),
    (0x66a1, "Instinct MI60 / MI50", &[0x02]),
    (0x66af, "Radeon VII", &[]),
    (0x738c, "Instinct MI100", &[]),
    (0x73a5, "Radeon RX 6950 XT", &[]),
    (0x73af, "Radeon RX 6900 XT", &[]),
    (0x73bf, "Radeon RX 6800", &[0xc3]),
    (0x73bf, "Radeon RX 6800 XT", &[0xc1]),
    (0x73bf, "Radeon RX 6900 XT", &[0xc0]),
    (0x73df, "Radeon RX 6700", &[0xdf, 0xff]),
    (0x73df, "Radeon RX 6700 XT", &[0xc1, 0xc5]),
    (0x73df, "Radeon RX 6750 XT", &[0xc0]),
    (0x73ef, "Radeon RX 6650 XT", &[0xc1]),
    (0x73ff, "Radeon RX 6600", &[0xc7]),
    (0x73ff, "Radeon RX 6600 XT", &[0xc1]),
    (0x7408, "Instinct MI250X", &[]),
    (0x740c, "Instinct MI250X / MI250", &[]),
    (0x740f, "Instinct MI210", &[]),
    (0x7448, "Radeon PRO W7900", &[]),
    (0x744c, "Radeon RX 7900 GRE", &[0xce]),
    (0x744c, "Radeon RX 7900 XT", &[0xcc]),
    (0x744c, "Radeon RX 7900 XTX", &[0xc8]),
    (0x745e, "Radeon PRO W7800", &[]),
    (0x747e, "Radeon RX 7700 XT", &[0xff]),
    (0x747e, "Radeon RX 7800 XT", &[0xc8]),
    (0x7480, "Radeon RX 7600", &[0xcf]),
    (0x7480, "Radeon RX 7600 XT", &[0xc0]),
    (0x74a1, "Instinct MI300X", &[]),
    (0x74a5, "Instinct MI325X", &[]),
    (0x74b5, "Instinct MI300X VF", &[]),
    (0x7550, "Radeon RX 9070", &[0xc3]),
    (0x7550, "Radeon RX 9070 GRE", &[0xc2]),
    (0x7550, "Radeon RX 9070 XT", &[0xc0]),
    (0x7551, "Radeon AI PRO R9700", &[0xc0]),
    (0x7590, "Radeon RX 9060", &[0xc7]),
    (0x7590, "Radeon RX 9060 XT", &[0xc0]),
    (0x75a0, "Instinct MI350X", &[]),
    (0x75a3, "Instinct MI355X", &[]),
];

pub(super) const INTEL: Products = &[
    (0x56a0, "Arc A770", &[]),
    (0x56a1, "Arc A750", &[]),
    (0x56a2, "Arc A580", &[]),
    (0x56a5, "Arc A380", &[]),
    (0x56a6, "Arc A310", &[]),
    (0xe20b, "Arc B580", &[]),
    (0xe20c, "Arc B570", &[]),
    (0xe211, "Arc Pro B60", &[]),
    (0xe212, "Arc Pro B50", &[]),
];

/// Every name that the device may have.
pub(super) fn names(products: Products, device: u64, revision: Option<u64>) -> Vec<&'static str> {
    let fits =
        |revisions: &[u64]| revisions.is_empty() || revision.is_none_or(|read| revisions.contains(&read));
    products
        .iter()
        .filter(|(id, _, revisions)| *id == device && fits(revisions))
        .map(|(_, name, _)| *name)
        .collect()
}
