//! What the browser tells the run, and the policy for the requests that it holds.

use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use super::Record;
use super::driver::Driver;
use super::gate::Knock;
use super::sharing::CLASH;
use crate::browser::{Notice, Verdict};
use crate::machine::{Event, Hold, Ticket};
use crate::model::{Request, TabId};
use crate::store::retry_after;

/// How soon after an answer the cookies are saved, in the middle of a state. Sites replace a login's token.
const SAVE_AFTER: Duration = Duration::from_millis(150);

/// How many of the latest responses a failure keeps.
const KEPT_RESPONSES: usize = 10;

/// How much of a held request's body a person is shown.
pub(super) const SHOWN_BODY: usize = 4000;

#[derive(Default)]
pub(super) struct Traffic {
    pub latest: VecDeque<String>,
    /// The most requests that the tenant has had in a minute.
    pub peak: u32,
    pub cause: Cause,
}

/// What the latest action that was sent is part of.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Cause {
    #[default]
    Move,
    Input,
    Renewal,
    Verify,
    /// An irreversible action. Until a write or a navigation has left, any request may be the one that does it.
    Deed {
        has_left: bool,
    },
}

impl Driver {
    pub fn take_notice(&mut self, notice: Notice) {
        let desk = self.desk.clone();
        let vault = &desk.setup.vault;
        if matches!(notice, Notice::Navigated { .. } | Notice::Answered { .. }) {
            self.save_at.get_or_insert(tokio::time::Instant::now() + SAVE_AFTER);
        }
        let event = match notice {
            Notice::Request { tab, request, verdict } => return self.screen(tab, request, verdict),
            Notice::Ready { ticket, aim, permit } => {
                return drop(
                    self.active.get(&Ticket(ticket)).map(|active| active.door.send(Knock { aim, permit })),
                );
            }
            Notice::Storm { tab } => return self.record(Record::Storm { tab }),
            Notice::Readings(readings) => Event::Readings { readings },
            Notice::Masked { watch, overlay } => {
                Event::Masked { watch, overlay: vault.mask_overlay(overlay) }
            }
            Notice::Navigated { tab, url, new_document, by_post } => {
                let url = vault.mask(&url);
                self.keep_response(format!("page {url}"));
                Event::Navigated { tab, url, new_document, by_post }
            }
            Notice::Answered { tab, mut answer } => {
                desk.stay.iter().for_each(|stay| stay.lock().hears(&answer));
                answer.redirects.iter_mut().chain([&mut answer.url]).for_each(|url| *url = vault.mask(url));
                let status = answer.status.map_or("no answer".into(), |status| status.to_string());
                self.keep_response(format!("{status} {} {}", answer.method, answer.url));
                Event::Answered { tab, answer }
            }
            Notice::Limited { tab, url, awaited: false, .. }
            | Notice::Unreachable { tab, url, awaited: false, .. }
                if self.is_foreign(tab, &url) =>
            {
                return;
            }
            Notice::Limited { tab, url, retry_after: header, date, awaited } => {
                let wait = header.and_then(|header| retry_after(&header, date.as_deref()));
                let incidental = !awaited || self.is_foreign(tab, &url);
                self.hold_tenant(wait.filter(|_| !incidental));
                let url = vault.mask(&url);
                self.keep_response(format!("too many requests {url}"));
                Event::Limited { tab, url, wait, incidental }
            }
            // A list whose rows could not be had proves nothing by being empty. "Not found" is an answer.
            Notice::Erred { tab, url, status } => {
                self.keep_response(vault.mask(&format!("{status} {url}")));
                if self.traffic.cause != Cause::Verify
                    || matches!(status, 404 | 410)
                    || self.is_foreign(tab, &url)
                {
                    return;
                }
                Event::Unreachable { tab, error: vault.mask(&format!("{url} was answered with {status}")) }
            }
            Notice::Unreachable { tab, url, error, .. } => {
                let error = vault.mask(&format!("{url} could not be reached ({error})"));
                self.keep_response(error.clone());
                Event::Unreachable { tab, error }
            }
            Notice::Dialog { tab, kind, message, refused } => {
                let message = vault.mask(&message);
                self.record(Record::Dialog { tab, dialog: kind.clone(), message: message.clone(), refused });
                if !refused {
                    return;
                }
                let advice = "If yes is the right answer, wrap the action in Accept(..) or Answer(..)";
                Event::Denied {
                    tab,
                    message: format!("the page opened a {kind}, which was refused: {message:?}. {advice}"),
                }
            }
            Notice::Excess { tab, why } => Event::Denied { tab, message: why },
            Notice::Crashed { tab } => {
                desk.stage.crashed(tab);
                Event::Crashed { tab }
            }
        };
        self.tell(event);
    }

    pub fn judge_request(&mut self, tab: TabId, request: Request) -> Verdict {
        let desk = self.desk.clone();
        let setup = &desk.setup;
        if let Err(refusal) =
            setup.origins.admit(&request.url).or_else(|no| if request.top_level { Err(no) } else { Ok(()) })
        {
            self.tell(Event::Denied { tab, message: setup.vault.mask(&refusal.to_string()) });
            return Verdict::Block;
        }
        let cause = self.traffic.cause;
        let may_be_deed = request.caused && cause == Cause::Deed { has_left: false };
        // A link can be irreversible too.
        let writes = request.caused && request.is_write() || may_be_deed && request.top_level;
        if setup.settings.dry_run && cause != Cause::Renewal && (writes || request.beacon) {
            let action = setup.vault.mask(&format!("{} {}\n{}", request.method, request.url, request.body));
            let action = action.chars().take(SHOWN_BODY).collect();
            match writes || cause == Cause::Input && !self.is_foreign(tab, &request.url) {
                true => self.tell(Event::Held { tab, hold: Hold::DryRun { action } }),
                false => self.warn(format!("this is a dry run, which held back a beacon: {action}")),
            }
            return Verdict::Block;
        }
        if writes {
            let stay = desk.stay.as_ref().filter(|_| !self.is_foreign(tab, &request.url));
            if stay.is_some_and(|stay| !stay.lock().writes(&request.id)) {
                self.tell(Event::Denied { tab, message: CLASH.into() });
                return Verdict::Block;
            }
            desk.stage.holding.lock().has_past = true;
            // It is in the journal before it leaves, so that a run that is killed knows what it may have done.
            let url = setup.vault.mask(&request.url);
            self.tell(Event::Wrote { tab, id: request.id.clone(), method: request.method.clone(), url });
            self.publish_journal();
            if self.journal_fault.is_some() {
                return Verdict::Block;
            }
            if may_be_deed {
                self.traffic.cause = Cause::Deed { has_left: true };
            }
        }
        if request.top_level || request.is_write() {
            self.count_request();
        }
        // A page may show success first, and send the request later.
        let is_deeds =
            writes && matches!(cause, Cause::Deed { .. }) || request.is_write() && self.deeds.is_in_flight();
        // `Once` may cost a page its other requests, which one that is being left does not need.
        let is_form = writes && request.top_level && setup.settings.browser.attach.is_none();
        match may_be_deed || is_deeds || is_form {
            true => Verdict::Once,
            false if writes => Verdict::Guarded,
            false => Verdict::Allow,
        }
    }

    /// Whether an address is that of some third party of the page's.
    pub fn is_foreign(&self, tab: TabId, url: &str) -> bool {
        self.desk.setup.origins.admit(url).is_err() && !same_site(url, self.machine.url(tab))
    }

    fn count_request(&mut self) {
        let Ok(rate) = self.desk.store.count(SystemTime::now()) else { return };
        let limit = self.desk.setup.settings.rate_warning;
        if rate > limit && self.traffic.peak <= limit {
            let tenant = &self.desk.setup.manifest.tenant;
            self.warn(format!(
                "{tenant} has had {rate} requests in the last minute, which is more than {limit}"
            ));
        }
        self.traffic.peak = self.traffic.peak.max(rate);
    }

    /// Has every run on the tenant wait.
    pub fn hold_tenant(&mut self, wait: Option<Duration>) {
        let until = wait.and_then(|wait| SystemTime::now().checked_add(wait));
        if let Some(Err(error)) = until.map(|until| self.desk.store.hold(until)) {
            self.warn(format!("other runs could not be told to wait: {error}"));
        }
    }

    fn keep_response(&mut self, response: String) {
        if self.traffic.latest.len() == KEPT_RESPONSES {
            self.traffic.latest.pop_front();
        }
        self.traffic.latest.push_back(response);
    }
}

/// Whether two addresses look like one site's, such as a portal and its API. A wrong guess costs time only:
/// a stranger's 429 is heeded too, once the state has timed out.
pub(crate) fn same_site(one: &str, other: &str) -> bool {
    let site = |url: &str| {
        let url = url::Url::parse(url).ok()?;
        let labels = if url.domain().is_some() { 2 } else { usize::MAX };
        Some(url.host_str()?.rsplit('.').take(labels).map(String::from).collect::<Vec<_>>())
    };
    site(one).is_some_and(|one| Some(one) == site(other))
}
