//! Comparisons, changes, recommendations and predictions.

use crate::core::Core;
use crate::service::Answer;
use llmfleet_common::Inquiry;
use tonic::Status;

impl Core {
    pub(crate) fn inquire(&mut self, asked: Inquiry) -> Result<Answer, Status> {
        match asked {}
    }
}
