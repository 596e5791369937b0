//! Telling the author of a rule file for 0.2.0 what to add to it. There, a file's name said when its rules run.

use std::collections::BTreeSet;

use super::rule::{Rule, Timing};

/// One line for each file whose name asked for an option that none of its rules has.
pub fn upgrade_hints(rules: &[Rule]) -> Vec<String> {
    let mut files = [BTreeSet::new(), BTreeSet::new()];
    for rule in rules {
        let prefix = rule.file.split_once('-').map(|(prefix, _)| prefix);
        let timing = Timing::NAMES.into_iter().find(|(option, _)| option.strip_prefix(':') == prefix);
        let timing = timing.map(|(option, timing)| (option, rule.timing == timing));
        let subsumption = rule.file.ends_with("cancellations").then_some((":subsume", rule.subsumes));
        for (option, has_it) in timing.into_iter().chain(subsumption) {
            files[usize::from(has_it)].insert((&*rule.file, option));
        }
    }
    let [without, with] = files;
    let hint = |(file, option): &(&str, &str)| {
        format!(
            "{file}.rules: a file's name no longer stands for `{option}`; add that option to each rule that needs it"
        )
    };
    without.difference(&with).map(hint).collect()
}
