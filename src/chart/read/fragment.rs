//! Reads a signal or an action that stands alone, as a test or a plan names one, and finds a state's fields
//! in its file.

use std::ops::Range;
use std::str::FromStr;

use super::signals::Site;
use super::{List, Mentions, Node, Reader};
use crate::chart::problem::Findings;
use crate::chart::{Chart, Flow, Problems, StateId};
use crate::model::{Action, Signal};

impl FromStr for Signal {
    type Err = Problems;

    fn from_str(source: &str) -> Result<Self, Problems> {
        fragment("signal", source, |reader, node| reader.signal(node, Site::On))
    }
}

impl Chart {
    /// Reads an action by the rules for a handler's. Its variables are not checked.
    pub(crate) fn read_action(source: &str) -> Result<Action, String> {
        let read = fragment("action", source, |reader, node| reader.action(node, List::Other("a plan")));
        read.map_err(|problems| problems.to_string())?.ok_or_else(|| "it is no action".into())
    }

    /// Where a field of a state stands in its file: the start of its name, and its value.
    pub(crate) fn field(&self, state: StateId, name: &str) -> Option<(usize, Range<usize>)> {
        let (source, span) = (&*self.flow_of(state).source, self[state].span);
        let offset = |node: Node| node.0.as_ptr().addr() - source.as_ptr().addr();
        let fields = Node(source.get(span.start as usize..span.end as usize)?).fields()?;
        let (key, value) = fields.into_iter().find(|(key, _)| key.0 == name)?;
        let value = value.optional().unwrap_or(value);
        Some((offset(key), offset(value)..offset(value) + value.0.len()))
    }
}

fn fragment<T>(
    what: &str,
    source: &str,
    read: impl for<'a> FnOnce(&mut Reader<'a>, Node<'a>) -> T,
) -> Result<T, Problems> {
    let mut flow = Flow { file: what.into(), source: source.into(), lines: vec![0], ..Flow::default() };
    let mut findings = Findings::default();
    let mut reader = Reader {
        source,
        file: 0,
        flow: &mut flow,
        states: &mut Vec::new(),
        state: StateId::default(),
        findings: &mut findings,
        mentions: Mentions::default(),
    };
    let node = Node::root(source).map_err(|(_, why)| Problems::of_file(source, why))?;
    let found = read(&mut reader, node);
    findings.conclude(&[flow]).map(|_| found)
}
