from countersign import Client, Replayed

countersign = Client()

try:
    with countersign.claim("payment.refund", {"paymentId": "pay_5", "cents": 2500}, key="refund-pay_5") as claim:
        print("Refunding")  # Call your payment provider here.
        claim.value = {"refundId": "re_5"}
except Replayed as replay:
    print("Already refunded:", replay.value)
