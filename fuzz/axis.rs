//! The `-a` flag, on an axis of each type.

use moonwarp::fuzzed::{Axis, AxisKind, AxisOverride, AxisValue, MAX_POINTS, Result, Space};

pub fn check(flag: &str) {
    let range = range_in(flag);
    // These are right, but slow.
    let is_long = |[from, to, by]: [f64; 3]| (1e3..MAX_POINTS as f64).contains(&((to - from) / by));
    if range.is_some_and(is_long) {
        return;
    }
    for kind in [AxisKind::Int64, AxisKind::Float64, AxisKind::String] {
        let Ok(axis) = applied(kind, flag) else { continue };
        assert!(axis.values.iter().all(|value| value.type_name() == kind.type_name()));
        let texts: Vec<_> = axis.values.iter().map(AxisValue::to_string).collect();
        if kind != AxisKind::String || texts.len() > 1 {
            let listed = applied(kind, &format!("N=[{}]", texts.join(","))).unwrap();
            assert_eq!(listed.values, axis.values, "the values print, and parse back");
        }
        if let (Some([from, to, _]), AxisKind::Int64) = (range, axis.kind) {
            let numbers: Vec<i64> = texts.iter().map(|text| text.parse().unwrap()).collect();
            assert!(numbers.is_sorted_by(|a, b| a < b), "a range ascends");
            assert!(numbers.iter().all(|n| (from..=to).contains(&(*n as f64))), "within its ends");
        }
    }
}

fn applied(kind: AxisKind, flag: &str) -> Result<Axis> {
    let mut space = Space::default();
    space.add(Axis { name: "N".into(), kind, values: Vec::new() })?;
    flag.parse::<AxisOverride>()?.apply(&mut space)?;
    Ok(space.axes()[0].clone())
}

fn range_in(flag: &str) -> Option<[f64; 3]> {
    let inside = flag.rsplit_once('[')?.1.split_once(']')?.0;
    let mut numbers = inside.split(':').map(|text| text.trim().parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next().unwrap_or(Some(1.0))?])
}
