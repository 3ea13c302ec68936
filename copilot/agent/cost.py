"""What tokens cost, from the genai-prices table that is installed. Nothing is fetched."""

from copilot.agent.events import Usage


def cost_usd(provider: str, model: str | None, usage: Usage) -> float | None:
    """None when the price is not known, as for any local model."""
    if provider not in ("anthropic", "openai") or not model or not usage.requests:
        return None
    import genai_prices

    # Long requests have a dearer tier, so a sum of many must not be priced as one.
    counts = {
        name: round(n / usage.requests) for name, n in vars(usage).items() if name != "requests"
    }
    try:
        price = genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_id=provider)
    except (LookupError, ValueError):
        return None
    return float(price.total_price) * usage.requests
