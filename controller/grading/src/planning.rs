//! What is known of a run before any model loads.

use crate::judges::{self, Method};
use crate::scoring::plain_checks;
use crate::{asking, procedures};
use llmfleet_common::text::nearest;
use llmfleet_common::{Effort, Fill, Item, Procedure, Suite, SuiteRun};

/// Few answers use up their limit.
const TYPICAL_ANSWER_TOKENS: u32 = 320;
/// A judge's instructions, and its reply.
const INSTRUCTION_TOKENS: u64 = 250;
const VERDICT_TOKENS: u64 = 100;
/// Two orders of about three duels, each shared with the rival.
const DUEL_REQUESTS: u64 = 3;

/// The names of the checks that need a judge.
pub fn judged_kinds() -> impl Iterator<Item = &'static str> {
    Method::ALL.into_iter().map(Method::name)
}

/// Whether the item's checks exist and have what they need. The error is one sentence.
pub fn validate(item: &Item) -> Result<(), String> {
    if item.checks.is_empty() && item.procedure.is_none() && !judges::has_standard(item) {
        return Err("it has no check; give it one, or a `reference` or `criteria` for judges".into());
    }
    let plain = llmfleet_checks::kinds();
    item.checks.iter().try_for_each(|check| match Method::named(&check.kind) {
        Some(method) => method.validate(check, item),
        None if plain.clone().any(|kind| kind == check.kind) => llmfleet_checks::validate(check, item),
        None => {
            let near = nearest(&check.kind, plain.clone().chain(judged_kinds())).unwrap_or_default();
            Err(format!("unknown check `{}`; did you mean `{near}`?", check.kind))
        }
    })
}

/// Whether only a judge can score the item.
pub(crate) fn needs_judge(item: &Item) -> bool {
    item.procedure.is_none() && plain_checks(item).next().is_none()
}

/// Whether the run names the judges and the embedder that the suite needs. The error is one sentence.
pub fn check_panel(run: &SuiteRun, suite: &Suite) -> Result<(), String> {
    let remedy = "name one with `--judge KEY`, or under `judges` in the plan";
    if run.judges.is_empty() && run.pairwise {
        return Err(format!("pairwise comparison needs a judge; {remedy}"));
    }
    if run.judges.is_empty() && !suite.items.is_empty() && suite.items.iter().all(needs_judge) {
        return Err(format!("every chosen item of `{}` needs a judge; {remedy}", run.name));
    }
    Ok(())
}

/// The work of one candidate, and of each judge for it.
pub fn effort(run: &SuiteRun, suite: &Suite) -> (Effort, Effort) {
    let (mut candidate, mut judge) = (Effort::default(), Effort::default());
    let add = |sum: &mut Effort, times: u64, one: Effort| {
        sum.requests += times * one.requests;
        sum.prompt_tokens += times * one.prompt_tokens;
        sum.output_tokens += times * one.output_tokens;
    };
    for item in suite.items.iter().filter(|item| !run.judges.is_empty() || !needs_judge(item)) {
        if let Some(procedure) = &item.procedure {
            add(&mut candidate, 1, procedures::effort(run, item, procedure));
            continue;
        }
        let (repeats, turns) = (u64::from(asking::repeats(run, item)), 1 + item.follow_ups.len() as u64);
        let prompt = u64::from(asking::question(run, item, 0).rough_prompt_tokens());
        let answer = u64::from(asking::answer_tokens(run, item).min(TYPICAL_ANSWER_TOKENS));
        let output_tokens = answer + u64::from(run.thinking.allowance() / 4);
        let turn = Effort { requests: 1, prompt_tokens: prompt + (turns - 1) * answer / 2, output_tokens };
        add(&mut candidate, repeats * turns, turn);
        if !run.judges.is_empty() {
            let standard = item.reference.iter().chain(&item.criteria);
            let standard: u64 = standard.map(|text| u64::from(llmfleet_common::rough_tokens(text))).sum();
            let hearing = |answers: u64| Effort {
                requests: 1,
                prompt_tokens: INSTRUCTION_TOKENS + prompt + standard + answers * turns * answer,
                output_tokens: VERDICT_TOKENS,
            };
            let requests: u64 = judges::charges(item).iter().map(|charge| charge.method.requests()).sum();
            add(&mut judge, repeats * requests, hearing(1));
            add(&mut judge, u64::from(run.pairwise) * DUEL_REQUESTS, hearing(2));
        }
    }
    (candidate, judge)
}

/// The requests whose size depends on the model.
pub fn fills(run: &SuiteRun, suite: &Suite) -> Vec<Fill> {
    let of_item = |item: &Item| {
        let Some(Procedure::Needle(needle)) = &item.procedure else { return None };
        Some(vec![procedures::fill(needle); asking::repeats(run, item) as usize])
    };
    suite.items.iter().filter_map(of_item).flatten().collect()
}
