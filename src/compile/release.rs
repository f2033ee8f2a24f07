//! CUDA's releases: which of them suit a GPU and its driver, and how to install one that does.

use std::fmt::{self, Display};

use super::Target;
use super::arch::Arch;
use crate::model::Result;

const NEWEST_MAJOR: u32 = 13;

/// Major and minor version, of a compiler or of the driver.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(pub u32, pub u32);

impl Release {
    /// The first release that has the `f` targets.
    pub const FIRST_WITH_FAMILIES: Self = Self(12, 9);

    fn of_driver(version: u32) -> Self {
        Self(version / 1000, version % 1000 / 10)
    }

    /// The first release to compile for `arch`. Of one that is not listed, only the compiler
    /// itself can tell.
    fn first_for(arch: Arch) -> Self {
        match (arch.number, arch.suffix) {
            (88 | 110, _) => Self(13, 0),
            (103 | 121, _) => Self(12, 9),
            (_, Some('f')) => Self::FIRST_WITH_FAMILIES,
            (100.., _) => Self(12, 8),
            (90, Some('a')) => Self(12, 0),
            _ => Self(0, 0),
        }
    }

    /// Each release has a PTX version of its own, except that 12.6 kept 12.5's.
    fn writes_ptx_for(self, driver: Self) -> bool {
        self <= driver || (self, driver) == (Self(12, 6), Self(12, 5))
    }
}

impl Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// What a compiler is wanted for. By default, any will do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Need {
    arch: Option<Arch>,
    /// The user named `arch`, so an older one will not do.
    is_exact: bool,
    driver: Option<Release>,
}

pub enum Fit {
    Suits,
    /// The compiler can only make PTX for an earlier GPU.
    PredatesGpu,
    /// What follows the compiler's name in a sentence that says why.
    Unusable(String),
}

impl Need {
    pub fn of(target: Target, requested: Option<&str>) -> Result<Self> {
        let Target::Cuda { driver_version, .. } = target else { return Ok(Self::default()) };
        Ok(Self {
            arch: Some(Arch::choose(requested, target)?),
            is_exact: requested.is_some(),
            driver: driver_version.map(Release::of_driver),
        })
    }

    pub fn fit(self, compiler: Release) -> Fit {
        if let Some(driver) = self.driver.filter(|driver| compiler.0 > driver.0) {
            return Fit::Unusable(format!("is newer than the driver, which runs CUDA {driver}"));
        }
        let Some(arch) = self.arch else { return Fit::Suits };
        let first = Release::first_for(arch);
        if let Some(last) = self.last_major().filter(|last| compiler.0 > *last) {
            Fit::Unusable(format!("cannot compile for {arch}, which needs CUDA {last}"))
        } else if let Some(driver) = self.driver_too_old_for_ptx(compiler).filter(|_| arch.as_ptx) {
            Fit::Unusable(format!(
                "makes PTX that is newer than the driver, which runs CUDA {driver}, and this \
                 `arch` reaches the GPU as PTX; leave `arch` out, or use an older compiler"
            ))
        } else if compiler >= first {
            Fit::Suits
        } else if self.is_exact {
            Fit::Unusable(format!("cannot compile for {arch}, which needs CUDA {first} or later"))
        } else {
            Fit::PredatesGpu
        }
    }

    /// A driver loads the cubins of any compiler of its major version, but no later PTX than its own.
    pub fn driver_too_old_for_ptx(self, compiler: Release) -> Option<Release> {
        self.driver.filter(|driver| !compiler.writes_ptx_for(*driver))
    }

    /// CUDA 13 dropped Maxwell, Pascal and Volta, and calls Thor sm_110 in place of sm_101.
    fn last_major(self) -> Option<u32> {
        matches!(self.arch?.number, 50..=72 | 101).then_some(12)
    }

    /// The major version to install, and the first release that would be too new, if any.
    fn advised(self) -> (u32, Option<Release>) {
        let limits = [self.last_major(), self.driver.map(|driver| driver.0)];
        let major = limits.into_iter().flatten().fold(NEWEST_MAJOR, u32::min);
        let needs_ptx = self.arch.is_some_and(|arch| arch.as_ptx);
        let driver = self.driver.filter(|driver| needs_ptx && driver.0 == major);
        (major, driver.map(|driver| Release(major, driver.1 + 1)))
    }

    pub fn nvrtc_install_command(self) -> String {
        let (major, below) = self.advised();
        wheels_install_command(major, below)
    }

    pub fn nvcc_install_command(self) -> String {
        match self.advised() {
            (major @ 13.., below) => pip_install(&["nvcc"], major, below),
            // The wheels of CUDA 12 have no nvcc, only its headers and ptxas.
            (major, None) => format!("conda install -c conda-forge cuda-nvcc cuda-version={major}"),
            (major, Some(below)) => {
                format!("conda install -c conda-forge cuda-nvcc 'cuda-version>={major},<{below}'")
            }
        }
    }
}

/// The command that installs NVRTC and the headers that go with it.
pub fn wheels_install_command(major: u32, below: Option<Release>) -> String {
    let crt = if major >= 13 { "crt" } else { "nvcc" };
    pip_install(&["nvrtc", "runtime", "cccl", crt], major, below)
}

fn pip_install(wheels: &[&str], major: u32, below: Option<Release>) -> String {
    let requirement = |wheel: &&str| match (major, below) {
        (13.., None) => format!("'nvidia-cuda-{wheel}=={major}.*'"),
        (13.., Some(below)) => format!("'nvidia-cuda-{wheel}>={major},<{below}'"),
        (_, None) => format!("nvidia-cuda-{wheel}-cu{major}"),
        (_, Some(below)) => format!("'nvidia-cuda-{wheel}-cu{major}<{below}'"),
    };
    format!("pip install {}", Vec::from_iter(wheels.iter().map(requirement)).join(" "))
}
