//! Starting a round, and what the rounds so far add up to.

use super::parts::{NONE, percent, table, tabs, title_of};
use super::{HERE, page, page_at};
use llmfleet_analysis::arena::{Pairing, Standings};
use llmfleet_analysis::quality::Ratings;
use llmfleet_common::text::{count, local_time};
use llmfleet_common::{Bout, BoutPrompt, Thinking};
use maud::{Markup, html};

const ROUNDS_A_PAGE: usize = 50;

/// What the forms offer.
pub struct Choices {
    /// The keys of the user's own variants, and of the rest of the catalogue.
    pub own: Vec<String>,
    pub catalogue: Vec<String>,
    pub runtimes: Vec<String>,
    /// Empty without a fleet.
    pub machines: Vec<String>,
    pub presets: Vec<BoutPrompt>,
}

impl Choices {
    /// The fields of side `number`.
    pub(super) fn picker(&self, number: usize) -> Markup {
        let first = self.own.iter().chain(&self.catalogue).nth(number);
        html! {
            .fields {
                label.wide {
                    "Variant"
                    select name={ "variant" (number) } data-keep {
                        @for (group, keys) in [("Yours", &self.own), ("The catalogue, to be downloaded or paid for", &self.catalogue)] {
                            @if !keys.is_empty() {
                                optgroup label=(group) { @for key in keys { option selected[first == Some(key)] { (key) } } }
                            }
                        }
                    }
                }
                label {
                    "Runtime"
                    select name={ "runtime" (number) } data-keep {
                        option value="" { "Automatic" }
                        @for runtime in &self.runtimes { option { (runtime) } }
                    }
                }
                @if !self.machines.is_empty() {
                    label {
                        "Machine"
                        select name={ "machine" (number) } data-keep {
                            option value="" { "Automatic" }
                            option value=(HERE) { "This one" }
                            @for machine in &self.machines { option { (machine) } }
                        }
                    }
                }
            }
        }
    }
}

pub(super) fn preset_options(presets: &[BoutPrompt], chosen: Option<&str>) -> Markup {
    html! {
        @for tier in presets.chunk_by(|one, next| one.tier == next.tier) {
            optgroup label=(tier[0].tier.as_deref().unwrap_or_default()) {
                @for item in tier.iter().filter_map(|preset| preset.item.as_deref()) {
                    option selected[chosen == Some(item)] { (item) }
                }
            }
        }
    }
}

pub(super) fn limit_fields() -> Markup {
    html! {
        label {
            "Thinking"
            select name="thinking" data-keep { @for thinking in Thinking::ALL { option { (thinking) } } }
        }
        label { "Most tokens" input type="number" name="gen" min="1" placeholder="Automatic" data-keep; }
    }
}

/// `bouts` are newest first, and `number` counts pages of them from 0.
pub fn lobby_page(choices: &Choices, bouts: &[Bout], number: usize) -> String {
    let rounds: Vec<_> = bouts.iter().filter(|bout| bout.is_round()).collect();
    let standings = Standings::of(bouts);
    let main = html! {
        h1 { "Arena" }
        (tabs("", true))
        form.card method="post" action="arena/start" {
            h2 { "A new round" }
            p.muted {
                "Two variants answer one prompt, and you vote without knowing which is which. "
                "Any cost or download is shown first."
            }
            .pickers {
                fieldset { legend { "One variant" } (choices.picker(0)) }
                fieldset { legend { "The other" } (choices.picker(1)) }
            }
            .fields {
                label.wide {
                    "Task"
                    select name="preset" data-keep {
                        (preset_options(&choices.presets, None))
                        option value="" { "A prompt of your own" }
                    }
                }
                (limit_fields())
                label.whole.typed { "Your prompt" textarea name="prompt" rows="4" {} }
            }
            .actions { button.primary { "Start the round" } }
        }
        @if rounds.is_empty() {
            .card.empty {
                h2 { "No rounds yet" }
                p { "Your votes add up to verdicts and ratings here. To bring a model or an endpoint of your own:" }
                pre { "llmfleet models add --help" }
            }
        } @else {
            @if let Some(ratings) = &standings.ratings {
                .grid { (verdicts(&standings.pairings)) (rating_card(ratings)) }
            }
            (history(&rounds, number))
        }
    };
    page_at("", "Arena", &main)
}

fn verdicts(pairings: &[Pairing]) -> Markup {
    html! {
        section.card {
            h2 { "Verdicts" }
            ul.notes {
                @for pairing @ Pairing { names: [first, second], wins, ties, mean_scores, p } in pairings {
                    li {
                        b { (first) }
                        @if pairing.is_decided() { " is better than " }
                        @else if wins[0] > wins[1] { " leads " }
                        @else { " is level with " }
                        b { (second) } ": " (wins[0]) " won, " (ties) " tied and " (wins[1]) " lost, with mean scores of "
                        (percent(Some(mean_scores[0]))) " and " (percent(Some(mean_scores[1]))) ". "
                        @if pairing.is_decided() { small { (format!("p = {:.3}", p.max(0.001))) } }
                        @else if wins[0] > wins[1] { small { "Chance could explain it, so vote on more prompts." } }
                    }
                }
            }
        }
    }
}

fn rating_card(ratings: &Ratings) -> Markup {
    let head = html! { th { "Variant" } th.n { "Rating" } th.n { "95% interval" } th.n { "Won" } th.n { "Tied" } th.n { "Lost" } };
    let body = html! {
        @for player in &ratings.players {
            tr {
                th scope="row" { (player.name) }
                td.n { (format!("{:.0}", player.rating)) }
                td.n { (player.ci95.map_or(NONE.into(), |[low, high]| format!("{low:.0} to {high:.0}"))) }
                td.n { (player.wins) } td.n { (player.ties) } td.n { (player.losses) }
            }
        }
    };
    html! {
        section.card {
            h2 { "Ratings" }
            (table("Ratings", &head, &body))
            p.muted {
                "Bradley-Terry: the mean is 1000, and 400 points are odds of ten to one."
                @if ratings.players.iter().any(|player| player.ci95.is_none()) { " Intervals need votes on ten prompts." }
                @if !ratings.is_connected { " Some variants never met, even through others, so their ratings do not compare." }
            }
        }
    }
}

fn history(rounds: &[&Bout], number: usize) -> Markup {
    let head = html! { th { "Prompt" } th { "Started" } th.n { "Score" } th { "Side A" } th.n { "Score" } th { "Side B" } };
    let body = html! {
        @for round in rounds.chunks(ROUNDS_A_PAGE).nth(number).unwrap_or_default() {
            tr {
                th scope="row" { a href={ "arena/bout?id=" (round.id) } { @for prompt in &round.prompts { (title_of(prompt)) } } }
                td { (local_time(round.at)) }
                @if round.is_blind {
                    td colspan="4" { span.badge.warn { "no vote yet" } }
                } @else {
                    @for (place, side) in round.sides.iter().enumerate().take(2) {
                        td.n { (percent(round.scores().map(|scores| scores[place]))) }
                        td {
                            (side.variant_key)
                            @if round.scores().is_some_and(|scores| scores[place] > scores[1 - place]) {
                                " " span.badge.good { "won" }
                            }
                        }
                    }
                }
            }
        }
    };
    html! {
        section.card {
            .heading { h2 { (count(rounds.len(), "round")) } a href="arena/export" { "Export all, with the votes" } }
            (table("Rounds", &head, &body))
            @if rounds.len() > ROUNDS_A_PAGE {
                p.pager {
                    @if number > 0 { a href={ "arena?page=" (number - 1) } { "Newer" } }
                    @if number < (rounds.len() - 1) / ROUNDS_A_PAGE { a href={ "arena?page=" (number + 1) } { "Older" } }
                }
            }
        }
    }
}

/// Sends the same `fields` to `path` again, with `agreed` among them.
pub fn consent_page(path: &str, fields: &[(String, String)], outlays: &[String]) -> String {
    let main = html! {
        h1 { "Before it starts" }
        form.card method="post" action=(path) {
            ul.notes { @for outlay in outlays { li { (outlay) } } }
            p.muted { "Nothing has been spent or downloaded yet." }
            @for (name, value) in fields { input type="hidden" name=(name) value=(value); }
            .actions { button.primary name="agreed" value="yes" { "Go on" } a.button href="../arena" { "Cancel" } }
        }
    };
    page("Before it starts", &main)
}

/// `root` is the way up to the top folder.
pub fn refusal_page(root: &str, cause: &str) -> String {
    let main = html! {
        h1 { "That did not work" }
        p.alert { (cause) }
        p { "Your browser's Back button keeps what you typed. " a href={ (root) "arena" } { "To the arena" } }
    };
    page_at(root, "That did not work", &main)
}
