//! Imports, and the withdrawal of results.

use crate::core::Core;
use crate::service::Answer;
use llmfleet_common::Amendment;
use tonic::Status;

impl Core {
    pub(crate) fn amend(&mut self, asked: Amendment) -> Result<Answer, Status> {
        Err(Status::unimplemented(format!("{asked:?}")))
    }
}
