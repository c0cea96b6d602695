//! Rows as Markdown tables.

use super::table::flatten;
use serde_json::{Map, Value};

type Flat = Map<String, Value>;

/// The JSON rows of each kind of result.
#[derive(Default)]
pub struct Tables {
    pub speed: Vec<Value>,
    pub quality: Vec<Value>,
    pub load: Vec<Value>,
    pub divergence: Vec<Value>,
}

/// Each column is `title=field`. One that no row has a value for is left out.
const SUBJECT: [&str; 4] = ["Variant=variant_key", "Runtime=runtime", "Settings=settings", "Machine=machine"];
const SPEED: &[&str] = &[
    "Scenario=scenario",
    "Prefill tok/s=pp_tps",
    "Decode tok/s=tg_tps",
    "TTFT ms=ttft_ms",
    "RAM GB=peak_mem_gb",
    "GPU GB=peak_gpu_mem_gb",
    "Speed-up=speedup",
    "Runs=runs",
];
const QUALITY: &[&str] =
    &["Suite=label", "Score=score", "95% from=ci95_low", "to=ci95_high", "Items=n", "Rank=rank"];
const LOAD: &[&str] = &[
    "Scenario=scenario",
    "Streams=concurrency",
    "Completed=completed",
    "Failed=failed",
    "Output tok/s=output_tps",
    "TTFT p50 ms=ttft_ms_p50",
    "TTFT p99 ms=ttft_ms_p99",
    "TPOT p50 ms=tpot_ms_p50",
    "TPOT p99 ms=tpot_ms_p99",
];

impl Tables {
    pub fn len(&self) -> usize {
        self.speed.len() + self.quality.len() + self.load.len() + self.divergence.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn to_markdown(&self) -> String {
        self.section("").unwrap_or_default()
    }

    /// What belongs between markers of that name. `None` where nothing does.
    pub fn section(&self, name: &str) -> Option<String> {
        let name = name.to_lowercase();
        let only = match &*name {
            // AI_Eval only ever adds to its log.
            _ if name.starts_with("history-") => return None,
            "hardware-profiles" => Some("speed"),
            kind @ ("speed" | "quality" | "load" | "divergence") => Some(kind),
            _ => None,
        };
        let is_class = CLASSES.contains(&&*name);
        let kinds = [
            ("Speed", &self.speed, SPEED),
            ("Quality", &self.quality, QUALITY),
            ("Load", &self.load, LOAD),
            ("Divergence", &self.divergence, &[][..]),
        ];
        let tables = kinds.into_iter().filter_map(|(title, rows, columns)| {
            let rows = rows.iter().map(flatten).filter(|row| !is_class || class(row) == Some(&name));
            let rows: Vec<_> = rows.collect();
            let is_wanted = !rows.is_empty() && only.is_none_or(|kind| title.eq_ignore_ascii_case(kind));
            is_wanted.then(|| format!("**{title}**\n\n{}", table(&rows, columns)))
        });
        Some(tables.collect::<Vec<_>>().join("\n")).filter(|text| !text.is_empty())
    }
}

/// The sections of AI_Eval's catalog.
const CLASSES: [&str; 5] = ["local-compact", "local-midrange", "local-large", "local-code", "local-vision"];

/// By the model's name, as AI_Eval sorts them.
fn class(row: &Flat) -> Option<&'static str> {
    let name = row.get("model_id").or(row.get("variant_key"))?.as_str()?.to_lowercase();
    let has = |marks: &[&str]| marks.iter().any(|mark| name.contains(mark));
    let billions = name.split(['-', '_', ':', '/', ' ']).find_map(|word| {
        let number = |unit| word.trim_start_matches('e').strip_suffix(unit)?.parse::<f64>().ok();
        number('b').or(number('m').map(|millions| millions / 1e3))
    });
    let [compact, midrange, large, code, vision] = CLASSES;
    Some(match billions {
        _ if row.get("fmt").is_some_and(|format| format == "api") => return None,
        _ if has(&["vision", "llava", "moondream"]) => vision,
        _ if has(&["coder", "codestral"]) => code,
        Some(..=3.0) => compact,
        Some(..=14.0) | None => midrange,
        Some(_) => large,
    })
}

/// With no columns named, it has every number. Whatever qualifies a row is a numbered note under the table.
fn table(rows: &[Flat], columns: &[&str]) -> String {
    let numbers = rows.iter().filter(|_| columns.is_empty()).flatten().filter(|(_, value)| value.is_number());
    let mut shown: Vec<(&str, &str)> = Vec::new();
    let named = SUBJECT.iter().chain(columns).filter_map(|column| column.split_once('='));
    for column in named.chain(numbers.map(|(name, _)| (name.as_str(), name.as_str()))) {
        if !shown.contains(&column) && rows.iter().any(|row| !cell(row, column.1).is_empty()) {
            shown.push(column);
        }
    }
    let mut notes: Vec<String> = Vec::new();
    rows.iter().filter_map(note).for_each(|note| notes.extend((!notes.contains(&note)).then_some(note)));
    let has_notes = !notes.is_empty();
    let line = |cells: Vec<String>, last: String| {
        format!("| {} |\n", [cells, Vec::from_iter(has_notes.then_some(last))].concat().join(" | "))
    };
    let is_numeric = |field: &str| rows.iter().any(|row| row.get(field).is_some_and(Value::is_number));
    let mut text = line(shown.iter().map(|(title, _)| escape(title)).collect(), "Note".into());
    text += &line(
        shown.iter().map(|(_, field)| if is_numeric(field) { "--:" } else { "---" }.into()).collect(),
        "--:".into(),
    );
    for row in rows {
        let number = note(row).and_then(|own| notes.iter().position(|note| *note == own));
        let cells = shown.iter().map(|(_, field)| cell(row, field)).collect();
        text += &line(cells, number.map(|index| (index + 1).to_string()).unwrap_or_default());
    }
    text.extend(has_notes.then_some('\n'));
    text.extend((1..).zip(&notes).map(|(number, note)| format!("{number}. {}\n", escape(note))));
    text
}

fn note(row: &Flat) -> Option<String> {
    let (status, reason) = (row.get("status")?.as_str()?, row.get("reason")?.as_str()?);
    Some(if reason.starts_with(status) || status == "measured" {
        reason.into()
    } else {
        format!("{status}: {reason}")
    })
}

fn cell(row: &Flat, field: &str) -> String {
    match row.get(field) {
        Some(Value::String(text)) => escape(text),
        Some(Value::Number(rank)) if field == "rank" && row.get("tied") == Some(&true.into()) => {
            format!("{rank}=")
        }
        Some(Value::Number(whole)) if !whole.is_f64() => whole.to_string(),
        Some(Value::Number(number)) => {
            let number = number.as_f64().unwrap_or_default();
            // Three significant digits, and every digit before the point.
            let decimals =
                if number == 0.0 { 0.0 } else { (2.0 - number.abs().log10().floor()).clamp(0.0, 8.0) };
            format!("{number:.*}", decimals as usize)
        }
        _ => String::new(),
    }
}

/// Text that no renderer takes for markup, a link, a cell's end or a marker.
fn escape(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let is_in_a_word = |at: usize| {
        at > 0
            && letters[at - 1].is_alphanumeric()
            && letters.get(at + 1).is_some_and(|next| next.is_alphanumeric())
    };
    let escaped = |(at, &letter): (usize, &char)| match letter {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        '_' if is_in_a_word(at) => "_".into(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '#' | '@' | '{' => format!("\\{letter}"),
        ':' if letters.get(at + 1) == Some(&'/') => "\\:".into(),
        '.' if letters[..at].ends_with(&['w'; 3]) => "\\.".into(),
        _ if letter.is_control() => " ".into(),
        _ => letter.to_string(),
    };
    letters.iter().enumerate().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn names_stay_text() {
        assert_eq!(escape("qwen3-8b-q4_k_m"), "qwen3-8b-q4_k_m");
        assert_eq!(
            escape("a|b\n<!-- x --> [c](http://d) _e_"),
            r"a\|b &lt;!-- x --&gt; \[c\](http\://d) \_e\_"
        );
    }

    #[test]
    fn a_section_has_its_own_rows_and_their_notes() {
        let row = |model: &str, reason: Value| json!({"variant_key": model, "model_id": model, "tg_tps": 41.237, "runs": 3, "status": "marked", "reason": reason});
        let tables = Tables {
            speed: vec![row("tiny-135m", json!("hot")), row("big-70b", Value::Null)],
            ..Tables::default()
        };
        let compact = "**Speed**\n\n| Variant | Decode tok/s | Runs | Note |\n| --- | --: | --: | --: |\n\
                       | tiny-135m | 41.2 | 3 | 1 |\n\n1. marked: hot\n";
        assert_eq!(tables.section("local-compact").unwrap(), compact);
        assert!(!tables.section("local-large").unwrap().contains("Note"));
        assert_eq!(
            ["local-code", "quality", "history-2026-02"].map(|name| tables.section(name)),
            [None, None, None]
        );
    }
}
