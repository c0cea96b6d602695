//! Rounds and runs as JSON. A bout holds no address and no key, and a blind one gives no names either.

use llmfleet_analysis::arena::{BoutReport, Run, Standings, TierTally};
use llmfleet_common::ArenaVote;
use serde_json::{Value, json};

pub fn export(reports: &[BoutReport]) -> Value {
    let bouts: Vec<_> = reports.iter().map(|report| report.bout.clone()).collect();
    let (rounds, runs): (Vec<_>, Vec<_>) = reports.iter().partition(|report| report.bout.is_round());
    json!({
        "exported_at": jiff::Timestamp::now(),
        "rounds": Vec::from_iter(rounds.into_iter().map(round)),
        "schedule_runs": Vec::from_iter(runs.into_iter().map(schedule_run)),
        "standings": Standings::of(&bouts),
    })
}

fn round(report: &BoutReport) -> Value {
    let bout = &report.bout;
    let side = |run: Run| {
        let mut side = answer(run, bout.is_blind);
        let result = run.result().filter(|_| !bout.is_blind);
        side["contender"] = json!(bout.sides.get(run.spot.heat).filter(|_| !bout.is_blind));
        side["figures"] = json!(result.and_then(|result| result.level()));
        side["cost_usd"] = json!(result.and_then(|result| result.result.load()?.cost_usd));
        side
    };
    json!({
        "id": bout.id,
        "at": bout.at,
        "is_blind": bout.is_blind,
        "thinking": bout.thinking,
        "prompt": bout.prompts.first(),
        "sides": Vec::from_iter(report.runs().map(side)),
    })
}

fn schedule_run(report: &BoutReport) -> Value {
    let bout = &report.bout;
    let batch = |batch: usize| {
        let slots = report.runs().filter(|run| run.spot.batch == batch).map(|run| {
            let mut slot = answer(run, false);
            slot["item"] = json!(run.prompt.item);
            slot["was_restarted"] = json!(run.is_restart);
            slot
        });
        json!({"figures": report.window(batch).and_then(|result| result.level()), "slots": Vec::from_iter(slots)})
    };
    json!({
        "id": bout.id,
        "at": bout.at,
        "schedule": bout.schedule,
        "contender": bout.sides.first(),
        "thinking": bout.thinking,
        "prompts": bout.prompts,
        "batches": Vec::from_iter((0..bout.batches.len()).map(batch)),
        "tiers": TierTally::of(report),
    })
}

fn answer(run: Run, is_blind: bool) -> Value {
    let vote = run.vote.map(|vote| match vote {
        ArenaVote::Grade(grade) => json!({"grade": grade}),
        ArenaVote::Checks(votes) => {
            let checks = run.prompt.checks.iter().zip(votes);
            json!({"checks": Vec::from_iter(checks.map(|(check, passed)| json!({"check": check, "passed": passed})))})
        }
    });
    let error = run.fault().map(|fault| if is_blind { "it has no whole answer".into() } else { fault });
    json!({"reply": run.reply(), "error": error, "vote": vote, "score": run.score()})
}
