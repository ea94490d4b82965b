"""The part of OpenAI's chat completions request that the server understands. Unknown fields are ignored."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, ValidationError

from givens.llm.local.errors import RequestError

DEFAULT_MAX_TOKENS = 512


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class FunctionCall(BaseModel):
    name: str
    arguments: str


class ToolCall(BaseModel):
    function: FunctionCall


class Function(BaseModel):
    name: str = Field(min_length=1)
    description: str | None = None
    parameters: dict[str, Any] | None = None


class Tool(BaseModel):
    type: Literal["function"]
    function: Function


class Message(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[TextPart] | str | None = None
    tool_calls: list[ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content)
        return self.content or ""


class NamedSchema(BaseModel):
    definition: dict[str, Any] = Field(alias="schema")


class PlainFormat(BaseModel):
    type: Literal["text", "json_object"]


class SchemaFormat(BaseModel):
    type: Literal["json_schema"]
    json_schema: NamedSchema


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class ChatRequest(BaseModel):
    messages: list[Message] = Field(min_length=1)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: int | None = None
    stop: list[str] | str | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    response_format: Annotated[PlainFormat | SchemaFormat, Field(discriminator="type")] | None = None
    logprobs: bool | None = None
    top_logprobs: int | None = Field(None, ge=0, le=20)
    n: Literal[1] | None = None
    tools: list[Tool] | None = None
    tool_choice: Literal["none", "auto", "required"] | Tool | None = None
    parallel_tool_calls: bool | None = None
    functions: list[Any] | None = None

    @property
    def token_limit(self) -> int:
        return self.max_completion_tokens or self.max_tokens or DEFAULT_MAX_TOKENS

    @property
    def stops(self) -> list[str]:
        stops = [self.stop] if isinstance(self.stop, str) else self.stop or []
        return [stop for stop in stops if stop]

    @property
    def uses_tools(self) -> bool:
        return bool(self.tools) or any(message.role == "tool" or message.tool_calls for message in self.messages)

    @property
    def offered_tools(self) -> list[Tool]:
        return [] if self.tool_choice == "none" else self.tools or []

    @property
    def forced_functions(self) -> list[Function]:
        """The reply must call one of these, if there are any."""
        functions = [tool.function for tool in self.offered_tools]
        if isinstance(self.tool_choice, Tool):
            return [function for function in functions if function.name == self.tool_choice.function.name]
        return functions if self.tool_choice == "required" else []

    @property
    def output_schema(self) -> dict[str, Any] | None:
        match self.response_format:
            case SchemaFormat(json_schema=named):
                return named.definition
            case PlainFormat(type="json_object"):
                return {"type": "object", "additionalProperties": True}
            case _:
                return None


def parse_request(body: bytes) -> ChatRequest:
    try:
        request = ChatRequest.model_validate_json(body)
    except ValidationError as error:
        first = error.errors()[0]
        param = ".".join(str(step) for step in first["loc"] if "[" not in str(step)) or None
        raise RequestError(f"Invalid {param or 'request'}: {first['msg']}.", param=param) from error

    if request.functions or any(message.role == "function" for message in request.messages):
        raise RequestError(
            "The local model takes tools, not functions.", param="functions", code="unsupported_parameter"
        )
    if request.tool_choice not in (None, "none", "auto") and not request.forced_functions:
        raise RequestError("tool_choice asks for a function that is not in tools.", param="tool_choice")
    if request.logprobs and (request.token_limit != 1 or request.output_schema is not None or request.forced_functions):
        raise RequestError(
            "The local model gives logprobs only with max_tokens=1, no response_format and no forced tool.",
            param="logprobs",
            code="unsupported_parameter",
        )
    return request
