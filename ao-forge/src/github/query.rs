//! The GraphQL that is sent.
//!
//! GitHub charges a point for each hundred lists that a query could have to fetch. The size of a
//! list is free, but a list inside a list counts once for each item. So no query here nests them.

use serde_json::Value;

/// The fields of a repo.
pub(super) const REPO: &str = "id nameWithOwner parent { id nameWithOwner }";

/// A list that may run to several pages.
pub(super) struct List {
    /// The type that has the list.
    pub(super) owner: &'static str,
    field: &'static str,
    arguments: String,
    item: &'static str,
}

impl List {
    fn new(owner: &'static str, field: &'static str, item: &'static str) -> Self {
        Self { owner, field, arguments: String::new(), item }
    }

    pub(super) fn pulls_from(branch: &str) -> Self {
        let arguments = format!(", headRefName: {}", literal(branch));
        Self { arguments, ..Self::new("Repository", "pullRequests", "number state closedAt") }
    }

    pub(super) fn checks() -> Self {
        let item = "__typename \
            ... on CheckRun { databaseId name conclusion title detailsUrl \
                checkSuite { workflowRun { event workflow { name } } } } \
            ... on StatusContext { context state description targetUrl }";
        Self::new("StatusCheckRollup", "contexts", item)
    }

    pub(super) fn reviews() -> Self {
        let item = "id state body url authorCanPushToRepository author { __typename login }";
        Self::new("PullRequest", "latestOpinionatedReviews", item)
    }

    pub(super) fn threads() -> Self {
        Self::new("PullRequest", "reviewThreads", "id isResolved path line originalLine")
    }

    pub(super) fn comments() -> Self {
        let item = "id state body url viewerDidAuthor author { __typename login } \
            pullRequestReview { authorCanPushToRepository }";
        Self::new("PullRequestReviewThread", "comments", item)
    }

    pub(super) fn page(&self, after: Option<&str>) -> String {
        let Self { field, arguments, item, .. } = self;
        let after = after.map(|cursor| format!(", after: {}", literal(cursor))).unwrap_or_default();
        format!(
            "{field}(first: 100{arguments}{after}) \
             {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {item} }} }}"
        )
    }
}

/// One thing to ask of a repo.
#[derive(Clone, Copy)]
pub(super) enum Ask<'a> {
    Branch(&'a str),
    Pull(u64),
    Issue(u64),
    IssueWithBody(u64),
}

impl Ask<'_> {
    /// The lists that it takes.
    pub(super) fn lists(self) -> usize {
        match self {
            Self::Pull(_) => 4,
            Self::Branch(_) => 1,
            Self::Issue(_) | Self::IssueWithBody(_) => 0,
        }
    }

    /// GraphQL's integers have 32 bits, and a larger one would fail the whole query.
    pub(super) fn can_exist(self) -> bool {
        match self {
            Self::Branch(_) => true,
            Self::Pull(n) | Self::Issue(n) | Self::IssueWithBody(n) => i32::try_from(n).is_ok(),
        }
    }

    fn selection(self) -> String {
        const ISSUE: &str = "number url title state closedAt";
        match self {
            Self::Branch(branch) => List::pulls_from(branch).page(None),
            Self::Pull(number) => format!("pullRequest(number: {number}) {{ ...Pull }}"),
            Self::Issue(number) => format!("issue(number: {number}) {{ {ISSUE} }}"),
            Self::IssueWithBody(number) => format!("issue(number: {number}) {{ {ISSUE} body }}"),
        }
    }
}

/// The name under which the answer to the question at `index` comes.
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

pub(super) fn survey(repo_id: &str, asks: &[Ask]) -> String {
    let fields = aliased(asks.iter().map(|ask| ask.selection()));
    let query =
        format!("query Survey {{ {} }}", node(repo_id, "Repository", &format!("{REPO} {fields}")));
    // A fragment that nothing uses is an error.
    if !asks.iter().any(|ask| matches!(ask, Ask::Pull(_))) {
        return query;
    }
    format!(
        "{query} fragment Pull on PullRequest {{ \
            id number url title state isDraft createdAt updatedAt totalCommentsCount \
            headRefOid headRefName headRepository {{ id }} baseRefName \
            mergeable mergeStateStatus reviewDecision reviewRequests(first: 1) {{ totalCount }} \
            statusCheckRollup {{ id commit {{ oid }} {} }} {} {} }}",
        List::checks().page(None),
        List::reviews().page(None),
        List::threads().page(None),
    )
}

/// One page of the list of each of several owners, given as ids with cursors.
pub(super) fn pages<'a>(
    list: &List,
    of: impl Iterator<Item = (&'a str, Option<&'a str>)>,
) -> String {
    let page = |(id, after)| node(id, list.owner, &format!("page: {}", list.page(after)));
    format!("query Pages {{ {} }}", aliased(of.map(page)))
}

pub(super) fn merge(pull_id: &str, head: &str, method: &str) -> String {
    format!(
        "mutation Merge {{ mergePullRequest(input: \
         {{ pullRequestId: {}, expectedHeadOid: {}, mergeMethod: {method} }}) \
         {{ pullRequest {{ state }} }} }}",
        literal(pull_id),
        literal(head),
    )
}

fn node(id: &str, type_name: &str, fields: &str) -> String {
    format!("node(id: {}) {{ ... on {type_name} {{ {fields} }} }}", literal(id))
}

fn aliased(fields: impl Iterator<Item = String>) -> String {
    fields.enumerate().map(|(index, field)| format!("{}: {field} ", alias(index))).collect()
}

/// A JSON string is also a GraphQL string.
fn literal(text: &str) -> String {
    Value::from(text).to_string()
}
