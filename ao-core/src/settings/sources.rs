//! Each setting in force, and the file that it comes from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Settings, SettingsFile};
use crate::ProjectId;

/// One setting's value, and why it has that.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SettingInForce {
    /// Its dotted key.
    pub key: String,
    /// Null if it is not set.
    pub value: Value,
    /// The files that set it, or none for a default. Only `disposable` can have several.
    pub sources: Vec<String>,
}

impl Settings {
    /// These settings key by key, given the files that they were merged from, each with its name.
    /// Of the agents' profiles, it lists only what those files set.
    #[doc(hidden)]
    pub fn in_force(
        &self,
        (user_name, user): (&str, &SettingsFile),
        project: Option<(&ProjectId, &str, &SettingsFile)>,
    ) -> Vec<SettingInForce> {
        let mut shared = json!(user.table);
        let projects =
            shared.as_object_mut().and_then(|table| table.remove("projects")).unwrap_or_default();
        let mut layers = vec![(user_name.to_owned(), shared)];
        if let Some((id, name, file)) = project {
            layers.push((name.to_owned(), json!(file.table)));
            let own = projects.get(id.as_str()).cloned();
            layers.extend(own.map(|own| (format!("{user_name}, [projects.{id}]"), own)));
        }
        let unsourced = |(key, value): (String, Value)| {
            (key.clone(), SettingInForce { key, value, sources: Vec::new() })
        };
        let mut all: BTreeMap<_, _> = leaves(json!(self)).into_iter().map(unsourced).collect();
        for (name, layer) in layers {
            for (key, value) in leaves(layer) {
                let setting =
                    all.entry(key.clone()).or_insert_with(|| unsourced((key, Value::Null)).1);
                if setting.key != "disposable" {
                    (setting.value, setting.sources) = (value, Vec::new());
                }
                setting.sources.push(name.clone());
            }
        }
        all.into_values().collect()
    }
}

fn leaves(table: Value) -> Vec<(String, Value)> {
    let Value::Object(table) = table else { return Vec::new() };
    let of_entry = |(key, value): (String, Value)| match value {
        Value::Object(_) => leaves(value)
            .into_iter()
            .map(|(inner, value)| (format!("{key}.{inner}"), value))
            .collect(),
        value => vec![(key, value)],
    };
    table.into_iter().flat_map(of_entry).collect()
}
