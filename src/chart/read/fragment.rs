//! Reads a signal that stands alone, as a test names one.

use std::str::FromStr;

use super::signals::Site;
use super::{Mentions, Node, Reader};
use crate::chart::problem::Findings;
use crate::chart::{Flow, Problems, StateId};
use crate::model::Signal;

impl FromStr for Signal {
    type Err = Problems;

    fn from_str(source: &str) -> Result<Self, Problems> {
        let mut flow =
            Flow { file: "signal".into(), source: source.into(), lines: vec![0], ..Flow::default() };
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
        let signal = reader.signal(node, Site::On);
        findings.conclude(&[flow]).map(|_| signal)
    }
}
