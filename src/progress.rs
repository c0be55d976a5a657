//! What a job says while it runs, and how it is cancelled.

use std::ops::ControlFlow;

use crate::error::{Error, Result};

/// How far one stage of a job has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// What is being trained or counted.
    pub stage: &'static str,
    /// The rounds, runs or rows that are done.
    pub done: usize,
    /// All that the stage has.
    pub total: usize,
    /// The last round's mean loss, in a stage that has one.
    pub loss: Option<f64>,
}

/// A message from a running job.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// It opened a device. The text says which, and why.
    Device(String),
    /// It starts the step that the text describes.
    Step(String),
    /// Something that a reader of the result must know.
    Note(String),
    /// Training has finished a round.
    Training(Progress),
    /// More runs, rows or files are done.
    Progress(Progress),
}

/// Watches a job. A closure from an [`Event`] to a [`ControlFlow`] is one, and `()` ignores it all.
pub trait Monitor {
    /// `Break` ends the job with [`Error::Cancelled`]. What it had checkpointed is kept.
    fn observe(&mut self, event: Event) -> ControlFlow<()>;
}

impl Monitor for () {
    fn observe(&mut self, _: Event) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<F: FnMut(Event) -> ControlFlow<()>> Monitor for F {
    fn observe(&mut self, event: Event) -> ControlFlow<()> {
        self(event)
    }
}

impl dyn Monitor + '_ {
    pub(crate) fn tell(&mut self, event: Event) -> Result<()> {
        self.observe(event).continue_value().ok_or(Error::Cancelled)
    }

    pub(crate) fn step(&mut self, text: impl Into<String>) -> Result<()> {
        self.tell(Event::Step(text.into()))
    }

    pub(crate) fn count(&mut self, stage: &'static str, done: usize, total: usize) -> Result<()> {
        self.tell(Event::Progress(Progress { stage, done, total, loss: None }))
    }
}
