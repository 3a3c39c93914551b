//! Which orders to try together next.
//!
//! All that wait are tried at once. If they fail, the first half is tried, and so on, until one
//! order is left that is known to fail on top of the base. It is blamed only if the base passes
//! alone. If the base does not, each order is tried by itself, since one of them may be the repair.

use crate::Goal;

/// An order that is ready, by the number of its event.
pub type Ready = (u64, Goal);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Plan {
    /// Merge these into the base, and check the result. With none, check the base alone.
    Try(Vec<u64>),
    Blame(u64),
    /// These fail, and so does the base without them.
    BaseIsRed(Vec<u64>),
}

/// What the runs so far have shown about one commit of a base. It is not stored, so a crash costs
/// some runs and nothing else.
#[derive(Clone, Debug, Default)]
pub struct Search {
    commit: String,
    checks: Vec<String>,
    base_passes: Option<bool>,
    /// The orders that are known to fail together on top of the base.
    suspects: Vec<u64>,
    failed_on_red_base: Vec<u64>,
    /// The orders that are to be tried one at a time.
    alone: Vec<u64>,
}

impl Search {
    /// `ready` is in order, and is not empty. `commit` is the base's.
    pub fn next(&mut self, commit: &str, checks: &[String], ready: &[Ready]) -> Plan {
        if self.commit != commit || self.checks != checks {
            let alone = std::mem::take(&mut self.alone);
            *self = Self {
                commit: commit.to_owned(),
                checks: checks.to_vec(),
                alone,
                ..Self::default()
            };
        }
        let is_ready = |order: &u64| ready.iter().any(|(other, _)| other == order);
        self.failed_on_red_base.retain(is_ready);
        if !self.suspects.iter().all(is_ready) {
            self.suspects.clear();
        }
        match (&self.suspects[..], self.base_passes) {
            ([], _) => {}
            ([_], Some(false)) => self.failed_on_red_base.append(&mut self.suspects),
            ([_], None) => return Plan::Try(Vec::new()),
            (&[order], Some(true)) => return Plan::Blame(order),
            (several, _) => return Plan::Try(several[..several.len() / 2].to_vec()),
        }
        let mut untried =
            ready.iter().filter(|(order, _)| !self.failed_on_red_base.contains(order));
        let Some(first) = untried.next() else {
            return Plan::BaseIsRed(std::mem::take(self).failed_on_red_base);
        };
        let can_share = |(order, goal): &&Ready| {
            *goal == Goal::Land
                && !checks.is_empty()
                && self.base_passes != Some(false)
                && !self.alone.contains(order)
        };
        let others = untried.filter(|other| can_share(&first) && can_share(other));
        Plan::Try(std::iter::once(first).chain(others).map(|(order, _)| *order).collect())
    }

    /// The checks have failed with these orders merged in, or with none.
    pub fn failed(&mut self, batch: &[u64]) {
        match batch {
            [] => self.base_passes = Some(false),
            _ => self.suspects = batch.to_vec(),
        }
    }

    /// The orders that are known to fail together.
    pub fn suspects(&self) -> &[u64] {
        &self.suspects
    }

    pub fn base_passed(&mut self) {
        self.base_passes = Some(true);
    }

    /// The checks have passed at `commit`, which holds these orders and is to become the base.
    pub fn passed(&mut self, batch: &[u64], commit: &str) {
        (self.commit, self.base_passes) = (commit.to_owned(), Some(true));
        // The other suspects make the same failing whole as before.
        self.suspects.retain(|order| !batch.contains(order));
        self.failed_on_red_base.clear();
    }

    /// These could not land together, for a reason that may concern only some of them.
    pub fn split(&mut self, batch: &[u64]) {
        self.alone.extend(batch);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays a queue to its end. Gives the orders that landed, those that were blamed, and the
    /// number of runs. `passes` is given all that a candidate holds.
    fn play(count: u64, passes: impl Fn(&[u64]) -> bool) -> (Vec<u64>, Vec<u64>, usize) {
        let mut ready: Vec<Ready> = (0..count).map(|order| (order, Goal::Land)).collect();
        let (mut search, mut landed, mut blamed, mut runs) = (Search::default(), vec![], vec![], 0);
        while !ready.is_empty() {
            let gone = match search.next(&format!("{landed:?}"), &["test".to_owned()], &ready) {
                Plan::Blame(order) => {
                    blamed.push(order);
                    vec![order]
                }
                Plan::BaseIsRed(orders) => orders,
                Plan::Try(batch) => {
                    runs += 1;
                    if !passes(&[&landed[..], &batch].concat()) {
                        search.failed(&batch);
                        continue;
                    }
                    landed.extend(&batch);
                    search.passed(&batch, &format!("{landed:?}"));
                    batch
                }
            };
            ready.retain(|(order, _)| !gone.contains(order));
        }
        (landed, blamed, runs)
    }

    #[test]
    fn good_orders_share_one_run() {
        assert_eq!(play(8, |_| true), ((0..8).collect(), vec![], 1));
    }

    #[test]
    fn one_bad_order_of_eight_is_found_in_six_runs_wherever_it_is() {
        for bad in 0..8 {
            let (landed, blamed, runs) = play(8, |all| !all.contains(&bad));
            assert_eq!((landed.len(), blamed), (7, vec![bad]));
            assert!(runs <= 6, "{runs} runs with {bad} bad");
        }
    }

    #[test]
    fn every_set_of_bad_orders_is_blamed_exactly() {
        for set in 0..256 {
            let is_bad = |order: &u64| set >> order & 1 == 1;
            let (landed, blamed, _) = play(8, |all| !all.iter().any(is_bad));
            assert_eq!((blamed, landed), (0..8).partition(is_bad));
        }
    }

    #[test]
    fn of_two_that_fail_only_together_the_first_lands() {
        assert_eq!(play(2, |all| all.len() < 2), (vec![0], vec![1], 2));
    }

    #[test]
    fn a_red_base_blames_nobody_and_its_repair_lets_the_rest_land() {
        let (landed, blamed, _) = play(4, |_| false);
        assert_eq!((landed, blamed), (vec![], vec![]));
        let (landed, blamed, _) = play(4, |all| all.contains(&2) && !all.contains(&3));
        assert_eq!((landed, blamed), (vec![2, 0, 1], vec![3]));
    }
}
