//! The answers, on made-up fleets and on published results.

mod changes;
mod compare;
mod fleet;
mod ledger;
mod predict;
mod recommend;
