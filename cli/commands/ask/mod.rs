//! `ask`: one streamed answer, with its timings.

mod local;
mod tools;
mod turn;

use super::endpoint_flags::{EndpointFlags, client_of};
use crate::context::Context;
use crate::failure::{bad_input, exit_code};
use crate::output;
use anyhow::Result;
use llmfleet_common::{Chat, Message, Question, Role, Sampling, Selection, Thinking, Variant};
use llmfleet_inference::Client;
use serde_json::json;
use std::io::{IsTerminal, Read};
use std::path::PathBuf;
use std::process::ExitCode;
use turn::Turn;

const USUAL_MAX_TOKENS: u32 = 1024;
const MAX_PROMPT_MB: u64 = 64;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  llmfleet ask --url http://localhost:8000/v1 --model qwen3 'Why is the sky blue?'
  llmfleet ask --provider anthropic --model claude-haiku-4-5 --thinking low 'Is 221 prime?'
  llmfleet ask --variant smollm2-135m-q8_0 'Name a colour.' 'And another?'")]
pub(crate) struct Args {
    /// Each is the user's next turn, or the result of a tool that was just called [default: standard input]
    #[arg(value_name = "PROMPT")]
    prompts: Vec<String>,
    /// A variant of the registry. Its runtime is started here if it has weights
    #[arg(long, value_name = "KEY", conflicts_with_all = ["url", "provider", "model"])]
    variant: Option<String>,
    /// What serves the variant's weights [default: the first that can]
    #[arg(long, value_name = "NAME", requires = "variant")]
    runtime: Option<String>,
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// off, on, low, medium or high [default: the model's own]
    #[arg(long, value_name = "EFFORT")]
    thinking: Option<Thinking>,
    /// A JSON file that lists tools, in OpenAI's or Anthropic's form
    #[arg(long, value_name = "FILE")]
    tools: Option<PathBuf>,
    /// The most tokens of each answer, reasoning included [default: 1024, and more with --thinking]
    #[arg(long, visible_alias = "gen", value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    max_tokens: Option<u32>,
    /// 0 is greedy
    #[arg(long, value_name = "T", default_value_t = 0.0)]
    temperature: f64,
    /// For sampling, where the API takes one
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Agree to a download of more than 2 GB
    #[arg(long, short)]
    yes: bool,
    #[command(flatten, next_help_heading = "Endpoint")]
    endpoint: EndpointFlags,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<ExitCode> {
    let (chat, prompts) = (args.opening()?, args.prompts()?);
    let variant = args.variant(context).await?;
    let (mut client, server) = match variant.endpoint() {
        Some(endpoint) => (client_of(endpoint)?, None),
        None => {
            let ask = llmfleet_common::Ask::Chat { chat: chat.clone(), follow_ups: prompts.clone() };
            let depth = Question::new(ask, 0).rough_context();
            let server = local::start(&variant, args.runtime.as_deref(), depth, args.yes, context).await?;
            (Client::new(server.0.target())?, Some(server))
        }
    };
    let turns = converse(&mut client, chat, prompts, &args, &variant, context.json).await;
    if let Some((server, _beside_others)) = server {
        server.stop().await;
    }
    let turns = turns?;
    let Some((last, earlier)) = turns.split_last() else { return Ok(ExitCode::SUCCESS) };
    if context.json {
        let mut document = json!(last);
        document["earlier"] = json!(earlier);
        document["total_cost_usd"] = json!(turns.iter().map(|turn| turn.cost_usd).sum::<Option<f64>>());
        document["url"] = json!(variant.endpoint().map(|_| &client.target().url));
        document["rejected_fields"] = json!(client.rejected_fields());
        output::json(&document)?;
    } else if !client.rejected_fields().is_empty() {
        output::warn(format_args!(
            "the server refused {}, so this went without",
            client.rejected_fields().join(", ")
        ));
    }
    if let Some(error) = &last.error {
        output::error(error);
    }
    Ok(exit_code(last.error.is_none()))
}

/// It ends at the first turn that fails.
async fn converse(
    client: &mut Client,
    mut chat: Chat,
    prompts: Vec<String>,
    args: &Args,
    variant: &Variant,
    is_quiet: bool,
) -> Result<Vec<Turn>> {
    let (typed_url, mut prompts, mut turns) =
        (client.target().url.clone(), prompts.into_iter(), Vec::<Turn>::new());
    while prompts.len() > 0 && turns.last().is_none_or(|turn| turn.error.is_none()) {
        let calls = turns.last().map_or(&[][..], |turn| &turn.tool_calls);
        if prompts.len() < calls.len() {
            output::warn(format_args!("the model made {} calls, and fewer results are given", calls.len()));
            break;
        }
        for (call, result) in calls.iter().zip(prompts.by_ref()) {
            chat.messages
                .push(Message { tool_call_id: Some(call.id.clone()), ..Message::new(Role::Tool, result) });
        }
        if calls.is_empty() {
            chat.messages.extend(prompts.next().map(|prompt| Message::new(Role::User, prompt)));
        }
        let turn = Turn::take(client, &chat, args.thinking.is_some(), variant.price, is_quiet).await?;
        chat.messages.push(Message {
            tool_calls: turn.tool_calls.clone(),
            ..Message::new(Role::Assistant, &turn.text)
        });
        turns.push(turn);
    }
    if client.target().url != typed_url {
        output::warn(format_args!("the API is at {}, not at {typed_url}", client.target().url));
    }
    Ok(turns)
}

impl Args {
    /// The chat before its first prompt.
    fn opening(&self) -> Result<Chat> {
        if !(0.0..=2.0).contains(&self.temperature) {
            return Err(bad_input("--temperature takes a number from 0 to 2"));
        }
        let thinking = self.thinking.unwrap_or_default();
        Ok(Chat {
            messages: self.system.iter().map(|text| Message::new(Role::System, text)).collect(),
            tools: self.tools.as_deref().map(tools::read).transpose()?.unwrap_or_default(),
            max_tokens: self.max_tokens.unwrap_or(USUAL_MAX_TOKENS + thinking.allowance()),
            sampling: Sampling { temperature: self.temperature, seed: self.seed, ..Sampling::default() },
            thinking,
            top_logprobs: None,
        })
    }

    fn prompts(&self) -> Result<Vec<String>> {
        let mut prompts = self.prompts.clone();
        if prompts == ["-"] || (prompts.is_empty() && !std::io::stdin().is_terminal()) {
            let mut bytes = Vec::new();
            std::io::stdin().take(MAX_PROMPT_MB << 20).read_to_end(&mut bytes)?;
            if bytes.len() as u64 == MAX_PROMPT_MB << 20 {
                return Err(bad_input(format!("the prompt is larger than the limit of {MAX_PROMPT_MB} MB")));
            }
            let text = String::from_utf8(bytes).map_err(|_| bad_input("standard input is not UTF-8 text"))?;
            prompts = vec![text.trim_start_matches('\u{feff}').trim_end().to_owned()];
        }
        if prompts.is_empty() || prompts.iter().any(|prompt| prompt.trim().is_empty()) {
            return Err(bad_input("give a prompt, as an argument or on standard input"));
        }
        Ok(prompts)
    }

    async fn variant(&self, context: &Context) -> Result<Variant> {
        let Some(key) = &self.variant else {
            let missing = || bad_input("say whom to ask, with --url, --provider or --variant");
            return self.endpoint.variant(context).await?.ok_or_else(missing);
        };
        if self.endpoint.are_given() {
            return Err(bad_input("an endpoint's flags do not go with --variant; put them in its entry"));
        }
        let (registry, variants) = (context.registry()?.with_built_in(), vec![key.clone()]);
        match registry.select(&Selection { variants, ..Selection::default() }).map_err(bad_input)?[..] {
            [only] => Ok(only.clone()),
            _ => Err(bad_input(format!("`{key}` matches several variants; name one"))),
        }
    }
}
