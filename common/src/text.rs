//! Wording shared by every message, and reading what people write.

/// The candidate that `wrong` was most likely meant to be.
pub fn nearest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wrong = wrong.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let shares_a_part = candidate.contains(&wrong) || wrong.contains(&candidate);
        strsim::normalized_damerau_levenshtein(&wrong, &candidate) + if shares_a_part { 0.5 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, candidate)| candidate)
}

/// Whether `name` fits `pattern`, whatever the letter case. `*` stands for any text.
pub fn name_matches(pattern: &str, name: &str) -> bool {
    let (pattern, name) = (pattern.to_lowercase(), name.to_lowercase());
    let mut pieces = pattern.split('*');
    let Some(mut rest) = pieces.next().and_then(|first| name.strip_prefix(first)) else { return false };
    let Some(last) = pieces.next_back() else { return rest.is_empty() };
    for piece in pieces {
        let Some((_, after)) = rest.split_once(piece) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

pub const CUT_MARK: &str = "\n[The rest was too long to store.]";

/// Keeps the first `most_bytes` of an answer, and says so where there was more.
pub fn cut_to_store(text: &mut String, most_bytes: usize) {
    if text.len() > most_bytes {
        text.truncate(text.floor_char_boundary(most_bytes));
        text.push_str(CUT_MARK);
    }
}

/// Three significant digits from 1 on, and every digit before the point.
pub fn figure(value: f64) -> String {
    let decimals = match value.abs() {
        99.95.. => 0,
        9.995.. => 1,
        _ => 2,
    };
    format!("{value:.decimals$}")
}

/// What follows a figure, as in ` ±3%`. It is rounded up, so that no figure claims to be exact.
pub fn plus_minus(value: f64, deviation: f64) -> Option<String> {
    let percent = (100.0 * deviation / value).abs();
    percent.is_finite().then(|| format!(" ±{:.0}%", percent.ceil()))
}

/// A KL divergence, which rounding can leave a hair below nothing.
pub fn nats(kl: f64) -> String {
    format!("{:.*}", if kl < 0.01 { 5 } else { 4 }, kl.max(0.0))
}

/// To the minute, in this machine's time zone.
pub fn local_time(moment: jiff::Timestamp) -> String {
    moment.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%F %H:%M").to_string()
}

/// A duration to the precision that an estimate deserves.
pub fn rough_duration(seconds: u64) -> String {
    match (seconds, (seconds + 30) / 60) {
        (..=90, _) => format!("{seconds} s"),
        (_, minutes @ ..=90) => format!("{minutes} min"),
        (_, minutes) => format!("{} h {:02} min", minutes / 60, minutes % 60),
    }
}

/// A runtime or a variant, and then the settings that were asked of it, if any.
pub fn with_settings(name: &str, settings: &impl std::fmt::Display) -> String {
    format!("{name} {settings}").trim_end().to_owned()
}

/// A share, to a tenth of a percent.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// A file size in the decimal units that model hubs show.
pub fn file_size(bytes: u64) -> String {
    match bytes as f64 {
        size if size >= 999.5e6 => format!("{:.1} GB", size / 1e9),
        size if size >= 999.5e3 => format!("{:.0} MB", size / 1e6),
        size => format!("{:.0} kB", (size / 1e3).ceil()),
    }
}

/// Memory in the binary gigabytes that it is sold in.
pub fn memory_gb(bytes: u64) -> f64 {
    bytes as f64 / (1u64 << 30) as f64
}

/// To the cent, or to two digits of a smaller amount.
pub fn dollars(amount: f64) -> String {
    let digits = if amount > 0.0 { (1.0 - amount.log10().floor()).clamp(2.0, 8.0) } else { 2.0 };
    format!("${amount:.*}", digits as usize)
}

/// "1 cell", "2 cells".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Safe to paste into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|letter| letter.is_alphanumeric() || ",._-/=+:@".contains(letter));
    if is_plain && !text.is_empty() { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nearest_forgives_case_swaps_and_missing_parts() {
        let names = ["llama.cpp", "ollama", "endpoint"];
        assert_eq!(nearest("Olama", names), Some("ollama"));
        assert_eq!(nearest("llamacpp", names), Some("llama.cpp"));
        assert_eq!(nearest("end", names), Some("endpoint"));
        assert_eq!(nearest("anything", []), None);
    }

    #[test]
    fn a_star_matches_any_text_and_nothing_else_is_special() {
        assert!(name_matches("Qwen*-q4*", "qwen3-8b-q4_k_m"));
        assert!(name_matches("*", ""));
        assert!(!name_matches("qwen", "qwen3"));
        assert!(!name_matches("ab*ba", "aba"));
        assert!(!name_matches("llama.cpp", "llama-cpp"));
    }

    #[test]
    fn sizes_round_into_the_next_unit() {
        assert_eq!(file_size(999_900_000), "1.0 GB");
        assert_eq!(file_size(269_060_552), "269 MB");
        assert_eq!(file_size(861), "1 kB");
    }
}
