//! One call to the planner: the page is surveyed and masked, the model is asked, and its answer is checked.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Instant;

use super::Record;
use super::guard::senses;
use super::work::{Work, failed};
use crate::machine::{Inquiry, Note, Outcome};
use crate::model::{
    Action, Advice, Counsel, ElementId, Hitch, Item, ItemKind, Move, Proposal, Sense, Sequel, Signal, Stuck,
    Survey, TabId, Target, Template, Tokens,
};
use crate::planner::{self, Failure, Glossary, Interest, Outline, Reply, Situation, Verdict};
use crate::safety::for_display;

/// How many lines of the run's past a prompt has.
const RECENT: usize = 8;
/// The most screenshots of one call.
const SCREENSHOTS: usize = 3;

/// What a run keeps between calls.
#[derive(Default)]
pub(super) struct Memory {
    recent: VecDeque<String>,
    /// The address and the lines of the latest look.
    seen: Option<(String, HashSet<String>)>,
    opened: Option<ElementId>,
    /// The names of the fields that the workflow has set in each tab's document.
    pub edited: BTreeMap<TabId, Vec<String>>,
}

impl Memory {
    /// Notes what a line of the journal has to tell a planner.
    pub fn follow(&mut self, record: &Record) {
        use crate::machine::{Event, Rung};
        let line = match record {
            Record::Acting { action, .. } if !action.contains("(Element(") => format!("began {action}"),
            Record::State { note: Note::Recovery { rung: Rung::Planner { .. } }, .. } => return,
            Record::State { note: Note::Recovery { rung }, .. } => rung.to_string(),
            Record::State { state, note: Note::Completed } => format!("completed the state {state:?}"),
            Record::Event { event: Event::Navigated { tab, url, new_document, .. } } => {
                self.edited.retain(|own, _| own != tab || !new_document);
                format!("arrived at {url:?}")
            }
            Record::Event { event: Event::Answered { answer, .. } } if let Some(status) = answer.status => {
                format!("{} {:?} was answered with {status}", answer.method, answer.url)
            }
            _ => return,
        };
        if self.recent.len() == RECENT {
            self.recent.pop_front();
        }
        self.recent.push_back(line);
    }
}

impl Work {
    pub async fn consult_planner(&mut self, inquiry: &Inquiry) -> Result<Outcome, Outcome> {
        let desk = self.desk.clone();
        let settings = &desk.setup.settings;
        let model = settings.planner.as_ref().ok_or_else(|| failed("there is no planner"))?;
        let survey = self.unless_cancelled(self.survey()).await??;
        if let Some(dialog) = survey.dialog.clone().filter(|dialog| !inquiry.endure.contains(&dialog.id)) {
            return Err(Hitch::Covered(dialog).into());
        }
        let page = planner::fingerprint(&survey);
        let mut situation = self.situation(inquiry);
        if inquiry.last_page.as_ref() == Some(&page) {
            situation.feedback.get_or_insert("changed nothing on the page. Do not repeat it".into());
        }
        let interest = {
            let mut memory = desk.memory.lock();
            let seen = memory.seen.replace((survey.url.clone(), Outline::keys(&survey)));
            let seen = seen.filter(|(url, _)| *url == survey.url).map(|(_, keys)| keys);
            Interest { opened: memory.opened.take(), seen, ..self.interest(&inquiry.stuck) }
        };
        let outline = Outline::new(&survey, &interest, settings.outline_tokens);
        let images = match settings.vision {
            true => self.unless_cancelled(self.pictures(&survey, &outline)).await??,
            false => Vec::new(),
        };
        let mut prompt = planner::prompt(&situation, &survey, &outline, images);
        prompt.question = for_display(&desk.setup.vault.mask(&prompt.question)).into_owned();

        let began = Instant::now();
        let reply = self.unless_cancelled(model.answer(&prompt)).await;
        let tokens = self.record_call(&prompt, reply.as_ref().ok(), began);
        let mask = |text: &str| desk.setup.vault.mask(text);
        let counsel = match reply? {
            Err(Failure::Passing { why, retry_after }) => {
                Counsel::Unavailable { why: mask(&why), wait: retry_after }
            }
            Err(Failure::Lasting(why)) => {
                Counsel::Hopeless { why: format!("cannot be used: {}", mask(&why)) }
            }
            Ok(Reply { is_cut_off: true, .. }) => {
                Counsel::Unusable { why: "it was cut off: be brief".into() }
            }
            Ok(reply) => match planner::check(&mask(&reply.text), &situation, &survey, &outline) {
                Err(why) => Counsel::Unusable { why },
                Ok(Verdict::GiveUp(why)) => Counsel::Hopeless { why: format!("gave up: {why:?}") },
                Ok(Verdict::Steps { steps, then, opened }) => {
                    desk.memory.lock().opened = opened;
                    self.propose(&situation, &survey, steps, then, page).await
                }
            },
        };
        Ok(Outcome::Advice(Advice { tokens, counsel }))
    }

    /// `reply` is `None` if the call was called off.
    fn record_call(
        &mut self,
        prompt: &planner::Prompt,
        reply: Option<&Result<Reply, Failure>>,
        began: Instant,
    ) -> Tokens {
        let (ticket, desk) = (self.task.ticket.0, self.desk.clone());
        let save = |(at, png): (usize, &Vec<u8>)| {
            let name = format!("vision/{ticket:08}-{}.png", at + 1);
            desk.run.write(&name, png.clone()).ok().map(|_| name)
        };
        let (answer, error, tokens) = match reply {
            Some(Ok(reply)) => (Some(desk.setup.vault.mask(&reply.text)), None, reply.tokens),
            Some(Err(failure)) => {
                (None, Some(desk.setup.vault.mask(&failure.to_string())), Tokens::default())
            }
            None => (None, Some("it was called off".into()), Tokens::default()),
        };
        self.records.push(Record::Model {
            ticket,
            state: desk.setup.chart.label(self.task.context.state),
            instructions: prompt.instructions.into(),
            question: prompt.question.clone(),
            screenshots: prompt.images.iter().enumerate().filter_map(save).collect(),
            answer,
            error,
            tokens,
            ms: began.elapsed().as_millis() as f64,
        });
        tokens
    }

    /// What the page shows, with secrets masked.
    pub async fn survey(&self) -> Result<Survey, Hitch> {
        let mut survey = self.tab()?.survey().await?;
        let vault = &self.desk.setup.vault;
        survey.dialog = survey.dialog.map(|dialog| vault.mask_overlay(dialog));
        let secrets = vault.secrets();
        let values = secrets.values();
        // A page shows a secret with its white space tidied, and a field may have kept only the start of one.
        let tidied: Vec<_> =
            values.iter().map(|it| (it.split_whitespace().collect::<Vec<_>>().join(" "), it)).collect();
        let mask = |text: &mut String| {
            for (tidy, secret) in tidied.iter().filter(|(tidy, secret)| tidy != *secret && !tidy.is_empty()) {
                *text = text.replace(tidy, secret);
            }
            *text = for_display(&secrets.mask(text)).into_owned();
        };
        [&mut survey.url, &mut survey.title].into_iter().for_each(mask);
        for item in &mut survey.items {
            let whole = values.iter().find(|secret| item.value.len() >= 3 && secret.starts_with(&item.value));
            whole.into_iter().for_each(|secret| item.value.clone_from(secret));
            item.options.iter_mut().chain([&mut item.name, &mut item.value]).for_each(mask);
        }
        Ok(survey)
    }

    /// The outline of the page on which the run has failed.
    pub async fn last_outline(&self, awaited: &[Signal]) -> Option<String> {
        let interest = self.interest(&Stuck::Waiting(awaited.to_vec()));
        Some(
            Outline::new(&self.survey().await.ok()?, &interest, self.desk.setup.settings.outline_tokens).text,
        )
    }

    /// A template's text as a planner may see it.
    fn shown(&self, template: &Template) -> Option<String> {
        let vault = &self.desk.setup.vault;
        let text = |scope: &crate::chart::Scope| scope.text(template);
        let text = match vault.render_blind(&self.task.context.vars, self.place(), text) {
            // A filter may have changed a handle, but has never seen the secret.
            Some(blind) => blind.ok()?,
            None => self.render(text).ok()?,
        };
        Some(for_display(&text).into_owned())
    }

    /// The names and words in a target.
    fn words_in(&self, target: &Target) -> Vec<String> {
        use Target::*;
        match target {
            Button(it) | Link(it) | Heading(it) | Field(it) | Text(it) | TestId(it) | Role(_, Some(it)) => {
                Vec::from_iter(self.shown(it))
            }
            Within(outer, inner) => [self.words_in(outer), self.words_in(inner)].concat(),
            Having(target, words) => [Vec::from_iter(self.shown(words)), self.words_in(target)].concat(),
            Nth(target, _) => self.words_in(target),
            Role(_, None) | Css(_) | Element(_) => Vec::new(),
        }
    }

    fn words_awaited(&self, signal: &Signal) -> Vec<String> {
        let words = |sense: &Sense| match sense {
            Sense::Visible(it) | Sense::Appears(it) | Sense::Enabled(it) | Sense::InView(it) => {
                self.words_in(it)
            }
            _ => Vec::new(),
        };
        senses(signal).into_iter().flat_map(words).collect()
    }

    fn interest(&self, stuck: &Stuck) -> Interest {
        let state = &self.desk.setup.chart[self.task.context.state];
        let names = match stuck {
            Stuck::Action(action) => action.target().map(|it| self.words_in(it)).unwrap_or_default(),
            Stuck::Waiting(signals) => signals.iter().flat_map(|signal| self.words_awaited(signal)).collect(),
            Stuck::Goal(words) => Vec::from_iter(self.shown(words)),
        };
        Interest { names, goal: state.about.clone().unwrap_or_default(), ..Interest::default() }
    }

    fn situation(&self, Inquiry { stuck, may_replace, feedback, .. }: &Inquiry) -> Situation {
        let (desk, context) = (&self.desk, &self.task.context);
        let (chart, state) = (&desk.setup.chart, &desk.setup.chart[context.state]);
        let mut purposes: Vec<_> =
            chart.lineage(context.state).filter_map(|id| chart[id].about.clone()).collect();
        purposes.reverse();
        let text = match stuck {
            Stuck::Action(action) => action.text(),
            Stuck::Goal(words) => Some(words),
            Stuck::Waiting(_) => None,
        };
        let deed = state.entry.last().map(|step| &step.action).filter(|action| action.is_irreversible());
        let deed = deed.filter(|&deed| *stuck != Stuck::Action(deed.clone())).and_then(Action::target);
        let expect = state.expect.as_ref().map(|cue| &cue.signal);
        let written = format!("{stuck} {}", expect.map(Signal::to_string).unwrap_or_default());
        let memory = desk.memory.lock();
        Situation {
            purposes,
            text: text.and_then(|text| self.shown(text)),
            expect: expect.map(Signal::to_string),
            may_replace: *may_replace,
            reserved: deed.and_then(|target| self.words_in(target).pop()),
            edited: memory.edited.get(&context.tab).cloned().unwrap_or_default(),
            awaited: expect.map(|signal| self.words_awaited(signal)).unwrap_or_default(),
            glossary: Glossary::new(&context.vars, &written),
            recent: memory.recent.iter().cloned().collect(),
            feedback: feedback.clone(),
            examples: desk.examples(context.state, stuck),
            stuck: stuck.clone(),
        }
    }

    /// The view as it is, and the regions of most interest that lie outside it.
    async fn pictures(&self, survey: &Survey, outline: &Outline) -> Result<Vec<Vec<u8>>, Hitch> {
        let shown = || outline.shown.iter().map(|&at| (&survey.items[at], at + 1));
        let mut regions: Vec<&Item> = Vec::new();
        for (item, _) in shown() {
            if regions.len() < SCREENSHOTS
                && regions.iter().all(|other| (other.depth - item.depth).abs() > 0.5)
            {
                regions.push(item);
            }
        }
        regions.sort_by(|a, b| a.depth.total_cmp(&b.depth));
        let regions: Vec<_> = regions.into_iter().map(|item| item.element.clone()).collect();
        let controls = shown().filter(|(item, _)| !matches!(item.kind, ItemKind::Prose | ItemKind::Frame));
        let numbers: Vec<_> = controls.map(|(item, number)| (item.element.clone(), number)).collect();
        let secrets = self.desk.setup.vault.secrets().values();
        self.tab()?.numbered_screenshots(&regions, &numbers, &secrets).await
    }

    /// Makes sure that the page is still the one that the model saw, and finds how to know it again.
    async fn propose(
        &self,
        situation: &Situation,
        seen: &Survey,
        steps: Vec<(Action, Option<&Item>)>,
        then: Sequel,
        page: String,
    ) -> Counsel {
        let now = self.survey().await.unwrap_or_default();
        // A list may give a row's elements to another row.
        let anchor = |survey: &Survey, item: &Item| {
            let is_part =
                |other: &&Item| other.element == item.element || item.row.is_some() && other.is_beside(item);
            survey
                .items
                .iter()
                .filter(is_part)
                .map(|it| (it.element.clone(), it.name.clone()))
                .collect::<Vec<_>>()
        };
        if steps.iter().filter_map(|(_, item)| *item).any(|item| anchor(seen, item) != anchor(&now, item)) {
            return Counsel::Unusable { why: "the page changed meanwhile".into() };
        }
        let signature = self.signature(situation, seen, &steps).await.map(|signal| signal.to_string());
        let as_move = |(action, item): &(Action, Option<&Item>)| Move {
            action: action.to_string(),
            element: item.filter(|_| !matches!(action, Action::Wait(_))).map(|item| item.element.clone()),
        };
        Counsel::Steps(Proposal { moves: steps.iter().map(as_move).collect(), then, page, signature })
    }

    /// `None` unless each target is the only one of its name. Landmarks that do not hold now are left out.
    async fn signature(
        &self,
        situation: &Situation,
        survey: &Survey,
        steps: &[(Action, Option<&Item>)],
    ) -> Option<Signal> {
        let targets: Vec<_> = steps.iter().filter_map(|(action, _)| action.target().cloned()).collect();
        let is_sole =
            |it: &Target| [Sense::Visible(it.clone()), Sense::Hidden(Target::Nth(it.clone().into(), 2))];
        let needed: Vec<_> = targets.iter().flat_map(is_sole).collect();
        let mut marks = situation.glossary.landmarks(survey);
        marks.extend(targets.first().cloned().map(Sense::Visible).filter(|sense| !marks.contains(sense)));
        if let Stuck::Action(action) = &situation.stuck {
            marks.extend(action.target().cloned().map(Sense::Hidden));
        }
        let probes = self.render(|scope| {
            needed.iter().chain(&marks).map(|it| scope.probe(it)).collect::<Result<Vec<_>, _>>()
        });
        let holds = self.tab().ok()?.holds(&probes.ok()?, self.task.context.timeout).await.ok()?;
        let (of_needed, of_marks) = holds.split_at_checked(needed.len())?;
        let held: Vec<_> = marks
            .into_iter()
            .zip(of_marks)
            .filter(|(_, holds)| **holds)
            .map(|(it, _)| Signal::Sense(it))
            .collect();
        let is_told = held.iter().any(|signal| matches!(signal, Signal::Sense(Sense::Visible(_))));
        let names_secret = steps.iter().any(|(action, _)| planner::is_secret(&action.to_string()));
        (is_told && !names_secret && !of_needed.contains(&false)).then_some(Signal::All(held))
    }
}
