//! GPU architectures, and which of them a device can run.

use std::fmt::{self, Display};

use super::Target;
use crate::model::Result;

/// Thor before CUDA 13. Despite its number, it shares no instructions with sm_100 and sm_103.
const OLD_THOR: u32 = 101;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Arch {
    /// 90 for sm_90.
    pub number: u32,
    /// `a` for this very architecture's own instructions, `f` for its family's.
    pub suffix: Option<char>,
    /// The driver compiles the PTX, since no cubin was asked for or would load.
    pub as_ptx: bool,
}

impl Arch {
    pub fn parse(text: &str) -> Result<Self> {
        let as_ptx = text.starts_with("compute_");
        let rest = text.trim_start_matches("compute_").trim_start_matches("sm_");
        let digits = rest.strip_suffix(['a', 'f']).unwrap_or(rest);
        match digits.replace('.', "").parse() {
            Ok(number @ 10..1000) => {
                Ok(Self { number, suffix: rest[digits.len()..].chars().next(), as_ptx })
            }
            _ => bail!(
                Value,
                "'{text}' is not an architecture; write it as sm_80, sm_90a or compute_75"
            ),
        }
    }

    /// What to compile for: `requested` if the device can run it, by default the device's own.
    /// From Hopper on, only the `a` target has all of a GPU's instructions.
    pub fn choose(requested: Option<&str>, target: Target) -> Result<Self> {
        match requested {
            Some(text) => Self::parse(text)?.fitted_to(target),
            None => {
                let number = number_of(target);
                Ok(Self { number, suffix: (number >= 90).then_some('a'), as_ptx: false })
            }
        }
    }

    /// A cubin loads within its major version only, and PTX on anything later.
    pub fn fitted_to(self, target: Target) -> Result<Self> {
        let device = number_of(target);
        let same_family = are_one_family(device, self.number);
        let runs = match self.suffix {
            Some('a') => device == self.number,
            Some(_) => same_family && device >= self.number,
            None => device >= self.number,
        };
        if !runs {
            return Err(
                error!(Compile, "code for {self} cannot run on an sm_{device} GPU").unsupported()
            );
        }
        Ok(Self { as_ptx: self.as_ptx || !same_family, ..self })
    }

    /// The newest PTX target among `known` that this GPU runs, where it is newer than the compiler.
    pub fn older(self, known: &[u32], has_family_targets: bool) -> Option<Self> {
        let earlier = known.iter().copied().filter(|&it| it < self.number && it != OLD_THOR);
        let number = earlier.max()?;
        let is_family = has_family_targets && number >= 100 && are_one_family(number, self.number);
        Some(Self { number, suffix: is_family.then_some('f'), as_ptx: true })
    }
}

fn are_one_family(a: u32, b: u32) -> bool {
    a == b || a / 10 == b / 10 && a != OLD_THOR && b != OLD_THOR
}

fn number_of(target: Target) -> u32 {
    match target {
        Target::Cuda { major, minor, .. } => major * 10 + minor,
        Target::Cpu => 0,
    }
}

impl Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sm_{}{}", self.number, self.suffix.map(String::from).unwrap_or_default())
    }
}

impl Target {
    /// A device that `arch`, such as "sm_90" or "cpu", is made for.
    pub fn for_arch(arch: &str) -> Result<Self> {
        if arch == "cpu" {
            return Ok(Self::Cpu);
        }
        let number = Arch::parse(arch)?.number;
        Ok(Self::Cuda { major: number / 10, minor: number % 10, driver_version: None })
    }
}
