//! The arena's pages and actions.

use super::Dashboard;
use axum::Router;

/// They are served behind the login, under a secret first folder, so every link must be relative.
pub(super) fn routes() -> Router<Dashboard> {
    Router::new()
}
