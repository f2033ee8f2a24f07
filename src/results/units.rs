//! Numbers with units, as NVBench prints them.

use serde::{Deserialize, Serialize};

/// What a number is, by NVBench's names.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hint {
    SampleSize,
    Duration,
    Percentage,
    ItemRate,
    ByteRate,
    Bytes,
    Frequency,
    #[serde(rename = "file/sample_times")]
    SampleTimes,
    #[serde(rename = "file/sample_freqs")]
    SampleClocks,
    #[default]
    #[serde(other)]
    None,
}

fn scaled(value: f64, base: f64, units: &[&str]) -> String {
    let steps =
        (1..units.len()).take_while(|&steps| value.abs() >= base.powi(steps as i32)).count();
    format!("{:.3}{}", value / base.powi(steps as i32), units[steps])
}

pub fn duration(seconds: f64) -> String {
    scaled(seconds * 1e9, 1e3, &[" ns", " us", " ms", " s"])
}

pub fn item_rate(rate: f64) -> String {
    scaled(rate, 1e3, &["", "K", "M", "G", "T", "P"])
}

pub fn flop_rate(rate: f64) -> String {
    scaled(rate, 1e3, &[" ", " K", " M", " G", " T", " P"]) + "FLOP/s"
}

pub fn byte_rate(rate: f64) -> String {
    scaled(rate, 1e3, &[" B/s", " KB/s", " MB/s", " GB/s", " TB/s", " PB/s"])
}

/// What follows the size of a device's memory. A peak of 0 is not known.
pub fn at_peak(bandwidth: f64) -> String {
    if bandwidth > 0.0 { format!(" at {}", byte_rate(bandwidth)) } else { String::new() }
}

pub fn bytes(bytes: f64) -> String {
    scaled(bytes, 1024.0, &[" B", " KiB", " MiB", " GiB"])
}

pub fn frequency(hz: f64) -> String {
    scaled(hz, 1e3, &[" Hz", " KHz", " MHz", " GHz"])
}

pub fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

/// `1.2e12`
pub fn scientific(value: f64) -> String {
    format!("{value:.1e}")
}

/// To five significant digits.
pub fn short_float(value: f64) -> String {
    let rounded = format!("{value:.4e}").parse().unwrap_or(value);
    crate::model::axis::AxisValue::Float(rounded).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_unit_that_fits() {
        assert_eq!(duration(1.5e-4), "150.000 us");
        assert_eq!(duration(0.0), "0.000 ns");
        assert_eq!(duration(4000.0), "4000.000 s");
        assert_eq!(byte_rate(870.4e9), "870.400 GB/s");
        assert_eq!(bytes(1536.0), "1.500 KiB");
        assert_eq!(short_float(1.0 / 3.0), "0.33333");
    }
}
