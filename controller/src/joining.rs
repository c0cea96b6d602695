//! Letting machines in, telling copies from originals, and cutting machines off.

use crate::access::REMOVED;
use crate::core::Core;
use jiff::{SignedDuration, Timestamp};
use llmfleet_analysis::status::Invited;
use llmfleet_common::{AgentRun, Invitation, MachineId, Pass, PassKind, Record, Sha256, Worker};
use llmfleet_proto::COPIED_HOME;
use llmfleet_proto::identity::Token;
use tonic::Status;

const LONGEST_NAME: usize = 64;

impl Core {
    pub(crate) fn invite(&mut self, kind: PassKind, uses: u32, seconds: u64) -> Result<Invited, Status> {
        let fleet = self.fleet()?;
        let token = Token::generate(kind, fleet.addresses.now(), fleet.authority.clone());
        let lifetime = SignedDuration::from_secs(seconds.try_into().unwrap_or(i64::MAX));
        let expires_at = Timestamp::now().checked_add(lifetime).unwrap_or(Timestamp::MAX);
        self.record(vec![Record::Invitation(Invitation {
            id: token.id(),
            kind,
            uses_left: uses,
            expires_at,
        })])?;
        Ok(Invited { token: token.to_string(), addresses: token.addresses, uses, expires_at })
    }

    pub(crate) fn revoke_invitations(&mut self) -> Result<usize, Status> {
        let now = Timestamp::now();
        let open = self.store.invitations().values().filter(|one| one.uses_left > 0 && one.expires_at > now);
        let records: Vec<_> =
            open.map(|one| Record::Invitation(Invitation { expires_at: now, ..one.clone() })).collect();
        let revoked = records.len();
        self.record(records).map(|()| revoked)
    }

    /// A key that has a pass needs no secret, and spends none.
    pub(crate) fn enrol(&mut self, key: Sha256, secret: Option<&[u8]>, name: &str) -> Result<Pass, Status> {
        match self.store.passes().values().find(|pass| pass.key == key) {
            Some(pass) if !pass.is_revoked => return Ok(pass.clone()),
            None if secret.is_some() => {}
            _ => return Err(Status::permission_denied(REMOVED)),
        }
        let refuse = |why: &str| {
            Status::permission_denied(format!("the token {why}; get another from `llmfleet fleet invite`"))
        };
        let invitation = secret.and_then(|secret| self.store.invitations().get(&Sha256::of(secret)));
        let invitation = invitation.ok_or_else(|| refuse("is not known to this controller"))?;
        if invitation.uses_left == 0 {
            return Err(refuse("has been used up"));
        }
        if invitation.expires_at <= Timestamp::now() {
            return Err(refuse(&format!("expired at {}", invitation.expires_at.strftime("%F %H:%M UTC"))));
        }
        let (kind, machine, name) = (invitation.kind, MachineId::generate(), self.free_name(name));
        let pass = Pass { key, kind, machine, name, is_revoked: false, run: AgentRun::default() };
        let spent = Invitation { uses_left: invitation.uses_left - 1, ..invitation.clone() };
        self.record(vec![Record::Invitation(spent), Record::Pass(pass.clone())])?;
        self.gate.update(&pass);
        tracing::info!("{} has joined", pass.name);
        Ok(pass)
    }

    fn free_name(&self, wanted: &str) -> String {
        let wanted: String =
            wanted.chars().filter(|letter| !letter.is_control()).take(LONGEST_NAME).collect();
        let members = self.store.members().values().map(|member| &member.machine.name);
        let names = members
            .chain(self.store.passes().values().filter(|pass| !pass.is_revoked).map(|pass| &pass.name));
        let taken: std::collections::HashSet<String> = names.map(|name| name.to_lowercase()).collect();
        let mut candidates =
            std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
        candidates.find(|name| !taken.contains(&name.to_lowercase())).expect("the numbers never end")
    }

    /// Of two agents with one pass, the one that is connected keeps it, and otherwise the first to start.
    pub(crate) fn check_run(&mut self, worker: Worker, run: AgentRun, name: &str) -> Result<(), Status> {
        let pass = self.store.passes().get(&worker.machine).filter(|pass| !pass.is_revoked);
        let pass = pass.ok_or_else(|| Status::permission_denied(REMOVED))?.clone();
        if run == pass.run {
            return Ok(());
        }
        let now = self.now();
        let seat = self.scheduler.seat(worker).filter(|seat| seat.is_online(now));
        let rival = seat
            .zip(self.sessions.get_mut(&worker))
            .map(|(seat, session)| seat.last_heard > *session.contested_at.get_or_insert(now));
        match rival {
            _ if !run.may_follow(pass.run) => Err(Status::permission_denied(COPIED_HOME)),
            Some(true) => Err(Status::permission_denied(COPIED_HOME)),
            // After a power cut the old connection looks alive for a while.
            Some(false) => Err(Status::unavailable("this machine still seems to be connected")),
            None => self.record(vec![Record::Pass(Pass { run, name: name.into(), ..pass })]),
        }
    }

    pub(crate) fn operators(&self) -> Vec<Pass> {
        self.store
            .passes()
            .values()
            .filter(|pass| pass.kind == PassKind::Operator && !pass.is_revoked)
            .cloned()
            .collect()
    }

    /// An operator, or an agent that has never connected, is found by its name.
    pub(crate) fn remove(&mut self, selectors: &[String]) -> Result<Vec<String>, Status> {
        let mut machines = std::collections::BTreeMap::new();
        for selector in selectors {
            let is_named = |pass: &&Pass| {
                !pass.is_revoked
                    && pass.name.eq_ignore_ascii_case(selector)
                    && !self.store.members().contains_key(&pass.machine)
            };
            match self.store.passes().values().find(is_named) {
                Some(pass) => drop(machines.insert(pass.machine, pass.name.clone())),
                None => {
                    let picked = self.select_members(std::slice::from_ref(selector))?;
                    machines.extend(
                        picked.into_iter().map(|id| (id, self.store.members()[&id].machine.name.clone())),
                    );
                }
            }
        }
        for &machine in machines.keys() {
            let worker = Worker { machine, sweep: None };
            self.scheduler.forget(worker);
            self.drop_leases(worker);
            self.record(vec![Record::MachineRemoved { machine }])?;
            self.dismiss(worker, Status::permission_denied(REMOVED));
            self.store.passes().get(&machine).into_iter().for_each(|pass| self.gate.update(pass));
        }
        self.plan_again();
        Ok(machines.into_values().collect())
    }
}
