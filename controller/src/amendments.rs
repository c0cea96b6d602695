//! Imports, and the withdrawal of results.

use crate::core::{Core, store_failure};
use crate::service::{Answer, later};
use jiff::Timestamp;
use llmfleet_common::text::nearest;
use llmfleet_common::{Amendment, Excluded, Import, Record, Suspect, Withdrawal, WithdrawalId};
use std::collections::BTreeSet;
use tonic::Status;

/// A shorter piece of an id could be meant as anything.
const LEAST_ID_DIGITS: usize = 8;
const MOST_REASON_BYTES: usize = 2000;

impl Core {
    pub(crate) fn amend(&mut self, asked: Amendment) -> Result<Answer, Status> {
        Ok(match asked {
            Amendment::Stage { upload, import, parcels } => {
                let staged = self.store.stage(upload, import, parcels);
                later(self.note_write(staged)?)
            }
            Amendment::Commit { upload, import } => {
                let committed = self.store.commit(upload, Import { at: Timestamp::now(), ..import });
                self.note_write(committed)?;
                self.plan_again();
                later(())
            }
            Amendment::Imports => {
                let mut imports: Vec<_> = self.store.imports().values().cloned().collect();
                imports.sort_by_key(|import| import.at);
                later(imports)
            }
            Amendment::Exclude { id, suspect, reason } => later(self.exclude(id, &suspect, reason)?),
            Amendment::Restore(withdrawal) => {
                if self.store.withdrawals().any(|known| known.id == withdrawal) {
                    self.record(vec![Record::Restored { withdrawal, at: Timestamp::now() }])?;
                    self.plan_again();
                }
                later(())
            }
            Amendment::Withdrawals => later(self.store.withdrawals().cloned().collect::<Vec<_>>()),
        })
    }

    fn exclude(&mut self, id: WithdrawalId, suspect: &Suspect, reason: String) -> Result<Withdrawal, Status> {
        if let Some(done) = self.store.withdrawals().find(|known| known.id == id) {
            return Ok(done.clone());
        }
        if reason.trim().is_empty() || reason.len() > MOST_REASON_BYTES {
            return Err(Status::invalid_argument(format!(
                "give a --reason of 1 to {MOST_REASON_BYTES} bytes"
            )));
        }
        let what = self.identify(suspect)?;
        let rounds = self.store.rounds_of(&what).map_err(store_failure)?;
        let mut results = 0;
        for &round in rounds.iter().filter(|&&round| self.store.unfinished(round).is_none()) {
            results += usize::from(self.store.counts(round).map_err(store_failure)?);
        }
        if let Some(earlier) = self.store.withdrawals().find(|known| known.what == what && results == 0) {
            return Ok(earlier.clone());
        }
        let answers = match what {
            Excluded::Result(round) => self.store.answers_of(round).map_err(store_failure)?,
            _ => BTreeSet::new(),
        };
        let withdrawal = Withdrawal { id, at: Timestamp::now(), what, reason, results, answers };
        let withdrawn: BTreeSet<_> = rounds.iter().copied().collect();
        self.record(vec![Record::Withdrawn { withdrawal: Box::new(withdrawal.clone()), rounds }])?;
        for active in self.sweeps.values_mut() {
            active.lasting.forget(&withdrawn);
        }
        self.plan_again();
        Ok(withdrawal)
    }

    fn identify(&self, suspect: &Suspect) -> Result<Excluded, Status> {
        let (text, kind, list) = match suspect {
            Suspect::Machine { name, since } => return self.identify_machine(name, *since),
            Suspect::Any(text) => (text, "sweep, import or result", "results --json"),
            Suspect::Sweep(text) => (text, "sweep", "sweep list"),
            Suspect::Import(text) => (text, "import", "import --list"),
            Suspect::Result(text) => (text, "result", "results --json"),
        };
        let text = text.trim().to_lowercase();
        let is_meant = |id: &dyn ToString| {
            let id = id.to_string();
            text.len() >= LEAST_ID_DIGITS && (id.starts_with(&text) || id.ends_with(&text))
        };
        let (sweeps, imports) = (self.store.sweeps(), self.store.imports());
        let stored = self.store.stored().map_err(store_failure)?;
        let mut found = Vec::new();
        if let Suspect::Any(_) | Suspect::Import(_) = suspect {
            let last = imports.values().max_by_key(|import| import.at).filter(|_| text == "last");
            let last = last.filter(|_| matches!(suspect, Suspect::Import(_))).map(|import| import.id);
            found.extend(imports.keys().copied().filter(|id| is_meant(id)).chain(last).map(Excluded::Import));
        }
        // The results of another tool have their import's id as their sweep's.
        if let Suspect::Any(_) | Suspect::Sweep(_) = suspect
            && found.is_empty()
        {
            let is_last = |name: Option<&str>| {
                text == "last" || name.is_some_and(|name| name.eq_ignore_ascii_case(&text))
            };
            let named = sweeps.iter().filter(|(_, entry)| is_last(entry.name.as_deref()));
            let last = named.max_by_key(|(_, entry)| entry.started_at).map(|(id, _)| *id);
            let ids: BTreeSet<_> = stored.iter().map(|one| one.sweep).chain(sweeps.keys().copied()).collect();
            found.extend(ids.into_iter().filter(|id| is_meant(id)).chain(last).map(Excluded::Sweep));
        }
        if let Suspect::Any(_) | Suspect::Result(_) = suspect {
            found.extend(stored.iter().map(|one| one.round).filter(|id| is_meant(id)).map(Excluded::Result));
        }
        match found.len() {
            0 => {
                Err(Status::not_found(format!("there is no {kind} `{text}`; `llmfleet {list}` has the ids")))
            }
            1 => Ok(found.remove(0)),
            several => {
                Err(Status::invalid_argument(format!("`{text}` fits {several} ids; give the whole id")))
            }
        }
    }

    /// A machine may have had another name, or have left the fleet.
    fn identify_machine(&self, wanted: &str, since: Option<Timestamp>) -> Result<Excluded, Status> {
        let members = self.store.members().values().map(|one| (one.machine.id, one.machine.name.clone()));
        let known: Vec<_> = members.chain(self.store.machine_names().map_err(store_failure)?).collect();
        let named = || known.iter().filter(|(_, name)| name.to_lowercase() == wanted.trim().to_lowercase());
        let Some((_, name)) = named().next() else {
            let nearest = nearest(wanted, known.iter().map(|(_, name)| name.as_str()));
            let hint = nearest.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
            return Err(Status::not_found(format!("there is no machine `{wanted}`{hint}")));
        };
        Ok(Excluded::Machine { name: name.clone(), ids: named().map(|(id, _)| *id).collect(), since })
    }
}
