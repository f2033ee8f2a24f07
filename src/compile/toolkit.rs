//! Finding NVRTC, CUDA's headers and nvcc, without loading or starting any of them.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use super::job::hash;
use super::sources::Stamp;
use crate::model::Result;

const EXPLICIT: &str = "MOONWARP_CUDA_HOME";
const NEWEST_MAJOR: u32 = 13;

pub struct Nvrtc {
    pub library: PathBuf,
    /// NVRTC 13.0 does not find this by itself.
    pub builtins: Option<PathBuf>,
    pub version: (u32, u32),
    pub include: Vec<PathBuf>,
    pub identity: blake3::Hash,
}

impl Nvrtc {
    pub fn name(&self) -> String {
        format!("NVRTC {}.{}", self.version.0, self.version.1)
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.include.iter().any(|folder| folder.join(name).is_file())
    }
}

/// The first NVRTC whose cubins the driver can load.
pub fn nvrtc(driver_version: Option<u32>) -> Result<Arc<Nvrtc>> {
    type Found = HashMap<Option<u32>, Result<Arc<Nvrtc>>>;
    static FOUND: LazyLock<Mutex<Found>> = LazyLock::new(Mutex::default);
    let mut found = FOUND.lock().unwrap();
    let driver = major(driver_version);
    found.entry(driver).or_insert_with(|| find_nvrtc(driver).map(Arc::new)).clone()
}

fn major(driver_version: Option<u32>) -> Option<u32> {
    driver_version.map(|version| version / 1000)
}

fn find_nvrtc(driver: Option<u32>) -> Result<Nvrtc> {
    let mut too_new = None;
    for found in homes().flat_map(|home| nvrtc_in(&home)) {
        if driver.is_none_or(|driver| found.version.0 <= driver) {
            return Ok(found);
        }
        too_new.get_or_insert(found);
    }
    let problem = match (too_new, driver, variable(EXPLICIT)) {
        (Some(found), Some(driver), _) => format!(
            "{} ({}) is newer than the driver, which runs CUDA {driver}",
            found.name(),
            found.library.display()
        ),
        (_, _, Some(home)) => {
            format!("{EXPLICIT}={} has no libnvrtc in lib or lib64", home.display())
        }
        _ => "NVRTC, which compiles kernels for a GPU, was not found".into(),
    };
    let unset = variable(EXPLICIT).map_or(String::new(), |_| format!("unset {EXPLICIT} and "));
    bail!(Compile, "{problem}; {unset}install it with: {}", install_command(driver))
}

fn install_command(driver: Option<u32>) -> String {
    match driver.unwrap_or(NEWEST_MAJOR).min(NEWEST_MAJOR) {
        major @ 13.. => {
            let wheels = ["nvrtc", "runtime", "cccl", "crt"];
            let wheels = wheels.map(|wheel| format!("'nvidia-cuda-{wheel}=={major}.*'"));
            format!("pip install {}", wheels.join(" "))
        }
        major => {
            let wheels = ["nvrtc", "runtime", "cccl", "nvcc"];
            let wheels = wheels.map(|wheel| format!("nvidia-cuda-{wheel}-cu{major}"));
            format!("pip install {}", wheels.join(" "))
        }
    }
}

pub fn describe_headers(nvrtc: Option<&Nvrtc>, driver_version: Option<u32>) -> Result<String> {
    let needed = ["cuda_fp16.h", "crt/mma.h", "cuda/std/type_traits"];
    let missing =
        needed.into_iter().find(|name| !nvrtc.is_some_and(|nvrtc| nvrtc.has_header(name)));
    match (nvrtc, missing) {
        (Some(nvrtc), None) => Ok(nvrtc.include[0].display().to_string()),
        _ => bail!(
            Compile,
            "CUDA's headers ({}) were not found beside NVRTC; install them with: {}",
            missing.unwrap_or_default(),
            install_command(nvrtc.map(|nvrtc| nvrtc.version.0).or(major(driver_version)))
        ),
    }
}

/// The first nvcc that is not known to be newer than the driver.
pub fn nvcc(driver_version: Option<u32>) -> Result<PathBuf> {
    static ALL: LazyLock<Vec<(PathBuf, Option<u32>)>> = LazyLock::new(|| {
        let homes = homes().filter(|home| home.join("bin/nvcc").is_file());
        homes.map(|home| (home.join("bin/nvcc"), runtime_major(&home))).collect()
    });
    let driver = major(driver_version);
    let fits =
        |version: Option<u32>| version.zip(driver).is_none_or(|(ours, driver)| ours <= driver);
    ALL.iter().find(|(_, version)| fits(*version)).map(|(path, _)| path.clone()).ok_or_else(|| {
        let place = variable(EXPLICIT)
            .map_or(String::new(), |home| format!(" in {EXPLICIT}={}", home.display()));
        let command = match driver.unwrap_or(NEWEST_MAJOR) {
            13.. => "pip install 'nvidia-cuda-nvcc==13.*'".into(),
            major => format!("conda install -c conda-forge cuda-nvcc cuda-version={major}"),
        };
        error!(
            Compile,
            "no nvcc that suits the driver was found{place}; install it with: {command}"
        )
    })
}

fn runtime_major(home: &Path) -> Option<u32> {
    library_folders(home).find_map(|folder| Some(versions(&folder, "libcudart").first()?.0.0))
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Folders that may hold a toolkit, best first. The later ones are looked for only if needed.
fn homes() -> Box<dyn Iterator<Item = PathBuf>> {
    if let Some(home) = variable(EXPLICIT) {
        return Box::new(std::iter::once(std::path::absolute(&home).unwrap_or(home)));
    }
    let places: [fn() -> Vec<PathBuf>; 6] = [
        || ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(variable).collect(),
        || prefixes_of("nvcc"),
        || [PathBuf::from("/usr/local/cuda")].into_iter().chain(variable("CONDA_PREFIX")).collect(),
        wheels,
        || matches(Path::new("/usr/local"), "cuda-*"),
        || {
            let path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
            let parents = env::split_paths(&path).filter_map(|lib| Some(lib.parent()?.into()));
            parents.chain(["/usr/local", "/usr", "/opt/cuda"].map(PathBuf::from)).collect()
        },
    ];
    Box::new(places.into_iter().flat_map(|place| place()))
}

/// The folder above `bin` of a program on PATH, and of what it links to.
fn prefixes_of(program: &str) -> Vec<PathBuf> {
    let found = which::which(program).ok();
    let paths = [found.clone(), found.and_then(|path| path.canonicalize().ok())];
    paths.into_iter().filter_map(|path| Some(path?.parent()?.parent()?.into())).collect()
}

fn wheels() -> Vec<PathBuf> {
    let user = variable("PYTHONUSERBASE").or_else(|| Some(variable("HOME")?.join(".local")));
    let prefixes = [variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"), user].into_iter().flatten();
    // Debian's pip installs under /usr/local for the Python in /usr.
    let prefixes = prefixes.chain(prefixes_of("python3")).chain(["/usr/local".into()]);
    let sites = prefixes.flat_map(|prefix| matches(&prefix, "lib*/python3*/*-packages"));
    let path = env::var_os("PYTHONPATH").unwrap_or_default();
    let sites = env::split_paths(&path).filter(|site| site.is_absolute()).chain(sites);
    let homes = |site: PathBuf| {
        matches(&site, "nvidia/cu[0-9][0-9]").into_iter().chain([site.join("nvidia/cuda_nvrtc")])
    };
    sites.flat_map(homes).collect()
}

/// The paths under `folder` that `pattern` matches, highest name first.
fn matches(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = format!("{}/{pattern}", glob::Pattern::escape(&folder.to_string_lossy()));
    let mut paths: Vec<_> = glob::glob(&pattern).into_iter().flatten().flatten().collect();
    paths.reverse();
    paths
}

fn library_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    let arch = env::consts::ARCH;
    let folders = ["lib64".into(), "lib".into(), format!("lib/{arch}-linux-gnu")];
    folders.into_iter().map(|folder: String| home.join(folder))
}

/// Each `library.so.MAJOR[.MINOR…]` in `folder`, newest first.
fn versions(folder: &Path, library: &str) -> Vec<((u32, u32), PathBuf)> {
    let prefix = format!("{library}.so.");
    let version = |entry: std::fs::DirEntry| {
        let name = entry.file_name();
        let mut numbers = name.to_str()?.strip_prefix(&prefix)?.split('.').map(str::parse);
        let version = (numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(0)).ok()?);
        entry.path().is_file().then(|| (version, entry.path()))
    };
    let mut found: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().filter_map(version).collect();
    found.sort_by(|a, b| b.cmp(a));
    found
}

fn nvrtc_in(home: &Path) -> Vec<Nvrtc> {
    let mut found = Vec::new();
    for folder in library_folders(home) {
        for (named, library) in versions(&folder, "libnvrtc") {
            let builtins = versions(&folder, "libnvrtc-builtins");
            let builtins = builtins.into_iter().find(|(version, _)| version.0 == named.0);
            let version = builtins.as_ref().map_or(named, |(version, _)| *version);
            let include = include_folders(home);
            let headers = ["cuda_fp16.h", "crt/mma.h", "cuda/std/version"];
            let stamps = |folder: &PathBuf| headers.map(|name| Stamp::of(&folder.join(name)));
            let stamps: Vec<_> = include.iter().map(stamps).collect();
            let identity = hash(&(&library, Stamp::of(&library), stamps));
            let builtins = builtins.map(|(_, path)| path);
            found.push(Nvrtc { library, builtins, version, include, identity });
        }
    }
    found
}

fn include_folders(home: &Path) -> Vec<PathBuf> {
    let mut homes = matches(home, "targets/*-linux");
    homes.truncate(1);
    if homes.is_empty() {
        homes.push(home.into());
    }
    if home.ends_with("cuda_nvrtc") {
        homes = ["cuda_runtime", "cuda_cccl", "cuda_nvcc"]
            .map(|wheel| home.with_file_name(wheel))
            .into();
    }
    let folders =
        homes.into_iter().flat_map(|home| [home.join("include"), home.join("include/cccl")]);
    folders.filter(|folder| folder.is_dir()).collect()
}
