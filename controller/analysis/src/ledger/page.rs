//! The ledger as it is stored: parts, which are named by their content, and pages of results that refer to
//! them. Neither needs the ledger in memory to be written.

use super::{Figure, Ledger, Remarks, Setup, SpeedFigures};
use crate::coverage::Standing;
use crate::results::SpeedResult;
use crate::speed::SpeedSummary;
use crate::tasks::{TaskResult, TaskSummary};
use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD as BASE64};
use jiff::Timestamp;
use llmfleet_common::{Digest, MachineStamp, Round, RoundId, Series, SweepId};
use serde::{Deserialize, Serialize};
use std::num::NonZeroU32;

const PAGE_RESULTS: usize = 512;
/// A packed result opens with a bit for each thing that it holds: its visit where that is not the last one's,
/// that visit's machine, its three figures and its seven other values.
const HAS_VISIT: u16 = 1;
const HAS_MACHINE: u16 = 1 << 1;
const FIRST_FIGURE: u16 = 1 << 2;
const FIRST_OTHER: u16 = 1 << 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartId(pub u64);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Series(Box<Series>),
    Machine(Box<MachineStamp>),
    Setup(Box<Setup>),
    Remarks(Box<Remarks>),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct VisitIds {
    pub series: PartId,
    pub sweep: SweepId,
    pub machine: Option<PartId>,
    pub setup: PartId,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Filed<Figures> {
    pub visit: VisitIds,
    pub remarks: PartId,
    pub round: RoundId,
    pub at: Timestamp,
    pub figures: Figures,
}

impl<Figures> Filed<Figures> {
    fn with<Other>(&self, figures: Other) -> Filed<Other> {
        Filed { visit: self.visit, remarks: self.remarks, round: self.round, at: self.at, figures }
    }
}

#[derive(Clone)]
pub(super) enum Figures {
    Speed(SpeedFigures),
    Task(Option<TaskSummary>),
}

/// A result, with ids in place of its parts.
#[derive(Clone)]
pub struct Slip(pub(super) Filed<Figures>);

impl Slip {
    pub fn of_speed(result: &SpeedResult) -> (Self, Vec<(PartId, Part)>) {
        let figures = Figures::Speed(SpeedFigures::of(&result.summary));
        Self::of(&result.round, result.closed_at, result.standing(), &result.summary, figures)
    }

    pub fn of_task(result: &TaskResult) -> (Self, Vec<(PartId, Part)>) {
        let figures = Figures::Task(result.summary.clone());
        Self::of(&result.round, result.closed_at, result.standing(), &SpeedSummary::default(), figures)
    }

    fn of(
        round: &Round,
        at: Timestamp,
        standing: Standing,
        summary: &SpeedSummary,
        figures: Figures,
    ) -> (Self, Vec<(PartId, Part)>) {
        let mut parts = Vec::new();
        let mut file = |part: Part| {
            let id = PartId(u128::from_le_bytes(*Digest::of(&part).as_bytes()) as u64);
            parts.push((id, part));
            id
        };
        let visit = VisitIds {
            series: file(Part::Series(round.cell.series().into())),
            sweep: round.sweep,
            machine: round.stamp.machine.clone().map(|machine| file(Part::Machine(machine.into()))),
            setup: file(Part::Setup(Setup::of(round).into())),
        };
        let remarks = file(Part::Remarks(Remarks::of(round.cell.test, standing, summary).into()));
        (Self(Filed { visit, remarks, round: round.id, at, figures }), parts)
    }
}

/// Pages are read in the order in which they were written.
#[derive(Default, Serialize, Deserialize)]
pub struct Page {
    removed: Vec<RoundId>,
    /// Packed, in base64.
    speed: String,
    tasks: Vec<Filed<Option<TaskSummary>>>,
}

impl Page {
    pub fn removing(rounds: &[RoundId]) -> Self {
        Self { removed: rounds.to_vec(), ..Self::default() }
    }

    pub fn all_of(mut slips: Vec<Slip>) -> Vec<Self> {
        slips.sort_by_key(|slip| slip.0.visit);
        let page = |slips: &[Slip]| {
            let (mut bytes, mut tasks, mut last_visit) = (Vec::new(), Vec::new(), None);
            for Slip(filed) in slips {
                match &filed.figures {
                    Figures::Speed(figures) => pack(&filed.with(*figures), &mut last_visit, &mut bytes),
                    Figures::Task(summary) => tasks.push(filed.with(summary.clone())),
                }
            }
            Self { removed: Vec::new(), speed: BASE64.encode(bytes), tasks }
        };
        slips.chunks(PAGE_RESULTS).map(page).collect()
    }
}

impl Ledger {
    /// `None` where the page is damaged, or names a part that has not been learnt.
    pub fn read(&mut self, page: Page) -> Option<()> {
        self.remove(&page.removed);
        let bytes = BASE64.decode(page.speed).ok()?;
        let (mut rest, mut last_visit) = (Reader(&bytes), None);
        while !rest.0.is_empty() {
            self.add(rest.slip(&mut last_visit)?)?;
        }
        page.tasks.into_iter().try_for_each(|mut filed| {
            let figures = Figures::Task(filed.figures.take());
            self.add(Slip(filed.with(figures)))
        })
    }
}

fn pack(filed: &Filed<SpeedFigures>, last_visit: &mut Option<VisitIds>, bytes: &mut Vec<u8>) {
    let Filed { visit, remarks, round, at, figures } = filed;
    let (start, mut holds) = (bytes.len(), 0);
    bytes.extend([0; 2]);
    if last_visit.replace(*visit) != Some(*visit) {
        holds |= HAS_VISIT | visit.machine.map_or(0, |_| HAS_MACHINE);
        bytes.extend(visit.sweep.as_bytes());
        let ids = [visit.series, visit.setup].into_iter().chain(visit.machine);
        bytes.extend(ids.flat_map(|id| id.0.to_le_bytes()));
    }
    bytes.extend(remarks.0.to_le_bytes());
    bytes.extend(round.as_bytes());
    bytes.extend(at.as_second().to_le_bytes());
    bytes.extend(at.subsec_nanosecond().to_le_bytes());
    for (number, figure) in [figures.tg_tps, figures.pp_tps, figures.ttft_ms].into_iter().enumerate() {
        if let Some(Figure { median, sd, runs }) = figure {
            holds |= FIRST_FIGURE << number;
            bytes.extend([median.to_le_bytes(), sd.to_le_bytes(), runs.get().to_le_bytes()].as_flattened());
        }
    }
    for (number, value) in figures.others.into_iter().enumerate().filter(|(_, value)| !value.is_nan()) {
        holds |= FIRST_OTHER << number;
        bytes.extend(value.to_le_bytes());
    }
    bytes[start..start + 2].copy_from_slice(&holds.to_le_bytes());
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn take<const BYTES: usize>(&mut self) -> Option<[u8; BYTES]> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*first)
    }

    fn id(&mut self) -> Option<PartId> {
        self.take().map(u64::from_le_bytes).map(PartId)
    }

    fn number(&mut self) -> Option<f32> {
        self.take().map(f32::from_le_bytes)
    }

    fn slip(&mut self, last_visit: &mut Option<VisitIds>) -> Option<Slip> {
        let holds = u16::from_le_bytes(self.take()?);
        if holds & HAS_VISIT != 0 {
            let (sweep, series, setup) = (SweepId::from_bytes(self.take()?), self.id()?, self.id()?);
            let machine = if holds & HAS_MACHINE != 0 { Some(self.id()?) } else { None };
            *last_visit = Some(VisitIds { series, sweep, machine, setup });
        }
        let (remarks, round) = (self.id()?, RoundId::from_bytes(self.take()?));
        let at = Timestamp::new(i64::from_le_bytes(self.take()?), i32::from_le_bytes(self.take()?)).ok()?;
        let (mut figures, mut others) = ([None; 3], [f32::NAN; 7]);
        for (_, figure) in (0..).zip(&mut figures).filter(|(number, _)| holds & FIRST_FIGURE << number != 0) {
            let (median, sd) = (self.number()?, self.number()?);
            *figure = Some(Figure { median, sd, runs: NonZeroU32::new(u32::from_le_bytes(self.take()?))? });
        }
        for (_, value) in (0..).zip(&mut others).filter(|(number, _)| holds & FIRST_OTHER << number != 0) {
            *value = self.number()?;
        }
        let [tg_tps, pp_tps, ttft_ms] = figures;
        let figures = Figures::Speed(SpeedFigures { tg_tps, pp_tps, ttft_ms, others });
        Some(Slip(Filed { visit: (*last_visit)?, remarks, round, at, figures }))
    }
}
