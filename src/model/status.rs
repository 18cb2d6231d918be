//! What devapply reports. These types are the JSON of the API and of `-o json`.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fmt,
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use super::{Diagnostic, Explanation, Forward, Moment, PodFault, ResourceId, kinds};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Waiting,
    Applying,
    Progressing,
    Ready,
    Failed,
    Skipped,
    Orphaned,
    Deleting,
}

impl State {
    /// Whether nothing more is expected of a resource in this state.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Ready | Self::Skipped | Self::Orphaned)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The stable code for why a resource is in its state. `docs/api.md` explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reason {
    // Waiting for a gate.
    NamespaceNotReady,
    CrdNotEstablished,
    ControllerNotReady,
    WebhookNotReady,
    ApiServiceNotAvailable,
    ReferenceNotApplied,
    OwnerNotApplied,
    DependencyNotReady,
    KindNotServed,
    // Waiting for anything else.
    Starting,
    Disconnected,
    ImagesNotKnown,
    InventoryNotWritten,
    NotDeployed,
    Terminating,
    WebhookUnavailable,
    SchemaNotServed,
    Retrying,
    Fight,
    Planned,
    Paused,
    // Applying and progressing.
    Queued,
    Writing,
    NotObserved,
    RollingOut,
    ReplicasNotReady,
    Running,
    Pending,
    ConditionNotMet,
    // Ready.
    Ready,
    Applied,
    NoStatus,
    Complete,
    ManagedElsewhere,
    // Failed.
    Invalid,
    Denied,
    Forbidden,
    Conflict,
    Immutable,
    DefinedTwice,
    DependencyCycle,
    WebhookDeadlock,
    VersionNotServed,
    UnknownKind,
    OwnerMissing,
    NamesNotAccepted,
    CrashLoopBackOff,
    ImagePullFailed,
    ContainerConfigError,
    DeadlineExceeded,
    JobFailed,
    PodFailed,
    Stalled,
    ReportsFailure,
    // Skipped.
    LocalConfig,
    HookNotRun,
    SkippedByFlag,
    BackendSkipped,
    SourceUnread,
    // Orphaned.
    Guarded,
    MassRemoval,
    PruningOff,
    PruningPaused,
    // Orphaned or deleting.
    InUse,
    // Deleting.
    Leaving,
    DependentsRemain,
    Deleting,
    Releasing,
}

impl Reason {
    /// Whether an edge of the graph is what holds the resource.
    pub fn is_gate(self) -> bool {
        matches!(
            self,
            Self::NamespaceNotReady
                | Self::CrdNotEstablished
                | Self::ControllerNotReady
                | Self::WebhookNotReady
                | Self::ApiServiceNotAvailable
                | Self::ReferenceNotApplied
                | Self::OwnerNotApplied
                | Self::DependencyNotReady
        )
    }
}

/// An action that the user can take on a resource, named as its route is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Remedy {
    Retry,
    ApplyNow,
    Prune,
    Keep,
}

/// An action that the user might expect of a resource, and why it does not have it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withheld {
    pub action: Remedy,
    pub why: String,
}

/// The ordering rule behind an edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    Namespace,
    Crd,
    ApiService,
    Reference,
    Owner,
    Controller,
    Webhook,
    Declared,
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// A state with its explanation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub state: State,
    pub reason: Reason,
    pub message: String,
}

impl Verdict {
    pub fn new(state: State, reason: Reason, message: impl Into<String>) -> Self {
        Self { state, reason, message: message.into() }
    }

    pub fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(State::Waiting, reason, message)
    }

    pub fn progressing(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(State::Progressing, reason, message)
    }

    pub fn ready(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(State::Ready, reason, message)
    }

    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(State::Failed, reason, message)
    }

    /// Whether this is a failure that only an edit can end. A crash-looping pod may yet recover.
    pub fn is_final(&self) -> bool {
        use Reason::{ContainerConfigError, CrashLoopBackOff, DeadlineExceeded, ImagePullFailed, ReportsFailure};
        self.state == State::Failed
            && !matches!(
                self.reason,
                CrashLoopBackOff | ImagePullFailed | ContainerConfigError | DeadlineExceeded | ReportsFailure
            )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    pub file: String,
    /// 0 for an object that has left the file.
    pub line: usize,
    /// If `file` is a renderer's output, the file that this was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin.iter().try_for_each(|origin| write!(f, "{origin}, as "))?;
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub id: ResourceId,
    pub rule: Rule,
    pub met: bool,
    pub because: Arc<str>,
}

/// The first real fault, or the one real wait, at the end of a chain of waiting resources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RootCause {
    pub id: ResourceId,
    #[serde(flatten)]
    pub verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<PodFault>,
    #[serde(flatten)]
    pub explanation: Explanation,
    /// It has made no progress for 30 seconds.
    pub stalled: bool,
    /// The way out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<String>,
}

impl RootCause {
    /// Whether it needs the user's attention, and not just time.
    pub fn is_trouble(&self) -> bool {
        let has_failed =
            self.verdict.state == State::Failed || self.explanation.chain.iter().any(|it| it.state == State::Failed);
        self.stalled || has_failed || self.verdict.reason == Reason::Fight
    }
}

/// An object with its state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    pub id: ResourceId,
    pub api_version: SmolStr,
    pub kind: SmolStr,
    pub namespace: Option<SmolStr>,
    pub name: SmolStr,
    pub source: Option<SourceLine>,
    #[serde(flatten)]
    pub verdict: Verdict,
    /// When it entered this state.
    pub since: Moment,
    /// Another tool applies it.
    pub observed: bool,
    /// Neither it nor anything that it waits for is another tool's to apply.
    pub base: bool,
    pub depends_on: Vec<Dependency>,
    /// The next link in the chain to the root cause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<ResourceId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_cause: Option<Arc<RootCause>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Remedy>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub withheld: Option<Box<Withheld>>,
}

impl Resource {
    /// One that is in no file and waits for nothing.
    pub fn new(id: ResourceId, version: &str, verdict: Verdict, since: Moment) -> Self {
        Self {
            api_version: id.kind().api_version(version).into(),
            kind: id.kind().kind.clone(),
            namespace: id.namespace().map(Into::into),
            name: id.name().into(),
            id,
            source: None,
            verdict,
            since,
            observed: false,
            base: true,
            depends_on: Vec::new(),
            blocked_by: None,
            root_cause: None,
            warnings: Vec::new(),
            actions: Vec::new(),
            withheld: None,
        }
    }

    /// Whether this dependency of it is what keeps it from being written, or from becoming ready.
    pub fn is_held_by(&self, edge: &Dependency) -> bool {
        !edge.met && (self.verdict.state == State::Waiting || self.blocked_by.as_ref() == Some(&edge.id))
    }
}

/// What holds for the whole set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overview {
    pub set: String,
    pub context: String,
    pub connected: bool,
    /// Why it is not connected, once an attempt has failed.
    #[serde(default, rename = "connectionError", skip_serializing_if = "Option::is_none")]
    pub connection_error: Option<String>,
    /// Every source has been read, and the cluster has been heard from.
    pub loaded: bool,
    pub ready: bool,
    /// The user has stopped all writing and deleting.
    #[serde(default)]
    pub paused: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forwards: Vec<Forward>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snapshot {
    #[serde(flatten)]
    pub overview: Overview,
    pub resources: Vec<Arc<Resource>>,
    /// What resources wait for that is in no manifest: live objects, absent ones, and barriers.
    pub external: Vec<Arc<Resource>>,
    pub diagnostics: Vec<Diagnostic>,
    /// The controllers of each CRD, by the CRD's name.
    pub controllers: BTreeMap<String, Vec<ResourceId>>,
    /// The plural and then the short names of each kind in use, by `Kind.group`.
    pub kinds: BTreeMap<String, Vec<String>>,
}

impl Snapshot {
    pub fn find(&self, id: &ResourceId) -> Option<&Resource> {
        self.resources.iter().chain(&self.external).map(AsRef::as_ref).find(|resource| resource.id == *id)
    }

    /// Leaves only `start` and all that it waits for, directly or not.
    pub fn narrow_to(&mut self, start: &ResourceId) {
        let all: HashMap<_, _> = self.resources.iter().chain(&self.external).map(|it| (&it.id, it)).collect();
        let (mut kept, mut pending) = (HashSet::new(), vec![start]);
        while let Some(id) = pending.pop() {
            if kept.insert(id.clone()) {
                pending.extend(all.get(id).into_iter().flat_map(|it| &it.depends_on).map(|edge| &edge.id));
            }
        }
        self.resources.retain(|resource| kept.contains(&resource.id));
        self.external.retain(|resource| kept.contains(&resource.id));
        self.controllers.retain(|crd, _| kept.contains(&ResourceId::new(kinds::CRD, None, crd)));
        self.diagnostics
            .retain(|it| it.is_error() || kept.iter().any(|id| it.message.starts_with(&(id.prose() + " "))));
    }

    /// The resources from `start` down to its root cause.
    pub fn chain<'a>(&'a self, start: &'a Resource) -> Vec<&'a Resource> {
        let links = std::iter::successors(Some(start), |resource| self.find(resource.blocked_by.as_ref()?));
        links.take(self.resources.len() + self.external.len()).collect()
    }
}

/// The difference between two snapshots.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Change {
    #[serde(flatten)]
    pub overview: Overview,
    pub resources: Vec<Arc<Resource>>,
    pub external: Vec<Arc<Resource>>,
    /// Ids that left either list. An id that moved between the lists is not among them.
    pub removed: Vec<ResourceId>,
    /// All of them, if any changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diagnostics: Option<Vec<Diagnostic>>,
    /// As in the snapshot, for the kinds that are new.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kinds: BTreeMap<String, Vec<String>>,
}
