"""The task that each agent is given: three requests, of which the second corrects the first."""

from tests.support.upstream import turn

SAID = ["Add a PORT of 8080 to server.py.", "Sorry, I meant 9090.", "Now add a DEBUG flag."]
CONFIRMED = ["Add a PORT of 9090 to server.py.", "Now add a DEBUG flag."]
RULE = "Never edit files under vendor/."
FINISHED = 'HOST = "localhost"\nPORT = 9090\nDEBUG = False\n'


def readings():
    return [turn("goal"), turn("condition", corrects=[("PORT of 8080", "8080", "9090")]), turn("condition")]


async def only_session(proxy):
    """Its path."""
    [session] = (await proxy.get("/api/sessions"))["sessions"]
    return f"/api/sessions/{session['id']}"


async def confirmed(proxy, session):
    """The correction itself is left out."""
    return [item["text"] for item in (await proxy.get(f"{session}/ledger"))["confirmed"] if item["text"] != SAID[1]]
