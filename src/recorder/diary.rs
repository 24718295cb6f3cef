//! Puts what was seen in order: each thing that the person did, with the page before it and what came of it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indexmap::{IndexMap, IndexSet};

use crate::model::{Answer, Doing, Request, Sight, Verb, View};
use crate::runner::same_site;

/// A write that begins later than this after a move is the page's own, unless it loads a page.
const WRITES_FOLLOW_WITHIN: Duration = Duration::from_secs(3);

pub(super) enum Wire {
    Left(Request),
    Answered(Answer),
}

#[derive(Default)]
pub(super) struct Diary {
    pub beats: Vec<Beat>,
    /// Where windows went, and where the person acted.
    pub origins: BTreeSet<String>,
    main: Option<String>,
    /// What each window shows now.
    scenes: IndexMap<String, Scene>,
    is_asking: bool,
}

/// One thing that the person did.
pub(super) struct Beat {
    pub deed: Deed,
    /// `None` for the first window.
    pub popup: Option<String>,
    at: Instant,
    /// The answer to the confirm or prompt that it opened.
    pub reply: Option<String>,
    pub download: Option<String>,
    /// The first write that it caused.
    pub write: Option<(Request, Option<Answer>)>,
    pub before: Scene,
    /// The window when the next thing was done.
    pub after: Scene,
    /// Those in between too.
    pub notices: IndexSet<String>,
    pub closed_its_window: bool,
}

pub(super) enum Deed {
    Goto(String),
    Move(Doing),
}

/// The documents of a window by their frames, the top one first.
#[derive(Clone, Default)]
pub(super) struct Scene(IndexMap<String, Arc<View>>);

impl Scene {
    pub fn top(&self) -> Option<&View> {
        self.0.values().next().map(|view| &**view)
    }

    pub fn url(&self) -> &str {
        self.top().map_or("", |view| &view.url)
    }

    pub fn texts(&self, of: fn(&View) -> &Vec<String>) -> impl Iterator<Item = &String> {
        self.0.values().flat_map(move |view| of(view))
    }

    fn show(&mut self, view: View) {
        if view.top && self.top().is_some_and(|top| top.top && top.document != view.document) {
            self.0.clear();
        }
        let position = if view.top { 0 } else { self.0.len() };
        self.0.insert_before(position, view.frame.clone(), view.into());
    }
}

impl Beat {
    pub fn step(&self) -> Option<&Doing> {
        if let Deed::Move(step) = &self.deed { Some(step) } else { None }
    }

    /// Whether it is a click or a key press, as opposed to an edit.
    pub fn presses(&self) -> bool {
        self.step().is_some_and(|step| matches!(step.does, Verb::Click | Verb::DoubleClick | Verb::Press))
    }

    /// Whether it is a click on what does not look made for one, and nothing came of it in its document.
    pub fn is_idle(&self) -> bool {
        let Some(step) = self.step().filter(|step| step.inert) else { return false };
        let lines =
            |scene: &Scene| Some(scene.0.values().find(|it| it.document == step.document)?.lines.clone());
        self.write.is_none()
            && self.download.is_none()
            && !self.leaves_page()
            && lines(&self.before) == lines(&self.after)
    }

    /// Whether it led to another page. One that only notes a search or a filter in its address is the same.
    pub fn leaves_page(&self) -> bool {
        let page = |scene: &Scene| {
            let top = scene.top()?;
            Some((top.document.clone(), top.url.split('?').next().map(String::from)))
        };
        page(&self.before) != page(&self.after)
    }
}

impl Diary {
    pub fn new(url: &str) -> Self {
        let mut diary = Self::default();
        diary.begin(Instant::now(), None, Deed::Goto(url.into()));
        diary
    }

    pub fn is_main(&self, window: &str) -> bool {
        self.main.as_deref().is_none_or(|main| main == window)
    }

    /// Gives words for a move that is new.
    pub fn see(&mut self, at: Instant, window: String, sight: Sight) -> Option<String> {
        self.main.get_or_insert(window.clone());
        let popup = Some(window.clone()).filter(|window| !self.is_main(window));
        let has_page = self.scenes.get(&window).is_some_and(|scene| scene.url().starts_with("http"));
        let last = self.beats.last_mut()?;
        match sight {
            Sight::Did(step) => return self.did(at, popup, step),
            Sight::Showed(view) => {
                let (notices, scene) = (view.notices.clone(), self.scenes.entry(window).or_default());
                scene.show(view);
                if last.popup == popup {
                    last.after = scene.clone();
                    last.notices.extend(notices);
                }
            }
            // A window's first page is the one that it was opened for.
            Sight::Jumped(url) if has_page && url.starts_with("http") => {
                self.begin(at, popup, Deed::Goto(url));
                return Some("Goto".into());
            }
            Sight::Jumped(_) => {}
            Sight::Asked => self.is_asking = true,
            Sight::Replied(_) if !std::mem::take(&mut self.is_asking) => {}
            // The person thought better of it.
            Sight::Replied(None) => _ = self.beats.pop_if(|beat| beat.presses()),
            Sight::Replied(reply) => (last.reply, last.at) = (reply, at),
            Sight::Downloaded(name) => last.download = Some(name),
            Sight::Closed => {
                last.closed_its_window |=
                    last.popup == popup && last.presses() && at < last.at + WRITES_FOLLOW_WITHIN
            }
        }
        None
    }

    fn did(&mut self, at: Instant, popup: Option<String>, step: Doing) -> Option<String> {
        self.allow(&step.origin);
        let words = format!("{:?} {:?}", step.does, step.name);
        let is_same = |old: &Doing| (&old.document, old.serial) == (&step.document, step.serial);
        let Some(beat) = self.beats.iter_mut().rev().find(|beat| beat.step().is_some_and(is_same)) else {
            self.begin(at, popup, Deed::Move(step));
            return Some(words);
        };
        let is_new = beat.step().is_some_and(|old| old.does != step.does);
        beat.deed = Deed::Move(step);
        is_new.then_some(words)
    }

    fn begin(&mut self, at: Instant, popup: Option<String>, deed: Deed) {
        let window = popup.as_ref().or(self.main.as_ref());
        let before: Scene = window.and_then(|window| self.scenes.get(window)).cloned().unwrap_or_default();
        self.beats.push(Beat {
            deed,
            popup,
            at,
            reply: None,
            download: None,
            write: None,
            after: before.clone(),
            before,
            notices: IndexSet::new(),
            closed_its_window: false,
        });
    }

    pub fn hear(&mut self, at: Instant, wire: Wire) {
        match wire {
            Wire::Left(request) => {
                if request.top_level {
                    self.allow(&request.url);
                }
                let Some(last) = self.beats.last_mut().filter(|_| request.is_write()) else { return };
                let is_caused = last.step().is_some_and(|step| {
                    request.top_level
                        || at < last.at + WRITES_FOLLOW_WITHIN && same_site(&request.url, &step.origin)
                });
                if is_caused {
                    last.write.get_or_insert((request, None));
                }
            }
            Wire::Answered(answer) => {
                let mut writes = self.beats.iter_mut().rev().filter_map(|beat| beat.write.as_mut());
                if let Some((_, slot)) = writes.find(|(request, _)| request.id == answer.id) {
                    *slot = Some(answer);
                }
            }
        }
    }

    fn allow(&mut self, url: &str) {
        let url = url::Url::parse(url).ok().filter(|url| url.scheme().starts_with("http"));
        self.origins.extend(url.map(|url| url.origin().ascii_serialization()));
    }
}
