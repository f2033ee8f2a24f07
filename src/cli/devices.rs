//! `moonwarp devices`

use serde_json::{Value, json};

use crate::device::{self, Device};
use crate::model::{Result, exit};
use crate::os;
use crate::report::markdown;
use crate::store::nvbench;

#[derive(clap::Args)]
pub struct Args {
    /// Print every property, in JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cpu_devices: CpuDevices,
}

#[derive(clap::Args)]
pub struct CpuDevices {
    /// How many `cpu` devices there are
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=1024))]
    cpu_devices: u16,
}

impl CpuDevices {
    pub fn apply(&self) {
        device::set_cpu_count(self.cpu_devices.into());
    }
}

pub fn main(args: &Args) -> Result<u8> {
    args.cpu_devices.apply();
    let devices = device::all_named("")?;
    if args.json {
        let list: Value = devices.iter().map(described).collect::<Result<_>>()?;
        return os::print(|out| writeln!(out, "{list:#}")).map(|()| exit::SUCCESS);
    }
    os::print(|out| {
        devices
            .iter()
            .try_for_each(|device| writeln!(out, "{}", markdown::describe(device.properties())))
    })?;
    let inventory = device::inventory()?;
    if inventory.gpus.is_empty() {
        notice!("there is no GPU: {}", inventory.why_no_gpu);
    }
    Ok(exit::SUCCESS)
}

fn described(device: &Device) -> Result<Value> {
    let mut described = json!(device.properties());
    described["id"] = device.to_string().into();
    described["locality"] = json!(device::locality(device.properties())?);
    Ok(described)
}

pub fn print_as_nvbench() -> Result<u8> {
    let devices = device::all_named("")?;
    let list: Vec<_> = devices
        .iter()
        .enumerate()
        .map(|(number, device)| nvbench::Device::of(device.properties(), number))
        .collect();
    os::print(|out| writeln!(out, "{:#}", json!({ "devices": list }))).map(|()| exit::SUCCESS)
}
