"""The tools that the copilot offers. A new one needs a line here."""

from copilot.tools.deploys import get_recent_deploys
from copilot.tools.health import get_service_health
from copilot.tools.logs import query_logs
from copilot.tools.runbooks import search_runbooks
from copilot.tools.ticket import create_incident_ticket

TOOLS = (
    get_service_health,
    query_logs,
    search_runbooks,
    get_recent_deploys,
    create_incident_ticket,
)
