//! Standard error: lines that scroll, and on a terminal a footer below them that is redrawn in place.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Mutex, PoisonError},
};

use anstream::AutoStream;

/// The cursor rests on the footer's first line, so this removes it however the window has been resized since.
/// It erases downwards from the second column: from the window's corner, tmux would save the screen to its history.
const ERASE_BELOW: &str = "\r\x1b[C\x1b[J\r\x1b[K";

/// What draws the present footer. Empty while there is none.
static FOOTER: Mutex<Vec<u8>> = Mutex::new(Vec::new());

pub fn can_redraw() -> bool {
    io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb") && !is_background_job()
}

/// One shares the terminal with a prompt, which a footer would draw over.
fn is_background_job() -> bool {
    #[cfg(unix)]
    return rustix::termios::tcgetpgrp(io::stderr()).is_ok_and(|foreground| foreground != rustix::process::getpgrp());
    #[cfg(not(unix))]
    false
}

/// Columns and rows.
pub fn size() -> (usize, usize) {
    let (rows, columns) = console::Term::stderr().size();
    (columns.into(), rows.into())
}

/// Prints whole lines, above the footer.
pub fn tell(text: &str) {
    if !text.is_empty() {
        let footer = FOOTER.lock().unwrap_or_else(PoisonError::into_inner);
        write(!footer.is_empty(), &styled(text), &footer);
    }
}

/// The lines must fit the window: one that wraps would leave the cursor below the footer's start.
pub fn set_footer(lines: &[String]) {
    let mut new = styled(&lines.join("\n"));
    if !lines.is_empty() {
        new.extend(b"\r");
        new.extend("\x1b[A".repeat(lines.len() - 1).bytes());
    }
    let mut footer = FOOTER.lock().unwrap_or_else(PoisonError::into_inner);
    if *footer != new {
        write(!footer.is_empty(), &[], &new);
        *footer = new;
    }
}

/// One write for all, since standard error has no buffer and a terminal would show the pieces.
fn write(erase: bool, text: &[u8], footer: &[u8]) {
    let erase = if erase { ERASE_BELOW } else { "" };
    let _ = io::stderr().write_all(&[erase.as_bytes(), text, footer].concat());
}

/// With its styles, unless colour is off.
fn styled(text: &str) -> Vec<u8> {
    let mut stream = AutoStream::new(Vec::new(), AutoStream::choice(&io::stderr()));
    let _ = stream.write_all(text.as_bytes());
    stream.into_inner()
}
