//! Whose turn it is: a queue of rows for each tenant, so that one tenant's trouble holds up no other.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, SystemTime};

use crate::machine::LONGEST_WAIT;

/// How many more rows than `jobs` may be open, since some only wait for their tenant.
const WAITING: usize = 32;

/// Has no I/O: the time and each tenant's hold are told to it.
pub(super) struct Lanes {
    lanes: Vec<Lane>,
    /// The lanes that have rows left, the next to be served first.
    turns: VecDeque<usize>,
    /// The lanes that have rows open.
    busy: BTreeSet<usize>,
    jobs: usize,
    streak: usize,
    /// The tenants that have had a failure since any row was last done.
    failing: BTreeSet<usize>,
}

#[derive(Clone, Default)]
struct Lane {
    queue: VecDeque<u32>,
    open: usize,
    failures: usize,
    /// The end of the hold that it was last seen to have.
    held: Option<SystemTime>,
}

impl Lanes {
    pub fn new(tenants: usize, jobs: usize, streak: usize) -> Self {
        let (turns, busy, failing) = Default::default();
        Self { lanes: vec![Lane::default(); tenants], turns, busy, jobs, streak, failing }
    }

    pub fn push(&mut self, tenant: usize, row: usize) {
        let queue = &mut self.lanes[tenant].queue;
        if queue.is_empty() {
            self.turns.push_back(tenant);
        }
        queue.push_back(row as u32);
    }

    /// The row to start now, if there is room for one. `hold` gives the end of a tenant's latest hold.
    pub fn next(&mut self, now: SystemTime, hold: impl Fn(usize) -> Option<SystemTime>) -> Option<usize> {
        let is_held = |lanes: &mut [Lane], tenant: usize| {
            let lane = &mut lanes[tenant];
            // A row that is asked for a very long wait pauses at once, and says why.
            let is_ahead =
                |until: &SystemTime| until.duration_since(now).is_ok_and(|wait| wait <= LONGEST_WAIT);
            lane.held = lane.held.filter(is_ahead).or_else(|| hold(tenant).filter(is_ahead));
            lane.held.is_some()
        };
        let (mut open, mut at_work) = (0, 0);
        for &tenant in &self.busy {
            open += self.lanes[tenant].open;
            at_work += if is_held(&mut self.lanes, tenant) { 0 } else { self.lanes[tenant].open };
        }
        if at_work >= self.jobs || open >= self.jobs + WAITING {
            return None;
        }
        for _ in 0..self.turns.len() {
            let tenant = self.turns.pop_front()?;
            let row =
                if is_held(&mut self.lanes, tenant) { None } else { self.lanes[tenant].queue.pop_front() };
            if !self.lanes[tenant].queue.is_empty() {
                self.turns.push_back(tenant);
            }
            if let Some(row) = row {
                return Some(row as usize);
            }
        }
        None
    }

    /// How long it is until a tenant that has rows left may go on.
    pub fn wait(&self, now: SystemTime) -> Option<Duration> {
        self.turns.iter().filter_map(|&tenant| self.lanes[tenant].held?.duration_since(now).ok()).min()
    }

    pub fn has_rows(&self) -> bool {
        !self.turns.is_empty()
    }

    pub fn opened(&mut self, tenant: usize) {
        self.lanes[tenant].open += 1;
        self.busy.insert(tenant);
    }

    /// `went_well` is `None` for a row that says nothing of the site, such as one that waits for approval.
    /// Gives whether a streak of failures has ended the turns of rows that were left.
    pub fn closed(&mut self, tenant: usize, went_well: Option<bool>) -> bool {
        let lane = &mut self.lanes[tenant];
        lane.open -= 1;
        if lane.open == 0 {
            self.busy.remove(&tenant);
        }
        match went_well {
            None => return false,
            Some(true) => (lane.failures, self.failing) = Default::default(),
            Some(false) => {
                lane.failures += 1;
                self.failing.insert(tenant);
            }
        }
        let (is_down, all_are_down) = (lane.failures >= self.streak, self.failing.len() >= self.streak);
        if !is_down && !all_are_down {
            return false;
        }
        let before = self.turns.len();
        self.turns.retain(|&other| other != tenant && !all_are_down);
        self.turns.len() < before
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lanes(tenants: &[usize], jobs: usize) -> Lanes {
        let mut lanes = Lanes::new(tenants.iter().max().unwrap() + 1, jobs, 3);
        tenants.iter().enumerate().for_each(|(row, &tenant)| lanes.push(tenant, row));
        lanes
    }

    #[test]
    fn the_rows_of_a_held_tenant_leave_their_places_to_others() {
        let (mut lanes, now) = (lanes(&[0, 0, 0, 1, 1], 1), SystemTime::now());
        assert_eq!(lanes.next(now, |_| None), Some(0));
        lanes.opened(0);
        assert_eq!(lanes.next(now, |_| None), None);
        let hold = |tenant| (tenant == 0).then(|| now + Duration::from_secs(5));
        assert_eq!([(); 3].map(|()| lanes.next(now, hold)), [Some(3), Some(4), None]);
        assert_eq!(lanes.wait(now), Some(Duration::from_secs(5)));
        lanes.closed(0, Some(true));
        assert_eq!(lanes.next(now + Duration::from_secs(6), hold), Some(1));
    }

    #[test]
    fn a_streak_stops_its_own_tenant_and_a_streak_of_tenants_stops_all() {
        let started = |tenants: &[usize], is_well: fn(usize) -> bool| {
            let mut lanes = lanes(tenants, 1);
            let run = || {
                let row = lanes.next(SystemTime::now(), |_| None)?;
                lanes.opened(tenants[row]);
                lanes.closed(tenants[row], Some(is_well(row)));
                Some(row)
            };
            std::iter::from_fn(run).collect::<Vec<_>>()
        };
        assert_eq!(started(&[0, 0, 0, 0, 0, 1, 1, 1, 1], |row| row > 4), [0, 5, 1, 6, 2, 7, 8]);
        assert_eq!(started(&[0, 1, 2, 3, 4], |_| false), [0, 1, 2]);
        assert_eq!(started(&[0; 7], |row| row % 3 == 2).len(), 7);
    }
}
