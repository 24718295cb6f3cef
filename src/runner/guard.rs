//! Judging guards.

use futures::FutureExt;
use futures::future::BoxFuture;

use super::work::Work;
use crate::model::{Guard, Hitch, Sense, Signal};

impl Work {
    /// `All` and `Any` stop at the first part that decides.
    pub fn judge<'a>(&'a self, guard: &'a Guard) -> BoxFuture<'a, Result<bool, Hitch>> {
        async move {
            Ok(match guard {
                Guard::Expr(expression) => self.render(|scope| scope.truth(expression))?,
                Guard::In(name) => {
                    let state = self.desk.setup.chart.find(self.task.context.state, name);
                    state.is_some_and(|state| self.configuration.contains(&state))
                }
                Guard::Page(signal) => {
                    let probes = self.render(|scope| {
                        senses(signal)
                            .into_iter()
                            .map(|sense| scope.probe(sense))
                            .collect::<Result<Vec<_>, _>>()
                    })?;
                    let values = self.tab()?.holds(&probes, self.task.context.timeout).await?;
                    combine(signal, &mut values.into_iter())
                }
                Guard::Custom(name, arguments) => self.ask_guard(name, arguments).await?,
                Guard::Not(inner) => !self.judge(inner).await?,
                Guard::All(parts) | Guard::Any(parts) => {
                    let decisive = matches!(guard, Guard::Any(_));
                    for part in parts {
                        if self.judge(part).await? == decisive {
                            return Ok(decisive);
                        }
                    }
                    !decisive
                }
            })
        }
        .boxed()
    }
}

/// The senses of a signal, in written order.
pub(super) fn senses(signal: &Signal) -> Vec<&Sense> {
    match signal {
        Signal::Sense(sense) => vec![sense],
        _ => signal.parts().iter().flat_map(senses).collect(),
    }
}

fn combine(signal: &Signal, values: &mut dyn Iterator<Item = bool>) -> bool {
    let parts: Vec<_> = signal.parts().iter().map(|part| combine(part, values)).collect();
    match signal {
        Signal::Sense(_) => values.next() == Some(true),
        Signal::All(_) => !parts.contains(&false),
        _ => parts.contains(&true),
    }
}
