//! Stores the fake's objects, and answers GraphQL queries about them.
//!
//! An object is JSON with the field names of GitHub's schema. It points at another with
//! `{"ref": ID}`, and an array is served as a connection.

use std::{collections::HashMap, time::SystemTime};

use ao_core::Timestamp;
use graphql_parser::query::{
    self as ast, Definition, OperationDefinition, Selection, TypeCondition,
};
use serde_json::{Map, Value, json};

pub(super) const NOT_ACCESSIBLE: &str = "Resource not accessible by personal access token";

type Field<'a> = ast::Field<'a, &'a str>;
type Selections<'a> = ast::SelectionSet<'a, &'a str>;
type Fragments<'a> = HashMap<&'a str, &'a Selections<'a>>;

#[derive(Debug, Default)]
pub(super) struct Graph {
    pub(super) objects: HashMap<String, Value>,
    /// The id of a repo by each name that it has had, in lower case.
    pub(super) names: HashMap<String, String>,
    pub(super) page_size: Option<usize>,
    /// The types and fields that the token may not read.
    pub(super) forbidden: Vec<&'static str>,
}

pub(super) fn link(id: &str) -> Value {
    json!({ "ref": id })
}

/// The time in whole seconds, as GitHub gives it.
pub(super) fn now() -> Value {
    json!(Timestamp::from_millis(Timestamp::from(SystemTime::now()).as_millis() / 1000 * 1000))
}

impl Graph {
    /// Returns the new object's id.
    pub(super) fn add(&mut self, type_name: &str, mut object: Value) -> String {
        // GitHub's job ids have outgrown 32 bits.
        let number = 30_000_000_000 + self.objects.len() as u64;
        let id = format!("{type_name}_{number}");
        object["__typename"] = json!(type_name);
        object["id"] = json!(id);
        object["databaseId"] = json!(number);
        self.objects.insert(id.clone(), object);
        id
    }

    pub(super) fn object(&mut self, id: &str) -> &mut Value {
        self.objects.get_mut(id).expect("an object of this fake")
    }

    pub(super) fn list(&mut self, id: &str, field: &str) -> &mut Vec<Value> {
        self.object(id)[field].as_array_mut().expect("a list")
    }

    pub(super) fn finish(&mut self, id: &str, state: &str) {
        let object = self.object(id);
        object["state"] = json!(state);
        object["closedAt"] = if state == "OPEN" { Value::Null } else { now() };
    }

    /// The reply, and the cost in points.
    pub(super) fn execute(&mut self, text: &str) -> (Value, u64) {
        let refuse = |message: &str| (json!({ "errors": [{ "message": message }] }), 0);
        let Ok(document) = ast::parse_query::<&str>(text) else { return refuse("Parse error") };
        let (mut fragments, mut root) = (Fragments::new(), None);
        for definition in &document.definitions {
            match definition {
                Definition::Fragment(f) => drop(fragments.insert(f.name, &f.selection_set)),
                Definition::Operation(OperationDefinition::Query(q)) => {
                    root = Some(&q.selection_set)
                }
                Definition::Operation(OperationDefinition::Mutation(m)) => {
                    root = Some(&m.selection_set)
                }
                Definition::Operation(_) => {}
            }
        }
        let Some(root) = root else { return refuse("No operation") };
        let mut run = Run { fragments, path: Vec::new(), errors: Vec::new() };
        let mut top = json!({});
        if let Some(Selection::Field(field)) = root.items.first()
            && field.name.contains("PullRequest")
        {
            top[field.name] =
                self.mutate(field.name, &argument(field, "input")).unwrap_or_else(|message| {
                    run.errors.push(
                    json!({ "type": "UNPROCESSABLE", "path": [field.name], "message": message }),
                );
                    Value::Null
                });
        }
        let mut reply = json!({ "data": run.select(self, &top, root) });
        if !run.errors.is_empty() {
            reply["errors"] = json!(run.errors);
        }
        (reply, ((lists_needed(root, &run.fragments) + 50) / 100).max(1))
    }

    /// The token's user is an admin, whom no rule of the repo stops.
    fn mutate(&mut self, name: &str, input: &Value) -> Result<Value, &'static str> {
        if name == "createPullRequest" {
            let text = |field: &str| input[field].as_str().unwrap_or_default();
            let branch = text("headRefName").rsplit(':').next().unwrap_or_default();
            let id = self.open_pull(text("repositoryId"), text("headRepositoryId"), branch, "");
            let pull = self.object(&id);
            for (field, given) in [
                ("title", "title"),
                ("body", "body"),
                ("isDraft", "draft"),
                ("baseRefName", "baseRefName"),
            ] {
                pull[field] = input[given].clone();
            }
            return Ok(json!({ "pullRequest": link(&id) }));
        }
        let id = input["pullRequestId"].as_str().or(input["id"].as_str()).unwrap_or_default();
        let pull = self.objects.get_mut(id).ok_or("Could not resolve to a node")?;
        if input.get("expectedHeadOid").is_some_and(|head| *head != pull["headRefOid"]) {
            return Err("Head branch was modified");
        }
        if pull["state"] != "OPEN" || pull["mergeable"] != "MERGEABLE" {
            return Err("Pull Request is not mergeable");
        }
        pull["mergeMethod"] = input["mergeMethod"].clone();
        match name {
            "enablePullRequestAutoMerge" => {
                pull["autoMergeRequest"] = json!({ "enabledAt": now() })
            }
            "disablePullRequestAutoMerge" => pull["autoMergeRequest"] = Value::Null,
            "enqueuePullRequest" => pull["isInMergeQueue"] = json!(true),
            "dequeuePullRequest" => pull["isInMergeQueue"] = json!(false),
            _ => self.finish(id, "MERGED"),
        }
        Ok(json!({ "pullRequest": link(id) }))
    }

    /// Opens a pull request into `main`, and returns its id.
    pub(super) fn open_pull(&mut self, repo: &str, fork: &str, branch: &str, head: &str) -> String {
        let pull = json!({
            "title": format!("Work on {branch}"), "isDraft": false, "totalCommentsCount": 0,
            "headRefName": branch, "headRefOid": head, "headRepository": link(fork),
            "baseRefName": "main", "mergeable": "MERGEABLE", "mergeStateStatus": "CLEAN",
            "isMergeQueueEnabled": false, "isInMergeQueue": false,
            "reviewRequests": [], "latestOpinionatedReviews": [], "reviewThreads": [], "reviews": [],
        });
        self.open(repo, ["PullRequest", "pullRequests", "pull"], pull)
    }

    /// Adds an issue or a pull request to a repo, and returns its id.
    pub(super) fn open(
        &mut self,
        repo: &str,
        [type_name, list, folder]: [&str; 3],
        mut item: Value,
    ) -> String {
        let number = self.list(repo, "pullRequests").len() + self.list(repo, "issues").len() + 1;
        let url = self.object(repo)["url"].as_str().unwrap_or_default().to_owned();
        (item["number"], item["url"]) = (json!(number), json!(format!("{url}/{folder}/{number}")));
        (item["state"], item["createdAt"], item["updatedAt"]) = (json!("OPEN"), now(), now());
        item["comments"] = json!([]);
        let id = self.add(type_name, item);
        self.list(repo, list).push(link(&id));
        self.object(repo)[format!("{list}/{number}")] = link(&id);
        id
    }

    fn follow<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["ref"].as_str().map_or(value, |id| &self.objects[id])
    }

    /// `None` if the field looks up something that does not exist.
    fn resolve(&self, object: &Value, field: &Field) -> Option<Value> {
        let text = |name| argument(field, name).as_str().map(String::from);
        let numbered = |list| object.get(format!("{list}/{}", argument(field, "number"))).cloned();
        match (field.name, &object[field.name]) {
            ("node", _) => {
                text("id").filter(|id| self.objects.contains_key(id)).map(|id| link(&id))
            }
            ("repository", _) => {
                let name = format!("{}/{}", text("owner")?, text("name")?).to_lowercase();
                self.names.get(&name).map(|id| link(id))
            }
            ("pullRequest", Value::Null) => numbered("pullRequests"),
            ("issue", _) => numbered("issues"),
            ("collaborators", _) => {
                let is_writer = object["writers"].as_array()?.contains(&argument(field, "login"));
                let edges = Vec::from_iter(is_writer.then(|| json!({ "permission": "WRITE" })));
                Some(json!({ "edges": edges }))
            }
            (name, Value::Array(items)) if !matches!(name, "nodes" | "edges") => {
                let (branch, states) = (argument(field, "headRefName"), argument(field, "states"));
                let is_wanted = |item: &&Value| {
                    let item = self.follow(item);
                    let labels = argument(field, "labels");
                    labels.as_array().is_none_or(|labels| labels.contains(&item["label"]))
                        && (branch.is_null() || item["headRefName"] == branch)
                        && states.as_array().is_none_or(|states| states.contains(&item["state"]))
                };
                let items: Vec<_> = items.iter().filter(is_wanted).collect();
                let start = text("after").and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
                let first = argument(field, "first").as_u64().unwrap_or_default() as usize;
                let end = items.len().min(start + first.min(self.page_size.unwrap_or(100)));
                let page =
                    json!({ "hasNextPage": end < items.len(), "endCursor": end.to_string() });
                Some(
                    json!({ "totalCount": items.len(), "pageInfo": page, "nodes": items.get(start..end) }),
                )
            }
            (_, value) => Some(value.clone()),
        }
    }
}

/// The execution of one query.
struct Run<'a> {
    fragments: Fragments<'a>,
    path: Vec<Value>,
    errors: Vec<Value>,
}

impl<'a> Run<'a> {
    /// Reports an error beside the data, and returns the null that takes the value's place.
    fn fail(&mut self, kind: &str, message: &str) -> Value {
        self.errors.push(json!({ "type": kind, "path": self.path, "message": message }));
        Value::Null
    }

    fn select(&mut self, graph: &Graph, value: &Value, selections: &'a Selections<'a>) -> Value {
        match graph.follow(value) {
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| {
                    self.path.push(json!(index));
                    let answer = self.select(graph, item, selections);
                    self.path.pop();
                    answer
                })
                .collect(),
            object if graph.forbidden.iter().any(|name| object["__typename"] == *name) => {
                self.fail("FORBIDDEN", NOT_ACCESSIBLE)
            }
            object @ Value::Object(_) => {
                let mut answer = Map::new();
                self.gather(graph, object, selections, &mut answer);
                Value::Object(answer)
            }
            scalar => scalar.clone(),
        }
    }

    fn gather(
        &mut self,
        graph: &Graph,
        object: &Value,
        selections: &'a Selections<'a>,
        answer: &mut Map<String, Value>,
    ) {
        for selection in &selections.items {
            match selection {
                Selection::Field(field) => {
                    let key = field.alias.unwrap_or(field.name);
                    self.path.push(json!(key));
                    let value = match graph.resolve(object, field) {
                        _ if graph.forbidden.contains(&field.name) => {
                            self.fail("FORBIDDEN", NOT_ACCESSIBLE)
                        }
                        Some(value) => value,
                        None => self.fail("NOT_FOUND", "Could not resolve"),
                    };
                    answer.insert(key.into(), self.select(graph, &value, &field.selection_set));
                    self.path.pop();
                }
                Selection::FragmentSpread(spread) => {
                    self.gather(graph, object, self.fragments[spread.fragment_name], answer);
                }
                Selection::InlineFragment(inline) => {
                    let fits = |TypeCondition::On(name): &TypeCondition<'a, &'a str>| {
                        object["__typename"] == *name
                    };
                    if inline.type_condition.as_ref().is_none_or(fits) {
                        self.gather(graph, object, &inline.selection_set, answer);
                    }
                }
            }
        }
    }
}

/// How GitHub measures a query: the number of lists that it would fetch if every list were full.
fn lists_needed<'a>(selections: &Selections<'a>, fragments: &Fragments<'a>) -> u64 {
    let needed = selections.items.iter().map(|selection| match selection {
        Selection::Field(field) => {
            let inside = lists_needed(&field.selection_set, fragments);
            let size = argument(field, "first").as_u64().or(argument(field, "last").as_u64());
            size.map_or(inside, |size| 1 + size * inside)
        }
        Selection::FragmentSpread(spread) => {
            lists_needed(fragments[spread.fragment_name], fragments)
        }
        Selection::InlineFragment(inline) => lists_needed(&inline.selection_set, fragments),
    });
    needed.sum()
}

fn argument(field: &Field, name: &str) -> Value {
    fn convert<'a>(value: &ast::Value<'a, &'a str>) -> Value {
        match value {
            ast::Value::Int(number) => json!(number.as_i64()),
            ast::Value::String(text) => json!(text),
            ast::Value::Boolean(flag) => json!(flag),
            ast::Value::Enum(name) => json!(name),
            ast::Value::List(items) => items.iter().map(convert).collect(),
            ast::Value::Object(fields) => {
                fields.iter().map(|(key, value)| (*key, convert(value))).collect()
            }
            _ => Value::Null,
        }
    }
    field
        .arguments
        .iter()
        .find(|(key, _)| *key == name)
        .map_or(Value::Null, |(_, value)| convert(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sizes are those of the worked example in GitHub's documentation: 5,101 lists.
    #[test]
    fn nested_lists_cost_what_github_says() {
        let query = "query { viewer { repositories(first: 100) { nodes { \
            issues(first: 50) { nodes { labels(first: 60) { nodes { id } } } } } } } }";
        assert_eq!(Graph::default().execute(query).1, 51);
    }
}
