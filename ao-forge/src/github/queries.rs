//! Builds the GraphQL queries.
//!
//! GitHub charges a point for each hundred lists that a query could have to fetch. The size of a
//! list is free, but a list inside a list counts once for each item. So no query here nests them.

use serde_json::Value;

const REPO: &str = "id nameWithOwner parent { id nameWithOwner }";
/// The fields that reviews and all kinds of comment have in common.
const COMMENT: &str =
    "id body url publishedAt isMinimized viewerDidAuthor author { __typename login }";
/// Leaves out the drafts of the token's user.
const SUBMITTED: &str = "states: [APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED]";

/// A field whose items come in pages. GraphQL calls it a connection.
pub(super) struct List {
    /// The type that has the field.
    owner_type: &'static str,
    pub(super) field: &'static str,
    arguments: String,
    item_fields: String,
}

impl List {
    fn new(owner_type: &'static str, field: &'static str, item_fields: impl Into<String>) -> Self {
        Self { owner_type, field, arguments: String::new(), item_fields: item_fields.into() }
    }

    pub(super) fn pulls_from(branch: &str) -> Self {
        let arguments = format!(", headRefName: {}", literal(branch));
        Self { arguments, ..Self::new("Repository", "pullRequests", "number state closedAt") }
    }

    pub(super) fn checks() -> Self {
        let fields = "__typename \
            ... on CheckRun { databaseId name conclusion title detailsUrl \
                checkSuite { databaseId workflowRun { event workflow { databaseId name } } } } \
            ... on StatusContext { context state description targetUrl }";
        Self::new("StatusCheckRollup", "contexts", fields)
    }

    pub(super) fn reviews() -> Self {
        let fields = format!("{COMMENT} state authorCanPushToRepository");
        Self { arguments: format!(", {SUBMITTED}"), ..Self::new("PullRequest", "reviews", fields) }
    }

    /// Each reviewer's latest approval or request for changes.
    pub(super) fn verdicts() -> Self {
        Self::new("PullRequest", "latestOpinionatedReviews", Self::reviews().item_fields)
    }

    pub(super) fn threads() -> Self {
        Self::new("PullRequest", "reviewThreads", "id isResolved path line originalLine")
    }

    pub(super) fn thread_comments() -> Self {
        let fields = format!("{COMMENT} state pullRequestReview {{ authorCanPushToRepository }}");
        Self::new("PullRequestReviewThread", "comments", fields)
    }

    /// The comments on an `Issue` or a `PullRequest`.
    pub(super) fn conversation(owner_type: &'static str) -> Self {
        Self::new(owner_type, "comments", format!("{COMMENT} authorAssociation"))
    }

    fn page(&self, after: Option<&str>) -> String {
        let Self { field, arguments, item_fields, .. } = self;
        let after = after.map(|cursor| format!(", after: {}", literal(cursor))).unwrap_or_default();
        format!(
            "{field}(first: 100{arguments}{after}) \
             {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {item_fields} }} }}"
        )
    }
}

/// One thing to look up in a repo. A query holds many.
#[derive(Clone, Copy)]
pub(super) enum Lookup<'a> {
    Branch(&'a str),
    Pull(u64),
    Issue(u64),
    IssueWithBody(u64),
    /// The permission of the user with this login.
    Collaborator(&'a str),
}

impl Lookup<'_> {
    /// How many lists it adds to the cost of a query.
    pub(super) fn lists(self) -> usize {
        match self {
            Self::Pull(_) => 4,
            Self::Branch(_) | Self::Collaborator(_) => 1,
            Self::Issue(_) | Self::IssueWithBody(_) => 0,
        }
    }

    /// GraphQL's integers have 32 bits, and a larger one would fail the whole query.
    pub(super) fn is_valid(self) -> bool {
        match self {
            Self::Branch(_) | Self::Collaborator(_) => true,
            Self::Pull(n) | Self::Issue(n) | Self::IssueWithBody(n) => i32::try_from(n).is_ok(),
        }
    }

    fn selection(self) -> String {
        const ISSUE: &str = "id number url title state updatedAt closedAt comments { totalCount }";
        match self {
            Self::Branch(branch) => List::pulls_from(branch).page(None),
            Self::Pull(number) => format!("pullRequest(number: {number}) {{ ...Pull }}"),
            Self::Issue(number) => format!("issue(number: {number}) {{ {ISSUE} }}"),
            Self::IssueWithBody(number) => format!("issue(number: {number}) {{ {ISSUE} body }}"),
            Self::Collaborator(login) => format!(
                "collaborators(first: 1, login: {}) {{ edges {{ permission }} }}",
                literal(login)
            ),
        }
    }
}

/// The name in the reply of the lookup or page at `index`.
pub(super) fn alias(index: usize) -> String {
    format!("a{index}")
}

pub(super) fn locate(name: &str) -> String {
    let (owner, name) = name.split_once('/').unwrap_or_default();
    format!(
        "query Locate {{ repository(owner: {}, name: {}) {{ {REPO} }} }}",
        literal(owner),
        literal(name)
    )
}

pub(super) fn lookups(repo_id: &str, lookups: &[Lookup]) -> String {
    let fields = format!("{REPO} {}", aliased(lookups.iter().map(|lookup| lookup.selection())));
    let query = format!("query Lookups {{ {} }}", node(repo_id, "Repository", &fields));
    // GraphQL refuses a fragment that nothing uses.
    if !lookups.iter().any(|lookup| matches!(lookup, Lookup::Pull(_))) {
        return query;
    }
    format!(
        "{query} fragment Pull on PullRequest {{ \
            id number url title state isDraft createdAt updatedAt totalCommentsCount \
            headRefOid headRefName headRepository {{ id }} baseRefName \
            mergeable mergeStateStatus reviewDecision reviewRequests(first: 1) {{ totalCount }} \
            comments {{ totalCount }} reviews({SUBMITTED}) {{ totalCount }} \
            statusCheckRollup {{ id state commit {{ oid }} {} }} {} {} }}",
        List::checks().page(None),
        List::verdicts().page(None),
        List::threads().page(None),
    )
}

/// One page each of several lists, given with the id of their owner and a cursor.
pub(super) fn pages<'a>(of: impl Iterator<Item = (&'a List, &'a str, Option<&'a str>)>) -> String {
    let page = |(list, id, after): (&List, _, _)| node(id, list.owner_type, &list.page(after));
    format!("query Pages {{ {} }}", aliased(of.map(page)))
}

/// What decides how a pull request can be merged.
pub(super) fn labelled(repo_id: &str, label: &str, cursor: Option<&str>) -> String {
    let after = cursor.map(|cursor| format!(", after: {}", literal(cursor))).unwrap_or_default();
    let fields = format!(
        "issues(first: 100, states: [OPEN], labels: [{}]{after}) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ number }} }}",
        literal(label)
    );
    format!("query Labelled {{ {} }}", node(repo_id, "Repository", &fields))
}

pub(super) fn merge_state(repo_id: &str, number: u64) -> String {
    let fields = format!(
        "autoMergeAllowed pullRequest(number: {number}) {{ id mergeStateStatus \
         isMergeQueueEnabled isInMergeQueue autoMergeRequest {{ enabledAt }} }}"
    );
    format!("query MergeState {{ {} }}", node(repo_id, "Repository", &fields))
}

fn node(id: &str, type_name: &str, fields: &str) -> String {
    format!("node(id: {}) {{ ... on {type_name} {{ {fields} }} }}", literal(id))
}

fn aliased(fields: impl Iterator<Item = String>) -> String {
    fields.enumerate().map(|(index, field)| format!("{}: {field} ", alias(index))).collect()
}

/// A JSON string is also a GraphQL string.
pub(super) fn literal(text: &str) -> String {
    Value::from(text).to_string()
}
