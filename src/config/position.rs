//! Finds where a YAML node is written.

use granit_parser::{Event, Parser};

/// The line and column, from 1, of the node that `trail` leads to. A node behind an alias is placed at the alias.
pub fn of(text: &str, trail: &[usize]) -> Option<(usize, usize)> {
    // The trail of the node that comes next.
    let mut next: Vec<usize> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::Alias(_) if trail.starts_with(&next) => return Some((span.start.line(), span.start.col() + 1)),
            Event::Scalar(..) | Event::SequenceStart(..) | Event::MappingStart(..) if next == trail => {
                return Some((span.start.line(), span.start.col() + 1));
            }
            Event::SequenceStart(..) | Event::MappingStart(..) => {
                next.push(0);
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => drop(next.pop()),
            Event::Scalar(..) | Event::Alias(_) => {}
            _ => continue,
        }
        *next.last_mut()? += 1;
    }
    None
}
