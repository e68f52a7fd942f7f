//! Aligned columns. Every cell is made printable here, since most hold other people's text.

use std::fmt::{self, Display};

use anstyle::{AnsiColor, Style};
use swapwarden_core::base::text::printable;
use unicode_width::UnicodeWidthStr;

/// All is well.
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
/// Worth a look.
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
/// Something is wrong, or goes.
pub const BAD: Style = AnsiColor::Red.on_default().bold();
/// A heading.
pub const STRONG: Style = Style::new().bold();
/// Of little interest.
pub const FAINT: Style = Style::new().dimmed();

/// A piece of text with a style.
#[derive(Clone, Debug)]
pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    /// Plain text.
    pub fn new(text: impl AsRef<str>) -> Cell {
        Cell::styled(text, Style::new())
    }

    /// Text in a style.
    pub fn styled(text: impl AsRef<str>, style: Style) -> Cell {
        Cell { text: printable(text.as_ref()), style }
    }
}

impl Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{0}{1}{0:#}", self.style, self.text)
    }
}

/// Rows under a header.
pub struct Table {
    right_aligned: Vec<bool>,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A heading that starts with `>` aligns its column to the right.
    pub fn new<T: AsRef<str>>(headings: impl IntoIterator<Item = T>) -> Table {
        let (right_aligned, header) = headings
            .into_iter()
            .map(|heading| {
                (
                    heading.as_ref().starts_with('>'),
                    Cell::styled(heading.as_ref().trim_start_matches('>'), STRONG),
                )
            })
            .unzip();
        Table { right_aligned, rows: vec![header] }
    }

    /// Adds a row, with a cell for each heading.
    pub fn row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().collect());
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let width = |column: usize| {
            self.rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.text.width()).max()
        };
        let widths: Vec<usize> =
            (0..self.right_aligned.len()).map(|column| width(column).unwrap_or(0)).collect();
        for row in &self.rows {
            let mut line = String::new();
            for ((cell, width), &right) in row.iter().zip(&widths).zip(&self.right_aligned) {
                let padding = " ".repeat(width - cell.text.width());
                line += &if right { format!("{padding}{cell}  ") } else { format!("{cell}{padding}  ") };
            }
            writeln!(formatter, "{}", line.trim_end())?;
        }
        Ok(())
    }
}
