//! The copies of a kernel's files that a compiler reads, in a work folder.

use super::choice::Choice;
use super::prepare::lexer::{self, Token};
use super::prepare::{Edit, Outline, Selection, edited};
use super::sources::SourceFile;
use super::unit::{PLATFORM, Treatment, Unit, copy_name, line_directive};
use super::{cache, cpu, shim_headers};
use crate::model::Result;

pub(super) fn write(unit: &Unit<'_>, selection: &Selection<'_>) -> Result<()> {
    for (index, file) in unit.job.sources.files.iter().enumerate() {
        let (text, mut edits) = match unit.treatment {
            Treatment::Untouched => (file.text.clone(), Vec::new()),
            _ => selection.cut(index, &file.text),
        };
        let includes = include_edits(file, unit.treatment, selection).into_iter();
        edits.extend(includes.filter(|(range, _)| !text[range.clone()].trim().is_empty()));
        let text = if unit.treatment == Treatment::ForCpu {
            edits.extend(bounds_markers(&unit.outline, &unit.choice, index));
            cpu::adapt(&edited(&text, edits))
        } else {
            if unit.treatment == Treatment::ForNvrtc {
                edits.extend(nvrtc_edits(&text));
            }
            edited(&text, edits)
        };
        cache::write(
            &unit.work.join(copy_name(index)),
            line_directive(&file.name) + &text + "\n\n",
        )?;
    }
    Ok(())
}

/// Points each `#include` at the prepared copy or at the stand-in.
fn include_edits(file: &SourceFile, treatment: Treatment, selection: &Selection<'_>) -> Vec<Edit> {
    let edits = file.includes.iter().filter_map(|include| {
        let name = match include.file {
            Some(file) => copy_name(file),
            None if include.is_only_asked => return None,
            None => {
                shim_headers::replacement(&include.name, treatment.library()?, &selection.mentions)?
                    .into()
            }
        };
        Some((include.range.clone(), format!("\"{name}\"")))
    });
    edits.collect()
}

fn nvrtc_edits(text: &str) -> Vec<Edit> {
    let tokens = lexer::tokens(text).into_iter();
    let tokens = Vec::from_iter(
        tokens.flat_map(|token| token.directive().map_or(vec![token], |(_, all)| all)),
    );
    let named = tokens.iter().filter(|token| PLATFORM.iter().any(|(name, _)| *name == token.text));
    let renamed = named.map(|token| (token.start..token.start, "MOONWARP".into()));
    let marks = (0..tokens.len()).flat_map(|at| lambda_marks(&tokens[at..]));
    renamed.chain(marks.map(|mark| (mark.start..mark.end(), String::new()))).collect()
}

/// The `__device__` of `] __device__ (`. NVRTC refuses it, and has only device lambdas anyway.
fn lambda_marks<'a, 'b>(tokens: &'a [Token<'b>]) -> &'a [Token<'b>] {
    let [Token { text: "]", .. }, rest @ ..] = tokens else { return &[] };
    let count = rest.iter().take_while(|it| matches!(it.text, "__device__" | "__host__")).count();
    let (marks, after) = rest.split_at(count);
    let is_lambda = after.first().is_some_and(|open| open.text == "(");
    if is_lambda && marks.iter().any(|mark| mark.text == "__device__") { marks } else { &[] }
}

/// On `cpu` the bounds become a symbol, made by a statement at the start of the kernel.
fn bounds_markers(outline: &Outline, choice: &Choice, file: usize) -> Vec<Edit> {
    let definitions = outline.kernels().filter(|(each, _)| each.file == file && choice.is(each));
    let markers = definitions.filter_map(|(_, kernel)| {
        let marker = format!("MOONWARP_NOTE_BOUNDS{};", kernel.launch_bounds.as_ref()?);
        Some((kernel.body_start..kernel.body_start, marker))
    });
    markers.collect()
}
