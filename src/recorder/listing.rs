//! Lists a page's elements, each with a target that finds it alone.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::{Error, LOADING_TIME, Window, writing};
use crate::model::{Item, ItemKind, Probe, Target};
use crate::planner::Glossary;

/// How long a page that never comes to rest is given to draw itself.
const SETTLING_TIME: Duration = Duration::from_secs(5);
/// Each target is proved by a search of the whole page. These limits keep the time in proportion to the page.
const MOST_TARGETS: usize = 500;
const MOST_ROWS: usize = 30;

pub(crate) struct Listing {
    pub url: String,
    /// In reading order.
    pub targets: Vec<(Target, Item)>,
    /// How many elements were past the limits.
    pub unlisted: usize,
    /// How many had gone, or were out of reach, when their turn came.
    pub unreachable: usize,
    /// Whether the page goes on past what was read of it.
    pub is_cut: bool,
}

impl Window {
    /// With `words`, only the elements that have them in their name or their row.
    pub async fn inspect(&self, words: Option<&str>) -> Result<Listing, Error> {
        let began = Instant::now();
        while began.elapsed() < SETTLING_TIME && self.tab.holds(&[Probe::Idle], LOADING_TIME).await? != [true]
        {
        }
        let survey = self.tab.survey().await?;
        let (items, unlisted) = choose(survey.items, words);
        let elements: Vec<_> = items.iter().map(|item| item.element.clone()).collect();
        let locators = self.tab.pinpoint(&elements).await?;
        let unreachable = locators.iter().filter(|locator| locator.is_none()).count();
        let plain = Glossary::default();
        let target = |(locator, item)| Some((writing::target(&locator?, &plain, &plain), item));
        let targets = locators.into_iter().zip(items).filter_map(target).collect();
        Ok(Listing { url: survey.url, targets, unlisted, unreachable, is_cut: survey.is_cut })
    }
}

/// Gives the items to list, and how many more there are.
fn choose(mut items: Vec<Item>, words: Option<&str>) -> (Vec<Item>, usize) {
    if let Some(words) = words.map(str::to_lowercase) {
        let fits = |item: &Item| item.name.to_lowercase().contains(&words);
        let rows: HashSet<_> =
            items.iter().filter(|it| fits(it)).filter_map(|it| Some(it.row.clone()?.id.0)).collect();
        items.retain(|item| fits(item) || item.row.as_ref().is_some_and(|row| rows.contains(&row.id.0)));
    }
    // Several runs of text may have one element around them.
    let mut seen = HashSet::new();
    items.retain(|item| item.kind != ItemKind::Frame && seen.insert(item.element.0.clone()));
    let all = items.len();
    items.retain(|item| words.is_some() || item.row.as_ref().is_none_or(|row| row.position < MOST_ROWS));
    items.truncate(MOST_TARGETS);
    let unlisted = all - items.len();
    (items, unlisted)
}
