//! GPU architectures, and which of them a device can run.

use std::fmt::{self, Display};

use super::Target;
use crate::model::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    pub fn choose(requested: Option<&str>, target: Target) -> Result<Self> {
        match requested {
            Some(text) => Self::parse(text)?.fitted_to(target),
            None => {
                let number = number_of(target);
                Ok(Self { number, suffix: (number == 90).then_some('a'), as_ptx: false })
            }
        }
    }

    /// A cubin loads within its major version only, and PTX on anything later.
    pub fn fitted_to(self, target: Target) -> Result<Self> {
        let device = number_of(target);
        let same_family = device / 10 == self.number / 10;
        let runs = match self.suffix {
            Some('a') => device == self.number,
            Some(_) => same_family && device >= self.number,
            None => device >= self.number,
        };
        if !runs {
            return Err(error!(Compile, "code for {self} cannot run on an sm_{device} GPU").unfit());
        }
        Ok(Self { as_ptx: self.as_ptx || !same_family, ..self })
    }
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
