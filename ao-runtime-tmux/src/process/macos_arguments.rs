//! Parses what macOS returns for `KERN_PROCARGS2`. It makes no system call, so Linux tests it too.

/// The arguments and the environment, each as a series of strings that end in NUL.
///
/// The block holds the number of arguments, the program's path, padding, the arguments and the
/// environment. For a program that macOS restricts, it ends after the arguments.
pub(super) fn split(block: &[u8]) -> Option<(&[u8], &[u8])> {
    let (count, strings) = block.split_first_chunk()?;
    let after_path = &strings[strings.iter().position(|byte| *byte == 0)?..];
    let rest = &after_path[after_path.iter().position(|byte| *byte != 0)?..];
    let arguments =
        rest.split_inclusive(|byte| *byte == 0).take(u32::from_ne_bytes(*count) as usize);
    Some(rest.split_at(arguments.map(<[u8]>::len).sum()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_are_read_with_or_without_an_environment() {
        let arguments = &b"sh\0\0A=argument\0"[..];
        for environment in [&b"A=1\0B=2\0"[..], b""] {
            let block =
                [&3_u32.to_ne_bytes(), &b"/bin/sh\0\0\0"[..], arguments, environment].concat();
            assert_eq!(split(&block), Some((arguments, environment)));
        }
    }
}
