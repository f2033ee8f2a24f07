//! What a job's workers and its other nodes say, a line at a time.

use moonwarp::fuzzed::{Conduct, Metrics, Order, TimerRules, Word, judge};

pub fn check(bytes: &[u8]) {
    let timer = TimerRules { warmup: Some(1), global_bs: Some(1 << 40), ..TimerRules::default() };
    let metrics = vec![("loss".into(), r"loss=(\S+)".into())];
    let conduct = Conduct { metrics, timer: Some(timer), ..Conduct::default() };
    let (mut metrics, mut findings) = (Metrics::new(&conduct, 2, 0.0).unwrap(), Vec::new());
    for (second, line) in (0..).zip(bytes.split(|byte| *byte == b'\n')) {
        metrics.scan(line);
        _ = metrics.hear(line, 0, f64::from(second / 2));
        if let Ok(Word::Ended(mut finding)) = serde_json::from_slice(line) {
            finding.thin_out();
            finding.shift(f64::from(second));
            findings.push(*finding);
        }
        match serde_json::from_slice(line) {
            Ok(Order::Start { placement, .. }) => _ = placement.is_sound(2),
            Ok(Order::End(row)) => drop(row.to_string()),
            _ => {}
        }
    }
    assert!(metrics.values.values().flatten().all(|it| it.is_finite()), "JSON can hold them");
    judge(findings).to_string();
}
