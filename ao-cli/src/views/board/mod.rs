//! The board's page, which is a client of the API like any other. Its files are served as they are
//! written, so building `ao` needs no Node. The types in their comments are in `tests/board/types.d.ts`.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embedded {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("page/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded! {
    "index.html" "icon.svg"
    "theme.css" "controls.css" "inbox.css" "lanes.css" "panel.css" "terminal.css" "dialogs.css"
    "actions.js" "ansi.js" "api.js" "banners.js" "bulk.js" "cards.js" "details.js" "dialogs.js"
    "diff.js" "dom.js" "inbox.js" "key_codes.js" "labels.js" "lanes.js" "loader.js" "main.js" "message.js"
    "panel.js" "shortcuts.js" "spawn.js" "state.js" "sync.js" "terminal.js" "terminal_input.js"
    "timeline.js" "toolbar.js"
};

pub(crate) fn files() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, content)| {
        let (path, media) = match name.rsplit_once('.') {
            Some((_, "html")) => ("", "text/html; charset=utf-8"),
            Some((_, "css")) => (name, "text/css; charset=utf-8"),
            Some((_, "svg")) => (name, "image/svg+xml"),
            _ => (name, "text/javascript; charset=utf-8"),
        };
        router.route(&format!("/{path}"), get(([(CONTENT_TYPE, media)], content)))
    })
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_file_of_the_page_is_served() {
        let folder =
            std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/views/board/page"));
        let names = folder.unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        assert_eq!(
            BTreeSet::from_iter(names),
            FILES.iter().map(|(name, _)| (*name).to_owned()).collect()
        );
    }
}
