//! Shows a run on standard error: live at a terminal, as plain lines anywhere else. Also asks its questions.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::time::Duration;

use console::style;
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use crate::machine::Note;
use crate::runner::{Line, Person, Record};
use crate::safety::for_display;

pub(super) struct Progress {
    /// The line that shows what is being done now. Only at a terminal.
    spinner: Option<ProgressBar>,
    active: Mutex<IndexMap<String, Entered>>,
    /// Held while a question is open, so that two regions do not ask at once.
    asking: Mutex<()>,
}

struct Entered {
    at: u64,
    round: Option<(usize, usize)>,
    skipped: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self::drawn(ProgressBar::new_spinner(), "{spinner:.cyan} {prefix:.bold}  {wide_msg:.dim}")
    }

    /// With a bar that [`count`](Self::count) moves on.
    pub fn of_rows(rows: usize) -> Self {
        Self::drawn(ProgressBar::new(rows as u64), "{bar:30.cyan} {pos}/{len}, {eta} left  {wide_msg}")
    }

    fn drawn(line: ProgressBar, template: &str) -> Self {
        let spinner = (std::io::stderr().is_terminal() && !line.is_hidden()).then(|| {
            line.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            line.enable_steady_tick(Duration::from_millis(100));
            line
        });
        Self { spinner, active: Mutex::default(), asking: Mutex::default() }
    }

    /// The person at the terminal, if there is one.
    pub fn person(self: Arc<Self>) -> Option<Arc<dyn Person>> {
        (std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).then_some(self)
    }

    pub fn show(&self, line: &Line) {
        match &line.record {
            Record::State { state, note } => self.show_state(state, note, line.at),
            Record::Acting { action, .. } => self.set_doing(action.clone()),
            Record::Acted { .. } => self.set_doing("waiting".into()),
            Record::Warning { text } => self.print(style("!").yellow(), text),
            Record::Dialog { dialog, message, refused: false, .. } => {
                self.print(style("·").dim(), &format!("accepted the page's {dialog} {message:?}"));
            }
            _ => {}
        }
    }

    fn show_state(&self, state: &str, note: &Note, at: u64) {
        let mut active = self.active.lock();
        let name = match active.get(state).and_then(|entered| entered.round) {
            Some((round, rounds)) => format!("{state} {round}/{rounds}"),
            None if state.is_empty() => "workflow".into(),
            None => state.into(),
        };
        match note {
            &Note::Entered { round } => {
                active.insert(state.into(), Entered { at, round, skipped: false });
            }
            Note::Exited => drop(active.shift_remove(state)),
            Note::Skipped => active.get_mut(state).into_iter().for_each(|entered| entered.skipped = true),
            Note::Completed if !state.is_empty() => match active.get(state) {
                Some(Entered { skipped: true, .. }) => {
                    self.print(style("✓").green(), &format!("{name}: done before, skipped"))
                }
                Some(entered) => self.print(style("✓").green(), &format!("{name} ({} ms)", at - entered.at)),
                None => self.print(style("✓").green(), &name),
            },
            Note::Took { .. } => self.print(style("→").cyan(), &format!("{name}: takes an `on`")),
            Note::Recovery { rung } => self.print(style("↻").yellow(), &format!("{name}: {rung}")),
            _ => {}
        }
        if let Some((spinner, (innermost, _))) = self.spinner.as_ref().zip(active.last()) {
            spinner.set_prefix(for_display(innermost).into_owned());
        }
    }

    fn set_doing(&self, what: String) {
        self.spinner.iter().for_each(|spinner| spinner.set_message(for_display(&what).into_owned()));
    }

    /// Counts a row. Gives whether there is a bar to show it.
    pub fn count(&self, message: String) -> bool {
        self.set_doing(message);
        self.spinner.as_ref().inspect(|bar| bar.inc(1)).is_some()
    }

    pub fn print(&self, mark: console::StyledObject<&str>, text: &str) {
        let line = format!("{} {}", mark.for_stderr(), for_display(text));
        match &self.spinner {
            Some(spinner) if !spinner.is_hidden() => spinner.println(line),
            _ => drop(writeln!(std::io::stderr(), "{line}")),
        }
    }

    pub fn finish(&self) {
        self.spinner.iter().for_each(ProgressBar::finish_and_clear);
    }

    /// Gives `None` at the end of the input.
    fn ask(&self, question: &str) -> Option<String> {
        let _turn = self.asking.lock();
        // Not `suspend`, which would block every other line until the answer comes.
        if let Some(spinner) = &self.spinner {
            _ = console::Term::stderr().clear_line();
            spinner.set_draw_target(indicatif::ProgressDrawTarget::hidden());
        }
        _ = write!(std::io::stderr(), "{question} ");
        let answer = std::io::stdin().lines().next().and_then(Result::ok);
        self.spinner
            .iter()
            .for_each(|spinner| spinner.set_draw_target(indicatif::ProgressDrawTarget::stderr()));
        answer
    }
}

impl Person for Progress {
    fn approves(&self, state: &str, action: &str) -> bool {
        let question =
            format!("{state} is about to do something that cannot be undone:\n  {action}\nGo ahead? [y/N]");
        self.ask(&question).is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    fn answers(&self, question: &str) -> Option<String> {
        self.ask(question)
    }
}
