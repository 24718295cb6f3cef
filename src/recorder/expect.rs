//! Proposes the signal which shows that a move has worked, from what was there after it and not before.

use std::collections::HashSet;

use super::diary::{Beat, Deed};
use super::inputs::Inputs;
use crate::model::{Sense, Target, Template, View};
use crate::planner::Glossary;

/// The surest first: a heading, a message, the address, any other words, and at last the site's answer.
pub(super) fn propose(beat: &Beat, words: &Glossary, inputs: &Inputs) -> Option<Sense> {
    // A count or a clock that has moved on is nothing new, and will be another next time.
    let fit = |text: &&String| text.chars().filter(|c| c.is_alphabetic()).count() >= 2 && !inputs.tell(text);
    let is_fresh = matches!(beat.deed, Deed::Goto(_));
    let first_new = |old: fn(&View) -> &Vec<String>, texts: &mut dyn Iterator<Item = &String>| {
        let shape = |text: &String| text.split(|c: char| c.is_ascii_digit()).collect::<String>();
        let old: HashSet<_> = beat.before.texts(old).filter(|_| !is_fresh).map(shape).collect();
        texts.filter(fit).find(|text| !old.contains(&shape(text))).map(|text| words.loose(text))
    };
    let seen = |target| if is_fresh { Sense::Visible(target) } else { Sense::Appears(target) };
    let heading = first_new(|view| &view.headings, &mut beat.after.texts(|view| &view.headings));
    // One that stayed is likelier the result than "Saving…" is.
    let notice = || {
        first_new(
            |view| &view.lines,
            &mut beat.after.texts(|view| &view.notices).chain(beat.notices.iter().rev()),
        )
    };
    let address = |url: &str| words.address(url).filter(|pattern| !inputs.tell(&pattern.0));
    let moved = || {
        let path = |pattern: &Template| pattern.0.trim_end_matches('*').to_owned();
        let before = address(beat.before.url()).map(|it| path(&it));
        address(beat.after.url()).filter(|after| before != Some(path(after)))
    };
    let line = || first_new(|view| &view.lines, &mut beat.after.texts(|view| &view.lines));
    let answer = || {
        let answer = beat.write.as_ref()?.1.as_ref()?;
        Some(match answer.redirects.last() {
            Some(url) => Sense::Response(address(url)?, Some(200)),
            None => Sense::Response(address(&answer.url)?, Some(answer.status?)),
        })
    };
    (heading.map(Target::Heading).or_else(|| notice().map(Target::Text)).map(seen))
        .or_else(|| moved().map(Sense::Url))
        .or_else(|| line().map(Target::Text).map(seen))
        .or_else(answer)
}
