//! Finding things in a chart: states by name, and the source behind a span.

use super::{Chart, Flow, Problems, StateId};
use crate::model::Span;

impl Chart {
    /// What the checks found odd, though not wrong.
    pub fn warnings(&self) -> &Problems {
        &self.warnings
    }

    /// Whether anything in it needs a browser.
    pub fn uses_page(&self) -> bool {
        self.uses_page
    }

    /// The file and line of a span, such as `flow.ron:12`.
    pub fn place(&self, span: Span) -> String {
        let flow = &self.flows[span.file as usize];
        format!("{}:{}", flow.file, flow.line_at(span.start))
    }

    /// A state's path, after its file's name if that is not the main file.
    pub fn label(&self, state: StateId) -> String {
        let (flow, path) = (self.flow_of(state), &self[state].path);
        match (flow.root == self.main().root, path.is_empty()) {
            (true, _) => path.clone(),
            (false, true) => flow.name.clone(),
            (false, false) => format!("{}:{path}", flow.name),
        }
    }

    /// The source of a span, on one line.
    pub fn excerpt(&self, span: Span) -> String {
        let source = &self.flows[span.file as usize].source;
        let text = source.get(span.start as usize..span.end as usize).unwrap_or_default();
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.starts_with("//")).collect();
        lines.join(" ")
    }

    /// The state that `In(name)` means in `from`: what `to` would mean, else the only state of that name in
    /// the file, so that a region can ask about another.
    pub fn find(&self, from: StateId, name: &str) -> Option<StateId> {
        self.destination(from, name).or_else(|| match self.flow_of(from).by_name.get(name)?.as_slice() {
            [only] => Some(*only),
            _ => None,
        })
    }

    /// The states, in any file, that have this name or this dotted path.
    pub fn named(&self, name_or_path: &str) -> Vec<StateId> {
        let in_file = |flow: &Flow| match flow.by_name.get(name_or_path) {
            Some(states) => states.clone(),
            None => flow.by_path.get(name_or_path).copied().into_iter().collect(),
        };
        self.flows.iter().flat_map(in_file).collect()
    }

    /// The state that a plan was made for, if the chart still has it.
    pub(crate) fn state_of(&self, plan: &crate::model::Plan) -> Option<StateId> {
        let mut flows = self.flows.iter().filter(|flow| flow.name == plan.workflow);
        flows.find_map(|flow| flow.by_path.get(&plan.state).copied())
    }

    /// The state that `to` or `next` means in `from`.
    pub(super) fn destination(&self, from: StateId, name: &str) -> Option<StateId> {
        let by_path = &self.flow_of(from).by_path;
        let mut around = self.lineage(from).skip(1).filter(|_| !name.contains('.'));
        around
            .find_map(|outer| by_path.get(&format!("{}.{name}", self[outer].path)))
            .or_else(|| by_path.get(name))
            .copied()
    }
}

impl Flow {
    /// The line that a byte is on, from 1.
    pub(super) fn line_at(&self, offset: u32) -> usize {
        self.lines.partition_point(|&start| start <= offset)
    }
}
