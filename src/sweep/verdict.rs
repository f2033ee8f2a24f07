//! Whether a benchmark's result fails the run.

use super::strategy::ranking;
use crate::results::{BenchmarkResult, Rank, Row, Status};

/// Says why, unless a state's own failure has.
pub fn has_failed(result: &BenchmarkResult) -> bool {
    let mut has_failed = false;
    for (_, rows) in result.by_device() {
        // One shard may hold only the states that do not fit, so that is judged after the merge.
        if rows.len() == result.state_count && rows.iter().all(|row| row.unsupported) {
            let reason = rows[0].reason.as_deref().unwrap_or_default();
            notice!("{}: the device can take none of its states; the first: {reason}", result.name);
            has_failed = true;
        } else if result.tuned_axes.is_empty() || rows.iter().any(was_only_verified) {
            has_failed |= rows.iter().any(|row| row.status == Status::Failed);
        } else {
            has_failed |= has_group_without_winner(result, rows);
        }
    }
    has_failed
}

fn was_only_verified(row: &Row) -> bool {
    row.status == Status::Ok && row.measured.is_none()
}

fn has_group_without_winner(result: &BenchmarkResult, rows: &[Row]) -> bool {
    let mut lost = ranking::groups(rows.iter().map(|row| &row.point), &result.tuned_axes);
    lost.retain(|group| {
        if result.search.is_some()
            && group.iter().all(|&index| rows[index].status == Status::Skipped)
        {
            let point = rows[group[0]].point.text_without(&result.tuned_axes);
            notice!(
                "{}: every trial for [{point}] was skipped; 'where' leaves such out at no cost",
                result.name
            );
        }
        let rows = || group.iter().map(|&index| &rows[index]);
        rows().all(|row| row.rank != Some(Rank::Best))
            && rows().any(|row| row.status == Status::Failed || row.unsupported)
    });
    for group in &lost {
        let point = rows[group[0]].point.text_without(&result.tuned_axes);
        notice!("{}: no configuration works for [{point}]", result.name);
    }
    !lost.is_empty()
}
