//! Sortable tables. The dashboard sorts and pages on the server, and the site sorts in the browser.

use super::figures::figure;
use crate::language::Translate;
use crate::page::Page;
use maud::{Markup, html};
use std::cmp::Ordering;

const PUBLISHED_ROWS: usize = 200;
/// With more columns than this, their titles stand upright.
const FEW_COLUMNS: usize = 9;

#[derive(Default, PartialEq, PartialOrd)]
enum Key {
    Number(f64),
    Text(String),
    #[default]
    None,
}

#[derive(Default)]
pub(crate) struct Cell {
    pub markup: Markup,
    key: Key,
    class: Option<String>,
    tip: Option<String>,
}

impl Cell {
    pub(crate) fn text(text: impl AsRef<str>) -> Self {
        Self {
            markup: html! { (text.as_ref()) },
            key: Key::Text(text.as_ref().to_lowercase()),
            ..Self::default()
        }
    }

    pub(crate) fn keyed(value: f64, markup: Markup) -> Self {
        Self {
            markup,
            key: if value.is_finite() { Key::Number(value) } else { Key::None },
            ..Self::default()
        }
    }

    pub(crate) fn written(value: f64, write: impl Fn(f64) -> String) -> Self {
        Self::keyed(value, html! { (write(value)) })
    }

    pub(crate) fn figure(value: f64) -> Self {
        Self::written(value, figure)
    }

    pub(crate) fn count(number: impl TryInto<u32>) -> Self {
        let number = number.try_into().unwrap_or(u32::MAX);
        Self::keyed(number.into(), html! { (number) })
    }

    pub(crate) fn showing(self, markup: Markup) -> Self {
        Self { markup, ..self }
    }

    pub(crate) fn styled(self, class: String, tip: Option<String>) -> Self {
        Self { class: Some(class), tip, ..self }
    }
}

struct Column<'a, Row> {
    title: String,
    unit: String,
    link: Option<String>,
    class: Option<&'static str>,
    cell: Box<dyn Fn(&'a Row) -> Option<Cell> + 'a>,
}

/// The first column names each row. A column with nothing to show is left out.
pub(crate) struct Table<'a, Row> {
    page: &'a Page<'a>,
    /// Names its order and its page in the URL.
    id: &'a str,
    rows: &'a [Row],
    columns: Vec<Column<'a, Row>>,
    page_rows: usize,
    is_matrix: bool,
    is_stacked: bool,
}

impl<'a, Row> Table<'a, Row> {
    pub(crate) fn new(page: &'a Page<'a>, id: &'a str, rows: &'a [Row]) -> Self {
        Self { page, id, rows, columns: Vec::new(), page_rows: 25, is_matrix: false, is_stacked: false }
    }

    /// Keeps the page light, however many columns there are.
    pub(crate) fn matrix(self, most_cells: usize) -> Self {
        let page_rows = (most_cells / self.columns.len().max(1)).clamp(5, 60);
        Self { page_rows, is_matrix: true, ..self }
    }

    /// Sets each interval under its figure, where they would not all fit beside them.
    pub(crate) fn stacked(self) -> Self {
        Self { is_stacked: true, ..self }
    }

    fn add(
        mut self,
        title: &str,
        unit: &str,
        class: Option<&'static str>,
        cell: impl Fn(&'a Row) -> Option<Cell> + 'a,
    ) -> Self {
        let (title, unit) = (self.page.t(title).into(), self.page.t(unit).into());
        self.columns.push(Column { title, unit, link: None, class, cell: Box::new(cell) });
        self
    }

    pub(crate) fn text(self, title: &str, cell: impl Fn(&'a Row) -> Option<Cell> + 'a) -> Self {
        self.add(title, "", None, cell)
    }

    pub(crate) fn number(self, title: &str, unit: &str, cell: impl Fn(&'a Row) -> Option<Cell> + 'a) -> Self {
        self.add(title, unit, Some("n"), cell)
    }

    /// Sentences, which wrap.
    pub(crate) fn prose(self, title: &str, cell: impl Fn(&'a Row) -> Option<Markup> + 'a) -> Self {
        self.add(title, "", Some("prose"), move |row| Some(Cell::default().showing(cell(row)?)))
    }

    /// A bar for the figure in the column before.
    pub(crate) fn bars(self, cell: impl Fn(&'a Row) -> Option<Markup> + 'a) -> Self {
        self.add("", "", Some("plot"), move |row| Some(Cell::default().showing(cell(row)?)))
    }

    /// Makes the last column's title a link, in place of a way to sort.
    pub(crate) fn linked(mut self, href: Option<String>) -> Self {
        self.columns.last_mut().into_iter().for_each(|column| column.link.clone_from(&href));
        self
    }

    fn sorted(&self, order: Option<(usize, bool)>) -> Vec<&'a Row> {
        let Some((column, is_descending)) = order else { return self.rows.iter().collect() };
        let keyed = |row| ((self.columns[column].cell)(row).unwrap_or_default().key, row);
        let mut rows: Vec<_> = self.rows.iter().map(keyed).collect();
        rows.sort_by(|(one, _), (other, _)| {
            let order = one.partial_cmp(other).unwrap_or(Ordering::Equal);
            if is_descending && *one != Key::None && *other != Key::None { order.reverse() } else { order }
        });
        rows.into_iter().map(|(_, row)| row).collect()
    }

    fn head(&self, number: usize, order: Option<(usize, bool)>) -> Markup {
        let (page, Column { title, unit, link, class, .. }) = (self.page, &self.columns[number]);
        let own = order.filter(|(column, _)| *column == number).map(|(_, is_descending)| is_descending);
        let descends = own.map_or(*class == Some("n"), |is_descending| !is_descending);
        let mut route = page.here_with(&format!("{}-page", self.id), None);
        route =
            route.with(&format!("{}-sort", self.id), format!("{}{number}", if descends { "-" } else { "" }));
        let words = html! { (title) @if !unit.is_empty() { " " small { (unit) } } };
        html! { th scope="col" class=[class] aria-sort=[own.map(|is| if is { "descending" } else { "ascending" })] {
            @if title.is_empty() { span.unseen { (page.t("Chart")) } }
            @else if let Some(link) = link { a href=(link) { (words) } }
            @else if *class == Some("prose") { (words) }
            @else if page.is_live() { a href={ (page.href(route).unwrap_or_default()) "#" (self.id) } { (words) } }
            @else { button.sort type="button" { (words) } }
        } }
    }

    pub(crate) fn show(self) -> Markup {
        let (page, total) = (self.page, self.rows.len());
        let order = page.asked(&format!("{}-sort", self.id)).and_then(|text| {
            let column = text.trim_start_matches('-').parse().ok().filter(|&at| at < self.columns.len())?;
            Some((column, text.starts_with('-')))
        });
        let most = if page.is_live() || self.is_matrix { self.page_rows } else { PUBLISHED_ROWS };
        let pager = Pager::new(page, self.id, total, most);
        let rows = self.sorted(order).into_iter().skip(pager.first).take(most);
        let cells = |row| {
            self.columns.iter().map(|column| (column.cell)(row).unwrap_or_default()).collect::<Vec<_>>()
        };
        let rows: Vec<_> = rows.map(cells).collect();
        let is_used = |&at: &usize| rows.iter().any(|cells| !cells[at].markup.0.is_empty());
        let used: Vec<_> = (0..self.columns.len()).filter(is_used).collect();
        let value = |cell: &Cell| match cell.key {
            Key::Number(value) if !page.is_live() => Some(value as f32),
            _ => None,
        };
        html! { @if total > 0 {
            div.scroll id=[page.is_live().then_some(self.id)] tabindex="0" role="group" aria-label=(page.t("Table")) {
                table.stacked[self.is_stacked].matrix[self.is_matrix].many[self.is_matrix && used.len() > FEW_COLUMNS] {
                    thead { tr { @for &at in &used { (self.head(at, order)) } } }
                    tbody { @for cells in &rows { tr { @for (&at, cell) in used.iter().map(|at| (at, &cells[*at])) {
                        @let class = cell.class.as_deref().or(self.columns[at].class.filter(|_| !self.is_matrix));
                        @if at == 0 { th scope="row" data-v=[value(cell)] { (cell.markup) } }
                        @else { td class=[class] title=[&cell.tip] data-v=[value(cell)] { (cell.markup) } }
                    } } } }
                }
            }
            (pager.show())
        } }
    }
}

/// One stretch of a long list. The site has only the first.
pub(crate) struct Pager<'a> {
    page: &'a Page<'a>,
    id: &'a str,
    pub first: usize,
    total: usize,
    most: usize,
}

impl<'a> Pager<'a> {
    pub(crate) fn new(page: &'a Page<'a>, id: &'a str, total: usize, most: usize) -> Self {
        let asked =
            page.asked(&format!("{id}-page")).and_then(|text| text.parse::<usize>().ok()).unwrap_or(1);
        Self { page, id, first: (asked.clamp(1, total.div_ceil(most).max(1)) - 1) * most, total, most }
    }

    pub(crate) fn show(&self) -> Markup {
        let &Self { page, id, first, total, most } = self;
        let (number, last) = (first / most + 1, total.min(first + most));
        let href =
            |number: usize| page.href(page.here_with(&format!("{id}-page"), Some(&number.to_string())));
        let turn =
            |number, text: &str| html! { a href={ (href(number).unwrap_or_default()) "#" (id) } { (text) } };
        html! { @if total > most { p.pager.muted {
            span { (page.tf("{0}–{1} of {2}", &[&(first + 1), &last, &total])) }
            @if page.is_live() {
                @if number > 1 { (turn(number - 1, page.t("Previous"))) }
                @if last < total { (turn(number + 1, page.t("Next"))) }
            }
        } } }
    }
}
