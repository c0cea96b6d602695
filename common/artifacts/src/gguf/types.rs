//! The numbers that ggml gives to tensor types (`ggml.h`) and llama.cpp to file types (`llama.h`).

pub(super) fn tensor_bytes(ggml_type: u32, elements: u64) -> Option<u64> {
    let (block_elements, block_bytes) = match ggml_type {
        0 | 26 => (1, 4),      // F32, I32
        1 | 25 | 30 => (1, 2), // F16, I16, BF16
        2 | 20 => (32, 18),    // Q4_0, IQ4_NL
        3 => (32, 20),         // Q4_1
        6 => (32, 22),         // Q5_0
        7 => (32, 24),         // Q5_1
        8 => (32, 34),         // Q8_0
        10 => (256, 84),       // Q2_K
        11 | 21 => (256, 110), // Q3_K, IQ3_S
        12 => (256, 144),      // Q4_K
        13 => (256, 176),      // Q5_K
        14 => (256, 210),      // Q6_K
        15 => (256, 292),      // Q8_K
        16 | 35 => (256, 66),  // IQ2_XXS, TQ2_0
        17 => (256, 74),       // IQ2_XS
        18 => (256, 98),       // IQ3_XXS
        19 => (256, 50),       // IQ1_S
        22 => (256, 82),       // IQ2_S
        23 => (256, 136),      // IQ4_XS
        24 => (1, 1),          // I8
        27 | 28 => (1, 8),     // I64, F64
        29 => (256, 56),       // IQ1_M
        34 => (256, 54),       // TQ1_0
        39 => (32, 17),        // MXFP4
        40 => (64, 36),        // NVFP4
        41 => (128, 18),       // Q1_0
        42 => (64, 18),        // Q2_0
        _ => return None,
    };
    Some(elements.div_ceil(block_elements).saturating_mul(block_bytes))
}

/// Number, name, and the tensor type that most of the weights have.
const FILE_TYPES: [(u64, &str, u32); 36] = [
    (0, "F32", 0),
    (1, "F16", 1),
    (2, "Q4_0", 2),
    (3, "Q4_1", 3),
    (7, "Q8_0", 8),
    (8, "Q5_0", 6),
    (9, "Q5_1", 7),
    (10, "Q2_K", 10),
    (11, "Q3_K_S", 11),
    (12, "Q3_K_M", 11),
    (13, "Q3_K_L", 11),
    (14, "Q4_K_S", 12),
    (15, "Q4_K_M", 12),
    (16, "Q5_K_S", 13),
    (17, "Q5_K_M", 13),
    (18, "Q6_K", 14),
    (19, "IQ2_XXS", 16),
    (20, "IQ2_XS", 17),
    (21, "Q2_K_S", 10),
    (22, "IQ3_XS", 18),
    (23, "IQ3_XXS", 18),
    (24, "IQ1_S", 19),
    (25, "IQ4_NL", 20),
    (26, "IQ3_S", 21),
    (27, "IQ3_M", 21),
    (28, "IQ2_S", 17),
    (29, "IQ2_M", 22),
    (30, "IQ4_XS", 23),
    (31, "IQ1_M", 29),
    (32, "BF16", 30),
    (36, "TQ1_0", 34),
    (37, "TQ2_0", 35),
    (38, "MXFP4_MOE", 39),
    (39, "NVFP4", 40),
    (40, "Q1_0", 41),
    (41, "Q2_0", 42),
];

pub(super) fn file_type_name(number: u64) -> Option<&'static str> {
    FILE_TYPES.iter().find(|(known, ..)| *known == number).map(|(_, name, _)| *name)
}

/// A floor: a mixed type keeps some tensors at more bits.
pub(crate) fn bits_per_weight(quant: &str) -> Option<f64> {
    let (.., ggml_type) = FILE_TYPES.iter().find(|(_, name, _)| *name == quant)?;
    Some(tensor_bytes(*ggml_type, 256)? as f64 * 8.0 / 256.0)
}
