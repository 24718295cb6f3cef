//! Getting something out of the way of a target, by a harmless control or not at all.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::tree::{NodeId, Role};
use super::watch::Purpose;
use super::{Hold, Machine, Note, Rung};
use crate::model::{Action, Control, Hitch, Overlay, Step, Target, Template, WatchId};

/// The most overlays that are dealt with for one step, and the most that may be stacked.
const MOST_OVERLAYS: usize = 8;

/// What has been tried on the overlays that got in the way of one step.
#[derive(Clone, Debug, Default)]
pub(super) struct Dismissals(Vec<(String, Tried)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tried {
    Control,
    Escape,
    Everything,
}

/// What an overlay calls for.
#[derive(Debug, PartialEq)]
enum Remedy<'a> {
    Press(&'a Control),
    Person,
    Unknown,
}

impl Dismissals {
    /// The overlays that can only be waited out.
    pub fn endured(&self) -> Vec<String> {
        self.0.iter().filter(|(_, tried)| *tried == Tried::Everything).map(|(id, _)| id.clone()).collect()
    }
}

impl Machine {
    /// A modal dialog hides what a state is waiting for.
    pub(super) fn masked(&mut self, watch: WatchId, overlay: Overlay) {
        for watch in
            self.tree.nodes_mut().flat_map(|node| &mut node.watches).filter(|own| own.ids.contains(&watch))
        {
            watch.masked_by = Some(overlay.clone());
        }
    }

    /// Turns to the dialog that hides an awaited signal, if there is one. Gives whether there was.
    pub(super) fn unmask(&mut self, id: NodeId, purpose: Purpose) -> bool {
        let overlay =
            self.watch_mut((id, purpose), self.tree[id].tab).and_then(|watch| watch.masked_by.take());
        self.tree[id].hitch = overlay.map(Hitch::Covered);
        self.tree[id].hitch.is_some()
    }

    /// Closes a dialog before a planner is shown the page, unless the workflow may have opened it and have work in it.
    pub(super) fn close_if_harmless(&mut self, id: NodeId, dialog: Overlay) {
        let declines = |name: &str| WORDS.reject.is_match(name) || WORDS.later.is_match(name);
        match remedy(&dialog) {
            Remedy::Press(control) if declines(&plain(&control.name)) || !self.page(id).touched => {
                self.dismiss(id, dialog)
            }
            _ => self.tree[id].dismissals.0.push((dialog.id, Tried::Everything)),
        }
    }

    /// Tries the next harmless way to close an overlay. After the last, the step waits for it to go.
    pub(super) fn dismiss(&mut self, id: NodeId, overlay: Overlay) {
        let stacked = self.tree.lineage(id).filter(|&id| self.tree[id].role == Role::Overlay).count();
        let node = &mut self.tree[id];
        node.hitch = None;
        let tries = &mut node.dismissals.0;
        let before = tries.iter().rev().find(|(known, _)| *known == overlay.id).map(|(_, tried)| *tried);
        if tries.len() >= 3 * MOST_OVERLAYS || stacked >= MOST_OVERLAYS {
            node.hitch = Some(Hitch::TimedOut(format!(
                "one overlay follows another; the last says {:?}",
                overlay.text
            )));
            return;
        }
        let (tried, action, by) = match (remedy(&overlay), before) {
            (Remedy::Person, _) => {
                self.hold_before_step(id);
                return self.pause(self.subject(id, None), Hold::Overlay { text: summary(&overlay.text) });
            }
            (Remedy::Press(control), None) => (
                Tried::Control,
                Action::Click(Target::Element(control.element.clone())),
                format!("{:?}", control.name),
            ),
            (_, None | Some(Tried::Control)) => {
                (Tried::Escape, Action::Press(Template("Escape".into())), "Escape".into())
            }
            _ => {
                tries.push((overlay.id, Tried::Everything));
                // A learned plan is cheaper, and shows within a moment whether it fits.
                _ = self.plans_for(id).is_empty() && self.ask_planner(id, None);
                return;
            }
        };
        tries.push((overlay.id, tried));
        let span = self.current_step(id).map_or(self.chart[self.tree[id].state].span, |step| step.span);
        self.note(id, Note::Recovery { rung: Rung::Overlay { text: summary(&overlay.text), by } });
        let closing = self.push(id, Role::Overlay, Arc::new([Step { action, span }]));
        // If the control is not there at once, the overlay has changed or gone.
        self.tree[closing].timeout = self.tree[id].timeout.min(std::time::Duration::from_secs(2));
    }
}

fn summary(text: &str) -> String {
    const LENGTH: usize = 120;
    let mut summary: String = text.chars().take(LENGTH).collect();
    summary.extend(text.chars().nth(LENGTH).map(|_| '…'));
    summary
}

fn remedy(overlay: &Overlay) -> Remedy<'_> {
    let words = &*WORDS;
    let named =
        |pattern: &Regex| overlay.controls.iter().find(|control| pattern.is_match(&plain(&control.name)));
    let text = overlay.text.to_lowercase();
    if words.cookies.is_match(&text)
        && let Some(control) = named(&words.reject)
    {
        return Remedy::Press(control);
    }
    let is_weighty = words.weighty.is_match(&text);
    let buttons = || overlay.controls.iter().filter(|control| control.role != "link");
    let asks = buttons().any(|control| words.commit.is_match(&plain(&control.name)))
        || is_weighty
            && !words.cookies.is_match(&text)
            && (named(&words.assent).is_some() || named(&words.okay).is_some());
    let sole_okay = named(&words.okay).filter(|_| buttons().count() <= 1 && !is_weighty);
    // Rejecting an invoice or declining an offer is a decision.
    let reject = named(&words.reject).filter(|_| words.optional.is_match(&text));
    match named(&words.later).or(named(&words.close)).or(reject).or(sole_okay) {
        _ if asks => Remedy::Person,
        Some(control) => Remedy::Press(control),
        None if is_weighty && !words.cookies.is_match(&text) && buttons().next().is_some() => Remedy::Person,
        None => Remedy::Unknown,
    }
}

/// A name in lower case, with single spaces in place of punctuation. A lone cross is kept.
fn plain(name: &str) -> String {
    let name = name.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { name.trim().trim_end_matches('\u{fe0f}').into() } else { words.join(" ") }
}

/// The kinds of phrase in `overlay_words.txt`.
struct Words {
    reject: Regex,
    later: Regex,
    close: Regex,
    okay: Regex,
    assent: Regex,
    commit: Regex,
    cookies: Regex,
    optional: Regex,
    weighty: Regex,
}

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    let section = |name: &str, before: &str, after: &str| {
        let lines =
            include_str!("overlay_words.txt").lines().skip_while(|line| *line != format!("[{name}]")).skip(1);
        let phrases: Vec<_> =
            lines.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with('#')).collect();
        Regex::new(&format!("{before}(?:{}){after}", phrases.join("|")))
            .expect("the bundled phrases are valid")
    };
    Words {
        reject: section("reject", "^", "$"),
        later: section("later", "^", "$"),
        close: section("close", "^", "$"),
        okay: section("okay", "^", "$"),
        assent: section("assent", "(?:^| )", "(?: |$)"),
        commit: section("commit", "(?:^| )", "(?: |$)"),
        cookies: section("cookies", "", ""),
        optional: section("optional", "", ""),
        weighty: section("weighty", "", ""),
    }
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ElementId;

    fn choice(text: &str, names: &[&str]) -> String {
        let control = |name: &&str| Control {
            element: ElementId(String::new()),
            role: "button".into(),
            name: name.to_string(),
        };
        let overlay =
            Overlay { id: String::new(), text: text.into(), controls: names.iter().map(control).collect() };
        match remedy(&overlay) {
            Remedy::Press(control) => control.name.clone(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn presses_only_what_is_harmless() {
        for (text, names, expected) in [
            ("We use cookies. See our terms.", &["Accept all", "Reject all"][..], "Reject all"),
            (
                "Cookie-Einstellungen",
                &["Alle akzeptieren", "Nur notwendige Cookies"],
                "Nur notwendige Cookies",
            ),
            (
                "Nous utilisons des cookies",
                &["Tout accepter", "Continuer sans accepter →"],
                "Continuer sans accepter →",
            ),
            ("We use cookies.", &["Accept all"], "Unknown"),
            ("We use cookies.", &["OK"], "OK"),
            ("Get our newsletter", &["Subscribe", "No, thanks!"], "No, thanks!"),
            ("By subscribing you accept the terms", &["Subscribe", "Not now"], "Not now"),
            ("¿Te gusta la app?", &["Valorar", "Ahora no"], "Ahora no"),
            ("What is new", &["Take the tour", "✕"], "✕"),
            ("お知らせ", &["閉じる"], "閉じる"),
            (
                "Save 10%!",
                &["Yes please", "No thanks, I prefer full price"],
                "No thanks, I prefer full price",
            ),
            ("Turn on notifications?", &["Allow", "Deny"], "Deny"),
            ("Invoice 44 awaits your decision", &["Approve", "Reject"], "Unknown"),
            ("A job offer", &["Accept", "Decline"], "Unknown"),
            ("Maintenance tonight", &["Got it"], "Got it"),
            ("Send the report?", &["OK", "Details"], "Unknown"),
            ("Trouble?", &["Close account"], "Person"),
            ("Our terms have changed", &["I agree"], "Person"),
            ("Our terms have changed", &["OK"], "Person"),
            ("Our terms have changed", &["Accept", "Decline"], "Person"),
            ("Your card will be charged", &["Confirm", "Close"], "Person"),
            ("Are you sure?", &["Delete", "Cancel"], "Person"),
            ("Rechnung offen", &["Jetzt bezahlen", "Später"], "Person"),
        ] {
            assert_eq!(choice(text, names), expected, "{text} {names:?}");
        }
    }
}
