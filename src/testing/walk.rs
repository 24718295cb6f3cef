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
        let (mut routes, mut visits) = (Vec::new(), HashMap::new());
        let (mut queue, mut moves) = (VecDeque::from([(start, Vec::new(), None)]), 0);
        while let Some((mut run, steps, mut route)) = queue.pop_front() {
            if !run.host.tally.taken.is_subset(&taken) {
                taken.extend(run.host.tally.taken.iter().copied());
                // This route takes all that the one before it on the way did.
                if let Some(shorter) = route.replace(routes.len()) {
                    routes[shorter] = None;
                }
                let (taken, end) = (run.host.tally.taken.clone(), End::of(&run));
                routes.push(Some(Route { steps: steps.clone(), trace: run.trace_so_far(), taken, end }));
            }
            let visited = visits.entry((run.waiting(), run.host.trace.rounds().clone())).or_insert(0);
            *visited += 1;
            if *visited > VISITS || moves > MOVES || run.host.machine.ending().is_some() {
                continue;
            }
            for step in run.moves() {
                moves += 1;
                let mut next = run.clone();
                if next.play(&step).and_then(|()| next.settle()).is_ok() {
                    queue.push_back((next, [&steps[..], &[step]].concat(), route));
                }
            }
        }
        let routes = routes.into_iter().flatten().collect();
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
