"""A key is "key-" and its holder's name."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(headers: dict[bytes, bytes]):
    key = headers.get(b"x-api-key", b"").decode()
    if not key.startswith("key-"):
        raise Auth.exceptions.HTTPException(status_code=401, detail=f"Unknown key {key}")
    return {"identity": key.removeprefix("key-")}
