//! Reads the faults of fields out of the server's words for them.

use serde_json::Value;

use super::{Cause, ServerError};
use crate::{
    model::{FieldPath, Json, Object, kinds},
    redact::Redactor,
    schema::{Fault, Flaw, Type},
};

/// Every fault that the error names, and those that it left out and the `published` schema has found.
pub fn faults(error: &ServerError, object: &Object, published: &[Fault], redactor: &Redactor) -> Vec<Fault> {
    let mut faults: Vec<Fault> = match error.message.strip_prefix("failed to create typed patch object") {
        Some(complaints) => {
            let complaints = complaints.split_once("): ").map_or("", |(_, complaints)| complaints);
            complaints.lines().flat_map(|line| of_complaint(line.trim(), &object.body)).collect()
        }
        None => of_causes(&error.causes, object, redactor),
    };
    let found = published.to_vec();
    // The published schema lags behind a changed CRD, so it is believed only if it bears the server out.
    let is_found = |fault: &Fault| found.iter().any(|other| other.path == fault.path);
    if faults.iter().all(|fault| is_found(fault) || !matches!(fault.flaw, Flaw::Unknown(_))) {
        faults.retain(|fault| !is_found(fault));
        // Admission, or another manager, may yet supply what is missing.
        faults.extend(found.into_iter().filter(|fault| !matches!(fault.flaw, Flaw::Missing | Flaw::Dropped(_))));
    }
    faults.sort_by(|one, other| one.path.cmp(&other.path));
    faults.dedup();
    faults
}

/// One line from server-side apply, such as `.spec.size: expected string, got &value.valueUnstructured{Value:3}`.
fn of_complaint(line: &str, body: &Value) -> Vec<Fault> {
    let Some((field, complaint)) = split_outside_brackets(line).filter(|_| line.starts_with('.')) else {
        return Vec::new();
    };
    // A dumped value can run over several lines, and those lead to no field.
    let (path, true) = FieldPath::follow(field, body) else { return Vec::new() };
    if let Some(key) = complaint.strip_prefix("duplicate entries for key ") {
        return repeats(&path, key, body);
    }
    let element = complaint.strip_prefix("element ").and_then(|rest| rest.split(':').next()?.parse().ok());
    let expected = complaint.strip_prefix("expected ").and_then(|rest| Type::named(rest.split([' ', ',']).next()?));
    let flaw = match expected {
        Some(expected) => Flaw::Expected(expected),
        None if complaint == "field not declared in schema" => Flaw::Unknown(None),
        None if complaint.contains("non-map elements") => Flaw::Expected(Type::Map),
        None if complaint.contains("null") => Flaw::invalid("must not be empty"),
        None if complaint.contains("omits") => Flaw::invalid("must have the field that identifies it in this list"),
        None => Flaw::invalid("it does not have the form that its schema gives"),
    };
    vec![Fault { path: element.map_or_else(|| path.clone(), |index| path.index(index)), flaw }]
}

/// Each item of the list that has `key`, after the first.
fn repeats(list: &FieldPath, key: &str, body: &Value) -> Vec<Fault> {
    let items = list.get(body).map_or(&[][..], Json::items);
    let has_key = |index: &usize| FieldPath::follow(key, &Value::Array(vec![items[*index].clone()])).1;
    let mut alike = (0..items.len()).filter(has_key);
    let Some(first) = alike.next() else { return Vec::new() };
    alike.map(|index| Fault { path: list.index(index), flaw: Flaw::Repeats(first) }).collect()
}

fn of_causes(causes: &[Cause], object: &Object, redactor: &Redactor) -> Vec<Fault> {
    let mut faults: Vec<Fault> = causes.iter().filter_map(|cause| of_cause(cause, object, redactor)).collect();
    // With a choice unmet, the server adds what one branch lacks, as if that were the only way.
    let choices: Vec<FieldPath> =
        faults.iter().filter(|it| it.flaw == unmet_choice()).map(|it| it.path.clone()).collect();
    faults.retain(|fault| fault.flaw != Flaw::Missing || !choices.iter().any(|it| fault.path.0.starts_with(&it.0)));
    faults
}

fn unmet_choice() -> Flaw {
    let fix = "`kubectl explain` describes its fields".to_owned();
    Flaw::Invalid { why: "must have one of the forms that its schema allows".to_owned(), fix: Some(fix) }
}

/// One cause from validation, such as `Invalid value: -1: must be greater than or equal to 0`.
fn of_cause(cause: &Cause, object: &Object, redactor: &Redactor) -> Option<Fault> {
    if cause.field.is_empty() || cause.message.contains("some validation rules were not checked") {
        return None;
    }
    let rest = cause.message.split_once(": ").map_or("", |(_, rest)| rest);
    let (value, detail) = split_outside_brackets(rest).unwrap_or(("", rest));
    let detail = redactor.clean(detail.lines().next().unwrap_or_default());
    // A choice between schemas has its field in the detail.
    let (field, detail) = match detail.strip_prefix('"').and_then(|rest| rest.split_once("\" ")) {
        Some(named) if cause.field == "<nil>" => named,
        _ => (cause.field.as_str(), detail.as_str()),
    };
    let advice = |why: &str, fix: &str| Flaw::Invalid { why: why.to_owned(), fix: Some(fix.to_owned()) };
    let flaw = match (cause.reason.as_str(), detail.strip_prefix("supported values: ")) {
        (_, Some(allowed)) => Flaw::Unsupported(allowed.split(", ").map(str::to_owned).collect()),
        ("FieldValueRequired", _) if detail.is_empty() => Flaw::Missing,
        ("FieldValueRequired", _) => advice(detail, "add what is missing"),
        ("FieldValueNotFound", _) => advice("must name something that exists", "define it, or correct the name"),
        ("FieldValueDuplicate", _) => advice("must be unique", "remove or rename one of the two"),
        // Go's JSON parser quotes the character that it stopped at, which is too little for the redactor to know.
        _ if object.kind == kinds::SECRET && detail.starts_with("invalid character") => Flaw::invalid("must be JSON"),
        _ if detail.contains("(oneOf)") || detail.contains("(anyOf)") => unmet_choice(),
        _ => of_detail(detail),
    };
    Some(Fault { path: narrow(path_of(field, object), value, &object.body), flaw })
}

fn of_detail(detail: &str) -> Flaw {
    let detail = detail.split_once(" in body ").map_or(detail, |(_, predicate)| predicate);
    if let Some(rule) = detail.strip_prefix("failed rule: ") {
        return Flaw::Rule { rule: rule.to_owned(), message: None };
    }
    if let Some(name) = detail.strip_prefix("must be of type ").and_then(|rest| rest.split(':').next()) {
        return Type::named(name).map_or_else(|| Flaw::not_in_format(name), Flaw::Expected);
    }
    let (why, example) = match detail.split_once(" (e.g. ") {
        Some((why, examples)) => (why, examples.split([',', ')']).next()),
        None => (detail, None),
    };
    let why = why.strip_prefix("should ").map_or_else(|| why.to_owned(), |predicate| format!("must {predicate}"));
    Flaw::Invalid { why, fix: example.map(|example| format!("write it like {example}")) }
}

/// The path of a field that the object need not have.
fn path_of(field: &str, object: &Object) -> FieldPath {
    // The server moves a schema that all of a CRD's versions share to where `v1beta1` had it.
    let field = match field.strip_prefix("spec.validation.") {
        Some(rest) if object.kind == kinds::CRD => &format!("spec.versions[0].schema.{rest}"),
        _ if field == "<nil>" => "",
        _ => field,
    };
    let (path, whole) = FieldPath::follow(field, &object.body);
    let mut starts = field.match_indices(['.', '[']).map(|(at, _)| at).chain([field.len()]);
    let followed = starts.find(|at| FieldPath::follow(&field[..*at], &object.body) == (path.clone(), true));
    let rest = &field[followed.unwrap_or(0)..];
    let key = rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(rest.trim_start_matches('.'));
    if whole { path } else { path.key(key) }
}

/// The server blames all of `labels` for one label, but quotes that label's key or value.
fn narrow(path: FieldPath, quoted: &str, body: &Value) -> FieldPath {
    let (Some(map), Ok(text)) = (path.get(body), serde_json::from_str::<String>(quoted)) else { return path };
    // For a rule, it quotes the name of the type instead.
    let entry = map.entries().find(|(key, value)| text != "object" && (**key == text || **value == text));
    entry.map_or_else(|| path.clone(), |(key, _)| path.key(key))
}

/// Splits `subject: words`, where the subject is a path, JSON or a Go literal and may hold colons of its own.
fn split_outside_brackets(text: &str) -> Option<(&str, &str)> {
    let (mut depth, mut quoted, mut escaped) = (0, false, false);
    for (at, character) in text.char_indices() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => quoted = !quoted,
            _ if quoted => {}
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' => depth -= 1,
            ':' if depth == 0 && text[at..].starts_with(": ") => return Some((&text[..at], &text[at + 2..])),
            // Words have begun, so there is no subject. Go's `interface {}` and a key in a path are not words.
            ' ' if depth == 0 && !text[at..].starts_with(" {") && !text.starts_with('.') => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::manifest;

    fn messages(yaml: &str, error: &ServerError) -> Vec<String> {
        let object = &manifest::read("a.yaml", yaml.into()).objects[0];
        let mut redactor = Redactor::default();
        redactor.learn_from_manifests([&**object]);
        faults(error, object, &[], &redactor).iter().map(|fault| fault.message(object)).collect()
    }

    fn invalid(field: &str, message: &str) -> ServerError {
        let cause = Cause { reason: "FieldValueInvalid".into(), field: field.into(), message: message.into() };
        ServerError { code: 422, message: String::new(), causes: vec![cause] }
    }

    #[test]
    fn values_are_left_out_however_a_server_dumps_them() {
        let widget = "{apiVersion: a.b/v1, kind: Widget, metadata: {name: a}, spec: {a: b}}";
        for dump in [
            r#"{"a":"b: \"c"}: "#,
            r#"map[string]interface {}{"a":"b: c"}: "#,
            r#"v1.LabelSelector{MatchLabels:map[string]string(nil), Name: "a"}: "#,
            "",
        ] {
            let error = invalid("spec", &format!("Invalid value: {dump}too cold: heat it"));
            assert_eq!(messages(widget, &error), ["spec is invalid: too cold: heat it"], "{dump}");
        }
    }

    #[test]
    fn complaints_are_read_with_no_schema_to_help() {
        let widget =
            "{apiVersion: a.b/v1, kind: Widget, metadata: {name: a}, spec: {a: 3, b: 1, c: [{id: 1}, {id: 1}]}}";
        let message = "failed to create typed patch object (a/a; a.b/v1, Kind=Widget): errors:
  .spec.a: expected string, got &value.valueUnstructured{Value:3}
  .spec.b: field not declared in schema
  .spec.c: duplicate entries for key [id=1]";
        assert_eq!(
            messages(widget, &ServerError::unanswered(message.into())),
            [
                "spec.a must be a string, but it is a number",
                "unknown field spec.b",
                "spec.c[1] is a duplicate of item 0"
            ]
        );
    }

    #[test]
    fn a_cause_that_quotes_a_secret_is_redacted() {
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: hunter22}}";
        let error = invalid("data[key]", r#"Invalid value: "hunter22": hunter22 is too well known"#);
        assert_eq!(messages(secret, &error), ["data.key is invalid: (hidden) is too well known"]);
    }
}
