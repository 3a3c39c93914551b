//! The board's page, which is a client of the API like any other. Its files are served as they are
//! written, so building `ao` needs no Node. The types in their comments are in `tests/board/types.d.ts`.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! embedded {
    ($from:literal as $to:literal: $($name:literal)*) => {
        &[$((concat!($to, $name), include_str!(concat!($from, $name)))),*]
    };
}

const FILES: &[(&str, &str)] = embedded! { "page/" as "":
    "index.html" "icon.svg"
    "theme.css" "controls.css" "inbox.css" "lanes.css" "backlog.css" "panel.css" "diff.css" "terminal.css"
    "dialogs.css"
    "actions.js" "api.js" "attempts.js" "backlog.js" "banners.js" "bulk.js" "cards.js" "checks.js" "details.js"
    "dialogs.js" "diff.js" "diff_comments.js" "diff_file.js" "diff_text.js" "dom.js" "highlight.js" "inbox.js"
    "labels.js" "lanes.js" "loader.js" "main.js" "message.js" "panel.js" "queue.js" "receipt.js" "shortcuts.js"
    "spawn.js" "state.js" "stray_input.js" "sync.js" "task_list.js" "terminal.js" "terminal_socket.js"
    "timeline.js" "toolbar.js"
};

/// `tests/board/copy-libraries` copies these from their npm packages, with their licences.
const LIBRARIES: &[(&str, &str)] = embedded! { "vendor/" as "vendor/":
    "xterm.js" "xterm.css" "addon-fit.js" "addon-unicode11.js" "addon-web-links.js" "prism.js"
    "LICENSE-xterm" "LICENSE-addon-fit" "LICENSE-addon-unicode11" "LICENSE-addon-web-links" "LICENSE-prism"
};

pub(crate) fn files() -> Router {
    FILES.iter().chain(LIBRARIES).fold(Router::new(), |router, &(name, content)| {
        let (path, media) = match name.rsplit_once('.') {
            Some((_, "html")) => ("", "text/html; charset=utf-8"),
            Some((_, "css")) => (name, "text/css; charset=utf-8"),
            Some((_, "svg")) => (name, "image/svg+xml"),
            None => (name, "text/plain; charset=utf-8"),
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
