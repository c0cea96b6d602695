//! The arena's pages. All but the lobby are in the folder `arena/`.

mod batches;
mod export;
mod live;
mod lobby;
mod parts;
mod round;
mod schedules;
mod stage;

pub use batches::{Review, answer_page, run_page};
pub use export::export;
pub use live::live;
pub use lobby::{Choices, consent_page, lobby_page, refusal_page};
pub use parts::{parse_spot, spot_name};
pub use round::round_page;
pub use schedules::{editor_page, schedules_page};
pub use stage::{STAGE_HEADERS, stage};

use crate::{Frame, Section};
use maud::{Markup, html};

/// Each file's path, media type and content.
pub const ASSETS: [(&str, &str, &str); 2] = [
    ("assets/arena.css", "text/css; charset=utf-8", include_str!("../../assets/arena.css")),
    ("assets/arena.js", "text/javascript; charset=utf-8", include_str!("../../assets/arena.js")),
];

/// In a machine's place, the one that the dashboard runs on.
pub const HERE: &str = ".";

fn page_at(root: &str, title: &str, main: &Markup) -> String {
    let head = html! {
        link rel="stylesheet" href={ (root) "assets/arena.css" };
        script type="module" src={ (root) "assets/arena.js" } {}
    };
    Frame { title, section: Section::Arena, root, head, ..Frame::default() }.around(main)
}

fn page(title: &str, main: &Markup) -> String {
    page_at("../", title, main)
}
