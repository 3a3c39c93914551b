//! Sessions in sandboxes, on hosts that ssh reaches, and in pods.

mod commands;
mod crashes;
mod far;
mod kubernetes;
mod mirror;
mod outages;
#[cfg(target_os = "linux")]
mod sandbox_inside;
mod sandbox_outside;
mod scene;
mod ssh;

pub(crate) use far::{Far, has_sandbox};
use scene::Scene;

/// Makes a test of each function for each of the modules, which are named for places.
macro_rules! play {
    ([$($module:ident),*]: $scenes:tt) => {
        $(crate::remote::play!($module: $scenes);)*
    };
    ($module:ident: [$($scene:ident),* $(,)?]) => {
        mod $module {$(
            #[test]
            fn $scene() {
                if let Some(mut scene) = crate::remote::Scene::$module() {
                    super::$scene(&mut scene);
                }
            }
        )*}
    };
}
use play;
