//! Times as users write them.

use std::time::Duration;

use super::Result;

/// Reads a number of seconds, or a time with a unit such as `500ms` or `1.5h`.
pub fn parse(text: &str) -> Result<f64> {
    let text = text.trim();
    match text.parse::<f64>() {
        Ok(seconds) if !seconds.is_nan() => Ok(seconds),
        _ => humantime::parse_duration(text).map(|time| time.as_secs_f64()).map_err(|_| {
            error!(
                Value,
                "'{text}' is not a time; give seconds, or a number with a unit such as 500ms or 2h"
            )
        }),
    }
}

/// Clamps to between zero and a century, so that adding the result to an `Instant` cannot overflow.
pub fn duration(seconds: f64) -> Duration {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400.0;
    Duration::try_from_secs_f64(seconds.clamp(0.0, CENTURY)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_seconds_and_units() {
        for (text, seconds) in [("2", 2.0), ("1e-3", 0.001), ("500ms", 0.5), ("1.5h", 5400.0)] {
            assert_eq!(parse(text).unwrap(), seconds);
        }
        assert!(parse("soon").is_err());
        assert!(parse("nan").is_err());
    }
}
