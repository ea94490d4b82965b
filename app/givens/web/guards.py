"""What every request passes before it reaches a route."""

from fastapi import FastAPI

from givens.settings import Settings


def install_guards(app: FastAPI, settings: Settings) -> None:
    app.state.settings = settings
