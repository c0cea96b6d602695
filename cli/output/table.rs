//! Tables that fit the terminal without cutting any text.

use super::{plain, width, wrap};
use console::{Alignment, measure_text_width, pad_str, style};
use std::cell::LazyCell;
use std::fmt;

const GAP: &str = "  ";
const NARROWEST_TEXT: usize = 8;

#[derive(Clone)]
pub(crate) struct Column {
    /// May have several lines.
    title: String,
    alignment: Alignment,
    optional: bool,
}

impl Column {
    /// Aligned left, and wrapped where the table is too wide.
    pub(crate) fn text(title: impl Into<String>) -> Self {
        Self { title: title.into(), alignment: Alignment::Left, optional: false }
    }

    /// Aligned right, and never wrapped.
    pub(crate) fn number(title: impl Into<String>) -> Self {
        Self { alignment: Alignment::Right, ..Self::text(title) }
    }

    /// Left out, rightmost first, before any text is wrapped.
    pub(crate) fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

pub(crate) struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub(crate) fn new(columns: impl IntoIterator<Item = Column>) -> Self {
        Self { columns: columns.into_iter().collect(), rows: Vec::new() }
    }

    /// One cell for each column.
    pub(crate) fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| plain(&cell)).collect());
    }

    /// The index and width of each column that is shown.
    fn layout(&self, limit: usize) -> Vec<(usize, usize)> {
        let widest = |index: usize, ends: &[char]| {
            let cells = self.rows.iter().map(|row| &row[index]).chain([&self.columns[index].title]);
            cells.flat_map(|cell| cell.split(ends)).map(measure_text_width).max().unwrap_or(0)
        };
        let all = || 0..self.columns.len();
        let mut shown: Vec<_> = all().map(|index| (index, widest(index, &['\n']))).collect();
        let words = LazyCell::new(|| all().map(|index| widest(index, &['\n', ' '])).collect::<Vec<_>>());
        while shown.iter().map(|(_, width)| width + GAP.len()).sum::<usize>() > limit + GAP.len() {
            if let Some(last) = shown.iter().rposition(|&(index, _)| self.columns[index].optional) {
                shown.remove(last);
                continue;
            }
            let can_narrow = |(index, width): &&mut (usize, usize)| {
                self.columns[*index].alignment == Alignment::Left && *width > NARROWEST_TEXT
            };
            // A name is broken only once no prose can give way.
            let texts = shown.iter_mut().filter(can_narrow);
            match texts.max_by_key(|(index, width)| (*width > words[*index], *width)) {
                Some((_, width)) => *width -= 1,
                None => break,
            }
        }
        shown
    }

    fn lines_of(&self, cells: &[String], layout: &[(usize, usize)]) -> Vec<String> {
        let fits = |&(index, width): &(usize, usize)| {
            !cells[index].contains('\n') && measure_text_width(&cells[index]) <= width
        };
        // Wrapping is most of the cost of a long table, and few rows need it.
        let wrapped: Option<Vec<_>> = (!layout.iter().all(fits))
            .then(|| layout.iter().map(|&(index, width)| wrap(&cells[index], width, "")).collect());
        let line = |number: usize| {
            let parts = layout.iter().enumerate().map(|(place, &(index, width))| {
                let text = match &wrapped {
                    Some(wrapped) => wrapped[place].get(number).map_or("", String::as_str),
                    None => cells[index].trim_end(),
                };
                pad_str(text, width, self.columns[index].alignment, None)
            });
            parts.collect::<Vec<_>>().join(GAP).trim_end().to_owned()
        };
        (0..wrapped.iter().flatten().map(Vec::len).max().unwrap_or(1)).map(line).collect()
    }

    fn render(&self, limit: usize) -> String {
        let layout = self.layout(limit);
        let titles: Vec<_> = self.columns.iter().map(|column| column.title.clone()).collect();
        let head = self.lines_of(&titles, &layout).into_iter().map(|line| style(line).bold().to_string());
        let body = self.rows.iter().flat_map(|row| self.lines_of(row, &layout));
        head.chain(body).collect::<Vec<_>>().join("\n")
    }
}

impl fmt::Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.render(width()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rendered(name: &str, limit: usize) -> String {
        let mut table =
            Table::new([Column::text("name"), Column::number("speed"), Column::text("remark").optional()]);
        table.row([name.into(), "1.5".into(), "fine".into()]);
        console::strip_ansi_codes(&table.render(limit)).into_owned()
    }

    #[test]
    fn a_narrow_table_drops_optional_columns_and_then_wraps() {
        assert_eq!(rendered("abcdefghijkl", 80), "name          speed  remark\nabcdefghijkl    1.5  fine");
        assert_eq!(rendered("abcdefghijkl", 19), "name          speed\nabcdefghijkl    1.5");
        assert_eq!(rendered("abcdefghijkl", 15), "name      speed\nabcdefgh    1.5\nijkl");
    }

    #[test]
    fn prose_wraps_before_a_name_is_broken() {
        let mut table = Table::new([Column::text("name"), Column::text("verdict")]);
        table.row(["a-long-variant-key".into(), "within noise".into()]);
        assert!(table.render(28).ends_with("a-long-variant-key  within\n                    noise"));
    }

    #[test]
    fn a_cell_cannot_command_the_terminal() {
        let mut table = Table::new([Column::text("name")]);
        table.row(["a\x1b[2Jb".to_owned()]);
        assert!(table.render(80).ends_with("a [2Jb"));
    }
}
