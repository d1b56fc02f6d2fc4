post() {
  curl -sS "${COUNTERSIGN_URL:-http://127.0.0.1:7420}/v1/$1" --json "$2" \
    -H "Authorization: Bearer $COUNTERSIGN_TOKEN"
}

claim=$(post commands '{ "action": "payment.refund", "idempotencyKey": "refund-pay_1",
  "input": { "paymentId": "pay_1", "cents": 2500 } }')

if [ "$(echo "$claim" | jq -r .state)" = claimed ]; then
  echo "Refunding" # The effect goes here, and nowhere else.
  id=$(echo "$claim" | jq -r .commandId)
  post "commands/$id/outcome" '{ "outcome": "succeeded", "value": { "refundId": "re_1" } }' | jq -r .outcome
else
  echo "$claim" | jq -c '.value // .detail'
fi
