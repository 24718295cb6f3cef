//! The ways through one file, and the states that none of them reaches or leaves.
//!
//! Any guard may hold and any signal may come, so the graph has every way that a run can take, and some
//! more. What it cannot reach, no run can.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

use crate::chart::problem::Findings;
use crate::chart::{Body, Chart, Destination, State, StateId};

/// A moment in a state's life. The graph has a node for each, for each state.
#[derive(Clone, Copy)]
enum Moment {
    /// It is the target of a transition, or its parent starts with it.
    Entered,
    /// Its `on` is live, as it also is while a state inside it is.
    Active,
    /// A transition aims into one of its regions, and so starts the others.
    Forked,
    Completed,
}
use Moment::*;

const MOMENTS: usize = 4;

pub(super) struct Routes<'a> {
    chart: &'a Chart,
    root: StateId,
    graph: DiGraph<(), ()>,
    /// For each node, the number of the largest loop that it lies on.
    loops: Vec<usize>,
}

impl<'a> Routes<'a> {
    pub fn new(chart: &'a Chart, root: StateId) -> Self {
        let mut routes = Self { chart, root, graph: DiGraph::new(), loops: Vec::new() };
        for _ in 0..routes.states().count() * MOMENTS {
            routes.graph.add_node(());
        }
        for (id, state) in routes.states() {
            routes.connect(id, state);
        }
        routes.loops = vec![0; routes.graph.node_count()];
        for (number, nodes) in kosaraju_scc(&routes.graph).into_iter().enumerate() {
            nodes.into_iter().for_each(|node| routes.loops[node.index()] = number);
        }
        routes
    }

    /// The file's states.
    pub fn states(&self) -> impl Iterator<Item = (StateId, &'a State)> + use<'a> {
        inside(self.chart, self.root)
    }

    /// Whether a state can be entered again after it has completed.
    pub fn recurs(&self, id: StateId) -> bool {
        self.loops[self.node(id, Entered).index()] == self.loops[self.node(id, Completed).index()]
    }

    /// Whether each of two states can be entered after the other. A state shares a loop with itself.
    pub fn share_a_loop(&self, one: StateId, other: StateId) -> bool {
        self.loops[self.node(one, Entered).index()] == self.loops[self.node(other, Entered).index()]
    }

    pub fn check(&self, findings: &mut Findings) {
        let mut forward = Dfs::new(&self.graph, self.node(self.root, Entered));
        while forward.next(&self.graph).is_some() {}
        let reached = |id, moment| forward.discovered.contains(self.node(id, moment).index());

        let mut backward = Dfs::new(&self.graph, self.node(self.root, Completed));
        let gives_up = |state: &State| matches!(state.sure_destination(), Some(Destination::Fail(_)));
        backward
            .stack
            .extend(self.states().filter(|(_, it)| gives_up(it)).map(|(id, _)| self.node(id, Entered)));
        while backward.next(Reversed(&self.graph)).is_some() {}
        // A region need not lead anywhere itself: another can take the run out of them all.
        let trapped = |id| {
            let forks =
                self.chart.lineage(id).filter(|&outer| matches!(self.chart[outer].body, Body::Regions(_)));
            !forks.chain([id]).any(|it| backward.discovered.contains(self.node(it, Entered).index()))
        };

        let stuck: Vec<_> = self.states().filter(|&(id, _)| reached(id, Entered) && trapped(id)).collect();
        self.report_traps(&stuck, findings);
        let mut previous_reached = true;
        for (id, state) in self.states() {
            // Only the first of a row is reported, and none behind a trap: mending that mends the rest.
            if !reached(id, Active) && previous_reached && stuck.is_empty() {
                findings
                    .error(state.span, format!("the state `{}` is unreachable", state.path))
                    .help("the state before it does not go on to it, and no `to` or `next` leads here");
            }
            previous_reached = reached(id, Active);
            if let (Body::Regions(regions), true) = (&state.body, previous_reached) {
                self.check_tabs(regions, findings);
                let endless = regions.iter().find(|&&region| !reached(region, Completed));
                if let Some(&region) = endless.filter(|_| !self.can_be_left(id)) {
                    let name = &self.chart[region].path;
                    findings
                        .warn(self.chart[region].span, format!("the region `{name}` never completes"))
                        .help(format!(
                            "`{}` waits for all its regions; let one leave it with `to` or `next`",
                            state.path
                        ));
                }
            }
        }
    }

    fn report_traps(&self, stuck: &[(StateId, &State)], findings: &mut Findings) {
        let is_dead_end =
            |state: &State| state.waits() && state.expect.is_none() && targets(state).next().is_none();
        let dead_ends: Vec<_> = stuck.iter().filter(|(_, state)| is_dead_end(state)).collect();
        for (_, state) in &dead_ends {
            findings
                .error(state.span, format!("the state `{}` waits, and can only fail", state.path))
                .help("add the `expect` that completes it, or an `On` with a `to`");
        }
        let in_loop = stuck.iter().find(|&&(id, _)| self.recurs(id)).or(stuck.last());
        if let Some((_, state)) = in_loop.filter(|_| dead_ends.is_empty()) {
            findings
                .error(state.span, format!("from `{}` on, the workflow can never complete", state.path))
                .help("the loop needs a way out, such as an `On` with a guard and a `to`");
        }
    }

    fn check_tabs(&self, regions: &[StateId], findings: &mut Findings) {
        let has_own_tab = |id, region| {
            self.chart
                .lineage(id)
                .take_while(|&outer| outer >= region)
                .any(|outer| self.chart[outer].tab.is_some())
        };
        let acts_in_shared_tab = |&&region: &&StateId| {
            inside(self.chart, region).any(|(id, state)| {
                state.entry.iter().any(|step| step.action.drives_page()) && !has_own_tab(id, region)
            })
        };
        if let Some(&second) = regions.iter().filter(acts_in_shared_tab).nth(1) {
            findings
                .warn(self.chart[second].span, "two regions act in the same tab")
                .help("give this one `tab: New`, unless they take turns");
        }
    }

    /// Whether anything but the completion of all its children can end a state.
    fn can_be_left(&self, id: StateId) -> bool {
        let ends_early =
            |outer| self.chart[outer].expect.is_some() || targets(&self.chart[outer]).next().is_some();
        let leads_out =
            |(_, state): (_, &State)| targets(state).chain(state.next).any(|to| !self.chart.contains(id, to));
        self.chart.lineage(id).any(ends_early) || inside(self.chart, id).skip(1).any(leads_out)
    }

    fn connect(&mut self, id: StateId, state: &State) {
        self.link((id, Entered), (id, Active));
        match &state.body {
            Body::Leaf if state.may_complete() => self.link((id, Entered), (id, Completed)),
            Body::Leaf => {}
            Body::Sequence(children) => self.link((id, Entered), (children[0], Entered)),
            Body::Regions(regions) => {
                self.link((id, Entered), (id, Forked));
                regions.iter().for_each(|&region| self.link((id, Forked), (region, Entered)));
            }
        }
        if state.expect.is_some() {
            self.link((id, Active), (id, Completed));
        }
        if state.for_each.is_some() {
            self.link((id, Entered), (id, Completed));
        }
        for target in targets(state) {
            self.transition((id, Active), target);
        }
        if let Some(parent) = state.parent {
            self.link((id, Active), (parent, Active));
            match state.next {
                Some(next) => self.transition((id, Completed), next),
                None => self.link((id, Completed), (parent, Completed)),
            }
        }
    }

    fn transition(&mut self, from: (StateId, Moment), to: StateId) {
        self.link(from, (to, Entered));
        let chart = self.chart;
        for outer in chart.lineage(to).skip(1).take_while(|&outer| !chart.contains(outer, from.0)) {
            self.link(from, (outer, Forked));
        }
    }

    fn link(&mut self, from: (StateId, Moment), to: (StateId, Moment)) {
        self.graph.add_edge(self.node(from.0, from.1), self.node(to.0, to.1), ());
    }

    fn node(&self, id: StateId, moment: Moment) -> NodeIndex {
        NodeIndex::new((id.0 - self.root.0) as usize * MOMENTS + moment as usize)
    }
}

/// A state and all those inside it.
fn inside(chart: &Chart, outer: StateId) -> impl Iterator<Item = (StateId, &State)> {
    (outer.0..=chart[outer].last.0).map(|id| (StateId(id), &chart[StateId(id)]))
}

fn targets(state: &State) -> impl Iterator<Item = StateId> {
    state
        .on
        .iter()
        .filter_map(|edge| if let Destination::To(target) = edge.destination { Some(target) } else { None })
}
