//! A parsed document to the objects in it: one, or the items of a `List`.

use super::{
    Part, annotations, clean,
    field::Field,
    foreign,
    identity::{self, Type},
    problem::Problem,
    strings,
};
use crate::model::{Diagnostic, Digest, FieldPath, Object, Severity, shape::Shape};

pub fn read_all(root: Field, problems: &mut Vec<Problem>) -> Vec<Object> {
    let mut objects = Vec::new();
    if let Some(sops) = root.get("sops").filter(|_| foreign::is_encrypted(root)) {
        let error = Diagnostic::error("this document is encrypted with SOPS")
            .fix("make `sops --decrypt` a command source in devapply.yaml, or list the file in .devapplyignore");
        problems.push(sops.problem(Part::Key, error));
    } else if root.node.is_list() {
        let error = Diagnostic::error("a document must be one object, but this is a list of them")
            .fix("separate the objects with ---, or make them the items of a v1 List");
        problems.push(root.problem(Part::Key, error));
    } else {
        collect(root, FieldPath::default(), None, &mut objects, problems);
    }
    objects
}

fn collect(
    field: Field,
    item: FieldPath,
    implied: Option<Type>,
    objects: &mut Vec<Object>,
    problems: &mut Vec<Problem>,
) {
    let Some(of_type) = Type::read(field, implied, problems) else { return };
    let is_list = of_type.kind == "List" || of_type.kind.ends_with("List") && field.get("items").is_some();
    if !is_list || annotations::is_local_config(field) {
        return objects.extend(read_one(field, item, of_type, problems));
    }
    let Some(items) = field.at(&["items"]) else { return };
    if !items.node.is_list() {
        let error = Diagnostic::error(format!("items must be a list, but it is {}", items.node.type_name()));
        problems.push(items.problem(Part::Value, error.fix("start each item with a dash")));
    }
    for (index, field) in items.items().enumerate() {
        collect(field, item.key("items").index(index), of_type.of_items(), objects, problems);
    }
}

fn read_one(field: Field, item: FieldPath, of_type: Type, problems: &mut Vec<Problem>) -> Option<Object> {
    let kind = of_type.group_kind();
    let earlier = problems.len();
    identity::check_names(field, problems);
    strings::check(&kind, field, problems);
    let declared = annotations::read(field, problems);
    for Problem { diagnostic, .. } in &mut problems[earlier..] {
        match diagnostic.severity {
            // It is never sent, so its mistakes harm nothing.
            Severity::Error if declared.local_config => diagnostic.severity = Severity::Warning,
            Severity::Error => return None,
            _ => {}
        }
    }
    let mut body = field.node.to_json();
    body["apiVersion"] = of_type.api_version.into();
    body["kind"] = of_type.kind.into();
    clean::clean(&kind, &mut body);
    Some(Object {
        version: of_type.version().to_owned(),
        digest: Digest::of(&body),
        shape: Shape::read(&kind, &body),
        origin: field.document.origin(item, field.node.line),
        kind,
        body,
        declared,
    })
}
