//! The names of commits, other objects and branches.

macro_rules! string_types {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub(crate) struct $name(String);

        impl $name {
            pub(crate) fn new(text: impl ToString) -> Self {
                Self(text.to_string())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self)
            }
        }
    )*};
}

string_types! {
    /// A commit's full id, in hex.
    CommitId;
    /// The full id of a blob or a tree, in hex.
    ObjectId;
    /// A branch's name, without `refs/heads/`.
    BranchName;
}

impl BranchName {
    /// `name`, if git allows a branch to have it.
    pub(crate) fn parse(name: &str) -> Option<Self> {
        // Each part becomes a file's name, with `.lock` after it.
        let fits = name.split('/').all(|part| part.len() <= 250) && !name.contains('\0');
        let special =
            name.starts_with('-') || name.starts_with("refs/") || ["HEAD", "@"].contains(&name);
        let name = Self::new(name);
        (fits && !special && git2::Reference::is_valid_name(&name.to_ref())).then_some(name)
    }

    pub(crate) fn from_ref(name: &str) -> Option<Self> {
        name.strip_prefix("refs/heads/").map(Self::new)
    }

    pub(crate) fn to_ref(&self) -> String {
        format!("refs/heads/{self}")
    }
}
