//! Getting a target ready: finding it in whichever frame it is, and making sure that input can reach it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Job;
use super::input::Mouse;
use crate::browser::tab::{Document, Evaluated, Outcome, Point, listener_test};
use crate::model::{Aim, Hitch, Pattern};

/// How long a frame may wait for its element, before the top document chooses again.
const FRAME_TURN: Duration = Duration::from_millis(500);
/// After a permit that took longer than this, the target is looked at again.
const STALE_AFTER: Duration = Duration::from_millis(100);
/// No event tells that a listener has been added, so a button that has none is looked at this often.
const WIRING_TURN: Duration = Duration::from_millis(25);
const MAX_REFILLS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Intent {
    Click,
    DoubleClick,
    RightClick,
    Hover,
    Grab,
    Drop,
    Fill,
    Type,
    Press,
    Select,
    Check,
    Uncheck,
    Upload,
}

/// How the page wants an element worked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Way {
    Pointer,
    Keys,
    /// The page scripts set it in one step.
    Script,
    Editor,
    Slider,
    /// A custom dropdown that has to be opened.
    Dropdown,
    /// One whose options are showing.
    List,
    Files,
    /// It is as it should be already.
    Nothing,
}

/// The search for one target, through all its tries.
pub(super) struct Quest {
    /// A locator, or one of the page scripts' own.
    pub locator: Value,
    pub intent: Intent,
    pub option: Option<Pattern>,
    /// Whether a secret is to go into it.
    pub is_secret: bool,
    /// Whether fields that the page has wiped are filled again first.
    pub refill: bool,
    /// The document to search in, if not the top one with all its frames.
    pub within: Option<Document>,
    pub began: Instant,
    pub limit: Duration,
    /// How often input for it was swallowed.
    pub swallowed: u32,
    pub hovered: bool,
    pub after_scripts: bool,
    pub refills: u32,
}

/// An element that is ready for input.
pub(super) struct Target {
    pub document: Document,
    pub way: Way,
    pub element: String,
    pub aim: Aim,
    /// The pointer, as the element's own process sees it.
    pub mouse: Mouse,
    /// The same place in the tab's viewport.
    pub in_tab: Point,
}

#[derive(Deserialize)]
struct Found {
    way: Way,
    point: Option<Point>,
    element: String,
    /// A click on it does nothing unless a script listens, and the page may not have got that far.
    bare: bool,
    aim: Aim,
}

impl Quest {
    pub fn left(&self) -> Duration {
        self.limit.saturating_sub(self.began.elapsed())
    }
}

impl Job<'_> {
    pub(super) fn quest(&self, locator: impl Serialize, intent: Intent) -> Quest {
        Quest {
            locator: json!(locator),
            intent,
            option: None,
            is_secret: false,
            refill: false,
            within: None,
            began: Instant::now(),
            limit: self.order.timeout,
            swallowed: 0,
            hovered: false,
            after_scripts: false,
            refills: 0,
        }
    }

    /// Waits until the target is ready and input to it is permitted. The input has to follow at once.
    pub(super) async fn acquire(&mut self, quest: &mut Quest) -> Result<Target, Hitch> {
        let mut approved = None;
        loop {
            let target = self.aim(quest).await?;
            if target.way == Way::Nothing || target.way == Way::List {
                return Ok(target);
            }
            if approved.is_some_and(|aim| aim != target.aim) {
                self.permitted = None;
            }
            let asked = Instant::now();
            self.permit(target.aim.clone()).await?;
            if asked.elapsed() < STALE_AFTER {
                self.begin(Some(&target.document), false);
                self.start_watches_for(&target).await?;
                return Ok(target);
            }
            quest.began += asked.elapsed();
            approved = Some(target.aim);
        }
    }

    /// The document that gets the input starts its watches itself, as the first event arrives.
    async fn start_watches_for(&mut self, target: &Target) -> Result<(), Hitch> {
        let top = self.core.state().document(&self.core.top).cloned();
        match top {
            Some(top) if top.id != target.document.id => self.start_watches(&top).await?,
            _ => self.start_in_frames(),
        }
        Ok(())
    }

    /// Says whether the input landed, by the page's word. If not, nothing has happened and it may be sent again.
    pub(super) fn has_landed(&mut self, quest: &mut Quest, target: &Target) -> Result<bool, Hitch> {
        let (verdict, stayed) = {
            let state = self.core.state();
            (state.effects.landed, state.is_current(&target.document))
        };
        if verdict == Some(true) {
            self.landed = true;
            return Ok(true);
        }
        if verdict.is_none() && !stayed {
            self.landed = true;
            return Err(Hitch::Failed(
                "the page went away as the input was sent, so its effect is unknown".into(),
            ));
        }
        quest.swallowed += 1;
        if !self.landed {
            self.permitted = None;
        }
        if quest.left().is_zero() && quest.swallowed >= 3 {
            let why = "it kept changing, moving or losing the focus just as the input arrived";
            return Err(Hitch::TimedOut(self.core.with_address(why)));
        }
        Ok(false)
    }

    /// Waits until the target is ready. Nothing is sent to it.
    pub(super) async fn aim(&mut self, quest: &mut Quest) -> Result<Target, Hitch> {
        loop {
            let (document, outcome) = self.seek(quest, "aim", json!({})).await?;
            let outcome = match outcome {
                Outcome::Done { value } => {
                    let found: Found = Outcome::Done { value }.value()?;
                    match self.confirm(quest, document, found).await? {
                        Ok(target) => return Ok(target),
                        Err(outcome) => outcome,
                    }
                }
                Outcome::Hover { point } => {
                    quest.hovered = true;
                    match self.trace(quest, &document, point).await? {
                        Ok((mouse, _)) => mouse.arrive().await.map(|()| Outcome::Gone)?,
                        Err(outcome) => outcome,
                    }
                }
                outcome => outcome,
            };
            match outcome {
                Outcome::Wiped { tickets } => self.fill_again(quest, &tickets).await?,
                outcome => self.endure(quest, outcome)?,
            }
        }
    }

    /// The checks that the element's own document cannot make.
    async fn confirm(
        &mut self,
        quest: &mut Quest,
        document: Document,
        found: Found,
    ) -> Result<Result<Target, Outcome>, Hitch> {
        let (core, frame) = (self.core, &*document.frame);
        let patience = self.patience().saturating_sub(quest.began.elapsed());
        if !patience.is_zero()
            && core.network.loading_scripts(frame) > 0
            && core.state().awaits_scripts(frame)
        {
            let loaded = core.until(patience, |_| (core.network.loading_scripts(frame) == 0).then_some(()));
            if self.cancellable(loaded).await?.is_none() {
                core.state().give_up_on_scripts(frame);
            }
            quest.after_scripts = true;
            return Ok(Err(Outcome::Gone));
        }
        if found.bare
            && !patience.is_zero()
            && let Some(Point { x, y }) = found.point
            && !self.is_listened_to(&document, json!({ "x": x, "y": y })).await
        {
            self.cancellable(core.until(WIRING_TURN, |_| None::<()>)).await?;
            return Ok(Err(Outcome::Gone));
        }
        if quest.refill && self.recall_filled(&document) {
            return Ok(Err(Outcome::Gone));
        }
        if quest.refill
            && let Some(tickets) = self.wiped_elsewhere(&document).await?
        {
            return Ok(Err(Outcome::Wiped { tickets }));
        }
        let traced = match found.point {
            Some(point) => self.trace(quest, &document, point).await?,
            None => Ok((Mouse::new(&document.session, Point::default()), Point::default())),
        };
        let Found { way, element, aim, .. } = found;
        Ok(traced.map(|(mouse, in_tab)| Target { document, way, element, aim, mouse, in_tab }))
    }

    /// Whether the top document listens for clicks at a point or, with `null`, for scrolling. In doubt, it does.
    pub(super) async fn is_listened_to(&self, top: &Document, point: Value) -> bool {
        let params =
            json!({ "expression": listener_test(&point), "includeCommandLineAPI": true, "silent": true });
        let evaluated =
            top.session.call_within::<Evaluated>("Runtime.evaluate", params, self.patience()).await;
        !evaluated.is_ok_and(|it| it.into_value() == Ok(json!(false)))
    }

    /// Carries a point of a document up through its ancestors, each of which may have something over it.
    async fn trace(
        &mut self,
        quest: &Quest,
        document: &Document,
        point: Point,
    ) -> Result<Result<(Mouse, Point), Outcome>, Hitch> {
        // Input through the tab's session is easily lost on its way to a frame in another process.
        let mut mouse = Mouse::new(&document.session, point);
        let (mut child, mut point) = (document.clone(), point);
        while *child.frame != *self.core.top {
            let Some(parent) = self.core.state().parent_document(&child.frame).cloned() else {
                return Ok(Err(Outcome::Gone));
            };
            let limit = quest.left().min(FRAME_TURN);
            let errand = self.errand(quest, limit, json!({ "frame": &*child.frame, "point": point }));
            point = match self.call(&parent, "pass", errand, limit).await? {
                done @ Outcome::Done { .. } => done.value()?,
                outcome => return Ok(Err(outcome)),
            };
            if parent.session.id() == document.session.id() && child.session.id() == document.session.id() {
                mouse = Mouse::new(&document.session, point);
            }
            child = parent;
        }
        Ok(Ok((mouse, point)))
    }

    /// Gives an errand to the top document, and then to the frame in which that finds the target.
    pub(super) async fn seek(
        &mut self,
        quest: &mut Quest,
        command: &str,
        extra: Value,
    ) -> Result<(Document, Outcome), Hitch> {
        let top = self.top_document().await?;
        if !self.sent {
            self.install_stores(&top).await?;
        }
        let first = quest.within.clone().filter(|it| self.core.state().is_current(it)).unwrap_or(top);
        let errand = self.errand(quest, quest.left(), extra.clone());
        let outcome = self.call(&first, command, errand, quest.left()).await?;
        let Outcome::Far { locator, only } = outcome else {
            quest.after_scripts = false;
            return Ok((first, outcome));
        };
        let Some(document) = self.core.state().document_of(&only) else { return Ok((first, Outcome::Gone)) };
        let limit = quest.left().min(FRAME_TURN);
        let mut errand = self.errand(quest, limit, extra);
        (errand["locator"], errand["only"]) = (locator, json!(only));
        quest.after_scripts = false;
        let outcome = self.call(&document, command, errand, limit).await?;
        Ok((document, outcome))
    }

    /// Decides whether to try again after an outcome that is not the one hoped for.
    pub(super) fn endure(&mut self, quest: &Quest, outcome: Outcome) -> Result<(), Hitch> {
        match outcome {
            // It is too late to hand the gesture back.
            Outcome::Covered { overlay } if self.landed => self.order.endure.push(overlay.id),
            Outcome::Late { why } if quest.left() < Duration::from_millis(2) => {
                return Err(Hitch::TimedOut(self.core.with_address(&why)));
            }
            Outcome::Late { .. } => {}
            Outcome::Covered { .. } | Outcome::Failed { .. } => outcome.value()?,
            _ if quest.began.elapsed() > quest.limit + FRAME_TURN => {
                return Err(Hitch::TimedOut(self.core.with_address("the page kept being replaced")));
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn errand(&self, quest: &Quest, limit: Duration, extra: Value) -> Value {
        let mut errand = json!({
            "ticket": self.ticket,
            // A timer in the page overflows after 24 days.
            "timeout": limit.as_millis().min(i32::MAX as u128),
            "waited": quest.began.elapsed().as_millis(),
            "patience": self.patience().as_millis(),
            "locator": quest.locator,
            "only": null,
            "endure": self.order.endure,
            "arm": self.armed,
            "intent": quest.intent,
            "option": quest.option,
            "withForm": self.order.with_form,
            "isSecret": quest.is_secret,
            "refill": quest.refill,
            "hovered": quest.hovered,
            "swallowed": quest.swallowed,
            "afterScripts": quest.after_scripts,
        });
        if let (Value::Object(errand), Value::Object(extra)) = (&mut errand, extra) {
            errand.extend(extra);
        }
        errand
    }

    async fn fill_again(&mut self, quest: &mut Quest, tickets: &[u64]) -> Result<(), Hitch> {
        quest.refills += 1;
        if quest.refills > MAX_REFILLS {
            let why = format!(
                "the page wiped or changed a filled field again after it was refilled {MAX_REFILLS} times"
            );
            return Err(Hitch::Failed(self.core.with_address(&why)));
        }
        let began = Instant::now();
        self.refill(tickets).await?;
        quest.began += began.elapsed();
        Ok(())
    }
}
