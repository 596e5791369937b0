//! Measuring: the worker pool against stand-in workers, and the command on whatever device there is.
#![cfg(all(feature = "vulkan", unix))]

mod common;

use std::process::Command;
use std::time::Duration;

use eggshade::internals::target::Objective;
use eggshade::internals::tools::measure::{Cache, DeviceInfo, Error, Measurement, Pool, Purpose, Statistic};

/// A worker that takes one-word modules: it crashes on 1, hangs on 2, and reports any other as its instruction count.
const STAND_IN: &str = r#"
echo 'eggshade-answer {"Ok":{"name":"stand-in","driver":"1","has_statistics":true}}'
while set -- $(dd bs=1 count=8 2>/dev/null | od -An -tu1) && [ $# = 8 ]; do
    echo "the driver's own chatter"
    case $5 in
        1) echo 'assertion failed' >&2; kill -KILL $$ ;;
        2) read -r never ;;
        *) echo 'eggshade-answer {"Ok":[{"entry_point":"main","stage":"vertex","width":8,"widest":8,
                 "statistics":{"Instruction count":'$5',"Worker":'$$'}}]}' | tr -d '\n'; echo ;;
    esac
done"#;

fn stand_in(time_limit: Duration, cache: Option<Cache>) -> Pool {
    let worker = || {
        let mut command = Command::new("sh");
        command.args(["-c", STAND_IN]);
        command
    };
    Pool::start(worker, time_limit, cache).unwrap()
}

fn instructions(report: Result<Vec<Measurement>, Error>) -> f64 {
    Statistic::Usual(Objective::Instructions).total(&report.unwrap()).unwrap()
}

#[test]
fn a_crash_costs_one_shader() {
    let pool = stand_in(Duration::MAX, None);
    assert_eq!(instructions(pool.measure(&[7])), 7.0);
    let message = pool.measure(&[1]).unwrap_err().to_string();
    assert!(message.contains("crashed") && message.contains("assertion failed"), "{message}");
    assert_eq!(instructions(pool.measure(&[9])), 9.0);
}

#[test]
fn a_hang_is_cut_short() {
    let limit = Duration::from_millis(100);
    assert_eq!(stand_in(limit, None).measure(&[2]), Err(Error::Hung(limit)));
}

#[test]
fn a_kept_report_is_not_asked_for_again() {
    let folder = tempfile::tempdir().unwrap();
    let measure = |word| stand_in(Duration::MAX, Cache::open(folder.path().into()).ok()).measure(&[word]);
    // Each report names the process that made it.
    assert_eq!(measure(7), measure(7));
    assert_eq!(instructions(measure(8)), 8.0);
}

#[test]
fn a_missing_statistic_lists_the_others() {
    let report = stand_in(Duration::MAX, None).measure(&[7]).unwrap();
    assert_eq!(Statistic::Named("INSTRUCTION COUNT".into()).total(&report), Ok(7.0));
    let message = Statistic::Usual(Objective::Cycles).total(&report).unwrap_err();
    assert!(message.contains("--statistic") && message.contains("`Instruction count`"), "{message}");
}

#[test]
fn a_device_is_chosen_by_number_by_name_or_for_its_statistics() {
    let device = |name: &str, has_statistics| DeviceInfo {
        name: name.into(),
        driver: String::new(),
        has_statistics,
        is_software: !has_statistics,
    };
    let devices = [device("llvmpipe", false), device("Intel Iris", true), device("Radeon RX 6800", true)];
    for (wanted, number) in [(None, 1), (Some("2"), 2), (Some("radeon"), 2), (Some("6800"), 2)] {
        assert_eq!(DeviceInfo::choose(&devices, wanted, Purpose::Statistics), Ok(number));
    }
    // Running needs no statistics, and prefers a GPU.
    assert_eq!(DeviceInfo::choose(&devices, None, Purpose::Running), Ok(1));
    assert_eq!(DeviceInfo::choose(&devices[..1], None, Purpose::Running), Ok(0));
    let refusal = |devices, wanted| DeviceInfo::choose(devices, wanted, Purpose::Statistics).unwrap_err().to_string();
    assert!(refusal(&devices, Some("0")).contains("VK_KHR_pipeline_executable_properties"));
    assert!(refusal(&devices[..1], None).contains("VK_KHR_pipeline_executable_properties"));
    assert!(refusal(&devices, Some("mali")).contains("1 (Intel Iris)"));
    assert!(refusal(&[], None).contains("no device"));
}

#[test]
fn without_a_driver_it_says_so() {
    for arguments in [&["measure", "--list"][..], &["measure", "-"]] {
        let mut command = common::binary();
        command.args(arguments).env("VK_ICD_FILENAMES", "none.json").env("VK_DRIVER_FILES", "none.json");
        let ran = common::run(&mut command, &[]).ends_with(1);
        assert!(ran.stderr.contains("needs Vulkan") && ran.stdout.is_empty(), "{}", ran.stderr);
    }
}
