"""A conversation that is saved as it goes, together with the sources that it was about."""

from dataclasses import replace
from pathlib import Path

from copilot.cli.options import DataOptions, ModelOptions, SessionOptions
from copilot.cli.places import open_store
from copilot.cli.workspace import Workspace
from copilot.errors import UsageError
from copilot.providers.protocol import Provider
from copilot.records import Json
from copilot.store import sessions
from copilot.store.sessions import Session
from copilot.terminal.tty import has_terminal

_PATHS = ("fixtures", "runbooks", "config")


def find_session(options: SessionOptions) -> Session | None:
    if options.resume and options.session is not None:
        raise UsageError("give --continue or --session, not both")
    if not options.resume and options.session is None:
        return None
    store = open_store()
    try:
        return sessions.load(store, options.session, terminal_only=options.resume)
    finally:
        store.close()


def recall_sources(
    options: DataOptions, service: str | None, session: Session | None, *, piped: bool
) -> tuple[DataOptions, str | None]:
    """A resumed session goes on with its own sources, unless it is given others."""
    if options.demo or options.names_a_source or piped or not session or not session.state:
        return options, service
    saved = session.state["sources"]
    paths: Json = {key: saved[key] and Path(saved[key]) for key in _PATHS}
    paths["config"] = options.config or paths["config"]
    options = replace(
        options,
        **paths,
        demo=saved["demo"],
        logs=saved["logs"],
        now=options.now or saved["now"],
        log_timezone=options.log_timezone or saved["log_timezone"],
    )
    return options, service or saved["service"]


class Investigation:
    def __init__(
        self,
        workspace: Workspace,
        options: DataOptions,
        service: str | None,
        models: ModelOptions,
        provider: Provider | None,
        resumed: Session | None,
    ) -> None:
        self.workspace, self.models = workspace, models
        self._sources = _describe(options, service)
        self._open(provider, resumed)

    def start_again(self) -> None:
        self._open(self.conversation.provider, None)

    def _open(self, provider: Provider | None, resumed: Session | None) -> None:
        workspace = self.workspace
        self.session = resumed or Session(sessions.new_id(), False, False)
        self.session.terminal = has_terminal()
        self.session.demo = self.session.demo or workspace.data.sources.demo
        workspace.executor.reset(self.session.id)
        state = self.session.state and self.session.state["conversation"]
        self.conversation = workspace.converse(provider, self.models, state=state, save=self._save)

    def _save(self, state: Json) -> None:
        workspace, session, answers = self.workspace, self.session, self.conversation.answers
        session.state, before = {"sources": self._sources, "conversation": state}, session.id
        title = " ".join(answers[0].question[:200].split()) if answers else "(no question)"
        sessions.save(workspace.store, session, title, len(answers))
        if session.id != before:
            workspace.activity.warn(
                f"Another process changed session {before}; this one goes on as {session.id}."
            )


def _describe(options: DataOptions, service: str | None) -> Json:
    paths = {key: getattr(options, key) for key in _PATHS}
    return {
        **{key: path and str(path.absolute()) for key, path in paths.items()},
        "logs": [str(Path(p).expanduser().absolute()) for p in options.logs or () if p != "-"],
        "demo": options.demo,
        "now": options.now,
        "log_timezone": options.log_timezone,
        "service": service,
    }
