//! Merging a profile's values with the user's own, where the agent would keep only one of them.
//!
//! Texts are joined, lists are appended and tables are merged key by key. The profile's part comes
//! first, and wins where two values cannot be merged.

use std::{
    collections::BTreeSet,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Environment, Error, ErrorCode, Result,
    ports::{Launch, Site},
};

/// The places where both the profile and the user may set a value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Merge {
    /// Flags that take text, of which the agent keeps only the last.
    pub flags: Vec<String>,
    /// Variables that hold JSON.
    pub variables: Vec<String>,
    /// Keys that the profile sets with Codex's `-c`, and that the user's config files may set too.
    /// If there are any, each key that is given twice with `-c` is merged as well.
    pub codex_config: Vec<String>,
    /// Whether Claude Code's `--settings` is merged, and its status line shared with the user's own.
    pub claude_settings: bool,
}

impl Merge {
    /// Puts the user's values into `launch`. `user_env` is the environment without the profile's
    /// variables, and `read` gives the text of a file if there is one.
    pub fn apply(
        &self,
        launch: &mut Launch,
        user_env: &Environment,
        site: &Site,
        read: impl Fn(&Path) -> Option<String>,
    ) -> Result<()> {
        for flag in &self.flags {
            join_flag(&mut launch.argv, flag);
        }
        for name in &self.variables {
            let (ours, theirs) = (launch.env.get(name), user_env.get(name));
            if let Some((ours, theirs)) = ours.zip(theirs).filter(|(a, b)| a != b && !b.is_empty())
            {
                let value = merged(parse_json(name, ours)?, parse_json(name, theirs)?);
                launch.env.set(name, value.to_string());
            }
        }
        if self.claude_settings {
            merge_claude_settings(launch, site, &read)?;
        }
        if !self.codex_config.is_empty() {
            let layers = codex_layers(&launch.argv, user_env, site, read);
            merge_codex_overrides(&mut launch.argv, &self.codex_config, &layers);
        }
        Ok(())
    }
}

fn merged(ours: Value, theirs: Value) -> Value {
    match (ours, theirs) {
        (Value::String(ours), Value::String(theirs)) => format!("{ours}\n\n{theirs}").into(),
        (Value::Array(ours), Value::Array(theirs)) => [ours, theirs].concat().into(),
        (Value::Object(ours), Value::Object(mut theirs)) => {
            for (key, value) in ours {
                let other = theirs.remove(&key).unwrap_or_default();
                theirs.insert(key, merged(value, other));
            }
            theirs.into()
        }
        (ours, _) => ours,
    }
}

/// The error does not quote the value, which may hold a secret.
fn parse_json(variable: &str, text: &str) -> Result<Value> {
    json5::from_str(text).map_err(|_| {
        let message = format!("{variable} is not JSON, so the agent's profile cannot add to it");
        Error::new(ErrorCode::InvalidInput, message).hint("mend or unset it, and try again")
    })
}

/// One use of a flag: its value, and the words that hold the flag and the value.
struct FlagUse {
    value: String,
    words: Range<usize>,
}

/// Every use of a flag before `--`, as `--flag VALUE` or `--flag=VALUE`.
fn uses_of(argv: &[String], spellings: &[&str]) -> Vec<FlagUse> {
    let mut words = argv.iter().enumerate().take_while(|(_, word)| *word != "--");
    let mut uses = Vec::new();
    while let Some((first, word)) = words.next() {
        let value = match word.split_once('=') {
            Some((flag, value)) if spellings.contains(&flag) => Some((first, value)),
            _ if spellings.contains(&word.as_str()) => words.next().map(|(at, it)| (at, &**it)),
            _ => None,
        };
        uses.extend(
            value.map(|(last, it)| FlagUse { value: it.to_owned(), words: first..last + 1 }),
        );
    }
    uses
}

/// Puts one flag with `value` in the place of the first of `uses`, and removes the others.
fn replace_uses(argv: &mut Vec<String>, uses: &[FlagUse], flag: &str, value: String) {
    let Some((first, others)) = uses.split_first() else { return };
    for other in others.iter().rev() {
        argv.drain(other.words.clone());
    }
    argv.splice(first.words.clone(), [flag.to_owned(), value]);
}

fn join_flag(argv: &mut Vec<String>, flag: &str) {
    let uses = uses_of(argv, &[flag]);
    let texts: Vec<&str> = uses.iter().map(|it| it.value.as_str()).collect();
    replace_uses(argv, &uses, flag, texts.join("\n\n"));
}

/// Claude Code takes one `--settings` and has one status line. So the user's last flag is merged into
/// the profile's, whose status line passes its input on to the one that the user would have had.
fn merge_claude_settings(
    launch: &mut Launch,
    site: &Site,
    read: impl Fn(&Path) -> Option<String>,
) -> Result<()> {
    let uses = uses_of(&launch.argv, &["--settings"]);
    let Some((ours, others)) = uses.split_first() else { return Ok(()) };
    let load = |path: PathBuf| json5::from_str::<Value>(&read(&path)?).ok();
    let given = match others.last().map(|it| it.value.trim()) {
        None => Value::Null,
        Some(text) if text.starts_with('{') => parse_json("--settings", text)?,
        Some(path) => load(launch.directory.join(path)).ok_or_else(|| {
            Error::new(ErrorCode::InvalidInput, format!("--settings {path} is not a JSON file"))
                .hint("mend the file or the agent's `args`, and try again")
        })?,
    };
    let sources = uses_of(&launch.argv, &["--setting-sources"]).pop();
    let own = launch.env.get("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let own = own.or_else(|| Some(Path::new(launch.env.get("HOME")?).join(".claude")));
    let files = [
        ("local", Some(launch.directory.join(".claude/settings.local.json"))),
        ("local", Some(site.repo.checkout.join(".claude/settings.local.json"))),
        ("project", Some(launch.directory.join(".claude/settings.json"))),
        ("user", own.map(|folder| folder.join("settings.json"))),
    ];
    let files = files
        .into_iter()
        .filter(|(name, _)| sources.as_ref().is_none_or(|it| it.value.contains(name)))
        .filter_map(|(_, path)| load(path?));
    let theirs = std::iter::once(given.clone())
        .chain(files)
        .find_map(|it| Some(it["statusLine"]["command"].as_str()?.to_owned()));

    let ours = parse_json("--settings", &ours.value)?;
    let logging = ours["statusLine"]["command"].as_str().map(str::to_owned);
    let mut all = merged(ours, given);
    if let Some(logging) = logging {
        let showing = theirs.filter(|it| !it.trim().is_empty());
        let showing = showing.as_deref().unwrap_or("cat >/dev/null");
        all["statusLine"]["type"] = "command".into();
        all["statusLine"]["command"] = format!("{logging} | {{\n{showing}\n}}").into();
    }
    replace_uses(&mut launch.argv, &uses, "--settings", all.to_string());
    Ok(())
}

/// One of Codex's config files.
struct Layer {
    folder: PathBuf,
    config: Value,
}

impl Layer {
    /// Codex takes a relative path in a file from that file's folder, but one in `-c` from its own.
    fn get(&self, dotted_key: &str) -> Option<Value> {
        let absolute = |item: &Value| match item.as_str() {
            Some(path) if !path.starts_with('~') => self.folder.join(path).to_string_lossy().into(),
            _ => item.clone(),
        };
        match dotted_key.split('.').try_fold(&self.config, |table, key| table.get(key))? {
            Value::Array(paths) => Some(paths.iter().map(absolute).collect()),
            other => Some(other.clone()),
        }
    }
}

/// The config files that Codex will read, of which later ones win. It reports a broken one itself.
fn codex_layers(
    argv: &[String],
    env: &Environment,
    site: &Site,
    read: impl Fn(&Path) -> Option<String>,
) -> Vec<Layer> {
    let load = |folder: PathBuf, name: &str| {
        let config = toml::from_str(&read(&folder.join(name))?).ok()?;
        Some(Layer { folder, config })
    };
    let home = env.get("CODEX_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
    let home = home.or_else(|| Some(Path::new(env.get("HOME")?).join(".codex")));
    let profile = uses_of(argv, &["-p", "--profile"]).pop().map(|it| it.value + ".config.toml");
    let mut layers = Vec::from_iter(load("/etc/codex".into(), "config.toml"));
    for name in std::iter::once("config.toml").chain(profile.as_deref()) {
        layers.extend(home.clone().and_then(|home| load(home, name)));
    }
    // A repo that the user has not trusted must not widen its own sandbox through `ao`.
    let trust = [&site.path, &site.repo.checkout].into_iter().find_map(|path| {
        let path = path.to_str()?;
        layers.iter().rev().find_map(|it| it.config["projects"][path]["trust_level"].as_str())
    });
    if trust == Some("trusted") {
        layers.extend(load(site.path.join(".codex"), "config.toml"));
    }
    layers
}

fn merge_codex_overrides(argv: &mut Vec<String>, file_keys: &[String], layers: &[Layer]) {
    const SPELLINGS: &[&str] = &["-c", "--config"];
    let key_of = |it: &FlagUse| it.value.split('=').next().unwrap_or_default().trim().to_owned();
    let keys: BTreeSet<String> = uses_of(argv, SPELLINGS).iter().map(key_of).collect();
    for key in keys {
        let mut uses = uses_of(argv, SPELLINGS);
        uses.retain(|it| key_of(it) == key);
        let values: Vec<Value> = uses.iter().map(override_value).collect();
        // As in Codex, the user's last flag goes before all their files.
        let (ours, theirs) = match &values[..] {
            [ours] if file_keys.contains(&key) => {
                (ours, layers.iter().rev().find_map(|layer| layer.get(&key)))
            }
            [ours, .., theirs]
                if file_keys.contains(&key) || ours.is_array() || ours.is_object() =>
            {
                (ours, Some(theirs.clone()))
            }
            _ => continue,
        };
        let value = theirs.map(|theirs| toml::Value::try_from(merged(ours.clone(), theirs)));
        if let Some(Ok(value)) = value {
            replace_uses(argv, &uses, "-c", format!("{key}={value}"));
        }
    }
}

/// Codex reads the value of `-c KEY=VALUE` as TOML, or else as plain text.
fn override_value(flag: &FlagUse) -> Value {
    let text = flag.value.split_once('=').map_or("", |(_, text)| text.trim());
    let parsed = text.parse::<toml::Value>().ok().and_then(|value| value.try_into().ok());
    parsed.unwrap_or_else(|| text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ports::{Origin, Repo};

    const ROOTS: &str = "sandbox.roots";

    /// The launch for `argv` and the profile's variables, given the user's variables and files.
    fn apply(argv: &[&str], env: [&[(&str, &str)]; 2], files: &[(&str, &str)]) -> Result<Launch> {
        let merge = Merge {
            flags: vec!["--say".into()],
            variables: vec!["CONFIG".into()],
            codex_config: vec!["words".into(), ROOTS.into()],
            claude_settings: true,
        };
        let [ours, theirs] = env
            .map(|vars| vars.iter().copied().chain([("HOME", "/home")]).collect::<Environment>());
        let repo = Repo { checkout: "/app".into(), ..Repo::default() };
        let site = Site::new("app-1".parse()?, repo, "/w".into(), "b".into(), &Origin::default());
        let argv = argv.iter().map(|word| (*word).to_owned()).collect();
        let mut launch = Launch { argv, env: ours, ..Launch::default() };
        let read = |path: &Path| {
            files.iter().find(|(name, _)| path == Path::new(name)).map(|file| file.1.to_owned())
        };
        merge.apply(&mut launch, &theirs, &site, read).map(|()| launch)
    }

    fn argv(argv: &[&str], files: &[(&str, &str)]) -> Vec<String> {
        apply(argv, [&[], &[]], files).unwrap().argv
    }

    #[test]
    fn the_texts_of_one_flag_are_joined_and_the_prompt_is_left_alone() {
        let given = ["a", "--say", "ours", "-x", "--say=theirs", "--", "--say=prompt"];
        assert_eq!(argv(&given, &[]), ["a", "--say", "ours\n\ntheirs", "-x", "--", "--say=prompt"]);
    }

    #[test]
    fn a_variable_keeps_both_sides_or_names_its_fault() {
        let with =
            |theirs| apply(&[], [&[("CONFIG", r#"{"p":["a"]}"#)], &[("CONFIG", theirs)]], &[]);
        let both = with(r#"{"p": ["b"], /* mine */ "model": "m",}"#).unwrap().env;
        assert_eq!(
            both.get("CONFIG").unwrap().parse::<Value>().unwrap()["p"],
            Value::from(["a", "b"])
        );
        assert!(both.get("CONFIG").unwrap().contains(r#""model":"m""#));
        assert!(with("{secret").unwrap_err().message.starts_with("CONFIG is not JSON"));
    }

    #[test]
    fn claude_codes_status_line_passes_its_input_to_the_users_own() {
        let settings = |more: &[&str], files: &[(&str, &str)]| -> Value {
            let ours = ["--settings", r#"{"statusLine": {"command": "log"}}"#];
            let [_, settings] = argv(&[&ours, more].concat(), files).try_into().unwrap();
            settings.parse().unwrap()
        };
        let user = ("/home/.claude/settings.json", r#"{"statusLine": {"command": "mine"}}"#);
        let given = ("/given.json", r#"{"statusLine": {"command": "given"}, "model": "m"}"#);
        assert_eq!(settings(&[], &[user])["statusLine"]["command"], "log | {\nmine\n}");
        let both = settings(&["--settings=/given.json"], &[user, given]);
        assert_eq!(both["statusLine"]["command"], "log | {\ngiven\n}");
        assert_eq!(both["model"], "m");
    }

    #[test]
    fn codexs_keys_take_the_users_last_flag_or_else_their_topmost_file() {
        let ours = ["-c", r#"sandbox.roots=["/git"]"#];
        let roots = |more: &[&str], files: &[(&str, &str)]| argv(&[&ours, more].concat(), files);
        let user = ("/home/.codex/config.toml", "sandbox.roots = ['/mine', 'near']");
        let profile = ("/home/.codex/work.config.toml", "sandbox.roots = ['/work']");
        let project = ("/w/.codex/config.toml", "sandbox.roots = ['/repo']");
        let trusting = (user.0, "projects.'/app'.trust_level = 'trusted'");
        for (more, files, theirs) in [
            (&[][..], &[user, project][..], r#""/mine", "/home/.codex/near""#),
            (&["-p", "work"], &[user, profile], r#""/work""#),
            (&[], &[trusting, project], r#""/repo""#),
            (&["--config=sandbox.roots=['/flag']"], &[user], r#""/flag""#),
        ] {
            assert_eq!(roots(more, files)[1], format!(r#"{ROOTS}=["/git", {theirs}]"#));
        }
        assert_eq!(roots(&[], &[project]), ours);
    }

    #[test]
    fn other_keys_of_codex_are_merged_only_if_they_are_lists_or_tables() {
        let given = ["-c", "hooks=[1]", "-c", "model=a", "-c", "hooks=[2]", "-c", "model=b"];
        assert_eq!(argv(&given, &[]), ["-c", "hooks=[1, 2]", "-c", "model=a", "-c", "model=b"]);
    }
}
