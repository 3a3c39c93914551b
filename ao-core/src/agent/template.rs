//! Text with placeholders, such as `--model={model}`.
//!
//! Only the known names are placeholders, so JSON and shell braces need no escape. `{x:json}` is
//! the value as a JSON string, which TOML reads too. `{{x}}` is the text `{x}`.

use std::{collections::BTreeMap, sync::LazyLock};

use regex_lite::{Captures, Regex};
use serde::{Deserialize, Serialize};

pub const NAMES: [&str; 16] = [
    "prompt",
    "model",
    "conversation",
    "instructions",
    "session",
    "worktree",
    "cwd",
    "project",
    "git_dir",
    "commit_dirs",
    "state",
    "home",
    "mcp",
    "common",
    "args",
    "permission",
];

static BRACED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\{\{([a-z_]+(?::json)?)\}\}|\{([a-z_]+)(:json)?\}").expect("the pattern is valid")
});

pub type Values = BTreeMap<&'static str, String>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Template(String);

fn is_known(name: &str) -> bool {
    NAMES.contains(&name.trim_end_matches(":json"))
}

impl Template {
    /// The template that renders as exactly `text`.
    pub fn literal(text: &str) -> Self {
        static SINGLY_BRACED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\{[a-z_]+(?::json)?\}").expect("the pattern is valid"));
        Self(SINGLY_BRACED.replace_all(text, "{$0}").into_owned())
    }

    /// One pass, so a value is never read as a template.
    pub fn render(&self, values: &Values) -> String {
        let replace =
            |found: &Captures<'_>| match (found.get(1), found.get(2).map(|name| name.as_str())) {
                (Some(escaped), _) => format!("{{{}}}", escaped.as_str()),
                (None, Some(name)) if is_known(name) => {
                    let value = values.get(name).cloned().unwrap_or_default();
                    // JSON lets DEL through, and TOML does not.
                    if found.get(3).is_some() {
                        serde_json::Value::from(value).to_string().replace('\x7f', "\\u007f")
                    } else {
                        value
                    }
                }
                (None, _) => found[0].to_owned(),
            };
        BRACED.replace_all(&self.0, replace).into_owned()
    }

    /// Whether it is this placeholder and nothing else.
    pub fn is(&self, name: &str) -> bool {
        self.0.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) == Some(name)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.braced().any(|used| used == name)
    }

    pub fn is_filled(&self, values: &Values) -> bool {
        self.braced()
            .filter(|name| is_known(name))
            .all(|name| values.get(name).is_some_and(|value| !value.is_empty()))
    }

    fn braced(&self) -> impl Iterator<Item = &str> {
        BRACED.captures_iter(&self.0).filter_map(|found| Some(found.get(2)?.as_str()))
    }
}

impl TryFrom<String> for Template {
    type Error = String;

    /// Refuses what is surely a slip for a placeholder, such as `{promt}`.
    fn try_from(text: String) -> Result<Self, String> {
        let template = Self(text);
        let is_slip = |name: &str, known: &str| {
            name.len() > 4 && strsim::damerau_levenshtein(name, known) == 1
        };
        let mut unknown = template
            .braced()
            .filter(|name| !is_known(name) && !template.0.contains(&format!("${{{name}}}")));
        let slip = unknown.find_map(|name| {
            NAMES
                .iter()
                .find(|known| is_slip(name, known))
                .map(|known| format!("{{{name}}} is not a placeholder, but {{{known}}} is"))
        });
        drop(unknown);
        slip.map_or(Ok(template), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(template: &str) -> String {
        Template::try_from(template.to_owned())
            .unwrap()
            .render(&Values::from([("prompt", "a \"{model}\"".into()), ("model", "m".into())]))
    }

    #[test]
    fn values_are_inserted_once_and_other_braces_stay() {
        assert_eq!(
            render(r#"{"p":{prompt:json}} {model} ${x} {print} {{model}}"#),
            r#"{"p":"a \"{model}\""} m ${x} {print} {model}"#
        );
    }

    #[test]
    fn a_literal_renders_as_itself_also_after_it_was_stored() {
        for text in [
            "{prompt}",
            "{{prompt}}",
            "{{{promt}}}",
            "{{prompt}",
            "{prompt}}",
            "awk '{print}' ${model:json}",
        ] {
            assert_eq!(render(&Template::literal(text).0), text);
        }
    }

    #[test]
    fn a_misspelt_placeholder_is_refused() {
        assert_eq!(
            Template::try_from("{promt}".to_owned()).unwrap_err(),
            "{promt} is not a placeholder, but {prompt} is"
        );
    }
}
