//! Carries out gestures: it waits for the target, asks for the permit, sends the input, and sees it take effect.

mod aim;
mod drag;
mod edit;
mod files;
mod input;
mod navigate;
mod press;
mod read;
mod screenshot;
mod select;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::aim::Intent;
use super::tab::{Armed, Core, Document, Fate, Outcome, new_ticket};
use super::{Notice, Tab};
use crate::model::{Aim, DialogReply, Gesture, Hitch, Probe, WatchId};

/// The longest that anything may hold a gesture up without failing it, such as a script that is loading.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long a declared dialog is waited for, if the gesture did not open it at once.
const DIALOG_TIME: Duration = Duration::from_secs(2);

/// How a gesture is to be carried out.
#[derive(Clone, Debug, Default)]
pub struct Order {
    /// Comes back in [`Notice::Ready`].
    pub ticket: u64,
    /// The longest that any one wait lasts.
    pub timeout: Duration,
    /// The watches that start at the moment the input is sent.
    pub arm: Vec<(WatchId, Probe)>,
    pub dialog: DialogReply,
    /// Calls the gesture off, as long as nothing has reached the page.
    pub cancel: CancellationToken,
    /// Whether the [`Aim`] is to list the values of the element's form.
    pub with_form: bool,
    /// The ids of the overlays to wait out.
    pub endure: Vec<String>,
    /// Whether what it loads has to come from the site, and not from a cache or the page's memory.
    pub fresh: bool,
}

/// What a gesture found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// The result of `Read`, `ReadAll` or `Js`.
    pub value: Value,
    /// What the control held afterwards, unless that is secret.
    pub read_back: Option<String>,
}

impl Tab {
    /// Returns once the gesture has taken effect: a navigation that it started has come to a parsed document,
    /// and the readings of one look after that have been sent.
    pub fn perform<'a>(&'a self, gesture: &'a Gesture, order: Order) -> BoxFuture<'a, Result<Report, Hitch>> {
        Box::pin(async move { Job::new(self, order).carry_out(gesture).await })
    }
}

/// One gesture under way.
struct Job<'a> {
    tab: &'a Tab,
    core: &'a Core,
    order: Order,
    /// Names it in the page.
    ticket: u64,
    /// The watches of the order that the page judges.
    armed: Vec<Armed>,
    /// The origin that input may go to.
    permitted: Option<String>,
    /// If it repeats an earlier gesture, the origin that was permitted for that.
    repeats_in: Option<String>,
    /// Whether the tab has taken on the order's watches.
    sent: bool,
    landed: bool,
    /// The documents that may have an errand of this job.
    visited: Vec<Document>,
    /// The document that last got input.
    acted_in: Option<Document>,
}

impl<'a> Job<'a> {
    fn new(tab: &'a Tab, order: Order) -> Self {
        Self {
            tab,
            core: &tab.core,
            ticket: new_ticket(),
            armed: Armed::among(&order.arm),
            order,
            permitted: None,
            repeats_in: None,
            sent: false,
            landed: false,
            visited: Vec::new(),
            acted_in: None,
        }
    }

    async fn carry_out(mut self, gesture: &Gesture) -> Result<Report, Hitch> {
        self.core.network.keep_fresh(&self.core.session, self.order.fresh);
        let mut result = self.dispatch(gesture).await;
        if self.landed {
            result = self.conclude(result).await;
        } else if result.is_ok() {
            self.look().await?;
        } else if self.sent {
            self.tab.unwatch(&Vec::from_iter(self.order.arm.iter().map(|(id, _)| *id)));
        }
        if result.is_ok() {
            self.visited.clear();
        }
        result
    }

    async fn dispatch(&mut self, gesture: &Gesture) -> Result<Report, Hitch> {
        let mut report = Report::default();
        match gesture {
            Gesture::Look => {}
            Gesture::Goto(url) => self.goto(url).await?,
            Gesture::Back => self.back().await?,
            Gesture::Reload => self.reload().await?,
            Gesture::ScrollTo(locator) => self.scroll_to(locator).await?,
            Gesture::Hover(locator) => self.hover(locator).await?,
            Gesture::Click(locator) => self.click(locator, Intent::Click).await?,
            Gesture::DoubleClick(locator) => self.click(locator, Intent::DoubleClick).await?,
            Gesture::RightClick(locator) => self.click(locator, Intent::RightClick).await?,
            Gesture::Press(chord) => self.press(chord).await?,
            Gesture::Drag(from, to) => self.drag(from, to).await?,
            Gesture::Fill(..) | Gesture::Type(..) | Gesture::Select(..) | Gesture::Check(..) => {
                report.read_back = self.edit(gesture).await?;
            }
            Gesture::Upload(locator, path) => self.upload(locator, path).await?,
            Gesture::Download(locator, path) => self.download(locator, path).await?,
            Gesture::Read(locator, part) => report.value = self.read(locator, part).await?,
            Gesture::ReadAll(rows, columns) => report.value = self.read_all(rows, columns).await?,
            Gesture::Screenshot(path) => self.save_screenshot(path).await?,
            Gesture::Js { source, vars } => report.value = self.run_script(source, vars).await?,
        }
        Ok(report)
    }

    /// Starts the watches of a gesture that sends no input.
    async fn look(&mut self) -> Result<(), Hitch> {
        if self.order.arm.is_empty() {
            return Ok(());
        }
        let (arm, top) = (self.order.arm.clone(), &self.core.top);
        self.core.prepare_to_watch(arm.iter().map(|(_, probe)| probe)).await?;
        self.core.arm(&arm, false);
        self.sent = true;
        // A document that is on its way, or still loading, takes the watches up by itself.
        let document = self.core.state().ready_document(top);
        let started = match document {
            Some(document) if !self.armed.is_empty() => self.start_watches(&document).await,
            Some(_) => Ok(()),
            None => {
                let loading = self.core.state().document(top).cloned();
                loading.inspect(|document| document.post("arm", self.arming()));
                Ok(())
            }
        };
        let arrived = self.core.until(self.order.timeout, |state| state.has_arrived(top).then_some(()));
        let arrived = self.cancellable(arrived).await;
        self.core.release(&arm);
        match started.and(arrived.map(drop)) {
            Err(_) if self.core.state().fate == Fate::Closed => Ok(()),
            Err(Hitch::Cancelled) => {
                self.tab.unwatch(&Vec::from_iter(arm.iter().map(|(id, _)| *id)));
                Err(Hitch::Cancelled)
            }
            ended => ended,
        }
    }

    /// Asks the run whether input may go to the page.
    async fn permit(&mut self, aim: Aim) -> Result<(), Hitch> {
        if self.permitted.as_ref() == Some(&aim.origin) {
            return Ok(());
        }
        let origin = aim.origin.clone();
        if let Some(earlier) = &self.repeats_in {
            let moved = || Hitch::Failed(format!("a field that has to be filled again is now on {origin}"));
            return (*earlier == origin).then_some(()).ok_or_else(moved);
        }
        let (permit, answer) = oneshot::channel();
        self.core.notify(Notice::Ready { ticket: self.order.ticket, aim, permit });
        match self.cancellable(async { Ok(answer.await) }).await? {
            Ok(true) => self.permitted = Some(origin),
            _ if self.landed => return Err(Hitch::Failed(format!("the rest of it may not go to {origin}"))),
            _ => return Err(Hitch::Cancelled),
        }
        Ok(())
    }

    /// Call just before input goes to a document. With `leaving`, it is a navigation that is sent.
    fn begin(&mut self, document: Option<&Document>, leaving: bool) {
        self.tab.context.tabs().activate(&self.tab.core);
        self.acted_in = document.cloned();
        {
            let mut state = self.core.state();
            if !self.landed {
                state.effects = Default::default();
                state.dialog_reply = self.order.dialog.clone();
            }
            state.effects.landed = None;
        }
        if !std::mem::replace(&mut self.sent, true) {
            self.core.arm(&self.order.arm, leaving);
        }
        if leaving { self.core.network.navigation_sent() } else { self.core.network.gesture_sent() }
    }

    /// Starts the watches now, for input that the top document will see no event of.
    async fn start_watches(&mut self, top: &Document) -> Result<(), Hitch> {
        if self.armed.is_empty() {
            return Ok(());
        }
        self.install_stores(top).await?;
        self.start_in_frames();
        let arming = self.arming();
        match self.core.call(top, "arm", arming, self.order.timeout).await? {
            Outcome::Failed { why } => Err(Hitch::Failed(why)),
            _ => Ok(()),
        }
    }

    fn start_in_frames(&self) {
        if self.armed.iter().any(Armed::is_for_all_frames) {
            let state = self.core.state();
            let frames = state.documents().filter(|document| *document.frame != *self.core.top);
            frames.for_each(|document| document.post("arm", self.arming()));
        }
    }

    async fn install_stores(&self, top: &Document) -> Result<(), Hitch> {
        let stores = self.order.arm.iter().filter(|(_, probe)| matches!(probe, Probe::Store(_)));
        self.core.install_stores(top, &Vec::from_iter(stores.map(|(_, probe)| probe.clone()))).await
    }

    fn arming(&self) -> Value {
        json!({ "ticket": self.ticket, "arm": self.armed, "wanted": null })
    }

    /// Lets a document react to input and have a look. `wanted` is what its control must then hold.
    async fn settle(&mut self, document: &Document, wanted: Option<&str>) -> Result<Outcome, Hitch> {
        let errand = json!({ "wanted": wanted });
        self.call_after_input(document, "settle", errand).await
    }

    /// The browser holds commands back while a navigation is under way, so none is waited for then.
    async fn call_after_input(
        &mut self,
        document: &Document,
        command: &str,
        mut errand: Value,
    ) -> Result<Outcome, Hitch> {
        errand["ticket"] = json!(self.ticket);
        errand["arm"] = json!(self.armed);
        errand["timeout"] = json!(self.read_back_time().as_millis());
        let call = self.core.call(document, command, errand, self.order.timeout);
        let leaving = self.core.until(Duration::MAX, |state| {
            let frames = [&*document.frame, &*self.core.top];
            frames.into_iter().any(|frame| state.is_leaving(frame)).then_some(())
        });
        let outcome = tokio::select! {
            biased;
            outcome = call => outcome,
            leaving = leaving => leaving.map(|_| Outcome::Gone),
        };
        match outcome {
            Err(_) if self.core.state().fate == Fate::Closed => Ok(Outcome::Gone),
            outcome => outcome,
        }
    }

    /// Waits for what the input has set going.
    async fn conclude(&mut self, result: Result<Report, Hitch>) -> Result<Report, Hitch> {
        let arrived = match result {
            Ok(_) => self.await_effects().await,
            Err(_) => Ok(()),
        };
        let mut state = self.core.state();
        let (refused, fate, leaving) =
            (state.effects.refused_dialog.take(), state.fate, state.is_leaving(&self.core.top));
        drop(state);
        if !leaving {
            self.core.release(&self.order.arm);
        }
        if let Some(question) = refused {
            return Err(Hitch::Failed(format!(
                "the page asked {question:?}, and was told no. To say yes, wrap the action in Accept or Answer"
            )));
        }
        // Closing its own window is one way for a page to answer.
        if fate == Fate::Closed { result } else { arrived.and(result) }
    }

    async fn await_effects(&mut self) -> Result<(), Hitch> {
        let (core, top) = (self.core, self.core.top.as_str());
        if self.order.dialog != DialogReply::Refuse {
            let answered = core.until(DIALOG_TIME.min(self.patience()), |state| {
                (state.dialog_reply == DialogReply::Refuse || state.effects.navigated.contains_key(top))
                    .then_some(())
            });
            answered.await?;
        }
        let acted_in = self.acted_in.as_ref().map_or(top, |document| &document.frame);
        let arrived = core.until(self.order.timeout, |state| {
            let ours = |(frame, by_element): &(&Arc<str>, &bool)| **by_element || ***frame == *acted_in;
            let mut frames =
                state.effects.navigated.iter().filter(ours).map(|(frame, _)| &**frame).peekable();
            let in_frames = frames.peek().is_some_and(|frame| *frame != top) || acted_in != top;
            (frames.all(|frame| state.has_arrived(frame)) && state.has_arrived(top)).then_some(in_frames)
        });
        let in_frames = arrived.await?.ok_or_else(|| core.still_loading())?;
        // The top document judges for all frames, and has yet to hear from the one that changed.
        let document = core.state().ready_document(top).filter(|_| in_frames && !self.armed.is_empty());
        if let Some(document) = document {
            self.settle(&document, None).await?;
        }
        Ok(())
    }

    async fn top_document(&self) -> Result<Document, Hitch> {
        self.cancellable(self.core.ready_document(self.order.timeout)).await
    }

    /// Sends an errand that waits in the page for at most `limit`.
    async fn call(
        &mut self,
        document: &Document,
        command: &str,
        errand: impl Serialize,
        limit: Duration,
    ) -> Result<Outcome, Hitch> {
        if !self.visited.iter().any(|it| it.id == document.id) {
            self.visited.push(document.clone());
        }
        self.cancellable(self.core.call(document, command, errand, limit)).await
    }

    async fn cancellable<T>(&self, wait: impl Future<Output = Result<T, Hitch>>) -> Result<T, Hitch> {
        tokio::select! {
            biased;
            () = self.order.cancel.cancelled(), if !self.landed => Err(Hitch::Cancelled),
            ended = wait => ended,
        }
    }

    /// Ends this job's waits and guards in the page.
    fn call_off(&mut self) {
        for document in std::mem::take(&mut self.visited) {
            document.post("callOff", self.arming());
        }
    }

    fn patience(&self) -> Duration {
        PATIENCE.min(self.order.timeout / 2)
    }

    /// How long a control gets to show what it was given.
    fn read_back_time(&self) -> Duration {
        self.patience().min(Duration::from_secs(2))
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        self.call_off();
    }
}
