from countersign import Client

countersign = Client()  # reads COUNTERSIGN_URL and COUNTERSIGN_TOKEN


@countersign.gate(
    "payment.refund",
    key=lambda paymentId: f"refund-{paymentId}",
    wait=True,
    on_held=lambda held: print(f"Waiting for: npx countersign approvals approve {held.approval_id}"),
)
def refund(paymentId: str, cents: int) -> str:
    print("Refunding", paymentId)  # Call your payment provider here.
    return f"re_{paymentId}"


print(refund("pay_3", 2500))  # A rule allows this one.
print(refund("pay_4", 25_000))  # This one waits for a person.
