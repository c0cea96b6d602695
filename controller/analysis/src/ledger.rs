//! Every result that counts, history included, in little room. What results share is kept once.

mod entry;
mod page;
mod view;

pub use entry::{Entry, Figure, Remarks, Setup, SpeedEntry, SpeedFigures, TaskEntry, Visit};
pub use page::{Page, Part, PartId, Slip};
pub use view::View;

use crate::results::SpeedResult;
use crate::tasks::{TaskResult, TaskSummary};
use llmfleet_common::{MachineStamp, RoundId, Series, Test};
use page::{Figures, Filed, VisitIds};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

#[derive(Default)]
pub struct Ledger {
    lines: Vec<Line>,
    line_numbers: BTreeMap<Arc<Series>, usize>,
    series: HashMap<PartId, usize>,
    machines: HashMap<PartId, Arc<MachineStamp>>,
    setups: HashMap<PartId, Arc<Setup>>,
    remarks: HashMap<PartId, Arc<Remarks>>,
}

/// The results of one series. Each inner list is one cell's, oldest first, and none is empty.
pub struct Line {
    pub series: Arc<Series>,
    pub speed: Vec<Vec<SpeedEntry>>,
    pub tasks: Vec<Vec<TaskEntry>>,
    /// Whether another tool has measured any of them.
    has_foreign: bool,
    last_visit: Option<(VisitIds, Arc<Visit>)>,
}

impl Line {
    /// The visit of each cell's newest result.
    pub fn visits(&self) -> impl Iterator<Item = (jiff::Timestamp, &Visit)> {
        let speed = self.speed.iter().filter_map(|cell| cell.last()).map(|entry| (entry.at, &*entry.visit));
        speed.chain(self.tasks.iter().filter_map(|cell| cell.last()).map(|entry| (entry.at, &*entry.visit)))
    }

    /// That of its newest result.
    pub fn setup(&self) -> Option<&Setup> {
        self.visits().max_by_key(|(at, _)| *at).map(|(_, visit)| &*visit.setup)
    }
}

impl Ledger {
    /// In the order of their series.
    pub fn lines(&self) -> impl Iterator<Item = &Line> {
        self.line_numbers.values().map(|&number| &self.lines[number])
    }

    /// One cell's results, oldest first.
    pub fn speed_of(&self, series: &Series, test: Test) -> &[SpeedEntry] {
        let mut cells = self.line_numbers.get(series).into_iter().flat_map(|&line| &self.lines[line].speed);
        cells.find(|cell| cell[0].test() == test).map_or(&[], Vec::as_slice)
    }

    /// Each machine in every state in which it has measured, in no order.
    pub fn machines(&self) -> impl Iterator<Item = &MachineStamp> {
        self.machines.values().map(|machine| &**machine)
    }

    pub fn add_speed(&mut self, result: &SpeedResult) {
        self.add_with_parts(Slip::of_speed(result));
    }

    pub fn add_task(&mut self, result: &TaskResult) {
        self.add_with_parts(Slip::of_task(result));
    }

    fn add_with_parts(&mut self, (slip, parts): (Slip, Vec<(PartId, Part)>)) {
        parts.into_iter().for_each(|(id, part)| self.learn(id, part));
        self.add(slip).expect("its parts were just learnt");
    }

    pub fn learn(&mut self, id: PartId, part: Part) {
        match part {
            Part::Series(series) => {
                let number = self.line_numbers.entry(Arc::new(*series)).or_insert_with_key(|series| {
                    let (speed, tasks) = Default::default();
                    self.lines.push(Line {
                        series: series.clone(),
                        speed,
                        tasks,
                        has_foreign: false,
                        last_visit: None,
                    });
                    self.lines.len() - 1
                });
                self.series.insert(id, *number);
            }
            Part::Machine(machine) => _ = self.machines.entry(id).or_insert_with(|| machine.into()),
            Part::Setup(setup) => _ = self.setups.entry(id).or_insert_with(|| setup.into()),
            Part::Remarks(remarks) => _ = self.remarks.entry(id).or_insert_with(|| remarks.into()),
        }
    }

    /// Results may come in any order of time. `None` where a part that it names has not been learnt.
    pub fn add(&mut self, Slip(Filed { visit: ids, remarks, round, at, figures }): Slip) -> Option<()> {
        let line = &mut self.lines[*self.series.get(&ids.series)?];
        if line.last_visit.as_ref().is_none_or(|(last, _)| *last != ids) {
            let machine = match ids.machine {
                Some(id) => Some(self.machines.get(&id)?.clone()),
                None => None,
            };
            let (series, setup) = (line.series.clone(), self.setups.get(&ids.setup)?.clone());
            line.has_foreign |= setup.lineage.is_some();
            line.last_visit = Some((ids, Arc::new(Visit { series, sweep: ids.sweep, machine, setup })));
        }
        let (visit, remarks) = (line.last_visit.as_ref()?.1.clone(), self.remarks.get(&remarks)?.clone());
        match figures {
            Figures::Speed(figures) => insert(&mut line.speed, Entry { visit, remarks, round, at, figures }),
            Figures::Task(figures) => {
                insert::<Option<TaskSummary>>(&mut line.tasks, Entry { visit, remarks, round, at, figures });
            }
        }
        Some(())
    }

    pub fn remove(&mut self, rounds: &[RoundId]) {
        fn without<Figures>(cells: &mut Vec<Vec<Entry<Figures>>>, rounds: &HashSet<&RoundId>) {
            cells.iter_mut().for_each(|cell| cell.retain(|entry| !rounds.contains(&entry.round)));
            cells.retain(|cell| !cell.is_empty());
        }
        let rounds: HashSet<_> = rounds.iter().collect();
        for line in self.lines.iter_mut().filter(|_| !rounds.is_empty()) {
            without(&mut line.speed, &rounds);
            without(&mut line.tasks, &rounds);
        }
    }
}

fn insert<Figures>(cells: &mut Vec<Vec<Entry<Figures>>>, entry: Entry<Figures>) {
    let cell = match cells.binary_search_by_key(&entry.test(), |cell| cell[0].test()) {
        Ok(position) => &mut cells[position],
        Err(position) => return cells.insert(position, vec![entry]),
    };
    if cell.last().is_some_and(|newest| newest.at < entry.at) {
        return cell.push(entry);
    }
    match cell.binary_search_by_key(&(entry.at, entry.round), |known| (known.at, known.round)) {
        Ok(position) => cell[position] = entry,
        Err(position) => cell.insert(position, entry),
    }
}
