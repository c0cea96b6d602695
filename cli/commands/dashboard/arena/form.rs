//! What the arena's forms and links say, checked.

use super::launch::Wish;
use crate::failure::bad_input;
use crate::tasks::load::arena::{USUAL_MAX_TOKENS, presets, slots_of};
use anyhow::Result;
use llmfleet_analysis::arena::Run;
use llmfleet_common::{
    ArenaVote, Ballot, Bout, BoutId, BoutPrompt, PageBatch, PageSchedule, SpeedMatrix, Spot, Thinking,
};
use llmfleet_web::arena::{parse_spot, spot_name};
use serde::Deserialize;

const MOST_PROMPT_BYTES: usize = 200_000;
const MOST_NAME_CHARS: usize = 60;

/// In the order in which they were sent.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Fields(pub Vec<(String, String)>);

impl Fields {
    fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.trim())
    }

    /// `None` where it is missing or blank.
    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next().filter(|value| !value.is_empty())
    }

    /// A page's or a margin's, which is 0 unless it is given.
    pub(super) fn place(&self, name: &str) -> usize {
        self.get(name).and_then(|number| number.parse().ok()).unwrap_or(0)
    }

    pub(super) fn id(&self) -> Result<BoutId> {
        self.get("id").and_then(|id| id.parse().ok()).ok_or_else(|| bad_input("that names no round or run"))
    }

    pub(super) fn spot(&self) -> Option<Spot> {
        parse_spot(self.get("at")?)
    }

    pub(super) fn wish(&self, side: usize) -> Result<Wish> {
        let field = |name: &str| self.get(&format!("{name}{side}")).map(str::to_owned);
        let variant_key = field("variant").ok_or_else(|| bad_input("choose a variant for each side"))?;
        Ok(Wish { variant_key, runtime: field("runtime"), machine: field("machine") })
    }

    /// A round, or a run of the schedule, that has no sides yet.
    pub(super) fn bout(&self, schedule: Option<PageSchedule>) -> Result<Bout> {
        let (mut prompts, batches) = match &schedule {
            Some(schedule) => (presets(), slots_of(schedule)?),
            None => (vec![self.prompt()?], vec![vec![0]]),
        };
        if let Some(text) = self.get("gen") {
            let limit = number(text, SpeedMatrix::MAX_GENERATE, "tokens")?;
            prompts.iter_mut().for_each(|prompt| prompt.max_tokens = limit);
        }
        Ok(Bout {
            id: BoutId::generate(),
            at: jiff::Timestamp::now(),
            is_blind: schedule.is_none(),
            schedule: schedule.map(|schedule| schedule.name),
            sides: Vec::new(),
            prompts,
            batches,
            thinking: self.get("thinking").map_or(Ok(Thinking::Off), str::parse).map_err(bad_input)?,
            heats: Vec::new(),
            ballots: Vec::new(),
        })
    }

    fn prompt(&self) -> Result<BoutPrompt> {
        match (self.get("preset"), self.get("prompt")) {
            (Some(id), _) => presets()
                .into_iter()
                .find(|preset| preset.item.as_deref() == Some(id))
                .ok_or_else(|| bad_input(format!("there is no task `{id}`"))),
            (None, None) => Err(bad_input("choose a task, or type a prompt")),
            (None, Some(text)) if text.len() > MOST_PROMPT_BYTES => {
                Err(bad_input(format!("a prompt has at most {} kB; shorten it", MOST_PROMPT_BYTES / 1000)))
            }
            (None, Some(text)) => Ok(BoutPrompt {
                item: None,
                tier: None,
                // Browsers send a form's line ends as CRLF.
                text: text.replace("\r\n", "\n"),
                checks: Vec::new(),
                max_tokens: USUAL_MAX_TOKENS,
            }),
        }
    }

    pub(super) fn ballot(&self, run: Run) -> Result<Ballot> {
        if !run.is_answered() {
            return Err(bad_input("only a whole answer can get a vote"));
        }
        let name = spot_name(run.spot);
        let passed = |check| match self.get(&format!("{name}-{check}")) {
            None => Ok(None),
            Some("pass") => Ok(Some(true)),
            Some("fail") => Ok(Some(false)),
            Some(other) => Err(bad_input(format!("a check's vote is pass or fail, not `{other}`"))),
        };
        let vote = match run.prompt.checks.len() {
            0 => ArenaVote::Grade(number(self.get(&name).unwrap_or_default(), 10, "points")? as u8),
            checks => ArenaVote::Checks((0..checks).map(passed).collect::<Result<_>>()?),
        };
        Ok(Ballot { spot: run.spot, vote })
    }

    pub(super) fn schedule(&self) -> Result<PageSchedule> {
        let name = self.get("name").map(|name| name.split_whitespace().collect::<Vec<_>>().join(" "));
        let name = name.filter(|name| name.chars().count() <= MOST_NAME_CHARS);
        let name =
            name.ok_or_else(|| bad_input(format!("give it a name of up to {MOST_NAME_CHARS} characters")))?;
        let presets = presets();
        let rows = self.all("tasks").zip(self.all("slots")).zip(self.all("times"));
        let batches = rows.map(|((tasks, slots), times)| {
            let is_tier = presets.iter().any(|preset| preset.tier.as_deref() == Some(tasks));
            Ok(PageBatch {
                difficulty: is_tier.then(|| tasks.into()),
                items: Vec::from_iter((!is_tier && !tasks.is_empty()).then(|| tasks.into())),
                concurrency: number(slots, 256, "slots")?,
                repeat: number(times, 256, "times")?,
            })
        });
        let schedule = PageSchedule { name, batches: batches.collect::<Result<_>>()? };
        slots_of(&schedule).map(|_| schedule)
    }
}

fn number(text: &str, most: u32, of_what: &str) -> Result<u32> {
    let number = text.parse().ok().filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| bad_input(format!("`{text}` is not a number of {of_what} from 1 to {most}")))
}
