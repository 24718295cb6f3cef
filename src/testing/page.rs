//! A simulated tab: the conditions that hold in it, and the watches that are told of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::model::{Locator, Pattern, Probe, Vars, WatchId};

#[derive(Clone, Default)]
pub(super) struct Page {
    pub url: String,
    pub shown: Vec<Probe>,
    /// Whether a request is open. Otherwise the page is `Idle`.
    pub busy: bool,
    pub watches: BTreeMap<WatchId, Watch>,
}

#[derive(Clone)]
pub(super) struct Watch {
    pub probe: Probe,
    /// What it was rendered with.
    pub vars: Arc<Vars>,
    pub is_condition: bool,
    /// What it last reported, if it is a condition.
    pub holds: bool,
}

impl Page {
    /// Makes a condition hold, in the place of what contradicts it.
    pub fn show(&mut self, probe: Probe) {
        self.shown.retain(|old| match (old, &probe) {
            (Probe::Visible(a) | Probe::Enabled(a) | Probe::InView(a), Probe::Hidden(b)) => a != b,
            (Probe::Hidden(a), Probe::Visible(b)) => a != b,
            (Probe::Url(_), Probe::Url(_))
            | (Probe::Title(_), Probe::Title(_))
            | (Probe::Focused(_), Probe::Focused(_)) => false,
            _ => *old != probe,
        });
        self.shown.push(probe);
    }

    pub fn holds(&self, wanted: &Probe) -> bool {
        match wanted {
            Probe::Idle => !self.busy,
            Probe::Url(pattern) if pattern.matches(&self.url) => true,
            _ => self.shown.iter().any(|shown| fits(wanted, shown)),
        }
    }

    pub fn title(&self) -> String {
        let title =
            |probe: &Probe| if let Probe::Title(title) = probe { Some(title.0.join("*")) } else { None };
        self.shown.iter().find_map(title).unwrap_or_default()
    }

    /// What the watches report, once these things have happened.
    pub fn look(&mut self, happened: &[Probe]) -> Vec<(WatchId, bool)> {
        let reading = |(&id, watch): (&WatchId, &Watch)| match watch.is_condition {
            true => Some((id, self.holds(&watch.probe))).filter(|&(_, holds)| holds != watch.holds),
            false => happened.iter().any(|event| fits(&watch.probe, event)).then_some((id, true)),
        };
        let readings: Vec<_> = self.watches.iter().filter_map(reading).collect();
        for &(id, holds) in &readings {
            self.watches.entry(id).and_modify(|watch| watch.holds = holds && watch.is_condition);
        }
        readings
    }
}

/// Whether a watch for `wanted` hears `seen`. An element that appears is visible, and the other way round.
pub(super) fn fits(wanted: &Probe, seen: &Probe) -> bool {
    use Probe::*;
    match (wanted, seen) {
        (Visible(a) | Appears(a), Visible(b) | Appears(b))
        | (Hidden(a), Hidden(b))
        | (Enabled(a), Enabled(b))
        | (Focused(a), Focused(b))
        | (InView(a), InView(b))
        | (Changes(a), Changes(b))
        | (Resizes(a), Resizes(b)) => finds(a, b),
        (Url(a), Url(b)) | (Title(a), Title(b)) => covers(a, b),
        (Response(a, wanted), Response(b, status)) => covers(a, b) && (wanted.is_none() || wanted == status),
        _ => wanted == seen,
    }
}

fn finds(wanted: &Locator, seen: &Locator) -> bool {
    use Locator::*;
    match (wanted, seen) {
        (Role { role: a, name: wanted }, Role { role: b, name }) => {
            a == b && wanted.as_ref().is_none_or(|wanted| name.as_ref().is_some_and(|it| covers(wanted, it)))
        }
        (Field { label: a }, Field { label: b }) | (Text { words: a }, Text { words: b }) => covers(a, b),
        (Within { outer: a, inner: x }, Within { outer: b, inner: y }) => finds(a, b) && finds(x, y),
        (Having { target: a, words: x }, Having { target: b, words: y }) => finds(a, b) && covers(x, y),
        (Nth { target: a, n: x }, Nth { target: b, n: y }) => finds(a, b) && x == y,
        _ => wanted == seen,
    }
}

fn covers(pattern: &Pattern, seen: &Pattern) -> bool {
    pattern.matches(&seen.0.join("*"))
}
