//! Finds a way to each transition of a chart, by trying all that the page could do, shortest ways first.

use std::collections::{BTreeSet, HashMap, VecDeque};

use serde_json::json;

use super::act::Need;
use super::coverage::Way;
use super::scenario::End;
use super::{Coverage, Mistake, Simulation, Step};

/// The most moves that one walk tries.
const MOVES: usize = 20_000;

/// How often a walk goes on from situations that look the same. They may differ in the retries that are left.
const VISITS: u32 = 4;

/// What a walk through a chart has found.
#[derive(Clone, Debug)]
pub struct Walk {
    /// Together they take every transition that the walk could reach.
    pub routes: Vec<Route>,
    pub coverage: Coverage,
}

/// One way through a chart.
#[derive(Clone, Debug)]
pub struct Route {
    /// Played on the simulation that was walked, they give the trace again.
    pub steps: Vec<Step>,
    pub trace: String,
    pub(super) taken: BTreeSet<Way>,
    pub(super) end: End,
}

/// What one move has added. Simulations are copied for each move, so they must not carry their past along.
struct Leg {
    /// The leg before, and the move.
    from: Option<(usize, Step)>,
    trace: String,
    taken: BTreeSet<Way>,
}

impl Leg {
    fn cut(run: &mut Simulation, from: Option<(usize, Step)>) -> Self {
        let host = &mut run.host;
        // The first event tells that the run has begun.
        host.forgotten += host.journal.drain(1..).count();
        run.done.clear();
        Self { from, trace: host.trace.take_text(), taken: std::mem::take(&mut host.tally.taken) }
    }
}

/// `rest` is what the trace says after the last leg.
fn route(legs: &[Leg], last: usize, rest: &str, end: End) -> Route {
    let back = std::iter::successors(Some(&legs[last]), |leg| Some(&legs[leg.from.as_ref()?.0]));
    let mut legs: Vec<_> = back.collect();
    legs.reverse();
    Route {
        steps: legs.iter().filter_map(|leg| Some(leg.from.as_ref()?.1.clone())).collect(),
        trace: legs.iter().map(|leg| leg.trace.as_str()).chain([rest]).collect(),
        taken: legs.iter().flat_map(|leg| leg.taken.iter().copied()).collect(),
        end,
    }
}

impl Simulation {
    /// Tries every signal, every timeout and both answers of every guard, from where the run stands.
    ///
    /// What is read is the text `"1"`, and a reply is empty, unless [`always`](Self::always) says better.
    #[track_caller]
    pub fn walk(&self) -> Walk {
        self.try_walk().expect("the run should begin")
    }

    pub(super) fn try_walk(&self) -> Result<Walk, Mistake> {
        let mut start = self.clone();
        start.stubs.guards_are_open = true;
        let mut taken = BTreeSet::new();
        start.settle()?;
        let (mut legs, mut goals, mut visits) = (Vec::new(), Vec::new(), HashMap::new());
        let (mut queue, mut moves) = (VecDeque::from([(start, None, None)]), 0);
        while let Some((mut run, from, mut goal)) = queue.pop_front() {
            let (here, leg) = (legs.len(), Leg::cut(&mut run, from));
            if !leg.taken.is_subset(&taken) {
                taken.extend(leg.taken.iter().copied());
                // This route takes all that the one before it on the way did.
                if let Some(shorter) = goal.replace(goals.len()) {
                    goals[shorter] = None;
                }
                goals.push(Some((here, run.trace_so_far(), End::of(&run))));
            }
            legs.push(leg);
            let visited = visits.entry((run.waiting(), run.host.trace.rounds().clone())).or_insert(0);
            *visited += 1;
            if *visited > VISITS || moves > MOVES || run.host.machine.ending().is_some() {
                continue;
            }
            for step in run.moves() {
                moves += 1;
                let mut next = run.clone();
                if next.play(&step).and_then(|()| next.settle()).is_ok() {
                    queue.push_back((next, Some((here, step)), goal));
                }
            }
        }
        let routes =
            goals.into_iter().flatten().map(|(last, rest, end)| route(&legs, last, &rest, end)).collect();
        Ok(Walk { routes, coverage: Coverage::new(&self.host.chart, &taken) })
    }

    fn moves(&mut self) -> Vec<Step> {
        let mut moves = Vec::new();
        for need in self.work().unwrap_or_default() {
            match need {
                Need::Verdict { name } => {
                    return [true, false].map(|it| Step::Give(name.clone(), json!(it))).into();
                }
                Need::Value { name, is_reply: true } => moves.push(Step::Give(name, json!({}))),
                Need::Value { name, .. } => moves.push(Step::Give(name, json!("1"))),
                Need::Time { .. } => {}
            }
        }
        moves.extend(
            self.awaited().into_iter().chain(["Timeout", "Crashed"].map(String::from)).map(Step::Signal),
        );
        moves
    }
}
