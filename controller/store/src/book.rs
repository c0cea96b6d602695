//! Keeps the ledger. It is written to the index as results close, and read only once someone asks for it.

use crate::index::Index;
use crate::{Error, Store};
use llmfleet_analysis::ledger::{Ledger, Page, Part, PartId, Slip};
use llmfleet_analysis::results::SpeedResult;
use llmfleet_analysis::tasks::TaskResult;
use llmfleet_common::{RoundId, Subject};
use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

// sled reads a key with its neighbours, so the large pages are kept behind everything that opening reads.
const PAGE_COUNT: &[u8] = b"~0";
const PARTS: &[u8] = b"~1";
const PAGES: &[u8] = b"~2";
const PAGES_AHEAD: usize = 64;

pub(crate) struct Book {
    pages: u64,
    /// Those written since the store opened.
    parts: HashSet<PartId>,
    /// The results that are on no page yet.
    loose: Vec<Slip>,
    ledger: OnceLock<Ledger>,
}

fn key(prefix: &[u8], number: u64) -> Vec<u8> {
    [prefix, &number.to_be_bytes()].concat()
}

impl Book {
    pub(crate) fn load(index: &Index) -> Result<Self, Error> {
        let pages = index.get(PAGE_COUNT)?.unwrap_or(0);
        Ok(Self { pages, parts: HashSet::new(), loose: Vec::new(), ledger: OnceLock::new() })
    }

    pub(crate) fn save(&mut self, index: &mut Index) {
        Page::all_of(std::mem::take(&mut self.loose)).iter().for_each(|page| self.write(index, page));
    }

    fn write(&mut self, index: &mut Index, page: &Page) {
        index.put(key(PAGES, self.pages), page);
        self.pages += 1;
        index.put(PAGE_COUNT.into(), &self.pages);
    }

    /// Results may come in any order of time.
    pub(crate) fn add_speed(&mut self, index: &mut Index, result: &SpeedResult) {
        self.add(index, Slip::of_speed(result));
    }

    pub(crate) fn add_task(&mut self, index: &mut Index, result: &TaskResult) {
        self.add(index, Slip::of_task(result));
    }

    fn add(&mut self, index: &mut Index, (slip, parts): (Slip, Vec<(PartId, Part)>)) {
        for (id, part) in parts.into_iter().filter(|(id, _)| self.parts.insert(*id)) {
            index.put(key(PARTS, id.0), &(id, &part));
            if let Some(ledger) = self.ledger.get_mut() {
                ledger.learn(id, part);
            }
        }
        if let Some(ledger) = self.ledger.get_mut() {
            ledger.add(slip.clone()).expect("the ledger has every part that was written");
        }
        self.loose.push(slip);
    }

    pub(crate) fn remove(&mut self, index: &mut Index, rounds: &[RoundId]) {
        if rounds.is_empty() {
            return;
        }
        self.save(index);
        self.write(index, &Page::removing(rounds));
        if let Some(ledger) = self.ledger.get_mut() {
            ledger.remove(rounds);
        }
    }

    fn read(&self, index: &Index) -> Result<Ledger, Error> {
        let mut ledger = Ledger::default();
        std::thread::scope(|scope| {
            // Reading and decoding the pages goes on beside filing their results.
            let (sender, pages) = std::sync::mpsc::sync_channel(PAGES_AHEAD);
            let mut keys = (0..self.pages).map(|number| key(PAGES, number));
            scope.spawn(move || keys.all(|key| sender.send(index.get::<Page>(&key)).is_ok()));
            index.scan(PARTS)?.into_iter().for_each(|(id, part)| ledger.learn(id, part));
            pages.into_iter().try_for_each(|page| {
                page?.and_then(|page| ledger.read(page)).ok_or_else(|| index.incomplete())
            })
        })?;
        self.loose.iter().try_for_each(|slip| ledger.add(slip.clone())).ok_or_else(|| index.incomplete())?;
        Ok(ledger)
    }
}

impl Store {
    /// Each variant as the last sweep of it pinned it.
    pub fn subjects(&self) -> &BTreeMap<String, Subject> {
        &self.state.subjects
    }

    /// Every result that counts. The first call reads it from the index.
    pub fn ledger(&self) -> Result<&Ledger, Error> {
        let book = &self.state.book;
        if let Some(ledger) = book.ledger.get() {
            return Ok(ledger);
        }
        let ledger = book.read(&self.state.index)?;
        Ok(book.ledger.get_or_init(|| ledger))
    }
}
