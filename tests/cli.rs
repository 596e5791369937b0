//! The command line, as a user meets it.
#![cfg(feature = "cli")]

mod common;

#[test]
fn wrong_usage_has_status_2() {
    assert!(common::eggshade(&["rules", "chekc"]).ends_with(2).stderr.contains("check"));
}
