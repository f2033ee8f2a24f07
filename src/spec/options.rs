//! `[bench.options]`. The keys and their help come from the declarations that the flags use.

use serde_json::{Value as Json, json};
use toml::de::DeValue;

use super::axes::{Values, is_arithmetic};
use super::form::{At, Definitions, FromToml, Named, Node, Property, object_schema};
use super::formula::{Bindings, Formula};
use crate::model::Result;
use crate::model::criterion::{self, PARAMETERS, Rule, position_of};
use crate::model::declaration::{Declaration, Setting, Unit};
use crate::model::options::OPTIONS;
use crate::sweep::Modifier;

const CRITERION: &str = "stopping_criterion";
const CRITERION_PARAMETERS: &str = "criterion_params";

/// These may stand in `[[bench]]` too, beside `tune`.
pub const SEARCH_KEYS: [&str; 3] = ["budget", "seed", "start"];

pub struct Options(pub Vec<At<Modifier>>);

/// An option's value that has not been checked.
pub struct Raw(At<Setting>);

impl Raw {
    pub fn option(&self, name: &str) -> At<Modifier> {
        At {
            value: Modifier::Option(name.into(), self.0.value.clone()),
            place: self.0.place.clone(),
        }
    }
}

impl FromToml for Raw {
    fn read(node: Node<'_>) -> Result<Self> {
        Ok(Self(At { value: setting(node, None)?, place: node.place() }))
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": ["integer", "string"] })
    }
}

/// One table of axes' values, or a list of them.
pub struct Starts(pub Vec<At<Modifier>>);

impl FromToml for Starts {
    fn read(node: Node<'_>) -> Result<Self> {
        let value = |(name, it): (At<String>, Values)| match &it.values[..] {
            [only] => Ok((name.value, only.clone())),
            _ => Err(it.written.blame(error!(Value, "a start has one value of an axis"))),
        };
        let start = |At { value: Named(values), place }: At<Named<Values>>| {
            let values = values.into_iter().map(value).collect::<Result<_>>()?;
            Ok(At { value: Modifier::Start(values), place })
        };
        Vec::read(node)?.into_iter().map(start).collect::<Result<_>>().map(Self)
    }

    fn schema(_: &mut Definitions) -> Json {
        let one =
            json!({ "type": "object", "additionalProperties": { "type": ["number", "string"] } });
        json!({ "anyOf": [{ "type": "array", "items": one }, one] })
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}

/// A spec launches kernels, so it always has a device.
fn options() -> impl Iterator<Item = &'static Declaration> {
    OPTIONS.iter().filter(|option| option.name != "is_cpu_only")
}

pub fn setting(node: Node<'_>, unit: Option<Unit>) -> Result<Setting> {
    Ok(match (node.value(), unit) {
        (DeValue::Boolean(on), _) => Setting::Switch(*on),
        (DeValue::String(text), _)
            if is_arithmetic(text)
                || matches!(unit, Some(Unit::Count | Unit::Runs | Unit::Number)) =>
        {
            Setting::Number(node.read::<Formula>()?.number(&Bindings::default())?.as_f64())
        }
        (DeValue::String(text), _) => Setting::Text(text.to_string()),
        _ => Setting::Number(node.number().ok_or_else(|| node.expected("one value"))?.as_f64()),
    })
}

fn parameter(key: At<&str>, node: Node<'_>) -> Result<At<Modifier>> {
    let declared = position_of(&key);
    let setting = setting(node, declared.map(|position| PARAMETERS[position].1.unit))?;
    let place = if declared.is_some() { node.place() } else { key.place };
    Ok(At { value: Modifier::CriterionParameter(key.value.into(), setting), place })
}

impl FromToml for Options {
    fn read(node: Node<'_>) -> Result<Self> {
        if let Some((key, _)) = node.entries()?.iter().find(|(key, _)| position_of(key).is_some()) {
            let name = key.value;
            return Err(key.blame(error!(Value, "write {CRITERION_PARAMETERS}.{name} for this")));
        }
        let keys =
            options().map(|option| option.name).chain(["start", CRITERION, CRITERION_PARAMETERS]);
        node.check_keys(&keys.collect::<Vec<_>>())?;

        let mut modifiers = node.field::<Starts>("start")?.0;
        for (option, node) in options().filter_map(|option| Some((option, node.get(option.name)?)))
        {
            let value = Modifier::Option(option.name.into(), setting(node, Some(option.unit))?);
            modifiers.push(At { value, place: node.place() });
        }
        if let Some(At { value, place }) = node.field::<Option<At<String>>>(CRITERION)? {
            let rule = place.blaming(|| Rule::named(&value))?;
            modifiers.push(At { value: Modifier::Criterion(rule), place });
        }
        for (key, node) in node.get(CRITERION_PARAMETERS).map_or(Ok(Vec::new()), Node::entries)? {
            modifiers.push(parameter(key, node)?);
        }
        Ok(Self(modifiers))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let optional = |key, schema| Property { key, schema, is_required: false };
        let declared = |option: &Declaration, help: &str| {
            let mut schema = match option.unit {
                Unit::Switch => json!({ "type": "boolean" }),
                Unit::Choice(choices) => json!({ "enum": choices }),
                _ => json!({ "type": ["number", "string"] }),
            };
            schema["description"] = help.into();
            optional(option.name, schema)
        };
        let parameters = (PARAMETERS.iter())
            .map(|(owner, parameter)| declared(parameter, &format!("{owner}: {}", parameter.help)));
        let mut parameters = object_schema(parameters.collect());
        parameters["description"] = "The stopping criterion's parameters".into();
        // Their names may be written with _ too.
        parameters["patternProperties"] = json!({ "_": { "type": ["number", "string"] } });
        let criterion = json!({ "enum": criterion::NAMES, "description": "When sampling stops" });
        let start = Property::of::<Starts>(
            "start",
            "Configurations for a search to try first",
            definitions,
        );
        let others =
            [start, optional(CRITERION, criterion), optional(CRITERION_PARAMETERS, parameters)];
        object_schema(options().map(|option| declared(option, option.help)).chain(others).collect())
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}
