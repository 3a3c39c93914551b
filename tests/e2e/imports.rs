//! Inside a crate, too, imports go one way: no file depends on itself through others.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use syn::{Item, UseTree, Visibility, visit::Visit};

use crate::{layout::OURS, source};

/// A path from the crate's root, such as `["store", "index"]`.
type Names = Vec<String>;

/// What one file defines, re-exports and uses. Its tests are left out.
#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    exported: Vec<Names>,
    used: Vec<Names>,
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let name = match item {
            Item::Mod(module) if module.ident == "tests" => return,
            Item::Use(import) => {
                let is_private = matches!(import.vis, Visibility::Inherited);
                let list = if is_private { &mut self.used } else { &mut self.exported };
                return flatten(&import.tree, Vec::new(), list);
            }
            Item::Struct(it) => Some(&it.ident),
            Item::Enum(it) => Some(&it.ident),
            Item::Trait(it) => Some(&it.ident),
            Item::Type(it) => Some(&it.ident),
            Item::Const(it) => Some(&it.ident),
            Item::Fn(it) => Some(&it.sig.ident),
            _ => None,
        };
        self.defined.extend(name.map(ToString::to_string));
        syn::visit::visit_item(self, item);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.used.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        syn::visit::visit_path(self, path);
    }
}

fn flatten(tree: &UseTree, before: Names, into: &mut Vec<Names>) {
    let with = |name: &dyn ToString| [&before[..], &[name.to_string()]].concat();
    match tree {
        UseTree::Path(path) => flatten(&path.tree, with(&path.ident), into),
        UseTree::Name(name) => into.push(with(&name.ident)),
        UseTree::Rename(rename) => into.push(with(&rename.ident)),
        UseTree::Glob(_) => into.push(with(&"*")),
        UseTree::Group(group) => {
            group.items.iter().for_each(|it| flatten(it, before.clone(), into))
        }
    }
}

fn read_modules(folder: &Path, parent: &[String], into: &mut BTreeMap<Names, Module>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_parent = ["mod", "lib", "main"].contains(&&*stem);
        let names = if is_parent { parent.to_vec() } else { [parent, &[stem]].concat() };
        if path.is_dir() {
            read_modules(&path, &names, into);
        } else if path.extension().is_some_and(|it| it == "rs") && !path.ends_with("tests.rs") {
            let file = syn::parse_file(&fs::read_to_string(&path).unwrap()).unwrap();
            into.entry(names).or_default().visit_file(&file);
        }
    }
}

/// The module that defines what `path` names inside the module `at`, through any re-exports.
fn resolve(modules: &BTreeMap<Names, Module>, mut at: Names, path: &[String]) -> Option<Names> {
    for name in path {
        match name.as_str() {
            "crate" => at.clear(),
            "super" => drop(at.pop()),
            "self" | "*" => {}
            _ if modules.contains_key(&[&at[..], std::slice::from_ref(name)].concat()) => {
                at.push(name.clone())
            }
            _ => {
                let exported = modules[&at].exported.iter().find_map(|export| {
                    let (last, from) = export.split_last()?;
                    let is_ours = ["crate", "super", "self"].contains(&from.first()?.as_str())
                        || modules.contains_key(&[&at[..], &from[..1]].concat());
                    let path = [from, std::slice::from_ref(name)].concat();
                    let found = (is_ours && (last == name || last == "*"))
                        .then(|| resolve(modules, at.clone(), &path))??;
                    (last == name || modules[&found].defined.contains(name)).then_some(found)
                });
                return exported.or(Some(at));
            }
        }
    }
    Some(at)
}

/// The files that are part of a circle of imports, each with the files there that it uses.
fn circles(folder: &Path) -> BTreeMap<String, BTreeSet<String>> {
    let mut modules = BTreeMap::new();
    read_modules(folder, &[], &mut modules);
    let uses = |(at, module): (&Names, &Module)| {
        let found = module.used.iter().filter_map(|path| resolve(&modules, at.clone(), path));
        (at.join("::"), found.filter(|other| other != at).map(|it| it.join("::")).collect())
    };
    let mut graph: BTreeMap<String, BTreeSet<String>> = modules.iter().map(uses).collect();
    // A file that uses nothing, or that nothing uses, is in no circle.
    loop {
        let before = graph.clone();
        graph.retain(|name, used| {
            used.retain(|other| before.contains_key(other));
            !used.is_empty() && before.values().any(|others| others.contains(name))
        });
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let mut found = BTreeMap::from(OURS.map(|name| (name, circles(&source(name).join("src")))));
    found.retain(|_, circles| !circles.is_empty());
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("a.rs", "pub struct A(crate::b::B);"),
        ("b.rs", "use crate::A; pub struct B;"),
        ("c.rs", "use super::{A, b::B};"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(circles(folder.path()).into_keys().collect::<Vec<_>>(), ["a", "b"]);
}
