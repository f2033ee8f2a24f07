//! Finding the NVRTC, headers and nvcc that suit a GPU and its driver. NVRTC is not loaded here.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use super::digest::hash;
use super::release::{self, Fit, Need, Release};
use crate::child;
use crate::model::Result;
use crate::os::Stamp;
use crate::os::python;

const EXPLICIT: &str = "MOONWARP_CUDA_HOME";

pub struct Nvrtc {
    pub library: PathBuf,
    /// libnvrtc-builtins, which NVRTC 13.0 does not find by itself.
    pub builtins: Option<PathBuf>,
    pub version: Release,
    pub include: Vec<PathBuf>,
    pub identity: blake3::Hash,
}

impl Nvrtc {
    pub fn name(&self) -> String {
        format!("NVRTC {}", self.version)
    }
}

pub struct Nvcc {
    pub path: PathBuf,
    pub version: Option<Release>,
}

impl Nvcc {
    /// Asks nvcc for its version. Its folder does not tell, since wheels of all releases share one.
    fn at(path: PathBuf) -> Self {
        static VERSIONS: LazyLock<Mutex<HashMap<PathBuf, Release>>> = LazyLock::new(Mutex::default);
        let mut versions = VERSIONS.lock().unwrap();
        let version = versions.get(&path).copied().or_else(|| {
            let mut command = Command::new(&path);
            command.arg("--version");
            let text = String::from_utf8(child::output(command).ok()?.stdout).ok()?;
            let (major, minor) =
                text.split_once("release ")?.1.split_once(',')?.0.split_once('.')?;
            Some(Release(major.parse().ok()?, minor.parse().ok()?))
        });
        versions.extend(version.map(|version| (path.clone(), version)));
        Self { path, version }
    }

    pub fn name(&self) -> String {
        self.version.map_or("nvcc of an unknown version".into(), |it| format!("nvcc {it}"))
    }
}

/// The first that suits, or else the first that only predates the GPU. Failing that, the first of
/// all and what is wrong with it.
fn best<T>(
    found: impl Iterator<Item = T>,
    fit: impl Fn(&T) -> Fit,
) -> Result<T, Option<(T, String)>> {
    let (mut older, mut unusable) = (None, None);
    for compiler in found {
        match fit(&compiler) {
            Fit::Suits => return Ok(compiler),
            Fit::PredatesGpu => older = older.or(Some(compiler)),
            Fit::Unusable(why) => unusable = unusable.or(Some((compiler, why))),
        }
    }
    older.ok_or(unusable)
}

pub fn nvrtc(need: Need) -> Result<Arc<Nvrtc>> {
    static FOUND: LazyLock<Mutex<HashMap<Need, Arc<Nvrtc>>>> = LazyLock::new(Mutex::default);
    // A failure is not kept, as someone at the prompt may go and install it.
    match FOUND.lock().unwrap().entry(need) {
        Entry::Occupied(known) => Ok(known.get().clone()),
        Entry::Vacant(unknown) => Ok(unknown.insert(find_nvrtc(need)?.into()).clone()),
    }
}

fn find_nvrtc(need: Need) -> Result<Nvrtc> {
    let found = homes().flat_map(|home| nvrtc_in(&home));
    best(found, |nvrtc| need.fit(nvrtc.version)).map_err(|unusable| {
        let problem = match (unusable, variable(EXPLICIT)) {
            (Some((nvrtc, why)), _) => {
                format!("{} ({}) {why}", nvrtc.name(), nvrtc.library.display())
            }
            (_, Some(home)) => {
                format!("{EXPLICIT}={} has no libnvrtc in lib or lib64", home.display())
            }
            _ => "NVRTC, which compiles kernels for a GPU, was not found".into(),
        };
        error!(Compile, "{problem}; {}", how_to_install(&need.nvrtc_install_command()))
    })
}

pub fn nvcc(need: Need) -> Result<Nvcc> {
    static ALL: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        homes().map(|home| home.join("bin/nvcc")).filter(|path| path.is_file()).collect()
    });
    let fit = |nvcc: &Nvcc| nvcc.version.map_or(Fit::Suits, |version| need.fit(version));
    best(ALL.iter().cloned().map(Nvcc::at), fit).map_err(|unusable| {
        let problem = match (unusable, variable(EXPLICIT)) {
            (Some((nvcc, why)), _) => format!("{} ({}) {why}", nvcc.name(), nvcc.path.display()),
            (_, Some(home)) => format!("{EXPLICIT}={} has no bin/nvcc", home.display()),
            _ => "nvcc was not found".into(),
        };
        error!(Compile, "{problem}; {}", how_to_install(&need.nvcc_install_command()))
    })
}

pub fn how_to_install(command: &str) -> String {
    let unset = variable(EXPLICIT).map_or(String::new(), |_| format!("unset {EXPLICIT} and "));
    format!("{unset}install one that suits with: {command}")
}

pub fn describe_headers(need: Need) -> Result<String> {
    let nvrtc = nvrtc(need).ok();
    let folders = || nvrtc.iter().flat_map(|nvrtc| &nvrtc.include);
    let needed = ["cuda_fp16.h", "crt/mma.h", "cuda/std/type_traits"];
    let missing = needed.into_iter().find(|name| !folders().any(|it| it.join(name).is_file()));
    let command = match (&nvrtc, missing) {
        (Some(nvrtc), None) => return Ok(nvrtc.include[0].display().to_string()),
        (Some(nvrtc), _) => release::wheels_install_command(nvrtc.version.0, None),
        (None, _) => need.nvrtc_install_command(),
    };
    bail!(
        Compile,
        "CUDA's headers ({}) were not found beside NVRTC; install them with: {command}",
        missing.unwrap_or_default()
    )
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
    let prefixes = [variable("VIRTUAL_ENV"), variable("CONDA_PREFIX"), python::own_prefix(), user];
    let prefixes = prefixes.into_iter().flatten();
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

/// The file of the shared library `name`, of the toolkit that `nvcc` is in or of a wheel beside that.
pub fn library(nvcc: &Nvcc, name: &str) -> Option<PathBuf> {
    let own = [nvcc.path.clone()].into_iter().chain(nvcc.path.canonicalize());
    let own = Vec::from_iter(own.filter_map(|path| Some(path.parent()?.parent()?.to_owned())));
    let homes = own.iter().flat_map(|home| {
        [home.clone(), home.with_file_name(name)]
            .into_iter()
            .chain(matches(home, "targets/*-linux"))
    });
    let mut folders = homes.flat_map(|home| Vec::from_iter(library_folders(&home)));
    folders.find_map(|folder| Some(versions(&folder, &format!("lib{name}")).into_iter().next()?.1))
}

fn library_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    let arch = env::consts::ARCH;
    let folders = ["lib64".into(), "lib".into(), format!("lib/{arch}-linux-gnu")];
    folders.into_iter().map(|folder: String| home.join(folder))
}

/// Each `library.so.MAJOR[.MINOR…]` in `folder`, newest first.
fn versions(folder: &Path, library: &str) -> Vec<(Release, PathBuf)> {
    let prefix = format!("{library}.so.");
    let version = |entry: std::fs::DirEntry| {
        let name = entry.file_name();
        let mut numbers = name.to_str()?.strip_prefix(&prefix)?.split('.').map(str::parse);
        let version = Release(numbers.next()?.ok()?, numbers.next().unwrap_or(Ok(0)).ok()?);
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
