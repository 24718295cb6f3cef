//! The host's side of watches: it keeps them across documents, judges those that the page cannot, and holds
//! back what was true only before a gesture took effect.

use std::collections::{BTreeMap, VecDeque};

use chromiumoxide::cdp::browser_protocol::page::{
    AddScriptToEvaluateOnNewDocumentParams, AddScriptToEvaluateOnNewDocumentReturns,
    RemoveScriptToEvaluateOnNewDocumentParams,
};
use serde::Serialize;
use serde_json::{Value, json};

use super::Core;
use super::document::{Document, Evaluated};
use super::scripts::WORLD;
use super::state::{Fate, State};
use crate::browser::Notice;
use crate::browser::session::Reply;
use crate::model::{Hitch, Probe, WatchId};

const RESPONSES_KEPT: usize = 5;

type Readings = Vec<(WatchId, bool)>;

#[derive(Default)]
pub(in crate::browser) struct Watches {
    all: BTreeMap<WatchId, Watch>,
    /// The script that starts the watches in a new document, ahead of the page's own.
    seed: Option<Reply<AddScriptToEvaluateOnNewDocumentReturns>>,
    /// How many gestures and guards need the page to know of open requests.
    traffic_readers: usize,
    responses: VecDeque<String>,
}

struct Watch {
    probe: Probe,
    /// The network's count of requests at arming.
    serial: u64,
    baseline: Option<String>,
    /// What the page last said. For an event, whether one has been held back.
    seen: bool,
    /// What the run was last told.
    told: bool,
    hold: Option<Hold>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hold {
    /// It held before the input. It counts if it comes up again, or still holds when the gesture is over.
    HeldBefore,
    /// The document is meant to go. What it says counts only if it stays.
    Leaving,
}

/// A watch, as the page takes it.
#[derive(Clone, Serialize)]
pub(in crate::browser) struct Armed {
    id: WatchId,
    probe: Probe,
    baseline: Option<String>,
}

impl Armed {
    /// Those of the watches that the page judges.
    pub fn among(watches: &[(WatchId, Probe)]) -> Vec<Self> {
        let in_page = watches.iter().filter(|(_, probe)| is_in_page(probe));
        in_page.map(|(id, probe)| Self { id: *id, probe: probe.clone(), baseline: None }).collect()
    }

    /// Whether each frame keeps it, and not only the top one.
    pub fn is_for_all_frames(&self) -> bool {
        matches!(self.probe, Probe::PageEvent(_))
    }
}

fn is_in_page(probe: &Probe) -> bool {
    use Probe::*;
    !matches!(probe, Response(..) | PageError | Popup | Closed | Offline | Online | Crashed)
}

fn is_event(probe: &Probe) -> bool {
    use Probe::*;
    !is_in_page(probe) || matches!(probe, Appears(_) | Changes(_) | Resizes(_) | PageEvent(_))
}

impl Watches {
    /// Says whether the page had any of them.
    pub fn remove(&mut self, ids: &[WatchId]) -> bool {
        ids.iter().filter_map(|id| self.all.remove(id)).filter(|watch| is_in_page(&watch.probe)).count() > 0
    }

    pub(super) fn clear(&mut self) {
        self.all.clear();
    }

    pub(super) fn is_heard(&self, id: WatchId) -> bool {
        self.all.get(&id).is_some_and(|watch| watch.hold != Some(Hold::Leaving))
    }

    pub(super) fn held_before(&mut self, readings: &Readings) {
        for (id, _) in readings.iter().filter(|(_, held)| *held) {
            if let Some(watch) = self.all.get_mut(id) {
                watch.seen = true;
                watch.hold.get_or_insert(Hold::HeldBefore);
            }
        }
    }

    /// Takes the page's readings, and gives those that the run is to hear.
    pub(super) fn read(&mut self, readings: impl Iterator<Item = (WatchId, bool)>) -> Readings {
        let pass = |(id, value): (WatchId, bool)| {
            let watch = self.all.get_mut(&id)?;
            watch.seen = value;
            watch.hold.take_if(|hold| *hold == Hold::HeldBefore && !value);
            Some((id, watch.news()?))
        };
        readings.filter_map(pass).collect()
    }

    /// Gives a reading for each watch that an event outside the page satisfies.
    pub(super) fn happened(&self, fits: impl Fn(&Probe, u64) -> bool) -> Readings {
        self.all
            .iter()
            .filter(|(_, watch)| fits(&watch.probe, watch.serial))
            .map(|(id, _)| (*id, true))
            .collect()
    }

    pub(super) fn responded(&mut self, url: String, status: u16, serial: u64) -> Readings {
        let readings = self.happened(|probe, since| {
            matches!(probe, Probe::Response(pattern, wanted)
                if serial >= since && wanted.is_none_or(|it| it == status) && pattern.matches(&url))
        });
        self.responses.truncate(RESPONSES_KEPT - 1);
        self.responses.push_front(format!("{status} {url}"));
        readings
    }

    pub(super) fn recent_responses(&self) -> String {
        match Vec::from_iter(self.responses.iter().map(String::as_str)).join(", ") {
            none if none.is_empty() => "no response came".into(),
            latest => format!("the latest responses were {latest}"),
        }
    }

    pub(super) fn note_baseline(&mut self, id: WatchId, baseline: String) {
        if let Some(watch) = self.all.get_mut(&id).filter(|watch| watch.hold != Some(Hold::Leaving)) {
            watch.baseline = Some(baseline);
        }
    }

    fn in_page(&self) -> Vec<Armed> {
        let in_page = self.all.iter().filter(|(_, watch)| is_in_page(&watch.probe));
        in_page
            .map(|(id, it)| Armed { id: *id, probe: it.probe.clone(), baseline: it.baseline.clone() })
            .collect()
    }

    fn need_traffic(&self) -> bool {
        self.traffic_readers > 0
            || self.all.values().any(|it| matches!(it.probe, Probe::Idle | Probe::Changes(_)))
    }
}

impl Watch {
    /// What the run has yet to hear of it.
    fn news(&mut self) -> Option<bool> {
        if self.hold.is_some() {
            None
        } else if is_event(&self.probe) {
            std::mem::take(&mut self.seen).then_some(true)
        } else {
            (std::mem::replace(&mut self.told, self.seen) != self.seen).then_some(self.seen)
        }
    }
}

impl Core {
    pub(super) fn report(&self, readings: Readings) {
        if !readings.is_empty() {
            self.notify(Notice::Readings(readings));
        }
    }

    /// Takes on watches, just before their gesture is sent. With `leaving`, they are for the next document.
    pub fn arm(&self, watches: &[(WatchId, Probe)], leaving: bool) {
        let serial = self.network.serial();
        let state = &mut *self.state();
        for (id, probe) in watches {
            let hold = leaving.then_some(Hold::Leaving);
            let watch =
                Watch { probe: probe.clone(), serial, baseline: None, seen: false, told: false, hold };
            state.watches.all.insert(*id, watch);
        }
        let has_ended = |probe: &Probe| {
            matches!((probe, state.fate), (Probe::Closed, Fate::Closed) | (Probe::Crashed, Fate::Crashed))
        };
        self.report(
            watches.iter().filter(|(_, probe)| has_ended(probe)).map(|(id, _)| (*id, true)).collect(),
        );
        if watches.iter().any(|(_, probe)| is_in_page(probe)) {
            self.seed(state);
            self.push_traffic(state);
        }
    }

    /// The gesture has taken effect, so what holds now counts.
    pub fn release(&self, watches: &[(WatchId, Probe)]) {
        let mut state = self.state();
        let release = |(id, _): &(WatchId, Probe)| {
            let watch = state.watches.all.get_mut(id)?;
            watch.hold.take()?;
            Some((*id, watch.news()?))
        };
        self.report(watches.iter().filter_map(release).collect());
    }

    /// A command sent when a document announces itself would miss what its first scripts do.
    fn seed(&self, state: &mut State) {
        let source = format!("rutter('inherit', {})", json!(state.watches.in_page()));
        let mut script = AddScriptToEvaluateOnNewDocumentParams::new(source);
        script.world_name = Some(WORLD.into());
        if let Some(old) = state.watches.seed.replace(self.session.send(script)) {
            let session = self.session.clone();
            tokio::spawn(async move {
                old.await
                    .map(|old| session.post(RemoveScriptToEvaluateOnNewDocumentParams::new(old.identifier)))
            });
        }
    }

    pub(super) fn hand_over_watches(&self, state: &mut State, document: &Document) {
        let armed = state.watches.in_page();
        if *document.frame == *self.top {
            for watch in state.watches.all.values_mut() {
                (watch.hold, watch.seen) = (None, false);
            }
            let probes = Vec::from_iter(armed.iter().map(|it| it.probe.clone()));
            for listener in new_store_listeners(state, document, &probes) {
                document.session.tell("Runtime.evaluate", listener);
            }
            self.push_traffic(state);
        } else if !armed.iter().any(Armed::is_for_all_frames) {
            return;
        }
        if state.watches.seed.is_some() {
            document.post("inherit", armed);
        }
    }

    /// Gives the page's own world a listener for each `Store`, which the page scripts consult as they look.
    pub async fn install_stores(&self, document: &Document, probes: &[Probe]) -> Result<(), Hitch> {
        let listeners = new_store_listeners(&mut self.state(), document, probes);
        for listener in listeners {
            // If the document has gone, the next one gets the listener when it announces itself.
            if let Ok(evaluated) = document.session.call::<Evaluated>("Runtime.evaluate", listener).await {
                evaluated
                    .into_value()
                    .map_err(|why| Hitch::Failed(format!("Store has no valid expression: {why}")))?;
            }
        }
        Ok(())
    }

    pub(super) fn push_traffic(&self, state: &State) {
        if state.watches.need_traffic() {
            let open = self.network.open_requests();
            let wanted = |it: &&Document| state.watches.traffic_readers > 0 || *it.frame == *self.top;
            state.documents().filter(wanted).for_each(|document| document.post("traffic", open));
        }
    }

    /// Keeps every document told of the open requests, until the result is dropped.
    pub fn report_traffic(&self) -> TrafficReports<'_> {
        let mut state = self.state();
        state.watches.traffic_readers += 1;
        self.push_traffic(&state);
        TrafficReports(self)
    }
}

pub(in crate::browser) struct TrafficReports<'a>(&'a Core);

impl Drop for TrafficReports<'_> {
    fn drop(&mut self) {
        self.0.state().watches.traffic_readers -= 1;
    }
}

/// An expression that throws, as one does until the page has made its store, does not hold.
fn new_store_listeners(state: &mut State, document: &Document, probes: &[Probe]) -> Vec<Value> {
    let stores = &mut state.frame(&document.frame).stores;
    let listener = |probe: &Probe| match probe {
        Probe::Store(expression) if stores.insert(expression.clone()) => {
            let (name, test) =
                (json!(format!("rutter:store {expression}")), expression.trim().trim_end_matches(';'));
            let body = format!("try {{ if (\n{test}\n) rutterLook.preventDefault() }} catch {{}}");
            Some(json!({ "expression": format!("addEventListener({name}, (rutterLook) => {{ {body} }})") }))
        }
        _ => None,
    };
    probes.iter().filter_map(listener).collect()
}
