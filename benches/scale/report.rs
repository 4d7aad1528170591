//! The table of figures, and the targets.

use std::time::Duration;

use crate::measure::Costs;

/// A cost that is all in the runs grows exactly as they do, so noise needs some room.
const MAX_GROWTH_FOR_EACH_RUN: f64 = 1.2;
const MAX_FIRST_CALL: Duration = Duration::from_secs(2);

struct Row {
    name: &'static str,
    figure: fn(&Costs) -> f64,
    /// What the figure must be under.
    limit: Option<f64>,
    /// It must grow no faster than the runs.
    linear: bool,
}

const fn row(name: &'static str, figure: fn(&Costs) -> f64, limit: Option<f64>, linear: bool) -> Row {
    Row { name, figure, limit, linear }
}

const ROWS: [Row; 9] = [
    row("Child processes when idle", |it| it.idle.children as f64, Some(1.0), false),
    row("Resident when idle, MB", |it| it.idle.megabytes, Some(100.0), true),
    row("Resident at the peak, MB", |it| it.peak_megabytes, Some(100.0), true),
    row("Idle, % of a core", |it| it.idle.percent, Some(1.0), true),
    row("Idle, requests a poll", |it| it.idle.requests_a_poll, None, false),
    row("Restart: ready, s", |it| it.restart.ready.as_secs_f64(), Some(3.0), false),
    row("Restart: caught up, s", |it| it.restart.caught_up.as_secs_f64(), None, false),
    row("Restart: CPU for all that, s", |it| it.restart.cpu.as_secs_f64(), None, true),
    row("aoc status, ms", |it| it.status.as_secs_f64() * 1e3, Some(100.0), true),
];

/// Says whether every target is met. `first_call` is sorted.
pub fn print(small: &Costs, large: &Costs, first_call: &[Duration]) -> bool {
    let max_growth = MAX_GROWTH_FOR_EACH_RUN * large.runs as f64 / small.runs as f64;
    let mut all_met = true;
    let mut line = |name: &str, [few, many]: [String; 2], target: &str, met: bool| {
        all_met &= met;
        let text = format!("{name:<34}{few:>10}{many:>10}   {target}{}", if met { "" } else { "   MISSED" });
        println!("{}", text.trim_end());
    };
    line("Waiting runs", [small, large].map(|it| it.runs.to_string()), "Target", true);
    for Row { name, figure, limit, linear } in ROWS {
        let (few, many) = (figure(small), figure(large));
        let targets = [
            limit.map(|limit| (format!("under {limit}"), few.max(many) < limit)),
            linear.then(|| (format!("grows at most {max_growth:.0} times"), many <= few * max_growth)),
        ];
        let (words, met): (Vec<_>, Vec<_>) = targets.into_iter().flatten().unzip();
        line(name, [few, many].map(|it| format!("{it:.2}")), &words.join(", "), !met.contains(&false));
    }
    let median = first_call[first_call.len() / 2];
    let target = format!("under {}; the median of {first_call:.2?}", MAX_FIRST_CALL.as_secs());
    let figures = [String::new(), format!("{:.2}", median.as_secs_f64())];
    line("Issue to first model call, s", figures, &target, median < MAX_FIRST_CALL);
    all_met
}

/// Says whether the many cost at most twice what the few do.
pub fn print_finished([few, many]: [usize; 2], [small, large]: [[Duration; 3]; 2]) -> bool {
    println!("{:<34}{few:>10}{many:>10}   Target", "Finished runs");
    let mut all_met = true;
    for (name, (small, large)) in crate::finished::NAMES.into_iter().zip(small.into_iter().zip(large)) {
        let (met, [few, many]) = (large <= 2 * small, [small, large].map(|time| time.as_secs_f64() * 1e3));
        println!("{name:<34}{few:>10.2}{many:>10.2}   grows at most 2 times{}", if met { "" } else { "   MISSED" });
        all_met &= met;
    }
    all_met
}
