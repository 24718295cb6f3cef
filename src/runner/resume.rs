//! Taking up a stored run: its journal is replayed through the machine, which then goes on.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::driver::{Driver, Setup};
use super::manifest::{self, Manifest, variable_for, with_environment};
use super::playback::Playback;
use super::render::Place;
use super::{Error, Inputs, Line, Record, Report, Runner, Seat, Settings};
use crate::browser::Options;
use crate::chart::{Chart, InputKind, StateId};
use crate::machine::{Deed, Effect, Ending, Event, Hold, Job, Machine, Outcome, Standing};
use crate::model::Vars;
use crate::store::{Home, Journal, Status};

/// Which run to take up, and what a person has to say to it.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// By default the latest.
    pub run: Option<String>,
    /// The secrets again, and the answer to an `Ask` under its variable's name.
    pub inputs: Inputs,
    /// The states, by name or path, whose action in doubt took effect.
    pub happened: Vec<String>,
    pub not_happened: Vec<String>,
    /// Let the plan's step or write that paused the run go ahead, once.
    pub allow: bool,
}

/// A stored run, locked and replayed.
struct Replayed {
    setup: Setup,
    home: Home,
    seat: Seat,
    machine: Machine,
    /// The irreversible action that it last found in doubt, unless it has got past that.
    blocked_by: Option<Deed>,
}

impl Runner {
    /// Goes on with a run that was paused or killed. One that has ended gives its result again.
    pub async fn resume(&self, resume: Resume) -> Result<Report, Error> {
        self.resume_in(resume, None).await
    }

    /// A seat takes the place of `resume.run`.
    pub(crate) async fn resume_in(&self, resume: Resume, seat: Option<Seat>) -> Result<Report, Error> {
        // A batch's or a fleet's word is for all its rows, and is given again with each command.
        let is_alone = seat.is_none();
        let mut replayed = self.replay(&resume, seat)?;
        let approve = if is_alone { &self.settings.approve[..] } else { &[] };
        let permits =
            super::distrust::permits(&replayed.machine, &replayed.setup.chart, approve, resume.allow);
        if is_alone && resume.allow && permits.is_empty() {
            return Err(Error::Usage(
                "--allow: the run is not paused for anything that a plan led to".into(),
            ));
        }
        *replayed.setup.permits.lock() = permits.into_iter().map(|code| (code, false)).collect();
        let happened = replayed.rule(&resume.happened, true)?;
        let not_happened = replayed.rule(&resume.not_happened, false)?;
        self.go_on(replayed, Event::Resumed { happened, not_happened }).await
    }

    /// Takes back a run's `Undoable` actions, last first, as far as its latest irreversible one. The run
    /// cannot be resumed after that.
    pub async fn undo(&self, run: Option<String>, inputs: Inputs) -> Result<Report, Error> {
        let replayed = self.replay(&Resume { run, inputs, ..Resume::default() }, None)?;
        self.go_on(replayed, Event::Undo).await
    }

    async fn go_on(
        &self,
        Replayed { setup, home, seat, machine, .. }: Replayed,
        event: Event,
    ) -> Result<Report, Error> {
        let is_over = machine.ending().is_some_and(|ending| !matches!(ending, Ending::Paused { .. }));
        if setup.chart.uses_page() && !is_over {
            self.browser.get(&setup.settings.browser).await?;
        }
        Driver::new(setup, home, seat, machine, self.browser.clone()).await?.drive(event).await
    }

    fn replay(&self, resume: &Resume, seat: Option<Seat>) -> Result<Replayed, Error> {
        if resume.happened.iter().any(|state| resume.not_happened.contains(state)) {
            return Err(Error::Usage("a state is given with both --happened and --not-happened".into()));
        }
        let home = Home::open(&self.settings.home)?;
        let seat = seat.map_or_else(|| home.open_run(resume.run.as_deref()).map(Seat::new), Ok)?;
        let run = &seat.run;
        let unborn = || {
            Error::Usage(format!("run {} was ended before it had done anything: start it again", run.id()))
        };
        let mut manifest: Manifest = run.load(manifest::NAME)?.ok_or_else(unborn)?;
        // With a store of its own, the run may have begun on another machine.
        if seat.store.is_some() {
            manifest.workdir = manifest::workdir(&self.settings)?;
            (manifest.browser, manifest.proxied) = Default::default();
        }
        let chart = Arc::new(manifest.chart()?);
        let settings = self.settings_for(&mut manifest)?;
        let (secrets, others) = split_secrets(&chart, resume.inputs.clone())?;
        let mut setup = Setup::new(chart.clone(), manifest, &secrets, settings)?;

        let mut playback = Playback::new(chart.clone());
        let (mut inputs, mut consults, mut blocked_by) = (None, BTreeMap::new(), None);
        for line in Journal::read::<Line>(run.journal_path())? {
            let line = line?;
            match &line.record {
                Record::Event { event: Event::Start { vars, .. } } => inputs = Some(vars.clone()),
                Record::Event { event: Event::Finished { ticket, outcome } } => {
                    let is_doubt = matches!(outcome, Outcome::Standing(Standing::InDoubt { .. }));
                    consults
                        .remove(ticket)
                        .into_iter()
                        .for_each(|deed| blocked_by = is_doubt.then_some(deed));
                }
                _ => {}
            }
            for effect in playback.take(&line) {
                let Effect::Start(task) = effect else { continue };
                match &task.job {
                    Job::Consult(deed) | Job::Act { deed: Some(deed), .. } => {
                        drop(consults.insert(task.ticket, deed.clone()))
                    }
                    // What the run made from its secrets was not stored either, so it is made again.
                    _ if setup.vault.is_touched_by(&task) => {
                        drop(setup.vault.compute(&chart, &task, Place::default()))
                    }
                    _ => {}
                }
            }
        }
        // To go on from another state than the run was in could repeat what it did, or leave something out.
        if let Some(difference) = playback.difference {
            return Err(Error::Usage(format!(
                "run {} cannot be taken up: its journal was changed, or is from a rutter that decides otherwise.\n{difference}",
                run.id()
            )));
        }
        let (inputs, machine) = (inputs.ok_or_else(unborn)?, playback.machine);
        *setup.answers.lock() = answers(&machine, &inputs, others)?;
        setup.inputs = inputs.into();
        Ok(Replayed { setup, home, seat, machine, blocked_by })
    }

    /// What the run was started with holds, and what is given now is added to it.
    fn settings_for(&self, manifest: &mut Manifest) -> Result<Settings, Error> {
        let mut settings = self.settings.clone();
        if manifest.proxied && settings.browser.proxy.is_none() {
            return Err(Error::Usage(
                "the run was started with a proxy, which is not stored: give --proxy again".into(),
            ));
        }
        let (given, stored) = (settings.browser, manifest.browser.clone());
        settings.browser = Options {
            executable: given.executable.or(stored.executable),
            viewport: if given.viewport == Options::default().viewport {
                stored.viewport
            } else {
                given.viewport
            },
            locale: given.locale.or(stored.locale),
            ca_file: given.ca_file.or(stored.ca_file),
            ..given
        };
        settings
            .approve
            .extend(manifest.approve.iter().filter(|name| !self.settings.approve.contains(name)).cloned());
        settings.again |= manifest.again;
        settings.budget = settings.budget.or(manifest.budget);
        if !settings.dry_run {
            (manifest.approve, manifest.again, manifest.budget) =
                (settings.approve.clone(), settings.again, settings.budget);
        }
        Ok(settings)
    }
}

impl Replayed {
    /// Writes a person's word into the ledger, for one action in doubt of each state named. Gives the states
    /// that have none, but paused the run under the write rule.
    fn rule(&mut self, names: &[String], happened: bool) -> Result<Vec<StateId>, Error> {
        let store = self.seat.store(&self.home, &self.setup.manifest.tenant)?;
        let (chart, me) = (&self.setup.chart, self.seat.run.id());
        let flag = if happened { "--happened" } else { "--not-happened" };
        let mut paused = Vec::new();
        for name in names {
            let states = named(chart, name, flag)?;
            let blocking = self.blocked_by.iter().map(|deed| store.latest(&self.setup.key(deed)));
            let mut doubts = blocking.filter_map(Result::transpose).collect::<Result<Vec<_>, _>>()?;
            doubts.retain(|entry| {
                entry.status == Status::InDoubt && (entry.run == me || !store.is_running(&entry.run))
            });
            let mut own = store.doubts()?;
            // A run that is still in the state means its latest attempt. One that has ended lists the oldest.
            if !matches!(self.machine.ending(), Some(Ending::Done { .. } | Ending::Failed { .. })) {
                own.reverse();
            }
            let is_named = |&state: &StateId, key: &crate::store::Key| {
                chart[state].path == key.state && chart.flow_of(state).name == key.workflow
            };
            let doubt = doubts
                .into_iter()
                .chain(own)
                .find(|entry| states.iter().any(|state| is_named(state, &entry.key)));
            match (doubt, self.machine.ending()) {
                (
                    _,
                    Some(Ending::Paused {
                        state, hold: Hold::Written { .. } | Hold::PageLost { .. }, ..
                    }),
                ) if states.contains(state) => {
                    paused.push(*state);
                }
                (Some(entry), _) => store.settle(&entry, happened)?,
                _ => {
                    return Err(Error::Usage(format!(
                        "{flag} {name}: run {me} has nothing in doubt in that state"
                    )));
                }
            }
        }
        Ok(paused)
    }
}

/// Whether there is anything to resume. A damaged journal counts, and resuming it says what is wrong.
pub(crate) fn has_begun(journal: &std::path::Path) -> Result<bool, crate::store::Error> {
    let counts = |line: Result<Line, _>| {
        line.ok().is_none_or(|line| matches!(line.record, Record::Event { event: Event::Start { .. } }))
    };
    Ok(journal.exists() && Journal::read(journal)?.any(counts))
}

/// The states that a flag's argument names.
pub(crate) fn named(chart: &Chart, name: &str, flag: &str) -> Result<Vec<StateId>, Error> {
    let states = chart.named(name);
    if states.is_empty() {
        let irreversible = chart.states().filter(|(_, state)| state.is_irreversible());
        let paths: Vec<_> = irreversible.map(|(_, state)| state.path.as_str()).collect();
        let known = if paths.is_empty() { "none".into() } else { paths.join(", ") };
        return Err(Error::Usage(format!(
            "{flag} {name}: there is no such state. Those with an irreversible action: {known}"
        )));
    }
    Ok(states)
}

fn split_secrets(chart: &Chart, given: Inputs) -> Result<(Vars, Inputs), Error> {
    let mut available = with_environment(chart, given.clone())?;
    let (mut secrets, mut others) = (Vars::new(), given);
    for (name, input) in chart.main().inputs.iter().filter(|(_, input)| input.kind == InputKind::Secret) {
        let missing = || {
            Error::Usage(format!(
                "the secret {name:?} is not stored with the run: set {}",
                variable_for(name)
            ))
        };
        let value = available.swap_remove(name).or(input.default.clone()).ok_or_else(missing)?;
        secrets.insert(name.clone(), value.to_string().into());
        others.shift_remove(name);
    }
    Ok((secrets, others))
}

/// Besides secrets, a resumed run takes only the answer to its question. Its inputs cannot change.
fn answers(machine: &Machine, inputs: &Vars, given: Inputs) -> Result<Vars, Error> {
    let asked = match machine.ending() {
        Some(Ending::Paused { hold: Hold::Question { var, .. }, .. }) => Some(var),
        _ => None,
    };
    let mut answers = Vars::new();
    for (name, value) in given {
        match inputs.get(&name) {
            _ if asked == Some(&name) => drop(answers.insert(name, value)),
            Some(stored)
                if stored.to_string().trim_end_matches('/') == value.to_string().trim_end_matches('/') => {}
            Some(_) => {
                return Err(Error::Usage(format!("the input {name:?} cannot change in the middle of a run")));
            }
            None => {
                return Err(Error::Usage(format!("the run has no input {name:?}, and has not asked for it")));
            }
        }
    }
    Ok(answers)
}
