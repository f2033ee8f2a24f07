//! The names of devices: ours, Paddle's and PyTorch's `gpu:0` and `cuda:0`, and TensorFlow's.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::model::{Error, Result};

const JOB: &str = "localhost";

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Default, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    #[default]
    Gpu,
    Cpu,
}

impl DeviceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
        }
    }

    fn tensorflow_type(self) -> &'static str {
        match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DeviceId {
    pub kind: DeviceKind,
    pub index: usize,
}

impl DeviceId {
    pub fn is_gpu(self) -> bool {
        self.kind == DeviceKind::Gpu
    }

    pub fn full_name(self) -> String {
        format!("/job:{JOB}/replica:0/task:0/device:{}:{}", self.kind.tensorflow_type(), self.index)
    }
}

impl Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.name(), self.index)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Name {
    /// With no index, it names the first of its kind, or as a pattern all of them.
    Short(DeviceKind, Option<usize>),
    /// A UUID, or the start of one.
    Uuid(String),
    TensorFlow(Pattern),
}

/// A TensorFlow name, in which any part may be left open.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Pattern {
    job: Option<String>,
    replica: Option<usize>,
    task: Option<usize>,
    device_type: Option<String>,
    index: Option<usize>,
}

impl Pattern {
    pub fn of(kind: DeviceKind, index: Option<usize>) -> Self {
        Self { device_type: Some(kind.tensorflow_type().into()), index, ..Self::default() }
    }

    pub fn names_one_device(&self) -> bool {
        self.device_type.is_some() && self.index.is_some()
    }

    pub fn allows(&self, kind: DeviceKind) -> bool {
        self.device_type.as_ref().is_none_or(|name| name == kind.tensorflow_type())
    }

    pub fn matches(&self, device: DeviceId) -> bool {
        self.job.as_ref().is_none_or(|job| job == JOB)
            && self.replica.is_none_or(|replica| replica == 0)
            && self.task.is_none_or(|task| task == 0)
            && self.allows(device.kind)
            && self.index.is_none_or(|index| index == device.index)
    }

    fn parse(text: &str) -> Option<Self> {
        let mut pattern = Self::default();
        if matches!(text, "" | "/") {
            return Some(pattern);
        }
        let Some(parts) = text.strip_prefix('/') else {
            let (device_type, index) = text.split_once(':')?;
            pattern.device_type = Some(word(device_type)?);
            pattern.index = Some(number(index)?);
            return Some(pattern);
        };
        for part in parts.split('/') {
            match part.split_once(':')? {
                ("job", job) => pattern.job = or_any(job, word)?,
                ("replica", replica) => pattern.replica = or_any(replica, number)?,
                ("task", task) => pattern.task = or_any(task, number)?,
                ("device", device) => {
                    let (device_type, index) = device.split_once(':').unwrap_or((device, "*"));
                    pattern.device_type = or_any(device_type, word)?;
                    pattern.index = or_any(index, number)?;
                }
                (legacy @ ("cpu" | "CPU" | "gpu" | "GPU"), index) => {
                    pattern.device_type = Some(legacy.to_uppercase());
                    pattern.index = or_any(index, number)?;
                }
                _ => return None,
            }
        }
        Some(pattern)
    }
}

fn or_any<T>(text: &str, parse: fn(&str) -> Option<T>) -> Option<Option<T>> {
    if text == "*" { Some(None) } else { parse(text).map(Some) }
}

fn number(text: &str) -> Option<usize> {
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn word(text: &str) -> Option<String> {
    let is_word = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    is_word.then(|| text.into())
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (prefix, index) = text.split_once(':').unwrap_or((text, "*"));
        let short = |kind| or_any(index, number).map(|index| Self::Short(kind, index));
        let name = match prefix {
            "gpu" | "cuda" => short(DeviceKind::Gpu),
            "cpu" => short(DeviceKind::Cpu),
            _ => match text.split_once('-') {
                Some(("GPU" | "MIG", digits)) if !digits.is_empty() => digits
                    .bytes()
                    .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
                    .then(|| Self::Uuid(digits.to_lowercase())),
                _ => Pattern::parse(text).map(Self::TensorFlow),
            },
        };
        name.ok_or_else(|| {
            error!(
                Value,
                "'{text}' is not a device name; write it like gpu:0, cuda:0, cpu, cpu:1, \
                 /device:GPU:0 or a GPU's UUID"
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const GPU_1: DeviceId = DeviceId { kind: DeviceKind::Gpu, index: 1 };

    fn matches_gpu_1(text: &str) -> bool {
        Pattern::parse(text).unwrap().matches(GPU_1)
    }

    #[test]
    fn patterns_follow_tensorflow() {
        for text in
            ["", "/", "/gpu:1", "/GPU:*", "GPU:1", "/device:*:1", "/task:0/job:*", "/cpu:0/gpu:1"]
        {
            assert!(matches_gpu_1(text), "{text}");
        }
        assert!(matches_gpu_1(&GPU_1.full_name()));
        for text in ["/device:gpu:1", "/job:worker", "/replica:1", "/device:CPU", "TPU:1"] {
            assert!(!matches_gpu_1(text), "{text}");
        }
    }

    #[test]
    fn malformed_names_are_refused() {
        for text in
            ["gpu1", "gpu:x", "gpu:-1", "gpu:", "GPU:*", "/gpu", "/job:1a", "/gpu:0/", "GPU-", "0"]
        {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::model::seeded_proptest())]

        #[test]
        fn a_refusal_quotes_the_name(text in "(/|:|\\*|-|gpu|GPU|device|job|[0-9]{1,25}|\\PC){0,8}") {
            if let Err(error) = text.parse::<Name>() {
                prop_assert!(error.message.contains(&text));
            }
        }
    }
}
