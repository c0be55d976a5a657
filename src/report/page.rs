//! One self-contained HTML page. It has no script, and all text in it is escaped.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use maud::{DOCTYPE, Html, html};

use super::canvas::Drawn;
use super::{Figure, Table};
use crate::error::{Error, Result};
use crate::io::{Kind, Output};
use crate::ring::Scoreboard;
use crate::sindy::Discovery;

enum Block {
    /// With its level, from 2.
    Heading(u8, String),
    Text(String),
    Table(Table),
    Equation(Box<Discovery>),
    /// With the name of its file, and its caption.
    Figure(Figure, String, String),
}

/// Headings, text, tables, equations and figures, in order. It prints as text, without its figures.
#[derive(Default)]
pub struct Page {
    blocks: Vec<Block>,
}

impl Page {
    /// Starts the part about one file or one job.
    pub fn section(&mut self, title: impl Into<String>) {
        self.blocks.push(Block::Heading(2, title.into()));
    }

    /// Starts a part of a section.
    pub fn heading(&mut self, title: impl Into<String>) {
        self.blocks.push(Block::Heading(3, title.into()));
    }

    /// Adds a paragraph.
    pub fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    /// Adds a table.
    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    /// Adds an equation with its scores and notes.
    pub fn equation(&mut self, found: &Discovery) {
        self.blocks.push(Block::Equation(Box::new(found.clone())));
    }

    /// Adds the scores beside the baselines, and the coverage of the error bars.
    pub fn scoreboard(&mut self, board: &Scoreboard) {
        self.table(super::tables::scores(&board.scores));
        if let Some(share) = board.coverage {
            self.text(format!(
                "90% intervals cover {:.1}% of the cells between sensors",
                100.0 * share
            ));
        }
    }

    /// Adds a figure. `name` is for its file.
    pub fn figure(&mut self, name: &str, figure: Figure, caption: impl Into<String>) {
        self.blocks.push(Block::Figure(figure, name.to_owned(), caption.into()));
    }

    /// Adds another page's content.
    pub fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }

    /// Writes the page, to a name that ends in `.html`.
    pub fn save(&self, output: &Output) -> Result<()> {
        if !["html", "htm"].contains(&output.extension().as_str()) {
            return Err(Error::file(output.path(), "a report's name must end in .html"));
        }
        output.write_with(Kind::Page, |path| Ok(std::fs::write(path, self.html()?.into_string())?))
    }

    /// Writes each figure into a folder, numbered, with the extension `png` or `svg`.
    pub fn save_figures(&self, folder: &Path, extension: &str) -> Result<Vec<PathBuf>> {
        std::fs::create_dir_all(folder).map_err(|cause| Error::file(folder, cause))?;
        let figures = self.blocks.iter().filter_map(|block| match block {
            Block::Figure(figure, name, _) => Some((figure, name)),
            _ => None,
        });
        let save = |(number, (figure, name)): (usize, (&Figure, &String))| {
            let path = folder.join(format!("{number:02}-{name}.{extension}"));
            figure.save(&Output::new(&path)?).map(|()| path)
        };
        (1..).zip(figures).map(save).collect()
    }

    fn html(&self) -> Drawn<Html> {
        let blocks: Vec<_> = self.blocks.iter().map(Block::html).collect::<Drawn<_>>()?;
        Ok(html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'";
                    title { "cheap2rich report" }
                    style { (Html::from_already_escaped_const(include_str!("page.css"))) }
                }
                body {
                    h1 { "cheap2rich report" }
                    @for block in blocks { (block) }
                    footer { "Made by cheap2rich " (env!("CARGO_PKG_VERSION")) }
                }
            }
        })
    }
}

impl Block {
    fn html(&self) -> Drawn<Html> {
        Ok(match self {
            Self::Heading(2, title) => html! { h2 { (title) } },
            Self::Heading(_, title) => html! { h3 { (title) } },
            Self::Text(text) => html! { p { (text) } },
            Self::Table(table) => table_html(table),
            Self::Equation(found) => html! {
                section.equation {
                    h4 { (found.equation.problem.title()) }
                    p.formula { (found.text) }
                    p { (found.caption()) }
                    (table_html(&super::tables::terms(found)))
                    @for note in &found.notes { p.note { (note.text) } }
                    details { summary { "LaTeX" } code { (found.latex) } }
                }
            },
            Self::Figure(figure, _, caption) => {
                let source =
                    format!("data:image/svg+xml;base64,{}", BASE64_STANDARD.encode(figure.svg()?));
                let (width, height) = figure.size();
                // Drawn at four fifths, a figure's lettering matches the page's.
                html! { figure { img src=(source) alt=(caption) width=(width * 4 / 5) height=(height * 4 / 5); figcaption { (caption) } } }
            }
        })
    }
}

fn table_html(table: &Table) -> Html {
    html! {
        div.table { table {
            thead { tr { @for name in &table.header { th { (name) } } } }
            tbody { @for row in &table.rows { tr { @for cell in row { td { (cell) } } } } }
        } }
    }
}

impl std::fmt::Display for Page {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            let gap = if index > 0 { "\n" } else { "" };
            match block {
                Block::Heading(_, title) => writeln!(f, "{gap}{title}")?,
                Block::Text(text) => writeln!(f, "{text}")?,
                Block::Table(table) => write!(f, "{table}")?,
                Block::Equation(found) => {
                    writeln!(
                        f,
                        "{gap}{}\n  {}\n  LaTeX: {}\n  {}",
                        found.equation.problem.title(),
                        found.text,
                        found.latex,
                        found.caption()
                    )?;
                    super::tables::terms(found)
                        .to_string()
                        .lines()
                        .try_for_each(|line| writeln!(f, "  {line}"))?;
                    found.notes.iter().try_for_each(|note| writeln!(f, "  note: {}", note.text))?;
                }
                Block::Figure(..) => {}
            }
        }
        Ok(())
    }
}
