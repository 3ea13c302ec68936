"""get_recent_deploys: what was shipped to a service, and when."""

from datetime import datetime, timedelta
from typing import Annotated

from pydantic import Field

from copilot.clock import describe_span, iso
from copilot.records import Deploy, Json, User
from copilot.tools.definition import Context, Finding, Input, ServiceName, tool

MAX_HOURS = 720
_SUMMARY_CHARACTERS = 300


class DeploysInput(Input):
    service: ServiceName
    hours: Annotated[int, Field(ge=1, le=MAX_HOURS, description="How far back to look.")] = 24


def deploy_row(deploy: Deploy, now: datetime, context: Context) -> Json:
    summary = " ".join(context.redactor.text(deploy.summary).split())
    if len(summary) > _SUMMARY_CHARACTERS:
        summary = summary[:_SUMMARY_CHARACTERS] + "…"
    return {
        "version": deploy.version,
        "time": iso(deploy.time) if deploy.time else None,
        "minutes_ago": round((now - deploy.time).total_seconds() / 60) if deploy.time else None,
        "author": deploy.author,
        "summary": summary,
        "outcome": deploy.status or "unknown",
        **({"time_is_approximate": True} if deploy.approximate else {}),
    }


@tool(needs="deploys")
async def get_recent_deploys(user: User, args: DeploysInput, context: Context) -> Finding:
    """List one service's deploys, releases and rollbacks, newest first. Use it to learn what
    changed, who shipped it or which version is live; it says nothing about health or errors.
    For example service="checkout", hours=48 covers two days. Each deploy has its version, time,
    minutes ago, author, summary and outcome. Changes made outside the deploy system, such as
    feature flags, do not appear, and a deploy near an incident is not proof of its cause.
    """
    assert context.sources.deploys is not None
    now = context.clock.now()
    start = now - timedelta(hours=args.hours)
    found = await context.sources.deploys.deploys(args.service, start, now)
    deploys = [deploy for deploy in found if deploy.time is None or deploy.time <= now]
    data = {
        "service": args.service,
        "as_of": iso(now),
        "window": {"start": iso(start), "end": iso(now), "hours": args.hours},
        "count": len(deploys),
        "deploys": [deploy_row(deploy, now, context) for deploy in deploys],
    }
    headline = f"no deploys in {args.hours} h"
    if deploys:
        latest = deploys[0]
        age = f"{describe_span(now - latest.time)} ago" if latest.time else "at an unknown time"
        count = f"{len(deploys)} deploy{'s' * (len(deploys) > 1)}"
        headline = f"{count} in {args.hours} h; latest {latest.version}, {age}"
    return Finding(
        data, headline, items="deploys", more="They are the oldest; ask for fewer hours."
    )
