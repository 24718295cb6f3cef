//! What the machine knows of each tab: where it is, what was done to it, and what it has written.

use std::collections::BTreeSet;

use super::reentry::Mark;
use super::tasks::{Errand, Question};
use super::tree::NodeId;
use super::watch::Stimulus;
use super::{Effect, Job, Machine, Time};
use crate::chart::{PAGE_TITLE, StateId};
use crate::model::{Answer, Guard, Hitch, RequestId, TabId};

/// Older writes than this many are forgotten, even if they were never answered.
const REMEMBERED_WRITES: usize = 64;

#[derive(Clone, Debug, Default)]
pub(super) struct Page {
    /// Whether the browser has this tab. It is opened when it is first needed, and again after a crash.
    pub open: bool,
    pub opener: Option<TabId>,
    pub url: String,
    /// Counts its documents.
    pub document: u64,
    by_post: bool,
    /// Whether input has gone to this document.
    pub touched: bool,
    /// Whether its forms hold something that has not been sent.
    pub edited: bool,
    /// Whether this document has had a click, a key press or the like, which may send a write.
    pub pressed: bool,
    /// Whether no signal has been seen since the latest input, so that its effect may still be on the way.
    pub unobserved: bool,
    /// Whether the latest input was no edit, so that a write now sends the form.
    submitting: bool,
    /// Whether writes now are the doing of a login, a `verify` or the like, and no state's.
    pub blameless: bool,
    /// Where to go before the page is next used, unless that use is a `Goto`.
    pub reopen: Option<String>,
    pub writes: Vec<Write>,
    pub mark: Option<Mark>,
    /// What has to be dealt with before anything goes on.
    pub trouble: Option<Trouble>,
    /// What may be harmless, and is the explanation if the state times out.
    pub mishap: Option<Trouble>,
    pub setback: Option<Setback>,
    /// Whether the site has ever answered in this tab.
    pub reached: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Write {
    pub seq: u64,
    id: RequestId,
    pub request: String,
    answer: Option<Answer>,
    refused: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Trouble {
    Limited { url: String, until: Time },
    Unreachable(String),
    Crashed,
}

/// The state that the engine is trying to get past, and what that has taken so far.
#[derive(Clone, Debug)]
pub(super) struct Setback {
    pub state: StateId,
    pub limited: u32,
    pub unreachable: u32,
    pub unreachable_since: Option<Time>,
    pub crashes: u32,
    pub resent: u32,
}

/// The page as a state found it.
#[derive(Clone, Debug, Default)]
pub(super) struct Start {
    pub seq: u64,
    pub url: String,
    pub document: u64,
    /// Whether loading the address gives the same page.
    pub fresh: bool,
    pub edited: bool,
}

impl Write {
    pub fn is_open(&self) -> bool {
        self.answer.is_none()
    }

    /// Its address, if it is a GET. One counts as a write only as the request of an irreversible action.
    pub fn link(&self) -> Option<&str> {
        self.request.strip_prefix("GET ")
    }

    pub fn is_refused(&self) -> bool {
        self.refused
    }

    pub fn is_limited(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.status == Some(429))
    }
}

impl Page {
    pub fn navigated(&mut self, url: String, new_document: bool, by_post: bool) {
        // The browser's own pages (blank, or an error) are no place to come back to.
        let is_site = url.starts_with("http");
        if is_site {
            self.url = url;
        }
        if new_document {
            self.document += 1;
            self.by_post = by_post || !is_site;
            (self.touched, self.edited, self.pressed, self.unobserved) = (false, false, false, false);
        }
    }

    pub fn input_sent(&mut self, edits: bool) {
        (self.touched, self.unobserved) = (true, true);
        self.edited |= edits;
        self.submitting = !edits;
    }

    pub fn wrote(&mut self, seq: u64, id: RequestId, method: String, url: String) {
        self.edited &= !self.submitting;
        if self.pressed && !self.blameless && !self.writes.iter().any(|write| write.id == id) {
            self.writes.push(Write {
                seq,
                id,
                request: format!("{method} {url}"),
                answer: None,
                refused: false,
            });
        }
    }

    pub fn answered(&mut self, answer: Answer) {
        self.reached |= answer.status.is_some();
        if let Some(write) = self.writes.iter_mut().find(|write| write.id == answer.id) {
            write.refused = matches!(answer.status, Some(401 | 429));
            write.answer = Some(answer);
        }
    }

    pub fn limited(&mut self, url: String, until: Time, incidental: bool) {
        let slot = if incidental { &mut self.mishap } else { &mut self.trouble };
        match slot {
            Some(Trouble::Limited { until: known, .. }) => *known = until.max(*known),
            Some(Trouble::Crashed) => {}
            _ => *slot = Some(Trouble::Limited { url, until }),
        }
    }

    /// The login is lost, so a write that was sent straight to the page that says so was turned down.
    /// One that took more hops to get there may have been accepted on the way.
    pub fn login_lost(&mut self) {
        let place = |url: &'_ str| url.split(['?', '#']).next().map(String::from);
        for write in &mut self.writes {
            let redirects = write.answer.as_ref().map_or(&[][..], |answer| &answer.redirects);
            write.refused |= matches!(redirects, [only] if place(only) == place(&self.url));
        }
    }

    pub fn is_writing(&self) -> bool {
        self.writes.iter().any(Write::is_open)
    }

    pub fn writes_since(&self, seq: u64) -> impl Iterator<Item = &Write> + Clone {
        self.writes.iter().filter(move |write| write.seq > seq)
    }

    /// The latest write since then that the site has not refused.
    pub fn standing_write(&self, seq: u64) -> Option<&Write> {
        self.writes_since(seq).filter(|write| !write.refused).last()
    }

    /// The tab is gone, and with it every request that it had open.
    pub fn lose(&mut self) {
        if self.reopen.is_none() && !self.url.is_empty() {
            self.reopen = Some(self.url.clone());
        }
        self.open = false;
        self.document += 1;
        for write in self.writes.iter_mut().filter(|write| write.is_open()) {
            let (id, method, url) = (write.id.clone(), String::new(), String::new());
            write.answer = Some(Answer { id, method, url, status: None, redirects: Vec::new() });
        }
    }

    /// Takes note of the page for a state that begins, and forgets the writes that no longer matter.
    pub fn begin(&mut self, seq: u64) -> Start {
        let standing = self.standing_write(0).map(|write| write.seq);
        let old = self.writes.len().saturating_sub(REMEMBERED_WRITES);
        let mut position = 0;
        self.writes.retain(|write| {
            position += 1;
            Some(write.seq) == standing || position > old && (!write.refused || write.is_open())
        });
        let reloading = self.reopen.is_some();
        Start {
            seq,
            url: self.reopen.clone().unwrap_or_else(|| self.url.clone()),
            document: self.document,
            fresh: reloading || !self.by_post && !self.touched,
            edited: self.edited && !reloading,
        }
    }
}

impl Machine {
    pub(super) fn new_tab(&mut self, opener: Option<TabId>) -> TabId {
        self.tabs_made += 1;
        self.pages.insert(TabId(self.tabs_made), Page { opener, ..Page::default() });
        TabId(self.tabs_made)
    }

    /// Gets a node's tab ready for use, and with `on_page` back to where it was. Gives whether that takes
    /// a task.
    pub(super) fn ready_tab(&mut self, id: NodeId, on_page: bool) -> bool {
        let tab = self.tree[id].tab;
        let page = self.page(id);
        if !page.open {
            let opener = page.opener;
            // What watched the tab that is gone has to be armed again.
            for node in self.tree.nodes_mut() {
                node.watches.retain(|watch| watch.tab != tab || watch.ids.is_empty());
            }
            self.dispatch(id, Job::OpenTab { opener }, Errand::OpenTab);
            return true;
        }
        let Some(url) = page.reopen.clone().filter(|_| on_page) else { return false };
        if page.writes_since(0).any(|write| write.link() == Some(&url)) {
            let why = format!(
                "loading {url} again could repeat an irreversible action. Begin the state with a Goto"
            );
            self.tree[id].hitch = Some(Hitch::Failed(why));
        } else {
            self.dispatch(id, Job::Reopen(url), Errand::Reopen);
        }
        true
    }

    /// Whether a guard looks at a page that is not there, or not yet back.
    pub(super) fn lacks_page_for(&self, id: NodeId, guard: &Guard) -> bool {
        let page = self.page(id);
        (!page.open || page.reopen.is_some()) && guard.reads_page()
            || self.lacks_title(id, || guard.variables())
    }

    /// Whether something reads the title of a page that is not yet back.
    pub(super) fn lacks_title(&self, id: NodeId, reads: impl FnOnce() -> BTreeSet<String>) -> bool {
        self.page(id).reopen.is_some()
            && !self.vars_of(id).contains_key("page")
            && reads().contains(PAGE_TITLE)
    }

    /// Starts quick work. If that looks at a page which is gone, the page is brought back instead, and the node
    /// comes to the same point again.
    pub(super) fn ask_on_page(&mut self, id: NodeId, job: Job, question: Question) {
        let lacks_page = match &job {
            Job::Judge(guard) => self.lacks_page_for(id, guard),
            job => self.lacks_title(id, || job.variables()),
        };
        if lacks_page { _ = self.ready_tab(id, true) } else { self.ask(id, job, question) }
    }

    /// Lets go of the tabs that no node has a use for.
    pub(super) fn release_unused_tabs(&mut self) {
        if self.pages.len() == 1 {
            return;
        }
        let in_use = |tab: TabId| {
            self.tree.nodes().any(|(_, node)| {
                let arrival = node.doom.as_ref().and_then(|doom| doom.arrival.as_ref());
                node.tab == tab || arrival.is_some_and(|arrival| arrival.tab == Some(tab))
            })
        };
        let unused: Vec<_> =
            self.pages.keys().copied().filter(|&tab| tab != TabId(0) && !in_use(tab)).collect();
        for tab in unused {
            for id in self.tree.in_order() {
                self.drop_watches(id, |watch| watch.tab == tab);
            }
            let Some(page) = self.pages.remove(&tab) else { continue };
            if page.standing_write(0).is_some() {
                self.forget_marks();
            }
            self.effects.push(Effect::Release { tab, close: page.opener.is_none() });
        }
    }

    pub(super) fn crashed(&mut self, which: Option<TabId>) {
        self.stimulate(which, Stimulus::Crash);
        for (_, page) in
            self.pages.iter_mut().filter(|(tab, page)| page.open && which.is_none_or(|it| it == **tab))
        {
            page.lose();
            page.trouble = Some(Trouble::Crashed);
        }
    }
}
