//! NVBench's command-line syntax for values: `N=8`, `N=[8,16]`, `N[pow2]=[16:24:2]`.

use std::str::FromStr;

use super::axis::{Axis, AxisKind, AxisValue};
use super::space::{MAX_POINTS, Space};
use super::{Error, Result};

pub const HELP: &str = "\
An axis flag replaces the values of one of a benchmark's axes:

  -a N=8                    one value
  -a 'N=[8,16,32]'          a list
  -a 'N=[8:32]'             a range, with its end, in steps of 1
  -a 'X=[0:1:0.25]'         a range with a step
  -a 'N[pow2]=[16:24:2]'    exponents of two: 2^16, 2^18, ... 2^24
  -a 'T=[Tile<4,8>,float]'  two strings: a comma in brackets does not separate
  -a 'T=[\"a,b\",c]'          nor does one in quotes

Strings have no ranges. Their brackets are <>, (), [] and {}. Quotes of either kind
around a whole value are taken off, so to keep one kind, put the other around it.
Before the first -b the flag applies to every benchmark; after a -b, to that one.";

/// New values for an axis, which can be read only once the axis's type is known.
#[derive(Debug, Clone)]
pub struct AxisOverride {
    pub name: String,
    pow2: bool,
    values: String,
}

impl FromStr for AxisOverride {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let Some((name, values)) = text.split_once('=') else {
            bail!(Value, "write an axis as NAME=VALUE or 'NAME=[A,B]'; --help-axis has more");
        };
        let flagged = name.trim().strip_suffix(']').and_then(|name| name.rsplit_once('['));
        let (name, pow2) = match flagged {
            Some((name, flag)) if flag.trim() == "pow2" => (name, true),
            Some((_, flag)) => bail!(Value, "unknown axis flag [{flag}]; the only one is [pow2]"),
            None => (name, false),
        };
        Ok(Self { name: name.trim().into(), pow2, values: values.trim().into() })
    }
}

impl AxisOverride {
    pub fn apply(&self, space: &mut Space) -> Result<()> {
        let kind = match (space.axes()[space.position(&self.name)?].kind, self.pow2) {
            (AxisKind::Int64 | AxisKind::PowerOfTwo, true) => AxisKind::PowerOfTwo,
            (AxisKind::PowerOfTwo, false) => AxisKind::Int64,
            (kind, false) => kind,
            (kind, true) => bail!(
                Value,
                "[pow2] is for integer axes, and '{}' is {}",
                self.name,
                kind.type_name()
            ),
        };
        let values = parse_values(&self.values, kind)
            .map_err(|error| error.context(format!("axis '{}'", self.name)))?;
        space.replace(Axis::new(&self.name, kind, values)?)
    }
}

/// One value, `[a,b,c]`, or for numbers `[first:last]` or `[first:last:step]`.
pub fn parse_values(text: &str, kind: AxisKind) -> Result<Vec<AxisValue>> {
    let value = |text: &str| parse_value(text.trim(), kind);
    let Some(opened) = text.strip_prefix('[') else { return Ok(vec![value(text)?]) };
    let Some(inside) = opened.strip_suffix(']') else {
        bail!(Value, "'{text}' has no closing ]; quote the whole flag if it has spaces");
    };
    if inside.trim().is_empty() {
        return Ok(Vec::new());
    }
    if kind == AxisKind::String {
        return split_list(inside).into_iter().map(value).collect();
    }
    if !inside.contains(':') {
        return inside.split(',').map(value).collect();
    }
    let mut parts = inside.split(':').map(value).collect::<Result<Vec<_>>>()?;
    if kind != AxisKind::Float64 {
        // A range of floats is rounded and may pass its end, which `[0:1e3:600]` does not mean.
        if let Some(AxisValue::Float(last)) = parts.get_mut(1) {
            *last = last.floor();
        }
        for part in &mut parts {
            *part = AxisKind::Int64.accept(part.clone()).unwrap_or(part.clone());
        }
    }
    match &parts[..] {
        [first, last] => range(first, last, &AxisValue::Int(1)),
        [first, last, step] => range(first, last, step),
        _ => bail!(Value, "a range is [FIRST:LAST] or [FIRST:LAST:STEP], not '{text}'"),
    }
}

/// Splits at the commas outside brackets and quotes. A bracket or quote left open, as in `a<b` or
/// `it's`, is a character like any other.
fn split_list(text: &str) -> Vec<&str> {
    let bytes = text.as_bytes();
    // A closing bracket takes back the commas since its opening one.
    let (mut commas, mut open) = (Vec::new(), Vec::<(u8, usize)>::new());
    let mut at = 0;
    while let Some(&byte) = bytes.get(at) {
        let before = at.checked_sub(1).map(|before| bytes[before]);
        match byte {
            b',' => commas.push(at),
            b'"' | b'\'' if !before.is_some_and(|it| it.is_ascii_alphanumeric()) => {
                at += bytes[at + 1..].iter().position(|it| *it == byte).map_or(0, |end| end + 1);
            }
            b'<' | b'>' if bytes.get(at + 1) == Some(&b'=') => {}
            b'>' if before == Some(b'-') => {}
            b'<' => open.push((b'>', commas.len())),
            b'(' => open.push((b')', commas.len())),
            b'[' => open.push((b']', commas.len())),
            b'{' => open.push((b'}', commas.len())),
            // The `>` in `f(a>b)` closes nothing outside the parentheses.
            b'>' if open.last().is_none_or(|(closing, _)| *closing != byte) => {}
            b'>' | b')' | b']' | b'}' => {
                if let Some(depth) = open.iter().rposition(|(closing, _)| *closing == byte) {
                    commas.truncate(open[depth].1);
                    open.truncate(depth);
                }
            }
            _ => {}
        }
        at += 1;
    }
    let starts = [0].into_iter().chain(commas.iter().map(|comma| comma + 1));
    starts.zip(commas.iter().chain([&text.len()])).map(|(start, &end)| &text[start..end]).collect()
}

fn unquoted(text: &str) -> &str {
    let inside =
        |quote| text.strip_prefix(quote)?.strip_suffix(quote).filter(|it| !it.contains(quote));
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn parse_value(text: &str, kind: AxisKind) -> Result<AxisValue> {
    if kind == AxisKind::String {
        return Ok(AxisValue::Text(unquoted(text).into()));
    }
    if kind == AxisKind::Bool {
        return text
            .parse()
            .map(AxisValue::Bool)
            .map_err(|_| error!(Value, "'{text}' is not true or false"));
    }
    (text.parse().map(AxisValue::Int).or_else(|_| text.parse().map(AxisValue::Float))).map_err(
        |_| error!(Value, "'{text}' is not a number; several values go in brackets, as in [1,2]"),
    )
}

/// The values from `first` up to and including `last`.
pub fn range(first: &AxisValue, last: &AxisValue, step: &AxisValue) -> Result<Vec<AxisValue>> {
    let finite = |value: &AxisValue| match value {
        AxisValue::Int(value) => Ok(*value as f64),
        AxisValue::Float(value) if value.is_finite() => Ok(*value),
        other => Err(error!(Value, "a range needs finite numbers, not '{other}'")),
    };
    let (from, to, by) = (finite(first)?, finite(last)?, finite(step)?);
    if by <= 0.0 {
        bail!(Value, "the step is {step}, and must be above 0");
    }
    if to < from {
        bail!(Value, "the range from {first} to {last} is empty; ranges ascend");
    }
    if (to - from) / by >= MAX_POINTS as f64 {
        bail!(
            Value,
            "the range from {first} to {last} makes more than 10 million states; raise its step"
        );
    }
    if let (AxisValue::Int(first), AxisValue::Int(last), AxisValue::Int(step)) = (first, last, step)
    {
        return Ok((*first..=*last).step_by(*step as usize).map(AxisValue::Int).collect());
    }
    // As in NVBench, the last value may pass the end by less than half a step.
    let count = ((to - from) / by + 0.5).ceil() as usize;
    // Rounded, so that three steps of 0.1 give the 0.3 that a list would.
    let tidy = |value: f64| {
        if value == from && matches!(first, AxisValue::Int(_)) {
            from
        } else if value.abs() <= by.min(from.abs()) * 1e-12 {
            0.0
        } else {
            format!("{value:.14e}").parse().unwrap_or(value)
        }
    };
    Ok((0..count).map(|steps| AxisValue::Float(tidy(from + steps as f64 * by))).collect())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn applied(kind: AxisKind, flag: &str) -> Result<Axis> {
        let first =
            if kind == AxisKind::String { AxisValue::Text("a".into()) } else { AxisValue::Int(1) };
        let mut space = Space::default();
        space.add(Axis::new("N", kind, vec![first])?)?;
        flag.parse::<AxisOverride>()?.apply(&mut space)?;
        Ok(space.axes()[0].clone())
    }

    fn shown(kind: AxisKind, flag: &str) -> String {
        applied(kind, flag).unwrap().values.iter().map(|value| format!("{value} ")).collect()
    }

    #[test]
    fn reads_each_form() {
        assert_eq!(shown(AxisKind::Int64, " N [pow2] = [ 2 : 6 : 2 ] "), "4 16 64 ");
        assert_eq!(shown(AxisKind::PowerOfTwo, "N=[3, 1e3]"), "3 1000 ");
        assert_eq!(shown(AxisKind::Float64, "N=[-0.3:0.3:0.1]"), "-0.3 -0.2 -0.1 0 0.1 0.2 0.3 ");
        assert_eq!(shown(AxisKind::Float64, "N=[1:2]"), "1 2 ");
        assert_eq!(shown(AxisKind::String, "N=[a::b, c]"), "a::b c ");
        assert_eq!(applied(AxisKind::PowerOfTwo, "N=8").unwrap().kind, AxisKind::Int64);
    }

    #[test]
    fn a_list_of_strings_is_split_outside_brackets_and_quotes() {
        for (list, values) in [
            ("[A<B<1,2>,3>, f(x,y),{1,2},[3,4]]", "A<B<1,2>,3>|f(x,y)|{1,2}|[3,4]"),
            (r#"["a,b", 'c,]', '"d"', g("é,)")]"#, r#"a,b|c,]|"d"|g("é,)")"#),
            ("[a<b,it's,that's,(c]", "a<b|it's|that's|(c"),
            ("[x<=1,x>=2,S<(a>b),p->q,1>]", "x<=1|x>=2|S<(a>b),p->q,1>"),
            ("'[a,b]'", "[a,b]"),
        ] {
            let parsed = parse_values(list, AxisKind::String).unwrap();
            assert_eq!(Vec::from_iter(parsed.iter().map(ToString::to_string)).join("|"), values);
        }
    }

    #[test]
    fn a_range_of_integers_is_exact_however_they_are_written() {
        assert_eq!(shown(AxisKind::Int64, "N=[-03:0e1:05.]"), "-3 ");
        assert_eq!(shown(AxisKind::Int64, "N=[0:1e3:600]"), "0 600 ");
        assert_eq!(shown(AxisKind::PowerOfTwo, "N[pow2]=[1:2.9]"), "2 4 ");
        assert_eq!(shown(AxisKind::Int64, "N=[1000000000000001:2e15:1e15]"), "1000000000000001 ");
    }

    #[test]
    fn a_range_starts_at_its_first_value_however_large_the_step() {
        assert_eq!(shown(AxisKind::Float64, "N=[1e-15:1:0.5]"), "1e-15 0.500000000000001 1 ");
        assert_eq!(shown(AxisKind::Int64, "N=[11:24:184467440737095516151]"), "11 ");
    }

    proptest! {
        #![proptest_config(crate::model::seeded_proptest())]

        #[test]
        fn a_range_equals_its_list(first in -1000i64..1000, length in 0i64..200, step in 1i64..50) {
            let last = first + length;
            let list: Vec<_> = (first..=last).filter(|n| (n - first) % step == 0).map(|n| n.to_string()).collect();
            prop_assert_eq!(
                applied(AxisKind::Int64, &format!("N=[{first}:{last}:{step}]")).unwrap(),
                applied(AxisKind::Int64, &format!("N=[{}]", list.join(" , "))).unwrap()
            );
        }

        #[test]
        fn any_text_gives_values_or_a_reason(
            text in "N(\\[pow2\\])?=\\[?(-?[0-9]{1,3}|9223372036854775807|1e308|inf|nan|[,:. \\]é]){0,7}\\]?"
        ) {
            for kind in [AxisKind::Int64, AxisKind::Float64, AxisKind::String] {
                match applied(kind, &text) {
                    Ok(axis) => prop_assert!(axis.values.iter().all(|value| value.type_name() == kind.type_name())),
                    Err(error) => prop_assert!(error.message.contains("'N'"), "{}", error),
                }
            }
        }
    }
}
