"""Fakes of GitHub and Jira Cloud, written from their documentation and their users' reports."""

import base64
import re
from datetime import UTC, datetime


class FakeGitHub:
    """A token is its user's name. It ignores every filter, as a server may."""

    def __init__(self):
        self.issues = []

    def add(self, user, title, body, **more):
        number = len(self.issues) + 1
        self.issues.append(
            {
                "number": number,
                "html_url": f"http://127.0.0.1/ana/ops/issues/{number}",
                "title": title,
                "body": body,
                "state": "open",
                "user": {"login": user},
                "created_at": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                **more,
            }
        )
        return self.issues[-1]

    def close(self, ticket_id):
        self.issues[int(ticket_id) - 1]["state"] = "closed"

    def __call__(self, request):
        user = request.headers.get("authorization", "").removeprefix("Bearer ")
        if not request.headers.get("user-agent"):
            return 403, b"Request forbidden by administrative rules."
        match request.method, request.path.split("/")[1:]:
            case "GET", ["user"]:
                return 200, {"login": user}
            case "GET", ["repos", "ana", "ops"]:
                return 200, {"has_issues": True, "permissions": {"push": user == "ana"}}
            case "POST", ["repos", "ana", "ops", "issues"]:
                return 201, self.add(user, **request.json)
            case "GET", ["repos", "ana", "ops", "issues"]:
                size, page = (
                    int(request.params.get("per_page", 30)),
                    int(request.params.get("page", 1)),
                )
                more = {"Link": '</next>; rel="next"'} if page * size < len(self.issues) else {}
                return 200, self.issues[::-1][(page - 1) * size : page * size], more
            case "GET", ["repos", "ana", "ops", "issues", number] if int(number) <= len(
                self.issues
            ):
                return 200, self.issues[int(number) - 1]
        return 404, {"message": "Not Found"}


class FakeJira:
    """The token `expired` gets an empty search. A page holds two issues."""

    def __init__(self):
        self.issues = {}

    def close(self, key):
        self.issues[key]["status"] = {"statusCategory": {"key": "done"}}

    def __call__(self, request):
        login = base64.b64decode(request.headers["authorization"].removeprefix("Basic ")).decode()
        user, token = login.split(":")
        path = request.path.removeprefix("/rest/api/3/").split("/")
        if token == "expired":
            flag = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}
            return (
                (200, {"issues": [], "isLast": True}, flag)
                if "search" in path
                else (401, b"", flag)
            )
        match request.method, path:
            case "GET", ["myself"]:
                return 200, {"accountId": user}
            case "GET", ["project", "OPS"]:
                return 200, {"issueTypes": [{"name": "Task"}]}
            case "POST", ["issue"]:
                return self._create(user, request.json["fields"])
            case "GET", ["issue", key] if key in self.issues:
                return 200, {"key": key, "fields": self.issues[key]}
            case "POST", ["search", "jql"]:
                return 200, self._search(request.json)
        return 410 if path == ["search"] else 404, {
            "errorMessages": ["No such thing"],
            "errors": {},
        }

    def _create(self, user, fields):
        document = fields["description"]
        texts = [node for block in document["content"] for node in block["content"]]
        wrong = {
            "summary": len(fields["summary"]) > 255 or "\n" in fields["summary"],
            "labels": any(" " in label for label in fields["labels"]),
            "issuetype": fields["issuetype"] != {"name": "Task"},
            "description": (document["type"], document["version"]) != ("doc", 1)
            or not all(node["type"] == "text" and node["text"] for node in texts),
        }
        if errors := {name: "is not valid" for name, is_wrong in wrong.items() if is_wrong}:
            return 400, {"errorMessages": [], "errors": errors}
        key = f"OPS-{len(self.issues) + 1}"
        self.issues[key] = {
            **fields,
            "creator": {"accountId": user},
            "created": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.000+0000"),
            "status": {"statusCategory": {"key": "new"}},
        }
        return 201, {"id": "10000", "key": key}

    def _search(self, query):
        labels = set(re.findall(r'"([^"]+)"', query["jql"].partition("labels in")[2]))
        found = [
            {"key": key, "fields": {name: fields[name] for name in query.get("fields", ())}}
            for key, fields in reversed(self.issues.items())
            if labels & set(fields["labels"])
        ]
        start = int(query.get("nextPageToken", 0))
        more = {"nextPageToken": str(start + 2)} if start + 2 < len(found) else {}
        return {"issues": found[start : start + 2], "isLast": not more, **more}
