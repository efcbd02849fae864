"""OpenAI's own client gets the command line's answer."""

import openai
import pytest
from running_server import RunningServer, command_line_answer, user_turn
from server_case import IMAGE, IMAGE_FILE, PROGRAMS


@pytest.fixture(scope="module")
def client():
    with RunningServer(PROGRAMS, "--max-context=500", POLYROPE_API_KEY="sesame") as server:
        direct = openai.DefaultHttpxClient(trust_env=False)  # past any proxy
        with openai.OpenAI(base_url=server.url, api_key="sesame", max_retries=0, http_client=direct) as client:
            yield client


@pytest.mark.parametrize(
    ("message", "flags"),
    [({"role": "user", "content": "What is this?"}, []), (user_turn("What is this?", IMAGE), ["--image", IMAGE_FILE])],
)
def test_the_answer_is_the_command_lines(client, message, flags):
    expected = command_line_answer(PROGRAMS, *flags, "--prompt", "What is this?", "--max-tokens", 20)
    (model,) = client.models.list()
    request = {"model": model.id, "messages": [message], "temperature": 0, "max_completion_tokens": 20}

    whole = client.chat.completions.create(**request)
    type(whole).model_validate(whole.to_dict())  # the client itself checks no field
    assert whole.choices[0].message.content == expected["text"]
    assert whole.choices[0].finish_reason == ("stop" if expected["finished"] else "length")
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (
        len(expected["prompt_ids"]),
        len(expected["ids"]),
    )

    *chunks, last = client.chat.completions.create(**request, stream=True, stream_options={"include_usage": True})
    for chunk in [*chunks, last]:
        type(chunk).model_validate(chunk.to_dict())
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == expected["text"]
    assert chunks[-1].choices[0].finish_reason == whole.choices[0].finish_reason
    assert last.usage.total_tokens == whole.usage.total_tokens


def test_its_own_message_goes_into_a_follow_up(client):
    messages = [user_turn("A long question. " * 12, IMAGE)]
    messages += [client.chat.completions.create(model="any", messages=messages, max_tokens=5).choices[0].message]
    usage = client.chat.completions.create(model="any", messages=[*messages, user_turn("And?")], max_tokens=5).usage
    assert usage.prompt_tokens_details.cached_tokens > 0


def test_errors_are_its_exceptions(client):
    with pytest.raises(openai.BadRequestError, match="response_format"):
        client.chat.completions.create(model="any", messages=[user_turn("?")], response_format={"type": "json_object"})
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="any", messages=[user_turn("? " * 600)], stream=True)
    assert refusal.value.code == "context_length_exceeded"
    with pytest.raises(openai.NotFoundError):
        client.embeddings.create(model="any", input="?")
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
