//! A model's page, shut in.
//!
//! The response is a page of ours that holds the model's in a frame. Only a parent can forbid a frame to navigate,
//! and this one forbids it every address, even where it is opened in a tab of its own.

use maud::{DOCTYPE, PreEscaped, html};
use regex::Regex;
use std::sync::LazyLock;

pub const STAGE_HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline' 'unsafe-eval'; \
         style-src 'unsafe-inline'; img-src data: blob:; media-src data: blob:; font-src data:; \
         worker-src 'none'; frame-src 'none'; form-action 'none'; base-uri about:; frame-ancestors 'self'; \
         webrtc 'block'; require-trusted-types-for 'script'; trusted-types default",
    ),
    ("connection-allowlist", "()"),
    ("x-dns-prefetch-control", "off"),
    ("referrer-policy", "no-referrer"),
    ("content-type", "text/html; charset=utf-8"),
];

const GUARD: &str = include_str!("../../assets/arena-guard.js");
/// Keeps the dashboard's address from the page, and its `#` links within it.
const BASE: &str = r#"<base href="about:srcdoc">"#;
/// What each margin shrinks the page to. Its window keeps its size, so its layout does not change.
const SCALES: [f64; 3] = [0.8, 0.5, 0.2];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static FENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?ms)^[ \t]*```[^\n`]*\n(.*?)(?:^[ \t]*```[ \t\r]*$|\z)"));
static START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<!doctype\s+html|<html[\s>]"));
static END: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?is)^.*</html\s*>"));
static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)^\s*<(body|head|div|main|section|svg|canvas|style|script|table|button|h1|p)[\s>]")
});
/// The elements that open a connection, or a frame that the guard is not in.
static UNGUARDED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)<(?:link|i?frame)([\s/>])"));

/// The page in an answer, without its fences and the words around it. One that was cut off counts.
pub(super) fn page_in(answer: &str) -> Option<&str> {
    let blocks = || FENCE.captures_iter(answer).filter_map(|found| Some(found.get(1)?.as_str()));
    // A page that opens the answer may hold fences of its own.
    let bare = Some(answer).filter(|_| answer.trim_start().starts_with('<'));
    let longest =
        |found: &Regex| blocks().filter(|block| found.is_match(block)).max_by_key(|block| block.len());
    let text = bare.or_else(|| longest(&START)).or_else(|| longest(&ELEMENT)).unwrap_or(answer);
    match START.find(text) {
        Some(start) => {
            Some(END.find(&text[start.start()..]).map_or(&text[start.start()..], |whole| whole.as_str()))
        }
        None => ELEMENT.is_match(text).then_some(text),
    }
}

/// To be sent with [`STAGE_HEADERS`]. `margin` counts from 0, which is none.
pub fn stage(answer: &str, margin: usize) -> String {
    let shrink = margin.checked_sub(1).and_then(|place| SCALES.get(place)).map(|scale| {
        format!(
            "<style>:root{{transform:scale({scale})!important;width:100%!important;height:100%!important;\
             overflow:hidden!important;outline:{:.0}px dashed #d55e00!important;\
             box-shadow:0 0 0 300vmax #8884!important}}body{{overflow:visible!important}}</style>",
            2.0 / scale
        )
    });
    let own = UNGUARDED.replace_all(page_in(answer).unwrap_or_default(), "<meta$1");
    let inner = format!("<!DOCTYPE html>{BASE}<script>{GUARD}</script>{}{own}", shrink.unwrap_or_default());
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                (PreEscaped(BASE))
                title { "A model's page" }
                style { "html,body,iframe{display:block;width:100%;height:100%;margin:0;border:0}" }
            }
            body { iframe title="A model's page" sandbox="allow-scripts" srcdoc=(inner) {} }
        }
    };
    page.into_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_found_as_models_send_it() {
        let page = "<!DOCTYPE html>\n<html><body>é</body></html>";
        for answer in [
            page.to_owned(),
            format!("{page}\n\nThat is all."),
            format!("Here it is: {page} Enjoy."),
            format!("Start with `<html>`:\r\n```HTML\r\n{page}\r\n```\r\nIt ends with </html>."),
            format!("```css\np {{}}\n```\n```\n{page}\n```"),
        ] {
            assert_eq!(page_in(&answer), Some(page), "{answer}");
        }
        assert_eq!(page_in("```html\n<!doctype html><p>cut o"), Some("<!doctype html><p>cut o"));
        assert_eq!(page_in("```svg\n<svg></svg>\n```"), Some("<svg></svg>\n"));
        assert_eq!(page_in("Use a <div> when 1 < 2.\n```python\nprint(1)\n```"), None);
    }

    #[test]
    fn an_answer_stays_inside_its_attribute() {
        let staged = stage("<html>\"></iframe><script>top.x()</script><LINK/rel=preconnect>", 0);
        assert!(!staged.contains("<script") && !staged.contains("LINK"), "{staged}");
        assert_eq!(staged.matches("</iframe>").count(), 1);
    }
}
