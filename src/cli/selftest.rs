//! `moonwarp selftest`: measures kernels whose time or answer is known.

use super::run::select_devices;
use crate::compile::{KernelSpec, Origin};
use crate::device::{self, Argument, Buffer, Device, Fill, Kernel, LaunchConfig, Tolerance};
use crate::measure::{Answer, ExecOptions, State};
use crate::model::declaration::Setting;
use crate::model::element::{ElementType, Number};
use crate::model::{Result, exit};
use crate::os::{self, interrupt};
use crate::report::markdown;
use crate::results::{Measured, Row, Status, units};
use crate::sweep::config::RunConfig;
use crate::sweep::{Benchmark, Modifier, local};

/// The longest step of a GPU's timer, which is Blackwell's.
const CLOCK_STEP: f64 = 2.048e-6;
/// Every GPU's plain copy reaches more of its peak than this.
const LEAST_SHARE_OF_PEAK: f64 = 0.5;
const BLOCK: u64 = 256;

#[derive(clap::Args)]
pub struct Args {
    /// The devices to test [default: every GPU, or else cpu]
    #[arg(
        short,
        long,
        value_name = "DEVICES",
        value_delimiter = ',',
        default_value = "all",
        hide_default_value = true
    )]
    device: Vec<String>,
}

enum Verdict {
    Pass,
    Fail,
    Skip,
}

/// A verdict, with the figures behind it or the reason to skip.
type Finding = Result<(Verdict, String)>;
type Check = fn(&Device) -> Finding;

const CHECKS: [(&str, Check); 10] = [
    ("10 us spin", |device| on_gpu(device, || spin(10e-6))),
    ("100 us spin", |device| on_gpu(device, || spin(100e-6))),
    ("1 ms spin", |device| on_gpu(device, || spin(1e-3))),
    ("10 ms spin", |device| on_gpu(device, || spin(10e-3))),
    ("copy bandwidth", |device| on_gpu(device, || copy_bandwidth(device))),
    ("cold and warm read", |device| on_gpu(device, || cold_and_warm(device))),
    ("right answer", |_| {
        let row = store(0, 7)?;
        passes_if(row.status == Status::Ok && row.checked == 1, outcome(&row))
    }),
    ("wrong answer", |_| {
        let row = store(0, 8)?;
        passes_if(fails_with(&row, "wrong answer"), outcome(&row))
    }),
    ("illegal address", |device| recovers(device, || store(1 << 40, 7), "illegal")),
    ("overlong kernel", |device| {
        recovers(device, || spin_for(5.0, &[("launch_timeout", Setting::Number(0.5))]), "timed out")
    }),
];

pub fn main(args: &Args) -> Result<u8> {
    let mut all_passed = true;
    for device in select_devices(&args.device)? {
        os::print(|out| writeln!(out, "{}", markdown::describe(device.properties())))?;
        device::choose(Some(device.clone()));
        for (name, check) in CHECKS {
            let (verdict, figures) =
                check(&device).unwrap_or_else(|error| (Verdict::Fail, error.message));
            interrupt::check()?;
            all_passed &= !matches!(verdict, Verdict::Fail);
            let verdict = match verdict {
                Verdict::Pass => "pass",
                Verdict::Fail => "FAIL",
                Verdict::Skip => "skip",
            };
            os::print(|out| writeln!(out, "  {verdict}  {name:<20}{figures}"))?;
        }
    }
    Ok(if all_passed { exit::SUCCESS } else { exit::FAILURE })
}

fn passes_if(holds: bool, figures: String) -> Finding {
    Ok((if holds { Verdict::Pass } else { Verdict::Fail }, figures))
}

fn on_gpu(device: &Device, check: impl FnOnce() -> Finding) -> Finding {
    if device.id().is_gpu() { check() } else { Ok((Verdict::Skip, "needs a GPU".into())) }
}

/// Measures one launch, whose thread count and arguments `set_up` gives.
fn measure(
    kernel: &str,
    options: &[(&str, Setting)],
    set_up: impl Fn(&State, &Device) -> Result<(u64, Vec<Argument>)> + 'static,
) -> Result<Row> {
    let origin = Origin::Text { source: include_str!("selftest.cu").into(), directory: "/".into() };
    let kernel = Kernel::new(KernelSpec { name: Some(kernel.into()), ..KernelSpec::new(origin) })?;
    let mut benchmark = Benchmark::new("selftest".into(), move |state, _| {
        let (threads, arguments) = set_up(state, &device::current()?)?;
        let config = LaunchConfig {
            grid: vec![threads.div_ceil(BLOCK)],
            block: vec![threads.min(BLOCK)],
            ..LaunchConfig::default()
        };
        state.exec(
            &mut || kernel.launch(&config, &arguments),
            ExecOptions { batched: Some(false), ..ExecOptions::default() },
        )
    });
    for (name, setting) in options {
        benchmark.apply(Modifier::Option((*name).into(), setting.clone()))?;
    }
    Ok(local::measure_quietly(&benchmark, &RunConfig::default())?.rows.swap_remove(0))
}

fn timed(row: Row) -> Result<Box<Measured>> {
    row.measured.ok_or_else(|| error!(Device, "{}", row.reason.unwrap_or_default()))
}

fn whole(value: u64) -> Argument {
    Argument::Number(Number::Int(value.into()))
}

fn ones(device: &Device, count: u64) -> Result<Argument> {
    let buffer = Buffer::allocate(device, ElementType::F32, count)?;
    buffer.fill(&Fill::Value(Number::Int(1))).map(|()| Argument::Buffer(buffer))
}

fn spin_for(seconds: f64, options: &[(&str, Setting)]) -> Result<Row> {
    measure("selftest_spin", options, move |_, _| {
        Ok((1, vec![whole((seconds * 1e9).round() as u64)]))
    })
}

fn spin(seconds: f64) -> Finding {
    let measured = timed(spin_for(seconds, &[])?)?;
    let (read, floor) = (measured.cold().centre(), measured.floor.unwrap_or_default());
    // A spin can end only on a step, and the floor is a median of readings in whole steps.
    let allowed = 0.01 * seconds + floor + 2.0 * CLOCK_STEP;
    let [read_text, allowed_text, floor] = [read, allowed, floor].map(units::duration);
    passes_if(
        (read - seconds).abs() <= allowed,
        format!("read {read_text}; may be off by {allowed_text} (empty kernel {floor})"),
    )
}

fn copy_bandwidth(device: &Device) -> Finding {
    let vectors = (device.properties().total_memory / 8).min(1 << 30) / 16;
    let set_up = move |_: &State, device: &Device| {
        Ok((vectors, vec![ones(device, 4 * vectors)?, ones(device, 4 * vectors)?, whole(vectors)]))
    };
    let bandwidth =
        (2 * 16 * vectors) as f64 / timed(measure("selftest_copy", &[], set_up)?)?.cold().centre();
    let peak = device.properties().peak_bandwidth;
    if peak == 0 {
        let figures = format!("{}; this GPU's peak is not known", units::byte_rate(bandwidth));
        return Ok((Verdict::Skip, figures));
    }
    let share = bandwidth / peak as f64;
    let figures = format!("{}, {} of the peak", units::byte_rate(bandwidth), units::percent(share));
    passes_if((LEAST_SHARE_OF_PEAK..=1.0).contains(&share), figures)
}

fn cold_and_warm(device: &Device) -> Finding {
    // The data fills a quarter of the L2, because some GPUs keep a copy in each half of it.
    let vectors = device.properties().l2_cache_size / 4 / 16;
    let read = |flush_l2| {
        let set_up = move |_: &State, device: &Device| {
            Ok((vectors, vec![ones(device, 4 * vectors)?, whole(vectors), ones(device, 1)?]))
        };
        timed(measure("selftest_read", &[("flush_l2", Setting::Switch(flush_l2))], set_up)?)
            .map(|measured| measured.cold().clone())
    };
    let (cold, warm) = (read(true)?, read(false)?);
    let figures =
        format!("cold {}, warm {}", units::duration(cold.centre()), units::duration(warm.centre()));
    // A timer's rounding keeps their order.
    let ([cold_low, _], [_, warm_high]) = cold.interval.zip(warm.interval).unwrap_or_default();
    passes_if(cold_low + cold.resolution() > warm_high - warm.resolution(), figures)
}

/// Stores `value` at `index` of a buffer of one element, which is expected to hold 7.
fn store(index: u64, value: u64) -> Result<Row> {
    measure("selftest_store", &[("run_once", Setting::Switch(true))], move |state, device| {
        let output = Buffer::allocate(device, ElementType::I32, 1)?;
        state.expect(output.clone(), Answer::Value(Number::Int(7)), Tolerance::default())?;
        Ok((1, vec![Argument::Buffer(output), whole(index), whole(value)]))
    })
}

fn outcome(row: &Row) -> String {
    row.reason.clone().unwrap_or_else(|| format!("accepted, with {} element compared", row.checked))
}

fn fails_with(row: &Row, words: &str) -> bool {
    row.status == Status::Failed && row.measured.is_none() && outcome(row).contains(words)
}

fn recovers(device: &Device, misbehave: impl FnOnce() -> Result<Row>, words: &str) -> Finding {
    // A fault reaches all clients of the GPU, and killing one with work in flight may hang them.
    if device.id().is_gpu() && device::is_shared_through_mps(device.id().index)? {
        return Ok((Verdict::Skip, "under MPS it could harm the GPU's other clients".into()));
    }
    let fault = &misbehave()?;
    let next = store(0, 7)?;
    let figures = format!("{}; the next state: {}", outcome(fault), next.status.name());
    passes_if(fails_with(fault, words) && next.status == Status::Ok, figures)
}
