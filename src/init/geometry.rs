//! Grids and blocks: those of the file's own launch, and guesses from the kernel's text.

use super::formula::Formula::{self, Block, Number, Size};
use super::formula::{Operator, Point};
use super::instance::Instance;
use super::plan::{Argument, Extent, Geometry};
use super::source::{Definition, Evaluator, LaunchSite};

pub const BLOCKS: [i64; 2] = [128, 256];
const MAX_THREADS: i64 = 1024;

fn max_threads(instance: &Instance<'_>) -> i64 {
    instance.max_threads.map_or(MAX_THREADS, i64::from)
}

fn without_final_ones(mut sides: Vec<Formula>) -> Vec<Formula> {
    while sides.len() > 1 && sides.last() == Some(&Number(1)) {
        sides.pop();
    }
    sides
}

/// The launch's block, if it can be followed to constants or to `Block`.
pub fn own_block(instance: &Instance<'_>, launch: &LaunchSite) -> Option<Extent> {
    let sides =
        Evaluator::new(instance.definition.code).sides(launch.configuration.get(1)?.clone())?;
    let block = Extent { sides: without_final_ones(sides), is_own: true };
    let fits = |&threads: &i64| {
        let total = block.total().at(Point { size: 0, block: threads });
        total.is_some_and(|total| (1..=max_threads(instance)).contains(&total))
    };
    BLOCKS.iter().all(fits).then_some(block)
}

/// The geometry of `launch`, with `arguments` for the sizes that it passes. Gaps are guessed.
pub fn own(
    instance: &Instance<'_>,
    launch: &LaunchSite,
    block: Extent,
    arguments: &[Argument],
) -> Geometry {
    let (definition, code) = (&instance.definition, instance.definition.code);
    let mut evaluator = Evaluator::new(code);
    let mut passes_size = false;
    for (given, argument) in launch.arguments.iter().zip(arguments) {
        if let Argument::Whole(value) = argument {
            passes_size |= *value == Size;
            evaluator.bind(code.words(given.clone()), value.clone());
        }
    }
    let grid = launch.configuration.first().and_then(|grid| evaluator.sides(grid.clone()));
    let grid = grid.map(|sides| Extent {
        sides: without_final_ones(sides.into_iter().map(Formula::rounded_up).collect()),
        is_own: true,
    });
    // A grid for the file's own size would be wrong for N, unless the kernel strides over it.
    let is_literal =
        code.words(launch.configuration[0].clone()).all(|it| it.parse::<u32>().is_ok());
    let ignores_size = is_literal && !definition.has(r"blockIdx\.x\)?\*|\*\(?blockIdx");
    let grid = grid.filter(|grid| {
        let total = grid.total();
        let strides = total == Number(1) || ignores_size || definition.has("gridDim");
        total.uses(&Size) || (strides || !passes_size) && total.constant().is_none_or(|it| it > 0)
    });
    let shared =
        launch.configuration.get(2).map_or(Some(Number(0)), |it| evaluator.value(it.clone()));
    let guessed = around(instance, block, arguments);
    Geometry {
        grid: grid.unwrap_or(guessed.grid),
        shared: shared.map_or(guessed.shared, |bytes| Extent { sides: vec![bytes], is_own: true }),
        block: guessed.block,
    }
}

/// The blocks to try where no launch gives one, the most likely first.
pub fn blocks(instance: &Instance<'_>) -> Vec<Extent> {
    let definition = &instance.definition;
    let side = definition.block_side(&definition.evaluator(&instance.template_arguments));
    let bound = instance.max_threads.map(i64::from);
    let lines = [256, 128, 64, 32, 512, 1024].map(|threads| vec![threads]);
    let squares = [side.unwrap_or(16), 16, 32, 8];
    let shapes: Vec<_> = match (definition.dimensions_of("threadIdx"), definition.dimensions()) {
        (1, 1) => {
            bound.into_iter().chain(side).map(|it| vec![it]).chain([vec![]]).chain(lines).collect()
        }
        (1, _) => {
            // A thread may find its place in a square tile by dividing its index.
            let tile = side
                .filter(|_| definition.has(r"threadIdx\.x[/%]"))
                .and_then(|side| side.checked_mul(side));
            bound.into_iter().chain(tile).chain(side).map(|it| vec![it]).chain(lines).collect()
        }
        (2, _) => squares
            .map(|side| vec![side; 2])
            .into_iter()
            .chain([8, 4, 1].map(|rows| vec![32, rows]))
            .collect(),
        _ => [side.unwrap_or(8), 8, 4].map(|side| vec![side; 3]).into(),
    };
    let extent = |sides: Vec<i64>| match sides.is_empty() {
        true => Extent::guessed([Block]),
        false => Extent::guessed(Vec::from_iter(sides.into_iter().map(Number))),
    };
    let fits = |block: &Extent| {
        block
            .total()
            .at(Point { size: 0, block: BLOCKS[1] })
            .is_some_and(|it| it <= max_threads(instance))
    };
    let mut blocks = Vec::from_iter(shapes.into_iter().map(extent).filter(fits));
    blocks.extend(blocks.is_empty().then(|| extent(vec![max_threads(instance)])));
    blocks
}

/// A grid that covers the problem with `block`.
pub fn around(instance: &Instance<'_>, block: Extent, arguments: &[Argument]) -> Geometry {
    let definition = &instance.definition;
    let mut evaluator = definition.evaluator(&instance.template_arguments);
    for (parameter, argument) in instance.parameters.iter().zip(arguments) {
        if let Argument::Whole(value) = argument {
            evaluator.bind(parameter.name.as_deref(), value.clone());
        }
    }
    let cover = |count: Formula, side: Formula| count.with(Operator::DivideUp, side);
    let grid = match definition.dimensions_of("blockIdx") {
        1 if has_a_block_for_each_row(definition, instance) => vec![Size],
        1 => {
            let bound = definition.first_bound(&evaluator).filter(|bound| bound.uses(&Size));
            vec![cover(bound.unwrap_or(Size), block.sides[0].clone())]
        }
        used => {
            let tile = definition.block_side(&evaluator).map(Number);
            let side =
                |axis| tile.as_ref().or(block.sides.get(axis)).unwrap_or(&block.sides[0]).clone();
            (0..used).map(|axis| cover(Size, side(axis))).collect()
        }
    };
    // A trial finds the real amount. This is for a kernel that gets no trial.
    let shared = match definition.has("extern __shared__") {
        true => Formula::product([Number(16), block.total()]),
        false => Number(0),
    };
    Geometry { grid: Extent::guessed(grid), shared: Extent::guessed([shared]), block }
}

/// Whether the block's index is used alone or times a parameter, and never to number threads.
fn has_a_block_for_each_row(definition: &Definition<'_>, instance: &Instance<'_>) -> bool {
    let names = instance.parameters.iter().filter_map(|parameter| parameter.name.as_deref());
    let names = Vec::from_iter(names.map(regex::escape)).join("|");
    let is_row = format!(r"=blockIdx\.x[;,]|blockIdx\.x\*({names})\b");
    definition.has(&is_row) && !definition.has(r"\*\(?blockDim|blockDim\.x\*|gridDim")
}
