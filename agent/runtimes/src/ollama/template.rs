//! A model's Jinja chat template as the Go template that Ollama needs. Left alone, Ollama guesses a
//! similar template or uses none, and then gives the model another prompt than llama.cpp does.
//!
//! The Jinja template renders a few chats of markers, and the text between the markers is kept. Tool calls
//! and switches such as thinking are not carried over.

use minijinja::{Environment, Error, ErrorKind, Value, context};
use regex::Regex;

const SYSTEM: &str = "LLMFLEET0SYSTEM";
const QUESTION: &str = "LLMFLEET1QUESTION";
const ANSWER: &str = "LLMFLEET2ANSWER";
const FOLLOW_UP: &str = "LLMFLEET3QUESTION";
/// The template comes with the model, so it may not run for long. Real ones take thousands of steps.
const MOST_STEPS: u64 = 2_000_000;

pub(super) struct ChatTemplate<'a> {
    pub jinja: &'a str,
    pub bos_token: &'a str,
    pub eos_token: &'a str,
    /// The tokenizer then writes the first token, and the template must not double it.
    pub adds_bos: bool,
}

impl ChatTemplate<'_> {
    pub(super) fn to_go(&self) -> Result<String, String> {
        let [opening, closing] = self.text_around(&[("user", QUESTION)])?;
        let [_, before_answer, after_answer, _] =
            self.text_around(&[("user", QUESTION), ("assistant", ANSWER), ("user", FOLLOW_UP)])?;
        // Some templates refuse a system message, or drop it. It then opens the first question.
        let [before_system, after_system, _] = self
            .text_around(&[("system", SYSTEM), ("user", QUESTION)])
            .unwrap_or_else(|_| [opening.clone(), go_text("\n\n"), String::new()]);
        Ok([
            "{{ if .System }}",
            &before_system,
            "{{ .System }}",
            &after_system,
            "{{ else }}",
            &opening,
            r#"{{ end }}{{ range .Messages }}{{ if eq .Role "user" }}{{ .Content }}"#,
            r#"{{ else if eq .Role "assistant" }}"#,
            &before_answer,
            "{{ .Content }}",
            &after_answer,
            "{{ end }}{{ end }}",
            &closing,
        ]
        .concat())
    }

    /// What the template writes before, between and after the messages, as Go template text.
    fn text_around<const PIECES: usize>(&self, chat: &[(&str, &str)]) -> Result<[String; PIECES], String> {
        let rendered = self.render(chat).map_err(|error| error.to_string())?;
        let mut rest = rendered.strip_prefix(self.bos_token).filter(|_| self.adds_bos).unwrap_or(&rendered);
        let mut pieces = Vec::new();
        for (role, marker) in chat {
            let (before, after) = rest.split_once(marker).ok_or(format!("it drops the {role}'s message"))?;
            pieces.push(go_text(before));
            rest = after;
        }
        pieces.push(go_text(rest));
        Ok(pieces.try_into().expect("there is one piece more than there are messages"))
    }

    /// Renders as Hugging Face's `transformers` does.
    fn render(&self, chat: &[(&str, &str)]) -> Result<String, Error> {
        let mut jinja = Environment::new();
        let syntax =
            minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?;
        jinja.set_syntax(syntax);
        jinja.set_fuel(Some(MOST_STEPS));
        jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        jinja.add_function("raise_exception", |message: String| -> Result<String, Error> {
            Err(Error::new(ErrorKind::InvalidOperation, message))
        });
        jinja.add_function("strftime_now", |format: String| {
            jiff::fmt::strtime::format(&format, &jiff::ZonedDateTime::now()).unwrap_or(format)
        });
        // `generation` blocks only mark the answer for training.
        let generation = Regex::new(r"(\{%-? *)(end)?generation( *-?%\})").expect("the pattern is valid");
        let source = generation.replace_all(self.jinja, "${1}${2}with${3}");
        let messages: Value = chat.iter().map(|&(role, content)| context! { role, content }).collect();
        let Self { bos_token, eos_token, .. } = *self;
        // Thinking is on, as in llama-server.
        let variables = context! {
            messages, bos_token, eos_token, add_generation_prompt => true, enable_thinking => true
        };
        jinja.render_str(&source, variables)
    }
}

/// A quoted string, so that braces in the text stay text. Go reads JSON's escapes.
fn go_text(text: &str) -> String {
    format!("{{{{ {} }}}}", serde_json::Value::from(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn to_go(jinja: &str) -> Result<String, String> {
        ChatTemplate { jinja, bos_token: "<s>", eos_token: "</s>", adds_bos: false }.to_go()
    }

    #[test]
    fn keeps_the_default_system_message_and_every_separator() {
        let jinja = "{{ bos_token }}{% if messages[0].role != 'system' %}[system]Be kind.{% endif %}\
            {% for m in messages %}[{{ m.role }}]{{ m.content.strip() }}\
            {% if m.role == 'assistant' %}{% generation %}{{ eos_token }}{% endgeneration %}{% endif %}\
            {% endfor %}{% if add_generation_prompt %}{{ '[assistant]{{\\n' }}{% endif %}";
        let expected = concat!(
            r#"{{ if .System }}{{ "<s>[system]" }}{{ .System }}{{ "[user]" }}"#,
            r#"{{ else }}{{ "<s>[system]Be kind.[user]" }}{{ end }}"#,
            r#"{{ range .Messages }}{{ if eq .Role "user" }}{{ .Content }}{{ else if eq .Role "assistant" }}"#,
            r#"{{ "[assistant]" }}{{ .Content }}{{ "</s>[user]" }}{{ end }}{{ end }}{{ "[assistant]{{\n" }}"#,
        );
        assert_eq!(to_go(jinja).unwrap(), expected);
    }

    #[test]
    fn a_refused_system_message_opens_the_first_question() {
        let jinja = "{% for m in messages %}{% if m.role == 'system' %}{{ raise_exception('no') }}{% endif %}\
            <{{ m.role }}>{{ m.content }}{% endfor %}";
        let go = to_go(jinja).unwrap();
        assert!(go.starts_with(r#"{{ if .System }}{{ "<user>" }}{{ .System }}{{ "\n\n" }}"#), "{go}");
    }

    #[test]
    fn the_first_token_is_not_written_twice() {
        let jinja = "<s>{% for m in messages %}[{{ m.content }}]{% endfor %}";
        let go = ChatTemplate { jinja, bos_token: "<s>", eos_token: "", adds_bos: true }.to_go().unwrap();
        assert!(!go.contains("<s>"), "{go}");
    }

    #[test]
    fn refuses_what_is_no_chat_template() {
        assert!(to_go("{% for").unwrap_err().contains("syntax"));
        assert_eq!(to_go("hello").unwrap_err(), "it drops the user's message");
        let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{{ '' }}{% endfor %}{% endfor %}";
        assert!(to_go(endless).unwrap_err().contains("fuel"));
    }
}
