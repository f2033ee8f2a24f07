//! A file's own launchers, which know the grid and the block that a guess may miss.

use super::formula::Formula::Number;
use super::instance::{self, Build, Instance};
use super::plan::{Extent, Geometry, Plan};
use super::source::Code;
use super::{guess, trial};
use crate::compile::{self, CallSpec, KernelName, KernelSpec, ParameterKind};
use crate::model::Result;

/// A plan for each launcher that runs on the `cpu` device, with the names of its kernels.
pub fn plans(whole: &KernelSpec, code: &Code) -> Result<Vec<(Plan, Vec<String>)>> {
    let whole = KernelSpec { call: Some(CallSpec::default()), compiler: None, ..whole.clone() };
    let launchers = compile::launchers(&whole)?;
    let name = |name: &String| KernelName {
        name: name.clone(),
        is_template: false,
        needs_arguments: false,
    };
    let names = Vec::from_iter(launchers.iter().map(|each| name(&each.name)));
    let mut plans = Vec::new();
    for instance in
        instance::first_that_compile(&whole, code, &names)?.iter().filter(|it| is_callable(it))
    {
        let spec = KernelSpec { name: Some(instance.name.clone()), ..whole.clone() };
        let launcher = launchers.iter().find(|each| each.name == instance.name);
        let kernels = launcher.map(|each| each.kernels.clone()).unwrap_or_default();
        plans.extend(trial::find(&spec, &guesses(instance))?.ok().map(|plan| (plan, kernels)));
    }
    Ok(plans)
}

/// Whether it builds for every device, and takes only numbers and at least one array of them.
fn is_callable(instance: &Instance<'_>) -> bool {
    let kinds = || instance.parameters.iter().map(|parameter| parameter.kind);
    let is_array = |kind| matches!(kind, ParameterKind::Pointer { element: Some(_), .. });
    let is_number = |kind| matches!(kind, ParameterKind::Scalar(_) | ParameterKind::Bool);
    matches!((&instance.build, &instance.complaint), (Build::ForCpu, None))
        && kinds().any(is_array)
        && kinds().all(|kind| is_array(kind) || is_number(kind))
}

fn guesses(instance: &Instance<'_>) -> Vec<Plan> {
    let only = |side| Extent::guessed([Number(side)]);
    let mut all = Vec::new();
    for guess in guess::guesses(instance) {
        let geometry = Geometry { grid: only(1), block: only(1), shared: only(0) };
        let plan = Plan { is_call: true, geometry, blocks: vec![1], ..guess };
        if !all.contains(&plan) {
            all.push(plan);
        }
    }
    all
}
