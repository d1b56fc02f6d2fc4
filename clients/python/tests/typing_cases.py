"""mypy checks this file, and fails on an `ignore` that is not needed. It is never run."""

from typing_extensions import assert_type

from countersign import Claim, Client

client = Client()


@client.gate("pay", key=lambda to: f"pay-{to}")
def plain(to: str, cents: int = 1) -> int:
    return cents


@client.gate("pay")
async def awaited(to: str) -> str:
    return to


async def calls() -> None:
    assert_type(plain("ada", cents=2), int)
    assert_type(await awaited(to="ada"), str)
    plain(2)  # type: ignore[arg-type]
    client.claim("pay", {}, keey="k")  # type: ignore[call-arg]
    client.gate("pay", outcome_of=lambda _: "succeeded")  # type: ignore[arg-type, return-value]
    async with client.claim("pay", {}, key="k") as claim:
        assert_type(claim, Claim)
