//! Latency against throughput, in characters.

use crate::output::plain;
use crate::views::figure;

const ROWS: usize = 11;
const MOST_COLUMNS: usize = 64;
const AXIS_WIDTH: usize = 8;
/// Right of the highest throughput, for its label.
const LABEL_ROOM: usize = 8;
const SYMBOLS: [char; 8] = ['●', '○', '■', '□', '▲', '△', '◆', '◇'];
const TRAIL: char = '·';

pub(super) struct Curve {
    pub name: String,
    /// Lightest load first.
    pub points: Vec<Point>,
}

pub(super) struct Point {
    pub label: String,
    pub output_tps: f64,
    pub latency_ms: f64,
}

/// `None` for fewer than two points. Both axes start at zero.
pub(super) fn draw(curves: &[Curve], width: usize) -> Option<String> {
    let curves: Vec<_> = curves.iter().filter(|curve| !curve.points.is_empty()).zip(SYMBOLS).collect();
    let points = || curves.iter().flat_map(|(curve, _)| &curve.points);
    points().nth(1)?;
    let highest = |of: fn(&Point) -> f64| points().map(of).fold(f64::MIN_POSITIVE, f64::max);
    let (most_tps, most_ms) = (highest(|point| point.output_tps), highest(|point| point.latency_ms));
    let columns = (width - AXIS_WIDTH - 2).min(MOST_COLUMNS);
    let span = columns - LABEL_ROOM;
    let place = |point: &Point| {
        (
            (1.0 - point.latency_ms / most_ms) * (ROWS - 1) as f64,
            point.output_tps / most_tps * (span - 1) as f64,
        )
    };
    let cell = |(row, column): (f64, f64)| (row.round() as usize, column.round() as usize);

    let mut grid = vec![vec![' '; columns]; ROWS];
    for pair in curves.iter().flat_map(|(curve, _)| curve.points.windows(2)) {
        let (from, to) = (place(&pair[0]), place(&pair[1]));
        let steps = (to.0 - from.0).abs().max((to.1 - from.1).abs() / 2.0).ceil();
        for share in (1..steps as usize).map(|step| step as f64 / steps) {
            let (row, column) = cell((from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share));
            grid[row][column] = TRAIL;
        }
    }
    for (curve, symbol) in &curves {
        curve.points.iter().map(place).map(cell).for_each(|(row, column)| grid[row][column] = *symbol);
    }
    for point in points() {
        let (row, column) = cell(place(point));
        let label = format!(" {} ", point.label);
        let room = grid[row].get_mut(column + 1..(column + 1 + label.chars().count()).min(columns));
        if let Some(room) = room.filter(|room| room.iter().all(|cell| [' ', TRAIL].contains(cell))) {
            room.iter_mut().zip(label.chars()).for_each(|(cell, letter)| *cell = letter);
        }
    }

    let mut lines = vec!["p90 latency, ms".to_owned()];
    for (row, cells) in grid.iter().enumerate() {
        let ms = most_ms * (1.0 - row as f64 / (ROWS - 1) as f64);
        let (tick, axis) = match row {
            _ if row == ROWS - 1 => ("0".into(), '┤'),
            _ if row % (ROWS / 2) == 0 => (figure(ms), '┤'),
            _ => (String::new(), '│'),
        };
        lines.push(format!("{tick:>AXIS_WIDTH$} {axis}{}", String::from_iter(cells)).trim_end().into());
    }
    let (margin, half, rest) = (" ".repeat(AXIS_WIDTH + 1), span / 2, span - span / 2);
    lines.push(format!("{margin}└{}", "─".repeat(span)));
    lines.push(format!("{margin}0{:>half$}{:>rest$} tok/s", figure(most_tps / 2.0), figure(most_tps)));
    let legend = curves.iter().filter(|_| curves.len() > 1);
    lines.extend(legend.map(|(curve, symbol)| format!("{symbol} {}", plain(&curve.name))));
    Some(lines.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_lie_where_their_figures_say_and_one_is_no_plot() {
        let point =
            |label: &str, output_tps, latency_ms| Point { label: label.into(), output_tps, latency_ms };
        let mut curves = [Curve { name: String::new(), points: vec![point("c1", 100.0, 500.0)] }];
        assert_eq!(draw(&curves, 40), None);
        curves[0].points.push(point("c8", 200.0, 1000.0));
        let plot = draw(&curves, 40).unwrap();
        let lines: Vec<_> = plot.lines().collect();
        assert_eq!(lines[1], format!("    1000 ┤{}● c8", " ".repeat(21)));
        assert!(lines[6].starts_with(&format!("     500 ┤{}● c1", " ".repeat(11))), "{plot}");
        assert!(lines.iter().all(|line| line.chars().count() <= 40) && lines[13].ends_with("200 tok/s"));
    }
}
