//! Hardware profiles, each with its machines and its fixed colour.

use llmfleet_advice::Records;
use llmfleet_common::{Hardware, MachineId};
use std::collections::HashMap;

pub(crate) struct Profile<'a> {
    pub id: String,
    pub hardware: &'a Hardware,
    /// Oldest first.
    pub names: Vec<&'a str>,
}

#[derive(Default)]
pub(crate) struct Places<'a> {
    /// In the order in which they first appeared, so that a new one recolours none.
    pub profiles: Vec<Profile<'a>>,
    numbers: HashMap<String, usize>,
    /// Each machine's and host's name in lower case, with its profile and its number among that one's.
    names: HashMap<String, (usize, usize)>,
}

impl<'a> Places<'a> {
    pub(crate) fn of(records: &'a Records) -> Self {
        let measured =
            records.ledger.machines().map(|one| (one.id, &*one.name, one.profile.clone(), &one.hardware));
        let members =
            records.members.iter().map(|one| (one.id, &*one.name, one.hardware.profile(), &one.hardware));
        let mut machines: Vec<_> = measured.chain(members).collect();
        // Our own ids start with their time, and an import's is a hash.
        let age = |id: MachineId| (id.as_bytes()[6] >> 4 != 7, id);
        machines.sort_by(|one, other| (age(one.0), one.1, &one.2).cmp(&(age(other.0), other.1, &other.2)));
        let mut places = Self::default();
        for (_, name, id, hardware) in machines {
            let number = *places.numbers.entry(id).or_insert_with_key(|id| {
                places.profiles.push(Profile { id: id.clone(), hardware, names: Vec::new() });
                places.profiles.len() - 1
            });
            let names = &mut places.profiles[number].names;
            if !names.contains(&name) {
                places.names.insert(name.to_lowercase(), (number, names.len()));
                names.push(name);
            }
        }
        for member in &records.members {
            let own = places.names.get(&member.name.to_lowercase()).copied();
            if let Some((host, own)) = member.host_name.as_ref().zip(own) {
                places.names.entry(host.to_lowercase()).or_insert(own);
            }
        }
        places
    }

    /// Of a profile, or of a machine by its name.
    pub(crate) fn number(&self, place: &str) -> Option<usize> {
        self.numbers.get(place).copied().or_else(|| Some(self.names.get(&place.to_lowercase())?.0))
    }

    pub(crate) fn profile(&self, place: &str) -> Option<&Profile<'a>> {
        Some(&self.profiles[self.number(place)?])
    }

    /// What the public sees in place of a machine's name.
    pub(crate) fn alias(&self, name: &str) -> Option<String> {
        let &(profile, number) = self.names.get(&name.to_lowercase())?;
        let Profile { id, names, .. } = &self.profiles[profile];
        Some(if names.len() > 1 { format!("{id} #{}", number + 1) } else { id.clone() })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'a str> {
        self.profiles.iter().flat_map(|profile| profile.names.iter().copied())
    }
}
